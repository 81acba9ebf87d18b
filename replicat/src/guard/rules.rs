//! Which rule an error falls under, and which rules are in force for a table.
//!
//! DEFAULT covers only what can be a row's own fault. A full disk or a missing grant refuses every
//! row alike, and must not empty the trail into a discard file.

use ogg_connectors::Fault;
use ogg_core::names::TableName;
use ogg_core::process::CollisionSwitch;
use ogg_core::schema::DatabaseDef;
use ogg_mapping::{LastError, Mapping, MappingError};
use ogg_params::error_rules::{Covered, ErrorRules, Response};

const NO_DATA: &str = "02000";

/// What sites' files say for a missing row and for a duplicate, whatever their database was.
const MISSING_NUMBERS: [i64; 2] = [1403, 100];
const DUPLICATE_NUMBERS: [i64; 2] = [1, 1062];

/// Other numbers of Oracle's that sites' files name, with the SQLSTATE of the same fault.
const ORACLE_NUMBERS: [(i64, &str); 7] = [
    (1400, "23502"),
    (1407, "23502"),
    (1438, "22003"),
    (2290, "23514"),
    (2291, "23503"),
    (2292, "23503"),
    (12899, "22001"),
];

/// The classes of SQLSTATE that are about the server, the session or the schema.
const NOT_THE_ROW: [&str; 14] =
    ["08", "0A", "25", "28", "3D", "3F", "40", "42", "53", "55", "57", "58", "F0", "XX"];

/// An error as the rules see it.
struct Trouble<'a> {
    /// `None` if it arose in mapping.
    fault: Option<Fault>,
    number: Option<i64>,
    sqlstate: &'a str,
}

impl<'a> Trouble<'a> {
    /// `None` for an error that no rule can get past, such as a column that is not logged.
    fn of(error: &'a MappingError) -> Option<Self> {
        let (fault, number, sqlstate) = match error {
            MappingError::RowMissing { .. } => (Some(Fault::RowMissing), None, NO_DATA),
            MappingError::RowRefused { cause, .. }
            | MappingError::Refused(cause)
            | MappingError::Sql { cause, is_raised: true, .. } => {
                (Some(cause.fault), cause.number, cause.sqlstate().unwrap_or_default())
            }
            MappingError::Raised { number, .. } => (None, Some(*number), ""),
            MappingError::Invalid { .. } => (None, None, "22000"),
            _ => return None,
        };
        Some(Self { fault, number, sqlstate })
    }

    fn is_named_by(&self, covered: &Covered) -> bool {
        covered.names(self.number, self.sqlstate) || self.is_known_as(covered)
    }

    fn is_known_as(&self, covered: &Covered) -> bool {
        let Covered::Number(number) = covered else { return false };
        let number = number.saturating_abs();

        match self.fault {
            Some(Fault::RowMissing) => MISSING_NUMBERS.contains(&number),
            Some(Fault::Duplicate) => DUPLICATE_NUMBERS.contains(&number),
            _ => ORACLE_NUMBERS.contains(&(number, self.sqlstate)),
        }
    }

    fn is_the_rows(&self) -> bool {
        !NOT_THE_ROW.iter().any(|class| self.sqlstate.starts_with(class))
    }
}

/// `default` says which of DEFAULT and DEFAULT2 is meant. Only the first leaves room for others.
pub fn response(rules: &ErrorRules, error: &MappingError, default: &Covered) -> Response {
    let Some(trouble) = Trouble::of(error).filter(|_| !error.is_passing()) else {
        return Response::Abend;
    };
    let is_first = *default == Covered::Default;

    let named = rules.find(|it| is_first && trouble.is_named_by(it));
    let by_default = rules
        .find(|covered| covered == default)
        .filter(|response| trouble.is_the_rows() || matches!(response, Response::Retry { .. }));

    match named.or(by_default).unwrap_or(Response::Abend) {
        Response::Retry { times, delay: None } => {
            Response::Retry { times, delay: Some(rules.retry_delay()) }
        }
        response => response,
    }
}

/// Whether the only error that the rules let pass is that a row is missing.
pub fn tolerate_only_missing_rows(rules: &ErrorRules) -> bool {
    let missing = Trouble { fault: Some(Fault::RowMissing), number: None, sqlstate: NO_DATA };
    rules.tolerated().all(|covered| missing.is_named_by(covered))
}

/// What an exceptions map reads. With no number of the engine's, it is one that REPERROR takes.
pub fn last_error(error: &MappingError) -> LastError {
    let Trouble { fault, number, sqlstate } =
        Trouble::of(error).unwrap_or(Trouble { fault: None, number: None, sqlstate: "" });
    let usual = match fault {
        Some(Fault::RowMissing) => MISSING_NUMBERS[0],
        _ => sqlstate.parse().unwrap_or(0),
    };
    let message = match error {
        MappingError::RowRefused { cause, .. } => cause.to_string(),
        other => other.to_string(),
    };

    LastError {
        number: number.unwrap_or(usual),
        sqlstate: sqlstate.to_owned(),
        message,
        is_mapping: fault.is_none(),
    }
}

/// What is put right about a table's rows before REPERROR is asked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Remedies {
    pub collisions: bool,
    pub insert_missing: bool,
    pub override_duplicates: bool,
}

impl Remedies {
    pub fn of(mapping: &Mapping, sent: &[CollisionSwitch], database: &DatabaseDef) -> Self {
        let (switches, target) = (&mapping.spec.errors, &mapping.route.target);
        let is_for = |switch: &&CollisionSwitch| {
            switch.tables.as_ref().is_none_or(|tables| {
                let matches =
                    |name: &TableName| tables.matches(&database.name, name, database.name_case);
                matches(&target.name) || target.ancestors.iter().any(matches)
            })
        };

        Self {
            collisions: sent
                .iter()
                .rfind(is_for)
                .map_or(switches.handle_collisions, |it| it.handle),
            insert_missing: switches.insert_missing_updates,
            override_duplicates: switches.override_duplicates,
        }
    }
}
