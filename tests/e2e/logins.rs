//! Logins that are not superusers, as hosted services give them, and where their passwords live.

mod rights;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use ogg_testkit::{
    Database, ExtractGroup, Home, Postgres, PostgresDatabase, ReplicatGroup, Scratch,
    assert_matches, assert_same, assert_same_tables,
};

use crate::fixtures::{
    SLOTS, files_holding, on_sampled_versions, pair_on, refused, start_and_abend, write,
};

const PASSWORD: &str = "tr0ub4dor";

/// `ogg` owns the tables of both databases and may replicate, but is no superuser.
fn hosted_pair(server: &Postgres) -> (PostgresDatabase, PostgresDatabase) {
    let (source, target) = pair_on(server);
    server.admin().run(&format!("create role ogg login replication password '{PASSWORD}'"));

    for database in [&source, &target] {
        database.run(&format!(
            "grant create on database {} to ogg; grant create on schema public to ogg",
            database.name()
        ));
        hand_over(database);
    }
    (source, target)
}

fn hand_over(database: &PostgresDatabase) {
    for table in database.tables() {
        database.run(&format!("alter table {table} owner to ogg"));
    }
}

fn add_groups(home: &Home, source: &PostgresDatabase, target: &PostgresDatabase, login: &str) {
    ExtractGroup { login: source.url_as(login), ..ExtractGroup::of(source) }.add(home);
    ReplicatGroup { login: target.url_as(login), ..ReplicatGroup::of(source, target) }.add(home);
}

fn replicate_a_row(home: &Home, source: &PostgresDatabase, target: &PostgresDatabase) {
    home.ggsci("START ER *");
    write(source, 1);
    home.catch_up(source, target);
    assert_same(source, target);
}

#[test]
fn an_owner_with_a_password_replicates_without_a_superuser() {
    on_sampled_versions(|options| {
        let (source, target) = hosted_pair(&options.start());
        let home = Home::start();
        add_groups(&home, &source, &target, &format!("ogg:{PASSWORD}"));
        replicate_a_row(&home, &source, &target);

        source.run("update item set id = 2; update log set note = 'changed'; truncate item");
        home.catch_up(&source, &target);
        assert_same(&source, &target);
        assert_matches(
            "^SCRAM",
            &source.run("select rolpassword from pg_authid where rolname = 'ogg'"),
        );
    });
}

#[test]
fn a_password_stays_in_the_operators_own_files() {
    let (source, target) = hosted_pair(&Postgres::start());
    let home = Home::start();
    add_groups(&home, &source, &target, &format!("ogg:{PASSWORD}"));
    replicate_a_row(&home, &source, &target);

    let shown = home.ggsci("INFO *, DETAIL\nINFO *, SHOWCH\nVIEW REPORT ext1\nSEND ext1, STATUS");
    let processes = String::from_iter(home.processes().iter().map(|it| it.command_line()));
    assert!(!(shown + &processes).contains(PASSWORD));

    source.run("alter role ogg password 'another'");
    home.ggsci("STOP ER *");
    assert!(!refused(&home, "START ext1", &["(?i)password"]).contains(PASSWORD));
    assert_eq!(files_holding(&home, PASSWORD), ["dirprm/ext1.prm", "dirprm/rep1.prm"]);
}

#[test]
fn passwords_come_from_pgpass() {
    let (source, target) = hosted_pair(&Postgres::start());
    source.run(r"alter role ogg password 'colon:and\slash é'");

    let (user_home, port) = (Scratch::new(), source.server().port());
    let pgpass = user_home.path().join(".pgpass");
    let lines = [
        "# Only the first line that matches counts.".to_owned(),
        format!("127.0.0.1:{port}:*:other:wrong"),
        format!(r"127.0.0.1:{port}:*:ogg:colon\:and\\slash é"),
        "*:*:*:*:wrong".to_owned(),
    ];
    fs::write(&pgpass, lines.join("\r\n")).unwrap();

    let home = Home::empty().with_env("HOME", user_home.path()).with_manager("");
    fs::set_permissions(&pgpass, Permissions::from_mode(0o644)).unwrap();
    refused(&home, &format!("DBLOGIN SOURCEDB {}", source.url_as("ogg")), &["pgpass"]);

    fs::set_permissions(&pgpass, Permissions::from_mode(0o600)).unwrap();
    add_groups(&home, &source, &target, "ogg");
    replicate_a_row(&home, &source, &target);
    assert_eq!(files_holding(&home, "slash"), [""; 0]);
}

#[test]
fn a_password_is_given_in_each_of_the_usual_ways() {
    let (source, _) = hosted_pair(&Postgres::start());
    source.run("alter role ogg password 'p@ss/w0rd'");
    let (url, port) = (source.url_as("ogg"), source.server().port());

    let home = Home::start();
    home.ggsci(&format!(
        "DBLOGIN SOURCEDB {}
         DBLOGIN SOURCEDB {url}, USERID ogg, PASSWORD p@ss/w0rd
         DBLOGIN SOURCEDB source@127.0.0.1:{port}, USERID ogg, PASSWORD \"p@ss/w0rd\"",
        source.url_as("ogg:p%40ss%2Fw0rd")
    ));
    assert_eq!(files_holding(&home, "w0rd"), [""; 0]);

    Home::empty().with_env("PGPASSWORD", "p@ss/w0rd").ggsci(&format!("DBLOGIN SOURCEDB {url}"));
}

#[test]
fn an_old_server_may_ask_for_md5() {
    let server = Postgres::options()
        .setting("password_encryption", "md5")
        .access("host all all 127.0.0.1/32 md5")
        .start();
    let (source, target) = hosted_pair(&server);

    let home = Home::start();
    add_groups(&home, &source, &target, &format!("ogg:{PASSWORD}"));
    replicate_a_row(&home, &source, &target);
}

/// The statement in the message, run as it is printed, must be the cure.
#[test]
fn each_missing_right_on_the_source_comes_with_its_grant() {
    on_sampled_versions(|options| {
        let (source, _) = hosted_pair(&options.start());
        let home = Home::start();
        let login = format!("DBLOGIN SOURCEDB {}", source.url_as(&format!("ogg:{PASSWORD}")));

        let rights = [
            (
                "revoke create on database source from ogg",
                "ADD TRANDATA public.log",
                "GRANT CREATE",
            ),
            (
                "alter table item owner to postgres",
                "ADD TRANDATA public.item",
                "(?:ALTER TABLE|GRANT)",
            ),
            ("alter role ogg noreplication", "REGISTER EXTRACT ext1", "ALTER ROLE"),
        ];
        for (revocation, command, cure) in rights {
            source.run(revocation);
            let (commands, before) = (format!("{login}\n{command}"), set_up_so_far(&source));

            let error = refused(&home, &commands, &[]);
            assert_eq!(set_up_so_far(&source), before, "{command} left something behind");

            source.run(assert_matches(&format!("{cure} [^;]*;"), &error));
            home.ggsci(&commands);
        }
    });
}

fn set_up_so_far(source: &PostgresDatabase) -> String {
    source.run(&format!(
        "{SLOTS}; select pubname from pg_publication; select * from pg_publication_tables;
         select relname from pg_class where relreplident = 'f'"
    ))
}

#[test]
fn a_target_table_that_cannot_be_written_comes_with_its_grant() {
    let (source, target) = hosted_pair(&Postgres::start());
    target.run("alter table item owner to postgres");

    let home = Home::start();
    add_groups(&home, &source, &target, &format!("ogg:{PASSWORD}"));
    home.ggsci("START ext1");
    write(&source, 1);

    target.run(assert_matches("GRANT [^;]*item[^;]*;", &start_and_abend(&home, "rep1")));
    home.ggsci("START rep1");
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn triggers_and_foreign_keys_that_cannot_be_switched_off_are_refused() {
    let hazards = [
        "create function same() returns trigger language plpgsql as 'begin return new; end';
         create trigger same before insert on item for each row execute function same()",
        "alter table item add foreign key (id) references item",
        "alter table item add foreign key (id) references item on delete cascade deferrable",
    ];

    for hazard in hazards {
        let (source, target) = hosted_pair(&Postgres::start());
        target.run(hazard);

        let home = Home::start();
        add_groups(&home, &source, &target, &format!("ogg:{PASSWORD}"));
        home.ggsci("START ext1");
        write(&source, 1);

        let errors = start_and_abend(&home, "rep1");
        assert_matches("item.*session_replication_role", &errors);
        assert_eq!(target.run("select count(*) from log"), "0");

        target.run(assert_matches("(?:GRANT SET|ALTER ROLE) [^;]*;", &errors));
        home.ggsci("START rep1");
        home.catch_up(&source, &target);
        assert_same(&source, &target);
    }
}

#[test]
fn deferrable_foreign_keys_need_no_right() {
    let (source, target) = hosted_pair(&Postgres::start());
    for database in [&source, &target] {
        database
            .run("create table a_child (id int primary key, item int references item deferrable)");
        hand_over(database);
    }

    let home = Home::start();
    add_groups(&home, &source, &target, &format!("ogg:{PASSWORD}"));
    source.run(
        "begin; set constraints all deferred;
         insert into a_child values (1, 7), (2, 8); insert into item values (7), (8);
         commit;
         delete from a_child where item = 8; delete from item where id = 8",
    );
    home.ggsci("START ER *");
    home.catch_up(&source, &target);
    assert_same_tables(&source, &target, &["item", "a_child"]);
}

#[test]
fn row_security_on_the_target_hides_no_row_in_silence() {
    let (source, target) = hosted_pair(&Postgres::start());
    target.run("alter table item enable row level security, force row level security");

    let home = Home::start();
    add_groups(&home, &source, &target, &format!("ogg:{PASSWORD}"));
    home.ggsci("START ext1");
    write(&source, 1);

    target.run(assert_matches("ALTER ROLE [^;]*;", &start_and_abend(&home, "rep1")));
    home.ggsci("START rep1");
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}
