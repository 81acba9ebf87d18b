//! The parameter files that REPLICATE writes. They are ordinary ones, and hold no password.

use std::fmt::Write;
use std::fs;

use ogg_core::files::{self, FileError, OnFile};
use ogg_core::home::{Home, Subdir};
use ogg_core::names::GroupName;
use ogg_core::schema::DatabaseDef;
use ogg_params::{ExtractParams, ReplicatParams};
use serde::{Deserialize, Serialize};

use super::statements::Statements;
use crate::{Error, ExistingRows, Replication, Result, stream};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ParameterFiles {
    pub extract: String,
    pub replicat: String,
}

impl ParameterFiles {
    /// The lines that name each group and its login.
    pub(super) fn headings(replication: &Replication) -> Self {
        let Replication { name, extract, replicat, source, target, .. } = replication;
        let [extract, replicat] = [extract, replicat].map(GroupName::lower);

        Self {
            extract: format!(
                "-- Captures the source of replication {name}.\n\
                 EXTRACT {extract}\n\n\
                 -- The credential store has the login for {source}\n\
                 USERIDALIAS {extract}\n\n"
            ),
            replicat: format!(
                "-- Applies replication {name} to its target.\n\
                 REPLICAT {replicat}\n\n\
                 -- The credential store has the login for {target}\n\
                 USERIDALIAS {replicat}\n\n"
            ),
        }
    }

    pub(super) fn new(statements: &Statements, replication: &Replication) -> Self {
        let (mut files, trail) = (Self::headings(replication), &replication.trail);

        // With only some tables, what belongs to other schemas is none of the target's business.
        let scope = if replication.scope.tables.is_empty() { "ALL" } else { "MAPPED" };

        for file in [&mut files.extract, &mut files.replicat] {
            _ = writeln!(file, "DDL INCLUDE {scope}");
        }
        for (pattern, cause) in &statements.excluded {
            let remark = cause.as_ref().map(|cause| format!(" -- {cause}")).unwrap_or_default();
            _ = writeln!(files.extract, "TABLEEXCLUDE {pattern}{remark}");
            _ = writeln!(files.replicat, "MAPEXCLUDE {pattern}{remark}");
        }
        for pattern in &statements.mapped_apart {
            _ = writeln!(files.replicat, "MAPEXCLUDE {pattern} -- it has a MAP of its own");
        }
        if let Some(choice) = &replication.scope.cascades {
            _ = writeln!(files.replicat, "{choice}");

            if choice == "IGNORECASCADES" {
                _ = writeln!(files.extract, "{choice}");
            }
        }
        _ = writeln!(files.extract, "EXTTRAIL {trail}");

        files.replicat += match replication.existing_rows {
            ExistingRows::Append => {
                "-- The target has rows of its own, so a TRUNCATE stops Replicat, and nothing is dropped.\n\
                 DDLOPTIONS KEEPDROPPED\n"
            }
            ExistingRows::Refuse | ExistingRows::Replace => "GETTRUNCATES\n",
        };
        if let Some(choice) = &replication.scope.bad_values {
            _ = writeln!(files.replicat, "BADVALUES {choice}");
        }
        append(&mut files.extract, "TABLE", &statements.tables);
        append(&mut files.replicat, "MAP", &statements.maps);
        files
    }

    /// Adds to the files' ends what they lack of `added`. A table that is named outright is taken,
    /// whatever excludes it.
    pub(super) fn with(
        mut self,
        added: &Statements,
        replication: &Replication,
        source: &DatabaseDef,
    ) -> Result<Self> {
        let (extract, replicat) = self.parse(replication)?;
        let (captured, mapped) = (stream::selection(&extract), stream::mapped(&replicat));

        let is_new = |text: &str, statement: &String| !text.contains(&format!(" {statement};"));
        let mut tables = added.own_tables.clone();
        let mut maps = added.own_maps.clone();

        for (table, target) in &added.streamed {
            let name = &table.name;

            if !captured.includes(source, table.names()) && !added.has_own_table(source, table) {
                tables.push(name.to_string());
            }
            match target {
                Some(target) if !mapped.includes(source, table.names()) => {
                    maps.push(format!("{name}, TARGET {target}"));
                }
                // The schema's wildcard must not take it a second time.
                None if mapped.includes(source, table.names())
                    && maps.iter().any(|it| is_new(&self.replicat, it)) =>
                {
                    _ = write!(self.replicat, "\nMAPEXCLUDE {name} -- it has a MAP of its own\n");
                }
                _ => {}
            }
        }
        tables.retain(|table| is_new(&self.extract, table));
        maps.retain(|map| is_new(&self.replicat, map));

        append(&mut self.extract, "TABLE", &tables);
        append(&mut self.replicat, "MAP", &maps);
        Ok(self)
    }

    /// Adds what they lack as one direction of two. The other's Replicat comes with its tag.
    ///
    /// A truncate has no version, and could take rows from one side that the other keeps. So it stops.
    pub fn paired(
        mut self,
        replication: &Replication,
        (partner, tag): (&GroupName, u32),
        side_of_target: u8,
    ) -> Result<Self> {
        let (extract, replicat) = self.parse(replication)?;

        if !extract.process.two_way.excluded_tags.contains(&tag) {
            let remark = format!("-- What {partner} applies is not sent back.");
            _ = writeln!(self.extract, "\n{remark}\nTRANLOGOPTIONS EXCLUDETAG {tag:08x}");
        }
        if !extract.process.two_way.takes_versions {
            self.extract += "\nGETVERSIONS\n";
        }
        if replicat.process.two_way.side.is_some() {
            return Ok(self);
        }
        let lines = self.replicat.split_inclusive('\n').map(|line| {
            let statement = line.split("--").next().unwrap_or_default().trim();

            match statement.eq_ignore_ascii_case("GETTRUNCATES") {
                true => "-- Both sides write, so a TRUNCATE stops Replicat.\n",
                false => line,
            }
        });
        self.replicat = format!("{}\nLATESTWINS NODE {side_of_target}\n", String::from_iter(lines));

        match self.parse(replication)?.1.maps.iter().any(|it| it.switches.truncates == Some(true)) {
            true => Err(Error::TruncatesBothWays(replication.replicat.clone())),
            false => Ok(self),
        }
    }

    /// Has a way back follow changes of schema. One that is `paired` already is the operator's to edit.
    pub fn with_schema_changes(mut self, back: &Replication) -> Result<Self> {
        if self.parse(back)?.1.process.two_way.side.is_none() {
            self.replicat = self.replicat.replacen("DDL EXCLUDE ALL\n", "DDL INCLUDE MAPPED\n", 1);
        }
        Ok(self)
    }

    /// Reads them as their groups would. A fault is told by the name that the file will have.
    pub(super) fn parse(
        &self,
        replication: &Replication,
    ) -> Result<(ExtractParams, ReplicatParams)> {
        let folder = tempfile::tempdir().on_file("create a folder in", &std::env::temp_dir())?;
        let draft = |group: &GroupName, text: &str| {
            let path = folder.path().join(format!("{}.prm", group.lower()));
            fs::write(&path, text).on_file("write", &path).map(|()| path)
        };
        let fault = |error: ogg_params::ParamError| {
            let place = folder.path().display().to_string();
            Error::Draft(error.to_string().replace(&place, Subdir::Parameters.name()))
        };
        let (extract, replicat) = (&replication.extract, &replication.replicat);

        Ok((
            ExtractParams::load(&draft(extract, &self.extract)?, extract).map_err(fault)?.params,
            ReplicatParams::load(&draft(replicat, &self.replicat)?, replicat)
                .map_err(fault)?
                .params,
        ))
    }

    pub fn read(home: &Home, replication: &Replication) -> Result<Self, FileError> {
        let read = |group| {
            let path = home.parameters(group);
            fs::read_to_string(&path).on_file("read", &path)
        };
        Ok(Self { extract: read(&replication.extract)?, replicat: read(&replication.replicat)? })
    }

    pub fn write(&self, home: &Home, replication: &Replication) -> Result<(), FileError> {
        files::replace(&home.parameters(&replication.extract), self.extract.as_bytes())?;
        files::replace(&home.parameters(&replication.replicat), self.replicat.as_bytes())
    }
}

fn append(text: &mut String, keyword: &str, statements: &[String]) {
    for statement in statements {
        let line_end = if text.ends_with('\n') { "" } else { "\n" };
        _ = writeln!(text, "{line_end}{keyword} {statement};");
    }
}

/// The replication's lines in `mgr.prm`.
pub fn manager_rules(replication: &Replication) -> Vec<String> {
    let mut lines = vec![format!("-- Replication {}", replication.name)];

    for group in replication.groups() {
        let group = format!("{} {}", group.kind, group.name.lower());
        lines.push(format!("AUTOSTART {group}"));
        lines.push(format!("AUTORESTART {group}, RETRIES 10, WAITSECONDS 5, RESETMINUTES 10"));
    }
    lines.push(format!("PURGEOLDEXTRACTS {}, USECHECKPOINTS, MINKEEPHOURS 1", replication.trail));
    lines
}
