//! SQLite files, used as an application uses them.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, Row};

use crate::database::{Database, Session};
use crate::scratch::Scratch;
use crate::wait::PATIENCE;

#[derive(Debug)]
pub struct Sqlite {
    path: PathBuf,
    _folder: Scratch,
}

impl Sqlite {
    /// An empty file, in a folder of its own.
    pub fn create(name: &str) -> Self {
        let folder = Scratch::new();
        let path = folder.path().join(format!("{name}.db"));
        File::create(&path).expect("to make a file");

        Self { path, _folder: folder }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn connect(&self) -> Connection {
        let connection = Connection::open(&self.path).expect("to open the database");
        connection.busy_timeout(PATIENCE).expect("to set a timeout");
        // The bundled library turns them on, unlike the one that applications usually have.
        connection.pragma_update(None, "foreign_keys", false).expect("to set a pragma");
        connection
    }
}

impl Database for Sqlite {
    fn url(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }

    fn schema(&self) -> &str {
        "main"
    }

    fn try_run(&self, sql: &str) -> Result<String, String> {
        answer(&self.connect(), sql).map_err(|why| why.to_string())
    }

    fn session(&self) -> Box<dyn Session> {
        Box::new(self.connect())
    }

    fn tables(&self) -> Vec<String> {
        let names = self.run(
            r#"select format('"%w"', name) from sqlite_schema
               where type = 'table' and name not glob 'sqlite_*' and name not glob '*opengg_*'
               order by name"#,
        );
        names.lines().map(str::to_owned).collect()
    }

    fn digests(&self, tables: &[&str]) -> Vec<String> {
        let connection = self.connect();
        tables.iter().map(|table| digest(&connection, table)).collect()
    }
}

impl Session for Connection {
    fn run(&mut self, sql: &str) -> String {
        answer(self, sql).unwrap_or_else(|why| panic!("{why}\nin: {sql:.500}"))
    }
}

fn digest(connection: &Connection, table: &str) -> String {
    let (mut count, mut sum) = (0_u64, 0_u128);

    each_row(connection, &format!("select * from {table}"), |row| {
        // The debug form tells the storage classes apart, and every bit of a REAL.
        let mut hasher = DefaultHasher::new();
        cells(row).for_each(|cell| format!("{cell:?}").hash(&mut hasher));
        count += 1;
        sum += u128::from(hasher.finish());
    })
    .unwrap_or_else(|why| panic!("cannot read {table}: {why}"));

    format!("{count}|{sum}")
}

fn answer(connection: &Connection, sql: &str) -> rusqlite::Result<String> {
    let mut lines = Vec::new();
    each_row(connection, sql, |row| lines.push(Vec::from_iter(cells(row).map(shown)).join("|")))?;
    Ok(lines.join("\n"))
}

fn each_row(
    connection: &Connection,
    sql: &str,
    mut visit: impl FnMut(&Row),
) -> rusqlite::Result<()> {
    let mut statements = Batch::new(connection, sql);

    while let Some(mut statement) = statements.next()? {
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            visit(row);
        }
    }
    Ok(())
}

fn cells<'a>(row: &'a Row) -> impl Iterator<Item = ValueRef<'a>> {
    (0..row.as_ref().column_count()).map(|column| row.get_ref_unwrap(column))
}

fn shown(cell: ValueRef) -> String {
    match cell {
        ValueRef::Null => String::new(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => format!("{number:?}"),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            String::from_utf8_lossy(bytes).into_owned()
        }
    }
}
