//! The language as CHECKPARAMS sees it: files as sites write them, faulty ones, and absurd ones.
//!
//! `valid.txt` holds files that GoldenGate takes, and each line of `invalid.txt` is a statement that
//! it does not. A case of `checks.txt` is a file, others beside it after `--- name`, and after `--->`
//! what checking it gives. Every password holds `s3cret`.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use ogg_params::{Checked, Class, Depth, Finding, GroupParams, ReplicatParams};
use ogg_testkit::assert_current;
use tempfile::TempDir;

const SECRET: &str = "s3cret";

struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap());
        fs::create_dir(site.0.path().join("dirprm")).unwrap();
        site
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join("dirprm").join(name);
        fs::write(&path, content).unwrap();
        path
    }

    fn findings(&self, content: impl AsRef<[u8]>, depth: Depth) -> Vec<Finding> {
        Checked::read(&self.write("test.prm", content), None, depth).unwrap().findings(Vec::new())
    }

    fn load(&self, content: impl AsRef<[u8]>) -> ReplicatParams {
        let path = self.write("test.prm", content);
        ReplicatParams::load(&path, &"g1".parse().unwrap()).unwrap().params
    }
}

fn here(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/language").join(name)
}

/// The title and the text of each.
fn cases(name: &str) -> Vec<(String, String)> {
    let case = |text: &str| {
        let (title, rest) = text.split_once('\n').unwrap();
        (title.to_owned(), rest.split("--->\n").next().unwrap().to_owned())
    };
    fs::read_to_string(here(name)).unwrap().split("=== ").skip(1).map(case).collect()
}

fn valid_files() -> Vec<(String, String)> {
    let samples = fs::read_dir(here("../../../tests/params")).unwrap().map(|entry| {
        let path = entry.unwrap().path();
        (path.display().to_string(), fs::read_to_string(path).unwrap())
    });
    let mut files: Vec<_> = samples.chain(cases("valid.txt")).collect();
    files.sort();
    files
}

fn shown(findings: &[Finding]) -> String {
    findings.iter().map(|finding| format!("{finding:#}\n")).collect()
}

#[test]
fn valid_goldengate_is_accepted_in_any_letter_case() {
    let site = Site::new();
    let mut refusals = String::new();

    for (title, text) in valid_files() {
        for copy in [text.clone(), text.to_uppercase(), text.to_lowercase().replace(' ', "\t ")] {
            let findings = site.findings(&copy, Depth::Syntax);

            if !findings.is_empty() {
                write!(refusals, "=== {title}\n{}", shown(&findings)).unwrap();
                break;
            }
        }
        assert!(!shown(&site.findings(&text, Depth::Full)).contains(SECRET), "{title}");
    }
    assert!(refusals.is_empty(), "{refusals}");
}

#[test]
fn each_invalid_statement_is_one_error_on_its_line() {
    let site = Site::new();
    let statements = fs::read_to_string(here("invalid.txt")).unwrap();

    let missed = statements.lines().filter_map(|statement| {
        let findings = site.findings(format!("REPLICAT g1\n{statement}\n"), Depth::Syntax);
        let lines: Vec<_> = findings.iter().map(|it| it.at.as_ref().map(|at| at.line)).collect();
        (lines != [Some(2)]).then(|| format!("{statement}\n{}", shown(&findings)))
    });
    assert_eq!(missed.collect::<String>(), "");
}

#[test]
fn each_check_gives_its_results() {
    let results = cases("checks.txt").into_iter().map(|(title, input)| {
        let (site, mut files) = (Site::new(), input.split("\n--- "));
        let path = site.write("test.prm", files.next().unwrap());

        for (name, content) in files.filter_map(|file| file.split_once('\n')) {
            site.write(name, content);
        }
        let checked = Checked::read(&path, None, Depth::Full).unwrap();
        let mut outcome = shown(&checked.findings(Vec::new()));

        if let Ok(parsed) = ReplicatParams::load(&path, &"g1".parse().unwrap()) {
            outcome += &describe(&parsed.params);

            if input.contains(SECRET) {
                outcome += &parsed.masked_text.replace("\n", "\n| ");
            }
        }
        assert!(!outcome.contains(SECRET), "{outcome}");
        let outcome = outcome.replace(&format!("{}/dirprm/", site.0.path().display()), "");
        format!("=== {title}\n{input}--->\n{}\n", outcome.trim_end_matches(['\n', '|', ' ']))
    });
    assert_current(&here("checks.txt"), &results.collect::<Vec<_>>().join("\n"));
}

fn describe(params: &ReplicatParams) -> String {
    let (mut text, process) = (String::new(), &params.process);

    for map in &params.maps {
        let (source, target, deletes) = (&map.source, &map.target, map.switches.deletes);
        writeln!(text, "{}: {source} to {target} [{}], deletes {deletes}", map.at, map.clauses)
            .unwrap();
    }
    text.extend(params.excluded.iter().map(|pattern| format!("excluded {pattern}\n")));

    if process.group_operations.is_some() {
        let database = params.login.database.as_ref().unwrap().reveal();
        writeln!(text, "{database}\n{process:?}").unwrap();
    }
    text
}

#[test]
fn a_file_may_name_its_encoding() {
    let (site, map) = (Site::new(), "REPLICAT g1\nUSERIDALIAS dw\nMAP s.dépôt, TARGET t.a;");
    let latin1: Vec<u8> = map.chars().map(|c| c as u8).collect();
    let utf16 = format!("\u{feff}{map}").encode_utf16().flat_map(u16::to_le_bytes).collect();

    for content in [[b"CHARSET ISO-8859-1\r\n", &latin1[..]].concat(), utf16] {
        assert_eq!(site.load(content).maps[0].source.to_string(), "s.dépôt");
    }
    assert!(shown(&site.findings(latin1, Depth::Full)).contains("line 3: This line has text that"));
}

#[test]
fn absurd_files_are_refused_at_their_limits() {
    let site = Site::new();
    let doubling = |body: &str| {
        let levels = (1..30).map(|n| format!("MACRO #m{n} BEGIN #m{0} #m{0} END;\n", n - 1));
        format!("MACRO #m0 BEGIN {body} END;\n{}#m29 ()", levels.collect::<String>())
    };
    let variables = "SETENV (A = ?A.?A)\n".repeat(64);
    let nested = "#a (".repeat(1000) + &")".repeat(1000);

    for level in 0..30 {
        site.write(&format!("{level}.inc"), format!("INCLUDE {}.inc\n", level + 1).repeat(2));
    }
    site.write("30.inc", "");

    for (content, limit) in [
        (doubling(""), "more than 32 MB"),
        (doubling(&"x".repeat(1000)), "more than 32 MB"),
        (format!("SETENV (A = a)\n{variables}"), "more than 32 MB"),
        ("INCLUDE 0.inc".to_owned(), "more than 32 MB"),
        (format!("MACRO #a PARAMS (#x) BEGIN #x END;\n{nested}"), "more than 32 deep"),
        ("MAPP a.b;\n".repeat(100_000), "Only the first 1000"),
        ("#a\n".repeat(100_000), "Only the first 1000"),
    ] {
        let said = shown(&site.findings(&content, Depth::Syntax));
        assert!(said.contains(limit), "{}\n{said}", &content[..10]);
    }
}

/// Work that grew with the square of their number would not finish.
#[test]
fn many_maps_are_read_on_one_line_or_through_a_macro() {
    const COUNT: usize = 10_000;
    let head = "REPLICAT g1\nUSERIDALIAS dw\nMACRO #m PARAMS (#t) BEGIN MAP #t, TARGET #t; END;\n";
    let maps = (0..COUNT).map(|n| format!("MAP s.a{n}, TARGET t.a{n}; #m (s.b{n}) "));
    let params = Site::new().load(head.to_owned() + &maps.collect::<String>());

    assert_eq!(params.maps.len(), 2 * COUNT);
    assert_eq!(params.maps[2 * COUNT - 1].target.to_string(), "s.b9999");
}

#[test]
fn mutated_files_give_findings_that_point_into_them() {
    const PIECES: [&str; 24] = [
        "\n",
        " ",
        ",",
        ";",
        "&\n",
        "--",
        "\"",
        "'",
        "(",
        ")",
        "{",
        "}",
        "=",
        "é",
        "#",
        "?",
        "@",
        "#copy ",
        "END;",
        "\nMACRO #m BEGIN ",
        "\nINCLUDE test.prm\n",
        "\nSETENV (A=",
        "?A",
        "99999999999999999999",
    ];
    let (site, files) = (Site::new(), [valid_files(), cases("checks.txt")].concat());
    let (mut accepted, mut refused) = (0, 0);

    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut content = random.choice(&files).unwrap().1.clone().into_bytes();

        for _ in 0..random.usize(1..5) {
            let start = random.usize(..=content.len());
            let end = content.len().min(start + random.usize(..12));
            let new = match random.u8(..5) {
                0 => Vec::new(),
                1 => vec![random.u8(..)],
                _ => [random.choice(PIECES).unwrap().as_bytes(), &content[start..end]].concat(),
            };
            content.splice(start..end, new);
        }
        let checked = Checked::read(&site.write("test.prm", &content), None, Depth::Full).unwrap();
        let findings = checked.findings(Vec::new());
        let line_count = content.split(|byte| b"\r\n".contains(byte)).count();

        for at in findings.iter().filter_map(|finding| finding.at.as_ref()) {
            assert!((1..=line_count).contains(&at.line), "seed {seed}: {at}");
        }
        match findings.iter().any(|finding| finding.class == Class::Invalid) {
            true => refused += 1,
            false => {
                accepted += usize::from(matches!(checked.params, Some(GroupParams::Replicat(_))))
            }
        }
    }
    assert!(accepted > 100 && refused > 1000, "{accepted} accepted, {refused} refused");
}
