//! REPERROR and HANDLECOLLISIONS, against a model that applies each change by itself.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use ogg_testkit::{
    Database, Engine, ExtractGroup, Home, Postgres, ReplicatGroup, assert_matches, catch_up,
    prepare,
};

use crate::fixtures::{pair, seed, start_and_abend, write};

const KEYS: i32 = 300;

/// Each takes the one source table. The strict ones refuse a negative `n` and a `tag` twice.
const TARGETS: [(&str, &str); 5] = [
    (
        "strict_excepted",
        "REPERROR (DEFAULT, EXCEPTION), MAPEXCEPTION (TARGET $T.refused, INSERTALLRECORDS, \
                         COLMAP (USEDEFAULTS, error_type = @GETENV ('LASTERR', 'ERRTYPE')))",
    ),
    ("strict_collided", "HANDLECOLLISIONS, REPERROR (DEFAULT, IGNORE)"),
    ("lax_discarded", "REPERROR (1403, DISCARD), REPERROR (-1, DISCARD)"),
    ("lax_collided", "HANDLECOLLISIONS"),
    ("lax_ignored", "REPERROR (100, IGNORE), REPERROR (1062, IGNORE)"),
];

#[derive(Clone, Copy)]
struct Values {
    n: i32,
    tag: i32,
}

/// An insert has no old key, and a delete no new row.
#[derive(Clone, Copy)]
struct Change {
    old: Option<i32>,
    new: Option<(i32, Values)>,
}

#[derive(Clone, Default)]
struct Model {
    rows: BTreeMap<i32, Values>,
    is_strict: bool,
}

impl Model {
    fn apply(&mut self, Change { old, new }: Change) -> bool {
        let clashes = |(id, values): (i32, Values)| {
            let mut others = self.rows.iter().filter(|(other, _)| Some(**other) != old);
            (self.is_strict && values.n < 0)
                || others
                    .any(|(other, it)| *other == id || (self.is_strict && it.tag == values.tag))
        };
        if old.is_some_and(|old| !self.rows.contains_key(&old)) || new.is_some_and(clashes) {
            return false;
        }
        old.and_then(|old| self.rows.remove(&old));
        self.rows.extend(new);
        true
    }

    /// Whatever has the old key or the new one makes way for the new row.
    fn collide(&mut self, change: Change) {
        let mut emptied = self.clone();
        emptied
            .rows
            .retain(|id, _| Some(*id) != change.old && Some(*id) != change.new.map(|it| it.0));

        if emptied.apply(Change { old: None, ..change }) {
            *self = emptied;
        }
    }

    fn shown(&self) -> String {
        Vec::from_iter(self.rows.iter().map(|(id, it)| format!("{id}|{}|{}", it.n, it.tag)))
            .join("\n")
    }

    fn filling(&self, table: &str) -> String {
        let rows = self.shown().replace('|', ", ").replace('\n', "), (");
        format!("insert into {table} values ({rows});")
    }
}

fn random_change(source: &Model, dice: &mut Rng) -> (Change, String) {
    // A few rows change again and again, so that there is something to fold.
    let keys = if dice.bool() { KEYS } else { 5 };
    let (id, other) = (dice.i32(0..keys), dice.i32(0..KEYS));
    let values @ Values { n, tag } = Values { n: dice.i32(-1..60), tag: dice.i32(0..10 * KEYS) };
    let update = |to| {
        let sql = format!("update item set id = {to}, n = {n}, tag = {tag} where id = {id};");
        (Change { old: Some(id), new: Some((to, values)) }, sql)
    };

    match dice.u8(..10) {
        _ if !source.rows.contains_key(&id) => (
            Change { old: None, new: Some((id, values)) },
            format!("insert into item values ({id}, {n}, {tag});"),
        ),
        0 | 1 => {
            (Change { old: Some(id), new: None }, format!("delete from item where id = {id};"))
        }
        2 if !source.rows.contains_key(&other) => update(other),
        _ => update(id),
    }
}

#[test]
fn on_postgres() {
    follow_the_model("postgres");
}

#[test]
fn on_sqlite() {
    follow_the_model("sqlite");
}

#[test]
fn on_mariadb() {
    follow_the_model("mariadb");
}

#[test]
fn sifting_keeps_what_order_decides_on_postgres() {
    sift_in_order("postgres", "");
}

#[test]
fn sifting_keeps_what_order_decides_on_sqlite() {
    sift_in_order("sqlite", "collate nocase");
}

#[test]
fn sifting_keeps_what_order_decides_on_mariadb() {
    sift_in_order("mariadb", "collate utf8mb4_general_ci");
}

/// Two keys of `word`, or of `place`, are one key to the target, and `stock` refuses a passing value.
fn sift_in_order(engine: &str, ignoring_case: &str) {
    let server = Engine::named(engine).start();
    let [source, target] = ["source", "target"].map(|name| server.database(name));
    let (source, target) = (&*source, &*target);

    for (side, key, check) in [(source, "id, site", ""), (target, "id", "check (n >= 0)")] {
        prepare(
            &[side],
            &format!(
                "create table word (id varchar(9) {ignoring_case} not null primary key);
                 create table place (id int not null, site int not null, n int, primary key ({key}));
                 create table stock (id int not null primary key, n int {check});
                 insert into word values ('a'); insert into place values (1, 1, 0);
                 insert into stock values (1, 0);"
            ),
        );
    }
    source.run("insert into place values (1, 2, 0)");
    target.run("insert into word values ('100'); insert into place values (100, 0, 0)");

    let home = Home::start();
    let usual = ReplicatGroup::of(source, target);
    ExtractGroup::of(source).add(&home);
    ReplicatGroup { maps: format!("REPERROR (DEFAULT, DISCARD)\n{}", usual.maps), ..usual }
        .add(&home);

    let many = |row: fn(u32) -> String| Vec::from_iter((100..400).map(row)).join(", ");
    source.run(&format!(
        "begin;
         insert into word values {}; delete from word where id = 'a'; insert into word values ('A');
         insert into place values {}; delete from place where id = 1; insert into place values (1, 2, 7);
         update stock set n = -1; update stock set n = 1;
         commit;",
        many(|id| format!("('{id}')")),
        many(|id| format!("({id}, 0, 0)")),
    ));
    home.ggsci("START ER *");
    home.catch_up(source, target);

    assert_eq!(target.run("select max(id), count(*) from word"), "A|301");
    assert_eq!(target.run("select site, n from place where id = 1"), "2|7");
    home.shows("STATS REPLICAT rep1, TOTAL, TABLE *.stock", r"discards +1\.00");
}

fn follow_the_model(engine: &str) {
    let server = Postgres::start();
    let source = server.create("source");
    let target = match engine {
        "postgres" => Box::new(server.create("target")),
        _ => Engine::named(engine).start().database("target"),
    };
    let (source, target, mut dice) = (&source, &*target, Rng::with_seed(seed()));

    let mut populated = |is_strict| {
        let ids = (0..KEYS).filter(|_| dice.u8(..10) < 8);
        Model { rows: ids.map(|id| (id, Values { n: 0, tag: id })).collect(), is_strict }
    };
    let mut original = populated(false);
    let mut models = TARGETS.map(|(name, _)| populated(name.starts_with("strict")));

    prepare(&[source], "create table item (id int primary key, n int, tag int);");
    prepare(&[target], "create table refused (id int, n int, tag int, error_type text);");
    source.run(&original.filling("item"));

    let mut maps = "MAP public.done, TARGET $T.done;\n".to_owned();
    for ((name, clauses), model) in TARGETS.iter().zip(&models) {
        let constraints = if model.is_strict { ", check (n >= 0), unique (tag)" } else { "" };
        target.run(&format!(
            "create table {name} (id int primary key, n int, tag int {constraints});"
        ));
        target.run(&model.filling(name));
        maps += &format!("MAP public.item, TARGET $T.{name}, {clauses};\n");
    }
    let home = Home::empty().with_manager("AUTORESTART ER *, RETRIES 100, WAITSECONDS 0");
    let maps = format!("DISCARDFILE all.dsc, APPEND\n{}", maps.replace("$T", target.schema()));
    ExtractGroup::of(source).add(&home);
    ReplicatGroup { maps, ..ReplicatGroup::of(source, target) }.add(&home);
    home.ggsci("START ER *");

    let (mut excepted, mut discarded) = (Vec::new(), 0);
    for _ in 0..6 {
        let mut script = String::new();

        for _ in 0..400 {
            let (change, sql) = random_change(&original, &mut dice);
            assert!(original.apply(change));
            script += &sql;

            for ((name, _), model) in TARGETS.iter().zip(&mut models) {
                match name.split_once('_').unwrap().1 {
                    "collided" => model.collide(change),
                    _ if model.apply(change) => {}
                    "excepted" => excepted.extend(change.new.map(|it| it.0).or(change.old)),
                    "discarded" => discarded += 1,
                    _ => {}
                }
            }
        }
        catch_up(source, target);
        source.run(&format!("begin; {script} commit;"));

        // The kill meets that transaction somewhere on its way, or soon after its commit.
        thread::sleep(Duration::from_millis(dice.u64(..120)));
        home.process("replicat").kill();
    }
    catch_up(source, target);

    for ((name, _), model) in TARGETS.iter().zip(&models) {
        assert_eq!(
            target.run(&format!("select * from {name} order by id")),
            model.shown(),
            "{name}"
        );
    }
    excepted.sort_unstable();
    let excepted = Vec::from_iter(excepted.iter().map(|id| format!("{id}|DB"))).join("\n");
    assert_eq!(target.run("select id, error_type from refused order by id"), excepted);

    assert!(discarded > 20, "only {discarded} changes were to be discarded");
    assert!(home.read("all.dsc").matches(".lax_discarded").count() >= discarded);
}

fn replicating(source: &dyn Database, target: &dyn Database, rules: &str) -> Home {
    let home = Home::start();
    let maps = format!("{rules}\nMAP public.*, TARGET public.*;");

    ExtractGroup::of(source).add(&home);
    ReplicatGroup { maps, ..ReplicatGroup::of(source, target) }.add(&home);
    home.ggsci("START ER *");
    home
}

#[test]
fn a_discarded_row_is_shown_whole_counted_and_reported() {
    let (source, target) = pair();
    target.run(
        "alter table item add check (length(name) < 50); insert into item values (3, 'there')",
    );
    let rules =
        "DISCARDFILE rows.dsc, MAXBYTES 9000\nREPERROR 23514, DISCARD\nREPERROR (-1, IGNORE)";
    let home = replicating(&source, &target, rules);

    source.run(
        "insert into item values (1, 'a'), (2, repeat('x', 5000) || E'\\n'), (3, 'c'), (4, 'd')",
    );
    home.catch_up(&source, &target);
    assert_eq!(target.run("select * from item order by id"), "1|a\n3|there\n4|d");

    let discards = home.read("rows.dsc");
    assert!(
        discards.contains(&format!("id = 2\nname = '{}\\n'\n", "x".repeat(5000))),
        "{discards}"
    );
    assert_eq!(discards.matches("Problem replicating").count(), 1);
    home.shows(
        "STATS REPLICAT rep1, TOTAL, TABLE public.item",
        r"inserts +4\.00.*discards +1\.00\s+Total ignores +1\.00",
    );
    home.logs("WARNING.*Discarded 1 change.* public.item.*rows.dsc");

    source.run("insert into item values (5, 'e'), (6, repeat('y', 5000))");
    assert_matches("rows.dsc.*limit of 9000 bytes", &home.abends("rep1"));
    assert_eq!(target.run("select count(*) from item"), "3");
}

#[test]
fn collisions_are_handled_while_that_is_sent() {
    let (source, target) = pair();
    target.run("insert into item values (1, 'loaded'), (2, 'loaded')");
    let home = replicating(&source, &target, "");

    home.ggsci("SEND REPLICAT rep1, HANDLECOLLISIONS public.it*");
    write(&source, 1);
    home.catch_up(&source, &target);
    assert_eq!(target.run("select name from item order by id"), "item\nloaded");
    home.shows("STATS REPLICAT rep1, TOTAL, TABLE public.item", r"collisions +1\.00");

    home.ggsci("SEND REPLICAT rep1, NOHANDLECOLLISIONS");
    write(&source, 2);
    assert_matches("id = 2.*duplicate key", &home.abends("rep1"));
}

#[test]
fn a_transaction_is_retried_until_its_row_is_there_or_the_tries_run_out() {
    let (source, target) = pair();
    source.run("insert into item values (1, 'a'), (2, 'b')");
    let home =
        replicating(&source, &target, "REPERROR (1403, TRANSABORT, MAXRETRIES 3000, DELAYCSECS 2)");

    source.run("update item set name = 'new' where id = 1");
    home.logs("will be tried again");
    target.run("insert into item values (1, 'a')");
    target.shows("select name from item", "new");
    home.ggsci("STOP REPLICAT rep1");

    let rules =
        "RETRYDELAY 0\nREPERROR (DEFAULT, RETRYOP MAXRETRIES 2)\nMAP public.*, TARGET public.*;";
    home.params("rep1", &format!("REPLICAT rep1\nTARGETDB {}\n{rules}", target.url()));
    source.run("delete from item where id = 2");
    assert_matches("id = 2 found no such row", &start_and_abend(&home, "rep1"));
    assert_eq!(home.read("dirrpt/REP1.rpt").matches("will be tried again").count(), 2);
}

#[test]
fn a_default_rule_does_not_discard_what_the_server_refuses_of_every_row() {
    let (source, target) = pair();
    target.run(
        "create function full_disk() returns trigger language plpgsql as
             $$ begin raise 'no space left' using errcode = 'disk_full'; end $$;
         create trigger full_disk before insert on item for each row execute function full_disk();
         alter table item enable always trigger full_disk",
    );
    let home = replicating(&source, &target, "REPERROR (DEFAULT, DISCARD)");

    write(&source, 1);
    assert_matches("no space left", &home.abends("rep1"));
    assert_eq!(target.run("select count(*) from log"), "0");
}
