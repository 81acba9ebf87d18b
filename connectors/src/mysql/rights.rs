//! What the login may do, as SHOW GRANTS tells it. That includes its active roles.

use ogg_core::names::TableName;

use super::client::Client;
use super::error::{MyError, MyResult};
use super::sql_text::backticked;

pub struct Rights(Vec<Grant>);

#[derive(Debug, PartialEq, Eq)]
struct Grant {
    /// False for what MySQL takes back of a global grant.
    gives: bool,
    rights: Vec<String>,
    /// `None` stands for all. A database is a LIKE pattern, unless a table is named.
    database: Option<String>,
    table: Option<String>,
}

impl Rights {
    pub fn of(client: &mut Client) -> MyResult<Self> {
        let rows = client.execute("SHOW GRANTS")?;
        Ok(Self(rows.iter().filter_map(|row| Grant::parse(row.text(0))).collect()))
    }

    /// Fails with the grant that is needed unless the login has all of `wanted` on a table.
    pub fn require(&self, client: &Client, wanted: &[&str], table: &TableName) -> MyResult<()> {
        let lacking = wanted.iter().copied().filter(|right| !self.has(right, table));
        let lacking = Vec::from_iter(lacking).join(", ");

        if lacking.is_empty() {
            return Ok(());
        }
        Err(MyError::MissingRight {
            problem: format!("{} lacks {lacking} on table {table}", client.user),
            grant: format!(
                "GRANT {lacking} ON {}.* TO {}",
                backticked(&table.schema),
                client.account()
            ),
        })
    }

    pub fn has(&self, right: &str, table: &TableName) -> bool {
        let covering = || self.0.iter().filter(|grant| grant.covers(right, table));
        let is_revoked = covering().any(|grant| !grant.gives);

        covering().any(|grant| grant.gives && !(is_revoked && grant.database.is_none()))
    }

    pub fn has_global(&self, right: &str) -> bool {
        self.0.iter().any(|grant| grant.database.is_none() && grant.names(right))
    }
}

impl Grant {
    /// `None` for a role, a proxy or a routine.
    fn parse(line: &str) -> Option<Self> {
        let (verb, rest) = line.split_once(' ')?;
        let (rights, rest) = rest.split_once(" ON ")?;
        let (database, rest) = take_name(rest)?;
        let (table, _) = take_name(rest.strip_prefix('.')?)?;

        // Rights on single columns are listed in brackets, and count for nothing here.
        let rights = rights.split(',').map(|right| right.trim().to_owned()).collect();
        Some(Self { gives: verb == "GRANT", rights, database, table })
    }

    fn names(&self, right: &str) -> bool {
        self.rights.iter().any(|it| it == right || it == "ALL PRIVILEGES")
    }

    fn covers(&self, right: &str, name: &TableName) -> bool {
        self.names(right)
            && match (&self.database, &self.table) {
                (None, _) => true,
                (Some(pattern), None) => is_like(name.schema.as_bytes(), pattern.as_bytes()),
                (Some(database), Some(table)) => (database, table) == (&name.schema, &name.table),
            }
    }
}

/// `*`, or a name in either kind of quotes.
fn take_name(text: &str) -> Option<(Option<String>, &str)> {
    if let Some(rest) = text.strip_prefix('*') {
        return Some((None, rest));
    }
    let quote = text.chars().next().filter(|c| ['"', '`'].contains(c))?;
    let (mut parts, mut rest) = (Vec::new(), text);

    while let Some(inside) = rest.strip_prefix(quote) {
        let (part, after) = inside.split_once(quote)?;
        parts.push(part);
        rest = after;
    }
    Some((Some(parts.join(&quote.to_string())), rest))
}

fn is_like(name: &[u8], pattern: &[u8]) -> bool {
    match (pattern, name) {
        ([], _) => name.is_empty(),
        ([b'%', rest @ ..], _) => (0..=name.len()).any(|at| is_like(&name[at..], rest)),
        ([b'_', rest @ ..], [_, more @ ..]) => is_like(more, rest),
        ([b'\\', wanted, rest @ ..] | [wanted, rest @ ..], [first, more @ ..]) => {
            first == wanted && is_like(more, rest)
        }
        (_, []) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_right_holds_where_its_grant_reaches() {
        let lines = [
            "GRANT SELECT, RELOAD ON *.* TO `a`@`%`",
            "REVOKE SELECT ON `pay`.* FROM `a`@`%`",
            r#"GRANT ALL PRIVILEGES ON "sh\_%".* TO "a"@"%""#,
            "GRANT UPDATE (`n`), TRIGGER ON `pay`.`it``em` TO `a`@`%`",
            "GRANT `role` TO `a`@`%`",
        ];
        let rights = Rights(lines.into_iter().filter_map(Grant::parse).collect());
        let has = |right, schema| rights.has(right, &TableName::new(schema, "it`em"));

        assert!(has("SELECT", "shop") && has("DELETE", "sh_op") && has("TRIGGER", "pay"));
        assert!(!has("SELECT", "pay") && !has("DELETE", "shop") && !has("UPDATE", "pay"));
        assert!(rights.has_global("RELOAD") && !rights.has_global("TRIGGER"));
    }
}
