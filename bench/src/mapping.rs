//! What clauses cost a Replicat: for each row, and as it starts.

use std::time::Duration;

use ogg_testkit::{Database, ExtractGroup, Home, ReplicatGroup, prepare};

use crate::measure::{
    Size, capture_backlog, commit_marker, has_marker, milliseconds, rate, time, wait_until,
};
use crate::native;

const TABLE: &str = "
    create table person (
        id bigint primary key, first text, last text, sex char(1), cents int, born text,
        name text, title text, amount numeric(12,2), size text)";

const CLAUSES: &str = "
    FILTER (cents >= 0),
    COLMAP (USEDEFAULTS,
        name = @STRCAT (first, ' ', last),
        last = @STRUP (last),
        title = @CASE (sex, 'f', 'Ms', 'm', 'Mr', 'Mx'),
        amount = @COMPUTE (cents * 0.01),
        size = @IF (cents > 1000, 'large', 'small'))";

const ROUNDS: usize = 3;

/// The source's rows already hold what the clauses compute, so the target does the same work for both.
pub fn functions(size: Size) -> String {
    let (source, target, count) = (native::database(), native::database(), size.of(1_000_000));
    prepare(&[&source, &target], TABLE);
    source.run("alter table person replica identity full");

    let home = Home::start();
    ExtractGroup::of(&source).add(&home);
    source.run(&format!(
        "insert into person
         select g, first, last, 'f', g % 9999, '1990-02-03', first || ' ' || last, 'Ms',
                g % 9999 * 0.01, case when g % 9999 > 1000 then 'large' else 'small' end
         from generate_series(1, {count}) g, left(md5(g::text), 8) first, upper(md5(g::text)) last"
    ));
    commit_marker(&source);
    capture_backlog(&home);
    home.ggsci("STOP EXTRACT ext1");

    let digest = "select count(*), sum(hashtext(person::text)) from person";
    let expected = source.run(digest);
    let mut best = [Duration::MAX; 2];

    for _ in 0..ROUNDS {
        for (clauses, best) in ["", CLAUSES].into_iter().zip(&mut best) {
            let maps = format!(
                "MAP public.done, TARGET public.done;\nMAP public.person, TARGET public.person {clauses};"
            );
            target.run("truncate person, done");
            native::settle(&target);
            ReplicatGroup { maps, ..ReplicatGroup::of(&source, &target) }.add(&home);
            let mut poller = target.session();

            *best = (*best).min(time(|| {
                home.ggsci("START REPLICAT rep1");
                wait_until(|| has_marker(&mut *poller), || home.errors());
            }));
            assert_eq!(target.run(digest), expected);
            home.ggsci(&format!(
                "STOP REPLICAT rep1\nDBLOGIN SOURCEDB {}\nDELETE REPLICAT rep1",
                target.url()
            ));
        }
    }
    let [plain, mapped] = best;
    let share = 100.0 * plain.div_duration_f64(mapped);

    format!("{share:.0}%   mapped {}; plain {}", rate(count, mapped), rate(count, plain))
}

/// From START until the first change has arrived. Each MAP has a table of its own, and clauses.
pub fn start(size: Size) -> String {
    let (source, target, count) = (native::database(), native::database(), size.of(10_000));
    prepare(&[&source, &target], "");
    target.run(&format!(
        "set synchronous_commit = off;
         select format('create table t%s (id int, n int)', g) from generate_series(1, {count}) g \\gexec"
    ));
    let maps = (1..=count).map(|n| {
        format!("MAP public.t{n}, TARGET public.t{n}, WHERE (id > {n}), COLMAP (USEDEFAULTS, n = id * 2);\n")
    });
    let maps = maps.collect::<String>() + "MAP public.done, TARGET public.done;";

    let home = Home::start();
    ExtractGroup::of(&source).add(&home);
    ReplicatGroup { maps, ..ReplicatGroup::of(&source, &target) }.add(&home);
    commit_marker(&source);
    capture_backlog(&home);
    let mut poller = target.session();

    let taken = time(|| {
        home.ggsci("START REPLICAT rep1");
        wait_until(|| has_marker(&mut *poller), || home.errors());
    });
    format!("{} with {count} MAPs", milliseconds(taken))
}
