//! BIDIRECTIONAL while tables come, go and are renamed, and keys are spelled in two ways.

use ogg_testkit::{Database, Engine, Home, Postgres, assert_matches, assert_same_tables, prepare};

use crate::fixtures::replicate;

const SETTLE: &str = "START REPLICATION shop\nWAIT shop\nWAIT shop_back";
const RENEW: &str = "REPLICATE shop, BIDIRECTIONAL\nWAIT shop\nWAIT shop_back";

fn both_ways(east: &dyn Database, west: &dyn Database, tables: &str) -> Home {
    prepare(&[east], tables);
    let home = Home::empty();

    home.ggsci(&replicate("shop", east, west, ", BIDIRECTIONAL"));
    home
}

fn on_each_engine(test: impl Fn(&dyn Database, &dyn Database, &dyn Database)) {
    for engine in ["postgres", "mariadb", "sqlite"] {
        println!("On {engine}");
        let server = Engine::named(engine).start();
        test(&*server.database("east"), &*server.database("west"), &*server.database("copy"));
    }
}

#[test]
fn what_node_2_writes_to_a_new_or_renamed_table_is_not_lost() {
    on_each_engine(|east, west, _| {
        let tables = "create table item (id int not null primary key); create table old (id int not null primary key)";
        let home = both_ways(east, west, tables);

        east.run("create table extra (id int not null primary key); alter table item rename to thing; drop table old");
        home.ggsci("WAIT shop");
        west.run("insert into extra values (2); insert into thing values (2)");
        home.logs("REPLICATE name, BIDIRECTIONAL");

        home.ggsci(RENEW);
        assert_eq!(east.run("select count(*) from extra, thing"), "1");

        east.run("insert into extra values (1); insert into thing values (1)");
        home.ggsci(SETTLE);
        assert_same_tables(east, west, &["extra", "thing"]);
    });
}

#[test]
fn a_copy_of_one_side_gets_no_triggers_of_ours() {
    on_each_engine(|east, west, copy| {
        let home = both_ways(east, west, "create table item (id int not null primary key)");
        home.ggsci(&replicate("copy", west, copy, ""));

        east.run("insert into item values (1)");
        home.ggsci("WAIT shop\nWAIT copy");
        assert_matches("(?i)safe", &home.ggsci("CUTOVER copy, QUIET 0"));

        copy.run("insert into item values (2)");
        assert_eq!(copy.run("select count(*) from item"), "2");
    });
}

#[test]
fn two_spellings_of_a_key_are_one_row() {
    let server = Engine::named("mariadb").start();
    let (east, west) = (&*server.database("east"), &*server.database("west"));
    let tables =
        "create table person (name varchar(9) collate utf8mb4_general_ci primary key, n int);
                  insert into person values ('bob', 0)";
    let home = both_ways(east, west, tables);

    home.ggsci("STOP REPLICATION shop");
    east.run("insert into person values ('ann', 1); update person set name = 'Bob' where n = 0");
    west.run("insert into person values ('ANN', 2)");
    home.ggsci(SETTLE);

    west.run("update person set name = 'BOB' where n = 0");
    home.ggsci(SETTLE);

    for side in [east, west] {
        assert_eq!(side.run("select name, n from person order by n"), "BOB|0\nANN|2");
    }
}

#[test]
fn a_migration_on_node_2_is_followed_and_does_not_come_back() {
    on_each_engine(|east, west, _| {
        let tables =
            "create table item (id int not null primary key, old int); insert into item values (1, 1);
                      create table later (id int not null primary key, n int, code int unique)";
        prepare(&[east], tables);
        let (home, schema) = (Home::empty(), east.schema());
        home.ggsci(&replicate(
            "shop",
            east,
            west,
            &format!(", TABLE {schema}.item, BIDIRECTIONAL"),
        ));

        // The load makes a table on node 2 that node 1 has already.
        home.ggsci(&format!("ALTER REPLICATION shop, ADD TABLE {schema}.later\n{SETTLE}"));
        west.run(
            "alter table item add column price int default 5; alter table item rename column old to was;
             create index item_price on item (price)",
        );
        home.ggsci(&format!("WAIT shop_back\n{RENEW}"));

        east.run("update item set price = price + 1; insert into later values (1, 1, 1)");
        west.run("insert into item values (2, 2, 7)");
        home.ggsci(SETTLE);

        assert_eq!(east.run("select * from item order by id"), "1|1|6\n2|2|7");
        assert_same_tables(east, west, &["item", "later"]);
        east.run(&format!(
            "drop index item_price {}",
            if schema == "east" { "on item" } else { "" }
        ));
        home.ggsci(SETTLE);
        assert_eq!(home.errors(), "");
    });
}

#[test]
fn a_key_whose_name_the_other_side_has_given_to_another_stops() {
    let server = Engine::named("mariadb").start();
    let (east, west) = (&*server.database("east"), &*server.database("west"));
    let home = both_ways(east, west, "create table item (id int primary key, a int, b int)");

    home.ggsci("STOP REPLICATION shop");
    east.run("create unique index same on item (a); create unique index clash on item (a, b)");
    west.run("create unique index same on item (a); create unique index clash on item (b)");
    home.try_ggsci(SETTLE);

    assert_matches("Duplicate key name .clash", &home.abends("rshop"));
}

#[test]
fn neither_cutover_nor_a_new_minimum_gives_a_sequence_the_other_sides_numbers() {
    let server = Engine::named("postgres").start();
    let (east, west) = (&*server.database("east"), &*server.database("west"));
    let home = both_ways(east, west, "create table item (id serial primary key)");

    east.run("insert into item select from generate_series(1, 10)");
    home.ggsci("CUTOVER shop, QUIET 0");
    east.run("alter sequence item_id_seq minvalue 0");
    home.ggsci("WAIT shop");

    assert_eq!(west.run("select n > 19, n % 2 from nextval('item_id_seq') n"), "t|0");
}

#[test]
fn a_migration_that_rewrites_rows_stops_until_they_are_reloaded() {
    let server = Engine::named("postgres").start();
    let (east, west) = (&*server.database("east"), &*server.database("west"));
    let tables =
        "create table item (id int not null primary key, n int); insert into item values (1, 1)";
    let home = both_ways(east, west, tables);

    west.run("alter table item alter n type bigint using n * 100");
    assert_matches("not reloaded by itself.*NORELOAD", &home.abends("rshopbac"));

    home.params("rshopbac", &(home.read("dirprm/rshopbac.prm") + "DDLOPTIONS NORELOAD"));
    home.ggsci(&format!("{SETTLE}\nRELOAD shop_back, TABLE public.item\n{SETTLE}"));
    assert_eq!(east.run("select n from item"), "100");
}

#[test]
fn without_an_event_trigger_a_migration_on_node_2_stops() {
    let server = Postgres::start();
    let (east, west, home) = (server.create("east"), server.create("west"), Home::empty());
    east.run("create role plain login replication password 'pw'");

    if east.run("show server_version_num").as_str() < "150000" {
        return;
    }
    for (side, name) in [(&east, "east"), (&west, "west")] {
        side.run(&format!(
            "grant set on parameter session_replication_role to plain; alter database {name} owner to plain"
        ));
    }
    east.run("set role plain; create table item (id int not null primary key, n int)");
    let [from, to] = [&east, &west].map(|side| side.url_as("plain:pw"));
    home.ggsci(&format!("REPLICATE shop FROM {from} TO {to}, BIDIRECTIONAL"));

    // The log first shows the new column in a transaction of the way back, which is left out.
    home.ggsci("STOP eshop");
    east.run("alter table item add column price int");
    west.run("insert into item values (3, 3)");
    east.shows("select id from item", "3");
    home.ggsci(SETTLE);
    assert_eq!(west.run("select id, price from item"), "3|");

    // The way back sees this change too, and must not ask for a reload of its own.
    home.params("rshop", &(home.read("dirprm/rshop.prm") + "DDLOPTIONS NORELOAD"));
    home.ggsci("STOP rshop\nSTART rshop");
    east.run(
        "alter table item alter price type numeric(8, 2); insert into item values (1, 1, 1.5)",
    );
    home.ggsci(SETTLE);
    west.run("update item set price = 2.5");
    home.ggsci(SETTLE);
    assert_eq!(east.run("select price from item"), "2.50\n2.50");

    west.run("alter table item drop column n");
    home.try_ggsci("WAIT shop_back");
    assert_matches("not followed: .*DROP COLUMN n", &home.abends("rshopbac"));
}
