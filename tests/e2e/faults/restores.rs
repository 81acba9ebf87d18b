//! A source is put back from a copy of its files, and writes past Extract's position unseen.

use ogg_testkit::{
    Database, Home, Mysql, MysqlInstallation, MysqlOptions, Postgres, PostgresDatabase,
    PostgresOptions, Scratch, assert_matches, assert_same, prepare,
};

use super::copy_folder;
use crate::fixtures::{TABLES, on_sampled_versions, start_and_abend, stop_extract, write};

/// Moves the log on by more than any test has, with no change that is captured.
const FILLER: &str = "select pg_logical_emit_message(true, 'filler', repeat('x', 200000))";

/// A source with item 1 on the target, and a copy of its files from then.
struct Site {
    home: Home,
    source: PostgresDatabase,
    target: PostgresDatabase,
    snapshot: Scratch,
}

impl Site {
    fn new(options: PostgresOptions) -> Self {
        let (source, target) = (options.start().create("db"), Postgres::start().create("db"));
        prepare(&[&source, &target], TABLES);

        let (home, snapshot) = (Home::replicating(&source, &target), Scratch::new());
        write(&source, 1);
        home.catch_up(&source, &target);

        source.server().crash();
        copy_folder(source.server().data_folder(), snapshot.path());
        source.server().start_again();
        Self { home, source, target, snapshot }
    }

    /// Extract reads `lost`, and `new` takes its place in the log.
    fn restore(&self, lost: &str, new: &str) {
        let Self { home, source, snapshot, .. } = self;
        home.ggsci("START ext1");

        let end = source.run(&format!("{lost}; select pg_current_wal_flush_lsn()"));
        let end = end.lines().last().unwrap();
        source.shows(
            &format!("select confirmed_flush_lsn >= '{end}' from pg_replication_slots"),
            "t",
        );
        stop_extract(home, source);

        source.server().crash();
        copy_folder(snapshot.path(), source.server().data_folder());
        source.server().start_again();
        source.run(&format!("{new}; {FILLER}; {FILLER}"));
    }

    fn assert_stops(&self, finding: &str) {
        write(&self.source, 9);

        for _ in 0..2 {
            start_and_abend(&self.home, "ext1");
            let info = self.home.ggsci("INFO ext1");
            assert_matches(&format!("{finding}.*restored.*reload"), &info);
        }
        assert_eq!(self.target.run("select count(*) from item where id = 9"), "0");
    }
}

#[test]
fn postgres_has_lost_a_transaction_that_was_passed_on() {
    on_sampled_versions(|options| {
        let site = Site::new(options);
        site.restore("insert into item values (2, 'lost')", "select");
        site.assert_stops("lacks the last transaction");
    });
}

#[test]
fn postgres_has_new_changes_where_extract_read_none() {
    on_sampled_versions(|options| {
        let site = Site::new(options);
        site.restore(FILLER, "insert into item values (2, 'new')");
        site.assert_stops("changes that Extract never read");
    });
}

#[test]
fn postgres_has_lost_nothing_that_is_captured() {
    on_sampled_versions(|options| {
        let site = Site::new(options);
        site.restore(FILLER, "select");

        let Site { home, source, target, .. } = &site;
        write(source, 2);
        home.ggsci("START ext1");
        home.catch_up(source, target);
        assert_same(source, target);
    });
}

/// The same GTIDs are given out again, at the same offsets of a file with the same number.
#[test]
fn a_binlog_is_written_anew_up_to_the_same_place() {
    for installation in MysqlInstallation::all() {
        let server: Mysql = MysqlOptions::of(installation).promotable().start();
        let (source, target) = (server.create("db"), Postgres::start().create("db"));
        prepare(&[&source, &target], TABLES);

        let (home, snapshot) = (Home::replicating(&source, &target), Scratch::new());
        home.catch_up(&source, &target);

        server.crash();
        copy_folder(server.data_folder(), snapshot.path());
        server.start_again();

        write(&source, 1);
        target.shows("select id from item", "1");
        let second = source.run("select unix_timestamp()");
        source.shows(&format!("select unix_timestamp() > {second}"), "1");
        home.ggsci("STOP ext1");

        server.crash();
        copy_folder(snapshot.path(), server.data_folder());
        server.start_again();
        (2..5).for_each(|id| write(&source, id));

        assert_matches("reset or restored", &start_and_abend(&home, "ext1"));
        assert_eq!(target.run("select id from item"), "1");
    }
}
