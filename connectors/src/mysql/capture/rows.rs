//! An event of rows, read one row at a time. A column that its bitmap leaves out is absent.

use std::ops::Range;

use ogg_core::row::{Cell, ImageBuffer, ImageSpan, Operation};

use super::error::{BinlogError, BinlogResult};
use super::event::RowsKind;
use super::fields::{Bitmap, EventFields, Fields, malformed};
use super::inflate;
use super::shape::Shape;
use super::table_map::{ID_BYTES, Storage};
use super::value::Decoder;

const NO_FOREIGN_KEY_CHECKS: u16 = 0x2;
/// From MySQL 9.6 on: the rows that foreign keys changed are in the binlog too.
const CASCADES_LOGGED: u16 = 0x10;
const PARTIAL_JSON: usize = 0x1;

/// The columns that one side of every row has.
#[derive(Debug, Default)]
struct Side {
    is_logged: Vec<bool>,
    count: usize,
}

/// It keeps offsets into the event, which the caller passes again for each row.
#[derive(Debug, Default)]
pub struct Rows {
    kind: Option<RowsKind>,
    /// Foreign keys may have changed other rows, which the binlog lacks.
    pub has_cascades: bool,
    before: Side,
    after: Side,
    inflated: Vec<u8>,
    left_bytes: usize,
    /// For partial updates: each JSON column of the before image, and where it lies.
    documents: Vec<(usize, Range<usize>)>,
}

#[derive(Debug, Clone, Copy)]
pub struct Row {
    pub operation: Operation,
    pub before: ImageSpan,
    pub after: ImageSpan,
}

impl Side {
    fn read(&mut self, fields: &mut Fields<'_>, width: usize, exists: bool) -> BinlogResult<()> {
        self.is_logged.clear();

        if exists {
            let bitmap = fields.bitmap(width)?;
            self.is_logged.extend((0..width).map(|column| bitmap.has(column)));
        }
        self.count = self.is_logged.iter().filter(|&&is_logged| is_logged).count();
        Ok(())
    }
}

impl Rows {
    pub fn open(&mut self, kind: RowsKind, body: &[u8], shape: &Shape) -> BinlogResult<()> {
        let mut fields = Fields(body);
        fields.bytes(ID_BYTES)?;
        self.has_cascades = fields.u16()? & (NO_FOREIGN_KEY_CHECKS | CASCADES_LOGGED) == 0
            && kind.operation != Operation::Insert;

        if kind.has_extra_header {
            let length = fields.u16()?.saturating_sub(2);
            fields.bytes(length.into())?;
        }
        let width = fields.packed()?;

        if width != shape.forms.len() {
            return malformed("its rows do not have the columns of their table");
        }
        self.before.read(&mut fields, width, kind.operation != Operation::Insert)?;
        self.after.read(&mut fields, width, kind.operation != Operation::Delete)?;

        if self.before.count + self.after.count == 0 {
            let table = shape.definition.name.clone();
            let column = shape.definition.columns.first().map(|it| it.name.clone());
            return Err(BinlogError::ColumnNotLogged { table, column: column.unwrap_or_default() });
        }
        if kind.is_compressed {
            inflate::event(fields.0, &mut self.inflated)?;
        }
        self.left_bytes = if kind.is_compressed { self.inflated.len() } else { fields.0.len() };
        self.kind = Some(kind);
        Ok(())
    }

    pub fn is_done(&self) -> bool {
        self.left_bytes == 0
    }

    /// Whether the session's `binlog_row_image` left nothing out of either image.
    pub fn is_full(&self) -> bool {
        [&self.before, &self.after].iter().all(|side| side.count == side.is_logged.len())
    }

    /// `None` after the last row. `images` is emptied first.
    #[inline]
    pub fn next(
        &mut self,
        body: &[u8],
        shape: &Shape,
        decoder: &mut Decoder,
        images: &mut ImageBuffer,
    ) -> BinlogResult<Option<Row>> {
        let Some(kind) = self.kind.filter(|_| !self.is_done()) else { return Ok(None) };
        let all = if kind.is_compressed { &self.inflated } else { body };
        let fields = Fields(&all[all.len() - self.left_bytes..]);
        self.documents.clear();
        images.clear();

        let documents = &mut self.documents;
        let mut reader = ImageReader { all, fields, shape, decoder, images, documents };
        let before = reader.image(&self.before, Bitmap::default())?;

        let is_partial = kind.has_partial_json && reader.fields.packed()? & PARTIAL_JSON != 0;
        let edited = match is_partial {
            true => reader.fields.bitmap(json_columns_before(shape, shape.forms.len()))?,
            false => Bitmap::default(),
        };
        let after = reader.image(&self.after, edited)?;

        self.left_bytes = reader.fields.0.len();
        Ok(Some(Row { operation: kind.operation, before, after }))
    }
}

fn json_columns_before(shape: &Shape, column: usize) -> usize {
    let forms = shape.forms[..column].iter();
    forms.filter(|(form, _)| matches!(form.storage, Storage::Json { .. })).count()
}

struct ImageReader<'a> {
    all: &'a [u8],
    fields: Fields<'a>,
    shape: &'a Shape,
    decoder: &'a mut Decoder,
    images: &'a mut ImageBuffer,
    documents: &'a mut Vec<(usize, Range<usize>)>,
}

impl ImageReader<'_> {
    /// `edited` has a bit for each JSON column of the table, which is set if it comes as edits.
    #[inline]
    fn image(&mut self, side: &Side, edited: Bitmap<'_>) -> BinlogResult<ImageSpan> {
        let nulls = self.fields.bitmap(side.count)?;
        let (mut logged, mut bad_text) = (0, None);

        for (column, (&is_logged, (form, is_shown))) in
            side.is_logged.iter().zip(&self.shape.forms).enumerate()
        {
            logged += usize::from(is_logged);

            let cell = match form.storage {
                _ if !is_logged => Ok(Cell::Absent),
                _ if nulls.has(logged - 1) => Ok(Cell::Null),
                Storage::Json { length_bytes }
                    if !edited.0.is_empty()
                        && edited.has(json_columns_before(self.shape, column)) =>
                {
                    let edits = self.fields.prefixed(length_bytes.into())?;
                    let Some((_, old)) = self.documents.iter().find(|it| it.0 == column) else {
                        let table = self.shape.definition.name.clone();
                        return Err(BinlogError::ColumnNotLogged {
                            table,
                            column: self.name(column),
                        });
                    };
                    self.decoder.edited_json(&self.all[old.clone()], edits).map(Cell::Value)
                }
                Storage::Json { length_bytes } => {
                    let start = self.all.len() - self.fields.0.len() + usize::from(length_bytes);
                    let text = self.decoder.value(form, &mut self.fields)?;
                    self.documents.push((column, start..self.all.len() - self.fields.0.len()));
                    Ok(Cell::Value(text))
                }
                _ => self.decoder.value(form, &mut self.fields).map(Cell::Value),
            };
            match cell {
                Ok(cell) if *is_shown => self.images.push(cell),
                Ok(_) => {}
                // The rest of the row is read, since the message needs its key.
                Err(cause) if cause.is_of_value() => {
                    self.images.push(Cell::Absent);
                    bad_text.get_or_insert((column, cause));
                }
                Err(error) => return Err(error),
            }
        }
        let image = self.images.finish();

        bad_text.map_or(Ok(image), |(column, cause)| {
            let (table, row) = (&self.shape.definition, self.images.get(image));
            Err(cause.in_column(table, row, self.shown_column(column)))
        })
    }

    /// Its place among the columns of the definition.
    fn shown_column(&self, logged_column: usize) -> usize {
        self.shape.forms[..logged_column].iter().filter(|(_, is_shown)| *is_shown).count()
    }

    fn name(&self, logged_column: usize) -> String {
        let column = self.shape.definition.columns.get(self.shown_column(logged_column));
        column.map_or_else(String::new, |it| it.name.clone())
    }
}
