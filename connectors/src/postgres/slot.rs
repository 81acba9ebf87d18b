//! Replication slots, and the proof that a position still means what it meant when it was saved.

use std::thread;
use std::time::{Duration, Instant};

use ogg_core::checkpoint::Retention;
use ogg_core::position::{Csn, SourcePosition};

use super::client::Client;
use super::error::{PgError, PgResult};

const RELEASE_WAIT: Duration = Duration::from_secs(3);

/// A position's anchor begins with its timeline.
pub const TIMELINE_BYTES: usize = size_of::<u32>();

/// Columns that older servers lack are read through JSON, where they come out as NULL.
const SLOT: &str = "
    SELECT s.database = current_database(), s.active_pid, s.restart_lsn, s.confirmed_flush_lsn,
           CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END,
           to_json(s) ->> 'safe_wal_size',
           to_json(s) ->> 'wal_status' = 'lost' OR to_json(s) ->> 'invalidation_reason' IS NOT NULL
    FROM pg_replication_slots s
    WHERE s.slot_name = $1";

#[derive(Debug, Clone)]
pub struct Slot {
    name: String,
    pub retention: Retention,
    /// The server has given up on it, and removed log that it needed.
    lost: bool,
}

impl Slot {
    /// From version 17 on it is a failover slot, which standbys may keep a copy of.
    pub fn create(client: &mut Client, name: &str) -> PgResult<()> {
        let create = match client.major_version {
            17.. => "SELECT pg_create_logical_replication_slot($1, 'pgoutput', failover => true)",
            _ => "SELECT pg_create_logical_replication_slot($1, 'pgoutput')",
        };
        client.query(create, &[name]).map(drop)
    }

    /// Whether the server gives a failover slot only what certain standbys have. A copy of the slot
    /// is not held back so.
    pub fn waits_for_standbys(client: &mut Client) -> PgResult<bool> {
        const WAITS: &str = "SELECT current_setting('synchronized_standby_slots', true) <> ''";
        Ok(client.query_one(WAITS, &[])?.flag(0))
    }

    pub fn find(client: &mut Client, name: &str) -> PgResult<Option<Self>> {
        let Some(row) = client.query(SLOT, &[name])?.pop() else { return Ok(None) };
        if !row.flag(0) {
            return Err(PgError::ForeignSlot(name.to_owned()));
        }
        let newest: Csn = row.value(4)?;
        let oldest = row.optional(2).unwrap_or(newest);

        let retention = Retention {
            holder: "Replication Slot".to_owned(),
            reader_pid: row.optional(1),
            oldest,
            acknowledged: row.optional(3).unwrap_or(newest),
            newest,
            bytes: newest.number().saturating_sub(oldest.number()),
            bytes_left: row.optional::<i64>(5).map(|bytes| bytes.max(0).unsigned_abs()),
            expires_after: None,
        };
        Ok(Some(Self { name: name.to_owned(), retention, lost: row.flag(6) }))
    }

    /// Fails unless the slot exists and can still be read.
    pub fn require(client: &mut Client, name: &str) -> PgResult<Self> {
        match Self::find(client, name)? {
            Some(slot) if slot.lost => Err(PgError::Gap(format!(
                "the server has invalidated replication slot {name}, most likely because of max_slot_wal_keep_size"
            ))),
            Some(slot) => Ok(slot),
            None => {
                let group = name.rsplit_once('_').map_or(name, |(group, _)| group).to_uppercase();
                Err(PgError::NoSlot { slot: name.to_owned(), group })
            }
        }
    }

    /// Waits until nobody is reading the slot, and returns it as it is then. The server process of an
    /// Extract that has just ended may take a moment to let go of it.
    pub fn once_free(mut self, client: &mut Client) -> PgResult<Self> {
        let deadline = Instant::now() + RELEASE_WAIT;

        while let Some(pid) = self.retention.reader_pid {
            if Instant::now() > deadline {
                return Err(PgError::SlotBusy { slot: self.name, pid });
            }
            thread::sleep(Duration::from_millis(5));
            self = Self::require(client, &self.name)?;
        }
        Ok(self)
    }

    /// Lets the log before `position` go without streaming it. Before the releases of May 2025 that
    /// could free catalog rows that an open transaction still needed, so there it does nothing.
    pub fn advance(client: &mut Client, name: &str, position: Csn) -> PgResult<()> {
        const ADVANCE: &str = "
            SELECT pg_replication_slot_advance($1, $2)
            FROM (SELECT current_setting('server_version_num')::int AS version) AS server
            WHERE version >= CASE version / 10000
                WHEN 13 THEN 130021 WHEN 14 THEN 140018 WHEN 15 THEN 150013 WHEN 16 THEN 160009 ELSE 170005 END";

        // The first pass moves the point where reading restarts only to the first that it meets.
        (0..2).try_for_each(|_| client.query(ADVANCE, &[name, &position.to_string()]).map(drop))
    }

    /// Logs a point where reading can restart, as the server does every 15 seconds, and returns the end
    /// of the log after it. `None` if this login or version cannot. The commit flushes the log.
    pub fn mark_restart_point(client: &mut Client) -> PgResult<Option<Csn>> {
        const CAN_MARK: &str = "
            SELECT NOT pg_is_in_recovery()
               AND has_function_privilege(to_regproc('pg_catalog.pg_log_standby_snapshot'), 'EXECUTE')";
        const MARK: &str = "
            SELECT pg_log_standby_snapshot(), txid_current(), set_config('synchronous_commit', 'local', true)";

        if !client.query_one(CAN_MARK, &[])?.flag(0) {
            return Ok(None);
        }
        client.query(MARK, &[])?;
        client.query_one("SELECT pg_current_wal_flush_lsn()", &[])?.value(0).map(Some)
    }

    /// Asked for a position that it has passed, the server would start later and say nothing.
    pub fn check_holds(&self, resume: Csn) -> PgResult<()> {
        match self.retention.acknowledged {
            passed if passed > resume => Err(PgError::Gap(format!(
                "replication slot {} is at {passed}, past this group's checkpoint at {resume}, so \
                 someone else has advanced it or made it anew",
                self.name
            ))),
            _ => Ok(()),
        }
    }
}

/// The database behind a replication connection, and the branch of its history that it is on.
#[derive(Debug, Clone)]
pub struct System {
    pub source_id: String,
    timeline: u32,
    pub flushed: Csn,
}

impl System {
    pub fn identify(stream: &mut Client) -> PgResult<Self> {
        const DATABASE: &str = "SELECT oid FROM pg_database WHERE datname = current_database()";
        let database = stream.execute(DATABASE)?.pop().unwrap_or_default();
        let system = stream.execute("IDENTIFY_SYSTEM")?.pop().unwrap_or_default();

        Ok(Self {
            source_id: format!("system {}, database {}", system.text(0), database.text(0)),
            timeline: system.value(1)?,
            flushed: system.value(2)?,
        })
    }

    pub fn position(&self, csn: Csn) -> SourcePosition {
        SourcePosition { csn, anchor: self.timeline.to_le_bytes().to_vec() }
    }

    /// Fails unless `resume` was taken from this database, and lies in its history.
    pub fn check_continues(
        &self,
        stream: &mut Client,
        source_id: &str,
        resume: &SourcePosition,
    ) -> PgResult<()> {
        if source_id != self.source_id {
            return Err(PgError::Gap(format!(
                "another database answers at this address ({}) than the one that the group was added \
                 for ({source_id}). Correct SOURCEDB if that is a mistake",
                self.source_id
            )));
        }
        let timeline = resume.anchor.first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
        let end = match timeline == self.timeline {
            true => Some(self.flushed),
            false => self.end_of_timeline(stream, timeline)?,
        };

        if end.is_none_or(|end| end < resume.csn) {
            return Err(PgError::Gap(format!(
                "the server's history does not reach this group's checkpoint at {} on timeline \
                 {timeline}, so it was restored or has failed over",
                resume.csn
            )));
        }
        Ok(())
    }

    /// Where the server's history left `timeline`, if it was ever on it.
    fn end_of_timeline(&self, stream: &mut Client, timeline: u32) -> PgResult<Option<Csn>> {
        if timeline > self.timeline {
            return Ok(None);
        }
        let history = stream
            .execute(&format!("TIMELINE_HISTORY {}", self.timeline))?
            .pop()
            .unwrap_or_default();

        Ok(history.text(1).lines().find_map(|line| {
            let mut fields = line.split_whitespace();
            (fields.next()?.parse() == Ok(timeline)).then(|| fields.next()?.parse().ok())?
        }))
    }
}
