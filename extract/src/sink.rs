//! The writer of one trail, on this host or another. A local trail confirms at once what a remote
//! one confirms a round trip later.

use std::sync::Arc;

use ogg_core::checkpoint::OutputTrail;
use ogg_core::names::GroupName;
use ogg_core::position::Seqno;
use ogg_core::schema::SourceDef;
use ogg_core::trail::{LastCommit, Record, Storage, TrailMark, TrailWriter, WriterSetup};
use ogg_pump::{Connection, Sender};

use crate::error::Result;

const MEGABYTE: u64 = 1_000_000;

pub enum Sink {
    Local { writer: Box<TrailWriter>, confirmed: TrailMark },
    Remote(Box<Sender>),
}

impl Sink {
    /// Recovers the trail. Also returns its end, and its last transaction if that lies past the
    /// checkpoint.
    pub fn open(
        connection: Option<Connection>,
        state: &OutputTrail,
        group: &GroupName,
        source: Arc<SourceDef>,
        storage: Storage,
    ) -> Result<(Self, TrailMark, Option<LastCommit>)> {
        let setup = WriterSetup {
            trail: state.name.clone(),
            writer: group.clone(),
            source,
            file_bytes_max: u64::from(state.megabytes) * MEGABYTE,
            checkpoint: state.written,
            first_seqno: state.first_seqno,
            roll_over: state.roll_over,
            storage,
        };

        if let Some(connection) = connection {
            let (sender, end, last) = connection.open(setup, state.writer)?;
            return Ok((Self::Remote(sender.into()), end, last));
        }
        let (mut writer, last) = TrailWriter::open(setup)?;
        let end = writer.sync()?.mark();
        Ok((Self::Local { writer: writer.into(), confirmed: end }, end, last))
    }

    #[inline]
    pub fn append(&mut self, record: &Record<'_>) -> Result<()> {
        match self {
            Self::Local { writer, .. } => Ok(writer.append(record)?),
            Self::Remote(sender) => Ok(sender.append(record)?),
        }
    }

    pub fn roll_over(&mut self) -> Result<()> {
        match self {
            Self::Local { writer, .. } => Ok(writer.roll_over()?),
            Self::Remote(sender) => Ok(sender.roll_over()?),
        }
    }

    pub fn store_as(&mut self, storage: Storage) -> Result<()> {
        match self {
            Self::Local { writer, .. } => Ok(writer.store_as(storage)?),
            Self::Remote(sender) => Ok(sender.store_as(storage)?),
        }
    }

    /// Lets the trail's readers have all commits. With `ask`, `confirmation` will say where they end.
    pub fn flush(&mut self, ask: bool) -> Result<()> {
        match self {
            Self::Local { writer, confirmed } if ask => *confirmed = writer.sync()?.mark(),
            Self::Local { writer, .. } => _ = writer.sync()?,
            Self::Remote(sender) if ask => sender.ask_confirmation()?,
            Self::Remote(sender) => sender.flush()?,
        }
        Ok(())
    }

    pub fn confirmation(&mut self, wait: bool) -> Result<Option<TrailMark>> {
        match self {
            Self::Local { confirmed, .. } => Ok(Some(*confirmed)),
            Self::Remote(sender) => Ok(sender.confirmation(wait)?),
        }
    }

    /// A checkpoint in file `seqno` has been saved. Purge on this host reads that by itself.
    pub fn release(&mut self, seqno: Seqno) -> Result<()> {
        match self {
            Self::Local { .. } => Ok(()),
            Self::Remote(sender) => Ok(sender.release(seqno)?),
        }
    }

    pub fn close(self) {
        if let Self::Remote(sender) = self {
            sender.close();
        }
    }
}
