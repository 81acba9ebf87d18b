//! Capture never breaks the application: it queues no write, fails none, and hoards no log. Nor does
//! it leave a table out in silence.

use std::thread;

use ogg_testkit::{
    Database, ExtractGroup, Home, Postgres, PostgresDatabase, assert_matches, assert_same, prepare,
    wait_for,
};

use crate::fixtures::{TABLES, on_sampled_versions, pair, pair_on, refused, write};

const WAITING_FOR_A_LOCK: &str = "select count(*) > 0 from pg_locks where not granted";

fn add_trandata(source: &PostgresDatabase, tables: &str) -> String {
    format!("DBLOGIN SOURCEDB {}\nADD TRANDATA {tables}", source.url())
}

#[test]
fn add_trandata_behind_a_long_transaction_lets_writes_go_on() {
    let (source, target) = pair();
    let home = Home::start();

    // The table has no key, so its identity must change, which takes an exclusive lock.
    let mut report = source.session();
    report.run("begin; select count(*) from log");

    thread::scope(|scope| {
        let adding = scope.spawn(|| home.ggsci(&add_trandata(&source, "public.log")));
        let mut application = source.session();

        // Queued behind a request that waits for the report, these would never return.
        application.run("set lock_timeout = '10s'");
        for _ in 0..3 {
            wait_for("a request for the lock", || application.run(WAITING_FOR_A_LOCK) == "t");
            application
                .run("insert into log values ('a'); update log set note = 'b'; delete from log");
        }
        assert!(!adding.is_finished());
        report.run("commit");
    });

    assert_eq!(source.run("select relreplident from pg_class where relname = 'log'"), "f");
    home.add_groups(&source, &target);
    home.ggsci("START ER *");
    source.run("insert into log values ('a'), ('b'); delete from log where note = 'a'");
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn add_trandata_names_a_blocker_that_stays() {
    let (source, _) = pair();
    let mut report = source.session();
    let blocker = report.run("begin; lock log in access share mode; select pg_backend_pid()");

    let blocker = format!(r"\b{blocker}\b");
    refused(&Home::start(), &add_trandata(&source, "public.log"), &["log", &blocker]);
    assert_eq!(source.run("select count(*) from pg_publication_tables"), "0");
    source.run("insert into log values ('a'); update log set note = 'b'");
}

#[test]
fn register_says_which_transaction_it_waits_for() {
    let (source, _) = pair();
    source.run("begin; insert into log values ('a'); prepare transaction 'forgotten'");

    let commands = format!("{}\nREGISTER EXTRACT ext1", add_trandata(&source, "public.item"));
    refused(&Home::start(), &commands, &["forgotten"]);
    source.shows("select count(*) from pg_replication_slots", "0");
}

#[test]
fn add_trandata_picks_the_least_identity_and_never_lowers_one() {
    on_sampled_versions(|options| {
        let source = options.start().create("source");
        source.run(
            "create table a_key (id int primary key);
             create table b_unique (id int not null unique);
             create table c_nullable (id int unique);
             create table d_deferrable (id int primary key deferrable);
             create table e_already_full (id int primary key);
             alter table e_already_full replica identity full",
        );
        Home::start().ggsci(&add_trandata(&source, "public.*"));

        let identities = "
            select string_agg(relreplident::text, '' order by relname)
            from pg_class join pg_publication_rel on prrelid = pg_class.oid";
        assert_eq!(source.run(identities), "difff");
    });
}

#[test]
fn tables_that_appear_later_stay_writable_and_are_reported() {
    on_sampled_versions(|options| {
        let (source, target) = pair_on(&options.start());
        for database in [&source, &target] {
            database.run(
                "create table visit (region int) partition by list (region);
                 create table visit_1 partition of visit for values in (1)",
            );
        }
        let home = Home::replicating(&source, &target);

        source.run(
            "create table newcomer (n int);
             insert into newcomer values (1); update newcomer set n = 2; delete from newcomer",
        );
        home.logs(r"OGG-70007[^\n]*newcomer[^\n]*ADD TRANDATA");

        source.run(
            "begin;
             create table visit_2 partition of visit for values in (2);
             insert into visit values (2); update visit set region = 2;
             commit",
        );
        assert_matches("ADD TRANDATA public.visit_2", &home.abends("ext1"));
    });
}

#[test]
fn a_table_that_a_wildcard_matches_is_never_left_out_in_silence() {
    let (source, target) = pair();
    let home = Home::start();
    home.add_groups(&source, &target);

    source.run(
        "create table forgotten (id int primary key);
         create unlogged table unlogged (id int primary key);
         create materialized view summary as select 1",
    );
    home.try_ggsci("START ext1");

    for table in ["forgotten[^\n]*ADD TRANDATA", "unlogged[^\n]*unlogged", "summary"] {
        home.logs(&format!("(WARNING|ERROR)[^\n]*{table}"));
    }
    assert_matches("forgotten", &home.ggsci("VIEW REPORT ext1"));
}

#[test]
fn a_partition_that_takes_its_rows_away_is_reported() {
    let (source, target) = pair();
    for database in [&source, &target] {
        database.run(
            "create table visit (region int primary key) partition by list (region);
             create table january partition of visit for values in (1);
             create table february partition of visit for values in (2);
             insert into visit values (1), (2)",
        );
    }
    let home = Home::replicating(&source, &target);
    home.catch_up(&source, &target);

    source.run("drop table january; alter table visit detach partition february");
    home.logs("(WARNING|ERROR)[^\n]*january");
    home.logs("(WARNING|ERROR)[^\n]*february");
}

/// Under FULL identity, PostgreSQL refuses to update a published table with a virtual column.
#[test]
fn a_generated_column_never_makes_an_update_fail() {
    on_sampled_versions(|options| {
        let source = options.start().create("source");
        let has_virtual = source.server().installation().major() >= 18;
        let kind = if has_virtual { "virtual" } else { "stored" };
        source.run(&format!(
            "create table line (n int, twice int generated always as (n * 2) {kind})"
        ));

        let added = Home::start().try_ggsci(&add_trandata(&source, "public.line"));
        assert_eq!(added.succeeded(), !has_virtual, "{}", added.text);
        source.run("insert into line values (1); update line set n = 2; delete from line");
    });
}

#[test]
fn idle_captured_tables_hold_no_log() {
    on_sampled_versions(|options| {
        let (source, target) = pair_on(&options.start());
        let home = Home::start();
        ExtractGroup { tables: "public.item".into(), ..ExtractGroup::of(&source) }.add(&home);
        home.ggsci("START ext1");

        // One is a table that is not captured, and the other is in another database.
        for busy in [&source, &target] {
            busy.run("insert into log select md5(i::text) from generate_series(1, 20000) i");
        }
        let written = source.run("select pg_current_wal_lsn()");

        // A checkpoint logs a point from which decoding can restart.
        let released =
            format!("checkpoint; select restart_lsn >= '{written}' from pg_replication_slots");
        source.shows(&released, "t");

        home.process("extract").kill();
        home.ggsci("START ext1");
        write(&source, 1);
        home.shows("STATS ext1, TOTAL", r"Total inserts +1\.00");
    });
}

#[test]
fn databases_in_other_encodings_exchange_the_same_letters() {
    let server = Postgres::start();
    let [source, target] = ["LATIN1", "WIN1252"].map(|encoding| {
        let name = encoding.to_lowercase();
        server.create_with(&name, &format!("encoding '{encoding}' template template0"))
    });
    prepare(&[&source, &target], &format!("{TABLES} create table \"café\" (\"thé\" text)"));

    let home = Home::replicating(&source, &target);
    source.run(
        "insert into \"café\" values ('crème'), ('ÿ'); delete from \"café\" where \"thé\" = 'ÿ'",
    );
    home.catch_up(&source, &target);
    assert_eq!(target.run("select * from \"café\""), "crème");
}
