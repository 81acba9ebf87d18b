//! SHOWCH. Of the blocks that GoldenGate prints from `Header:` on, it has the lines that have a true
//! value here.

use ogg_core::checkpoint::{
    Checkpoint, ExtractProgress, ExtractSource, ReplicatProgress, SourcePoint, TrailPoint,
};
use ogg_core::position::{Csn, TrailPosition};
use ogg_core::time::Timestamp;
use ogg_core::trail::TrailName;
use ogg_manager::{CheckpointRowInfo, KindInfo};

use super::page::Page;

pub const NOT_AVAILABLE: &str = "Not Available";

const STARTUP: &str = "  Startup Checkpoint (starting position in the data source):";
const RECOVERY: &str =
    "  Recovery Checkpoint (position of oldest unprocessed transaction in the data source):";
const CURRENT: &str = "  Current Checkpoint (position of last record read in the data source):";
const INDENT: &str = "    ";

pub fn show(page: &mut Page, state: &KindInfo, past: usize) {
    match state {
        KindInfo::Extract { checkpoint, .. } => {
            positions(page, checkpoint, past, extract);
            header(page, checkpoint.progress.trails.len());
            times(page, checkpoint);
        }
        KindInfo::Replicat { checkpoint, row } => {
            positions(page, checkpoint, past, replicat);
            header(page, 0);
            database_checkpoint(page, checkpoint, row.as_ref());
            times(page, checkpoint);
        }
    }
}

fn positions<P>(page: &mut Page, checkpoint: &Checkpoint<P>, past: usize, show: fn(&mut Page, &P)) {
    page.heading("Current Checkpoint Detail:");
    show(page, &checkpoint.progress);

    for (age, progress) in (1..).zip(checkpoint.past.iter().take(past)) {
        page.heading(format!("Past Checkpoint Detail #{age}:"));
        show(page, progress);
    }
}

fn extract(page: &mut Page, progress: &ExtractProgress) {
    let ExtractProgress { source, startup, read, trails, .. } = progress;

    match source {
        ExtractSource::Log(log) => log_read(page, startup, log.recovery, read),
        ExtractSource::Tables(_) => {}
        ExtractSource::Trail(trail) => {
            trail_read(page, trail, startup.trail_point(), read.trail_point());
        }
    }

    for (number, trail) in (1..).zip(trails) {
        page.heading(format!("Write Checkpoint #{number}"));
        page.heading("  GGS Log Trail");
        page.line("  Current Checkpoint (current write position):");
        trail_point(page, INDENT, &trail.name, trail.position(), Some(trail.written_at));
        page.line(format!("    Trail Type: {}", trail.kind));
    }
}

fn replicat(page: &mut Page, progress: &ReplicatProgress) {
    trail_read(page, &progress.trail, progress.startup, progress.read);
}

fn log_read(page: &mut Page, startup: &SourcePoint, recovery: Csn, read: &SourcePoint) {
    let recovery_time = (recovery == read.position.csn).then_some(read.time);

    page.heading("Read Checkpoint #1");
    page.heading("  Database Transaction Log");

    for (title, csn, time) in [
        (STARTUP, startup.position.csn, Some(startup.time)),
        (RECOVERY, recovery, recovery_time),
        (CURRENT, read.position.csn, Some(read.time)),
    ] {
        page.gap();
        page.line(title);
        source_point(page, INDENT, csn, time);
    }
}

fn trail_read(page: &mut Page, trail: &TrailName, startup: TrailPoint, read: TrailPoint) {
    page.heading("Read Checkpoint #1");
    page.heading("  GGS Log Trail");

    for (title, TrailPoint { position, time, .. }) in [(STARTUP, startup), (CURRENT, read)] {
        page.gap();
        page.line(title);
        trail_point(page, INDENT, trail, position, time);
    }
}

pub fn source_point(page: &mut Page, indent: &str, csn: Csn, time: Option<Timestamp>) {
    let label = match csn {
        Csn::Lsn(_) => "LSN",
        Csn::Serial(_) | Csn::Binlog(_) => "CSN",
    };

    page.line(format!("{indent}Timestamp: {}", precise(time)));
    page.line(format!("{indent}{label}: {csn}"));
}

pub fn trail_point(
    page: &mut Page,
    indent: &str,
    trail: &TrailName,
    position: TrailPosition,
    time: Option<Timestamp>,
) {
    page.line(format!("{indent}Sequence #: {}", position.seqno));
    page.line(format!("{indent}RBA: {}", position.rba));
    page.line(format!("{indent}Timestamp: {}", precise(time)));
    page.line(format!("{indent}Extract Trail: {trail}"));
}

fn precise(time: Option<Timestamp>) -> String {
    time.map_or(NOT_AVAILABLE.to_owned(), |time| time.precise().to_string())
}

fn header(page: &mut Page, outputs: usize) {
    page.heading(format!("Header:\n  # Input Checkpoints = 1\n  # Output Checkpoints = {outputs}"));
}

fn database_checkpoint(
    page: &mut Page,
    checkpoint: &Checkpoint<ReplicatProgress>,
    row: Option<&CheckpointRowInfo>,
) {
    let key = checkpoint.progress.key;

    page.line("Database Checkpoint:");
    page.line(format!("  Checkpoint table = {}", table_name(&checkpoint.progress, row)));
    page.line(format!("  Key = {key} ({key:#x})"));
    page.line(format!("  Create Time = {}", checkpoint.created));
    page.gap();
}

pub fn table_name(progress: &ReplicatProgress, row: Option<&CheckpointRowInfo>) -> String {
    match (row, &progress.checkpoint_table) {
        (Some(row), _) => row.table.to_string(),
        (None, Some(named)) => named.to_string(),
        (None, None) => "(default)".to_owned(),
    }
}

fn times<P>(page: &mut Page, checkpoint: &Checkpoint<P>) {
    let started = checkpoint.runs.front().map_or(checkpoint.created, |run| run.started);

    page.line("Status:");
    page.line(format!("  Start Time = {started}"));
    page.line(format!("  Last Update Time = {}", checkpoint.updated));
}
