//! Statements in the binlog: TRUNCATE, changes of shape, and those that hide changes to rows.

use ogg_connectors::{CaptureState, StartAt, TrandataRequest};
use ogg_core::names::TableName;
use ogg_core::schema::Derivation;
use ogg_testkit::{Database, Mysql, MysqlOptions, assert_matches};

use super::Tap;
use crate::rig::{flavours, on_each_flavour, on_mariadb};

#[test]
fn a_statement_that_can_reach_a_captured_table_stops() {
    // A logged statement through a view or trigger would stop the other tests of a shared server.
    for installation in flavours() {
        let database = MysqlOptions::of(installation).start().create("statement");
        let tables = "
            create table t (id int primary key); create table other (id int);
            create table tripwire (id int); create view window_on_t as select * from t;
            create trigger copy after insert on tripwire for each row insert into t values (new.id)";
        let mut tap = Tap::new(database, tables).of("t");
        let logged = |sql: &str| format!("set binlog_format = STATEMENT; {sql}");

        assert_eq!(
            tap.after(&logged("insert into other select * from t; update other set id = 1")),
            ""
        );

        for sql in [
            "insert into t values (1)",
            "update other, t set t.id = 2",
            "insert into window_on_t values (3)",
            "insert into tripwire values (4)",
        ] {
            tap.database.run("insert into other values (1)");
            tap.stops_after(&logged(sql), "binlog_format");
        }
        assert_eq!(tap.after("insert into t values (9)"), "insert t 9");
    }
}

#[test]
fn rows_keep_the_shape_and_labels_that_they_were_logged_with() {
    on_each_flavour("shapes", |database| {
        let table = "create table t (id int primary key, e enum('x', 'y'), n int unsigned, g int as (id + 1) stored)";
        let mut tap = Tap::new(database, table);

        let read = tap.after(
            "insert into t (id, e, n) values (1, 'y', 4294967295);
             alter table t drop n, modify e enum('y', 'z', 'x'), add first_of_all text first;
             insert into t (first_of_all, id, e) values ('a', 2, 'y');
             create table later select 1 as one; drop table later;
             alter table t drop first_of_all",
        );
        assert_eq!(read, "insert t 1|y|4294967295|2\ninsert t a|2|y|3\ninsert later 1");

        let table = &tap.definitions["t"];
        assert_eq!(
            (&table.key[..], table.columns[3].derivation),
            (&[1][..], Derivation::Generated)
        );
    });
}

#[test]
fn ddl_that_changes_rows_without_logging_them_stops() {
    on_each_flavour("unlogged", |database| {
        let tables = "
            create table t (id int primary key); create table u like t;
            create table p (id int primary key) partition by range (id)
                (partition low values less than (9), partition high values less than maxvalue)";
        let mut tap = Tap::new(database, tables);

        for sql in [
            "alter table p truncate partition low",
            "alter table p exchange partition low with table u",
            "alter table p drop partition low",
            "rename table t to was_t, u to t",
            "drop table t; create table t (id int primary key)",
        ] {
            tap.stops_after(sql, "changed the rows of unlogged.[ptu],");
        }
        let read = tap.after(
            "drop table if exists fresh; create table fresh (n int); insert into fresh values (1);
             alter table t add index (id); insert into t values (1); /* nightly */ TRUNCATE `t`",
        );
        assert_eq!(read, "insert fresh 1\ninsert t 1\ntruncate t");
    });
}

#[test]
fn an_alter_that_rewrites_values_stops_however_far_ahead_the_catalog_is() {
    on_each_flavour("rewritten", |database| {
        let table = "create table t (id int auto_increment primary key, price decimal(8,2),
            e enum('a', 'it''s'), s varchar(9) charset latin1); insert into t (price) values (1.25)";
        let mut tap = Tap::new(database, table);

        let read = tap.after(
            "alter table t modify id bigint not null auto_increment, add n int default 1,
                 modify e enum('a', 'it''s', 'z'), modify s varchar(20) charset latin1;
             create table u like t; alter table u modify price decimal(9,3); delete from t",
        );
        assert_eq!(read, "delete t 1|1.25|~|~|1");

        tap.stops_after(
            "alter table t modify price decimal(8,1); alter table t modify price decimal(8,2)",
            "values in column price of rewritten.t,",
        );
        // Nothing tells how a column was declared before a start in the past.
        tap.stops_after("", "values in column price");

        tap.stops_after(
            "create table _u_new like u; alter table _u_new add at datetime default now();
             rename table u to _u_old, _u_new to u",
            "values in column at of rewritten.u,",
        );
    });
}

#[test]
fn an_online_schema_change_is_followed_by_name() {
    on_each_flavour("online", |database| {
        let mut tap =
            Tap::new(database, "create table t (id int primary key); insert into t values (1)");

        let start = tap.end();

        for (copy, old) in [("_t_gho", "_t_del"), ("_t_new", "_t_old")] {
            let read = tap.after(&format!(
                "create table {copy} like t; alter table {copy} add {copy} int default 7;
                 insert into {copy} (id) select id from t; rename table t to {old}, {copy} to t;
                 drop table {old}; delete from t; insert into t (id) values (1)"
            ));
            let row = if copy == "_t_gho" { "1|7" } else { "1|7|7" };
            assert_eq!(read, format!("delete t {row}\ninsert t {row}"));
        }
        // The catalog of a start in the past has neither the copies nor the first shape.
        tap.move_to(StartAt::Csn(start)).unwrap();
        assert_matches(r"^delete t 1\|7\n.*insert t 1\|7\|7$", &tap.read().unwrap());
    });
}

#[test]
fn names_are_read_in_the_clients_character_set_and_sql_mode() {
    on_each_flavour("quoting", |database| {
        let mut tap = Tap::new(database, "create table `é` (n int); create table `Ã©` (n int)");
        let read =
            tap.after("set sql_mode = ANSI_QUOTES; truncate \"é\"; set names latin1; truncate `é`");
        assert_eq!(read, "truncate é\ntruncate Ã©");
    });
}

#[test]
fn a_versioned_table_is_refused_at_set_up_and_when_it_changes() {
    on_mariadb("versioned", |database| {
        let mut tap = Tap::new(database, "create table t (id int primary key)");
        tap.stops_after(
            "alter table t add system versioning; insert into t values (1)",
            "system-versioned",
        );

        let (mut admin, name) = (tap.admin(), TableName::new("versioned", "t"));
        let listed = admin.tables().unwrap().into_iter().find(|table| table.name == name).unwrap();
        assert!(matches!(listed.capture, CaptureState::Impossible(_)));

        let refusal = admin.add_trandata(&name, &TrandataRequest::default()).unwrap_err();
        assert_matches("system-versioned", &refusal.to_string());
    });
}

#[test]
fn a_table_that_the_binlog_leaves_out_is_refused_at_set_up() {
    let server = Mysql::options().setting("binlog-ignore-db", "hidden").start();
    server.create("hidden").run("create table t (id int primary key)");
    let tables = "create table part (id int) engine MyISAM;
                  create table merged (id int) engine MERGE union (part)";
    let mut admin = Tap::new(server.create("shown"), tables).admin();

    for (schema, table, cause) in
        [("hidden", "t", "binlog_ignore_db"), ("shown", "merged", "does not hold its rows")]
    {
        let refusal = admin.add_trandata(&TableName::new(schema, table), &Default::default());
        assert_matches(cause, &refusal.unwrap_err().to_string());
    }
}

#[test]
fn a_sequence_is_not_a_table() {
    on_mariadb("sequenced", |database| {
        let mut tap = Tap::new(database, "create table t (id int primary key)");

        let read = tap.after("create sequence s nocache; insert into t values (nextval(s))");
        assert_eq!(read, "insert t 1");
    });
}
