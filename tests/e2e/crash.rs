//! Bank transfers while the product's processes are killed at random. No transaction may be lost,
//! doubled or seen in part, and nothing may pile up. `KILLS` sets the length of a run.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fastrand::Rng;
use ogg_testkit::{
    Database, Engine, Home, PATIENCE, Process, assert_matches, holds_within, wait_for,
};

use crate::bank::{self, IMBALANCE};
use crate::fixtures::seed;

const KILLS: usize = 40;

/// In each half of a run the target must have been seen at this many points, or the kills met too
/// little work.
const STATES_SEEN: usize = 4;

/// Differs from one such point to the next, and takes no longer as the ledger grows.
const STATE: &str = "select sum(abs(balance) * (id + 1)) from account";

const MANAGER: &str = "AUTORESTART ER *, RETRIES 100000, WAITSECONDS 0
                       PURGEOLDEXTRACTS ./dirdat/*, USECHECKPOINTS";

/// What may come and go by chance. A group's memory follows the size of its last batch.
const SPARE_DESCRIPTORS: usize = 3;
const SPARE_MANAGER_BYTES: u64 = 4 << 20;
const SPARE_GROUP_BYTES: u64 = 64 << 20;

/// The file that Extract writes, and that of a checkpoint which is about to move.
const TRAIL_FILES_LEFT: usize = 2;

#[test]
fn postgres_to_postgres() {
    survive_kills("postgres", "postgres", 1);
}

#[test]
fn postgres_to_sqlite() {
    survive_kills("postgres", "sqlite", 1);
}

#[test]
fn sqlite_to_postgres() {
    survive_kills("sqlite", "postgres", 1);
}

#[test]
fn sqlite_to_sqlite() {
    survive_kills("sqlite", "sqlite", 1);
}

#[test]
fn mariadb_to_mariadb() {
    survive_kills("mariadb", "mariadb", 1);
}

#[test]
fn mariadb_to_postgres() {
    survive_kills("mariadb", "postgres", 1);
}

#[test]
#[ignore = "scripts/soak runs it"]
fn postgres_to_mariadb() {
    survive_kills("postgres", "mariadb", 1);
}

#[test]
#[ignore = "scripts/soak runs it"]
fn sqlite_to_mariadb() {
    survive_kills("sqlite", "mariadb", 1);
}

#[test]
#[ignore = "scripts/soak runs it"]
fn mariadb_to_sqlite() {
    survive_kills("mariadb", "sqlite", 1);
}

#[test]
fn through_the_pump() {
    survive_kills("postgres", "postgres", 2);
}

fn survive_kills(from: &str, to: &str, hosts: usize) {
    let [source, target] = [from, to].map(|name| Engine::named(name).start().database("bank"));
    let (source, target) = (&*source, &*target);
    bank::open_accounts(source, target);

    let homes = Vec::from_iter((0..hosts).map(|_| Home::empty().with_manager(MANAGER)));
    bank::replicate(&homes, source, target);

    let half = env::var("KILLS").map_or(KILLS, |it| it.parse().unwrap()).div_ceil(2);
    let (mut dice, mut kills) = (Rng::with_seed(seed()), 0);
    let began = Instant::now();
    let mut kill = |spared| {
        bank::trade_during(source, target, &mut dice, |dice| {
            kills += kill_at_random(&homes, target, half, spared, dice);
        });
    };

    // Manager lives through the second half, so that whatever it leaks for each kill adds up.
    kill("");
    let before = Vec::from_iter(homes.iter().map(Footprint::of));
    kill("mgr");

    for (home, before) in homes.iter().zip(before) {
        let mut after = Footprint::of(home);
        holds_within(PATIENCE, || {
            after = Footprint::of(home);
            after.is_within(&before)
        });
        assert!(after.is_within(&before), "from {before:#?} to {after:#?}");
    }
    let transfers = target.run("select count(*) from ledger");
    let time = began.elapsed();
    println!("{from} to {to} on {hosts} host(s): {kills} kills, {transfers} transfers, {time:.0?}");
}

fn kill_at_random(
    homes: &[Home],
    target: &dyn Database,
    wanted: usize,
    spared: &str,
    dice: &mut Rng,
) -> usize {
    let (mut last_news, mut reader) = (Instant::now(), target.session());
    let (mut kills, mut states) = (0, BTreeSet::new());

    while kills < wanted || states.len() < STATES_SEEN {
        assert!(last_news.elapsed() < PATIENCE * 2, "{kills} kills, and the target stands still");
        thread::sleep(Duration::from_millis(dice.u64(20..300)));
        let victims = homes.iter().flat_map(Home::processes).filter(|it| it.program != spared);

        if let Some(victim) = dice.choice(Vec::from_iter(victims)) {
            victim.kill();
            kills += 1;

            // Only Manager is started by hand. It must adopt the groups that run and restart the others.
            if victim.program == "mgr" {
                homes.iter().for_each(|home| _ = home.ggsci("START MANAGER"));
            }
        }
        assert_eq!(reader.run(IMBALANCE), "0", "part of a transaction after {kills} kills");

        if states.insert(reader.run(STATE)) {
            last_news = Instant::now();
        }
    }
    kills
}

/// What a home takes of its machine, once it has caught up.
#[derive(Debug)]
struct Footprint {
    /// For each program, the most that one of its processes has of descriptors and of memory.
    programs: Vec<(&'static str, usize, u64)>,
    /// All but the trail's files, and the reports, of which ten are kept for each program.
    files: Vec<String>,
    trail_files: usize,
}

impl Footprint {
    fn of(home: &Home) -> Self {
        wait_for("every group to run", || {
            let groups = home.ggsci("INFO ALL");
            !(groups.contains("ABENDED") || groups.contains("STARTING"))
        });
        home.ggsci("SEND MANAGER PURGEOLDEXTRACTS");

        let processes = home.processes();
        let descriptors =
            |it: &Process| fs::read_dir(format!("/proc/{}/fd", it.id)).unwrap().count();
        let programs = ["mgr", "extract", "replicat"].map(|program| {
            let own = processes.iter().filter(|process| process.program == program);
            let memory = own.clone().map(allocated_bytes).max().unwrap_or(0);
            (program, own.map(descriptors).max().unwrap_or(0), memory)
        });

        let folders = ["dirchk", "dirdat", "dirpcs", "dirtmp"];
        let files = folders.iter().flat_map(|folder| home.list(folder));
        let is_trail = |name: &String| name.len() == 11 && name[2..].parse::<u32>().is_ok();
        let (trail_files, files): (Vec<_>, _) = files.partition(is_trail);

        Self { programs: programs.into(), files, trail_files: trail_files.len() }
    }

    fn is_within(&self, before: &Self) -> bool {
        let mut programs = self.programs.iter().zip(&before.programs);

        self.files.len() <= before.files.len()
            && self.trail_files <= TRAIL_FILES_LEFT
            && programs.all(|(&(program, descriptors, memory), then)| {
                let spare = if program == "mgr" { SPARE_MANAGER_BYTES } else { SPARE_GROUP_BYTES };
                descriptors <= then.1 + SPARE_DESCRIPTORS && memory <= then.2 + spare
            })
    }
}

/// Without the pages of the program itself, which come in as more of its code is run.
fn allocated_bytes(process: &Process) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id)).unwrap();
    assert_matches(r"RssAnon:\s+(\d+) kB", &status).parse::<u64>().unwrap() << 10
}
