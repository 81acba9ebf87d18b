//! Replies about Manager.

use ogg_core::trail::TrailName;
use ogg_manager::{Child, Effect, Fate, FileRun, ManagerInfo, PurgeReport};
use ogg_prompt::Colour;

use super::View;
use super::page::{Page, counted};

pub fn started(page: &mut Page, effect: Effect) {
    page.line(match effect {
        Effect::Changed => "Manager started.",
        Effect::Unchanged => "Manager is already running.",
    });
}

pub fn stopped(page: &mut Page, effect: Effect) {
    page.line(match effect {
        Effect::Changed => {
            "Sending STOP request to MANAGER ...\nRequest processed.\nManager stopped."
        }
        Effect::Unchanged => "Manager is already stopped.",
    });
}

pub fn info(page: &mut Page, info: Option<&ManagerInfo>, view: &View) {
    let Some(ManagerInfo { pid, host, port, started }) = info else {
        page.line("Manager is DOWN!");
        return page.colour("DOWN!", Colour::Red);
    };

    page.line(format!("Manager is running (IP port {host}.{port}, Process ID {pid})."));
    if view.detail {
        page.field("Started", started);
    }
}

pub fn children(page: &mut Page, children: &[Child]) {
    page.heading("Sending CHILDSTATUS request to MANAGER ...");
    page.heading(format!("Child Process Status - {} Entries", children.len()));

    let mut row = |[group, pid, restarts, restart_at, since]: [&str; 5]| {
        page.line(format!("{group:<18}{pid:>8}{restarts:>7}  {restart_at:<21}{since}"));
    };
    row(["Group", "Process", "Retry", "Retry Time", "Start Time"]);

    for Child { group, pid, since, restarts, restart_at } in children {
        row([
            &group.to_string(),
            &pid.map_or("None".to_owned(), |pid| pid.to_string()),
            &restarts.to_string(),
            &restart_at.map_or("None".to_owned(), |time| time.to_string()),
            &since.to_string(),
        ]);
    }
}

pub fn purge(page: &mut Page, report: &PurgeReport) {
    if report.rules.is_empty() {
        return page.line("mgr.prm has no PURGEOLDEXTRACTS rule, so every trail file is kept.");
    }

    page.line("PurgeOldExtracts Rules");
    report.rules.iter().for_each(|rule| page.line(format!("  {rule}")));

    page.each(&report.trails, |page, trail, runs| {
        page.gap();
        page.line(format!("Trail {trail}"));
        runs.iter().for_each(|run| page.line(file_run(trail, run)));
    });
}

fn file_run(trail: &TrailName, run: &FileRun) -> String {
    let name = |seqno| trail.file(seqno).file_name().unwrap_or_default().display().to_string();
    let files = match run.files {
        1 => name(run.first),
        count => format!("{} to {} ({})", name(run.first), name(run.last), counted(count, "file")),
    };

    match &run.fate {
        Fate::Due => format!("  {files}: due to be purged"),
        Fate::Purged => format!("  {files}: purged"),
        Fate::Archived(folder) => format!("  {files}: archived to {} and purged", folder.display()),
        Fate::Kept(keepers) => format!("  {files}: kept by {}", keepers.join(", ")),
    }
}
