//! What the receiver needs to know of Manager and its home.

use std::any::Any;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use ogg_core::checkpoint::ExtractProgress;
use ogg_core::home::{Home, Subdir};
use ogg_core::message::Message;
use ogg_core::names::{GroupName, NameCase};
use ogg_core::trail::TrailName;
use ogg_params::{AccessRule, Globals, Program};
use ogg_pump::{Site, TaskStep};

use super::Log;
use crate::commands::tasks;
use crate::error::Result;
use crate::group;
use crate::home_lock::HomeLock;

pub struct Port {
    pub home: Home,
    pub rules: Vec<AccessRule>,
    pub log: Arc<Log>,
}

impl Site for Port {
    fn log(&self, message: &Message) {
        self.log.write(message);
    }

    /// The first rule that fits decides. A pump gives no user, so a rule that allows one is no match.
    fn admits(&self, address: IpAddr) -> bool {
        let address = address.to_string();
        let fits = |rule: &&AccessRule| {
            rule.program.is_none_or(|program| program == Program::Collector)
                && rule.address.as_ref().is_none_or(|it| it.matches(&address, NameCase::Ignored))
                && rule.user.is_none()
                && rule.password.is_none()
        };
        self.rules.iter().find(fits).is_none_or(|rule| rule.allows)
    }

    fn output_folders(&self) -> Result<Vec<PathBuf>, String> {
        let globals = Globals::load(&self.home.globals()).map_err(|error| error.to_string())?;
        Ok([vec![self.home.subdir(Subdir::Trails)], globals.params.output_folders].concat())
    }

    fn run_task(&self, replicat: &GroupName, step: TaskStep) -> Result<bool, String> {
        tasks::step_for_peer(&self.home, replicat, step).map_err(|error| error.to_string())
    }

    fn reserve(&self, trail: &TrailName) -> Result<Option<Box<dyn Any>>, String> {
        let reserve = || -> Result<_> {
            let lock: Box<dyn Any> = Box::new(HomeLock::take(&self.home)?);
            let extracts = group::checkpoints::<ExtractProgress>(&self.home)?;
            let mut local = extracts.iter().flat_map(|extract| extract.progress.local_trails());

            Ok(local.all(|output| !output.name.is_same_trail(trail)).then_some(lock))
        };
        reserve().map_err(|error| error.to_string())
    }
}
