//! What a running Extract makes of the tables that its source does not capture.

use std::sync::Arc;

pub use ogg_checkparams::coverage::{all_specs, selection};
use ogg_connectors::{CaptureState, ListedTable, Snapshot, SnapshotRequest};
use ogg_core::login::Login;
use ogg_core::message::{Code, Message};
use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_mapping::{Environment, LazyConnection, MappingError, Tables};
use ogg_params::ExtractParams;

use crate::ExtractError;

/// The tables whose changes Extract must see, which FILTERTABLE's are among.
pub fn captured(params: &ExtractParams) -> ogg_connectors::Selection {
    let patterns = all_specs(params).map(|spec| &spec.pattern);
    ogg_connectors::Selection::new(
        patterns.chain(&params.process.two_way.filter_tables),
        &params.excluded,
    )
}

/// Returns the warnings that hold now.
pub fn check(
    params: &ExtractParams,
    database: &DatabaseDef,
    tables: &[ListedTable],
) -> Result<Vec<Message>, ExtractError> {
    let findings = ogg_checkparams::coverage::check(params, database, tables);

    let messages = findings.into_iter().map(|finding| match finding.class.is_error() {
        true => Err(ExtractError::NotCaptured(finding.into())),
        false => Ok(Message::warning(Code::TABLE_NOT_CAPTURED, finding)),
    });
    messages.collect()
}

/// Fails if a clause needs a column that the source does not log, so that this is mended before a
/// change has been logged without it. Each definition is checked again as it comes, which finds all
/// else: a backlog may have other columns than the catalog, and the login need not read the tables.
///
/// Returns the definitions that it has looked at.
pub fn check_logging(
    params: &ExtractParams,
    login: &Login,
) -> Result<Vec<Arc<TableDef>>, ExtractError> {
    let shaped = selection(
        params,
        all_specs(params).filter(|it| !it.is_plain() || !it.clauses.conflicts.is_empty()),
    );
    if shaped.included.is_empty() {
        return Ok(Vec::new());
    }
    let request = SnapshotRequest { readers: 1, positioned: false };
    let Ok(Snapshot { database, mut readers, .. }) = ogg_connectors::snapshot(login, request)
    else {
        return Ok(Vec::new());
    };
    let trails: Vec<_> =
        params.trails.iter().map(|it| Tables::new(it, Environment::default())).collect();
    let mut connection = LazyConnection::new(Some(login.clone()));
    let mut seen = Vec::new();

    for listed in ogg_connectors::admin(login)?.tables()? {
        if listed.capture != CaptureState::Captured || !shaped.includes(&database, listed.names()) {
            continue;
        }
        let Ok(Some(table)) = readers[0].describe(&listed.name) else { break };
        let mut errors = trails
            .iter()
            .filter_map(|it| it.resolve(&database, &table.definition, &mut connection).err());

        if let Some(error) = errors.find(|it| matches!(**it, MappingError::NeedsLogging { .. })) {
            return Err(error.into());
        }
        seen.push(table.definition);
    }
    Ok(seen)
}
