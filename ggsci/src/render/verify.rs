//! What VERIFY, WAIT and CUTOVER have found. The verdict is always the last line.

use std::time::Duration;

use ogg_manager::{CutOver, TableOutcome, Verified, Waited};
use ogg_prompt::Colour;

use super::page::{Page, counted};

pub fn waited(page: &mut Page, Waited { replicat, csn, took }: &Waited) {
    page.line(format!(
        "REPLICAT {replicat} has applied everything up to CSN {csn} ({}).",
        seconds(*took)
    ));
}

pub fn verified(page: &mut Page, verified: &Verified) {
    tables(page, verified, verified.tables.iter());

    for table in &verified.not_compared {
        page.line(format!("{table} was not compared, as its mapping does not just copy rows."));
    }
    for TableOutcome { target, kept, .. } in verified.tables.iter().filter(|it| it.kept > 0) {
        let rows = counted(*kept, "row");
        page.line(format!(
            "{target} has {rows} of its own, as APPEND allows. Add STRICT for the keys."
        ));
    }
    if verified.restarted {
        page.line(
            "Replicat had abended. Its backlog was part of the repair, and it is running again.",
        );
    }
    let (count, compared) = (verified.differences(), compared(verified));
    let (verdict, colour) = match (count, verified.repaired) {
        (0, _) => ("No row differs.".to_owned(), Colour::Green),
        (_, true) => (format!("Repaired {}.", counted(count, "row")), Colour::Green),
        (1, false) => ("1 row differs.".to_owned(), Colour::Red),
        (_, false) => (format!("{count} rows differ."), Colour::Red),
    };
    page.gap();
    page.line(format!("{compared} in {}. {verdict}", seconds(verified.took)));
    page.colour(&verdict, colour);
}

pub fn cut_over(page: &mut Page, answer: &CutOver) {
    let recheck = &answer.recheck;
    tables(page, recheck, recheck.tables.iter().filter(|table| table.differences() > 0));

    if !recheck.tables.is_empty() {
        page.line(format!("{}.", compared(recheck)));
    }
    if answer.sequences_advanced > 0 {
        page.line(format!("Advanced {}.", counted(answer.sequences_advanced, "sequence")));
    }
    answer.views_refreshed.iter().for_each(|view| page.line(format!("Refreshed {view}.")));
    answer.notes.iter().for_each(|note| page.line(note));

    page.gap();
    answer.obstacles.iter().for_each(|obstacle| page.line(format!("- {obstacle}")));
    page.gap();

    let (verdict, colour) = if answer.safe { ("YES", Colour::Green) } else { ("NO", Colour::Red) };
    page.line(format!("Safe to switch: {verdict} ({}).", seconds(answer.took)));
    page.colour(verdict, colour);
}

fn tables<'a>(
    page: &mut Page,
    verified: &Verified,
    shown: impl Iterator<Item = &'a TableOutcome> + Clone,
) {
    let width = shown.clone().map(|table| table.target.to_string().chars().count()).max();
    let Some(width) = width.map(|width| width.max("Table".len())) else { return };
    page.line(format!(
        "{:width$} {:>12} {:>9} {:>9} {:>9}",
        "Table", "Rows", "Missing", "Extra", "Differing"
    ));

    for TableOutcome { target, rows, missing, extra, changed, .. } in shown.clone() {
        page.line(format!(
            "{:width$} {rows:>12} {missing:>9} {extra:>9} {changed:>9}",
            target.to_string()
        ));
    }
    for table in shown.filter(|table| !table.examples.is_empty()) {
        page.gap();
        page.line(format!("{}:", table.target));
        table.examples.iter().for_each(|difference| page.line(format!("  {difference}")));
    }
    page.gap();

    if let Some(listing) = &verified.listing {
        page.line(format!("Every difference is listed in {}.", listing.display()));
    }
}

fn compared(verified: &Verified) -> String {
    let rows = verified.tables.iter().map(|table| table.rows).sum();
    format!(
        "Compared {} of {}",
        counted(rows, "row"),
        counted(verified.tables.len() as u64, "table")
    )
}

fn seconds(time: Duration) -> String {
    format!("{:.1} s", time.as_secs_f64())
}
