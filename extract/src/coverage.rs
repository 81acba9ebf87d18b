//! What a running Extract makes of the tables that its source does not capture.

pub use ogg_checkparams::coverage::{all_specs, selection};
use ogg_connectors::ListedTable;
use ogg_core::message::{Code, Message};
use ogg_core::schema::DatabaseDef;
use ogg_params::ExtractParams;

use crate::ExtractError;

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
