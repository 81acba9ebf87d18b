//! Checking parameter files, and asking about the language.

use ogg_manager::Request;
use ogg_params::{Cursor, Depth};

use super::{Action, Command, Parsed, Section};

pub const SECTION: Section = Section {
    title: "Parameters",
    commands: &[
        Command {
            name: "CHECKPARAMS",
            aliases: &[],
            syntax: "{group | MGR | file | folder} [, SYNTAXONLY]",
            about: "Lists all the problems of a parameter file or an obey script, and changes \
                    nothing. It logs in as the file says, to check tables and columns. After a \
                    DBLOGIN to the source, it also checks a Replicat's MAP statements against the \
                    source's columns and types. For a folder it prints a migration report. \
                    SYNTAXONLY needs no database and no included file, and judges only whether \
                    the text is valid GoldenGate.",
            example: "CHECKPARAMS rep1",
            action: Action::Parse(check),
        },
        Command {
            name: "INFO PARAMS",
            aliases: &[],
            syntax: "name",
            about: "Shows a parameter's syntax, and whether it works, has no effect or is refused. \
                    The name may be that of an option, and may hold wildcards.",
            example: "INFO PARAM reportcount",
            action: Action::Parse(|cursor| {
                Ok(Request::ExplainParameter(cursor.word("a parameter")?.to_owned()).into())
            }),
        },
    ],
};

fn check(cursor: &mut Cursor) -> Parsed {
    let name = cursor.value("a group, a file or a folder", &["SYNTAXONLY"])?;
    let depth = cursor.option(&["SYNTAXONLY"])?.map_or(Depth::Full, |_| Depth::Syntax);
    Ok(Request::CheckParameters { name, depth }.into())
}
