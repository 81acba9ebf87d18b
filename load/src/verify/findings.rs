//! What becomes of differences: they are counted, listed in a file, and kept on disk for a repair.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use ogg_core::files::{self, OnFile};
use ogg_core::row::{Cell, ImageBuffer};

use super::Session;
use super::compare::compare;
use super::form::{Former, Side};
use super::moment::Moment;
use super::outcome::{Difference, DifferenceKind, TableOutcome};
use super::pairing::{Finding, Suspect, fields};
use super::plan::Comparison;
use super::scope::Scope;
use crate::Result;
use crate::spool::{Section, Spool};

const EXAMPLES_MAX: usize = 20;

/// The result of comparing one table.
pub struct Findings {
    pub outcome: TableOutcome,
    /// `None` unless they are to be repaired.
    kept: Option<Section>,
}

impl Findings {
    pub fn for_each(&self, mut each: impl FnMut(Finding<'_>) -> Result<()>) -> Result<()> {
        let Some(kept) = &self.kept else { return Ok(()) };
        let (mut records, mut record) = (kept.records(), Vec::new());

        while records.read_into(&mut record)? {
            let [source, target, copies] = fields(&record).expect("it was stored by `keep`");
            let [source, target] =
                [source, target].map(|it| (!it.is_empty()).then(|| Suspect::decode(it)));
            let copies = u64::from_be_bytes(copies.try_into().expect("it was stored by `keep`"));

            each(Finding { source, target, copies })?;
        }
        Ok(())
    }
}

pub struct Examiner {
    path: PathBuf,
    /// Made with the first difference.
    listing: Option<BufWriter<File>>,
    spool: Option<Spool>,
}

impl Examiner {
    /// The listing of an earlier run is removed.
    pub fn new(session: &Session<'_>) -> Result<Self> {
        let path = session.work.home.differences(&session.work.replicat);
        files::if_present(fs::remove_file(&path).on_file("remove", &path))?;
        let spool = session.repairs.then(|| Spool::new(&session.spill_folder)).transpose()?;

        Ok(Self { path, listing: None, spool })
    }

    pub fn examine(
        &mut self,
        session: &Session<'_>,
        moment: &mut Moment,
        comparison: &Comparison,
        scope: Scope,
    ) -> Result<Findings> {
        let (target, examples) = (comparison.name().clone(), Vec::new());
        let mut outcome =
            TableOutcome { target, rows: 0, missing: 0, extra: 0, changed: 0, kept: 0, examples };
        let (mut former, keeps_rows) = (Former::default(), session.keeps_rows(comparison));

        outcome.rows = compare(session, moment, comparison, scope, &mut |finding| {
            if keeps_rows && finding.source.is_none() {
                outcome.kept += finding.copies;
                return Ok(());
            }
            let Some(difference) = describe(comparison, &finding, &mut former) else {
                return Ok(());
            };

            match difference.kind {
                DifferenceKind::Missing { copies } => outcome.missing += copies,
                DifferenceKind::Extra { copies } => outcome.extra += copies,
                DifferenceKind::Changed { .. } => outcome.changed += 1,
            }
            self.list(comparison, &difference)?;
            outcome.examples.extend((outcome.examples.len() < EXAMPLES_MAX).then_some(difference));
            self.keep(&finding)
        })?;

        Ok(Findings { outcome, kept: self.spool.as_mut().map(Spool::cut).transpose()? })
    }

    /// The listing, if anything is in it.
    pub fn finish(self) -> Result<Option<PathBuf>> {
        let Some(mut listing) = self.listing else { return Ok(None) };
        listing.flush().on_file("write", &self.path)?;
        Ok(Some(self.path))
    }

    fn list(&mut self, comparison: &Comparison, difference: &Difference) -> Result<()> {
        let path = &self.path;
        let listing = match &mut self.listing {
            Some(listing) => listing,
            none => {
                let file = files::private().write(true).create(true).truncate(true).open(path);
                none.insert(BufWriter::new(file.on_file("create", path)?))
            }
        };
        Ok(writeln!(listing, "{}  {difference}", comparison.name()).on_file("write", path)?)
    }

    fn keep(&mut self, finding: &Finding<'_>) -> Result<()> {
        let Some(spool) = &mut self.spool else { return Ok(()) };
        let (mut record, mut side) = (ImageBuffer::default(), ImageBuffer::default());

        for suspect in [finding.source, finding.target] {
            record.push(Cell::Value(suspect.map_or(&[], |it| it.encode(&mut side).bytes())));
        }
        let span = record.build([Cell::Value(&finding.copies.to_be_bytes())]);
        Ok(spool.push(record.get(span).bytes())?)
    }
}

/// `None` if the rows differ only in what the source leaves to the target.
fn describe(
    comparison: &Comparison,
    finding: &Finding<'_>,
    former: &mut Former,
) -> Option<Difference> {
    let (layout, copies) = (&comparison.layout, finding.copies);

    let (side, row, kind) = match (finding.source, finding.target) {
        (Some(source), Some(target)) => {
            let columns = layout.differing_columns((source.side, source.row), target.row, former);
            let columns = Some(columns).filter(|it| !it.is_empty())?;
            (source.side, source.row, DifferenceKind::Changed { columns })
        }
        (Some(source), None) => (source.side, source.row, DifferenceKind::Missing { copies }),
        (None, target) => (Side::Target, target?.row, DifferenceKind::Extra { copies }),
    };
    Some(Difference { key: layout.show_key(side, row), kind })
}
