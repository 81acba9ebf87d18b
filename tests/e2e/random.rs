//! Random changes to awkward tables. The few keys and unique values collide all the time, so a
//! batch holds chains, swaps and reuse that nobody would think to write down.

use fastrand::Rng;
use ogg_testkit::{
    Database, Home, Installation, PostgresOptions, Sqlite, assert_same_tables, prepare,
};

use crate::fixtures::seed;

const ROUNDS: usize = 6;
const TRANSACTIONS_IN_ROUND: usize = 120;

/// Each has the columns `k`, `u`, `n` and `body`.
const POSTGRES_TABLES: &str = "
    create table plain (k int primary key, u int unique, n int, body text);
    create table composite (k int, u int, n int, body text, primary key (u, k));
    create table deferred (k int primary key deferrable, u int unique deferrable, n int, body text);
    create table keyless (k int, u int, n int, body text);
    create table by_index (k int unique, u int not null unique, n int, body text);
    create table logged_whole (k int primary key, u int unique, n int, body text);
    alter table logged_whole replica identity full;
    create table derived (
        k int primary key, u int unique, n int, body text,
        serial int generated always as identity, twice int generated always as (n * 2) stored);
    create table child (
        k int primary key, u int references plain on update cascade on delete cascade,
        n int references child on update cascade on delete set null, body text);
    create table parted (k int primary key, u int, n int, body text) partition by range (k);
    create table parted_low partition of parted for values from (minvalue) to (4);
    create table parted_high partition of parted default;
    select format('alter table %I alter body set storage external', tablename)
        from pg_tables where schemaname = 'public' and tablename <> 'done' \\gexec

    create procedure attempt(statement text) language plpgsql as $$
        begin execute statement; exception when integrity_constraint_violation then end $$;";

const SQLITE_TABLES: &str = "
    create table plain (k integer primary key, u int unique, n int, body text);
    create table composite (k int, u int, n int, body text, primary key (u, k)) without rowid;
    create table nullable_key (k int primary key, u int unique, n int, body text);
    create table keyless (k, u, n, body);
    create table derived (k int not null unique, u int, n int, body text, twice int as (n * 2));
    create unique index derived_u on derived (u % 5) where n > 2;";

#[test]
fn postgres_to_postgres() {
    let versions = Installation::all();
    let mut dice = Rng::with_seed(seed());

    // From each version to the next, as a migration goes.
    for (from, to) in versions.iter().zip(versions.iter().cycle().skip(1)) {
        println!("From PostgreSQL {} to {}", from.version(), to.version());
        let [source, target] = [from, to].map(|it| PostgresOptions::of(it).start().create("db"));

        replicate(&source, &target, POSTGRES_TABLES, &mut dice, |dice, table| {
            let statement = match dice.u8(..60) {
                0 => format!("truncate {table} cascade"),
                _ => change(dice, table, "", "ctid"),
            };
            format!("call attempt($${statement}$$)")
        });
    }
}

#[test]
fn sqlite_to_sqlite() {
    let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));

    replicate(&source, &target, SQLITE_TABLES, &mut Rng::with_seed(seed()), |dice, table| {
        let replaces = dice.bool() && !table.contains("composite") && !table.contains("derived");
        let row = if table.contains("composite") { "k" } else { "rowid" };
        change(dice, table, if replaces { "or replace" } else { "or ignore" }, row)
    });
}

fn replicate(
    source: &dyn Database,
    target: &dyn Database,
    schema: &str,
    dice: &mut Rng,
    statement: impl Fn(&mut Rng, &str) -> String,
) {
    prepare(&[source, target], schema);
    let mut tables = source.tables();
    tables.retain(|table| !table.contains("done"));

    let home = Home::replicating(source, target);
    for round in 0..ROUNDS {
        let mut script = String::new();

        for _ in 0..TRANSACTIONS_IN_ROUND {
            script += "begin;\n";
            for _ in 0..dice.usize(1..12) {
                let table = dice.choice(&tables).unwrap();
                script += &format!("{};\n", statement(dice, table));
            }
            script += if dice.u8(..10) == 0 { "rollback;\n" } else { "commit;\n" };
        }

        // Backlogs make large batches, and live rounds small ones.
        if round % 3 != 0 {
            home.ggsci("STOP REPLICAT rep1");
        }
        source.run(&script);
        home.ggsci("START REPLICAT rep1");

        home.catch_up(source, target);
        assert_same_tables(source, target, &tables);
    }
    assert!(tables.iter().any(|table| source.run(&format!("select count(*) from {table}")) != "0"));
}

/// `address` is the column that tells equal rows apart.
fn change(dice: &mut Rng, table: &str, on_conflict: &str, address: &str) -> String {
    let (k, u, n, body) = (dice.u8(..8), number(dice), number(dice), body(dice));
    let rows = match dice.u8(..8) {
        0 => "true".to_owned(),
        1 => format!("u = {}", dice.u8(..8)),
        2 => format!("{address} = (select min({address}) from {table})"),
        _ => format!("k = {}", dice.u8(..8)),
    };
    let update = |assignment| format!("update {on_conflict} {table} set {assignment} where {rows}");

    match dice.u8(..14) {
        0..5 => format!(
            "insert {on_conflict} into {table} (k, u, n, body) values ({k}, {u}, {n}, {body})"
        ),
        5 | 6 => update(format!("k = {k}")),
        7 | 8 => update(format!("u = {u}")),
        9 => update(format!("n = {n}")),
        10 => update(format!("body = {body}")),
        11 => update("k = (k + 1) % 8, u = 7 - u".to_owned()),
        _ => format!("delete from {table} where {rows}"),
    }
}

fn number(dice: &mut Rng) -> String {
    if dice.u8(..8) == 0 { "null".to_owned() } else { dice.u8(..8).to_string() }
}

fn body(dice: &mut Rng) -> String {
    match dice.u8(..4) {
        0 => "null".to_owned(),
        1 => "''".to_owned(),
        _ => format!("'{}'", dice.lowercase().to_string().repeat(2500)),
    }
}
