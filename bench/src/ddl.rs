//! What following changes of schema takes: for a burst of them in a database of many tables, and for
//! a stream that has none.

use std::time::Duration;

use ogg_testkit::{
    Database, Engine, ExtractGroup, Home, ReplicatGroup, assert_same, assert_same_tables, execute,
    prepare,
};

use crate::backlog::time_arrival;
use crate::measure::{LONGEST_RUN, Size, commit_marker, rate, time};
use crate::native;
use crate::workload::Workload;

const TABLES: u64 = 5000;
const STATEMENTS: u64 = 1000;

/// Of each kind. The quickest counts, as the difference that is sought is smaller than the noise.
const DRAINS: usize = 3;

/// The groups are stopped while the source runs the statements, so only their own work is timed.
pub fn follow(engine: &str, size: Size) -> String {
    let server = Engine::named(engine).start();
    let (source, target) = (server.database("source"), server.database("target"));
    let (tables, statements) = (size.of(TABLES), size.of(STATEMENTS));

    let create = |n| format!("create table t{n} (id int primary key, name varchar(20));\n");
    source.run(&String::from_iter((0..tables).map(create)));

    let home = Home::empty();
    let replicate = format!("REPLICATE many FROM {} TO {}", source.url(), target.url());
    let set_up = time(|| run_patiently(&home, &[&replicate, "WAIT many"])).as_secs_f64();
    home.ggsci("STOP ER *");

    source.run(&String::from_iter((0..statements).map(|n| {
        let (table, statement) = match n % 4 {
            0 => (n, format!("alter table t{n} add column price int default 7;")),
            1 => (n, format!("create index i{n} on t{n} (name);")),
            2 => (n, format!("alter table t{n} rename column name to title;")),
            _ => (tables + n, create(tables + n)),
        };
        format!("{statement} insert into t{table} (id) values (1);\n")
    })));
    let taken = time(|| run_patiently(&home, &["START ER *", "WAIT many"])).as_secs_f64();

    // A load restarts Replicat, so its counts would not tell.
    let touched = (0..statements).map(|n| format!("t{}", if n % 4 == 3 { tables + n } else { n }));
    assert_same_tables(&*source, &*target, &Vec::from_iter(touched));
    assert_eq!(target.run("select price, count(title) from t0, t2 group by price"), "7|0");

    format!("{statements} statements on {tables} tables in {taken:.1} s; set-up {set_up:.1} s")
}

/// `Home::ggsci` gives up after a minute, which so many tables may well take.
fn run_patiently(home: &Home, commands: &[&str]) {
    let mut ggsci = home.command("ggsci");
    ggsci.args(commands.iter().flat_map(|command| ["-c", command]));

    execute(ggsci, "", LONGEST_RUN).expect_success("the commands");
}

/// One backlog that has no DDL in it, drained in turn by groups with and without `DDL INCLUDE`.
pub fn unused(size: Size) -> String {
    let workload = Workload::all().into_iter().find(|it| it.name == "postgres.tpcb");
    let work = workload.expect("the workload").at(size);
    let (source, first_target) = (native::database(), native::database());
    prepare(&[&source], &work.schema);
    native::settle(&source);

    let drains = Vec::from_iter((0..2 * DRAINS).map(|number| {
        let (home, target) = (Home::start(), first_target.server().create(&format!("db{number}")));
        prepare(&[&target], &work.schema);
        ExtractGroup::of(&source).add(&home);
        ReplicatGroup::of(&source, &target).add(&home);

        // The first start installs the event trigger.
        let follows = number % 2 == 1;
        let parameters = home.read("dirprm/ext1.prm");
        home.params("ext1", &(parameters + if follows { "\nDDL INCLUDE MAPPED" } else { "" }));
        home.ggsci("START ER *\nWAIT rep1\nSTOP ER *");

        (follows, home, target)
    }));
    source.run(&work.changes.repeat(work.repeat as usize));
    commit_marker(&source);
    let mut quickest = [Duration::MAX; 2];

    for (follows, home, target) in drains {
        native::settle(&target);
        let taken = time_arrival(&target, || drop(home.ggsci("START ER *")), || home.errors());

        assert_same(&source, &target);
        quickest[usize::from(follows)] = taken.min(quickest[usize::from(follows)]);
    }
    let [without, with] = quickest;

    format!(
        "{:.2}x   with DDL INCLUDE {}; without {}",
        without.div_duration_f64(with),
        rate(work.count, with),
        rate(work.count, without)
    )
}
