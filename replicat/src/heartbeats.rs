//! Writes the heartbeats of a batch in the transaction that applies it.
//!
//! Nothing that goes wrong here keeps that transaction from committing, short of losing the target.

use ogg_connectors::{Apply, HeartbeatObject, Heartbeats, Recipient, Recorded};
use ogg_core::checkpoint::ReplicatProgress;
use ogg_core::message::{Code, Message};
use ogg_core::names::TableName;
use ogg_core::process::Process;
use ogg_core::trail::Heartbeat;
use ogg_params::Globals;

type Result<T> = std::result::Result<T, ogg_connectors::Error>;

pub struct HeartbeatWriter<'a> {
    process: &'a Process<ReplicatProgress>,
    recipient: Recipient,
    /// The heartbeat table that was last found, and the GLOBALS that named it.
    found: Option<(Globals, TableName)>,
    /// Why the last beats were not written, as the log already says.
    trouble: Option<String>,
}

impl<'a> HeartbeatWriter<'a> {
    pub fn new(process: &'a Process<ReplicatProgress>) -> Self {
        let recipient =
            Recipient { group: process.group.name.clone(), key: process.progress().key };
        Self { process, recipient, found: None, trouble: None }
    }

    /// The target's open transaction must have been flushed.
    pub fn write(&mut self, target: &mut dyn Apply, beats: &[&Heartbeat]) -> Result<()> {
        let own = match target.shared().filter(|_| beats.iter().any(|it| !it.receipts.is_empty())) {
            Some(shared) => shared.nodes()?,
            None => Vec::new(),
        };
        let mut addressed = Vec::from_iter(beats.iter().map(|&beat| beat.clone()));
        addressed.iter_mut().for_each(|beat| beat.receipts.retain(|it| own.contains(&it.from)));
        let beats = &Vec::from_iter(&addressed);

        let Some(mut tables) = target.heartbeats() else { return Ok(()) };
        let trouble = match Globals::load(&self.process.home.globals()) {
            Ok(globals) => self.record(&mut tables, globals.params, beats)?,
            Err(error) => Some(error.to_string()),
        };

        if let Some(cause) = trouble.as_ref().filter(|_| trouble != self.trouble) {
            let text =
                format!("Heartbeats are not being recorded. The data is not affected. {cause}");
            self.process.log(&Message::warning(Code::HEARTBEAT_NOT_RECORDED, text));
        }
        self.trouble = trouble;
        Ok(())
    }

    /// Returns the trouble, if there is any. A target without heartbeat tables is none.
    fn record(
        &mut self,
        target: &mut Heartbeats<'_>,
        globals: Globals,
        beats: &[&Heartbeat],
    ) -> Result<Option<String>> {
        let remembered = self.found.take().filter(|(earlier, _)| *earlier == globals);
        let is_remembered = remembered.is_some();

        let table = match remembered {
            Some((_, table)) => table,
            None => match find(target, &globals) {
                Ok(Some(table)) => table,
                Ok(None) => return Ok(None),
                Err(error) if error.is_passing() => return Err(error),
                Err(error) => return Ok(Some(error.to_string())),
            },
        };

        Ok(match target.record(&table, &self.recipient, beats)? {
            Recorded::Yes => {
                self.found = Some((globals, table));
                None
            }
            // The tables may have been deleted since, and even added again.
            Recorded::Refused(_) if is_remembered => self.record(target, globals, beats)?,
            Recorded::Refused(_) if matches!(find(target, &globals), Ok(None)) => None,
            Recorded::Refused(error) => Some(error.to_string()),
        })
    }
}

fn find(target: &mut Heartbeats<'_>, globals: &Globals) -> Result<Option<TableName>> {
    let table = target.locate(globals.schema.as_ref(), globals.heartbeat_table.as_ref())?;
    Ok(target.has_table(&table, HeartbeatObject::Table)?.then_some(table))
}
