use std::sync::Arc;

use ogg_core::names::NameCase;
use ogg_core::position::{Csn, Rba, TrailPosition};
use ogg_core::row::ImageBuffer;
use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_core::time::Timestamp;
use ogg_core::trail::Begin;
use serde_json::{Value, json};

use super::logical::{DecimalMode, TimeMode};
use super::*;
use crate::ChangeEvent;
use crate::outlet::target::blank_table;

/// A table whose key is its first column, with one transaction's worth of events.
pub struct Rig {
    pub route: Route,
    source: DatabaseDef,
    begin: Begin,
    images: ImageBuffer,
}

impl Rig {
    pub fn new(table: &str, columns: &[(&str, DataType, &str)]) -> Self {
        let columns = Vec::from_iter(columns.iter().map(
            |(name, data_type, native)| json!({"name": name, "type": data_type, "native": native}),
        ));
        let name = TableName::new("shop", table);
        let table = json!({"name": name, "columns": columns, "key": [0], "full_before": false});
        let table: Arc<TableDef> = serde_json::from_value(table).unwrap();
        let (engine, version) = ("PostgreSQL".to_owned(), String::new());

        Self {
            route: Route::to_outlet(table, blank_table(&name)),
            source: DatabaseDef { engine, version, name: "db".into(), name_case: NameCase::Kept },
            begin: Begin {
                csn: Csn::Lsn(99),
                xid: 7,
                origin: None,
                committed: Timestamp(1_741_080_024_000_005),
            },
            images: ImageBuffer::default(),
        }
    }

    pub fn event(
        &mut self,
        rba: u64,
        kind: EventKind,
        before: &[Cell<'_>],
        after: &[Cell<'_>],
    ) -> (&Route, ChangeEvent<'_>) {
        let [before, after] = [before, after].map(|cells| self.images.build(cells.iter().copied()));

        let event = ChangeEvent {
            source: &self.source,
            begin: &self.begin,
            position: TrailPosition { rba: Rba(rba), ..TrailPosition::default() },
            kind,
            before: self.images.get(before),
            after: self.images.get(after),
            tokens: Image::EMPTY,
        };
        (&self.route, event)
    }

    fn json(
        &mut self,
        style: Style,
        kind: EventKind,
        before: &[Cell<'_>],
        after: &[Cell<'_>],
    ) -> Result<String, String> {
        let (route, event) = self.event(42, kind, before, after);
        let group = "rep1".parse().unwrap();
        let envelope =
            Envelope::new(Layout::new(route, style), style, "shop.item", event.source, &group);
        let (mut stamp, mut out) = (Stamp::new(style.format), Vec::new());

        stamp.advance(&event);
        envelope.write(&event, &stamp, &mut out).map_err(|error| error.to_string())?;
        Ok(String::from_utf8(out).unwrap())
    }
}

pub const INSERT: EventKind = EventKind::Changed(Operation::Insert);
pub const UPDATE: EventKind = EventKind::Changed(Operation::Update);

fn item() -> Rig {
    let decimal = DataType::Decimal { scale: None };
    Rig::new(
        "item",
        &[
            ("id", DataType::Integer, "integer"),
            ("body", DataType::TEXT, "text"),
            ("n", decimal, "numeric"),
        ],
    )
}

/// The JSON text of one value.
fn written(
    style: Style,
    data_type: DataType,
    native: &str,
    value: &[u8],
) -> Result<String, String> {
    let event = Rig::new("t", &[("v", data_type, native)]).json(
        style,
        INSERT,
        &[],
        &[Cell::Value(value)],
    )?;
    serde_json::from_str::<Value>(&event).unwrap();

    let (_, rest) = event.split_once("\"after\":{\"v\":").unwrap();
    Ok(rest.split_once("},\"source\"").unwrap().0.to_owned())
}

#[test]
fn each_type_has_one_form() {
    let (stamp, zoned) =
        (DataType::Timestamp { precision: 6 }, DataType::TimestampTz { precision: 6 });

    for (data_type, native, value, expected) in [
        (DataType::Boolean, "", &b"f"[..], "false"),
        (DataType::Integer, "bigint unsigned", b"18446744073709551615", "18446744073709551615"),
        (DataType::Decimal { scale: Some(2) }, "", b"-1.50", r#""-1.50""#),
        (DataType::Float64, "", b"-0", "-0.0"),
        (DataType::Float64, "", b"1e+100", "1e+100"),
        (DataType::Float32, "", b"NaN", r#""NaN""#),
        (DataType::Float64, "", b"-Infinity", r#""-Infinity""#),
        (DataType::TEXT, "", "a\"\\\n\0é".as_bytes(), r#""a\"\\\n\u0000é""#),
        (DataType::Json, "", br#"{"a": 1.0}"#, r#""{\"a\": 1.0}""#),
        (DataType::Binary, "", b"\0\xff", r#""AP8=""#),
        (DataType::Date, "", b"0000-00-00", r#""0000-00-00""#),
        (DataType::Date, "", b"0001-03-15 BC", r#""0000-03-15""#),
        (DataType::Date, "", b"12345-01-02", r#""+12345-01-02""#),
        (DataType::Date, "", b"-infinity", r#""-infinity""#),
        (stamp, "", b"2026-01-31 23:59:59.5", r#""2026-01-31T23:59:59.5""#),
        (zoned, "", b"0044-03-15 12:00:00+00 BC", r#""-0043-03-15T12:00:00Z""#),
        (DataType::Any, "INTEGER", b"tx", r#""x""#),
        (DataType::Any, "", b"f2", "2.0"),
        (DataType::Any, "BLOB", b"bab", r#""YWI=""#),
        (DataType::Any, "BLOB", b"tYWI=", r#"{"text":"YWI="}"#),
        (DataType::Any, "TEXT", b"bab", r#"{"base64":"YWI="}"#),
    ] {
        assert_eq!(written(Style::default(), data_type, native, value).as_deref(), Ok(expected));
    }
}

#[test]
fn a_value_that_its_declared_type_cannot_hold_is_refused_and_goes_as_text() {
    let declared = Style { schema: true, ..Style::default() };

    for (data_type, native, value, as_text) in [
        (
            DataType::Integer,
            "bigint unsigned",
            &b"9223372036854775808"[..],
            r#""9223372036854775808""#,
        ),
        (DataType::Any, "INTEGER", b"t\"x", r#""\"x""#),
        (DataType::Any, "INTEGER", b"t1", r#""'1'""#),
        (DataType::Any, "TEXT", b"b\x01", r#""x'01'""#),
    ] {
        assert!(written(declared, data_type, native, value).unwrap_err().contains("types=text"));

        let all_text = Style { all_text: true, ..declared };
        assert_eq!(written(all_text, data_type, native, value).as_deref(), Ok(as_text));
    }
    assert!(
        written(Style::default(), DataType::Any, "", b"t\xff").unwrap_err().contains("not UTF-8")
    );
}

#[test]
fn debezium_s_own_forms_are_exact_or_refused() {
    use {DataType::Date, DecimalMode::*, TimeMode::*};

    let style = |decimal, time| Style {
        modes: Modes { decimal: Some(decimal), time: Some(time) },
        ..Style::default()
    };
    let (usual, lossy) = (style(Precise, Adaptive), style(Double, Connect));
    let mysql = style(Precise, AdaptiveTimeMicroseconds);

    let decimal = |scale| DataType::Decimal { scale };
    let time = |precision| DataType::Time { precision };
    let stamp = |precision| DataType::Timestamp { precision };

    for (style, data_type, value, expected) in [
        (usual, decimal(Some(2)), "1.28", Some(r#""AIA=""#)),
        (usual, decimal(Some(2)), "-1.5", Some(r#""/2o=""#)),
        (usual, decimal(Some(2)), "0.00", Some(r#""AA==""#)),
        (usual, decimal(Some(-2)), "1200", Some(r#""DA==""#)),
        (usual, decimal(Some(0)), "18446744073709551616", Some(r#""AQAAAAAAAAAA""#)),
        (usual, decimal(Some(2)), "0.001", None),
        (usual, decimal(Some(2)), "NaN", None),
        (usual, decimal(None), "-0.010", Some(r#"{"scale":3,"value":"9g=="}"#)),
        (usual, decimal(None), "Infinity", None),
        (lossy, decimal(None), "0.10", Some("0.10")),
        (lossy, decimal(None), "NaN", Some(r#""NaN""#)),
        (lossy, decimal(None), "9007199254740993", None),
        (usual, Date, "1969-12-31", Some("-1")),
        (usual, Date, "0000-00-00", None),
        (usual, Date, "infinity", None),
        (usual, time(3), "00:00:01.5", Some("1500")),
        (usual, time(6), "24:00:00", Some("86400000000")),
        (mysql, time(0), "-838:59:59", Some("-3020399000000")),
        (lossy, time(6), "00:00:00.0001", None),
        (usual, stamp(6), "2018-06-20 15:13:16.945104", Some("1529507596945104")),
        (usual, stamp(3), "1969-12-31 23:59:59.999", Some("-1")),
        (usual, stamp(6), "infinity", Some("9223372036825200000")),
        (usual, stamp(6), "294276-01-01 00:00:00", None),
        (lossy, stamp(6), "2018-06-20 15:13:16.945", Some("1529507596945")),
        (lossy, stamp(6), "2018-06-20 15:13:16.945104", None),
    ] {
        match written(style, data_type, "", value.as_bytes()) {
            Ok(text) => assert_eq!(Some(&*text), expected, "{value}"),
            Err(said) => assert!(expected.is_none() && said.contains(".mode"), "{value}: {said}"),
        }
    }
}

#[test]
fn an_unchanged_value_is_never_null() {
    let after = [Cell::Value(b"1"), Cell::Absent, Cell::Absent];
    let event = item().json(Style::default(), UPDATE, &[], &after).unwrap();

    let expected = json!({
        "before": null,
        "after": {"id": 1, "body": "__debezium_unavailable_value", "n": "__debezium_unavailable_value"},
        "source": {
            "version": env!("CARGO_PKG_VERSION"), "connector": "postgresql", "name": "rep1", "db": "db",
            "schema": "shop", "table": "item", "snapshot": "false", "ts_ms": 1_741_080_024_000_u64,
            "ts_us": 1_741_080_024_000_005_u64, "txId": 7, "lsn": 99,
            "id": "99-00000000000000000042-0", "absent": ["body", "n"],
        },
        "op": "u", "ts_ms": 1_741_080_024_000_u64, "ts_us": 1_741_080_024_000_005_u64, "transaction": null,
    });
    assert_eq!(serde_json::from_str::<Value>(&event).unwrap(), expected);

    let before = [Cell::Value(b"1"), Cell::Value(b"old"), Cell::Null];
    let event = item().json(Style::default(), UPDATE, &before, &after).unwrap();
    assert!(
        event.contains(r#""after":{"id":1,"body":"old","n":null}"#) && !event.contains("absent")
    );
}

#[test]
fn the_schema_block_declares_every_field_of_the_payload() {
    let style = Style { schema: true, ..Style::default() };
    let event =
        item().json(style, UPDATE, &[], &[Cell::Value(b"1"), Cell::Absent, Cell::Null]).unwrap();
    let event: Value = serde_json::from_str(&event).unwrap();

    fn check(schema: &Value, value: &Value) {
        match (schema["type"].as_str().unwrap(), value) {
            (_, Value::Null) => assert_eq!(schema["optional"], true, "{schema}"),
            ("struct", Value::Object(object)) => {
                let fields = schema["fields"].as_array().unwrap();
                assert_eq!(fields.len(), object.len(), "{schema}");
                fields.iter().for_each(|it| check(it, &object[it["field"].as_str().unwrap()]));
            }
            ("string", Value::String(_)) | ("int32" | "int64", Value::Number(_)) => {}
            ("array", Value::Array(_)) => {}
            other => panic!("{other:?}"),
        }
    }
    check(&event["schema"], &event["payload"]);
}

#[test]
fn goldengate_s_format_has_its_fields_in_its_order() {
    let style =
        Style { format: Format::GoldenGate, primary_keys: true, tokens: true, ..Style::default() };
    let event = item().json(style, UPDATE, &[], &[Cell::Value(b"1"), Cell::Absent, Cell::Null]);

    let expected = concat!(
        r#"{"table":"shop.item","op_type":"U","op_ts":"2025-03-04 09:20:24.000005","#,
        r#""current_ts":"2025-03-04T09:20:24.000005","pos":"00000000000000000042","#,
        r#""id":"99-00000000000000000042-0","primary_keys":["id"],"tokens":{},"#,
        r#""before":{"id":1},"after":{"id":1,"n":null}}"#,
    );
    assert_eq!(event.as_deref(), Ok(expected));
}
