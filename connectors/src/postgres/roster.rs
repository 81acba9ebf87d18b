//! What an Extract has seen of the published tables, kept in its memo from one run to the next.
//!
//! The log does not say what a table was called before, whose partition it is, or that it was out
//! of the publication for a while, and the catalog knows only today. So each look at the catalog is
//! held against the last, and a difference is saved before any change is judged by it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;

use ogg_core::names::TableName;
use ogg_core::position::Csn;
use serde::{Deserialize, Serialize};

use super::catalog::{self, ColumnType, Listing};
use super::client::Client;
use super::ddl::Sightings;
use super::error::{PgError, PgResult};
use crate::{CaptureState, ListedTable, Selection};

#[derive(Serialize, Deserialize)]
pub struct Roster {
    /// By OID.
    members: BTreeMap<u32, Member>,
    /// The log's end just before the last look. The saved one may be older, which only widens doubt.
    looked: Csn,
    #[serde(skip)]
    pub is_unsaved: bool,
    /// These are saved too, as Extract may stop before it has logged them.
    notices: Vec<String>,
    #[serde(skip)]
    notices_given: usize,
    /// Present where DDL is followed without the event trigger, or may come to be.
    pub sightings: Option<Sightings>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    name: TableName,
    /// Every name that it was seen under, in the catalog or in the log.
    pub names: BTreeSet<TableName>,
    pub ancestors: Vec<TableName>,
    /// Oldest first.
    pub departures: Vec<Departure>,
    standing: Standing,
    columns: Vec<ColumnType>,
    /// The `Listing::version` that `columns` were read at.
    #[serde(skip)]
    version: u32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Standing {
    /// As this `Listing::entry`.
    Published(u32),
    /// The log holds no change to it after this.
    Gone(Csn),
}

/// A partition left `ancestors` somewhere between two places in the log.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Departure {
    pub ancestors: Vec<TableName>,
    pub after: Csn,
    pub by: Csn,
}

impl Member {
    fn new(name: &TableName, standing: Standing) -> Self {
        Self {
            name: name.clone(),
            names: BTreeSet::from([name.clone()]),
            ancestors: Vec::new(),
            departures: Vec::new(),
            standing,
            columns: Vec::new(),
            version: 0,
        }
    }

    fn entry(&self) -> Option<u32> {
        match self.standing {
            Standing::Published(entry) => Some(entry),
            Standing::Gone(_) => None,
        }
    }

    /// Takes in a look that was made between `after` and `by`. Returns whether anything differs.
    fn follow(&mut self, listing: Option<&Listing>, after: Csn, by: Csn) -> bool {
        let standing = match (listing.and_then(|it| it.entry), self.standing) {
            (Some(entry), _) => Standing::Published(entry),
            (None, Standing::Published(_)) => Standing::Gone(by),
            (None, gone) => gone,
        };
        let has_new_standing = mem::replace(&mut self.standing, standing) != standing;
        let moved = listing
            .map(|it| &it.table)
            .filter(|table| table.name != self.name || table.ancestors != self.ancestors);
        let Some(table) = moved else { return has_new_standing };

        self.name = table.name.clone();
        self.names.insert(table.name.clone());
        let ancestors = mem::replace(&mut self.ancestors, table.ancestors.clone());

        if !ancestors.is_empty() && ancestors != self.ancestors {
            self.departures.push(Departure { ancestors, after, by });
        }
        true
    }

    /// What to say if rows that the target has are no longer where they were.
    fn farewell(&self, listing: Option<&Listing>) -> Option<String> {
        let name = &self.name;
        let is_under = |root| listing.is_some_and(|it| it.table.ancestors.contains(root));

        match self.ancestors.last() {
            Some(root) if !is_under(root) => Some(format!(
                "Partition {name} has left {root}. PostgreSQL logs no deletes for that, so its rows \
                 stay on the target until you drop or detach it there too."
            )),
            None if listing.is_none() => Some(format!(
                "Table {name} was dropped. Its rows stay on the target until you drop it there too."
            )),
            _ => None,
        }
    }

    /// The table whose partition it has become since the last look.
    fn new_root<'l>(&self, listing: &'l Listing) -> Option<&'l TableName> {
        let root = listing.table.ancestors.last().filter(|_| self.entry().is_some());
        // The ancestors are known by name, so a root that is only renamed must not count.
        root.filter(|_| self.ancestors.len() < listing.table.ancestors.len())
    }

    fn is_in(&self, selection: &Selection, client: &Client) -> bool {
        selection.includes(&client.database, [&self.name].into_iter().chain(&self.ancestors))
    }
}

impl Roster {
    /// The published tables as they are now.
    pub fn take(client: &mut Client) -> PgResult<Self> {
        let mut roster = Self {
            members: BTreeMap::new(),
            looked: end_of_log(client)?,
            is_unsaved: true,
            notices: Vec::new(),
            notices_given: 0,
            sightings: None,
        };
        roster.look(client, &Selection::default())?;
        Ok(roster)
    }

    /// Returns every table. Fails, and stays as it is, if a selected one has a gap.
    pub fn look(&mut self, client: &mut Client, selection: &Selection) -> PgResult<Vec<Listing>> {
        let before = end_of_log(client)?;
        let listings = catalog::list(client)?;
        let by = end_of_log(client)?;

        if let Some(listing) = self
            .republished(&listings)
            .find(|it| selection.includes(&client.database, it.table.names()))
        {
            return Err(PgError::Republished(listing.table.name.clone()));
        }
        let arrivals = self.arrivals(client, selection, &listings)?;
        self.notices.extend(arrivals);

        for listing in &listings {
            if listing.entry.is_some() {
                let newcomer = || Member::new(&listing.table.name, Standing::Gone(by));
                self.members.entry(listing.oid).or_insert_with(newcomer);
            }
        }

        let by_oid: HashMap<u32, &Listing> = listings.iter().map(|it| (it.oid, it)).collect();
        for (oid, member) in &mut self.members {
            let listing = by_oid.get(oid).copied();
            let farewell = member.entry().and_then(|_| member.farewell(listing));

            self.notices.extend(farewell.filter(|_| member.is_in(selection, client)));
            self.is_unsaved |= member.follow(listing, self.looked, by);
        }
        self.looked = before;

        self.compare_columns(client, selection, &by_oid)?;
        Ok(listings)
    }

    /// What the operator has yet to be told. Those given last time have been logged by now.
    pub fn give_notices(&mut self) -> Vec<String> {
        self.is_unsaved |= self.notices_given > 0;
        self.notices.drain(..self.notices_given);
        self.notices_given = self.notices.len();
        self.notices.clone()
    }

    pub fn get(&self, oid: u32) -> Option<&Member> {
        self.members.get(&oid)
    }

    /// Notes the name that the log has for a table, which may have gone before any look found it.
    pub fn meet(&mut self, client: &mut Client, oid: u32, name: &TableName) -> PgResult<Member> {
        let mut member = match self.members.get(&oid) {
            Some(member) if member.names.contains(name) => return Ok(member.clone()),
            Some(member) => member.clone(),
            None => Member::new(name, Standing::Gone(end_of_log(client)?)),
        };
        member.names.insert(name.clone());

        self.members.insert(oid, member.clone());
        self.is_unsaved = true;
        Ok(member)
    }

    /// Forgets what concerns only the log before `position`.
    pub fn forget_before(&mut self, position: Csn) {
        self.sightings.iter_mut().for_each(|sightings| sightings.forget_before(position));
        self.members.retain(|_, member| {
            member.departures.retain(|departure| departure.by >= position);
            !matches!(member.standing, Standing::Gone(by) if by < position)
        });
    }

    /// The names that no table has today, but that a TABLE parameter may need to settle a doubt.
    pub fn bygone_tables(&self, listings: &[Listing]) -> Vec<ListedTable> {
        let present: BTreeSet<_> = listings.iter().map(|listing| &listing.table.name).collect();

        self.members
            .values()
            .filter(|member| member.names.len() > 1 || !member.departures.is_empty())
            .flat_map(|member| &member.names)
            .filter(|name| !present.contains(name))
            .map(|name| ListedTable {
                name: name.clone(),
                ancestors: Vec::new(),
                capture: CaptureState::Captured,
            })
            .collect()
    }

    /// What to say of published tables that were attached, with rows, under a selected one. Fails if
    /// one was not selected before, since its changes were then left out.
    fn arrivals(
        &self,
        client: &mut Client,
        selection: &Selection,
        listings: &[Listing],
    ) -> PgResult<Vec<String>> {
        const WAS_WRITTEN: &str = "SELECT pg_relation_size($1::int8::oid) > 0";
        let mut notices = Vec::new();

        for listing in listings {
            let Some(member) = self.get(listing.oid) else { continue };
            let Some(root) = member.new_root(listing) else { continue };
            let name = &listing.table.name;

            if !selection.includes(&client.database, listing.table.names())
                || !client.query_one(WAS_WRITTEN, &[&listing.oid.to_string()])?.flag(0)
            {
                continue;
            }
            if !member.is_in(selection, client) {
                return Err(PgError::Attached { partition: name.clone(), parent: root.clone() });
            }
            notices.push(format!(
                "Table {name} has joined {root}. PostgreSQL logs no inserts for that, so attach it \
                 on the target too, or reload {root}."
            ));
        }
        Ok(notices)
    }

    /// The tables that were published at the last look and are now, but not by the same entry.
    fn republished<'l>(&self, listings: &'l [Listing]) -> impl Iterator<Item = &'l Listing> {
        let by_name: BTreeMap<_, _> =
            self.members.values().filter_map(|it| Some((&it.name, it.entry()?))).collect();

        listings.iter().filter(move |listing| {
            let of_name = by_name.get(&listing.table.name).copied();
            let of_oid = self.get(listing.oid).and_then(Member::entry);
            let mut earlier = of_name.into_iter().chain(of_oid);

            listing.entry.is_some_and(|entry| earlier.any(|earlier| earlier != entry))
        })
    }

    /// A change of type rewrites the rows without logging them.
    fn compare_columns(
        &mut self,
        client: &mut Client,
        selection: &Selection,
        listings: &HashMap<u32, &Listing>,
    ) -> PgResult<()> {
        let altered = self.members.iter().filter(|(oid, member)| {
            listings.get(oid).is_some_and(|listing| listing.version != member.version)
        });
        let altered: Vec<u32> = altered.map(|(&oid, _)| oid).collect();

        for (oid, columns) in catalog::column_types(client, &altered)? {
            let (Some(member), Some(listing)) = (self.members.get_mut(&oid), listings.get(&oid))
            else {
                continue;
            };
            let retyped = columns.iter().filter(|new| {
                member.columns.iter().any(|old| old.number == new.number && old.sql != new.sql)
            });
            for ColumnType { name, sql, .. } in retyped.filter(|_| member.is_in(selection, client))
            {
                self.notices.push(format!(
                    "Column {name} of {} now has the type {sql}. PostgreSQL does not log the values \
                     that it converts, so run the same ALTER TABLE on the target, or reload the table.",
                    member.name
                ));
            }
            self.is_unsaved |= member.columns != columns;
            (member.columns, member.version) = (columns, listing.version);
        }
        Ok(())
    }
}

fn end_of_log(client: &mut Client) -> PgResult<Csn> {
    client.query_one("SELECT pg_current_wal_insert_lsn()", &[])?.value(0)
}
