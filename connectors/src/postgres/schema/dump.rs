//! Finding a `pg_dump` that can read a server, and running it.
//!
//! The login goes to it in its environment, which other users cannot read, and never in arguments.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use ogg_core::login::Login;
use ogg_core::names::TableName;

use super::archive::{self, Entry};
use crate::Problem;
use crate::checkpoint_table::qualified;
use crate::postgres::client::Address;

/// Folders that hold a folder for each version, as packages lay them out, and how their names begin.
const USUAL_PLACES: [(&str, &str); 6] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql"),
    ("/usr/local", "pgsql"),
    ("/opt", "postgres"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/opt/homebrew/opt", "libpq"),
];

/// The definitions in a database of version `major`, but for the tables that the login cannot lock.
pub fn entries(login: &Login, major: u32, unreadable: &[TableName]) -> Result<Vec<Entry>, Problem> {
    let program = find(major)?;
    let address = Address::of(login).map_err(Problem::of)?;
    let failed = |cause: &str| {
        Problem::new(
            format!("{} could not read the source's schema: {}", program.display(), cause.trim()),
            "Mend that, or name the folder of another pg_dump in PG_BIN.",
        )
    };

    let mut command = Command::new(&program);
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
        command.env_remove(name);
    }
    let output = command
        .envs(address.environment().map_err(Problem::of)?)
        .args(["--format=custom", "--schema-only", "--encoding=UTF8", "--no-password"])
        .args(["--no-publications", "--no-subscriptions", "--lock-wait-timeout=60000"])
        .args(unreadable.iter().map(|table| format!("--exclude-table={}", qualified(table))))
        .stdin(Stdio::null())
        .output()
        .map_err(|error| failed(&error.to_string()))?;

    if !output.status.success() {
        return Err(failed(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or("")));
    }
    archive::entries(&output.stdout).ok_or_else(|| failed("its archive is of an unknown version."))
}

/// The first that is new enough.
fn find(major: u32) -> Result<PathBuf, Problem> {
    let listed = ["PG_BIN", "PATH"].map(|name| env::var_os(name).unwrap_or_default());
    let listed = listed.iter().flat_map(env::split_paths).filter(|it| !it.as_os_str().is_empty());

    let usual = USUAL_PLACES.into_iter().flat_map(|(parent, prefix)| {
        let folders = fs::read_dir(parent).into_iter().flatten().flatten();
        let named = folders.filter(move |it| it.file_name().to_string_lossy().starts_with(prefix));
        named.map(|folder| folder.path().join("bin"))
    });
    let mut programs = listed.chain(usual).map(|folder| folder.join("pg_dump"));

    programs.find(|program| program.is_file() && version_of(program) >= Some(major)).ok_or_else(|| {
        Problem::new(
            format!("Copying the schema takes pg_dump {major} or later, and none was found."),
            format!(
                "Install PostgreSQL's client programs (postgresql-client-{major} on Debian), and \
                 put their folder on the PATH or in PG_BIN."
            ),
        )
    })
}

/// From `pg_dump (PostgreSQL) 18.1`.
fn version_of(program: &Path) -> Option<u32> {
    let banner = Command::new(program).arg("--version").stdin(Stdio::null()).output().ok()?.stdout;
    let (_, version) = str::from_utf8(&banner).ok()?.split_once(") ")?;

    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
