//! The load under live writes: interrupted, between versions and engines, and one table at a time.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;
use ogg_testkit::{
    Database, Engine, Home, Installation, PATIENCE, Postgres, PostgresDatabase, PostgresOptions,
    assert_matches, assert_same_tables, execute, prepare, wait_for,
};

use crate::fixtures::{kill_loader, refused, replicate, seed};

const KILLS: usize = 5;
const PGBENCH_TABLES: [&str; 4] =
    ["pgbench_accounts", "pgbench_branches", "pgbench_history", "pgbench_tellers"];

/// The ledger's chunks, each with the transaction that wrote it.
const CHUNKS: &str = "select item, xmin from opengg_load where item like '% chunk %'";

/// Runs `test` while another thread repeats `write`.
fn under_writes<T>(mut write: impl FnMut() + Send, test: impl FnOnce() -> T) -> T {
    struct Finish<'a>(&'a AtomicBool);

    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let finished = AtomicBool::new(false);

    thread::scope(|scope| {
        scope.spawn(|| {
            while !finished.load(Relaxed) {
                write();
            }
        });
        let _finish = Finish(&finished);
        test()
    })
}

fn pgbench(database: &PostgresDatabase, options: &str) {
    let mut command = database.server().installation().client("pgbench");
    command.args(options.split(' ')).arg(database.url());
    execute(command, "", PATIENCE).expect_success("pgbench");
}

#[test]
fn a_load_that_is_killed_under_pgbench_keeps_its_chunks_and_ends_equal() {
    let server = Postgres::start();
    let (source, target) = (server.create("source"), server.create("target"));
    pgbench(&source, "--initialize --quiet --scale=2");
    prepare(&[&source], "");

    let home = Home::empty();
    let command = replicate("bank", &source, &target, "WORKERS 2");
    let has_table =
        |name: &str| target.run(&format!("select to_regclass('{name}') is not null")) == "t";
    let accounts = || target.run("select count(*) from pgbench_accounts").parse::<u32>().unwrap();

    // Rows that no transaction of pgbench's has touched, by the transaction that loaded them.
    let untouched = "select xmin::text, count(*) from pgbench_accounts where aid % 1000 = 0 and abalance = 0 group by 1";
    let mut first_writers = Vec::new();

    under_writes(
        || pgbench(&source, "--no-vacuum --client=2 --rate=200 --transactions=50"),
        || {
            home.ggsci(&format!("{command}, MAXRATE 2, NOWAIT"));
            wait_for("the schema", || has_table("pgbench_accounts"));
            refused(&home, "START REPLICAT rbank", &["not loaded yet", "REPLICATE bank"]);

            for kill in 0..KILLS {
                let before = accounts();
                wait_for("another chunk", || accounts() > before);
                assert_matches(r"pgbench_accounts +LOADING", &home.ggsci("INFO REPLICATION bank"));
                assert_ne!(target.run(CHUNKS), "");

                // Manager resumes it, unless it has died too.
                if kill % 2 == 0 {
                    kill_loader(&home);
                } else {
                    home.process("mgr").kill();
                    home.processes().iter().for_each(|process| process.kill());
                    home.ggsci(&format!("{command}, NOWAIT"));
                }
                let writers = target.run(untouched);
                first_writers
                    .extend(writers.lines().map(|line| assert_matches(r"\d+", line).to_owned()));
            }
            home.ggsci(&format!("{command}, MAXRATE 1000"));
        },
    );
    home.catch_up(&source, &target);
    assert_same_tables(&source, &target, &PGBENCH_TABLES);

    let last_writers = target.run(untouched);
    for writer in &first_writers {
        assert_matches(&format!(r"(?m)^{writer}\|"), &last_writers);
    }
    let log = home.log();
    assert!(first_writers.len() >= KILLS && !log.contains("pgbench_accounts has changed"), "{log}");
    assert_eq!(target.run(CHUNKS), "");
    assert_eq!(
        target.run("select count(*) from pg_stats where tablename = 'pgbench_accounts'"),
        "4"
    );
}

#[test]
fn postgres_13_moves_to_18_without_a_superuser() {
    let newest = Installation::all().iter().find(|it| it.major() == 18);
    let Some((old, new)) = Installation::for_upgrade().zip(newest) else {
        return println!(
            "Skipped, as PostgreSQL 13 and 18 are not both installed: see scripts/test."
        );
    };
    let [source, target] = [&old, new].map(|installation| {
        let server = PostgresOptions::of(installation).start();
        server.admin().run("create role app login password 'pw'; create role reader");
        server.create_with("shop", "owner app")
    });
    source.run("alter role app replication");
    target.run("grant set on parameter session_replication_role to app");

    source.run(
        "set role app;
         create type mood as enum ('sad', 'glad');
         create table done (n int primary key);
         create table customer (id serial primary key, name text not null unique, mood mood default 'glad');
         create table sale (id bigint generated always as identity primary key,
                            customer int references customer on delete cascade, amount numeric(8,2));
         create table audit (note text);
         create function note() returns trigger language plpgsql as
             $$ begin insert into public.audit values (new.id); return new; end $$;
         create trigger noted after insert on sale for each row execute function note();
         create view spent as select customer, sum(amount) from sale group by 1;
         grant select on spent to reader;
         insert into customer (name) select i from generate_series(1, 500) i;
         insert into sale (customer, amount) select i % 500 + 1, i from generate_series(1, 5000) i",
    );

    let home = Home::empty();
    let (mut application, [from, to]) =
        (source.session(), [&source, &target].map(|it| it.url_as("app:pw")));
    let write = "insert into sale (customer, amount) select max(id), 1 from customer; select pg_sleep(0.005)";

    under_writes(
        || drop(application.run(write)),
        || home.ggsci(&format!("REPLICATE shop FROM {from} TO {to}")),
    );
    source.run("delete from customer where id < 10");
    home.catch_up(&source, &target);

    assert_same_tables(&source, &target, &["customer", "sale", "audit", "spent"]);
    let rights =
        "select has_table_privilege('reader', 'spent', 'select'), relowner::regrole, relhastriggers
                  from pg_class where relname = 'sale'";
    assert_eq!(target.run(rights), "t|app|t");
}

#[test]
fn postgres_to_postgres() {
    load_reload_and_add("postgres", "postgres");
}

#[test]
fn postgres_to_sqlite() {
    load_reload_and_add("postgres", "sqlite");
}

#[test]
fn sqlite_to_postgres() {
    load_reload_and_add("sqlite", "postgres");
}

#[test]
fn sqlite_to_sqlite() {
    load_reload_and_add("sqlite", "sqlite");
}

#[test]
fn mariadb_to_mariadb() {
    load_reload_and_add("mariadb", "mariadb");
}

#[test]
fn mariadb_to_postgres() {
    load_reload_and_add("mariadb", "postgres");
}

#[test]
fn sqlite_to_mariadb() {
    load_reload_and_add("sqlite", "mariadb");
}

fn numbers(count: u32) -> String {
    format!("with recursive n (i) as (select 1 union all select i + 1 from n where i < {count})")
}

/// Moves keys and unique values about, in a keyed table and a keyless one.
fn random_write(dice: &mut Rng) -> String {
    let (one, other, fresh) =
        (dice.u32(1..3000), dice.u32(1..3000), dice.u32(10_000..2_000_000_000));

    format!(
        "begin;
         update item set id = {fresh}, code = {fresh} where id = {one};
         update item set name = concat(name, 'x') where id = {other};
         update late set n = n + 1 where id = {other};
         insert into log values ({one});
         commit"
    )
}

fn load_reload_and_add(source: &str, target: &str) {
    let [source, target] = [source, target].map(|name| Engine::named(name).start().database("db"));
    let (source, target, schema) = (&*source, &*target, source.schema());
    prepare(
        &[source],
        &format!(
            "create table item (id int not null primary key, code int not null unique, name text);
             create table late (id int not null primary key, n int);
             create table log (n int);
             insert into item {0} select i, i, '{1}' from n;
             insert into late {0} select i, 0 from n;",
            numbers(3000),
            "name".repeat(20),
        ),
    );
    let home = Home::empty();
    let (mut application, mut dice) = (source.session(), Rng::with_seed(seed()));
    let write = || {
        application.run(&random_write(&mut dice));
        thread::sleep(PATIENCE / 6000);
    };

    under_writes(write, || {
        // The small tables are copied last, so one worker has finished `item` when it is killed.
        let options = format!("EXCLUDE {schema}.late, WORKERS 1, MAXRATE 0.3, NOWAIT");
        home.ggsci(&replicate("shop", source, target, &options));
        home.shows("INFO REPLICATION shop", r"item +(LOADING 100%|STREAMING)");
        kill_loader(&home);
        home.ggsci("REPLICATE shop, MAXRATE 1000");

        // Replicat stops at the damage, and the reload is the remedy.
        target.run("create view names as select name from item; delete from item");
        home.abends("rshop");
        let damaged = target.run("select count(*) from names");
        home.ggsci(&format!("RELOAD shop, TABLE {schema}.item, MAXRATE 0.001, NOWAIT"));
        home.shows("INFO ALL", "RUNNING +RSHOP");
        home.catch_up(source, target);

        let info = home.ggsci("INFO REPLICATION shop\nINFO REPLICAT rshop");
        assert_matches(r"item +LOADING.*log +STREAMING.*passes over.*item", &info);
        assert_eq!(target.run("select count(*) from names"), damaged);

        kill_loader(&home);
        home.ggsci("REPLICATE shop, MAXRATE 1000");
        home.ggsci(&format!("RELOAD shop, TABLE {schema}.log"));
        home.ggsci(&format!("ALTER REPLICATION shop, ADD TABLE {schema}.late"));
    });
    home.catch_up(source, target);

    for query in [
        "select * from item order by id",
        "select * from late order by id",
        "select n from log order by n",
    ] {
        assert!(source.run(query) == target.run(query), "they differ in: {query}");
    }
    assert_eq!(target.run("select count(*) from names"), "3000");
    assert!(target.try_run("insert into late select * from late").is_err(), "it has no key");
    home.shows("INFO shop", r"item +STREAMING\s+\S+late +STREAMING\s+\S+log +STREAMING");
}
