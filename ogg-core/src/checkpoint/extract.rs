//! An Extract's part of its checkpoint: how far it has read its source, and written each trail.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Progress, Skip, TableLoad, TrailPoint};
use crate::files::FileError;
use crate::home::Home;
use crate::names::GroupKind;
use crate::position::{Csn, Identity, Rba, Seqno, SourcePosition, TrailPosition};
use crate::state_file::StateError;
use crate::time::Timestamp;
use crate::trail::{self, LastCommit, TrailError, TrailMark, TrailName};

pub const DEFAULT_TRAIL_MEGABYTES: u32 = 10;
pub const TRAIL_MEGABYTES_MAX: u32 = 2000;

/// A position in a source, with the commit time that goes with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SourcePoint {
    pub position: SourcePosition,
    pub time: Timestamp,
}

/// A pump's source is a trail. Its anchor holds the place in that trail, and its CSN is that of the
/// database, which only informs.
impl SourcePoint {
    const NO_TIME: Timestamp = Timestamp(0);

    pub fn in_trail(point: TrailPoint, csn: Csn) -> Self {
        let TrailPoint { trail, position: TrailPosition { seqno, rba }, time } = point;
        let identity = trail.map_or(0, |identity| identity.0);
        let anchor =
            [&identity.to_le_bytes()[..], &seqno.get().to_le_bytes(), &rba.0.to_le_bytes()]
                .concat();

        Self { position: SourcePosition { csn, anchor }, time: time.unwrap_or(Self::NO_TIME) }
    }

    /// A place in a trail that a pump has yet to read.
    pub fn unread(position: TrailPosition) -> Self {
        Self::in_trail(TrailPoint { position, ..TrailPoint::default() }, Csn::Serial(0))
    }

    /// For a pump's points alone.
    pub fn trail_point(&self) -> TrailPoint {
        let (trail, position) = self.position.trail_place().unwrap_or_default();
        TrailPoint { trail, position, time: self.known_time() }
    }

    /// `None` for a pump that has not read a transaction yet.
    pub fn known_time(&self) -> Option<Timestamp> {
        Some(self.time).filter(|time| *time != Self::NO_TIME)
    }
}

impl SourcePosition {
    /// The trail and the place in it. `None` if no pump has made this position.
    #[inline]
    pub fn trail_place(&self) -> Option<(Option<Identity>, TrailPosition)> {
        let (identity, rest) = self.anchor.split_first_chunk()?;
        let (seqno, rba) = rest.split_first_chunk()?;
        let seqno = u64::from(u32::from_le_bytes(*seqno)).try_into().ok()?;
        let rba = Rba(u64::from_le_bytes(rba.try_into().ok()?));
        let identity = Some(Identity(u64::from_le_bytes(*identity))).filter(|it| it.0 != 0);

        Some((identity, TrailPosition { seqno, rba }))
    }
}

/// The database that an Extract was added for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registration {
    /// The name under which the source keeps its log for the group, such as that of a slot.
    pub name: String,
    /// Differs when another database answers at the same address.
    pub source_id: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExtractProgress {
    pub source: ExtractSource,
    /// Where the latest run began.
    pub startup: SourcePoint,
    /// Everything before this is in the trails.
    pub read: SourcePoint,
    /// An operator has moved `read`, so it wins over what the ends of the trails say.
    pub repositioned: bool,
    /// How often an operator has moved it, or told it to skip, so that its trails may lack changes.
    pub jumps: u32,
    pub skip: Option<Skip>,
    pub trails: Vec<OutputTrail>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExtractSource {
    Log(SourceLog),
    /// The group is a pump.
    Trail(TrailName),
    /// The group is a SOURCEISTABLE task.
    Tables(TableLoad),
}

/// The database's log that a primary Extract reads.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SourceLog {
    pub registration: Registration,
    /// See `SourceDef::lineage`.
    pub lineage: Identity,
    /// The oldest place in the log that the source must keep, for transactions that are open.
    pub recovery: Csn,
    /// What the source last said about the log that it keeps for this group.
    pub retention: Option<Retention>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrailKind {
    Local,
    Remote,
}

impl TrailKind {
    /// Whether two names mean one trail. Another host's links cannot be followed from here.
    pub fn is_same_trail(self, left: &TrailName, right: &TrailName) -> bool {
        let from_home = |name: &TrailName| Path::new(".").join(name.as_str());

        match self {
            Self::Local => left.is_same_trail(right),
            Self::Remote => from_home(left) == from_home(right),
        }
    }
}

impl fmt::Display for TrailKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Local => "EXTTRAIL",
            Self::Remote => "RMTTRAIL",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutputTrail {
    pub kind: TrailKind,
    pub name: TrailName,
    /// Tells a remote host this writer from any other that has the same name.
    pub writer: Identity,
    pub megabytes: u32,
    pub first_seqno: Seqno,
    /// The write checkpoint. `None` until the group first starts.
    pub written: Option<TrailMark>,
    pub written_at: Timestamp,
    /// The last transaction in the trail. Nothing up to it is written again.
    pub last: Option<LastCommit>,
    /// ETROLLOVER: the next run begins a new file.
    pub roll_over: bool,
}

/// The log that a source keeps for one Extract.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    /// What the engine calls the thing that keeps it, such as `Replication Slot`.
    pub holder: String,
    /// The server process that is reading it, if the engine has such.
    pub reader_pid: Option<u32>,
    pub oldest: Csn,
    /// Capture cannot begin before this.
    pub acknowledged: Csn,
    pub newest: Csn,
    pub bytes: u64,
    /// How much more may pile up before the source gives up on the group, if it ever does.
    pub bytes_left: Option<u64>,
    /// The age at which the source drops its log, whether the group has read it or not.
    pub expires_after: Option<Duration>,
}

impl Retention {
    /// For a group that has read up to `read`, of source time `time`, once half of that age is gone.
    pub fn expiry_warning(&self, read: Csn, time: Timestamp) -> Option<String> {
        let is_near =
            |age: &Duration| read < self.newest && Timestamp::now().since(time) > *age / 2;
        let expiry = Timestamp(time.0 + self.expires_after.filter(is_near)?.as_micros() as i64);

        Some(format!(
            "The source may purge the log that this Extract has yet to read from about {} on. Let \
             the group catch up, or make the source keep its log for longer.",
            // To the hour, so that a group that is working through it is not warned at every look.
            expiry.local().format("%Y-%m-%d %H:00")
        ))
    }
}

impl ExtractProgress {
    pub fn new(registration: Registration, start: SourcePoint) -> Self {
        let (lineage, recovery) = (Identity::random(), start.position.csn);
        let log = SourceLog { registration, lineage, recovery, retention: None };
        Self::reading_from(ExtractSource::Log(log), start)
    }

    pub fn of_pump(trail: TrailName, start: TrailPosition) -> Self {
        Self::reading_from(ExtractSource::Trail(trail), SourcePoint::unread(start))
    }

    pub fn of_task(load: TableLoad) -> Self {
        Self::reading_from(
            ExtractSource::Tables(load),
            SourcePoint::unread(TrailPosition::default()),
        )
    }

    fn reading_from(source: ExtractSource, start: SourcePoint) -> Self {
        Self {
            source,
            startup: start.clone(),
            read: start,
            repositioned: false,
            jumps: 0,
            skip: None,
            trails: Vec::new(),
        }
    }

    /// `None` for a pump or a task.
    pub fn log(&self) -> Option<&SourceLog> {
        match &self.source {
            ExtractSource::Log(log) => Some(log),
            ExtractSource::Trail(_) | ExtractSource::Tables(_) => None,
        }
    }

    /// The trail that a pump reads. `None` for a primary Extract.
    pub fn source_trail(&self) -> Option<&TrailName> {
        match &self.source {
            ExtractSource::Log(_) | ExtractSource::Tables(_) => None,
            ExtractSource::Trail(trail) => Some(trail),
        }
    }

    pub fn local_trails(&self) -> impl Iterator<Item = &OutputTrail> {
        self.trails.iter().filter(|trail| trail.kind == TrailKind::Local)
    }

    pub fn reposition(&mut self, start: SourcePoint) {
        if let ExtractSource::Log(log) = &mut self.source {
            log.recovery = log.recovery.min(start.position.csn);
        }
        self.read = start;
        self.repositioned = true;
        self.jumps += 1;
        self.skip = None;
        self.trails.iter_mut().for_each(|trail| trail.last = None);
    }
}

impl Checkpoint<ExtractProgress> {
    /// The Extract or pump of this home that writes `trail`, also if it does so through Manager's port.
    pub fn writer_of<E: From<StateError> + From<FileError> + From<TrailError>>(
        home: &Home,
        trail: &TrailName,
    ) -> Result<Option<(Self, OutputTrail)>, E> {
        let identity = trail::synced_point(trail)?.map(|mark| mark.trail);
        let is_it = |output: &&OutputTrail| {
            output.is(TrailKind::Local, trail)
                || output.written.is_some_and(|mark| Some(mark.trail) == identity)
        };

        for group in home.groups()?.into_iter().filter(|group| group.kind == GroupKind::Extract) {
            if let Some(found) = Self::load(home, &group.name)?
                && let Some(output) = found.progress.trails.iter().find(is_it).cloned()
            {
                return Ok(Some((found, output)));
            }
        }
        Ok(None)
    }
}

impl OutputTrail {
    pub fn new(kind: TrailKind, name: TrailName, megabytes: u32, first_seqno: Seqno) -> Self {
        Self {
            kind,
            name,
            writer: Identity::random(),
            megabytes,
            first_seqno,
            written: None,
            written_at: Timestamp::now(),
            last: None,
            roll_over: false,
        }
    }

    pub fn is(&self, kind: TrailKind, name: &TrailName) -> bool {
        self.kind == kind && kind.is_same_trail(&self.name, name)
    }

    /// Where the group goes on writing. Its recovery needs the files from there on.
    pub fn position(&self) -> TrailPosition {
        self.written.map_or(TrailPosition::start_of(self.first_seqno), |mark| mark.position)
    }
}

impl Progress for ExtractProgress {
    const KIND: GroupKind = GroupKind::Extract;

    fn reading(&self) -> (String, Option<Timestamp>) {
        let source = match &self.source {
            ExtractSource::Log(log) => log.registration.name.clone(),
            ExtractSource::Tables(_) => "Database".to_owned(),
            ExtractSource::Trail(trail) => {
                trail.file(self.read.trail_point().position.seqno).display().to_string()
            }
        };
        (source, self.read.known_time())
    }
}
