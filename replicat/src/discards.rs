//! The discard file, which shows the row that Replicat stopped at. Only the home's owner can read it.

use std::fmt::{Display, Write as _};
use std::fs::File;
use std::io::Write;

use ogg_core::checkpoint::ReplicatProgress;
use ogg_core::files::{self, FileError, OnFile};
use ogg_core::process::Process;
use ogg_core::report;
use ogg_core::row::RowChange;
use ogg_core::schema::TableDef;
use ogg_core::time::Timestamp;
use ogg_params::Discards;

use crate::batch::{Batch, Change};

pub struct DiscardFile(Option<File>);

impl DiscardFile {
    pub fn open(process: &Process<ReplicatProgress>, wanted: &Discards) -> Result<Self, FileError> {
        let group = &process.group.name;
        let file = match wanted {
            Discards::Nowhere => return Ok(Self(None)),
            Discards::Aged => report::create_aged(&process.home.discards(group))?,
            Discards::Named { path, purge } => {
                let mut options = files::private();
                options.create(true).write(true).append(!purge).truncate(*purge);
                options.open(path).on_file("open discard file", path)?
            }
        };

        let discards = Self(Some(file));
        let now = Timestamp::now();
        discards.write(&format!(
            "OpenGG Delivery process started, group {group} discard file opened: {now}\n"
        ));
        Ok(discards)
    }

    pub fn record(&self, batch: &Batch, at: usize, cause: &impl Display) {
        match &batch.changes[at] {
            Change::Row(row) => {
                let change = batch.input(batch.transaction_of(at), at, row).change;
                self.record_row(&row.table.definition, &change, cause);
            }
            _ => self.write(&heading(cause)),
        }
    }

    pub fn record_row(&self, table: &TableDef, row: &RowChange<'_>, cause: &impl Display) {
        let mut text = heading(cause);
        _ = writeln!(text, "Problem replicating {} with {} record", table.name, row.operation);

        for (title, image) in [("Before", row.before), ("After", row.after)] {
            if image.is_empty() {
                continue;
            }
            _ = writeln!(text, "*\n{title} image:");

            for (column, cell) in table.columns.iter().zip(image.padded()) {
                _ = writeln!(
                    text,
                    "{} = {}",
                    column.name.escape_debug(),
                    cell.shown(column.data_type)
                );
            }
        }
        self.write(&(text + "*\n"));
    }

    /// A failure here must not hide the cause of the abend, and the row is still in the trail.
    fn write(&self, text: &str) {
        if let Some(mut file) = self.0.as_ref() {
            _ = file.write_all(text.as_bytes());
        }
    }
}

fn heading(cause: &impl Display) -> String {
    let cause = cause.to_string().replace(char::is_control, " ");
    format!("\nCurrent time: {}\n\n{cause}\n", Timestamp::now())
}
