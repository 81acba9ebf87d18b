//! One operator's session: the login and settings that last between commands, and each command's
//! way from its plan to the handler and back.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;

use ogg_core::VERSION;
use ogg_core::files::OnFile;
use ogg_core::home::Home;
use ogg_core::login::Secret;
use ogg_core::names::as_pattern;
use ogg_manager::{CredentialChange, Outcome, Reply, Request, Response, Session};

use ogg_prompt::{Call, Console, Failure, Interpreter, Names, StatusLine, Table};

use crate::commands::{self, Action, Plan, Question, Step};
use crate::render::{View, progress_line, render};
use crate::scripts;

/// The commands that GoldenGate records in `ggserr.log`, and the others that change something.
const LOGGED: [&str; 20] = [
    "ADD",
    "ALTER",
    "CLEANUP",
    "CREATE",
    "CUTOVER",
    "DELETE",
    "EDIT",
    "INFO",
    "KILL",
    "PURGE",
    "REGISTER",
    "RELOAD",
    "RENEW",
    "REPLICATE",
    "SEND",
    "START",
    "STOP",
    "UNDELETE",
    "UNREGISTER",
    "VERIFY",
];

/// Scripts search the whole output, so no word of a reply may stand here in a reply's letter case.
pub fn banner() -> String {
    format!(
        "OpenGG Command Interpreter for PostgreSQL, MySQL, MariaDB and SQLite\nVersion {VERSION}\n{}, {}",
        env::consts::OS,
        env::consts::ARCH
    )
}

pub struct Shell {
    home: Home,
    host: String,
    session: Session,
    /// Who is logged in where.
    who: Option<String>,
    editor: String,
    logs_commands: bool,
}

impl Interpreter for Shell {
    type Action = Action;

    const TABLE: Table<Action> = commands::TABLE;

    fn banner(&self) -> String {
        banner()
    }

    fn prompt(&self, number: usize) -> String {
        let login = self.who.as_ref().map(|who| format!(" as {who}")).unwrap_or_default();
        format!("GGSCI ({}{login}) {number}> ", self.host)
    }

    fn execute(&mut self, call: &Call<Action>, console: &mut Console) -> Result<(), Failure> {
        let name = call.command.name;

        // A script that goes on after a failed login must not work on the database before it.
        if name == "DBLOGIN" {
            (self.session.login, self.who) = (None, None);
        }

        let Plan { step, view, question } = commands::plan(call)?;
        question.map_or(Ok(()), |question| confirm(&question, console))?;

        if self.logs_commands && name.split(' ').next().is_some_and(|verb| LOGGED.contains(&verb)) {
            ogg_manager::log_command(&self.home, call.line.trim());
        }

        match step {
            Step::Request(request) => return self.request(request, &view, console),
            Step::RequestWithPassword(mut request) => {
                ask_password(&mut request, console)?;
                return self.request(request, &view, console);
            }
            Step::Edit(name) => return self.edit(name, console),
            Step::SetEditor(editor) => self.editor = editor,
            Step::Show => console.say(self.settings()),
        }
        Ok(())
    }

    fn without_secrets(&self, line: &str) -> String {
        commands::without_secrets(line)
    }

    fn names(&self) -> Names {
        let (home, session) = (self.home.clone(), self.session.clone());
        Box::new(move |placeholder| names(&home, &session, placeholder).unwrap_or_default())
    }

    fn history_file(&self) -> Option<PathBuf> {
        Some(self.home.command_history("ggsci"))
    }
}

impl Shell {
    pub fn new(home: Home, logs_commands: bool) -> Self {
        let host = nix::unistd::gethostname().unwrap_or_else(|_| "localhost".into());
        let editor = ["VISUAL", "EDITOR"]
            .into_iter()
            .find_map(|name| env::var(name).ok().filter(|program| !program.is_empty()));

        Self {
            home,
            host: host.display().to_string(),
            session: Session::default(),
            who: None,
            editor: editor.unwrap_or_else(|| "vi".to_owned()),
            logs_commands,
        }
    }

    fn handle(&self, request: Request, console: &mut Console) -> Response {
        console.flush();
        let mut line = StatusLine::default();
        let show = &mut |progress| line.show(&progress_line(&progress));

        ogg_manager::handle_showing(&self.home, &self.session, request, console.interrupted(), show)
    }

    fn request(
        &mut self,
        request: Request,
        view: &View,
        console: &mut Console,
    ) -> Result<(), Failure> {
        let mut response = self.handle(request.clone(), console);

        if let Outcome::Ok(reply) = &mut response.outcome {
            scripts::check_all(reply);
        }
        if let (Request::DbLogin(login), Outcome::Ok(Reply::LoggedIn { who, .. })) =
            (request, &response.outcome)
        {
            (self.session.login, self.who) = (Some(login), Some(who.clone()));
        }
        show(&response, view, console)
    }

    fn edit(&self, name: String, console: &mut Console) -> Result<(), Failure> {
        let response = self.handle(Request::FindParameters(name), console);
        let Outcome::Ok(Reply::Path(file)) = &response.outcome else {
            return show(&response, &View::default(), console);
        };

        // The editor may have arguments of its own. A new file may come to hold a password.
        let (shell, script) = (Path::new("/bin/sh"), format!("umask 077; {} \"$1\"", self.editor));
        let status = console.run(Command::new(shell).args(["-c", &script, "editor"]).arg(file));

        match status.on_file("run", shell)? {
            status if status.success() => Ok(()),
            status => Err(Failure::new(format!(
                "The editor {} failed ({status}). Choose another with SET EDITOR.",
                self.editor
            ))),
        }
    }

    fn settings(&self) -> String {
        format!(
            "Parameter settings:\n\nCurrent directory: {}\nEditor: {}\nDatabase login: {}",
            self.home.root().display(),
            self.editor,
            self.who.as_deref().unwrap_or("none"),
        )
    }
}

fn show(response: &Response, view: &View, console: &mut Console) -> Result<(), Failure> {
    if console.is_json() {
        console.json(response);
    } else {
        let reply = match &response.outcome {
            Outcome::Ok(reply) => Some(reply),
            Outcome::Error(_) => None,
        };
        let text =
            render(reply, &response.messages, view, &|colour, word| console.paint(colour, word));

        if !text.is_empty() {
            console.say(text);
        }
        if let Outcome::Error(cause) = &response.outcome {
            return Err(Failure::new(cause));
        }
    }

    if response.failed() { Err(Failure::in_reply()) } else { Ok(()) }
}

fn confirm(question: &Question, console: &mut Console) -> Result<(), Failure> {
    match console.confirm(&question.text)? {
        Some(true) => Ok(()),
        Some(false) => Err(Failure::new("Cancelled, as the answer was not y.")),
        None if question.yes_unattended => Ok(()),
        None => {
            Err(Failure::new("Nobody is here to confirm this command. End it with ! to run it."))
        }
    }
}

/// Fills in a password that the command left out. An address may well need none, so for one of
/// those, and for a login, the next line of a pipe is never taken for it.
fn ask_password(request: &mut Request, console: &mut Console) -> Result<(), Failure> {
    let required = match request {
        Request::AlterCredentialStore(alter) => !commands::is_url(alter.userid.reveal()),
        _ => false,
    };
    if !required && !console.is_interactive() {
        return Ok(());
    }

    let answer = console.ask_hidden("Password: ")?;
    let answer = answer.ok_or_else(|| Failure::new("Cancelled, as no password was entered."))?;

    match request {
        Request::DbLogin(login) if !answer.is_empty() => login.password = Some(Secret::new(answer)),
        Request::AlterCredentialStore(alter) => {
            if let CredentialChange::Add { password } | CredentialChange::Replace { password } =
                &mut alter.change
            {
                *password = Secret::new(answer);
            }
        }
        _ => {}
    }
    Ok(())
}

/// What Tab offers for a placeholder of the command table.
fn names(home: &Home, session: &Session, placeholder: &str) -> Option<Vec<String>> {
    let ask =
        |request| ogg_manager::handle(home, session, request, &AtomicBool::new(false)).outcome;
    let request = match placeholder {
        "group" => {
            return Some(home.groups().ok()?.iter().map(|group| group.name.lower()).collect());
        }
        "table" | "schema" => Request::ListTables("*.*".parse().ok()?),
        "trail" => Request::InfoTrails("*".to_owned()),
        _ => return None,
    };

    Some(match ask(request) {
        Outcome::Ok(Reply::Tables(tables)) if placeholder == "schema" => {
            tables.iter().map(|table| as_pattern(&table.schema)).collect()
        }
        Outcome::Ok(Reply::Tables(tables)) => tables.iter().map(ToString::to_string).collect(),
        Outcome::Ok(Reply::Trails(trails)) => {
            trails.iter().map(|of| of.trail.to_string()).collect()
        }
        _ => Vec::new(),
    })
}
