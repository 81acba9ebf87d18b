//! Random values of every type go from each engine to each other one and back, by load and by stream.
//!
//! Only the first engine's own client judges the result. An ordinary value must come back exactly. One
//! that not every engine can hold must come back exactly, or stop both a load and a Replicat by name.

use std::collections::BTreeSet;

use fastrand::Rng;
use ogg_testkit::{
    Database, Engine, Home, Server, assert_matches, assert_same_tables, prepare, wait_for,
};

use crate::fixtures::{replicate, sampled, seed};

const ROWS: usize = 40;

/// The first ids of the awkward values that go each way.
const LOADED: usize = 4000;
const STREAMED: usize = 5000;

/// A column's type, the maker of an ordinary value's SQL, and awkward values.
type Kind = (&'static str, fn(&mut Rng) -> String, &'static [&'static str]);

const POSTGRES: &[Kind] = &[
    ("boolean", |rng| rng.bool().to_string(), &[]),
    ("smallint", |rng| integer(rng, 16, true), &[]),
    ("bigint", |rng| integer(rng, 64, true), &[]),
    ("numeric(40, 20)", |rng| decimal(rng, 20, 20), &["'NaN'"]),
    ("real", |rng| format!("'{:e}'", single(rng)), &["'NaN'", "'-Infinity'", "'1e-45'"]),
    ("float8", |rng| format!("'{:e}'", double(rng)), &["'Infinity'", "'5e-324'"]),
    ("text", |rng| quoted(&text(rng)), &[]),
    ("char(12)", |rng| quoted(&text(rng)), &[]),
    ("bytea", |rng| format!(r"'\x{}'", hex(rng, 0)), &[]),
    (
        "date",
        |rng| quoted(&date(rng, 1..=9999)),
        &["'infinity'", "'0044-03-15 BC'", "'12345-01-01'"],
    ),
    ("time", |rng| quoted(&clock(rng, 23)), &["'24:00'"]),
    ("timestamp", |rng| moment(rng, 1..=9999), &["'-infinity'"]),
    ("timestamptz", |rng| moment(rng, 2..=9998), &["'0001-01-01 00:00+14'"]),
    ("interval", |rng| format!("'{} days {}'", rng.i16(..), clock(rng, 99)), &[]),
    ("uuid", |rng| format!("'{:032x}'", rng.u128(..)), &[]),
    ("json", json, &[r#"'{"a": 1, "a": 0.12345678901234567890}'"#]),
    ("jsonb", json, &[]),
    ("int[]", |rng| format!("'{{{},NULL}}'", rng.i32(..)), &[]),
];

const MYSQL: &[Kind] = &[
    ("tinyint", |rng| integer(rng, 8, true), &[]),
    ("year", |rng| rng.u16(1901..=2155).to_string(), &["0"]),
    ("smallint unsigned", |rng| integer(rng, 16, false), &[]),
    ("mediumint", |rng| integer(rng, 24, true), &[]),
    ("int unsigned zerofill", |rng| integer(rng, 32, false), &[]),
    ("bigint", |rng| integer(rng, 64, true), &[]),
    ("bigint unsigned", |rng| integer(rng, 64, false), &[]),
    ("bit(64)", |rng| integer(rng, 64, false), &[]),
    ("decimal(65, 30)", |rng| decimal(rng, 35, 30), &[]),
    ("decimal(5, 2) zerofill", |rng| decimal(rng, 3, 2).replace('-', ""), &[]),
    ("float", |rng| format!("{:e}", f64::from(single(rng))), &[]),
    ("double", |rng| format!("{:e}", double(rng)), &[]),
    ("char(12)", |rng| quoted(&text(rng)), &[]),
    ("varchar(12) charset utf16", |rng| quoted(&text(rng)), &[]),
    ("varchar(12) charset latin1", |rng| format!("x'{}'", hex(rng, 0).replace("00", "80")), &[]),
    ("text", |rng| quoted(&text(rng)), &["x'610062'"]),
    ("binary(12)", |rng| format!("x'{}'", hex(rng, 0)), &[]),
    ("blob", |rng| format!("x'{}'", hex(rng, 0)), &[]),
    ("enum('a', 'it''s', '1')", |rng| rng.u8(1..=3).to_string(), &["0"]),
    ("set('p', 'q', 'r')", |rng| rng.u8(0..8).to_string(), &[]),
    ("date", |rng| quoted(&date(rng, 1..=9999)), &["'0000-00-00'", "'2026-00-15'", "'2026-02-30'"]),
    ("time(6)", |rng| format!("'{}{}'", if rng.bool() { "-" } else { "" }, clock(rng, 837)), &[]),
    ("datetime(6)", |rng| moment(rng, 1..=9999), &["'0000-00-00'"]),
    ("timestamp(6) null", |rng| moment(rng, 1971..=2037), &["'0000-00-00'"]),
    ("json", json, &[]),
    ("point", |rng| format!("point({:e}, 1)", double(rng)), &[]),
];

const MARIADB_ONLY: &[Kind] = &[
    ("uuid", |rng| format!("'{:012x}41238{:015x}'", rng.u64(..1 << 48), rng.u64(..1 << 60)), &[]),
    ("inet6", |rng| format!("x'{:032x}'", rng.u128(..)), &[]),
];

const SQLITE: &[Kind] = &[
    ("integer", |rng| integer(rng, 64, true), &["'word'", "1.5"]),
    ("real", |rng| format!("{:e}", double(rng)), &["9e999"]),
    ("text", |rng| quoted(&text(rng)), &["'a' || char(0)", "cast(x'ff' as text)"]),
    ("blob", |rng| format!("x'{}'", hex(rng, 1)), &["x''"]),
];

#[test]
fn from_postgres() {
    let mysql = Engine::versions("mariadb").into_iter().skip(1).last();
    travel(&Engine::named("postgres"), every_engine().chain(mysql));
}

#[test]
fn from_sqlite() {
    travel(&Engine::Sqlite, every_engine());
}

#[test]
fn from_mariadb_and_mysql() {
    let mut versions = Engine::versions("mariadb");
    let mysql = sampled("round trips", versions.split_off(1));

    for home in versions.into_iter().chain(mysql) {
        let itself = Some(home.clone()).filter(|it| *it != Engine::named("mariadb"));
        travel(&home, every_engine().chain(itself));
    }
}

#[test]
fn values_that_do_not_fit_are_named_before_anything_is_made() {
    let [postgres, mariadb, sqlite] =
        ["postgres", "mariadb", "sqlite"].map(|it| Engine::named(it).start());
    let cases = [
        (
            postgres.database("source"),
            mariadb.database("target"),
            "create table v (id int primary key, a numeric, b float8, c date, d numeric);
             insert into v values (1, 1e-31, 0, null, 1e-30), (2, 0, 'NaN', null, 9e34), (3, 0, 0, 'infinity', 0)",
            "3 problems.*a of .*digits .*id = 1.*b of .*NaN .*id = 2.*c of .*year .*id = 3",
        ),
        (
            sqlite.database("source"),
            postgres.database("target"),
            "create table v (id integer primary key, a text, b blob); insert into v values (1, 'a', x'00'), (2, 'a' || char(0), null)",
            "1 problem.*a of .*NUL .*id = 2",
        ),
    ];

    for (source, target, rows, problems) in &cases {
        let (source, target, home) = (&**source, &**target, Home::empty());
        source.run(rows);

        assert_matches(
            &format!("{problems}.*BADVALUES"),
            &home.ggsci_fails(&replicate("odd", source, target, "")),
        );
        assert!(target.tables().is_empty());
        home.ggsci(&replicate("odd", source, target, "BADVALUES NULL\nVERIFY odd"));
    }
}

fn every_engine() -> impl Iterator<Item = Engine> {
    ["postgres", "mariadb", "sqlite"].into_iter().map(Engine::named)
}

fn travel(home: &Engine, others: impl Iterator<Item = Engine>) {
    let (server, mut rng) = (home.start(), Rng::with_seed(seed()));

    for (number, other) in others.enumerate() {
        println!("From {home} to {other} and back");
        let abroad = (other != *home).then(|| other.start());
        let between = abroad.as_deref().unwrap_or(&*server).database(&format!("between{number}"));

        Trip::from(home).run(&*server, number, &*between, &mut rng);
    }
}

struct Trip {
    kinds: Vec<Kind>,
    /// What comes before statements.
    settings: &'static str,
}

impl Trip {
    fn from(engine: &Engine) -> Self {
        let lax =
            "set sql_mode = 'NO_BACKSLASH_ESCAPES,ALLOW_INVALID_DATES', time_zone = '+05:30';";

        let (kinds, settings) = match engine {
            Engine::Postgres(_) => (POSTGRES.to_vec(), "set time zone 'Asia/Kolkata';"),
            Engine::Mysql(it) if it.is_mariadb() => ([MYSQL, MARIADB_ONLY].concat(), lax),
            Engine::Mysql(_) => (MYSQL.to_vec(), lax),
            Engine::Sqlite => (SQLITE.to_vec(), ""),
        };
        Self { kinds, settings }
    }

    fn run(&self, server: &dyn Server, number: usize, between: &dyn Database, rng: &mut Rng) {
        let [start, end] = ["start", "end"].map(|name| server.database(&format!("{name}{number}")));
        let (start, end) = (&*start, &*end);

        let columns = self.kinds.iter().enumerate().map(|(at, kind)| format!(", c{at} {}", kind.0));
        prepare(
            &[start, end],
            &format!("create table v (id int not null primary key{});", String::from_iter(columns)),
        );
        start.run(&self.rows(0, rng));

        let awkward = self.kinds.iter().enumerate();
        let awkward =
            Vec::from_iter(awkward.flat_map(|(at, kind)| kind.2.iter().map(move |it| (at, it))));
        let insert = |id, (at, value)| {
            format!("{} insert into v (id, c{at}) values ({id}, {value});", self.settings)
        };
        start.run(&String::from_iter(awkward.iter().zip(LOADED..).map(|(it, id)| insert(id, *it))));

        // Each row that a load stops at is taken out, and the load is given again.
        let (home, mut unloaded) = (Home::empty(), BTreeSet::new());

        for (name, from, to) in [("there", start, between), ("back", between, end)] {
            while let said = home.try_ggsci(&replicate(name, from, to, ""))
                && !said.succeeded()
            {
                let id: usize = assert_matches(r"id = (4\d{3})\b", &said.text).parse().unwrap();
                assert_matches(&format!(r"\bc{}\b", awkward[id - LOADED].0), &said.text);
                assert!(unloaded.insert(id - LOADED), "{}", said.text);

                start.run(&format!("delete from v where id = {id}"));
                if name == "back" {
                    home.ggsci("WAIT there");
                }
            }
        }

        start.run(&self.rows(ROWS, rng));
        start.run("update v set id = id + 1000 where id % 3 = 0 and id < 1000");
        home.catch_up(start, end);
        assert_same_tables(start, end, &["v"]);
        home.ggsci("VERIFY there\nVERIFY back");

        let mut refused = vec!["-1".to_owned()];

        for (number, &(at, value)) in awkward.iter().enumerate() {
            let id = STREAMED + number;
            start.run(&insert(id, (at, value)));
            let is_refused = is_refused(&home, end, id, at);

            assert_eq!(is_refused, unloaded.contains(&number), "load and stream differ on {value}");
            refused.extend(is_refused.then(|| id.to_string()));
        }
        home.catch_up(start, end);
        home.ggsci("STOP ER *");

        start.run(&format!("delete from v where id in ({})", refused.join(", ")));
        assert_same_tables(start, end, &["v"]);
    }

    fn rows(&self, first: usize, rng: &mut Rng) -> String {
        let row = |id| {
            let cells = self
                .kinds
                .iter()
                .map(|kind| if rng.u8(..8) == 0 { "null".to_owned() } else { kind.1(rng) });
            format!("({id}, {})", Vec::from_iter(cells).join(", "))
        };
        format!(
            "{} insert into v values {};",
            self.settings,
            Vec::from_iter((first..first + ROWS).map(row)).join(",\n")
        )
    }
}

/// Waits until the row has come back, or has stopped a Replicat, which then skips it.
fn is_refused(home: &Home, end: &dyn Database, id: usize, column: usize) -> bool {
    let mut session = end.session();
    let is_named = || home.errors().contains(&format!("id = {id}"));
    let has_arrived = format!("select count(*) from v where id = {id}");
    wait_for("the row or a stop", || is_named() || session.run(&has_arrived) == "1");

    if is_named() {
        assert_matches(&format!(r"id = {id}(?-s:.*)(?i:column) .?c{column}\b"), &home.errors());
        let groups = home.shows("INFO ALL", "ABENDED");
        let group = assert_matches(r"REPLICAT +ABENDED +(\w+)", &groups);
        home.ggsci(&format!("START REPLICAT {group}, SKIPTRANSACTION"));
    }
    is_named()
}

fn integer(rng: &mut Rng, bits: u32, signed: bool) -> String {
    let least = if signed { -(1_i128 << (bits - 1)) } else { 0 };
    let most = least + (1 << bits) - 1;
    let choices =
        [least, most, 0, rng.i128(least..=most), rng.i128(least..=most) >> rng.u32(..bits)];

    choices[rng.usize(..choices.len())].to_string()
}

fn decimal(rng: &mut Rng, whole: usize, scale: usize) -> String {
    let mut digits = |most| String::from_iter((0..rng.usize(1..=most)).map(|_| rng.digit(10)));
    let number = format!("{}.{}", digits(whole), digits(scale));

    if rng.bool() { format!("-{number}") } else { number }
}

fn single(rng: &mut Rng) -> f32 {
    Some(f32::from_bits(rng.u32(..))).filter(|it| it.is_normal()).unwrap_or(0.1)
}

fn double(rng: &mut Rng) -> f64 {
    Some(f64::from_bits(rng.u64(..))).filter(|it| it.is_normal() && rng.bool()).unwrap_or(rng.f64())
}

fn text(rng: &mut Rng) -> String {
    let characters = Vec::from_iter("aA0 '\"\\\t\n,%é€漢😀".chars());
    String::from_iter((0..rng.usize(..=12)).map(|_| characters[rng.usize(..characters.len())]))
}

fn json(rng: &mut Rng) -> String {
    quoted(&serde_json::json!({ "k": [text(rng), rng.i64(..), rng.bool(), null, 0.5] }).to_string())
}

fn hex(rng: &mut Rng, least_bytes: usize) -> String {
    String::from_iter((0..rng.usize(least_bytes..=12)).map(|_| format!("{:02x}", rng.u8(..))))
}

fn date(rng: &mut Rng, years: std::ops::RangeInclusive<u16>) -> String {
    format!("{:04}-{:02}-{:02}", rng.u16(years), rng.u8(1..=12), rng.u8(1..=28))
}

fn clock(rng: &mut Rng, hours_max: u16) -> String {
    let micros = rng.u32(..1_000_000) / 10_u32.pow(rng.u32(..=6));
    format!("{:02}:{:02}:{:02}.{micros}", rng.u16(..=hours_max), rng.u8(..60), rng.u8(..60))
}

fn moment(rng: &mut Rng, years: std::ops::RangeInclusive<u16>) -> String {
    format!("'{} {}'", date(rng, years), clock(rng, 23))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
