//! What the home has left in its databases: registrations, and rows of deleted Replicats.
//!
//! A registration's name follows from the home's identity, which is saved before any source hears
//! of it. So whatever crashes, the name is known again, and two homes never share one.

use std::collections::{BTreeMap, BTreeSet};

use ogg_core::home::Home;
use ogg_core::names::GroupName;
use ogg_core::position::Identity;
use ogg_core::state_file;
use ogg_core::time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::home_lock::HomeLock;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Registry {
    identity: Identity,
    pub entries: BTreeMap<GroupName, Entry>,
    /// The names and keys of deleted Replicats whose checkpoint rows may remain. A row's path does
    /// not tell whose it is, as homes on other hosts often have the same.
    pub rows_left: BTreeSet<(GroupName, u32)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub database: String,
    /// Every transaction committed from this time on is still kept, or is in the group's trails.
    pub kept_since: Timestamp,
}

impl Registry {
    fn new(identity: Identity) -> Self {
        Self { identity, entries: BTreeMap::new(), rows_left: BTreeSet::new() }
    }

    /// `None` if the home has never registered anything.
    pub fn load(home: &Home) -> Result<Option<Self>> {
        Ok(state_file::load(&home.registry())?)
    }

    /// Gives the home its identity, if it has none yet.
    pub fn open(home: &Home) -> Result<Self> {
        Self::update(home, &HomeLock::take(home)?, |registry| registry.clone())
    }

    pub fn update<T>(home: &Home, _: &HomeLock, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let before = Self::load(home)?;
        let mut registry = before.clone().unwrap_or_else(|| Self::new(Identity::random()));
        let result = change(&mut registry);

        if before.as_ref() != Some(&registry) {
            state_file::save(&home.registry(), &registry)?;
        }
        Ok(result)
    }

    /// Only `[a-z0-9_]` is legal everywhere. A name with `$` gets a number in front, which no
    /// group's name has, that tells where the `$` stood.
    pub fn name_for(&self, group: &GroupName) -> String {
        let name = group.lower();

        match name.match_indices('$').fold(0u8, |places, (at, _)| places | 1 << at) {
            0 => format!("{name}_{}", self.identity),
            places => format!("{places}{}_{}", name.replace('$', "_"), self.identity),
        }
    }

    /// Notes that `database` keeps its log for `group`. If the registration is new, or nothing says
    /// since when, that is from now on.
    pub fn note(&mut self, group: &GroupName, database: &str, is_new: bool) {
        if is_new || self.entries.get(group).is_none_or(|entry| entry.database != database) {
            let entry = Entry { database: database.to_owned(), kept_since: Timestamp::now() };
            self.entries.insert(group.clone(), entry);
        }
    }

    /// Notes that the source may have let go of everything up to `time`.
    pub fn let_go_through(&mut self, group: &GroupName, time: Timestamp) {
        if let Some(entry) = self.entries.get_mut(group) {
            entry.kept_since = entry.kept_since.max(Timestamp(time.0.saturating_add(1)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_has_a_legal_name_of_its_own() {
        let registry = Registry::new(Identity(0xabc));
        let names = ["Ext1", "a_b", "a$b", "$_______", "_______$"].map(|group| {
            registry.name_for(&group.parse().unwrap()).replace("_0000000000000abc", "")
        });

        assert_eq!(names, ["ext1", "a_b", "2a_b", "1________", "128________"]);
    }
}
