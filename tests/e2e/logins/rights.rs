//! Every feature, with logins that have the rights that the manual lists and no others.

use ogg_testkit::{
    Database, Home, Installation, MysqlInstallation, MysqlOptions, PostgresOptions, assert_matches,
    assert_same_tables,
};

use crate::fixtures::{files_holding, sampled};

const SHOP: &str = "
    create table item (id int primary key, name varchar(20));
    create table sale (id serial primary key, item int, foreign key (item) references item (id));
    create table log (note varchar(20));
    create view stock as select id from item;
    insert into item values (1, 'bolt'), (2, 'nut');
    insert into sale (item) values (1);
    insert into log values ('opened');";

const MIGRATION: &str = "
    alter table item add price int default 5;
    create index by_name on item (name);
    create table refund (id int primary key, sale int);
    insert into refund values (1, 1);
    alter table refund rename to credit;
    truncate log;
    update item set price = 6;";

const BOTH_WAYS: &str = "REPLICATE shop_back, BIDIRECTIONAL";

const TABLES: [&str; 4] = ["item", "sale", "log", "credit"];

struct Side<'a> {
    database: &'a dyn Database,
    url: String,
    /// Makes what follows the application's own.
    as_owner: &'a str,
    /// Counts what OpenGG has made there.
    leftovers: &'a str,
}

impl Side<'_> {
    fn run(&self, sql: &str) -> String {
        self.database.run(&format!("{}{sql}", self.as_owner))
    }
}

/// `by_hand` creates the one object that the manual says such logins cannot bring across.
fn one_way(home: &Home, source: &Side<'_>, target: &Side<'_>, by_hand: &str) {
    source.run(SHOP);
    home.ggsci(&format!("REPLICATE shop FROM {} TO {}", source.url, target.url));

    source.run("insert into sale (item) values (2); update log set note = 'sold'");
    home.ggsci("WAIT shop");
    source.run(MIGRATION);
    home.ggsci("WAIT shop\nVERIFY shop");
    assert_same_tables(source.database, target.database, &TABLES);

    target.database.run("update item set name = 'wrong'; insert into log values ('extra')");
    assert_matches("3 rows differ", &home.ggsci_fails("VERIFY shop"));
    home.ggsci(&format!(
        "VERIFY shop, REPAIR\nRELOAD shop, TABLE {}.item",
        source.database.schema()
    ));
    assert_same_tables(source.database, target.database, &TABLES);

    home.ggsci("DBLOGIN USERIDALIAS eshop\nALTER HEARTBEATTABLE, FREQUENCY 1");
    target.database.shows("select count(*) from gg_heartbeat", "1");
    home.ggsci("DBLOGIN USERIDALIAS rshop\nLAG REPLICAT rshop\nINFO HEARTBEATTABLE");

    home.ggsci(&format!("REPLICATE lake FROM {} TO file:lake\nWAIT lake", source.url));
    assert!(files_holding(home, "bolt").iter().any(|file| file.starts_with("lake/")));
    home.ggsci("DELETE REPLICATION lake !");

    assert_matches("The target lacks these", &home.ggsci_fails("CUTOVER shop, QUIET 0"));
    target.database.run(by_hand);
    assert_matches("Safe to switch: YES", &home.ggsci("CUTOVER shop, QUIET 0"));
    target.database.run("insert into sale (item) values (1); delete from sale where id > 2");
}

/// Each login has the rights of a source and of a target by now.
fn turn_around(home: &Home, east: &Side<'_>, west: &Side<'_>) {
    home.ggsci("CUTOVER shop, QUIET 0, REVERSE");

    west.database.run("insert into item (id) values (3)");
    east.database.shows("select max(id) from item", "3");
}

fn both_ways(home: &Home, east: &Side<'_>, west: &Side<'_>) {
    home.ggsci(BOTH_WAYS);

    east.run("update item set name = 'east' where id = 1");
    west.database.run("update item set name = 'west' where id = 2");
    for side in [east, west] {
        side.database.shows("select name from item where id < 3 order by id", "east\nwest");
    }

    home.ggsci("DELETE REPLICATION shop_back !");
    for side in [east, west] {
        assert_eq!(side.database.run(side.leftovers), "");
    }
    assert!(!home.log().contains("ABENDING"), "{}", home.errors());
}

#[test]
fn on_postgres() {
    const LEFTOVERS: &str = "
        select relname::text from pg_class where relname ~ '^(opengg|gg)_' and relkind = 'r'
            and relname <> 'opengg_conflicts'
        union all select proname from pg_proc where proname ~ '^(opengg|gg)_'
        union all select pubname from pg_publication
        union all select slot_name from pg_replication_slots";

    // Rights on the schema public and on settings differ between the two.
    let mut versions = Vec::from_iter(Installation::all());
    versions.sort_by_key(|version| version.major());
    versions.drain(1..(versions.len() - 1).max(1));

    for version in sampled("rights", versions) {
        let server = PostgresOptions::of(version).start();
        server.admin().run(
            "create role app;
             create role reader login password 'secret' replication in role app;
             create role writer login password 'secret'",
        );
        let (source, target) =
            (server.create("source"), server.create_with("target", "owner writer"));
        let to_switch_triggers_off = |role| match server.installation().major() {
            15.. => format!("grant set on parameter session_replication_role to {role}"),
            _ => format!("alter role {role} set session_replication_role = replica"),
        };
        source
            .run("grant create on database source to reader; grant create on schema public to app");
        target.run(&to_switch_triggers_off("writer"));

        let [east, west] = [(&source, "reader", "set role app;"), (&target, "writer", "")].map(
            |(database, user, as_owner)| {
                let url = database.url_as(&format!("{user}:secret"));
                Side { database, url, as_owner, leftovers: LEFTOVERS }
            },
        );
        let home = Home::empty();
        one_way(&home, &east, &west, "create index by_name on item (name)");

        source.run(&to_switch_triggers_off("reader"));
        target.run("alter role writer replication");
        turn_around(&home, &east, &west);
        both_ways(&home, &east, &west);
    }
}

#[test]
fn on_mariadb_and_mysql() {
    const OF_SOURCE: &str =
        "select, trigger, show view, execute, create, drop, insert, update, delete,
                             create view, create routine";
    const OF_TARGET: &str = "select, insert, update, delete, trigger, create, drop, alter, index,
                             references, create view, show view, create routine";
    const LEFTOVERS: &str = "
        select table_name from information_schema.tables where table_schema = database()
            and table_name rlike '^(opengg|gg)_' and table_name <> 'opengg_conflicts'
        union all select trigger_name from information_schema.triggers where trigger_schema = database()
        union all select routine_name from information_schema.routines where routine_schema = database()";

    let all = MysqlInstallation::all();
    let flavours = [true, false].map(|wanted| all.iter().find(|it| it.is_mariadb() == wanted));

    for installation in flavours.into_iter().flatten() {
        println!("On {}", installation.title());
        let server = MysqlOptions::of(installation).start();
        let (source, target) = (server.create("source"), server.create("target"));

        let (to_read_log, to_lock) = match installation.is_mariadb() {
            true => ("binlog monitor", ""),
            false => ("replication client", ", lock tables"),
        };
        let of_source = |user, database| {
            format!(
                "grant replication slave, {to_read_log}, process on *.* to {user};
                 grant {OF_SOURCE}{to_lock} on {database}.* to {user};"
            )
        };
        let of_target = |user, database| format!("grant {OF_TARGET} on {database}.* to {user};");

        server.admin().run(&format!(
            "create user reader identified by 'secret', writer identified by 'secret'; {} {}",
            of_source("reader", "source"),
            of_target("writer", "target")
        ));
        let [east, west] = [(&source, "reader"), (&target, "writer")].map(|(database, user)| {
            let url = database.url_as(&format!("{user}:secret"));
            Side { database, url, as_owner: "", leftovers: LEFTOVERS }
        });
        let home = Home::empty();
        one_way(&home, &east, &west, "create view stock as select id from item");

        server.admin().run(&(of_source("writer", "target") + &of_target("reader", "source")));
        turn_around(&home, &east, &west);

        let trust = "SET GLOBAL log_bin_trust_function_creators = 1";
        assert_matches(trust, &home.ggsci_fails(BOTH_WAYS));
        assert_eq!(source.run("show tables like 'opengg\\_v\\_%'"), "");
        assert!(!home.ggsci("INFO ALL").contains("STOPPED"));
        server.admin().run(trust);
        both_ways(&home, &east, &west);
    }
}
