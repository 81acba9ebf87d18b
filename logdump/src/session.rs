//! What Logdump remembers between commands, and the commands that only show or set it.

use std::fmt::Write;

use ogg_params::Cursor;
use ogg_prompt::{Call, Console, Failure, Interpreter, Names, Table};

use crate::commands::{self, Action};
use crate::filter::Filter;
use crate::output::{Log, Output};
use crate::place::Place;
use crate::view::{Switch, View};
use crate::{arguments, save};

pub struct Session {
    pub place: Option<Place>,
    pub view: View,
    pub filter: Filter,
    log: Option<Log>,
}

impl Session {
    pub fn new(place: Option<Place>) -> Self {
        Self { place, view: View::default(), filter: Filter::default(), log: None }
    }

    /// The open file as it is now, with the settings for reading it.
    pub fn reading(&mut self) -> Result<(&mut Place, &View, &Filter), Failure> {
        let place = self.place.as_mut().ok_or_else(|| {
            Failure::new("No trail file is open. Open one, as in OPEN ./dirdat/aa000000000")
        })?;
        place.walker.refresh()?;
        Ok((place, &self.view, &self.filter))
    }
}

impl Interpreter for Session {
    type Action = Action;

    const TABLE: Table<Action> = commands::TABLE;

    fn banner(&self) -> String {
        format!("OpenGG Log File Dump Utility\nVersion {}", ogg_core::VERSION)
    }

    fn prompt(&self, number: usize) -> String {
        format!("Logdump {number} >")
    }

    fn execute(&mut self, call: &Call<Action>, console: &mut Console) -> Result<(), Failure> {
        let cursor = &mut Cursor::new(call.arguments());
        let mut log = self.log.take();
        let mut output = Output { console, log: &mut log, faults: 0 };

        let outcome = match call.command.action {
            Action::Run(command) => command(self, cursor, &mut output),
            Action::Set(switch) => self.view.set(switch, cursor),
        };
        let faults = output.faults;
        self.log = log;

        outcome.and(if faults == 0 { Ok(()) } else { Err(Failure::in_reply()) })
    }

    fn names(&self) -> Names {
        let tables = self.place.as_ref().map(|place| place.walker.context().tables.clone());

        Box::new(move |placeholder| match (placeholder, &tables) {
            ("table", Some(tables)) => tables.values().map(|it| it.name.to_string()).collect(),
            _ => Vec::new(),
        })
    }
}

pub fn reclen(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    let reclen = cursor.number("a number of bytes")?;
    cursor.finish()?;
    session.view.reclen = reclen;
    output.say(format_args!("Reclen set to {reclen}"))
}

pub fn env(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    cursor.finish()?;
    let mut text = String::new();
    let mut line =
        |name: &str, value: &dyn std::fmt::Display| writeln!(text, "{name:<12}: {value}");

    if let Some(place) = &session.place {
        line("LogTrail", &place.walker.path().display())?;
        line("Position", place)?;
    }
    for switch in Switch::ALL {
        line(&switch.name(), &session.view.setting(switch))?;
    }
    line("RECLEN", &session.view.reclen)?;

    if let Some(log) = output.log {
        line("LOG", &log.path.display())?;
    }
    output.say(format_args!("{text}{}", session.filter))
}

pub fn log(
    _: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    if cursor.accept("STOP") {
        cursor.finish()?;
        let log = output.log.take().ok_or_else(|| Failure::new("No log is being written."))?;
        return output.say(format_args!("Stopped logging to {}", log.path.display()));
    }
    cursor.accept("TO");
    let path = arguments::path(cursor)?;
    cursor.finish()?;

    if save::is_in_a_trail(&path) || save::holds_records(&path) {
        let file = path.display();
        return Err(Failure::new(format!("{file} would be a trail file. Log to another name.")));
    }
    *output.log = Some(Log::open(&path)?);
    output.say(format_args!("Logging to {}", path.display()))
}

pub fn decrypt(
    _: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    if cursor.keyword(&["ON", "OFF"])? == "ON" && cursor.accept("KEYNAME") {
        cursor.word("a key name")?;
    }
    cursor.finish()?;
    output.say("Encrypted files are always read with the key that they name, from the wallet.")
}
