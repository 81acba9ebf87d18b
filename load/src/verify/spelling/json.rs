//! JSON, without its layout, its escapes or the order of its keys. Numbers keep every digit.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{JSON, number};

/// A text that nests deeper is compared as it is written.
const DEPTH_MAX: usize = 200;

pub fn write(text: &str, out: &mut Vec<u8>) -> Option<()> {
    out.push(JSON);
    write_value(serde_json::from_str(text).ok()?, DEPTH_MAX, out)
}

fn write_value(value: &RawValue, depth_left: usize, out: &mut Vec<u8>) -> Option<()> {
    let (text, depth_left) = (value.get(), depth_left.checked_sub(1)?);

    match text.bytes().next()? {
        b'{' => {
            out.push(b'{');
            for (key, member) in serde_json::from_str::<BTreeMap<String, &RawValue>>(text).ok()? {
                serde_json::to_writer(&mut *out, &key).ok()?;
                write_value(member, depth_left, out)?;
            }
            out.push(b'}');
        }
        b'[' => {
            out.push(b'[');
            for item in serde_json::from_str::<Vec<&RawValue>>(text).ok()? {
                write_value(item, depth_left, out)?;
            }
            out.push(b']');
        }
        b'"' => {
            serde_json::to_writer(&mut *out, &serde_json::from_str::<String>(text).ok()?).ok()?
        }
        b't' | b'f' | b'n' => out.extend(text.bytes()),
        _ => number::write_decimal(text, out)?,
    }
    out.push(b',');
    Some(())
}
