//! Changes of schema that travel in a transaction without being part of it.
//!
//! They reach the trails even if that transaction is left out. They wait for its next record, as a
//! Replicat's mark must come before anything of it is written.

use std::sync::Arc;

use ogg_core::ddl::SchemaChange;
use ogg_core::trail::{Begin, Record};
use ogg_mapping::LazyConnection;

use crate::error::Result;
use crate::output::Output;
use crate::source::Place;

#[derive(Default)]
pub struct Adrift {
    /// `None` for a transaction that is skipped.
    carrier: Option<(Begin, Place)>,
    changes: Vec<Arc<SchemaChange>>,
    /// How many of them the trails have.
    given: usize,
    is_left_out: bool,
}

impl Adrift {
    pub fn begin(&mut self, carrier: Option<(Begin, Place)>) {
        *self = Self { carrier, ..Self::default() };
    }

    pub fn hold(&mut self, change: Arc<SchemaChange>) {
        self.changes.push(change);
    }

    pub fn leave_out_carrier(&mut self) {
        self.is_left_out = true;
    }

    #[inline]
    pub fn give(&mut self, outputs: &mut [Output<'_>], sql: &mut LazyConnection) -> Result<()> {
        while let Some(change) = self.changes.get(self.given) {
            let record = Record::Ddl(change.clone());
            outputs.iter_mut().try_for_each(|it| it.take(&record, sql))?;
            self.given += 1;
        }
        Ok(())
    }

    /// Before the commit. In place of a transaction that was left out, they make one of their own.
    #[inline]
    pub fn finish(&mut self, outputs: &mut [Output<'_>], sql: &mut LazyConnection) -> Result<()> {
        if self.is_left_out
            && !self.changes.is_empty()
            && let Some((begin, place)) = self.carrier
        {
            outputs.iter_mut().for_each(|it| it.begin(Begin { origin: None, ..begin }, place));
            self.given = 0;
        }
        self.give(outputs, sql)
    }
}
