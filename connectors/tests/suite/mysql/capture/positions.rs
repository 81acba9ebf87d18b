//! Where capture begins, and the gaps that it must not jump. These change their whole server.

use std::fs::File;
use std::os::unix::fs::FileExt;

use ogg_connectors::StartAt;
use ogg_core::login::Login;
use ogg_core::position::{BinlogPosition, Csn};
use ogg_core::time::Timestamp;
use ogg_testkit::{Database, Mysql, MysqlOptions, assert_matches, wait_for};

use super::Tap;
use crate::rig::flavours;

const TABLE: &str = "create table t (id int primary key)";

#[track_caller]
fn refused<T>(outcome: ogg_connectors::Result<T>, pattern: &str) {
    let error = outcome.err().expect(pattern);
    assert!(!error.is_passing(), "{error}");
    assert_matches(pattern, &error.to_string());
}

fn binlog(csn: Csn) -> BinlogPosition {
    let Csn::Binlog(position) = csn else { panic!("{csn} is no place in a binlog") };
    position
}

fn moved(csn: Csn, bytes: u64) -> StartAt {
    let at = binlog(csn);
    StartAt::Csn(Csn::Binlog(BinlogPosition::new(at.file(), at.offset() + bytes).unwrap()))
}

#[test]
fn positions_hold_on_each_flavour() {
    for installation in flavours() {
        println!("On {}", installation.title());
        let server = MysqlOptions::of(installation).promotable().start();

        for (number, test) in [
            a_start_by_offset_gtid_or_time_is_exact,
            the_settings_are_checked_at_set_up_and_in_the_log,
            checksums_come_and_go_and_damage_stops,
            an_incident_or_an_unknown_event_stops,
            a_file_that_has_another_transaction_in_place_of_the_last_stops,
            a_crash_of_the_source_loses_nothing,
            a_log_that_is_about_to_expire_is_reported,
            a_log_that_was_purged_or_reset_stops,
        ]
        .iter()
        .enumerate()
        {
            test(Tap::new(server.create(&format!("db{number}")), TABLE));
        }
    }
}

fn a_start_by_offset_gtid_or_time_is_exact(mut tap: Tap) {
    let (executed, elsewhere) = match tap.is_mariadb() {
        true => ("select @@gtid_binlog_pos", "set gtid_domain_id = 3, gtid_seq_no = 50"),
        false => (
            "select @@gtid_executed",
            "set gtid_next = '3e11fa47-71ca-11e1-9e33-c80aa9429562:blue:500'",
        ),
    };
    tap.database.run(&format!("{elsewhere}; insert into t values (1)"));
    tap.database.run("flush binary logs; insert into t values (2)");
    let (middle, gtids) = (tap.end(), tap.database.run(executed));

    assert_eq!(tap.after("insert into t values (3)"), "insert t 1\ninsert t 2\ninsert t 3");
    let (second, third) = (tap.csns[1], tap.csns[2]);
    assert!(second < middle && middle < third);

    // The position carries the server's own GTID state, whether it was read or located.
    let state = tap.database.run(executed).replace("\\n", "");
    assert!(tap.start.position.anchor.ends_with(state.as_bytes()), "{state}");

    let after_gtids = tap.admin().csn_after_gtids(&gtids).unwrap();
    for at in [middle, third, after_gtids] {
        tap.move_to(StartAt::Csn(at)).unwrap();
        assert_eq!(tap.read().unwrap(), "insert t 3");
        assert!(tap.start.position.anchor.ends_with(state.as_bytes()), "{state}");
    }
    refused(tap.move_to(moved(third, 1)), "inside a transaction");
    refused(tap.move_to(moved(third, 1 << 20)), "ends at");
    refused(tap.admin().csn_after_gtids("7-7-7"), "No place");

    let second_of = |time: Timestamp| time.0 / 1_000_000;
    let next_second = second_of(Timestamp::now()) + 1;
    wait_for("the next second", || second_of(Timestamp::now()) >= next_second);
    tap.database.run("insert into t values (4)");

    let at_time = tap.admin().csn_at_time(Timestamp(next_second * 1_000_000)).unwrap().unwrap();
    tap.move_to(StartAt::Csn(at_time)).unwrap();
    assert_eq!(tap.read().unwrap(), "insert t 4");
    refused(tap.admin().csn_at_time(Timestamp(0)), "go back to");
}

fn the_settings_are_checked_at_set_up_and_in_the_log(mut tap: Tap) {
    tap.database.run("set global binlog_row_metadata = MINIMAL, global binlog_format = MIXED");
    refused(
        tap.admin().check_capture_possible(),
        "binlog_format is MIXED.*binlog_row_metadata is MINIMAL",
    );

    tap.stops_after(
        "set binlog_format = ROW; insert into t values (1);
         set global binlog_row_metadata = FULL, global binlog_format = ROW",
        "binlog_row_metadata",
    );
}

/// Changes the event that commits `insert`.
fn tamper(tap: &Tap, insert: &str, change: impl Fn(&mut [u8])) {
    tap.database.run(insert);
    let file = format!("binlog.{:06}", binlog(tap.end()).file());
    let events = tap.database.run(&format!("show binlog events in '{file}'"));
    let offset = assert_matches(r"(?s).*\|(\d+)\|Xid\|", &events).parse().unwrap();

    let path = tap.database.server().data_folder().join(file);
    let file = File::options().read(true).write(true).open(path).unwrap();
    let mut event = [0; 27];

    file.read_exact_at(&mut event, offset).unwrap();
    change(&mut event);
    file.write_all_at(&event, offset).unwrap();
}

fn checksums_come_and_go_and_damage_stops(mut tap: Tap) {
    let read = tap.after(
        "set global binlog_checksum = NONE; insert into t values (1);
         set global binlog_checksum = CRC32; insert into t values (2)",
    );
    assert_eq!(read, "insert t 1\ninsert t 2");

    tamper(&tap, "insert into t values (3)", |event| event[20] ^= 1);
    refused(tap.read(), "checksum is wrong");
    tap.database.run("flush binary logs");
}

fn an_incident_or_an_unknown_event_stops(mut tap: Tap) {
    const INCIDENT: u8 = 26;

    for (kind, cause) in [(INCIDENT, "incident"), (99, "type 99")] {
        tap.database.run("set global binlog_checksum = NONE; flush binary logs");
        tap.move_to(StartAt::Now).unwrap();
        tamper(&tap, &format!("insert into t values ({kind})"), |event| event[4] = kind);
        refused(tap.read(), cause);
    }
    tap.database.run("set global binlog_checksum = CRC32");
}

/// As after a machine was put back from a snapshot, with its memory.
fn a_file_that_has_another_transaction_in_place_of_the_last_stops(mut tap: Tap) {
    let read = tap.after("set global binlog_checksum = NONE; insert into t values (1)");
    assert_eq!(read, "insert t 1");

    tamper(&tap, "do 0", |event| event[20] ^= 1);
    tap.database.run("insert into t values (2); set global binlog_checksum = CRC32");
    refused(tap.read(), "reset or restored");
}

fn a_crash_of_the_source_loses_nothing(mut tap: Tap) {
    tap.database.run("insert into t values (1)");
    let mut capture = tap.open().unwrap();
    tap.database.server().crash();

    let error = std::iter::repeat_with(|| capture.next(std::time::Duration::from_millis(10)).err());
    assert!(error.flatten().next().unwrap().is_passing());

    tap.database.server().start_again();
    assert_eq!(tap.after("insert into t values (2)"), "insert t 1\ninsert t 2");
}

fn a_log_that_is_about_to_expire_is_reported(tap: Tap) {
    tap.database.run("set global binlog_expire_logs_seconds = 100000; insert into t values (1)");
    let retention = tap.admin().retention("").unwrap().unwrap();
    let ago = |seconds: i64| Timestamp(Timestamp::now().0 - seconds * 1_000_000);
    let behind = tap.start.position.csn;

    assert_eq!(retention.expiry_warning(behind, ago(40_000)), None);
    assert_eq!(retention.expiry_warning(retention.newest, ago(60_000)), None);
    assert_matches("may purge", &retention.expiry_warning(behind, ago(60_000)).unwrap());
}

fn a_log_that_was_purged_or_reset_stops(mut tap: Tap) {
    let first = binlog(tap.start.position.csn);
    tap.database.run("insert into t values (1); flush binary logs");
    wait_for("the purge", || {
        tap.database.run(&format!("purge binary logs to 'binlog.{:06}'", first.file() + 1));
        tap.admin().retention("").unwrap().unwrap().oldest > tap.start.position.csn
    });
    refused(tap.read(), "no longer has binlog");

    // A file of the same number, and longer.
    let begun = tap.database.run("select unix_timestamp()");
    wait_for("the next second", || tap.database.run("select unix_timestamp()") != begun);
    let reset = if tap.is_mariadb() { "reset master" } else { "reset binary logs and gtids" };
    tap.database.run(&format!("{reset} to {}; create table u (v text)", first.file()));
    tap.database.run("insert into u values (repeat('x', 60000))");
    refused(tap.read(), "reset|cannot send");
}

#[test]
fn a_replica_serves_if_it_logs_what_it_applies_in_whatever_order() {
    let primary = Mysql::start();
    let mut tap = Tap::new(primary.create("shop"), TABLE);
    tap.database.run(
        "create user reader; grant select, replication slave, binlog monitor on *.* to reader",
    );
    let login = |server: &Mysql| Login::to(server.existing("shop").url_as("reader"));

    let [faithful, silent] = ["ON", "OFF"].map(|logs| {
        let replica = Mysql::options().setting("log-slave-updates", logs).start();
        replica.follow(&primary);
        replica.admin().shows("select select_priv from mysql.user where user = 'reader'", "Y");
        replica
    });
    refused(
        ogg_connectors::admin(&login(&silent)).unwrap().check_capture_possible(),
        "log_slave_updates",
    );

    // Its own transaction, in another domain, lies before one that has been read.
    faithful.existing("shop").run("set gtid_domain_id = 7; insert into t values (7)");
    assert_eq!(tap.after("insert into t values (1)"), "insert t 1");
    tap.database.run("insert into t values (2)");
    faithful.existing("shop").shows("select count(*) from t", "3");

    let before = tap.start.clone();
    tap.login = login(&faithful);
    assert_eq!(tap.read().unwrap(), "insert t 7\ninsert t 2");
    assert!(tap.csns.is_sorted() && tap.start.position.csn > before.position.csn);

    // An operator gives the new server's own numbers, or those of the CSNs.
    let (mut admin, last) = (tap.admin(), binlog(tap.csns[2]));
    admin.number_after(&before.position);

    for file in [last.file(), last.file() % 10_000] {
        let at = Csn::Binlog(BinlogPosition::new(file, last.offset()).unwrap());
        tap.start = admin.locate("shop", StartAt::Csn(at)).unwrap();
        assert_eq!(tap.read().unwrap(), "insert t 2");
        assert_eq!(tap.csns.last(), Some(&Csn::Binlog(last)));
    }
}
