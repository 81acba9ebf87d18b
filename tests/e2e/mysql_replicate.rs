//! REPLICATE, VERIFY and CUTOVER from and to MariaDB and MySQL.

use ogg_testkit::{
    Database, Home, Mysql, MysqlInstallation, MysqlOptions, Postgres, assert_matches, assert_same,
    prepare,
};

use crate::fixtures::{refused, replicate};

const SHOP: &str = "
    create table item (id int auto_increment primary key, name varchar(9) unique, stock int default 3);
    create table audit (item int, foreign key (item) references item (id));
    create function twice(n int) returns int deterministic return n * 2;
    create view stocked as select id, twice(stock) as doubled from item;
    create view named as select doubled from stocked;
    create trigger noted after insert on item for each row insert into source.audit values (new.id);
    insert into item (name) values ('a'), ('it''s'), ('c');";

#[test]
fn a_schema_is_copied_and_its_triggers_wait_for_the_application() {
    for installation in MysqlInstallation::all() {
        println!("On {}", installation.title());
        let server = MysqlOptions::of(installation).start();
        let (source, target) = (server.create("source"), server.create("target"));
        prepare(&[&source], SHOP);
        server.create("other").run("create table stranger (id int primary key)");

        let home = Home::empty();
        home.ggsci(&replicate("shop", &source, &target, ""));
        source.run("insert into item (name) values ('d'); begin; insert into item (name) values ('e'); rollback");
        home.ggsci("WAIT shop");
        assert_same(&source, &target);

        target.run("update item set stock = 9 where id = 2");
        assert_matches("id = 2", &home.try_ggsci("VERIFY shop").text);
        home.ggsci("VERIFY shop, REPAIR\nCUTOVER shop");

        target.run("insert into item (name) values ('new')");
        assert_eq!(target.run("select max(item), count(*) from audit"), "6|5");
        assert_eq!(target.run("select sum(doubled) from named"), "30");
        assert_eq!(source.run("select count(*) from audit"), "4");
    }
}

#[test]
fn values_that_the_target_cannot_hold_are_found_before_the_load() {
    let (source, target) = (Mysql::start().create("source"), Postgres::start().create("target"));
    prepare(
        &[&source],
        "set sql_mode = '';
         create table person (id int primary key, born date, name text, fine datetime);
         insert into person values (1, '2026-01-31', 'a', now()), (2, '0000-00-00', 'b', null), (3, null, x'630064', null);",
    );
    let home = Home::empty();
    let said = home.ggsci_fails(&replicate("people", &source, &target, ""));

    assert_matches(
        "born of source.person has a date that does not exist in the row with id = 2",
        &said,
    );
    assert_matches(
        "name of source.person has a NUL character in the row with id = 3.*BADVALUES",
        &said,
    );
    assert!(!said.contains("fine") && target.tables().is_empty());

    home.ggsci(&replicate("people", &source, &target, "BADVALUES NEAREST"));
    source.run("set sql_mode = ''; insert into person values (4, '2026-00-00', x'6500', null)");
    home.ggsci("WAIT people\nVERIFY people");
    assert_eq!(
        target.run("select id, born, name from person order by id"),
        "1|2026-01-31|a\n2||b\n3||cd\n4||e"
    );
}

/// Tables as frameworks make them, and with no thought of another engine.
const BLOG: &str = r"
    set sql_mode = '';
    create table post (id bigint unsigned auto_increment primary key,
                       slug varchar(255) not null default 'it''s \\', state enum('new', 'old') not null default 'new',
                       shown bit(2) not null default b'10', price decimal(4, 2) not null default 1.5,
                       made timestamp not null default current_timestamp, note varchar(9) not null default '',
                       published datetime not null default '0000-00-00 00:00:00',
                       link varchar(3000) charset latin1, key by_slug (slug(20)), key by_link (link));
    create table post_id_seq (id int auto_increment primary key);
    create table box (id int primary key, xmin int);
    create table visit (day date primary key);
    insert into post () values (), ();
    insert into visit values ('0000-00-00');";

#[test]
fn an_application_can_go_on_in_postgres() {
    let postgres = Postgres::start();

    for (number, installation) in MysqlInstallation::all().iter().enumerate() {
        println!("On {}", installation.title());
        let server = MysqlOptions::of(installation).start();
        let (source, target) = (server.create("blog"), postgres.create(&format!("blog{number}")));
        prepare(&[&source], BLOG);
        let home = Home::empty();

        let problems =
            ["2 problems", "xmin of .* system column", "day of blog.visit .* never changes a key"];
        refused(&home, &replicate("blog", &source, &target, "BADVALUES NULL"), &problems);

        target.run("create table visit (day text primary key)");
        let options = "BADVALUES NULL, EXCLUDE blog.box";
        let said = home.ggsci(&replicate("blog", &source, &target, options));
        assert_matches(r"special defaults[^:]*: blog.post.published\.", &said);
        assert_matches("refuse long values: public.post.by_link", &said);
        assert_matches("index by_link on", &home.ggsci("CUTOVER blog, IGNOREUNCOPIED"));
        assert_eq!(target.run("select day from visit"), "0000-00-00");

        target.run("insert into post default values");
        assert_eq!(
            target
                .run("select id, slug, state, shown, price, note, published from post order by id"),
            [1, 2, 3].map(|id| format!(r"{id}|it's \|new|2|1.50||")).join("\n")
        );
        assert_eq!(
            target.run("select count(*) from pg_indexes where indexname = 'post_by_slug'"),
            "1"
        );
    }
}

#[test]
fn a_login_is_told_what_it_lacks_and_leaves_nothing_behind() {
    let server = Mysql::start();
    let (source, target) = (server.create("source"), server.create("target"));
    prepare(&[&source], SHOP);
    source.run(
        "create user plain@'%'; grant replication slave, binlog monitor on *.* to plain@'%';
         grant select on source.* to plain@'%'",
    );
    let (home, before) = (Home::empty(), source.run("show tables"));
    let command = format!(
        "REPLICATE shop FROM {} TO {}",
        source.url().replace("root@", "plain@"),
        target.url()
    );

    refused(
        &home,
        &command,
        &["1 problem", "On the source, plain lacks CREATE, DELETE, DROP, INSERT, UPDATE"],
    );
    source.run("grant create, delete, drop, insert, update on source.* to plain@'%'");

    let said = home.ggsci(&command);
    assert_matches("no heartbeats.*GRANT CREATE VIEW, CREATE ROUTINE ON", &said);
    assert_matches("Any routines and triggers of source are left out", &said);

    source.run("set global read_only = 1");
    let said = home.ggsci_fails("CUTOVER shop, IGNOREUNCOPIED");
    source.run(assert_matches("GRANT SLAVE MONITOR [^;]*", &said));
    source.run(assert_matches("GRANT PROCESS [^;]*", &said));
    assert_matches("trigger noted.*cannot list them.*NO", &home.ggsci_fails("CUTOVER shop"));
    home.ggsci("CUTOVER shop, QUIET 0, IGNOREUNCOPIED");
    source.run("set global read_only = 0");

    home.ggsci("DELETE REPLICATION shop !");
    assert_eq!(source.run("show tables"), before);
}

#[test]
fn names_that_would_collide_are_refused() {
    let source = Postgres::start().create("source");
    let target = Mysql::options().setting("lower-case-table-names", "1").start().create("target");
    source.run(r#"create table item (id int primary key, "ID" int); create table "Item" (id int primary key)"#);

    let said = Home::empty().ggsci_fails(&replicate("shop", &source, &target, ""));
    assert_matches("Column ID of .*would collide", &said);
    assert_matches("would (be one table|both go to)", &said);
    assert_eq!(target.tables(), Vec::<String>::new());
}
