//! Snapshots under writes and DDL, and their chunks.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use ogg_connectors::{Chunk, Reader, Snapshot, SnapshotRequest, SnapshotTable};
use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::row::{Image, ImageBuffer};
use ogg_testkit::{Database, Mysql, MysqlDatabase, MysqlOptions};

use crate::rig::{flavours, on_every_version, rows, shown};
use crate::target::image;

const DIGITS: &str = "create table digit (n int primary key); insert into digit values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);";
const THOUSAND: &str =
    "(select a.n * 100 + b.n * 10 + c.n as n from digit a, digit b, digit c) numbers";

fn snapshot(database: &MysqlDatabase, readers: usize, positioned: bool) -> Snapshot {
    ogg_connectors::snapshot(&Login::to(database.url()), SnapshotRequest { readers, positioned })
        .unwrap()
}

fn describe(reader: &mut dyn Reader, database: &MysqlDatabase, table: &str) -> SnapshotTable {
    reader.describe(&TableName::new(database.schema(), table)).unwrap().unwrap()
}

/// MariaDB logs XA COMMIT first and carries it out afterwards, which its own position does not show.
#[test]
fn a_position_is_exact_among_xa_commits() {
    let database = Mysql::start().create("xa");
    database.run("create table tick (n int auto_increment primary key)");
    let tick =
        "xa start 'x'; insert into tick values (); xa end 'x'; xa prepare 'x'; xa commit 'x';";
    let is_done = AtomicBool::new(false);

    let count = |()| {
        let Snapshot { csn, mut readers, .. } = snapshot(&database, 1, true);
        let table = describe(&mut *readers[0], &database, "tick");
        let offset: u64 = csn.unwrap().to_string().rsplit(':').next().unwrap().parse().unwrap();

        (offset, rows(&mut *readers[0], &table, &[Chunk::WHOLE]).len())
    };
    let counts = thread::scope(|scope| {
        scope.spawn(|| {
            let mut session = database.session();
            for _ in (0..250).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                session.run(&tick.repeat(20));
            }
        });
        database.shows("select count(*) > 0 from tick", "1");
        let taken = std::panic::catch_unwind(AssertUnwindSafe(|| [(); 40].map(count)));
        is_done.store(true, Ordering::Relaxed);
        taken.unwrap()
    });
    let events = database.run("show binlog events");
    let commits = events.lines().filter(|event| event.contains("XA COMMIT"));
    let commits =
        Vec::from_iter(commits.map(|it| it.split('|').nth(1).unwrap().parse::<u64>().unwrap()));

    for (offset, rows) in counts {
        assert_eq!(rows, commits.partition_point(|&start| start < offset));
    }
    // Without a lock, only one position in some thousands is wrong.
    assert_eq!(database.run("show global status like 'Com_unlock_tables'"), "Com_unlock_tables|40");
}

/// A lock on both tables would deadlock with these transactions, and could not be had at all while
/// the idle one is open.
#[test]
fn a_position_is_exact_and_fails_no_transaction_of_the_application() {
    let database = MysqlOptions::of(flavours().last().unwrap()).start().create("busy");
    database.run(
            "create table a (n int auto_increment primary key); create table b like a; create table idle like a",
        );
    let (is_done, mut idle) = (AtomicBool::new(false), database.session());
    idle.run("begin; insert into idle values ()");

    let write = |[first, second]: [&str; 2]| {
        let both = format!(
            "begin; insert into {first} values (); insert into {second} values (); commit;"
        );
        while !is_done.load(Ordering::Relaxed) {
            database.run(&(both.repeat(50) + "flush binary logs"));
        }
    };
    let count = |()| {
        let Snapshot { csn, mut readers, .. } = snapshot(&database, 2, true);
        let table = describe(&mut *readers[0], &database, "a");
        let counts = readers.iter_mut().map(|it| rows(&mut **it, &table, &[Chunk::WHOLE]).len());

        (csn.unwrap().to_string(), Vec::from_iter(counts))
    };
    let counts = thread::scope(|scope| {
        for order in [["a", "b"], ["b", "a"], ["b", "a"]] {
            scope.spawn(move || write(order));
        }
        database.shows("select count(*) > 0 from a", "1");
        let taken = std::panic::catch_unwind(AssertUnwindSafe(|| [(); 10].map(count)));
        is_done.store(true, Ordering::Relaxed);
        taken.unwrap()
    });

    let files = database.run("show binary logs");
    let files = files.lines().map(|file| file.split('|').next().unwrap());
    let events = database
        .run(&String::from_iter(files.map(|file| format!("show binlog events in '{file}';"))));
    let inserts = events.lines().filter(|event| event.ends_with("(busy.a)")).map(|event| {
        let cells = Vec::from_iter(event.split('|'));
        format!("{}:{:0>12}", cells[0].rsplit('.').next().unwrap(), cells[1])
    });
    let inserts = Vec::from_iter(inserts);

    for (csn, counts) in counts {
        let logged = inserts.partition_point(|place| *place < csn);
        assert!(counts.iter().all(|&rows| rows == logged), "{csn}: {counts:?} for {logged}");
    }
    assert_eq!(database.run("show tables"), "a\nb\nidle");
}

#[test]
fn every_row_lies_in_one_chunk_whatever_its_key() {
    on_every_version("keys_in_chunks", |database| {
        database.run(DIGITS);

        for (name, key, value) in [
            ("dense", "int", "n - 500"),
            ("sparse", "bigint unsigned", "pow(n, 6) div 1"),
            ("wide", "decimal(40, 0)", "100000000000000000000000000000 + n div 2"),
            (
                "word",
                "varchar(9) charset latin1",
                "concat(elt(n % 4 + 1, 'a', 'É', 'Z', '_'), n div 8)",
            ),
            ("moment", "timestamp(3)", "from_unixtime(1700000000 + n / 8)"),
            ("spare", "int not null", "n"),
            ("label", "enum('z', 'a')", "n % 2 + 1"),
        ] {
            let kind = if name == "spare" { "unique" } else { "primary" };
            database.run(&format!(
                "create table {name} (k {key}, n int not null, {kind} key (k, n));
                 insert into {name} select {value}, n from {THOUSAND}; analyze table {name}"
            ));
            let reader = &mut *snapshot(&database, 1, false).readers.remove(0);
            let table = describe(reader, &database, name);
            let chunks = reader.split(&table, table.bytes / 7).unwrap();

            assert_eq!(rows(reader, &table, &chunks).len(), 1000, "{name}");
            assert_eq!(chunks.len() > 3, name != "label", "{name}");
        }
    });
}

#[test]
fn a_reader_holds_no_table_and_never_takes_a_truncated_one_for_empty() {
    on_every_version("emptied", |database| {
        database.run(
            "create table word (name varchar(9) primary key); insert into word values ('a'), ('b')",
        );
        let reader = &mut *snapshot(&database, 1, false).readers.remove(0);
        let table = describe(reader, &database, "word");

        let (mut images, mut found) = (ImageBuffer::default(), Vec::new());
        let keys = ["a", "x", "A"].map(|key| image(&mut images, key));
        let mut keep = |rows: &[Image<'_>]| {
            found.extend(rows.iter().map(|&row| shown(&table.definition, row)));
            Ok(())
        };
        reader.fetch(&table, &[0], &keys.map(|key| images.get(key)), &mut keep).unwrap();
        assert_eq!(found, ["a"]);

        database.run("set lock_wait_timeout = 20; truncate word");
        assert!(reader.read(&table, &Chunk::WHOLE, &mut |_| Ok(())).unwrap_err().is_passing());
    });
}
