//! WAIT and CUTOVER say yes only when the target has everything, and say no quickly.

use std::fs;
use std::thread;

use ogg_testkit::{
    Database, Engine, ExtractGroup, Home, Installation, Postgres, PostgresOptions, PumpGroup,
    ReplicatGroup, Sqlite, assert_matches, prepare,
};

use crate::fixtures::{TABLES, pair, refused, replicate, write};

const CUTOVER: &str = "CUTOVER rep1, QUIET 0";

#[track_caller]
fn says_yes(home: &Home, command: &str) -> String {
    let said = home.ggsci(command);
    assert_matches(r"Safe to switch: YES [^\n]*\s*$", &said);
    said
}

#[track_caller]
fn says_no(home: &Home, command: &str, why: &str) {
    assert_matches(&format!(r"{why}.*Safe to switch: NO [^\n]*\s*$"), &home.ggsci_fails(command));
}

#[test]
fn what_wait_has_waited_for_outlasts_a_crash_of_the_target() {
    let (source, server) = (Postgres::start().create("source"), Postgres::start());
    let target = server.create("target");
    prepare(&[&source, &target], TABLES);
    let home = Home::replicating(&source, &target);

    source.run("set synchronous_commit = off; insert into item select generate_series(1, 5000)");
    home.ggsci("WAIT rep1\nKILL rep1");
    server.crash();
    server.start_again();
    assert_eq!(target.run("select count(*) from item"), "5000");
}

#[test]
fn wait_names_the_group_that_is_down_and_keeps_its_timeout() {
    let (source, target) = pair();
    let home = Home::start();
    let parameters = "EXTTRAIL ./dirdat/eb\nTABLE *.*;".to_owned();

    ExtractGroup::of(&source).add(&home);
    PumpGroup { parameters, ..PumpGroup::to("") }.add(&home);
    ReplicatGroup { trail: "eb", ..ReplicatGroup::of(&source, &target) }.add(&home);
    home.ggsci("START ER *\nWAIT REPLICAT rep1\nVERIFY rep1");

    for group in ["EXT1", "PMP1", "REP1"] {
        home.ggsci(&format!("STOP {group}"));
        refused(&home, "WAIT rep1", &[&format!("{group} is stopped")]);
        refused(&home, "VERIFY rep1", &[&format!("{group} is stopped")]);
        says_no(&home, CUTOVER, &format!("{group} is stopped"));
        home.ggsci(&format!("START {group}"));
    }

    let mut blocker = target.session();
    blocker.run("begin; lock item");
    write(&source, 1);
    refused(&home, "WAIT rep1, TIMEOUT 1", &["within 1 s"]);

    blocker.run("insert into item values (1); commit");
    refused(&home, "WAIT rep1", &["REP1 has abended", "id = 1"]);
    refused(&home, "WAIT nobody", &["nobody"]);
}

#[test]
fn cutover_rechecks_what_changed_and_prepares_the_target() {
    let (source, target) = pair();
    for database in [&source, &target] {
        database.run(
            "create table sale (id int generated always as identity primary key, note text);
             create sequence ticket;
             create materialized view sales as select count(*) from sale;
             insert into item select generate_series(1, 1000)",
        );
    }
    let home = Home::replicating(&source, &target);
    assert_matches("1000 rows.*no full VERIFY", &says_yes(&home, CUTOVER));
    home.ggsci("VERIFY rep1");

    source.run(
        "insert into sale (note) values ('a'), ('b'); select setval('ticket', 70);
         update item set id = -id where id = 5; delete from item where id = 6",
    );
    let said = says_yes(&home, CUTOVER);
    assert_matches("Compared 3 rows.*Advanced 2 sequences.*Refreshed public.sales", &said);
    assert_eq!(target.run("select nextval('ticket'), count from sales"), "71|2");
    assert_eq!(target.run("select nextval(pg_get_serial_sequence('sale', 'id'))"), "3");

    source.run("update item set name = 'new' where id = 7; delete from item where id = 8");
    home.ggsci("WAIT rep1");
    target.run("update item set name = 'wrong' where id = 7; insert into item values (8)");
    says_no(&home, CUTOVER, "differs +id = 7.*extra +id = 8");
    says_no(&home, CUTOVER, "id = 7");
    home.ggsci("VERIFY rep1, REPAIR");
    says_yes(&home, CUTOVER);

    // What Extract is told to pass over leaves no trace in the trail.
    home.ggsci("STOP ext1");
    let csn = source.run("delete from item where id = 9; select pg_current_wal_lsn()");
    home.ggsci(&format!("START ext1, AFTERCSN {csn}"));
    says_no(&home, CUTOVER, "extra +id = 9.*positioned anew");
    home.ggsci("VERIFY rep1, REPAIR");

    // This changes every row, and logs none.
    source.run("alter table sale alter note type text using upper(note)");
    says_no(&home, CUTOVER, "note is 'A' on the source");
}

#[test]
fn cutover_says_no_while_the_source_writes_or_anything_is_uncopied() {
    let (source, target) = pair();
    let home = Home::replicating(&source, &target);

    let mut application = source.session();
    application.run("begin; insert into log values ('open')");
    says_no(&home, CUTOVER, "transaction open");
    application.run("commit");

    thread::scope(|scope| {
        let asking =
            scope.spawn(|| says_no(&home, "CUTOVER rep1, QUIET 1", "(not quiet|transaction open)"));

        while !asking.is_finished() {
            application.run("insert into log values ('busy'); select pg_sleep(0.05)");
        }
    });

    source.run("select lo_from_bytea(1, 'x')");
    says_no(&home, CUTOVER, "large object");
    assert_matches("large object", &says_yes(&home, &format!("{CUTOVER}, IGNOREUNCOPIED")));

    source.run("select lo_unlink(1); create unlogged table cache as select 1 as n");
    says_no(&home, CUTOVER, "public.cache");

    source.run("drop table cache; create table late as select 1 as n");
    says_no(&home, CUTOVER, "public.late");

    source.run("drop table late");
    says_yes(&home, CUTOVER);
}

#[test]
fn purge_keeps_the_trail_for_cutover_which_notices_if_it_is_gone() {
    let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
    prepare(
        &[&source, &target],
        "create table item (id integer primary key autoincrement, name text)",
    );
    let home = Home::empty().with_manager("PURGEOLDEXTRACTS ./dirdat/ea*, USECHECKPOINTS");
    home.add_groups(&source, &target);
    home.ggsci("START ER *");

    source.run("insert into item (name) values ('a'), ('b'), ('c'); delete from item where id = 3");
    home.ggsci("VERIFY rep1");

    let change_and_purge = |name: &str| {
        source.run(&format!("update item set name = '{name}' where id = 1"));
        home.ggsci("WAIT rep1\nSEND ext1, ROLLOVER\nWAIT rep1\nSEND MANAGER PURGEOLDEXTRACTS");
    };
    change_and_purge("x");
    assert_matches("Compared 1 row ", &says_yes(&home, CUTOVER));
    assert_eq!(target.run("select seq from sqlite_sequence where name = 'item'"), "3");

    fs::remove_file(home.path().join("dirchk/REP1.verify-REP1.pin")).unwrap();
    change_and_purge("y");
    target.run("update item set name = 'wrong' where id = 1");
    says_no(&home, CUTOVER, "id = 1.*Compared 2 rows.*purged");
}

#[test]
fn a_replication_is_verified_and_switched_by_its_name() {
    let server = Postgres::start();
    let (source, target) = (server.create("source"), server.create("target"));
    source.run(
        "create schema shop;
         create table shop.sale (id serial, day int, primary key (id, day)) partition by list (day);
         create table shop.sale_1 partition of shop.sale for values in (1);
         insert into shop.sale (day) select 1 from generate_series(1, 500);
         create schema reports;
         create materialized view reports.sales as select count(*) from shop.sale;
         create schema scratch;
         create unlogged table scratch.cache as select 1 as n",
    );
    let home = Home::empty();
    home.ggsci(&format!("REPLICATE shop-eu FROM {} TO {}, NOWAIT", source.url(), target.url()));

    home.ggsci("WAIT shop-eu");
    assert_eq!(target.run("select count(*) from shop.sale"), "500");
    home.ggsci("VERIFY shop-eu");

    source.run("insert into shop.sale (day) values (1)");
    says_no(&home, "CUTOVER shop-eu, QUIET 0", "scratch.cache");

    source.run("truncate scratch.cache");
    says_yes(&home, "CUTOVER shop-eu, QUIET 0");
    assert_eq!(
        target.run("select nextval('shop.sale_id_seq'), count from reports.sales"),
        "502|501"
    );
}

#[test]
fn cutover_says_no_while_the_target_lacks_an_object_of_the_source() {
    // Each with the statement that takes it from the target, and the words for it.
    let view = ["create view named as select name from item", "drop view named", r"view \S+named"];
    let index = "create index by_name on item (name, id)";
    let lacks_index = r"index by_name on \S+ \(name,id\)";

    let postgres = [
        view,
        [index, "drop index by_name", lacks_index],
        [
            "create function g() returns int language sql as 'select 1'",
            "drop function g",
            "function public.g",
        ],
        [
            "create trigger noted before update on item execute function suppress_redundant_updates_trigger()",
            "drop trigger noted on item",
            "trigger noted",
        ],
        ["create sequence ticket", "drop sequence ticket", "sequence public.ticket"],
        [
            "alter table item add constraint own foreign key (id) references item",
            "alter table item drop constraint own",
            "foreign key own",
        ],
    ];
    let sqlite = [
        view,
        [index, "drop index by_name", lacks_index],
        [
            "create trigger noted after insert on item begin select 1; end",
            "drop trigger noted",
            "trigger noted",
        ],
    ];
    let mariadb = [
        view,
        [index, "drop index by_name on item", lacks_index],
        ["create procedure p() select 1", "drop procedure p", "procedure source.p"],
    ];

    for (engine, objects) in
        [("postgres", &postgres[..]), ("sqlite", &sqlite), ("mariadb", &mariadb)]
    {
        let server = Engine::named(engine).start();
        let (source, target) = (server.database("source"), server.database("target"));
        let (source, target, home) = (&*source, &*target, Home::empty());
        source.run(
            "create table item (id int not null primary key, name varchar(9));
             create table spare (id int primary key);
             create view of_spare as select id from spare;
             create view further as select id from of_spare",
        );
        objects.iter().for_each(|[making, ..]| _ = source.run(making));
        home.ggsci(&replicate(
            "shop",
            source,
            target,
            &format!("EXCLUDE {}.spare", source.schema()),
        ));

        objects.iter().for_each(|[_, taking, _]| _ = target.run(taking));
        let said = home.ggsci_fails("CUTOVER shop, QUIET 0");

        for [making, _, words] in objects {
            assert_matches(&format!("The target lacks.*{words}.*Safe to switch: NO"), &said);
            target.run(making);
        }
        says_yes(&home, "CUTOVER shop, QUIET 0");
    }
}

/// Replicates `objects`, each of which is a statement, the text in it that its second definition has
/// another for, that other, the statement that drops it, and the words for it.
fn notices_new_definitions(
    source: &dyn Database,
    target: &dyn Database,
    options: &str,
    objects: &[[&str; 5]],
) {
    let home = Home::empty();
    objects.iter().for_each(|[making, ..]| _ = source.run(making));
    home.ggsci(&replicate("shop", source, target, options));
    says_yes(&home, "CUTOVER shop, QUIET 0");

    let parameters = home.read("dirprm/rshop.prm").replace("DDL INCLUDE", "DDL EXCLUDE");
    fs::write(home.path().join("dirprm/rshop.prm"), parameters).unwrap();
    home.ggsci("STOP rshop\nSTART rshop");

    for [making, old, new, dropping, _] in objects {
        source.run(&format!("{dropping}; {}", making.replace(old, new)));
    }
    let said = home.ggsci_fails("CUTOVER shop, QUIET 0");

    for [.., words] in objects {
        assert_matches(
            &format!("defines these otherwise(?-s:.*){words}.*Safe to switch: NO"),
            &said,
        );
    }
}

#[test]
fn cutover_compares_definitions_across_postgres_versions_and_renames() {
    let old =
        Installation::for_upgrade().map_or_else(Postgres::options, |it| PostgresOptions::of(&it));
    let (source, target) = (old.start().create("source"), Postgres::start().create("target"));
    source.run("create schema a; create table a.item (id int primary key, name varchar(9)); alter table a.item enable row level security");

    // A list of varchar is printed anew after a restore, and a view's columns from version 16 on.
    let objects = [
        [
            "create view a.named as select id from a.item where name in ('a', 'b')",
            "'b'",
            "'c'",
            "drop view a.named",
            "view a.named",
        ],
        [
            "create index few on a.item (lower(name)) where name in ('a', 'b')",
            "lower",
            "upper",
            "drop index a.few",
            "index few",
        ],
        [
            "create index plain on a.item (name)",
            "(name)",
            "(name desc)",
            "drop index a.plain",
            "index plain",
        ],
        [
            "alter table a.item add constraint known check (name in ('a', 'b'))",
            "'b'",
            "'c'",
            "alter table a.item drop constraint known",
            "check known",
        ],
        [
            "alter table a.item add constraint own foreign key (id) references a.item on delete restrict",
            "restrict",
            "cascade",
            "alter table a.item drop constraint own",
            "foreign key own",
        ],
        [
            "alter table a.item alter name set default 'b'",
            "'b'",
            "'c'",
            "alter table a.item alter name drop default",
            "default of column name",
        ],
        ["alter table a.item no force row level security", "no ", "", "select", "row security"],
        [
            "create policy mine on a.item using (name in ('a', 'b'))",
            "'b'",
            "'c'",
            "drop policy mine on a.item",
            "policy mine",
        ],
        [
            "create function a.total(n int = 1) returns bigint language sql as 'select count(*) + n from a.item'",
            "+",
            "-",
            "drop function a.total",
            "function a.total",
        ],
        [
            "create trigger noted before update on a.item for each row when (new.name in ('a', old.name)) \
             execute function suppress_redundant_updates_trigger()",
            "'a'",
            "'c'",
            "drop trigger noted on a.item",
            "trigger noted",
        ],
    ];
    notices_new_definitions(&source, &target, "SCHEMA a AS b", &objects);
}

#[test]
fn cutover_compares_definitions_on_sqlite_and_mysql() {
    let view = [
        "create view named as select id from item where name in ('a', 'b')",
        "'b'",
        "'B'",
        "drop view named",
        r"view \S+named",
    ];
    let sqlite = [
        view,
        ["create index few on item (id) where id > 1", "1", "2", "drop index few", "index few"],
        [
            "create trigger noted after insert on item begin select 1; end",
            "1",
            "2",
            "drop trigger noted",
            "trigger noted",
        ],
    ];
    let mysql = [
        view,
        ["create index few on item (name(3))", "3", "4", "drop index few on item", "index few"],
        [
            "alter table item add constraint known check (name <> 'a')",
            "'a'",
            "'b'",
            "alter table item drop constraint known",
            "check known",
        ],
        [
            "create trigger noted before insert on item for each row set new.id = (select 1 from source.named)",
            "1",
            "2",
            "drop trigger noted",
            "trigger noted",
        ],
        [
            "create function twice(n int) returns int deterministic return n * 2",
            "2",
            "3",
            "drop function twice",
            "function source.twice",
        ],
        [
            "create procedure p(n int) select n",
            "int",
            "text",
            "drop procedure p",
            "procedure source.p",
        ],
    ];
    let others = Engine::versions("mariadb").into_iter().map(|it| (it, &mysql[..]));

    for (engine, objects) in [(Engine::Sqlite, &sqlite[..])].into_iter().chain(others) {
        println!("On {engine}");
        let server = engine.start();
        let (source, target) = (server.database("source"), server.database("target"));

        source.run("create table item (id int not null primary key, name varchar(9))");
        notices_new_definitions(&*source, &*target, "", objects);
    }
}
