//! Runs the files in `tests/cases`, whose README describes them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{env, fs};

use ogg_testkit::{
    Database, Engine, ExtractGroup, Home, ReplicatGroup, Sections, assert_matches,
    assert_same_tables, prepare,
};

use crate::fixtures::{fill_trail, replicate, sampled, start_and_abend};

const SECTIONS: [&str; 12] = [
    "both",
    "source",
    "target",
    "maps",
    "replicate",
    "changes",
    "compare",
    "stops",
    "query",
    "expect",
    "since",
    "before",
];

#[test]
fn mariadb_to_mariadb() {
    run_files("mariadb", "mariadb");
}

#[test]
fn postgres_to_postgres() {
    run_files("postgres", "postgres");
}

#[test]
fn postgres_to_sqlite() {
    run_files("postgres", "sqlite");
}

#[test]
fn sqlite_to_postgres() {
    run_files("sqlite", "postgres");
}

#[test]
fn sqlite_to_sqlite() {
    run_files("sqlite", "sqlite");
}

#[test]
fn mariadb_to_postgres() {
    run_files("mariadb", "postgres");
}

#[test]
fn postgres_to_mariadb() {
    run_files("postgres", "mariadb");
}

fn run_files(source: &str, target: &str) {
    let mut cases = read_cases(&format!("{source}-{target}."));
    assert!(!cases.is_empty(), "there are no cases from {source} to {target}");

    if let Ok(word) = env::var("CASE") {
        cases.retain(|case| case.name.contains(&word));
    }

    let mut failures = Vec::new();
    for case in &cases {
        let mut pairings = pairings(source, target);
        pairings.retain(|engines| engines.iter().all(|it| case.exists_on(it)));

        for engines in sampled(&case.name, pairings) {
            let title = format!("{} from {} to {}", case.name, engines[0], engines[1]);
            println!("{title}");

            if catch_unwind(AssertUnwindSafe(|| case.run(&engines))).is_err() {
                failures.push(title);
            }
        }
    }
    assert!(failures.is_empty(), "these cases do not hold:\n{}", failures.join("\n"));
}

/// Every version of either engine, once.
fn pairings(source: &str, target: &str) -> Vec<[Engine; 2]> {
    let (sources, targets) = (Engine::versions(source), Engine::versions(target));
    let count = sources.len().max(targets.len());

    let pairs = sources.into_iter().cycle().zip(targets.into_iter().cycle());
    pairs.take(count).map(Into::into).collect()
}

fn read_cases(prefix: &str) -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let mut cases = Vec::new();

    for entry in fs::read_dir(folder).unwrap().flatten() {
        let file = entry.file_name().into_string().unwrap();
        let Some(topic) = file.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(".sql"))
        else {
            continue;
        };

        let text = format!("\n{}", fs::read_to_string(entry.path()).unwrap());
        for case in text.split("\n-- case: ").skip(1) {
            let (name, body) = case.split_once('\n').unwrap();
            let sections = Sections::parse(body, &SECTIONS);
            cases.push(Case { name: format!("{topic}/{name}"), sections });
        }
    }
    cases.sort_by(|left, right| left.name.cmp(&right.name));
    cases
}

struct Case {
    name: String,
    sections: Sections,
}

impl Case {
    fn exists_on(&self, engine: &Engine) -> bool {
        let Engine::Postgres(installation) = engine else { return true };
        let bound = |section| -> Option<u32> {
            Some(assert_matches(r"^\d+", self.sections.get(section)?).parse().unwrap())
        };

        (bound("since").unwrap_or(0)..bound("before").unwrap_or(u32::MAX))
            .contains(&installation.major())
    }

    fn run(&self, [source, target]: &[Engine; 2]) {
        let server = source.start();
        let other_server = (target != source).then(|| target.start());
        let source = server.database("source");
        let target = other_server.unwrap_or(server).database("target");
        let (source, target, text) = (&*source, &*target, |name| self.sections.text(name));

        let sources = ["both", "source", "replicate"].map(text);
        prepare(&[source], &sources.join("\n"));
        let mut tables = source.tables();
        tables.extend(text("compare").split_whitespace().map(str::to_owned));

        let home = match self.sections.get("replicate") {
            Some(_) => self.replicate(source, target),
            None => self.drain_backlog(source, target),
        };

        if let Some(cause) = self.sections.get("stops") {
            self.check_stop(&home, target, cause);
        } else {
            home.catch_up(source, target);

            // The marker can overtake a table that is being reloaded.
            self.sections.get("replicate").inspect(|_| _ = home.ggsci("WAIT one"));
        }

        if let Some(query) = self.sections.get("query") {
            assert_eq!(target.run(query).trim_end(), text("expect"));
        } else if self.sections.get("stops").is_none() {
            assert_same_tables(source, target, &tables);
        }
    }

    fn replicate(&self, source: &dyn Database, target: &dyn Database) -> Home {
        let home = Home::empty();

        home.ggsci(&replicate("one", source, target, ""));
        source.run(&format!("{}\n", self.sections.text("changes")));
        home
    }

    /// One backlog, so that batching and folding meet every change at once.
    fn drain_backlog(&self, source: &dyn Database, target: &dyn Database) -> Home {
        let (home, text) = (Home::start(), |name| self.sections.text(name));
        prepare(&[target], &format!("{}\n{}", text("both"), text("target")));

        ExtractGroup::of(source).add(&home);
        self.replicat(source, target).add(&home);

        source.run(&format!("{}\n", text("changes")));
        home.try_ggsci("START EXTRACT ext1");
        fill_trail(&home, source);
        home.try_ggsci("START REPLICAT rep1");
        home
    }

    fn replicat(&self, source: &dyn Database, target: &dyn Database) -> ReplicatGroup {
        let mut group = ReplicatGroup::of(source, target);

        if let Some(maps) = self.sections.get("maps") {
            group.maps = maps.replace("$S", source.schema()).replace("$T", target.schema());
        }
        group
    }

    /// A restart must not get past the fault.
    fn check_stop(&self, home: &Home, target: &dyn Database, cause: &str) {
        let groups = home.shows("INFO ALL", "ABENDED");
        let group = assert_matches(r"ABENDED\s+(\w+)", &groups);

        // The cause must be on one line, and the time of day must not be taken for a key.
        let cause = format!(r"OGG-\d+(?-s:.*(?:{cause}))");
        let first = home.errors();
        assert_matches(&cause, &first);
        assert_matches(&cause, &start_and_abend(home, group)[first.len()..]);

        assert_eq!(target.run("select count(*) from done"), "0", "a later transaction arrived");
    }
}
