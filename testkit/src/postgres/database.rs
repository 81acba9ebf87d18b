//! One database, reached through its server's own `psql`.

use std::process::Command;

use super::Postgres;
use crate::command::{Conversation, END_OF_ANSWER, STATEMENT_LIMIT, execute};
use crate::database::{Database, Session};
use crate::proxy::Proxy;

#[derive(Debug, Clone)]
pub struct PostgresDatabase {
    server: Postgres,
    name: String,
}

impl PostgresDatabase {
    pub(super) fn new(server: &Postgres, name: &str) -> Self {
        Self { server: server.clone(), name: name.to_owned() }
    }

    pub fn server(&self) -> &Postgres {
        &self.server
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// `login` is `user` or `user:password`.
    pub fn url_as(&self, login: &str) -> String {
        format!("postgres://{login}@127.0.0.1:{}/{}", self.server.port(), self.name)
    }

    pub fn url_through(&self, proxy: &Proxy) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{}", proxy.port(), self.name)
    }

    /// A session that can also be left waiting for a lock.
    pub fn psql(&self) -> Psql {
        Psql(Conversation::with(self.client()))
    }

    fn client(&self) -> Command {
        let seconds = STATEMENT_LIMIT.as_secs();
        let options = format!("-c client_min_messages=error -c statement_timeout={seconds}s");

        let mut command = self.server.installation().client("psql");
        command.env("PGOPTIONS", options).args(["-qAtX", "-v", "ON_ERROR_STOP=1", &self.url()]);
        command
    }
}

impl Database for PostgresDatabase {
    fn url(&self) -> String {
        self.url_as("postgres")
    }

    fn schema(&self) -> &str {
        "public"
    }

    fn try_run(&self, sql: &str) -> Result<String, String> {
        let outcome = execute(self.client(), sql, STATEMENT_LIMIT);
        let text = outcome.text.trim_end_matches('\n').to_owned();

        if outcome.succeeded() { Ok(text) } else { Err(text) }
    }

    fn session(&self) -> Box<dyn Session> {
        Box::new(self.psql())
    }

    fn tables(&self) -> Vec<String> {
        let query = "select quote_ident(tablename) from pg_tables
                     where schemaname = 'public' and tablename !~ '^opengg_'";
        self.run(&format!("{query} order by 1")).lines().map(str::to_owned).collect()
    }

    fn digests(&self, tables: &[&str]) -> Vec<String> {
        let settings = "set datestyle = iso; set intervalstyle = postgres; set time zone 0;
                        set extra_float_digits = 1; set bytea_output = hex;";
        let sums = "count(*), sum(hashtextextended(row(r.*)::text, 0)::numeric)";
        let queries =
            String::from_iter(tables.iter().map(|it| format!("select {sums} from {it} r;\n")));

        self.run(&format!("{settings}\n{queries}")).lines().map(str::to_owned).collect()
    }
}

#[derive(Debug)]
pub struct Psql(Conversation);

impl Psql {
    /// Does not wait for the statements. `receive` does.
    pub fn send(&mut self, sql: &str) {
        self.0.send(&format!("{sql}\n;\n\\echo '{END_OF_ANSWER}'\n"));
    }

    #[track_caller]
    pub fn receive(&mut self) -> String {
        self.0.receive()
    }
}

impl Session for Psql {
    fn run(&mut self, sql: &str) -> String {
        self.send(sql);
        self.receive()
    }
}
