//! Groups that are set up by hand in both directions: loops, chains and RESOLVECONFLICT.

use std::thread;
use std::time::Duration;

use ogg_testkit::{
    Database, Engine, ExtractGroup, Home, MARKER_TABLE, Postgres, ReplicatGroup, Sqlite,
    assert_matches, assert_same_tables, catch_up, holds_within, prepare,
};

const STOCK: &str = "
    create table stock (id int not null primary key, amount int, changed int, note varchar(20));
    insert into stock values (1, 0, 0, 'a'), (2, 0, 0, 'a'), (3, 0, 0, 'a'), (4, 0, 0, 'a'), (5, 0, 0, 'a')";

const RULES: &str = "
    COMPARECOLS (ON UPDATE ALL, ON DELETE KEYINCLUDING (changed)),
    RESOLVECONFLICT (INSERTROWEXISTS, (DEFAULT, USEMINEQ (changed))),
    RESOLVECONFLICT (UPDATEROWEXISTS, (sum, USEDELTA, COLS (amount)), (DEFAULT, USEMAX (changed))),
    RESOLVECONFLICT (UPDATEROWMISSING, (DEFAULT, OVERWRITE)),
    RESOLVECONFLICT (DELETEROWEXISTS, (DEFAULT, IGNORE)),
    RESOLVECONFLICT (DELETEROWMISSING, (DEFAULT, DISCARD))";

/// Adds EXT and REP with this number, which is 1 or 2, and gives `stock` these clauses.
fn link(home: &Home, number: usize, from: &dyn Database, to: &dyn Database, clauses: &str) {
    let (extract, replicat, trail) = [("ext1", "rep1", "ea"), ("ext2", "rep2", "eb")][number - 1];
    let (source, target) = (from.schema(), to.schema());
    let maps = format!(
        "MAP {source}.stock, TARGET {target}.stock {clauses};\nMAP {source}.done, TARGET {target}.done;"
    );

    home.ggsci(&format!("DBLOGIN SOURCEDB {}\nADD TRANDATA {source}.stock, ALLCOLS", from.url()));
    ExtractGroup { name: extract, trail, ..ExtractGroup::of(from) }.add(home);
    ReplicatGroup { name: replicat, trail, maps, ..ReplicatGroup::of(from, to) }.add(home);
}

#[test]
fn a_counter_raised_on_both_sides_ends_at_the_sum_and_the_pair_goes_quiet() {
    for engine in ["postgres", "mariadb", "sqlite"] {
        println!("On {engine}");
        let server = Engine::named(engine).start();
        let (east, west) = (server.database("east"), server.database("west"));
        let (east, west, home) = (&*east, &*west, Home::start());

        prepare(&[east, west], STOCK);
        link(&home, 1, east, west, RULES);
        link(&home, 2, west, east, RULES);

        for side in [east, west] {
            home.ggsci(&format!(
                "DBLOGIN SOURCEDB {}\nADD HEARTBEATTABLE, FREQUENCY 1",
                side.url()
            ));
        }
        home.ggsci("START ER *");

        thread::scope(|scope| {
            for (side, step) in [(east, 1), (west, 1000)] {
                let raise = format!("update stock set amount = amount + {step} where id = 1;");
                scope.spawn(move || side.run(&raise.repeat(200)));
            }
        });
        for (side, path) in [(east, "EXT1 ==> REP1"), (west, "EXT2 ==> REP2")] {
            side.shows("select amount from stock where id = 1", "200200");
            side.shows("select outgoing_path from gg_lag where outgoing_lag is not null", path);
        }
        home.ggsci("WAIT rep1\nWAIT rep2");

        let operations = || {
            home.ggsci("STATS ER *, TOTAL")
                .lines()
                .filter(|it| it.contains("Total operations"))
                .collect::<String>()
        };
        let settled = operations();
        assert!(!holds_within(Duration::from_millis(1200), || operations() != settled));
        assert_eq!(west.run("select amount from stock where id = 1"), "200200");
    }
}

#[test]
fn each_kind_of_conflict_is_resolved_and_counted() {
    let (source, target) = (Postgres::start().create("source"), Sqlite::create("target"));
    let home = Home::start();
    prepare(&[&source, &target], STOCK);
    link(&home, 1, &source, &target, RULES);

    target.run(
        "update stock set amount = 5, changed = 2, note = 'target' where id in (1, 2, 4);
         delete from stock where id in (3, 5);
         insert into stock values (6, 0, 1, 'target'), (7, 0, 1, 'target')",
    );
    source.run(
        "update stock set amount = 10, changed = id + 1, note = 'source' where id <= 3;
         delete from stock where id in (4, 5);
         insert into stock values (6, 0, 1, 'source'), (7, 0, 2, 'source')",
    );
    home.ggsci("START ER *");
    catch_up(&source, &target);

    assert_eq!(
        target.run("select id, amount, note from stock order by id"),
        "1|15|target\n2|15|source\n3|10|source\n4|5|target\n6|0|source\n7|0|target"
    );
    let counts = r"(?s)Total CDR conflicts +7\.00.*INSERTROWEXISTS conflicts +2\.00.*UPDATEROWEXISTS conflicts +2\.00.*UPDATEROWMISSING conflicts +1\.00.*DELETEROWEXISTS conflicts +1\.00.*DELETEROWMISSING conflicts +1\.00";
    home.shows("STATS REPLICAT rep1, TOTAL, REPORTCDR", counts);
    assert_matches("discards this DELETEROWMISSING", &home.read("dirrpt/REP1.dsc"));

    home.ggsci("STOP REPLICAT rep1");
    let file = home.read("dirprm/rep1.prm");
    let rules = &file[file.find("COMPARECOLS").unwrap()..file.find(';').unwrap()];
    home.params("rep1", &file.replace(rules, "COMPARECOLS (ON UPDATE KEYANDMOD)"));
    home.ggsci("START REPLICAT rep1");
    source.run("update stock set changed = 9 where id = 1");
    catch_up(&source, &target);
    source.run("update stock set note = 'again' where id = 1");
    assert_matches("id = 1 failed.*UPDATEROWEXISTS, that no rule covers", &home.abends("rep1"));
}

#[test]
fn a_chain_forwards_unless_it_is_told_not_to() {
    let server = Postgres::start();
    let [first, middle, last] = ["first", "middle", "last"].map(|name| server.create(name));
    let home = Home::start();

    prepare(&[&first, &middle, &last], &format!("{STOCK}; create table skipped (n int)"));
    link(&home, 1, &first, &middle, "");
    link(&home, 2, &middle, &last, "");
    home.ggsci("START ER *");
    first.run("update stock set amount = 1");
    catch_up(&first, &last);
    assert_eq!(last.run("select sum(amount) from stock"), "5");

    let plain = home.read("dirprm/ext2.prm");
    let lines = [
        "IGNOREREPLICATES",
        "TRANLOGOPTIONS FILTERTABLE public.ggchkpt\nTRANLOGOPTIONS FILTERTABLE public.skipped",
    ];

    for (line, number) in lines.into_iter().zip(2..) {
        home.ggsci("STOP EXTRACT ext2");
        home.params("ext2", &plain.replace("EXTTRAIL", &format!("{line}\nEXTTRAIL")));
        first.run(&format!("update stock set amount = {number}"));
        home.ggsci("START EXTRACT ext2\nWAIT rep1");
        catch_up(&middle, &last);
        assert_eq!(last.run("select sum(amount) from stock"), "5");
    }
    middle.run("begin; update stock set amount = 9; insert into skipped values (1); commit");
    catch_up(&middle, &last);
    assert_eq!(last.run("select sum(amount) from stock"), "5");

    let mixed = home
        .read("dirprm/rep2.prm")
        .replace("MAP public.done", "IGNOREREPLICATES\nMAP public.done");
    home.params("rep2", &mixed);
    home.try_ggsci("STOP REPLICAT rep2\nSTART REPLICAT rep2");
    assert_matches("above every MAP", &home.abends("rep2"));
}

#[test]
fn a_change_of_schema_does_not_come_back() {
    for engine in ["postgres", "mariadb", "sqlite"] {
        println!("On {engine}");
        let server = Engine::named(engine).start();
        let (east, west) = (server.database("east"), server.database("west"));
        let (east, west, home) = (&*east, &*west, Home::start());
        prepare(&[east, west], STOCK);

        for (extract, replicat, trail, from, to) in
            [("ext1", "rep1", "ea", east, west), ("ext2", "rep2", "eb", west, east)]
        {
            ExtractGroup { name: extract, trail, ..ExtractGroup::of(from) }.add(&home);
            ReplicatGroup { name: replicat, trail, ..ReplicatGroup::of(from, to) }.add(&home);

            let file = home.read(&format!("dirprm/{extract}.prm"));
            home.params(extract, &file.replace("EXTTRAIL", "DDL INCLUDE MAPPED\nEXTTRAIL"));
        }
        home.ggsci("START ER *");

        let steps = [
            (east, "alter table stock add column price int"),
            (west, "update stock set price = 1"),
            (west, "create table extra (id int not null primary key, n int)"),
            (east, "insert into extra values (1, 1)"),
            (east, "create index extra_n on extra (n)"),
            (west, "alter table extra rename to other"),
            (east, "insert into other values (2, 2)"),
        ];
        for (side, step) in steps {
            side.run(step);
            home.ggsci("WAIT rep1\nWAIT rep2\nWAIT rep1");
        }
        assert_same_tables(east, west, &["stock", "other"]);
        assert_eq!(west.run("select count(*) from other"), "2");

        for (replicat, count) in [("REP1", 2), ("REP2", 2)] {
            let report = home.read(&format!("dirrpt/{replicat}.rpt"));
            assert_eq!(report.matches("Applied: ").count(), count, "{report}");
        }
    }
}

#[test]
fn rows_that_are_large_on_the_target_alone_are_read_a_few_at_a_time() {
    let server = Postgres::start();
    let (source, target, home) = (server.create("source"), server.create("target"), Home::start());
    let rows = "create table stock (id int primary key, n int, note text);
                insert into stock select g, 0, '' from generate_series(1, 300) g";

    prepare(&[&source, &target], rows);
    link(&home, 1, &source, &target, "RESOLVECONFLICT (UPDATEROWEXISTS, (DEFAULT, OVERWRITE))");
    target.run("update stock set note = repeat('x', 1 << 20)");
    source.run("update stock set n = 1");

    home.ggsci("START ER *");
    catch_up(&source, &target);
    assert_same_tables(&source, &target, &["stock"]);

    let peak = home.process("replicat").peak_resident_bytes();
    assert!(peak < 200 << 20, "{peak}");
}

#[test]
fn a_change_of_schema_that_shows_first_in_an_echo_is_followed() {
    let (server, home) = (Postgres::start(), Home::start());
    let (east, west) = (server.create("east"), server.create("west"));

    // This login cannot create the event trigger.
    east.run(
        "create role plain login replication password 'pw'; alter database east owner to plain",
    );
    east.run(&format!("set role plain; {MARKER_TABLE} {STOCK}"));
    prepare(&[&west], STOCK);

    ExtractGroup { login: east.url_as("plain:pw"), ..ExtractGroup::of(&east) }.add(&home);
    ReplicatGroup::of(&east, &west).add(&home);
    link(&home, 2, &west, &east, "");

    for group in ["ext1", "rep1"] {
        home.params(group, &(home.read(&format!("dirprm/{group}.prm")) + "DDL INCLUDE MAPPED"));
    }
    home.ggsci("START ER *");
    catch_up(&east, &west);
    home.ggsci("STOP ext1");

    east.run("alter table stock add column price int");
    west.run("insert into stock (id) values (6)");
    catch_up(&west, &east);
    home.ggsci("START ext1");
    home.catch_up(&east, &west);

    assert_eq!(west.run("select count(*), count(price) from stock"), "6|0");
}
