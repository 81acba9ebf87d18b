//! REPLICATE's checks and options, and the removal of a replication.

use std::fs;

use ogg_testkit::{
    Database, Engine, Home, Postgres, PostgresDatabase, Scratch, Sqlite, assert_matches,
    assert_same_tables, prepare,
};

use crate::fixtures::{SLOTS, refused, replicate};

const SHOP: &str = "
    create table item (id int not null primary key, name text);
    create table log (note text);
    insert into item values (1, 'kettle'), (2, null);
    insert into log values ('a'), ('a');";

/// Everything in a database's `public` and any schema of OpenGG's, with each table's identity.
const CATALOG: &str = "
    select relname || ' ' || relreplident::text from pg_class
    where relnamespace::regnamespace::text !~ '^(pg_|information_schema)'
    union all select proname from pg_proc where pronamespace::regnamespace::text !~ '^(pg_|information_schema)'
    union all select pubname from pg_publication
    order by 1";

fn shop_and_empty(server: &Postgres, name: &str) -> (PostgresDatabase, PostgresDatabase) {
    let (source, target) = (server.create(name), server.create(&format!("{name}_copy")));
    prepare(&[&source], SHOP);
    (source, target)
}

#[test]
fn every_problem_is_listed_and_nothing_is_changed() {
    let server = Postgres::start();
    let (source, target) = shop_and_empty(&server, "shop");
    server.admin().run("create role plain login password 'hush-hush'");
    target.run("create table item (id int primary key, name text); insert into item values (9)");
    let (home, before) = (Home::empty(), source.run(CATALOG));

    let from = source.url_as("plain:hush-hush");
    let said = home.ggsci_fails(&format!(
        "REPLICATE shop FROM {from} TO {}, EXCLUDE public.lgo",
        target.url()
    ));

    for problem in
        ["EXCLUDE public.lgo", "ALTER ROLE plain REPLICATION", "public.item of the target has rows"]
    {
        assert_matches(problem, &said);
    }
    assert!(!said.contains("hush-hush"), "{said}");

    let misspelt = "REPLACE, MAP public.item, TARGET public.item, WHERE (nmae = 'x')";
    refused(
        &home,
        &replicate("shop", &source, &target, misspelt),
        &["1 problem", "1. dirprm/rshop.prm.*nmae"],
    );

    let plan = home.ggsci(&replicate("shop", &source, &target, "REPLACE, DRYRUN"));
    assert_matches(r"public.item +public.item +replace.*public.log +public.log +create", &plan);
    assert_matches(r"TABLE \*\.\*;.*MAP \*\.\*, TARGET \*\.\*;", &plan);

    assert_eq!(home.list(".").into_iter().filter(|it| it != "ggserr.log").count(), 0);
    assert_eq!((source.run(CATALOG), source.run(SLOTS)), (before, String::new()));
    assert_eq!(target.run("select id from item"), "9");
}

#[test]
fn the_targets_rows_are_replaced_or_kept_as_asked_but_the_sources_never() {
    let server = Postgres::start();

    for (option, expected) in [("replace", "1,2,3"), ("append", "1,2,3,9")] {
        let (source, target) = shop_and_empty(&server, option);
        target
            .run("create table item (id int primary key, name text); insert into item values (9)");
        let home = Home::empty();

        home.ggsci(&replicate("shop", &source, &target, option));
        source.run("insert into item values (3)");
        home.catch_up(&source, &target);
        assert_eq!(target.run("select string_agg(id::text, ',' order by id) from item"), expected);
    }

    let (source, _) = shop_and_empty(&server, "own");
    let command = format!(
        "REPLICATE shop FROM {} TO {}?application_name=other, REPLACE",
        source.url(),
        source.url()
    );
    assert_matches("changed nothing.*source's own database", &Home::empty().ggsci_fails(&command));
    assert_eq!(source.run("select count(*) from item"), "2");

    let file = Sqlite::create("own");
    file.run(SHOP);
    refused(
        &Home::empty(),
        &replicate("shop", &file, &file, "REPLACE"),
        &["source's own database"],
    );
    assert_eq!(file.run("select count(*) from item"), "2");
}

#[test]
fn the_check_finds_what_would_stop_the_load() {
    let server = Postgres::start();
    let (source, target, home) = (server.create("odd"), server.create("odd_copy"), Home::empty());
    let command = replicate("odd", &source, &target, "");
    assert_matches("Database odd has no table to replicate", &home.ggsci_fails(&command));

    source.run(
        r#"create schema tools; create table bare (); create table item (id int primary key);
           create table "Item" (id int references item)"#,
    );
    server.admin().run("create role plain login password 'pw'");
    let (from, to) = (source.url_as("plain:pw"), target.url_as("plain:pw"));
    let said = home.ggsci_fails(&format!("REPLICATE odd FROM {from} TO {to}"));

    for problem in
        ["no column to replicate in public.bare", "create schema tools", "session_replication_role"]
    {
        assert_matches(problem, &said);
    }
    let said = home.ggsci_fails(&format!("REPLICATE odd FROM {} TO sqlite:odd.db", source.url()));
    assert_matches(r#"changed nothing.*public."Item" and public.item would both go"#, &said);
}

#[test]
fn no_trigger_acts_twice_and_an_added_table_keeps_its_foreign_key() {
    let (source, target) = shop_and_empty(&Postgres::start(), "shop");
    source.run(
        "create function note() returns trigger language plpgsql
             as 'begin insert into public.log values (tg_name); return new; end';
         create trigger always after insert on item for each row execute function note();
         create trigger replica after insert on item for each row execute function note();
         alter table item enable always trigger always, enable replica trigger replica;
         create function note_ddl() returns event_trigger language plpgsql
             as 'begin insert into public.log values (tg_tag); end';
         create event trigger audit on ddl_command_end execute function note_ddl();
         create table part (id int primary key, item int references item);
         grant select on item to public",
    );
    let home = Home::empty();

    let said = home.ggsci(&replicate("shop", &source, &target, "EXCLUDE public.part"));
    for waking in
        ["ENABLE ALWAYS TRIGGER always;", "REPLICA TRIGGER replica;", r#""audit" ENABLE;"#]
    {
        assert_matches(waking, &said);
    }
    source.run("insert into item values (3); insert into part values (1, 3)");
    let said = home.ggsci("ALTER REPLICATION shop, ADD TABLE public.part\nWAIT shop");
    target
        .run(assert_matches("ALTER TABLE public.part VALIDATE CONSTRAINT part_item_fkey;", &said));
    assert_same_tables(&source, &target, &["item", "log", "part"]);

    target.run("insert into item values (4)");
    assert_eq!(target.run("select count(*) from log where note in ('always', 'replica')"), "2");
}

#[test]
fn a_view_that_reads_another_through_a_function_is_refreshed_after_it() {
    let (source, target) = shop_and_empty(&Postgres::start(), "shop");
    source.run(
        "create materialized view stock as select * from item;
         create function stocked() returns bigint language sql as 'select count(*) from public.stock';
         create materialized view total as select stocked();
         create function totalled() returns bigint language sql as 'table public.total';
         create materialized view amount as select totalled()",
    );
    let home = Home::empty();

    home.ggsci(&replicate("shop", &source, &target, ""));
    assert_eq!(target.run("table amount"), "2");

    source.run("insert into item values (3)");
    home.ggsci("CUTOVER shop, QUIET 0");
    assert_eq!(target.run("table amount"), "3");
}

#[test]
fn a_partition_that_was_left_out_can_be_added() {
    let (source, target) = shop_and_empty(&Postgres::start(), "shop");
    source.run(
        "create table part (id int primary key) partition by list (id);
         create table one partition of part for values in (1); create table rest partition of part default;
         insert into part values (1), (2)",
    );
    let home = Home::empty();

    home.ggsci(&replicate("shop", &source, &target, "EXCLUDE public.rest"));
    home.ggsci("ALTER REPLICATION shop, ADD TABLE public.rest");
    source.run("insert into part values (3)");
    home.ggsci("WAIT shop");
    assert_same_tables(&source, &target, &["part"]);
}

#[test]
fn a_load_that_a_function_stops_says_how_it_goes_on() {
    let (source, target) = shop_and_empty(&Postgres::start(), "shop");
    source.run(
        "create function least_id() returns int language sql immutable as 'select 1';
         create function fits(id int) returns bool language plpgsql as 'begin return id >= least_id(); end';
         alter table item add check (fits(id));
         create unlogged table cache (id int)",
    );
    let home = Home::empty();

    let command = replicate("shop", &source, &target, "");
    refused(&home, &command, &[r"function public.fits\(integer\).*SET search_path"]);
    refused(&home, "VERIFY shop", &["unfinished, and is not running"]);
    assert!(!home.ggsci("DELETE REPLICATION shop !").contains("Cannot create"));

    target.run("alter function fits set search_path = public");
    home.ggsci(&format!("{command} REPLACE"));
    assert_same_tables(&source, &target, &["item", "log"]);
}

#[test]
fn options_choose_rename_and_map_for_the_load_and_the_stream_alike() {
    let (source, target) = shop_and_empty(&Postgres::start(), "shop");
    source.run(
        "create schema sales; create schema hr;
         create table sales.line (id int primary key, amount int); create table hr.pay (id int primary key);
         insert into sales.line values (1, 5), (2, 500)",
    );
    let home = Home::empty();
    let options = "TABLE public.*, TABLE sales.*, EXCLUDE public.log, SCHEMA sales AS archive, \
                   MAP public.item, TARGET public.article, \
                   MAP sales.line, TARGET archive.line, WHERE (amount > 100), WORKERS 2";

    home.ggsci(&replicate("shop", &source, &target, options));
    source.run("insert into item values (3); insert into log values ('b'); insert into sales.line values (3, 7), (4, 700)");
    home.catch_up(&source, &target);

    let tables =
        "select string_agg(schemaname || '.' || tablename, ' ' order by tablename) from pg_tables
                  where tablename in ('item', 'article', 'log', 'line', 'pay')";
    assert_eq!(target.run(tables), "public.article archive.line");
    assert_eq!(
        target.run("select count(*) from article; select id from archive.line order by 1"),
        "3\n2\n4"
    );
    assert_eq!(home.errors(), "");
}

#[test]
fn deleting_the_last_replication_leaves_the_source_as_it_was() {
    let server = Postgres::start();
    let (source, target) = shop_and_empty(&server, "shop");
    let other = server.create("other");
    server.admin().run("create role ogg superuser login password 'hush-hush'");
    let (home, before) = (Home::empty(), source.run(CATALOG));

    // The two names agree in all that a group's name has room for.
    let (first, second) = ("orders-to-warehouse", "\"Orders to wärehouse 2\"");
    let from = source.url_as("ogg:hush-hush");
    home.ggsci(&format!("REPLICATE {first} FROM {from} TO {}", target.url()));
    home.ggsci(&format!("REPLICATE {second} FROM {from} TO {}", other.url()));

    let files = home.list("dirprm").into_iter().map(|file| home.read(&format!("dirprm/{file}")));
    let texts = String::from_iter(files) + &home.log() + &home.ggsci("INFO REPLICATION");
    assert!(!texts.contains("hush-hush"), "{texts}");

    // The second's restart rule came after Manager had started.
    home.ggsci(&format!("DELETE REPLICATION {first} !"));
    home.process("replicat").kill();
    home.shows("SEND MANAGER CHILDSTATUS", r"REPLICAT \w+ +\d* +1 ");
    home.ggsci(&format!("START REPLICATION {second}"));

    source.run("update log set note = 'b'");
    home.catch_up(&source, &other);
    assert_same_tables(&source, &other, &["item", "log"]);
    assert_eq!(target.run("select min(note) from log"), "a");

    home.ggsci(&format!("DELETE REPLICATION {second} !"));
    assert_eq!((source.run(CATALOG), source.run(SLOTS)), (before, String::new()));
    assert_eq!(target.tables(), ["done", "item", "log"]);
    assert_eq!((home.list("dirprm"), home.list("dirdat")), (vec!["mgr.prm".to_owned()], vec![]));
    assert_eq!(home.read("dirprm/mgr.prm").trim(), "");
    assert!(!home.ggsci("INFO ALL\nINFO CREDENTIALSTORE").to_lowercase().contains("orders"));
}

#[test]
fn a_load_that_is_given_up_leaves_whole_tables_for_the_next() {
    let (source, target) = shop_and_empty(&Postgres::start(), "shop");
    source.run(
        "create table part (id int primary key, item int references item) partition by range (id);
         create table low partition of part for values from (0) to (10);
         create table high partition of part default;
         insert into part select i, 1 from generate_series(1, 1000) i",
    );
    let home = Home::empty();

    home.ggsci(&replicate("shop", &source, &target, "MAXRATE 0.001, NOWAIT"));
    home.logs("Copying");
    home.ggsci("DELETE REPLICATION shop !");
    let keys =
        "select count(*) from pg_constraint where conrelid = any('{item,part,low}'::regclass[])";
    assert_eq!(target.run(keys), source.run(keys));
    assert_eq!(target.run("select relreplident from pg_class where relname = 'log'"), "d");

    home.ggsci(&replicate("shop", &source, &target, "REPLACE"));
    target.run("delete from low; update item set name = 'wrong'");
    home.ggsci("RELOAD shop, TABLE public.item, public.part");
    assert_same_tables(&source, &target, &["item", "log", "part"]);
}

#[test]
fn values_beyond_a_narrower_column_and_other_slips_are_problems() {
    let [postgres, mariadb] = ["postgres", "mariadb"].map(|it| Engine::named(it).start());
    let pairs = [(&postgres, &mariadb), (&mariadb, &postgres), (&postgres, &postgres)];

    for (number, (from, to)) in pairs.into_iter().enumerate() {
        let source = from.database(&format!("wide{number}"));
        let target = to.database(&format!("narrow{number}"));
        source.run(
            "create table v (id int primary key, word text, n bigint, price decimal(20,4), t time(6), note text);
             insert into v values (1, 'ééé', 32767, -999.9900, '01:00:00.12', ''), (2, 'four', 0, 1000, null, ''),
                 (3, '', -32769, 0.001, '01:00:00.123', null)",
        );
        target.run(
            "create table v (id int primary key, word varchar(3), n smallint, price decimal(5,2), t time(2), note text not null)",
        );
        let (home, command) = (Home::empty(), |it| replicate("shop", &*source, &*target, it));

        let unmendable = [
            r"n of \S+ has a number below -32768 in the row with id = 3",
            r"note of \S+ has NULL in the row with id = 3",
        ];
        let mendable = [
            "Found 6 problems",
            "more than 3 characters in the row with id = 2",
            "more than 3 digits before the point in the row with id = 2",
            "has more than 2 decimal places in the row with id = 3",
            "seconds with more than 2 decimal places in the row with id = 3",
        ];
        refused(&home, &command(""), &[&mendable[..], &unmendable].concat());
        refused(
            &home,
            &command("BADVALUES NULL"),
            &[&["Found 2 problems"][..], &unmendable].concat(),
        );

        source.run("delete from v where id > 1");
        home.ggsci(&command("DRYRUN"));
    }
    let (source, target) = (postgres.database("long"), mariadb.database("short"));
    source.run(
        "create table page (url text primary key); insert into page values (repeat('u', 769))",
    );
    refused(
        &Home::empty(),
        &replicate("shop", &*source, &*target, ""),
        &["Found 1 problem.*more than 768 characters"],
    );
    let misspelled = replicate("shop", &*source, &*target, "TABLE public.pages");
    refused(&Home::empty(), &misspelled, &["Found 1 problem.*matches TABLE public.pages"]);

    target.run("create table page (id int primary key)");
    refused(
        &Home::empty(),
        &replicate("shop", &*target, &*target, ""),
        &["changed nothing.*source's own database"],
    );
}

#[test]
fn cascades_that_could_not_be_carried_out_exactly_are_problems() {
    let [source, target] =
        ["mariadb", "sqlite"].map(|it| Engine::named(it).start().database("shop"));
    let (source, target, home) = (&*source, &*target, Home::empty());
    prepare(
        &[source],
        "create table land (code varchar(9) primary key);
         create table town (id int primary key, land varchar(9),
                            foreign key (land) references land (code) on delete cascade);
         create table street (id int primary key, town int,
                              foreign key (town) references town (id) on delete cascade);
         insert into land values ('se'); insert into town values (1, 'se'); insert into street values (1, 1)",
    );
    let command = |options| replicate("shop", source, target, options);

    refused(&home, &command(""), &["1 problem", "Add EXACTCASCADES"]);
    refused(&home, &command("EXACTCASCADES, EXCLUDE shop.town"), &["through shop.town"]);

    home.ggsci(&command("EXACTCASCADES"));
    assert_eq!(target.run("select count(*) from street"), "1");
    source.run("delete from land");
    home.catch_up(source, target);
    assert_eq!(target.run("select count(*) from street"), "0");
}

#[test]
fn a_sqlite_target_is_created_and_a_sqlite_source_is_left_as_it_was() {
    let (source, folder) = (Engine::Sqlite.start().database("shop"), Scratch::new());
    prepare(&[&*source], SHOP);
    let objects = || source.run("select name from sqlite_schema order by 1");
    let (home, before, path) = (Home::empty(), objects(), folder.path().join("new.db"));
    let command = format!("REPLICATE shop FROM {} TO sqlite:{}", source.url(), path.display());

    home.ggsci(&format!("{command}, DRYRUN"));
    assert!(!fs::exists(&path).unwrap());

    assert_matches(r"main.item +2 ", &home.ggsci(&command));
    home.ggsci("DELETE REPLICATION shop !");
    assert_eq!(objects(), before);
}

#[test]
fn tables_that_are_renamed_or_named_like_the_heartbeats_are_replicated() {
    let (source, target) = shop_and_empty(&Postgres::start(), "shop");
    source
        .run("create table gg_heartbeat (id int primary key); insert into gg_heartbeat values (1)");
    target.run("create table ware (id int primary key, name text)");
    let home = Home::empty();

    let said =
        home.ggsci(&replicate("shop", &source, &target, "MAP public.item, TARGET public.ware"));
    assert_matches(r"target has its own: table public.ware\.", &said);

    source.run("insert into gg_heartbeat values (2)");
    home.ggsci("VERIFY shop\nDELETE REPLICATION shop !");
    assert_eq!(target.run("select count(*) from gg_heartbeat"), "2");
    assert_same_tables(&source, &target, &["gg_heartbeat"]);
}
