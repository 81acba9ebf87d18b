use DataType::*;

use super::*;

const NUMERIC: DataType = Decimal { scale: None };
const STRING: DataType = DataType::TEXT;
const PADDED: DataType = Text { chars_max: Some(5), padded: true };
const STAMP: DataType = Timestamp { precision: 6 };
const ZONED: DataType = TimestampTz { precision: 6 };
const CLOCK: DataType = Time { precision: 6 };
const ID: &str = "00112233-4455-6677-8899-aabbccddeeff";

fn are_equal((from, source, to, target): (DataType, &str, DataType, &str)) -> bool {
    let spelled = |data_type, value: &str| {
        let mut out = Vec::new();
        Spelling::of_types(from, to).respell(data_type, value.as_bytes(), &mut out);
        out
    };
    spelled(from, source) == spelled(to, target)
}

#[test]
fn spelling_alone_is_no_difference() {
    for pair in [
        (NUMERIC, "1.500", Decimal { scale: Some(2) }, "1.50"),
        (NUMERIC, "1200.00", Any, "i1200"),
        (NUMERIC, "0.10", Any, "f0.1"),
        (NUMERIC, "NaN", Any, "tNaN"),
        (Float64, "1e+20", NUMERIC, "100000000000000000000"),
        (Float32, "0.100000001", Float64, "0.1"),
        (Any, "f5.0", Integer, "5"),
        (Boolean, "t", Any, "i1"),
        (Any, "i0", Boolean, "f"),
        (STRING, "5", Any, "f5.0"),
        (PADDED, "ab   ", STRING, "ab"),
        (ZONED, "2026-01-01 02:00:00+00", Any, "t2026-01-01 02:00:00+00:00"),
        (Any, "t2026-01-01T00:30:00.500-01:30", ZONED, "2026-01-01 02:00:00.5+00"),
        (Date, "0044-03-15 BC", STAMP, "0044-03-15 00:00:00 BC"),
        (STAMP, "294276-12-31 23:59:59", ZONED, "294276-12-31 23:59:59+00"),
        (ZONED, "0000-00-00 00:00:00+00", STAMP, "0000-00-00 00:00:00"),
        (ZONED, "0000-00-00 00:00:00+00", Any, "t0000-00-00 00:00:00+00:00"),
        (STRING, "09:15", CLOCK, "09:15:00"),
        (Any, r#"t{"b":[1.0,"\u00e9"],"a":null}"#, Json, r#"{"a": null, "b": [1, "é"]}"#),
        (Any, "t00112233445566778899AABBCCDDEEFF", Uuid, ID),
        (STRING, "abc", Binary, "abc"),
        (Any, "i5", Any, "t5"),
    ] {
        assert!(are_equal(pair), "{pair:?}");
    }
}

#[test]
fn everything_else_is() {
    for pair in [
        (NUMERIC, "0.10000000000000000001", Any, "f0.1"),
        (Integer, "9007199254740993", Any, "f9007199254740992.0"),
        (Integer, "-5", NUMERIC, "5"),
        (Integer, "50", NUMERIC, "5.0"),
        (STRING, "007", Integer, "7"),
        (STRING, "1.50", Any, "f1.5"),
        (NUMERIC, "1.50", STRING, "1.5"),
        (Any, "t1.50", Any, "t1.5"),
        (Boolean, "t", Any, "i2"),
        (STRING, "ab ", STRING, "ab"),
        (STRING, "ab", Any, "tAB"),
        (STRING, "ab", Any, "bab"),
        (STAMP, "2026-01-01 02:00:00.000001", Any, "t2026-01-01 02:00:00"),
        (Any, "t2026-01-01 02:00:00+02", ZONED, "2026-01-01 02:00:00+00"),
        (Date, "0044-03-15 BC", STAMP, "0044-03-15 00:00:00"),
        (CLOCK, "24:00:00", Time { precision: 0 }, "00:00:00"),
        (CLOCK, "-00:00:01", Any, "t00:00:01"),
        (STRING, "[1.00000000000000000001]", Json, "[1]"),
        (STRING, "[1, 2]", Json, "[2, 1]"),
        (STRING, r#"["1"]"#, Json, "[1]"),
        (Uuid, ID, Any, "t00112233-4455-6677-8899-aabbccddeef0"),
    ] {
        assert!(!are_equal(pair), "{pair:?}");
    }
}
