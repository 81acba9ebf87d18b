//! Throughput and heartbeat lag over time, as columns for a chart and as CSV.

use std::fmt::Write;
use std::fs::File;
use std::time::Duration;

use ogg_core::files::OnFile;
use ogg_core::home::Subdir;
use ogg_core::names::{Group, GroupKind};
use ogg_core::time::Timestamp;
use ogg_manager::{Export, HeartbeatRequest, LagColumn, RemoteReply, RemoteRequest, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::groups::path_of;
use super::view;
use crate::call::{Call, reply};
use crate::failure::{Failure, Result};
use crate::history::Point;
use crate::observer::seconds_now;
use crate::route::{Answer, Content, Query, Route};

const CSV: &str = "text/csv; charset=utf-8";
const COLUMNS: usize = 720;
const SECONDS_MAX: u32 = 366 * 86_400;

pub fn routes() -> Vec<Route> {
    let throughput = |kind| {
        [
            view(&path_of(kind, "/info/throughput"), "A group's rate and lag over time")
                .json(move |call, Query(period)| throughput(call, &call.group(kind)?, period)),
            view(&path_of(kind, "/info/throughput.csv"), "The same for a spreadsheet")
                .raw(CSV, move |call, Query(period)| {
                    throughput_csv(call, &call.group(kind)?, period)
                }),
        ]
    };
    let below_replicat = |path| path_of(GroupKind::Replicat, path);
    let heartbeats = [
        view(&below_replicat("/info/heartbeats"), "The greatest lag of each stage over time")
            .json(heartbeats),
        view(&below_replicat("/info/heartbeats.csv"), "Every beat of the period")
            .raw(CSV, heartbeats_csv),
    ];
    GroupKind::ALL.into_iter().flat_map(throughput).chain(heartbeats).collect()
}

#[derive(Deserialize, JsonSchema)]
struct Period {
    /// How far back to go. An hour by default, and a year at most.
    seconds: Option<u32>,
}

impl Period {
    fn seconds(&self) -> Result<u32> {
        Some(self.seconds.unwrap_or(3600))
            .filter(|seconds| (1..=SECONDS_MAX).contains(seconds))
            .ok_or_else(|| Failure::bad_request(format!("Give seconds from 1 to {SECONDS_MAX}.")))
    }
}

#[derive(Serialize, JsonSchema)]
struct Throughput {
    /// The seconds that each point stands for.
    step: u32,
    /// In seconds since 1970.
    times: Vec<u32>,
    /// Changes a second.
    rates: Vec<f32>,
    /// The greatest, in seconds.
    lags: Vec<f32>,
}

fn throughput(call: &Call, group: &Group, period: Period) -> Result<Throughput> {
    let (points, step) =
        call.observer.history().recent(&group.name, seconds_now(), period.seconds()?);

    Ok(Throughput {
        step,
        times: points.iter().map(|point| point.time).collect(),
        rates: points.iter().map(Point::rate).collect(),
        lags: points.iter().map(|point| point.lag).collect(),
    })
}

/// It holds only times and numbers, so nothing needs quoting.
fn throughput_csv(call: &Call, group: &Group, period: Period) -> Result<Answer> {
    let Throughput { times, rates, lags, .. } = throughput(call, group, period)?;
    let mut text = "time,changes_per_second,lag_seconds\n".to_owned();

    for ((time, rate), lag) in times.into_iter().zip(rates).zip(lags) {
        _ = writeln!(text, "{},{rate:.2},{lag:.3}", Timestamp(i64::from(time) * 1_000_000));
    }
    Ok(Answer {
        file_name: Some(format!("{}-throughput.csv", group.name)),
        ..Answer::new(CSV, text)
    })
}

/// Lags are in seconds. A stage that the path lacks has only nulls.
#[derive(Serialize, JsonSchema)]
struct Heartbeats {
    /// In seconds since 1970.
    times: Vec<f64>,
    extract: Vec<Option<f64>>,
    pump: Vec<Option<f64>>,
    replicat: Vec<Option<f64>>,
    total: Vec<Option<f64>>,
}

/// A failure may quote the parameter file or the database.
fn guarded(call: &Call, failure: Failure) -> Failure {
    let otherwise =
        "The heartbeats cannot be read. They need ADD HEARTBEATTABLE on both databases.";
    Failure { text: call.guarded(&failure.text, otherwise), ..failure }
}

fn heartbeats(call: &Call, Query(period): Query<Period>) -> Result<Heartbeats> {
    let replicat = call.group(GroupKind::Replicat)?.name;
    let period = Duration::from_secs(period.seconds()?.into());

    let reply = call.ask_remote(RemoteRequest::LagChart { replicat, period, columns: COLUMNS });
    let columns = reply!(reply.map_err(|it| guarded(call, it))?, RemoteReply::LagChart(it) => it);

    let [extract, pump, replicat, total] = std::array::from_fn(|stage| {
        let seconds = |column: &LagColumn| Some(column.greatest[stage]?.0 as f64 / 1e6);
        columns.iter().map(seconds).collect()
    });
    let times = columns.iter().map(|column| column.time.0 as f64 / 1e6).collect();
    Ok(Heartbeats { times, extract, pump, replicat, total })
}

/// The file of LAG ... HISTORY, which keeps names from being taken for formulas.
fn heartbeats_csv(call: &Call, Query(period): Query<Period>) -> Result<Answer> {
    let (group, temporary) =
        (call.group(GroupKind::Replicat)?, call.home.subdir(Subdir::Temporary));
    let period = Duration::from_secs(period.seconds()?.into());

    let folder = tempfile::tempdir_in(&temporary).on_file("write in", &temporary)?;
    let path = folder.path().join("heartbeats.csv");
    let export = Some(Export { path: path.clone(), replace: false });

    let request = HeartbeatRequest::History { groups: (&group).into(), period, export };
    call.ask(Request::Heartbeat(request)).map_err(|it| guarded(call, it))?;

    let file = File::open(&path).on_file("open", &path)?;
    let length = file.metadata().on_file("examine", &path)?.len();

    Ok(Answer {
        content: Content::File(file, length),
        file_name: Some(format!("{}-heartbeats.csv", group.name)),
        ..Answer::new(CSV, "")
    })
}
