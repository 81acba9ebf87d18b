//! What EVENTACTIONS keep out of a group's stream, for the rows that are loaded or compared.
//!
//! A stored row is judged as its insert would be. No other action runs.

use std::sync::Arc;

use ogg_core::row::RowChange;
use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_expression::{Input, Scratch};
use ogg_params::{EventAction, Location};

use super::{Triggers, Watch, drops_records};
use crate::compile::Compiler;
use crate::filters::Filters;
use crate::{MappingError, Result, error};

#[derive(Debug, Clone)]
pub(crate) struct Screen {
    table: Arc<TableDef>,
    masked: Vec<usize>,
    /// Those of each statement, and where it stands if it aborts.
    filters: Vec<(Filters, Option<Location>)>,
}

impl Watch<'_> {
    /// `None` if every row of the table goes on.
    pub(crate) fn screen(
        &self,
        database: &DatabaseDef,
        table: &Arc<TableDef>,
    ) -> Result<Option<Screen>> {
        let found = self.sources.find(database, table.names());
        let drops = |at: usize| {
            self.statements[at].switches.inserts && drops_records(self.statements[at].clauses)
        };
        if !found.iter().copied().any(drops) {
            return Ok(None);
        }
        let statements = found.into_iter().map(|at| (at, self.statements[at].clauses));
        let compiler = Compiler::new(table, &self.environment);
        let Triggers { all, masked } = Triggers::compile(&compiler, statements, self.masks)?;

        let filters = all.into_iter().filter(|it| drops(it.statement)).map(|trigger| {
            let statement = &self.statements[trigger.statement];
            let aborts = statement.clauses.events.contains(&EventAction::Abort);
            (trigger.filters, aborts.then(|| statement.at.clone()))
        });
        Ok(Some(Screen { table: table.clone(), masked, filters: filters.collect() }))
    }
}

impl Screen {
    pub fn admits(&self, insert: RowChange<'_>, scratch: &mut Scratch) -> Result<bool> {
        let Self { table, masked, filters } = self;
        let (row, mut admits) = (scratch.row(Input::new(insert)), true);

        for (filters, aborts) in filters {
            let fires = filters
                .pass(&row, insert.operation)
                .map_err(|refusal| MappingError::of_row(refusal, table, masked, &insert))?;

            if let Some(at) = aborts.clone().filter(|_| fires) {
                let row = error::show_key(table, masked, insert.after);
                let problem = format!(
                    "EVENTACTIONS (ABORT) holds for the stored row with {row}, so it cannot be copied \
                     or compared. Change the row or the statement."
                );
                return Err(MappingError::Clause { at, table: table.name.clone(), problem }.into());
            }
            admits &= !fires;
        }
        Ok(admits)
    }
}
