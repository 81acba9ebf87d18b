//! Setting MySQL or MariaDB up. As a source it is only read, so a read-only replica will do.

pub(super) mod listing;
pub(super) mod locate;
pub(super) mod settings;

use ogg_core::checkpoint::{Registration, Retention};
use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::position::{Csn, SourcePosition};
use ogg_core::schema::DatabaseDef;
use ogg_core::time::Timestamp;

use self::locate::Log;
use super::capture::dump::Dump;
use super::capture::error::{BinlogError, BinlogResult};
use super::capture::history::History;
use super::capture::position::Place;
use super::capture::source::Source;
use super::catalog::{self, Table};
use super::client::Client;
use crate::{
    Admin, CheckpointTable, Heartbeats, ListedTable, Logging, Queries, Result, StartAt, StartPoint,
    TrandataChange, TrandataRequest,
};

pub struct MysqlAdmin {
    login: Login,
    client: Client,
    /// That of the Extract whose CSNs are meant.
    reached: Option<Place>,
}

impl MysqlAdmin {
    pub fn connect(login: &Login) -> BinlogResult<Self> {
        Ok(Self { login: login.clone(), client: Client::connect(login)?, reached: None })
    }

    fn log(&mut self) -> BinlogResult<Log> {
        Log::after(&self.login, &mut self.client, self.reached.as_ref())
    }

    fn logging(&mut self, table: &Table) -> BinlogResult<Logging> {
        let value =
            self.client.query_one("SELECT @@global.binlog_row_image", &[])?.text(0).to_owned();
        let key = table.key().into_iter().map(|at| table.columns[at].name.clone()).collect();

        Ok(Logging { key, all_columns: value == "FULL", setting: "binlog_row_image", value })
    }
}

impl Admin for MysqlAdmin {
    fn database(&self) -> &DatabaseDef {
        &self.client.database
    }

    fn who(&self) -> String {
        format!("{}@{}", self.client.user, self.client.database.name)
    }

    fn node(&mut self, _name: &str) -> Result<ogg_core::origin::Node> {
        Ok(super::origin::node(&mut self.client)?)
    }

    fn named_schema(&self) -> Option<&str> {
        Some(&self.database().name)
    }

    fn tables(&mut self) -> Result<Vec<ListedTable>> {
        Ok(listing::list(&mut self.client)?)
    }

    /// Hosted services grant the right to replicate in ways of their own, so we simply try.
    fn check_capture_possible(&mut self) -> Result<()> {
        settings::require_all(&mut self.client)?;
        let files = self.log()?.files;
        Dump::scan(&self.login, files.start_of(files.end().file())?)?;
        Ok(())
    }

    fn trandata(&mut self, table: &TableName) -> Result<Option<Logging>> {
        let checked = settings::require_all(&mut self.client)
            .and_then(|()| listing::require_exact(&mut self.client, table));

        match checked {
            Err(BinlogError::Settings(_) | BinlogError::CannotCapture(..)) => Ok(None),
            found => Ok(Some(self.logging(&found?.table)?)),
        }
    }

    /// Every column is logged already, so this only checks.
    fn add_trandata(
        &mut self,
        name: &TableName,
        request: &TrandataRequest,
    ) -> Result<TrandataChange> {
        let table = listing::require_exact(&mut self.client, name)?;
        let is_missing = |column: &&String| table.column(column.trim_matches('"')).is_none();

        if let Some(column) = request.columns.iter().find(is_missing) {
            return Err(BinlogError::NoSuchColumn(name.clone(), column.clone()).into());
        }
        let logging = self.logging(&table.table)?;
        let notice = (!table.table.transactional).then(|| {
            format!(
                "Table {name} uses {}, which has no transactions. A crash of the source can leave \
                 it different from its binlog.",
                table.table.engine
            )
        });

        Ok(TrandataChange {
            value_before: logging.value.clone(),
            logging,
            notices: Vec::from_iter(notice),
            caveat: None,
        })
    }

    /// ADD TRANDATA has left nothing to take back.
    fn delete_trandata(&mut self, _: &TableName) -> Result<bool> {
        Ok(false)
    }

    fn keeps_log_for_extracts(&self) -> bool {
        false
    }

    fn register(&mut self, _: &str) -> Result<bool> {
        Ok(false)
    }

    fn unregister(&mut self, _: &str) -> Result<bool> {
        Ok(false)
    }

    fn number_after(&mut self, position: &SourcePosition) {
        self.reached = Place::of(position).ok();
    }

    fn retention(&mut self, _: &str) -> Result<Option<Retention>> {
        let numbering = locate::numbering_after(&mut self.client, self.reached.as_ref())?;
        Ok(Some(settings::retention(&mut self.client, numbering)?))
    }

    fn locate(&mut self, name: &str, at: StartAt) -> Result<StartPoint> {
        settings::require_all(&mut self.client)?;
        let (log, now) = (self.log()?, Timestamp::now());
        let files = &log.files;

        let wanted = match at {
            StartAt::Now => files.end(),
            StartAt::Before(_) => files.oldest()?.at,
            StartAt::Csn(Csn::Binlog(position)) => position,
            StartAt::Csn(_) => return Err(BinlogError::NotBinlog.into()),
        };
        let place = Place { is_chosen: true, ..log.at(wanted)? };
        let mut source = Source { numbering: log.numbering, ..Source::connect(&self.login)? };
        let history = History::begin(&mut source, place.at)?;
        // The server may be replaced. It is the position that tells which one it is a place of.
        let source_id = self.client.database.engine.clone();
        let file_begun = place.file_begun.map(|seconds| Timestamp(i64::from(seconds) * 1_000_000));

        Ok(StartPoint {
            registration: Registration { name: name.to_owned(), source_id },
            position: place.position(),
            time: if place.at >= files.end() { Some(now) } else { file_begun },
            memo: serde_json::json!(history),
        })
    }

    fn csn_after_gtids(&mut self, set: &str) -> Result<Csn> {
        Ok(Csn::Binlog(self.log()?.after_gtids(set)?))
    }

    fn csn_at_time(&mut self, time: Timestamp) -> Result<Option<Csn>> {
        Ok(Some(Csn::Binlog(self.log()?.at_time(time)?)))
    }

    fn queries(&mut self) -> Result<&mut dyn Queries> {
        Ok(&mut self.client)
    }

    fn checkpoint_table(&mut self, name: Option<TableName>) -> Result<CheckpointTable<'_>> {
        let name = catalog::checkpoint_table(&self.client, name);
        Ok(CheckpointTable::new(&mut self.client, name))
    }

    fn heartbeats(&mut self) -> Heartbeats<'_> {
        Heartbeats::new(&mut self.client)
    }
}
