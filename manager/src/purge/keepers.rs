//! Who or what keeps a trail's files.
//!
//! A trail is purged from its old end only, so whatever keeps a file keeps all later ones too, and
//! is described by the first. When in doubt, that is the oldest.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use ogg_core::checkpoint::{Checkpoint, ExtractProgress, ReplicatProgress};
use ogg_core::files::{self, OnFile};
use ogg_core::home::Home;
use ogg_core::names::{Group, GroupKind};
use ogg_core::pin::Pin;
use ogg_core::position::{Identity, Seqno};
use ogg_core::state_file::StateError;
use ogg_core::time::Timestamp;
use ogg_core::trail::{self, TrailName};
use ogg_params::Keep;
use ogg_pump::Owner;

use super::{Trail, describe_keep};
use crate::error::Result;

#[derive(Debug)]
pub struct Keeper {
    /// The index of the first file that it keeps.
    pub from: usize,
    pub name: String,
}

/// Every use that the home's groups make of trails, whether they run or not.
#[derive(Debug, Default)]
pub struct Users {
    uses: Vec<Use>,
    /// Nobody knows what these need.
    unreadable: Vec<Group>,
    pins: Vec<Pin>,
}

#[derive(Debug)]
struct Use {
    group: Group,
    role: Role,
    trail: TrailName,
    /// That of the trail which `seqno` was taken in, if it is known.
    identity: Option<Identity>,
    seqno: Seqno,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Role {
    Reader,
    Writer,
}

impl Users {
    pub fn read(home: &Home) -> Result<Self> {
        // Whoever reads behind a pin that has been lost finds the files gone, and says so.
        let mut users = Self { pins: Pin::in_force(home).unwrap_or_default(), ..Self::default() };

        for group in home.groups()? {
            match uses_of(home, &group) {
                Ok(uses) => users.uses.extend(uses),
                Err(_) => users.unreadable.push(group),
            }
        }
        Ok(users)
    }

    pub fn trails(&self) -> impl Iterator<Item = &TrailName> {
        self.uses.iter().map(|used| &used.trail)
    }
}

fn uses_of(home: &Home, group: &Group) -> Result<Vec<Use>, StateError> {
    let used =
        |role, trail, identity, seqno| Use { group: group.clone(), role, trail, identity, seqno };

    Ok(match group.kind {
        GroupKind::Extract => Checkpoint::<ExtractProgress>::load(home, &group.name)?
            .into_iter()
            .flat_map(|Checkpoint { progress, .. }| {
                let read = progress.read.trail_point();
                let pumped = progress.source_trail().map(|trail| {
                    used(Role::Reader, trail.clone(), read.trail, read.position.seqno)
                });
                let written = progress.local_trails().map(|output| {
                    let identity = output.written.map(|mark| mark.trail);
                    used(Role::Writer, output.name.clone(), identity, output.position().seqno)
                });
                written.chain(pumped).collect::<Vec<_>>()
            })
            .collect(),
        GroupKind::Replicat => Checkpoint::<ReplicatProgress>::load(home, &group.name)?
            .into_iter()
            .map(|checkpoint| {
                let ReplicatProgress { trail, read, .. } = checkpoint.progress;
                used(Role::Reader, trail, read.trail, read.position.seqno)
            })
            .collect(),
    })
}

impl Trail<'_> {
    /// There is always one that keeps the newest file.
    pub(super) fn keepers(&self, users: &Users) -> Result<Vec<Keeper>> {
        let mut keepers = self.kept_by_users(users);
        let newest = self.seqnos.len() - 1;

        for rule in &self.rules {
            let from = match rule.keep {
                Keep::Files(count) => self.seqnos.len().saturating_sub(count as usize),
                Keep::Age(age) => self.first_young(age)?,
            };
            keepers.push(Keeper { from, name: describe_keep(rule.keep) });
        }
        keepers.retain(|keeper| keeper.from <= newest);

        if keepers.is_empty() {
            keepers.push(Keeper { from: newest, name: "the trail's end".to_owned() });
        }
        Ok(keepers)
    }

    /// A writer's recovery keeps its files under any rule. Readers do under USECHECKPOINTS.
    pub(super) fn kept_by_users(&self, users: &Users) -> Vec<Keeper> {
        let all = |name| Keeper { from: 0, name };
        let heeds_readers = self.rules.iter().any(|rule| rule.use_checkpoints);
        let identity = trail::synced_point(&self.name).ok().flatten().map(|mark| mark.trail);

        let uses: Vec<_> = users.uses.iter().filter(|found| self.is(&found.trail)).collect();
        let heeded = uses.iter().filter(|found| heeds_readers || found.role == Role::Writer);

        let mut keepers: Vec<_> = heeded
            .map(|found| {
                let is_past_end = self.seqnos.last().is_some_and(|last| found.seqno > last.next());
                let is_replaced =
                    found.identity.zip(identity).is_some_and(|(then, now)| then != now);

                if is_past_end || is_replaced {
                    return all(format!("{}, whose position is not in these files", found.group));
                }
                let from = self.seqnos.partition_point(|seqno| *seqno < found.seqno);
                Keeper { from, name: found.group.to_string() }
            })
            .collect();

        if heeds_readers && uses.iter().all(|found| found.role != Role::Reader) {
            keepers
                .push(all("USECHECKPOINTS, as no group of this home reads the trail".to_owned()));
        }
        let pins = users.pins.iter().filter(|pin| heeds_readers && self.is(&pin.trail));
        keepers.extend(pins.map(|pin| Keeper {
            from: self.seqnos.partition_point(|seqno| *seqno < pin.from.position.seqno),
            name: pin.keeper.clone(),
        }));

        match Owner::of(&self.name) {
            Ok(None) => {}
            Ok(Some(Owner { peer, group, needs_from, .. })) => keepers.push(Keeper {
                from: self.seqnos.partition_point(|seqno| *seqno < needs_from),
                name: format!("EXTRACT {group} of peer {peer}"),
            }),
            Err(_) => keepers.push(all("a peer, whose record cannot be read".to_owned())),
        }
        let unreadable = users.unreadable.iter();
        keepers.extend(
            unreadable.map(|group| all(format!("{group}, whose checkpoint cannot be read"))),
        );
        keepers
    }

    fn is(&self, other: &TrailName) -> bool {
        self.name.prefix() == other.prefix() && is_same_folder(self.name.folder(), other.folder())
    }

    fn first_young(&self, age: Duration) -> Result<usize> {
        let now = Timestamp::now();

        for (index, &seqno) in self.seqnos.iter().enumerate() {
            let path = self.name.file(seqno);
            let modified =
                fs::metadata(&path).and_then(|about| about.modified()).on_file("examine", &path);

            if files::if_present(modified)?.is_some_and(|time| now.since(time.into()) < age) {
                return Ok(index);
            }
        }
        Ok(self.seqnos.len())
    }
}

/// Sees through links, `..` and mounts.
pub fn is_same_folder(left: &Path, right: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|about| (about.dev(), about.ino()));
    left == right || identity(left).is_some_and(|left| Some(left) == identity(right))
}
