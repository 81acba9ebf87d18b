//! PURGEOLDEXTRACTS removes what nothing needs, and never more.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use ogg_testkit::{Database, Home, ReplicatGroup, assert_matches};

use crate::manager::Site;

const PURGE: &str = "SEND MANAGER PURGEOLDEXTRACTS";
const EXPLAIN: &str = "SEND MANAGER GETPURGEOLDEXTRACTS";

/// Files 0 to 3 of trail `ea`, all applied by REP1, with both groups stopped.
fn with_four_files(rules: &str) -> Site {
    let site = Site::running(rules);

    for _ in 0..3 {
        site.assert_replicates();
        site.home.ggsci("SEND EXTRACT ext1, ROLLOVER");
    }
    site.assert_replicates();
    site.home.ggsci("STOP ER *");

    assert_eq!(files(&site.home, "dirdat"), [0, 1, 2, 3]);
    site
}

fn files(home: &Home, folder: &str) -> Vec<u32> {
    home.list(folder).iter().filter_map(|name| name.strip_prefix("ea")?.parse().ok()).collect()
}

fn purged(home: &Home) -> Vec<u32> {
    home.ggsci(PURGE);
    files(home, "dirdat")
}

fn make_old(home: &Home, seqno: u32) {
    let file = File::open(home.path().join(format!("dirdat/ea{seqno:09}"))).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_hours(3)).unwrap();
}

#[test]
fn a_stopped_reader_keeps_its_files_however_it_spells_the_trail() {
    let site = with_four_files("PURGEOLDEXTRACTS dirprm/../dirdat/e*");
    let home = &site.home;
    symlink("dirdat", home.path().join("linked")).unwrap();
    home.ggsci(&format!(
        "ADD REPLICAT late, EXTTRAIL {}/linked/ea, EXTSEQNO 1",
        home.path().display()
    ));

    let explained = home.ggsci(EXPLAIN);
    assert_matches(
        "ea000000000: due.*ea000000001 to ea000000002 .2 files.: kept by REPLICAT LATE\n",
        &explained,
    );
    assert_matches("ea000000003: kept by EXTRACT EXT1, .*REPLICAT REP1", &explained);
    assert_eq!(files(home, "dirdat"), [0, 1, 2, 3]);

    assert_eq!(purged(home), [1, 2, 3]);
    home.ggsci("DELETE late");
    assert_eq!(purged(home), [3]);
    home.logs("OGG-00957.*ea000000001 to .*ea000000002");

    home.ggsci("START ER *");
    site.assert_replicates();
}

#[test]
fn a_young_file_keeps_the_old_ones_after_it_and_every_rule_has_a_say() {
    let site = with_four_files(
        "PURGEOLDEXTRACTS ./dirdat/*, MINKEEPHOURS 2\nPURGEOLDEXTRACTS ./dirdat/ea, MINKEEPFILES 2",
    );
    let home = &site.home;

    [0, 2, 3].into_iter().for_each(|seqno| make_old(home, seqno));
    assert_eq!(purged(home), [1, 2, 3]);
    make_old(home, 1);
    assert_eq!(purged(home), [2, 3]);
}

#[test]
fn doubt_keeps_everything() {
    let site = with_four_files("PURGEOLDEXTRACTS ./dirdat/*");
    let home = &site.home;
    let keeps_all = |why: &str| {
        assert_eq!(purged(home), [0, 1, 2, 3]);
        assert_matches(&format!("ea000000000[^\n]*kept by [^\n]*{why}"), &home.ggsci(EXPLAIN));
    };

    home.write("dirchk/OTHER.cpr", "damaged");
    keeps_all("OTHER, whose checkpoint cannot be read");

    home.ggsci("DELETE other\nALTER rep1, EXTTRAIL ./later/ea, EXTSEQNO 40");
    std::os::unix::fs::symlink("dirdat", home.path().join("later")).unwrap();
    keeps_all("REP1, whose position is not in these files");

    home.ggsci("DELETE rep1");
    keeps_all("no group of this home reads");
}

#[test]
fn without_checkpoints_a_reader_loses_its_files_and_stops_at_the_gap() {
    let site = with_four_files("PURGEOLDEXTRACTS ./dirdat/*, NOUSECHECKPOINTS");
    let home = &site.home;
    ReplicatGroup { name: "late", ..ReplicatGroup::of(&site.source, &site.target) }.add(home);
    assert_eq!(purged(home), [3]);

    home.try_ggsci("START late");
    assert_matches("ea000000000", &home.abends("late"));

    assert_matches(
        "no longer has file number 1.*EXTSEQNO 3",
        &home.ggsci_fails("ALTER late, EXTSEQNO 1"),
    );
    assert_matches("are gone.*EXTSEQNO 3", &home.ggsci_fails("ALTER late, BEGIN 2001-01-01"));
    assert_eq!(site.target.run("select count(*) from item"), "4");
}

#[test]
fn a_file_goes_only_once_it_is_archived() {
    let site = with_four_files("PURGEOLDEXTRACTS ./dirdat/*, ARCHIVE old/trails");
    let home = &site.home;
    let content = |file: &str| fs::read(home.path().join(file)).unwrap();
    let originals = [0, 1, 2].map(|seqno| content(&format!("dirdat/ea00000000{seqno}")));

    // One copy is left from a purge that was cut short, and one is of another trail.
    home.write("old/trails/ea000000000", &originals[0]);
    home.write("old/trails/ea000000001", vec![0; originals[1].len()]);
    assert_matches("ea000000001 is there already", &home.ggsci_fails(PURGE));
    assert_eq!(files(home, "dirdat"), [0, 1, 2, 3]);

    fs::remove_file(home.path().join("old/trails/ea000000001")).unwrap();
    assert_eq!(purged(home), [3]);
    assert_eq!([0, 1, 2].map(|seqno| content(&format!("old/trails/ea00000000{seqno}"))), originals);
}

#[test]
fn a_trail_is_not_archived_onto_itself() {
    let site = with_four_files("PURGEOLDEXTRACTS ./dirdat/*, ARCHIVE linked");
    symlink("dirdat", site.home.path().join("linked")).unwrap();

    assert_matches("the trail's own folder", &site.home.ggsci_fails(PURGE));
    assert_eq!(files(&site.home, "dirdat"), [0, 1, 2, 3]);
}

#[test]
fn the_oldest_files_go_first_when_the_numbers_have_wrapped() {
    let home =
        Home::empty().with_manager("PURGEOLDEXTRACTS ./dirdat/*, NOUSECHECKPOINTS, MINKEEPFILES 3");
    let names = [
        "ea999999997",
        "ea999999998",
        "ea999999999",
        "ea000000000",
        "ea000000001",
        ".ea.head",
        "notes",
    ];
    names.iter().for_each(|name| home.write(&format!("dirdat/{name}"), ""));

    home.ggsci(PURGE);
    assert_eq!(
        home.list("dirdat"),
        [".ea.head", "ea000000000", "ea000000001", "ea999999999", "notes"]
    );
}
