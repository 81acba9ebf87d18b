//! The pump: whatever happens on the way, a remote trail holds its source's transactions, each once.

use std::fs;

use ogg_core::trail::Storage;
use ogg_core::wallet::KeyName;
use ogg_testkit::{
    Database, ExtractGroup, Home, Proxy, PumpGroup, ReplicatGroup, Sqlite, assert_matches,
    assert_same, prepare, wait_for,
};

use crate::pump_trails::{Feeder, Transaction, assert_holds, transactions, wallet};

/// Two homes, with PMP1 added from the trail `ea` of the first to `ra` of the second.
fn pair() -> (Home, Home) {
    let (near, far) = (Home::start(), Home::start());
    PumpGroup::to(&near.pair_with(&far, far.port())).add(&near);
    (near, far)
}

/// Both homes run, with EXT1, PMP1 and REP1 between two databases.
fn replicating() -> (Home, Home, [Sqlite; 2]) {
    let ((near, far), [source, target]) = (pair(), ["source", "target"].map(Sqlite::create));
    prepare(&[&source, &target], "create table item (n int)");

    ExtractGroup::of(&source).add(&near);
    ReplicatGroup { trail: "ra", ..ReplicatGroup::of(&source, &target) }.add(&far);
    [&near, &far].iter().for_each(|home| drop(home.ggsci("START ER *")));
    (near, far, [source, target])
}

#[test]
fn connections_that_are_cut_at_random_bytes_leave_the_same_transactions_in_every_trail() {
    const CUTS: usize = 40;
    let (near, far) = (Home::start(), Home::start());
    let proxy = Proxy::to(far.port());
    let host = near.pair_with(&far, proxy.port());

    let parameters = format!(
        "RMTHOST {host}\nRMTTRAIL ./dirdat/ra\nTABLE s.*;
         RMTHOST {host}, COMPRESS\nRMTTRAIL ./dirdat/rb\nTABLE s.*;
         EXTTRAIL ./dirdat/eb\nTABLE s.*;"
    );
    PumpGroup { parameters, megabytes: 1, ..PumpGroup::to(&host) }.add(&near);
    let (mut feeder, mut dice) = (Feeder::new(&near), fastrand::Rng::with_seed(4));

    for cut in 0..CUTS {
        // Each cut meets a new run, whose pause before it connects again is short.
        let bytes = if cut % 4 == 0 { dice.usize(..4000) } else { dice.usize(..400_000) };
        let outages = near.log().matches("OGG-70005").count();
        proxy.cut_after(bytes);
        near.ggsci("START EXTRACT pmp1");

        if cut % 10 == 9 {
            feeder.begin_lineage(cut as u64);
        }
        wait_for("the cut", || {
            for _ in 0..10 {
                let tables = Vec::from_iter((0..dice.usize(1..20)).map(|_| dice.u32(..2)));
                let write = if dice.u8(..8) == 0 { Feeder::abandon } else { Feeder::commit };
                write(&mut feeder, &tables, dice.usize(8..2000));
            }
            near.log().matches("OGG-70005").count() > outages
        });
        near.ggsci(if cut % 2 == 0 { "KILL EXTRACT pmp1" } else { "STOP EXTRACT pmp1" });
    }
    near.ggsci("START EXTRACT pmp1");
    feeder.commit(&[0], 8);

    let expected = transactions(&near, "ea");
    assert!(expected.len() > 10 * CUTS);

    for (home, trail) in [(&far, "ra"), (&far, "rb"), (&near, "eb")] {
        assert_holds(home, trail, &expected);
    }
}

#[test]
fn a_stalled_line_is_made_anew_and_stats_counts_what_was_sent_twice_once() {
    let (near, far) = (Home::start(), Home::start());
    let proxy = Proxy::to(far.port());
    PumpGroup::to(&format!("{}, TIMEOUT 1", near.pair_with(&far, proxy.port()))).add(&near);

    let mut feeder = Feeder::new(&near);
    feeder.commit(&[0], 8);
    near.ggsci("START EXTRACT pmp1");
    let read = |home: &Home| assert_matches(r"  RBA (\d+)", &home.ggsci("INFO pmp1")).to_owned();
    near.shows("INFO pmp1", r"\d  RBA \d+");
    let before = read(&near);

    proxy.stall();
    (0..4).for_each(|_| feeder.commit(&[0], 8));
    near.shows("INFO pmp1", "RUNNING.*OGG-70005 .*127.0.0.1");
    assert_eq!(read(&near), before, "the checkpoint waits for the receiver");

    proxy.cut();
    proxy.resume();
    assert_holds(&far, "ra", &transactions(&near, "ea"));
    near.shows("STATS EXTRACT pmp1, TOTAL", r"Total inserts +5\.00");
    assert!(far.path().join("dirdat/ra000000001").exists(), "a new line goes on in a new file");
}

#[test]
fn tables_are_shared_among_hosts_and_heartbeats_go_down_every_chain() {
    let [near, middle, far] = [(); 3].map(|()| Home::start());
    let [to_middle, to_far] = [&middle, &far].map(|home| near.pair_with(home, home.port()));

    let parameters = format!(
        "RMTHOST {to_middle}\nRMTTRAIL ./dirdat/ra\nTABLE s.orders;
         RMTHOST {to_far}\nRMTTRAIL ./dirdat/rn\nTABLE s.notes;"
    );
    PumpGroup { parameters, ..PumpGroup::to("") }.add(&near);
    let onward = middle.add_host(far.port(), &far.add_peer("middle"));
    PumpGroup { name: "pmp2", source: "ra", ..PumpGroup::to(&onward) }.add(&middle);

    // Neither source trail exists yet.
    [&middle, &near].iter().for_each(|home| drop(home.ggsci("START ER *")));
    let mut feeder = Feeder::new(&near);
    [&[0, 1][..], &[1], &[0, 0]].iter().for_each(|tables| feeder.commit(tables, 8));
    feeder.beat();

    let share = |table: &str, routing: &[&str]| {
        let mut all = transactions(&near, "ea");
        let beat = all.pop().unwrap();
        all.iter_mut().for_each(|it| it.rows.retain(|(name, _)| name == table));
        all.retain(|it| !it.rows.is_empty());
        all.push(Transaction {
            routing: routing.iter().map(|it| it.to_string()).collect(),
            ..beat
        });
        all
    };
    assert_holds(&far, "ra", &share("s.orders", &["PMP1", "PMP2"]));
    assert_holds(&far, "rn", &share("s.notes", &["PMP1"]));

    near.shows("STATS pmp1, TOTAL", r"dirdat/ra:.*inserts +3\.00.*dirdat/rn:.*inserts +2\.00");
    far.shows("INFO PEER", r"near.*\./dirdat/rn from EXTRACT PMP1 at 127\.0\.0\.1.*middle.*PMP2");
}

#[test]
fn a_pump_shows_its_checkpoints_and_can_be_moved() {
    let (near, far) = pair();
    let unread = r"Log Read Checkpoint  File \./dirdat/ea000000000\n +First Record  RBA 0";
    assert_matches(unread, &near.ggsci("INFO EXTRACT pmp1"));
    assert_matches("cannot write", &near.ggsci_fails("ADD EXTTRAIL dirdat/ea, EXTRACT pmp1"));

    let mut feeder = Feeder::new(&near);
    feeder.commit(&[0], 8);
    feeder.writer.roll_over().unwrap();
    feeder.commit(&[1], 8);

    near.ggsci(
        "ALTER EXTRACT pmp1, EXTSEQNO 1, EXTRBA 0
         ALTER RMTTRAIL ./dirdat/ra, MEGABYTES 50
         START EXTRACT pmp1",
    );
    assert_holds(&far, "ra", &transactions(&near, "ea")[1..]);
    near.ggsci("SEND EXTRACT pmp1, ROLLOVER\nSTOP EXTRACT pmp1");

    let size = |home: &Home, file| fs::metadata(home.path().join(file)).unwrap().len();
    let (read, written) = (size(&near, "dirdat/ea000000001"), size(&far, "dirdat/ra000000001"));
    assert_matches(
        &format!(
            "Startup Checkpoint.*?#: 1\n    RBA: 0\n.*Current Checkpoint .*?#: 1\n    RBA: {read}\n\
             .*Write Checkpoint #1.*?#: 1\n    RBA: {written}\n.*Trail Type: RMTTRAIL"
        ),
        &near.ggsci("INFO EXTRACT pmp1, SHOWCH"),
    );
    assert_matches("Extract: PMP1.*File Size: 50M", &near.ggsci("INFO RMTTRAIL *"));
    far.logs(
        "INFO +OGG-70404 .*PMP1 of peer near at 127.0.0.1 has stopped sending trail ./dirdat/ra.\n",
    );
}

#[test]
fn a_primary_extract_writes_a_remote_trail_through_an_outage() {
    let (near, far) = (Home::start(), Home::start());
    let [source, target] = ["source", "target"].map(Sqlite::create);
    prepare(&[&source, &target], "create table item (n int)");
    let host = near.pair_with(&far, far.port());

    ExtractGroup::of(&source).add(&near);
    let remote = format!("RMTHOST {host}\nRMTTRAIL ./dirdat/ra\nTABLE main.*;");
    near.params("ext1", &format!("{}\n{remote}", near.read("dirprm/ext1.prm")));
    near.ggsci("ADD RMTTRAIL ./dirdat/ra, EXTRACT ext1\nSTART EXTRACT ext1");
    ReplicatGroup { trail: "ra", ..ReplicatGroup::of(&source, &target) }.add(&far);
    far.ggsci("START REPLICAT rep1");

    for n in 0..3 {
        source.run(&format!("insert into item values ({n})"));
        far.process("mgr").kill();
        source.run(&format!("insert into item values ({n})"));
        far.ggsci("START MANAGER");
        far.catch_up(&source, &target);
    }
    assert_same(&source, &target);
    assert_holds(&far, "ra", &transactions(&near, "ea"));
}

#[test]
fn a_trail_that_was_rolled_back_or_lost_is_refused_and_can_be_sent_anew() {
    let (near, far, [source, target]) = replicating();
    let insert = |n| source.run(&format!("insert into item values ({n})"));
    let dirdat = far.path().join("dirdat");
    insert(1);
    far.catch_up(&source, &target);

    let read = |name| (dirdat.join(&name), fs::read(dirdat.join(name)).unwrap());
    let backup = Vec::from_iter(far.list("dirdat").into_iter().map(read));
    insert(2);
    far.catch_up(&source, &target);
    [&near, &far].iter().for_each(|home| drop(home.ggsci("STOP ER *")));
    insert(3);

    backup.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    let refusal = "RMTTRAIL ./dirdat/ra on .* was lost, replaced or rolled back";
    assert_matches(refusal, &near.ggsci_fails("START EXTRACT pmp1"));
    assert!(backup.iter().all(|(path, bytes)| fs::read(path).unwrap() == *bytes));

    backup.iter().for_each(|(path, _)| fs::remove_file(path).unwrap());
    assert_matches(refusal, &near.ggsci_fails("START EXTRACT pmp1"));

    near.ggsci(
        "DELETE RMTTRAIL ./dirdat/ra
         ADD RMTTRAIL ./dirdat/ra, EXTRACT pmp1
         ALTER EXTRACT pmp1, EXTSEQNO 0, EXTRBA 0
         START ER *",
    );
    far.try_ggsci("START REPLICAT rep1");
    assert_matches("belongs to another trail", &far.abends("rep1"));

    far.ggsci("ALTER REPLICAT rep1, EXTSEQNO 0, EXTRBA 0\nSTART REPLICAT rep1");
    far.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn purge_keeps_what_the_pump_has_not_sent_and_what_its_recovery_needs() {
    let rule = |checkpoints| format!("PURGEOLDEXTRACTS ./dirdat/*, {checkpoints}, MINKEEPFILES 1");
    let [near, far] =
        ["USECHECKPOINTS", "NOUSECHECKPOINTS"].map(|it| Home::empty().with_manager(&rule(it)));
    let host = near.pair_with(&far, far.port());
    PumpGroup { megabytes: 1, ..PumpGroup::to(&host) }.add(&near);

    let mut feeder = Feeder::new(&near);
    (0..8).for_each(|_| feeder.commit(&[0], 400_000));
    let files_left = |home: &Home| {
        home.ggsci("SEND MANAGER PURGEOLDEXTRACTS");
        home.list("dirdat").iter().filter(|name| !name.starts_with('.')).count()
    };
    assert!(files_left(&near) >= 8);

    near.ggsci("START EXTRACT pmp1");
    wait_for("purge on both hosts", || [&near, &far].map(files_left) == [1, 1]);
    far.shows("SEND MANAGER GETPURGEOLDEXTRACTS", "ra000000003.*EXTRACT PMP1 of peer near");

    near.ggsci("KILL EXTRACT pmp1\nSTART EXTRACT pmp1");
}

#[test]
fn what_is_read_encrypted_stays_so_unless_the_pump_decrypts() {
    let (near, far) = (Home::start(), Home::start());
    let host = near.pair_with(&far, far.port());
    let parameters = format!(
        "RMTHOST {host}\nRMTTRAIL ./dirdat/ra\nTABLE s.*;
         DECRYPTTRAIL\nRMTTRAIL ./dirdat/rb\nTABLE s.*;"
    );
    PumpGroup { parameters, ..PumpGroup::to(&host) }.add(&near);
    near.ggsci("CREATE WALLET\nADD MASTERKEY\nSTART EXTRACT pmp1");

    let mut feeder = Feeder::new(&near);
    feeder.commit(&[0], 8);
    assert_holds(&far, "ra", &transactions(&near, "ea"));

    let key = Some(KeyName::default());
    feeder.writer.store_as(Storage { key, wallet: wallet(&near), ..Storage::default() }).unwrap();
    feeder.commit(&[1], 80);
    assert_matches("refuses: The wallet .* has no master key", &near.abends("pmp1"));

    far.ggsci("CREATE WALLET\nADD MASTERKEY");
    near.ggsci("START EXTRACT pmp1");

    for (trail, is_plain) in [("ra", false), ("rb", true)] {
        assert_holds(&far, trail, &transactions(&near, "ea"));
        let files = far.list("dirdat").into_iter().filter(|name| name.starts_with(trail));
        let bytes = files.flat_map(|name| fs::read(far.path().join("dirdat").join(name)).unwrap());
        let text = String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned();
        assert_eq!(text.contains("0000000200000002"), is_plain, "{trail}");
    }
}

#[test]
fn a_row_of_200_megabytes_passes() {
    let (near, far) = pair();
    Feeder::new(&near).commit(&[0], 200_000_000);

    near.ggsci("START EXTRACT pmp1");
    near.shows("STATS pmp1, TOTAL", r"Total inserts +1\.00");
    near.ggsci("STOP EXTRACT pmp1");
    assert_holds(&far, "ra", &transactions(&near, "ea"));
}
