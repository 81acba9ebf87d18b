//! Bank transfers while the product's processes are killed at random. No transaction may be lost,
//! doubled or seen in part.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use ogg_testkit::{
    Database, Engine, ExtractGroup, Home, PATIENCE, ReplicatGroup, catch_up, prepare,
};

use crate::fixtures::seed;

const ACCOUNTS: u32 = 200;
const KILLS: usize = 40;

/// The target must have been seen at this many points, or the kills met too little work.
const STATES_SEEN: usize = 8;

/// Zero only while the balances match the ledger, so that a commit for each table shows as well as
/// half a transfer.
const IMBALANCE: &str = "
    select sum((id + 1) * balance) - (select coalesce(sum((payee - payer) * amount), 0) from ledger)
    from account";

#[test]
fn postgres_to_postgres() {
    survive_kills("postgres", "postgres");
}

#[test]
fn postgres_to_sqlite() {
    survive_kills("postgres", "sqlite");
}

#[test]
fn sqlite_to_postgres() {
    survive_kills("sqlite", "postgres");
}

#[test]
fn sqlite_to_sqlite() {
    survive_kills("sqlite", "sqlite");
}

#[test]
fn mariadb_to_mariadb() {
    survive_kills("mariadb", "mariadb");
}

#[test]
fn mariadb_to_postgres() {
    survive_kills("mariadb", "postgres");
}

fn survive_kills(source: &str, target: &str) {
    let [source, target] =
        [source, target].map(|name| Engine::named(name).start().database("bank"));
    let (source, target) = (&*source, &*target);
    open_accounts(source, target);

    let home = Home::empty().with_manager("AUTORESTART ER *, RETRIES 100000, WAITSECONDS 0");
    ExtractGroup { megabytes: Some(1), ..ExtractGroup::of(source) }.add(&home);
    ReplicatGroup::of(source, target).add(&home);
    home.ggsci("START ER *");
    home.catch_up(source, target);

    let mut dice = Rng::with_seed(seed());
    let mut killers_dice = dice.fork();

    thread::scope(|scope| {
        let killer = scope.spawn(|| kill_at_random(&home, target, &mut killers_dice));
        let mut application = source.session();

        while !killer.is_finished() {
            application.run(&transfers(&mut dice));
            thread::sleep(Duration::from_millis(20));
        }
    });

    catch_up(source, target);
    for query in ["select * from account order by 1", "select * from ledger order by 1, 2, 3"] {
        assert!(source.run(query) == target.run(query), "the two sides differ on: {query}");
    }
}

fn open_accounts(source: &dyn Database, target: &dyn Database) {
    let accounts = Vec::from_iter((0..ACCOUNTS).map(|id| format!("({id}, 0)"))).join(", ");

    // The ledger has no key, so a transaction that is applied twice cannot hide. Its memo fills
    // trail files, so that kills also meet rollovers.
    let tables = format!(
        "create table account (id int primary key, balance bigint not null);
         create table ledger (payer int, payee int, amount int, memo text default '{:200}');
         insert into account values {accounts}",
        "memo"
    );
    prepare(&[source, target], &tables);
}

fn transfers(dice: &mut Rng) -> String {
    let transfer = |_| {
        let (payer, payee, amount) = (dice.u32(..ACCOUNTS), dice.u32(..ACCOUNTS), dice.u32(..99));
        format!(
            "begin;
             update account set balance = balance - {amount} where id = {payer};
             insert into ledger (payer, payee, amount) values ({payer}, {payee}, {amount});
             update account set balance = balance + {amount} where id = {payee};
             commit;"
        )
    };
    (0..30).map(transfer).collect()
}

fn kill_at_random(home: &Home, target: &dyn Database, dice: &mut Rng) {
    let (began, mut reader) = (Instant::now(), target.session());
    let (mut kills, mut states) = (0, BTreeSet::new());

    while kills < KILLS || states.len() < STATES_SEEN {
        assert!(began.elapsed() < PATIENCE * 2, "{kills} kills, and the target showed {states:?}");
        thread::sleep(Duration::from_millis(dice.u64(20..300)));

        if let Some(victim) = dice.choice(home.processes()) {
            victim.kill();
            kills += 1;
        }
        assert_eq!(reader.run(IMBALANCE), "0", "part of a transaction after {kills} kills");
        states.insert(reader.run("select count(*) from ledger"));

        // Only Manager is started by hand. It must adopt the groups that run and restart the others.
        home.ggsci("START MANAGER");
    }
}
