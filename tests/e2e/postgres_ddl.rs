//! Changes of schema on a PostgreSQL source: what arrives, and what the event trigger may not do to
//! the application.

use std::process::Command;
use std::thread;

use ogg_testkit::{
    Database, Home, PATIENCE, Postgres, PostgresDatabase, Scratch, Session, assert_matches,
    assert_same_tables, execute,
};

use crate::fixtures::{on_sampled_versions, refused, replicate, start_and_abend};

const MIGRATIONS: &str = include_str!("../migrations/postgres.sql");

/// A line for each thing that is followed.
const SCHEMA: &str = "
    with tables as (
        select * from pg_class
        where relnamespace = 'public'::regnamespace and relkind in ('r', 'p') and relname !~ '^(opengg|gg)_')
    select concat_ws(' ', oid::regclass, relpersistence, reloptions, pg_get_partkeydef(oid), pg_get_expr(relpartbound, oid),
                     (select string_agg(inhparent::regclass::text, ' ') from pg_inherits where inhrelid = oid))
    from tables
    union all
    select concat_ws(' ', t.oid::regclass, rank() over (partition by t.oid order by attnum), attname,
                     format_type(atttypid, atttypmod), attcollation, attnotnull, attidentity, attgenerated,
                     pg_get_expr(adbin, adrelid), pg_get_serial_sequence(t.oid::regclass::text, attname))
    from tables t join pg_attribute on attrelid = t.oid and attnum > 0 and not attisdropped
    left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    union all
    select concat_ws(' ', t.oid::regclass, conname, pg_get_constraintdef(k.oid))
    from tables t join pg_constraint k on conrelid = t.oid and contype <> 'n'
    union all
    select pg_get_indexdef(indexrelid) from tables t join pg_index on indrelid = t.oid
    union all
    select concat_ws(' ', enumtypid::regtype, array_agg(enumlabel order by enumsortorder)) from pg_enum group by enumtypid
    union all
    select concat_ws(' ', sequencename, data_type, start_value, max_value, increment_by) from pg_sequences";

const SHORT_WAIT: &str = "WAIT one, TIMEOUT 1";

const TRIGGERS: &str = "select count(*) from pg_event_trigger";

fn databases(server: &Postgres, sql: &str) -> (PostgresDatabase, PostgresDatabase) {
    let (source, target) = (server.create("source"), server.create("target"));
    source.run(sql);
    (source, target)
}

/// The heartbeat tables are each end's own.
#[track_caller]
fn assert_same_rows(source: &dyn Database, target: &dyn Database) {
    let mut tables = source.tables();
    tables.retain(|table| !table.starts_with("gg_"));
    assert_same_tables(source, target, &tables);
}

#[track_caller]
fn assert_followed(home: &Home, source: &dyn Database, target: &dyn Database) {
    home.ggsci("WAIT one");
    let [wanted, found] = [source, target].map(|side| side.run(SCHEMA));
    let lacking = |these: &str, others: &str| {
        these
            .lines()
            .filter(|line| !others.lines().any(|it| it == *line))
            .collect::<Vec<_>>()
            .join("\n")
    };

    assert_eq!((lacking(&wanted, &found), lacking(&found, &wanted)), Default::default());
    assert_same_rows(source, target);
}

/// Every step but the last is a backlog, so that the catalog is always ahead of the log.
#[test]
fn migrations_leave_equal_schemas_and_rows() {
    on_sampled_versions(|options| {
        let mut steps = MIGRATIONS.split("\n-- step: ").skip(1).map(|step| format!("-- {step}"));
        let (source, target) = databases(&options.start(), &steps.next().unwrap());
        let (home, mut steps) = (Home::empty(), Vec::from_iter(steps));
        let rewrites = steps.pop().unwrap();

        home.ggsci(&replicate("one", &source, &target, ""));
        home.ggsci("STOP EXTRACT *");
        steps.iter().for_each(|step| drop(source.run(step)));
        home.ggsci("START EXTRACT *");
        home.ggsci("WAIT one");
        assert!(!home.log().contains("OGG-70104"), "nothing needed a reload:\n{}", home.log());

        source.run(&rewrites);
        assert_followed(&home, &source, &target);
        assert_eq!(home.errors(), "");
    });
}

#[test]
fn the_trigger_neither_fails_the_application_nor_lends_it_rights() {
    let server = Postgres::start();
    server.admin().run("create role app");
    let (source, target) = databases(
        &server,
        "grant create on schema public to app;
         alter default privileges grant all on tables to app;
         set role app;
         create table item (id int primary key);",
    );
    let home = Home::empty();
    home.ggsci(&replicate("one", &source, &target, ""));

    let as_app = |sql: &str| source.try_run(&format!("set session authorization app; {sql}"));
    let forgery = "insert into opengg_ddl.changes values ('{}')";

    for sql in [forgery, "select opengg_ddl.log('{}')", "truncate opengg_ddl.parts"] {
        assert_matches("permission denied", &as_app(sql).unwrap_err());
    }
    if server.installation().major() >= 14 {
        source.run("grant pg_write_all_data to app");
        assert_matches("only OpenGG writes", &as_app(forgery).unwrap_err());
    }

    // The marker table is published by the first WAIT.
    home.ggsci("WAIT one");

    // The first holds the publication, so the second's table must wait. Old versions need the LOCK.
    let (mut first, mut stale) = (source.psql(), source.psql());
    first.run("begin; lock pg_publication_rel in share mode");
    first.run("set role app; create table early (n int); insert into early values (1)");
    as_app(
        "create table late (n int); insert into late values (1), (2); update late set n = n + 1",
    )
    .unwrap();
    assert_matches("public.late is not yet captured", &home.ggsci_fails(SHORT_WAIT));
    first.run("update early set n = 2; commit");

    // Its snapshot shows a catalog without the other's column.
    stale.run("begin isolation level repeatable read; select from pg_class limit 1");
    as_app("alter table item add a int default 1; insert into item values (1)").unwrap();
    stale.run("alter table item add b int default 2; commit");

    as_app(
        "create function mine() returns int language sql as 'select 1';
         alter table item alter a set default mine(), add constraint lucky check (random() >= 0);
         create view plain as select 1;
         create temp table own (n int); alter table own add m int;
         alter table item alter a drop default, drop constraint lucky;",
    )
    .unwrap();

    // Planning a query of `made` would run `whose`.
    if server.installation().major() >= 14 {
        let said = as_app(
            "create function whose() returns int immutable language plpgsql as
                 $$begin perform set_config('test.run_by', current_user, false); return 1; end$$;
             create function measure() returns int language plpgsql as
                 $$begin create statistics odd on (n + public.whose()), n from made; return 1; end$$;
             create table made as select measure() as n;
             select 'run by ' || coalesce(current_setting('test.run_by', true), 'app')",
        );
        assert_matches("run by app", &said.unwrap());
    }
    assert_followed(&home, &source, &target);
    assert_eq!(target.run("select tableowner from pg_tables where tablename = 'late'"), "app");

    for left_out in
        ["FUNCTION.*public.mine", "VIEW public.plain", "no function public.mine", "volatile.*lucky"]
    {
        home.logs(left_out);
    }
}

#[test]
fn what_no_published_table_allows_succeeds_while_another_holds_the_publication() {
    let server = Postgres::start();
    server.admin().run("create role app");
    let (source, target) = databases(
        &server,
        r#"create schema other;
           create table other.plain (n int);
           grant create on schema public to app;
           set role app;
           create table plain (n int); create table "od""d" (n int); create table nested (n int);
           create table by_sql (n int); create table busy (n int); create table sum (n int primary key);
           create function unlog() returns void security definer language sql
               as 'alter table by_sql set unlogged';"#,
    );
    let home = Home::empty();
    home.ggsci(&replicate("one", &source, &target, ""));
    home.ggsci("WAIT one");

    let (mut holder, mut reader) = (source.psql(), source.psql());
    holder.run("begin; create table early (n int); select from other.plain");

    for statement in [
        "alter table plain set unlogged",
        r#"ALTER TABLE ONLY (public . "od""d") /* ; */ ALTER n SET DEFAULT length(';'), SET -- so
           UNLOGGED"#,
        "do $$ begin execute format('alter table %I set unlogged', 'nested'); end $$",
        "select unlog()",
    ] {
        source.run(statement);
    }

    // A lock on the table itself is waited for, as it would be without the trigger.
    reader.run("begin; analyze busy");
    thread::scope(|scope| {
        scope.spawn(|| source.run("alter table busy set unlogged"));
        source.shows(
            "select count(*) from pg_stat_activity
             where wait_event = 'relation' and now() - query_start > '0.3 s'",
            "1",
        );
        reader.run("commit");
    });

    if server.installation().major() >= 18 {
        source.run("alter table sum add next int generated always as (n + 1) virtual");
        source.run("alter table sum alter next set expression as (n + 2)");
        source.run("insert into sum values (1)");
    }
    holder.run("commit");

    for table in ["plain", r#""od""d""#, "nested", "by_sql", "busy"] {
        source.run(&format!("insert into {table} values (1); alter table {table} set logged"));
    }
    assert_followed(&home, &source, &target);
    assert!(!home.log().contains("The rows of other.plain"), "a namesake was reloaded");

    let orphans = "select count(*) from pg_depend where classid = 'pg_publication_rel'::regclass
                   and objid not in (select oid from pg_publication_rel)";
    assert_eq!(source.run(orphans), "0");
}

/// Fails whoever calls it with a superuser's rights, once the target has the setting.
const TELLTALE: &str = "
    create function telltale(n int) returns int immutable language plpgsql as $$ begin
        assert current_setting('test.is_watched', true) is null or current_user <> 'postgres', 'run as a superuser';
        return n;
    end $$;";

#[test]
fn a_superuser_runs_no_function_that_a_lesser_role_can_change() {
    let (first, second) = (Postgres::start(), Postgres::start());
    first.admin().run("create role app");
    let (source, target, home) = (first.create("source"), second.create("target"), Home::empty());

    source.run(&format!(
        "grant create on schema public to app;
         set role app;
         {TELLTALE}
         create operator !! (rightarg = int, function = telltale);
         create table item (id int primary key, n int default telltale(1), check (telltale(n) > 0));
         insert into item values (1);"
    ));
    target.run("alter database target set test.is_watched = 'yes'");
    let refusal = ["public.item would run .* as the superuser postgres, and role app can change"];
    refused(&home, &replicate("one", &source, &target, ""), &refusal);

    // The target has no such role, so its copy of the function belongs to the superuser.
    source.run("alter table item drop constraint item_n_check");
    home.ggsci(&replicate("one", &source, &target, ""));

    source.run("set role app; insert into item values (2); create index odd on item ((!! n))");
    assert_matches(refusal[0], &home.abends("rone"));
    home.params("rone", &(home.read("dirprm/rone.prm") + "\nDDLERROR DEFAULT IGNORE"));

    for migration in [
        "drop index odd; alter table item add check (telltale(n) > 0); alter table item drop constraint item_n_check",
        "alter table item add twice int generated always as (telltale(n)) stored; alter table item drop twice",
        "create domain sly as int check (telltale(value) > 0); alter table item add sly sly; drop domain sly cascade",
        "alter table item add check (table_to_xml('pg_am', true, true, '') is not null)",
    ] {
        source.run(&format!("set role app; {migration}"));
    }
    home.ggsci("START REPLICAT rone\nWAIT one");
    assert_eq!(
        target.run(
            "select count(*) from pg_constraint where contypid = 0 and conname like 'item%check'"
        ),
        "0"
    );
    assert_eq!(target.run("select * from item order by 1"), "1|1\n2|1");
    assert!(!home.log().contains("run as a superuser"), "{}", home.log());

    // What a role has put on the target's table itself.
    home.ggsci("STOP REPLICAT rone");
    target.run(
        "set test.is_watched = ''; create role app; alter function telltale owner to app;
         alter table item add own int; alter table item alter own set default telltale(7)",
    );
    source.run("insert into item values (3)");
    let errors = start_and_abend(&home, "rone");
    assert!(!errors.contains("run as a superuser"), "{errors}");

    target.run("alter database target reset test.is_watched");
    target.run(assert_matches("(ALTER ROLE [^;]*;)", &errors));
    home.ggsci("START REPLICAT rone\nWAIT one");
    assert_eq!(target.run("select own from item where id = 3"), "7");
}

#[test]
fn a_table_with_a_virtual_column_is_captured_while_it_has_a_key() {
    let server = Postgres::start();
    if server.installation().major() < 18 {
        return println!("Skipped: virtual generated columns came with PostgreSQL 18.");
    }
    let (source, target) = databases(&server, "create table item (id int primary key)");
    let home = Home::empty();
    home.ggsci(&replicate("one", &source, &target, ""));

    source.run(
        "create table sum (n int, next int generated always as (n + 1) virtual);
         insert into sum values (1); update sum set n = 2",
    );
    assert_matches("public.sum is not yet captured", &home.ggsci_fails(SHORT_WAIT));
    home.logs("public.sum is not captured yet, as it has a virtual generated column");

    source.run("alter table sum add primary key (n); update sum set n = 3");
    assert_followed(&home, &source, &target);

    // The table must leave the publication at once, though another transaction holds that.
    let mut holder = source.psql();
    holder.run("begin; create table early (n int)");
    source.run("alter table sum drop constraint sum_pkey; update sum set n = 4");
    home.logs("public.sum has a virtual generated column and no key as its REPLICA IDENTITY");
}

#[test]
fn changes_pass_along_a_chain_and_the_trigger_goes_with_its_last_replication() {
    let server = Postgres::start();
    let (source, target) = databases(&server, "create table item (id int primary key)");
    let (further, beside, home) =
        (server.create("further"), server.create("beside"), Home::empty());

    home.ggsci(&replicate("one", &source, &target, ""));
    home.ggsci(&replicate("two", &target, &further, ""));
    home.ggsci(&replicate("three", &source, &beside, ""));
    assert_eq!(further.run(TRIGGERS), "0");

    source.run(
        "alter table item add name text default 'none';
         create table note (body text);
         insert into note values ('a'); update note set body = 'b';",
    );
    assert_followed(&home, &source, &target);
    home.ggsci("WAIT two\nWAIT three");
    assert_same_rows(&source, &further);
    assert_same_rows(&source, &beside);

    // Functions of another version are replaced as Extract starts.
    home.ggsci("DELETE REPLICATION three\nSTOP REPLICATION one");
    source.run(
        "comment on event trigger opengg_ddl_end is 'another';
         create or replace function opengg_ddl.on_ddl() returns event_trigger language plpgsql as 'begin end'",
    );
    home.ggsci("START REPLICATION one\nWAIT one");
    source.run("alter table note add n int default 1");
    assert_followed(&home, &source, &target);

    home.ggsci("DELETE REPLICATION one");
    assert_eq!(source.run(TRIGGERS), "0");
    assert_eq!(source.run("select count(*) from pg_publication"), "0");
    assert_eq!(source.run("select relreplident from pg_class where relname = 'note'"), "d");
}

#[test]
fn tables_and_columns_are_followed_without_a_superuser() {
    let server = Postgres::start();
    server.admin().run("create role app login replication password 'pw'");
    let (source, target) = (server.create_with("source", "owner app"), server.create("target"));
    let (home, as_app) = (Home::empty(), |sql| source.run(&format!("set role app; {sql}")));

    as_app(
        "create table item (id int primary key, a text, b int);
         create table old (n int);
         insert into item values (1, 'one', 1);",
    );
    let said =
        home.ggsci(&format!("REPLICATE one FROM {} TO {}", source.url_as("app:pw"), target.url()));
    assert_matches("may not create an event trigger", &said);

    home.ggsci("STOP EXTRACT *");
    as_app(
        "alter table item add c int default 7;
         insert into item values (2, 'two', 2, 8);
         alter table item rename a to name;
         alter table item drop b;
         insert into item values (3, 'three', 9);
         alter table item rename to thing;
         update thing set c = 10 where id = 3;
         drop table old;
         create table fresh (n int);
         insert into fresh values (1), (1);",
    );
    home.ggsci("START EXTRACT *");
    assert_followed(&home, &source, &target);

    as_app(
        "alter table thing alter c type numeric using c / 2.0; update thing set name = null where id = 1; update fresh set n = 2",
    );
    assert_followed(&home, &source, &target);

    // No row follows these.
    as_app("alter table thing add d int default 5; alter table fresh rename n to m");
    assert_followed(&home, &source, &target);

    // The rewrite lies after a message that is older than the catalog.
    home.ggsci("STOP EXTRACT *");
    as_app(
        "alter table thing drop d; insert into thing values (5);
         alter table thing add luck float8 default random(); insert into thing values (6)",
    );
    home.ggsci("START EXTRACT *\nWAIT one");
    assert_same_rows(&source, &target);

    // No catalog has the name that the column had for this row.
    home.ggsci("STOP EXTRACT *");
    as_app(
        "alter table thing rename name to x; insert into thing values (4); alter table thing rename x to y",
    );
    home.try_ggsci("START EXTRACT *");
    home.logs("The columns of public.thing have changed more than once");
}

#[test]
fn djangos_own_migrations_run_on_a_replicated_source() {
    let Some(python) = std::env::var_os("DJANGO_PYTHON") else {
        return println!(
            "Skipped: scripts/test installs Django, and names its Python in DJANGO_PYTHON."
        );
    };
    let server = Postgres::start();
    let (source, target) = databases(&server, "create table first (id int primary key)");
    let (home, project) = (Home::empty(), Scratch::new());

    let apps = ["admin", "auth", "contenttypes", "flatpages", "redirects", "sessions", "sites"];
    let settings = format!(
        "SECRET_KEY = 'test'\nUSE_TZ = True\nSITE_ID = 1\nINSTALLED_APPS = {:?}\n\
         DATABASES = {{'default': {{'ENGINE': 'django.db.backends.postgresql', 'NAME': 'source', \
         'USER': 'postgres', 'HOST': '127.0.0.1', 'PORT': {}}}}}\n",
        apps.map(|app| format!("django.contrib.{app}")),
        server.port()
    );
    std::fs::write(project.path().join("settings.py"), settings).unwrap();

    let migrate = |arguments: &[&str]| {
        let mut command = Command::new(&python);
        command.current_dir(project.path()).args([
            "-m",
            "django",
            "migrate",
            "--skip-checks",
            "--settings=settings",
        ]);
        command.args(arguments);
        execute(command, "", PATIENCE).expect_success("Django's migrations");
    };
    home.ggsci(&replicate("one", &source, &target, ""));

    // The later ones are to meet rows.
    migrate(&["auth", "0001"]);
    source.run(
        "insert into auth_user (password, last_login, is_superuser, username, first_name, last_name,
                                email, is_staff, is_active, date_joined)
         select '', now(), false, 'user' || i, '', '', '', false, true, now() from generate_series(1, 50) i",
    );
    migrate(&[]);
    assert_followed(&home, &source, &target);
    home.ggsci("VERIFY one");

    migrate(&["contenttypes", "zero"]);
    assert_followed(&home, &source, &target);
    home.ggsci("VERIFY one");
    assert_eq!(home.errors(), "");
}
