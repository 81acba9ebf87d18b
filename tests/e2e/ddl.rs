//! How parameters steer changes of schema, and what an operator sees of them.

use std::thread;

use nix::sys::signal::Signal;
use ogg_testkit::{
    Database, ExtractGroup, Home, Mysql, Postgres, PostgresDatabase, PumpGroup, ReplicatGroup,
    Sqlite, assert_matches, assert_same, assert_same_tables, prepare, wait_for,
};

use crate::fixtures::{EVERY_MAP, files_holding, refused, replicate, sqlite_pair};

const ITEM: &str = "create table item (id int primary key, name text, secret text);";

const COLUMNS: &str = "
    select string_agg(table_name || '.' || column_name, ' ' order by table_name, ordinal_position)
    from information_schema.columns where table_schema = 'public' and table_name !~ '^(gg|opengg|done)'";

fn pair(server: &Postgres, name: &str) -> (PostgresDatabase, PostgresDatabase) {
    let (source, target) = (server.create(name), server.create(&format!("{name}_copy")));
    prepare(&[&source, &target], ITEM);
    (source, target)
}

/// `tables` follows EXT1's trail, and `maps` REP1's login.
fn start(source: &dyn Database, target: &dyn Database, tables: &str, maps: &str) -> Home {
    let home = Home::start();

    ExtractGroup::of(source).add(&home);
    home.params(
        "ext1",
        &format!("EXTRACT ext1\nSOURCEDB {}\nEXTTRAIL ./dirdat/ea\n{tables}", source.url()),
    );
    ReplicatGroup { maps: maps.to_owned(), ..ReplicatGroup::of(source, target) }.add(&home);

    home.ggsci("START ER *");
    home
}

fn append(home: &Home, group: &str, line: &str) {
    home.params(group, &format!("{}\n{line}", home.read(&format!("dirprm/{group}.prm"))));
}

const ALL: &str = "DDL INCLUDE MAPPED\nTABLE public.*;";
const MIRROR: &str = "GETTRUNCATES\nMAP public.*, TARGET public.*;";

#[test]
fn without_ddl_replicat_stops_at_the_change_and_prints_the_statement() {
    let (source, target) = pair(&Postgres::start(), "plain");
    let home = start(&source, &target, "TABLE public.*;", MIRROR);

    source.run(
        "insert into item values (1);
         alter table item add price numeric(8, 2);
         insert into item values (2, 'b', null, 9.5)",
    );
    let errors = home.abends("rep1");
    assert_eq!(target.run("select id from item"), "1");

    target.run(assert_matches(r"(ALTER TABLE [^;]*price[^;]*numeric\(8, ?2\)[^;]*;)", &errors));
    home.ggsci("START REPLICAT rep1");
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn filters_choose_the_changes_and_ddlerror_what_becomes_of_a_refusal() {
    let (source, target) = pair(&Postgres::start(), "chosen");
    let filter =
        "DDL INCLUDE MAPPED EXCLUDE OBJTYPE 'INDEX' EXCLUDE OPTYPE DROP OBJNAME public.keep*";
    let home = start(&source, &target, ALL, &format!("{filter}\nDDLOPTIONS REPORT\n{MIRROR}"));

    source.run(
        "create index on item (name);
         create table keeper (id int primary key); drop table keeper;
         create table gone (id int primary key); drop table gone;
         create function f() returns trigger language plpgsql as 'begin return new; end';
         create trigger checked before insert on item for each row execute function f()",
    );
    home.catch_up(&source, &target);
    assert_eq!(target.run(COLUMNS), "item.id item.name item.secret keeper.id");
    assert_eq!(target.run("select count(*) from pg_indexes where tablename = 'item'"), "1");

    home.logs(r"WARNING.*Dropped table public\.gone on the target");
    home.logs(r"WARNING.*CREATE TRIGGER \S*checked.* is not followed");
    assert_matches(
        "Excluded: CREATE INDEX item_name_idx ON public.item",
        &home.read("dirrpt/REP1.rpt"),
    );
    assert_matches(
        r"DDL replication statistics.*Excluded operations +2\.00",
        &home.ggsci("STATS REPLICAT rep1"),
    );
    assert_matches(
        "DDLOP.*DROP TABLE public.gone",
        &home.run("logdump", &[], "OPEN dirdat/ea000000000\nNEXT 99").text,
    );

    target.run("alter table item add price int");
    source.run("begin; insert into item values (1); alter table item add price int; update item set price = 3; commit");
    assert_matches(
        "refused ALTER TABLE public.item ADD COLUMN price.*DDLERROR SQLSTATE 42701",
        &home.abends("rep1"),
    );
    assert_eq!(target.run("select count(*) from item"), "0");

    append(&home, "rep1", "DDLERROR SQLSTATE 42701 DISCARD RETRYOP MAXRETRIES 1 RETRYDELAY 0");
    home.ggsci("START REPLICAT rep1");
    home.catch_up(&source, &target);
    assert_eq!(target.run("select price from item"), "3");
    assert_matches(
        r"Retried errors +1\.00\s+Discarded errors +1\.00",
        &home.ggsci("STATS REPLICAT rep1"),
    );
    assert_matches("ALTER TABLE.*price", &home.read("dirrpt/REP1.dsc"));
}

#[test]
fn keepdropped_sets_tables_and_columns_aside() {
    let (source, target) = pair(&Postgres::start(), "kept");
    let home = start(&source, &target, ALL, &format!("DDLOPTIONS KEEPDROPPED\n{MIRROR}"));

    source.run(
        "create table note (id serial primary key, body text not null); insert into note (body) values ('old');
         drop table note;
         create table note (id serial primary key, body text not null); insert into note (body) values ('new');
         alter table note drop body; alter table note add body int;
         insert into note (body) values (7)",
    );
    home.catch_up(&source, &target);

    let columns = target.run(COLUMNS);
    let table = assert_matches(r"(note_dropped_\d+)\.body", &columns);
    let column = assert_matches(r"note\.(body_dropped_\d+)", &columns);

    assert_eq!(target.run(&format!("select body from {table}")), "old");
    assert_eq!(target.run(&format!("select {column}, body from note order by id")), "new|\n|7");
    home.logs(r"WARNING.*keeps table public\.note as");
}

#[test]
fn what_a_table_statement_keeps_back_is_in_no_definition() {
    let (source, target) = pair(&Postgres::start(), "masked");
    target
        .run("alter table item drop secret; create schema copy; alter table item set schema copy");

    let tables = "DDL INCLUDE MAPPED\nTABLE public.*;\nTABLE public.item, COLSEXCEPT (secret);";
    let maps = "MAP public.done, TARGET public.done;\nMAPEXCLUDE public.done\nMAP public.*, TARGET copy.*;";
    let home = start(&source, &target, tables, maps);

    source.run(
        "alter table item alter secret set default 'hush-1', add check (secret <> 'hush-2'), add price int default 5;
         create index on item (name) where secret = 'hush-3';
         insert into item (id) values (1);
         create table child (id int primary key, n int); insert into child values (1, 2)",
    );
    home.catch_up(&source, &target);
    assert_eq!(target.run("select * from copy.item, copy.child"), "1||5|1|2");

    source.run("alter table item rename secret to plain; update item set plain = 'hush-4'");
    assert_matches(
        "column secret, which this statement names, was renamed to plain",
        &home.abends("ext1"),
    );

    home.params("ext1", &home.read("dirprm/ext1.prm").replace("(secret)", "(plain)"));
    source.run("alter table item rename to item_old");
    home.try_ggsci("START EXTRACT ext1");
    home.logs(
        "the table is now public.item_old, which the TABLE on line 5 takes with other clauses",
    );

    assert_eq!(target.run("select * from copy.item"), "1||5");
    assert_eq!(Vec::from_iter(files_holding(&home, "hush-")), [""; 0]);
}

#[test]
fn a_rewritten_table_is_reloaded_while_the_others_flow() {
    let server = Postgres::start();
    let (source, target, home) = (server.create("live"), server.create("live_copy"), Home::empty());
    prepare(
        &[&source],
        &format!("{ITEM} insert into item select i, i from generate_series(1, 50) i"),
    );
    home.ggsci(&format!("{}\nSTOP MANAGER !", replicate("live", &source, &target, "")));

    // The old values fit neither the new type nor the index.
    source.run(
        "update item set name = 'x' || name;
         alter table item alter name type int using id * 2;
         create unique index on item (name);
         alter table item rename to article;
         create table fresh (id int primary key); insert into fresh values (1)",
    );
    home.catch_up(&source, &target);
    assert_eq!(target.run("select id from fresh"), "1");
    assert_matches(
        r"public.article +LOADING.*public.fresh +STREAMING",
        &home.ggsci("INFO REPLICATION live"),
    );
    home.ggsci_fails("WAIT live, TIMEOUT 1");

    home.ggsci("START MANAGER");
    assert_matches("No row differs", &home.ggsci("VERIFY live"));
    assert_same_tables(&source, &target, &["article", "fresh"]);
    assert!(!home.ggsci("INFO REPLICATION live").contains("public.item"));
    home.ggsci("CUTOVER live");
}

#[test]
fn only_replace_lets_a_wanted_reload_delete_rows_from_elsewhere() {
    let (source, target) = pair(&Postgres::start(), "beside");
    source.run("insert into item values (1, '1')");
    target.run("insert into item values (100)");
    let home = Home::empty();
    home.ggsci(&replicate("beside", &source, &target, "APPEND"));

    source.run("alter table item alter name type int using id * 2");
    home.logs("Add REPLACE");

    for command in ["RELOAD beside, TABLE public.item", "REPLICATE beside"] {
        refused(&home, command, &["Add REPLACE"]);
    }
    home.ggsci(
        "RELOAD beside, TABLE public.item, REPLACE, NOWAIT\nSTOP JOB beside\nREPLICATE beside",
    );
    assert_eq!(target.run("select id, name from item"), "1|2");

    // That permission is used up.
    target.run("insert into item values (100)");
    source.run("alter table item alter name type bigint using id * 3");
    home.catch_up(&source, &target);

    for command in ["VERIFY beside", "REPLICATE beside"] {
        home.ggsci_fails(command);
    }
    assert_eq!(target.run("select id from item order by 1"), "1\n100");
}

#[test]
fn a_wanted_reload_that_fails_is_tried_again() {
    let (source, target) = pair(&Postgres::start(), "again");
    source.run("insert into item values (1, '1')");
    let home = Home::empty();
    home.ggsci(&replicate("again", &source, &target, ""));

    target.run("alter table item add constraint small check (name::int < 5)");
    source.run("alter table item alter name type text using id * 7");
    home.logs("ERROR.*small");

    target.run("alter table item drop constraint small");
    target.shows("select name from item", "7");
}

#[test]
fn a_plain_target_table_follows_its_partitions_down_to_none() {
    let (source, target) = (Postgres::start().create("parted"), Sqlite::create("plain"));
    source.run(
        "create table sale (id int primary key) partition by list (id);
         create table sale_1 partition of sale for values in (1); insert into sale values (1)",
    );
    let home = Home::empty();
    home.ggsci(&replicate("parted", &source, &target, ""));

    for (migration, ids) in [
        (
            "create table sale_2 as select 2 as id; alter table sale_2 alter id set not null;
             alter table sale attach partition sale_2 for values in (2)",
            "1\n2",
        ),
        ("drop table sale_1; alter table sale detach partition sale_2", ""),
        (
            "create table sale_3 partition of sale for values in (3); insert into sale values (3)",
            "3",
        ),
    ] {
        source.run(migration);
        home.ggsci("VERIFY parted");
        assert_eq!(target.run("select id from sale order by 1"), ids);
    }
}

#[test]
fn replicate_follows_new_schemas_and_tables_that_move_with_their_sequences() {
    let (source, target) = pair(&Postgres::start(), "tenants");
    let home = Home::empty();
    home.ggsci(&replicate("tenants", &source, &target, ""));

    source.run(
        "create schema fresh;
         create table fresh.line (id serial primary key, sale int);
         create table fresh.sale (id int generated always as identity primary key);
         alter table fresh.line add foreign key (sale) references fresh.sale;
         insert into fresh.sale default values; insert into fresh.line (sale) values (1);
         alter schema fresh rename to north;
         alter table north.line set schema public;
         alter table line rename to entry; alter sequence line_id_seq rename to entry_id_seq;
         insert into north.sale default values; insert into entry (sale) values (2)",
    );
    home.ggsci("VERIFY tenants");

    for query in [
        "select * from entry join north.sale on sale.id = entry.sale order by 1",
        "select oid::regclass::text from pg_class where relkind = 'S' order by 1",
        "select pg_get_constraintdef(oid) from pg_constraint where contype = 'f'",
    ] {
        assert_eq!(target.run(query), source.run(query));
    }
}

#[test]
fn a_migration_between_the_check_and_the_start_of_capture_is_not_missed() {
    let server = Postgres::start();
    let (source, target, home) = (server.create("busy"), server.create("busy_copy"), Home::empty());
    source.run(ITEM);

    // Setting up waits for this transaction, which the check does not see.
    let mut migration = source.session();
    migration.run("begin; create table late (id int primary key); insert into late values (1)");

    thread::scope(|scope| {
        scope.spawn(|| home.ggsci(&replicate("busy", &source, &target, "")));

        wait_for("the check to end", || home.path().join("dirprm/ebusy.prm").exists());
        migration.run("alter table item add price int; create index on item (price); commit");
    });
    source.run("insert into late values (2); insert into item values (1, 'a', 'b', 3)");
    home.ggsci("VERIFY busy");

    assert_same_tables(&source, &target, &["item", "late"]);
    assert_eq!(target.run("select count(*) from pg_indexes where tablename = 'item'"), "2");
}

#[test]
fn files_do_not_silently_miss_rows_that_a_change_has_not_logged() {
    let (source, home) = (Postgres::start().create("events"), Home::empty());
    source.run(ITEM);
    home.ggsci(&format!("REPLICATE lake FROM {} TO file:out", source.url()));

    source.run("begin; insert into item values (1); alter table item rename to article; insert into article values (2); commit");
    assert_matches("public.article +STREAMING", &home.ggsci("WAIT lake\nINFO REPLICATION lake"));

    source.run(
        "create table big as select generate_series(1, 40000) as n; insert into big values (0)",
    );
    assert_matches("No event can be sent.*public.big.*NORELOAD", &home.abends("rlake"));

    append(&home, "rlake", "DDLOPTIONS NORELOAD");
    home.ggsci("STOP REPLICAT rlake\nSTART REPLICAT rlake\nWAIT lake");
    home.logs("WARNING.*No event tells consumers");

    for table in ["item", "article", "big"] {
        let folder = format!("out/public.{table}");
        let files = home.list(&folder).into_iter().map(|it| home.read(&format!("{folder}/{it}")));
        assert_eq!(files.collect::<String>().lines().count(), 1, "{table}");
    }
}

#[test]
fn a_sqlite_column_is_dropped_between_delete_and_add_trandata_while_writes_go_on() {
    let (source, target, home) =
        (Sqlite::create("source"), Sqlite::create("target"), Home::empty());
    source.run(&format!("{ITEM} insert into item values (1, 'a', 'x'), (2, 'b', 'y')"));
    home.ggsci(&replicate("lite", &source, &target, ""));

    let on_source =
        |command| home.ggsci(&format!("DBLOGIN SOURCEDB {}\n{command} main.item", source.url()));
    let migration = "alter table item drop column secret";
    assert_matches("error in trigger _opengg_", &source.try_run(migration).unwrap_err());

    source.run("insert into item values (3, 'c', 'z')");
    on_source("DELETE TRANDATA");
    source.run("delete from item where id = 1");

    // Extract has seen the table without its triggers, and must not have put them back.
    home.ggsci("WAIT lite");
    source.run(&format!("{migration}; insert into item values (4, 'd')"));
    on_source("ADD TRANDATA");
    source.run("update item set name = 'e' where id = 2");

    assert_matches("No row differs", &home.ggsci("WAIT lite\nVERIFY lite"));
    assert_eq!(target.run("select * from item order by id"), "2|e\n3|c\n4|d");
    home.logs(r"WARNING.*Dropped column secret of main\.item");
    assert_eq!(home.errors(), "");
}

/// Swapping two names is harmless to the server however often it is done, and only once is right.
#[test]
fn a_mysql_target_is_altered_once_whatever_is_killed_meanwhile() {
    const ALTERING: &str =
        "select count(*) from information_schema.processlist where info like 'ALTER TABLE%'";

    let server = Mysql::start();
    let (source, target, home) = (server.create("source"), server.create("target"), Home::empty());
    source.run(
        "create table item (id int primary key, a int, b int); insert into item values (0, 1, 2)",
    );
    home.ggsci(&replicate("swap", &source, &target, ""));

    for (id, moment) in (1..).zip(["while it runs", "once it has run", "with the server"]) {
        let mut reader = target.session();
        reader.run("begin; select * from item");
        source.run(&format!(
            "alter table item change a b int, change b a int; insert into item (id, a, b) values ({id}, 3, 4)"
        ));
        target.shows(ALTERING, "1");
        let replicat = home.process("replicat");

        if moment == "once it has run" {
            replicat.signal(Signal::SIGSTOP);
            reader.run("commit");
            target.shows(ALTERING, "0");
        }
        replicat.kill();

        if moment == "with the server" {
            server.crash();
            server.start_again();
        }
        // Its successor may find the statement still running.
        thread::scope(|scope| {
            scope.spawn(|| home.ggsci("START REPLICAT rswap"));
            wait_for("another Replicat", || {
                home.processes().iter().any(|it| it.program == "replicat")
            });
            drop(reader);
        });
        home.ggsci("WAIT swap");

        for query in ["show create table item", "select id, a, b from item order by id"] {
            assert_eq!(target.run(query), source.run(query), "killed {moment}");
        }
    }
}

/// A MySQL target has committed the part of a transaction that comes before a change of schema.
#[test]
fn a_transaction_that_stopped_after_its_change_of_schema_can_be_rewound() {
    let (postgres, mysql) = (Postgres::start(), Mysql::start());
    let (source, target, home) = (postgres.create("shop"), mysql.create("shop"), Home::empty());
    source.run(
        "create table log (n int); create table item (id int primary key); insert into item values (1)",
    );
    home.ggsci(&replicate("shop", &source, &target, ""));
    source.run("insert into log values (1)");
    home.ggsci("WAIT shop");

    target.run("delete from item");
    source.run(
        "begin; insert into log values (2); alter table item add n int; update item set n = 1; commit",
    );
    home.abends("rshop");

    home.ggsci("ALTER REPLICAT rshop, EXTSEQNO 0, EXTRBA 0");
    home.try_ggsci("START REPLICAT rshop");
    assert_matches("found no such row", &home.abends("rshop"));
    assert_eq!(target.run("select n from log order by n"), "1\n2");

    target.run("insert into item (id) values (1)");
    home.ggsci("START REPLICAT rshop\nWAIT shop");
    assert_eq!(target.run("select id, item.n, log.n from item, log order by 3"), "1|1|1\n1|1|2");
}

#[test]
fn changes_pass_a_pump_and_a_colmap() {
    let (source, target) = pair(&Postgres::start(), "pumped");
    target.run("alter table item rename name to title");
    let home = start(&source, &target, ALL, MIRROR);
    home.ggsci("STOP REPLICAT rep1");

    let parameters = "EXTTRAIL ./dirdat/pa\nTABLE public.*;".to_owned();
    PumpGroup { name: "pmp1", source: "ea", parameters, megabytes: 10 }.add(&home);

    let own = "MAPEXCLUDE public.item\n\
               MAP public.item, TARGET public.item, COLMAP (USEDEFAULTS, title = name);";
    append(&home, "rep1", own);
    home.ggsci("ALTER REPLICAT rep1, EXTTRAIL ./dirdat/pa\nSTART ER *");

    source.run(
        "insert into item values (1, 'a');
         alter table item add price int default 5, alter name type varchar(9);
         create index by_name on item (name);
         alter table item alter price type bigint using price * 2;
         create table fresh as select 7 as n",
    );
    home.catch_up(&source, &target);
    assert_eq!(target.run("select n from fresh"), "7");
    target.shows("select title::text, pg_typeof(title), price from item", "a|character varying|10");
    assert_matches(r"\(title\)", &target.run("select pg_get_indexdef('by_name'::regclass)"));
}

#[test]
fn a_table_that_extract_merges_only_gains_columns() {
    let create = |name| format!("create table {name} (id integer primary key, name text);");
    let (source, target) = sqlite_pair(&["part1", "part2", "whole"].map(create).concat());
    let tables = "DDL INCLUDE MAPPED\nTABLE main.part*, TARGET main.whole;\nTABLE main.done;";
    let home = start(&source, &target, tables, EVERY_MAP);

    for change in [
        "insert into part1 values (1, 'a'); insert into part2 values (2, 'b')",
        "drop table part1",
        "update part2 set name = 'B'",
        &create("part3"),
        "alter table part2 add size int; alter table part3 add size int",
        "insert into part3 values (3, 'c', 4)",
    ] {
        source.run(change);
        home.ggsci("WAIT rep1");
    }
    assert_eq!(target.run("select * from whole"), "1|a|\n2|B|\n3|c|4");
    home.logs("WARNING.*main.whole may also hold.*DROP TABLE");
}

#[test]
fn a_drop_spares_a_target_whose_rows_are_labelled_by_source() {
    let label = ", COLMAP (USEDEFAULTS, site = 'north')";

    for (in_table, in_map) in [(label, ""), ("", label)] {
        let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
        prepare(&[&source], "create table item (id integer primary key)");
        prepare(
            &[&target],
            "create table item (site text, id int, primary key (site, id));
             insert into item values ('south', 1)",
        );
        let tables = format!("DDL INCLUDE MAPPED\nTABLE main.item{in_table};\nTABLE main.done;");
        let maps = format!("MAP main.item, TARGET main.item{in_map};\n{EVERY_MAP}");
        let home = start(&source, &target, &tables, &maps);

        source.run("drop table item");
        home.ggsci("WAIT rep1");
        assert_eq!(target.run("select * from item"), "south|1");
        home.logs("WARNING.*main.item may also hold.*column site.*DROP TABLE");
    }
}

#[test]
fn a_drop_spares_a_target_that_another_replicat_writes() {
    let (source, target) = pair(&Postgres::start(), "neighbours");
    let home = start(&source, &target, ALL, MIRROR);
    let maps = "MAP elsewhere.item, TARGET public.item;".to_owned();
    ReplicatGroup { name: "rep2", trail: "eb", maps, ..ReplicatGroup::of(&source, &target) }
        .add(&home);
    target.run("insert into item values (1, 'theirs', 's')");

    source.run(
        "create index by_name on item (name); alter table item drop secret; drop table item;
         create table own (id int); drop table own",
    );
    home.catch_up(&source, &target);

    assert_eq!(target.run("select * from item"), "1|theirs|s");
    assert_eq!(target.run("select to_regclass('by_name'), to_regclass('own')"), "by_name|");
    home.logs("WARNING.*public.item may also hold the rows of REPLICAT REP2.*DROP TABLE");
}
