//! The commands that every prompt has. The driver carries them out.

use crate::table::{Command, Section};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Builtin {
    Help,
    History,
    Repeat,
    Fix,
    Obey,
    AllowNested(bool),
    Shell,
    Exit,
}

pub(crate) const SECTION: Section<Builtin> = Section {
    title: "The prompt",
    commands: &[
        Command {
            name: "HELP",
            aliases: &["?"],
            syntax: "[command]",
            about: "Lists the commands, or explains one.",
            example: "HELP OBEY",
            action: Builtin::Help,
        },
        Command {
            name: "HISTORY",
            aliases: &["H"],
            syntax: "[n]",
            about: "Lists the last n commands of this session, 10 by default. On a terminal, the up \
                    arrow and Ctrl-R also reach those of earlier sessions. Passwords are left out.",
            example: "HISTORY 20",
            action: Builtin::History,
        },
        Command {
            name: "!",
            aliases: &[],
            syntax: "[n | -n | text]",
            about: "Runs a command again. It takes the last one, number n, the one n back, or the \
                    latest that starts with the text.",
            example: "! 3",
            action: Builtin::Repeat,
        },
        Command {
            name: "FC",
            aliases: &[],
            syntax: "[n | -n | text]",
            about: "Changes an earlier command and runs it. The command is picked as for ! and \
                    shown. Type under the column to change: i and text inserts, r and text \
                    replaces, each d deletes a character, and other text overtypes.",
            example: "FC -2",
            action: Builtin::Fix,
        },
        Command {
            name: "OBEY",
            aliases: &["O"],
            syntax: "file",
            about: "Runs the commands in a file, one a line. Lines that start with -- are comments. \
                    It goes on after an error, except under -c and -f.",
            example: "OBEY dirprm/start.oby",
            action: Builtin::Obey,
        },
        Command {
            name: "ALLOWNESTED",
            aliases: &[],
            syntax: "",
            about: "Lets one OBEY file run another, up to 16 deep.",
            example: "ALLOWNESTED",
            action: Builtin::AllowNested(true),
        },
        Command {
            name: "NOALLOWNESTED",
            aliases: &[],
            syntax: "",
            about: "Refuses OBEY inside an OBEY file, which is the default.",
            example: "NOALLOWNESTED",
            action: Builtin::AllowNested(false),
        },
        Command {
            name: "SHELL",
            aliases: &["SH"],
            syntax: "command",
            about: "Hands the rest of the line to /bin/sh. A status other than 0 is an error under \
                    -c and -f.",
            example: "SHELL ls -l dirdat",
            action: Builtin::Shell,
        },
        Command {
            name: "EXIT",
            aliases: &["QUIT"],
            syntax: "",
            about: "Ends the session.",
            example: "EXIT",
            action: Builtin::Exit,
        },
    ],
};
