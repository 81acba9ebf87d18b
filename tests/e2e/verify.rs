//! VERIFY finds every difference and nothing else, and REPAIR mends them without racing the stream.

use std::thread;

use fastrand::Rng;
use ogg_testkit::{
    Database, Engine, ExtractGroup, Home, Postgres, PumpGroup, ReplicatGroup, Sqlite,
    assert_matches, assert_same, prepare, wait_for,
};

use crate::fixtures::{TABLES, pair, refused, seed, write};

/// Runs VERIFY, which must find that many rows, and gives what it said.
#[track_caller]
fn differs(home: &Home, rows: u32) -> String {
    let said = home.ggsci_fails("VERIFY rep1");
    assert_matches(&format!(r" {rows} rows? differs?\.\s*$"), &said);
    said
}

#[track_caller]
fn repairs(home: &Home, rows: u32) {
    assert_matches(&format!("Repaired {rows} row"), &home.ggsci("VERIFY rep1, REPAIR"));
    home.ggsci("VERIFY rep1");
}

fn databases(source: &str, target: &str) -> [Box<dyn Database>; 2] {
    let server = Engine::named(source).start();
    let other = (source != target).then(|| Engine::named(target).start());
    [server.database("source"), other.as_ref().unwrap_or(&server).database("target")]
}

#[test]
fn differences_that_a_weak_checksum_would_miss_are_found_and_mended() {
    for engine in ["postgres", "sqlite"] {
        let [source, target] = databases(engine, engine);
        let (source, target) = (&*source, &*target);
        prepare(
            &[source, target],
            "create table pair (id int primary key, a text, b text, code int unique);
             create table log (note text);
             insert into pair values (1, 'ab', 'c', 1), (2, null, 'x', 2), (3, null, 'x', 3),
               (4, 'p', 'x', 4), (5, 'q', 'x', 5), (6, 'same', 'x', 6), (7, 'gone', 'x', 7);
             insert into log values ('a'), ('b'), ('b'), ('b'), (null), ('c')",
        );
        let home = Home::replicating(source, target);
        assert_matches("Compared 13 rows of 3 tables.*No row differs", &home.ggsci("VERIFY rep1"));

        // Two more copies cancel out under XOR, and swapped values in a sum for each column.
        target.run(
            "update pair set a = 'a', b = 'bc' where id = 1;
             update pair set a = '' where id = 2;
             update pair set a = 'NULL' where id = 3;
             update pair set code = -code where id in (4, 5);
             update pair set code = 9 + code where id in (4, 5);
             update pair set id = 8 where id = 7;
             insert into log values ('a'), ('a'), (null);
             delete from log where note = 'b'; insert into log values ('b')",
        );
        let said = differs(&home, 12);

        for line in [
            "differs  id = 1: a is 'ab' on the source, 'a' on the target; b is 'c' on the source, 'bc'",
            "differs  id = 2: a is NULL on the source, '' on the target\n",
            "differs  id = 3: a is NULL on the source, 'NULL' on the target\n",
            "differs  id = 4: code is 4 on the source, 5 on the target\n",
            "missing  id = 7\n",
            "extra    id = 8\n",
            "extra    note = 'a' (2 copies)\n",
            "extra    note = NULL\n",
            "missing  note = 'b' (2 copies)\n",
        ] {
            assert!(said.contains(line), "{line} is not in:\n{said}");
            assert!(home.read("dirrpt/REP1.dif").contains(line));
        }
        assert_matches(" 5 rows differ", &home.ggsci_fails("VERIFY rep1, TABLE *.log"));
        refused(&home, "VERIFY rep1, TABLE *.lost", &["lost"]);

        repairs(&home, 12);
        assert_same(source, target);
        assert_eq!(home.read("dirrpt/REP1.dif"), "");
    }
}

#[test]
fn many_differences_are_all_listed_and_only_some_shown() {
    let (source, target) = pair();
    source.run(
        "insert into item select n, repeat(md5(n::text), 10) from generate_series(1, 30000) n",
    );
    target.run("insert into item select n, 'old' from generate_series(10001, 40000) n");
    let home = Home::replicating(&source, &target);

    let said = differs(&home, 40000);
    assert_matches(r"public.item +30000 +10000 +10000 +20000", &said);
    assert!(said.lines().count() < 50, "{said}");
    assert_eq!(home.read("dirrpt/REP1.dif").lines().count(), 40000);

    repairs(&home, 40000);
    assert_same(&source, &target);
}

#[test]
fn across_engines_spelling_is_no_difference_and_the_last_digit_is() {
    let (postgres, sqlite) = (Postgres::start().create("shop"), Sqlite::create("shop"));
    prepare(
        &[&postgres],
        "create table mix (id int primary key, price numeric(20, 2), ratio float8, flag boolean,
           stamp timestamptz, doc jsonb, code char(4), token uuid, data bytea)",
    );
    prepare(
        &[&sqlite],
        "create table mix (id integer primary key, price numeric, ratio real, flag integer,
           stamp text, doc text, code text, token text, data blob)",
    );
    let token = "00112233-4455-6677-8899-aabbccddeeff";

    let home = Home::replicating(&postgres, &sqlite);
    postgres.run(&format!(
        r#"insert into mix select n, 12.50, 1e20, true, '2026-01-01 02:00:00.5+02', '{{"a": 1}}',
             'ab', '{token}', '\x00ff' from generate_series(1, 5) n"#
    ));
    home.ggsci("VERIFY rep1");

    sqlite.run(
        "update mix set price = 12.500001 where id = 1;
         update mix set stamp = '2026-01-01 00:00:00.500001+00:00' where id = 2;
         update mix set flag = 2 where id = 3;
         update mix set data = cast(data as text) where id = 4",
    );
    assert_matches("1: price.*2: stamp.*3: flag.*4: data", &differs(&home, 4));
    repairs(&home, 4);
    home.ggsci("STOP ER *");

    postgres.run("truncate mix");
    sqlite.run("delete from mix");
    let home = Home::replicating(&sqlite, &postgres);
    sqlite.run(&format!(
        r#"insert into mix values
             (1, 12.5, 0.1, 1, '2026-01-01T02:00:00+02:00', '{{"b":1.0,"a":[]}}', 'ab', upper('{token}'), x'00'),
             (2, 3, 5, 0, '2026-01-01', 'null', '', null, x'')"#
    ));
    home.ggsci("VERIFY rep1");

    postgres.run(r#"update mix set doc = '{"a": [], "b": 1.00000000000000000001}' where id = 1"#);
    assert_matches("1: doc", &differs(&home, 1));
    repairs(&home, 1);
}

#[test]
fn postgres_under_live_writes() {
    under_live_writes("postgres", "postgres");
}

#[test]
fn sqlite_under_live_writes() {
    under_live_writes("sqlite", "sqlite");
}

#[test]
fn postgres_to_sqlite_under_live_writes() {
    under_live_writes("postgres", "sqlite");
}

#[test]
fn mariadb_to_postgres_under_live_writes() {
    under_live_writes("mariadb", "postgres");
}

#[test]
fn mariadb_under_live_writes() {
    under_live_writes("mariadb", "mariadb");
}

/// The ledger has no key, and the balances are sums, so nothing lost, doubled or stale can hide.
fn under_live_writes(source: &str, target: &str) {
    let [source, target] = databases(source, target);
    let (source, target) = (&*source, &*target);
    let accounts = Vec::from_iter((0..300).map(|id| format!("({id}, 0)"))).join(", ");
    let tables = format!(
        "create table account (id int not null primary key, balance int);
         create table ledger (account int, amount int);
         insert into account values {accounts}"
    );
    prepare(&[source, target], &tables);
    let home = Home::empty().with_manager("AUTORESTART ER *, RETRIES 2, WAITSECONDS 0");
    home.add_groups(source, target);
    home.ggsci("START ER *");

    let operate = || {
        for _ in 0..3 {
            home.ggsci("VERIFY rep1");
        }
        // The application leaves the accounts from 200 on alone.
        target.run(
            "update account set balance = -1 where id = 1;
             update account set balance = -1 where id = 100;
             update account set balance = -1 where id >= 290;
             delete from account where id = 255; insert into ledger values (-1, 0)",
        );
        assert_matches(r"extra +account = -1", &home.ggsci_fails("VERIFY rep1"));
        home.ggsci("VERIFY rep1, REPAIR\nVERIFY rep1");

        target.run("delete from account where id = 1");
        assert_matches("running again", &home.ggsci("VERIFY rep1, REPAIR\nVERIFY rep1"));
    };
    thread::scope(|scope| {
        let (operator, mut dice) = (scope.spawn(operate), Rng::with_seed(seed()));
        let mut application = source.session();

        while !operator.is_finished() {
            let (id, amount) = (dice.u32(..200), dice.u32(1..9));
            application.run(&format!(
                "begin;
                 update account set balance = balance + {amount} where id in ({id}, 1);
                 insert into ledger values ({id}, {amount});
                 commit"
            ));
            thread::sleep(std::time::Duration::from_millis(2));
        }
    });

    home.ggsci("WAIT rep1");
    for query in ["select * from account order by 1", "select * from ledger order by 1, 2"] {
        assert!(source.run(query) == target.run(query), "the two sides differ on: {query}");
    }
}

#[test]
fn repair_gets_a_replicat_past_the_row_that_stopped_it() {
    let (source, target) = pair();
    let home = Home::replicating(&source, &target);
    write(&source, 1);
    home.ggsci("WAIT rep1");

    target.run("delete from item");
    source.run("update item set name = 'new'");
    write(&source, 2);
    home.abends("rep1");

    refused(&home, "VERIFY rep1", &["abended", "id = 1", "VERIFY REP1, REPAIR"]);
    refused(&home, "VERIFY rep1, REPAIR, TABLE public.item", &["Leave TABLE out"]);
    repairs(&home, 3);

    // The backlog is not applied a second time, also after a crash.
    home.process("replicat").kill();
    home.abends("rep1");
    home.ggsci("START rep1");
    write(&source, 3);
    home.catch_up(&source, &target);
    assert_same(&source, &target);

    home.ggsci("STOP rep1");
    refused(&home, "VERIFY rep1, REPAIR", &["is stopped", "START REPLICAT REP1"]);
}

#[test]
fn a_table_is_compared_with_all_that_feeds_it() {
    let server = Postgres::start();
    let [north, south, target] = ["north", "south", "target"].map(|name| server.create(name));
    north.run(
        "create table sale (id int primary key, note text) partition by hash (id);
         create table sale_0 partition of sale for values with (modulus 2, remainder 0);
         create table sale_1 partition of sale for values with (modulus 2, remainder 1);
         create table old_sale (note text, id int primary key)",
    );
    south.run("create table sale (id bigint primary key, note text)");
    target.run("create table sale (own text default 'kept', id int primary key, note text)");

    let home = Home::start();
    let maps = "MAP public.sale, TARGET public.sale;\nMAP public.old_sale, TARGET public.sale;";
    ExtractGroup::of(&north).add(&home);
    ReplicatGroup { maps: maps.into(), ..ReplicatGroup::of(&north, &target) }.add(&home);
    ExtractGroup { name: "ext2", trail: "eb", ..ExtractGroup::of(&south) }.add(&home);

    let login = target.url().replace("127.0.0.1", "localhost");
    let checkpoint_table = "public.ggchkpt2".into();
    let second = ReplicatGroup::of(&south, &target);
    ReplicatGroup { name: "rep2", trail: "eb", login, checkpoint_table, ..second }.add(&home);
    home.ggsci("START ER *");

    north.run(
        "insert into sale select generate_series(1, 9), 'n'; insert into old_sale values ('o', 10)",
    );
    south.run("insert into sale values (21, 's'), (22, 's')");
    assert_matches("Compared 12 rows of 1 table", &home.ggsci("VERIFY rep1\nVERIFY rep2"));

    target.run(
        "delete from sale where id in (3, 21); insert into sale (id) values (99);
         update sale set note = 'x', own = 'mine' where id = 10",
    );
    differs(&home, 4);
    repairs(&home, 4);
    assert_eq!(target.run("select count(*) from sale"), "12");
    assert_eq!(target.run("select own, note from sale where id = 10"), "mine|o");

    home.ggsci("STOP rep2");
    refused(&home, "VERIFY rep1, REPAIR", &["REP2 is stopped"]);
}

#[test]
fn rows_are_compared_and_mended_as_the_mapping_carries_them() {
    let server = Postgres::start();
    let (source, target) = (server.create("source"), server.create("target"));
    source.run("create table item (id int primary key, name text, price int)");
    target.run(
        "create table dear (code int primary key, label text, seen timestamp);
         create table history (id int, name text, price int);
         create table audited (id int primary key, name text, price int);
         create table audit (id int)",
    );
    let maps = "
        MAP public.item, TARGET public.dear, FILTER (@COMPUTE (id) > 2),
          COLMAP (code = @COMPUTE (id + 100), label = @STRUP (name), seen = @DATENOW ());
        MAP public.item, TARGET public.audited,
          SQLEXEC (ID note, QUERY 'insert into public.audit values (:id)', PARAMS (id = id));
        INSERTALLRECORDS
        MAP public.item, TARGET public.history;";
    let home = Home::start();
    ExtractGroup::of(&source).add(&home);
    ReplicatGroup { maps: maps.into(), ..ReplicatGroup::of(&source, &target) }.add(&home);
    home.ggsci("START ER *");

    source.run("insert into item select n, 'a', n from generate_series(1, 6) n; update item set name = 'b'");
    assert_matches(
        "audited was not compared.*history was not compared.*Compared 4 rows",
        &home.ggsci("VERIFY rep1"),
    );

    target.run(
        "update dear set seen = null; update dear set label = 'b' where code = 103;
         delete from dear where code = 104; insert into dear values (101, 'B')",
    );
    assert_matches(
        "extra +code = 101.*code = 103: label is 'B'.*missing +code = 104",
        &differs(&home, 3),
    );
    repairs(&home, 3);
    assert_eq!(
        target.run("select string_agg(code || label, ' ' order by code) from dear"),
        "103B 104B 105B 106B"
    );

    assert_eq!(target.run("select count(*) from audit"), "12");

    // Passing over the backlog would lose history.
    target.run("delete from dear");
    source.run("update item set name = 'c'");
    refused(&home, "VERIFY rep1, REPAIR", &["needs every change"]);
}

#[test]
fn repair_does_not_delete_the_rows_that_append_kept() {
    let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
    source.run("create table item (id integer primary key); insert into item values (1)");
    target.run("create table item (id integer primary key); insert into item values (2)");
    let home = Home::empty();
    home.ggsci(&format!("REPLICATE shop FROM {} TO {}, APPEND", source.url(), target.url()));

    assert_matches("main.item has 1 row of its own", &home.ggsci("VERIFY shop, REPAIR"));
    assert_eq!(target.run("select count(*) from item"), "2");
}

#[test]
fn a_source_in_another_home_is_described_in_a_file() {
    let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
    prepare(&[&source, &target], TABLES);
    let (near, far) = (Home::start(), Home::start());

    ExtractGroup::of(&source).add(&near);
    PumpGroup::to(&near.pair_with(&far, far.port())).add(&near);
    ReplicatGroup { trail: "ra", ..ReplicatGroup::of(&source, &target) }.add(&far);
    near.ggsci("START ER *");
    far.ggsci("START ER *");
    write(&source, 1);

    refused(&far, "VERIFY rep1", &["rep1-source.prm", "EXTRACT REP1"]);
    far.params("rep1-source", &near.read("dirprm/ext1.prm").replace("ext1", "rep1"));
    far.ggsci("WAIT rep1");

    target.run("delete from item");
    source.run("update item set name = 'new'");
    repairs(&far, 1);
    write(&source, 2);
    far.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn a_hold_binds_a_restarted_replicat_and_ends_with_its_holder() {
    let (source, target) = pair();
    let home = Home::replicating(&source, &target);

    // The snapshot waits for this transaction, with Replicat paused.
    let mut open = source.session();
    open.run("begin; insert into log values ('open')");

    thread::scope(|scope| {
        let verifying = scope.spawn(|| home.ggsci_fails("VERIFY rep1"));
        home.shows("SEND rep1, STATUS", "Held");
        write(&source, 1);

        home.ggsci("STOP rep1\nSTART rep1");
        home.shows("SEND rep1, STATUS", "Held");
        assert_eq!(target.run("select count(*) from item"), "0");

        home.process("loader").kill();
        wait_for("VERIFY to end", || verifying.is_finished());
    });
    target.shows("select count(*) from item", "1");
}

#[test]
fn a_table_that_is_truncated_meanwhile_is_compared_anew() {
    let (source, target) = pair();
    for database in [&source, &target] {
        database.run(
            "insert into item select n, repeat(md5(n::text), 30) from generate_series(1, 3000) n;
             insert into log values ('a')",
        );
    }
    let home = Home::replicating(&source, &target);

    thread::scope(|scope| {
        let verifying = scope.spawn(|| home.ggsci("VERIFY rep1, MAXRATE 1"));
        source.shows("select count(*) > 0 from pg_stat_activity where query ~ '^COPY.*item'", "t");
        source.run("truncate log");

        assert_matches("No row differs", &verifying.join().unwrap());
    });
    assert_matches("new snapshots", &home.read("dirrpt/REP1-job.rpt"));
}
