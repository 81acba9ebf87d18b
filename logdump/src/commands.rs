//! Logdump's commands. HELP, completion and the reference page come from this table.

use ogg_params::Cursor;
use ogg_prompt::{Command, Failure, Section, Table};

use crate::output::Output;
use crate::session::{self, Session};
use crate::view::Switch;
use crate::{check, count, filter, moving, save};

pub enum Action {
    /// The cursor stands after the command's name.
    Run(fn(&mut Session, &mut Cursor<'_>, &mut Output<'_>) -> Result<(), Failure>),
    Set(Switch),
}

pub const TABLE: Table<Action> =
    Table { sections: &[MOVING, SEARCHING, SHOWING, WHOLE_FILES], short_forms: &[] };

const MOVING: Section<Action> = Section {
    title: "Moving",
    commands: &[
        Command {
            name: "OPEN",
            aliases: &[],
            syntax: "file",
            about: "Opens a trail file at RBA 0. A number with fewer than nine digits finds its \
                    file, and a trail's name alone opens its oldest file.",
            example: "OPEN ./dirdat/aa000000000",
            action: Action::Run(moving::open),
        },
        Command {
            name: "NEXTTRAIL",
            aliases: &["NT"],
            syntax: "",
            about: "Opens the next file of the trail.",
            example: "NEXTTRAIL",
            action: Action::Run(moving::next_trail),
        },
        Command {
            name: "NEXT",
            aliases: &["N", "RECORD", "REC"],
            syntax: "[n | ALL]",
            about: "Shows the next record that passes the filter, or several.",
            example: "NEXT 10",
            action: Action::Run(moving::next),
        },
        Command {
            name: "SKIP",
            aliases: &[],
            syntax: "[n]",
            about: "Passes over records as NEXT does, without showing them.",
            example: "SKIP 100",
            action: Action::Run(moving::skip),
        },
        Command {
            name: "POSITION",
            aliases: &["POS"],
            syntax: "[rba | FIRST | LAST | EOF] [FORWARD | REVERSE]",
            about: "Sets or shows the place in the file, and the direction. LAST is the last \
                    record, and EOF is just after it.",
            example: "POS EOF REVERSE",
            action: Action::Run(moving::position),
        },
        Command {
            name: "FOLLOW",
            aliases: &[],
            syntax: "[n RECORDS] [n SECONDS]",
            about: "Shows records as they are written, from file to file. It starts at the \
                    current place, shows only what the writer has synced, and runs until a limit \
                    is reached or Ctrl-C is pressed.",
            example: "FOLLOW 60 SECONDS",
            action: Action::Run(moving::follow),
        },
    ],
};

const SEARCHING: Section<Action> = Section {
    title: "Searching",
    commands: &[
        Command {
            name: "SCANFORHEADER",
            aliases: &["SFH"],
            syntax: "[PREV]",
            about: "Shows the next good record, from the middle of another or from damage. Every \
                    scan goes in the current direction, or backward with PREV, and ignores the \
                    filter.",
            example: "SFH PREV",
            action: Action::Run(moving::scan_for_header),
        },
        Command {
            name: "SCANFORMETADATA",
            aliases: &["SFMD"],
            syntax: "[PREV]",
            about: "Shows the next definition of a database or a table.",
            example: "SFMD",
            action: Action::Run(moving::scan_for_metadata),
        },
        Command {
            name: "SCANFORNEXTTRANS",
            aliases: &["SFNT"],
            syntax: "[PREV]",
            about: "Shows the next Begin. Its RBA is the one at which to position a Replicat.",
            example: "SFNT PREV",
            action: Action::Run(moving::scan_for_next_transaction),
        },
        Command {
            name: "SCANFORENDTRANS",
            aliases: &["SFET"],
            syntax: "[PREV]",
            about: "Shows the record that ends the transaction.",
            example: "SFET",
            action: Action::Run(moving::scan_for_end_of_transaction),
        },
        Command {
            name: "SCANFORTYPE",
            aliases: &["SFT"],
            syntax: "type [PREV]",
            about: "Shows the next record of a type, given by name or number. UPDATE stands for \
                    every kind of update.",
            example: "SFT DELETE",
            action: Action::Run(moving::scan_for_type),
        },
        Command {
            name: "SCANFORTIME",
            aliases: &["SFTS"],
            syntax: "time [PREV]",
            about: "Shows the next record that was committed at or after a time. Going backward, \
                    it is at or before.",
            example: "SFTS 2026-03-04 09:20:00",
            action: Action::Run(moving::scan_for_time),
        },
        Command {
            name: "FILTER",
            aliases: &[],
            syntax: "[INCLUDE | EXCLUDE] {FILENAME table | RECTYPE type | STRING text | HEX \
                     digits |\nCOLUMN name = value | USERTOKEN name [= value] | CSN [operator] \
                     csn | TRANID n |\nTRANSIND n | STARTTIME time | ENDTIME time}\n| MATCH {ANY \
                     | ALL} | ON | OFF | CLEAR | SHOW",
            about: "Picks the records for NEXT, SKIP, FOLLOW, COUNT and SAVE. A record passes if \
                    it meets no EXCLUDE and any one INCLUDE, or all of them after MATCH ALL. \
                    Names match in any letter case, and a table's may have wildcards and lack its \
                    schema. STRING and HEX look inside the values of a row. The operators are =, \
                    <>, <, <=, > and >=. Semicolons join several filters on a line.",
            example: "FILTER FILENAME public.orders; COLUMN id = 42; MATCH ALL",
            action: Action::Run(filter::command),
        },
    ],
};

const SHOWING: Section<Action> = Section {
    title: "Showing",
    commands: &[
        Command {
            name: "GHDR",
            aliases: &[],
            syntax: "[ON | OFF]",
            about: "Shows each record's header in GoldenGate's layout.",
            example: "GHDR ON",
            action: Action::Set(Switch::Ghdr),
        },
        Command {
            name: "DETAIL",
            aliases: &[],
            syntax: "[ON | OFF | DATA]",
            about: "Shows each column with its name and value, and the columns of definitions. A \
                    value is cut at 100 bytes. DATA adds a dump of each, as long as RECLEN \
                    allows.",
            example: "DETAIL DATA",
            action: Action::Set(Switch::Detail),
        },
        Command {
            name: "FILEHEADER",
            aliases: &[],
            syntax: "[ON | OFF | DETAIL]",
            about: "Shows the fields of the file's header. DETAIL is the same as ON, here and for \
                    tokens.",
            example: "FILEHEADER ON",
            action: Action::Set(Switch::FileHeader),
        },
        Command {
            name: "USERTOKEN",
            aliases: &[],
            syntax: "[ON | OFF | DETAIL]",
            about: "Shows the user tokens of each row.",
            example: "USERTOKEN ON",
            action: Action::Set(Switch::UserToken),
        },
        Command {
            name: "GGSTOKEN",
            aliases: &[],
            syntax: "[ON | OFF | DETAIL]",
            about: "Shows each record's CSN and transaction, as LOGCSN and TRANID.",
            example: "GGSTOKEN ON",
            action: Action::Set(Switch::GgsToken),
        },
        Command {
            name: "HEADERTOKEN",
            aliases: &[],
            syntax: "[ON | OFF | DETAIL]",
            about: "Shows each record's stored kind, checksum and end.",
            example: "HEADERTOKEN ON",
            action: Action::Set(Switch::HeaderToken),
        },
        Command {
            name: "HEX",
            aliases: &[],
            syntax: "[ON | OFF]",
            about: "Shows the hexadecimal half of dumps. It is on at first.",
            example: "HEX OFF",
            action: Action::Set(Switch::Hex),
        },
        Command {
            name: "ASCII",
            aliases: &[],
            syntax: "[ON | OFF]",
            about: "Shows the text half of dumps. It is on at first.",
            example: "ASCII OFF",
            action: Action::Set(Switch::Ascii),
        },
        Command {
            name: "RECLEN",
            aliases: &[],
            syntax: "n",
            about: "Sets how many bytes a dump shows, 140 at first.",
            example: "RECLEN 280",
            action: Action::Run(session::reclen),
        },
        Command {
            name: "DECRYPT",
            aliases: &[],
            syntax: "{ON [KEYNAME key] | OFF}",
            about: "Changes nothing: an encrypted file is always read with the key that it names.",
            example: "DECRYPT ON",
            action: Action::Run(session::decrypt),
        },
        Command {
            name: "ENV",
            aliases: &[],
            syntax: "",
            about: "Shows the open file, the place and all settings.",
            example: "ENV",
            action: Action::Run(session::env),
        },
    ],
};

const WHOLE_FILES: Section<Action> = Section {
    title: "Whole files",
    commands: &[
        Command {
            name: "COUNT",
            aliases: &[],
            syntax: "[DETAIL] [START time] [END time] [INTERVAL minutes]",
            about: "Counts the records from the current place to the end of the file, by type. \
                    DETAIL repeats that for each table, and INTERVAL gives totals over time. The \
                    place does not move.",
            example: "COUNT DETAIL",
            action: Action::Run(count::command),
        },
        Command {
            name: "CHECK",
            aliases: &[],
            syntax: "[file]",
            about: "Reads a whole trail, and reports all damage and every missing or foreign \
                    file. It takes a trail or any of its files, and by default the open one.",
            example: "CHECK ./dirdat/aa",
            action: Action::Run(check::command),
        },
        Command {
            name: "SAVE",
            aliases: &[],
            syntax: "file [!] [n RECORDS]",
            about: "Copies the changes and heartbeats that pass the filter to a new trail file. It \
                    starts at the current place, adds their definitions, Begins and Commits, and \
                    stops after n changes. With ! it replaces a file, but never one of a trail \
                    that a group writes.",
            example: "SAVE orders.trail ! 100 RECORDS",
            action: Action::Run(save::command),
        },
        Command {
            name: "LOG",
            aliases: &[],
            syntax: "{TO file | STOP}",
            about: "Appends Logdump's replies to a file as well.",
            example: "LOG TO logdump.txt",
            action: Action::Run(session::log),
        },
    ],
};
