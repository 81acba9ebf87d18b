//! The table of contents of a `pg_dump --format=custom` archive.
//!
//! A plain dump has the same statements, but only comments between them, which a function's body can
//! imitate. The archive keeps each object apart, with what it depends on.

use std::ops::RangeInclusive;

/// The versions that `pg_dump` 12 to 18 write.
const MINOR_VERSIONS: RangeInclusive<u8> = 14..=16;
const SECTION_BEFORE_DATA: i64 = 2;

/// An object by the OID of its catalog and its own. Both are zero for grants, comments and the like.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ObjectId(pub u32, pub u32);

#[derive(Debug, Clone)]
pub struct Entry {
    pub number: i64,
    pub object: ObjectId,
    /// Such as `TABLE`, `FK CONSTRAINT` or `ACL`.
    pub kind: String,
    /// Empty if it is in none.
    pub schema: String,
    pub name: String,
    pub owner: String,
    pub tablespace: String,
    pub access_method: String,
    pub precedes_rows: bool,
    pub sql: String,
    /// The numbers of other entries, which need not be in the archive.
    pub needs: Vec<i64>,
}

/// The entries in an order in which they can be run. `None` for an archive of an unknown layout.
pub fn entries(archive: &[u8]) -> Option<Vec<Entry>> {
    let (&[1, minor, _, number_bytes, offset_bytes, _], rest) =
        archive.strip_prefix(b"PGDMP")?.split_first_chunk()?
    else {
        return None;
    };
    if !MINOR_VERSIONS.contains(&minor) || number_bytes > 7 {
        return None;
    }
    let mut input = Input { rest, minor, number_bytes: number_bytes.into() };

    // The compression, the time, and the names and versions of what made it.
    input.bytes(if minor >= 15 { 1 } else { 1 + input.number_bytes })?;
    input.bytes(7 * (1 + input.number_bytes))?;
    (0..3).try_for_each(|_| input.text().map(drop))?;

    let entries = (0..input.number()?).map(|_| {
        let entry = input.entry()?;
        input.bytes(1 + usize::from(offset_bytes))?;
        Some(entry)
    });
    entries.collect()
}

struct Input<'a> {
    rest: &'a [u8],
    minor: u8,
    number_bytes: usize,
}

impl<'a> Input<'a> {
    fn entry(&mut self) -> Option<Entry> {
        let (number, _has_data) = (self.number()?, self.number()?);
        let object = ObjectId(self.text()?.parse().ok()?, self.text()?.parse().ok()?);
        let (name, kind, section) = (self.text()?, self.text()?, self.number()?);
        let (sql, _drop, _copy) = (self.text()?, self.text()?, self.text()?);
        let (schema, tablespace, access_method) = (self.text()?, self.text()?, self.text()?);

        if self.minor >= 16 {
            let _relation_kind = self.number()?;
        }
        let (owner, _with_oids) = (self.text()?, self.text()?);
        let mut needs = Vec::new();

        while let Some(needed) = Some(self.text()?).filter(|text| !text.is_empty()) {
            needs.push(needed.parse().ok()?);
        }
        Some(Entry {
            number,
            object,
            kind,
            schema,
            name,
            owner,
            tablespace,
            access_method,
            precedes_rows: section == SECTION_BEFORE_DATA,
            sql,
            needs,
        })
    }

    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    /// A sign, then the bytes from the lowest up.
    fn number(&mut self) -> Option<i64> {
        let (sign, digits) = self.bytes(1 + self.number_bytes)?.split_first()?;
        let number = digits.iter().rev().fold(0, |number, &byte| number << 8 | i64::from(byte));

        Some(if *sign == 0 { number } else { -number })
    }

    /// An absent text, whose length is negative, reads as empty.
    fn text(&mut self) -> Option<String> {
        let length = usize::try_from(self.number()?).unwrap_or(0);
        String::from_utf8(self.bytes(length)?.to_vec()).ok()
    }
}
