//! What an operator does and sees with a binlog as the source.

use ogg_testkit::{
    Database, Home, Mysql, MysqlInstallation, MysqlOptions, Proxy, Sqlite, assert_matches,
    assert_same_tables, prepare, wait_for,
};

use crate::fixtures::{TABLES, refused, replicate, start_and_abend, write};

#[test]
fn an_extract_is_moved_past_a_stop_by_offset_and_back_by_gtid() {
    let server = Mysql::start();
    let (source, target) = (server.create("source"), server.create("target"));
    prepare(&[&source, &target], TABLES);
    let (home, gtids) =
        (Home::replicating(&source, &target), source.run("select @@gtid_binlog_pos"));

    write(&source, 1);
    source.run("set binlog_format = STATEMENT; insert into item values (2, 'unlogged')");
    write(&source, 3);
    let errors = home.abends("ext1");

    target.run("insert into item values (2, 'unlogged')");
    let past = assert_matches(r"LOGNUM \d+, LOGPOS \d+", &errors);
    home.ggsci(&format!("ALTER EXTRACT ext1, {past}\nSTART EXTRACT ext1"));
    home.catch_up(&source, &target);
    assert_same_tables(&source, &target, &["item", "log"]);
    home.shows("INFO EXTRACT ext1", r"Log Number: 1\s+Record Offset: \d+");

    home.ggsci("STOP EXTRACT ext1");
    refused(&home, "ALTER EXTRACT ext1, LOGNUM 1", &["Give both"]);
    refused(&home, "ALTER EXTRACT ext1, LOGNUM 9, LOGPOS 4", &["ends at"]);
    refused(&home, "ALTER EXTRACT ext1, GTIDSET 'nonsense'", &["not a GTID set"]);

    home.ggsci(&format!("ALTER EXTRACT ext1, GTIDSET '{gtids}'"));
    assert!(start_and_abend(&home, "ext1")[errors.len()..].contains(past));
}

#[test]
fn a_stopped_extract_is_warned_of_expiry_and_leaves_nothing_behind() {
    let source =
        Mysql::options().setting("binlog-expire-logs-seconds", "2").start().create("source");
    let target = Sqlite::create("target");
    prepare(&[&source, &target], TABLES);
    let home = Home::start();
    home.add_groups(&source, &target);

    write(&source, 1);
    home.shows("INFO EXTRACT ext1", "may purge");

    let login = format!("DBLOGIN SOURCEDB {}", source.url());
    let said = home.ggsci(&format!("{login}\nUNREGISTER EXTRACT ext1\nDELETE EXTRACT ext1"));
    assert!(!said.contains("WARNING"), "{said}");
}

#[test]
fn cutover_names_what_is_not_copied() {
    let server = Mysql::start();
    let (source, target) = (server.create("source"), Sqlite::create("target"));
    source.run(
        "create table item (id int primary key);
         create table dated (id int primary key) with system versioning; insert into dated values (1)",
    );
    let home = Home::empty();
    home.ggsci(&replicate("shop", &source, &target, ""));

    assert_matches(
        "rows of source.dated are not copied",
        &home.ggsci_fails("CUTOVER shop, QUIET 0"),
    );
    home.ggsci("CUTOVER shop, QUIET 0, IGNOREUNCOPIED");
}

#[test]
fn a_replication_goes_on_at_a_replica_and_then_at_its_promotion() {
    for installation in MysqlInstallation::all().iter().take(2) {
        println!("On {}", installation.title());
        let [primary, replica] =
            [(); 2].map(|()| MysqlOptions::of(installation).promotable().start());
        replica.follow(&primary);

        // The primary's files get higher numbers, and a keyless table shows any row that comes twice.
        let (first, second) = (primary.create("shop"), replica.existing("shop"));
        first.run("create table event (n int); flush local binary logs; flush local binary logs");
        let (address, target) = (Proxy::to(primary.port()), Sqlite::create("target"));
        let (home, url) = (Home::empty(), first.url_through(&address) + "?ssl-mode=DISABLED");
        let has_events = |count: u32| {
            home.ggsci("WAIT shop");
            let expected = format!("{count}|{count}");
            assert_eq!(target.run("select count(*), count(distinct n) from event"), expected);
        };

        home.ggsci(&format!("REPLICATE shop FROM {url} TO {}", target.url()));
        let extract =
            assert_matches(r"EXTRACT +RUNNING +(\w+)", &home.ggsci("INFO ALL")).to_owned();
        home.params(
            "late",
            &format!("EXTRACT late\nSOURCEDB {url}\nEXTTRAIL ./dirdat/lt\nTABLE shop.event;"),
        );
        home.ggsci("ADD EXTRACT late, TRANLOG, BEGIN NOW\nADD EXTTRAIL ./dirdat/lt, EXTRACT late");

        first.run("insert into event values (1); xa start 'x'; insert into event values (2); xa end 'x'; xa prepare 'x'");
        has_events(1);

        // Extract is behind when the address moves.
        address.stall();
        first.run("insert into event values (3); xa commit 'x'");
        replica.catch_up_with(&primary);
        address.redirect(replica.port());
        address.resume();
        has_events(3);
        home.logs("goes on there after GTIDs.* 10000 added");

        // Nothing is written to a read-only replica, though this login could.
        target.run("update event set n = 9 where n = 1");
        assert_matches("differ", &home.ggsci_fails("VERIFY shop"));
        home.ggsci("VERIFY shop, REPAIR\nWAIT shop\nCUTOVER shop");
        replica.catch_up_with(&primary);

        second.run("stop replica");
        let said = home.ggsci_fails("CUTOVER shop, IGNOREUNCOPIED");
        assert_matches("replica that has stopped", &said);
        first.run("insert into event values (-1); insert into event values (-2)");
        replica.promote();

        second.run("insert into event values (4)");
        home.ggsci("RELOAD shop, TABLE shop.event");
        home.ggsci(&format!("STOP EXTRACT {extract}"));
        second.run("insert into event values (5)");
        home.ggsci(&format!("START EXTRACT {extract}\nVERIFY shop"));
        has_events(5);

        // The old primary lacks what came since, however many transactions it has of its own.
        first.run(&"insert into event values (-3);".repeat(30));
        address.redirect(primary.port());
        assert_matches("has not logged all of", &home.abends(&extract));

        address.redirect(replica.port());
        second.run("flush local binary logs");
        wait_for("the purge", || {
            second.run("purge binary logs before now() + interval 1 day");
            second.run("show binary logs").lines().count() == 1
        });
        assert_matches("changes in between are missing", &start_and_abend(&home, "late"));
    }
}
