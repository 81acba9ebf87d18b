//! The parser on its own: spellings, refusals, passwords and mutated input.

use std::collections::BTreeSet;

use ogg_core::names::GroupKind;
use ogg_manager::Groups;

use super::*;

const PASSWORD: &str = "hunter2";

const LOGINS: [&str; 6] = [
    "DBLOGIN SOURCEDB postgres://ogg:hunter2@db1/shop",
    "DBLOGIN SOURCEDB shop@db1:5432, USERID ogg, PASSWORD hunter2",
    "DBLOGIN SOURCEDB 'postgres://db1/shop?password=hunter2'",
    "ALTER CREDENTIALSTORE ADD USER ogg@shop PASSWORD hunter2 ALIAS src",
    "ALTER CREDENTIALSTORE REPLACE USER ogg, PASSWORD \"my hunter2\", DOMAIN prod",
    "ALTER CREDENTIALSTORE ADD USER postgres://ogg:hunter2@db1/shop ALIAS src",
];

fn parse(line: &str) -> Result<Plan, String> {
    let call = TABLE.call(line).ok_or("no such command")?;
    plan(&call).map_err(|failure| failure.to_string())
}

fn commands() -> impl Iterator<Item = &'static Command> {
    TABLE.sections.iter().flat_map(|section| section.commands)
}

fn examples() -> impl Iterator<Item = &'static str> {
    commands().map(|command| command.example).filter(|example| !example.is_empty())
}

#[test]
fn every_example_is_a_good_use_of_its_own_command() {
    for command in commands().filter(|command| !matches!(command.action, Action::Refuse)) {
        assert_eq!(command_named_in(command.example), Some(command.name));
        assert_eq!(parse(command.example).err(), None, "{}", command.example);
    }
}

#[test]
fn no_two_commands_share_a_spelling() {
    let mut seen = BTreeSet::new();

    for name in command_names().chain(commands().flat_map(|command| command.aliases).copied()) {
        assert!(seen.insert(name), "{name}");
    }
}

#[test]
fn commas_tabs_comments_and_semicolons_make_no_difference() {
    for example in examples().filter(|example| !example.starts_with("SET EDITOR")) {
        for variant in [
            example.replace(", ", " "),
            example.replace(", ", ","),
            example.replace(", ", " , "),
            example.replace(' ', "\t"),
            example.replace(' ', "\u{a0}"),
            format!("  {example} ;"),
            format!("{example}; -- why not!"),
        ] {
            assert_eq!(parse(&variant), parse(example), "{variant}");
        }
    }
}

#[test]
fn habits_of_typing_mean_the_same() {
    for (habit, in_full) in [
        ("info ext e1 showch 2", "INFO EXTRACT e1, SHOWCH 2"),
        ("stop rep r1!", "STOP REPLICAT r1 !"),
        ("stop mgr!", "STOP MANAGER !"),
        ("status mgr", "INFO MANAGER"),
        ("edit param r1", "EDIT PARAMS r1"),
        ("alter e1 rollover", "ALTER e1, ETROLLOVER"),
        ("alter e1 begin '2025-03-04 09:15'", "ALTER e1, BEGIN 2025-03-04 09:15:00"),
        ("add ext e1 vam eof", "ADD EXTRACT E1, TRANLOG, BEGIN NOW"),
        ("send * getlag", "LAG ER *"),
        ("info schematrandata shop", "INFO TRANDATA shop.*"),
        ("stats r1 totalsonly *", "STATS r1, TOTALSONLY *.*"),
    ] {
        assert_eq!(parse(habit).unwrap(), parse(in_full).unwrap(), "{habit}");
    }
}

#[test]
fn a_group_may_be_called_ext_or_rep() {
    for (line, kind, pattern) in [
        ("info rep", None, "rep"),
        ("info rep detail", None, "rep"),
        ("info rep rep", Some(GroupKind::Replicat), "rep"),
        ("info extract all", Some(GroupKind::Extract), "all"),
    ] {
        let Step::Request(Request::Info { groups, .. }) = parse(line).unwrap().step else {
            panic!("{line} is no INFO");
        };
        assert_eq!(groups, Groups { kind, pattern: pattern.to_owned() }, "{line}");
    }
}

#[test]
fn only_a_closing_mark_forces_a_command() {
    assert!(parse("delete * !").unwrap().question.is_none());
    assert!(parse("delete * -- all of them!").unwrap().question.is_some());
    assert!(parse("delete ! *").is_err());
}

#[test]
fn a_password_stays_hidden_whichever_word_is_wrong() {
    for login in LOGINS {
        assert_eq!(parse(login).err(), None, "{login}");
        let words: Vec<&str> = login.split(' ').collect();

        for at in 0..words.len() {
            let mistyped = words[at].replacen(char::is_alphabetic, "", 1);
            let doubled = format!("{0} {0}", words[at]);
            let name_length = if login.starts_with("DBLOGIN") { 1 } else { 2 };
            let dropped = (at >= name_length).then_some("");

            for changed in [words[at], &mistyped, &doubled].into_iter().chain(dropped) {
                let line = [&words[..at], &[changed], &words[at + 1..]].concat().join(" ");
                let outcome = format!("{:?} {}", parse(&line), without_secrets(&line));

                assert!(!outcome.contains(PASSWORD), "{line}\n{outcome}");
            }
        }
    }
}

#[test]
fn mutated_commands_are_read_or_refused_with_advice() {
    let seeds: Vec<&str> = examples().chain(LOGINS).collect();
    let pieces: Vec<&str> = seeds
        .iter()
        .flat_map(|line| line.split(' '))
        .chain([",", ";", "!", "(", ")", "'", "\"", "--", "&", "*", ".", "é", "\u{a0}", "=", "-1"])
        .chain(["99999999999999999999", "9999-99-99", "BEGIN", "COLS", "SHOWCH", "ATCSN", "../x"])
        .collect();
    let (mut read, mut refused) = (0, 0);

    for seed in 0..20_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut line: Vec<char> = seeds[random.usize(..seeds.len())].chars().collect();

        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=line.len());
            let end = line.len().min(start + random.usize(..4));
            let piece = pieces[random.usize(..pieces.len())];
            let new = [String::new(), piece.to_owned(), format!(" {piece} ")];

            line.splice(start..end, new[random.usize(..new.len())].chars());
        }

        let line = String::from_iter(line);
        without_secrets(&line);

        match TABLE.call(&line).map(|call| (call.command, plan(&call))) {
            Some((_, Ok(_))) => read += 1,
            Some((Command { name, about, .. }, Err(Failure { message, .. }))) => {
                let advised = message.ends_with(&format!("HELP {name}.")) || message == *about;
                assert!(advised, "seed {seed}: {line}");
                refused += 1;
            }
            None => {}
        }
    }
    assert!(read > 1000 && refused > 1000, "{read} read, {refused} refused");
}

#[test]
fn the_reference_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/commands.md");
    let page = format!(
        "# GGSCI commands\n\n\
         `HELP` gives the same text at the prompt, and [ggsci.md](ggsci.md) explains the shell. Words \
         in [brackets] may be left\nout, and {{braces}} hold a choice. A group name may hold `*` and \
         `?`, except where it is new.\n\n\
         <!-- Generated from the command table by: UPDATE_GOLDEN=1 cargo test -p ogg-ggsci -->\n{}",
        TABLE.reference()
    );

    ogg_testkit::assert_current(path.as_ref(), &page);
}
