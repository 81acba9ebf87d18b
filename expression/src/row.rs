//! What a program is evaluated over, and the arena that its values are built in.
//!
//! What is built for one row is bounded by `BUILT_BYTES_MAX` and the size of that row.

use bumpalo::Bump;
use ogg_core::position::TrailPosition;
use ogg_core::row::{Cell, Image, Operation, RowChange};
use ogg_core::trail::Begin;

use crate::value::{Outcome, State, Value};

/// The functions of one row may build this much, and `ROW_COPIES_MAX` times the row besides.
const BUILT_BYTES_MAX: usize = 64 << 20;
const ROW_COPIES_MAX: usize = 16;
const TOO_MUCH_TEXT: State =
    State::TooLarge(&"the functions of one row build more than 64 MB and 16 times its size");

/// Room that one very large row took is given back beyond this.
const KEPT_BYTES_MAX: usize = 16 << 20;

/// The image that a plain column name reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// Where a change stands in its transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Begin,
    Middle,
    End,
    Whole,
}

/// The error that has sent a row to an exceptions map.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LastError {
    pub number: i64,
    pub sqlstate: String,
    pub message: String,
    /// It arose in mapping the row, and not in the database.
    pub is_mapping: bool,
}

/// A fact that is `None` here is MISSING to @GETENV.
#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    pub change: RowChange<'a>,
    pub side: Side,
    pub begin: Option<Begin>,
    pub position: Option<TrailPosition>,
    pub place: Option<Place>,
    pub last_error: Option<&'a LastError>,
}

impl<'a> Input<'a> {
    pub fn new(change: RowChange<'a>) -> Self {
        let side = if change.operation == Operation::Delete { Side::Before } else { Side::After };
        Self { change, side, begin: None, position: None, place: None, last_error: None }
    }
}

/// Working memory for one row at a time.
#[derive(Debug, Default)]
pub struct Scratch {
    arena: Bump,
    room: std::cell::Cell<usize>,
}

impl Scratch {
    /// Begins a row. All that was computed for the one before is let go.
    #[inline]
    pub fn row<'a>(&'a mut self, input: Input<'a>) -> Row<'a> {
        if self.arena.allocated_bytes() > KEPT_BYTES_MAX {
            self.arena = Bump::new();
        }
        self.arena.reset();

        let RowChange { before, after, .. } = input.change;
        self.room
            .set(BUILT_BYTES_MAX + ROW_COPIES_MAX * (before.bytes().len() + after.bytes().len()));

        let index = |image: Image<'a>| {
            bumpalo::collections::Vec::from_iter_in(image.cells(), &self.arena).into_bump_slice()
        };
        Row {
            input: self.arena.alloc(input),
            side: input.side,
            before: index(before),
            after: index(after),
            lookups: &[],
            scratch: self,
        }
    }
}

/// A change that is ready to be evaluated over.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    pub(crate) input: &'a Input<'a>,
    pub(crate) side: Side,
    before: &'a [Cell<'a>],
    after: &'a [Cell<'a>],
    pub(crate) lookups: &'a [Image<'a>],
    scratch: &'a Scratch,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn on(self, side: Side) -> Self {
        Self { side, ..self }
    }

    /// Takes an image for each of the scope's lookups. An empty one stands for no row.
    #[inline]
    pub fn with_lookups(self, lookups: &'a [Image<'a>]) -> Self {
        Self { lookups, ..self }
    }

    /// A column of the row's side. What an update leaves unchanged is read from its before image.
    #[inline]
    pub fn cell(&self, column: usize) -> Cell<'a> {
        match self.side {
            Side::Before => self.logged(Side::Before, column),
            Side::After => self.logged(Side::After, column).or(self.logged(Side::Before, column)),
        }
    }

    /// Like `cell`, for a column of the key, which an update with no before image has kept.
    #[inline]
    pub(crate) fn key_cell(&self, column: usize) -> Cell<'a> {
        if self.before.is_empty() { self.logged(Side::After, column) } else { self.cell(column) }
    }

    #[inline]
    pub(crate) fn logged(&self, side: Side, column: usize) -> Cell<'a> {
        let cells = if side == Side::Before { self.before } else { self.after };
        cells.get(column).copied().unwrap_or(Cell::Absent)
    }

    pub(crate) fn operation(&self) -> Operation {
        self.input.change.operation
    }

    /// Whether the change has no such side at all, rather than one that was not logged.
    pub(crate) fn lacks_side(&self) -> bool {
        matches!(
            (self.operation(), self.side),
            (Operation::Insert, Side::Before) | (Operation::Delete, Side::After)
        )
    }

    /// For what is no larger than a part of the expression. All else goes through `build`.
    #[inline]
    pub(crate) fn arena(&self) -> &'a Bump {
        &self.scratch.arena
    }

    pub(crate) fn numeral(&self, number: impl itoa::Integer) -> Value<'a> {
        Value::Numeral(self.arena().alloc_slice_copy(itoa::Buffer::new().format(number).as_bytes()))
    }

    #[inline]
    pub(crate) fn build(&self, length: usize, filler: u8) -> Outcome<&'a mut [u8]> {
        let room = &self.scratch.room;
        room.set(room.get().checked_sub(length).ok_or(TOO_MUCH_TEXT)?);
        Ok(self.arena().alloc_slice_fill_copy(length, filler))
    }

    #[inline]
    pub(crate) fn join<'p>(
        &self,
        parts: impl IntoIterator<Item = &'p [u8], IntoIter: Clone>,
    ) -> Outcome<&'a [u8]> {
        let parts = parts.into_iter();
        let joined = self.build(parts.clone().map(<[u8]>::len).sum(), 0)?;

        parts.fold(0, |at, part| {
            joined[at..at + part.len()].copy_from_slice(part);
            at + part.len()
        });
        Ok(joined)
    }
}
