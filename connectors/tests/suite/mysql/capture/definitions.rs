//! Changes of schema, from statements that are all behind the catalog to a target that is to match.

use ogg_connectors::{Apply, StartAt, TargetChange};
use ogg_core::ddl::{RowEffect, SchemaChange};
use ogg_testkit::Database;

use super::Tap;
use crate::rig::{on_each_flavour, on_every_version, on_mariadb};
use crate::target::Target;

/// All that the catalog has of the tables, but for OpenGG's own and those of online schema changes.
const CATALOG: &str = r"
    set names utf8mb4, sql_mode = '';
    select concat_ws(' ', table_name, ordinal_position, column_name, column_type, collation_name,
        is_nullable, column_default, extra, generation_expression, column_comment)
    from information_schema.columns where $OURS and table_name <> 'seen' order by 1;
    select concat_ws(' ', table_name, index_name, seq_in_index, column_name, non_unique, sub_part, index_type)
    from information_schema.statistics where $OURS order by 1;
    select concat_ws(' ', table_name, constraint_name, constraint_type)
    from information_schema.table_constraints where $OURS order by 1;
    select concat_ws(' ', table_name, partition_name, partition_description)
    from information_schema.partitions where $OURS and partition_name is not null order by 1;
    select concat_ws(' ', table_name, table_collation, row_format, table_comment)
    from information_schema.tables where $OURS and table_name <> 'seen' order by 1";

fn catalog() -> String {
    let ours = "table_schema = database() and table_name not regexp '^(_|opengg)'";
    CATALOG.replace("$OURS", ours)
}

fn letter(change: &SchemaChange) -> char {
    change.table().map_or('N', |change| match change.rows {
        RowEffect::Kept => 'K',
        RowEffect::Converted => 'C',
        RowEffect::Unlogged => 'U',
    })
}

/// In the database whose name is the source's with `_copy`. It is made twice, as after a crash.
fn make(apply: &mut dyn Apply, id: String, change: &SchemaChange, schema: &str) {
    let text = serde_json::to_string(change).unwrap();
    let text = text.replace(&format!("\"{schema}\""), &format!("\"{schema}_copy\""));
    let change = serde_json::from_str(&text).unwrap();
    let order = TargetChange { id, change, same_engine: true, is_reloaded: false };

    for _ in 0..2 {
        let plan = apply.plan_change(&order).unwrap();
        apply.change_schema(&order, &plan).unwrap_or_else(|error| panic!("{error}\n{plan:#?}"));
    }
}

#[test]
fn a_target_gets_each_definition_that_the_source_had() {
    on_every_version("defined", |database| {
        let table = "create table item (id int primary key, a varchar(9), b int)";
        let mut target = Target::new(Box::new(database.server().create("defined_copy")), table);
        let mut tap = Tap::new(database, table).following_ddl();
        let (own, other) =
            if tap.is_mariadb() { ("MariaDB", "MySQL") } else { ("MySQL", "MariaDB") };

        let lines = include_str!("definitions.txt").lines();
        let lines =
            lines.filter(|it| !it.is_empty() && !it.starts_with('#') && !it.starts_with(other));
        let mut admin = tap.admin();

        let steps = Vec::from_iter(lines.map(|line| {
            let (letters, sql) = line.trim_start_matches(own).trim().split_once(' ').unwrap();
            let strict = "set sql_mode = STRICT_ALL_TABLES";
            let expected = tap.database.run(&format!("{strict}; {sql}; {}", catalog()));
            (letters.trim_matches('-'), sql, expected, admin.retention("").unwrap().unwrap().newest)
        }));
        tap.read().unwrap();
        let mut changes = tap.changes.iter().enumerate().peekable();

        for (letters, sql, expected, end) in steps {
            let mut found = String::new();

            while let Some((number, (_, change))) = changes.next_if(|(_, (csn, _))| *csn < end) {
                found.push(letter(change));
                make(&mut *target.apply, number.to_string(), change, "defined");
            }
            assert_eq!(found, letters, "{sql}");

            if !found.is_empty() {
                let made = target.database.run(&catalog());
                let lacking = |these: &str, others: &str| {
                    Vec::from_iter(
                        these
                            .lines()
                            .filter(|it| !others.lines().any(|other| other == *it))
                            .map(str::to_owned),
                    )
                };
                assert_eq!(lacking(&made, &expected), lacking(&expected, &made), "{sql}");
            }
        }
    });
}

#[test]
fn cascades_are_those_of_the_keys_at_that_time() {
    on_mariadb("keyed_then", |database| {
        let tables = "create table p (id int primary key); insert into p values (1), (2), (3)";
        let mut tap = Tap::new(database, tables);

        let read = tap.after(
            "create table c (p int, constraint k foreign key (p) references p (id) on delete cascade);
             delete from p where id = 1; alter table c drop foreign key k; delete from p where id = 2;
             alter table p rename column id to n;
             alter table c add foreign key (p) references p (n) on delete set null;
             delete from p; drop table c",
        );
        assert_eq!(read, "delete p 1, [c] delete c 1\ndelete p 2\ndelete p 3, [c] update c 3 to ~");
    });
}

#[test]
fn a_key_that_the_engine_ignores_gives_no_cascade() {
    on_each_flavour("ignored_keys", |database| {
        let tables = "create table p (id int primary key); insert into p values (1), (2), (3), (4);
                      create table lax (id int primary key) engine = MyISAM; insert into lax values (1)";
        let mut tap = Tap::new(database, tables);
        let key = "foreign key (p) references p (id) on delete cascade";

        let read = tap.after(&format!(
            "create table c (p int, {key}) engine = MyISAM; delete from p where id = 1;
             alter table c add {key}; alter table c engine = InnoDB; delete from p where id = 2"
        ));
        assert_eq!(read, "delete p 1\ndelete p 2");

        tap.after(&format!("set default_storage_engine = MyISAM; create table d (p int, {key})"));
        assert_eq!(tap.after("delete from p where id = 3"), "delete p 3");

        tap.after(
            "set foreign_key_checks = 0;
             create table e (lax int, foreign key (lax) references lax (id) on delete cascade)",
        );
        assert_eq!(tap.after("delete from lax"), "delete lax 1");
    });
}

#[test]
fn a_capture_that_was_killed_reads_again_what_its_memo_lacks() {
    on_each_flavour("killed", |database| {
        let mut tap = Tap::new(database, "create table t (id int primary key)").following_ddl();
        tap.database
            .run("alter table t add a int; alter table t add b int; alter table t add c int");

        tap.is_killed = true;
        tap.read().unwrap();
        tap.after("alter table t rename column c to d");

        let change = tap.changes[3].1.table().unwrap();
        assert_eq!((change.rows, change.changed_columns().len()), (RowEffect::Kept, 1));
    });
}

#[test]
fn a_start_in_the_past_stops_where_a_definition_is_not_known() {
    on_mariadb("past", |database| {
        let mut tap =
            Tap::new(database, "create table t (id int primary key, a int)").following_ddl();
        // Not where the group was added, for which its memo would serve.
        tap.after("insert into t values (1, 1)");
        let start = tap.end();

        tap.database.run("create table u (n int); alter table u add m int; alter table t drop a");
        tap.move_to(StartAt::Csn(start)).unwrap();
        tap.stops_after("", "past.t, whose definition at that time");
        assert_eq!(String::from_iter(tap.changes.iter().take(2).map(|it| letter(&it.1))), "KK");
    });
}
