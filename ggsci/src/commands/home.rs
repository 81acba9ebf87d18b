//! The home's folders and files, and the session's settings.

use ogg_manager::Request;
use ogg_params::Cursor;

use super::{Action, Command, Parsed, Section, Step};

pub const SECTION: Section = Section {
    title: "The home",
    commands: &[
        Command {
            name: "CREATE SUBDIRS",
            aliases: &[],
            syntax: "",
            about: "Creates the folders of a home. Those that exist are left as they are.",
            example: "CREATE SUBDIRS",
            action: Action::Parse(|_| Ok(Request::CreateSubdirs.into())),
        },
        Command {
            name: "EDIT PARAMS",
            aliases: &[],
            syntax: "{group | MGR | ./GLOBALS}",
            about: "Opens a parameter file in the editor. A group reads its file when it starts.",
            example: "EDIT PARAMS ext1",
            action: Action::Parse(|cursor| Ok(Step::Edit(file_name(cursor)?).into())),
        },
        Command {
            name: "VIEW PARAMS",
            aliases: &[],
            syntax: "{group | MGR | ./GLOBALS}",
            about: "Prints a parameter file, without its passwords.",
            example: "VIEW PARAMS ext1",
            action: Action::Parse(|cursor| Ok(Request::ViewParameters(file_name(cursor)?).into())),
        },
        Command {
            name: "VIEW REPORT",
            aliases: &[],
            syntax: "{group | MGR}",
            about: "Prints the report of the latest run. A digit after the name, from 0 to 9, gives \
                    that of an earlier run. The cause of an abend is the ERROR before PROCESS ABENDING.",
            example: "VIEW REPORT rep1",
            action: Action::Parse(|cursor| Ok(Request::ViewReport(file_name(cursor)?).into())),
        },
        Command {
            name: "VIEW GGSEVT",
            aliases: &[],
            syntax: "",
            about: "Prints ggserr.log, the log of every process in the home.",
            example: "VIEW GGSEVT",
            action: Action::Parse(|_| Ok(Request::ViewEventLog.into())),
        },
        Command {
            name: "SET EDITOR",
            aliases: &[],
            syntax: "program",
            about: "Chooses the editor for this session. Without it, EDIT PARAMS runs $VISUAL, \
                    $EDITOR or vi.",
            example: "SET EDITOR nano -w",
            action: Action::Parse(set_editor),
        },
        Command {
            name: "SHOW",
            aliases: &["SHOW ALL"],
            syntax: "",
            about: "Shows the session's home, editor and login.",
            example: "SHOW",
            action: Action::Parse(|_| Ok(Step::Show.into())),
        },
        Command {
            name: "VERSIONS",
            aliases: &["VERSION"],
            syntax: "",
            about: "Shows the versions of OpenGG, the system and, after DBLOGIN, the database.",
            example: "VERSIONS",
            action: Action::Parse(|_| Ok(Request::Versions.into())),
        },
    ],
};

fn file_name(cursor: &mut Cursor) -> Parsed<String> {
    cursor.value("the name of a group or a file", &[])
}

/// The rest of the line is a command for the system's shell, so it is not ours to scan.
fn set_editor(cursor: &mut Cursor) -> Parsed {
    if cursor.is_done() {
        return Err(cursor.expected("a program"));
    }

    let program = cursor.rest().split(" -- ").next().unwrap_or_default().trim().to_owned();
    *cursor = Cursor::new("");
    Ok(Step::SetEditor(program).into())
}
