//! The parameter files of Extract and Replicat.
//!
//! Order matters in them: a TABLE belongs to the EXTTRAIL above it, and a switch holds for the
//! TABLE and MAP statements below it. Both are resolved here, so each statement stands alone.

use std::path::{Path, PathBuf};

use ogg_core::checkpoint::TrailKind;
use ogg_core::login::LoginSpec;
use ogg_core::names::GroupName;
use ogg_core::pattern::TablePattern;
use ogg_core::trail::{Storage, TrailName};

use crate::catalogue::FileKind;
use crate::clauses::{MapSpec, TableSpec, table_name};
use crate::discards::Discards;
use crate::error::{Location, ParamError, SyntaxError};
use crate::file::{self, Parsed, Settings, Statement};
use crate::login::{LOGIN_KEYWORDS, extend_login};
use crate::remote::{self, RemoteParams};
use crate::storage::{self, StorageSettings};
use crate::suggest::closest;

const TRAILS_MAX: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ExtractParams {
    pub login: LoginSpec,
    /// At least one. Each is named once, and has at least one table.
    pub trails: Vec<TrailParams>,
    /// TABLEEXCLUDE and SCHEMAEXCLUDE, which hold for every trail.
    pub excluded: Vec<TablePattern>,
    /// CACHEMGR CACHEDIRECTORY
    pub cache_directory: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrailParams {
    pub name: TrailName,
    /// `None` for an EXTTRAIL.
    pub remote: Option<RemoteParams>,
    pub tables: Vec<TableSpec>,
    pub storage: Storage,
    /// Whether ENCRYPTTRAIL, NOENCRYPTTRAIL or DECRYPTTRAIL stands above it. If none does, a pump
    /// keeps encrypted what it reads encrypted.
    pub encryption_stated: bool,
    pub at: Location,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReplicatParams {
    pub login: LoginSpec,
    /// At least one.
    pub maps: Vec<MapSpec>,
    /// MAPEXCLUDE and SCHEMAEXCLUDE, wherever they stand.
    pub excluded: Vec<TablePattern>,
    pub discards: Discards,
}

#[derive(Default)]
pub(crate) struct GroupSettings {
    /// The group that the file must name. It is cleared when the file does.
    unnamed: Option<GroupName>,
    login: LoginSpec,
    /// The first exclusion below an EXTTRAIL, which GoldenGate applies to that trail alone.
    trail_exclusion: Option<Location>,
    /// The database that SOURCECATALOG puts before names of two parts, as it is written.
    catalog: Option<String>,
    cache_directory: Option<PathBuf>,
    pub discards: Discards,
    pub storage: StorageSettings,
    /// The last RMTHOST.
    pub remote: Option<RemoteParams>,
    pub trails: Vec<TrailParams>,
    pub maps: Vec<MapSpec>,
    excluded: Vec<TablePattern>,
}

impl TrailParams {
    pub fn kind(&self) -> TrailKind {
        if self.remote.is_some() { TrailKind::Remote } else { TrailKind::Local }
    }
}

impl ExtractParams {
    pub fn load(path: &Path, group: &GroupName) -> Result<Parsed<Self>, ParamError> {
        Self::check(path, load(path, group, FileKind::Extract, "EXTRACT", Some("SOURCEDB"))?)
    }

    /// A pump needs no login.
    pub fn load_for_pump(path: &Path, group: &GroupName) -> Result<Parsed<Self>, ParamError> {
        Self::check(path, load(path, group, FileKind::Extract, "EXTRACT", None)?)
    }

    fn check(path: &Path, parsed: Parsed<GroupSettings>) -> Result<Parsed<Self>, ParamError> {
        if parsed.params.trails.is_empty() {
            return Err(incomplete(path, "EXTTRAIL", "./dirdat/aa"));
        }
        parsed.params.storage.check_all_used()?;

        if let Some(trail) = parsed.params.trails.iter().find(|trail| trail.tables.is_empty()) {
            return Err(ParamError::Invalid {
                at: trail.at.clone(),
                problem: format!(
                    "No TABLE follows this {}, so nothing would be written to it. Add one below \
                     it, such as: TABLE public.*;",
                    trail.kind()
                ),
            });
        }
        if let (Some(at), [_, _, ..]) = (&parsed.params.trail_exclusion, &parsed.params.trails[..])
        {
            return Err(ParamError::Invalid {
                at: at.clone(),
                problem: "Excluding tables from one trail of several is not supported. Move this \
                          above the first EXTTRAIL if it holds for all, or give the trail an \
                          Extract of its own."
                    .to_owned(),
            });
        }
        Ok(parsed.map(|GroupSettings { login, trails, excluded, cache_directory, .. }| Self {
            cache_directory,
            login,
            trails,
            excluded,
        }))
    }
}

impl ReplicatParams {
    pub fn load(path: &Path, group: &GroupName) -> Result<Parsed<Self>, ParamError> {
        let parsed = load(path, group, FileKind::Replicat, "REPLICAT", Some("TARGETDB"))?;

        if parsed.params.maps.is_empty() {
            return Err(incomplete(path, "MAP", "public.*, TARGET public.*;"));
        }
        Ok(parsed.map(|GroupSettings { login, maps, excluded, discards, .. }| Self {
            login,
            maps,
            excluded,
            discards,
        }))
    }
}

fn load(
    path: &Path,
    group: &GroupName,
    kind: FileKind,
    heading: &'static str,
    database: Option<&'static str>,
) -> Result<Parsed<GroupSettings>, ParamError> {
    let mut settings = Settings::default();
    settings.group.unnamed = Some(group.clone());
    let mut parsed = file::parse(path, &file::read(path)?, kind, settings)?;
    let idle_switch = parsed.params.switches.idle.take();
    let mut parsed = parsed.map(|all| all.group);
    let login = &parsed.params.login;

    if let Some((switch, at)) = &idle_switch {
        let reason = "It holds for the TABLE and MAP statements below it, so move it above them.";
        parsed.notices.push(file::no_effect(at, switch, reason));
    }
    if parsed.params.unnamed.is_some() {
        Err(incomplete(path, heading, group.as_str()))
    } else if let Some(database) = database
        && login.database.is_none()
        && login.userid.is_none()
        && login.alias.is_none()
    {
        Err(incomplete(path, database, "postgres://user@host/database"))
    } else {
        Ok(parsed)
    }
}

fn incomplete(path: &Path, parameter: &'static str, value: &str) -> ParamError {
    let example = format!("{parameter} {value}");
    ParamError::Incomplete { file: path.to_owned(), parameter, example }
}

pub(crate) fn heading(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let named: GroupName = statement.cursor.parse("a group name")?;
    let heading = statement.name;

    match settings.group.unnamed.take() {
        Some(group) if group == named => Ok(()),
        Some(group) => Err(statement.cursor.error(format_args!(
            "The file is for {heading} {named}, but the group is {group}. If the rest of it is \
             meant for this group, write {heading} {group}."
        ))),
        None => Err(statement.cursor.error(format_args!(
            "{heading} is given a second time. Give each group a file of its own."
        ))),
    }
}

pub(crate) fn cache(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    const TUNING: [&str; 4] = ["CACHESIZE", "CACHEPAGEOUTSIZE", "CACHEBUFFERSIZE", "CACHEFSOPTION"];

    while let Some(option) =
        statement.cursor.option(&[&["CACHEDIRECTORY"], &TUNING[..]].concat())?
    {
        let value = statement.cursor.value(&format!("a value for {option}"), &[])?;
        let is_size = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_digit())
                || ["KB", "MB", "GB"].iter().any(|unit| unit.eq_ignore_ascii_case(word))
        };
        while statement.cursor.peek().is_some_and(is_size) {
            statement.cursor.word("a size")?;
        }

        match option {
            "CACHEDIRECTORY" => settings.group.cache_directory = Some(value.into()),
            _ => statement.ignored(option, "Open transactions go straight to disk."),
        }
    }
    Ok(())
}

pub(crate) fn login(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    extend_login(&mut settings.group.login, statement.name, statement.cursor)?;

    match statement.cursor.peek().and_then(|word| closest(word, LOGIN_KEYWORDS.iter().copied())) {
        Some(_) => Err(statement.cursor.expected_one_of(LOGIN_KEYWORDS)),
        None if statement.cursor.is_done() => Ok(()),
        None => Err(statement.cursor.error(
            "The login is followed by text that is not part of it. Put a password or URL in \
             quotes if it holds a space or ends with &, and start a new line for the next \
             parameter.",
        )),
    }
}

pub(crate) fn source_catalog(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let written = statement.cursor.peek().map(str::to_owned);
    crate::globals::single_name(statement)?;
    settings.group.catalog = written;
    Ok(())
}

pub(crate) fn trail(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    const OPTIONS: &[&str] = &["FORMAT", "OBJECTDEFS", "NO_OBJECTDEFS", "TRAILBYTEORDER"];
    let name: TrailName = statement.cursor.parse_value("a trail", OPTIONS)?;

    let remote = match statement.name {
        "RMTTRAIL" => Some(remote::host_above(settings, statement)?.clone()),
        _ => None,
    };
    let is_same = |it: &&TrailParams| it.name == name && it.remote.is_some() == remote.is_some();

    if settings.group.trails.len() == TRAILS_MAX {
        return Err(statement.cursor.error(format_args!(
            "An Extract writes at most {TRAILS_MAX} trails. Share them among several groups."
        )));
    }
    if let Some(earlier) = settings.group.trails.iter().find(is_same) {
        return Err(statement.cursor.error(format_args!(
            "This trail is named on line {} already. Put all its TABLE statements there.",
            earlier.at.line
        )));
    }
    let mut storage = settings.group.storage.for_trail();

    while let Some(option) = statement.cursor.option(OPTIONS)? {
        if option == "FORMAT" {
            storage::format(&mut storage, statement)?;
            continue;
        }
        if !option.ends_with("OBJECTDEFS") {
            statement.cursor.word(&format!("a value for {option}"))?;
        }
        statement.ignored(
            &format!("{} {option}", statement.name),
            "Every trail holds its definitions, in one byte order.",
        );
    }
    settings.group.trails.push(TrailParams {
        name,
        remote,
        tables: Vec::new(),
        storage,
        encryption_stated: settings.group.storage.encryption_stated,
        at: statement.at.clone(),
    });
    Ok(())
}

pub(crate) fn exclude_table(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let pattern = settings.group.source_table(statement)?;
    settings.group.exclude(pattern, &statement.at);
    Ok(())
}

pub(crate) fn exclude_schema(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let schema = statement.cursor.word("a schema")?;
    let pattern = format!("{schema}.*").parse().map_err(|_| {
        statement.cursor.error("SCHEMAEXCLUDE takes a schema. Write schema or database.schema.")
    })?;
    settings.group.exclude(settings.group.in_catalog(pattern), &statement.at);
    Ok(())
}

impl GroupSettings {
    /// Whether a stray word could be the password of the login so far.
    pub fn may_lack_password(&self) -> bool {
        self.login.userid.is_some() && self.login.password.is_none()
    }

    fn exclude(&mut self, pattern: TablePattern, at: &Location) {
        if !self.trails.is_empty() {
            self.trail_exclusion.get_or_insert_with(|| at.clone());
        }
        self.excluded.push(pattern);
    }

    pub fn source_table(
        &self,
        statement: &mut Statement<'_, '_>,
    ) -> Result<TablePattern, SyntaxError> {
        Ok(self.in_catalog(table_name(statement)?))
    }

    fn in_catalog(&self, pattern: TablePattern) -> TablePattern {
        // A name that has three parts already does not parse with a fourth.
        let qualified = |catalog| format!("{catalog}.{pattern}").parse().ok();
        self.catalog.as_ref().and_then(qualified).unwrap_or(pattern)
    }
}
