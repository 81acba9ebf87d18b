//! A target with a Replicat's session on it, and rows that are written as text.

use std::sync::{Arc, LazyLock, OnceLock};

use ogg_connectors::{
    Action, Apply, CheckpointKey, CheckpointRow, Durability, Result, Route, RouteId, Row, RowSet,
    WriteId,
};
use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::row::{Cell, ImageBuffer, ImageSpan};
use ogg_core::schema::{DataType, TableDef};
use ogg_testkit::{Database, Mysql, MysqlDatabase, MysqlInstallation, MysqlOptions};

/// For what differs between the versions of one flavour too.
pub fn on_every_version(name: &str, test: impl Fn(MysqlDatabase)) {
    on_the_first(MysqlInstallation::all().len(), name, test);
}

pub fn on_each_flavour(name: &str, test: impl Fn(MysqlDatabase)) {
    on_the_first(flavours().len(), name, test);
}

pub fn on_mariadb(name: &str, test: impl Fn(MysqlDatabase)) {
    on_the_first(1, name, test);
}

/// MariaDB, and the first MySQL if there is one.
pub fn flavours() -> &'static [MysqlInstallation] {
    let all = MysqlInstallation::all();
    &all[..all.len().min(2)]
}

/// The tests share their servers, as MySQL takes seconds to start.
fn on_the_first(count: usize, name: &str, test: impl Fn(MysqlDatabase)) {
    static SERVERS: LazyLock<Vec<OnceLock<Mysql>>> =
        LazyLock::new(|| MysqlInstallation::all().iter().map(|_| OnceLock::new()).collect());

    for (installation, server) in MysqlInstallation::all().iter().zip(&*SERVERS).take(count) {
        let server =
            server.get_or_init(|| MysqlOptions::of(installation).setting("sql-mode", "").start());

        println!("On {}", installation.title());
        test(server.create(name));
    }
}

pub fn replicat(url: &str) -> Result<Box<dyn Apply>> {
    let key =
        CheckpointKey { table: None, group: "rep1".parse().unwrap(), key: 7, home: "/".into() };
    ogg_connectors::apply(&Login::to(url), key)
}

/// Cells have `|` between them. `~` is NULL, and `?` is absent.
pub fn image(images: &mut ImageBuffer, row: &str) -> ImageSpan {
    images.build(row.split('|').map(|cell| match cell {
        "~" => Cell::Null,
        "?" => Cell::Absent,
        value => Cell::Value(value.as_bytes()),
    }))
}

pub struct Rig {
    pub database: MysqlDatabase,
    pub apply: Box<dyn Apply>,
    routes: u32,
}

impl Rig {
    pub fn new(database: MysqlDatabase, tables: &str) -> Self {
        database.run(tables);
        let mut apply = replicat(&database.url()).unwrap();

        assert_eq!(apply.load_checkpoint().unwrap(), None);
        apply.create_checkpoint(&CheckpointRow::default()).unwrap();
        Self { database, apply, routes: 0 }
    }

    pub fn name(&self, table: &str) -> TableName {
        TableName::new(self.database.schema(), table)
    }

    /// From a table like the target, but with only its first `columns`.
    pub fn route(&mut self, table: &str, columns: usize) -> Route {
        let target = self.apply.describe(&self.name(table)).unwrap().unwrap();
        let key = target.unique_keys.first().cloned().unwrap_or_default();
        let source = TableDef {
            name: target.name.clone(),
            ancestors: Vec::new(),
            columns: target.columns[..columns].iter().map(|it| it.column.clone()).collect(),
            key: key.clone(),
            full_before: true,
            cascading_keys: Vec::new(),
        };
        self.routes += 1;

        Route {
            id: RouteId(self.routes),
            source: Arc::new(source),
            same_engine: true,
            target,
            columns: (0..columns).map(Some).collect(),
            unique: !key.is_empty(),
            matched: if key.is_empty() { (0..columns).collect() } else { key },
        }
    }

    /// From another engine's table, whose one column has this type.
    pub fn foreign_route(&mut self, table: &str, data_type: DataType) -> Route {
        let mut route = Route { same_engine: false, ..self.route(table, 1) };
        Arc::make_mut(&mut route.source).columns[0].data_type = data_type;
        route
    }

    /// Each row is `old > new`, or the one image that its action needs.
    pub fn write(&mut self, route: &Route, action: Action, rows: &[impl AsRef<str>]) -> Result<()> {
        let mut images = ImageBuffer::default();
        let spans = Vec::from_iter(rows.iter().map(AsRef::as_ref).map(|row| {
            let (old, new) = row.split_once(" > ").unwrap_or((row, row));
            (image(&mut images, old), image(&mut images, new))
        }));
        let rows =
            spans.iter().map(|&(old, new)| Row { old: images.get(old), new: images.get(new) });

        self.apply.write(WriteId(3), &RowSet { route, action, rows: &Vec::from_iter(rows) })
    }

    /// In a transaction of its own, which is rolled back if it fails.
    pub fn commit(
        &mut self,
        route: &Route,
        action: Action,
        rows: &[impl AsRef<str>],
    ) -> Result<()> {
        self.apply.begin()?;
        let outcome =
            self.write(route, action, rows).and_then(|()| self.apply.commit(Durability::Durable));
        outcome.map(drop).inspect_err(|_| _ = self.apply.rollback())
    }
}
