//! A PostgreSQL source whose tables or settings change under Extract, while it runs or not.

use ogg_testkit::{
    Database, ExtractGroup, Home, Postgres, PostgresDatabase, ReplicatGroup, assert_matches,
    assert_same,
};

use crate::fixtures::{on_sampled_versions, pair, pair_on, start_and_abend, stop_extract, write};

const MOVE_A_ROW: &str =
    "insert into ev values (1, 1), (2, 1); update ev set part = 2 where id = 1;";
const EVENTS: &str = "select string_agg(id || ':' || part, ' ' order by id) from ev";

fn add_parameter(home: &Home, line: &str) {
    home.params("ext1", &format!("{}\n{line}", home.read("dirprm/ext1.prm")));
}

/// Groups, not yet started, that take the partitioned `ev` by its own name into a plain table.
fn partitioned(server: &Postgres) -> (PostgresDatabase, PostgresDatabase, Home) {
    let (source, target) = pair_on(server);
    let table = "create table ev (id int, part int, primary key (id, part))";
    target.run(table);
    source.run(&format!(
        "{table} partition by list (part);
         create table ev1 partition of ev for values in (1);
         create table ev2 partition of ev for values in (2)"
    ));

    let home = Home::start();
    ExtractGroup::of(&source).add(&home);
    let parameters = home.read("dirprm/ext1.prm");
    home.params("ext1", &parameters.replace("public.*;", "public.ev;\nTABLE public.done;"));

    let maps = "MAP public.ev, TARGET public.ev;\nMAP public.done, TARGET public.done;".into();
    ReplicatGroup { maps, ..ReplicatGroup::of(&source, &target) }.add(&home);
    (source, target, home)
}

#[test]
fn a_change_under_another_name_stops_every_start_until_it_is_settled() {
    for (remedy, items) in [("TABLE other.item;", "1"), ("TABLEEXCLUDE other.item", "0")] {
        let (source, target) = pair();
        let home = Home::start();
        ExtractGroup::of(&source).add(&home);
        let maps = "MAP public.*, TARGET public.*;\nMAP other.item, TARGET public.item;".into();
        ReplicatGroup { maps, ..ReplicatGroup::of(&source, &target) }.add(&home);

        source.run(
            "create schema other; alter table item set schema other;
             insert into other.item values (1, 'a'); alter table other.item set schema public",
        );
        for _ in 0..2 {
            assert_matches(remedy, &start_and_abend(&home, "ext1"));
        }

        add_parameter(&home, remedy);
        home.ggsci("START ER *");
        home.catch_up(&source, &target);
        assert_eq!(target.run("select count(*) from item"), items);

        home.ggsci("STOP ext1\nDELETE EXTRACT ext1 !");
        assert!(!home.list("dirchk").concat().contains("EXT1"));
    }
}

#[test]
fn the_changes_of_a_partition_that_was_dropped_since_arrive() {
    on_sampled_versions(|options| {
        let (source, target, home) = partitioned(&options.start());
        source.run(&format!("{MOVE_A_ROW} drop table ev1"));

        home.ggsci("START ER *");
        home.catch_up(&source, &target);
        assert_eq!(target.run(EVENTS), "1:2 2:1");
        home.logs("ev1 has left public.ev");
    });
}

#[test]
fn the_changes_of_a_partition_that_was_detached_since_wait_for_the_operator() {
    let (source, target, home) = partitioned(&Postgres::start());
    source.run(&format!("{MOVE_A_ROW} alter table ev detach partition ev1"));

    for _ in 0..2 {
        assert_matches("TABLE public.ev1;", &start_and_abend(&home, "ext1"));
    }
    add_parameter(&home, "TABLE public.ev1;");
    home.ggsci("START ER *");

    source.run("insert into ev1 values (3, 1)");
    home.catch_up(&source, &target);
    assert_eq!(target.run(EVENTS), "1:2 2:1");
}

#[test]
fn a_row_of_a_detached_partition_stays_out_of_its_old_parent() {
    on_sampled_versions(|options| {
        let (source, target, home) = partitioned(&options.start());
        home.ggsci("START ER *");
        source.run(MOVE_A_ROW);
        home.catch_up(&source, &target);

        source.run(
            "begin; alter table ev detach partition ev1; insert into ev1 values (3, 1); commit",
        );
        assert_matches("TABLEEXCLUDE public.ev1", &home.abends("ext1"));

        add_parameter(&home, "TABLEEXCLUDE public.ev1");
        home.ggsci("START ext1");
        home.catch_up(&source, &target);
        assert_eq!(target.run(EVENTS), "1:2 2:1");
    });
}

#[test]
fn a_partition_that_was_filled_while_it_was_detached_does_not_come_back_unnoticed() {
    let (source, target, home) = partitioned(&Postgres::start());
    source.run("alter table ev detach partition ev1");
    home.ggsci("START ER *");
    home.logs("ev1 has left public.ev");

    source.run("insert into ev1 values (3, 1)");
    home.catch_up(&source, &target);
    stop_extract(&home, &source);
    source.run("alter table ev attach partition ev1 for values in (1)");

    for _ in 0..2 {
        assert_matches("ev1 was attached to public.ev.*reload", &start_and_abend(&home, "ext1"));
    }
    add_parameter(&home, "TABLE public.ev1;");
    home.ggsci("START ext1");
    home.logs("WARNING[^\n]*ev1 has joined public.ev");

    home.ggsci("RELOAD rep1, TABLE public.ev");
    assert_eq!(target.run(EVENTS), "3:1");
}

#[test]
fn a_table_that_was_published_anew_has_a_gap() {
    for loss in [
        "alter publication opengg drop table item",
        "drop table item; create table item (id int primary key, name text)",
    ] {
        let (source, target) = pair();
        let home = Home::replicating(&source, &target);
        stop_extract(&home, &source);
        source.run(&format!(
            "{loss}; insert into item values (1, 'a'); alter publication opengg add table item"
        ));
        for _ in 0..2 {
            assert_matches("public.item was replaced", &start_and_abend(&home, "ext1"));
        }

        let parameters = home.read("dirprm/ext1.prm");
        add_parameter(&home, "TABLEEXCLUDE public.item");
        home.ggsci("START ext1");
        stop_extract(&home, &source);
        home.params("ext1", &parameters);
        target.run("insert into item values (1, 'a')");

        home.ggsci("START ext1");
        write(&source, 2);
        home.catch_up(&source, &target);
        assert_same(&source, &target);
    }
}

#[test]
fn extract_is_never_a_synchronous_standby() {
    let (source, target) = pair();
    let home = Home::replicating(&source, &target);
    let set = |names: &str| {
        source.run(&format!(
            "alter system set synchronous_standby_names = '{names}'; select pg_reload_conf()"
        ));
        source.shows("show synchronous_standby_names", names);
    };

    set("*");
    assert_matches(r"synchronous_standby_names is '\*'", &home.abends("ext1"));
    set("ANY 1 (other, opengg)");
    assert_matches("synchronous_standby_names is 'ANY", &start_and_abend(&home, "ext1"));
    set("other");
    home.ggsci("START ext1");
}

#[test]
fn a_virtual_column_takes_a_table_without_a_key_out_of_capture() {
    on_sampled_versions(|options| {
        let (source, target) = pair_on(&options.start());
        if source.server().installation().major() < 18 {
            return;
        }
        let home = Home::replicating(&source, &target);
        write(&source, 1);

        source.run(
            "begin;
             alter table log add size int generated always as (length(note));
             alter table item add size int generated always as (length(name)), drop constraint item_pkey;
             commit",
        );
        assert_matches("public.item has a virtual", &home.abends("ext1"));
        source.run("update log set note = 'b'; update item set name = 'b'");

        source.run("alter table item drop size; alter table log drop size");
        home.ggsci(&format!(
            "DBLOGIN SOURCEDB {}\nADD TRANDATA public.*\nSTART ext1",
            source.url()
        ));
    });
}

#[test]
fn a_published_table_that_is_not_selected_is_mended_too() {
    let (source, _, home) = partitioned(&Postgres::start());
    source.run("alter table item drop constraint item_pkey");

    home.ggsci("START ext1");
    home.logs("public.item lost its key");
    source.run("update item set name = 'b'");
}

#[test]
fn a_change_of_type_is_reported() {
    let (source, target) = pair();
    let home = Home::start();
    home.add_groups(&source, &target);

    source.run("alter table item alter name type int using length(name)");
    let parameters = home.read("dirprm/ext1.prm");
    add_parameter(&home, "TABLE public.missing;");
    start_and_abend(&home, "ext1");

    home.params("ext1", &parameters);
    home.ggsci("START ext1");
    home.logs("WARNING[^\n]*name of public.item[^\n]*integer[^\n]*reload");

    source.run("alter table log alter note type varchar(9) using upper(note)");
    home.logs("WARNING[^\n]*note of public.log");
}

#[test]
fn a_transaction_that_writes_to_a_brand_new_partition_does_not_arrive_in_part() {
    let (source, target) = crate::fixtures::pair();
    for database in [&source, &target] {
        database.run(
            "create table sale (id int primary key) partition by list (id);
             create table sale_1 partition of sale for values in (1)",
        );
    }
    let home = Home::replicating(&source, &target);
    home.catch_up(&source, &target);

    // Made and filled at once, so that Extract cannot find it empty and take it on.
    source.run(
        "begin; create table sale_2 partition of sale for values in (2); insert into sale values (2); commit;
         begin; delete from sale; insert into log values ('half'); commit",
    );
    assert_matches("sale_2.*written before Extract found it", &home.abends("ext1"));
    home.shows("LAG REPLICAT rep1", "At EOF");
    assert_eq!(target.run("select count(*) from log"), "0");
}
