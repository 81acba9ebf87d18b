//! Supervision: starting, restarting and adopting groups, and Manager's own life.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::thread;

use nix::sys::signal::Signal;
use ogg_testkit::{
    Database, Home, PATIENCE, Sqlite, assert_matches, assert_same, execute, holds_within, prepare,
    program, wait_for,
};

const RESTART_AT_ONCE: &str = "AUTORESTART ER *, RETRIES 100, WAITSECONDS 0";
const BOTH_RUNNING: &str = "RUNNING +EXT1.*RUNNING +REP1";

/// A home with EXT1 and REP1, which are not started yet.
pub struct Site {
    pub home: Home,
    pub source: Sqlite,
    pub target: Sqlite,
}

impl Site {
    pub fn new(manager_parameters: &str) -> Self {
        let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
        prepare(&[&source, &target], "create table item (n int)");

        let home = Home::empty().with_manager(manager_parameters);
        home.add_groups(&source, &target);
        Self { home, source, target }
    }

    pub fn running(manager_parameters: &str) -> Self {
        let site = Self::new(manager_parameters);
        site.home.ggsci("START ER *");
        site
    }

    pub fn assert_replicates(&self) {
        self.source.run("insert into item values (1)");
        self.home.catch_up(&self.source, &self.target);
        assert_same(&self.source, &self.target);
    }

    /// The groups that Manager is watching or going to restart.
    fn children(&self) -> String {
        self.home.ggsci("SEND MANAGER CHILDSTATUS")
    }
}

#[test]
fn starting_what_runs_changes_nothing() {
    let Site { home, source: _source, target: _target } = Site::running("");
    let before = home.processes();

    assert_matches(BOTH_RUNNING, &home.ggsci("INFO ALL"));
    assert_eq!(home.ggsci("START MANAGER\nSTART ER *").matches("already running").count(), 3);
    assert_eq!(home.processes(), before);
}

#[test]
fn a_failed_start_gives_its_cause_and_spares_the_other_groups() {
    let site = Site::new("");
    site.home.params("rep1", "REPLICAT rep1\nMAPP a.b, TARGET a.b;");

    assert_matches("REP1 did not start.*rep1.prm.*MAPP", &site.home.ggsci_fails("START ER *"));
    assert_matches("RUNNING +EXT1.*ABENDED +REP1", &site.home.ggsci("INFO ALL"));
}

#[test]
fn a_program_that_dies_before_it_records_anything_still_gives_its_cause() {
    let site = Site::new("");
    site.home.ggsci("ALTER REPLICAT rep1, REPORT nowhere/rep1.rpt");
    assert_matches("did not start: Cannot create .*nowhere", &site.home.ggsci_fails("START rep1"));

    // Without its process file it cannot even open its checkpoint.
    let process_file = site.home.path().join("dirpcs/EXT1.pce");
    fs::remove_file(&process_file).unwrap();
    std::os::unix::fs::symlink("missing/file", &process_file).unwrap();
    assert_matches("did not start: Cannot open .*EXT1.pce", &site.home.ggsci_fails("START ext1"));

    assert_matches("ABENDED.*nowhere", &site.home.ggsci("INFO rep1"));
}

#[test]
fn a_bad_manager_parameter_is_shown_to_the_shell() {
    let home = Home::empty();
    home.params("mgr", "PORT 7809\nAUTORESTRAT ER *");

    assert_matches("did not start.*mgr.prm.*2.*AUTORESTART", &home.ggsci_fails("START MANAGER"));
    assert_matches("DOWN", &home.ggsci("INFO MANAGER"));
}

#[test]
fn a_killed_group_is_restarted_without_its_start_options() {
    let site = Site::new(RESTART_AT_ONCE);
    site.home.ggsci("START ext1\nSTART rep1, NOFILTERDUPTRANSACTIONS");
    let first = site.home.process("replicat");
    assert_matches("NOFILTERDUP", &first.command_line());

    first.kill();
    site.home.logs("OGG-00946.*REP1 abended.*SIGKILL.*OGG-00965.*REP1 restarted");
    site.home.shows("INFO ALL", BOTH_RUNNING);

    assert!(!site.home.process("replicat").command_line().contains("NOFILTERDUP"));
    site.assert_replicates();
}

#[test]
fn a_start_that_fails_before_its_skip_is_taken_in_is_not_restarted() {
    let site = Site::new(RESTART_AT_ONCE);
    site.home.params("rep1", "nonsense");
    site.home.ggsci_fails("START rep1, AFTERCSN 7");

    assert!(!site.children().contains("REP1"));
    assert!(!site.home.log().contains("OGG-00965"));
}

#[test]
fn restarts_end_when_the_retries_are_used_up() {
    let site = Site::new("AUTORESTART REPLICAT *, RETRIES 2, WAITSECONDS 0");
    site.home.params("rep1", "nonsense");
    site.home.ggsci_fails("START rep1");

    site.home.logs("OGG-70201");
    assert_eq!(site.home.log().matches("OGG-00965").count(), 3);
    assert!(!site.children().contains("REP1"));
}

#[test]
fn no_manager_restarts_what_an_operator_has_stopped_or_killed() {
    let site = Site::running("AUTORESTART ER *, WAITMINUTES 5");
    let home = &site.home;

    home.process("replicat").kill();
    home.shows("SEND MANAGER CHILDSTATUS", r"REP1 +None +1 +\d{4}-");
    home.ggsci("STOP rep1\nKILL ext1");
    home.shows("SEND MANAGER CHILDSTATUS", " 0 Entries");

    home.params("mgr", RESTART_AT_ONCE);
    home.ggsci("STOP MANAGER !\nSTART MANAGER");
    assert_matches(" 0 Entries", &site.children());
    assert_matches("ABENDED +EXT1.*ABENDED +REP1", &home.ggsci("INFO ALL"));

    home.ggsci("START ER *");
    home.process("extract").kill();
    home.logs("OGG-00965.*EXT1");
}

#[test]
fn a_new_manager_adopts_what_runs_and_restarts_what_died_meanwhile() {
    let site = Site::running(RESTART_AT_ONCE);
    let home = &site.home;
    let extract = home.process("extract");

    home.process("mgr").kill();
    home.process("replicat").kill();
    assert_matches("RUNNING +EXT1.*ABENDED +REP1", &home.ggsci("INFO ALL"));
    assert_matches("START MANAGER", &home.ggsci_fails("START rep1"));

    home.ggsci("START MANAGER");
    home.shows("INFO ALL", BOTH_RUNNING);
    assert_eq!(home.process("extract"), extract);

    extract.kill();
    home.logs("adopted EXTRACT EXT1.*EXT1 abended.*EXT1 restarted");
    home.shows("INFO ALL", BOTH_RUNNING);
    site.assert_replicates();
}

#[test]
fn in_the_foreground_it_logs_to_standard_error_and_stops_its_groups_on_sigterm() {
    let site = Site::new("");
    let home = &site.home;
    home.ggsci("STOP MANAGER !");
    home.params("mgr", &format!("AUTOSTART ER *\n{RESTART_AT_ONCE}"));

    let manager = home.command("mgr").arg("--foreground").stderr(Stdio::piped()).spawn().unwrap();
    home.shows("INFO ALL", BOTH_RUNNING);
    assert_matches("already running", &home.run("mgr", &["--foreground"], "").text);
    site.assert_replicates();

    home.process("mgr").signal(Signal::SIGTERM);
    let ended = manager.wait_with_output().unwrap();

    assert!(ended.status.success());
    let said = String::from_utf8_lossy(&ended.stderr);
    assert_matches("Manager started.*EXT1 starting.*stopped REPLICAT REP1.*Manager stopped", &said);
    assert_matches("STOPPED +EXT1.*STOPPED +REP1", &home.ggsci("INFO ALL"));
}

#[test]
fn children_keep_none_of_a_scripts_descriptors() {
    let site = Site::new("");
    site.home.ggsci("STOP MANAGER !");

    // `execute` fails if anything keeps the pipe open.
    let mut script = Command::new("sh");
    script.current_dir(site.home.path()).env_clear();
    script
        .args(["-c", "exec 7>&1; \"$0\" -c 'START MANAGER' -c 'START ER *'"])
        .arg(program("ggsci"));
    execute(script, "", PATIENCE).expect_success("the script");

    site.assert_replicates();
}

#[test]
fn garbage_on_the_socket_harms_nothing() {
    let site = Site::new("");
    let connect = || UnixStream::connect(site.home.path().join("dirpcs/MGR.sock")).unwrap();
    let (manager, _silent) = (site.home.process("mgr"), connect());

    let escape = r#"{"Start":{"groups":[{"kind":"extract","name":"../x"}],"options":{}}}"#;
    for garbage in [&b"\xff\x00\xfe"[..], b"{\"Start\":7}", escape.as_bytes(), &[b'['; 100_000]] {
        let (mut socket, mut reply) = (connect(), String::new());
        socket.write_all(&[garbage, b"\n"].concat()).unwrap();
        socket.read_to_string(&mut reply).unwrap();
        assert_matches("Err.*not one that OpenGG", &reply);
    }
    let mut endless = connect();
    wait_for("an endless request to be cut off", || endless.write_all(&[b'x'; 1 << 20]).is_err());

    site.home.ggsci("START ER *");
    assert_eq!(site.home.process("mgr"), manager);
}

#[test]
fn a_stuck_process_delays_no_status_and_can_be_killed() {
    let site = Site::running("");
    site.home.process("replicat").signal(Signal::SIGSTOP);

    assert_matches(BOTH_RUNNING, &site.home.ggsci("INFO ALL"));
    assert_matches("REP1.*RUNNING", &site.home.ggsci("INFO rep1"));
    site.home.ggsci("KILL rep1\nSTART rep1");
    site.assert_replicates();
}

#[test]
fn shells_that_start_and_stop_at_once_leave_one_process_each() {
    let site = Site::new(RESTART_AT_ONCE);
    let home = &site.home;
    home.ggsci("STOP MANAGER !");

    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                home.ggsci("START MANAGER");
                for _ in 0..3 {
                    // Another shell's STOP may cut this START short.
                    home.try_ggsci("START ER *");
                    home.ggsci("STOP ER *");
                }
            });
        }
    });
    assert_matches("STOPPED +EXT1.*STOPPED +REP1", &home.ggsci("INFO ALL"));

    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| home.ggsci("START ER *"))));
    let programs = Vec::from_iter(home.processes().into_iter().map(|process| process.program));
    assert_eq!(programs, ["extract", "mgr", "replicat"]);
    site.assert_replicates();
}

#[test]
fn autostart_does_not_run_a_group_without_the_options_of_its_failed_start() {
    let site = Site::new("");
    let (home, sound) = (&site.home, site.home.read("dirprm/rep1.prm"));
    home.params("rep1", "REPLICAT rep1\nMAPP a.b, TARGET a.b;");
    home.ggsci_fails("START rep1, AFTERCSN 1000");

    home.write("dirprm/rep1.prm", sound);
    home.params("mgr", &format!("PORT {}\nAUTOSTART ER *\n{RESTART_AT_ONCE}", home.port()));
    home.ggsci("STOP MANAGER !\nSTART MANAGER");

    home.logs("AUTOSTART passes over REPLICAT REP1");
    home.shows("INFO ALL", "RUNNING +EXT1.*ABENDED +REP1");
    assert_matches(BOTH_RUNNING, &home.ggsci("START rep1, AFTERCSN 1000\nINFO ALL"));
}

/// It takes a minute, which is the shortest interval that the reports have.
#[test]
fn groups_that_lag_are_down_or_are_up_are_reported() {
    let site = Site::running(
        "LAGREPORTMINUTES 1\nLAGCRITICALSECONDS 5\nDOWNREPORTMINUTES 1\nUPREPORTMINUTES 1",
    );
    let home = &site.home;
    home.ggsci("KILL rep1\nADD REPLICAT idle, EXTTRAIL ./dirdat/ea");
    assert!(holds_within(2 * PATIENCE, || home.log().contains("OGG-70203")), "{}", home.log());

    home.logs("WARNING OGG-00947[^\n]*Lag for REPLICAT REP1 is");
    home.logs(r"WARNING OGG-70203[^\n]*REPLICAT REP1 is down \(ABENDED\)");
    home.logs(r"INFO +OGG-70203[^\n]*REPLICAT IDLE is down \(STOPPED\)");
    home.logs("OGG-70204[^\n]*EXTRACT EXT1 is running");
    assert!(!home.log().contains("Lag for REPLICAT IDLE"));
}
