//! One database, reached through its server's own client.

use std::process::Command;

use super::Mysql;
use crate::command::{Conversation, END_OF_ANSWER, STATEMENT_LIMIT, execute};
use crate::database::{Database, Session};
use crate::proxy::Proxy;

#[derive(Debug, Clone)]
pub struct MysqlDatabase {
    server: Mysql,
    name: String,
}

impl MysqlDatabase {
    pub(super) fn new(server: &Mysql, name: &str) -> Self {
        Self { server: server.clone(), name: name.to_owned() }
    }

    pub fn server(&self) -> &Mysql {
        &self.server
    }

    /// `login` is `user` or `user:password`.
    pub fn url_as(&self, login: &str) -> String {
        format!("mysql://{login}@127.0.0.1:{}/{}", self.server.port(), self.name)
    }

    pub fn url_through(&self, proxy: &Proxy) -> String {
        format!("mysql://root@127.0.0.1:{}/{}", proxy.port(), self.name)
    }

    fn client(&self) -> Command {
        let mut command = self.server.installation().client();
        command.arg("--socket").arg(self.server.data_folder().join("socket"));
        command.args(["-uroot", "-NBn", "--comments", "--default-character-set=utf8mb4"]);
        command.args(["--max-allowed-packet=1G", &self.name]);
        command
    }

    fn digest_query(&self, table: &str) -> String {
        let columns = self.run(&format!("show columns from {table}"));
        let cell = |line: &str| {
            let (name, kind) = line.split_once('|').expect("a name and a type");
            // A FLOAT prints six digits unless it is widened first.
            let widened = if kind.starts_with("float") { " + 0e0" } else { "" };
            format!("ifnull(hex(concat(`{}`{widened})), '-')", name.replace('`', "``"))
        };
        let row = Vec::from_iter(columns.lines().map(cell)).join(", ");

        format!(
            "select count(*), sum(cast(conv(left(sha2(concat_ws(',', {row}), 256), 15), 16, 10)
             as unsigned)) from {table};\n"
        )
    }
}

/// The client puts tabs between cells, and spells NULL out.
fn plain(answer: &str) -> String {
    let line = |line: &str| {
        Vec::from_iter(line.split('\t').map(|cell| if cell == "NULL" { "" } else { cell }))
            .join("|")
    };
    Vec::from_iter(answer.lines().map(line)).join("\n")
}

impl Database for MysqlDatabase {
    fn url(&self) -> String {
        self.url_as("root")
    }

    fn schema(&self) -> &str {
        &self.name
    }

    fn try_run(&self, sql: &str) -> Result<String, String> {
        let outcome = execute(self.client(), sql, STATEMENT_LIMIT);
        if outcome.succeeded() { Ok(plain(&outcome.text)) } else { Err(outcome.text) }
    }

    fn session(&self) -> Box<dyn Session> {
        Box::new(MysqlSession(Conversation::with(self.client())))
    }

    fn tables(&self) -> Vec<String> {
        let names = self.run(
            "select table_name from information_schema.tables
             where table_schema = database() and table_type = 'BASE TABLE' and table_name not in (
                 select table_name from information_schema.columns
                 where table_schema = database() and column_name = 'opengg_format')
             order by 1",
        );
        names.lines().map(|name| format!("`{}`", name.replace('`', "``"))).collect()
    }

    fn digests(&self, tables: &[&str]) -> Vec<String> {
        let queries = String::from_iter(tables.iter().map(|table| self.digest_query(table)));
        self.run(&format!("set time_zone = '+00:00';\n{queries}"))
            .lines()
            .map(str::to_owned)
            .collect()
    }
}

struct MysqlSession(Conversation);

impl Session for MysqlSession {
    fn run(&mut self, sql: &str) -> String {
        let sql = sql.trim_end().trim_end_matches(';');
        self.0.send(&format!("{sql};\nselect '{END_OF_ANSWER}';\n"));
        plain(&self.0.receive())
    }
}
