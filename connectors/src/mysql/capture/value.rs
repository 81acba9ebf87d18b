//! One value, from its stored form to its canonical one. Nothing is allocated once room has been made.

use std::io::Write;
use std::net::Ipv4Addr;

use super::charset::{CharsetId, Charsets};
use super::error::BinlogResult;
use super::fields::{EventFields, Fields, malformed};
use super::json::Stored;
use super::table_map::Storage;
use super::{decimal, inflate, json_diff, temporal};
use crate::mysql::types::MyType;
use crate::mysql::values::put_float;

/// All that is needed to read a column's values.
#[derive(Debug, Clone)]
pub struct Form {
    pub storage: Storage,
    pub my_type: MyType,
    /// `None` unless it holds text.
    pub charset: Option<CharsetId>,
}

#[derive(Default)]
pub struct Decoder {
    pub charsets: Charsets,
    room: Vec<u8>,
    inflated: Vec<u8>,
}

impl Decoder {
    pub fn new(charsets: Charsets) -> Self {
        Self { charsets, ..Self::default() }
    }

    #[inline]
    pub fn value<'a, 'f: 'a>(
        &'a mut self,
        form: &Form,
        fields: &mut Fields<'f>,
    ) -> BinlogResult<&'a [u8]> {
        let out = &mut self.room;
        out.clear();

        match form.storage {
            Storage::Integer { bytes } => {
                let (number, spare_bits) = (fields.uint(bytes.into())?, 64 - 8 * bytes);

                match form.my_type {
                    MyType::Integer { unsigned: true, .. } => put_integer(number, out),
                    _ => put_integer(((number << spare_bits) as i64) >> spare_bits, out),
                }
            }
            Storage::Float => put_float(out, f32::from_bits(fields.u32()?)),
            Storage::Double => put_float(out, f64::from_bits(fields.u64()?)),
            Storage::Decimal { precision, scale } => {
                decimal::decode(fields, precision, scale, out)?;
            }
            Storage::Bit { bits } => put_integer(fields.big_endian(bits.div_ceil(8).into())?, out),
            Storage::Year => match fields.uint(1)? {
                0 => out.push(b'0'),
                since_1900 => put_integer(1900 + since_1900, out),
            },
            Storage::Date => temporal::date(fields, out)?,
            Storage::Time { precision } => temporal::time(fields, precision, out)?,
            Storage::DateTime { precision } => temporal::datetime(fields, precision, out)?,
            Storage::Timestamp { precision } => temporal::timestamp(fields, precision, out)?,
            Storage::Enum { bytes } | Storage::Set { bytes } => {
                put_labels(&form.my_type, fields.uint(bytes.into())?, out)?;
            }
            Storage::Json { length_bytes } => {
                Stored::document(fields.prefixed(length_bytes.into())?).print(out)?;
            }
            Storage::Geometry { length_bytes } | Storage::Vector { length_bytes } => {
                return Ok(fields.prefixed(length_bytes.into())?);
            }
            Storage::Fixed { bytes_max } => {
                let stored = fields.prefixed(form.storage.length_bytes())?;

                if let Some(charset) = form.charset {
                    let text = self.charsets.decode(charset, stored, out)?;
                    let spaces = text.iter().rev().take_while(|&&byte| byte == b' ').count();
                    return Ok(&text[..text.len() - spaces]);
                }
                put_binary(&form.my_type, stored, bytes_max.into(), out);
            }
            Storage::Variable { is_compressed, .. } | Storage::Blob { is_compressed, .. } => {
                let mut bytes = fields.prefixed(form.storage.length_bytes())?;

                if is_compressed {
                    bytes = inflate::column(bytes, &mut self.inflated)?;
                }
                return form.charset.map_or(Ok(bytes), |it| self.charsets.decode(it, bytes, out));
            }
            Storage::Unknown(_) => return malformed("a column is of an unknown type"),
        }
        Ok(out)
    }

    /// A stored JSON document after the edits of a partial update.
    pub fn edited_json(&mut self, document: &[u8], edits: &[u8]) -> BinlogResult<&[u8]> {
        self.room.clear();
        json_diff::apply(document, edits, &mut self.room)?;
        Ok(&self.room)
    }
}

#[inline]
pub fn put_integer(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// An ENUM counts from one, and zero is the empty value that lax SQL modes store. A SET is a mask.
fn put_labels(my_type: &MyType, number: u64, out: &mut Vec<u8>) -> BinlogResult<()> {
    match my_type {
        _ if number == 0 => {}
        MyType::Enum(labels) if number <= labels.len() as u64 => {
            out.extend_from_slice(labels[number as usize - 1].as_bytes());
        }
        MyType::Set(labels) if (number.ilog2() as usize) < labels.len() => {
            for bit in (0..u64::BITS as usize).filter(|bit| number >> bit & 1 == 1) {
                if !out.is_empty() {
                    out.push(b',');
                }
                out.extend_from_slice(labels[bit].as_bytes());
            }
        }
        _ => return malformed("an ENUM or SET has a value without a label"),
    }
    Ok(())
}

/// The binlog leaves out trailing zero bytes, also for the types that MariaDB logs as BINARY.
fn put_binary(my_type: &MyType, stored: &[u8], length: usize, out: &mut Vec<u8>) {
    let padded = || std::array::from_fn(|at| stored.get(at).copied().unwrap_or(0));

    match my_type {
        MyType::Uuid => put_uuid(&padded(), out),
        MyType::Inet6 => put_inet6(padded(), out),
        MyType::Inet4 => put_inet4(&padded()[..4], out),
        _ => {
            out.extend_from_slice(stored);
            out.resize(length.max(stored.len()), 0);
        }
    }
}

pub fn put_uuid(bytes: &[u8; 16], out: &mut Vec<u8>) {
    let mut buffer = hex::Buffer::<16>::new();

    for (at, digit) in buffer.format(bytes).bytes().enumerate() {
        if matches!(at, 8 | 12 | 16 | 20) {
            out.push(b'-');
        }
        out.push(digit);
    }
}

fn put_inet4(bytes: &[u8], out: &mut Vec<u8>) {
    _ = write!(out, "{}", Ipv4Addr::new(bytes[0], bytes[1], bytes[2], bytes[3]));
}

/// As MariaDB writes it, which unlike the standard shortens even a single group of zeros.
fn put_inet6(bytes: [u8; 16], out: &mut Vec<u8>) {
    let groups = std::net::Ipv6Addr::from(bytes).segments();
    let zeros_at = |start: usize| groups[start..].iter().take_while(|&&group| group == 0).count();
    let start = (0..groups.len()).rev().max_by_key(|&start| zeros_at(start)).unwrap_or(0);
    let gap = start..start + zeros_at(start);

    if gap == (0..6) || gap == (0..5) && groups[5] == 0xFFFF {
        out.extend_from_slice(if gap.end == 6 { b"::" } else { b"::ffff:" });
        return put_inet4(&bytes[12..], out);
    }
    for (at, group) in groups.iter().enumerate() {
        _ = match (gap.contains(&at), at == gap.start, at == 0 || at == gap.end) {
            (true, true, _) => write!(out, "::"),
            (true, false, _) => Ok(()),
            (false, _, true) => write!(out, "{group:x}"),
            (false, _, false) => write!(out, ":{group:x}"),
        };
    }
}
