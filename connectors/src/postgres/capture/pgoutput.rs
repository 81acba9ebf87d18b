//! Decodes versions 1 and 2 of the `pgoutput` protocol. It does no I/O, and refuses what it does not know.

use ogg_core::names::TableName;
use ogg_core::position::Csn;
use ogg_core::row::{Cell, ImageBuffer, ImageSpan, Operation};
use ogg_core::schema::DataType;
use ogg_core::time::Timestamp;
use ogg_core::trail::Begin;

use super::coding;
use crate::postgres::apply::binary::Form;
use crate::postgres::client::Fields;
use crate::postgres::error::{PgError, PgResult};
use crate::postgres::types::TypeRef;

/// PostgreSQL counts microseconds from the start of 2000.
const EPOCH_OFFSET: i64 = 946_684_800_000_000;

#[derive(Debug)]
pub enum Message<'a> {
    Begin(Begin),
    Commit {
        end: Csn,
    },
    Relation(Relation),
    Row {
        operation: Operation,
        relation: u32,
        tuples: Tuples<'a>,
    },
    Truncate(Vec<u32>),
    /// Names a type or a replication origin, which we have no use for.
    Aside,
}

impl Message<'_> {
    #[inline]
    pub fn is_change(&self) -> bool {
        matches!(self, Self::Row { .. } | Self::Truncate(_))
    }
}

/// About a large transaction that is sent in blocks while it is still open.
#[derive(Debug)]
pub enum Streaming {
    Block { xid: u32, first: bool },
    Abort { xid: u32, subtransaction: u32 },
    Commit { xid: u32, begin: Begin, end: Csn },
}

/// A table's shape at this point of the log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Relation {
    pub oid: u32,
    pub name: TableName,
    pub full_identity: bool,
    pub columns: Vec<RelationColumn>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RelationColumn {
    pub name: String,
    pub in_identity: bool,
    pub type_ref: TypeRef,
}

/// The old and new rows of a change, not yet decoded.
#[derive(Debug)]
pub struct Tuples<'a>(Fields<'a>);

/// What decoding needs to know of a column.
#[derive(Debug, Clone, Copy)]
pub struct ColumnForm {
    pub data_type: DataType,
    pub in_identity: bool,
    /// `None` if its values must come as text.
    pub binary: Option<Form>,
}

pub fn timestamp(micros: u64) -> Timestamp {
    Timestamp((micros as i64).saturating_add(EPOCH_OFFSET))
}

/// `None` for a message of any other kind.
#[inline]
pub fn decode_streaming(tag: u8, mut fields: Fields<'_>) -> PgResult<Option<Streaming>> {
    Ok(Some(match tag {
        b'S' => Streaming::Block { xid: fields.u32()?, first: fields.u8()? == 1 },
        b'A' => Streaming::Abort { xid: fields.u32()?, subtransaction: fields.u32()? },
        b'c' => {
            let (xid, _flags) = (fields.u32()?, fields.u8()?);
            let (csn, end) = (Csn::Lsn(fields.u64()?), Csn::Lsn(fields.u64()?));
            let begin =
                Begin { csn, xid: xid.into(), committed: timestamp(fields.u64()?), origin: None };
            Streaming::Commit { xid, begin, end }
        }
        _ => return Ok(None),
    }))
}

#[inline]
pub fn decode(tag: u8, mut fields: Fields<'_>) -> PgResult<Message<'_>> {
    let operation = match tag {
        b'I' => Operation::Insert,
        b'U' => Operation::Update,
        b'D' => Operation::Delete,
        b'B' => {
            let (csn, committed) = (Csn::Lsn(fields.u64()?), timestamp(fields.u64()?));
            return Ok(Message::Begin(Begin {
                csn,
                committed,
                xid: fields.u32()?.into(),
                origin: None,
            }));
        }
        b'C' => {
            let (_flags, _start) = (fields.u8()?, fields.u64()?);
            return Ok(Message::Commit { end: Csn::Lsn(fields.u64()?) });
        }
        b'T' => {
            let (count, _options) = (fields.u32()?, fields.u8()?);
            return (0..count)
                .map(|_| fields.u32())
                .collect::<PgResult<_>>()
                .map(Message::Truncate);
        }
        b'R' => return decode_relation(fields).map(Message::Relation),
        b'Y' | b'O' => return Ok(Message::Aside),
        _ => return Err(PgError::Protocol("a kind of change")),
    };
    Ok(Message::Row { operation, relation: fields.u32()?, tuples: Tuples(fields) })
}

fn decode_relation(mut fields: Fields<'_>) -> PgResult<Relation> {
    let (oid, name) = (fields.u32()?, TableName::new(fields.text()?, fields.text()?));
    let full_identity = fields.u8()? == b'f';

    let columns = (0..fields.u16()?).map(|_| {
        Ok(RelationColumn {
            in_identity: fields.u8()? & 1 != 0,
            name: fields.text()?.to_owned(),
            type_ref: TypeRef(fields.u32()?, fields.u32()? as i32),
        })
    });
    Ok(Relation { oid, name, full_identity, columns: columns.collect::<PgResult<_>>()? })
}

impl Tuples<'_> {
    /// Builds the before and after images, either of which may be empty.
    #[inline]
    pub fn into_images(
        mut self,
        columns: &[ColumnForm],
        images: &mut ImageBuffer,
        scratch: &mut Vec<u8>,
    ) -> PgResult<[ImageSpan; 2]> {
        let [mut before, mut after] = [ImageSpan::default(); 2];

        while !self.0.0.is_empty() {
            match self.0.u8()? {
                b'N' => after = self.take_image(columns, false, images, scratch)?,
                b'O' => before = self.take_image(columns, false, images, scratch)?,
                b'K' => before = self.take_image(columns, true, images, scratch)?,
                _ => return Err(PgError::Protocol("a kind of row")),
            }
        }
        Ok([before, after])
    }

    #[inline]
    fn take_image(
        &mut self,
        columns: &[ColumnForm],
        key_only: bool,
        images: &mut ImageBuffer,
        scratch: &mut Vec<u8>,
    ) -> PgResult<ImageSpan> {
        let fields = &mut self.0;
        if usize::from(fields.u16()?) != columns.len() {
            return Err(PgError::Protocol("a row that does not fit its table"));
        }

        for column in columns {
            match fields.u8()? {
                b't' => {
                    let length = fields.u32()? as usize;
                    push_value(fields.bytes(length)?, column.data_type, images)?;
                }
                b'b' => {
                    let (form, length) = (column.binary.ok_or(PgError::NeedsText)?, fields.u32()?);
                    let value = fields.bytes(length as usize)?;
                    images.push(Cell::Value(coding::print(
                        form,
                        column.data_type,
                        value,
                        scratch,
                    )?));
                }
                // In an old key, the NULLs of the other columns are only fillers.
                b'n' if key_only && !column.in_identity => images.push(Cell::Absent),
                b'n' => images.push(Cell::Null),
                b'u' => images.push(Cell::Absent),
                _ => return Err(PgError::Protocol("a kind of value")),
            }
        }
        Ok(images.finish())
    }
}

#[inline]
pub fn push_value(text: &[u8], data_type: DataType, images: &mut ImageBuffer) -> PgResult<()> {
    if data_type != DataType::Binary {
        images.push(Cell::Value(text));
        return Ok(());
    }
    text.strip_prefix(b"\\x")
        .and_then(|digits| hex::decode_to_slice(digits, images.push_blank(digits.len() / 2)).ok())
        .ok_or(PgError::Protocol("a bytea that is not in hexadecimal"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY_CHANGE: &[u8] = b"U\0\0\0\x07K\0\x02t\0\0\0\x011nN\0\x02t\0\0\0\x012t\0\0\0\x04\\xff";

    fn images_of(message: &[u8], images: &mut ImageBuffer) -> PgResult<[ImageSpan; 2]> {
        let columns = [
            ColumnForm {
                data_type: DataType::Integer,
                in_identity: true,
                binary: Some(Form::Numeric),
            },
            ColumnForm { data_type: DataType::Binary, in_identity: false, binary: None },
        ];
        match decode(message[0], Fields(&message[1..]))? {
            Message::Row { tuples, .. } => tuples.into_images(&columns, images, &mut Vec::new()),
            _ => Ok(Default::default()),
        }
    }

    #[test]
    fn the_fillers_of_an_old_key_are_absent_and_not_null() {
        let mut images = ImageBuffer::default();
        let [before, after] = images_of(KEY_CHANGE, &mut images).unwrap();

        assert!(images.get(before).cells().eq([Cell::Value(b"1"), Cell::Absent]));
        assert!(images.get(after).cells().eq([Cell::Value(b"2"), Cell::Value(b"\xff")]));
    }

    #[test]
    fn mangled_messages_are_refused_without_a_panic() {
        let mut dice = fastrand::Rng::with_seed(1);
        let mut refused = 0;

        for _ in 0..20_000 {
            let mut message = KEY_CHANGE[..dice.usize(1..=KEY_CHANGE.len())].to_vec();
            let at = dice.usize(..message.len());
            message[at] = *dice.choice(b"RTBCIUDKNObtnu\0\xff").unwrap();
            refused += usize::from(images_of(&message, &mut ImageBuffer::default()).is_err());
        }
        assert!(refused > 15_000, "{refused}");
    }

    #[test]
    fn no_mangled_message_or_binary_value_of_any_kind_causes_a_panic() {
        use Form::*;

        let seed = std::env::var("SEED").map_or(1, |text| text.parse().unwrap());
        let mut dice = fastrand::Rng::with_seed(seed);
        let bodies: [&[u8]; 3] = [
            b"\0\0\0\x07public\0item\0d\0\x01\x01id\0\0\0\0\x17\xff\xff\xff\xff",
            b"\0\0\0\x02\0\0\0\0\x07\0\0\0\x08",
            b"\0\0\0\x07N\0\x01b\0\0\0\x10\0\x04\0\x01\0\0\0\x04\0\x01\0\x02\0\x03\0\x04",
        ];
        let forms = [Verbatim, Jsonb, Bool, Int2, Int4, Int8, Numeric, Date, Timestamp, Uuid];
        let mut rows = 0;

        for _ in 0..20_000 {
            let mut body = dice.choice(bodies).unwrap().to_vec();

            for _ in 0..dice.u8(1..4) {
                let (at, any) = (dice.usize(..body.len()), dice.u8(..));
                body[at] = dice.choice([0, 1, 0x80, 0xFF, any]).unwrap();
            }
            body.truncate(dice.usize(..4 * body.len()));
            let tag = *dice.choice(b"RTBCIUDSAc").unwrap();
            _ = decode_streaming(tag, Fields(&body));

            if let Ok(Message::Row { tuples, .. }) = decode(tag, Fields(&body)) {
                let binary = dice.choice(forms);
                let column = [ColumnForm { data_type: DataType::TEXT, in_identity: true, binary }];
                let images = &mut ImageBuffer::default();
                rows += usize::from(tuples.into_images(&column, images, &mut Vec::new()).is_ok());
            }
        }
        assert!(rows > 200, "{rows}");
    }
}
