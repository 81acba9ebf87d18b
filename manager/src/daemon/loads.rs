//! Resuming a load that was killed, or that the host's end cut short.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use ogg_core::message::{Code, Message};
use ogg_core::names::GroupName;
use ogg_load::job;

use super::Manager;
use crate::error::Result;
use crate::program::ProcessHandle;

/// A load that dies as it starts is tried no more often than this.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

impl Manager {
    /// Looks after the Replicat's job until it has an outcome. Two watchers do no harm.
    pub fn watch_job(self: &Arc<Self>, replicat: GroupName) {
        let manager = Arc::clone(self);

        thread::spawn(move || {
            if let Err(error) = manager.keep_going(&replicat) {
                let text =
                    format!("Manager cannot resume the load of REPLICAT {replicat}. {error}");
                manager.log.write(&Message::error(Code::SUPERVISION_FAILED, text));
            }
        });
    }

    fn keep_going(&self, replicat: &GroupName) -> Result<()> {
        while crate::job::resume(&self.home, replicat)? {
            let began = Instant::now();

            if let Some(pid) = job::running_process(&self.home, replicat)?
                && let Ok(process) = ProcessHandle::open(pid)
            {
                while !process.has_ended_within(Duration::MAX) {}
            }
            thread::sleep(SHORTEST_LIFE.saturating_sub(began.elapsed()));
        }
        Ok(())
    }
}
