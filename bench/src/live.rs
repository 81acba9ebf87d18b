//! Replication that keeps up with a running application, first by a subscription and then by OpenGG.

use std::thread;
use std::time::{Duration, Instant};

use ogg_testkit::{
    Database, Home, PATIENCE, PostgresDatabase, assert_matches, assert_same, catch_up, execute,
    prepare,
};

use crate::measure::{
    Size, commit_marker, has_marker, milliseconds, peak_memory, percentile, time, wait_until,
};
use crate::native::{self, Subscription};

const PINGS: u64 = 1000;
const PGBENCH_SECONDS: u64 = 30;

/// Runs `measure` on a new pair of servers for each side. Its last argument tells of failures.
fn side_by_side(
    fill: impl Fn(&PostgresDatabase),
    measure: impl Fn(&PostgresDatabase, &PostgresDatabase, &dyn Fn() -> String) -> String,
) -> String {
    let filled = |()| {
        let database = native::database();
        fill(&database);
        native::settle(&database);
        database
    };
    let checked =
        |source: &PostgresDatabase, target: &PostgresDatabase, errors: &dyn Fn() -> String| {
            catch_up(source, target);
            let figures = measure(source, target, errors);
            assert_same(source, target);
            figures
        };

    let native = {
        let [source, target] = [(); 2].map(filled);
        let subscription = Subscription::create(&source, &source.url(), &target);
        subscription.start();
        checked(&source, &target, &|| subscription.errors())
    };

    let [source, target] = [(); 2].map(filled);
    let home = Home::replicating(&source, &target);
    let own = checked(&source, &target, &|| home.errors());

    format!("OpenGG {own}, {}; native {native}", peak_memory(&home))
}

/// From the return of a single-row commit until the target shows the row.
pub fn latency(size: Size) -> String {
    let fill = |side: &PostgresDatabase| prepare(&[side], "create table ping (n int primary key)");

    side_by_side(fill, |source, target, errors| {
        let (mut writer, mut poller) = (source.session(), target.session());

        let ping = |n| {
            // Uneven gaps, so that the pings do not fall in step with a timer.
            thread::sleep(Duration::from_millis(2 + n % 7));
            writer.run(&format!("insert into ping values ({n})"));

            let committed = Instant::now();
            while poller.run(&format!("select count(*) from ping where n = {n}")) != "1" {
                assert!(committed.elapsed() < PATIENCE, "a row has not arrived. {}", errors());
                thread::sleep(Duration::from_micros(100));
            }
            committed.elapsed()
        };

        let mut delays = Vec::from_iter((0..size.of(PINGS)).map(ping));
        let [median, tail] = [50, 99].map(|rank| milliseconds(percentile(&mut delays, rank)));
        format!("p50 {median}, p99 {tail}")
    })
}

/// What the application achieves while it is replicated, and how far behind the target then is.
pub fn pgbench(size: Size) -> String {
    let seconds = size.of(PGBENCH_SECONDS);
    let run = |database: &PostgresDatabase, options: &str| {
        let mut command = database.server().installation().client("pgbench");
        command.env("PGOPTIONS", "-c synchronous_commit=off");
        command.args(options.split(' ')).arg(database.url());
        execute(command, "", Duration::from_secs(seconds) + PATIENCE).expect_success("pgbench")
    };
    let fill = |database: &PostgresDatabase| {
        run(database, "--initialize --quiet --scale=10");
        prepare(&[database], "");
    };

    side_by_side(fill, |source, target, errors| {
        let options = format!("--no-vacuum --protocol=prepared --client=4 --time={seconds}");
        let (mut poller, report) = (target.session(), run(source, &options));

        commit_marker(source);
        let behind = time(|| wait_until(|| has_marker(&mut *poller), errors));
        format!("{} tps, {} behind", assert_matches(r"tps = (\d+)", &report), milliseconds(behind))
    })
}
