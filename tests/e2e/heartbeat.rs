//! Heartbeats cross every pairing of engines, say what their age means, and never cost any data.

use ogg_testkit::{
    Database, Engine, ExtractGroup, Home, Installation, Postgres, PostgresOptions, ReplicatGroup,
    assert_matches, matches, prepare, wait_for,
};

const ITEM: &str = "create table item (id int not null primary key)";
const THREE_BEATS: &str = "select case when count(*) >= 3 then 1 else 0 end from gg_lag_history";

type Side = Box<dyn Database>;

fn pair(from: &str, to: &str) -> (Side, Side) {
    let [source, target] = [(from, "shop"), (to, "copy")]
        .map(|(engine, name)| Engine::named(engine).start().database(name));
    prepare(&[&*source, &*target], ITEM);
    (source, target)
}

#[track_caller]
fn on(home: &Home, database: &dyn Database, command: &str) -> String {
    home.ggsci(&format!("DBLOGIN SOURCEDB {}\n{command}", database.url()))
}

/// The groups run before there are any heartbeat tables.
fn beating(source: &dyn Database, target: &dyn Database) -> Home {
    let home = Home::replicating(source, target);
    on(&home, target, "ADD HEARTBEATTABLE, TARGETONLY");
    on(&home, source, "ADD HEARTBEATTABLE, FREQUENCY 1");
    target.shows("select distinct incoming_path from gg_lag", "EXT1 ==> REP1");
    home
}

#[track_caller]
fn await_a_beat(target: &dyn Database) {
    let count = || target.run("select count(*) from gg_lag_history");
    let before = count();
    wait_for("another beat", || count() != before);
}

#[track_caller]
fn data_flows(home: &Home, source: &dyn Database, target: &dyn Database) {
    source.run("insert into item select count(*) from item");
    home.catch_up(source, target);

    let items = "select id from item order by id";
    assert_eq!(source.run(items), target.run(items));
}

#[test]
fn beats_cross_engines_with_no_restart_and_are_not_data() {
    let others = ["postgres", "sqlite"];

    for (from, targets) in
        [("postgres", &others[..]), ("sqlite", &others), ("mariadb", &["mariadb"])]
    {
        for to in targets {
            let (source, target) = pair(from, to);
            let home = beating(&*source, &*target);
            target.shows(THREE_BEATS, "1");

            target.shows(
                "select local_database, remote_database from gg_lag
                 where incoming_lag > 0 and incoming_heartbeat_age between 0 and 20",
                "copy|shop",
            );
            let misstamped = "select count(*) from gg_heartbeat_history
                              where incoming_extract_ts <= incoming_heartbeat_ts
                                 or incoming_replicat_ts <= incoming_extract_ts
                                 or incoming_routing_path is not null";
            assert_eq!(target.run(misstamped), "0");

            let listed = on(&home, &*source, "LIST TABLES *\nSTATS ER *");
            assert!(!listed.contains("gg_heartbeat"), "{listed}");
            assert!(target.try_run("select gg_lag.opengg_format from gg_lag").is_err());

            // Either side can lose its tables and get them back, under running groups.
            for (side, options) in [(&target, "TARGETONLY"), (&source, "FREQUENCY 1")] {
                on(&home, &**side, "DELETE HEARTBEATTABLE");
                data_flows(&home, &*source, &*target);
                on(&home, &**side, &format!("ADD HEARTBEATTABLE, {options}"));
                await_a_beat(&*target);
            }
            assert!(!matches("ERROR|OGG-7045", &home.log()), "{}", home.log());
        }
    }
}

#[test]
fn a_stall_differs_from_a_source_that_sends_no_beats() {
    let (source, target) = pair("sqlite", "sqlite");
    let (near, far) = (Home::start(), Home::start());
    on(&far, &*target, "ADD HEARTBEATTABLE, TARGETONLY");
    far.add_groups(&*source, &*target);
    far.ggsci("START ER *");
    far.shows("LAG rep1", "No heartbeat has arrived");

    // The home that reads the beats cannot look into the one that makes them.
    on(&near, &*source, "ADD HEARTBEATTABLE, FREQUENCY 1");
    far.shows("LAG rep1", "EXT1 ==> REP1.*Extract Lag.*Replicat Lag.*Total Lag.*Age.*CURRENT");

    far.ggsci("STOP ext1");
    far.shows("LAG rep1", "STALLED");
    far.ggsci("START ext1");
    far.shows("LAG rep1", "CURRENT");

    near.ggsci("STOP MANAGER");
    far.shows("LAG ER *", "EXT1.*SILENT.*REP1.*SILENT");
    near.ggsci("START MANAGER");
    far.shows("LAG ER *", "BEATING.*CURRENT");

    near.process("mgr").kill();
    far.shows("LAG ER *", "EXT1.*SILENT.*REP1.*STALLED");
    data_flows(&far, &*source, &*target);
    far.shows("LAG rep1", "DATA ONLY");

    near.ggsci("START MANAGER");
    far.shows("LAG rep1", "CURRENT");
    on(&near, &*source, "DELETE HEARTBEATTABLE");
    far.shows("LAG rep1", "SILENT");
}

#[test]
fn each_pump_of_a_chain_stamps_a_beat_whatever_tables_it_takes() {
    let (source, target) = pair("sqlite", "sqlite");
    let home = Home::start();
    ExtractGroup::of(&*source).add(&home);

    for (pump, from, to) in [("pmp1", "ea", "pa"), ("pmp2", "pa", "pb")] {
        home.params(pump, &format!("EXTRACT {pump}\nEXTTRAIL ./dirdat/{to}\nTABLE main.done;"));
        home.ggsci(&format!(
            "ADD EXTRACT {pump}, EXTTRAILSOURCE ./dirdat/{from}
             ADD EXTTRAIL ./dirdat/{to}, EXTRACT {pump}"
        ));
    }
    ReplicatGroup { trail: "pb", ..ReplicatGroup::of(&*source, &*target) }.add(&home);
    on(&home, &*target, "ADD HEARTBEATTABLE, TARGETONLY\nSTART ER *");
    on(&home, &*source, "ADD HEARTBEATTABLE, FREQUENCY 1");

    target.shows(
        "select incoming_routing_path from gg_heartbeat
         where incoming_extract_ts < incoming_routing_ts and incoming_routing_ts < incoming_replicat_ts",
        "PMP1 ==> PMP2",
    );
    let said = home.shows("LAG ER *", "EXT1 ==> PMP1 ==> PMP2 ==> REP1.*Pump Lag.*CURRENT");
    assert!(!said.contains("cannot be read"), "{said}");

    home.ggsci("STOP pmp2");
    home.shows("LAG rep1", "STALLED");

    // This home has the source's job too, so it sees that the beats end with Manager.
    home.ggsci("START pmp2");
    home.process("mgr").kill();
    home.shows("LAG rep1", "SILENT");
}

#[test]
fn each_path_keeps_its_own_row_when_all_names_are_alike() {
    let database = |name| Engine::Sqlite.start().database(name);
    let (sources, targets) = (["shop"; 2].map(database), ["copy"; 2].map(database));
    sources.iter().chain(&targets).for_each(|side| prepare(&[&**side], ITEM));

    let homes = sources.each_ref().map(|source| beating(&**source, &*targets[0]));
    targets[0].shows("select count(*) from gg_lag where remote_database = 'shop'", "2");

    ReplicatGroup { name: "rep2", ..ReplicatGroup::of(&*sources[0], &*targets[1]) }.add(&homes[0]);
    on(&homes[0], &*targets[1], "ADD HEARTBEATTABLE, TARGETONLY\nSTART rep2");
    targets[1].shows("select incoming_path from gg_lag", "EXT1 ==> REP2");

    homes[1].ggsci("STOP ext1");
    homes[1].shows("LAG rep1", "STALLED");
    homes[0].shows("LAG REPLICAT *", "CURRENT.*CURRENT");

    // The other database called copy keeps its jobs.
    on(&homes[0], &*targets[1], "DELETE HEARTBEATTABLE");
    assert!(!on(&homes[0], &*targets[0], "INFO HEARTBEATTABLE").contains("no jobs"));
}

#[test]
fn locked_or_spoiled_heartbeat_tables_hold_no_data_up() {
    for engine in ["postgres", "sqlite"] {
        let (source, target) = pair(engine, engine);
        let home = beating(&*source, &*target);

        if engine == "postgres" {
            let mut holder = target.session();
            holder.run("begin; lock table gg_heartbeat");
            home.logs("OGG-70452.*lock timeout");
            data_flows(&home, &*source, &*target);
            drop(holder);
            await_a_beat(&*target);
        }

        target.run("alter table gg_heartbeat_history rename column incoming_extract to gone");
        home.logs("OGG-70452[^\n]*incoming_extract");
        data_flows(&home, &*source, &*target);
        target.run("alter table gg_heartbeat_history rename column gone to incoming_extract");
        await_a_beat(&*target);

        source.run("alter table gg_heartbeat_seed add column note text");
        data_flows(&home, &*source, &*target);
        source.run("drop table gg_heartbeat_seed");
        home.logs("OGG-70450[^\n]*GG_UPDATE_HEARTBEATS[^\n]*ADD HEARTBEATTABLE");
        data_flows(&home, &*source, &*target);

        let said = on(&home, &*source, "ADD HEARTBEATTABLE, FREQUENCY 1");
        assert!(said.contains("OGG-14001") && !said.contains("OGG-14000"), "{said}");
        await_a_beat(&*target);

        let log = home.log();
        assert_eq!(log.matches("OGG-70450").count(), 1, "{log}");
        assert_eq!(log.matches("incoming_extract").count(), 1, "{log}");
    }
}

#[test]
fn an_ordinary_login_is_enough_and_its_procedures_lend_no_rights() {
    for version in Installation::all() {
        let server = PostgresOptions::of(version).start();
        let (source, target) = (server.create("shop"), server.create("copy"));
        server.admin().run(
            "create role ogg login replication password 'hunter2'; create role guest;
             grant create on database shop to ogg",
        );
        for side in [&source, &target] {
            side.run(
                r#"create schema "O'gg" authorization ogg; grant create on schema public to ogg"#,
            );
            prepare(
                &[side],
                &format!("{ITEM}; alter table item owner to ogg; alter table done owner to ogg"),
            );
        }
        let [from, to] = [&source, &target].map(|side| side.url_as("ogg:hunter2"));
        let home = Home::start();
        home.write("GLOBALS", "GGSCHEMA \"O'gg\"\nHEARTBEATTABLE pulse\n");
        ExtractGroup { login: from.clone(), ..ExtractGroup::of(&source) }.add(&home);
        ReplicatGroup { login: to.clone(), ..ReplicatGroup::of(&source, &target) }.add(&home);

        // The target's login may not publish, and the attempt leaves nothing behind.
        let refused = home.ggsci_fails(&format!("DBLOGIN SOURCEDB {to}\nADD HEARTBEATTABLE"));
        assert_matches("GRANT CREATE ON DATABASE copy.*TARGETONLY", &refused);
        assert_eq!(target.run("select count(*) from pg_class where relname ~ '^pulse'"), "0");

        let said = home.ggsci(&format!(
            "DBLOGIN SOURCEDB {to}\nADD HEARTBEATTABLE, TARGETONLY\nSTART ER *
             DBLOGIN SOURCEDB {from}\nADD HEARTBEATTABLE, FREQUENCY 7999\nINFO CREDENTIALSTORE"
        ));
        assert_matches(
            "14001.*14032.*14000.*14016.*14023.*14024.*14003.*14004.*14017.*14005.*14018",
            &said,
        );
        assert!(![said, home.log(), home.read("dirchk/heartbeats")].concat().contains("hunter2"));

        let beats = r#"select count(*) from "O'gg".gg_lag_history"#;
        target.shows(beats, "1");
        source.run(r#"set role ogg; call "O'gg".gg_update_hb_tab()"#);
        target.shows(beats, "2");

        source.run(r#"grant usage on schema "O'gg" to guest"#);
        for procedure in ["gg_update_hb_tab", "gg_purge_hb_tab"] {
            let called = source.try_run(&format!(r#"set role guest; call "O'gg".{procedure}()"#));
            assert_matches("permission denied for table pulse", &called.unwrap_err());
        }
        target.run(
            r#"update "O'gg".pulse_history set heartbeat_received_ts = '2001-01-01'
               where incoming_heartbeat_ts < (select incoming_heartbeat_ts from "O'gg".pulse);
               call "O'gg".gg_purge_hb_tab()"#,
        );
        assert_eq!(target.run(beats), "1");
    }
}

#[test]
fn objects_of_others_are_left_alone() {
    let (database, home) = (Postgres::start().create("shop"), Home::start());
    let refuses = |command: &str, name: &str| {
        let said = home.ggsci_fails(&format!("DBLOGIN SOURCEDB {}\n{command}", database.url()));
        assert_matches(&format!("public.{name} exists.*GGSCHEMA"), &said);
    };

    for (kind, name, rest) in [
        ("table", "gg_heartbeat", "(local_database text)"),
        ("view", "gg_lag", "as select 1"),
        ("procedure", "gg_purge_hb_tab", "() language sql as ''"),
    ] {
        database.run(&format!("create {kind} {name} {rest}"));
        refuses("ADD HEARTBEATTABLE", name);
        refuses("DELETE HEARTBEATTABLE", name);
        database.run(&format!("drop {kind} {name}"));
    }
    on(&home, &database, "ADD CHECKPOINTTABLE public.gg_heartbeat_seed");
    refuses("ADD HEARTBEATTABLE", "gg_heartbeat_seed");
    on(&home, &database, "DELETE CHECKPOINTTABLE public.gg_heartbeat_seed");

    // A view of the operator's keeps the tables, and they go on working.
    on(&home, &database, "ADD HEARTBEATTABLE");
    database.run("create view alerts as select * from gg_lag");
    let said =
        home.ggsci_fails(&format!("DBLOGIN SOURCEDB {}\nDELETE HEARTBEATTABLE", database.url()));
    assert_matches("alerts", &said);
    database.shows("select opengg_next_beat from gg_heartbeat_seed", "60");
    assert_eq!(database.run("select tablename from pg_publication_tables"), "gg_heartbeat_seed");
}

#[test]
fn history_is_summed_up_exported_and_purged() {
    for (engine, time) in [
        ("postgres", "timestamp '2020-01-01' + n * interval '1 s' + {} * interval '1 ms'"),
        (
            "sqlite",
            "strftime('%Y-%m-%d %H:%M:%f000', '2020-01-01', (n + {} / 1000.0) || ' seconds')",
        ),
    ] {
        let (source, target) = pair("sqlite", engine);
        let home = Home::empty().with_env("TZ", "UTC").with_manager("");
        home.add_groups(&*source, &*target);
        on(&home, &*target, "ADD HEARTBEATTABLE, TARGETONLY, RETENTION_TIME 99999\nSTART ER *");

        // Several pages of beats, with total lags of 101 to 300 ms.
        let [beat, extracted, applied] =
            ["0", "100", "(101 + n % 200)"].map(|ms| time.replace("{}", ms));
        target.run(&format!(
            "insert into gg_heartbeat_history (
                 opengg_group_key, opengg_path, opengg_next_beat, remote_database, incoming_replicat,
                 incoming_heartbeat_ts, incoming_extract_ts, heartbeat_timestamp, heartbeat_received_ts)
             with recursive beats (n) as (select 1 union all select n + 1 from beats where n < 12000)
             select group_key, 'EXT1 ==> REP1', 1, '=HYPERLINK(\"a\",\"b\")', 'REP1',
                    {beat}, {extracted}, {applied}, {applied}
             from beats, ggchkpt"
        ));

        assert_matches(" 0 heartbeats", &home.ggsci("LAG rep1, HISTORY"));
        let said = home.ggsci("LAG rep1, HISTORY 99999 DAYS, CSV lag.csv");
        assert_matches(
            r"12000 heartbeats.*Total +0.200000 +0.298000 +0.300000.*0.300000 \|█\n",
            &said,
        );

        let csv = home.read("lag.csv");
        assert_eq!(csv.lines().count(), 12001);
        assert_eq!(
            csv.lines().nth(1).unwrap(),
            "2020-01-01 00:00:01.102000,\"'=HYPERLINK(\"\"a\"\",\"\"b\"\")\",EXT1 ==> REP1,\
             2020-01-01 00:00:01.000000,0.100000,,0.002000,0.102000"
        );

        on(&home, &*source, "ADD HEARTBEATTABLE");
        target.shows("select count(*) from gg_lag_history", "12001");
        on(&home, &*target, "ALTER HEARTBEATTABLE, RETENTION_TIME 1");
        target.shows("select remote_database from gg_lag_history", "shop");
    }
}
