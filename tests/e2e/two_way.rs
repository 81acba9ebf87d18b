//! BIDIRECTIONAL and REVERSE: both sides are written, and must end equal.

use std::thread;
use std::time::Duration;

use fastrand::Rng;
use ogg_testkit::{
    Database, Engine, Home, Mysql, Postgres, Sqlite, assert_matches, assert_same_tables, prepare,
};

use crate::fixtures::{refused, replicate, sampled, seed};

const ITEM: &str = "create table item (id int not null primary key, n int, note text);";
const STOCK: &str = "create table stock (shop int, item int, n int, primary key (item, shop));";
const ROWS: &str = "select id, n, note from item order by id";
const SETTLE: &str = "START REPLICATION shop\nWAIT shop\nWAIT shop_back";
const ROUNDS: usize = 6;

fn both_ways(east: &dyn Database, west: &dyn Database, tables: &str) -> Home {
    prepare(&[east], tables);
    let home = Home::empty().with_manager("AUTORESTART ER *, RETRIES 100000, WAITSECONDS 0");

    home.ggsci(&replicate("shop", east, west, ", BIDIRECTIONAL"));
    home
}

/// A few keys, so that most writes clash. A statement that meets a key or a lock may fail.
fn write_at_random(side: &dyn Database, dice: &mut Rng) {
    let statements = (0..12).map(|_| {
        let (key, other, n) = (dice.u32(..12), dice.u32(..12), dice.u32(..1_000_000));
        let is_free =
            |key| format!("not exists (select 1 from (select id from item) i where id = {key})");

        match dice.u32(..7) {
            0 | 1 => format!(
                "insert into item select {key}, {n}, 'new' from (select 1) one where {};",
                is_free(key)
            ),
            2 => format!("update item set n = {n} where id in ({key}, {other});"),
            3 => format!("update item set note = 'note {n}' where id = {key};"),
            4 => format!("update item set n = n where id = {key};"),
            5 => format!("update item set id = {other} where id = {key} and {};", is_free(other)),
            _ => format!("delete from item where id = {key};"),
        }
    });
    if let Err(error) = side.try_run(&String::from_iter(statements)) {
        assert_matches("(?i)duplicate|unique|locked", &error);
    }
}

fn converge(east: &dyn Database, west: &dyn Database) {
    let (home, mut dice) = (both_ways(east, west, ITEM), Rng::with_seed(seed()));

    for round in 0..ROUNDS {
        if round % 2 == 1 {
            home.try_ggsci(["STOP REPLICATION shop", "STOP REPLICAT rshop"][dice.usize(..2)]);
        }
        thread::scope(|scope| {
            for (side, mut dice) in [(east, dice.fork()), (west, dice.fork())] {
                scope.spawn(move || (0..3).for_each(|_| write_at_random(side, &mut dice)));
            }
            thread::sleep(Duration::from_millis(dice.u64(..60)));
            let groups = home.processes().into_iter().filter(|it| it.program != "mgr");
            dice.choice(Vec::from_iter(groups)).inspect(|victim| victim.kill());
        });
        ogg_testkit::wait_for("both directions", || home.try_ggsci(SETTLE).succeeded());
        assert_eq!(east.run(ROWS), west.run(ROWS), "after round {round}");
    }
    assert_ne!(west.run("select count(*) from opengg_conflicts"), "0");
}

#[test]
fn postgres_and_postgres_converge() {
    for version in sampled("converge", Engine::versions("postgres")) {
        let server = version.start();
        converge(&*server.database("east"), &*server.database("west"));
    }
}

#[test]
fn mariadb_and_postgres_converge() {
    for version in sampled("converge", Engine::versions("mariadb")) {
        let east = version.start().database("public");
        converge(&*east, &Postgres::start().create("west"));
    }
}

/// Each side writes rows that the other wrote last, so every version is looked up and replaced.
fn take_turns(east: &dyn Database, west: &dyn Database, home: &Home) {
    let rows = Vec::from_iter((0..300).map(|id| format!("({}, {id}, 0)", id % 7)));
    east.run(&format!("insert into stock values {}", rows.join(", ")));

    for side in [west, east] {
        home.ggsci(SETTLE);
        side.run("update stock set n = n + item");
    }
    home.ggsci(SETTLE);
    assert_same_tables(east, west, &["stock"]);

    for side in [east, west] {
        assert_eq!(side.run("select count(*) from stock where n = 2 * item"), "300");
        assert_eq!(side.run("select id from opengg_conflicts where table_name like '%stock'"), "");
    }
}

/// In each turn the application holds a lock that Replicat needs, and then wants row 1, which the
/// same transaction of Replicat's changes too.
#[test]
fn an_application_never_loses_a_deadlock() {
    let turns = [
        ("update item set n = 7 where id = 9", "update item set note = 'x' where id in (1, 9)"),
        ("update item set n = 7 where id = 5", "insert into item values (5, 0, 'gap')"),
        ("insert into item values (6, 7, 'west')", "insert into item values (6, 0, 'east')"),
    ];
    for version in Engine::versions("mariadb") {
        let server = version.start();
        let (east, west) = (&*server.database("east"), &*server.database("west"));
        let tables = format!("{ITEM} {STOCK} insert into item (id) values (1), (9)");
        let home = both_ways(east, west, &tables);
        let mut application = west.session();

        for (n, (held, sent)) in turns.into_iter().enumerate() {
            let rollbacks = || west.run("show global status like 'Com_rollback'");
            let earlier = rollbacks();

            application.run(&format!("begin; {held}"));
            east.run(&format!("begin; update item set n = {n} where id = 1; {sent}; commit"));
            ogg_testkit::wait_for("Replicat to give way", || rollbacks() != earlier);

            let outcome = application.run("update item set note = 'mine' where id = 1; commit");
            assert_eq!(outcome, "", "{version}, after {held}");
            home.ggsci(SETTLE);
            assert_same_tables(east, west, &["item"]);
        }
        take_turns(east, west, &home);
    }
}

#[test]
fn a_lock_that_is_held_for_long_is_given_way_to_until_it_ends() {
    let server = Postgres::start();
    let (east, west) = (server.create("east"), server.create("west"));
    let home = both_ways(&east, &west, &format!("{ITEM} insert into item (id) values (1), (9)"));
    let mut application = west.session();

    application.run("begin; update item set n = 7 where id = 9");
    east.run("update item set n = 1");
    home.logs("keeps giving way");

    assert_eq!(application.run("update item set n = 7 where id = 1 returning n; commit"), "7");
    home.ggsci(SETTLE);
    assert_same_tables(&east, &west, &["item"]);
}

#[test]
fn postgres_sends_only_its_own_versions() {
    let server = Postgres::start();
    let (east, west) = (server.create("east"), server.create("west"));
    let home = both_ways(&east, &west, STOCK);

    west.run("select from pg_create_logical_replication_slot('probe', 'pgoutput')");
    take_turns(&east, &west, &home);

    let versions = west.run(
        "select count(*) from pg_logical_slot_get_binary_changes(
             'probe', null, null, 'proto_version', '1', 'publication_names', 'opengg')
         where chr(get_byte(data, 0)) in ('I', 'U')
           and substr(data, 2, 4) = oidsend('opengg_v_stock'::regclass)",
    );
    assert_eq!(versions, if server.installation().major() >= 15 { "300" } else { "900" });
    assert!(!server.log().contains("duplicate key"), "a known key was taken for a new one");
}

#[test]
fn old_tombstones_are_purged_once_nothing_older_can_come() {
    const KEPT: &str = "select k1 from opengg_v_item where opengg_deleted = 1";

    let versions = |engine| sampled("tombstones", Engine::versions(engine));

    for version in ["postgres", "mariadb", "sqlite"].map(versions).concat() {
        let (server, other) = (version.start(), Postgres::start());
        let (east, west) = (&*server.database("public"), &other.create("west"));
        let home =
            both_ways(east, west, &format!("{ITEM} insert into item (id) values (1), (2), (3)"));

        // An old delete on each side, and an older update that is still on its way.
        home.ggsci("STOP REPLICATION shop");
        west.run(
            "delete from item where id = 2;
             set session_replication_role = replica;
             begin;
             update item set n = 1 where id = 1;
             insert into opengg_v_item values (1, 8000000000, 2, 0, 0);
             commit",
        );
        east.run("delete from item where id in (1, 3)");

        for side in [east, west] {
            side.run("update opengg_v_item set opengg_version = opengg_version - 7200000000 where k1 < 3");
        }
        let file = home.read("dirprm/rshopbac.prm");
        home.params("rshopbac", &format!("{file}\nDEFERAPPLYINTERVAL 3 SECONDS"));
        home.ggsci("START REPLICATION shop\nSTOP MANAGER !\nSTART MANAGER");

        home.logs("Purged 4 tombstones of replication shop");
        west.run("insert into item (id) values (1)");
        home.ggsci(SETTLE);

        for side in [east, west] {
            assert_eq!(side.run(KEPT), "3", "{version}");
            assert_eq!(side.run("select id from item"), "1");
            assert_eq!(side.run("select count(*) from opengg_conflicts"), "1");
        }
    }
}

#[test]
fn sqlite_and_sqlite_converge() {
    converge(&Sqlite::create("east"), &Sqlite::create("west"));
}

#[test]
fn sqlite_and_postgres_converge() {
    converge(&Sqlite::create("east"), &Postgres::start().create("west"));
}

#[test]
fn a_target_that_cannot_answer_is_refused_before_it_is_made() {
    let (east, home) = (Postgres::start().create("east"), Home::empty());
    east.run(ITEM);

    let command = format!("REPLICATE shop FROM {} TO file:west, BIDIRECTIONAL", east.url());

    assert_matches("only take changes", &home.ggsci_fails(&command));
    assert!(!home.path().join("west").exists());
    assert_eq!(east.run("select count(*) from pg_replication_slots"), "0");
}

#[test]
fn a_truncate_stops_however_the_parameters_were_edited() {
    let server = Postgres::start();
    let (east, west, home) = (server.create("east"), server.create("west"), Home::empty());
    east.run(&format!("{ITEM} insert into item values (1, 0, 'a')"));
    home.ggsci(&replicate("shop", &east, &west, ""));

    let plain = home.read("dirprm/rshop.prm");
    let edit = |line| home.write("dirprm/rshop.prm", plain.replace("GETTRUNCATES\n", line));
    home.write("dirprm/own.inc", "GETTRUNCATES\n");

    edit("INCLUDE ./dirprm/own.inc\n");
    assert_matches("GETTRUNCATES is in force", &home.ggsci_fails("REPLICATE shop, BIDIRECTIONAL"));
    edit("  gettruncates -- until we have LATESTWINS\r\n");
    home.ggsci("REPLICATE shop, BIDIRECTIONAL");

    west.run("update item set n = 1");
    home.ggsci(SETTLE);
    east.run("truncate item");
    assert_matches("was truncated", &home.abends("rshop"));
    assert_eq!(west.run(ROWS), "1|1|a");
}

#[test]
fn the_latest_write_wins_and_the_loser_is_kept() {
    let server = Postgres::start();
    let (east, west) = (server.create("east"), server.create("west"));
    let tables = "create table item (id serial primary key, n int, note text unique);
                  insert into item (n) values (0), (0), (0), (0)";
    let home = both_ways(&east, &west, tables);

    // After a write by a clock that runs far ahead, the next ones tie.
    east.run("update item set n = 0 where id = 4; update opengg_v_item set opengg_version = 4e15");
    home.ggsci("WAIT shop\nSTOP REPLICATION shop");
    east.run("update item set n = 1 where id in (1, 2); delete from item where id = 3");
    west.run("update item set n = 2 where id in (1, 3); delete from item where id = 2");

    east.run("update item set n = 1 where id = 4");
    west.run("update item set n = 2 where id = 4");
    assert_eq!(east.run("insert into item (n) values (1) returning id % 2"), "1");
    assert_eq!(west.run("insert into item (n) values (2) returning id % 2"), "0");

    home.ggsci(SETTLE);
    assert_eq!(
        west.run("select string_agg(id || ':' || n, ' ' order by id) from item where id < 5"),
        "1:2 3:2 4:2"
    );
    east.run("update item set n = 3 where id = 4");
    home.ggsci(SETTLE);
    assert_same_tables(&east, &west, &["item"]);

    for side in [&east, &west] {
        let lost =
            "select row_key, lost_node, lost_row::json ->> 'n' from opengg_conflicts order by 1";
        assert_eq!(side.run(lost), "id = 1|1|1\nid = 2|1|1\nid = 3|1|\nid = 4|1|1");
    }
    assert_matches(
        r"Total CDR conflicts +4\.00",
        &home.ggsci("STATS REPLICAT rshop, TOTAL, REPORTCDR"),
    );

    // Neither a repair nor a load is sent back.
    let untouched = "select string_agg(xmin::text, ' ' order by id) from item";
    let before = east.run(untouched);
    west.run("set session_replication_role = replica; begin; update opengg_checkpoint set rba = rba; delete from item; commit");
    home.ggsci(&format!("VERIFY shop, REPAIR\nRELOAD shop, TABLE public.item\n{SETTLE}"));
    assert_eq!(east.run(untouched), before);
    assert_same_tables(&east, &west, &["item"]);

    home.ggsci("STOP REPLICATION shop");
    east.run("insert into item (note) values ('same')");
    west.run("insert into item (note) values ('same')");
    home.try_ggsci("START ER *");
    home.logs("failed.*duplicate key");

    home.ggsci("DELETE REPLICATION shop !");
    for side in [&east, &west] {
        assert_eq!(side.run("select count(*) from pg_trigger where tgname ~ '^opengg'"), "0");
    }
    assert_eq!(east.run("select count(*) from pg_replication_slots"), "0");
}

#[test]
fn a_change_of_schema_fails_no_write_and_stops_the_replication_until_it_is_renewed() {
    let server = Mysql::start();
    let (east, west) = (server.create("east"), server.create("west"));
    let home = both_ways(&east, &west, &format!("{ITEM} insert into item values (1, 0, 'a')"));

    east.run("create table extra (id int primary key); insert into extra values (1)");
    assert_matches("REPLICATE name, BIDIRECTIONAL", &home.abends("rshop"));
    home.ggsci(&format!("REPLICATE shop, BIDIRECTIONAL\n{SETTLE}"));
    west.run("insert into extra values (2)");

    east.run("alter table item drop column note; update item set n = 1");
    home.ggsci(SETTLE);
    assert_same_tables(&east, &west, &["item", "extra"]);
}

#[test]
fn a_transaction_in_parts_waits_for_its_versions() {
    let server = Postgres::start();
    let (east, west) = (server.create("east"), server.create("west"));
    let rows = "insert into item select g, 0 from generate_series(1, 40) g";
    let home = both_ways(&east, &west, &format!("{ITEM} {rows}"));

    home.ggsci("STOP REPLICATION shop");
    west.run("update item set n = 1 where id <= 10");
    east.run("update item set n = 2, note = repeat('x', 1 << 20)");
    west.run("update item set n = 3 where id between 6 and 15");
    home.ggsci(SETTLE);

    assert_eq!(west.run("select n, count(*) from item group by 1 order by 1"), "2|30\n3|10");
    assert_same_tables(&east, &west, &["item"]);
}

#[test]
fn cutover_turns_a_replication_around() {
    let server = Postgres::start();
    let (old, new) = (server.create("old"), server.create("new"));
    prepare(&[&old], "create table item (id serial primary key); insert into item default values");

    let home = Home::empty();
    let refused = home.ggsci_fails(&replicate(
        "shop",
        &old,
        &new,
        ", TABLE public.item, WHERE (id > 0), BIDIRECTIONAL",
    ));
    assert_matches("filtered or reshaped", &refused);

    home.ggsci(&replicate("shop", &old, &new, ""));
    assert_matches("as replication shop_back", &home.ggsci("CUTOVER shop, QUIET 0, REVERSE"));
    new.run("insert into item default values");
    home.ggsci("WAIT shop_back\nVERIFY shop_back");
    assert_eq!(old.run("select count(*) from item"), "2");
    assert_eq!(old.run("select database from pg_replication_slots"), "new");

    home.ggsci("CUTOVER shop_back, QUIET 0, REVERSE");
    old.run("insert into item default values");
    home.ggsci("WAIT shop");
    assert_eq!(new.run("select max(id) from item"), "3");
}

#[test]
fn a_pair_is_refused_what_would_leave_it_half_done() {
    let (east, west) = (Sqlite::create("east"), Sqlite::create("west"));
    let home = both_ways(&east, &west, ITEM);

    for command in [
        "REPLICATE shop, BIDIRECTIONAL, NOWAIT",
        "ALTER REPLICATION shop, ADD TABLE main.*, NOWAIT",
    ] {
        refused(&home, command, &["Leave NOWAIT and APPEND out"]);
    }
    home.ggsci("ADD REPLICAT third, EXTTRAIL ./dirdat/aa");
    refused(&home, "DELETE REPLICATION shop !", &["also feeds REPLICAT THIRD"]);

    west.run("insert into item values (1, 1, 'still paired')");
    east.shows(ROWS, "1|1|still paired");
}
