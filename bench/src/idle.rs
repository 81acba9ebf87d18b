//! What Manager, an Extract and a Replicat cost together while nothing changes.

use std::thread;
use std::time::Duration;

use ogg_testkit::{Engine, Home, Process, prepare};

use crate::measure::{Size, megabytes};

const SECONDS: u64 = 60;

pub fn cost(engine: &str, size: Size) -> String {
    let [source, target] = [(); 2].map(|()| Engine::named(engine).start().database("db"));
    let (source, target) = (&*source, &*target);
    prepare(&[source, target], "");

    let home = Home::replicating(source, target);
    home.catch_up(source, target);

    let processes = ["mgr", "extract", "replicat"].map(|program| home.process(program));
    let cpu_time = || processes.iter().map(Process::cpu_time).sum::<Duration>();

    let (before, watched) = (cpu_time(), Duration::from_secs(size.of(SECONDS)));
    thread::sleep(watched);
    let share = (cpu_time() - before).div_duration_f64(watched);
    let memory = megabytes(processes.iter().map(Process::resident_bytes).sum());

    // Stuck processes would be cheap too.
    home.catch_up(source, target);
    format!("{:.2}% of a core, {memory}", share * 100.0)
}
