//! Events as rows of one table, for CSV and Parquet: four columns of ours, then the row's own.
//!
//! A row is the new one, or for a delete the old one. So a change of key takes two rows.

use ogg_core::row::{Cell, Image, Operation};

use super::form::{Form, Misfit};
use super::{Field, Layout, Stamp, UNAVAILABLE};
use crate::outlet::error::OutletError;
use crate::{ChangeEvent, EventKind};

const OWN_COLUMNS: [(&str, Form); 4] = [
    ("__op", Form::Text),
    ("__id", Form::Text),
    ("__ts", Form::TimestampTz),
    ("__absent", Form::Text),
];

/// A value and its own form, or NULL.
pub type FlatCell<'a> = Option<(Form, &'a [u8])>;

#[derive(Debug)]
pub struct FlatTable {
    layout: Layout,
    /// The name and the declared form of each column.
    pub columns: Vec<(String, Form)>,
    /// For each of the row's own columns the index of its field, if they are in another order.
    order: Option<Vec<usize>>,
    absent: Vec<u8>,
}

impl FlatTable {
    /// `names` are those of the layout's fields, in the order that they are to be written in.
    pub fn new(layout: Layout, names: &[String]) -> Result<Self, OutletError> {
        let is_ours = |name: &str| OWN_COLUMNS.iter().any(|it| it.0.eq_ignore_ascii_case(name));

        if let Some(field) = layout.fields.iter().find(|field| is_ours(&field.name)) {
            return Err(OutletError::ColumnNameTaken {
                column: field.name.clone(),
                table: layout.table,
            });
        }
        let mut columns = Vec::from(OWN_COLUMNS.map(|(name, form)| (name.to_owned(), form)));
        let mut order = Vec::from_iter(0..layout.fields.len());
        order.sort_by_cached_key(|&at| names.iter().position(|it| *it == layout.fields[at].name));

        let fields = order.iter().map(|&at| &layout.fields[at]);
        columns.extend(fields.map(|field| (field.name.clone(), field.declared())));
        let order = (!order.is_sorted()).then_some(order);

        Ok(Self { layout, columns, order, absent: Vec::new() })
    }

    /// Gives the cells of the event's rows, each with the index of its column.
    #[inline]
    pub fn write(
        &mut self,
        event: &ChangeEvent<'_>,
        stamp: &mut Stamp,
        mut put: impl FnMut(usize, FlatCell<'_>) -> Result<(), Misfit>,
    ) -> Result<(), OutletError> {
        if event.kind == EventKind::Changed(Operation::Update)
            && self.layout.moves_key(event.before, event.after)
        {
            let [delete, insert] = event.halves();
            self.write_row(&delete, stamp, &mut put)?;
            stamp.advance(event);
            return self.write_row(&insert, stamp, &mut put);
        }
        self.write_row(event, stamp, &mut put)
    }

    #[inline]
    fn write_row(
        &mut self,
        event: &ChangeEvent<'_>,
        stamp: &Stamp,
        put: &mut impl FnMut(usize, FlatCell<'_>) -> Result<(), Misfit>,
    ) -> Result<(), OutletError> {
        let (layout, has_after) = (&self.layout, event.kind.has_after());
        let row = if has_after { event.after } else { Image::EMPTY };
        self.absent.clear();
        layout.write_absent(row, event.before, &mut self.absent);

        let letter = [event.kind.letter()];
        let absent = Some(&self.absent[..]).filter(|names| *names != b"[]");
        let own =
            [Some(&letter[..]), Some(stamp.id()), Some(&stamp.transaction_text[0][..]), absent];

        for (at, ((name, form), value)) in OWN_COLUMNS.into_iter().zip(own).enumerate() {
            put(at, value.map(|value| (form, value)))
                .map_err(|misfit| OutletError::Misfit { column: name.to_owned(), misfit })?;
        }
        let put_field = |(at, (field, cell)): (usize, (&Field, Cell<'_>))| {
            let cell = match cell {
                Cell::Value(value) => field.resolve(value).map(Some),
                Cell::Absent if has_after => Ok(field.stand_in().map(|form| (form, UNAVAILABLE))),
                Cell::Absent | Cell::Null => Ok(None),
            };
            cell.and_then(|cell| put(OWN_COLUMNS.len() + at, cell)).map_err(|it| field.misfit(it))
        };
        let cells = layout.cells(row, event.before);

        match &self.order {
            None => cells.enumerate().try_for_each(put_field),
            Some(order) => {
                let cells = Vec::from_iter(cells);
                order.iter().map(|&at| cells[at]).enumerate().try_for_each(put_field)
            }
        }
    }
}
