//! ACCESSRULE, which says who may connect to Manager's port.

use ogg_core::login::Secret;
use ogg_core::pattern::NamePattern;

use crate::error::{Location, SyntaxError};
use crate::file::{Settings, Statement};
use crate::login::ENCRYPTION_KEYWORDS;

const OPTIONS: &[&str] = &["PROG", "IPADDR", "PRI", "USER", "PASSWORD", "ALLOW", "DENY"];
const PROGRAMS: &[&str] =
    &["GGSCI", "GUI", "MGR", "MANAGER", "REPLICAT", "COLLECTOR", "SERVER", "*"];

/// A condition that is `None` holds for everyone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AccessRule {
    pub program: Option<Program>,
    /// For the address as text, such as `10.1.*`.
    pub address: Option<NamePattern>,
    /// From 1, which is tried first, to 99.
    pub priority: Option<u8>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub allows: bool,
    pub at: Location,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Program {
    Ggsci,
    Gui,
    Manager,
    Replicat,
    Collector,
}

pub(crate) fn rule(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let cursor = &mut *statement.cursor;
    let (mut program, mut address, mut priority) = (None, None, None);
    let (mut user, mut password, mut allows) = (None, None, None);
    let keywords = [OPTIONS, ENCRYPTION_KEYWORDS].concat();

    while let Some(option) = cursor.option(&keywords)? {
        match option {
            "PROG" => program = program_named(cursor.keyword(PROGRAMS)?),
            "IPADDR" => address = Some(NamePattern::glob(cursor.word("an address")?)),
            "PRI" => priority = Some(cursor.number("a priority from 1 to 99")?),
            "USER" => {
                cursor.conceal();
                user = Some(cursor.value("a user", OPTIONS)?);
            }
            "PASSWORD" => {
                cursor.conceal();
                password = Some(Secret::new(cursor.value("a password", &keywords)?));
            }
            _ if ENCRYPTION_KEYWORDS.contains(&option) => {
                let problem = format!("{option} is not supported. Give the password as it is.");
                return Err(cursor.error(problem).unsupported());
            }
            _ if allows.is_some() => return Err(cursor.error("Give ALLOW or DENY only once.")),
            _ => allows = Some(option == "ALLOW"),
        }
    }

    if priority.is_some_and(|priority| !(1..=99).contains(&priority)) {
        return Err(cursor.error("PRI is out of range. Give a priority from 1 to 99."));
    }
    let allows = allows.ok_or_else(|| cursor.expected("ALLOW or DENY"))?;
    let at = statement.at.clone();
    let rule = AccessRule { program, address, priority, user, password, allows, at };

    settings.manager.access_rules.push(rule);
    Ok(())
}

fn program_named(keyword: &str) -> Option<Program> {
    match keyword {
        "GGSCI" => Some(Program::Ggsci),
        "GUI" => Some(Program::Gui),
        "MGR" | "MANAGER" => Some(Program::Manager),
        "REPLICAT" => Some(Program::Replicat),
        "COLLECTOR" | "SERVER" => Some(Program::Collector),
        _ => None,
    }
}
