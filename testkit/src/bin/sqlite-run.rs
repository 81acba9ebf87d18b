//! `sqlite-run FILE SQL` plays the application in `scripts/demo`, which then needs no SQLite shell.

use std::env;

use ogg_testkit::{PATIENCE, Session};
use rusqlite::Connection;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, file, sql] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: sqlite-run FILE SQL".into());
    };
    let mut database = Connection::open(file)?;
    database.busy_timeout(PATIENCE)?;

    database.run(sql).lines().for_each(|row| println!("{row}"));
    Ok(())
}
