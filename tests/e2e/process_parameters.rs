//! The parameters that steer a group's process, and CHECKPARAMS on files as sites write them.

use ogg_core::time::Timestamp;
use ogg_testkit::{Database, Home, Sqlite, assert_matches, prepare, wait_for};

use crate::fixtures::{TABLES, pair, start_and_abend, write};

const IDS: &str = "select id from item order by id";
const COUNT: &str = "select count(*) from item";

/// EXT1 and REP1, which are stopped.
fn groups(source: &dyn Database, target: &dyn Database) -> Home {
    let home = Home::start();
    home.add_groups(source, target);
    home
}

fn sqlite_pair() -> (Sqlite, Sqlite) {
    let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
    prepare(&[&source, &target], TABLES);
    (source, target)
}

fn put_above(home: &Home, group: &str, parameters: &str) {
    let file = format!("dirprm/{group}.prm");
    home.write(&file, format!("{parameters}\n{}", home.read(&file)));
}

fn run_to_end(home: &Home, group: &str) {
    home.ggsci(&format!("START {group}"));
    home.shows(&format!("STATUS {group}"), "STOPPED");
}

fn in_seconds(seconds: i64) -> Timestamp {
    Timestamp(Timestamp::now().0 + seconds * 1_000_000)
}

#[test]
fn the_sample_files_are_valid_goldengate() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/params");
    let said = Home::empty().ggsci(&format!("CHECKPARAMS '{folder}', SYNTAXONLY"));

    assert_matches("0 of 30 files must change", &said);
}

#[test]
fn end_runtime_works_off_the_backlog_and_stops() {
    let (postgres, sqlite) = (pair(), sqlite_pair());
    let pairs: [(&dyn Database, &dyn Database); 2] =
        [(&postgres.0, &postgres.1), (&sqlite.0, &sqlite.1)];

    for (source, target) in pairs {
        let home = groups(source, target);
        put_above(&home, "ext1", "END RUNTIME");
        put_above(&home, "rep1", "END RUNTIME");

        for id in 1..=2 {
            write(source, id);
            run_to_end(&home, "ext1");
            run_to_end(&home, "rep1");
            assert_eq!(target.run(COUNT).trim(), id.to_string());
        }
    }
}

#[test]
fn end_stops_before_the_first_later_transaction_and_loses_nothing() {
    let (source, target) = pair();
    let home = groups(&source, &target);
    let end_after = |id| {
        write(&source, id);
        format!("END {}", Timestamp::now().precise())
    };
    let (first, second) = (end_after(1), end_after(2));
    let plain = ["ext1", "rep1"].map(|group| (group, home.read(&format!("dirprm/{group}.prm"))));
    write(&source, 3);

    put_above(&home, "ext1", &second);
    put_above(&home, "rep1", &first);
    run_to_end(&home, "ext1");
    run_to_end(&home, "rep1");
    assert_eq!(target.run(IDS).trim(), "1");

    home.params("rep1", &format!("END RUNTIME\n{}", plain[1].1));
    run_to_end(&home, "rep1");
    assert_eq!(target.run(COUNT).trim(), "2");

    plain.iter().for_each(|(group, text)| home.params(group, text));
    home.ggsci("START ER *");
    target.shows("select count(*) from log", "3");
}

#[test]
fn grouptransops_cuts_between_transactions_and_reportcount_counts_them() {
    let (source, target) = pair();
    let home = groups(&source, &target);
    (1..=6).for_each(|id| write(&source, id));

    put_above(&home, "ext1", "END RUNTIME");
    put_above(&home, "rep1", "END RUNTIME\nGROUPTRANSOPS 3\nREPORTCOUNT EVERY 8 RECORDS, RATE");
    run_to_end(&home, "ext1");
    run_to_end(&home, "rep1");

    let transactions = "select string_agg(ids, ' ' order by ids) from \
                        (select string_agg(id::text, '' order by id) as ids from item group by xmin::text) t";
    assert_eq!(target.run(transactions).trim(), "12 34 56");

    let report = home.read("dirrpt/REP1.rpt");
    assert_matches(r" 8 records processed as of [-\d :]+\(rate \d+,delta \d+\)", &report);
    assert_eq!(report.matches("records processed").count(), 1, "{report}");
}

#[test]
fn a_deferred_transaction_waits_and_can_be_stopped() {
    let (source, target) = pair();
    let home = groups(&source, &target);
    let plain = home.read("dirprm/rep1.prm");

    put_above(&home, "rep1", "DEFERAPPLYINTERVAL 1 HOUR");
    write(&source, 1);
    home.ggsci("START ER *");
    home.shows("SEND rep1, STATUS", "Waiting on deferred apply");
    home.ggsci("STOP rep1");
    assert_eq!(target.run(COUNT).trim(), "0");

    home.params("rep1", &format!("DEFERAPPLYINTERVAL 2 SECONDS\n{plain}"));
    let earliest = in_seconds(2);
    write(&source, 2);
    home.ggsci("START rep1");
    target.shows(COUNT, "2");
    assert!(Timestamp::now() >= earliest);
}

#[test]
fn the_report_follows_its_schedule_and_shows_variables() {
    let (source, target) = sqlite_pair();
    let home = groups(&source, &target);
    let soon = in_seconds(4).local().format("%H:%M:%S");
    let variables =
        "SETENV (SITE = 'north')\nSETENV (PGPASSWORD = s3cret)\nGETENV (SITE)\nGETENV (PGPASSWORD)";

    put_above(&home, "rep1", &format!("{variables}\nREPORT AT {soon}\nREPORTROLLOVER AT {soon}"));
    write(&source, 1);
    home.ggsci("START ER *");
    wait_for("a new report", || home.read("dirrpt/REP1.rpt").contains("Continuing at"));

    let aged = home.read("dirrpt/REP10.rpt");
    assert_matches(r#"GETENV \(SITE\) = "north""#, &aged);
    assert_matches("Run Time Statistics", &aged);
    assert!(!aged.contains("s3cret"), "{aged}");
}

#[test]
fn the_checkparams_parameter_checks_and_does_nothing_else() {
    let (source, target) = sqlite_pair();
    let home = groups(&source, &target);
    write(&source, 1);

    put_above(&home, "ext1", "END RUNTIME");
    put_above(&home, "rep1", "CHECKPARAMS");
    run_to_end(&home, "ext1");
    run_to_end(&home, "rep1");
    home.logs("The parameters have no errors");
    assert_eq!(target.run(COUNT).trim(), "0");

    put_above(
        &home,
        "rep1",
        "MAP main.item, TARGET main.first;\nMAP main.log, TARGET main.second;",
    );
    assert_matches("main.first does not exist", &start_and_abend(&home, "rep1"));
    assert_matches("line 2: target table main.second", &home.read("dirrpt/REP1.rpt"));
}

#[test]
fn an_exclusion_below_a_trail_holds_for_that_trail_alone() {
    let (source, target) = sqlite_pair();
    let home = groups(&source, &target);
    let second = "EXTTRAIL ./dirdat/zz\nTABLEEXCLUDE main.log\nTABLE main.*;";

    home.params("ext1", &format!("{}\n{second}", home.read("dirprm/ext1.prm")));
    write(&source, 1);
    home.ggsci("ADD EXTTRAIL ./dirdat/zz, EXTRACT ext1\nSTART ER *");
    target.shows("select count(*) from log", "1");

    let stats = home.shows("STATS ext1, TOTAL", r"(?s)dirdat/zz.*main\.item");
    assert!(!stats.split_once("dirdat/zz").unwrap().1.contains("main.log"), "{stats}");
}
