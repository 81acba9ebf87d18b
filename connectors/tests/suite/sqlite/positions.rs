//! Registrations, positions, and the cleaning of the log.

use std::thread;
use std::time::{Duration, Instant};

use ogg_connectors::{Event, StartAt};
use ogg_core::position::Csn;
use ogg_core::trail::Record;

use crate::sqlite::rig::{Rig, assert_says, operations, query};

const TABLE: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, a)";

fn log_size(rig: &Rig) -> usize {
    query(&rig.app, "SELECT count(*) FROM _opengg_log")[0].parse().unwrap()
}

#[test]
fn capture_turns_wal_on_and_sees_only_commits() {
    let rig = Rig::new(TABLE);
    let mut reader = rig.reader().unwrap();

    rig.run("INSERT INTO t VALUES (1, 1); BEGIN; UPDATE t SET a = 2");
    assert_eq!(operations(&reader.drain().unwrap()), "I");
    rig.run("DELETE FROM t; COMMIT");
    assert_eq!(operations(&reader.drain().unwrap()), "UD");
    assert_eq!(query(&rig.app, "PRAGMA journal_mode"), ["'wal'"]);
}

#[test]
fn a_waiting_capture_wakes_for_a_commit() {
    let rig = Rig::new(TABLE);
    let mut reader = rig.reader().unwrap();
    let started = Instant::now();

    thread::scope(|scope| {
        let app = rusqlite::Connection::open(&rig.path).unwrap();
        scope.spawn(move || app.execute_batch("INSERT INTO t VALUES (1, 1)").unwrap());

        let event = reader.capture.next(Duration::from_secs(60)).unwrap();
        assert!(matches!(event, Event::Record(Record::Begin(_))), "{event:?}");
    });
    assert!(started.elapsed() < Duration::from_secs(60));
}

#[test]
fn changes_to_other_tables_only_move_the_position() {
    let rig = Rig::new("CREATE TABLE t (a); CREATE TABLE other (a)");
    rig.run("INSERT INTO other VALUES (1); ALTER TABLE other ADD COLUMN b");
    let mut setup = rig.setup(&rig.start.position);
    setup.tables.excluded = ["main.other".parse().unwrap()].into_iter().collect();

    let mut reader = rig.read_with(setup).unwrap();
    let event = reader.capture.next(Duration::from_secs(60)).unwrap();
    assert!(matches!(event, Event::Reached(_)), "{event:?}");
}

#[test]
fn the_log_is_kept_for_the_slowest_reader() {
    let mut rig = Rig::new(TABLE);
    rig.admin.register("slow").unwrap();
    rig.run(
        "WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
         INSERT INTO t SELECT i, i FROM n",
    );
    let mut reader = rig.reader().unwrap();
    let end = reader.drain().unwrap().pop().unwrap().end;

    // It does not wait for the application, and does not fail.
    reader.capture.acknowledge(&end).unwrap();
    rig.run("BEGIN IMMEDIATE");
    reader.drain().unwrap();
    rig.run("COMMIT");
    reader.drain().unwrap();
    assert_eq!(rig.admin.retention("ext1").unwrap().unwrap().acknowledged, end.csn);
    assert!(log_size(&rig) > 50_000);

    assert!(rig.admin.unregister("slow").unwrap());
    assert_eq!(log_size(&rig), 2);
    rig.run("INSERT INTO t VALUES (0, 0)");
    assert_eq!(operations(&rig.read_with(rig.setup(&end)).unwrap().drain().unwrap()), "I");
    assert_says(rig.reader(), &["does not hold change"]);
}

#[test]
fn nothing_is_logged_for_nobody() {
    let mut rig = Rig::new(TABLE);
    rig.admin.unregister("ext1").unwrap();
    rig.run("INSERT INTO t VALUES (1, 1)");
    assert_eq!(log_size(&rig), 1);
    assert_says(rig.reader(), &["ext1 is not registered"]);

    rig.admin.register("ext1").unwrap();
    assert_says(rig.reader(), &["does not hold change"]);
}

#[test]
fn an_older_copy_is_noticed_even_when_its_ids_have_caught_up() {
    let rig = Rig::new(TABLE);
    let copy = rig.folder.path().join("copy.db");
    rig.run(&format!("VACUUM INTO '{}'; INSERT INTO t VALUES (1, 1)", copy.display()));

    let mut reader = rig.reader().unwrap();
    let setup = rig.setup(&reader.drain().unwrap()[0].end);
    let older = rusqlite::Connection::open(&copy).unwrap();
    older.execute_batch("INSERT INTO t VALUES (1, 2), (2, 2)").unwrap();

    for suffix in ["-wal", "-shm"] {
        std::fs::remove_file(format!("{}{suffix}", rig.path.display())).unwrap();
    }
    std::fs::rename(&copy, &rig.path).unwrap();
    assert!(reader.drain().unwrap_err().is_passing());
    assert_says(rig.read_with(setup), &["older copy", "BEGIN NOW"]);
}

#[test]
fn another_database_or_a_restored_dump_is_noticed() {
    let (rig, other) = (Rig::new(TABLE), Rig::new(TABLE));
    assert_says(other.read_with(rig.setup(&rig.start.position)), &["not the database"]);

    let dump = rig.folder.path().join("dump.sql");
    let restored = other.folder.path().join("restored.db");
    let script =
        format!(".once {0}\n.dump\n.open {1}\n.read {0}\n", dump.display(), restored.display());
    assert_eq!(rig.run_in_shell(&script), "");

    let setup = rig.setup(&rig.start.position);
    assert_says(Rig { path: restored, ..other }.read_with(setup), &["restored from a dump"]);
}

#[test]
fn a_hole_in_the_log_is_noticed() {
    let rig = Rig::new(TABLE);
    rig.run("INSERT INTO t VALUES (1, 1), (2, 2); DELETE FROM _opengg_log WHERE v1 = 1");
    assert_says(rig.reader().unwrap().drain(), &["were edited"]);
}

#[test]
fn capture_begins_only_where_a_transaction_is_known_to() {
    let mut rig = Rig::new(TABLE);
    rig.run("INSERT INTO t VALUES (1, 1), (2, 2)");
    let at = |offset| StartAt::Csn(Csn::Serial(rig.start.position.csn.number() + offset));
    let long_ago = StartAt::Before(Default::default());

    assert_eq!(rig.admin.locate("ext1", long_ago).unwrap().position, rig.start.position);
    assert_eq!(rig.admin.locate("ext1", at(1)).unwrap().position, rig.start.position);
    assert_says(rig.admin.locate("ext1", at(2)), &["cannot begin", "BEGIN NOW"]);
}
