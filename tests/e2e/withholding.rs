//! What a statement keeps back stays back: in a load, in definitions, and under another name.

use ogg_testkit::{Database, assert_matches};

use crate::fixtures::{
    EVERY_MAP, EVERY_TABLE, files_holding, pair, sqlite_pair, start_and_abend, start_with,
};

#[test]
fn rows_that_event_actions_keep_out_are_not_loaded() {
    let (source, target) = sqlite_pair("create table item (id integer primary key, private int)");
    source.run("insert into item values (1, 0), (2, 1), (3, 2)");

    let home = start_with(
        &source,
        &target,
        &format!("TABLE main.item, FILTER (private = 1), EVENTACTIONS (IGNORE);\n{EVERY_TABLE}"),
        &format!("TABLE main.item, FILTER (private = 2), EVENTACTIONS (DISCARD);\n{EVERY_MAP}"),
    );
    home.catch_up(&source, &target);

    home.ggsci("RELOAD rep1, TABLE main.item");
    assert_eq!(target.run("select id from item"), "1");
    home.ggsci("VERIFY rep1");
}

#[test]
fn the_constraints_on_a_column_stay_behind_with_it() {
    let (source, target) = sqlite_pair("");
    let tables =
        format!("DDL INCLUDE MAPPED\nTABLE main.new*, COLSEXCEPT (secret);\n{EVERY_TABLE}");
    let home = start_with(&source, &target, &tables, EVERY_MAP);

    source.run(
        "create table new1 (id integer primary key, secret, unique (secret), check (secret <> 'hush'));
         create table new2 (id integer primary key, secret, n int check (secret <> 'hush' or n > 0));
         create table new3 (id integer primary key, secret, n as (secret = 'hush') stored)",
    );
    home.ggsci("WAIT rep1");
    source.run("insert into new1 values (1, 's'); insert into new2 values (2, 's', 3); insert into new3 values (4, 's')");
    home.catch_up(&source, &target);

    assert_eq!(target.run("select * from new1, new2, new3"), "1|2|3|4|0");
    assert_eq!(files_holding(&home, "hush"), [""; 0]);
}

const CARDS: &str = "create table item (id integer primary key, card text)";
const MASK: &str = "TABLE main.item, COLMAP (USEDEFAULTS, card = 'x');";

/// Each with the name that the table then has, and what Extract must stop with.
const RENAMES: [(&str, &str, &str); 2] = [
    ("alter table item rename card to pan", "item", "column card.*pan"),
    ("alter table item rename to goods", "goods", "for table main.item.*main.goods"),
];

#[test]
fn a_rename_that_is_excluded_does_not_lift_a_mask() {
    for (rename, table, cause) in RENAMES {
        let (source, target) = sqlite_pair(CARDS);
        let tables = format!("DDL INCLUDE MAPPED EXCLUDE OPTYPE ALTER\n{MASK}\n{EVERY_TABLE}");
        let home = start_with(&source, &target, &tables, EVERY_MAP);

        source.run(rename);
        assert_matches(cause, &home.abends("ext1"));

        source.run(&format!("insert into {table} values (1, 'plain-4111')"));
        start_and_abend(&home, "ext1");
        assert_eq!(files_holding(&home, "plain-4111"), [""; 0]);
    }
}

#[test]
fn without_ddl_a_renamed_column_does_not_pass_its_mask() {
    let (mask, except) = ("COLMAP (USEDEFAULTS, name = 'x')", "COLSEXCEPT (name)");
    let rename = "alter table item rename name to pan";
    let swap = format!("{rename}; alter table item add name text");

    for (clause, change) in [(except, rename), (mask, rename), (mask, &swap), (except, &swap)] {
        let (source, target) = pair();
        let tables = format!("TABLE public.item, {clause};\nTABLE public.done;");
        let home = start_with(&source, &target, &tables, "MAP public.*, TARGET public.*;");

        home.ggsci("STOP EXTRACT ext1");
        source.run(&format!("{change}; insert into item (id, pan) values (1, 'plain-4111')"));

        for _ in 0..2 {
            assert_matches("column name", &start_and_abend(&home, "ext1"));
        }
        target.run(change);
        let edited = clause.replace("name", "pan");
        home.params("ext1", &home.read("dirprm/ext1.prm").replace(clause, &edited));

        home.ggsci("START EXTRACT ext1");
        home.catch_up(&source, &target);
        assert_eq!(target.run("select id from item"), "1");
        assert_eq!(files_holding(&home, "plain-4111"), [""; 0]);
    }
}

#[test]
fn without_ddl_columns_come_and_go_beside_a_mask() {
    let (source, target) = pair();
    let tables = "TABLE public.item, COLMAP (USEDEFAULTS, name = 'x');\nTABLE public.done;";
    let home = start_with(&source, &target, tables, "MAP public.*, TARGET public.*;");

    target.run("alter table item add size int, add weight int");
    source.run(
        "alter table item add size int; insert into item values (1, 'a', 2);
         alter table item rename size to weight; insert into item values (2, 'b', 3);
         alter table item drop name; insert into item values (3, 4)",
    );
    home.catch_up(&source, &target);
    assert_eq!(target.run("select * from item order by id"), "1|x|2|\n2|x||3\n3|x||4");
}
