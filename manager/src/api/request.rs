//! Commands as typed data. Whatever only shapes the output, such as SHOWCH, is not among them.

use std::fmt;
use std::path::PathBuf;

use ogg_core::checkpoint::TrailKind;
use ogg_core::login::{LoginSpec, Secret};
use ogg_core::names::{Group, GroupKind, GroupName};
use ogg_core::pattern::TablePattern;
use ogg_core::position::{Csn, Rba, Seqno};
use ogg_core::process::StartOptions;
use ogg_core::time::Timestamp;
use ogg_core::trail::TrailName;
use serde::{Deserialize, Serialize};

/// Each variant names its command, then the variant of `Reply` that answers it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// CREATE SUBDIRS: `Subdirs`.
    CreateSubdirs,
    /// VERSIONS: `Versions`.
    Versions,

    /// REPLICATE, RELOAD and the REPLICATION commands: `Replication`.
    Replication(super::ReplicationRequest),

    /// START MANAGER: `ManagerStarted`.
    StartManager,
    /// STOP MANAGER: `ManagerStopped`. The groups go on.
    StopManager,
    /// INFO MANAGER, STATUS MANAGER and SEND MANAGER GETPORTINFO: `Manager`.
    InfoManager,
    /// SEND MANAGER CHILDSTATUS: `Children`.
    ChildStatus,
    /// SEND MANAGER GETPURGEOLDEXTRACTS: `Purge`, with nothing removed.
    ExplainPurge,
    /// SEND MANAGER PURGEOLDEXTRACTS: `Purge`.
    Purge,

    /// The CONSOLE and CONSOLEUSER commands: `Console`.
    Console(super::ConsoleRequest),
    /// What only the console and REST ask: `Remote`.
    Remote(super::RemoteRequest),

    /// DBLOGIN: `LoggedIn`. If it succeeds, the caller keeps the login in its `Session`.
    DbLogin(LoginSpec),
    /// LIST TABLES, and completion: `Tables`.
    ListTables(TablePattern),
    /// ADD TRANDATA and ADD SCHEMATRANDATA: `TrandataAdded`.
    AddTrandata(AddTrandata),
    /// INFO TRANDATA, and INFO SCHEMATRANDATA as `schema.*`: `Trandata`.
    InfoTrandata(TablePattern),
    /// DELETE TRANDATA, and DELETE SCHEMATRANDATA as `schema.*`: `TrandataDeleted`.
    DeleteTrandata(TablePattern),
    /// REGISTER EXTRACT: `Registered`.
    Register(GroupName),
    /// UNREGISTER EXTRACT: `Unregistered`.
    Unregister(GroupName),

    /// ADD EXTRACT: `GroupAdded`.
    AddExtract(AddExtract),
    /// ADD EXTRACT with EXTTRAILSOURCE: `GroupAdded`.
    AddPump(AddPump),
    AddTask(AddTask),
    ShowTasks(ShowTasks),
    /// ADD REPLICAT: `GroupAdded`.
    AddReplicat(AddReplicat),
    /// ALTER: `Altered`.
    Alter(Alter),
    /// DELETE: `Deleted`.
    Delete(Groups),
    /// CLEANUP, which keeps the newest `save` runs of the history: `CleanedUp`.
    Cleanup {
        groups: Groups,
        save: Option<usize>,
    },

    /// START, which waits for the outcome: `Started`.
    Start {
        groups: Groups,
        options: StartOptions,
    },
    /// STOP and SEND STOP, which wait for the end: `Stopped`. `force` is `!` or SEND FORCESTOP.
    Stop {
        groups: Groups,
        force: bool,
    },
    /// KILL: `Killed`.
    Kill(Groups),

    /// INFO ALL: `Overview`.
    InfoAll,
    /// STATUS: `Statuses`.
    Status(Groups),
    /// INFO, with all that SHOWCH shows: `Info`. DETAIL also reads a Replicat's checkpoint row.
    Info {
        groups: Groups,
        detail: bool,
    },
    /// SEND STATUS: `Live`.
    LiveStatus(Groups),
    /// SEND EXTRACT SHOWTRANS: `OpenTransactions`.
    OpenTransactions(Groups),
    /// LAG and SEND GETLAG: `Lag`.
    Lag(Groups),
    /// SEND LOGEND: `Lag`, without heartbeats.
    LogEnd(Groups),
    /// STATS: `Stats`. `tables` is that of TABLE or TOTALSONLY, and matches source or target.
    Stats {
        groups: Groups,
        tables: Option<TablePattern>,
        reset: bool,
    },
    /// SEND REPORT: `Sent`.
    Report(Groups),
    /// SEND RESUME: `Sent`.
    Resume(Groups),
    /// SEND EXTRACT ROLLOVER: `Sent`.
    Rollover(Groups),
    /// SEND REPLICAT HANDLECOLLISIONS and its opposite: `Sent`.
    Collisions {
        groups: Groups,
        handle: bool,
        tables: Option<TablePattern>,
    },

    /// ADD EXTTRAIL and RMTTRAIL, as are the next three: `TrailAdded`.
    AddTrail {
        kind: TrailKind,
        trail: TrailName,
        extract: GroupName,
        megabytes: Option<u32>,
        seqno: Option<Seqno>,
    },
    /// ALTER EXTTRAIL: `TrailAltered`.
    AlterTrail {
        kind: TrailKind,
        trail: TrailName,
        extract: Option<GroupName>,
        megabytes: u32,
    },
    /// DELETE EXTTRAIL, which leaves the files: `TrailsDeleted`. The name may hold wildcards.
    DeleteTrails {
        kind: TrailKind,
        pattern: String,
        extract: Option<GroupName>,
    },
    /// INFO EXTTRAIL, which shows both kinds: `Trails`. The name may hold wildcards.
    InfoTrails(String),

    /// The PEER and RMTHOST commands: `Trust`.
    Trust(crate::TrustRequest),

    /// ADD, INFO, DELETE and CLEANUP CHECKPOINTTABLE: `CheckpointTable`. Without a name it is the
    /// table of GLOBALS, or else the database's default.
    CheckpointTable {
        action: CheckpointTableAction,
        table: Option<TablePattern>,
    },

    /// The HEARTBEATTABLE commands, and LAG ... HISTORY: `Heartbeat`.
    Heartbeat(super::HeartbeatRequest),

    /// VERIFY: `Verified`. WAIT: `Waited`. CUTOVER: `CutOver`.
    Verify(super::VerifyRequest),

    /// ADD CREDENTIALSTORE: `CredentialStoreCreated`.
    AddCredentialStore,
    /// ALTER CREDENTIALSTORE: `CredentialStoreAltered`.
    AlterCredentialStore(AlterCredential),
    /// INFO CREDENTIALSTORE: `Credentials`.
    InfoCredentialStore {
        domain: Option<String>,
    },
    /// DELETE CREDENTIALSTORE: `CredentialStoreDeleted`.
    DeleteCredentialStore,

    /// The WALLET and MASTERKEY commands: `Wallet`.
    Wallet(super::WalletRequest),

    /// VIEW PARAMS: `Text`. The name is as typed: a group, `MGR`, `GLOBALS`, or a file in `dirprm`.
    ViewParameters(String),
    /// Of a group, a file or a folder. Obey scripts come back unchecked, for the shell to parse.
    CheckParameters {
        name: String,
        depth: ogg_params::Depth,
    },
    ExplainParameter(String),
    /// The file that EDIT PARAMS is to open, which need not exist: `Path`. Named as for VIEW.
    FindParameters(String),
    /// VIEW REPORT: `Text`. The name is as typed: a group or `MGR`, with a digit for an aged
    /// report, or a file in `dirrpt`.
    ViewReport(String),
    /// VIEW GGSEVT: `Text`.
    ViewEventLog,
}

/// The groups that a command is for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Groups {
    /// `None` for ER, or when the word is left out.
    pub kind: Option<GroupKind>,
    /// A name in any letter case, which may hold `*` and `?`.
    pub pattern: String,
}

impl From<&Group> for Groups {
    fn from(group: &Group) -> Self {
        Self { kind: Some(group.kind), pattern: group.name.to_string() }
    }
}

impl fmt::Display for Groups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pattern = self.pattern.to_ascii_uppercase();

        match self.kind {
            Some(kind) => write!(f, "{kind} {pattern}"),
            None => write!(f, "Group {pattern}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AddTrandata {
    /// `schema.*` for SCHEMATRANDATA.
    pub tables: TablePattern,
    /// It was typed as SCHEMATRANDATA.
    pub whole_schema: bool,
    /// ALLCOLS
    pub all_columns: bool,
    /// `COLS (...)`, each as typed.
    pub columns: Vec<String>,
    /// NOKEY
    pub no_key: bool,
}

/// Where a group is to read from. A kind of position that does not fit the group is refused.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Begin {
    /// BEGIN NOW and EOF.
    Now,
    /// BEGIN with a date and time.
    Time(Timestamp),
    /// LSN, CSN, or LOGNUM and LOGPOS.
    Csn(Csn),
    /// GTIDSET
    AfterGtids(String),
    /// EXTSEQNO and EXTRBA. Without the first the file stays; without the second the RBA is 0.
    Trail { seqno: Option<Seqno>, rba: Option<Rba> },
}

/// The options that ADD and ALTER take for any group. `None` leaves one as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupSettings {
    /// DESC
    pub description: Option<String>,
    /// PARAMS
    pub parameter_file: Option<PathBuf>,
    /// REPORT
    pub report_file: Option<PathBuf>,
}

/// An Extract that reads a database's log: TRANLOG or VAM.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AddExtract {
    pub group: GroupName,
    pub begin: Begin,
    pub settings: GroupSettings,
}

/// An Extract with SOURCEISTABLE, or a Replicat with SPECIALRUN, which alone has the two options.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AddTask {
    pub group: ogg_core::names::Group,
    pub file: Option<TrailName>,
    pub checkpoint_table: Option<TablePattern>,
    pub settings: GroupSettings,
}

/// INFO or STATUS with TASKS, or with ALLPROCESSES.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShowTasks {
    pub groups: Groups,
    pub with_others: bool,
    /// `None` for STATUS.
    pub detail: Option<bool>,
}

/// An Extract that reads a trail.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AddPump {
    pub group: GroupName,
    pub trail: TrailName,
    /// `None` for the start of the trail.
    pub begin: Option<Begin>,
    pub settings: GroupSettings,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AddReplicat {
    pub group: GroupName,
    pub trail: TrailName,
    /// `None` for sequence 0, RBA 0.
    pub begin: Option<Begin>,
    pub checkpoint: CheckpointChoice,
    pub settings: GroupSettings,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckpointChoice {
    /// The table of GLOBALS, or else one that Replicat creates.
    #[default]
    Default,
    /// CHECKPOINTTABLE
    Table(TablePattern),
    /// NODBCHECKPOINT, which is refused with the reason.
    FileOnly,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alter {
    pub groups: Groups,
    pub begin: Option<Begin>,
    /// ETROLLOVER or ROLLOVER, for an Extract.
    pub roll_over: bool,
    /// EXTTRAIL, for a Replicat.
    pub trail: Option<TrailName>,
    /// EXTTRAILSOURCE, for a pump.
    pub source_trail: Option<TrailName>,
    pub settings: GroupSettings,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckpointTableAction {
    Add,
    Info,
    /// Refused while a Replicat of this home has a row in it. `force` is `!`, without which the
    /// rows of other homes are a reason too.
    Delete {
        force: bool,
    },
    /// Removes the rows of this home's deleted Replicats.
    Cleanup,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlterCredential {
    pub change: CredentialChange,
    /// What follows USER: `user`, `user@database` or a URL.
    pub userid: Secret,
    /// `None` for the user id itself.
    pub alias: Option<String>,
    pub domain: Option<String>,
}

/// The caller asks for a password that was left out. An empty one stands for none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CredentialChange {
    Add { password: Secret },
    Replace { password: Secret },
    Delete,
}
