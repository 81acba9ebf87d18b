//! The decoders against real binlogs, whole and damaged, with an eye on what they allocate.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ogg_core::position::BinlogPosition;
use ogg_core::row::ImageBuffer;
use ogg_testkit::{Database, MysqlInstallation, MysqlOptions};

use super::assembler::{Assembler, Ending, Listener};
use super::charset::Charsets;
use super::error::BinlogResult;
use super::event::{HEADER_BYTES, Query, RowsKind};
use super::fields::Fields;
use super::position::{FIRST_OFFSET, Place};
use super::rows::Rows;
use super::shape::Shape;
use super::statement::Statement;
use super::table_map::{self, TableMap};
use super::temporal;
use super::value::Decoder;
use crate::mysql::sql_text::Tokens;

const CHANGES: &str = r#"
    create table t (id bigint primary key, a mediumint unsigned, b decimal(30,10), c float, d bit(9),
        e year, f date, g time(3), h datetime(6), i timestamp(2) null, j char(70), k varchar(9) charset utf16,
        l binary(4), m blob, n enum('x', 'y'), o set('p', 'q'), p json, q point);
    insert into t values (1, 2, -3.5, 0.1, 5, 2024, '2024-01-01', '-1:2:3.4', now(), now(), 'é', '😀', 1,
        repeat('m', 300), 'y', 3, json_object('a', json_array(1.5, 1e9, now(), x'00'), 'text', repeat('t', 99)), point(1, 2));
    /*!80003 set binlog_row_value_options = PARTIAL_JSON */;
    update t set p = json_remove(json_set(p, '$.a[last]', 'x', '$."b c"', 1), '$.a[0]');
    xa start 'x'; update t set a = 3; xa end 'x'; xa prepare 'x'; xa commit 'x';
    /*M! set global log_bin_compress = ON */; /*!80020 set binlog_transaction_compression = ON */;
    begin; update t set id = 2; savepoint s; delete from t; commit;
    /* gone */ rename table t to `u`"#;

thread_local! {
    /// How many allocations this thread has made, and the largest.
    static ALLOCATED: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: both calls are passed on to the system's allocator as they are.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.with(|it| it.update(|(count, largest)| (count + 1, largest.max(layout.size()))));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

struct Everything;

impl Listener for Everything {
    fn wants(&mut self, _: &[u8]) -> BinlogResult<bool> {
        Ok(true)
    }

    fn statement(&mut self, query: &Query<'_>, _: BinlogPosition) -> BinlogResult<()> {
        let text = String::from_utf8_lossy(query.text);
        Statement::parse(Tokens::new(&text, "shop", query.session()?.sql_mode, false));
        Ok(())
    }
}

#[derive(Default)]
struct Reader {
    decoder: Decoder,
    rows: Rows,
    images: ImageBuffer,
    /// Those made while rows were decoded, but for edits of JSON.
    row_allocations: usize,
}

impl Reader {
    /// Gives the number of rows.
    fn read(&mut self, events: &[Vec<u8>], is_mariadb: bool) -> BinlogResult<usize> {
        let mut log = Assembler::new(Place::start_of(1, Default::default())?, std::env::temp_dir());
        let (mut shape, mut count) = (None, 0);

        for event in events {
            if log.take(event, &mut Everything)?.is_none() {
                continue;
            }
            while let Some(kind) = log.spool.advance()? {
                let body = log.spool.body();

                let (Some(kind), Some(shape)) = (RowsKind::of(kind), &shape) else {
                    let (name, description) = table_map::split(body)?;
                    let (name, map) =
                        (table_map::table_name(name)?, TableMap::parse(description, is_mariadb)?);
                    shape = Some(Shape::new(name, &map, None, &mut self.decoder.charsets)?);
                    continue;
                };
                self.rows.open(kind, body, shape)?;
                let before = ALLOCATED.get().0;

                while self.rows.next(body, shape, &mut self.decoder, &mut self.images)?.is_some() {
                    count += 1;
                }
                self.row_allocations +=
                    (ALLOCATED.get().0 - before) * usize::from(!kind.has_partial_json);
            }
        }
        Ok(count)
    }
}

/// Without checksums, so that damage gets past them.
fn events_of(installation: &MysqlInstallation) -> (Vec<Vec<u8>>, Charsets) {
    let server = MysqlOptions::of(installation).setting("binlog-checksum", "NONE").start();
    let (database, mut charsets) = (server.create("shop"), Charsets::default());
    database.run(CHANGES);

    let collations =
        "select id, character_set_name from information_schema.collations where id > 0";
    for (id, name) in database.run(collations).lines().filter_map(|line| line.split_once('|')) {
        charsets.add(id.parse().unwrap(), name, 4);
    }
    let files = database.run("show binary logs");
    let (name, _) = files.lines().last().unwrap().split_once('|').unwrap();
    let file = std::fs::read(server.data_folder().join(name)).unwrap();
    let mut rest = &file[FIRST_OFFSET as usize..];

    let events = std::iter::from_fn(|| {
        let size = u32::from_le_bytes(*rest.get(9..)?.first_chunk()?);
        rest.split_off(..size as usize).map(<[u8]>::to_vec)
    });
    (events.collect(), charsets)
}

fn mutate(event: &mut Vec<u8>, dice: &mut fastrand::Rng) {
    let at = dice.usize(..event.len());

    match dice.u8(..5) {
        0 => event[at] = dice.u8(..),
        1 => event[at] ^= 1 << dice.u8(..8),
        2 => event[at..].iter_mut().take(dice.usize(1..9)).for_each(|byte| *byte = 0xFE),
        3 => event.truncate(at.max(HEADER_BYTES)),
        _ => {
            event[4] =
                dice.choice([2, 4, 19, 23, 30, 33, 35, 38, 39, 40, 42, 162, 163, 165, 167]).unwrap()
        }
    }
    let size = event.len() as u32;
    event[9..13].copy_from_slice(&size.to_le_bytes());
}

#[test]
fn rows_take_no_allocation_and_damaged_events_neither_panic_nor_take_much() {
    let seed = std::env::var("SEED").map_or(1, |text| text.parse().unwrap());
    let mut dice = fastrand::Rng::with_seed(seed);
    let all = MysqlInstallation::all();

    for installation in all.iter().take(2) {
        println!("On {}, SEED={seed}", installation.title());
        let ((events, charsets), is_mariadb) = (events_of(installation), installation.is_mariadb());
        let mut reader = Reader { decoder: Decoder::new(charsets), ..Reader::default() };

        assert_eq!(reader.read(&events, is_mariadb).unwrap(), 5);
        reader.row_allocations = 0;
        reader.read(&events, is_mariadb).unwrap();
        assert_eq!(reader.row_allocations, 0);

        let mut refused = 0;
        ALLOCATED.set((0, 0));

        for _ in 0..3000 {
            let mut damaged = events.clone();
            let event = &mut damaged[dice.usize(..events.len())];

            (0..dice.u8(1..4)).for_each(|_| mutate(event, &mut dice));
            refused += usize::from(reader.read(&damaged, is_mariadb).is_err());
        }
        assert!(refused > 500, "only {refused} were refused");
        assert!(ALLOCATED.get().1 < 1 << 20, "{} bytes were taken at once", ALLOCATED.get().1);
    }
}

fn event(kind: u8, end: u64, body: &[u8]) -> Vec<u8> {
    let size = (HEADER_BYTES + body.len() + 4) as u32;
    let head = [
        &[0; 4][..],
        &[kind, 1, 0, 0, 0],
        &size.to_le_bytes(),
        &(end as u32).to_le_bytes(),
        &[0; 2],
    ];
    let covered = [&head.concat(), body].concat();

    [&covered[..], &crc32fast::hash(&covered).to_le_bytes()].concat()
}

#[test]
fn offsets_may_wrap_or_be_zero_and_a_statement_may_end_a_transaction() {
    const WRAP: u64 = 1 << 32;

    let start = BinlogPosition::new(1, WRAP - 100).unwrap();
    let mut log = Assembler::new(Place::unproven(start, Default::default()), std::env::temp_dir());
    let endings = [("COMMIT", Ending::Commit { xid: 0 }), ("ROLLBACK", Ending::RollBack)];

    for (word, expected) in endings {
        let start = log.place.at.offset();
        let events = [
            event(162, start + 36, &[0; 13]),
            event(19, 0, &[0; 100]),
            event(23, 0, &[0; 100]),
            event(2, start + 1000, &[&[0; 14], word.as_bytes()].concat()),
        ];
        let mut ends = events.iter().filter_map(|event| log.take(event, &mut Everything).unwrap());
        let (group, ending) = ends.next().unwrap();

        assert_eq!((group.csn.offset(), ending), (start + 36, expected));
        assert_eq!((log.place.at.offset(), log.spool.len()), (start + 1000, 210));
    }
    assert!(log.place.at.offset() > WRAP);
}

#[test]
fn a_timestamp_goes_on_past_2038() {
    let mut text = Vec::new();
    temporal::timestamp(&mut Fields(&[0xFF; 4]), 0, &mut text).unwrap();
    assert_eq!(text, b"2106-02-07 06:28:15+00");
}

#[test]
fn a_collation_that_the_server_has_not_listed_is_never_guessed() {
    let mut charsets = Charsets::default();
    charsets.add(45, "utf8mb4", 4);

    assert!(charsets.of_collation(45).is_ok());
    assert!(charsets.of_collation(999).unwrap_err().to_string().contains("999"));
}
