//! What a statement keeps back stays back: in a load, in definitions, and under another name.

use ogg_testkit::Database;

use crate::fixtures::{EVERY_MAP, EVERY_TABLE, sqlite_pair, start_with};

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
