//! What InnoDB's foreign keys do without logging it must reach a target that has none.

use ogg_testkit::{Database, Engine, ExtractGroup, Home, ReplicatGroup, assert_matches, prepare};

/// A tree, a chain through a composite key, a key that is cleared, and a table without a key.
const TABLES: &str = "
    create table shop (id int primary key, owner int);
    create table shelf (shop int, id int, primary key (shop, id));
    create table item (id int primary key, shop int, shelf int);
    create table spot (id int primary key, shop int, shelf int);
    create table sale (item int, note int);";

const KEYS: &str = "
    alter table shop add foreign key (owner) references shop (id) on delete cascade;
    alter table shelf add foreign key (shop) references shop (id) on delete cascade on update cascade;
    alter table item add foreign key (shop, shelf) references shelf (shop, id) on delete cascade on update cascade;
    alter table spot add foreign key (shop, shelf) references shelf (shop, id) on delete set null on update set null;
    alter table sale add foreign key (item) references item (id) on delete set null on update cascade;";

fn random_statement(dice: &mut fastrand::Rng) -> String {
    let [a, b, c] = [8, 8, 60].map(|limit| dice.u32(..limit));

    match dice.u32(..20) {
        0..3 => format!("insert ignore into shop values ({a}, nullif({b} * ({c} < 20), 0))"),
        3..6 => format!("insert ignore into shelf select id, {a} from shop where id <> {b}"),
        6..9 => {
            format!(
                "insert ignore into item select {c} + shop, shop, id from shelf where id % 8 = {a}"
            )
        }
        9..11 => {
            format!(
                "insert ignore into spot select {c} + shop, shop, id from shelf where id % 8 = {a}"
            )
        }
        11..13 => format!("insert into sale select id, {a} from item where id % 8 = {b}"),
        13 => format!("update ignore shop set id = id + 8 where id % 8 = {a} order by id desc"),
        14 => format!("update shelf set id = id + 8 where id % 8 = {a} order by id desc"),
        15 => format!("update item set id = id + 64 where id % 8 = {a} order by id desc"),
        16 => format!("delete from shop where id % 8 = {a}"),
        17 => format!("delete from shelf where id % 8 = {a} and shop > {b}"),
        18 => format!("delete from item where id % 8 = {a}"),
        _ => format!("update sale set note = {b} where note = {a}"),
    }
}

fn contents(database: &dyn Database) -> Vec<Vec<String>> {
    let rows = |table| {
        let answer = database.run(&format!("select * from {table}"));
        let mut rows = Vec::from_iter(answer.lines().map(str::to_owned));
        rows.sort();
        rows
    };
    ["shop", "shelf", "item", "spot", "sale"].map(rows).into()
}

#[test]
fn random_cascades_reach_every_engine() {
    let server = Engine::named("mariadb").start();

    for (seed, name) in (1..).zip(["mariadb", "postgres", "sqlite"]) {
        let source = server.database(&format!("to_{name}"));
        let target = Engine::named(name).start().database("target");
        prepare(&[&*source, &*target], TABLES);
        source.run(KEYS);

        let home = Home::replicating(&*source, &*target);
        let mut dice = fastrand::Rng::with_seed(seed);

        for _ in 0..4 {
            let statements = Vec::from_iter((0..150).map(|_| random_statement(&mut dice)));
            home.ggsci("STOP REPLICAT rep1");
            source.run(&statements.join(";\n"));
            home.ggsci("START REPLICAT rep1");
            home.catch_up(&*source, &*target);

            assert_eq!(contents(&*target), contents(&*source), "on {name}");
        }
        assert!(contents(&*source).iter().all(|rows| !rows.is_empty()));
    }
}

#[test]
fn a_cascade_over_many_pages_of_rows_that_still_match_comes_to_an_end() {
    let server = Engine::named("mariadb").start();
    let (source, target) = (server.database("source"), server.database("target"));
    let tables = "
        create table land (code varchar(9) primary key);
        create table town (id int primary key, land varchar(9), key (land),
            seen timestamp default '2020-01-01' on update current_timestamp);
        insert into land values ('nz'), ('fj');
        insert into town (id, land) select seq, if(seq < 4500, 'nz', 'FJ') from seq_1_to_7000;";
    prepare(&[&*source, &*target], tables);
    source.run("alter table town add foreign key (land) references land (code) on update cascade on delete cascade");

    let home = Home::replicating(&*source, &*target);
    source.run("update land set code = 'NZ' where code = 'nz'; delete from land where code = 'fj'");
    home.catch_up(&*source, &*target);

    let query = "select count(*), sum(land = binary 'NZ'), max(seen) from town";
    assert_eq!(target.run(query), "4499|4499|2020-01-01 00:00:00");
}

#[test]
fn a_cascade_that_cannot_be_repeated_exactly_stops() {
    let server = Engine::named("mariadb").start();
    let target_server = Engine::Sqlite.start();
    let tables = "
        create table land (code varchar(9) primary key);
        create table town (id int primary key, land varchar(9));
        create table road (id int primary key, town int);
        insert into land values ('nz');
        insert into town values (1, 'nz');
        insert into road values (1, 1);";
    let keys = "
        alter table town add foreign key (land) references land (code) on delete cascade;
        alter table road add foreign key (town) references town (id) on delete cascade;";

    let all = "MAP source.*, TARGET main.*;";
    let refusals = [
        (all.to_owned(), "rows of source.town .* EXACTCASCADES"),
        (
            format!("EXACTCASCADES\nMAP other.town, TARGET main.town;\n{all}"),
            "source.town .* share a target",
        ),
        (
            format!(
                "EXACTCASCADES\nMAPEXCLUDE source.roads\nMAP source.road, TARGET main.roads, COLMAP (USEDEFAULTS, site = 'north');\n{all}"
            ),
            "source.road .* which column site tells apart",
        ),
        (
            format!("MAPEXCLUDE source.town\n{all}"),
            "source.road .* through source.town, which is not",
        ),
        (
            format!("EXACTCASCADES\nMAP source.town, TARGET main.town, WHERE (id > 0);\n{all}"),
            "source.road .* through source.town, whose statement filters",
        ),
    ];
    let (source, target) = (server.database("source"), target_server.database("target"));
    prepare(&[&*source, &*target], tables);
    source.run(keys);
    target.run("create table roads (site text not null, id int not null, town int, primary key (site, id))");

    let home = Home::start();
    ExtractGroup::of(&*source).add(&home);
    ReplicatGroup::of(&*source, &*target).add(&home);
    home.ggsci("START EXTRACT ext1");
    source.run("delete from land");

    let start_with = |maps: &str| {
        home.params("rep1", &format!("REPLICAT rep1\nTARGETDB {}\n{maps}", target.url()));
        home.try_ggsci("START REPLICAT rep1");
    };
    for (maps, refusal) in refusals {
        start_with(&maps);
        assert_matches(refusal, &home.abends("rep1"));
    }
    ReplicatGroup { name: "rep2", ..ReplicatGroup::of(&*source, &*target) }.add(&home);
    start_with(&format!("EXACTCASCADES\n{all}"));
    assert_matches("share a target with those of REPLICAT REP2", &home.abends("rep1"));

    home.ggsci(&format!("DBLOGIN SOURCEDB {}\nDELETE REPLICAT rep2", target.url()));
    start_with(&format!("EXACTCASCADES\n{all}"));
    target.shows("select count(*) from road", "0");
}
