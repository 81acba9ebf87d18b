//! One database, reached through its server's own `psql`.

use std::io::{self, BufRead, BufReader, PipeReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::Postgres;
use crate::command::execute;
use crate::database::{Database, Session};
use crate::proxy::Proxy;

/// Long enough to fill a benchmark's tables.
const STATEMENT_LIMIT: Duration = Duration::from_secs(900);

const END_OF_ANSWER: &str = "-- end of answer --";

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
        let (output, writer) = io::pipe().expect("a pipe");
        let mut command = self.client();
        command.stdin(Stdio::piped()).stderr(writer.try_clone().expect("a pipe")).stdout(writer);

        Psql { process: command.spawn().expect("to start psql"), output: BufReader::new(output) }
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
        let query = "select quote_ident(tablename) from pg_tables where schemaname = 'public'";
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
pub struct Psql {
    process: Child,
    output: BufReader<PipeReader>,
}

impl Psql {
    /// Does not wait for the statements. `receive` does.
    pub fn send(&mut self, sql: &str) {
        let input = self.process.stdin.as_mut().expect("it is piped");
        // If psql has ended, `receive` tells why.
        input.write_all(format!("{sql}\n;\n\\echo '{END_OF_ANSWER}'\n").as_bytes()).ok();
    }

    #[track_caller]
    pub fn receive(&mut self) -> String {
        let mut lines = Vec::new();

        for line in (&mut self.output).lines().map_while(Result::ok) {
            if line == END_OF_ANSWER {
                return lines.join("\n");
            }
            lines.push(line);
        }
        panic!("psql ended: {}", lines.join("\n"));
    }
}

impl Session for Psql {
    fn run(&mut self, sql: &str) -> String {
        self.send(sql);
        self.receive()
    }
}

impl Drop for Psql {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).expect("to end our own child");
    }
}
