//! One trail in which one row in a thousand is bad for the target, applied under each kind of error
//! rule, beside no rule on a target that takes every row. Only Replicat is timed.

use ogg_testkit::{Database, ExtractGroup, Home, ReplicatGroup, Sqlite, assert_same, prepare};

use crate::measure::{Size, capture_backlog, commit_marker, has_marker, rate, time, wait_until};
use crate::workload::{Work, Workload};
use crate::{mariadb, native, sqlite};

const DISCARD: &str = "REPERROR (DEFAULT, DISCARD)";

struct Trial {
    title: &'static str,
    rule: &'static str,
    /// SQL for a target that refuses or lacks some rows.
    schema: String,
    /// A table and a condition for the rows that need not arrive.
    lost: Option<(&'static str, &'static str)>,
}

pub fn inserts(engine: &str, size: Size) -> String {
    let work = work(&format!("{engine}.ingest"), size);
    let ids = Vec::from_iter((507..work.count).step_by(1000).map(|id| format!("({id})")));

    let collisions = Trial {
        title: "HANDLECOLLISIONS",
        rule: "HANDLECOLLISIONS",
        schema: format!("{}\ninsert into event (id) values {};", work.schema, ids.join(", ")),
        lost: None,
    };
    let refusals = Trial {
        title: "DISCARD",
        rule: DISCARD,
        schema: work.schema.replace("primary key", "primary key check (id % 1000 <> 507)"),
        lost: Some(("event", "id % 1000 = 507")),
    };
    compare(engine, &work, [collisions, refusals])
}

/// One change in four is to an account.
pub fn updates(engine: &str, size: Size) -> String {
    let work = work(&format!("{engine}.tpcb"), size);
    let trial = |title, rule| Trial {
        title,
        rule,
        schema: format!("{}\ndelete from account where id % 250 = 7;", work.schema),
        lost: Some(("account", "id % 250 = 7")),
    };
    compare(
        engine,
        &work,
        [trial("HANDLECOLLISIONS", "HANDLECOLLISIONS"), trial("DISCARD", DISCARD)],
    )
}

fn work(name: &str, size: Size) -> Work {
    Workload::all().into_iter().find(|it| it.name == name).expect("the workload to exist").at(size)
}

fn database(engine: &str, schema: &str) -> Box<dyn Database> {
    match engine {
        "postgres" => {
            let database = native::database();
            prepare(&[&database], schema);
            native::settle(&database);
            Box::new(database)
        }
        "mariadb" => {
            let database = mariadb::database();
            prepare(&[&database], schema);
            Box::new(database)
        }
        _ => Box::new(sqlite::database("db", schema)),
    }
}

/// A source whose changes an Extract of `home` is yet to capture.
fn source_with_backlog(engine: &str, work: &Work, home: &Home) -> Box<dyn Database> {
    if engine == "sqlite" {
        let source: Sqlite = sqlite::database("source", &work.schema);
        ExtractGroup::of(&source).add(home);
        sqlite::run_application(&source, work);
        return Box::new(source);
    }
    let source = database(engine, &work.schema);
    ExtractGroup::of(&*source).add(home);
    source.run(&work.changes);
    source
}

fn compare(engine: &str, work: &Work, trials: [Trial; 2]) -> String {
    let home = Home::start();
    let source = &*source_with_backlog(engine, work, &home);

    commit_marker(source);
    capture_backlog(&home);
    home.ggsci("STOP EXTRACT ext1");

    let run = |trial: &Trial, name| {
        let target = &*database(engine, &trial.schema);
        let usual = ReplicatGroup::of(source, target);
        let maps = format!("{}\n{}", trial.rule, usual.maps);

        ReplicatGroup { name, maps, ..usual }.add(&home);
        let mut poller = target.session();
        let taken = time(|| {
            home.ggsci(&format!("START REPLICAT {name}"));
            wait_until(|| has_marker(&mut *poller), || home.errors());
        });
        home.ggsci(&format!("STOP REPLICAT {name}"));

        if let Some((table, rows)) = trial.lost {
            for side in [source, target] {
                side.run(&format!("delete from {table} where {rows}"));
            }
        }
        assert_same(source, target);
        taken
    };

    let plain =
        run(&Trial { title: "", rule: "", schema: work.schema.clone(), lost: None }, "plain");
    let shares = trials.iter().zip(["first", "second"]).map(|(trial, name)| {
        format!("{} {:.0}%", trial.title, 100.0 * plain.div_duration_f64(run(trial, name)))
    });
    format!("{} of the plain {}", Vec::from_iter(shares).join(", "), rate(work.count, plain))
}
