//! Initial loads in GoldenGate's own ways: SOURCEISTABLE, EXTFILE, RMTFILE, RMTTASK and SPECIALRUN.

use ogg_testkit::{
    Database, Engine, Home, Postgres, Sqlite, assert_matches, assert_same, prepare, wait_for,
};

const SCHEMA: &str =
    "create table item (id integer primary key, note text); create table visit (page text);";

fn fill(source: &dyn Database, count: u32) {
    source.run(&format!(
        "with recursive n (i) as (select 1 union all select i + 1 from n where i < {count})
         insert into item select i, 'the note of item number ' || i from n;
         insert into visit values ('a'), ('a')"
    ));
}

fn extract(heading: &str, source: &dyn Database, output: &str) -> String {
    format!("{heading}\nSOURCEDB {}\n{output}\nTABLE {}.*;\n", source.url(), source.schema())
}

fn replicat(heading: &str, source: &dyn Database, target: &dyn Database) -> String {
    format!(
        "{heading}\nTARGETDB {}\nMAP {}.*, TARGET {}.*;\n",
        target.url(),
        source.schema(),
        target.schema()
    )
}

#[track_caller]
fn run_task(home: &Home, group: &str) -> String {
    home.ggsci(&format!("START {group}"));
    home.shows(&format!("STATUS {group}"), "STOPPED|ABENDED");
    home.read(&format!("dirrpt/{}.rpt", group.to_uppercase()))
}

/// A second home, and the RMTHOST line by which `home` reaches it.
fn peer_of(home: &Home) -> (Home, String) {
    let peer = Home::start();
    let token = assert_matches(r"Token: (\S+)", &peer.ggsci("ADD PEER loader")).to_owned();
    let host = format!("RMTHOST 127.0.0.1, MGRPORT {}", peer.port());

    home.ggsci(&format!("ADD {host}, TOKEN {token}"));
    (peer, host)
}

#[test]
fn a_load_by_file_meets_the_stream_at_its_csn() {
    for engine in ["postgres", "sqlite"] {
        let server = Engine::named(engine).start();
        let (source, target) = (&*server.database("source"), &*server.database("target"));
        prepare(&[source, target], SCHEMA);

        // Capture begins first, so the load has rows that are in the trail too.
        let home = Home::start();
        home.add_groups(source, target);
        fill(source, 30_000);

        home.params(
            "xload",
            &extract("EXTRACT xload", source, "EXTFILE ./dirdat/shopload, MEGABYTES 1, PURGE"),
        );
        home.params("rload", &replicat("REPLICAT rload", source, target));
        home.ggsci(
            "ADD EXTRACT xload, SOURCEISTABLE\nADD REPLICAT rload, EXTFILE ./dirdat/shopload",
        );

        let report = run_task(&home, "xload");
        let csn = assert_matches(r"AFTERCSN (\S+)\.", &report);
        assert_matches(r"Read 30000 rows of \w+.item", &report);
        assert!(home.list("dirdat").contains(&"shopload000000001".to_owned()));
        assert_matches(
            &format!(r"Table \w+.visit\n.*Record 2\nLoad CSN +{csn}\nTask +SOURCEISTABLE"),
            &home.ggsci("INFO *, TASKS"),
        );
        assert!(!home.ggsci("INFO ALL\nSTATUS *").contains("XLOAD"));

        source.run("insert into visit values ('a'); delete from item where id < 9");
        home.ggsci("START rload");
        target.shows("select count(*) from visit", "2");

        home.ggsci(&format!("START ext1\nSTART rep1, AFTERCSN {csn}"));
        home.catch_up(source, target);
        assert_same(source, target);
    }
}

#[test]
fn a_direct_load_runs_the_remote_task_and_tells_how_it_went() {
    let server = Postgres::start();
    let (source, target) = (server.create("source"), server.create("target"));
    prepare(&[&source, &target], SCHEMA);
    fill(&source, 5000);

    let home = Home::start();
    let (peer, host) = peer_of(&home);
    home.params(
        "xload",
        &extract("EXTRACT xload", &source, &format!("{host}\nRMTTASK REPLICAT, GROUP rload")),
    );
    peer.params("rload", &replicat("REPLICAT rload", &source, &target));

    // Only a task can be started from afar.
    peer.ggsci("ADD REPLICAT rload, EXTTRAIL ./dirdat/aa");
    let refusal = home.ggsci_fails("ADD EXTRACT xload, SOURCEISTABLE\nSTART xload");
    assert_matches("ADD REPLICAT RLOAD, SPECIALRUN", &refusal);
    peer.ggsci("DELETE rload\nADD REPLICAT rload, SPECIALRUN");

    target.run("insert into item values (4000, 'in the way')");
    assert_matches(
        "RLOAD there has not applied the load.*4000",
        &run_task(&home, "xload").replace('\n', " "),
    );
    assert_eq!(target.run("select count(*) from item"), "1");

    // The second start applies the same files, and the third makes a new load.
    for _ in 0..2 {
        target.run("truncate item, visit");
        assert_matches("The load is complete. It has no CSN", &run_task(&home, "xload"));
        assert_same(&source, &target);
        assert_eq!(peer.list("dirdat"), [""; 0]);
        source.run("insert into visit values ('b')");
    }
    assert_matches("Status STOPPED(?s:.*)Task +SPECIALRUN", &peer.ggsci("INFO *, TASKS"));
}

#[test]
fn tasks_run_from_the_shell_without_being_added() {
    let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
    prepare(&[&source, &target], SCHEMA);
    let home = Home::start();
    let (peer, host) = peer_of(&home);

    home.write(
        "send.prm",
        extract("SOURCEISTABLE", &source, &format!("{host}\nRMTFILE ./dirdat/libload, PURGE")),
    );
    peer.write(
        "apply.prm",
        replicat("SPECIALRUN\nEND RUNTIME\nEXTFILE ./dirdat/libload", &source, &target),
    );
    let apply = || peer.run("replicat", &["paramfile", "apply.prm", "reportfile", "apply.rpt"], "");

    assert!(!apply().succeeded());
    assert_matches("There is no load in ./dirdat/libload", &peer.read("apply.rpt"));

    // First a load of no rows at all.
    for rows in [0, 100] {
        if rows > 0 {
            fill(&source, rows);
        }
        assert!(home.run("extract", &["paramfile", "send.prm"], "").succeeded());
        assert!(apply().succeeded() && apply().succeeded());
        assert_same(&source, &target);
    }
}

#[test]
fn a_killed_load_is_applied_once() {
    let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
    prepare(
        &[&source, &target],
        "create table item (id integer, note text); create table visit (page text);",
    );
    fill(&source, 150_000);

    let home = Home::start();
    home.params(
        "xload",
        &extract("EXTRACT xload", &source, "EXTFILE ./dirdat/shopload, MEGABYTES 1"),
    );
    home.params("rload", &replicat("REPLICAT rload", &source, &target));
    home.ggsci("ADD EXTRACT xload, SOURCEISTABLE\nADD REPLICAT rload, SPECIALRUN, EXTFILE ./dirdat/shopload\nSTART xload");

    wait_for("a second file", || home.list("dirdat").contains(&"shopload000000001".to_owned()));
    home.ggsci("KILL xload");
    assert_matches("ABENDED", &home.ggsci("STATUS xload"));

    home.ggsci("START rload");
    assert_matches("The load is complete", &run_task(&home, "xload"));
    home.shows("STATUS rload", "STOPPED");
    assert_same(&source, &target);
}

#[test]
fn a_task_leaves_the_files_of_another_group_alone() {
    let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
    prepare(&[&source, &target], SCHEMA);
    let home = Home::replicating(&source, &target);

    home.params("xload", &extract("EXTRACT xload", &source, "EXTFILE ./dirdat/ea, PURGE"));
    let refusal = home.ggsci_fails("STOP ext1\nADD EXTRACT xload, SOURCEISTABLE\nSTART xload");

    assert_matches("were written by EXT1", &refusal);
    assert!(home.list("dirdat").contains(&"ea000000000".to_owned()));
}
