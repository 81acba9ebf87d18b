//! What conflict detection costs where there are no conflicts: one backlog, drained one way, under
//! RESOLVECONFLICT, and as a direction of BIDIRECTIONAL. The clock covers Extract and Replicat.
//!
//! Each transaction updates one of many accounts, and inserts an entry.

use std::time::Duration;

use ogg_testkit::{Database, Home, assert_same_tables, prepare};

use crate::backlog::time_arrival;
use crate::measure::{Size, commit_marker, rate};
use crate::{mariadb, native};

/// What follows the addresses in REPLICATE, and whether Replicat gets conflict rules.
type Way = (&'static str, bool);

pub fn postgres(size: Size) -> String {
    compare(size.of(100_000), |transactions, way| {
        let (source, target) = (native::database(), native::database());
        let tables = format!(
            "create table account (id int primary key, balance bigint, owner text);
             create table entry (id int primary key, account int, amount int, at timestamptz);
             insert into account select g, 0, md5(g::text) from generate_series(0, {transactions}) g"
        );
        let home = set_up(&source, &target, &tables, way);

        if way.1 {
            source.run("alter table account replica identity full");
        }
        source.run(&format!(
            "set synchronous_commit = off;
             do $$ declare payer int; begin for turn in 1..{transactions} loop
                 payer := random() * {transactions};
                 update account set balance = balance + 1 where id = payer;
                 insert into entry values (turn, payer, 1, now());
                 commit;
             end loop; end $$"
        ));
        commit_marker(&source);
        native::settle(&target);
        drain(&home, &source, &target)
    })
}

pub fn mariadb(size: Size) -> String {
    compare(size.of(50_000), |transactions, way| {
        let (source, target) = (mariadb::database(), mariadb::database());
        let tables = format!(
            "create table account (id int primary key, balance bigint, owner text);
             create table entry (id int primary key, account int, amount int, at datetime(6));
             insert into account select seq, 0, md5(seq) from seq_0_to_{transactions}"
        );
        let home = set_up(&source, &target, &tables, way);

        source.run(&format!(
            "set global innodb_flush_log_at_trx_commit = 2, global sync_binlog = 0;
             delimiter //
             begin not atomic declare payer int; for turn in 1..{transactions} do
                 set payer = rand() * {transactions};
                 start transaction;
                 update account set balance = balance + 1 where id = payer;
                 insert into entry values (turn, payer, 1, now(6));
                 commit;
             end for; end //
             delimiter ;
             set global innodb_flush_log_at_trx_commit = 1, global sync_binlog = 1"
        ));
        commit_marker(&source);
        drain(&home, &source, &target)
    })
}

fn compare(transactions: u64, time: impl Fn(u64, Way) -> Duration) -> String {
    let [plain, ruled, versioned] =
        [("", false), ("", true), (", BIDIRECTIONAL", false)].map(|way| time(transactions, way));

    let shown = |time: Duration| {
        format!("{:.0}% {}", 100.0 * plain.div_duration_f64(time), rate(2 * transactions, time))
    };
    format!(
        "BIDIRECTIONAL {}; RESOLVECONFLICT {}; one way {}",
        shown(versioned),
        shown(ruled),
        rate(2 * transactions, plain)
    )
}

/// The groups are left stopped.
fn set_up(source: &dyn Database, target: &dyn Database, tables: &str, way: Way) -> Home {
    let (home, schema, (option, has_rules)) = (Home::empty(), source.schema(), way);
    prepare(&[source], tables);
    home.ggsci(&format!(
        "REPLICATE bank FROM {} TO {}{option}\nSTOP ER *",
        source.url(),
        target.url()
    ));
    let rules = format!(
        "MAP {schema}.account, TARGET {schema}.account, COMPARECOLS (ON UPDATE ALL, ON DELETE ALL),
             RESOLVECONFLICT (UPDATEROWEXISTS, (sum, USEDELTA, COLS (balance)), (DEFAULT, OVERWRITE));
         MAP {schema}.entry, TARGET {schema}.entry,
             RESOLVECONFLICT (INSERTROWEXISTS, (DEFAULT, OVERWRITE));
         MAPEXCLUDE {schema}.account
         MAPEXCLUDE {schema}.entry"
    );
    if has_rules {
        home.params("rbank", &(home.read("dirprm/rbank.prm") + &rules));
    }
    home
}

fn drain(home: &Home, source: &dyn Database, target: &dyn Database) -> Duration {
    let taken = time_arrival(target, || drop(home.ggsci("START ER *")), || home.errors());
    assert_same_tables(source, target, &["account", "entry"]);
    taken
}
