//! Whether another Replicat writes a target table too, as groups do that split it by @RANGE.
//!
//! Those of this home are known by their parameter files, wherever the filter lies. Of those in other
//! homes only the checkpoint rows can be seen, so they count against a MAP that has a filter.

use ogg_core::checkpoint::{Checkpoint, ReplicatProgress};
use ogg_core::credentials;
use ogg_core::home::Home;
use ogg_core::login::Login;
use ogg_core::names::{GroupKind, GroupName, TableName};
use ogg_core::process::Process;
use ogg_core::schema::DatabaseDef;
use ogg_expression::Environment;
use ogg_params::{MapSpec, ReplicatParams};

use super::Sources;
use crate::{Mapping, MappingError, Result, Router};

pub struct Neighbours {
    home: Home,
    own: GroupName,
    /// If it can no longer be resolved, every group is taken to write here.
    login: Option<Login>,
    /// In words, one of another home that has a row in our checkpoint table.
    stranger: Option<String>,
}

impl Neighbours {
    /// It may connect, so call it outside a transaction.
    pub fn of(process: &Process<ReplicatProgress>, params: &ReplicatParams) -> Self {
        let (home, own) = (process.home.clone(), process.group.name.clone());
        let login = credentials::resolve(&home, &params.login).ok();
        let is_at_risk = |map: &MapSpec| !map.clauses.filters.is_empty();

        let owners = |login| {
            let mut admin = ogg_connectors::admin(login)?;
            let case = admin.database().name_case;
            let name = process.progress().checkpoint_table.and_then(|it| it.exact(case));
            let mut table = admin.checkpoint_table(name)?;

            if table.exists()? { table.owners() } else { Ok(Vec::new()) }
        };
        let owners = match &login {
            Some(login)
                if params.maps.iter().any(is_at_risk) && !ogg_connectors::is_outlet(login) =>
            {
                owners(login)
            }
            _ => Ok(Vec::new()),
        };
        let (here, key) = (home.root().display().to_string(), process.progress().key);

        let stranger = match owners {
            Ok(owners) => owners
                .into_iter()
                .find(|(_, its_key, its_home)| *its_home != here && *its_key != key)
                .map(|(name, _, home)| format!("REPLICAT {name} of {home}")),
            Err(error) => Some(format!("groups that could not be looked for ({error})")),
        };
        Self { home, own, login, stranger }
    }

    pub(crate) fn check_truncate(
        &self,
        mapping: &Mapping,
        source: &DatabaseDef,
        database: &DatabaseDef,
    ) -> Result<()> {
        let (table, target) = (&mapping.flow.source, &mapping.flow.target);
        let Some((other, remedy)) = self.rival(&mapping.spec, target, source, database)? else {
            return Ok(());
        };

        let problem = format!(
            "it was truncated, but {target} may also hold the rows of {other}. If it does, \
             delete this group's rows from it, and pass the truncate with IGNORETRUNCATES. If not, {remedy}."
        );
        Err(MappingError::Clause { at: mapping.spec.at.clone(), table: table.clone(), problem }
            .into())
    }

    /// A group that may write the `target` of `spec` too, and what to do if it does not.
    pub(crate) fn rival(
        &self,
        spec: &MapSpec,
        target: &TableName,
        source: &DatabaseDef,
        database: &DatabaseDef,
    ) -> Result<Option<(String, &'static str)>> {
        let groups = self.home.groups().map_err(|error| MappingError::State(error.into()))?;
        let others =
            groups.into_iter().filter(|it| it.kind == GroupKind::Replicat && it.name != self.own);

        let writes_it = |params: ReplicatParams| {
            let nothing = Sources::new(source, std::iter::empty());
            Router::new(&params, Environment::default())
                .other_source(&nothing, database, target)
                .is_some()
        };
        let neighbour =
            others.map(|it| it.name).find(|name| self.params_if_here(name).is_some_and(writes_it));

        Ok(match (neighbour, &self.stranger) {
            (Some(name), _) => Some((
                format!("REPLICAT {name}"),
                "keep the table out of that group with MAPEXCLUDE",
            )),
            (None, Some(stranger)) if !spec.clauses.filters.is_empty() => {
                Some((stranger.clone(), "give this group a checkpoint table of its own"))
            }
            _ => None,
        })
    }

    /// Those of a group that applies changes to our database. One that cannot be read cannot run.
    fn params_if_here(&self, group: &GroupName) -> Option<ReplicatParams> {
        let checkpoint = Checkpoint::<ReplicatProgress>::load(&self.home, group).ok()??;
        let params =
            ReplicatParams::load(&checkpoint.parameter_path(&self.home), group).ok()?.params;
        let login = credentials::resolve(&self.home, &params.login).ok()?;

        let is_here = self.login.as_ref().is_none_or(|own| place(own) == place(&login));
        (is_here && checkpoint.progress.task.is_none()).then_some(params)
    }
}

/// An address without who logs in there, and how. An outlet's settings say what it writes, and where.
fn place(login: &Login) -> &str {
    let address = login.address.reveal();

    if ogg_connectors::is_outlet(login) {
        return address;
    }
    let address = address.split_once('?').map_or(address, |(address, _)| address);

    match address.split_once("://") {
        Some((_, rest)) => rest.rsplit('@').next().unwrap_or(rest),
        None => address,
    }
}
