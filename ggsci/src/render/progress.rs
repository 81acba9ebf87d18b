//! A job's progress on one line, with the figures rounded for people.

use std::time::Duration;

use ogg_core::time::clock;
use ogg_manager::Progress;

/// `Copying rows: 41%, 1,200,000 rows, 85.2 MB/s, 00:01:12 left`
pub fn progress_line(progress: &Progress) -> String {
    let Progress { stage, elapsed, rows, bytes, share_done, time_left, .. } = progress;
    let mut figures = Vec::from_iter(share_done.map(percent));

    if *rows > 0 {
        figures.push(format!("{} rows", grouped(*rows)));
    }
    if *bytes > 0 {
        figures.push(rate(*bytes, *elapsed));
    }
    figures.extend(time_left.map(|left| format!("{} left", clock(left))));

    if figures.is_empty() { stage.clone() } else { format!("{stage}: {}", figures.join(", ")) }
}

pub fn percent(share: f64) -> String {
    format!("{}%", (share * 100.0).floor())
}

/// `1,200,000`
pub fn grouped(number: u64) -> String {
    match (number / 1000, number % 1000) {
        (0, ones) => ones.to_string(),
        (thousands, ones) => format!("{},{ones:03}", grouped(thousands)),
    }
}

/// `85.2 MB`
pub fn size(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB")];
    let (unit, name) =
        units.into_iter().find(|(unit, _)| bytes as f64 >= *unit).unwrap_or((1e3, "kB"));

    format!("{:.1} {name}", bytes as f64 / unit)
}

fn rate(bytes: u64, elapsed: Duration) -> String {
    format!("{}/s", size((bytes as f64 / elapsed.as_secs_f64().max(0.001)) as u64))
}
