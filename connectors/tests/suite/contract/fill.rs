//! Filling a target, with its ledger and its stages.

use ogg_connectors::{Chunk, Durability, Fault, Route};
use ogg_core::row::{Image, ImageBuffer};

use crate::rig::{self, everywhere, login, name, numbers, reader};

#[test]
fn a_chunk_commits_with_its_entry_and_only_once() {
    for database in everywhere("ledger") {
        let database = &*database;
        database.run(
            "create table item (id int); create table twin (id int); insert into item values (1)",
        );
        let (mut reader, mut fill) =
            (reader(&login(database)), ogg_connectors::fill(&login(database)).unwrap());
        fill.ledger().unwrap().create().unwrap();

        let outcomes = [false, true, true].map(|commits| {
            let table = reader.describe(&name(database, "item")).unwrap().unwrap();
            let route = rig::route(
                0,
                &table,
                fill.describe(&name(database, "twin")).unwrap().unwrap(),
                true,
            );

            fill.begin().unwrap();
            reader.read(&table, &Chunk::WHOLE, &mut |rows| fill.insert(&route, rows)).unwrap();
            let noted = fill.ledger().unwrap().add("shop", "chunk 1", "1 row");

            match noted.is_ok() && commits {
                true => fill.commit(Durability::Durable).unwrap(),
                false => fill.rollback().unwrap(),
            }
            (noted.err().map(|error| error.fault), database.run("select count(*) from twin"))
        });

        assert_eq!(
            outcomes,
            [(None, "0".into()), (None, "1".into()), (Some(Fault::Duplicate), "1".into())]
        );
        assert_eq!(fill.ledger().unwrap().entries("shop").unwrap()["chunk 1"], "1 row");
        let listed = ogg_connectors::admin(&login(database)).unwrap().tables().unwrap();
        assert_eq!(listed.iter().filter(|it| it.name.schema == database.schema()).count(), 2);
    }
}

#[test]
fn rows_are_deleted_by_key_with_or_without_an_index() {
    for database in everywhere("purged") {
        let database = &*database;
        database.run(
            "create table item (id int not null primary key, note text); insert into item values (1, 'a'), (2, 'b');
             create table keyed (id int not null primary key, note text); insert into keyed values (1, 'x'), (3, 'y');
             create table bare (id int, note text); insert into bare values (1, 'x'), (1, 'z'), (3, 'y')",
        );
        let mut reader = reader(&login(database));
        let table = reader.describe(&name(database, "item")).unwrap().unwrap();
        let (mut images, mut spans) = (ImageBuffer::default(), Vec::new());
        let mut keep = |rows: &[Image<'_>]| {
            spans.extend(rows.iter().map(|&row| images.copy(row)));
            Ok(())
        };
        reader.read(&table, &Chunk::WHOLE, &mut keep).unwrap();

        let keys: Vec<_> = spans.iter().map(|&span| images.get(span)).collect();
        let mut fill = ogg_connectors::fill(&login(database)).unwrap();

        for (target, count) in [("keyed", 1), ("bare", 2)] {
            let route = rig::route(
                count,
                &table,
                fill.describe(&name(database, target)).unwrap().unwrap(),
                true,
            );

            fill.begin().unwrap();
            let (some, rest) = keys.split_at(keys.len() / 2);
            let counts = [(some, true), (rest, false)]
                .map(|(keys, more)| fill.delete(&route, keys, more).unwrap());
            assert_eq!(counts.iter().sum::<u64>(), u64::from(count));
            fill.commit(Durability::Visible).unwrap();
            assert_eq!(database.run(&format!("select * from {target}")), "3|y");
        }
    }
}

#[test]
fn a_swap_replaces_the_rows_and_sets_nothing_off() {
    for database in everywhere("swapped") {
        let database = &*database;
        database.run(&format!(
            "create table item (id integer primary key, note text);
             create table twin (id integer primary key, note text, own varchar(9) default 'mine');
             create table line (twin int, foreign key (twin) references twin (id) on delete cascade);
             create view counted as select count(*) as n, min(own) as own from twin;
             insert into twin values (1, 'old', 'old'), (0, 'old', 'old'); insert into line values (1);
             insert into item {} select i, 'new' from n",
            numbers(2000)
        ));
        let (mut reader, mut fill) =
            (reader(&login(database)), ogg_connectors::fill(&login(database)).unwrap());
        let table = reader.describe(&name(database, "item")).unwrap().unwrap();
        let twin = fill.describe(&name(database, "twin")).unwrap().unwrap();
        let stage = fill.stage(&twin).unwrap();

        rig::copy(&mut *reader, &table, &mut *fill, &rig::route(0, &table, stage.clone(), true));
        fill.begin().unwrap();
        fill.empty_gently(&[&twin]).unwrap();
        fill.take_staged_rows(&twin).unwrap();
        assert_eq!(database.run("select * from counted"), "2|old");
        fill.commit(Durability::Durable).unwrap();
        assert_eq!(database.run("select * from counted, line"), "2000|mine|1");

        fill.begin().unwrap();
        fill.empty(&[&twin, &stage]).unwrap();
        fill.commit(Durability::Durable).unwrap();
        fill.drop_stage(&twin.name).unwrap();

        let has_rows =
            [&twin.name, &stage.name, &name(database, "line")].map(|it| fill.has_rows(it).unwrap());
        assert_eq!(has_rows, [false, false, true]);
    }
}

#[test]
fn many_rows_are_deleted_by_their_very_values() {
    for database in everywhere("swept") {
        let database = &*database;
        let (columns, values) = match rig::choose(database, [false, true, false]) {
            true => (
                ", a float, b point, c json, d bit(9), e timestamp(3) null, f enum('x'), g binary(3), h char(3) charset latin1",
                ", 1 + i % 20 / 4194304, point(1, 2), '{\"k\": 1}', 257, '2026-01-01', 'x', 'a', 'é'",
            ),
            false => ("", ""),
        };
        let rows = |table, count, note| {
            format!("insert into {table} {} select i % 20, {note}{values} from n;", numbers(count))
        };
        database.run(&format!(
            "create table sought (id int, note text{columns}); create table bare (id int, note text{columns}); {} {} {} {} {}",
            rows("sought", 30, "'a'"),
            rows("bare", 60, "'a'"),
            rows("bare", 20, "'A'"),
            rows("bare", 20, "'a '"),
            rows("bare", 20, "null"),
        ));
        let mut reader = reader(&login(database));
        let table = reader.describe(&name(database, "sought")).unwrap().unwrap();

        let mut fill = ogg_connectors::fill(&login(database)).unwrap();
        let route =
            rig::route(0, &table, fill.describe(&name(database, "bare")).unwrap().unwrap(), true);

        let route = Route { matched: (0..route.columns.len()).collect(), ..route };

        let mut delete = |rows: &[Image<'_>]| {
            fill.begin()?;
            fill.delete_one_each(&route, rows)?;
            fill.commit(Durability::Visible)?;
            assert_eq!(database.run("select count(*) from bare"), "90");

            fill.begin()?;
            let again = fill.delete_one_each(&route, rows).and_then(|()| fill.ledger().map(drop));
            assert_eq!(again.unwrap_err().fault, Fault::RowMissing);
            fill.rollback()?;

            fill.begin()?;
            assert_eq!(
                fill.delete(&route, &rows[..15], true)?
                    + fill.delete(&route, &rows[15..], false)?,
                30
            );
            fill.commit(Durability::Visible)
        };
        reader.read(&table, &Chunk::WHOLE, &mut delete).unwrap();
        assert_eq!(database.run("select count(*) from bare"), "60");
    }
}
