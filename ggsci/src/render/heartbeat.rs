//! Replies about heartbeats: the tables, a group's last beat, and the history of its lag.

use ogg_core::names::{Group, GroupKind, TableName};
use ogg_manager::{
    Arrival, Health, HeartbeatObject, HeartbeatReply, HeartbeatSettings, LagHistory, Pulse, Spread,
    Stage,
};
use ogg_prompt::Colour;

use super::page::{Page, counted};

const CHART_LINES: i64 = 4;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn reply(page: &mut Page, reply: &HeartbeatReply) {
    match reply {
        HeartbeatReply::Configured { is_new: true, .. } => {}
        HeartbeatReply::Configured { table, settings: now, .. } => {
            page.line(format!("HEARTBEAT table {table} has these settings."));
            settings(page, now);
        }
        HeartbeatReply::Info { table, objects: found, seed, jobs } => {
            objects(page, table, found, "exists");

            if let Some(seed) = seed {
                settings(page, &seed.settings);
                page.line(format!("Last beat: {}.", seed.beat));
            }
            if !jobs {
                page.line("This home's Manager has no jobs for it. ADD HEARTBEATTABLE adds them.");
            }
        }
        HeartbeatReply::Deleted { table, objects: dropped } => {
            objects(page, table, dropped, "dropped");
            page.line("Manager has no more jobs for it.");
        }
        HeartbeatReply::EntriesDeleted(count) => {
            page.line(format!(
                "Deleted {} from the heartbeat table.",
                counted(*count as u64, "row")
            ));
        }
        HeartbeatReply::History { histories, exported } => {
            if histories.is_empty() {
                page.line("No ER groups found.");
            }
            histories.iter().for_each(|each| history(page, each));

            if let Some(path) = exported {
                let beats = counted(histories.iter().map(|each| each.beats).sum(), "heartbeat");
                page.heading(format!("Wrote {beats} to {}.", path.display()));
            }
        }
    }
}

fn objects(page: &mut Page, table: &TableName, objects: &[HeartbeatObject], state: &str) {
    for object in objects {
        page.line(format!("HEARTBEAT {} {} {state}.", object.kind(), object.name(table)));
    }
}

fn settings(page: &mut Page, settings: &HeartbeatSettings) {
    page.line(format!("Frequency interval: {} seconds.", settings.frequency_seconds));
    page.line(format!("Purge frequency interval: {} days.", settings.purge_frequency_days));
    page.line(format!("Retention time: {} days.", settings.retention_days));

    if settings.target_only {
        page.line("Target only: it makes no beats.");
    }
}

/// What LAG adds below GoldenGate's lines.
pub fn pulse(page: &mut Page, group: &Group, pulse: &Pulse, at_eof: bool) {
    page.gap();

    match pulse {
        Pulse::Source { database, beat, age, is_beating } => {
            page.field("Heartbeat Source", database);
            page.field("Heartbeat Age", format!("{:.6} seconds ({beat})", age.as_secs_f64()));
            status(page, if *is_beating { ("BEATING", Colour::Green, "") } else { SILENT });
        }
        Pulse::Arrived { arrival, age, health } => {
            stages(page, arrival);
            page.field(
                "Heartbeat Age",
                format!("{:.6} seconds ({})", age.as_secs_f64(), arrival.beat),
            );
            status(page, verdict(*health, at_eof));
        }
        Pulse::NoneArrived => page.line(
            "No heartbeat has arrived yet. LAG EXTRACT at the source shows whether it sends any.",
        ),
        Pulse::NoTable(table) => {
            let side = if group.kind == GroupKind::Extract { "source" } else { "target" };
            page.line(format!(
                "The {side} has no heartbeat table {table}. See ADD HEARTBEATTABLE."
            ));
        }
        Pulse::Unknown(cause) => page.line(format!("The heartbeats cannot be read. {cause}")),
    }
}

fn stages(page: &mut Page, arrival: &Arrival) {
    page.field("Heartbeat Source", &arrival.source);
    page.field("Heartbeat Path", &arrival.path);

    for stage in Stage::ALL {
        if let Some(lag) = stage.lag(arrival) {
            page.field(&format!("  {stage:?} Lag"), format!("{lag} seconds"));
        }
    }
}

/// A word, its colour, and what it means.
type Verdict = (&'static str, Colour, &'static str);

const SILENT: Verdict = (
    "SILENT",
    Colour::Yellow,
    "The source sends no beats. Check its Manager, and INFO HEARTBEATTABLE there.",
);

fn verdict(health: Health, at_eof: bool) -> Verdict {
    match health {
        Health::Current => ("CURRENT", Colour::Green, ""),
        Health::Behind => ("BEHIND", Colour::Yellow, "Beats arrive, long after they were made."),
        Health::SourceSilent => SILENT,
        Health::DataOnly => (
            "DATA ONLY",
            Colour::Yellow,
            "Later transactions came without beats. See ggserr.log here and at the source.",
        ),
        Health::Stalled if at_eof => (
            "STALLED",
            Colour::Red,
            "The next beat is overdue, and nothing waits here. Run LAG ER * at the source.",
        ),
        Health::Stalled => (
            "STALLED",
            Colour::Red,
            "The next beat is overdue, and this Replicat is busy or blocked.",
        ),
    }
}

fn status(page: &mut Page, (word, colour, meaning): Verdict) {
    page.field("Heartbeat Status", word);
    page.colour(word, colour);

    if !meaning.is_empty() {
        page.line(format!("  {meaning}"));
    }
}

fn history(page: &mut Page, history: &LagHistory) {
    let LagHistory { group, from, to, beats, path, stages, .. } = history;
    page.gap();
    page.line(format!(
        "REPLICAT {group} applied {} from {from} to {to}.",
        counted(*beats, "heartbeat")
    ));

    let Some(path) = path else { return };
    page.field("Heartbeat Path", path);
    page.gap();
    page.line(format!("{:<14}{:>15}{:>15}{:>15}", "Lag in seconds", "Median", "p99", "Maximum"));

    for (stage, Spread { median, p99, maximum }) in stages {
        page.line(format!("{:<14}{median:>15}{p99:>15}{maximum:>15}", format!("{stage:?}")));
    }
    page.heading("Greatest total lag, and a gap where no beat arrived:");
    chart(page, history);
}

fn chart(page: &mut Page, history: &LagHistory) {
    let LagHistory { chart, chart_from, to, .. } = history;
    let Some(top) = chart.iter().flatten().max() else { return };
    let eighths = |lag: i64| (lag.saturating_mul(CHART_LINES * 8) / top.0.max(1)).max(1);

    for line in (0..CHART_LINES).rev() {
        let bar = |height: i64| EIGHTHS[(height - line * 8).clamp(0, 8) as usize];
        let bars: String = chart.iter().map(|lag| bar(lag.map_or(0, |it| eighths(it.0)))).collect();

        let label = match line {
            0 => "0".to_owned(),
            _ if line == CHART_LINES - 1 => top.to_string(),
            _ => String::new(),
        };
        page.line(format!("{label:>14} |{bars}"));
    }
    let (start, end) = (chart_from.to_string(), to.to_string());
    let width = chart.len().saturating_sub(start.len());
    page.line(format!("{:16}{start}{end:>width$}", ""));
}
