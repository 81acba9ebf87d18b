//! The set-ups and checks that several topics share.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, thread};

use ogg_testkit::{
    Database, ExtractGroup, Home, Installation, Postgres, PostgresDatabase, PostgresOptions,
    ReplicatGroup, Sqlite, assert_matches, prepare,
};

/// The log has no key, so a row that is applied twice shows.
pub const TABLES: &str = "
    create table item (id int primary key, name text);
    create table log (note text);";

/// The names of the source's slots, or the condition of the only one.
pub const SLOTS: &str = "select slot_name from pg_replication_slots";
pub const SLOT_IS_ACTIVE: &str = "select active from pg_replication_slots";

/// A source and a target on one server, each with [`TABLES`].
pub fn pair_on(server: &Postgres) -> (PostgresDatabase, PostgresDatabase) {
    let (source, target) = (server.create("source"), server.create("target"));
    prepare(&[&source, &target], TABLES);
    (source, target)
}

pub fn pair() -> (PostgresDatabase, PostgresDatabase) {
    pair_on(&Postgres::start())
}

pub fn on_sampled_versions(test: impl Fn(PostgresOptions)) {
    let versions = Vec::from_iter(Installation::all());

    for installation in sampled(thread::current().name().unwrap_or_default(), versions) {
        println!("On PostgreSQL {}", installation.version());
        test(PostgresOptions::of(installation));
    }
}

/// For what takes too long on every version: the one that `name` and `SEED` choose. With
/// `ALL_VERSIONS` set, all of them.
pub fn sampled<T>(name: &str, mut versions: Vec<T>) -> Vec<T> {
    if versions.is_empty() || env::var_os("ALL_VERSIONS").is_some() {
        return versions;
    }
    let mut hasher = DefaultHasher::new();
    (name, env::var_os("SEED")).hash(&mut hasher);

    vec![versions.swap_remove(hasher.finish() as usize % versions.len())]
}

/// Commits a new row to both of [`TABLES`].
pub fn write(source: &dyn Database, id: i32) {
    source.run(&format!(
        "begin; insert into item values ({id}, 'item'); insert into log values ('{id}'); commit"
    ));
}

/// The command, with the options that follow the addresses.
pub fn replicate(
    name: &str,
    source: &dyn Database,
    target: &dyn Database,
    options: &str,
) -> String {
    format!("REPLICATE {name} FROM {} TO {} {options}", source.url(), target.url())
}

pub fn kill_loader(home: &Home) {
    let loaders = home.processes().into_iter().filter(|process| process.program == "loader");
    loaders.for_each(|loader| loader.kill());
}

/// Stops Extract, and waits until the server has noticed.
pub fn stop_extract(home: &Home, source: &dyn Database) {
    home.ggsci("STOP EXTRACT ext1");
    source.shows(SLOT_IS_ACTIVE, "f");
}

/// Waits until the running EXT1 has written all that was committed so far, or has abended.
pub fn fill_trail(home: &Home, source: &dyn Database) {
    source.run("insert into done values (0)");
    home.shows("INFO ALL\nSTATS EXTRACT ext1, TOTAL, TABLE *.done", "ABENDED|Total inserts +[1-9]");
}

/// Runs commands that must end with a single error, which must match each of the patterns.
#[track_caller]
pub fn refused(home: &Home, commands: &str, patterns: &[&str]) -> String {
    let said = home.ggsci_fails(commands);
    let error = assert_matches("ERROR.*", &said);

    assert_eq!(said.lines().filter(|line| line.starts_with("ERROR")).count(), 1, "{said}");
    for pattern in patterns {
        assert_matches(pattern, error);
    }
    error.to_owned()
}

/// Starts a group that must abend, at once or soon after, and gives the errors.
#[track_caller]
pub fn start_and_abend(home: &Home, group: &str) -> String {
    home.try_ggsci(&format!("START {group}"));
    home.abends(group)
}

/// The files of the home that hold the text, as paths in the home.
pub fn files_holding(home: &Home, text: &str) -> Vec<String> {
    fn search(home: &Home, folder: &Path, text: &str, found: &mut Vec<String>) {
        for entry in fs::read_dir(folder).unwrap().flatten() {
            let path = entry.path();
            let name = path.strip_prefix(home.path()).unwrap().to_str().unwrap();

            if path.is_dir() {
                search(home, &path, text, found);
            } else if home.read(name).contains(text) {
                found.push(name.to_owned());
            }
        }
    }

    let mut found = Vec::new();
    search(home, home.path(), text, &mut found);
    found.sort();
    found
}

/// The same in every run, unless `SEED` gives another.
pub fn seed() -> u64 {
    let seed = std::env::var("SEED").map_or(1, |text| text.parse().expect("SEED to be a number"));
    println!("SEED={seed}");
    seed
}

/// EXT1 and REP1, started. `tables` follows EXT1's trail, and `maps` REP1's login.
pub fn start_with(source: &dyn Database, target: &dyn Database, tables: &str, maps: &str) -> Home {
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

/// Two SQLite databases, each after this SQL.
pub fn sqlite_pair(sql: &str) -> (Sqlite, Sqlite) {
    let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
    prepare(&[&source, &target], sql);
    (source, target)
}

/// For [`start_with`] on SQLite.
pub const EVERY_TABLE: &str = "TABLE main.*;";
pub const EVERY_MAP: &str = "MAP main.*, TARGET main.*;";
