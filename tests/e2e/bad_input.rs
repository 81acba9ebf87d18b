//! A mistake gets one message with its cause and its remedy, and nothing is half created.

use std::fs;

use ogg_testkit::{Database, ExtractGroup, Home, Port, Postgres, assert_matches, assert_same};

use crate::fixtures::{SLOTS, files_holding, pair, pair_on, refused, write};

fn assert_no_groups(home: &Home) {
    let groups = home.ggsci("INFO ALL");
    assert!(!groups.contains("EXTRACT") && !groups.contains("REPLICAT"), "{groups}");
}

#[test]
fn a_wrong_password() {
    let (source, _) = pair();
    source.run("create role ogg login password 'right'");
    let home = Home::start();

    let logins = [
        source.url_as("ogg:mistyped"),
        format!("{}?password=mistyped", source.url_as("ogg")),
        format!("{} USERID ogg, PASSWORD mistyped", source.url_as("ogg")),
    ];
    for login in logins {
        let error = refused(&home, &format!("DBLOGIN SOURCEDB {login}"), &["(?i)password", "ogg"]);
        assert!(!error.contains("mistyped"), "{error}");
    }
    assert_eq!(files_holding(&home, "mistyped"), [""; 0]);
}

#[test]
fn a_mistake_beside_a_password_does_not_show_it() {
    let (source, target) = pair();
    let home = Home::start();
    home.add_groups(&source, &target);
    let url = source.url_as("postgres:hunter2");

    let mistakes = [
        format!("SOURCDB {url}"),
        format!("SOURCEDB {}", url.replace("postgres://", "postgress://")),
        format!("SOURCEDB {}", url.replace("/source", "x/source")),
        format!("SOURCEDB {url}?sslmod=require"),
        format!("SOURCEDB {url} {url}"),
        format!("SOURCEDB {} USERID postgres, PASWORD hunter2", source.url()),
    ];
    for mistake in mistakes {
        home.params(
            "ext1",
            &format!("EXTRACT ext1\n{mistake}\nEXTTRAIL ./dirdat/ea\nTABLE public.*;"),
        );

        for command in [&format!("DBLOGIN {mistake}"), &format!("DBLOGN {mistake}"), "START ext1"] {
            assert!(!refused(&home, command, &[]).contains("hunter2"), "{mistake} in {command}");
        }
        assert_eq!(files_holding(&home, "hunter2"), ["dirprm/ext1.prm"], "{mistake}");
    }
}

#[test]
fn a_database_that_is_not_there() {
    let (server, unused, home) = (Postgres::start(), Port::reserve(), Home::start());
    let login = |url: &str| format!("DBLOGIN SOURCEDB {url}");

    let closed = format!("127.0.0.1:{unused}");
    refused(&home, &login(&format!("postgres://postgres@{closed}/shop")), &[&closed]);
    refused(&home, &login(&format!("{}_typo", server.admin().url())), &["postgres_typo"]);
    refused(&home, &login("sqlite:typo.db"), &[r"typo\.db"]);
    assert!(!home.path().join("typo.db").exists());
}

#[test]
fn wal_level_is_not_logical() {
    let (source, _) = pair_on(&Postgres::options().setting("wal_level", "replica").start());
    let (home, login) = (Home::start(), format!("DBLOGIN SOURCEDB {}", source.url()));

    let mut error = String::new();
    for command in ["ADD TRANDATA public.*", "REGISTER EXTRACT ext1"] {
        error = refused(&home, &format!("{login}\n{command}"), &["wal_level", "(?i)restart"]);
    }
    assert_eq!(source.run(&format!("{SLOTS}; select pubname from pg_publication")), "");

    source.run(assert_matches("ALTER SYSTEM [^;]*;", &error));
    source.server().stop();
    source.server().start_again();
    ExtractGroup::of(&source).add(&home);
}

#[test]
fn no_slot_is_free() {
    let (source, _) = pair_on(&Postgres::options().setting("max_replication_slots", "1").start());
    source.run("select pg_create_physical_replication_slot('standby')");

    let commands = format!("DBLOGIN SOURCEDB {}\nREGISTER EXTRACT ext1", source.url());
    refused(&Home::start(), &commands, &["max_replication_slots"]);
}

#[test]
fn a_missing_table() {
    let (source, target) = pair();
    let (home, login) = (Home::start(), format!("DBLOGIN SOURCEDB {}", source.url()));

    for tables in ["public.itme", "pubic.*"] {
        refused(&home, &format!("{login}\nADD TRANDATA {tables}"), &[tables]);
    }
    assert_eq!(source.run("select pubname from pg_publication"), "");

    home.add_groups(&source, &target);
    home.params("ext1", &home.read("dirprm/ext1.prm").replace("public.*", "public.itme"));
    refused(&home, "START ext1", &["public.itme"]);
}

#[test]
fn a_missing_checkpoint_table() {
    let (source, target) = pair();
    let home = Home::start();
    home.add_groups(&source, &target);

    target.run("drop table ggchkpt");
    refused(&home, "START rep1", &["ggchkpt", "ADD CHECKPOINTTABLE"]);
}

#[test]
fn an_extract_that_was_never_registered() {
    let (source, _) = pair();
    let home = Home::start();

    let commands =
        format!("DBLOGIN SOURCEDB {}\nADD EXTRACT ext1, TRANLOG, BEGIN NOW", source.url());
    refused(&home, &commands, &["REGISTER EXTRACT"]);
    assert_no_groups(&home);
}

#[test]
fn a_command_that_needs_a_login() {
    let home = Home::start();

    for command in ["ADD TRANDATA public.*", "REGISTER EXTRACT ext1", "ADD CHECKPOINTTABLE a.b"] {
        refused(&home, command, &["DBLOGIN"]);
    }
}

#[test]
fn a_missing_parameter_file() {
    let (source, target) = pair();
    let home = Home::start();
    home.add_groups(&source, &target);

    for group in ["ext1", "rep1"] {
        fs::remove_file(home.path().join(format!("dirprm/{group}.prm"))).unwrap();
        refused(&home, &format!("START {group}"), &[&format!("dirprm/{group}.prm"), "EDIT PARAMS"]);
        home.abends(group);
    }
}

#[test]
fn a_typing_error_in_a_command() {
    let home = Home::start();

    refused(&home, "STRAT ER *", &["Invalid command", "START"]);
    refused(&home, "ADD EXTRACT ext1, TRANLGO, BEGIN NOW", &["TRANLGO", "TRANLOG"]);
    refused(&home, "ADD REPLICAT rep1, EXTTRAIL ./dirdat/toolong", &["toolong", "two"]);
    refused(&home, "ADD EXTTRAIL ./dirdat/aa, EXTRACT nobody", &["(?i)nobody"]);
    assert_no_groups(&home);

    home.write("setup.oby", "INFO ALL\n\nINFO MANGER, DETIAL\n");
    refused(&home, "OBEY setup.oby", &[r"setup\.oby\D*3", "DETIAL"]);
}

#[test]
fn a_typing_error_in_a_parameter_file() {
    let (source, target) = pair();
    let home = Home::start();
    home.add_groups(&source, &target);
    write(&source, 1);

    let mistakes = [
        ("ext1", "EXTTRAIL", "EXTRAIL", r"ext1\.prm\D*3.*EXTRAIL.*EXTTRAIL"),
        ("ext1", "EXTRACT ext1", "EXTRACT ext2", r"ext1\.prm\D*1.*(?i)ext2"),
        ("ext1", "dirdat/ea", "dirdat/eb", "dirdat/e[ab]"),
        ("ext1", "public.*;", "public.*", r"ext1\.prm\D*4.*(;|semicolon)"),
        ("rep1", "GETTRUNCATES", "GETRUNCATES", r"rep1\.prm\D*3.*GETTRUNCATES"),
        ("rep1", "TARGET public", "TRAGET public", r"rep1\.prm\D*4.*TRAGET"),
    ];
    for (group, right, wrong, message) in mistakes {
        let text = home.read(&format!("dirprm/{group}.prm"));

        home.params(group, &text.replace(right, wrong));
        refused(&home, &format!("START {group}"), &[message]);
        home.params(group, &text);
    }

    home.ggsci("START ER *");
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn a_typing_error_in_the_parameters_of_manager() {
    let home = Home::empty();
    home.ggsci("CREATE SUBDIRS");
    home.params("mgr", &format!("PORT {}\nAUTORESTRAT ER *", home.port()));

    refused(&home, "START MANAGER", &[r"mgr\.prm\D*2", "AUTORESTART"]);
    assert_eq!(home.processes(), []);
}
