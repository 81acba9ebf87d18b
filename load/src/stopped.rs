//! A stopped Replicat's checkpoint, which nobody else can change or start while this lasts.

use std::thread;
use std::time::{Duration, Instant};

use ogg_core::checkpoint::{Checkpoint, ReplicatProgress};
use ogg_core::home::Home;
use ogg_core::lock::Claim;
use ogg_core::names::{Group, GroupKind, GroupName};

use crate::{Error, Result};

/// A command, or a process that is just ending, may have the claim for a moment.
const CLAIM_WAIT: Duration = Duration::from_secs(5);
const CLAIM_RETRY: Duration = Duration::from_millis(2);

pub struct Stopped<'a> {
    pub checkpoint: Checkpoint<ReplicatProgress>,
    home: &'a Home,
    _claim: Claim,
}

impl<'a> Stopped<'a> {
    pub fn claim(home: &'a Home, name: &GroupName) -> Result<Self> {
        let path = home.process_file(&Group { kind: GroupKind::Replicat, name: name.clone() });
        let began = Instant::now();

        let _claim = loop {
            match Claim::try_take(&path)? {
                Some(claim) => break claim,
                None if began.elapsed() < CLAIM_WAIT => thread::sleep(CLAIM_RETRY),
                None => return Err(Error::StartedMeanwhile(name.clone())),
            }
        };
        let checkpoint =
            Checkpoint::load(home, name)?.ok_or_else(|| Error::NoSuchReplicat(name.clone()))?;

        Ok(Self { checkpoint, home, _claim })
    }

    pub fn save(self) -> Result<()> {
        Ok(self.checkpoint.save(self.home)?)
    }
}
