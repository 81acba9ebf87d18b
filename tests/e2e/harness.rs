//! The other tests are only as good as the test kit: it must see differences, and leave nothing.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use ogg_testkit::{
    Database, Engine, Installation, PATIENCE, Postgres, PostgresOptions, Proxy, execute,
};

#[test]
fn a_digest_ignores_order_and_nothing_else() {
    for engine in ["postgres", "mariadb", "sqlite"] {
        let database = Engine::named(engine).start().database("db");
        let digest = |rows: &str| {
            database.run(&format!(
                "drop table if exists t; create table t (a text, b text); insert into t values {rows}"
            ));
            database.digest("t")
        };

        let original = digest("('a', 'b'), ('a', 'b'), ('c', null)");
        assert_eq!(original, digest("('c', null), ('a', 'b'), ('a', 'b')"));
        assert_ne!(original, digest("('a', 'b'), ('c', null), ('c', null)"));
        assert_ne!(original, digest("('a', 'b'), ('a', 'b'), ('c', '')"));
        assert_ne!(original, digest("('a', 'b'), ('ab', ''), ('c', null)"));
    }
}

#[test]
fn a_crash_keeps_what_was_committed_and_no_more() {
    for version in Installation::all() {
        let database = PostgresOptions::of(version).start().create("db");
        let mut open = database.session();
        open.run(
            "create table t (n int); insert into t values (1); begin; insert into t values (2)",
        );

        database.server().crash();
        database.server().start_again();
        assert_eq!(database.run("select n from t"), "1");
        assert!(database.server().log().contains("automatic recovery"));
    }
}

#[test]
fn a_failing_test_leaves_no_server_and_no_files() {
    let server = Postgres::start();
    let folder = server.data_folder().to_owned();
    let postmaster = std::fs::read_to_string(folder.join("postmaster.pid")).unwrap();
    let process = std::path::Path::new("/proc").join(postmaster.lines().next().unwrap());
    assert!(process.exists());

    let failed = catch_unwind(AssertUnwindSafe(move || server.admin().run("no such statement")));
    assert!(failed.is_err() && !folder.exists() && !process.exists());
}

#[test]
fn a_distant_server_takes_a_round_trip_to_answer() {
    let server = Postgres::start();
    let round_trip = Duration::from_millis(100);
    let proxy = Proxy::distant(server.port(), round_trip);

    let mut psql = server.installation().client("psql");
    psql.arg("-AtX").arg(format!("postgres://postgres@127.0.0.1:{}/postgres", proxy.port()));

    let began = Instant::now();
    assert_eq!(execute(psql, "select 1; select 2;", PATIENCE).text, "1\n2\n");
    assert!(began.elapsed() >= round_trip * 3);
}
