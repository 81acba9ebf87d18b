//! The parameters and clauses that OpenGG lacks and cannot pass over without changing the outcome.

use super::{ALL, EXTRACT, GLOBALS, GROUPS, Parameter, REPLICAT, Support};

/// Of TABLE and MAP, with spaces between them.
pub(crate) const CLAUSES: &str = "\
    COLMAP COLS COLSEXCEPT COMPARECOLS COORDINATED DEF EVENTACTIONS EXCEPTIONSONLY EXITPARAM \
    FETCHBEFOREFILTER FETCHCOLS FETCHCOLSEXCEPT FETCHMODCOLS FETCHMODCOLSEXCEPT FILTER \
    GETBEFORECOLS HANDLECOLLISIONS INSERTALLRECORDS INSERTAPPEND KEYCOLS MAPEXCEPTION \
    NOHANDLECOLLISIONS REPERROR RESOLVECONFLICT SQLEXEC SQLPREDICATE TARGETDEF THREAD \
    THREADRANGE TOKENS TRIMSPACES TRIMVARSPACES WHERE";

pub(super) const PARAMETERS: &[Parameter] = &[
    Parameter {
        names: "IGNOREUPDATEAFTERS IGNOREAPPLOPS",
        files: GROUPS,
        about: "Remove it if every change should be replicated.",
        support: Support::Refused,
    },
    Parameter {
        names: "GETREPLICATES IGNOREREPLICATES TRACETABLE NOTRACETABLE EXCLUDETAG",
        files: GROUPS,
        about: "Remove it if no Replicat writes to the tables that are captured.",
        support: Support::Refused,
    },
    Parameter {
        names: "HANDLECOLLISIONS REPERROR INSERTMISSINGUPDATES OVERRIDEDUPS RESTARTCOLLISIONS \
                HANDLETPKUPDATE",
        files: REPLICAT,
        about: "Remove it if Replicat should stop at a change that it cannot apply.",
        support: Support::Refused,
    },
    Parameter {
        names: "NOALLOWNOOPUPDATES NOAPPLYNOOPUPDATES",
        files: REPLICAT,
        about: "Remove it if each change should be applied once, as the source made it.",
        support: Support::Refused,
    },
    Parameter {
        names: "COLMATCH SPACESTONULL TRIMSPACES TRIMVARSPACES REPLACEBADCHAR REPLACEBADNUM \
                SOURCECHARSET SOURCETIMEZONE CHARMAP TRAILCHARSET PRESERVETARGETTIMEZONE",
        files: GROUPS,
        about: "Remove it if values should arrive unchanged, in columns of the same name.",
        support: Support::Refused,
    },
    Parameter {
        names: "NAMEMATCHEXACT NAMEMATCHIGNORECASE NAMEMATCHNOWARNING NOUSEANSISQLQUOTES",
        files: GLOBALS,
        about: "Remove it, and put names whose letter case matters in double quotes.",
        support: Support::Refused,
    },
    Parameter {
        names: "DDL DDLOPTIONS DDLERROR DDLSUBST",
        files: GROUPS,
        about: "Remove it, and make each change of schema on the target yourself.",
        support: Support::Refused,
    },
    Parameter {
        names: "SEQUENCE",
        files: EXTRACT,
        about: "Remove it, and set the target's sequences before applications write there.",
        support: Support::Refused,
    },
    Parameter {
        names: "CATALOGEXCLUDE NOSOURCECATALOG EXCLUDEWILDCARDOBJECTSONLY",
        files: GROUPS,
        about: "Name the tables to leave out with TABLEEXCLUDE or MAPEXCLUDE.",
        support: Support::Refused,
    },
    Parameter {
        names: "SOURCEISTABLE SPECIALRUN RMTTASK RMTFILE EXTFILE INITIALLOADOPTIONS BULKLOAD \
                GENLOADFILES",
        files: GROUPS,
        about: "Copy the existing rows with the database's own tools, then start Replicat with \
                AFTERCSN.",
        support: Support::Refused,
    },
    Parameter {
        names: "EXTTRAIL",
        files: REPLICAT,
        about: "Name Replicat's trail in ADD REPLICAT.",
        support: Support::Refused,
    },
    Parameter {
        names: "TABLE",
        files: REPLICAT,
        about: "Replicat takes MAP source, TARGET target; instead.",
        support: Support::Refused,
    },
    Parameter {
        names: "BEGIN END",
        files: GROUPS,
        about: "Position the group with ALTER, and end it with STOP.",
        support: Support::Refused,
    },
    Parameter {
        names: "DEFERAPPLYINTERVAL",
        files: REPLICAT,
        about: "Remove it if changes may be applied without delay.",
        support: Support::Refused,
    },
    Parameter {
        names: "FORMATASCII FORMATSQL FORMATXML OUTPUTFORMAT NOHEADERS",
        files: EXTRACT,
        about: "Remove it. Logdump prints a trail as JSON.",
        support: Support::Refused,
    },
    Parameter {
        names: "SQLEXEC CUSEREXIT SHOWSYNTAX",
        files: GROUPS,
        about: "Remove it if replication does not depend on it.",
        support: Support::Refused,
    },
    Parameter {
        names: "MACRO MACROCHAR INCLUDE OBEY",
        files: ALL,
        about: "Write the parameters out in this file.",
        support: Support::Refused,
    },
    Parameter {
        names: "SETENV",
        files: ALL,
        about: "Set the variable in Manager's environment, or put the setting in the database's \
                URL.",
        support: Support::Refused,
    },
    Parameter {
        names: "CHARSET",
        files: ALL,
        about: "Save the file as UTF-8, and remove it.",
        support: Support::Refused,
    },
    Parameter {
        names: "CHECKPARAMS",
        files: GROUPS,
        about: "Remove it. Each start checks the whole file before it does anything else.",
        support: Support::Refused,
    },
    Parameter {
        names: "CREDENTIALSTORELOCATION WALLETLOCATION",
        files: GLOBALS,
        about: "Remove it, and keep the logins in this home's credential store and the keys in its \
                wallet.",
        support: Support::Refused,
    },
];
