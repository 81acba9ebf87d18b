//! Each `sslmode` protects at least as much as it does in `psql`.

use ogg_testkit::{
    Authority, Database, ExtractGroup, Home, Postgres, PostgresDatabase, ReplicatGroup, assert_same,
};

use crate::fixtures::{on_sampled_versions, pair, pair_on, refused, write};

const ROLE: &str = "create role ogg login superuser password 'tr0ub4dor'";

/// The server's certificate names `localhost`, and not its address.
fn url(database: &PostgresDatabase, host: &str, options: &str) -> String {
    format!("{}?{options}", database.url_as("ogg:tr0ub4dor").replace("127.0.0.1", host))
}

fn trusting(authority: &Authority, mode: &str) -> String {
    format!("sslmode={mode}&sslrootcert={}", authority.certificate().display())
}

/// Gives whether the groups' connections were encrypted: `t`, `f`, or both.
fn replicate(
    source: &PostgresDatabase,
    target: &PostgresDatabase,
    host: &str,
    options: &str,
) -> String {
    let home = Home::start();
    ExtractGroup { login: url(source, host, options), ..ExtractGroup::of(source) }.add(&home);
    ReplicatGroup { login: url(target, host, options), ..ReplicatGroup::of(source, target) }
        .add(&home);
    home.ggsci("START ER *");

    // Far more than one TLS record holds.
    write(source, 1);
    source.run("insert into log select repeat(md5(i::text), 500) from generate_series(1, 100) i");
    home.catch_up(source, target);
    assert_same(source, target);

    source.run(
        "select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid)
         where usename = 'ogg' and state is not null",
    )
}

#[test]
fn each_mode_encrypts_as_it_says() {
    let authority = Authority::create();
    let modes = [
        ("127.0.0.1", "sslmode=disable".to_owned(), "f"),
        ("127.0.0.1", "application_name=default".to_owned(), "t"),
        ("127.0.0.1", "sslmode=prefer".to_owned(), "t"),
        ("127.0.0.1", "sslmode=require".to_owned(), "t"),
        ("127.0.0.1", trusting(&authority, "verify-ca"), "t"),
        ("localhost", trusting(&authority, "verify-full"), "t"),
    ];

    for (host, options, encrypted) in modes {
        let (source, target) = pair_on(&Postgres::options().tls(&authority).start());
        source.run(ROLE);
        assert_eq!(replicate(&source, &target, host, &options), encrypted, "{options}");
    }
}

#[test]
fn a_server_that_insists_on_tls_gets_it() {
    let authority = Authority::create();

    on_sampled_versions(|options| {
        let options = options.tls(&authority).access("hostssl all all 127.0.0.1/32 scram-sha-256");
        let (source, target) = pair_on(&options.start());
        source.run(ROLE);

        let plain = url(&source, "127.0.0.1", "sslmode=disable");
        refused(&Home::start(), &format!("DBLOGIN SOURCEDB {plain}"), &["pg_hba"]);
        assert_eq!(replicate(&source, &target, "127.0.0.1", "sslmode=allow"), "t");
    });
}

#[test]
fn a_server_without_tls_is_refused_by_the_modes_that_need_it() {
    let (source, _) = pair();
    source.run(ROLE);
    let (home, authority) = (Home::start(), Authority::create());
    let login = |options: &str| format!("DBLOGIN SOURCEDB {}", url(&source, "localhost", options));

    home.ggsci(&login("sslmode=allow"));
    home.ggsci(&login("sslmode=prefer"));
    for mode in ["require", "verify-ca", "verify-full"] {
        refused(&home, &login(&trusting(&authority, mode)), &["TLS|SSL"]);
    }
    refused(&home, &login("sslmode=verify_full"), &["sslmode", "verify-full"]);
}

#[test]
fn a_certificate_from_a_stranger_or_for_another_name_is_refused() {
    let (authority, stranger) = (Authority::create(), Authority::create());
    let (source, _) = pair_on(&Postgres::options().tls(&authority).start());
    source.run(ROLE);

    let home = Home::start();
    let attempts = [
        ("127.0.0.1", trusting(&authority, "verify-full")),
        ("localhost", trusting(&stranger, "verify-full")),
        ("localhost", trusting(&stranger, "verify-ca")),
        ("localhost", trusting(&stranger, "require")),
        ("localhost", "sslmode=verify-full".to_owned()),
    ];
    for (host, options) in attempts {
        let login = format!("DBLOGIN SOURCEDB {}", url(&source, host, &options));
        refused(&home, &login, &["(?i)certificate"]);
    }
}

#[test]
fn a_client_certificate_logs_in() {
    let authority = Authority::create();
    let options = Postgres::options().tls(&authority).access("hostssl all all 127.0.0.1/32 cert");
    let (source, target) = pair_on(&options.start());
    source.run("create role ogg login superuser");

    let (certificate, key) = authority.issue("ogg");
    let (mode, certificate, key) =
        (trusting(&authority, "verify-full"), certificate.display(), key.display());
    let options = format!("{mode}&sslcert={certificate}&sslkey={key}");
    assert_eq!(replicate(&source, &target, "localhost", &options), "t");
}
