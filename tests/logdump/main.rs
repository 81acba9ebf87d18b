//! Logdump as an operator runs it.
//!
//! In `transcripts/`, `$ ` starts the program and `> ` is a line typed into it. All other lines are
//! what it printed. `UPDATE_GOLDEN=1` rewrites those, and the reference page.

mod trails;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use ogg_core::time::Timestamp;
use ogg_core::trail::{Heartbeat, Kind, Record};
use ogg_testkit::{assert_current, assert_current_after};
use tempfile::TempDir;

use crate::trails::{ITEM, Trail, change, records};

struct Home(TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        fs::create_dir(home.dirdat()).unwrap();
        home
    }

    fn dirdat(&self) -> PathBuf {
        self.0.path().canonicalize().unwrap().join("dirdat")
    }

    fn start(&self, arguments: &[&str]) -> Child {
        Command::new(env!("CARGO_BIN_EXE_logdump"))
            .args(arguments)
            .env("OGG_HOME", self.0.path())
            .env("TZ", "UTC")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// What was printed, with each typed line after its prompt.
    fn run(&self, arguments: &[&str], typed: &[&str]) -> String {
        let mut child = self.start(arguments);
        child.stdin.take().unwrap().write_all(typed.join("\n").as_bytes()).unwrap();
        let done = child.wait_with_output().unwrap();

        let printed = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
        let mut typed = typed.iter();
        let lines = printed.lines().map(|line| match line.strip_prefix("Logdump ") {
            Some(prompt) if prompt.ends_with(" >") => {
                typed.next().map(|line| format!("> {line}\n")).unwrap_or_default()
            }
            _ => format!("{line}\n"),
        });
        let status = done.status.code().unwrap();
        lines.chain((status != 0).then(|| format!("(status {status})\n"))).collect()
    }
}

fn transcripts() -> impl Iterator<Item = PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/logdump/transcripts");
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// The RBAs of the records in what `--json` printed.
fn rbas(printed: &str) -> Vec<usize> {
    let documents = printed.lines().filter_map(|line| line.parse::<serde_json::Value>().ok());
    let records = documents.filter(|document| document.get("type").is_some());
    records.map(|record| record["rba"].as_u64().unwrap() as usize).collect()
}

#[test]
fn each_transcript_is_what_logdump_prints() {
    for path in transcripts() {
        let home = Home::new();
        let identity = trails::create_all(&home.dirdat()).to_string();
        let stored = format!("\n{}", fs::read_to_string(&path).unwrap());

        let sessions = stored.split("\n$ logdump").skip(1).map(|session| {
            let (line, rest) = session.split_once('\n').unwrap_or((session, ""));
            let arguments = line.split('\'').enumerate().flat_map(|(index, part)| {
                if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
            });
            let typed: Vec<_> = rest.lines().filter_map(|line| line.strip_prefix("> ")).collect();
            format!("$ logdump{line}\n{}", home.run(&Vec::from_iter(arguments), &typed))
        });
        let printed = (Vec::from_iter(sessions).join("\n"))
            .replace(home.dirdat().parent().unwrap().to_str().unwrap(), "/ogg")
            .replace(&identity, "<identity>")
            .replace(ogg_core::VERSION, "<version>");

        assert_current(&path, &printed);
    }
}

#[test]
fn the_transcripts_cover_every_command() {
    let all: String = transcripts().map(|path| fs::read_to_string(path).unwrap()).collect();
    let reference = ogg_logdump::reference();
    let (own, _) = reference.split_once("## The prompt").unwrap();

    for command in own.lines().filter_map(|line| line.strip_prefix("### ")) {
        let mut typed = all.lines().filter_map(|line| line.strip_prefix("> ")?.split(' ').next());
        assert!(typed.any(|word| word.eq_ignore_ascii_case(command)), "{command}");
    }
}

#[test]
fn the_reference_page_is_current() {
    const MARK: &str = "<!-- The rest is generated from logdump/src/commands.rs. -->\n";
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/logdump.md");

    assert_current_after(&path, MARK, &ogg_logdump::reference());
}

#[test]
fn reverse_gives_the_records_of_a_long_file_in_the_opposite_order() {
    let home = Home::new();
    let mut trail = Trail::create(&home.dirdat().join("aa"));

    for number in 0..300 {
        trail.begin();
        trail.insert(ITEM, &[&number.to_string(), &"x".repeat(number * 5)]);
        trail.commit();
    }
    trail.writer.sync().unwrap();

    let read = |commands| home.run(&["--json", "dirdat/aa"], commands);
    let (forward, backward) = (read(&["next all"]), read(&["pos eof reverse", "next all"]));
    let is_record = |line: &&str| line.contains("\"rba\"");

    assert_eq!(rbas(&forward).len(), 3 + 3 * 300);
    assert!(forward.lines().filter(is_record).eq(backward.lines().filter(is_record).rev()));
}

#[test]
fn a_heartbeat_is_saved_with_its_transaction_unless_the_filter_leaves_it_out() {
    let home = Home::new();
    let mut trail = Trail::create(&home.dirdat().join("aa"));
    let beat = Heartbeat::new("shop".into(), Timestamp(1));

    trail.begin();
    trail.writer.append(&Record::Heartbeat(Box::new(beat))).unwrap();
    trail.commit();
    trail.writer.sync().unwrap();

    home.run(
        &["dirdat/aa"],
        &["save dirdat/all", "pos 0", "filter table item", "save dirdat/some"],
    );
    let saved = |name| {
        let kinds = records(&home.dirdat().join(name)).into_iter().map(|record| record.0);
        Vec::from_iter(kinds.filter(|kind| !kind.is_definition()))
    };
    assert_eq!(saved("all"), [Kind::Begin, Kind::Heartbeat, Kind::Commit]);
    assert_eq!(saved("some"), []);
}

#[test]
fn damage_at_any_byte_costs_one_record() {
    let home = Home::new();
    trails::create_all(&home.dirdat());
    let sound = fs::read(home.dirdat().join("aa000000000")).unwrap();
    let starts = records(&home.dirdat().join("aa000000000")).into_iter().map(|record| record.1);
    let starts: Vec<_> = starts.collect();
    let mut commands = String::new();

    for at in 0..sound.len() {
        let path = home.dirdat().join(format!("copy{at}"));
        fs::write(&path, &sound).unwrap();
        change(&path, |bytes| bytes[at] ^= 0x55);
        commands += &format!("open dirdat/copy{at}\nnext all\n");
    }
    fs::write(home.dirdat().join("all.oby"), commands).unwrap();
    let printed = home.run(&["--json"], &["obey dirdat/all.oby"]);
    let replies: Vec<_> = printed.split("Current LogTrail").skip(1).collect();

    assert_eq!(replies.len(), sound.len());
    for (at, reply) in replies.into_iter().enumerate() {
        let mut others = starts.clone();
        let lost = others.remove(starts.partition_point(|start| *start <= at) - 1);

        assert_eq!(rbas(reply), others, "byte {at}");
        assert!(reply.contains(&format!("Bad record found at RBA {lost} ")), "byte {at}");
    }
}

#[test]
fn a_large_record_is_found_after_a_stretch_of_noise() {
    let home = Home::new();
    let mut trail = Trail::create(&home.dirdat().join("aa"));

    trail.begin();
    (0..2).for_each(|_| trail.insert(ITEM, &["1", &"x".repeat(400_000)]));
    trail.commit();
    trail.writer.sync().unwrap();

    let (lost, kept): (Vec<_>, Vec<_>) = records(&trail.file(0))
        .into_iter()
        .partition(|&(kind, rba)| kind == Kind::Insert && rba < 400_000);
    change(&trail.file(0), |bytes| {
        fastrand::Rng::with_seed(1).fill(&mut bytes[lost[0].1..][..300_000]);
    });

    let printed = home.run(&["--json", "dirdat/aa", "-c", "next all"], &[]);
    assert_eq!(rbas(&printed), Vec::from_iter(kept.iter().map(|record| record.1)));
}

#[test]
fn follow_shows_each_row_once_it_is_synced_and_crosses_files() {
    let home = Home::new();
    let mut trail = Trail::create(&home.dirdat().join("aa"));
    let commands = ["-c", "filter rectype insert", "-c", "follow 4 records 60 seconds"];
    let mut child = home.start(&[&["--json", "dirdat/aa"], &commands[..]].concat());

    let printed = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut rows = printed.filter(|line| line.contains("\"after\""));

    for id in ["1", "2", "3", "4"] {
        trail.begin();
        trail.insert(ITEM, &[id]);
        trail.commit();
        trail.writer.sync().unwrap();
        assert!(rows.next().unwrap().contains(&format!("\"after\":{{\"id\":\"{id}\"}}")));

        if id == "2" {
            trail.writer.roll_over().unwrap();
        }
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn files_with_row_data_are_for_their_owner_only() {
    let home = Home::new();
    trails::create_all(&home.dirdat());
    home.run(&["dirdat/aa"], &["log to dirdat/log", "save dirdat/saved"]);

    for name in ["log", "saved"] {
        let mode = fs::metadata(home.dirdat().join(name)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
}
