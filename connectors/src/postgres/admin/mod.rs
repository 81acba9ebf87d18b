//! Setting PostgreSQL up. Nothing here needs a superuser, and a missing right names its grant.

pub(super) mod locks;
pub(super) mod trandata;
pub(super) mod withdraw;

use ogg_core::checkpoint::{Registration, Retention};
use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted};
use ogg_core::position::Csn;
use ogg_core::schema::DatabaseDef;
use ogg_core::time::Timestamp;

use super::catalog;
use super::client::{Client, Purpose};
use super::ddl::{Sightings, install};
use super::error::{PgError, PgResult, sqlstate};
use super::roster::Roster;
use super::slot::{Slot, System};
use crate::{
    Admin, CheckpointTable, Heartbeats, ListedTable, Logging, Result, Selection, StartAt,
    StartPoint, TrandataChange, TrandataRequest,
};
use trandata::Publication;

/// The insert position lies after every commit that has returned, asynchronous ones too. Our own
/// commit then flushes the log past it, so that no crash can hand the position out again.
const PRESENT_POSITION: &str = "
    SELECT pg_current_wal_insert_lsn(), (extract(epoch FROM clock_timestamp()) * 1e6)::int8,
           set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, 'opengg', '')";

pub struct PostgresAdmin {
    login: Login,
    client: Client,
}

impl PostgresAdmin {
    pub fn connect(login: &Login) -> PgResult<Self> {
        Ok(Self { login: login.clone(), client: Client::connect(login, Purpose::Queries)? })
    }

    /// Hosted services grant the right to replicate in ways of their own, so we simply try.
    fn replication_connection(&self) -> PgResult<Client> {
        Client::connect(&self.login, Purpose::Replication)
    }
}

pub(super) fn check_logging(client: &mut Client) -> PgResult<()> {
    let server =
        client.query_one("SELECT current_setting('wal_level'), pg_is_in_recovery()", &[])?;

    match (server.text(0), server.flag(1)) {
        (_, true) => Err(PgError::Standby),
        ("logical", _) => Ok(()),
        (level, _) => Err(PgError::WalLevel(level.to_owned())),
    }
}

impl Admin for PostgresAdmin {
    fn database(&self) -> &DatabaseDef {
        &self.client.database
    }

    fn queries(&mut self) -> Result<&mut dyn crate::Queries> {
        Ok(&mut self.client)
    }

    fn who(&self) -> String {
        format!("{}@{}", self.client.user, self.client.database.name)
    }

    fn tables(&mut self) -> Result<Vec<ListedTable>> {
        Ok(catalog::list(&mut self.client)?.into_iter().map(|listing| listing.table).collect())
    }

    fn check_capture_possible(&mut self) -> Result<()> {
        Ok(check_logging(&mut self.client)?)
    }

    fn trandata(&mut self, table: &TableName) -> Result<Option<Logging>> {
        Ok(trandata::find(&mut self.client, table)?)
    }

    fn add_trandata(
        &mut self,
        table: &TableName,
        request: &TrandataRequest,
    ) -> Result<TrandataChange> {
        Ok(trandata::add(&mut self.client, table, request, locks::PATIENCE, |_| Ok(()))?)
    }

    fn delete_trandata(&mut self, table: &TableName) -> Result<bool> {
        Ok(trandata::delete(&mut self.client, table)?)
    }

    fn follow_ddl(&mut self, name: &str, tables: &Selection) -> Result<Vec<String>> {
        Ok(Vec::from_iter(install::follow(&mut self.client, name, tables)?))
    }

    fn register(&mut self, name: &str) -> Result<bool> {
        check_logging(&mut self.client)?;
        self.replication_connection()?;
        let client = &mut self.client;

        if Slot::find(client, name)?.is_some() {
            return Ok(false);
        }
        if Publication::find(client)?.is_none() {
            Publication::create(client)?;
        }
        super::origin::publish_marks(client)?;
        locks::after_open_transactions(
            client,
            &format!("create replication slot {name}"),
            |client| match Slot::create(client, name) {
                Err(error) if error.is(sqlstate::LIMIT_EXCEEDED) => Err(PgError::NoSlotLeft),
                outcome => outcome,
            },
        )?;
        Ok(true)
    }

    fn node(&mut self, name: &str) -> Result<ogg_core::origin::Node> {
        Ok(super::origin::nodes(&mut self.client, Some(name))?.pop().unwrap_or_default())
    }

    fn unregister(&mut self, name: &str) -> Result<bool> {
        let slot = Slot::find(&mut self.client, name)?;
        let was_registered = slot.is_some();

        if let Some(slot) = slot {
            let command = format!("DROP_REPLICATION_SLOT {}", quoted(name));
            slot.once_free(&mut self.client)?;
            self.replication_connection()?.execute(&command)?;
        }
        install::leave(&mut self.client)?;
        Ok(was_registered)
    }

    fn has_registrations(&mut self) -> Result<bool> {
        Ok(withdraw::has_registrations(&mut self.client)?)
    }

    fn withdraw_table(&mut self, table: &TableName, value_before: Option<&str>) -> Result<()> {
        Ok(withdraw::table(&mut self.client, table, value_before)?)
    }

    fn withdraw(&mut self) -> Result<()> {
        Ok(withdraw::publication(&mut self.client)?)
    }

    fn retention(&mut self, name: &str) -> Result<Option<Retention>> {
        Ok(Slot::find(&mut self.client, name)?.map(|slot| slot.retention))
    }

    fn locate(&mut self, name: &str, at: StartAt) -> Result<StartPoint> {
        check_logging(&mut self.client)?;
        let oldest = Slot::require(&mut self.client, name)?.retention.acknowledged;
        let mut roster = Roster::take(&mut self.client)?;

        if !matches!(install::since(&mut self.client, name), Ok(Some(_))) {
            roster.sightings = Some(Sightings::take(&mut self.client)?);
        }
        let present = self.client.query_one(PRESENT_POSITION, &[])?;
        let newest: Csn = present.value(0)?;

        let (csn, time) = match at {
            StartAt::Now => (newest.max(oldest), Some(Timestamp(present.value(1)?))),
            StartAt::Before(_) => (oldest, None),
            StartAt::Csn(wanted)
                if (oldest.number()..=newest.number()).contains(&wanted.number()) =>
            {
                (Csn::Lsn(wanted.number()), None)
            }
            StartAt::Csn(wanted) => {
                return Err(PgError::OutOfRange { wanted, oldest, newest }.into());
            }
        };
        let system = System::identify(&mut self.replication_connection()?)?;
        let position = system.position(csn);

        Ok(StartPoint {
            registration: Registration { name: name.to_owned(), source_id: system.source_id },
            position,
            time,
            memo: serde_json::json!(roster),
        })
    }

    fn heartbeats(&mut self) -> Heartbeats<'_> {
        Heartbeats::new(&mut self.client)
    }

    fn checkpoint_table(&mut self, name: Option<TableName>) -> Result<CheckpointTable<'_>> {
        let name = name.map_or_else(|| catalog::default_checkpoint_table(&mut self.client), Ok)?;
        Ok(CheckpointTable::new(&mut self.client, name))
    }
}
