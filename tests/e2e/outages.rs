//! Databases and networks go away and come back. The groups reconnect by themselves, with no
//! AUTORESTART, and every row arrives once.

use ogg_testkit::{
    Database, ExtractGroup, Home, Postgres, PostgresDatabase, PostgresOptions, Proxy,
    ReplicatGroup, assert_same, prepare,
};

use crate::fixtures::{
    SLOT_IS_ACTIVE, TABLES, fill_trail, on_sampled_versions, pair, pair_on, write,
};

fn on_two_servers(source: PostgresOptions, target: PostgresOptions) -> [PostgresDatabase; 2] {
    let pair = [source, target].map(|options| options.start().create("db"));
    prepare(&[&pair[0], &pair[1]], TABLES);
    pair
}

#[track_caller]
fn assert_recovered(home: &Home, source: &dyn Database, target: &dyn Database) {
    home.catch_up(source, target);
    assert_same(source, target);
    assert_eq!(home.errors(), "");
}

/// After a crash the slot is where it was last saved, and offers old transactions again.
const ENDINGS: [fn(&Postgres); 3] = [|it| it.stop(), |it| it.crash(), |it| it.crash()];

#[test]
fn the_source_restarts_and_crashes() {
    on_sampled_versions(|options| {
        let [source, target] = on_two_servers(options, Postgres::options());
        let home = Home::replicating(&source, &target);

        for (id, end) in (1..).zip(ENDINGS) {
            write(&source, id);
            assert_recovered(&home, &source, &target);

            write(&source, -id);
            end(source.server());
            home.logs("OGG-70005");
            source.server().start_again();
        }
        assert_recovered(&home, &source, &target);
    });
}

/// The target flushes its log so rarely that a crash takes back whatever was committed lazily.
#[test]
fn the_target_restarts_and_crashes() {
    on_sampled_versions(|options| {
        let options = options.setting("wal_writer_delay", "10s");
        let [source, target] = on_two_servers(Postgres::options(), options);
        let home = Home::replicating(&source, &target);

        for (id, end) in (1..).zip(ENDINGS) {
            write(&source, id);
            assert_recovered(&home, &source, &target);

            end(target.server());
            write(&source, -id);
            home.logs("OGG-70005");
            target.server().start_again();
        }
        assert_recovered(&home, &source, &target);
    });
}

#[test]
fn rows_that_a_crash_takes_back_return_while_the_source_is_idle() {
    let target = Postgres::options().setting("wal_writer_delay", "10s");
    let [source, target] = on_two_servers(Postgres::options(), target);
    let home = Home::replicating(&source, &target);

    for id in 1..=3 {
        write(&source, id);
        target.shows("select count(*) from log", &id.to_string());

        target.server().crash();
        target.server().start_again();
        target.shows("select count(*) from log", &id.to_string());
    }
    assert_recovered(&home, &source, &target);
}

#[test]
fn purge_keeps_what_a_crash_of_the_target_can_take_back() {
    let target = Postgres::options().setting("wal_writer_delay", "10s");
    let [source, target] = on_two_servers(Postgres::options(), target);
    let home = Home::empty().with_manager("PURGEOLDEXTRACTS ./dirdat/*, USECHECKPOINTS");
    home.add_groups(&source, &target);
    home.ggsci("START ER *");

    for id in 1..=3 {
        write(&source, id);
        home.catch_up(&source, &target);
        home.ggsci("SEND EXTRACT ext1, ROLLOVER");
        home.catch_up(&source, &target);

        home.ggsci("SEND MANAGER PURGEOLDEXTRACTS");
        target.server().crash();
        target.server().start_again();
        assert_recovered(&home, &source, &target);
    }
}

#[test]
fn groups_stop_while_their_database_is_away() {
    let (source, target) = pair();
    let home = Home::replicating(&source, &target);

    write(&source, 1);
    source.server().crash();
    home.logs("OGG-70005");
    home.ggsci("STOP ER *");
    home.shows("INFO ALL", "STOPPED +EXT1.*STOPPED +REP1");

    source.server().start_again();
    home.ggsci("START ER *");
    assert_recovered(&home, &source, &target);
}

#[test]
fn an_administrator_ends_the_sessions() {
    let (source, target) = pair();
    let home = Home::replicating(&source, &target);

    for id in 1..=3 {
        write(&source, id);
        source.run(
            "select pg_terminate_backend(pid) from pg_stat_activity
             where datname is not null and pid <> pg_backend_pid()",
        );
        assert_recovered(&home, &source, &target);
    }
}

#[test]
fn the_source_is_cut_off_in_the_middle_of_a_transaction() {
    let (source, target) = pair();
    let (proxy, home) = (Proxy::to(source.server().port()), Home::start());
    let login = source.url_through(&proxy);
    ExtractGroup { login, megabytes: Some(1), ..ExtractGroup::of(&source) }.add(&home);
    ReplicatGroup::of(&source, &target).add(&home);
    home.ggsci("START ER *");

    proxy.cut_after(5 << 20);
    source.run("insert into log select repeat(md5(i::text), 30) from generate_series(1, 8000) i");
    home.logs("OGG-70005");
    assert_recovered(&home, &source, &target);
}

/// A deferred trigger holds the COMMIT on the server, which finishes it after the line is cut.
#[test]
fn the_reply_to_a_commit_is_lost() {
    let (source, target) = pair();
    target.run(
        "create function hold() returns trigger language plpgsql as
             'begin perform pg_advisory_xact_lock(4711); return null; end';
         create constraint trigger hold after insert on log initially deferred
             for each row execute function hold();
         alter table log enable always trigger hold",
    );
    let (proxy, home) = (Proxy::to(target.server().port()), Home::start());
    ExtractGroup::of(&source).add(&home);
    ReplicatGroup { login: target.url_through(&proxy), ..ReplicatGroup::of(&source, &target) }
        .add(&home);
    home.ggsci("START ER *");

    let mut holder = target.session();
    holder.run("select pg_advisory_lock(4711)");
    write(&source, 1);
    target.shows("select count(*) from pg_locks where objid = 4711 and not granted", "1");

    proxy.cut();
    home.logs("OGG-70005");
    holder.run("select pg_advisory_unlock(4711)");
    assert_recovered(&home, &source, &target);
}

#[test]
fn a_deadlock_with_the_application_is_tried_again() {
    let (source, target) = pair();
    let home = Home::replicating(&source, &target);
    write(&source, 1);
    home.catch_up(&source, &target);

    // Replicat takes its checkpoint row first, and then waits for the item.
    let mut application = target.session();
    application.run("set deadlock_timeout = '1min'; begin; select from item for update");
    source.run("update item set name = 'changed'");
    target.shows("select count(*) > 0 from pg_locks where not granted", "t");
    application.run("select from ggchkpt for update; commit");

    assert_recovered(&home, &source, &target);
}

/// Timeouts that suit an application must not end a replication connection.
#[test]
fn the_servers_timeouts_do_not_break_the_stream() {
    let server = Postgres::options().setting("wal_sender_timeout", "2s").start();
    let (source, target) = pair_on(&server);
    let home = Home::start();
    home.add_groups(&source, &target);
    home.ggsci("START ext1");
    source.shows(SLOT_IS_ACTIVE, "t");

    source.run("insert into log select md5(i::text) from generate_series(1, 300000) i");
    fill_trail(&home, &source);
    source.shows("select now() > backend_start + '7 s' from pg_stat_replication", "t");

    assert!(!server.log().contains("replication timeout"), "{}", server.log());
}
