//! The replication protocol: a connection on which the server sends its binlog from a position on.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use bytes::BufMut;
use ogg_core::login::Login;
use ogg_core::position::BinlogPosition;

use super::assembler::{Assembler, Ending, Group, Listener};
use super::error::{BinlogError, BinlogResult};
use super::numbering::Numbering;
use super::position::{FIRST_OFFSET, Place};
use crate::mysql::client::{Client, END, Flavor, OK};
use crate::mysql::error::{MyError, ServerError, code};

const BINLOG_DUMP: u8 = 0x12;
const STOP_AT_END: u16 = 0x1;
const CANNOT_READ_BINLOG: u16 = 1236;

/// We take checksums and MariaDB's GTIDs, and want to hear from an idle server every two seconds.
const CAPABILITIES: &str = "
    SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32',
        @master_heartbeat_period = 2000000000, @source_heartbeat_period = 2000000000,
        @mariadb_slave_capability = 4";

const SILENCE_MAX: Duration = Duration::from_secs(60);

/// The binlogs that a server keeps, oldest first. There is at least one.
#[derive(Debug)]
pub struct Files(Vec<File>, Numbering);

#[derive(Debug)]
struct File {
    name: String,
    end: BinlogPosition,
}

impl Files {
    pub fn list(client: &mut Client, numbering: Numbering) -> BinlogResult<Self> {
        let rows = client.execute("SHOW BINARY LOGS").map_err(|error| explain(client, error))?;
        let mut files = Vec::new();

        for row in rows {
            let end = numbering.at(row.text(0), row.value(1)?)?;
            files.push(File { name: row.text(0).to_owned(), end });
        }
        if files.is_empty() { Err(BinlogError::NotBinlog) } else { Ok(Self(files, numbering)) }
    }

    pub fn numbers(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.0.iter().map(|file| file.end.file())
    }

    pub fn oldest(&self) -> BinlogResult<Place> {
        self.start_of(self.0[0].end.file())
    }

    pub fn start_of(&self, number: u64) -> BinlogResult<Place> {
        Place::start_of(number, self.1)
    }

    pub fn end(&self) -> BinlogPosition {
        self.0[self.0.len() - 1].end
    }

    /// Where file `number` ends for now.
    pub fn end_of(&self, number: u64) -> BinlogResult<BinlogPosition> {
        self.find(number).map(|file| file.end)
    }

    fn find(&self, wanted: u64) -> BinlogResult<&File> {
        let (oldest, newest) = (self.0[0].end.file(), self.end().file());
        let found = self.0.iter().find(|file| file.end.file() == wanted);
        found.ok_or(BinlogError::Purged { wanted, oldest, newest })
    }
}

fn explain(client: &Client, error: MyError) -> BinlogError {
    let rights = match client.flavor {
        Flavor::MariaDb => "REPLICATION SLAVE, BINLOG MONITOR",
        Flavor::MySql => "REPLICATION SLAVE, REPLICATION CLIENT",
    };
    match error {
        MyError::Server(refusal) if refusal.code == CANNOT_READ_BINLOG => {
            BinlogError::NotSent(refusal)
        }
        _ if error.is(code::NO_GLOBAL_RIGHT) || error.is(code::ACCESS_DENIED) => {
            let problem = format!("Login {} may not read the binlog", client.user);
            let grant = format!("GRANT {rights} ON *.* TO {}", client.account());
            MyError::MissingRight { problem, grant }.into()
        }
        _ => error.into(),
    }
}

#[derive(Debug)]
pub enum Progress {
    Ended(Group, Ending),
    /// An event was taken that ends nothing.
    Moved,
    /// All that has been read is taken.
    Dry,
    EndOfLog,
}

pub struct Dump {
    pub assembler: Assembler,
    client: Client,
    heard: Instant,
}

impl Dump {
    /// With a `replica_id` it waits for more at the log's end, and displaces any stream of that id.
    pub fn open(
        login: &Login,
        from: Place,
        replica_id: Option<u32>,
        spill_folder: PathBuf,
    ) -> BinlogResult<Self> {
        let mut client = Client::connect(login)?;

        if Numbering::of(&mut client)?.server != from.numbering.server {
            return Err(lost("another server now answers at the address"));
        }
        let files = Files::list(&mut client, from.numbering)?;
        let file = files.find(from.at.file())?;

        if from.at > file.end {
            return Err(BinlogError::OtherHistory(from.at));
        }
        client.execute(CAPABILITIES)?;
        let offset = from.witness.map_or(from.at.offset(), |witness| witness.offset);

        client.wire.command(BINLOG_DUMP, |output| {
            output.put_u32_le(offset.try_into().unwrap_or(FIRST_OFFSET as u32));
            output.put_u16_le(if replica_id.is_some() { 0 } else { STOP_AT_END });
            output.put_u32_le(replica_id.unwrap_or(0));
            output.put_slice(file.name.as_bytes());
        });
        client.wire.flush().map_err(MyError::from)?;

        let assembler = Assembler::new(from, spill_folder);
        let mut dump = Self { assembler, client, heard: Instant::now() };

        // The file's name and its description come first, and prove the position.
        for _ in 0..2 {
            dump.wait_for_step(&mut ())?;
        }
        Ok(dump)
    }

    /// For a look at the log as it is now.
    pub fn scan(login: &Login, from: Place) -> BinlogResult<Self> {
        Self::open(login, from, None, PathBuf::new())
    }

    pub fn place(&self) -> &Place {
        &self.assembler.place
    }

    #[inline]
    pub fn step(&mut self, listener: &mut impl Listener) -> BinlogResult<Progress> {
        let Some(packet) = self.client.wire.take()? else { return Ok(Progress::Dry) };

        match self.client.wire.body(packet) {
            [OK, event @ ..] => Ok(match self.assembler.take(event, listener)? {
                Some((group, ending)) => Progress::Ended(group, ending),
                None => Progress::Moved,
            }),
            [END, ..] => Ok(Progress::EndOfLog),
            error => Err(explain(&self.client, ServerError::parse(error).into())),
        }
    }

    /// Like `step`, but never `Dry`.
    pub fn wait_for_step(&mut self, listener: &mut impl Listener) -> BinlogResult<Progress> {
        loop {
            match self.step(listener)? {
                Progress::Dry => _ = self.fill(SILENCE_MAX)?,
                progress => return Ok(progress),
            }
        }
    }

    /// False if nothing came within `wait`.
    pub fn fill(&mut self, wait: Duration) -> BinlogResult<bool> {
        let has_more = self.client.wire.fill(Some(wait))? > 0;

        if has_more {
            self.heard = Instant::now();
        } else if self.heard.elapsed() >= SILENCE_MAX {
            return Err(lost("it has sent nothing for a minute"));
        }
        Ok(has_more)
    }
}

pub fn lost(cause: &'static str) -> BinlogError {
    MyError::Lost(io::Error::other(cause)).into()
}
