//! Why a command fails. Each text names the object, the cause and the remedy.

use std::path::PathBuf;

use ogg_core::checkpoint::TRAIL_MEGABYTES_MAX;
use ogg_core::control::ControlError;
use ogg_core::credentials::LoginError;
use ogg_core::files::FileError;
use ogg_core::names::{BadGroupName, Group, GroupName, TableName};
use ogg_core::pattern::TablePattern;
use ogg_core::position::{Seqno, TrailPosition};
use ogg_core::remote::{PeerName, RemoteHost};
use ogg_core::state_file::StateError;
use ogg_core::time::Timestamp;
use ogg_core::trail::{TrailError, TrailName};
use ogg_load::ReplicationName;

use crate::{Groups, OutOfRange};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "It has no task {0} for RMTTASK. Run ADD REPLICAT {0}, SPECIALRUN there, with no EXTFILE."
    )]
    NoRemoteTask(GroupName),
    #[error("{group} there has not applied the load. {cause}")]
    TaskFailed { group: Group, cause: String },

    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Control(#[from] ControlError),
    #[error(transparent)]
    Login(#[from] LoginError),
    #[error(transparent)]
    Wallet(#[from] crate::commands::wallet::WalletError),
    #[error(transparent)]
    Database(#[from] ogg_connectors::Error),
    #[error(transparent)]
    Parameters(#[from] ogg_params::ParamError),
    #[error("{} holds no file to check. Name a home, or its dirprm.", .0.display())]
    NothingToCheck(PathBuf),
    #[error("{0}")]
    UnknownParameter(String),
    #[error(transparent)]
    Trail(#[from] TrailError),
    #[error(transparent)]
    GroupName(#[from] BadGroupName),
    #[error(transparent)]
    Load(#[from] ogg_load::Error),

    #[error("Cancelled. A step that was under way may still finish: check with INFO.")]
    Cancelled,
    #[error("OpenGG has a bug, and gave up on this command. Please report it.")]
    Bug,
    #[error("{} is not a home yet. Run CREATE SUBDIRS, or set OGG_HOME to the home.", .0.display())]
    NotAHome(PathBuf),
    #[error(
        "Another command has been holding {} for too long. Try again when it is done.",
        .0.display()
    )]
    Busy(PathBuf),

    #[error("Manager is not running. Start it with START MANAGER.")]
    ManagerDown,
    #[error("Manager is already running in this home. Stop it first with STOP MANAGER.")]
    ManagerRunning,
    #[error("Manager did not start: {0}")]
    ManagerFailed(String),
    #[error(
        "Manager (process {0}) does not respond. See dirrpt/MGR.rpt; killing it harms no group."
    )]
    ManagerStuck(u32),
    #[error("Manager is shutting down. Start it again with START MANAGER.")]
    ManagerClosing,
    #[error("Manager cannot purge: {0}")]
    PurgeFailed(String),

    #[error("{0} does not exist. INFO ALL lists the groups.")]
    NoSuchGroup(Groups),
    #[error("{0} already exists. Choose another name, or DELETE {0} first.")]
    GroupExists(Group),
    #[error("{0} is running. STOP {0} first.")]
    Running(Group),
    #[error("{0} is not currently running. Start it with START {0}.")]
    NotRunning(Group),
    #[error("{group} did not start: {cause}")]
    StartFailed { group: Group, cause: String },
    #[error("{0} is still starting, and goes on trying. See VIEW REPORT {name}.", name = .0.name)]
    StillStarting(Group),
    #[error(
        "{0} was asked to stop, and has not yet. Wait, or use SEND {0}, FORCESTOP or KILL {0}."
    )]
    StillRunning(Group),
    #[error("{group} abended while it was stopping: {cause}")]
    AbendedWhileStopping { group: Group, cause: String },
    #[error(
        "Cannot kill {group}: {cause}. Run GGSCI as the user, and in the container, that runs it."
    )]
    CannotKill { group: Group, cause: std::io::Error },
    #[error(
        "{0} gave a reply that does not fit the request. Restart it, so that it is of this release."
    )]
    OddReply(Group),
    #[error("{option} does not apply to {group}. {remedy}")]
    WrongKind { option: &'static str, group: Group, remedy: &'static str },
    #[error("{option} applies to one group, and {groups} is a wildcard. Name the group.")]
    NeedsOneGroup { option: &'static str, groups: Groups },
    #[error("ALTER was given nothing to change. HELP ALTER lists the options.")]
    NothingToAlter,
    #[error(
        "NODBCHECKPOINT cannot be honoured: only a position that commits with the rows keeps a \
         crash from applying them twice. Leave it out, and Replicat creates a checkpoint table \
         itself."
    )]
    NoDbCheckpoint,

    /// In the words of the command that a larger one is made of.
    #[error("{0}")]
    Step(String),
    #[error("{cause} What is loaded is kept: once this is mended, REPLICATE {name} goes on.")]
    LoadFailed { name: ReplicationName, cause: String },
    #[error(
        "{cause} Once this is mended, the same command goes on. DELETE REPLICATION {name} removes \
         what is set up so far."
    )]
    SetUpFailed { name: ReplicationName, cause: String },
    #[error(
        "Replication {0} exists, with other addresses or tables. REPLICATE {0} alone goes on with \
         it, ALTER REPLICATION adds tables, and DELETE REPLICATION {0} removes it."
    )]
    ReplicationExists(ReplicationName),
    #[error("Replication {0} is not set up yet. Give its whole REPLICATE command again.")]
    HalfSetUp(ReplicationName),
    #[error(
        "Replication {name} cannot run both ways. {causes} Then give REPLICATE {name}, BIDIRECTIONAL."
    )]
    OneWayOnly { name: ReplicationName, causes: String },
    #[error("Replication {0} is partly deleted. Give DELETE REPLICATION {0} again.")]
    HalfDeleted(ReplicationName),
    #[error("The first load of {0} is not done. REPLICATE {0} follows or resumes it.")]
    FirstLoadUnfinished(ReplicationName),
    #[error(
        "The Extract of replication {name} also feeds {reader}. Stop and DELETE {reader} first."
    )]
    FeedsAnother { name: ReplicationName, reader: Group },
    #[error("Another command changed the home during the check. Give this one again.")]
    Overtaken,
    #[error("The home has no {0} name left. Use another home.")]
    NoNameLeft(&'static str),
    #[error(
        "REPLICAT {0} belongs to no replication, so there is nowhere to keep WORKERS or MAXRATE. Leave them out."
    )]
    LimitsNeedReplication(GroupName),
    #[error(
        "{name} replicates no table that matches {pattern}. ALTER REPLICATION {name}, ADD TABLE adds one."
    )]
    NotReplicated { name: ReplicationName, pattern: Box<TablePattern> },
    #[error(
        "Replication {name} is kept, as its source cannot be cleared and may hold on to its log. \
         {cause} If the source is gone for good, use DELETE REPLICATION {name}, ABANDON."
    )]
    SourceNotCleared { name: ReplicationName, cause: String },
    #[error("There is no replication or Replicat called {0}. INFO REPLICATION lists them.")]
    NoSuchReplication(String),
    #[error(
        "REPLICAT {group} is busy with its {task}. Wait for that, or end it with STOP JOB {group}."
    )]
    JobBusy { group: GroupName, task: &'static str },
    #[error("{0}")]
    JobFailed(String),
    #[error("The {task} of REPLICAT {group} was {how}. Give the same command again to go on.")]
    JobEnded { group: GroupName, task: &'static str, how: &'static str },
    #[error(
        "The job of REPLICAT {0} does not respond. See dirrpt/{0}-job.rpt; killing it does no harm."
    )]
    JobStuck(GroupName),

    #[error("This command needs a database. Log in first with DBLOGIN.")]
    NotLoggedIn,
    #[error(
        "The source of EXTRACT {0} is not known. Log in to it with DBLOGIN, or give SOURCEDB with \
         EDIT PARAMS {0}."
    )]
    SourceUnknown(GroupName),
    #[error(
        "This is not the database that EXTRACT {0} was added for, so its positions mean nothing \
         here. Correct the login, or begin afresh with ALTER EXTRACT {0}, BEGIN NOW."
    )]
    AnotherSource(GroupName),
    #[error(
        "EXTRACT {0} is not registered with this database, but with the SOURCEDB of its parameter \
         file, which still keeps its log. Log in there with DBLOGIN, and try again."
    )]
    RegisteredElsewhere(GroupName),
    #[error(
        "The source does not keep its log for EXTRACT {group} from as early as {asked}. Use \
         BEGIN {earliest} or later, or BEGIN NOW, and load the target again for what came before."
    )]
    TimeLetGo { group: GroupName, asked: Timestamp, earliest: Timestamp },
    #[error(
        "Transactions from {asked} on may have been in files of trail {trail} that are gone: its \
         oldest, number {oldest}, was begun at {created}. Restore the files, give a later time, or \
         use EXTSEQNO {oldest}."
    )]
    TimePurged { trail: TrailName, asked: Timestamp, oldest: Seqno, created: Timestamp },
    #[error(
        "Trail {trail} no longer has file number {asked}. Restore it, or use EXTSEQNO {oldest}, \
         its oldest."
    )]
    FilePurged { trail: TrailName, asked: Seqno, oldest: Seqno },
    #[error(
        "No record of trail {trail} starts at {position}. Find one with Logdump, or use EXTRBA 0."
    )]
    NotARecord { trail: TrailName, position: TrailPosition },
    #[error(
        "Trail {trail} ends in file number {newest}, so a group that began in number {asked} would \
         pass over changes that are yet to be written. Give a file that exists, or BEGIN NOW."
    )]
    PastTheEnd { trail: TrailName, asked: Seqno, newest: Seqno },
    #[error(
        "In trail {trail}, {position} is inside a transaction, all of which would be passed over. \
         Find the RBA of a Begin record with Logdump."
    )]
    InsideTransaction { trail: TrailName, position: TrailPosition },

    #[error(
        "No table in database {database} matches {pattern}. LIST TABLES *.* shows those that \
         there are."
    )]
    NoSuchTable { pattern: Box<TablePattern>, database: String },
    #[error("Table {table} cannot be captured, because {cause}.")]
    CannotCapture { table: TableName, cause: String },
    #[error("NOKEY needs the columns that take the key's place. Add COLS (column, ...).")]
    NoKeyWithoutColumns,
    #[error("A checkpoint table is one table, and {0} is a wildcard. Write schema.table.")]
    WildCheckpointTable(Box<TablePattern>),
    #[error("{table} is not in database {database}. Log in to the database that it names.")]
    OtherDatabase { table: Box<TablePattern>, database: String },
    #[error(
        "Checkpoint table {table} holds the position of REPLICAT {group}. DELETE REPLICAT {group} \
         first."
    )]
    CheckpointTableInUse { table: TableName, group: GroupName },
    #[error(
        "Checkpoint table {table} holds the position of REPLICAT {group} of the home {home}. If \
         that group is gone, use DELETE CHECKPOINTTABLE {table} !"
    )]
    CheckpointTableShared { table: TableName, group: GroupName, home: String },

    #[error(
        "Trail {trail} is already written by EXTRACT {writer}, and a trail has one writer. Choose \
         another name."
    )]
    TrailTaken { trail: TrailName, writer: GroupName },
    #[error(
        "Trail {trail} is sent by peer {peer}, and a trail has one writer. Choose another name."
    )]
    TrailReceived { trail: TrailName, peer: PeerName },
    #[error("A pump cannot write trail {0}, which is the one that it reads. Choose another name.")]
    PumpLoop(TrailName),
    #[error("Peer {0} already exists. For a new token, run DELETE PEER {0} and add it again.")]
    PeerExists(PeerName),
    #[error("There is no peer {0}. INFO PEER lists the peers.")]
    NoSuchPeer(PeerName),
    #[error("There is no token for RMTHOST {0}. INFO RMTHOST lists the hosts.")]
    NoSuchHost(RemoteHost),
    #[error("{0}")]
    Port(String),
    #[error("No Extract writes trail {0}. INFO EXTTRAIL * lists the trails.")]
    NoSuchTrail(String),
    #[error("The folder of trail {0} does not exist. Create it first.")]
    NoTrailFolder(TrailName),
    #[error("MEGABYTES {0} is out of range. Use 1 to {TRAIL_MEGABYTES_MAX}.")]
    BadMegabytes(u32),
    #[error(
        "{} is there already, and differs from the trail file. Move it away, so that purge can go \
         on.",
        .0.display()
    )]
    ArchiveDiffers(PathBuf),
    #[error(
        "{} is the trail's own folder. Give the purge rule another one to archive to.",
        .0.display()
    )]
    ArchiveIsTrailFolder(PathBuf),

    #[error(
        "The changes of {seed} cannot be logged. {cause} A database that only receives beats can do with TARGETONLY."
    )]
    SeedNotLogged { seed: TableName, cause: ogg_connectors::Error },
    #[error(transparent)]
    OutOfRange(#[from] OutOfRange),
    #[error("{} exists. Choose another name, or end the command with ! to replace it.", .0.display())]
    ExportExists(PathBuf),

    #[error(
        "Manager takes its HTTPPORT from a file other than dirprm/mgr.prm. Change it there, and run this command again."
    )]
    ConsolePortElsewhere,
    #[error(
        "A console user's name has up to {0} letters, digits and _-.@, and is not owner, which is START CONSOLE's."
    )]
    BadConsoleUser(usize),
    #[error("Console user {0} exists. For a new token, run DELETE CONSOLEUSER first.")]
    ConsoleUserExists(String),
    #[error("There is no console user {0}. INFO CONSOLE lists them.")]
    NoSuchConsoleUser(String),
    #[error("{0} is not in a folder of this home's trails. Name trails such as ./dirdat/aa*.")]
    NotATrailFolder(String),
    #[error("This rule is not a line of mgr.prm by itself. Remove it with the parameter editor.")]
    PurgeTaskNotALine,
    #[error("{} exists, and is not the file of {group}. Choose another name.", path.display())]
    ForeignParameters { path: PathBuf, group: Group },

    #[error("There is no credential store. Create it with ADD CREDENTIALSTORE.")]
    NoCredentialStore,
    #[error("Alias {0} already exists. Use REPLACE USER to change it.")]
    AliasExists(String),
    #[error("There is no alias {alias} in domain {domain}. INFO CREDENTIALSTORE lists them.")]
    NoSuchAlias { alias: String, domain: String },
    #[error(
        "A user id that is a URL or holds a password cannot be its own alias. Add ALIAS and a name."
    )]
    AliasNeeded,

    #[error("{name} is not a group, nor a file in {folder}. Name one of those.")]
    OutsideFolder { name: String, folder: &'static str },
    #[error("{} does not exist. {remedy}", path.display())]
    NothingToView { path: PathBuf, remedy: &'static str },
}

impl Error {
    pub fn no_such_group(group: &Group) -> Self {
        Self::NoSuchGroup(group.into())
    }
}
