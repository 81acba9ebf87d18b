//! The habits of the monitoring scripts that sites have written for GoldenGate. Each test reads the
//! output as such a script does: by field number, exact spacing and bare words.

use std::os::unix::fs::symlink;
use std::process::Command;

use ogg_testkit::{
    Database, Home, PATIENCE, Sqlite, assert_matches, execute, matches, prepare, program,
};

use crate::ggsci_terminal::Terminal;

struct Site {
    home: Home,
    source: Sqlite,
    target: Sqlite,
}

impl Site {
    /// EXT1 and REP1 are running, and have carried three rows and a marker.
    fn new() -> Self {
        let (source, target) = (Sqlite::create("shop"), Sqlite::create("copy"));
        prepare(&[&source, &target], "create table item (id int primary key)");
        let home = Home::replicating(&source, &target);

        source.run("insert into item values (1), (2), (3)");
        home.catch_up(&source, &target);
        home.shows("STATS ER *, TOTALSONLY *.*, TOTAL", r"operations +4\.00.*operations +4\.00");
        Self { home, source, target }
    }

    /// The replies, as a script that drops the lines with a prompt has them.
    fn pipe(&self, commands: &str) -> String {
        let output = self.home.run("ggsci", &["-s"], commands).expect_success(commands);
        output.split_inclusive('\n').filter(|line| !line.starts_with("GGSCI")).collect()
    }

    fn abend_replicat(&self) {
        self.target.run("delete from item where id = 1");
        self.source.run("update item set id = 9 where id = 1");
        self.home.abends("rep1");
    }
}

fn fields(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn lines_with<'a>(words: &str, text: &'a str) -> Vec<Vec<&'a str>> {
    text.lines().filter(|line| line.contains(words)).map(fields).collect()
}

#[test]
fn a_pipe_gives_status_0_and_a_final_prompt_with_or_without_exit() {
    let home = Home::start();

    for input in ["info all\n", "info all\nexit\n", "nonsense\ninfo nobody\ninfo all", ""] {
        let output = home.run("ggsci", &[], input).expect_success(input);
        assert_matches(r"\nGGSCI \(\S+\) \d+>\s*$", &output);
        assert_eq!(output.contains("MANAGER     RUNNING"), !input.is_empty(), "{output}");
    }
}

#[test]
fn the_banner_has_no_word_that_scripts_search_for() {
    let output = Home::empty().run("ggsci", &[], "").text;
    let (banner, _) = output.split_once("GGSCI").unwrap();

    assert!(banner.contains("OpenGG") && !matches("MANAGER|EXTRACT|REPLICAT|Status|>", banner));
}

#[test]
fn the_version_has_a_line_with_for_and_one_that_starts_with_version() {
    let output = Home::empty().run("ggsci", &["-v"], "").expect_success("ggsci -v");
    assert_matches(r"^[^\n]+ for \w[^\n]*\nVersion \d+\.\d+", &output);
}

#[test]
fn info_all_has_rows_of_five_fields_and_two_for_manager() {
    let output = Site::new().pipe("info all");
    assert_eq!(lines_with("MANAGER", &output), [["MANAGER", "RUNNING"]]);

    for (kind, group) in [("EXTRACT", "EXT1"), ("REPLICAT", "REP1")] {
        let row = lines_with(kind, &output).concat().join(" ");
        assert_matches(&format!(r"^{kind} RUNNING {group} 00:0\d:\d\d 00:0\d:\d\d$"), &row);
    }
}

#[test]
fn the_program_in_a_home_finds_that_home_from_any_directory() {
    let (home, elsewhere) = (Home::start(), Home::empty());
    symlink(program("ggsci"), home.path().join("ggsci")).unwrap();

    let mut command = Command::new(home.path().join("ggsci"));
    command.arg("-s").env_clear().current_dir(elsewhere.path());
    let output = execute(command, "info mgr", PATIENCE).text;

    assert_matches(r"^GGSCI \(\S+\) 1> \nManager is running", &output);
}

#[test]
fn asking_for_tasks_lists_no_ordinary_group() {
    assert_eq!(Site::new().pipe("info *,tasks").trim(), "No tasks found.");
}

#[test]
fn a_replicats_detail_has_file_and_rba_only_where_they_are_expected_even_after_an_abend() {
    let site = Site::new();
    site.abend_replicat();
    let output = site.pipe("info REPLICAT rep1, detail");

    assert!(output.contains("\nLog Read Checkpoint  File ./dirdat/ea000000000\n"), "{output}");
    assert_eq!(lines_with("File", &output).concat().len(), 5, "{output}");
    assert_matches(r"^\S+ \S+ RBA [1-9]\d*$", &lines_with("RBA", &output).concat().join(" "));
}

#[test]
fn an_extracts_detail_has_the_trail_under_its_heading_and_first_with_exttrail() {
    let site = Site::new();
    site.home.shows("INFO EXTTRAIL *", "RBA: [1-9]");
    let output = site.pipe("info EXTRACT ext1, detail");
    let row = fields(assert_matches(r"Trail Name[^\n]*\n\s*([^\n]+)", &output));

    assert_eq!(lines_with("EXTTRAIL", &output)[0], row);
    assert_matches(r"^\./dirdat/ea 0 [1-9]\d* 10 EXTTRAIL$", &row.join(" "));
}

#[test]
fn showch_and_send_status_answer_without_commas() {
    let output = Site::new().pipe("info EXTRACT ext1 showch\nsend EXTRACT ext1 status");
    assert_matches(r"Write Checkpoint #1.*EXTRACT EXT1 \(PID \d+\)\n  Current status: ", &output);
}

#[test]
fn stats_have_the_table_and_each_count_in_field_3() {
    let site = Site::new();
    let third = |words, text: &str| lines_with(words, text)[0][2].to_owned();

    for (group, heading) in [("ext1", "Extracting from"), ("rep1", "Replicating from")] {
        let output = site.pipe(&format!("stats {group}, total, table *.item"));
        assert_eq!(third(heading, &output), "main.item");
        assert_eq!(third("Total inserts", &output), "3.00");
        assert_matches(r"Total operations +3\.00\s+End of Statistics", &output);
    }

    let rates = site.pipe("stats EXTRACT ext1, totalsonly *.*, reportrate min");
    assert!(third("Total inserts", &rates).parse::<f64>().unwrap() > 0.0, "{rates}");
}

#[test]
fn a_report_has_its_maps_before_the_run_time_messages() {
    let site = Site::new();

    for (group, statement) in [("ext1", "TABLE"), ("rep1", "MAP")] {
        let report = site.home.read(&format!("dirrpt/{}.rpt", group.to_uppercase()));
        let (head, _) = report.split_once("Run Time Messages").unwrap();

        assert_eq!(head.lines().filter(|line| line.starts_with(statement)).count(), 1, "{head}");
    }
}

#[test]
fn a_check_on_a_terminal_waits_for_the_prompt_and_sees_an_abend() {
    let site = Site::new();
    site.abend_replicat();

    let mut terminal = Terminal::open(&site.home);
    let output = terminal.enter("info all", "REP1");
    terminal.quit();

    let row = lines_with("ABENDED", &output).concat();
    assert_matches(r"^REP1 \d\d:\d\d:\d\d \d\d:\d\d:\d\d$", &row[2..].join(" "));
}

#[test]
fn an_abend_is_in_the_log_with_a_plain_time_and_its_number_in_field_4() {
    let site = Site::new();
    site.abend_replicat();
    site.home.logs("PROCESS ABENDING");

    let line = lines_with("PROCESS ABENDING", &site.home.log())[0].join(" ");
    assert_matches(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d ERROR OGG-01668 ", &line);
}

#[test]
fn shell_markers_stay_in_order_with_the_replies_between_them() {
    let commands = ["info * detail", "info all", "send * getlag", "info mgr"];
    let script = commands.map(|line| format!("shell printf \"\\n==== {line} ====\\n\"\n{line}\n"));
    let site = Site::new();
    let output = site.pipe(&script.concat());

    let parts: Vec<&str> = output.split("====").skip(2).step_by(2).collect();
    let [detail, all, lag, manager] = parts[..] else { panic!("{output}") };

    let pid = site.home.process("extract").id.to_string();
    assert!(lines_with("Status", detail).iter().all(|line| line.ends_with(&["Status", "RUNNING"])));
    assert_matches(r"^\d\d:\d\d:\d\d$", lines_with("Checkpoint Lag", detail)[0][2]);
    assert_eq!(lines_with("Process ID", detail)[0][2], pid);
    assert_matches(r"^\s*Program ", all);

    let (asked, answer) =
        assert_matches(r"Sending GETLAG[^\n]*\n[^\n]*", lag).split_once('\n').unwrap();
    assert_eq!(fields(asked)[5], "EXT1");
    assert_matches(r"^\d+$", fields(answer)[3]);

    let address = lines_with("Manager is running", manager)[0][5];
    assert!(address.ends_with(&format!(".{},", site.home.port())), "{address}");
}
