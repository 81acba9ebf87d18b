//! Where an Extract's transactions come from: a database's log, a trail for a pump, or a snapshot
//! for a load task. This is all that tells the kinds of group apart.

mod log;
mod tables;
mod trail;

use std::sync::Arc;
use std::time::Duration;

use ogg_core::checkpoint::{ExtractSource, SourcePoint};
use ogg_core::message::Message;
use ogg_core::position::{Csn, SourcePosition, TrailPosition};
use ogg_core::process::OpenTransaction;
use ogg_core::schema::{SourceDef, TableDef};
use ogg_core::trail::{Begin, Record};
use ogg_core::wallet::KeyName;

pub use self::log::Log;
pub use self::tables::Tables;
pub use self::trail::Trail;
use crate::error::Result;

/// Orders the transactions of one source. A trail may repeat a CSN, so there it cannot serve.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Log(Csn),
    Trail(TrailPosition),
}

pub enum Event<'a> {
    Begin(Begin, Place),
    /// The rest of the transaction was replicated to the source.
    Replicated(ogg_connectors::Mark),
    /// Ends the transaction, and says where the source goes on.
    Commit(SourcePosition),
    /// A definition, a change, a stamped heartbeat or an `Abandon`.
    Record(Record<'a>),
    /// Between transactions: there is nothing more of interest before this point.
    Reached(SourcePoint),
    /// As `Reached`, and worth acknowledging at once.
    BacklogEnd(SourcePoint),
    Warning(Message),
    /// Nothing came within the time allowed.
    Idle,
    /// The same, but the source is working through a backlog.
    Busy,
}

pub struct Definition {
    pub source: Arc<SourceDef>,
    /// The key that a source trail is encrypted with.
    pub key: Option<KeyName>,
}

pub trait Source {
    /// What the source is at `from`. `None` if it does not exist yet.
    fn definition(&self, from: &SourcePoint) -> Result<Option<Definition>>;

    /// The place of the transaction with this CSN, after which the source goes on at `resume`.
    fn place(&self, csn: Csn, resume: &SourcePosition) -> Result<Place>;

    /// Holds the clauses against the tables that they shape, and gives those, if they can be seen.
    fn check_tables(&self) -> Result<Vec<Arc<TableDef>>> {
        Ok(Vec::new())
    }

    /// `cuts` are as in `CaptureSetup`.
    fn open(&self, from: &SourcePoint, cuts: Vec<Csn>) -> Result<Box<dyn Feed + '_>>;
}

/// An open source. After an error it is dropped, and an open transaction with it.
pub trait Feed {
    fn next(&mut self, wait: Duration) -> Result<Event<'_>>;

    /// The open transaction's further rows may be left out.
    fn pass_over_rows(&mut self) {}

    /// Everything before `position` is in synced trails and a saved checkpoint.
    fn acknowledge(&mut self, position: &SourcePosition) -> Result<()>;

    /// Brings `source` up to date, and returns the messages that hold now.
    fn survey(&mut self, source: &mut ExtractSource) -> Result<Vec<Message>>;

    fn open_transactions(&mut self) -> Result<Vec<OpenTransaction>>;
}
