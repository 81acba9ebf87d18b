//! Capture from the binlog. Each reading starts a new capture, so every test crosses restarts too.

mod cascades;
mod definitions;
mod positions;
mod statements;
mod transactions;
mod values;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ogg_connectors::{
    Admin, Capture, CaptureSetup, Chunk, Event, Result, Selection, SnapshotRequest, StartAt,
    StartPoint,
};
use ogg_core::ddl::SchemaChange;
use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::position::Csn;
use ogg_core::row::{Cell, Image, Operation, RowChange};
use ogg_core::schema::{DataType, TableDef, TableId};
use ogg_core::state_file;
use ogg_core::trail::Record;
use ogg_testkit::{Database, MysqlDatabase, PATIENCE, assert_matches};
use tempfile::TempDir;

pub struct Tap {
    pub database: MysqlDatabase,
    pub login: Login,
    pub selection: Selection,
    pub start: StartPoint,
    /// The last definition given of each table, and the CSN of each transaction.
    pub definitions: HashMap<String, Arc<TableDef>>,
    pub csns: Vec<Csn>,
    /// Each with its transaction's CSN, if they are followed.
    pub changes: Vec<(Csn, Arc<SchemaChange>)>,
    follows_ddl: bool,
    /// A reading ends as a process does that is killed.
    pub is_killed: bool,
    folder: TempDir,
}

impl Tap {
    /// Creates `tables`, and then captures the whole database.
    pub fn new(database: MysqlDatabase, tables: &str) -> Self {
        database.run(tables);
        // These tests connect hundreds of times, and have no use for as many handshakes.
        let login = Login::to(database.url() + "?ssl-mode=DISABLED");
        let start = ogg_connectors::admin(&login).unwrap().locate(database.schema(), StartAt::Now);
        let (start, folder) = (start.unwrap(), TempDir::new().unwrap());

        let (selection, definitions, csns, changes, follows_ddl, is_killed) = Default::default();
        let tap = Self {
            database,
            login,
            selection,
            start,
            definitions,
            csns,
            changes,
            follows_ddl,
            is_killed,
            folder,
        };
        tap.save_memo();
        tap.of("*")
    }

    pub fn save_memo(&self) {
        state_file::save(&self.folder.path().join("memo"), &self.start.memo).unwrap();
    }

    pub fn of(mut self, table: &str) -> Self {
        let pattern = format!("{}.{table}", self.database.schema());
        self.selection = Selection::new([&pattern.parse().unwrap()], []);
        self
    }

    pub fn following_ddl(self) -> Self {
        Self { follows_ddl: true, ..self }
    }

    pub fn is_mariadb(&self) -> bool {
        self.database.server().installation().is_mariadb()
    }

    pub fn admin(&self) -> Box<dyn Admin> {
        ogg_connectors::admin(&self.login).unwrap()
    }

    pub fn end(&self) -> Csn {
        let mut admin = self.admin();
        admin.number_after(&self.start.position);
        admin.retention("").unwrap().unwrap().newest
    }

    pub fn move_to(&mut self, at: StartAt) -> Result<()> {
        self.admin().locate(self.database.schema(), at).map(|start| self.start = start)
    }

    pub fn open(&self) -> Result<Box<dyn Capture>> {
        let setup = CaptureSetup {
            follows_ddl: self.follows_ddl,
            registration: self.start.registration.clone(),
            resume: self.start.position.clone(),
            cuts: Vec::new(),
            tables: self.selection.clone(),
            spill_folder: self.folder.path().into(),
            memo_file: self.folder.path().join("memo"),
        };
        ogg_connectors::capture(&self.login, setup)
    }

    /// A line for each transaction up to the end of the log.
    pub fn read(&mut self) -> Result<String> {
        let (end, began, mut capture) = (self.end(), Instant::now(), self.open()?);
        let (mut tables, mut changes, mut lines) = (HashMap::new(), Vec::new(), Vec::new());

        while self.start.position.csn < end {
            assert!(began.elapsed() < PATIENCE, "capture did not reach {end}");

            match capture.next(Duration::from_millis(10))? {
                Event::Record(Record::Table(id, table)) => {
                    self.definitions.insert(table.name.table.clone(), table.clone());
                    tables.insert(id, table);
                }
                Event::Record(Record::Begin(begin)) => self.csns.push(begin.csn),
                Event::Record(Record::Row(row)) => changes.push(shown(&tables[&row.table], row)),
                Event::Record(Record::Cascade(cascade)) => {
                    let names = cascade.tables.iter().map(|id| tables[id].name.table.as_str());
                    let change = shown(&tables[&cascade.change.table], cascade.change);
                    changes.push(format!("[{}] {change}", Vec::from_iter(names).join(" ")));
                }
                Event::Record(Record::Truncate(truncate)) => {
                    changes.push(format!("truncate {}", tables[&truncate.tables[0]].name.table));
                }
                Event::Record(Record::Ddl(change)) => {
                    self.changes.push((*self.csns.last().unwrap(), change))
                }
                Event::Record(Record::Commit(position)) | Event::Reached(position) => {
                    lines.extend((!changes.is_empty()).then(|| changes.join(", ")));
                    changes.clear();
                    self.start.position = position;
                }
                // The marker of a read-only server.
                Event::Record(Record::Heartbeat(beat)) if beat.is_marker() => _ = self.csns.pop(),
                Event::Record(other) => changes.push(format!("{:?}", other.kind())),
                Event::Idle
                | Event::Busy
                | Event::BacklogEnd(_)
                | Event::Replicated(_)
                | Event::Lost(_) => {}
            }
        }
        match self.is_killed {
            true => std::mem::forget(capture),
            false => capture.acknowledge(&self.start.position)?,
        }
        Ok(lines.join("\n"))
    }

    /// A table's rows in a snapshot, as `read` would show their inserts.
    pub fn loaded(&self, table: &str) -> Result<String> {
        let request = SnapshotRequest { readers: 1, positioned: false };
        let mut reader = ogg_connectors::snapshot(&self.login, request)?.readers.remove(0);
        let table = reader.describe(&TableName::new(self.database.schema(), table))?.unwrap();
        let mut lines = Vec::new();

        reader.read(&table, &Chunk::WHOLE, &mut |rows| {
            let (operation, none) = (Operation::Insert, Image::EMPTY);
            let insert = |&after| RowChange {
                table: TableId(0),
                operation,
                before: none,
                after,
                tokens: none,
            };

            lines.extend(rows.iter().map(|row| shown(&table.definition, insert(row))));
            Ok(())
        })?;
        Ok(lines.join("\n"))
    }

    #[track_caller]
    pub fn after(&mut self, sql: &str) -> String {
        self.database.run(sql);
        self.read().unwrap()
    }

    /// Capture must stop, and stop again. Then it is moved on as the message says.
    #[track_caller]
    pub fn stops_after(&mut self, sql: &str, pattern: &str) {
        self.database.run(sql);
        let [first, second] = [(); 2].map(|()| self.read().expect_err(sql));
        let message = first.to_string();

        assert!(!first.is_passing() && message == second.to_string(), "{first}\n{second}");
        assert_matches(pattern, &message);
        let [file, offset] =
            [r"LOGNUM (\d+)", r"LOGPOS (\d+)"].map(|it| assert_matches(it, &message));
        self.move_to(StartAt::Csn(format!("{file}:{offset}").parse().unwrap())).unwrap();
        // A start after a move reads the catalog anew.
        self.open().unwrap();
    }
}

/// Cells have `|` between them. `~` is NULL, `?` is absent, and bytes are in hexadecimal.
fn shown(table: &TableDef, change: RowChange<'_>) -> String {
    let row = |image: Image<'_>| {
        let cells = image.cells().zip(&table.columns).map(|(cell, column)| match cell {
            Cell::Absent => "?".to_owned(),
            Cell::Null => "~".to_owned(),
            Cell::Value(bytes) if column.data_type == DataType::Binary => hex::encode_upper(bytes),
            Cell::Value(text) => str::from_utf8(text).unwrap().to_owned(),
        });
        Vec::from_iter(cells).join("|")
    };
    let images = [change.before, change.after].into_iter().filter(|image| !image.is_empty());
    let images = Vec::from_iter(images.map(row)).join(" to ");

    format!("{} {} {images}", change.operation, table.name.table)
}
