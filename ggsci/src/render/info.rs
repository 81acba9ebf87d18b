//! INFO ALL, STATUS, and INFO with DETAIL.

use std::time::Duration;

use ogg_core::checkpoint::{
    Checkpoint, ExtractProgress, ExtractSource, Retention, SourcePoint, TableLoad, TrailPoint,
};
use ogg_core::names::Group;
use ogg_core::position::Csn;
use ogg_core::process::Status;
use ogg_core::time::{Timestamp, clock};
use ogg_core::trail::TrailName;
use ogg_manager::{CheckpointRowInfo, GroupFiles, GroupInfo, KindInfo, Outcome, PerGroup, Summary};

use super::View;
use super::checkpoints::{self, NOT_AVAILABLE};
use super::page::Page;

pub fn overview(page: &mut Page, manager_runs: bool, groups: &PerGroup<Summary>) {
    let manager = if manager_runs { Status::Running } else { Status::Stopped };

    page.heading("Program     Status      Group       Lag at Chkpt  Time Since Chkpt");
    page.line(format!("MANAGER     {manager}"));
    page.colour_status(manager);

    for each in groups {
        let Group { kind, name } = &each.subject;
        let (status, lag, since) = match &each.outcome {
            Outcome::Ok(summary) => (summary.status, summary.lag, summary.since_checkpoint),
            // A group without a readable checkpoint cannot start, and must set off the site's alarm.
            Outcome::Error(_) => (Status::Abended, Duration::ZERO, Duration::ZERO),
        };

        page.line(format!("{kind:<12}{status:<12}{name:<12}{:<13} {}", clock(lag), clock(since)));
        page.colour_status(status);
    }

    page.gap();
    page.each(groups, |_, _, _| {});
}

pub fn status(page: &mut Page, group: &Group, summary: &Summary) {
    page.line(format!("{group}: {}", summary.status));
    page.colour_status(summary.status);
}

pub fn group(page: &mut Page, group: &Group, info: &GroupInfo, view: &View) {
    match &info.state {
        KindInfo::Extract { checkpoint, retention, database } => {
            head(page, group, &info.summary, checkpoint);
            let progress = &checkpoint.progress;

            match &progress.source {
                ExtractSource::Trail(trail) => trail_read(page, trail, progress.read.trail_point()),
                ExtractSource::Tables(load) => table_read(page, load, &progress.read),
                ExtractSource::Log(_) => {
                    page.field("VAM Read Checkpoint", progress.read.time.precise())
                }
            }
            if let (Csn::Binlog(read), Some(_)) = (progress.read.position.csn, progress.log()) {
                page.field("", format!("Log Number: {}", read.file()));
                page.field("", format!("Record Offset: {}", read.offset()));
            }
            if let (Some((retention, _)), Some(log)) = (retention, progress.log()) {
                retained_log(page, &log.registration.name, database.as_deref(), retention);
            }
            if view.detail {
                target_trails(page, &checkpoint.progress);
                runs(page, checkpoint);
                files(page, &info.files, None);
            }
        }
        KindInfo::Replicat { checkpoint, row } => {
            head(page, group, &info.summary, checkpoint);
            trail_read(page, &checkpoint.progress.trail, checkpoint.progress.read);
            if checkpoint.progress.task.is_some() {
                page.field("Task", "SPECIALRUN");
            }

            if view.detail {
                target_position(page, row.as_ref());
                runs(page, checkpoint);
                let table = checkpoints::table_name(&checkpoint.progress, row.as_ref());
                files(page, &info.files, Some(table));
            }
        }
    }

    // Scripts take any line of DETAIL with `File` or `RBA` for a position, so it has no free text.
    if !view.detail {
        troubles(page, info);
    }
    if let Some(past) = view.checkpoints {
        checkpoints::show(page, &info.state, past);
    }
    page.gap();
}

fn head<P>(page: &mut Page, group: &Group, summary: &Summary, checkpoint: &Checkpoint<P>) {
    let Summary { status, pid, lag, since_checkpoint } = summary;
    let (event, time) = match checkpoint.runs.front() {
        Some(run) => ("Last Started", run.started),
        None => ("Initialized", checkpoint.created),
    };

    page.gap();
    page.line(format!(
        "{:<11}{:<10}{event:<13}{}   Status {status}",
        group.kind,
        group.name,
        to_the_minute(time)
    ));
    page.colour_status(*status);

    if let Some(description) = &checkpoint.description {
        page.field("Description", description);
    }
    page.field(
        "Checkpoint Lag",
        format!("{} (updated {} ago)", clock(*lag), clock(*since_checkpoint)),
    );

    if let Some(pid) = pid {
        page.field("Process ID", pid);
    }
}

fn retained_log(page: &mut Page, name: &str, database: Option<&str>, retention: &Retention) {
    let Retention {
        holder,
        reader_pid,
        oldest,
        acknowledged,
        newest,
        bytes,
        bytes_left,
        expires_after,
    } = retention;
    let (oldest_label, acknowledged_label) = match oldest {
        Csn::Lsn(_) => ("Slot Restart LSN", "Slot Flush LSN"),
        Csn::Serial(_) => ("Oldest Position", "Acknowledged"),
        Csn::Binlog(_) => ("Oldest Position", "Earliest Start"),
    };
    let place = database.map(|name| format!(" in database {name}")).unwrap_or_default();
    let reader = reader_pid.map(|pid| format!(" is active with PID {pid}{place}"));
    let limit = bytes_left.map(|left| format!(" (the source gives up after {} more)", size(left)));

    page.gap();
    page.field(holder, format!("{name}{}", reader.unwrap_or_default()));
    page.field(oldest_label, oldest);
    page.field(acknowledged_label, acknowledged);
    page.field("Current Log Position", newest);

    match expires_after {
        Some(age) => page.field("Log Expires After", clock(*age)),
        None => page.field("Log Retained", size(*bytes) + &limit.unwrap_or_default()),
    }
}

fn size(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

fn trail_read(page: &mut Page, trail: &TrailName, TrailPoint { position, time, .. }: TrailPoint) {
    let time = time.map(|time| time.precise().to_string());

    page.field("Log Read Checkpoint", format!("File {}", trail.file(position.seqno).display()));
    page.field("", format!("{}  RBA {}", time.as_deref().unwrap_or("First Record"), position.rba));
}

fn table_read(page: &mut Page, load: &TableLoad, read: &SourcePoint) {
    match load.table.as_ref().filter(|_| TableLoad::is_end(&read.position)) {
        Some((table, rows)) => {
            page.field("Log Read Checkpoint", format!("Table {table}"));
            page.field("", format!("{}  Record {rows}", read.time.precise()));
        }
        None => page.field("Log Read Checkpoint", NOT_AVAILABLE),
    }
    if let Some(csn) = TableLoad::csn_of(&read.position) {
        page.field("Load CSN", csn);
    }
    page.field("Task", "SOURCEISTABLE");
}

fn troubles(page: &mut Page, info: &GroupInfo) {
    page.gap();

    if let Some(cause) = &info.cause {
        page.field("Abended Because", cause);
    }
    info.concerns.iter().for_each(|concern| super::message(page, concern));
}

fn target_trails(page: &mut Page, progress: &ExtractProgress) {
    page.heading("  Target Extract Trails:");
    page.heading(
        "  Trail Name                                       Seqno        RBA     Max MB Trail Type",
    );

    for trail in &progress.trails {
        let (name, position, megabytes) = (&trail.name, trail.position(), trail.megabytes);
        page.line(format!(
            "  {name:<43} {:>10} {:>10} {megabytes:>10} {}",
            position.seqno, position.rba, trail.kind
        ));
    }
}

/// Replicat applies in commit order, so the place to reposition Extract at is its last commit.
fn target_position(page: &mut Page, row: Option<&CheckpointRowInfo>) {
    let csn = match row.map(|row| row.last_csn) {
        Some(Some(csn)) => csn.to_string(),
        Some(None) => NOT_AVAILABLE.to_owned(),
        None => "(requires database login)".to_owned(),
    };

    page.heading(format!("  Current Log BSN value: {csn}"));
    page.heading(format!("  Last Committed Transaction CSN value: {csn}"));
}

fn runs<P>(page: &mut Page, checkpoint: &Checkpoint<P>) {
    let time = |time: Option<Timestamp>| time.map_or("First Record".to_owned(), to_the_minute);
    let row = |source: &str, begin: &str, end: &str| format!("  {source:<39} {begin:<18}{end}");

    page.heading(row("Extract Source", "Begin", "End"));
    for run in &checkpoint.runs {
        page.line(row(&run.source, &time(run.begin), &time(run.end)));
    }
    page.line(row(NOT_AVAILABLE, "* Initialized *", &to_the_minute(checkpoint.created)));
}

fn files(page: &mut Page, files: &GroupFiles, checkpoint_table: Option<String>) {
    page.gap();
    page.field("Current directory", files.home.display());
    page.gap();
    page.field("Report file", files.report.display());
    page.field("Parameter file", files.parameters.display());
    page.field("Checkpoint file", files.checkpoint.display());

    if let Some(table) = checkpoint_table {
        page.field("Checkpoint table", table);
    }
    page.field("Process file", files.process.display());
    page.field("Error log", files.event_log.display());
}

fn to_the_minute(time: Timestamp) -> String {
    time.local().format("%Y-%m-%d %H:%M").to_string()
}
