use ogg_connectors::{Problem, TrandataRequest};
use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_testkit::{
    Database, PATIENCE, PostgresDatabase, Sqlite, assert_matches, assert_same_tables, execute,
};

use crate::rig::{load, login, newest, request, servers};

const SHOP: &str = include_str!("shop.sql");
const SHOP_TABLES: [&str; 4] = ["shop.customer", "shop.sale", "shop.shop", "shop.daily"];

const NOTES: &str = "
    create table author (id integer primary key autoincrement, name text not null unique collate nocase, born date);
    create table note (author int references author, n int, body text default 'x', size as (length(body)),
                       score real check (score >= 0), price decimal(5, 2), raw blob, primary key (author, n)) without rowid;
    create index note_body on note (body, n);
    create index note_long on note (n) where length(body) > 9;
    create view early as select * from late;
    create view late as select name, body from author join note on author = id;
    create trigger signed after insert on author begin insert into note (author, n) values (new.id, 0); end;
    pragma user_version = 7;
    insert into author values (1, 'Ann', '1950-01-02'), (5, 'Bo', null);
    insert into note values (1, 1, 'é', 0.1, 1.25, x'00ff'), (1, 2, null, 2, 3, null);";

fn add_roles(database: &PostgresDatabase, roles: &[&str]) {
    for role in roles {
        // Tests share a server, and so its roles.
        _ = database.try_run(&format!("create role {role} login password 'pw'"));
    }
}

fn shop(database: &PostgresDatabase) {
    add_roles(database, &["clerk"]);
    database.run(SHOP);
}

/// By one version of `pg_dump`, without its comments and its random keys.
fn dump(database: &PostgresDatabase) -> Vec<String> {
    let mut command = newest().installation().client("pg_dump");
    command.args(["--schema-only", "--schema=shop", &database.url()]);
    let text = execute(command, "", PATIENCE).expect_success("pg_dump");

    text.lines().filter(|line| !line.starts_with(['-', '\\'])).map(str::to_owned).collect()
}

fn text(problems: &[Problem]) -> String {
    problems.iter().map(|problem| format!("{problem}\n")).collect()
}

#[test]
fn a_schema_arrives_whole_and_without_what_is_ours() {
    for server in servers() {
        let (source, target) = (server.create("whole"), server.create("whole_copy"));
        shop(&source);
        add_roles(&source, &["keeper"]);
        source.run(
            "alter table shop.sale owner to keeper; alter function shop.initial owner to keeper",
        );
        target.run("alter database whole_copy set opengg.trusted_roles = 'keeper'");
        let expected = dump(&source);

        let (from, to) = (login(&source), login(&target));
        let mut admin = ogg_connectors::admin(&from).unwrap();
        admin
            .add_trandata(&TableName::new("shop", "customer"), &TrandataRequest::default())
            .unwrap();
        admin.heartbeats().create(&TableName::new("shop", "gg_heartbeat")).unwrap();
        ogg_connectors::cutover(&from).unwrap().mark().unwrap();

        let plan = load(&from, &to, &request(&from, &to, |_| true));
        assert_eq!(plan.omissions, [""; 0]);
        assert_eq!(dump(&target), expected);
        assert_same_tables(&source, &target, &SHOP_TABLES);
        assert_eq!(
            (target.tables(), target.run("select count(*) from pg_publication")),
            (vec![], "0".into())
        );
    }
}

#[test]
fn the_oldest_version_moves_to_the_newest_without_a_superuser() {
    let (source, target) = (servers()[0].create("humble"), newest().create("humble_copy"));
    for database in [&source, &target] {
        add_roles(database, &["mover", "clerk"]);
        database.run(&format!(
            "alter database {} owner to mover; create extension citext",
            database.name()
        ));
    }
    add_roles(&source, &["visitor"]);
    source.run(&format!(
        "create table private (id int); grant select on private to clerk; set role mover; {}",
        SHOP.replace("create extension citext;", "")
    ));
    let [from, to] = [&source, &target].map(|database| Login::to(database.url_as("mover:pw")));

    let request = request(&from, &to, |table| table.schema == "shop");
    let tables = [TableName::new("shop", "customer"), TableName::new("public", "private")];
    let problems = ogg_connectors::schema(&from).unwrap().source_problems(&tables).unwrap();
    assert_matches(
        "^.*REPLICATION.*\n.*public.private.*GRANT postgres TO mover;\n$",
        &text(&problems),
    );

    let problems = ogg_connectors::plan_schema(&from, &to, &request).unwrap().problems;
    let grant = assert_matches("^The target will have .*run: (.*)\n$", &text(&problems)).to_owned();
    target.run(&grant);

    assert_eq!(ogg_connectors::schema(&to).unwrap().target_problems(&tables[..1]).unwrap(), []);
    load(&from, &to, &request);
    assert_same_tables(&source, &target, &SHOP_TABLES);
    assert_eq!(
        target.run(
            "select string_agg(distinct tableowner, ' ') from pg_tables where schemaname = 'shop'"
        ),
        "mover"
    );
}

#[test]
fn missing_roles_are_listed_and_never_widen_a_right() {
    let (source, target) =
        (newest().create("roles"), ogg_testkit::Postgres::start().create("roles"));
    add_roles(&source, &["author", "critic"]);
    source.run(
        "create table book (id int); alter table book owner to author; grant select on book to critic;
         create policy kind on book to critic using (true);
         create function peek() returns int language sql security definer as 'select 1';
         alter function peek owner to author",
    );
    let (from, to) = (login(&source), login(&target));
    let request = request(&from, &to, |_| true);

    let problems = text(&ogg_connectors::plan_schema(&from, &to, &request).unwrap().problems);
    assert_matches(
        "^.*superuser's rights. Run CREATE ROLE author.*\n.*policy.*CREATE ROLE critic.*\n$",
        &problems,
    );

    source.run("drop policy kind on book; drop function peek");
    let omissions = load(&from, &to, &request).omissions.join("\n");
    assert_matches(
        "^Objects of author belong to postgres.*\nGrants to critic are left out.*$",
        &omissions,
    );
}

#[test]
fn tables_can_be_left_out_added_later_and_put_in_another_schema() {
    let (source, target) = (newest().create("chosen"), newest().create("chosen_copy"));
    shop(&source);
    let (from, to) = (login(&source), login(&target));
    let choose = |is_chosen: fn(&str) -> bool| {
        let mut request = request(&from, &to, |name| is_chosen(&name.table));
        request.tables.iter_mut().for_each(|table| table.target.schema = "New Shop".into());
        request
    };

    let omissions = load(&from, &to, &choose(|table| !table.starts_with("sale"))).omissions;
    assert_matches(
        "need a table that is left out: materialized view shop.daily, view shop.spent[,.]",
        &omissions[0],
    );
    assert_eq!(target.run("select to_regnamespace('shop'), to_regclass('\"New Shop\".sale')"), "|");

    let insert = r#"insert into "New Shop".customer (id, mail) values (0, 'shop@x') returning ticket, place"#;
    assert_eq!(
        target.run(&format!(r#"{insert}; select count(*) from "New Shop".codes"#)),
        "100|1500\n1002"
    );

    for partition in [|table: &str| table == "sale_old", |table: &str| table == "sale_new"] {
        load(&from, &to, &ogg_connectors::SchemaRequest { tables_only: true, ..choose(partition) });
    }
    assert_eq!(target.digest("\"New Shop\".sale"), source.digest("shop.sale"));
    assert_eq!(target.run("select count(*) from pg_indexes where tablename like 'sale%'"), "6");
}

#[test]
fn a_sqlite_schema_arrives_whole_in_a_new_file() {
    let (source, target) = (Sqlite::create("notes"), Sqlite::create("copy"));
    let schema = "select sql from sqlite_master where sql not null and name not like 'sqlite%' order by name; pragma user_version";
    source.run(NOTES);
    let expected = source.run(schema);

    let (from, to) = (login(&source), login(&target));
    let author = TableName::new("main", "author");
    ogg_connectors::admin(&from)
        .unwrap()
        .add_trandata(&author, &TrandataRequest::default())
        .unwrap();
    ogg_connectors::cutover(&from).unwrap().mark().unwrap();
    std::fs::remove_file(target.path()).unwrap();

    assert_eq!(ogg_connectors::schema(&to).unwrap().target_problems(&[author]).unwrap(), []);
    let request = request(&from, &to, |_| true);
    assert!(!target.path().exists());

    assert_eq!(load(&from, &to, &request).omissions, [""; 0]);
    assert_eq!(target.run(schema), expected);
    assert_same_tables(&source, &target, &["author", "note"]);
}

#[test]
fn what_needs_a_sqlite_table_that_is_left_out_is_listed() {
    let (source, target) = (Sqlite::create("notes"), Sqlite::create("copy"));
    source.run(NOTES);
    let (from, to) = (login(&source), login(&target));
    let mut request = request(&from, &to, |name| name.table == "author");
    request.tables[0].target.table = "writer".into();

    let omissions = load(&from, &to, &request).omissions;
    assert_eq!(
        omissions,
        ["Left out, as they need a table that is left out: view early, view late, trigger signed."]
    );
    assert_eq!(target.digest("writer"), source.digest("author"));
}

#[test]
fn tables_keys_and_indexes_cross_from_sqlite_to_postgres() {
    let (source, target) = (Sqlite::create("notes"), newest().create("from_sqlite"));
    source.run(NOTES);
    let (from, to) = (login(&source), login(&target));

    let omissions = load(&from, &to, &request(&from, &to, |_| true)).omissions.join("\n");
    for omitted in
        ["main.note.size", "main.note.body", "foreign keys", "note_long", "signed", "early, late"]
    {
        assert_matches(omitted, &omissions);
    }
    assert_eq!(
        target.run("select * from note where n > 0 order by n"),
        "1|1|é|0.1|1.25|\\x00ff\n1|2||2|3|"
    );
    assert_eq!(
        target.run("select string_agg(format_type(atttypid, atttypmod), ' ' order by attnum) from pg_attribute where attrelid = 'note'::regclass and attnum > 0"),
        "bigint bigint text double precision numeric bytea"
    );
    assert_eq!(
        target.run("select string_agg(indexname, ' ' order by indexname) from pg_indexes where schemaname = 'public'"),
        "author_name_key author_pkey note_body note_pkey"
    );

    source.run("create table mixed (a); insert into mixed values (1), (x'00')");
    let problems =
        ogg_connectors::plan_schema(&from, &to, &request(&from, &to, |_| true)).unwrap().problems;
    assert_matches("^Column a of public.mixed holds both", &text(&problems));
}

#[test]
fn tables_keys_and_indexes_cross_from_postgres_to_sqlite() {
    let (source, target) = (servers()[0].create("to_sqlite"), Sqlite::create("shop"));
    shop(&source);
    source.run("create table shop.exact (n numeric, code text, at timestamptz); insert into shop.exact values (0.12345678901234567890, '007', '2026-01-02 03:04+01')");
    let (from, to) = (login(&source), login(&target));

    let request = request(&from, &to, |name| !["daily", "basket"].contains(&&*name.table));
    let omissions = load(&from, &to, &request).omissions.join("\n");
    for omitted in
        ["customer_place_key", "shop.customer.stamp", "own_rows", "shop.spent", "shop.initial"]
    {
        assert_matches(omitted, &omissions);
    }
    assert_eq!(
        target.run("select * from exact"),
        "0.12345678901234567890|007|2026-01-02 02:04:00+00:00"
    );
    assert_eq!(target.run("select count(*), sum(amount) from (select amount from sale_old union all select amount from sale_new)"), "2000|2001000");
    assert_matches(
        "UNIQUE",
        &target.try_run("insert into customer (id, mail) values (0, '1@example.org')").unwrap_err(),
    );
}
