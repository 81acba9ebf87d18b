//! Turns sorted rows of both sides into differences.
//!
//! Equal rows stand together and cancel out. Of what is left, a source's row and a target's row with
//! one key are a changed row. At most two rows are in memory, however often a key or a row repeats.

use std::mem;

use ogg_core::row::{Cell, Image, ImageBuffer};

use super::form::Side;
use crate::Result;
use crate::sorter::Sorter;

/// A row that may have no equal on the other side. Records sort in the order of these fields.
#[derive(Debug, Clone, Copy)]
pub struct Suspect<'a> {
    /// The key's form. Empty if there is no key.
    pub key: Image<'a>,
    pub hash: u128,
    pub side: Side,
    /// For a source's row, the cells of the source's key.
    pub stored_key: Image<'a>,
    /// As it is carried, or as the target has it.
    pub row: Image<'a>,
}

impl<'a> Suspect<'a> {
    pub fn push(&self, sorter: &mut Sorter) -> Result<()> {
        let mut images = ImageBuffer::default();
        let record = self.encode(&mut images);
        Ok(sorter.push(&[record.bytes()])?)
    }

    pub fn encode<'b>(&self, images: &'b mut ImageBuffer) -> Image<'b> {
        let side = match self.side {
            Side::Feed(feed) => feed as u64,
            Side::Target => u64::MAX,
        };
        let (hash, side) = (self.hash.to_be_bytes(), side.to_be_bytes());
        let fields = [self.key.bytes(), &hash, &side, self.stored_key.bytes(), self.row.bytes()];

        let span = images.build(fields.map(Cell::Value));
        images.get(span)
    }

    pub fn decode(record: &'a [u8]) -> Self {
        let decoded = || {
            let [key, hash, side, stored_key, row] = fields(record)?;
            let side = match u64::from_be_bytes(side.try_into().ok()?) {
                u64::MAX => Side::Target,
                feed => Side::Feed(feed as usize),
            };

            Some(Self {
                key: Image::parse(key)?,
                hash: u128::from_be_bytes(hash.try_into().ok()?),
                side,
                stored_key: Image::parse(stored_key)?,
                row: Image::parse(row)?,
            })
        };
        decoded().expect("it was stored by `encode`")
    }
}

/// The values of an image that was built of `N`.
pub fn fields<const N: usize>(record: &[u8]) -> Option<[&[u8]; N]> {
    let mut fields = [&[][..]; N];

    for (field, cell) in fields.iter_mut().zip(Image::parse(record)?.padded()) {
        let Cell::Value(value) = cell else { return None };
        *field = value;
    }
    Some(fields)
}

/// A difference: at least one of the two is there.
#[derive(Debug, Clone, Copy)]
pub struct Finding<'a> {
    pub source: Option<Suspect<'a>>,
    pub target: Option<Suspect<'a>>,
    /// How many of the row are missing or extra. One if both are there.
    pub copies: u64,
}

/// Equal rows: one of them for each side, and how many more the source has than the target.
#[derive(Default)]
struct Equals {
    source: Vec<u8>,
    target: Vec<u8>,
    surplus: i64,
}

impl Equals {
    fn any(&self) -> Option<Suspect<'_>> {
        [&self.source, &self.target]
            .into_iter()
            .find(|it| !it.is_empty())
            .map(|it| Suspect::decode(it))
    }

    fn finding(&self) -> Finding<'_> {
        Finding {
            source: (self.surplus > 0).then(|| Suspect::decode(&self.source)),
            target: (self.surplus < 0).then(|| Suspect::decode(&self.target)),
            copies: self.surplus.unsigned_abs(),
        }
    }
}

pub struct Pairing<'a> {
    has_key: bool,
    /// Rows were fetched by keys that an engine may take for one, so a repeat is the same row.
    ignores_repeats: bool,
    current: Equals,
    /// What was left of the rows before, and may yet find its other side.
    waiting: Option<Equals>,
    found: &'a mut dyn FnMut(Finding<'_>) -> Result<()>,
}

impl<'a> Pairing<'a> {
    pub fn new(
        has_key: bool,
        ignores_repeats: bool,
        found: &'a mut dyn FnMut(Finding<'_>) -> Result<()>,
    ) -> Self {
        Self { has_key, ignores_repeats, current: Equals::default(), waiting: None, found }
    }

    pub fn take(&mut self, record: &[u8]) -> Result<()> {
        let suspect = Suspect::decode(record);

        if self.current.any().is_some_and(|it| it.hash != suspect.hash) {
            self.end_equals()?;
        }
        let (kept, count) = match suspect.side {
            Side::Feed(_) => (&mut self.current.source, 1),
            Side::Target => (&mut self.current.target, -1),
        };

        if !(self.ignores_repeats && kept == record) {
            record.clone_into(kept);
            self.current.surplus += count;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.end_equals()?;
        self.waiting.map_or(Ok(()), |last| (self.found)(last.finding()))
    }

    fn end_equals(&mut self) -> Result<()> {
        let left = mem::take(&mut self.current);
        if left.surplus == 0 {
            return Ok(());
        }
        let Some(earlier) = self.waiting.take() else {
            self.waiting = Some(left);
            return Ok(());
        };
        let is_pair = self.has_key
            && matches!((earlier.surplus, left.surplus), (1, -1) | (-1, 1))
            && earlier.any().map(|it| it.key) == left.any().map(|it| it.key);

        if !is_pair {
            self.waiting = Some(left);
            return (self.found)(earlier.finding());
        }
        let (one, other) = (earlier.finding(), left.finding());
        (self.found)(Finding {
            source: one.source.or(other.source),
            target: one.target.or(other.target),
            copies: 1,
        })
    }
}
