//! REPLICATE into an empty database, beside the two ways that PostgreSQL has of its own.

use std::process::Command;
use std::time::Duration;

use ogg_testkit::{Database, Home, PostgresDatabase, assert_same_tables, execute};

use crate::measure::{LONGEST_RUN, Size, megabytes, time, time_loader, wait_until};
use crate::native::{self, Subscription};

const ROWS: u64 = 1_500_000;
const TABLES: [&str; 2] = ["customer", "sale"];

const SCHEMA: &str = "
    create table customer (id int primary key, name text, email text unique);
    create table sale (
        id bigint primary key, customer int, at timestamptz, amount numeric(12,2), code text);
    create index on sale (customer);
    create index on sale (code);";

fn source(rows: u64) -> PostgresDatabase {
    let (source, customers) = (native::database(), rows.div_ceil(30));

    source.run(&format!(
        "{SCHEMA}
         insert into customer select i, 'name ' || i, md5(i::text) || '@example.org'
             from generate_series(1, {customers}) i;
         insert into sale select i, i::bigint * 7919 % {customers} + 1,
                timestamptz '2026-01-01' + i * interval '1 s', i % 99999 / 100.0, md5(i::text)
             from generate_series(1, {rows}) i"
    ));
    native::settle(&source);
    source
}

/// Runs `copy` into a new server, and checks the rows and the indexes that it then has.
fn checked<T>(source: &PostgresDatabase, copy: impl FnOnce(&PostgresDatabase) -> T) -> T {
    let indexes = "select count(*) from pg_indexes where tablename in ('customer', 'sale')";
    let target = native::database();
    let outcome = copy(&target);

    assert_same_tables(source, &target, &TABLES);
    assert_eq!(target.run(indexes), source.run(indexes));
    outcome
}

/// Seconds, and the loader's peak memory.
fn replicate(source: &PostgresDatabase, target: &PostgresDatabase) -> (f64, u64) {
    let (home, command) =
        (Home::empty(), format!("REPLICATE one FROM {} TO {}", source.url(), target.url()));
    let mut ggsci = home.command("ggsci");
    ggsci.args(["-c", &command]);

    let (taken, peak) =
        time_loader(&home, || _ = execute(ggsci, "", LONGEST_RUN).expect_success(&command));
    home.ggsci("DELETE REPLICATION one !");
    (taken.as_secs_f64(), peak)
}

pub fn beside_native(size: Size) -> String {
    let rows = size.of(ROWS);
    let source = source(rows);

    let dump = checked(&source, |target| time(|| dump_and_restore(&source, target)));
    let subscription = checked(&source, |target| subscribe(&source, target));
    let (own, peak) = checked(&source, |target| replicate(&source, target));
    let [dump, subscription] = [dump, subscription].map(|it| it.as_secs_f64());

    format!(
        "{:.0} rows/s ({own:.2} s, {}); subscription {subscription:.2} s, ratio {:.2}; \
         pg_dump | psql {dump:.2} s, ratio {:.2}",
        rows as f64 / own,
        megabytes(peak),
        subscription / own,
        dump / own,
    )
}

pub fn memory(size: Size) -> String {
    let figures = [size.of(ROWS / 10), size.of(ROWS * 2)].map(|rows| {
        let source = source(rows);
        let (_, peak) = checked(&source, |target| replicate(&source, target));
        format!("{} for {rows} rows", megabytes(peak))
    });
    figures.join("; ")
}

/// The target has its indexes beforehand, as a subscription needs its tables to exist.
fn subscribe(source: &PostgresDatabase, target: &PostgresDatabase) -> Duration {
    let copying = "select count(*) from pg_subscription_rel where srsubstate in ('i', 'd')";
    target.run(SCHEMA);

    let (subscription, mut poller) = (Subscription::copying(source, target), target.session());
    let taken = time(|| {
        subscription.start();
        wait_until(|| poller.run(copying) == "0", || subscription.errors());
    });
    subscription.remove();
    taken
}

fn dump_and_restore(source: &PostgresDatabase, target: &PostgresDatabase) {
    let script = r#"set -o pipefail; "$1/pg_dump" "$2" | "$1/psql" -qX -v ON_ERROR_STOP=1 "$3""#;
    let mut pipeline = Command::new("bash");

    pipeline.args(["-c", script, "bash"]).arg(source.server().installation().folder());
    pipeline.args([source.url(), target.url()]);
    execute(pipeline, "", LONGEST_RUN).expect_success("pg_dump | psql");
}
