//! Writing to a target.

use std::sync::Arc;

use ogg_connectors::{
    Action, Applied, Apply, CheckpointKey, CheckpointRow, Durability, Fault, Result, Route,
    RouteId, Row, RowSet, WriteId,
};
use ogg_core::position::{Csn, Identity, Rba};
use ogg_core::row::{Cell, ImageBuffer};
use ogg_core::schema::{Column, DataType, TableDef};
use ogg_core::trail::TrailMark;

use crate::rig::{Rig, assert_says, login, main_table, query};

/// A target whose table `t` gets rows from a source with the same columns.
struct Target {
    rig: Rig,
    apply: Box<dyn Apply>,
    route: Route,
}

fn connect(rig: &Rig) -> Box<dyn Apply> {
    let owner =
        CheckpointKey { table: None, group: "rep1".parse().unwrap(), key: 1, home: "/".into() };
    ogg_connectors::apply(&login(&rig.path), owner).unwrap()
}

impl Target {
    /// With no `key`, rows are matched by all of the source's columns.
    fn new(schema: &str, types: &[DataType], key: &[usize]) -> Self {
        let rig = Rig::new(schema);
        let mut apply = connect(&rig);
        let target = apply.describe(&main_table("T")).unwrap().unwrap();

        let columns = types.iter().zip(&target.columns);
        let columns = columns.map(|(&data_type, c)| Column { data_type, ..c.column.clone() });
        let source = TableDef {
            name: main_table("t"),
            ancestors: vec![],
            columns: columns.collect(),
            key: key.into(),
            full_before: true,
            cascading_keys: Vec::new(),
        };
        let route = Route {
            id: RouteId(0),
            source: Arc::new(source),
            same_engine: false,
            target,
            columns: (0..types.len()).map(Some).collect(),
            matched: if key.is_empty() { (0..types.len()).collect() } else { key.into() },
            unique: !key.is_empty(),
        };
        Self { rig, apply, route }
    }

    /// Commits one set. A row is `old > new`, each a list of cells, in which `-` is absent.
    fn write(&mut self, action: Action, rows: &[impl AsRef<str>]) -> Result<()> {
        let mut images = ImageBuffer::default();
        let mut image = |cells: &str| {
            images.build(cells.split_terminator('|').map(|cell| match cell {
                "-" => Cell::Absent,
                "NULL" => Cell::Null,
                value => Cell::Value(value.as_bytes()),
            }))
        };
        let halves = rows.iter().map(|row| row.as_ref().split_once('>').unwrap());
        let spans: Vec<_> = halves.map(|(old, new)| (image(old), image(new))).collect();
        let row = |&(old, new)| Row { old: images.get(old), new: images.get(new) };
        let rows: Vec<_> = spans.iter().map(row).collect();

        self.apply.begin()?;
        let written =
            self.apply.write(WriteId(7), &RowSet { route: &self.route, action, rows: &rows });
        let committed = self.apply.commit(Durability::Visible);
        self.apply.rollback()?;

        assert_eq!(committed.ok(), written.is_ok().then_some(Durability::Durable));
        written.inspect_err(|error| assert_eq!(error.write, Some(WriteId(7))))
    }

    fn fault(&mut self, action: Action, rows: &[&str]) -> Fault {
        self.write(action, rows).unwrap_err().fault
    }

    fn rows(&self) -> Vec<String> {
        query(&self.rig.app, "SELECT * FROM t ORDER BY 1, 2")
    }
}

const INTEGERS: &[DataType] = &[DataType::Integer; 3];
const DECIMAL: DataType = DataType::Decimal { scale: None };

#[test]
fn keys_and_unique_values_pass_between_rows() {
    let schema =
        "CREATE TABLE t (id INTEGER PRIMARY KEY, u UNIQUE, big, own DEFAULT 'd', g AS (u * 2))";
    let mut target = Target::new(schema, INTEGERS, &[0]);

    target.write(Action::Insert, &[">1|10|100", ">2|20|200", ">3|30|300"]).unwrap();
    target.write(Action::Update, &["1>1|-|101", "2>2|-|-"]).unwrap();
    target.write(Action::Rewrite, &["1>2|20|-", "2>1|10|NULL"]).unwrap();
    target.write(Action::Move, &["3>4|-|-"]).unwrap();
    assert_eq!(target.rows(), ["1|10|NULL|'d'|20", "2|20|101|'d'|40", "4|30|300|'d'|60"]);

    for action in [Action::Update, Action::Move, Action::Rewrite, Action::Delete] {
        assert_eq!(target.fault(action, &["1>1|10|0", "3>3|0|0"]), Fault::RowMissing);
    }
    assert_eq!(target.rows()[0], "1|10|NULL|'d'|20");
}

#[test]
fn the_schemas_conflict_clauses_hide_nothing() {
    let schema = "CREATE TABLE t (id INTEGER PRIMARY KEY ON CONFLICT REPLACE,
                    u TEXT COLLATE NOCASE UNIQUE ON CONFLICT IGNORE, n NOT NULL ON CONFLICT REPLACE DEFAULT 0);
                  INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)";
    let mut target =
        Target::new(schema, &[DataType::Integer, DataType::TEXT, DataType::Integer], &[0]);

    assert_eq!(target.fault(Action::Insert, &[">1|c|1"]), Fault::Duplicate);
    assert_eq!(target.fault(Action::Insert, &[">3|A|1"]), Fault::Duplicate);
    assert_eq!(target.fault(Action::Move, &["1>2|-|-"]), Fault::Duplicate);
    assert_eq!(target.fault(Action::Insert, &[">3|c|NULL"]), Fault::Rejected);
    assert_eq!(target.fault(Action::Insert, &[">NULL|c|1"]), Fault::Rejected);
    assert_eq!(target.rows(), ["1|'a'|1", "2|'b'|2"]);
}

#[test]
fn triggers_and_cascades_do_not_run_but_capture_does() {
    let schema = "CREATE TABLE t (id INTEGER PRIMARY KEY, a);
                  CREATE TABLE child (parent REFERENCES t ON DELETE CASCADE);
                  INSERT INTO t VALUES (1, 1); INSERT INTO child VALUES (1);
                  CREATE TRIGGER theirs AFTER INSERT ON t BEGIN DELETE FROM child; END";
    let mut target = Target::new(schema, &INTEGERS[..2], &[0]);

    target.write(Action::Insert, &[">2|2"]).unwrap();
    assert_eq!(target.fault(Action::Insert, &[">2|2"]), Fault::Duplicate);
    target.write(Action::Delete, &["1>"]).unwrap();

    // New triggers are picked up, and old ones let go.
    target.rig.admin.delete_trandata(&main_table("t")).unwrap();
    target.rig.add_trandata("t").unwrap();
    target.write(Action::Update, &["2>2|3"]).unwrap();
    target.apply.begin().unwrap();
    target.apply.truncate(WriteId(0), &[&target.route.target]).unwrap();
    target.apply.commit(Durability::Durable).unwrap();

    assert_eq!(query(&target.rig.app, "SELECT * FROM child"), ["1"]);
    assert_eq!(target.rig.verified(), "IDUD");
}

#[test]
fn a_captured_table_of_the_target_can_be_dropped_and_made_again() {
    let mut target = Target::new("CREATE TABLE t (a, b); CREATE TABLE u (a)", &INTEGERS[..2], &[]);
    target.write(Action::Insert, &[">1|1"]).unwrap();

    target.rig.run("DROP TABLE u");
    target.write(Action::Insert, &[">2|2"]).unwrap();
    target.rig.run("CREATE TABLE u (other); DROP TABLE t; CREATE TABLE t (b, a)");
    target.write(Action::Insert, &[">3|4"]).unwrap();
    assert_eq!(target.rows(), ["4|3"]);
}

#[test]
fn rows_without_a_key_are_matched_exactly_and_once_each() {
    let schema = "CREATE TABLE t (a COLLATE NOCASE, b);
                  INSERT INTO t VALUES ('x', 1), ('X', 1), ('x', 1.0), ('x', 1), ('x', 1), (NULL, NULL)";
    let mut target = Target::new(schema, &[DataType::Any; 2], &[]);

    target.write(Action::Delete, &["tx|i1>", "tx|i1>", "NULL|NULL>"]).unwrap();
    assert_eq!(target.fault(Action::Delete, &["tx|i1>", "tx|i1>"]), Fault::RowMissing);
    target.write(Action::Rewrite, &["tx|i1>tX|i1", "tX|i1>tz|i3"]).unwrap();
    target.write(Action::Move, &["tx|f1.0>ty|-"]).unwrap();
    assert_eq!(target.rows(), ["'X'|1", "'y'|1.0", "'z'|3"]);
}

/// Looked up one by one, these rows would take hours.
#[test]
fn many_rows_without_a_useful_index_are_found_in_one_scan() {
    let mut target =
        Target::new("CREATE TABLE t (a, b); CREATE INDEX i ON t (b)", &INTEGERS[..2], &[]);
    target.rig.admin.unregister("ext1").unwrap();
    let rows = |format: fn(u32) -> String| (0..100_000).map(format).collect::<Vec<_>>();

    target.write(Action::Insert, &rows(|n| format!(">{n}|0"))).unwrap();
    target.write(Action::Delete, &rows(|n| format!("{n}|0>"))[1..]).unwrap();
    assert_eq!(target.rows(), ["0|0"]);
}

#[test]
fn a_value_is_stored_exactly_or_refused() {
    let zoned = DataType::TimestampTz { precision: 6 };

    for (data_type, value, declared, stored) in [
        (DataType::Boolean, "t", "BOOLEAN", Some("1")),
        (DataType::Boolean, "f", "", Some("0")),
        (DataType::Binary, "12", "INTEGER", Some("x'3132'")),
        (DataType::Integer, "9007199254740993", "BIGINT", Some("9007199254740993")),
        (DataType::Integer, "9007199254740993", "REAL", None),
        (DataType::Integer, "9223372036854775807", "REAL", None),
        (DataType::Integer, "18446744073709551615", "INT", None),
        (DataType::Float64, "0.30000000000000004", "TEXT", Some("'0.30000000000000004'")),
        (DataType::Float64, "-Infinity", "REAL", Some("-inf")),
        (DataType::Float64, "NaN", "REAL", None),
        (DECIMAL, "12.50", "NUMERIC", Some("12.5")),
        (DECIMAL, "100.00", "NUMERIC", Some("100")),
        (DECIMAL, "12.50", "", Some("'12.50'")),
        (DECIMAL, "12345678901234567890.123", "NUMERIC", None),
        (DECIMAL, "100000000000000000001", "NUMERIC", None),
        (DataType::TEXT, "seven", "INTEGER", Some("'seven'")),
        (DataType::TEXT, "7", "INTEGER", Some("7")),
        (DataType::TEXT, "007", "INTEGER", None),
        (DataType::TEXT, " 1e3", "STRING", None),
        (DataType::Date, "2026-01-31", "DATE", Some("'2026-01-31'")),
        (zoned, "2026-01-31 01:02:03.5+00", "DATETIME", Some("'2026-01-31 01:02:03.5+00:00'")),
        (DataType::Any, "f1.0", "", Some("1.0")),
    ] {
        let schema = format!("CREATE TABLE t (fragile {declared}, other)");
        let mut target = Target::new(&schema, &[data_type], &[]);
        let written = target.write(Action::Insert, &[format!(">{value}")]);

        match stored {
            Some(stored) => {
                assert_eq!(target.rows(), [format!("{stored}|NULL")], "{written:?}");
                target.write(Action::Delete, &[format!("{value}>")]).unwrap();
            }
            None => {
                assert_eq!(written.as_ref().unwrap_err().fault, Fault::Rejected);
                assert_says(written, &["fragile", "as TEXT"]);
            }
        }
    }
}

#[test]
fn a_second_replicat_is_fenced() {
    let rig = Rig::new("CREATE TABLE t (a)");
    let (mut first, mut second) = (connect(&rig), connect(&rig));
    let (start, mut next) = (CheckpointRow::default(), CheckpointRow::default());
    next.read.position.rba = Rba(100);

    assert_eq!(first.load_checkpoint().unwrap(), None);
    first.create_checkpoint(&start).unwrap();
    first.begin().unwrap();
    first.move_checkpoint(&start, &next).unwrap();
    assert!(second.begin().unwrap_err().is_passing());
    first.commit(Durability::Visible).unwrap();

    second.begin().unwrap();
    assert_eq!(second.move_checkpoint(&start, &next).unwrap_err().fault, Fault::Fenced);
    second.rollback().unwrap();
    assert_eq!(second.load_checkpoint().unwrap(), Some(next));
    assert_eq!(second.doubtful_tables().unwrap().len(), 1);
}

#[test]
fn a_replicat_is_fenced_by_a_repair_that_has_moved_only_what_is_applied() {
    let rig = Rig::new("CREATE TABLE t (a)");
    let mut target = connect(&rig);
    let stale = CheckpointRow::default();
    let end = TrailMark { trail: Identity(1), position: stale.read.position };
    let applied = Some(Applied { lineage: Identity(2), csn: Csn::Serial(9), end });

    assert_eq!(target.load_checkpoint().unwrap(), None);
    target.create_checkpoint(&CheckpointRow { applied, ..stale }).unwrap();
    target.begin().unwrap();
    assert_eq!(target.move_checkpoint(&stale, &stale).unwrap_err().fault, Fault::Fenced);
}
