//! One thing goes wrong under running groups. They go on, or stop and say why, and every row arrives
//! once.

use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use ogg_core::time::Timestamp;
use ogg_testkit::{
    Database, ExtractGroup, Home, Mysql, Postgres, Proxy, ReplicatGroup, Scratch, Sqlite,
    assert_matches, assert_same, catch_up, prepare, wait_for,
};

use super::copy_folder;
use super::disk::{Disk, Loss};
use super::seam::Seam;
use crate::bank::{self, IMBALANCE};
use crate::files::RESTARTS;
use crate::fixtures::{TABLES, pair, seed, start_and_abend, write};

const YEAR_SECONDS: i64 = 365 * 86_400;

#[test]
fn either_host_loses_power_in_the_middle_of_trading() {
    let (seam, server) = (Seam::new(), Postgres::start());
    let (source, target) = (server.create("source"), server.create("target"));
    bank::open_accounts(&source, &target);

    let manager = "AUTOSTART ER *\nPURGEOLDEXTRACTS ./dirdat/*, USECHECKPOINTS";
    let homes = [(); 2].map(|()| seam.home(&format!("{manager}\n{RESTARTS}")));
    let mut disks = homes.each_ref().map(|home| Disk::of(home.path()));
    bank::replicate(&homes, &source, &target);

    bank::trade_during(&source, &target, &mut Rng::with_seed(seed()), |dice| {
        let mut reader = target.session();

        for cut in 0..env::var("POWER_CUTS").map_or(4, |it| it.parse().unwrap()) {
            let (host, ledger) = (cut % 2, "select count(*) from ledger");
            let rows = reader.run(ledger);
            wait_for("the target to move", || reader.run(ledger) != rows);
            homes[host].ggsci("SEND MANAGER PURGEOLDEXTRACTS");
            thread::sleep(Duration::from_millis(dice.u64(..300)));

            let frozen = seam.freeze();
            while let Some(process) = homes[host].processes().pop() {
                process.kill();
            }
            for step in seam.steps() {
                disks.iter_mut().for_each(|disk| disk.take(&step));
            }
            seam.clear_journal();
            disks[host].cut_power(Loss::Some(dice.u64(..)));
            drop(frozen);

            assert_eq!(reader.run(IMBALANCE), "0");
            homes[host].ggsci("START MANAGER");
        }
    });
}

#[test]
fn the_disk_of_either_host_fills_up() {
    let (seam, (source, target)) = (Seam::new(), pair());
    let homes = [(); 2].map(|()| seam.home(""));
    let [near, far] = &homes;
    let write_much = || source.run("insert into log values (repeat('x', 20000))");
    bank::replicate(&homes, &source, &target);

    // The pump waits. A Replicat that cannot save its checkpoint stops.
    seam.fill_disk(far);
    write_much();
    near.shows("INFO EXTRACT pmp1", "No space left");
    seam.mend_disk();

    wait_for("the row to arrive", || {
        far.try_ggsci("START rep1");
        target.run("select count(*) from log") == "1"
    });

    seam.fill_disk(near);
    write_much();
    near.abends("ext1");
    assert_matches("No space left.*Free some space", &near.ggsci_fails("START ext1"));
    seam.mend_disk();

    near.ggsci("STOP ER *\nSTART ER *");
    far.ggsci("STOP ER *\nSTART ER *");
    far.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn the_clock_steps_forward_and_back() {
    let (seam, (source, target)) = (Seam::new(), pair());
    let manager = format!("{RESTARTS}\nPURGEOLDEXTRACTS ./dirdat/*, MINKEEPDAYS 1");
    let homes = [(); 2].map(|()| seam.home(&manager));
    let [near, far] = &homes;
    bank::replicate(&homes, &source, &target);

    for (id, years) in (1..).zip([1, -1, 0]) {
        seam.step_clock(years * YEAR_SECONDS);
        write(&source, id);
        far.catch_up(&source, &target);

        // To a clock that is ahead, the files that Replicat has yet to read look old.
        far.ggsci("STOP rep1");
        write(&source, -id);
        near.ggsci("SEND EXTRACT pmp1, ROLLOVER");
        far.ggsci("SEND MANAGER PURGEOLDEXTRACTS\nSTART rep1");

        near.processes().iter().filter(|it| it.program == "extract").for_each(|it| it.kill());
        catch_up(&source, &target);
        near.ggsci("INFO ALL");
        far.ggsci("INFO rep1, DETAIL\nLAG rep1\nSTATS rep1");
    }
    assert_same(&source, &target);

    let log = far.log();
    let years = log.lines().filter_map(|line| line.get(..4)?.parse::<u32>().ok());
    assert!(years.clone().min() < years.max(), "the programs saw no step");
}

/// The proxy still acknowledges packets, so to the groups this is a server that hangs.
#[test]
fn both_connections_go_silent() {
    let (source, target) = pair();
    let (proxy, home) = (Proxy::to(source.server().port()), Home::start());
    ExtractGroup { login: source.url_through(&proxy), ..ExtractGroup::of(&source) }.add(&home);
    ReplicatGroup { login: target.url_through(&proxy), ..ReplicatGroup::of(&source, &target) }
        .add(&home);
    home.ggsci("START ER *");

    for (id, ending) in (1..).zip(["resumed", "cut", "stopped"]) {
        write(&source, id);
        proxy.stall();
        write(&source, -id);
        assert_matches("RUNNING +EXT1.*RUNNING +REP1", &home.ggsci("INFO ALL"));

        match ending {
            "cut" => proxy.cut(),
            "stopped" => _ = home.ggsci("STOP ER *!"),
            _ => {}
        }
        proxy.resume();
        wait_for("the groups to start", || home.try_ggsci("START ER *").succeeded());
        home.catch_up(&source, &target);
    }
    assert_same(&source, &target);
}

#[test]
fn servers_that_hang_are_shown_and_hold_up_no_stop() {
    let (source, target) = pair();
    let (proxy, home) = (Proxy::to(source.server().port()), Home::start());
    let login = source.url_through(&proxy);

    // Replicat has its work from an Extract that still hears its source.
    ExtractGroup::of(&source).add(&home);
    ExtractGroup { name: "ext2", trail: "eb", login, ..ExtractGroup::of(&source) }.add(&home);
    ReplicatGroup { login: target.url_through(&proxy), ..ReplicatGroup::of(&source, &target) }
        .add(&home);
    home.ggsci("START ER *");
    home.catch_up(&source, &target);

    proxy.stall();
    write(&source, 1);

    for group in ["ext2", "rep1"] {
        let silence = format!("127.0.0.1:{} has not answered", proxy.port());
        home.shows(&format!("INFO {group}"), &silence);
        home.logs(&format!("WARNING +OGG-70020[^\n]*{group}.prm[^\n]*{silence}"));
    }
    assert!(!home.ggsci("INFO ext1").contains("has not answered"));

    home.ggsci("STOP ER *");
    assert_matches("STOPPED +EXT2.*STOPPED +REP1", &home.ggsci("INFO ALL"));

    proxy.resume();
    wait_for("the groups to start", || home.try_ggsci("START ER *").succeeded());
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn scheduled_reports_go_on_after_a_clock_that_was_far_ahead_is_put_right() {
    let (seam, source, target) = (Seam::new(), Sqlite::create("source"), Sqlite::create("target"));
    prepare(&[&source, &target], TABLES);

    let home = seam.home("");
    let at = Timestamp(Timestamp::now().0 + 3_600_000_000).local().format("%H:%M");
    let maps = format!("REPORTROLLOVER AT {at}\nREPORTCOUNT EVERY 1 SECONDS\nMAP *.*, TARGET *.*;");

    ExtractGroup::of(&source).add(&home);
    ReplicatGroup { maps, ..ReplicatGroup::of(&source, &target) }.add(&home);
    home.ggsci("START ER *");

    let is_aged = |age: u32| !home.read(&format!("dirrpt/REP1{age}.rpt")).is_empty();
    let counts = || home.read("dirrpt/REP1.rpt").matches("records processed").count();
    wait_for("the schedule to begin", || counts() > 0);

    seam.step_clock(YEAR_SECONDS);
    wait_for("a new report", || is_aged(0));

    seam.step_clock(0);
    let before = counts();
    wait_for("the clock to be read again", || counts() > before + 1);

    seam.step_clock(2 * 86_400);
    wait_for("another new report", || is_aged(1));
}

#[test]
fn mariadb_crashes_and_its_replies_are_lost() {
    let server = Mysql::start();
    let (source, target) = (server.create("source"), server.create("target"));
    prepare(&[&source, &target], TABLES);

    let (proxy, home) = (Proxy::to(server.port()), Home::start());
    ExtractGroup::of(&source).add(&home);
    ReplicatGroup { login: target.url_through(&proxy), ..ReplicatGroup::of(&source, &target) }
        .add(&home);
    home.ggsci("START ER *");

    home.catch_up(&source, &target);

    // The server holds Replicat's COMMIT back, and finishes it after the line is cut. The row lock
    // keeps Replicat from getting that far until the source's own commit is through.
    let mut application = target.session();
    application.run("begin; select 1 from item where id = 1 for update");
    write(&source, 1);
    target.run("set global binlog_commit_wait_usec = 2000000, global binlog_commit_wait_count = 9");
    application.run("rollback");

    target.shows("select count(*) from information_schema.processlist where info = 'commit'", "1");
    proxy.cut();
    target.run("set global binlog_commit_wait_count = 0");
    home.catch_up(&source, &target);

    write(&source, 2);
    server.crash();
    server.start_again();
    home.catch_up(&source, &target);
    assert_same(&source, &target);
    assert_eq!(home.errors(), "");
}

#[test]
fn the_target_is_restored_from_older_and_older_backups() {
    let [source, target] = [(); 2].map(|()| Postgres::start().create("db"));
    let (server, home) = (target.server(), Home::empty());
    let home = home.with_manager("PURGEOLDEXTRACTS ./dirdat/*, USECHECKPOINTS");
    prepare(&[&source, &target], TABLES);
    home.add_groups(&source, &target);

    let offline = |from: &std::path::Path, to: &std::path::Path| {
        server.stop();
        copy_folder(from, to);
        server.start_again();
    };
    let back_up = || {
        let backup = Scratch::new();
        offline(server.data_folder(), backup.path());
        backup
    };
    let before_the_group = back_up();

    home.ggsci("START ER *");
    write(&source, 1);
    home.ggsci("WAIT rep1");
    let after_one_row = back_up();

    // The trail still has all that the backup lacks.
    write(&source, 2);
    home.ggsci("SEND EXTRACT ext1, ROLLOVER\nWAIT rep1");
    offline(after_one_row.path(), server.data_folder());
    home.catch_up(&source, &target);
    assert_same(&source, &target);

    home.ggsci("STOP rep1\nSEND MANAGER PURGEOLDEXTRACTS");
    offline(after_one_row.path(), server.data_folder());
    assert_matches("ea000000000", &start_and_abend(&home, "rep1"));
    assert_eq!(target.run("select id from item"), "1");

    offline(before_the_group.path(), server.data_folder());
    assert_matches(
        "no checkpoint for REP1, though the group has run",
        &home.ggsci_fails("START rep1"),
    );
    assert_eq!(target.run("select id from item"), "");
}
