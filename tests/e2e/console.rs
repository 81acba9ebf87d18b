//! REST and metrics, as an operator's scripts use them. The pages are tested in `web/tests`.

use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use ogg_testkit::{
    Console, Database, Home, PATIENCE, Sqlite, assert_current, assert_matches, execute, prepare,
    wait_for,
};
use serde_json::{Value, json};

use crate::fixtures::{TABLES, refused, write};

pub fn pair() -> (Sqlite, Sqlite) {
    let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
    prepare(&[&source, &target], TABLES);
    (source, target)
}

fn promtool(arguments: &[&str], input: Vec<u8>) {
    let mut command = Command::new("promtool");
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).args(arguments);
    execute(command, input, PATIENCE).expect_success("promtool");
}

#[test]
fn the_openapi_document_is_current() {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/openapi.json");
    assert_current(&page, &format!("{:#}\n", ogg_web::openapi()));
}

#[test]
fn the_port_is_open_only_when_asked_for_and_opens_again_with_manager() {
    let home = Home::start();
    let parameters = home.read("dirprm/mgr.prm");
    let (link, kept) = (home.path().join("dirprm/mgr.prm"), home.path().join("kept.prm"));
    fs::rename(&link, &kept).unwrap();
    std::os::unix::fs::symlink(&kept, &link).unwrap();
    assert_matches("is closed", &home.ggsci("INFO CONSOLE"));

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = format!("START CONSOLE, PORT {}", taken.local_addr().unwrap().port());
    refused(&home, &command, &["cannot listen on 127.0.0.1", "another port"]);
    assert_eq!(home.read("dirprm/mgr.prm"), parameters);

    let console = Console::start(&home);
    let (port, token) = (console.port.number(), console.token.clone().unwrap());
    assert_matches(
        &format!("http://127.0.0.1:{port}/#token={token}"),
        &home.ggsci("START CONSOLE"),
    );
    assert!(!home.log().contains(&token) && !home.read("dirrpt/MGR.rpt").contains(&token));

    // Manager asks about itself here, which must not cost it the lock that shows it running.
    assert_eq!(console.get("config/summary").response()["user"], "owner");
    assert_matches("MANAGER +RUNNING", &home.ggsci("INFO ALL"));

    home.ggsci("STOP MANAGER !\nSTART MANAGER");
    assert_eq!(console.get("overview").response()["groups"], json!([]));

    home.ggsci("STOP CONSOLE");
    assert!(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err());
    assert_eq!(home.read("dirprm/mgr.prm"), parameters);
    assert!(link.is_symlink());
}

#[test]
fn a_path_is_made_run_watched_and_removed_through_rest() {
    let ((source, target), home) = (pair(), Home::start());
    let console = Console::start(&home);
    let post = |path: &str, body: Value| console.send("POST", path, &body).response();

    home.ggsci(&format!(
        "ADD CREDENTIALSTORE
         ALTER CREDENTIALSTORE ADD USER {} PASSWORD \"\" ALIAS near
         ALTER CREDENTIALSTORE ADD USER {} PASSWORD \"\" ALIAS far",
        source.url(),
        target.url()
    ));
    post("connections/near/trandata/table", json!({ "operation": "add", "tableName": "main.*" }));
    let never =
        console.send("POST", "connections/near/tables/heartbeat", &json!({ "purgeFrequency": 0 }));
    assert_matches("PURGE_FREQUENCY takes 1 to 199 days", &never.failure(409));

    for alias in ["near", "far"] {
        post(
            &format!("connections/OracleGoldenGate.{alias}/tables/heartbeat"),
            json!({ "frequency": 1 }),
        );
    }
    let extract = json!({
        "config": ["EXTRACT ext1", "USERIDALIAS near", "EXTTRAIL ./dirdat/aa", "TABLE main.*;"],
        "source": "tranlogs",
        "credentials": { "alias": "near" },
        "begin": "now",
        "targets": [{ "name": "aa", "sizeMB": 5 }],
        "status": "running",
    });
    let replicat = json!({
        "config": ["REPLICAT rep1", "USERIDALIAS far", "MAP main.*, TARGET main.*;"],
        "source": { "name": "aa" },
        "status": "running",
    });
    assert_eq!(post("extracts/ext1", extract.clone())["status"], "running");
    assert_eq!(post("replicats/rep1", replicat)["position"]["name"], "./dirdat/aa");
    assert_matches("exists", &console.send("POST", "extracts/ext1", &extract).failure(409));

    (1..=3).for_each(|id| write(&source, id));
    home.catch_up(&source, &target);
    assert_eq!(target.run("select count(*) from item"), "3");

    wait_for("the statistics", || {
        let tables = console.get("replicats/REP1/info/statistics").response()["items"].take();
        tables
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["source"] == "main.item" && it["inserts"] == 3)
    });
    let checkpoints = console.get("extracts/EXT1/info/checkpoints").response();
    assert_eq!(checkpoints["current"]["output"][0]["name"], "./dirdat/aa");

    let records =
        console.get("exttrails/aa/sequences/0/records?changesOnly=true&table=ITEM&limit=2");
    let (records, next) = (records.response()["items"].take(), records.response()["next"].take());
    let rest = console.get(&format!("exttrails/aa/sequences/0/records?offset={next}&limit=1"));
    assert_eq!(
        [&records[1]["after"]["id"], &rest.response()["items"][0]["after"]["id"]],
        ["2", "3"]
    );

    wait_for("a heartbeat", || {
        console.get("replicats/REP1/info/heartbeats").response()["total"][0].is_f64()
    });
    assert_matches(
        "received,source,path.*\n.*EXT1.*REP1",
        &console.get("replicats/REP1/info/heartbeats.csv").text(),
    );

    let metrics = console.get("/metrics");
    for sample in [
        r#"status\{group="REP1",kind="replicat",status="running"\} 1"#,
        r#"operations_total\{group="EXT1",kind="extract",operation="insert"\} [1-9]"#,
        r#"trail_bytes\{trail="./dirdat/aa"\} [1-9]"#,
    ] {
        wait_for(sample, || ogg_testkit::matches(sample, &console.get("/metrics").text()));
    }
    wait_for("the age of a beat", || {
        console.get("/metrics").text().contains("heartbeat_age_seconds{")
    });
    promtool(&["check", "metrics"], metrics.body.clone());

    let rules = include_str!("../../docs/alerts.yml");
    for name in regex::Regex::new(r"opengg_\w+").unwrap().find_iter(rules) {
        assert_matches(&format!("# TYPE {} ", name.as_str()), &metrics.text());
    }

    assert_matches("running", &console.exchange("DELETE", "replicats/REP1", &[], "").failure(409));
    let stop = |kind| json!({ "name": "stop", "processName": "rep1", "processType": kind });
    console.send("POST", "commands/execute", &stop(json!("extract"))).failure(404);

    for kind in [json!("replicat"), Value::Null] {
        assert_eq!(post("commands/execute", stop(kind))["status"], "stopped");
    }
    console.exchange("DELETE", "replicats/REP1", &[], "").response();
    console.get("replicats/REP1").failure(404);
    home.logs(r"Console command \(owner\): STOP REPLICAT REP1");
}

#[test]
fn the_example_alerts_are_sound_and_fire() {
    promtool(&["check", "rules", "alerts.yml"], Vec::new());
    promtool(&["test", "rules", "../web/tests/alerts.yml"], Vec::new());
}

#[test]
fn a_parameter_file_is_checked_before_it_is_saved() {
    let ((source, target), home) = (pair(), Home::start());
    home.add_groups(&source, &target);

    let (console, path) = (Console::start(&home), "config/files/rep1.prm");
    let (before, shown) = (home.read("dirprm/rep1.prm"), console.get(path).response());
    let with = |line: &str| {
        let lines = [shown["lines"].as_array().unwrap().clone(), vec![line.into()]].concat();
        json!({ "lines": lines, "version": shown["version"] })
    };

    let checked =
        console.send("POST", &format!("{path}/check"), &with("GROUPTRANSOP 5")).response();
    assert_eq!(
        [&checked["verdict"], &checked["findings"][0]["line"]],
        [&json!("faulty"), &json!(5)]
    );
    assert_matches(
        "Line 5.*Did you mean",
        &console.send("PUT", path, &with("GROUPTRANSOP 5")).failure(422),
    );

    let unsuited = with("MAP main.item, TARGET main.log, COLMAP (nothing = id);");
    assert_matches("nothing", &console.send("PUT", path, &unsuited).failure(422));
    assert_eq!(home.read("dirprm/rep1.prm"), before);

    console.send("PUT", path, &with("GROUPTRANSOPS 5")).response();
    assert_matches(
        "has changed",
        &console.send("PUT", path, &with("GROUPTRANSOPS 6")).failure(409),
    );
    assert_eq!(home.read("dirprm/rep1.prm"), before + "GROUPTRANSOPS 5\n");
}

#[test]
fn a_purge_task_keeps_what_a_stopped_replicat_needs() {
    let (source, target) = pair();
    let home = Home::replicating(&source, &target);
    let (console, parameters) = (Console::start(&home), home.read("dirprm/mgr.prm"));
    let roll_over = || {
        console.send("POST", "extracts/EXT1/command", &json!({ "command": "ROLLOVER" })).response()
    };
    let files = || {
        home.list("dirdat").into_iter().filter(|name| name.starts_with("ea")).collect::<Vec<_>>()
    };

    roll_over();
    home.catch_up(&source, &target);
    console.send("PATCH", "replicats/REP1", &json!({ "status": "stopped" })).response();
    roll_over();
    console.send("PATCH", "extracts/EXT1", &json!({ "status": "stopped" })).response();

    let listed = console.get("exttrails/.%2Fdirdat%2Fea/sequences").response()["items"].take();
    let needs = [0, 1, 2].map(|at| listed[at]["neededBy"].clone());
    assert_eq!(json!(needs), json!([["EXTRACT EXT1", "REPLICAT REP1"], ["REPLICAT REP1"], []]));
    assert_eq!(
        console.get("exttrails/ea/sequences/1").body,
        fs::read(home.path().join("dirdat/ea000000001")).unwrap()
    );

    let task = console.send("POST", "tasks/purge", &json!({ "trails": "e*" })).response();
    let path = format!("tasks/purge/{}", task["id"].as_str().unwrap());
    assert_matches(
        r"PURGEOLDEXTRACTS ./dirdat/e\*",
        &home.ggsci("SEND MANAGER GETPURGEOLDEXTRACTS"),
    );

    let preview = console.get(&format!("{path}/preview")).response();
    assert_eq!([0, 1].map(|at| preview["trails"][0]["runs"][at]["fate"].clone()), ["due", "kept"]);
    assert_eq!(files().len(), 3);

    // A rule that is given once cannot take what a stored one keeps.
    let rash =
        json!({ "name": "purge", "purgeType": "trails", "trails": "ea", "useCheckpoints": false });
    console.send("POST", "commands/execute", &rash).response();
    console.exchange("POST", &format!("{path}/run"), &[], "").response();
    assert_eq!(files(), ["ea000000001", "ea000000002"]);

    console.exchange("DELETE", &path, &[], "").response();
    assert_eq!(home.read("dirprm/mgr.prm"), parameters);
}
