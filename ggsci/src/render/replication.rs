//! Replications: the problems, the plan, the outcome of a load, and INFO.

use ogg_core::time::clock;
use ogg_manager::{
    Effect, ExistingRows, JobInfo, JobState, Loaded, Outcome, PerGroup, Problem, Proposal,
    ReplicationInfo, ReplicationName, ReplicationReply, ReplicationStage, Summary, SurveyedTable,
    TableState,
};

use super::groups;
use super::page::{Page, counted};
use super::progress::{grouped, percent, progress_line, size};

pub fn show(page: &mut Page, reply: &ReplicationReply) {
    match reply {
        ReplicationReply::Problems(all) => problems(page, all),
        ReplicationReply::Planned(proposal) => plan(page, proposal),
        ReplicationReply::Loading(name) => {
            page.line(format!(
                "The load of {name} is running. INFO REPLICATION {name} shows its progress."
            ));
        }
        ReplicationReply::Loaded { name, loaded: outcome, groups } => {
            loaded(page, name, outcome, groups)
        }
        ReplicationReply::Info(all) if all.is_empty() => page.line("No replications found."),
        ReplicationReply::Info(all) => all.iter().for_each(|each| info(page, each)),
        ReplicationReply::Stopped { job, groups } => {
            if *job == Effect::Changed {
                page.line("Job stopped.");
            }
            page.each_group(groups, groups::stopped);
        }
        ReplicationReply::JobStopped(Effect::Changed) => page.line("Job stopped."),
        ReplicationReply::JobStopped(Effect::Unchanged) => page.line("No job is running."),
        ReplicationReply::Deleted(name) => {
            page.line(format!("Replication {name} deleted. The target keeps its tables and rows."));
        }
    }
}

fn problems(page: &mut Page, all: &[Problem]) {
    page.error(&format!("Found {}, and changed nothing.", counted(all.len() as u64, "problem")));

    for (number, Problem { cause, remedy }) in (1..).zip(all) {
        page.gap();
        page.line(format!("{number:>2}. {cause}"));
        remedy.lines().for_each(|line| page.line(format!("    {line}")));
    }
}

fn plan(page: &mut Page, proposal: &Proposal) {
    let Proposal { name, source, target, extract, replicat, files, .. } = proposal;
    page.heading(format!(
        "Dry run of replication {name}: no problem was found, and nothing was changed."
    ));
    page.field("Source", source);
    page.field("Target", target);
    page.gap();

    let row = |table: &SurveyedTable| {
        let (rows, bytes) = table.size.unwrap_or_default();
        let targets: Vec<_> = table.targets.iter().map(ToString::to_string).collect();
        let action = match proposal.existing_rows {
            _ if table.targets.iter().all(|it| proposal.created.contains(it)) => "create",
            ExistingRows::Refuse => "fill",
            ExistingRows::Replace => "replace",
            ExistingRows::Append => "append",
        };
        [
            table.source.to_string(),
            targets.join(", "),
            action.to_owned(),
            grouped(rows),
            size(bytes),
        ]
    };
    let header = ["Table", "Target", "Action", "Rows (est.)", "Size"];
    columns(page, header, 3, proposal.tables.iter().map(row));

    for (title, lines) in
        [("To be created in the target:", &proposal.objects), ("Left out:", &proposal.omissions)]
    {
        list(page, title, lines.iter().map(String::as_str));
    }
    for (group, text) in [(extract, &files.extract), (replicat, &files.replicat)] {
        list(page, &format!("dirprm/{}.prm:", group.lower()), text.lines());
    }
}

fn loaded(page: &mut Page, name: &ReplicationName, loaded: &Loaded, groups: &PerGroup<Summary>) {
    match loaded.csn {
        None => page.line(format!("Every table of {name} is loaded already.")),
        Some(csn) => {
            let tables = loaded.tables.iter();
            let rows = tables.map(|it| [it.name.to_string(), grouped(it.rows), size(it.bytes)]);
            columns(page, ["Table", "Rows", "Size"], 1, rows);

            let tables = counted(loaded.tables.len() as u64, "table");
            page.heading(format!(
                "Loaded {tables} of {name}, as of CSN {csn}. Later changes follow."
            ));
        }
    }
    statuses(page, groups, false);
}

fn info(page: &mut Page, info: &ReplicationInfo) {
    let ReplicationInfo { name, source, target, trail, stage, groups, job, tables } = info;
    page.gap();
    page.field("Replication", name);
    page.field("Source", source);
    page.field("Target", target);
    page.field("Trail", trail);

    match stage {
        ReplicationStage::SettingUp => {
            page.field("State", "SETTING UP. If that was interrupted, give REPLICATE again.")
        }
        ReplicationStage::Deleting => {
            page.field("State", "DELETING. If that was interrupted, give DELETE REPLICATION again.")
        }
        ReplicationStage::Loading | ReplicationStage::Streaming => {}
    }
    statuses(page, groups, true);

    if let Some(JobInfo { task, state }) = job {
        let state = match state {
            JobState::Running(progress) => format!("RUNNING. {}", progress_line(progress)),
            JobState::Stopped => "STOPPED".to_owned(),
            JobState::Killed => "KILLED".to_owned(),
            JobState::Failed(cause) => format!("FAILED. {cause}"),
        };
        page.field(&format!("Job ({task})"), state);
    }
    page.gap();

    let state = |state: &TableState| match state {
        TableState::Loading(Some(share)) => format!("LOADING {}", percent(*share)),
        TableState::Loading(None) => "LOADING".to_owned(),
        TableState::Loaded => "LOADED".to_owned(),
        TableState::Streaming => "STREAMING".to_owned(),
    };
    columns(
        page,
        ["Table", "State"],
        2,
        tables.iter().map(|(name, it)| [name.to_string(), state(it)]),
    );
}

fn statuses(page: &mut Page, groups: &PerGroup<Summary>, with_lag: bool) {
    for each in groups {
        match &each.outcome {
            Outcome::Ok(Summary { status, lag, .. }) => {
                let lag = if with_lag { format!(", lag {}", clock(*lag)) } else { String::new() };
                page.field(&each.subject.to_string(), format!("{status}{lag}"));
                page.colour_status(*status);
            }
            Outcome::Error(cause) => page.error(cause),
        }
    }
}

fn list<'a>(page: &mut Page, title: &str, lines: impl Iterator<Item = &'a str>) {
    for (at, line) in lines.enumerate() {
        if at == 0 {
            page.gap();
            page.line(title);
        }
        page.line(format!("  {line}"));
    }
}

/// The columns from `first_number` on are aligned to the right.
fn columns<const N: usize>(
    page: &mut Page,
    header: [&str; N],
    first_number: usize,
    rows: impl Iterator<Item = [String; N]>,
) {
    let rows: Vec<_> = [header.map(str::to_owned)].into_iter().chain(rows).collect();
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);

    for row in &rows {
        let cells = row.iter().zip(widths).enumerate().map(|(at, (cell, width))| {
            if at < first_number { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        page.line(cells.collect::<Vec<_>>().join("  "));
    }
}
