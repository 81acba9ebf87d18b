use ogg_connectors::Cutover;
use ogg_core::login::Login;
use ogg_testkit::{Database, Sqlite, assert_matches};

use crate::rig::{login, newest, servers};

fn cutover(database: &dyn Database) -> Box<dyn Cutover> {
    ogg_connectors::cutover(&login(database)).unwrap()
}

fn advance(source: &dyn Database, target: &dyn Database) -> Vec<bool> {
    let mut target = cutover(target);
    cutover(source).counters(&[]).unwrap().iter().map(|it| target.advance(it).unwrap()).collect()
}

#[test]
fn counters_go_on_after_the_source_and_never_back() {
    const SCHEMA: &str = "
        create sequence down increment -1; create sequence restarted; create sequence unused;
        create sequence ahead; create table item (id int generated always as identity);";

    for server in servers() {
        let (source, target) = (server.create("counted"), server.create("counting"));
        source.run(&format!(
            "{SCHEMA} select setval('down', -7), setval('ahead', 3), setval('item_id_seq', 41);
             alter sequence restarted restart 500; create sequence zonly; select nextval('zonly')"
        ));
        target.run(&format!(
            "{SCHEMA} select setval('ahead', 90); alter sequence item_id_seq rename to other"
        ));

        assert_eq!(advance(&source, &target), [true, true, true, true, false]);
        let next = "select nextval('down'), nextval('restarted'), nextval('unused'), nextval('ahead'), nextval('other')";
        assert_eq!(target.run(next), "-8|500|1|91|42");
    }

    let [source, target] = ["counted", "counting"].map(Sqlite::create);
    let table = "create table item (id integer primary key autoincrement);";
    source.run(&format!("{table} insert into item values (1), (9); delete from item where id = 9"));
    target.run(table);

    assert_eq!(advance(&source, &target), [true]);
    assert_eq!(target.run("insert into item default values; select id from item"), "10");
}

#[test]
fn materialized_views_are_refreshed_after_those_that_they_read() {
    let database = newest().create("refreshed");
    database.run(
        "create table item (id int); create materialized view z as select * from item;
         create view between_them as select * from z;
         create schema reports; create materialized view reports.a as select count(*) from between_them;
         create materialized view reports.unrelated as select 1;
         insert into item values (1), (2)",
    );

    assert_eq!(cutover(&database).refresh_views(&["public".into()]).unwrap().len(), 2);
    assert_eq!(database.run("select * from reports.a"), "2");
}

#[test]
fn uncopied_data_and_open_writers_are_named() {
    let database = newest().create("uncopied");
    let mut cutover = cutover(&database);
    database.run("create unlogged table cache (id int); create unlogged table unused (id int)");
    assert_eq!(
        (cutover.uncopied(&["public".into()]).unwrap(), cutover.writers().unwrap()),
        (vec![], vec![])
    );

    database.run("insert into cache values (1); select lo_create(0)");
    let mut session = database.session();
    session.run("begin; insert into unused values (1)");

    let uncopied = cutover.uncopied(&["public".into()]).unwrap();
    let causes: Vec<_> = uncopied.into_iter().map(|it| it.cause).collect();
    assert_matches(
        "^The source has large objects[^|]*[|]Table public.cache is unlogged[^|]*$",
        &causes.join("|"),
    );

    // It takes no right to see another role's transaction.
    database.run("create role bystander login password 'sesame'");
    let login = Login::to(database.url_as("bystander:sesame"));
    let mut bystander = ogg_connectors::cutover(&login).unwrap();

    for writers in [cutover.writers(), bystander.writers()] {
        let expected = r"^a transaction \(pid \d+, user postgres, name psql\)$";
        assert_matches(expected, &writers.unwrap().concat());
    }
}
