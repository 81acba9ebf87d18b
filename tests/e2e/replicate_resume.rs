//! An interrupted load keeps its finished chunks, whatever the table's key, mapping and target,
//! and never counts on rows that a restore has taken from the target.

use std::path::Path;

use ogg_testkit::{
    Database, Engine, Home, Installation, Postgres, PostgresDatabase, PostgresOptions, Scratch,
    assert_matches,
};

use crate::faults::copy_folder;
use crate::fixtures::{refused, replicate, sampled};

/// `log` has several chunks, and rows that differ only in `secret`. The table `last` is copied last.
const SOURCE: &str = "
    create table log (n int, secret int, size real, note text);
    insert into log select i % 6000, i, 1 + i % 6000 / 4194304.0, repeat('x', 400) from generate_series(1, 15000) i;
    create table item (id int primary key, code int not null, name text);
    insert into item select i, -i, 'old' from generate_series(1, 1000) i;
    create table last (id int primary key);
    insert into last values (1)";

const LAST: &str = "create table last (id int primary key)";

/// Stops a load in the middle of `log`, and again when only `last` is left. Each time, hundreds of
/// rows change.
fn resume_twice(source: &dyn Database, target: &dyn Database, options: &str, lock: &str) {
    let (home, mut blocker) = (Home::empty(), target.session());
    let change = |from: u32| {
        source.run(&format!(
            "delete from log where secret between {from} and {from} + 300;
             update log set n = n + 1, note = null where secret between {from} + 400 and {from} + 700;
             insert into log select * from log where n = {from} + 2000;
             update item set id = id + 5000, code = code - 5000 where id between {from} / 10 and {from} / 10 + 150;
             update item set name = name || '{from}' where id % 3 = 0"
        ));
    };
    blocker.run(lock);
    home.ggsci(&replicate(
        "shop",
        source,
        target,
        &format!("{options} WORKERS 1, MAXRATE 3, NOWAIT"),
    ));
    target.shows("select sign(count(*)) from log", "1");
    home.ggsci("STOP JOB shop");
    change(1);

    home.ggsci("REPLICATE shop, MAXRATE 1000, NOWAIT");
    target.shows("select sign(count(*)) from item", "1");
    home.ggsci("STOP JOB shop");
    change(3000);

    drop(blocker);
    home.ggsci("REPLICATE shop\nVERIFY shop");
    assert_matches("Compared 0 rows", &home.ggsci("CUTOVER shop, QUIET 0, IGNOREUNCOPIED"));

    let log = home.log();
    assert!(!log.contains("copied again"), "{log}");
    assert_matches(
        r"Copying 6 of 6 chunks.*Copying [3-5] of 6 chunks.*Copying 1 of 6 chunks",
        &log,
    );
}

/// Before version 14, a table without a key is one chunk.
fn newest_postgres() -> Postgres {
    PostgresOptions::of(Installation::all().iter().max_by_key(|it| it.major()).unwrap()).start()
}

fn resume_on_postgres(tables: &str, options: &str) {
    let server = newest_postgres();
    let (source, target) = (server.create("source"), server.create("target"));
    source.run(SOURCE);
    target.run(&format!("{tables}; {LAST}"));

    resume_twice(&source, &target, options, "begin; lock last in share mode");
}

#[test]
fn under_the_clauses_of_a_map() {
    resume_on_postgres(
        "create table log (twice int, note text); create table item (code int primary key, name text)",
        "MAP public.log, TARGET public.log, COLMAP (twice = @COMPUTE (n * 2), note = note), WHERE (n > 20), \
         MAP public.item, TARGET public.item, COLMAP (code = code, name = name),",
    );
}

#[test]
fn under_the_clauses_of_a_table() {
    resume_on_postgres(
        "create table log (n int, size real, note text);
         create table item (id int primary key, name text, label text)",
        "TABLE public.last, TABLE public.log, COLSEXCEPT (secret), WHERE (n > 20), \
         TABLE public.item, COLSEXCEPT (code), COLMAP (USEDEFAULTS, label = @STRUP (name)),",
    );
}

#[test]
fn in_a_target_that_filtered_tables_share() {
    let server = Postgres::start();
    let (source, target) = (server.create("source"), server.create("target"));
    source.run(&format!(
        "create table east (id int primary key, name text); insert into east select generate_series(1, 500);
         create table west (id int primary key, name text); insert into west select generate_series(1, 999);
         {LAST}; insert into last values (1)"
    ));
    target.run(&format!("create table item (id int primary key, name text); {LAST}"));

    let (home, mut blocker) = (Home::empty(), target.session());
    let maps = "MAP public.east, TARGET public.item, MAP public.west, TARGET public.item, WHERE (id > 500), NOWAIT";
    blocker.run("begin; lock last in share mode");
    home.ggsci(&replicate("shop", &source, &target, maps));
    target.shows("select count(*) from item", "999");
    home.ggsci("STOP JOB shop");
    drop(blocker);

    source.run(
        "update west set name = 'west' where id % 2 = 0; update east set id = -id where id < 9",
    );
    home.ggsci("REPLICATE shop\nVERIFY shop");
    assert_matches("Copying 1 of 3 chunks", &home.log());
}

#[test]
fn in_mysql_tables_without_an_index() {
    let server = newest_postgres();

    for (number, engine) in sampled("no index", Engine::versions("mariadb")).into_iter().enumerate()
    {
        println!("On {engine}");
        let (source, target) =
            (server.create(&format!("source{number}")), engine.start().database("target"));
        source.run(SOURCE);
        target.run(&format!(
            "create table log (n int, size float, note text, own int default 7);
             create table item (id int, code int, name text); {LAST}"
        ));
        let options = "MAP public.log, TARGET target.log, COLSEXCEPT (secret),";
        resume_twice(&source, &*target, options, "lock tables last read");
    }
}

#[test]
fn a_key_that_stopped_the_load_does_not_stop_it_once_it_is_gone() {
    let server = Postgres::start();
    let (source, target) = (server.create("source"), server.create("target"));
    source.run(
        "create table item (id bigint primary key, note text);
         insert into item select i, repeat('x', 400) from generate_series(1, 8000) i;
         insert into item values (1e10)",
    );
    target.run("create table item (id int primary key, note text)");

    // The clause keeps the check from finding the key first.
    let (home, options) =
        (Home::empty(), "WORKERS 1, MAP public.item, TARGET public.item, COLMAP (USEDEFAULTS)");
    refused(
        &home,
        &replicate("shop", &source, &target, options),
        &["cannot be loaded.*id = 10000000000"],
    );
    source.run("update item set id = 0 where id = 1e10");
    home.ggsci("REPLICATE shop\nVERIFY shop");
}

/// A source with the tables `item` and `last`, and a target with a server of its own.
fn pair_to_restore() -> (PostgresDatabase, PostgresDatabase, Home) {
    let [source, target] = [(); 2].map(|()| Postgres::start().create("db"));

    source.run(&format!("create table item (id int primary key); {LAST}"));
    target.run("create table item (id int primary key); create table last (id int)");
    source.run("insert into item values (1), (2); insert into last values (1)");
    (source, target, Home::empty())
}

/// Gives what restores it.
fn back_up(target: &PostgresDatabase) -> impl Fn() {
    let (server, backup) = (target.server(), Scratch::new());
    let offline = move |from: &Path, to: &Path| {
        server.stop();
        copy_folder(from, to);
        server.start_again();
    };
    offline(server.data_folder(), backup.path());
    move || offline(backup.path(), server.data_folder())
}

#[test]
fn a_target_that_is_restored_to_the_middle_of_its_first_load() {
    let (source, target, home) = pair_to_restore();
    let mut blocker = target.session();
    blocker.run("begin; lock item in share mode");

    // The rows have all their chunks, but are not mended yet.
    home.ggsci(&replicate("shop", &source, &target, "NOWAIT"));
    target.shows("select count(*) from last", "1");
    home.ggsci("STOP JOB shop");
    source.run("update last set id = 2");
    blocker.run("commit; begin; lock last in share mode");
    home.ggsci("REPLICATE shop, NOWAIT");
    target.shows("select count(*) from item", "2");
    home.ggsci("STOP JOB shop");
    drop(blocker);
    let restore = back_up(&target);

    // A load that is unfinished goes on from the backup, though it had come further.
    let mut blocker = target.session();
    blocker.run("begin; lock last in share update exclusive mode");
    home.ggsci("REPLICATE shop, NOWAIT");
    home.logs("The rows of 2 tables are copied");
    home.ggsci("STOP JOB shop");
    restore();
    home.ggsci("REPLICATE shop\nVERIFY shop\nSTOP rshop");

    restore();
    refused(&home, "START rshop", &["taken during its first load"]);
    refused(
        &home,
        "ALTER REPLICAT rshop, EXTSEQNO 0, EXTRBA 0\nSTART rshop",
        &["taken during its first load"],
    );
}

#[test]
fn a_target_that_is_restored_to_the_middle_of_a_reload() {
    let (source, target, home) = pair_to_restore();
    home.ggsci(&replicate("shop", &source, &target, ""));

    target.run("alter table item add constraint odd check (id <> 2) not valid");
    refused(&home, "RELOAD shop, TABLE public.item", &["odd"]);
    target.run("alter table item drop constraint odd");
    source.run("insert into item values (3); insert into last values (3)");
    target.shows("select count(*) from last", "2");
    let restore = back_up(&target);

    for remedy in ["REPLICATE shop", "RELOAD shop, TABLE public.item", "VERIFY shop, REPAIR"] {
        home.ggsci(&format!("{remedy}\nVERIFY shop\nSTOP rshop\nSTART rshop"));
        restore();
        source.run("insert into last select max(id) + 1 from last");
        assert_matches("before the latest reload of public.item", &home.abends("rshop"));
    }
    target.run("alter table item add constraint odd check (id <> 2) not valid");
    refused(&home, "RELOAD shop, TABLE public.item", &["odd"]);
    refused(&home, "RELOAD shop, ABANDON", &["no earlier rows in step"]);
}
