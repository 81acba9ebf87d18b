//! The changes of schema in the backlog that a repair overtakes, none of which may be lost.
//!
//! A repair brings only rows. Replicat then makes those changes as it passes over the backlog, as it
//! does after the first load. That takes rows which fit the tables both before and after each change.

use ogg_core::ddl::SchemaChange;
use ogg_core::position::Csn;
use ogg_core::trail::Record;

use super::Session;
use super::error::VerifyError;
use super::moment::Moment;
use crate::changed_keys::walk;
use crate::copy::touched_tables;
use crate::stopped::Stopped;
use crate::{Result, stream};

/// Whether it has any. Fails if the source's rows may not fit the target until one has been made.
pub fn has_schema_changes(session: &Session<'_>, moment: &Moment) -> Result<bool> {
    let (stream, place) = (&session.streams[0], &moment.places[0]);
    let (mapped, source) = (stream::mapped(&stream.replicat_params), &moment.sources[0].database);
    let (mut patience, mut has_any) = (session.patience(stream), false);

    let reshapes_rows = |change: &SchemaChange| {
        change.table().is_none_or(|table| table.reshapes_rows())
            && touched_tables(change).into_iter().any(|table| mapped.includes(source, [table]))
    };
    session.work.meter.stage("Reading the trail for changes of schema");

    let waiting = || patience.check();
    walk(&stream.progress.trail, place.read, place.csn, waiting, |_, entry| {
        let Record::Ddl(change) = &entry.record else { return Ok(()) };
        has_any = true;

        if reshapes_rows(change) {
            let (replicat, change) = (stream.replicat.clone(), change.to_string());
            return Err(VerifyError::SchemaBehind { replicat, change }.into());
        }
        Ok(())
    })?;
    Ok(has_any)
}

/// Has Replicat make those up to `csn` even if their transactions count as applied. Call it before
/// they do. It leaves Replicat stopped, as Manager may have restarted it.
pub fn keep_schema_changes(session: &Session<'_>, csn: Csn) -> Result<()> {
    let work = session.work;
    work.stop(&session.streams[0].group())?;

    let mut replicat = Stopped::claim(&work.home, &work.replicat)?;
    replicat.checkpoint.progress.schema_behind = Some(csn);
    replicat.save()
}
