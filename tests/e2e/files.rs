//! File targets, read back by DuckDB.

use std::process::Command;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use ogg_testkit::{
    Database, Engine, ExtractGroup, Home, PATIENCE, Postgres, Sqlite, assert_matches, execute,
    wait_for,
};

use crate::fixtures::{kill_loader, refused, seed, start_and_abend};

pub const COUNTER: &str = "create table counter (id int not null primary key, n int)";
pub const RESTARTS: &str = "AUTORESTART ER *, RETRIES 100000, WAITSECONDS 0";

const KILLS: usize = 15;
const KEYS: usize = 20;

const FLAT_FORMATS: &[&str] =
    if cfg!(feature = "parquet") { &["csv", "parquet"] } else { &["csv"] };

/// The name is also the group's.
pub fn add_outlet(home: &Home, name: &str, address: &str, maps: &str) {
    home.params(name, &format!("REPLICAT {name}\nTARGETDB {address}\n{maps}"));
    home.ggsci(&format!("ADD REPLICAT {name}, EXTTRAIL ./dirdat/ea"));
}

/// Changes [`COUNTER`] while Replicats are killed. Gives each change as `op|id|n`.
pub fn churn_under_kills(home: &Home, source: &dyn Database) -> Vec<String> {
    let (mut dice, mut application) = (Rng::with_seed(seed()), source.session());
    let (mut exists, mut changes, mut kills) = ([false; KEYS], Vec::new(), 0);

    while kills < KILLS {
        let mut sql = String::new();

        for _ in 0..20 {
            sql += "begin;";

            for _ in 0..dice.usize(1..8) {
                let (id, n) = (dice.usize(..KEYS), changes.len());
                let (statement, change) = match (exists[id], dice.u8(..4)) {
                    (false, _) => {
                        (format!("insert into counter values ({id}, {n});"), format!("c|{id}|{n}"))
                    }
                    (true, 0) => {
                        (format!("delete from counter where id = {id};"), format!("d|{id}|"))
                    }
                    (true, _) => (
                        format!("update counter set n = {n} where id = {id};"),
                        format!("u|{id}|{n}"),
                    ),
                };
                exists[id] = !change.starts_with('d');
                sql += &statement;
                changes.push(change);
            }
            sql += "commit;";
        }
        application.run(&sql);

        // Mostly at once, to meet the work, and sometimes after a checkpoint has been saved.
        let longest = if dice.u8(..5) == 0 { 1500 } else { 60 };
        thread::sleep(Duration::from_millis(dice.u64(..longest)));
        let replicats = home.processes().into_iter().filter(|it| it.program == "replicat");

        if let Some(victim) = dice.choice(Vec::from_iter(replicats)) {
            victim.kill();
            kills += 1;
        }
    }
    changes
}

/// Waits until the Replicat, which may be down for a moment, has all that was committed.
pub fn settle(home: &Home, name: &str) {
    wait_for("the Replicat to catch up", || home.try_ggsci(&format!("WAIT {name}")).succeeded());
}

#[track_caller]
fn duckdb(home: &Home, sql: &str) -> String {
    let mut duckdb = Command::new(std::env::var_os("DUCKDB").unwrap_or("duckdb".into()));
    duckdb.args(["-bail", "-list", "-noheader", "-nullvalue", ""]).current_dir(home.path());

    let settings = "set autoinstall_known_extensions = false; set threads = 1;";
    execute(duckdb, format!("{settings} {sql};"), PATIENCE)
        .expect_success("duckdb")
        .trim_end()
        .to_owned()
}

#[test]
fn every_change_is_there_once_and_in_order_though_replicat_is_killed() {
    for engine in ["postgres", "sqlite"] {
        let source = Engine::named(engine).start().database("shop");
        let (home, schema) = (Home::empty().with_manager(RESTARTS), source.schema());
        let formats = [FLAT_FORMATS, &["debezium"]].concat();
        source.run(COUNTER);
        ExtractGroup::of(&*source).add(&home);

        for format in &formats {
            let address = format!("file:{format}?format={format}&roll_size=20KB");
            add_outlet(&home, format, &address, &format!("MAP {schema}.*, TARGET shop.*;"));
        }
        home.ggsci("START ER *");
        let changes = churn_under_kills(&home, &*source).join("\n");

        for format in formats {
            settle(&home, format);
            let query = match format {
                "debezium" => "select op, coalesce(after.id, before.id), after.n from read_json(
                    'debezium/shop.counter/*.jsonl',
                    columns = {op: 'text', before: 'struct(id int)', after: 'struct(id int, n int)'})"
                    .to_owned(),
                _ => format!("select __op, id, if(__op = 'd', null, n) from '{format}/shop.counter/*.{format}'"),
            };
            assert!(duckdb(&home, &query) == changes, "{engine} to {format}");
            assert!(home.list(&format!("{format}/shop.counter")).len() > 2);
        }
    }
}

#[test]
fn values_read_back_exactly_in_every_format() {
    let (source, home) = (Postgres::start().create("shop"), Home::start());
    source.run(
        "create table odd (id bigint primary key, yes bool, small smallint, price numeric(30,4),
             free numeric, ratio float8, note text, bytes bytea, day date, clock time, at timestamp,
             zoned timestamptz, doc jsonb, list int[])",
    );
    ExtractGroup::of(&source).add(&home);

    for format in [FLAT_FORMATS, &["debezium"]].concat() {
        add_outlet(
            &home,
            format,
            &format!("file:{format}?format={format}"),
            "MAP public.*, TARGET *.*;",
        );
    }
    source.run(
        r#"insert into odd values
           (9223372036854775807, true, -32768, -12345678901234567890123456.789, 'NaN', 0.1,
            e'a,"b"\n\\é', '\x00ff', '0044-03-15 BC', '23:59:59.000001', '1969-12-31 23:59:59.5',
            '2026-01-31 12:00+02', '{"a": 1.50}', '{1,NULL}'),
           (1, false, 0, 0, 1e-30, '-Infinity', '', '', 'infinity', '00:00', '-infinity', null, 'null', '{}');
           insert into odd (id) values (2)"#,
    );
    home.ggsci("START ER *");

    let expected = r#"
        values
        (9223372036854775807, true, -32768, '-12345678901234567890123456.7890'::decimal(30,4), 'NaN', 0.1::double,
         e'a,"b"\n\\é', '\x00\xff'::blob, date '0044-03-15 (BC)', time '23:59:59.000001',
         timestamp '1969-12-31 23:59:59.5', 1769853600000000, '{"a": 1.50}', '{1,NULL}'),
        (1, false, 0, 0, '0.000000000000000000000000000001', '-inf'::double, '', ''::blob, date 'infinity',
         time '00:00', timestamp '-infinity', null, 'null', '{}'),
        (2, null, null, null, null, null, null, null, null, null, null, null, null, null)"#;
    let columns =
        "id text, yes text, small text, price text, free text, ratio text, note text, bytes text,
                   day text, clock text, \"at\" text, zoned text, doc text, list text";

    for format in [FLAT_FORMATS, &["debezium"]].concat() {
        home.ggsci(&format!("WAIT {format}"));
        let (rows, bytes) = match format {
            "parquet" => ("'parquet/public.odd/*.parquet'".to_owned(), "bytes"),
            "csv" => (
                "read_csv('csv/public.odd/*', all_varchar = true, allow_quoted_nulls = false)"
                    .to_owned(),
                "from_base64(bytes)",
            ),
            _ => (
                format!(
                    "(select after.* from read_json('debezium/public.odd/*', columns = {{after: 'struct({columns})'}}))"
                ),
                "from_base64(bytes)",
            ),
        };
        let found = format!(
            "select id::bigint, yes::bool, small::smallint, price::decimal(30,4), free, ratio::double, note,
                    {bytes}, day::date, clock::time, \"at\"::timestamp, epoch_us(zoned::timestamptz), doc, list
             from {rows}"
        );
        let query = format!("select count(*) from ({found}); ({found}) except ({expected})");
        assert_eq!(duckdb(&home, &query), "3", "{format}");
    }
}

#[test]
fn clauses_stats_and_new_shapes_work_as_for_a_database() {
    let (source, home) = (Postgres::start().create("shop"), Home::start());
    source.run(
        r#"create table "../up" (id int primary key, secret text, big text) partition by range (id);
           create table low partition of "../up" for values from (0) to (100);
           alter table low alter big set storage external"#,
    );
    ExtractGroup::of(&source).add(&home);

    let map = "GETTRUNCATES\nMAP public.*, TARGET *.*, FILTER (id < 50), COLSEXCEPT (secret), \
               COLMAP (USEDEFAULTS, twice = id * 2);";
    add_outlet(&home, "rep1", "file:out?format=csv&roll_time=100ms", map);
    source.run(
        r#"insert into low values (1, 's', repeat('x', 9000)), (60, 's', '');
           update low set secret = 't' where id = 1;
           alter table "../up" add extra int;
           insert into low values (2, 's', '', 5);
           truncate "../up""#,
    );
    home.ggsci("START ER *");

    // Nothing but their age publishes them.
    let folder = "out/public.%2E%2E%2Fup";
    wait_for("two files", || home.path().join(folder).exists() && home.list(folder).len() >= 2);
    home.ggsci("WAIT rep1");

    let query = format!(
        "select __op, id, twice, left(big, 10), extra, __absent is not null
         from read_csv('{folder}/*', union_by_name = true, allow_quoted_nulls = false)"
    );
    let expected = "c|1|2|xxxxxxxxxx||false\nu|1|2|__debezium||true\nc|2|4||5|false\nt|||||true";
    assert_eq!(duckdb(&home, &query), expected);
    assert!(!home.read(&format!("{folder}/{}", home.list(folder)[0])).contains("secret"));

    assert_matches(
        r"Total inserts +2.*Total updates +1",
        &home.ggsci("STATS REPLICAT rep1, TOTAL"),
    );
    assert_matches("Last record lag", &home.ggsci("LAG REPLICAT rep1"));
    assert_matches("Current Checkpoint", &home.ggsci("INFO REPLICAT rep1, SHOWCH"));
}

#[test]
fn a_value_that_does_not_fit_stops_with_its_key_or_goes_by_reperror() {
    let (source, home) = (Sqlite::create("shop"), Home::start());
    source.run(COUNTER);
    ExtractGroup::of(&source).add(&home);
    add_outlet(&home, "rep1", "file:out?format=csv", "MAP main.*, TARGET *.*;");

    source.run("insert into counter values (1, 1), (2, 'two'), (3, 3)");
    home.ggsci("START EXTRACT ext1");
    assert_matches("id = 2.*column n .*types=text", &start_and_abend(&home, "rep1"));

    let rule = "REPERROR (DEFAULT, DISCARD)\nMAP main.*, TARGET *.*;";
    home.params("rep1", &format!("REPLICAT rep1\nTARGETDB file:out?format=csv\n{rule}"));
    home.ggsci("START rep1\nWAIT rep1");

    assert_eq!(duckdb(&home, "select id from 'out/main.counter/*.csv'"), "1\n3");
    assert_matches("Total discards +1", &home.ggsci("STATS REPLICAT rep1, TOTAL"));
}

#[test]
fn replicate_loads_each_row_once_though_it_is_killed_and_then_streams() {
    let (source, home) = (Postgres::start().create("shop"), Home::empty());
    source.run(
        "create table item (id int primary key, note text);
         insert into item select n, repeat('x', 1000) from generate_series(1, 40000) n",
    );
    let command =
        format!("REPLICATE lake FROM {} TO file:out?format=csv&roll_size=1MB", source.url());
    home.ggsci(&format!("{command}, NOWAIT"));

    wait_for("the first file", || home.path().join("out/public.item").exists());
    kill_loader(&home);
    source.run("delete from item where id = 40000");
    home.ggsci(&command);

    source.run("insert into item values (0, 'new')");
    home.ggsci("WAIT lake");

    let query = "select __op, count(*), count(distinct id), count(distinct __id) from 'out/public.item/*.csv'
                 group by 1 order by 1";
    assert_eq!(duckdb(&home, query), "c|1|1|1\nd|1|1|1\nr|40000|40000|40000");
    assert!(!home.list("dirdat").concat().contains("snapshot"));

    for command in ["VERIFY lake", "RELOAD lake, TABLE public.item"] {
        refused(&home, command, &["only take changes"]);
    }
    home.ggsci("WAIT lake\nDELETE REPLICATION lake !");
    assert_eq!(source.run("select count(*) from pg_replication_slots"), "0");
}

#[test]
fn replicate_passes_changes_of_schema_and_stops_for_rows_that_give_no_event() {
    let (source, home) = (Postgres::start().create("shop"), Home::empty());
    source.run(&format!("{COUNTER}; insert into counter values (1, 1)"));
    home.ggsci(&format!("REPLICATE lake FROM {} TO file:out?format=csv", source.url()));

    source.run("insert into counter values (2, 2); alter table counter add note text");
    home.ggsci("WAIT lake");
    assert!(!home.log().contains("No event"));

    source.run(
        "insert into counter values (3, 3, '=a'); alter table counter alter n type bigint using -n;
         insert into counter values (4, 4, '''b')",
    );
    assert_matches("No event can be sent.*ALTER TABLE public.counter", &home.abends("rlake"));

    home.params("rlake", &format!("{}\nDDLOPTIONS NORELOAD", home.read("dirprm/rlake.prm")));
    home.ggsci("STOP REPLICAT rlake\nSTART REPLICAT rlake\nWAIT lake");
    home.logs("No event tells consumers .*ALTER TABLE public.counter");

    let query = "select id, regexp_replace(note, '^''', '')
                 from read_csv('out/public.counter/*', union_by_name = true)";
    assert_eq!(duckdb(&home, query), "1|\n2|\n3|=a\n4|'b");
}

#[test]
fn a_cascade_that_the_binlog_lacks_is_refused_before_anything_is_made() {
    let (source, home) = (Engine::named("mariadb").start().database("shop"), Home::empty());
    source.run(
        "create table parent (id bigint unsigned primary key, day date);
         create table child (id int primary key, parent bigint unsigned,
                             foreign key (parent) references parent (id) on delete cascade);
         set sql_mode = '';
         insert into parent values (18446744073709551615, '0000-00-00')",
    );
    let command = format!("REPLICATE lake FROM {} TO file:out?format=csv", source.url());
    assert_matches("IGNORECASCADES", &home.ggsci_fails(&command));
    assert!(!home.path().join("out").exists());

    // After an XA COMMIT a snapshot takes locks, and this writer must not be in their way.
    let mut stranger = source.session();
    stranger.run(
        "create database other; create table other.busy (n int);
         xa start 'x'; insert into other.busy values (1); xa end 'x'; xa prepare 'x'; xa commit 'x';
         begin; insert into other.busy values (2)",
    );
    home.ggsci(&format!("{command}, IGNORECASCADES"));
    source.run("delete from parent");
    home.ggsci("WAIT lake");

    let query = "select __op, id, day from read_csv('out/shop.parent/*', all_varchar = true)";
    let row = "18446744073709551615|0000-00-00";
    assert_eq!(duckdb(&home, query), format!("r|{row}\nd|{row}"));
}

#[cfg(not(feature = "kafka"))]
#[test]
fn a_build_without_kafka_names_the_feature() {
    let source = Sqlite::create("shop");
    source.run(COUNTER);

    let command = format!("REPLICATE feed FROM {} TO kafka://127.0.0.1:1", source.url());
    assert_matches("--features kafka", &Home::empty().ggsci_fails(&command));
}
