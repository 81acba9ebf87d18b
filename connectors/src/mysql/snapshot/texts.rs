//! Text that the server must not convert for us, since it puts `?` for bytes that are no character.
//!
//! Such columns are read as bytes and decoded as capture decodes them, so both stop at the same values.

use ogg_core::login::Login;
use ogg_core::row::{Cell, Image};
use ogg_core::schema::TableDef;

use crate::mysql::capture::charset::{CharsetId, Charsets};
use crate::mysql::capture::error::BinlogResult;
use crate::mysql::catalog::{CatalogColumn, Table};
use crate::mysql::client::Client;
use crate::mysql::types::MyType;
use crate::snapshot::Batcher;
use crate::{Result, RowSink};

/// Every value that these can store comes through the server's conversion whole.
const WHOLE_CHARSETS: [&str; 4] = ["utf8mb4", "utf8mb3", "utf8", "latin1"];

/// That of a column which is to be read as bytes.
pub fn raw_charset(column: &CatalogColumn) -> Option<&str> {
    let is_text = matches!(column.my_type, MyType::Char(_) | MyType::VarChar(_) | MyType::Text(_));
    column.charset.as_deref().filter(|charset| is_text && !WHOLE_CHARSETS.contains(charset))
}

pub struct Texts {
    login: Login,
    /// Asked for when first needed.
    charsets: Option<Charsets>,
}

/// Turns the rows of one table into canonical ones.
pub struct Decoder<'a> {
    definition: &'a TableDef,
    /// For each column. `None` if no column needs it.
    work: Option<(&'a mut Charsets, Vec<Option<CharsetId>>)>,
}

impl Texts {
    pub fn new(login: Login) -> Self {
        Self { login, charsets: None }
    }

    pub fn decoder<'a>(
        &'a mut self,
        client: &mut Client,
        table: &Table,
        definition: &'a TableDef,
    ) -> BinlogResult<Decoder<'a>> {
        if table.columns.iter().all(|column| raw_charset(column).is_none()) {
            return Ok(Decoder { definition, work: None });
        }
        let known =
            self.charsets.take().map_or_else(|| Charsets::of_server(client, &self.login), Ok);
        let charsets = self.charsets.insert(known?);

        let id = |column| raw_charset(column).map(|name| charsets.named(name)).transpose();
        let ids = table.columns.iter().map(id).collect::<BinlogResult<_>>()?;
        Ok(Decoder { definition, work: Some((charsets, ids)) })
    }
}

impl Decoder<'_> {
    pub fn pass_on(&mut self, rows: &[Image<'_>], sink: RowSink<'_>) -> Result<()> {
        let Some((charsets, ids)) = &mut self.work else { return sink(rows) };
        let (mut batcher, mut room) = (Batcher::new(sink), Vec::new());

        for &row in rows {
            for (at, (cell, id)) in row.cells().zip(&*ids).enumerate() {
                let (Cell::Value(bytes), Some(id)) = (cell, id) else {
                    batcher.images.push(cell);
                    continue;
                };
                let text = charsets.decode(*id, bytes, &mut room).map_err(|cause| {
                    match cause.is_of_value() {
                        true => cause.in_column(self.definition, row, at),
                        false => cause,
                    }
                })?;
                batcher.images.push(Cell::Value(text));
            }
            batcher.end_row()?;
        }
        batcher.flush()
    }
}
