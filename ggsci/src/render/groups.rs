//! Replies to the commands that change a group, or ask its process.

use ogg_core::names::{Group, GroupKind};
use ogg_core::process::Activity;
use ogg_manager::{Asked, Delivery, Effect, Lag, LiveStatus, PerGroup};

use super::page::Page;
use super::{View, checkpoints};

pub fn altered(page: &mut Page, group: &Group, _: &()) {
    page.line(format!("{} altered.", group.kind));
}

pub fn deleted(page: &mut Page, group: &Group, _: &()) {
    page.line(format!("Deleted {group}."));
}

pub fn cleaned_up(page: &mut Page, group: &Group, _: &()) {
    page.line(format!("Cleanup of {group} completed."));
}

pub fn started(page: &mut Page, group: &Group, effect: &Effect) {
    page.heading(match effect {
        Effect::Changed => format!("Sending START request to MANAGER ...\n{group} starting"),
        Effect::Unchanged => format!("{group} is already running."),
    });
}

pub fn stopped(page: &mut Page, group: &Group, effect: &Effect) {
    page.heading(match effect {
        Effect::Changed => format!("Sending STOP request to {group} ...\nRequest processed."),
        Effect::Unchanged => format!("{group} is already stopped."),
    });
}

pub fn killed(page: &mut Page, group: &Group, effect: &Effect) {
    page.line(match effect {
        Effect::Changed => format!("Killed process for {group}."),
        Effect::Unchanged => format!("{group} not currently running."),
    });
}

/// Each process's answer, directly under the line that says who was asked.
pub fn answers<T>(
    page: &mut Page,
    all: &PerGroup<Asked<T>>,
    view: &View,
    show: fn(&mut Page, &Group, &T, &View),
) {
    page.each_group(all, |page, group, asked| {
        match asked {
            Asked::NotRunning => page.line(format!("{group} not currently running.")),
            Asked::Answer(answer) => {
                page.line(format!("Sending {} request to {group} ...", view.sent));
                show(page, group, answer, view);
            }
        }
        page.gap();
    });
}

pub fn delivery(page: &mut Page, _: &Group, delivery: &Delivery, _: &View) {
    page.line(match delivery {
        Delivery::Done => "Request processed.",
        Delivery::Pending => {
            "Request queued. The group is busy, and will carry it out when it can."
        }
    });
}

pub fn lag(page: &mut Page, group: &Group, lag: &Lag, view: &View) {
    if view.sent == "LOGEND" {
        return page.line(if lag.at_eof { "YES." } else { "NO." });
    }

    page.line(match lag.last_record {
        Some(lag) => format!("Last record lag {} seconds.", lag.as_secs()),
        None => "No records yet processed.".to_owned(),
    });
    if lag.at_eof {
        page.line("At EOF, no more records to process");
    }
    if let Some(pulse) = &lag.heartbeat {
        super::heartbeat::pulse(page, group, pulse, lag.at_eof);
    }
}

pub fn live_status(page: &mut Page, group: &Group, status: &LiveStatus, _: &View) {
    let LiveStatus { pid, live } = status;
    let recovered = group.kind == GroupKind::Extract
        && matches!(live.activity, Activity::Processing | Activity::AtEof);

    page.gap();
    page.line(format!("{group} (PID {pid})"));
    page.line(format!(
        "  Current status: {}{}",
        if recovered { "Recovery complete: " } else { "" },
        live.activity
    ));

    if let Some(point) = &live.source {
        page.gap();
        page.line("  Current read position:");
        checkpoints::source_point(page, "  ", point.position.csn, point.known_time());
    }

    for (trail, point) in &live.trails {
        if group.kind == GroupKind::Extract {
            page.gap();
            page.line("  Current write position:");
        }
        checkpoints::trail_point(page, "  ", trail, point.position, point.time);
    }

    if group.kind == GroupKind::Replicat {
        page.line(format!("  {} records in current transaction", live.records_in_transaction));
    }

    page.gap();
    live.concerns.iter().for_each(|concern| super::message(page, concern));
}
