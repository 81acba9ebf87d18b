//! The home: the folder that holds one installation's parameters, trails and state, laid out as
//! GoldenGate lays it out. Every file name in it is decided here.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use crate::files::{FileError, OnFile};
use crate::names::{Group, GroupKind, GroupName};

const REPLICATION_EXTENSION: &str = "replication";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subdir {
    Parameters,
    Reports,
    Checkpoints,
    Processes,
    Sql,
    Definitions,
    Trails,
    Temporary,
    Credentials,
    Wallet,
}

impl Subdir {
    pub const ALL: [Self; 10] = [
        Self::Parameters,
        Self::Reports,
        Self::Checkpoints,
        Self::Processes,
        Self::Sql,
        Self::Definitions,
        Self::Trails,
        Self::Temporary,
        Self::Credentials,
        Self::Wallet,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Parameters => "dirprm",
            Self::Reports => "dirrpt",
            Self::Checkpoints => "dirchk",
            Self::Processes => "dirpcs",
            Self::Sql => "dirsql",
            Self::Definitions => "dirdef",
            Self::Trails => "dirdat",
            Self::Temporary => "dirtmp",
            Self::Credentials => "dircrd",
            Self::Wallet => "dirwlt",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    /// Finds the home, which is `OGG_HOME` or else the working directory, and makes it the working
    /// directory. A relative path then means the same to every program.
    pub fn enter() -> Result<Self, FileError> {
        let named = env::var_os("OGG_HOME").filter(|path| !path.is_empty());
        let home = Self::at(&named.map_or_else(|| PathBuf::from("."), PathBuf::from))?;

        env::set_current_dir(&home.0).on_file("enter the home", &home.0)?;
        Ok(home)
    }

    pub fn at(path: &Path) -> Result<Self, FileError> {
        fs::canonicalize(path).map(Self).on_file("find the home", path)
    }

    /// An absolute path.
    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn subdir(&self, subdir: Subdir) -> PathBuf {
        self.0.join(subdir.name())
    }

    pub fn globals(&self) -> PathBuf {
        self.0.join("GLOBALS")
    }

    pub fn event_log(&self) -> PathBuf {
        self.0.join("ggserr.log")
    }

    /// The commands typed at the prompt of `program`, such as `ggsci`.
    pub fn command_history(&self, program: &str) -> PathBuf {
        self.subdir(Subdir::Temporary).join(format!("{program}.history"))
    }

    pub fn credential_store(&self) -> PathBuf {
        self.subdir(Subdir::Credentials).join("credentials")
    }

    /// The certificate of Manager's port, and who may send trails to it.
    pub fn peers(&self) -> PathBuf {
        self.subdir(Subdir::Credentials).join("peers")
    }

    /// The tokens with which this home sends trails to others.
    pub fn remote_hosts(&self) -> PathBuf {
        self.subdir(Subdir::Credentials).join("rmthosts")
    }

    /// Who may use the console.
    pub fn console_users(&self) -> PathBuf {
        self.subdir(Subdir::Credentials).join("console")
    }

    /// The certificate that Manager signs for the console. Its key lies beside it.
    pub fn console_certificate(&self) -> PathBuf {
        self.subdir(Subdir::Credentials).join("console.crt")
    }

    /// The rates and lags that the console charts.
    pub fn console_history(&self) -> PathBuf {
        self.subdir(Subdir::Temporary).join("console.history")
    }

    /// The home's identity, and what it has registered in its sources.
    pub fn registry(&self) -> PathBuf {
        self.subdir(Subdir::Checkpoints).join("registry")
    }

    /// The heartbeat tables that Manager runs jobs for.
    pub fn heartbeat_jobs(&self) -> PathBuf {
        self.subdir(Subdir::Checkpoints).join("heartbeats")
    }

    /// Claimed by whoever adds, moves or removes something that other groups must agree with.
    pub fn lock_file(&self) -> PathBuf {
        self.subdir(Subdir::Processes).join("home.lock")
    }

    /// Claimed by whoever sets up, extends or deletes a replication.
    pub fn setup_lock_file(&self) -> PathBuf {
        self.subdir(Subdir::Processes).join("replicate.lock")
    }

    pub fn manager_parameters(&self) -> PathBuf {
        self.subdir(Subdir::Parameters).join("mgr.prm")
    }

    pub fn manager_report(&self) -> PathBuf {
        self.subdir(Subdir::Reports).join("MGR.rpt")
    }

    pub fn manager_process_file(&self) -> PathBuf {
        self.subdir(Subdir::Processes).join("MGR.pcm")
    }

    pub fn manager_socket(&self) -> PathBuf {
        self.subdir(Subdir::Processes).join("MGR.sock")
    }

    /// Manager's standard error, when GGSCI has started it.
    pub fn manager_output(&self) -> PathBuf {
        self.subdir(Subdir::Processes).join("MGR.out")
    }

    pub fn parameters(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Parameters).join(format!("{}.prm", group.lower()))
    }

    pub fn report(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Reports).join(format!("{group}.rpt"))
    }

    pub fn discards(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Reports).join(format!("{group}.dsc"))
    }

    pub fn socket(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Processes).join(format!("{group}.sock"))
    }

    /// The group's standard error, when Manager has started it.
    pub fn output(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Processes).join(format!("{group}.out"))
    }

    /// While this file exists, Manager does not restart the group.
    pub fn hold_file(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Processes).join(format!("{group}.hold"))
    }

    /// Claimed by whoever holds a Replicat still.
    pub fn gate_file(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Processes).join(format!("{group}.gate"))
    }

    /// The filters and column maps of a group's last run.
    pub fn revision(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Checkpoints).join(format!("{group}.maps"))
    }

    /// The columns that an Extract last saw in the tables of which it hides some.
    pub fn masked_tables(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Checkpoints).join(format!("{group}.columns"))
    }

    /// What the last full VERIFY of a Replicat found, and where in its trail.
    pub fn verified(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Checkpoints).join(format!("{group}.verified"))
    }

    /// The rows that the last VERIFY of a Replicat found to differ.
    pub fn differences(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Reports).join(format!("{group}.dif"))
    }

    /// Describes the Extract of a Replicat whose trail comes from another home.
    pub fn source_parameters(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Parameters).join(format!("{}-source.prm", group.lower()))
    }

    /// The part of a Replicat's trail that `purpose` will read again.
    pub fn pin(&self, group: &GroupName, purpose: &str) -> PathBuf {
        self.subdir(Subdir::Checkpoints).join(format!("{group}.{purpose}.pin"))
    }

    pub fn checkpoint(&self, group: &Group) -> PathBuf {
        let extension = checkpoint_extension(group.kind);
        self.subdir(Subdir::Checkpoints).join(format!("{}.{extension}", group.name))
    }

    /// What an Extract remembers of its source's tables. It is too large for the checkpoint.
    pub fn memo(&self, group: &GroupName) -> PathBuf {
        self.subdir(Subdir::Checkpoints).join(format!("{group}.memo"))
    }

    pub fn process_file(&self, group: &Group) -> PathBuf {
        let extension = match group.kind {
            GroupKind::Extract => "pce",
            GroupKind::Replicat => "pcr",
        };
        self.subdir(Subdir::Processes).join(format!("{}.{extension}", group.name))
    }

    /// Those of every purpose.
    pub fn pins_of(&self, group: &GroupName) -> Result<Vec<PathBuf>, FileError> {
        self.named_by_checkpoints(|file_name| {
            let (owner, purpose) = file_name.strip_suffix(".pin")?.split_once('.')?;
            (owner == group.as_str()).then(|| self.pin(group, purpose))
        })
    }

    /// What REPLICATE has made around this Replicat.
    pub fn replication(&self, replicat: &GroupName) -> PathBuf {
        self.subdir(Subdir::Checkpoints).join(format!("{replicat}.{REPLICATION_EXTENSION}"))
    }

    /// The Replicat's latest load or VERIFY: what was asked, and how it ended.
    pub fn job(&self, replicat: &GroupName) -> PathBuf {
        self.subdir(Subdir::Checkpoints).join(format!("{replicat}.job"))
    }

    /// The chunks of a load that is under way, and the snapshot that they were copied at.
    pub fn load_plan(&self, replicat: &GroupName) -> PathBuf {
        self.subdir(Subdir::Checkpoints).join(format!("{replicat}.load"))
    }

    /// The tables that a Replicat has seen come and go.
    pub fn table_turnover(&self, replicat: &GroupName) -> PathBuf {
        self.subdir(Subdir::Checkpoints).join(format!("{replicat}.tables"))
    }

    pub fn job_process_file(&self, replicat: &GroupName) -> PathBuf {
        self.subdir(Subdir::Processes).join(format!("{replicat}-job.pcj"))
    }

    pub fn job_socket(&self, replicat: &GroupName) -> PathBuf {
        self.subdir(Subdir::Processes).join(format!("{replicat}-job.sock"))
    }

    pub fn job_output(&self, replicat: &GroupName) -> PathBuf {
        self.subdir(Subdir::Processes).join(format!("{replicat}-job.out"))
    }

    pub fn job_report(&self, replicat: &GroupName) -> PathBuf {
        self.subdir(Subdir::Reports).join(format!("{replicat}-job.rpt"))
    }

    /// The Replicat of each replication.
    pub fn replications(&self) -> Result<Vec<GroupName>, FileError> {
        self.named_by_checkpoints(|file_name| {
            file_name.strip_suffix(REPLICATION_EXTENSION)?.strip_suffix('.')?.parse().ok()
        })
    }

    /// One name is one group, whatever the kind, as they share their parameter and report files.
    pub fn group_named(&self, name: &GroupName) -> Option<Group> {
        let groups = GroupKind::ALL.map(|kind| Group { kind, name: name.clone() });
        groups.into_iter().find(|group| self.checkpoint(group).exists())
    }

    /// Every group that has a checkpoint file: Extracts before Replicats, each by name.
    pub fn groups(&self) -> Result<Vec<Group>, FileError> {
        self.named_by_checkpoints(group_of_checkpoint)
    }

    fn named_by_checkpoints<T: Ord>(
        &self,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<T>, FileError> {
        let folder = self.subdir(Subdir::Checkpoints);
        let entries = crate::files::if_present(fs::read_dir(&folder).on_file("list", &folder))?;
        let mut named = Vec::new();

        for entry in entries.into_iter().flatten() {
            let file_name = entry.on_file("list", &folder)?.file_name();
            named.extend(file_name.to_str().and_then(&read));
        }
        named.sort();
        Ok(named)
    }
}

fn checkpoint_extension(kind: GroupKind) -> &'static str {
    match kind {
        GroupKind::Extract => "cpe",
        GroupKind::Replicat => "cpr",
    }
}

fn group_of_checkpoint(file_name: &str) -> Option<Group> {
    let (stem, extension) = file_name.split_once('.')?;
    let kind = GroupKind::ALL.into_iter().find(|&kind| checkpoint_extension(kind) == extension)?;
    let name = stem.parse::<GroupName>().ok().filter(|name| name.as_str() == stem)?;

    Some(Group { kind, name })
}
