//! Changes to rows.
//!
//! An `Image` is a row in the encoding that the trail stores, so it passes from a read buffer to a
//! target with no allocation and no conversion. Every `Image` is well formed: it was either built
//! here or checked when it was read.

use std::fmt;

use crate::schema::{DataType, TableId};
use crate::varint;

const ABSENT: u64 = 0;
const NULL: u64 = 1;
/// A value is its length plus this, then its bytes.
const VALUE: u64 = 2;

/// Longer values are cut short in messages.
const SHOWN_BYTES_MAX: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cell<'a> {
    /// Not logged, or unchanged. This never stands for NULL or for a default.
    Absent,
    Null,
    /// In the canonical form of the column's type.
    Value(&'a [u8]),
}

impl<'a> Cell<'a> {
    /// This cell, or `older` if this one is absent.
    #[inline]
    pub fn or(self, older: Self) -> Self {
        if self == Self::Absent { older } else { self }
    }

    /// For messages: on one line, quoted where it is text, and cut short where it is long.
    pub fn shown(self, data_type: DataType) -> impl fmt::Display + 'a {
        self.shown_up_to(SHOWN_BYTES_MAX, data_type)
    }

    pub fn shown_whole(self, data_type: DataType) -> impl fmt::Display + 'a {
        self.shown_up_to(usize::MAX, data_type)
    }

    fn shown_up_to(self, bytes_max: usize, data_type: DataType) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            let (data_type, value) = match self {
                Self::Absent => return f.write_str("(not logged)"),
                Self::Null => return f.write_str("NULL"),
                Self::Value(value) => data_type.resolve(value),
            };
            let start = &value[..value.len().min(bytes_max)];
            let text = String::from_utf8_lossy(start);
            let more = if start.len() < value.len() { "..." } else { "" };

            match data_type {
                DataType::Binary => {
                    f.write_str("x'")?;
                    start.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
                    write!(f, "{more}'")
                }
                DataType::Integer
                | DataType::Decimal { .. }
                | DataType::Float32
                | DataType::Float64 => write!(f, "{}{more}", text.escape_debug()),
                _ => write!(f, "'{}{more}'", text.escape_debug()),
            }
        })
    }
}

/// A row's cells in the order of its table's columns. Cells past its end are absent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Image<'a>(&'a [u8]);

impl<'a> Image<'a> {
    pub const EMPTY: Self = Self(&[]);

    /// Checks stored bytes.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut rest = bytes;

        while !rest.is_empty() {
            take_cell(&mut rest)?;
        }
        Some(Self(bytes))
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// The cells that are stored.
    #[inline]
    pub fn cells(self) -> impl Iterator<Item = Cell<'a>> + Clone {
        let mut rest = self.0;
        std::iter::from_fn(move || take_cell(&mut rest))
    }

    /// One cell. It walks those before it, so take many with `cells`.
    #[inline]
    pub fn cell(self, column: usize) -> Cell<'a> {
        self.cells().nth(column).unwrap_or(Cell::Absent)
    }

    /// The cells that are stored, then absent ones without end.
    #[inline]
    pub fn padded(self) -> impl Iterator<Item = Cell<'a>> + Clone {
        self.cells().chain(std::iter::repeat(Cell::Absent))
    }
}

#[inline]
fn take_cell<'a>(input: &mut &'a [u8]) -> Option<Cell<'a>> {
    match varint::take(input)? {
        ABSENT => Some(Cell::Absent),
        NULL => Some(Cell::Null),
        code => input.split_off(..usize::try_from(code - VALUE).ok()?).map(Cell::Value),
    }
}

/// Where a stored image lies in an `ImageBuffer`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ImageSpan {
    start: usize,
    end: usize,
}

/// Builds and holds images in one allocation that is used again and again.
#[derive(Debug, Default)]
pub struct ImageBuffer {
    bytes: Vec<u8>,
    /// Where the image that is being built begins.
    open: usize,
}

impl ImageBuffer {
    /// Room that one very large row took is given back beyond this.
    const KEPT_BYTES_MAX: usize = 64 << 20;

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(Self::KEPT_BYTES_MAX);
        self.open = 0;
    }

    pub fn size_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn push(&mut self, cell: Cell<'_>) {
        match cell {
            Cell::Absent => varint::put(&mut self.bytes, ABSENT),
            Cell::Null => varint::put(&mut self.bytes, NULL),
            Cell::Value(value) => {
                varint::put(&mut self.bytes, value.len() as u64 + VALUE);
                self.bytes.extend_from_slice(value);
            }
        }
    }

    /// Adds a value of `length` bytes, and returns them to be filled in.
    pub fn push_blank(&mut self, length: usize) -> &mut [u8] {
        varint::put(&mut self.bytes, length as u64 + VALUE);
        let start = self.bytes.len();
        self.bytes.resize(start + length, 0);
        &mut self.bytes[start..]
    }

    /// Ends the image made of the cells pushed since the last one.
    #[inline]
    pub fn finish(&mut self) -> ImageSpan {
        let span = ImageSpan { start: self.open, end: self.bytes.len() };
        self.open = span.end;
        span
    }

    /// Stores a whole image.
    #[inline]
    pub fn copy(&mut self, image: Image<'_>) -> ImageSpan {
        self.bytes.extend_from_slice(image.0);
        self.finish()
    }

    /// Stores the image made of `cells`.
    #[inline]
    pub fn build<'c>(&mut self, cells: impl IntoIterator<Item = Cell<'c>>) -> ImageSpan {
        cells.into_iter().for_each(|cell| self.push(cell));
        self.finish()
    }

    #[inline]
    pub fn get(&self, span: ImageSpan) -> Image<'_> {
        Image(&self.bytes[span.start..span.end])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operation {
    Insert,
    Update,
    Delete,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
        })
    }
}

/// One change to one row.
///
/// An insert has only `after`. A delete has only `before`, with at least the key. An update has
/// `after`, and an empty `before` only if the key in `after` is the one that the row had.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RowChange<'a> {
    pub table: TableId,
    pub operation: Operation,
    pub before: Image<'a>,
    pub after: Image<'a>,
    /// User tokens: a name, then its value, for each.
    pub tokens: Image<'a>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_read_back_as_written() {
        let long = [7; 300];
        let cells = [Cell::Null, Cell::Value(b""), Cell::Absent, Cell::Value(&long)];
        let mut buffer = ImageBuffer::default();
        let span = buffer.build(cells);

        let image = Image::parse(buffer.get(span).bytes()).unwrap();
        assert!(image.cells().eq(cells));
        assert_eq!(image.padded().nth(9), Some(Cell::Absent));
    }

    #[test]
    fn a_value_longer_than_its_image_is_refused() {
        assert_eq!(Image::parse(&[5, b'a']), None);
        assert_eq!(Image::parse(&[0xFF; 12]), None);
    }
}
