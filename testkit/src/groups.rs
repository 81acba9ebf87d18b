//! The usual Extract and Replicat. A test changes the fields that it is about:
//! `ExtractGroup { name: "ext2", trail: "eb", ..ExtractGroup::of(&source) }.add(&home)`.

use crate::database::Database;
use crate::home::Home;

#[derive(Debug, Clone)]
pub struct ExtractGroup {
    pub name: &'static str,
    /// What follows SOURCEDB.
    pub login: String,
    /// A name in `dirdat`.
    pub trail: &'static str,
    pub megabytes: Option<u32>,
    /// A name or a wildcard, for ADD TRANDATA and TABLE.
    pub tables: String,
}

impl ExtractGroup {
    /// EXT1, which writes every table of the schema to the trail `ea`.
    pub fn of(source: &dyn Database) -> Self {
        let tables = format!("{}.*", source.schema());
        Self { name: "ext1", login: source.url(), trail: "ea", megabytes: None, tables }
    }

    /// Writes the parameter file and adds the group. Capture begins now; the group is not started.
    #[track_caller]
    pub fn add(&self, home: &Home) {
        let Self { name, login, trail, megabytes, tables } = self;
        let size = megabytes.map(|size| format!(", MEGABYTES {size}")).unwrap_or_default();

        home.params(
            name,
            &format!(
                "EXTRACT {name}\nSOURCEDB {login}\nEXTTRAIL ./dirdat/{trail}\nTABLE {tables};"
            ),
        );
        home.ggsci(&format!(
            "DBLOGIN SOURCEDB {login}
             ADD TRANDATA {tables}
             REGISTER EXTRACT {name}
             ADD EXTRACT {name}, TRANLOG, BEGIN NOW
             ADD EXTTRAIL ./dirdat/{trail}, EXTRACT {name}{size}"
        ));
    }
}

#[derive(Debug, Clone)]
pub struct ReplicatGroup {
    pub name: &'static str,
    /// What follows TARGETDB.
    pub login: String,
    /// A name in `dirdat`.
    pub trail: &'static str,
    pub checkpoint_table: String,
    /// The parameters after TARGETDB.
    pub maps: String,
}

impl ReplicatGroup {
    /// REP1, which applies the trail `ea`, truncates too, to tables of the same names.
    pub fn of(source: &dyn Database, target: &dyn Database) -> Self {
        let (from, to) = (source.schema(), target.schema());

        Self {
            name: "rep1",
            login: target.url(),
            trail: "ea",
            checkpoint_table: format!("{to}.ggchkpt"),
            maps: format!("GETTRUNCATES\nMAP {from}.*, TARGET {to}.*;"),
        }
    }

    /// Writes the parameter file, and adds the checkpoint table and the group. It is not started.
    #[track_caller]
    pub fn add(&self, home: &Home) {
        let Self { name, login, trail, checkpoint_table, maps } = self;

        home.params(name, &format!("REPLICAT {name}\nTARGETDB {login}\n{maps}"));
        home.ggsci(&format!(
            "DBLOGIN SOURCEDB {login}
             ADD CHECKPOINTTABLE {checkpoint_table}
             ADD REPLICAT {name}, EXTTRAIL ./dirdat/{trail}, CHECKPOINTTABLE {checkpoint_table}"
        ));
    }
}
