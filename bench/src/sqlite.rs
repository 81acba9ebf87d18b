//! SQLite has no replication of its own to compare with, so each stage is timed alone: the
//! application with and without the capture triggers, Extract, and Replicat.

use std::time::Duration;

use ogg_testkit::{Database, Home, Session, Sqlite, assert_same, prepare};

use crate::measure::{
    capture_backlog, commit_marker, has_marker, peak_memory, rate, time, wait_until,
};
use crate::workload::Work;

pub fn database(name: &str, schema: &str) -> Sqlite {
    let database = Sqlite::create(name);
    prepare(&[&database], &format!("pragma journal_mode = wal;\n{schema}"));
    database
}

pub fn stages(work: &Work) -> String {
    let [plain, source, target] =
        ["plain", "source", "target"].map(|it| database(it, &work.schema));

    let home = Home::start();
    home.add_groups(&source, &target);

    let (unwatched, watched) = (run_application(&plain, work), run_application(&source, work));
    commit_marker(&source);

    let capture = time(|| capture_backlog(&home));
    let mut poller = target.session();
    let apply = time(|| {
        home.ggsci("START REPLICAT rep1");
        wait_until(|| has_marker(&mut *poller), || home.errors());
    });
    assert_same(&source, &target);

    format!(
        "capture {}, apply {}, {}; the application takes {:.2}x as long with triggers: {}",
        rate(work.count, capture),
        rate(work.count, apply),
        peak_memory(&home),
        watched.div_duration_f64(unwatched),
        rate(work.count, watched),
    )
}

/// With prepared statements and no sync at a commit, where the triggers weigh the most.
pub fn run_application(database: &Sqlite, work: &Work) -> Duration {
    let mut connection = database.connect();
    connection.run("pragma synchronous = normal");

    let prepared = |sql| connection.prepare(sql).expect("a valid statement");
    let mut statements = Vec::from_iter(work.changes.split_inclusive(";\n").map(prepared));

    time(|| {
        for turn in 1..=work.repeat.cast_signed() {
            for statement in &mut statements {
                if statement.parameter_count() > 0 {
                    statement.raw_bind_parameter(1, turn).expect("to bind the turn");
                }
                statement.raw_execute().expect("the statement to succeed");
            }
        }
    })
}
