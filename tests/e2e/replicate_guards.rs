//! Loads, reloads and removals in the corners where they could lose or double rows.

use ogg_testkit::{Database, Home, Postgres, PostgresDatabase, assert_same_tables};

use crate::fixtures::{kill_loader, refused, replicate};

const WAITERS: &str = "select count(*) from pg_stat_activity
                       where datname = current_database() and wait_event_type = 'Lock'";

fn databases(source: &str, target: &str) -> (PostgresDatabase, PostgresDatabase) {
    let server = Postgres::start();
    let pair = (server.create("source"), server.create("target"));
    pair.0.run(source);
    pair.1.run(target);
    pair
}

/// Leaves a load stopped that has `rows` in the table `item`, and none in the table `last`.
fn interrupted(
    source: &PostgresDatabase,
    target: &PostgresDatabase,
    options: &str,
    rows: &str,
) -> Home {
    for database in [source, target] {
        database.run("create table last (id int primary key)");
    }
    source.run("insert into last values (1)");
    let (home, mut blocker) = (Home::empty(), target.session());
    blocker.run("begin; lock last in share mode");

    home.ggsci(&replicate("shop", source, target, &format!("NOWAIT {options}")));
    target.shows("select count(*) from item", rows);
    home.ggsci("STOP JOB shop");
    blocker.run("commit");
    home
}

#[test]
fn a_chunk_whose_commit_outlasts_its_loader_is_mended_like_any_other() {
    let table = "create table item (id int primary key, name text);";
    let (source, target) = databases(
        &format!("{table} insert into item values (1, 'old')"),
        &format!(
            "{table}
             create table gate (id int);
             create function pass() returns trigger language plpgsql as
                 $$ begin lock public.gate in share mode; return null; end $$;"
        ),
    );
    let (home, mut blocker, mut keeper) = (Home::empty(), target.session(), target.session());

    // The load is kept from its first row until the ledger has a trigger that delays commits.
    blocker.run("begin; lock item in share mode");
    home.ggsci(&replicate("shop", &source, &target, "NOWAIT"));
    target.shows(WAITERS, "1");
    target.run(
        "create constraint trigger slow after insert on opengg_load initially deferred
             for each row when (new.item like '% chunk %') execute function pass();
         alter table opengg_load enable always trigger slow",
    );
    keeper.run("begin; lock gate in exclusive mode");
    blocker.run("commit");
    target.shows(
        "select count(*) from pg_locks where relation = 'gate'::regclass and not granted",
        "1",
    );

    source.run("update item set name = 'new'");
    kill_loader(&home);
    target.shows(WAITERS, "2");
    keeper.run("commit");

    home.ggsci("REPLICATE shop\nWAIT shop");
    assert_same_tables(&source, &target, &["item"]);
}

#[test]
fn rows_are_copied_again_if_extract_has_skipped_changes_since() {
    let table = "create table item (id int primary key);";
    let (source, target) = databases(&format!("{table} insert into item values (1), (2)"), table);
    let home = interrupted(&source, &target, "", "2");

    home.ggsci("STOP eshop");
    let csn = source.run("delete from item where id = 1; select pg_current_wal_lsn()");
    home.ggsci(&format!("START eshop, AFTERCSN {csn}\nREPLICATE shop\nWAIT shop"));
    assert_same_tables(&source, &target, &["item"]);
}

#[test]
fn a_reload_ends_only_when_replicat_is_past_the_changes_of_an_earlier_extract() {
    let tables = "create table item (id int primary key); create table other (id int primary key)";
    let ((source, target), home) = (databases(tables, ""), Home::empty());
    home.ggsci(&replicate("shop", &source, &target, ""));

    target.run("insert into other values (1)");
    source.run("insert into other values (1); insert into item values (1)");
    home.abends("rshop");
    home.ggsci(
        "STOP eshop\nDBLOGIN USERIDALIAS eshop\nDELETE EXTRACT eshop !\n\
         REGISTER EXTRACT eshop\nADD EXTRACT eshop, TRANLOG, BEGIN NOW\n\
         ADD EXTTRAIL ./dirdat/aa, EXTRACT eshop\nRELOAD shop, TABLE public.item, NOWAIT",
    );
    home.logs("must get past the changes of an earlier Extract");

    target.run("delete from other");
    home.ggsci("REPLICATE shop\nWAIT shop");
    assert_same_tables(&source, &target, &["item", "other"]);
}

#[test]
fn a_row_that_two_spellings_of_its_key_find_is_written_once() {
    let table = "create table item (id numeric primary key);";
    let (source, target) =
        databases(&format!("{table} insert into item select generate_series(1, 6000)"), table);
    let home = interrupted(&source, &target, "", "6000");

    source.run("update item set id = id * 1.00000");
    home.ggsci("REPLICATE shop\nWAIT shop");
    assert_same_tables(&source, &target, &["item"]);
}

#[test]
fn a_changed_key_that_is_filtered_out_does_not_delete_the_row_of_another_table() {
    let (source, target) = databases(
        "create table east (id int primary key, name text); insert into east values (1, 'east');
         create table west (id int primary key, name text); insert into west values (1), (20)",
        "create table item (id int primary key, name text)",
    );
    let maps = ", MAP public.east, TARGET public.item, MAP public.west, TARGET public.item, WHERE (id > 9)";
    let home = interrupted(&source, &target, maps, "2");

    source.run("update west set name = 'west'");
    home.ggsci("REPLICATE shop\nWAIT shop");
    assert_eq!(target.run("select * from item order by id"), "1|east\n20|west");
}

#[test]
fn the_rows_of_another_replication_outlast_repair_reload_and_removal() {
    let table = "create table item (id int primary key);";
    let (east, target) = databases(&format!("{table} insert into item values (1)"), table);
    let west = east.server().create("west");
    west.run(&format!(
        "{table} insert into item values (2); create table last (id int primary key)"
    ));
    target.run("create table last (id int primary key)");

    let (home, mut blocker) = (Home::empty(), target.session());
    home.ggsci(&replicate("east", &east, &target, ""));
    blocker.run("begin; lock last in share mode");
    home.ggsci(&replicate("west", &west, &target, "APPEND, NOWAIT"));
    target.shows("select count(*) from item", "2");
    refused(&home, "VERIFY east, REPAIR", &["RWEST is still being loaded"]);

    blocker.run("commit");
    home.ggsci("REPLICATE west");
    refused(&home, "RELOAD east, TABLE public.item", &["RWEST writes", "REPLACE"]);
    refused(&home, "RELOAD west, TABLE public.item", &["APPEND", "REPLACE"]);

    home.ggsci("ADD REPLICAT third, EXTTRAIL ./dirdat/aa");
    refused(&home, "DELETE REPLICATION east !", &["also feeds REPLICAT THIRD"]);
    assert_eq!(target.run("select id from item order by 1"), "1\n2");

    home.ggsci("RELOAD east, TABLE public.item, REPLACE");
    assert_eq!(target.run("select id from item"), "1");
}

#[test]
fn removal_does_not_empty_a_table_that_somebody_else_made_first() {
    // A slot would wait for an open transaction on its own server.
    let (source, target) = (Postgres::start().create("source"), Postgres::start().create("target"));
    source.run("create table item (id int primary key)");
    let (home, mut other) = (Home::empty(), target.session());

    other.run("begin; create table item (id int); insert into item values (7)");
    home.ggsci(&replicate("shop", &source, &target, "NOWAIT"));
    target.shows(WAITERS, "1");
    other.run("commit");
    home.logs("Cannot create table public.item");

    home.ggsci("DELETE REPLICATION shop !");
    assert_eq!(target.run("select id from item"), "7");
}
