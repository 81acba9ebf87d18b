//! The golden script of every function, and tests of limits and of mutated input.
//!
//! In `functions.txt` a line is an expression, then `=>` and what it gives. A line that starts with
//! `!` sets the change, the target's type or the quoting style for those below it.

mod rig;

use std::path::Path;
use std::process::Command;
use std::str::FromStr;
use std::{env, fs};

use bigdecimal::{BigDecimal, Zero};
use ogg_core::row::Cell;
use ogg_core::schema::DataType;
use ogg_expression::{EvalError, Quotes, function_names, parse};

use rig::{CHANGES, Rig};

const SCRIPT: &str = include_str!("functions.txt");
const CENTRAL_EUROPE: &str = "CET-1CEST,M3.5.0,M10.5.0/3";

fn expressions() -> impl Iterator<Item = &'static str> {
    SCRIPT.lines().filter_map(|line| Some(line.split_once(" =>")?.0))
}

fn outcome(rig: &mut Rig, text: &str) -> String {
    if let Some(condition) = text.strip_prefix("FILTER ") {
        let program = rig.compile(condition).unwrap();
        return format!("{:?}", rig.with_row(|row| program.test(row)));
    }
    let program = match rig.compile(text) {
        Ok(program) => program,
        Err(error) if error.is_unsupported => return format!("unsupported: {error}"),
        Err(error) => return format!("refused at {}: {error}", error.at),
    };

    rig.with_row(|row| match program.evaluate(row) {
        Ok(Cell::Absent) => "MISSING".to_owned(),
        Ok(cell) => cell.shown(program.data_type()).to_string(),
        Err(EvalError::NotLogged { column }) => format!("stops: column {column} was not logged"),
        Err(error) => format!("stops: {error}"),
    })
}

#[test]
fn every_function_gives_what_the_script_says() {
    // Local time is only told from UTC in another zone, which a process is given at its start.
    if env::var("TZ").as_deref() != Ok(CENTRAL_EUROPE) {
        let mut itself = Command::new(env::current_exe().unwrap());
        itself.arg("every_function_gives").env("TZ", CENTRAL_EUROPE);
        return assert!(itself.status().unwrap().success());
    }
    let (mut rig, mut current) = (Rig::new(), String::new());

    for line in SCRIPT.lines() {
        match line.strip_prefix("! ").map(|order| (order, order.strip_prefix("into "))) {
            Some((_, Some(target))) => rig.target = serde_json::from_str(target).unwrap(),
            Some(("old quotes", _)) => rig.quotes = Quotes::Old,
            Some((change, _)) => rig.change = change.to_owned(),
            None => {}
        }
        current += &match line.split_once(" =>") {
            Some((text, _)) => format!("{text} => {}\n", outcome(&mut rig, text)),
            None => format!("{line}\n"),
        };
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    ogg_testkit::assert_current(&folder.join("tests/expressions/functions.txt"), &current);

    let manual = fs::read_to_string(folder.join("../docs/functions.md")).unwrap();
    for call in function_names().map(|name| format!("@{name} (")) {
        assert!(SCRIPT.contains(&call) && manual.contains(&call), "{call} lacks a test or a line");
    }
}

#[test]
fn an_expression_ends_where_it_cannot_go_on() {
    for (text, taken) in [
        ("a + 1, b = 2", "a + 1"),
        ("@STRUP (a) b = 2)", "@STRUP (a)"),
        ("a -- why\r\n  * 2 & \r\n + 1 );", "a -- why\r\n  * 2 & \r\n + 1"),
        ("a = @NULL order_no = 1", "a = @NULL"),
    ] {
        assert_eq!(&text[..parse(text, Quotes::Ansi).unwrap().1], taken);
    }
}

#[test]
fn what_an_expression_needs_is_known_before_any_row() {
    let needs = |text| Rig::new().compile(text).unwrap().needs().clone();

    let plain = needs("price = @PRESENT AND price > id AND @RANGE (1, 2)");
    assert_eq!((plain.columns, plain.tested, plain.varies), (vec![0, 3], vec![3], false));

    let change = needs("@BEFORE (price)");
    assert_eq!((change.before, change.event, change.transaction), (vec![3], true, false));
    assert!(needs("@GETENV ('TRANSACTION', 'CSN')").transaction);
}

#[test]
fn absurd_expressions_are_refused_and_long_ones_work() {
    let mut rig = Rig::new();

    for opening in ["(", "- ", "+", "@STRUP ("] {
        assert!(outcome(&mut rig, &opening.repeat(1_000_000)).contains("nested more than 64 deep"));
    }
    let deepest = format!("{}1{}", "@IF (1 + 1 * 1 = 2 AND 1 OR 1, ".repeat(63), ", 0)".repeat(63));
    assert_eq!(outcome(&mut rig, &deepest), "1");
    assert_eq!(outcome(&mut rig, &format!("0{}", " + id".repeat(50_000))), "350000");

    let doubling = format!("@STRSUB ('a'{})", format!(", 'a', '{}'", "a".repeat(1000)).repeat(9));
    assert!(outcome(&mut rig, &doubling).contains("more than 64 MB"));
    assert!(outcome(&mut rig, &format!("huge{}", " * huge".repeat(9999))).contains("2,000 digits"));
}

#[test]
fn arithmetic_agrees_with_arbitrary_precision() {
    let (mut rig, mut random) = (Rig::new(), fastrand::Rng::with_seed(8));

    for _ in 0..2000 {
        let [left, right] = [(); 2].map(|()| {
            let digits = random.i128(..) >> random.u32(50..127);
            BigDecimal::new(digits.into(), random.i64(0..20) * random.i64(0..2))
        });
        let mut result = |operator| {
            let [left, right] = [&left, &right].map(BigDecimal::to_plain_string);
            BigDecimal::from_str(&outcome(&mut rig, &format!("{left} {operator} {right}"))).unwrap()
        };

        assert_eq!(result("+"), &left + &right);
        assert_eq!(result("-"), &left - &right);
        assert_eq!(result("*"), &left * &right);
        assert_eq!(result("<"), BigDecimal::from(u8::from(left < right)));
        if !right.is_zero() {
            assert_eq!(result("\\"), &left % &right);
            let error = (result("/") * &right - &left).abs();
            assert!(error <= left.abs() * BigDecimal::new(1.into(), 37), "{left} / {right}");
        }
    }
}

#[test]
fn ranges_share_keys_out_evenly_and_each_once() {
    let mut rig = Rig::new();
    let ranges = [1, 2, 3].map(|range| rig.compile(&format!("@RANGE ({range}, 3)")).unwrap());
    let mut counts = [0; 3];

    for key in 0..3000 {
        rig.replaced = Some((0, (key * 10).to_string().into()));
        let passes = rig.with_row(|row| ranges.each_ref().map(|range| range.test(row).unwrap()));

        assert_eq!(passes.iter().filter(|passes| **passes).count(), 1);
        counts[passes.iter().position(|passes| *passes).unwrap()] += 1;
    }
    assert!(counts.iter().all(|count| (900..1100).contains(count)), "{counts:?}");
}

#[test]
fn mutated_expressions_and_values_never_panic() {
    const PIECES: &str = "( ) , ' \" @ - -- & . \\ / 0 -1 é \u{0} \\uD800 9999999999999999999 \
                          9223372036854775807 1e9999999999 JTS JUL CDATE photo seen loose nothing";
    let pieces: Vec<_> = PIECES.split(' ').collect();
    let texts: Vec<_> = expressions().collect();
    let (mut rig, mut random) = (Rig::new(), fastrand::Rng::with_seed(11));
    let mut evaluated = 0;

    for _ in 0..40_000 {
        let mut chars: Vec<_> = random.choice(&texts).unwrap().chars().collect();

        for _ in 0..random.usize(0..3) {
            let start = random.usize(..=chars.len());
            let cut = start..chars.len().min(start + random.usize(..4));
            let source = if random.bool() { &pieces } else { &texts };
            chars.splice(cut, random.choice(source).unwrap().chars());
        }
        let text = String::from_iter(chars);

        let value = match random.choice(&pieces).unwrap() {
            piece if random.bool() => piece.as_bytes().to_vec(),
            _ => (0..random.usize(..12)).map(|_| random.u8(..)).collect(),
        };
        rig.replaced = Some((random.usize(..rig.column_count()), value));
        rig.change = random.choice(CHANGES).unwrap().to_owned();
        rig.target = random.choice([DataType::Date, DataType::TimestampTz { precision: 6 }]);
        rig.target = rig.target.filter(|_| random.bool());

        match parse(&text, Quotes::Ansi) {
            Ok((expression, _)) => {
                let spelled = expression.to_string();
                assert_eq!(parse(&spelled, Quotes::Ansi).unwrap().0.to_string(), spelled, "{text}");
                _ = expression.faults(None);
            }
            Err(error) => assert!(text.is_char_boundary(error.at), "{text}"),
        }
        if let Ok(program) = rig.compile(&text) {
            rig.with_row(|row| _ = (program.evaluate(row), program.test(row)));
            evaluated += 1;
        }
    }
    assert!(evaluated > 10_000, "only {evaluated} mutations were valid");
}
