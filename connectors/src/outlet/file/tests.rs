use std::fs;
use std::sync::Arc;

use ogg_core::checkpoint::TrailPoint;
use ogg_core::login::Login;
use ogg_core::position::{Rba, TrailPosition};
use ogg_core::row::Cell;
use ogg_core::schema::DataType;

use super::*;
use crate::Apply;
use crate::outlet::connect;
use crate::outlet::encoder::tests::{INSERT, Rig, UPDATE};

fn open(folder: &Path, query: &str) -> Result<impl Apply + use<>> {
    let login = Login::to(format!("file:{}?{query}", folder.display()));
    connect(&login, CheckpointKey::nobody())
}

fn at(rba: u64) -> CheckpointRow {
    let position = TrailPosition { rba: Rba(rba), ..TrailPosition::default() };
    CheckpointRow {
        read: TrailPoint { position, ..TrailPoint::default() },
        ..CheckpointRow::default()
    }
}

fn item() -> Rig {
    Rig::new("item", &[("id", DataType::Integer, "integer"), ("body", DataType::TEXT, "text")])
}

/// The contents of the table's files, in the order of their names.
fn published(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder.join("shop.item")).into_iter().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.sort();
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

/// A drop stands for a kill: nothing is written on the way out.
#[test]
fn whatever_is_rolled_back_or_lost_each_row_is_published_once_and_in_order() {
    for seed in 0..8 {
        let (mut dice, folder) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (mut rig, large) = (item(), vec![b'x'; 400_000]);
        let mut next = 0;

        for is_last in (0..5).map(|run| run == 4) {
            let mut target = open(folder.path(), "format=csv&roll_size=1500KB").unwrap();
            let found = target.load_checkpoint().unwrap();
            found.map_or_else(|| target.create_checkpoint(&at(0)), |_| Ok(())).unwrap();
            next = found.map_or(0, |row| row.read.position.rba.0);

            for _ in 0..dice.usize(1..8) {
                let end = next + dice.u64(1..6);
                target.begin().unwrap();
                target.move_checkpoint(&at(next), &at(end)).unwrap();

                for id in next..end {
                    let (text, body) = (id.to_string(), if dice.bool() { &large[..] } else { b"" });
                    let (route, event) = rig.event(
                        id,
                        INSERT,
                        &[],
                        &[Cell::Value(text.as_bytes()), Cell::Value(body)],
                    );
                    target.outlet().unwrap().send(WriteId(0), route, &event).unwrap();
                }
                match dice.u8(0..8) {
                    0 if !is_last => break,
                    0..3 => target.rollback().unwrap(),
                    other => {
                        target
                            .commit(if other == 3 {
                                Durability::Durable
                            } else {
                                Durability::Visible
                            })
                            .unwrap();
                        next = end;
                    }
                }
                target.outlet().unwrap().publish(Publish::Due).unwrap();
            }
            if is_last {
                target.outlet().unwrap().publish(Publish::All).unwrap();
            }
        }
        let files = published(folder.path());
        let rows = files.iter().flat_map(|file| file.lines().skip(1));
        let ids =
            Vec::from_iter(rows.map(|row| row.split(',').nth(4).unwrap().parse::<u64>().unwrap()));
        assert_eq!(ids, Vec::from_iter(0..next), "seed {seed}");
    }
}

#[test]
fn csv_keeps_null_apart_and_splits_a_change_of_key() {
    let (folder, mut rig) = (tempfile::tempdir().unwrap(), item());
    let mut target = open(folder.path(), "format=csv").unwrap();
    let [one, two] = [Cell::Value(b"1"), Cell::Value(b"-2")];

    target.create_checkpoint(&at(0)).unwrap();
    target.begin().unwrap();

    for (rba, (kind, before, after)) in (1..).zip([
        (INSERT, &[][..], [one, Cell::Null]),
        (UPDATE, &[], [one, Cell::Value(b"")]),
        (UPDATE, &[one], [one, Cell::Value(b"=\"a\",\n\"")]),
        (UPDATE, &[one], [two, Cell::Absent]),
    ]) {
        let (route, event) = rig.event(rba, kind, before, &after);
        target.outlet().unwrap().send(WriteId(0), route, &event).unwrap();
    }
    target.commit(Durability::Visible).unwrap();
    target.outlet().unwrap().publish(Publish::All).unwrap();

    let expected = r#""__op","__id","__ts","__absent","id","body"
"c","1-0",T,,1,
"u","2-0",T,,1,""
"u","3-0",T,,1,"'=""a"",
"""
"d","4-0",T,"[""body""]",1,
"c","4-1",T,"[""body""]",-2,"__debezium_unavailable_value"
"#;
    let found = published(folder.path()).concat().replace("99-0000000000000000000", "");
    assert_eq!(found.replace("2025-03-04T09:20:24.000005Z", "T"), expected);
}

#[test]
fn partitions_share_a_file_in_any_order_of_columns_and_a_keyless_update_shows_its_old_row() {
    let (folder, mut plain) = (tempfile::tempdir().unwrap(), item());
    let mut turned =
        Rig::new("item", &[("body", DataType::TEXT, "text"), ("id", DataType::Integer, "integer")]);
    Arc::make_mut(&mut turned.route.source).key.clear();

    let mut target = open(folder.path(), "format=csv").unwrap();
    target.create_checkpoint(&at(0)).unwrap();
    target.begin().unwrap();

    let [one, two, old, new] = [&b"1"[..], b"2", b"old", b"new"].map(Cell::Value);
    let events = [
        plain.event(1, INSERT, &[], &[one, old]),
        turned.event(2, UPDATE, &[old, two], &[new, two]),
    ];

    for (route, event) in events {
        target.outlet().unwrap().send(WriteId(0), route, &event).unwrap();
    }
    target.commit(Durability::Visible).unwrap();
    target.outlet().unwrap().publish(Publish::All).unwrap();

    let [file] = &published(folder.path())[..] else { panic!("not one file") };
    let rows = file.lines().skip(1).map(|row| (&row[1..2], row.split_once(",,").unwrap().1));
    assert_eq!(Vec::from_iter(rows), [("c", "1,\"old\""), ("d", "2,\"old\""), ("c", "2,\"new\"")]);
}

#[test]
fn csv_marks_what_a_spreadsheet_would_run_unless_told_not_to() {
    let texts = ["=1", "+a", "-1+1", "@a", "\t=1", "'=1", "-1.5", "a=1"];
    let marked = ["'=1", "'+a", "'-1+1", "'@a", "'\t=1", "''=1", "-1.5", "a=1"];

    for (query, name, cells) in [("", "'=a", marked), ("escape_formulas=false", "=a", texts)] {
        let folder = tempfile::tempdir().unwrap();
        let mut rig = Rig::new("item", &[("=a", DataType::TEXT, "text")]);
        let mut target = open(folder.path(), &format!("format=csv&{query}")).unwrap();
        target.create_checkpoint(&at(0)).unwrap();
        target.begin().unwrap();

        for text in texts {
            let (route, event) = rig.event(1, INSERT, &[], &[Cell::Value(text.as_bytes())]);
            target.outlet().unwrap().send(WriteId(0), route, &event).unwrap();
        }
        target.commit(Durability::Visible).unwrap();
        target.outlet().unwrap().publish(Publish::All).unwrap();

        let file = published(folder.path()).concat();
        let found = file.lines().map(|line| line.rsplit(',').next().unwrap().trim_matches('"'));
        assert_eq!(Vec::from_iter(found), [&[name][..], &cells].concat());
    }
}

#[test]
fn a_second_writer_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let mut first = open(folder.path(), "").unwrap();
    first.load_checkpoint().unwrap();

    let refusal = open(folder.path(), "").unwrap().load_checkpoint().unwrap_err();
    assert!(refusal.to_string().starts_with("Another Replicat"));
}

#[test]
fn a_name_cannot_steer_a_path() {
    let folder = |schema: &str, table: &str| folder_name(&TableName::new(schema, table));

    assert_ne!(folder("a.b", "c"), folder("a", "b.c"));
    assert_eq!(folder("..", "/../x\0"), "%2E%2E.%2F%2E%2E%2Fx%00");
    assert_eq!(folder("", ""), "%.%");
    assert_eq!(folder("-rf", "größe-a=*"), "%2Drf.größe-a%3D%2A");
    assert_ne!(folder("a.b", "c"), folder("a", "b.c"));

    let [first, second] = ["a", "b"].map(|end| folder("s", &("é".repeat(300) + end)));
    assert!(first != second && first.len() <= 255);
}

#[test]
fn a_bad_setting_is_named() {
    for (query, expected) in [
        ("rollsize=1MB", "Did you mean roll_size?"),
        ("roll_size=0MB", "roll_size must be a size"),
        ("roll_time=5", "roll_time must be a time"),
        ("format=avro", "format must be debezium, goldengate, csv or parquet"),
        ("format=csv&schema=true", "debezium for schema=true"),
        ("csv", "name=value"),
        #[cfg(not(feature = "parquet"))]
        ("format=parquet", "--features parquet"),
    ] {
        let refusal = open(Path::new("out"), query).err().unwrap().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
}
