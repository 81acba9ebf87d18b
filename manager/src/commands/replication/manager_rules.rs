//! A replication's lines in `mgr.prm`. Every other byte of that file stays as it is.

use ogg_core::files;
use ogg_core::home::Home;
use ogg_load::Replication;
use ogg_load::setup::manager_rules;

use crate::Outcome;
use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::link::{self, ManagerRequest};

pub fn add(home: &Home, replication: &Replication) -> Result<()> {
    rewrite(home, replication, |content| {
        while !content.is_empty() && !content.ends_with(b"\n\n") {
            content.push(b'\n');
        }
        content.extend((manager_rules(replication).join("\n") + "\n").bytes());
    })
}

/// A line that the operator has changed is theirs, and stays.
pub fn remove(home: &Home, replication: &Replication) -> Result<()> {
    rewrite(home, replication, |_| {})
}

fn rewrite(
    home: &Home,
    replication: &Replication,
    extend: impl FnOnce(&mut Vec<u8>),
) -> Result<()> {
    let (path, rules) = (home.manager_parameters(), manager_rules(replication));
    let lock = HomeLock::take(home)?;
    let before = files::read(&path)?.unwrap_or_default();

    let is_ours = |line: &[u8]| rules.iter().any(|rule| rule.as_bytes() == line.trim_ascii());
    let lines = before.split_inclusive(|&byte| byte == b'\n').filter(|line| !is_ours(line));
    let mut content: Vec<u8> = lines.flatten().copied().collect();

    extend(&mut content);
    files::replace_behind_links(&path, &content)?;
    drop(lock);

    match link::ask(home, &ManagerRequest::ReloadRules) {
        Ok(Outcome::Ok(())) | Err(Error::ManagerDown) => Ok(()),
        Ok(Outcome::Error(cause)) => Err(Error::Step(cause)),
        Err(error) => Err(error),
    }
}
