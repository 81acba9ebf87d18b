//! Owners and grants in a target whose roles may differ from the source's.
//!
//! Nobody gains a right that the source did not give, but for the target's login, which owns what it
//! cannot give away. Whatever is left out is noted.

use std::collections::{BTreeSet, HashMap};

use ogg_core::names::quoted_if_needed;

use super::archive::Entry;
use super::facts::Target;
use crate::postgres::sql_text::{is_blank, name_of, statements, tokens};

/// The kinds of entry that ALTER ... OWNER TO takes under the same words.
const OWNED_KINDS: [&str; 20] = [
    "AGGREGATE",
    "COLLATION",
    "CONVERSION",
    "DOMAIN",
    "FOREIGN TABLE",
    "FUNCTION",
    "MATERIALIZED VIEW",
    "OPERATOR",
    "OPERATOR CLASS",
    "OPERATOR FAMILY",
    "PROCEDURE",
    "SCHEMA",
    "SEQUENCE",
    "SERVER",
    "STATISTICS",
    "TABLE",
    "TEXT SEARCH CONFIGURATION",
    "TEXT SEARCH DICTIONARY",
    "TYPE",
    "VIEW",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ownership {
    /// It has no owner of its own, or this login is the one.
    Settled,
    Given,
    Kept,
}

pub struct Access<'a> {
    target: &'a Target,
    /// The owner of each new schema.
    schema_owners: HashMap<String, String>,
    lost_owners: BTreeSet<String>,
    lost_grantees: BTreeSet<String>,
}

impl<'a> Access<'a> {
    pub fn new(target: &'a Target) -> Self {
        let (lost_owners, lost_grantees) = Default::default();
        Self { target, schema_owners: HashMap::new(), lost_owners, lost_grantees }
    }

    /// `schema` is the one that the object goes to, or that it is.
    pub fn ownership(&mut self, entry: &Entry, schema: &str) -> Ownership {
        // An identity column's sequence is made by ALTER TABLE, and follows its table.
        let is_owned =
            OWNED_KINDS.contains(&entry.kind.as_str()) && !entry.sql.starts_with("ALTER");
        if !is_owned || entry.owner.is_empty() || entry.owner == self.target.user {
            return Ownership::Settled;
        }
        let role = self.target.roles.get(&entry.owner).filter(|role| role.is_ours);

        let may_give = role.is_some_and(|role| {
            self.target.is_superuser
                || entry.kind == "SCHEMA"
                || role.may_create_in.iter().any(|it| it == schema)
                || self.schema_owners.get(schema) == Some(&entry.owner)
        });
        if !may_give {
            self.lost_owners.insert(entry.owner.clone());
            return Ownership::Kept;
        }
        if entry.kind == "SCHEMA" {
            self.schema_owners.insert(schema.to_owned(), entry.owner.clone());
        }
        Ownership::Given
    }

    /// The statements of an ACL that the target can carry out. Each grant comes from the owner.
    pub fn grants(&mut self, sql: &str) -> String {
        let possible = statements(sql).into_iter().filter(|statement| {
            let words: Vec<_> = tokens(statement).into_iter().filter(|it| !is_blank(it)).collect();
            let after = |keywords: &[&str]| {
                let pair = words.windows(2).rfind(|pair| keywords.contains(&pair[0]))?;
                Some(pair[1]).filter(|&role| role != "PUBLIC").map(name_of)
            };
            let (roles, grantee) = (&self.target.roles, after(&["TO", "FROM"]));

            if words.contains(&"AUTHORIZATION") {
                return false;
            }
            if let Some(creator) =
                after(&["ROLE"]).filter(|it| !roles.get(it).is_some_and(|it| it.is_ours))
            {
                self.lost_owners.insert(creator);
                return false;
            }
            let missing = grantee.filter(|role| !roles.contains_key(role));
            missing.map(|role| self.lost_grantees.insert(role)).is_none()
        });
        possible.collect::<Vec<_>>().join("\n")
    }

    pub fn omissions(&self) -> impl Iterator<Item = String> {
        let user = quoted_if_needed(&self.target.user);

        let owners = self.lost_owners.iter().map(move |owner| {
            let why = match self.target.roles.contains_key(owner) {
                true => format!("{user} may not give them to that role"),
                false => "the target has no such role".to_owned(),
            };
            format!(
                "Objects of {} belong to {user} in the target, as {why}.",
                quoted_if_needed(owner)
            )
        });
        let grantees = self.lost_grantees.iter().map(|role| {
            let role = quoted_if_needed(role);
            format!("Grants to {role} are left out, as the target has no such role.")
        });
        owners.chain(grantees)
    }
}
