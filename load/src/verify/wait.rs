//! WAIT, and the patience of whatever else waits for a stream.
//!
//! A source's idea of its own position can trail a commit that has returned. So we commit a marker,
//! which comes after all such commits, and wait until a crash of the target could not take it back.
//! Where Extract learns of a change of schema only later than its commit, further markers follow.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use ogg_core::checkpoint::{Checkpoint, ReplicatProgress};
use ogg_core::home::Home;
use ogg_core::names::{GroupName, TableName};
use ogg_core::position::Csn;
use ogg_core::process::{Activity, PATIENCE};

use super::error::VerifyError;
use super::outcome::Waited;
use crate::copy::is_reloading_by_itself;
use crate::job::Job;
use crate::placing::{live, mark};
use crate::stream::{Stream, require_running};
use crate::{Error, Replication, Result, Stage};

const LOOK_INTERVAL: Duration = Duration::from_millis(20);

/// Between markers, each of which may make Extract read the catalog.
const MARKER_INTERVAL: Duration = Duration::from_millis(200);

/// Returns when the target durably holds all that the source had committed before the call.
/// `go_on` ends the wait by failing.
pub fn wait<E: From<Error>>(
    home: &Home,
    replicat: &GroupName,
    timeout: Duration,
    mut go_on: impl FnMut() -> Result<(), E>,
) -> Result<Waited, E> {
    let stream = Stream::read(home, replicat)?;
    let mut patience = Patience::new(home, &stream, timeout);
    let mut marked = None;

    loop {
        go_on()?;

        // A load starts the groups itself, and makes Replicat pass over any marker before its end.
        if is_load_under_way(home, replicat)? {
            patience.check_time()?;
            marked = None;
        } else {
            patience.check()?;
            require_running::<ReplicatProgress>(home, replicat)?;
            let mark = || {
                patience.look_for_unsettled()?;
                mark(home, &stream, || patience.check())
            };
            let csn = *marked.insert(marked.map_or_else(mark, Ok)?);

            // A change of schema before the marker may have left a table to be reloaded.
            if has_applied(home, &stream, csn) && !is_load_under_way(home, replicat)? {
                if patience.unsettled_table().is_none() {
                    let took = patience.began.elapsed();
                    return Ok(Waited { replicat: replicat.clone(), csn, took });
                }
                marked = None;
                thread::sleep(MARKER_INTERVAL);
            }
        }
        thread::sleep(LOOK_INTERVAL);
    }
}

/// An error if it is unfinished, and has stopped.
pub fn is_load_under_way(home: &Home, replicat: &GroupName) -> Result<bool> {
    let is_open = || -> Result<bool> {
        let job = Job::load(home, replicat)?;
        Ok(job.is_some_and(|it| it.task.is_resumed() && it.ending.is_none()))
    };

    // Asked first, as a load's tables are recorded as done before it is.
    if is_open()? {
        return Ok(true);
    }
    if !is_loading(home, replicat)? {
        return Ok(false);
    }
    // A reload may have begun by itself since, and even have ended.
    match is_reloading_by_itself(home, replicat)? || is_open()? || !is_loading(home, replicat)? {
        true => Ok(true),
        false => Err(VerifyError::LoadDown(replicat.clone()).into()),
    }
}

fn has_applied(home: &Home, stream: &Stream, csn: Csn) -> bool {
    let applied = live(home, &stream.replicat).and_then(|live| live.durable?.applied);

    applied.is_some_and(|(lineage, applied)| {
        applied > csn && stream.lineage.is_none_or(|newest| newest == lineage)
    })
}

/// Whether some table of the Replicat has yet to get its rows.
fn is_loading(home: &Home, replicat: &GroupName) -> Result<bool> {
    let replication = Replication::of_replicat(home, replicat)?;
    let progress = Checkpoint::<ReplicatProgress>::load(home, replicat)?.map(|it| it.progress);

    Ok(replication.is_some_and(|it| matches!(it.stage, Stage::SettingUp | Stage::Loading))
        || progress.is_some_and(|it| it.awaits_load.is_some() || it.passed_over().next().is_some()))
}

/// Ends a wait when its time is up, or as soon as a group before the Replicat is down.
pub struct Patience<'a> {
    home: &'a Home,
    stream: &'a Stream,
    timeout: Duration,
    began: Instant,
    looked: Option<Instant>,
    /// The tables whose changes of schema the last marker may have overtaken.
    unsettled: Option<BTreeSet<TableName>>,
}

impl<'a> Patience<'a> {
    pub fn new(home: &'a Home, stream: &'a Stream, timeout: Duration) -> Self {
        Self { home, stream, timeout, began: Instant::now(), looked: None, unsettled: None }
    }

    /// Cheap enough to call for each transaction of a trail.
    pub fn check(&mut self) -> Result<()> {
        if self.looked.is_some_and(|looked| looked.elapsed() < PATIENCE) {
            return Ok(());
        }
        self.looked = Some(Instant::now());
        self.stream.require_upstream(self.home)?;
        self.check_time()
    }

    /// Only those of the first look count, so a source that is always migrating cannot prolong the wait.
    fn look_for_unsettled(&mut self) -> Result<()> {
        let Self { home, stream, unsettled, .. } = self;

        if stream.extract_params.ddl.is_asked_for() {
            let memo_file = stream.extract().ok().map(|extract| home.memo(&extract.name));
            let mut found = ogg_connectors::cutover(&stream.source)?
                .unsettled(stream.selection(), memo_file.as_deref())?;

            found.retain(|table| unsettled.as_ref().is_none_or(|earlier| earlier.contains(table)));
            *unsettled = Some(found);
        }
        Ok(())
    }

    fn unsettled_table(&self) -> Option<&TableName> {
        self.unsettled.as_ref()?.first()
    }

    fn check_time(&self) -> Result<()> {
        if self.began.elapsed() <= self.timeout {
            return Ok(());
        }
        let (replicat, timeout) = (self.stream.replicat.clone(), self.timeout);
        let groups = self.stream.upstream.iter().chain([&replicat]);
        let doing = groups.filter_map(|group| match live(self.home, group)?.activity {
            Activity::Reconnecting(cause) => {
                Some(format!(" {group} is trying to reconnect. {cause}"))
            }
            _ => None,
        });
        let table = self.unsettled_table().map(|table| {
            format!(
                " Table {table} is not yet captured as it is now, and Extract's report says why."
            )
        });
        Err(VerifyError::TimedOut { doing: doing.chain(table).collect(), replicat, timeout }.into())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::io::Write;

    use nix::sys::stat::Mode;
    use ogg_core::checkpoint::LoadingTable;

    use super::*;
    use crate::job::{Ending, Task};

    /// The job's file is a pipe at first, so the reload begins exactly after the first look at it.
    #[test]
    fn a_reload_that_begins_between_two_looks_is_not_taken_for_one_that_is_down() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("dirchk")).unwrap();
        let (home, replicat) = (Home::at(folder.path()).unwrap(), "rep1".parse().unwrap());

        let mut progress = ReplicatProgress::new("./dirdat/ea".parse().unwrap(), None);
        progress.loading.push(LoadingTable { table: TableName::new("s", "t"), through: None });
        Checkpoint::new(GroupName::clone(&replicat), progress).save(&home).unwrap();

        let (path, reload) = (home.job(&replicat), Job::new(Task::Load));
        Job { ending: Some(Ending::Stopped), ..reload.clone() }.save(&home, &replicat).unwrap();
        assert!(is_load_under_way(&home, &replicat).is_err());

        let ended = fs::read(&path).unwrap();
        fs::remove_file(&path).unwrap();
        nix::unistd::mkfifo(&path, Mode::S_IRWXU).unwrap();

        thread::scope(|scope| {
            scope.spawn(|| {
                let mut first_look = File::options().write(true).open(&path).unwrap();
                reload.save(&home, &replicat).unwrap();
                first_look.write_all(&ended).unwrap();
            });
            assert!(is_load_under_way(&home, &replicat).unwrap());
        });
    }
}
