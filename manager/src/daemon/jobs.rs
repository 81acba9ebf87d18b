//! What Manager does by the clock. Each job has a thread, so a slow source delays no other.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{slice, thread};

use nix::sys::statvfs::statvfs;
use ogg_core::checkpoint::{Checkpoint, ExtractProgress, ReplicatProgress, TrailKind};
use ogg_core::files::OnFile;
use ogg_core::message::{Code, Message};
use ogg_core::names::{Group, GroupKind};
use ogg_core::process::StartOptions;
use ogg_core::time::Timestamp;
use ogg_core::trail::TrailName;
use ogg_params::PurgeRule;

use super::tombstones::Purged;
use super::{Manager, loads, reports};
use crate::error::Result;
use crate::registry::Registry;
use crate::{Fate, FileRun, Outcome, PurgeReport, PurgeTask, group, hold, source_log};

/// By then, a process that the Manager before launched as it died has shown itself.
const SECOND_LOOK: Duration = Duration::from_secs(1);

/// A trail's disk is low when less than both of these is free.
const LOW_DISK_PERCENT: u64 = 10;
const LOW_DISK_BYTES: u64 = 20_000_000_000;

/// Takes over the home's groups, and sets the jobs going.
pub fn begin(manager: &Arc<Manager>) {
    let params = &manager.params;

    if params.boot_delay.is_zero() {
        manager.take_over();
    } else {
        let manager = Arc::clone(manager);
        thread::spawn(move || {
            thread::sleep(manager.params.boot_delay);
            manager.take_over();
        });
    }

    manager.every(SECOND_LOOK, params.check_interval, Manager::look_after_all);
    manager.every(SECOND_LOOK, params.check_interval, |manager| manager.check_sources());
    manager.every(SECOND_LOOK, params.check_interval, |manager| manager.check_disks());
    manager.every(Duration::ZERO, loads::LOOK_INTERVAL, |manager| manager.start_wanted_loads());

    let purged = Purged::default();
    manager.every(SECOND_LOOK, params.check_interval, move |manager| {
        manager.purge_tombstones(&purged);
        Ok(())
    });

    for (interval, say) in reports::schedule(params) {
        if let Some(interval) = interval {
            manager.every(interval, interval, move |manager| manager.report(say));
        }
    }
    manager.schedule_purges();
}

impl Manager {
    /// Gives each rule a thread, which ends once the rules have been read again.
    pub fn schedule_purges(self: &Arc<Self>) {
        let rules = self.rules();

        for rule in rules.purge_rules.clone() {
            let (manager, rules) = (Arc::clone(self), Arc::clone(&rules));

            thread::spawn(move || {
                thread::sleep(rules.boot_delay + rule.frequency.min(rules.check_interval));

                while Arc::ptr_eq(&rules, &manager.rules()) {
                    if let Err(error) = manager.purge(slice::from_ref(&rule)) {
                        manager.log.write(&Message::error(Code::SUPERVISION_FAILED, error));
                    }
                    thread::sleep(rule.frequency);
                }
            });
        }
    }

    fn every(
        self: &Arc<Self>,
        first: Duration,
        interval: Duration,
        job: impl Fn(&Arc<Self>) -> Result<()> + Send + 'static,
    ) {
        let manager = Arc::clone(self);

        thread::spawn(move || {
            thread::sleep(manager.params.boot_delay + first);
            loop {
                if let Err(error) = job(&manager) {
                    manager.log.write(&Message::error(Code::SUPERVISION_FAILED, error));
                }
                thread::sleep(interval);
            }
        });
    }

    fn take_over(self: &Arc<Self>) {
        // If the groups cannot be listed, the first round of `look_after_all` says so.
        for group in self.home.groups().unwrap_or_default() {
            let result = match self.params.autostarts(&group)
                && !self.awaits_load(&group)
                && !group::is_task(&self.home, &group)
            {
                true if hold::is_for_trial(&self.home, &group.name) => {
                    let text = format!(
                        "AUTOSTART passes over {group}, as its last START had options that have \
                         not taken effect. Give that START again."
                    );
                    self.log.write(&Message::warning(Code::GROUP_DOWN, text));
                    self.look_after(&group)
                }
                true => self.launch_unless_running(&group, StartOptions::default()).map(drop),
                false => self.look_after(&group),
            };
            self.report_failure(&group, result);

            if self.home.job(&group.name).exists() {
                self.watch_job(group.name);
            }
        }
    }

    /// Its load starts it.
    fn awaits_load(&self, group: &Group) -> bool {
        group::checkpoint::<ReplicatProgress>(&self.home, &group.name)
            .is_ok_and(|checkpoint| checkpoint.progress.awaits_load.is_some())
    }

    fn look_after_all(self: &Arc<Self>) -> Result<()> {
        for group in self.home.groups()? {
            self.report_failure(&group, self.look_after(&group));
        }
        Ok(())
    }

    /// The checkpoints that can be read. `look_after_all` reports the others.
    fn extracts(&self) -> Result<impl Iterator<Item = Checkpoint<ExtractProgress>>> {
        let extracts =
            self.home.groups()?.into_iter().filter(|group| group.kind == GroupKind::Extract);
        Ok(extracts.filter_map(|group| group::checkpoint(&self.home, &group.name).ok()))
    }

    fn check_sources(&self) -> Result<()> {
        let home = &self.home;

        for checkpoint in self.extracts()? {
            let process = group::running_process(home, &checkpoint.identity())?;
            let retention = match process {
                Some(_) => {
                    checkpoint.progress.log().and_then(|log| log.retention.clone()).map(Some)
                }
                None => source_log::ask(home, &checkpoint).ok(),
            };
            let concern = retention.and_then(|known| {
                source_log::concern_of(&checkpoint, known.as_ref(), process.is_some())
            });
            concern.iter().for_each(|warning| self.log.write(warning));
        }

        let Some(registry) = Registry::load(home)? else { return Ok(()) };

        for (name, entry) in &registry.entries {
            // One that is new is about to get its ADD EXTRACT.
            if Timestamp::now().since(entry.kept_since) > self.params.check_interval
                && !home.checkpoint(&group::identity::<ExtractProgress>(name)).exists()
                && let Some(warning) = source_log::left_behind(&registry, name)
            {
                self.log.write(&warning);
            }
        }
        Ok(())
    }

    fn check_disks(&self) -> Result<()> {
        let trails = self.extracts()?.flat_map(|checkpoint| checkpoint.progress.trails);
        let local = trails.filter(|trail| trail.kind == TrailKind::Local).map(|trail| trail.name);
        let received = self.receiver.inflows().into_iter().map(|inflow| inflow.trail);
        let folders: BTreeSet<_> = local.chain(received).map(|it| it.folder().to_owned()).collect();

        for folder in folders {
            let disk = statvfs(&folder).on_file("examine the disk of", &folder)?;
            let [free, size] = [disk.blocks_available(), disk.blocks()]
                .map(|blocks| blocks * disk.fragment_size());

            low_disk(&folder, free, size).iter().for_each(|warning| self.log.write(warning));
        }
        Ok(())
    }

    pub fn purge_by(&self, task: &PurgeTask, remove: bool) -> Result<PurgeReport> {
        let due = [task.rule()?];
        if remove { self.purge(&due) } else { self.purger.explain(&self.rules_with(&due), &due) }
    }

    /// A rule that is there twice keeps no more than once.
    fn rules_with(&self, due: &[PurgeRule]) -> Vec<PurgeRule> {
        [&self.rules().purge_rules, due].concat()
    }

    /// Runs the rules in `due`, and logs what they did.
    pub fn purge(&self, due: &[PurgeRule]) -> Result<PurgeReport> {
        let report = self
            .purger
            .run(&self.rules_with(due), due, &|trail, run| self.log.write(&purged(trail, run)))?;

        for trail in &report.trails {
            if let Outcome::Error(error) = &trail.outcome {
                let text = format!("Trail {} cannot be purged. {error}", trail.subject);
                self.log.write(&Message::error(Code::PURGE_FAILED, text));
            }
        }
        Ok(report)
    }
}

fn low_disk(folder: &Path, free: u64, size: u64) -> Option<Message> {
    let text = format!(
        "The disk of {} has {} MB free, of {} MB. Extract abends when it is full. Free some space; \
         SEND MANAGER GETPURGEOLDEXTRACTS shows what keeps the trail files.",
        folder.display(),
        free / 1_000_000,
        size / 1_000_000,
    );
    (free < LOW_DISK_BYTES.min(size / 100 * LOW_DISK_PERCENT))
        .then(|| Message::warning(Code::TRAIL_DISK_LOW, text))
}

fn purged(trail: &TrailName, run: &FileRun) -> Message {
    let [first, last] = [run.first, run.last].map(|seqno| trail.file(seqno).display().to_string());
    let files =
        if run.files == 1 { format!("file {first}") } else { format!("files {first} to {last}") };

    let text = match &run.fate {
        Fate::Archived(folder) => {
            format!("Purged old extract {files}, with a copy in {}.", folder.display())
        }
        _ => format!("Purged old extract {files}."),
    };
    Message::info(Code::TRAIL_FILE_PURGED, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_is_low_by_its_share_unless_much_is_free() {
        const GB: u64 = 1_000_000_000;
        let is_low = |(free, size)| low_disk(Path::new("dirdat"), free * GB, size * GB).is_some();

        assert_eq!(
            [(4, 50), (6, 50), (19, 4000), (100, 4000)].map(is_low),
            [true, false, true, false]
        );
    }
}
