//! What the checkpoint of a load task holds beyond that of an ordinary group.

use serde::{Deserialize, Serialize};

use crate::names::TableName;
use crate::position::{Csn, Identity, SourcePosition};

/// The anchors of the position after a load, which has a CSN or has none.
const END_WITH_CSN: &[u8] = b"load";
const END_WITHOUT_CSN: &[u8] = b"copy";

/// One load of a SOURCEISTABLE task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableLoad {
    /// Each load has its own, so that no reader takes it for a repeat of the last.
    pub lineage: Identity,
    /// The table that was read last, and its rows so far.
    pub table: Option<(TableName, u64)>,
    /// It is written, and every remote task has applied it.
    pub is_finished: bool,
}

impl Default for TableLoad {
    fn default() -> Self {
        Self { lineage: Identity::random(), table: None, is_finished: false }
    }
}

impl TableLoad {
    /// The position after a load as of `csn`.
    pub fn end(csn: Option<Csn>) -> SourcePosition {
        let anchor = if csn.is_some() { END_WITH_CSN } else { END_WITHOUT_CSN };
        SourcePosition { csn: csn.unwrap_or(Csn::Serial(0)), anchor: anchor.into() }
    }

    pub fn is_end(position: &SourcePosition) -> bool {
        [END_WITH_CSN, END_WITHOUT_CSN].contains(&&position.anchor[..])
    }

    pub fn csn_of(position: &SourcePosition) -> Option<Csn> {
        (position.anchor == END_WITH_CSN).then_some(position.csn)
    }
}

/// Whether a SPECIALRUN task's last run has applied all of its files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Unfinished,
    Finished,
}
