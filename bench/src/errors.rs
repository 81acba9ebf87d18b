//! One trail in which one row in a thousand is bad for the target, applied under each kind of error
//! rule, beside no rule on a target that takes every row. Only Replicat is timed.

use ogg_testkit::{Database, ExtractGroup, Home, ReplicatGroup, assert_same, prepare};

use crate::measure::{Size, capture_backlog, commit_marker, has_marker, rate, time, wait_until};
use crate::native;
use crate::workload::Workload;

struct Trial {
    title: &'static str,
    rule: &'static str,
    /// SQL that makes the target refuse or lack some rows.
    spoil: &'static str,
    /// A table and a condition for the rows that need not arrive.
    lost: Option<(&'static str, &'static str)>,
}

const PLAIN: Trial = Trial { title: "plain", rule: "", spoil: "", lost: None };

pub fn inserts(size: Size) -> String {
    let collisions = Trial {
        title: "HANDLECOLLISIONS",
        rule: "HANDLECOLLISIONS",
        spoil: "insert into event (id) select generate_series(7, $COUNT - 1, 1000)",
        lost: None,
    };
    let refusals = Trial {
        title: "DISCARD",
        rule: "REPERROR (DEFAULT, DISCARD)",
        spoil: "alter table event add check (kind <> 7)",
        lost: Some(("event", "kind = 7")),
    };
    compare("postgres.ingest", size, [collisions, refusals])
}

/// One change in four is to an account.
pub fn updates(size: Size) -> String {
    let spoil = "delete from account where id % 250 = 7";
    let lost = Some(("account", "id % 250 = 7"));

    compare(
        "postgres.tpcb",
        size,
        [
            Trial { title: "HANDLECOLLISIONS", rule: "HANDLECOLLISIONS", spoil, lost },
            Trial { title: "DISCARD", rule: "REPERROR (DEFAULT, DISCARD)", spoil, lost },
        ],
    )
}

fn compare(workload: &str, size: Size, trials: [Trial; 2]) -> String {
    let workload = Workload::all().into_iter().find(|it| it.name == workload);
    let work = workload.expect("the workload to exist").at(size);
    let (source, home) = (native::database(), Home::start());

    prepare(&[&source], &work.schema);
    ExtractGroup::of(&source).add(&home);
    source.run(&work.changes);
    commit_marker(&source);
    capture_backlog(&home);
    home.ggsci("STOP EXTRACT ext1");

    let run = |trial: &Trial, name| {
        let target = native::database();
        let spoil = trial.spoil.replace("$COUNT", &work.count.to_string());
        prepare(&[&target], &format!("{}\n{spoil}", work.schema));
        native::settle(&target);

        let maps = format!("{}\nMAP public.*, TARGET public.*;", trial.rule);
        ReplicatGroup { name, maps, ..ReplicatGroup::of(&source, &target) }.add(&home);
        let mut poller = target.session();
        let taken = time(|| {
            home.ggsci(&format!("START REPLICAT {name}"));
            wait_until(|| has_marker(&mut *poller), || home.errors());
        });
        home.ggsci(&format!("STOP REPLICAT {name}"));

        if let Some((table, rows)) = trial.lost {
            for side in [&source, &target] {
                side.run(&format!("delete from {table} where {rows}"));
            }
        }
        assert_same(&source, &target);
        taken
    };

    let plain = run(&PLAIN, "plain");
    let shares = trials.iter().zip(["first", "second"]).map(|(trial, name)| {
        format!("{} {:.0}%", trial.title, 100.0 * plain.div_duration_f64(run(trial, name)))
    });
    format!("{} of the plain {}", Vec::from_iter(shares).join(", "), rate(work.count, plain))
}
