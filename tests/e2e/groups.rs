//! Groups in other arrangements than one Extract and one Replicat, and groups that are moved.

use std::os::unix::fs::symlink;

use ogg_testkit::{
    Database, Engine, ExtractGroup, Home, ReplicatGroup, assert_matches, assert_same,
    assert_same_tables, catch_up, prepare, wait_for,
};

use crate::fixtures::{TABLES, pair, refused, write};

fn on_every_engine<const N: usize>(test: impl Fn([&dyn Database; N])) {
    for engine in ["postgres", "mariadb", "sqlite"].map(Engine::named) {
        println!("On {engine}");
        let server = engine.start();
        let databases: [_; N] = std::array::from_fn(|n| server.database(&format!("db{n}")));

        let databases = databases.each_ref().map(|database| &**database);
        prepare(&databases, TABLES);
        test(databases);
    }
}

#[test]
fn capture_begins_when_the_extract_is_added() {
    on_every_engine(|[source, target]| {
        let (home, login, schema) = (Home::start(), source.url(), source.schema());
        home.ggsci(&format!(
            "DBLOGIN SOURCEDB {login}\nADD TRANDATA {schema}.*\nREGISTER EXTRACT ext1"
        ));

        write(source, 1);
        home.add_groups(source, target);
        write(source, 2);

        home.ggsci("START ER *");
        home.catch_up(source, target);
        assert_eq!(target.run("select id from item"), "2");
    });
}

#[test]
fn one_extract_writes_two_trails() {
    on_every_engine(|[source, items, logs]| {
        let (home, login, schema) = (Home::start(), source.url(), source.schema());
        ExtractGroup::of(source).add(&home);
        home.ggsci("ADD EXTTRAIL ./dirdat/eb, EXTRACT ext1");
        home.params(
            "ext1",
            &format!(
                "EXTRACT ext1\nSOURCEDB {login}
                 EXTTRAIL ./dirdat/ea\nTABLE {schema}.item;\nTABLE {schema}.done;
                 EXTTRAIL ./dirdat/eb\nTABLE {schema}.log;\nTABLE {schema}.done;"
            ),
        );
        ReplicatGroup::of(source, items).add(&home);
        ReplicatGroup { name: "rep2", trail: "eb", ..ReplicatGroup::of(source, logs) }.add(&home);

        // A kill can leave one trail ahead of the other.
        for id in 1..=10 {
            home.ggsci("START ER *");
            write(source, id);
            source.run("update item set name = concat(name, '+')");
            home.process("extract").kill();
        }
        home.ggsci("START ER *");

        for (target, wanted, unwanted) in [(items, "item", "log"), (logs, "log", "item")] {
            home.catch_up(source, target);
            assert_same_tables(source, target, &[wanted]);
            assert_eq!(target.run(&format!("select count(*) from {unwanted}")), "0");
        }
    });
}

#[test]
fn two_extracts_share_a_source_at_their_own_pace() {
    on_every_engine(|[source, eager, late]| {
        let home = Home::replicating(source, eager);
        ExtractGroup { name: "ext2", trail: "eb", ..ExtractGroup::of(source) }.add(&home);
        ReplicatGroup { name: "rep2", trail: "eb", ..ReplicatGroup::of(source, late) }.add(&home);

        for id in 1..=3 {
            write(source, id);
            home.catch_up(source, eager);
        }
        home.ggsci("STOP ext1\nSTART ER *2");
        home.catch_up(source, late);
        assert_same(source, late);
    });
}

#[test]
fn a_target_is_the_source_of_another() {
    on_every_engine(|[first, second, third]| {
        let _homes = [Home::replicating(second, third), Home::replicating(first, second)];

        write(first, 1);
        first.run("update item set id = 2; delete from log");
        catch_up(first, third);
        assert_same_tables(first, third, &["item", "log"]);
    });
}

#[test]
fn a_rewound_replicat_skips_what_it_has_applied() {
    on_every_engine(|[source, target]| {
        let home = Home::replicating(source, target);
        write(source, 1);
        home.catch_up(source, target);

        home.ggsci("STOP rep1\nALTER REPLICAT rep1, EXTSEQNO 0, EXTRBA 0");
        write(source, 2);
        home.ggsci("START rep1");

        home.catch_up(source, target);
        assert_same(source, target);
        home.logs("OGG-06594");
    });
}

#[test]
fn a_rewound_replicat_applies_again_when_told_to() {
    on_every_engine(|[source, target]| {
        let home = Home::replicating(source, target);
        write(source, 1);
        home.catch_up(source, target);

        home.ggsci("STOP rep1\nALTER REPLICAT rep1, EXTSEQNO 0, EXTRBA 0");
        target.run("delete from item; delete from log; delete from done");
        home.ggsci("START rep1, NOFILTERDUPTRANSACTIONS");

        home.catch_up(source, target);
        assert_same(source, target);
    });
}

#[test]
fn the_checkpoint_row_wins_over_an_old_checkpoint_file() {
    on_every_engine(|[source, target]| {
        let home = Home::replicating(source, target);
        home.catch_up(source, target);
        home.ggsci("STOP rep1");
        let backup = home.read("dirchk/REP1.cpr");

        home.ggsci("START rep1");
        write(source, 1);
        home.catch_up(source, target);
        home.ggsci("STOP rep1");

        home.write("dirchk/REP1.cpr", backup);
        home.ggsci("START rep1");
        home.catch_up(source, target);
        assert_same(source, target);
    });
}

/// A home is copied to another machine, with the trail on a shared disk, and both are started.
#[test]
fn a_second_replicat_from_a_copied_home_applies_nothing_twice() {
    on_every_engine(|[source, target]| {
        let home = Home::replicating(source, target);
        home.catch_up(source, target);

        let copy = Home::empty();
        symlink(home.path().join("dirdat"), copy.path().join("dirdat")).unwrap();
        for file in ["dirprm/rep1.prm", "dirchk/REP1.cpr"] {
            copy.write(file, home.read(file));
        }
        let copy = copy.with_manager("");
        copy.try_ggsci("START rep1");

        let errors = || home.errors() + &copy.errors();
        wait_for("one of them to abend", || {
            source.run("insert into log values ('once')");
            errors().contains("OGG-01668")
        });
        assert_matches("(?i)another|second", &errors());

        catch_up(source, target);
        assert_same(source, target);
    });
}

#[test]
fn a_second_extract_from_a_copied_home_cannot_take_the_slot() {
    let (source, target) = pair();
    let home = Home::start();
    home.add_groups(&source, &target);

    let copy = Home::empty();
    copy.copy_from(&home);
    let copy = copy.with_manager("");

    home.ggsci("START ER *");
    write(&source, 1);
    home.catch_up(&source, &target);
    refused(&copy, "START ext1", &["ext1_[0-9a-f]{16}"]);

    home.catch_up(&source, &target);
    assert_same(&source, &target);
}
