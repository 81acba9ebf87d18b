//! The changes of schema that go into one trail.

use std::mem;

use ogg_core::ddl::{RowEffect, SchemaChange};
use ogg_core::message::{Code, Message};
use ogg_core::process::Monitor;
use ogg_core::schema::DatabaseDef;
use ogg_core::stats::DdlCounts;
use ogg_mapping::Tables;
use ogg_params::{DdlParams, DdlScope};

use crate::error::Result;

pub struct SchemaChanges<'a> {
    params: &'a DdlParams,
    /// What is to be said of the open transaction, and of committed ones.
    open: News,
    committed: News,
}

#[derive(Default)]
struct News {
    counts: DdlCounts,
    messages: Vec<Message>,
}

impl<'a> SchemaChanges<'a> {
    pub fn new(params: &'a DdlParams) -> Self {
        Self { params, open: News::default(), committed: News::default() }
    }

    pub fn take(
        &mut self,
        tables: &Tables<'_>,
        source: &DatabaseDef,
        change: &SchemaChange,
    ) -> Result<Vec<SchemaChange>> {
        let News { counts, messages } = &mut self.open;
        let scope = tables.scope_of(source, change);
        scope.count_in(counts);

        let is_excluded = scope != DdlScope::Unmapped && !self.params.takes(change, scope, source);
        counts.excluded += u64::from(is_excluded);

        if is_excluded && change.table().is_some_and(|it| it.rows != RowEffect::Kept) {
            let text = format!(
                "DDL excludes this change, which has rewritten rows without logging them: {change}. \
                 Reload the table."
            );
            messages.push(Message::warning(Code::DDL_RELOAD, text));
        } else if self.params.report && scope != DdlScope::Unmapped {
            let fate = if is_excluded { "Excluded" } else { "Captured" };
            messages.push(Message::info(Code::DDL_FOLLOWED, format_args!("{fate}: {change}.")));
        }
        // A rename lets a value past its mask whether or not the change itself goes on.
        let passed = tables.pass(source, change)?;

        if is_excluded {
            return Ok(Vec::new());
        }
        messages
            .extend(passed.omissions.iter().map(|it| Message::warning(Code::DDL_NOT_FOLLOWED, it)));
        Ok(passed.changes)
    }

    /// Ends the open transaction, of which nothing is said unless it `counts`.
    #[inline]
    pub fn end(&mut self, counts: bool) {
        if self.open.counts.operations() == 0 {
            return;
        }
        let open = mem::take(&mut self.open);

        if counts {
            self.committed.counts += open.counts;
            self.committed.messages.extend(open.messages);
        }
    }

    pub fn report(&mut self, monitor: &Monitor) {
        if self.committed.counts.operations() > 0 {
            let News { counts, messages } = mem::take(&mut self.committed);

            monitor.count_ddl(counts);
            messages.iter().for_each(|message| monitor.report.message(message));
        }
    }
}
