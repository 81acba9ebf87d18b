//! `ggsci` under scripts: files as people save them, exit statuses, JSON, and output that goes nowhere.

use std::fs::File;
use std::process::Stdio;
use std::{io, thread};

use ogg_testkit::{Home, assert_matches};
use serde_json::Value;

const SCRIPT: &str = "\
-- Adds a Replicat, then looks at it.
ADD REPLICAT rep1, EXTTRAIL ./dirdat/aa, EXTSEQNO 3, EXTRBA 0

STATUS REPLICAT rep1
INFO REPLICAT rep1, SHOWCH
";

fn home() -> Home {
    let home = Home::empty();
    home.ggsci("CREATE SUBDIRS");
    home
}

#[test]
fn a_script_runs_the_same_however_it_was_saved() {
    let utf16 = format!("\u{feff}{SCRIPT}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        SCRIPT.to_owned(),
        SCRIPT.replace('\n', "\r\n"),
        SCRIPT.replace(' ', "\t"),
        SCRIPT.replace(',', ""),
        SCRIPT.replace('\n', " ;\n"),
        SCRIPT.replace('\n', "  -- noted\n  "),
        SCRIPT.to_lowercase(),
        SCRIPT.trim_end().to_owned(),
        format!("\u{feff}{SCRIPT}"),
        format!("-- joined\n\u{feff}{SCRIPT}"),
    ];
    let latin1_comment = [b"-- f\xfcr sp\xe4ter\n", SCRIPT.as_bytes()].concat();

    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1_comment]) {
        for (arguments, piped) in [
            (&["-f", "go.oby"][..], false),
            (&["-c", "OBEY go.oby;"], false),
            (&["paramfile", "go.oby"], false),
            (&[], true),
        ] {
            let home = home();
            home.write("go.oby", &bytes);

            let what = format!("{arguments:?} on {:?}", String::from_utf8_lossy(&bytes));
            let input = if piped { bytes.clone() } else { Vec::new() };
            let output = home.run("ggsci", arguments, input).expect_success(&what);

            assert!(!output.contains("ERROR"), "{what}\n{output}");
            assert_matches(r"REPLICAT added\..*REP1: STOPPED.*Sequence #: 3\n", &output);
        }
    }
}

#[test]
fn a_file_that_is_no_script_is_refused_with_the_cause() {
    for (bytes, cause) in [
        (b"-- old Mac\rINFO ALL\r".to_vec(), "control character"),
        (b"INFO TRANDATA shop.k\xe4se\n".to_vec(), "not UTF-8"),
        (vec![b'x'; 1 << 20], "longer than"),
    ] {
        let home = home();
        home.write("bad.oby", bytes);
        assert_matches(
            &format!(r"{cause}.*\(bad\.oby, line 1\)"),
            &home.ggsci_fails("OBEY bad.oby"),
        );
    }
}

#[test]
fn the_first_error_ends_a_batch_and_names_the_innermost_file_and_line() {
    let home = home();
    home.write("outer.oby", "ALLOWNESTED\nOBEY inner.oby\nSHELL touch too-far\n");
    home.write("inner.oby", "-- one\n\nDBLOGIN USERID ogg, PASWORD hunter2\n");

    let outcome = home.run("ggsci", &["-f", "outer.oby"], "");
    assert_eq!(outcome.status, Some(1));
    assert_matches(r"ERROR: [^\n]*\(inner\.oby, line 3\)\n$", &outcome.text);
    assert!(!outcome.text.contains("hunter2") && !home.path().join("too-far").exists());
}

#[test]
fn obey_nests_sixteen_deep_and_no_further() {
    let home = home();
    for depth in 1..=16 {
        home.write(&format!("{depth}.oby"), format!("OBEY {}.oby", depth + 1));
    }
    home.write("17.oby", "INFO MGR");

    assert_matches("Manager is DOWN!", &home.ggsci("ALLOWNESTED\nOBEY 2.oby"));
    assert_matches("more than 16 deep", &home.ggsci_fails("ALLOWNESTED\nOBEY 1.oby"));
}

#[test]
fn a_script_answers_a_question_on_its_next_line_or_is_not_asked() {
    let home = home();
    home.ggsci("ADD REPLICAT rep1, EXTTRAIL ./dirdat/aa");
    assert_matches("End it with !", &home.ggsci_fails("DELETE *"));

    home.write("no.oby", "DELETE *\nn\n");
    home.write("yes.oby", "STOP MANAGER\nDELETE *\ny\nINFO *\n");
    assert_matches("Cancelled", &home.ggsci_fails("OBEY no.oby"));
    assert_matches(
        r"already stopped.*Deleted REPLICAT REP1.*No ER groups",
        &home.ggsci("OBEY yes.oby"),
    );
}

#[test]
fn a_shell_command_cannot_swallow_the_commands_after_it() {
    let padding = "-- padding\n".repeat(5000);
    let output = home().run("ggsci", &[], format!("shell cat\n{padding}info mgr\n")).text;

    assert!(output.contains("Manager is DOWN!") && !output.contains("padding"), "{output}");
}

#[test]
fn json_is_one_document_for_each_reply_and_nothing_else() {
    let input =
        "ADD REPLICAT rep1, EXTTRAIL ./dirdat/aa\nINFO ALL\nINFO x\nINOF ALL\nSHELL echo hi";
    let output = home().run("ggsci", &["--json"], input).text;
    let replies: Vec<Value> =
        output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [added, all, missing, mistyped, shell] = &replies[..] else { panic!("{output}") };

    assert_eq!(added["ok"]["group_added"]["name"], "REP1");
    assert_eq!(all["ok"]["overview"]["groups"][0]["ok"]["status"], "stopped");
    assert_matches("does not exist", missing["error"].as_str().unwrap());
    assert_matches("Did you mean INFO ALL", mistyped["error"].as_str().unwrap());
    assert_eq!(shell["text"], "hi");
}

#[test]
fn output_that_cannot_be_written_ends_the_session_without_a_panic() {
    let home = home();
    let run = |output: Stdio, commands: &[&str]| {
        let mut ggsci = home.command("ggsci");
        let done = ggsci.args(commands).stdout(output).output().unwrap();
        (done.status.code(), String::from_utf8(done.stderr).unwrap())
    };
    let closed = || Stdio::from(io::pipe().unwrap().1);

    assert_eq!(run(closed(), &["-c", "HELP"]), (Some(0), String::new()));
    assert_eq!(run(closed(), &["-c", "HELP", "-c", "HELP"]), (Some(1), String::new()));

    let (status, complaint) = run(File::create("/dev/full").unwrap().into(), &["-c", "HELP"]);
    assert_eq!(status, Some(1));
    assert_matches("No space left", &complaint);
}

#[test]
fn the_home_is_named_by_cd_or_ogg_home_and_a_script_is_found_where_the_caller_is() {
    let (home, elsewhere) = (home(), Home::empty());
    let path = home.path().to_str().unwrap();
    elsewhere.write("look.oby", "INFO MGR\nSHOW");

    let by_word = elsewhere.run("ggsci", &["-f", "look.oby", "cd", path, "nolog"], "").text;
    assert!(by_word.contains(path) && !home.log().contains("INFO MGR"), "{by_word}");

    let by_variable =
        elsewhere.with_env("OGG_HOME", path).run("ggsci", &["-f", "look.oby"], "").text;
    assert!(by_variable.contains(path) && home.log().contains("INFO MGR"), "{by_variable}");
}

#[test]
fn of_several_shells_that_add_one_group_at_once_exactly_one_succeeds() {
    let home = home();
    let add = || home.try_ggsci("ADD REPLICAT rep1, EXTTRAIL ./dirdat/aa");

    let outcomes =
        thread::scope(|scope| [(); 6].map(|()| scope.spawn(add)).map(|t| t.join().unwrap()));
    let refusals = outcomes.iter().filter(|outcome| outcome.text.contains("already exists"));

    assert_eq!(refusals.count(), 5, "{outcomes:?}");
    assert_matches("REP1: STOPPED", &home.ggsci("STATUS *"));
}

#[test]
fn a_damaged_checkpoint_sets_off_the_alarm_and_hides_no_other_group() {
    let home = home();
    home.ggsci("ADD REPLICAT rep1, EXTTRAIL ./dirdat/aa\nADD REPLICAT rep2, EXTTRAIL ./dirdat/aa");
    home.write("dirchk/REP1.cpr", "garbage");

    let output = home.ggsci_fails("INFO ALL");
    assert_matches(r"ABENDED +REP1.*STOPPED +REP2.*ERROR: \S+REP1\.cpr is damaged", &output);
}
