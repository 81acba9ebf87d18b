//! What an Extract does besides writing its trails: SQLEXEC and EVENTACTIONS.

use ogg_core::checkpoint::ExtractProgress;
use ogg_core::credentials;
use ogg_core::login::{Login, LoginSpec};
use ogg_core::process::Process;
use ogg_core::trail::Record;
use ogg_mapping::{Environment, LazyConnection, Masks, Standalone, Watch};
use ogg_params::ExtractParams;

use crate::coverage;
use crate::error::Result;
use crate::loops::LoopFilter;
use crate::source::Definition;

pub struct Actions<'a> {
    params: &'a ExtractParams,
    /// `None` unless the group has SQL to run, and somewhere to run it.
    login: Option<Login>,
    pub environment: Environment,
    pub connection: LazyConnection,
    pub sql: Standalone<'a>,
    pub watch: Option<Watch<'a>>,
    pub loops: LoopFilter<'a>,
    pub masks: Masks<'a>,
}

impl<'a> Actions<'a> {
    pub fn new(process: &Process<ExtractProgress>, params: &'a ExtractParams) -> Result<Self> {
        let runs_sql = !params.sql.is_empty()
            || coverage::all_specs(params).any(|spec| !spec.clauses.sql.is_empty());
        let login = (runs_sql && params.login != LoginSpec::default())
            .then(|| credentials::resolve(&process.home, &params.login));

        Ok(Self {
            params,
            login: login.transpose()?,
            environment: ogg_mapping::environment(&process.home, Some(&process.group)),
            connection: LazyConnection::default(),
            sql: Standalone::new(&params.sql),
            watch: None,
            loops: LoopFilter::new(params),
            masks: Masks::load(params, process.home.masked_tables(&process.group.name))?,
        })
    }

    /// Starts afresh, as the source is opened.
    pub fn open(&mut self, definition: &Definition) -> Result<()> {
        self.environment.database = Some(definition.source.database.clone());
        self.connection = LazyConnection::new(self.login.clone());
        self.loops.open(&definition.source.database);
        self.watch = Watch::of_extract(self.params, self.environment.clone());

        if let Some(watch) = &mut self.watch {
            watch.take(&Record::Source(definition.source.clone()));
        }
        Ok(self.sql.connected(&mut self.connection)?)
    }
}
