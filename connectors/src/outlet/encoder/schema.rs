//! Debezium's schema block, in the notation of Kafka Connect's JSON converter.

use serde_json::{Value, json};

use super::form::Form;
use super::logical::Logical;
use super::{Field, Layout};

pub fn of_events(layout: &Layout, name: &str) -> Value {
    // A before image may have the key alone, so every column is optional.
    let columns = Vec::from_iter(layout.fields.iter().map(column));
    let row = |field: &str| {
        json!({
            "type": "struct", "fields": columns, "optional": true,
            "name": format!("{name}.Value"), "field": field,
        })
    };

    let texts = ["version", "connector", "name", "db", "schema", "table", "snapshot", "id"];
    let mut source = Vec::from(texts.map(|field| plain("string", field)));
    source.extend(["ts_ms", "ts_us", "txId", "lsn"].map(|field| plain("int64", field)));
    source.push(json!({
        "type": "array", "items": {"type": "string", "optional": false},
        "optional": true, "field": "absent",
    }));
    let orders = ["total_order", "data_collection_order"].map(|field| plain("int64", field));

    json!({
        "type": "struct",
        "fields": [
            row("before"),
            row("after"),
            {
                "type": "struct", "fields": source, "optional": false,
                "name": "opengg.Source", "field": "source",
            },
            plain("string", "op"),
            plain("int64", "ts_ms"),
            plain("int64", "ts_us"),
            {
                "type": "struct", "fields": [plain("string", "id"), orders[0], orders[1]],
                "optional": true, "name": "event.block", "version": 1, "field": "transaction",
            },
        ],
        "optional": false,
        "name": format!("{name}.Envelope"),
        "version": 2,
    })
}

pub fn of_keys(layout: &Layout, name: &str) -> Value {
    let fields = Vec::from_iter(layout.key().map(column));
    json!({"type": "struct", "fields": fields, "optional": false, "name": format!("{name}.Key")})
}

fn plain(kind: &str, field: &str) -> Value {
    json!({"type": kind, "optional": false, "field": field})
}

fn column(field: &Field) -> Value {
    let mut column = field.logical.map_or_else(|| of_form(field.declared()), Logical::schema);

    (column["optional"], column["field"]) = (true.into(), field.name.as_str().into());
    column
}

fn of_form(form: Form) -> Value {
    let (kind, meaning) = match form {
        Form::Boolean => ("boolean", None),
        Form::Integer { bits: 16 } => ("int16", None),
        Form::Integer { bits: 32 } => ("int32", None),
        Form::Integer { .. } | Form::Unsigned => ("int64", None),
        Form::Float32 => ("float", None),
        Form::Float64 => ("double", None),
        Form::Binary => ("bytes", None),
        Form::Json => ("string", Some("io.debezium.data.Json")),
        Form::Uuid => ("string", Some("io.debezium.data.Uuid")),
        Form::TimestampTz => ("string", Some("io.debezium.time.ZonedTimestamp")),
        Form::Decimal(_) | Form::Text | Form::Mixed => ("string", None),
        Form::Date | Form::Time | Form::Timestamp => ("string", None),
    };
    match meaning {
        Some(name) => json!({"type": kind, "name": name, "version": 1}),
        None => json!({"type": kind}),
    }
}
