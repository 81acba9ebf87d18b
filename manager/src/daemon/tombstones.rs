//! The job that removes the versions of deleted keys under BIDIRECTIONAL.
//!
//! A side's own tombstone guards against writes that the other side made before it had the delete.
//! So tombstones are found first, and removed once the delete has gone across and all that the other
//! side had written by then has come back. The other side's copy goes after the original, or that
//! side's next write of the key would be taken for a conflict.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use ogg_connectors::{Tombstones, Versioning};
use ogg_core::home::Home;
use ogg_core::message::{Code, Message};
use ogg_core::names::{GroupName, TableName};
use ogg_load::{Replication, Stage, Stream, verify};

use super::Manager;
use crate::error::{Error, Result};
use crate::group;

/// Each run reads all the tables of versions.
const INTERVAL: Duration = Duration::from_hours(6);
const WAIT_TIMEOUT: Duration = Duration::from_mins(10);

/// A side's tombstones that are held in memory at a time.
const ROUND_ROWS_MAX: usize = 50_000;

/// When each pair was last purged, by its first Replicat.
#[derive(Debug, Default)]
pub struct Purged(Mutex<HashMap<GroupName, Instant>>);

/// One of the two databases.
struct Side {
    /// The one that applies what this side writes.
    replicat: GroupName,
    node: u8,
    tables: Vec<TableName>,
    database: Box<dyn Versioning>,
}

impl Manager {
    /// A pair that does not run both ways is left until it does. Other checks report unreadable files.
    pub fn purge_tombstones(&self, purged: &Purged) {
        let mut purged = purged.0.lock().unwrap_or_else(PoisonError::into_inner);
        let all = Replication::all(&self.home).unwrap_or_default();

        for forth in &all {
            let back = all.iter().find(|it| Some(&it.name) == forth.partner.as_ref());
            let Some(back) = back.filter(|it| forth.created <= it.created) else { continue };
            let is_due = purged.get(&forth.replicat).is_none_or(|it| it.elapsed() >= INTERVAL);

            if !(is_due && self.is_flowing(forth) && self.is_flowing(back)) {
                continue;
            }
            let name = &forth.name;

            match purge(&self.home, [forth, back]) {
                Ok(count) => {
                    purged.insert(forth.replicat.clone(), Instant::now());

                    if count > 0 {
                        let text = format!("Purged {count} tombstones of replication {name}.");
                        self.log.write(&Message::info(Code::TOMBSTONES_PURGED, text));
                    }
                }
                Err(error) => {
                    let text = format!(
                        "The tombstones of replication {name} are kept until a later try. {error}"
                    );
                    self.log.write(&Message::warning(Code::TOMBSTONES_KEPT, text));
                }
            }
        }
    }

    fn is_flowing(&self, replication: &Replication) -> bool {
        let runs = |group| group::running_process(&self.home, group).is_ok_and(|it| it.is_some());
        replication.stage == Stage::Streaming && replication.groups().iter().all(runs)
    }
}

/// Returns how many it has removed on both sides together.
fn purge(home: &Home, [forth, back]: [&Replication; 2]) -> Result<usize> {
    let (Some(mut one), Some(mut other)) = (Side::of(home, forth)?, Side::of(home, back)?) else {
        return Ok(0);
    };
    let mut count = 0;

    loop {
        let found = [one.find(one.node)?, other.find(other.node)?];

        if found.iter().all(Vec::is_empty) {
            break;
        }
        for side in [&one, &other, &one] {
            verify::wait::<Error>(home, &side.replicat, WAIT_TIMEOUT, || Ok(()))?;
        }
        match one.remove(&found[0])? + other.remove(&found[1])? {
            0 => break,
            removed => count += removed,
        }
    }
    for (node, side) in [(other.node, &mut one), (3 - other.node, &mut other)] {
        loop {
            let copies = side.find(node)?;

            match side.remove(&copies)? {
                0 => break,
                removed => count += removed,
            }
        }
    }
    Ok(count)
}

impl Side {
    /// The source of `replication`. `None` unless its Replicat is under LATESTWINS.
    fn of(home: &Home, replication: &Replication) -> Result<Option<Self>> {
        let stream = Stream::read(home, &replication.replicat)?;
        let Some(target) = stream.replicat_params.process.two_way.side else { return Ok(None) };

        let mut admin = ogg_connectors::admin(&stream.source)?;
        let listed = admin.tables()?;
        let tables = stream.replicated(admin.database(), listed).into_iter().map(|it| it.name);

        Ok(Some(Self {
            replicat: replication.replicat.clone(),
            node: 3 - target,
            tables: tables.collect(),
            database: ogg_connectors::versioning(&stream.source)?,
        }))
    }

    /// A round's worth of those that `node` has written.
    fn find(&mut self, node: u8) -> Result<Vec<Tombstones>> {
        let (mut found, mut room) = (Vec::new(), ROUND_ROWS_MAX);

        for table in &self.tables {
            if room > 0
                && let Some(some) = Tombstones::find(self.database.as_mut(), table, node, room)?
            {
                room -= some.count();
                found.push(some);
            }
        }
        Ok(found)
    }

    fn remove(&mut self, found: &[Tombstones]) -> Result<usize> {
        found.iter().map(|some| Ok(some.remove(self.database.as_mut())?)).sum()
    }
}
