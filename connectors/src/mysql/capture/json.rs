//! MySQL's binary JSON, written out byte for byte as the server prints it.
//!
//! Members are found by their offsets, since an edit in place leaves gaps between them. Offsets that
//! overlap could make a small document print without end, so the text has a limit.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::error::BinlogResult;
use super::fields::{Fields, malformed};
use super::value::put_integer;
use super::{decimal, temporal};

/// The server's own limit is 100.
pub const DEPTH_MAX: usize = 150;

/// No stored byte prints as more than this, a DECIMAL's leading zeros included.
const GROWTH_MAX: usize = 16;

const LITERAL: u8 = 4;

/// A value with all that follows it in its container.
#[derive(Debug, Clone, Copy)]
pub struct Stored<'a> {
    kind: u8,
    data: &'a [u8],
}

/// An object or an array.
#[derive(Debug, Clone, Copy)]
pub struct Container<'a> {
    pub is_object: bool,
    pub count: usize,
    offset_bytes: usize,
    data: &'a [u8],
}

impl<'a> Stored<'a> {
    /// An empty document, which lax SQL modes can store, reads as `null`.
    pub fn document(bytes: &'a [u8]) -> Self {
        match bytes {
            [] => Self { kind: LITERAL, data: &[0] },
            [kind, data @ ..] => Self { kind: *kind, data },
        }
    }

    pub fn container(self) -> BinlogResult<Option<Container<'a>>> {
        if self.kind >= LITERAL {
            return Ok(None);
        }
        let (offset_bytes, mut head) = (2 << (self.kind & 1), Fields(self.data));
        let count = head.uint(offset_bytes)? as usize;
        let data = Fields(self.data).bytes(head.uint(offset_bytes)? as usize)?;

        Ok(Some(Container { is_object: self.kind < 2, count, offset_bytes, data }))
    }

    pub fn print(self, out: &mut Vec<u8>) -> BinlogResult<()> {
        self.print_within(0, out.len() + (self.data.len() + 8) * GROWTH_MAX, out)
    }

    fn print_within(self, depth: usize, end: usize, out: &mut Vec<u8>) -> BinlogResult<()> {
        if depth > DEPTH_MAX || out.len() > end {
            return malformed("a JSON document contains itself");
        }
        let Some(container) = self.container()? else { return self.print_scalar(out) };

        print_members(container.is_object, container.count, out, |index, out| {
            if container.is_object {
                put_key(container.key(index)?, out)?;
            }
            container.value(index)?.print_within(depth + 1, end, out)
        })
    }

    fn print_scalar(self, out: &mut Vec<u8>) -> BinlogResult<()> {
        let mut fields = Fields(self.data);

        match self.kind {
            LITERAL => match ["null", "true", "false"].get(usize::from(fields.u8()?)) {
                Some(word) => out.extend_from_slice(word.as_bytes()),
                None => return malformed("a JSON literal is unknown"),
            },
            5 => put_integer(fields.u16()? as i16, out),
            6 => put_integer(fields.u16()?, out),
            7 => put_integer(fields.u32()? as i32, out),
            8 => put_integer(fields.u32()?, out),
            9 => put_integer(fields.u64()? as i64, out),
            10 => put_integer(fields.u64()?, out),
            11 => put_double(f64::from_bits(fields.u64()?), out),
            12 => put_string(take_sized(&mut fields)?, out)?,
            15 => put_sql_value(fields.u8()?, Fields(take_sized(&mut fields)?), out)?,
            _ => return malformed("a JSON value has an unknown type"),
        }
        Ok(())
    }
}

impl<'a> Container<'a> {
    fn at(&self, offset: usize) -> BinlogResult<Fields<'a>> {
        let mut fields = Fields(self.data);
        fields.bytes(offset)?;
        Ok(fields)
    }

    fn key_entry_offset(&self, index: usize) -> usize {
        2 * self.offset_bytes + index * (self.offset_bytes + 2)
    }

    pub fn key(&self, index: usize) -> BinlogResult<&'a [u8]> {
        let mut entry = self.at(self.key_entry_offset(index))?;
        Ok(self.at(entry.uint(self.offset_bytes)? as usize)?.bytes(entry.u16()?.into())?)
    }

    pub fn value(&self, index: usize) -> BinlogResult<Stored<'a>> {
        let entries = self.key_entry_offset(if self.is_object { self.count } else { 0 });
        let mut entry = self.at(entries + index * (self.offset_bytes + 1))?;
        let kind = entry.u8()?;

        // A value that fits stands in the place of its offset.
        let data = match (kind, self.offset_bytes) {
            (LITERAL..=6, _) | (7 | 8, 4) => entry.bytes(self.offset_bytes)?,
            _ => self.at(entry.uint(self.offset_bytes)? as usize)?.0,
        };
        Ok(Stored { kind, data })
    }
}

pub fn print_members(
    is_object: bool,
    count: usize,
    out: &mut Vec<u8>,
    mut print: impl FnMut(usize, &mut Vec<u8>) -> BinlogResult<()>,
) -> BinlogResult<()> {
    out.push(if is_object { b'{' } else { b'[' });

    for index in 0..count {
        if index > 0 {
            out.extend_from_slice(b", ");
        }
        print(index, out)?;
    }
    out.push(if is_object { b'}' } else { b']' });
    Ok(())
}

pub fn put_key(key: &[u8], out: &mut Vec<u8>) -> BinlogResult<()> {
    put_string(key, out)?;
    out.extend_from_slice(b": ");
    Ok(())
}

fn take_sized<'a>(fields: &mut Fields<'a>) -> BinlogResult<&'a [u8]> {
    let mut length = 0;

    for shift in (0..35).step_by(7) {
        let byte = fields.u8()?;
        length |= usize::from(byte & 0x7F) << shift;

        if byte < 0x80 {
            return Ok(fields.bytes(length)?);
        }
    }
    malformed("a JSON string has no length")
}

fn put_string(text: &[u8], out: &mut Vec<u8>) -> BinlogResult<()> {
    match str::from_utf8(text).map(|text| serde_json::to_writer(out, text)) {
        Ok(Ok(())) => Ok(()),
        _ => malformed("a JSON string is not UTF-8"),
    }
}

/// The shortest digits, with an exponent only where the server uses one.
fn put_double(number: f64, out: &mut Vec<u8>) {
    let start = out.len();
    let is_plain = number == 0.0
        || (1e-15..1e15).contains(&number.abs())
        || number.abs() > 1.0 && number.fract() != 0.0;

    _ = if is_plain { write!(out, "{number}") } else { write!(out, "{number:e}") };

    if is_plain && !out[start..].contains(&b'.') {
        out.extend_from_slice(b".0");
    }
}

/// A value of an SQL type that JSON lacks.
fn put_sql_value(kind: u8, mut fields: Fields<'_>, out: &mut Vec<u8>) -> BinlogResult<()> {
    /// Of these, base64 makes a line of 76.
    const LINE_BYTES: usize = 57;

    if kind == 246 {
        let (precision, scale) = (fields.u8()?, fields.u8()?);
        return decimal::decode(&mut fields, precision, scale, out);
    }
    if kind == 253 {
        return put_string(fields.0, out);
    }
    out.push(b'"');

    match kind {
        10 => temporal::put_date(fields.u64()? as i64, out),
        7 | 11 | 12 => {
            let (packed, start) = (fields.u64()? as i64, out.len());
            let put = if kind == 11 { temporal::put_time } else { temporal::put_datetime };
            put(packed, out);

            // JSON shows all six decimals.
            let point = out[start..].iter().position(|&byte| byte == b'.').unwrap_or_else(|| {
                out.push(b'.');
                out.len() - start - 1
            });
            out.resize(start + point + 7, b'0');
        }
        _ => {
            _ = write!(out, "base64:type{kind}:");

            for (number, line) in fields.0.chunks(LINE_BYTES).enumerate() {
                let mut text = [0; LINE_BYTES / 3 * 4];
                let length = STANDARD.encode_slice(line, &mut text).unwrap_or_default();

                out.extend_from_slice(if number > 0 { b"\\n" } else { b"" });
                out.extend_from_slice(&text[..length]);
            }
        }
    }
    out.push(b'"');
    Ok(())
}
