//! The procedures that the manual gives for a SQLite source, carried out from GGSCI.

use ogg_core::time::Timestamp;
use ogg_testkit::{Database, Home, Sqlite, assert_matches, assert_same, prepare, wait_for};

use crate::fixtures::{EVERY_MAP, EVERY_TABLE, refused, sqlite_pair, start_with};

const TABLE: &str = "create table item (id integer primary key, name text unique, size int);
                     insert into item values (1, 'a', 1), (2, 'b', 2)";

fn replicating() -> (Sqlite, Sqlite, Home) {
    let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
    prepare(&[&source, &target], TABLE);

    let home = Home::replicating(&source, &target);
    home.catch_up(&source, &target);
    (source, target, home)
}

fn on_source(home: &Home, source: &Sqlite, command: &str) {
    home.ggsci(&format!("DBLOGIN SOURCEDB {}\n{command}", source.url()));
}

#[test]
fn a_replicat_that_starts_on_a_locked_target_waits_for_it() {
    let (source, target, home) = replicating();
    home.ggsci("STOP REPLICAT rep1");

    let application = target.connect();
    application.execute_batch("BEGIN IMMEDIATE").unwrap();
    home.ggsci("START REPLICAT rep1");
    home.shows("SEND REPLICAT rep1, STATUS", "locked by another connection");
    drop(application);

    source.run("insert into item values (3, 'c', 3)");
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn an_extract_that_starts_on_a_locked_source_waits_for_it() {
    let (source, target, home) = replicating();
    home.ggsci("STOP EXTRACT ext1");
    // It has to write to the source that it now follows DDL.
    home.params("ext1", &format!("{}\nDDL INCLUDE MAPPED", home.read("dirprm/ext1.prm")));

    let application = source.connect();
    application.execute_batch("BEGIN IMMEDIATE").unwrap();
    home.ggsci("START EXTRACT ext1");
    home.shows("INFO EXTRACT ext1", "locked by another connection");
    drop(application);

    source.run("insert into item values (3, 'c', 3)");
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn an_added_column_arrives_once_the_triggers_are_renewed() {
    let (source, target, home) = replicating();
    let alter = "alter table item add column colour text default 'red'";

    source.run(&format!(
        "{alter}; update item set colour = 'blue' where id = 1; insert into item values (3, 'c', 3, null)"
    ));
    assert_matches("main.item.*colour.*ADD TRANDATA main.item", &home.abends("ext1"));

    target.run(alter);
    on_source(&home, &source, "ADD TRANDATA main.item\nSTART EXTRACT ext1");
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn a_table_is_migrated_between_delete_and_add_trandata() {
    let (source, target, home) = replicating();
    source.run("replace into item values (3, 'a', 3)");

    on_source(&home, &source, "DELETE TRANDATA main.item");
    home.catch_up(&source, &target);
    for database in [&source, &target] {
        database.run("alter table item drop column size");
    }
    on_source(&home, &source, "ADD TRANDATA main.item");

    source.run("update or replace item set name = 'b' where id = 3");
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn a_target_can_be_the_source_of_another() {
    let (source, middle, first) = replicating();
    let last = Sqlite::create("last");
    prepare(&[&last], &format!("{TABLE}; insert into done values (1)"));
    let second = Home::replicating(&middle, &last);

    source.run("replace into item values (3, 'a', 3); update item set size = size + 1");
    second.catch_up(&source, &last);
    assert_same(&source, &last);
    assert_eq!(first.errors(), "");
}

#[test]
fn a_primary_key_that_allows_null_is_explained_and_its_rows_arrive() {
    let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
    prepare(&[&source, &target], "create table item (id int primary key, name text)");
    let home = Home::replicating(&source, &target);
    home.logs("primary key of table main.item allows NULL in id");
    assert!(!home.log().contains("No unique key is defined for table main.item"));

    source.run("insert into item values (null, 'a'), (null, 'b'), (1, 'c')");
    home.catch_up(&source, &target);
    source.run("update item set name = 'd' where name = 'b'; delete from item where id = 1");
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn a_mistyped_column_leaves_the_journal_mode_as_it_was() {
    let (home, source) = (Home::start(), Sqlite::create("source"));
    source.run(&format!("pragma journal_mode = delete; {TABLE}"));
    let add = format!("DBLOGIN SOURCEDB {}\nADD TRANDATA main.item, COLS (nmae)", source.url());

    assert_matches("no column nmae", &home.ggsci_fails(&add));
    assert_eq!(source.run("pragma journal_mode"), "delete");
}

#[test]
fn leaving_out_one_transaction_does_not_take_its_neighbours() {
    let ignoring = "TABLE main.flag, EVENTACTIONS (IGNORE TRANSACTION);";

    for (group, line) in
        [("ext1", "TRANLOGOPTIONS FILTERTABLE main.flag"), ("ext1", ignoring), ("rep1", ignoring)]
    {
        let (source, target) = sqlite_pair(&format!("{TABLE}; create table flag (n)"));
        let home = Home::replicating(&source, &target);
        let params = home.read(&format!("dirprm/{group}.prm"));

        home.ggsci("STOP ER *");
        source.run("insert into item values (3, 'c', 3)");
        source.run("insert into flag values (1)");
        home.params(group, &format!("{params}\n{line}"));
        home.try_ggsci("START ER *");
        assert_matches("main.flag.*SQLite.*where", &home.abends(group));

        home.params(group, &params);
        home.ggsci("START ER *");
        home.catch_up(&source, &target);
        assert_same(&source, &target);
    }
}

#[test]
fn a_checkpoint_table_is_a_filter_table_that_leaves_out_only_its_replicat() {
    let (source, middle, first) = replicating();
    let last = Sqlite::create("last");
    prepare(&[&last], TABLE);
    let tables = format!("TRANLOGOPTIONS FILTERTABLE main.ggchkpt\n{EVERY_TABLE}");
    let second = start_with(&middle, &last, &tables, EVERY_MAP);

    second.ggsci("STOP EXTRACT ext1");
    middle.run("insert into item values (3, 'own', 3)");
    source.run("insert into item values (4, 'replicated', 4)");
    first.catch_up(&source, &middle);

    second.ggsci("START EXTRACT ext1");
    second.catch_up(&middle, &last);
    assert_eq!(last.run("select name from item where id > 2"), "own");
}

/// A time that the log, which counts milliseconds, has after all earlier writes and before later ones.
fn moment() -> String {
    let pass = || {
        let due = Timestamp::now().0 + 2000;
        wait_for("the clock", || Timestamp::now().0 > due);
        Timestamp::now()
    };
    let time = pass();
    pass();
    time.precise().to_string()
}

#[test]
fn beginning_at_a_time_sends_nothing_twice() {
    let (source, target) = sqlite_pair("create table log (note text)");
    let home = Home::replicating(&source, &target);

    source.run("insert into log values ('sent')");
    home.catch_up(&source, &target);
    home.ggsci("STOP EXTRACT ext1");

    let stopped = moment();
    source.run("insert into log values ('first')");
    let between = moment();
    source.run("insert into log values ('second')");

    refused(&home, &format!("ALTER ext1, BEGIN {between}"), &["where transactions end"]);
    home.ggsci(&format!("ALTER ext1, BEGIN {stopped}\nSTART ext1"));
    home.catch_up(&source, &target);
    assert_same(&source, &target);

    home.ggsci("STOP EXTRACT ext1");
    source.run("insert into log values ('skipped')");
    home.ggsci(&format!("ALTER ext1, BEGIN {}", moment()));
    source.run("insert into log values ('third')");

    home.ggsci("START ext1");
    home.catch_up(&source, &target);
    assert_eq!(target.run("select group_concat(note) from log"), "sent,first,second,third");
}

#[test]
fn beginning_at_a_time_sends_nothing_twice_that_the_checkpoint_had_missed() {
    let (source, target) = sqlite_pair("create table log (note text)");
    let home = Home::replicating(&source, &target);

    home.ggsci("STOP EXTRACT ext1");
    let (checkpoint, stopped) = (home.read("dirchk/EXT1.cpe"), moment());
    home.ggsci("START ext1");
    source.run("insert into log values ('sent')");
    home.catch_up(&source, &target);

    // As a kill would leave it.
    home.ggsci("STOP EXTRACT ext1");
    home.write("dirchk/EXT1.cpe", checkpoint);
    source.run("insert into log values ('new')");

    home.ggsci(&format!("ALTER ext1, BEGIN {stopped}\nSTART ext1"));
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn changes_that_are_dropped_with_their_table_before_they_are_read_are_reported() {
    let (source, target) = sqlite_pair(&format!("{TABLE}; create table idle (n)"));
    let tables = format!("DDL INCLUDE MAPPED\n{EVERY_TABLE}");
    let home =
        start_with(&source, &target, &tables, &format!("DDLOPTIONS KEEPDROPPED\n{EVERY_MAP}"));

    source.run("insert into idle values (1)");
    home.catch_up(&source, &target);
    home.ggsci("STOP EXTRACT ext1");
    source.run("insert into item values (3, 'c', 3); drop table item; drop table idle");

    home.ggsci("START EXTRACT ext1");
    home.catch_up(&source, &target);
    assert_matches("WARNING.*main.item.*not read.*dropped", &home.log());
    assert!(!home.log().contains("changes to main.idle"));
}
