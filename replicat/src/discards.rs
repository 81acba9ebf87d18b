//! The discard file: the rows that Replicat has left out or stopped at, whole. Only the home's owner
//! can read it.
//!
//! A transaction's discards are synced to it just before the commit, so no kill can lose one. A kill
//! in between shows them again in the next run.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::PathBuf;

use ogg_core::checkpoint::ReplicatProgress;
use ogg_core::files::{self, FileError, OnFile};
use ogg_core::message::{Code, Message};
use ogg_core::position::Csn;
use ogg_core::process::Process;
use ogg_core::report;
use ogg_core::row::RowChange;
use ogg_core::schema::TableDef;
use ogg_core::stats::Flow;
use ogg_core::time::Timestamp;
use ogg_mapping::Events;
use ogg_params::Discards;
use tempfile::SpooledTempFile;

use crate::batch::Batch;

/// Discards that wait for their commit go to an unnamed file beyond this.
const WAITING_BYTES_MAX: usize = 4 << 20;

/// A start ages the default file only past this size, so that restarts cannot push its rows out.
const AGED_BYTES_MIN: u64 = 50 << 20;

pub struct DiscardFile(Option<Open>);

struct Open {
    file: File,
    path: PathBuf,
    bytes_max: Option<u64>,
}

/// The discards of the open target transaction.
#[derive(Default)]
pub struct Waiting(Option<BufWriter<SpooledTempFile>>);

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

impl DiscardFile {
    pub fn open(process: &Process<ReplicatProgress>, wanted: &Discards) -> Result<Self, FileError> {
        let group = &process.group.name;
        let (file, path, bytes_max) = match wanted {
            Discards::Nowhere => return Ok(Self(None)),
            Discards::Aged => {
                let path = process.home.discards(group);
                let file = match path.metadata() {
                    Ok(it) if it.len() < AGED_BYTES_MIN => files::private()
                        .append(true)
                        .open(&path)
                        .on_file("open discard file", &path),
                    _ => report::create_aged(&process.home, &path),
                };
                (file?, path, None)
            }
            Discards::Named { path, purge, bytes_max } => {
                let mut options = files::private();
                options.create(true).write(true).append(!purge).truncate(*purge);
                (options.open(path).on_file("open discard file", path)?, path.clone(), *bytes_max)
            }
        };

        let now = Timestamp::now();
        writeln!(
            &file,
            "OpenGG Delivery process started, group {group} discard file opened: {now}"
        )
        .on_file("write discard file", &path)?;
        Ok(Self(Some(Open { file, path, bytes_max })))
    }

    pub fn warning(&self, Flow { source, target, .. }: &Flow, count: u64) -> Message {
        let changes = if count == 1 { "change" } else { "changes" };
        let whereabouts = match &self.0 {
            Some(open) => format!("See {}.", open.path.display()),
            None => "NODISCARDFILE keeps no copy.".to_owned(),
        };
        let text = format!("Discarded {count} {changes} from {source} to {target}. {whereabouts}");

        Message::warning(Code::ROWS_DISCARDED, text)
    }

    pub fn add(
        &self,
        waiting: &mut Waiting,
        batch: &Batch,
        change: usize,
        cause: &impl Display,
    ) -> Result<(), FileError> {
        let Some(open) = &self.0 else { return Ok(()) };
        let spool = waiting.0.get_or_insert_with(|| open.spool());

        describe(spool, batch, change, cause).on_file("hold rows for discard file", &open.path)
    }

    /// The transaction may commit only if this succeeds.
    pub fn keep(&self, waiting: Waiting) -> Result<(), FileError> {
        let (Some(open), Waiting(Some(spool))) = (&self.0, waiting) else { return Ok(()) };
        open.append(spool).on_file("write discard file", &open.path)
    }

    /// For the rows that EVENTACTIONS (DISCARD) has taken out of a transaction.
    pub fn keep_events(&self, events: &Events<'_>) -> Result<(), FileError> {
        let Some(open) = &self.0 else { return Ok(()) };
        let mut waiting = Waiting::default();

        for (at, table, change) in events.discarded() {
            let spool = waiting.0.get_or_insert_with(|| open.spool());

            heading(spool, &format_args!("{at}: EVENTACTIONS (DISCARD)."))
                .and_then(|()| describe_row(spool, table, &change, None))
                .on_file("hold rows for discard file", &open.path)?;
        }
        self.keep(waiting)
    }

    /// For a change of schema that DDLERROR discards.
    pub fn keep_statements(
        &self,
        cause: &impl Display,
        statements: &[String],
    ) -> Result<(), FileError> {
        let Some(open) = &self.0 else { return Ok(()) };
        let mut spool = open.spool();

        heading(&mut spool, cause)
            .and_then(|()| statements.iter().try_for_each(|it| writeln!(spool, "{it}")))
            .on_file("hold rows for discard file", &open.path)?;
        self.keep(Waiting(Some(spool)))
    }

    /// A failure here must not hide the cause of the abend, and the row is still in the trail.
    pub fn show_stop(&self, batch: &Batch, change: usize, cause: &impl Display) {
        if let Some(Open { file, .. }) = &self.0 {
            _ = describe(&mut BufWriter::new(file), batch, change, cause);
        }
    }
}

impl Open {
    fn spool(&self) -> BufWriter<SpooledTempFile> {
        BufWriter::new(SpooledTempFile::new_in(WAITING_BYTES_MAX, files::folder_of(&self.path)))
    }

    fn append(&self, spool: BufWriter<SpooledTempFile>) -> io::Result<()> {
        let mut spool = spool.into_inner()?;
        let bytes = self.file.metadata()?.len() + spool.stream_position()?;

        if let Some(limit) = self.bytes_max.filter(|limit| bytes > *limit) {
            return Err(io::Error::other(format!(
                "it would pass its limit of {limit} bytes. Move it away, or raise MEGABYTES in \
                 DISCARDFILE"
            )));
        }
        spool.rewind()?;
        io::copy(&mut spool, &mut &self.file)?;

        match self.file.sync_data() {
            // A device or a pipe cannot be synced.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
            synced => synced,
        }
    }
}

fn describe(
    out: &mut impl Write,
    batch: &Batch,
    at: usize,
    cause: &impl Display,
) -> io::Result<()> {
    let transaction = batch.transaction_of(at);
    heading(out, cause)?;

    let Some(row) = batch.row(at) else { return Ok(()) };
    let csn = batch.transactions[transaction].begin.csn;
    describe_row(out, &row.table.definition, &batch.input(transaction, at, row).change, Some(csn))
}

fn heading(out: &mut impl Write, cause: &impl Display) -> io::Result<()> {
    let cause = cause.to_string().replace(char::is_control, " ");
    writeln!(out, "\nCurrent time: {}\n\n{cause}", Timestamp::now())
}

fn describe_row(
    out: &mut impl Write,
    table: &TableDef,
    row: &RowChange<'_>,
    csn: Option<Csn>,
) -> io::Result<()> {
    let csn = csn.map(|csn| format!(", CSN {csn}")).unwrap_or_default();
    writeln!(out, "Problem replicating {} with {} record{csn}", table.name, row.operation)?;

    for (title, image) in [("Before", row.before), ("After", row.after)] {
        if image.is_empty() {
            continue;
        }
        writeln!(out, "*\n{title} image:")?;

        for (column, cell) in table.columns.iter().zip(image.padded()) {
            writeln!(
                out,
                "{} = {}",
                column.name.escape_debug(),
                cell.shown_whole(column.data_type)
            )?;
        }
    }
    writeln!(out, "*")
}
