//! Reads commands and runs them.
//!
//! On a terminal or a pipe an error is printed, the session goes on, and its status is 0, as
//! scripts written for GoldenGate expect. Under `-c` and `-f` the first error ends it with status 1.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{self, ExitCode};

use ogg_core::files::OnFile;

use crate::Interpreter;
use crate::builtin::Builtin;
use crate::console::Console;
use crate::failure::Failure;
use crate::history::{self, History};
use crate::lines::{self, Lines};
use crate::table::{Call, Found, is_separator};
use crate::terminal::Typed;

const OBEY_DEPTH_MAX: usize = 16;
const HISTORY_LISTED: usize = 10;

/// The arguments that every prompt takes.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "prompt")]
pub struct Options {
    /// Run this command and exit; repeat for more. The first error gives status 1
    #[arg(short, long = "command", value_name = "COMMAND", allow_hyphen_values = true)]
    pub commands: Vec<String>,

    /// Run the commands in this file, after any given with -c, and exit
    #[arg(short, long)]
    pub file: Option<PathBuf>,

    /// Print each reply as one JSON document
    #[arg(long)]
    pub json: bool,

    /// Print no banner
    #[arg(short, long)]
    pub silent: bool,
}

/// Runs a whole session, and gives the program's exit status.
pub fn run(interpreter: impl Interpreter, options: &Options) -> ExitCode {
    let console = match Console::open(options, interpreter.history_file()) {
        Ok(console) => console,
        Err(failure) => return complain(&failure),
    };
    let mut driver = Driver {
        interpreter,
        console,
        history: History::default(),
        open_files: Vec::new(),
        nesting: false,
    };

    if !options.silent {
        driver.console.decorate(&format!("{}\n\n", driver.interpreter.banner().trim_end()));
    }

    let outcome = if driver.console.is_batch() { driver.batch(options) } else { driver.converse() };
    let mut console = driver.console;

    if let Err(failure) = &outcome {
        console.report(failure);
    }
    console.flush();

    match console.output_failure() {
        Some(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            complain(&Failure::new(format!("Cannot write the output: {cause}.")))
        }
        _ if outcome.is_err() => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    }
}

fn complain(failure: &Failure) -> ExitCode {
    writeln!(io::stderr(), "ERROR: {failure}").ok();
    ExitCode::FAILURE
}

#[derive(PartialEq, Eq)]
enum Flow {
    Next,
    Exit,
}

struct Driver<I> {
    interpreter: I,
    console: Console,
    history: History,
    /// The OBEY files being run, outermost first.
    open_files: Vec<PathBuf>,
    nesting: bool,
}

impl<I: Interpreter> Driver<I> {
    fn batch(&mut self, options: &Options) -> Result<Flow, Failure> {
        let commands = options.commands.iter().flat_map(|text| text.lines());

        for line in commands.filter(|line| lines::is_command(line)) {
            self.check_attention()?;
            if self.execute(line)? == Flow::Exit {
                return Ok(Flow::Exit);
            }
        }
        options.file.as_deref().map_or(Ok(Flow::Exit), |file| self.script(file))
    }

    fn converse(&mut self) -> Result<Flow, Failure> {
        loop {
            let names = self.interpreter.names();
            let tab = Box::new(move |line: &str| I::TABLE.complete(line, &names));

            let line = match self.console.read(&self.prompt(), Some(tab))? {
                Typed::Line(line) if lines::is_command(&line) => line,
                Typed::Line(_) | Typed::Cancelled => continue,
                Typed::End => return Ok(Flow::Exit),
            };

            self.check_attention()?;
            match self.execute(&line) {
                Ok(Flow::Next) => {}
                Ok(Flow::Exit) => return Ok(Flow::Exit),
                Err(failure) => self.console.report(&failure),
            }
            self.console.decorate("\n");
        }
    }

    fn script(&mut self, path: &Path) -> Result<Flow, Failure> {
        self.console.scripts.push(Lines::new(File::open(path).on_file("open", path)?));
        let outcome = self.innermost_script(&path.display().to_string());
        self.console.scripts.pop();
        outcome
    }

    fn innermost_script(&mut self, name: &str) -> Result<Flow, Failure> {
        while let Some(script) = self.console.scripts.last_mut() {
            let (line, number) = (script.read(), script.number);
            let locate = |failure: Failure| failure.in_script(name, number);
            let Some(line) = line.map_err(locate)? else { break };

            if !lines::is_command(&line) {
                continue;
            }
            self.check_attention().map_err(locate)?;
            self.console.decorate(&format!("\n{}{}\n", self.prompt(), self.shown(&line)));

            match self.execute(&line).map_err(locate) {
                Ok(Flow::Next) => {}
                Err(failure) if !self.console.is_batch() => self.console.report(&failure),
                ended => return ended,
            }
        }
        Ok(Flow::Next)
    }

    /// No command starts after Ctrl-C, or when nobody would see what came of it.
    fn check_attention(&self) -> Result<(), Failure> {
        match self.console.should_stop() {
            true => Err(Failure::new("Cancelled. The remaining commands were not run.")),
            false => Ok(()),
        }
    }

    fn prompt(&self) -> String {
        self.interpreter.prompt(self.history.next_number())
    }

    fn shown(&self, line: &str) -> String {
        self.interpreter.without_secrets(line.trim()).replace(char::is_control, " ")
    }

    fn execute(&mut self, line: &str) -> Result<Flow, Failure> {
        lines::check(line)?;
        let found = I::TABLE.find(line);

        // `!` and FC leave in the history the command that they run, and not themselves.
        if !matches!(I::TABLE.name_of(line), Some("!" | "FC")) {
            let shown = self.shown(line);
            self.history.push(line, &shown);

            if self.open_files.is_empty() {
                self.console.remember(&shown);
            }
        }

        let outcome = match found? {
            Found::Own(call) => {
                self.interpreter.execute(&call, &mut self.console).map(|()| Flow::Next)
            }
            Found::Builtin(call) => self.builtin(&call),
        };
        self.console.flush();
        outcome
    }

    fn builtin(&mut self, call: &Call<Builtin>) -> Result<Flow, Failure> {
        let uncommented = call.arguments().split(" --").next().unwrap_or_default();
        let argument = uncommented.trim_matches(is_separator);

        match call.command.action {
            Builtin::Help => self.console.say(I::TABLE.help(argument)?),
            Builtin::History => {
                let count = if argument.is_empty() { Ok(HISTORY_LISTED) } else { argument.parse() };
                let count =
                    count.map_err(|_| Failure::new("HISTORY takes a number of commands."))?;
                self.console.say(self.history.list(count));
            }
            Builtin::Repeat => {
                let entry = self.history.recall(argument)?;
                self.console.decorate(&format!("{}\n", entry.shown));
                return self.execute(&entry.line);
            }
            Builtin::Fix => return self.fix(argument),
            Builtin::Obey => return self.obey(argument),
            Builtin::AllowNested(allowed) => {
                self.nesting = allowed;
                let state = if allowed { "allowed" } else { "not allowed" };
                self.console.say(format!("Nested OBEY scripts {state}."));
            }
            Builtin::Shell => self.shell(call.arguments())?,
            Builtin::Exit => return Ok(Flow::Exit),
        }
        Ok(Flow::Next)
    }

    fn fix(&mut self, which: &str) -> Result<Flow, Failure> {
        let entry = self.history.recall(which)?;
        let line = entry.line.replace('\t', " ");

        if entry.shown != line {
            return Err(Failure::new("FC would show that command's password. Type it again."));
        }

        let prompt = self.prompt();
        self.console.decorate(&format!("{prompt}{line}\n"));

        // The same width as the prompt, so that the columns line up.
        let edit = self.console.ask(&format!("{:>1$}", ".. ", prompt.chars().count()))?;
        let edit = edit.ok_or_else(|| Failure::new("Cancelled."))?;
        let line = history::fixed(&line, &edit);

        self.console.decorate(&format!("{}\n", self.shown(&line)));
        self.execute(&line)
    }

    fn obey(&mut self, argument: &str) -> Result<Flow, Failure> {
        let path = argument.trim_matches(['"', '\'']);

        if path.is_empty() {
            return Err(Failure::new("OBEY needs the name of a file."));
        }
        if !self.open_files.is_empty() && !self.nesting {
            return Err(Failure::new(
                "Nested OBEY scripts not allowed. Use ALLOWNESTED to allow nested scripts.",
            ));
        }
        if self.open_files.len() == OBEY_DEPTH_MAX {
            return Err(Failure::new(format!(
                "OBEY files are nested more than {OBEY_DEPTH_MAX} deep."
            )));
        }

        let file = fs::canonicalize(path).on_file("open", Path::new(path))?;
        if self.open_files.contains(&file) {
            return Err(Failure::new(format!("{path} is already being run, and would never end.")));
        }

        self.open_files.push(file);
        let outcome = self.script(Path::new(path));
        self.open_files.pop();
        outcome
    }

    fn shell(&mut self, command: &str) -> Result<(), Failure> {
        if command.is_empty() {
            return Err(Failure::new("SHELL needs a command."));
        }

        let shell = Path::new("/bin/sh");
        let status = self.console.run(process::Command::new(shell).args(["-c", command]));
        let status = status.on_file("run", shell)?;

        // A monitoring script's `SHELL grep ...` that finds nothing must not print ERROR.
        match status.success() || !self.console.is_batch() {
            true => Ok(()),
            false => Err(Failure::new(format!("The shell command failed ({status})."))),
        }
    }
}
