//! Heartbeat history as CSV for a spreadsheet. The file appears whole or not at all.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use ogg_connectors::Arrival;
use ogg_core::files::{self, OnFile};
use tempfile::{Builder, NamedTempFile};

use crate::error::{Error, Result};
use crate::{Export, Stage};

/// Without it, Excel does not take the file for UTF-8.
const BYTE_ORDER_MARK: &str = "\u{feff}";

const HEADINGS: [&str; 8] = [
    "received",
    "source",
    "path",
    "heartbeat",
    "extract_lag",
    "pump_lag",
    "replicat_lag",
    "total_lag",
];

pub struct Csv {
    export: Export,
    writer: csv::Writer<NamedTempFile>,
}

impl Csv {
    pub fn create(export: Export) -> Result<Self> {
        let path = &export.path;
        if !export.replace && path.exists() {
            return Err(Error::ExportExists(export.path));
        }
        let mut file = Builder::new()
            .make_in(files::folder_of(path), |draft| File::create_new(draft))
            .on_file("create", path)?;
        file.write_all(BYTE_ORDER_MARK.as_bytes()).on_file("write", path)?;

        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(HEADINGS).on_file("write", path)?;
        Ok(Self { export, writer })
    }

    pub fn write(&mut self, arrival: &Arrival) -> Result<()> {
        let [received, beat] =
            [arrival.applied, arrival.beat].map(|time| time.precise().to_string());
        let lags =
            Stage::ALL.map(|it| it.lag(arrival).map(|lag| lag.to_string()).unwrap_or_default());
        let cells = [received, as_text(&arrival.source), as_text(&arrival.path), beat];

        Ok(self
            .writer
            .write_record(cells.iter().chain(&lags))
            .on_file("write", &self.export.path)?)
    }

    pub fn finish(self) -> Result<PathBuf> {
        let Export { path, replace } = self.export;
        let file =
            self.writer.into_inner().map_err(|it| it.into_error()).on_file("write", &path)?;
        let placed = if replace { file.persist(&path) } else { file.persist_noclobber(&path) };

        placed.map_err(|failure| failure.error).on_file("write", &path)?;
        Ok(path)
    }
}

/// An apostrophe keeps a spreadsheet from taking a name for a formula, a number or a date.
fn as_text(name: &str) -> String {
    match name.starts_with(|first: char| first.is_alphabetic() || first == '_') {
        true => name.to_owned(),
        false => format!("'{name}"),
    }
}
