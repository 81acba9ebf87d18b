//! The working parameters that shape a file's text, and those that leave tables out.

use super::{ALL, EXTRACT, GROUPS, Parameter, REPLICAT, Support};
use crate::text::directives;
use crate::{exclusions, globals};

pub(super) const PARAMETERS: &[Parameter] = &[
    Parameter {
        names: "TABLEEXCLUDE",
        files: EXTRACT,
        about: "Leaves out the tables that match: from every trail if it stands above the first, \
                and otherwise from the trail above it.",
        support: Support::Works { syntax: "TABLEEXCLUDE schema.table", read: exclusions::exclude },
    },
    Parameter {
        names: "MAPEXCLUDE",
        files: REPLICAT,
        about: "Leaves out the source tables that match, wherever it stands.",
        support: Support::Works { syntax: "MAPEXCLUDE schema.table", read: exclusions::exclude },
    },
    Parameter {
        names: "SCHEMAEXCLUDE CATALOGEXCLUDE",
        files: GROUPS,
        about: "Excludes `schema.*` or `database.*.*` in the same way.",
        support: Support::Works {
            syntax: "{SCHEMAEXCLUDE schema | CATALOGEXCLUDE database}",
            read: exclusions::exclude,
        },
    },
    Parameter {
        names: "SOURCECATALOG NOSOURCECATALOG",
        files: GROUPS,
        about: "The database of the two-part source names below it.",
        support: Support::Works {
            syntax: "{SOURCECATALOG database | NOSOURCECATALOG}",
            read: exclusions::source_catalog,
        },
    },
    Parameter {
        names: "MACRO",
        files: ALL,
        about: "Defines text that `#name (x, y)` stands for below it.",
        support: Support::Works {
            syntax: "MACRO #name [PARAMS (#a, #b)] BEGIN text END;",
            read: directives::check,
        },
    },
    Parameter {
        names: "MACROCHAR",
        files: ALL,
        about: "The character that takes the place of `#` below it.",
        support: Support::Works { syntax: "MACROCHAR character", read: directives::check },
    },
    Parameter {
        names: "INCLUDE OBEY",
        files: ALL,
        about: "Reads another file in place. Its path starts from the home, or else from the \
                folder of the group's file.",
        support: Support::Works { syntax: "{INCLUDE | OBEY} file", read: directives::check },
    },
    Parameter {
        names: "SETENV",
        files: ALL,
        about: "Sets a variable for `?NAME` below it and, in a group's file, for the group's \
                process.",
        support: Support::Works { syntax: "SETENV (NAME = 'value')", read: directives::check },
    },
    Parameter {
        names: "CHARSET",
        files: ALL,
        about: "On the first line, the encoding of the file, such as `windows-1252` or \
                `Shift_JIS`.",
        support: Support::Works { syntax: "CHARSET encoding", read: directives::check },
    },
    Parameter {
        names: "USEANSISQLQUOTES NOUSEANSISQLQUOTES",
        files: ALL,
        about: "Whether double quotes in an expression hold a column's name, which is the default, \
                or text, as before GoldenGate 12. In GLOBALS it holds for every group.",
        support: Support::Works { syntax: "[NO]USEANSISQLQUOTES", read: globals::quotes },
    },
];
