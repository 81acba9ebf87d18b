//! What an operator does and sees with a binlog as the source.

use ogg_testkit::{Database, Home, Mysql, Sqlite, assert_matches, assert_same_tables, prepare};

use crate::fixtures::{TABLES, refused, start_and_abend, write};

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
