//! What commands guard: positions, names, secrets, and the home under damage or several shells.

use std::fs;
use std::io::Read;
use std::net::TcpListener;
use std::process::Stdio;
use std::thread;

use nix::sys::signal::Signal;
use ogg_testkit::{Database, Home, Postgres, Sqlite, assert_matches, assert_same, prepare};

use crate::manager::Site;

#[test]
fn of_several_shells_one_gets_a_name_and_one_a_trail() {
    let site = Site::new("");
    let login = format!("DBLOGIN SOURCEDB {}", site.source.url());
    let winners = |commands: &(dyn Fn(usize) -> String + Sync)| {
        thread::scope(|scope| {
            let home = &site.home;
            let shells =
                Vec::from_iter((0..6).map(|n| scope.spawn(move || home.try_ggsci(&commands(n)))));
            shells
                .into_iter()
                .map(|shell| shell.join().unwrap())
                .filter(|done| done.succeeded())
                .count()
        })
    };

    let as_either_kind = |n| match n % 2 {
        0 => format!("{login}\nADD EXTRACT same, TRANLOG, BEGIN NOW"),
        _ => "ADD REPLICAT same, EXTTRAIL ./dirdat/ea".to_owned(),
    };
    assert_eq!(winners(&as_either_kind), 1);
    assert_eq!(winners(&|n| format!("{login}\nADD EXTRACT e{n}, TRANLOG, BEGIN NOW")), 6);
    assert_eq!(winners(&|n| format!("ADD EXTTRAIL {}dirdat/zz, EXTRACT e{n}", "./".repeat(n))), 1);

    assert_eq!(winners(&|n| format!("ALTER CREDENTIALSTORE ADD USER u PASSWORD p ALIAS a{n}")), 6);
    assert_eq!(site.home.ggsci("INFO CREDENTIALSTORE").matches("Alias:").count(), 6);
}

#[test]
fn a_damaged_checkpoint_is_named_and_only_delete_touches_it() {
    let site = Site::new("");
    let home = &site.home;
    let damaged = home.read("dirchk/REP1.cpr").replace("ggchkpt", "ggchkpT");
    home.write("dirchk/REP1.cpr", &damaged);

    for command in ["INFO ALL", "START ER *", "ALTER rep1, EXTSEQNO 0", "CLEANUP rep1"] {
        assert_matches("REP1.cpr is damaged", &home.ggsci_fails(command));
    }
    assert_eq!(home.read("dirchk/REP1.cpr"), damaged);

    assert_matches("RUNNING +EXT1", &home.ggsci("DELETE rep1\nINFO ALL"));
}

#[test]
fn a_running_group_cannot_be_changed() {
    let site = Site::running("");

    for command in [
        "ALTER ext1, BEGIN NOW",
        "DELETE rep1",
        "UNREGISTER EXTRACT ext1",
        "DELETE EXTTRAIL ./dirdat/ea",
    ] {
        assert_matches("is running. STOP", &site.home.ggsci_fails(command));
    }
    site.assert_replicates();
}

#[test]
fn begin_now_is_the_moment_of_the_command() {
    let site = Site::new("");
    site.source.run("insert into item values (1)");
    site.home.ggsci("ALTER EXTRACT ext1, BEGIN NOW");
    site.source.run("insert into item values (2)");

    site.home.ggsci("START ER *");
    site.home.catch_up(&site.source, &site.target);
    assert_eq!(site.target.run("select n from item"), "2");
    assert_matches("OGG-70209.*EXT1 was moved from", &site.home.log());
}

#[test]
fn a_position_that_does_not_exist_is_refused_and_nothing_moves() {
    let site = Site::running("");
    let home = &site.home;
    site.assert_replicates();
    home.ggsci("STOP ER *");
    let checkpoints = || ["EXT1.cpe", "REP1.cpr"].map(|file| home.read(&format!("dirchk/{file}")));
    let before = checkpoints();

    for (command, answer) in [
        ("ALTER ext1, BEGIN 2001-01-01", r"Use BEGIN 20\d\d-.* or BEGIN NOW"),
        ("ALTER ext1, EXTSEQNO 0", "does not apply"),
        ("ALTER rep1, EXTRBA 3", "No record"),
        ("ALTER rep1, EXTRBA 99999999", "No record"),
        ("ALTER rep1, EXTSEQNO 1, EXTRBA 500", "No record"),
        ("ALTER rep1, EXTSEQNO 2", "ends in file number 0"),
        ("ADD EXTRACT pmp1, EXTTRAILSOURCE ./dirdat/ea, EXTSEQNO 2", "ends in file number 0"),
        ("ADD REPLICAT rep2, EXTTRAIL ./dirdat/ea, NODBCHECKPOINT", "cannot be honoured"),
        ("ADD EXTRACT ext2, TRANLOG, BEGIN NOW", "DBLOGIN.*SOURCEDB"),
    ] {
        assert_matches(answer, &home.ggsci_fails(command));
    }
    assert_eq!(checkpoints(), before);

    // A rewound Replicat passes over what it has applied.
    home.ggsci("ALTER rep1, BEGIN 2001-01-01\nSTART ER *");
    site.assert_replicates();
}

#[test]
fn a_reader_is_not_put_inside_a_transaction_unawares() {
    let site = Site::new("");
    let home = &site.home;
    home.ggsci("ALTER EXTTRAIL ./dirdat/ea, MEGABYTES 1");
    site.source.run("insert into item values (zeroblob(700000)), (zeroblob(700000)), (3), (4)");
    home.ggsci("START ER *");
    site.assert_replicates();
    home.ggsci("STOP ER *");

    let dump = home.run("logdump", &["--json"], "OPEN dirdat/ea000000000\nNEXT ALL");
    let dump = dump.expect_success("Logdump");
    let move_to = |kind: &str| {
        let mut records = dump.lines().filter_map(|line| line.parse::<serde_json::Value>().ok());
        let record = records.find(|record| record["type"] == kind).unwrap();
        format!("ALTER rep1, EXTSEQNO 0, EXTRBA {}", record["rba"])
    };
    let end = fs::metadata(home.path().join("dirdat/ea000000000")).unwrap().len();

    for command in [move_to("insert"), format!("ALTER rep1, EXTSEQNO 0, EXTRBA {end}")] {
        assert_matches("inside a transaction", &home.ggsci_fails(&command));
    }
    assert_matches("WARNING.*begins inside a transaction", &home.ggsci("ALTER rep1, EXTSEQNO 1"));
    assert!(!home.ggsci(&move_to("begin")).contains("WARNING"));
}

#[test]
fn a_position_in_another_database_is_refused() {
    let site = Site::new("");
    let other = Sqlite::create("other");
    prepare(&[&other], "");
    site.home.params(
        "ext1",
        &format!("EXTRACT ext1\nSOURCEDB {}\nEXTTRAIL ./dirdat/ea\nTABLE main.*;", other.url()),
    );

    assert_matches("not the database", &site.home.ggsci_fails("ALTER ext1, BEGIN 2999-01-01"));
}

#[test]
fn a_fault_in_the_file_that_names_the_source_is_shown() {
    let home = Home::start();
    home.params("ext1", "EXTRACT ext1\nSOURCEDB sqlite:shop.db\nEXTTRIAL ./dirdat/ea");

    for command in ["REGISTER EXTRACT ext1", "ADD EXTRACT ext1, TRANLOG, BEGIN NOW"] {
        assert_matches("ext1.prm, line 3.*Did you mean EXTTRAIL", &home.ggsci_fails(command));
    }
}

#[test]
fn deleting_an_extract_announces_the_log_that_is_still_kept() {
    let site = Site::new("");
    let said = site.home.ggsci("DELETE EXTRACT ext1");
    assert_matches("ext1_[0-9a-f]{16}.*UNREGISTER EXTRACT EXT1", &said);

    let namesake = Sqlite::create("source");
    prepare(&[&namesake], "");
    let elsewhere = format!("DBLOGIN SOURCEDB {}\nUNREGISTER EXTRACT ext1", namesake.url());
    assert_matches("still keeps its log", &site.home.ggsci_fails(&elsewhere));
    assert!(site.home.read("dirchk/registry").contains("EXT1"));

    assert_matches("no longer registered", &site.home.ggsci("UNREGISTER EXTRACT ext1"));
    assert!(!site.home.read("dirchk/registry").contains("EXT1"));
}

#[test]
fn a_source_that_has_dropped_the_registration_is_reported() {
    let site = Site::new("");
    site.home.ggsci("UNREGISTER EXTRACT ext1\nSTOP MANAGER !\nSTART MANAGER");

    assert_matches("OGG-70210", &site.home.ggsci("INFO ext1"));
    site.home.logs("OGG-70210  OpenGG Manager");
}

#[test]
fn a_checkpoint_table_outlives_every_replicat_that_uses_it() {
    let site = Site::running("");
    let (home, login) = (&site.home, format!("DBLOGIN SOURCEDB {}", site.target.url()));
    let rows = || site.target.run("select count(*) from ggchkpt");
    site.assert_replicates();
    home.ggsci("VERIFY rep1\nSTOP rep1");

    assert_matches(
        "DELETE REPLICAT REP1",
        &home.ggsci_fails(&format!("{login}\nDELETE CHECKPOINTTABLE main.ggchkpt !")),
    );
    home.ggsci(&format!("{login}\nCLEANUP CHECKPOINTTABLE main.ggchkpt"));
    assert_eq!(rows(), "1");

    assert_matches("CLEANUP CHECKPOINTTABLE", &home.ggsci("DELETE rep1"));
    assert!(!home.list("dirchk").iter().any(|file| file.starts_with("REP1")));
    home.write("GLOBALS", "CHECKPOINTTABLE main.ggchkpt");
    home.ggsci(&format!("{login}\nCLEANUP CHECKPOINTTABLE"));
    assert_eq!(rows(), "0");
}

#[test]
fn the_row_of_another_host_with_a_home_at_the_same_path_is_left_alone() {
    let site = Site::running("");
    let (home, login) = (&site.home, format!("DBLOGIN SOURCEDB {}", site.target.url()));
    home.ggsci("STOP rep1\nDELETE rep1");
    site.target.run("update ggchkpt set group_key = group_key / 2");

    home.ggsci(&format!("{login}\nCLEANUP CHECKPOINTTABLE main.ggchkpt"));
    let refusal = home.ggsci_fails(&format!("{login}\nDELETE CHECKPOINTTABLE main.ggchkpt"));
    assert_matches("holds the position of REPLICAT REP1 of the home", &refusal);
    assert_eq!(site.target.run("select count(*) from ggchkpt"), "1");
}

#[test]
fn no_password_is_shown_or_logged_and_no_name_leaves_its_folder() {
    let home = Home::start();
    home.params(
        "rep1",
        "REPLICAT rep1\nTARGETDB postgres://u:hunter2@h/db USERID u, PASSWORD hunter2",
    );

    let shown = home.ggsci(
        "ALTER CREDENTIALSTORE ADD USER postgres://u:hunter2@h/db PASSWORD hunter2 ALIAS a
         INFO CREDENTIALSTORE
         VIEW PARAMS rep1
         VIEW GGSEVT",
    );
    assert_matches("Alias: a.*TARGETDB.*OGG-00987[^\n]*ADD USER", &shown);
    assert!(!shown.contains("hunter2"), "{shown}");

    let store = home.path().join("dircrd/credentials");
    assert!(fs::read_to_string(&store).unwrap().contains("hunter2"));

    for name in ["dircrd/credentials", "dirprm/../dircrd/credentials", &store.to_string_lossy()] {
        for view in ["PARAMS", "REPORT"] {
            assert_matches("is not a group", &home.ggsci_fails(&format!("VIEW {view} {name}")));
        }
    }
}

#[test]
fn a_database_that_never_answers_holds_up_no_other_shell() {
    let site = Site::new("");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    site.home.params(
        "slow",
        &format!(
            "EXTRACT slow\nSOURCEDB postgres://u@{address}/db\nEXTTRAIL ./dirdat/sl\nTABLE a.*;"
        ),
    );

    let mut shell = site.home.command("ggsci");
    shell.args(["-c", "ADD EXTRACT slow, TRANLOG, BEGIN NOW"]).stdout(Stdio::null());
    let mut shell = shell.spawn().unwrap();
    let (mut connection, _) = silent.accept().unwrap();
    connection.read_exact(&mut [0]).unwrap();

    site.home.ggsci("ADD REPLICAT rep2, EXTTRAIL ./dirdat/ea\nSTART ext1");
    assert!(shell.try_wait().unwrap().is_none());

    site.home.process("ggsci").signal(Signal::SIGINT);
    assert!(!shell.wait().unwrap().success());
    assert!(!site.home.ggsci("INFO ALL").contains("SLOW"));
}

#[test]
fn a_wildcard_reports_the_tables_that_cannot_be_captured_and_takes_the_rest() {
    let (home, source) = (Home::start(), Sqlite::create("source"));
    source.run("create table plain (n int); create virtual table words using fts5(text)");
    let add = |tables| format!("DBLOGIN SOURCEDB {}\nADD TRANDATA {tables}", source.url());

    assert_matches(
        "enabled for table main.plain.*WARNING.*main.words cannot",
        &home.ggsci(&add("main.*")),
    );
    assert_matches("main.words cannot", &home.ggsci_fails(&add("main.words")));
    assert_matches("No table", &home.ggsci_fails(&add("main.x*")));
}

#[test]
fn an_extract_that_is_added_again_goes_on_from_its_slot_without_a_gap() {
    let server = Postgres::start();
    let (source, target) = (server.create("source"), server.create("target"));
    prepare(&[&source, &target], "create table item (n int)");
    let home = Home::replicating(&source, &target);

    source.run("insert into item values (1)");
    home.catch_up(&source, &target);
    home.shows("INFO ext1", r"is active with PID \d+ in database source");
    home.ggsci("STOP ext1");
    source.run("insert into item values (2)");
    assert_matches("Log Retained", &home.ggsci("INFO ext1\nDELETE ext1"));

    let refusal = home.ggsci_fails("ADD EXTRACT ext1, TRANLOG, BEGIN 2001-01-01");
    assert_matches("Use BEGIN", &refusal);
    let flushed = source.run("select confirmed_flush_lsn from pg_replication_slots");
    home.ggsci(&format!(
        "ADD EXTRACT ext1, TRANLOG, LSN {flushed}
         ADD EXTTRAIL ./dirdat/ea, EXTRACT ext1
         START ext1"
    ));
    home.catch_up(&source, &target);
    assert_same(&source, &target);

    home.ggsci("STOP ext1\nDELETE ext1\nUNREGISTER EXTRACT ext1");
    assert_eq!(source.run("select count(*) from pg_replication_slots"), "0");
}
