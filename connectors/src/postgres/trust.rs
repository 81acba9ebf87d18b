//! Keeps a superuser's login to a target from running code that a lesser role can change.
//!
//! Checks, indexes and generated columns run with the rights of whoever writes the row. Acting as the
//! owner would not help, as a function can undo SET ROLE. So such a table or change is refused, unless
//! the operator has named the role as trusted.

use std::collections::BTreeSet;
use std::fmt::Display;

use ogg_core::names::quoted_if_needed;
use serde::{Deserialize, Serialize};

use super::client::Client;
use super::error::{PgError, PgResult};
use super::sql_text::literal;
use crate::Problem;

/// A query for the code of the tables or types that `$roots` selects.
macro_rules! code_of {
    ($roots:literal) => {
        concat!(
            "WITH RECURSIVE roots (class, object) AS (",
            $roots,
            "),\n",
            include_str!("ddl/sql/code.sql")
        )
    };
}

/// For the event trigger: `$1` is the catalog, and `$2` the object.
pub const CODE_OF_OBJECT: &str = code_of!("SELECT $1::oid, $2::oid");

const CODE_OF_TYPE: &str = code_of!("SELECT 'pg_type'::regclass::oid, to_regtype($1)::oid");

/// A row is routed by the keys of the tables above it, and checked by the one that it ends in.
const CODE_OF_TABLE: &str = code_of!(
    "SELECT 'pg_class'::regclass::oid, id
     FROM (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)
           UNION SELECT pg_partition_ancestors($1::oid)) AS family (id)"
);

/// Spares most tables that query, which costs a third of a millisecond.
const HAS_ONLY_PLAIN_COLUMNS: &str = "
    SELECT FROM pg_class c
    WHERE oid = $1 AND relkind = 'r' AND relchecks = 0 AND NOT (relispartition OR relhastriggers OR relhasrules)
      AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1 AND (atthasdef OR atttypid >= 16384))
      AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = $1 AND (indexprs IS NOT NULL OR indpred IS NOT NULL))
      AND NOT EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = $1)";

/// Only a superuser can store the setting for a role or a database.
const STANDING: &str = "
    SELECT EXISTS (SELECT FROM pg_roles WHERE rolsuper AND pg_has_role(session_user, oid, 'MEMBER')),
           coalesce(current_setting('opengg.trusted_roles', true), '')";

const HAS_NAMESAKE: &str = "
    SELECT FROM pg_proc WHERE proname = $1 UNION ALL SELECT FROM pg_operator WHERE oprname = $1 LIMIT 1";

/// A function or an operator that a write can run, and a role that is no superuser has in hand.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Code {
    role: String,
    name: String,
    shown: String,
    /// It runs only for a row that has no value for this column.
    pub default_of: Option<String>,
}

impl Code {
    pub fn of_table(client: &mut Client, oid: u32) -> PgResult<Vec<Self>> {
        let oid = oid.to_string();

        match client.query(HAS_ONLY_PLAIN_COLUMNS, &[&oid])?.is_empty() {
            true => client.query_one(CODE_OF_TABLE, &[&oid])?.json(0),
            false => Ok(Vec::new()),
        }
    }

    /// None if there is no such type.
    pub fn of_type(client: &mut Client, sql_name: &str) -> PgResult<Vec<Self>> {
        client.query_one(CODE_OF_TYPE, &[sql_name])?.json(0)
    }

    /// Whether a target may have this, which was found in a source. Its owner there says nothing, as
    /// the login owns whatever it has copied for a role that the target lacks.
    pub fn may_be_in(&self, target: &mut Client) -> PgResult<bool> {
        Ok(!target.query(HAS_NAMESAKE, &[&self.name])?.is_empty())
    }
}

/// Whose code a login may run.
pub struct Trust {
    login: String,
    is_superuser: bool,
    roles: BTreeSet<String>,
}

impl Trust {
    pub fn of(target: &mut Client) -> PgResult<Self> {
        let standing = target.query_one(STANDING, &[])?;
        let roles = standing.text(1).split(',').map(str::trim).filter(|role| !role.is_empty());

        Ok(Self {
            login: target.user.clone(),
            is_superuser: standing.flag(0),
            roles: roles.map(str::to_owned).collect(),
        })
    }

    pub fn is_limited(&self) -> bool {
        self.is_superuser
    }

    /// What keeps this login from writing `subject`, which has that code.
    pub fn problem<'c>(
        &self,
        subject: impl Display,
        code: impl IntoIterator<Item = &'c Code>,
    ) -> Option<Problem> {
        let is_trusted = |role: &String| *role == self.login || self.roles.contains(role);
        let code = code.into_iter().find(|it| self.is_superuser && !is_trusted(&it.role))?;

        let (role, login) = (quoted_if_needed(&code.role), quoted_if_needed(&self.login));
        let roles = Vec::from_iter(self.roles.iter().chain([&code.role]).map(String::as_str));

        Some(Problem::new(
            format!(
                "Writing {subject} would run {} as the superuser {login}, and role {role} can change \
                 what that does.",
                code.shown
            ),
            format!(
                "Log in to the target as a role that is no superuser. Or, if {role} may have a \
                 superuser's rights there, run: ALTER ROLE {login} SET opengg.trusted_roles = {};",
                literal(&roles.join(", "))
            ),
        ))
    }

    pub fn require<'c>(
        &self,
        subject: impl Display,
        code: impl IntoIterator<Item = &'c Code>,
    ) -> PgResult<()> {
        self.problem(subject, code).map_or(Ok(()), |problem| Err(PgError::Untrusted(problem)))
    }
}
