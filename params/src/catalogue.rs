//! Every parameter that OpenGG knows, and what it does with each.

use crate::error::SyntaxError;
use crate::file::{Settings, Statement};
use crate::manager::{duration, interval};
use crate::{access, globals, groups, manager, purge};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    Extract,
    Replicat,
    Manager,
    Globals,
}

impl FileKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Extract => "an Extract's file",
            Self::Replicat => "a Replicat's file",
            Self::Manager => "mgr.prm",
            Self::Globals => "GLOBALS",
        }
    }
}

type Read = fn(&mut Settings, &mut Statement<'_, '_>) -> Result<(), SyntaxError>;

pub(crate) enum Support {
    Works { read: Read, usage: &'static str },
    Ignored(&'static str),
    Refused(&'static str),
}

pub(crate) struct Parameter {
    pub names: &'static str,
    pub files: &'static [FileKind],
    pub support: Support,
}

const EXTRACT: &[FileKind] = &[FileKind::Extract];
const REPLICAT: &[FileKind] = &[FileKind::Replicat];
const GROUPS: &[FileKind] = &[FileKind::Extract, FileKind::Replicat];
const MANAGER: &[FileKind] = &[FileKind::Manager];
const GLOBALS: &[FileKind] = &[FileKind::Globals];

const fn works(
    names: &'static str,
    files: &'static [FileKind],
    usage: &'static str,
    read: Read,
) -> Parameter {
    Parameter { names, files, support: Support::Works { read, usage } }
}

pub(crate) const CLAUSES: &[&str] =
    &["TARGET", "COLMAP", "KEYCOLS", "COLS", "COLSEXCEPT", "WHERE", "FILTER", "TOKENS", "SQLEXEC"];

const CATALOGUE: &[Parameter] = &[
    works("EXTRACT", EXTRACT, "EXTRACT group", groups::heading),
    works("REPLICAT", REPLICAT, "REPLICAT group", groups::heading),
    works("SOURCEDB TARGETDB USERID PASSWORD USERIDALIAS", GROUPS, "SOURCEDB url", groups::login),
    works("EXTTRAIL", EXTRACT, "EXTTRAIL trail", groups::trail),
    works("TABLE", EXTRACT, "TABLE schema.table;", groups::table),
    works("MAP", REPLICAT, "MAP schema.table, TARGET schema.table;", groups::map),
    works("TABLEEXCLUDE", EXTRACT, "TABLEEXCLUDE schema.table", groups::exclude_table),
    works("MAPEXCLUDE", REPLICAT, "MAPEXCLUDE schema.table", groups::exclude_table),
    works("SCHEMAEXCLUDE", GROUPS, "SCHEMAEXCLUDE schema", groups::exclude_schema),
    works("SOURCECATALOG", GROUPS, "SOURCECATALOG database", groups::source_catalog),
    works("GETTRUNCATES IGNORETRUNCATES", GROUPS, "GETTRUNCATES", groups::truncates),
    works("PORT", MANAGER, "PORT n", manager::port),
    works("AUTOSTART", MANAGER, "AUTOSTART ER pattern", manager::autostart),
    works("AUTORESTART", MANAGER, "AUTORESTART ER pattern", manager::autorestart),
    works("PURGEOLDEXTRACTS", MANAGER, "PURGEOLDEXTRACTS trail*", purge::rule),
    works("ACCESSRULE", MANAGER, "ACCESSRULE, PROG p, IPADDR a, ALLOW", access::rule),
    works("CHECKMINUTES", MANAGER, "CHECKMINUTES n", |all, s| {
        all.manager.check_interval = interval(s.name, s.cursor)?;
        Ok(())
    }),
    works("LAGREPORTMINUTES LAGREPORTHOURS", MANAGER, "LAGREPORTMINUTES n", |all, s| {
        all.manager.lag_report_interval = interval(s.name, s.cursor)?;
        Ok(())
    }),
    works("LAGINFOSECONDS LAGINFOMINUTES LAGINFOHOURS", MANAGER, "LAGINFOMINUTES n", |all, s| {
        all.manager.lag_info = Some(duration(s.name, s.cursor)?);
        Ok(())
    }),
    works(
        "LAGCRITICALSECONDS LAGCRITICALMINUTES LAGCRITICALHOURS",
        MANAGER,
        "LAGCRITICALMINUTES n",
        |all, s| {
            all.manager.lag_critical = Some(duration(s.name, s.cursor)?);
            Ok(())
        },
    ),
    works("DOWNREPORTMINUTES DOWNREPORTHOURS", MANAGER, "DOWNREPORTMINUTES n", |all, s| {
        all.manager.down_report_interval = Some(interval(s.name, s.cursor)?);
        Ok(())
    }),
    works("UPREPORTMINUTES UPREPORTHOURS", MANAGER, "UPREPORTMINUTES n", |all, s| {
        all.manager.up_report_interval = Some(interval(s.name, s.cursor)?);
        Ok(())
    }),
    works("BOOTDELAYMINUTES", MANAGER, "BOOTDELAYMINUTES n", |all, s| {
        all.manager.boot_delay = duration(s.name, s.cursor)?;
        Ok(())
    }),
    works("DOWNCRITICAL", MANAGER, "DOWNCRITICAL", |all, _| {
        all.manager.down_critical = true;
        Ok(())
    }),
    works("CHECKPOINTTABLE", GLOBALS, "CHECKPOINTTABLE schema.table", globals::checkpoint_table),
    works("GGSCHEMA", GLOBALS, "GGSCHEMA schema", globals::schema),
    works("HEARTBEATTABLE", GLOBALS, "HEARTBEATTABLE table", globals::heartbeat_table),
    works("ALLOWOUTPUTDIR", GLOBALS, "ALLOWOUTPUTDIR folder", globals::output_folder),
    Parameter {
        names: "ASSUMETARGETDEFS BATCHSQL GROUPTRANSOPS REPORTCOUNT DISCARDFILE",
        files: GROUPS,
        support: Support::Ignored("It tunes something that OpenGG does not have."),
    },
    Parameter {
        names: "DYNAMICPORTLIST STARTUPVALIDATIONDELAY",
        files: MANAGER,
        support: Support::Ignored("It tunes something that OpenGG does not have."),
    },
    Parameter {
        names: "HANDLECOLLISIONS REPERROR",
        files: REPLICAT,
        support: Support::Refused("Remove it if Replicat should stop at each error."),
    },
];

pub(crate) fn find(word: &str) -> Option<(&'static str, &'static Parameter)> {
    CATALOGUE.iter().find_map(|parameter| {
        Some((parameter.names.split(' ').find(|name| name.eq_ignore_ascii_case(word))?, parameter))
    })
}

pub(crate) fn names(kind: FileKind) -> impl Iterator<Item = &'static str> {
    CATALOGUE.iter().filter(move |p| p.files.contains(&kind)).flat_map(|p| p.names.split(' '))
}
