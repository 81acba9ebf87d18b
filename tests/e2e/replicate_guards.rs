//! Loads, reloads and removals in the corners where they could lose or double rows.

use ogg_testkit::{
    Database, Engine, ExtractGroup, Home, Postgres, PostgresDatabase, PumpGroup, ReplicatGroup,
    assert_matches, assert_same_tables,
};

use crate::fixtures::{kill_loader, refused, replicate};

const WAITERS: &str = "select count(*) from pg_stat_activity
                       where datname = current_database() and wait_event_type = 'Lock'";

const CHUNKS: &str = "select count(*) from opengg_load where item like '% chunk %'";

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
    target.shows("select to_regclass('item') is not null", "t");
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
    target.shows(CHUNKS, "2");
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
fn removal_spares_the_heartbeats_of_a_neighbour_and_needs_its_login() {
    let server = Engine::named("mariadb").start();
    let [source, east, west] = ["source", "east", "west"].map(|name| server.database(name));
    source.run("create table item (id int primary key)");

    let home = Home::empty();
    home.ggsci(&replicate("east", &*source, &*east, ""));
    home.ggsci(&replicate("west", &*source, &*west, ""));
    home.ggsci("DELETE REPLICATION east !");
    assert_eq!(source.run("select count(*) > 0 from gg_heartbeat_seed"), "1");

    home.ggsci("DELETE CREDENTIALSTORE");
    refused(&home, "DELETE REPLICATION west !", &["west is kept", "ABANDON"]);
    assert_matches(
        "(?s)in the target.*in the source",
        &home.ggsci("DELETE REPLICATION west, ABANDON !"),
    );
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

const STAGES: &str = "select tablename from pg_tables where tablename like 'opengg_stage_%'";

#[test]
fn a_resumed_append_leaves_the_targets_own_rows_alone() {
    let (source, target) = databases(
        "create table item (id int primary key, name text); insert into item values (1), (2);
         create table last (id int primary key); insert into last values (1)",
        "create table item (id int primary key, name text, seen serial unique);
         insert into item values (2, 'own'), (8, 'own'), (9, 'own')",
    );
    let home = Home::empty();
    let command = replicate("shop", &source, &target, "APPEND");
    refused(&home, &command, &["public.item of the target refused.*\\(2\\)"]);

    source.run(
        "delete from item where id = 2; insert into item values (3), (8), (9);
         delete from item where id = 8",
    );
    refused(&home, &command, &[r"\(9\)"]);
    assert_eq!(target.run("select id, name from item order by 1"), "2|own\n8|own\n9|own");

    source.run("delete from item where id = 9");
    home.ggsci(&command);
    assert_eq!(target.run("select id, name from item order by 1"), "1|\n2|own\n3|\n8|own\n9|own");
    assert_eq!(target.run(STAGES), "");
}

#[test]
fn the_rows_that_append_has_kept_are_no_difference_and_are_deleted_only_on_request() {
    let (source, target) = databases(
        "create table item (id int primary key, name text); insert into item values (1), (2);
         create table made (id int primary key)",
        "create table item (id int primary key, name text); insert into item values (8, 'own'), (9, 'own')",
    );
    let (home, items) = (Home::empty(), "select * from item order by 1");
    home.ggsci(&replicate("shop", &source, &target, "APPEND"));
    assert_matches("item has 2 rows of its own.*No row differs", &home.ggsci("VERIFY shop"));
    assert_matches("extra +id = 8", &home.ggsci_fails("VERIFY shop, STRICT"));
    home.ggsci("CUTOVER shop, QUIET 0");

    target.run("delete from item where id = 1; update item set name = 'wrong' where id = 2");
    assert_matches("Repaired 2 rows", &home.ggsci("VERIFY shop, REPAIR"));

    target.run("insert into made values (7)");
    assert_matches("extra +id = 7", &home.ggsci_fails("VERIFY shop"));
    refused(&home, "VERIFY shop, REPAIR", &["public.made has rows", "STRICT"]);
    home.ggsci("VERIFY shop, REPAIR, STRICT, TABLE public.made");

    source.run("insert into item values (8, 'new')");
    home.abends("rshop");
    refused(&home, "VERIFY shop, REPAIR", &["public.item has rows that APPEND may have kept"]);
    assert_eq!(target.run(items), "1|\n2|\n8|own\n9|own");

    home.ggsci("VERIFY shop, REPAIR, STRICT");
    assert_eq!(target.run(items), "1|\n2|\n8|new");
}

#[test]
fn a_repair_spares_the_rows_that_another_replication_has_kept() {
    let table = "create table item (id int primary key);";
    let (east, target) = databases(&format!("{table} insert into item values (1)"), "");
    let (west, home) = (east.server().create("west"), Home::empty());
    west.run(&format!("{table} insert into item values (2)"));

    home.ggsci(&replicate("east", &east, &target, ""));
    target.run("insert into item values (9)");
    home.ggsci(&replicate("west", &west, &target, "APPEND"));

    home.ggsci("VERIFY east, REPAIR");
    assert_eq!(target.run("select id from item order by 1"), "1\n2\n9");
}

#[test]
fn a_keyless_table_keeps_its_chunks_whatever_happens_to_its_rows() {
    let (source, target) = databases(
        "create table log (n int, note text);
         insert into log select i % 9000, repeat('x', 400) from generate_series(1, 18000) i",
        "create table log (n int, note text)",
    );
    let (home, kept) = (Home::empty(), "select min(xmin::text::int8) from log where n = 77");
    home.ggsci(&replicate("shop", &source, &target, "WORKERS 1, MAXRATE 2, NOWAIT"));
    target.shows("select count(*) > 0 from log", "t");
    home.ggsci("STOP JOB shop");
    let writer = target.run(kept);

    // Equal rows lie in finished chunks and in others, and new ones take the place of deleted ones.
    source.run("delete from log where ctid = '(0,1)' or n between 100 and 199");
    source.run("vacuum log");
    source.run(
        "insert into log select i, repeat('x', 400) from generate_series(150, 300) i;
         update log set note = null where n = 5; update log set n = n where n = 6",
    );
    home.ggsci("REPLICATE shop, MAXRATE 1000\nVERIFY shop");

    assert_eq!(target.run(kept), writer);
    assert!(!home.log().contains("copied again"), "{}", home.log());
}

#[test]
fn a_finished_keyless_table_is_mended_once_however_often_the_load_resumes() {
    let table = "create table item (id int, name text);";
    let (source, target) =
        databases(&format!("{table} insert into item values (1), (1), (1), (2)"), table);
    let home = interrupted(&source, &target, "", "4");
    let (mut blocker, kept) = (target.session(), "select xmin from item where id = 2");
    let writer = target.run(kept);

    source.run("delete from item where ctid = '(0,1)'; insert into item values (3), (3)");
    blocker.run("begin; lock last in share mode");
    home.ggsci("REPLICATE shop, NOWAIT");
    target.shows("select count(*) from item", "5");
    home.ggsci("STOP JOB shop");
    blocker.run("commit");

    source.run("update item set name = 'new' where id = 3");
    home.ggsci("REPLICATE shop\nVERIFY shop");
    assert_eq!(target.run(kept), writer);
}

#[test]
fn a_reload_that_fails_survives_the_loss_of_its_stage_and_can_be_given_up() {
    let (source, target) = databases(
        "create table item (id int primary key, name text); insert into item values (1), (2);
         create table log (id int); insert into log values (1)",
        "",
    );
    let home = Home::empty();
    home.ggsci(&replicate("shop", &source, &target, ""));

    target.run("alter table item add constraint odd check (id <> 2) not valid");
    refused(&home, "RELOAD shop, TABLE public.item", &["odd"]);
    target.run(&format!("drop table {}", target.run(STAGES)));
    refused(&home, "RELOAD shop, TABLE public.item", &["odd"]);

    source.run("insert into item values (3); insert into log values (1)");
    target.shows("select count(*) from log", "2");
    refused(&home, "RELOAD shop, TABLE public.log", &["odd"]);
    source.run("delete from item where id = 1; insert into log values (1), (4)");

    home.ggsci("RELOAD shop, ABANDON");
    source.run("insert into item values (5)");
    home.ggsci("VERIFY shop");
    assert_eq!(target.run(STAGES), "");
}

#[test]
fn removal_deletes_no_row_of_an_unfinished_load() {
    let (source, target) =
        databases("create table item (id int primary key); insert into item values (1), (2);", "");
    let home = interrupted(&source, &target, "", "2");
    target.run("truncate item; insert into item values (7), (8)");

    assert_matches("gave to public.item stay", &home.ggsci("DELETE REPLICATION shop !"));
    assert_eq!(target.run("select id from item order by 1"), "7\n8");
    assert!(target.try_run("insert into item values (7)").is_err(), "it has no key");
}

#[test]
fn a_table_that_was_emptied_by_hand_is_copied_again() {
    let table = "create table item (id int primary key);";
    let (source, target) = databases(&format!("{table} insert into item values (1), (2)"), table);
    let home = interrupted(&source, &target, "", "2");

    target.run("truncate item");
    home.ggsci("REPLICATE shop\nVERIFY shop");
}

#[test]
fn reload_and_verify_follow_the_clauses_of_a_pump() {
    let (source, target) = databases(
        "create table item (id int primary key, name text, secret text);
         insert into item select i, 'old', 'x' from generate_series(1, 5) i",
        "create table ware (id int primary key, name text)",
    );
    let home = Home::start();
    let pumped = "EXTTRAIL ./dirdat/eb
                  TABLE public.item, TARGET public.ware, COLSEXCEPT (secret), WHERE (id > 2);";

    ExtractGroup::of(&source).add(&home);
    PumpGroup { parameters: pumped.to_owned(), ..PumpGroup::to("") }.add(&home);
    ReplicatGroup { trail: "eb", ..ReplicatGroup::of(&source, &target) }.add(&home);
    home.ggsci("START ER *");
    assert_matches("3 rows differ", &home.ggsci_fails("VERIFY rep1"));

    // The reload brings this row, so Replicat must pass over it under the pump's name for the table.
    home.ggsci("STOP rep1");
    source.run("insert into item values (6, 'new')");
    home.ggsci("RELOAD rep1, TABLE public.item\nVERIFY rep1");

    target.run("update ware set name = 'wrong' where id = 4");
    assert_matches("Repaired 1 row", &home.ggsci("VERIFY rep1, REPAIR"));
    assert_eq!(target.run("select * from ware order by 1"), "3|old\n4|old\n5|old\n6|new");
}

#[test]
fn a_replicat_whose_checkpoint_row_is_out_of_sight_keeps_its_rows() {
    let table = "create table item (id int primary key);";
    let (east, target) = databases(&format!("{table} insert into item values (1)"), table);
    let west = east.server().create("west");
    west.run(&format!("{table} insert into item values (2)"));
    target.run(
        "create role west login superuser password 'pw'; create schema authorization west;
         create role east login superuser password 'pw'; create schema authorization east",
    );
    let home = Home::empty();

    for (name, source) in [("east", &east), ("west", &west)] {
        let to = target.url_as(&format!("{name}:pw"));
        home.ggsci(&format!("REPLICATE {name} FROM {} TO {to}, APPEND", source.url()));
    }
    assert_eq!(
        target.run("select count(*) from pg_tables where tablename = 'opengg_checkpoint'"),
        "2"
    );
    home.ggsci("VERIFY east, REPAIR");

    target.run("alter role west nologin");
    refused(&home, "VERIFY east, REPAIR", &["RWEST may write public.item too"]);
    assert_eq!(target.run("select id from item order by 1"), "1\n2");
}

#[test]
fn a_table_that_extract_filters_keeps_its_chunks() {
    let table = "create table item (id int primary key, n int);";
    let (source, target) =
        databases(&format!("{table} insert into item values (1, 1), (2, 1), (3, 0)"), table);
    let home =
        interrupted(&source, &target, ", TABLE public.last, TABLE public.item, WHERE (n = 1)", "2");
    let kept = "select xmin from item where id = 1";
    let writer = target.run(kept);

    source.run("update item set n = 1 - n where id > 1");
    home.ggsci("REPLICATE shop\nWAIT shop");
    assert_eq!(target.run("select id from item order by 1"), "1\n3");
    assert_eq!(target.run(kept), writer);
}

#[test]
fn a_load_to_files_takes_no_second_snapshot_once_it_has_sent_rows() {
    let (source, home) = (ogg_testkit::Sqlite::create("shop"), Home::empty());
    source.run(
        "create table item (id integer primary key, n int, note text);
         with recursive numbers (id) as (select 1 union all select id + 1 from numbers limit 50)
         insert into item select id, 0, hex(zeroblob(50000)) from numbers;
         insert into item values (51, 'no number', '')",
    );
    let command = format!("REPLICATE lake FROM {} TO file:out?format=csv", source.url());
    assert_matches("id = 51", &home.ggsci_fails(&command));

    std::fs::remove_file(home.path().join("dirdat/rlake_snapshot.whole")).unwrap();
    source.run("delete from item where id = 51");
    assert_matches("would repeat its rows", &home.ggsci_fails(&command));
}
