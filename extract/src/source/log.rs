//! A database's log, as the source of a primary Extract.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ogg_connectors::{Capture, CaptureSetup};
use ogg_core::checkpoint::{ExtractSource, SourceLog, SourcePoint};
use ogg_core::login::Login;
use ogg_core::message::{Code, Message};
use ogg_core::names::GroupName;
use ogg_core::position::{Csn, SourcePosition};
use ogg_core::process::OpenTransaction;
use ogg_core::schema::{SourceDef, TableDef};
use ogg_core::time::Timestamp;
use ogg_core::trail::Record;
use ogg_params::ExtractParams;

use super::{Definition, Event, Feed, Place, Source};
use crate::coverage;
use crate::error::Result;

pub struct Log<'a> {
    pub group: &'a GroupName,
    pub params: &'a ExtractParams,
    pub login: Login,
    pub spill_folder: PathBuf,
    pub memo_file: PathBuf,
    pub state: SourceLog,
}

impl Source for Log<'_> {
    fn definition(&self, _: &SourcePoint) -> Result<Option<Definition>> {
        let mut admin = ogg_connectors::admin(&self.login)?;
        let (node, database) =
            (admin.node(&self.state.registration.name)?, admin.database().clone());
        let source = Arc::new(SourceDef { database, lineage: self.state.lineage, node });
        Ok(Some(Definition { source, key: None }))
    }

    fn place(&self, csn: Csn, _: &SourcePosition) -> Result<Place> {
        Ok(Place::Log(csn))
    }

    fn check_tables(&self) -> Result<Vec<Arc<TableDef>>> {
        coverage::check_logging(self.params, &self.login)
    }

    fn open(&self, from: &SourcePoint, cuts: Vec<Csn>) -> Result<Box<dyn Feed + '_>> {
        let tables = coverage::captured(self.params);
        let follows_ddl = self.params.ddl.is_asked_for();

        let notices = match follows_ddl {
            true => ogg_connectors::admin(&self.login)?
                .follow_ddl(&self.state.registration.name, &tables)?,
            false => Vec::new(),
        };
        let setup = CaptureSetup {
            registration: self.state.registration.clone(),
            resume: from.position.clone(),
            cuts,
            follows_ddl,
            spill_folder: self.spill_folder.clone(),
            memo_file: self.memo_file.clone(),
            tables,
        };
        let capture = ogg_connectors::capture(&self.login, setup)?;
        Ok(Box::new(LogFeed { log: self, capture, notices }))
    }
}

struct LogFeed<'a> {
    log: &'a Log<'a>,
    capture: Box<dyn Capture>,
    /// On how far this source's changes of schema can be followed.
    notices: Vec<String>,
}

impl Feed for LogFeed<'_> {
    fn next(&mut self, wait: Duration) -> Result<Event<'_>> {
        use ogg_connectors::Event as Captured;

        Ok(match self.capture.next(wait)? {
            Captured::Record(Record::Begin(begin)) => Event::Begin(begin, Place::Log(begin.csn)),
            Captured::Record(Record::Commit(resume)) => Event::Commit(resume),
            Captured::Record(Record::Heartbeat(beat)) => {
                Event::Record(Record::Heartbeat(beat.extracted_by(self.log.group).into()))
            }
            Captured::Record(record) => Event::Record(record),
            Captured::Replicated(mark) => Event::Replicated(mark),
            Captured::Reached(position) => {
                Event::Reached(SourcePoint { position, time: Timestamp::now() })
            }
            Captured::BacklogEnd(position) => {
                Event::BacklogEnd(SourcePoint { position, time: Timestamp::now() })
            }
            Captured::Lost(text) => Event::Warning(Message::warning(Code::SOURCE_NOTICE, text)),
            Captured::Idle => Event::Idle,
            Captured::Busy => Event::Busy,
        })
    }

    fn pass_over_rows(&mut self) {
        self.capture.pass_over_rows();
    }

    fn acknowledge(&mut self, position: &SourcePosition) -> Result<()> {
        Ok(self.capture.acknowledge(position)?)
    }

    fn open_transactions(&mut self) -> Result<Vec<OpenTransaction>> {
        Ok(self.capture.open_transactions()?)
    }

    fn survey(&mut self, source: &mut ExtractSource) -> Result<Vec<Message>> {
        let survey = self.capture.survey()?;
        let mut concerns =
            coverage::check(self.log.params, self.capture.database(), &survey.tables)?;
        concerns.extend(
            self.notices
                .iter()
                .chain(&survey.notices)
                .map(|notice| Message::warning(Code::SOURCE_NOTICE, notice)),
        );

        *source = ExtractSource::Log(SourceLog {
            recovery: survey.retention.oldest,
            retention: Some(survey.retention),
            ..self.log.state.clone()
        });
        Ok(concerns)
    }
}
