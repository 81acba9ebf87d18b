//! Where changes may have been lost, a group stops. It never goes on from wherever it can.

use std::fs;

use ogg_testkit::{
    Database, ExtractGroup, Home, Installation, Postgres, PostgresDatabase, PostgresOptions,
    ReplicatGroup, assert_matches, assert_same,
};

use crate::fixtures::{
    SLOTS, fill_trail, on_sampled_versions, pair, pair_on, start_and_abend, stop_extract, write,
};

/// Item 1 arrives. With Extract stopped, item 2 is written and then lost by `loss`, in which `$SLOT`
/// is the slot's name. Extract must stop with `cause`, and item 3 must not arrive.
fn assert_stops_after(options: PostgresOptions, loss: &str, cause: &str) {
    let (source, target) = pair_on(&options.start());
    let home = Home::replicating(&source, &target);
    write(&source, 1);
    home.catch_up(&source, &target);

    stop_extract(&home, &source);
    let slot = source.run(SLOTS);
    write(&source, 2);
    source.run(&loss.replace("$SLOT", &slot));
    write(&source, 3);

    for _ in 0..2 {
        assert_matches(&cause.replace("$SLOT", &slot), &start_and_abend(&home, "ext1"));
    }
    assert_eq!(target.run("select count(*) from item where id in (1, 3)"), "1");
}

#[test]
fn the_slot_was_dropped() {
    assert_stops_after(Postgres::options(), "select pg_drop_replication_slot('$SLOT')", "$SLOT");
}

#[test]
fn the_slot_was_dropped_and_made_again() {
    let loss = "select pg_drop_replication_slot('$SLOT');
                select pg_create_logical_replication_slot('$SLOT', 'pgoutput')";
    on_sampled_versions(|options| assert_stops_after(options, loss, "$SLOT"));
}

#[test]
fn the_slot_was_advanced() {
    let loss = "select pg_replication_slot_advance('$SLOT', pg_current_wal_lsn())";
    on_sampled_versions(|options| assert_stops_after(options, loss, "$SLOT"));
}

#[test]
fn the_slot_was_invalidated() {
    let options = Postgres::options().setting("max_slot_wal_keep_size", "1MB");
    let loss = "insert into log values ('a'); select pg_switch_wal(); checkpoint;".repeat(4);
    assert_stops_after(options, &loss, "$SLOT.*max_slot_wal_keep_size");
}

#[test]
fn the_publication_was_dropped() {
    on_sampled_versions(|options| assert_stops_after(options, "drop publication opengg", "opengg"));
}

/// PostgreSQL 18 only warns of this, and skips the changes in between.
#[test]
fn the_publication_was_dropped_and_made_again() {
    let loss = "drop publication opengg; delete from item where id = 1;
                create publication opengg for table item, log, done";
    on_sampled_versions(|options| assert_stops_after(options, loss, "opengg"));
}

#[test]
fn the_publication_no_longer_has_every_kind_of_change() {
    let loss = "alter publication opengg set (publish = 'insert'); delete from item where id = 1";
    assert_stops_after(Postgres::options(), loss, "opengg");
}

#[test]
fn the_publication_hides_the_partitions() {
    let loss = "alter publication opengg set (publish_via_partition_root)";

    if Installation::all()[0].major() >= 13 {
        assert_stops_after(Postgres::options(), loss, "opengg");
    }
}

#[test]
fn the_publication_is_dropped_under_a_running_extract() {
    on_sampled_versions(|options| {
        let (source, target) = pair_on(&options.start());
        let home = Home::replicating(&source, &target);
        home.catch_up(&source, &target);

        source.run("drop publication opengg");
        write(&source, 1);
        assert_matches("opengg", &home.abends("ext1"));
    });
}

#[test]
fn a_table_is_taken_out_of_the_publication() {
    let (source, target) = pair();
    let home = Home::replicating(&source, &target);
    home.catch_up(&source, &target);

    source.run("alter publication opengg drop table item");
    home.logs("(WARNING|ERROR)[^\n]*item");
}

#[test]
fn another_server_answers_with_a_slot_of_the_same_name() {
    let (source, target) = pair();
    let (impostor, _) = pair_on(&Postgres::options().own_identity().start());
    let home = Home::start();
    home.add_groups(&source, &target);

    impostor.run(&format!(
        "create publication opengg for table item, log, done;
         select pg_create_logical_replication_slot('{}', 'pgoutput')",
        source.run(SLOTS)
    ));
    home.params("ext1", &home.read("dirprm/ext1.prm").replace(&source.url(), &impostor.url()));

    assert_matches("(?i)another|different|identifier", &start_and_abend(&home, "ext1"));
}

/// A trail of several files, none of which Replicat has read.
fn backlog() -> (PostgresDatabase, PostgresDatabase, Home) {
    let (source, target) = pair();
    let home = Home::start();
    ExtractGroup { megabytes: Some(1), ..ExtractGroup::of(&source) }.add(&home);
    ReplicatGroup::of(&source, &target).add(&home);

    source.run(
        "do $$ begin for id in 1..40 loop
             insert into item values (id, repeat('x', 100000)); commit;
         end loop; end $$",
    );
    home.ggsci("START ext1");
    fill_trail(&home, &source);
    (source, target, home)
}

const NO_ITEM_SKIPPED: &str = "select count(*) = max(id) and max(id) < 40 from item";

#[test]
fn a_trail_file_is_missing() {
    let (_, target, home) = backlog();
    fs::remove_file(home.path().join("dirdat/ea000000002")).unwrap();

    assert_matches("ea000000002", &start_and_abend(&home, "rep1"));
    assert_eq!(target.run(NO_ITEM_SKIPPED), "t");
}

#[test]
fn a_trail_file_is_damaged_and_then_restored() {
    let (source, target, home) = backlog();
    let file = "dirdat/ea000000002";
    let intact = fs::read(home.path().join(file)).unwrap();

    let mut damaged = intact.clone();
    damaged[intact.len() / 2] ^= 1;
    home.write(file, damaged);
    assert_matches(r"ea000000002.*RBA \d+", &start_and_abend(&home, "rep1"));
    assert_eq!(target.run(NO_ITEM_SKIPPED), "t");

    home.write(file, intact);
    home.ggsci("START rep1");
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}
