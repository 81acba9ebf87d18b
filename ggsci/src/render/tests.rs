//! Layouts to the column, with values that a transcript would have to blur or cannot bring about.

use std::time::Duration;

use ogg_core::checkpoint::{
    Checkpoint, ExtractProgress, OutputTrail, Registration, Retention, SourcePoint, TrailKind,
};
use ogg_core::names::{Group, GroupKind, TableName};
use ogg_core::position::{Identity, Rba, SourcePosition, TrailPosition};
use ogg_core::process::Status;
use ogg_core::stats::{Counts, Flow, Stats};
use ogg_core::time::Timestamp;
use ogg_core::trail::TrailMark;
use ogg_manager::{Asked, Each, GroupFiles, GroupInfo, KindInfo, Outcome, PerGroup, Summary};

use super::*;

fn text(reply: Reply, view: View) -> String {
    render(Some(&reply), &[], &view, &|_, word| word.to_owned())
}

fn of_ext1<T>(value: T) -> PerGroup<T> {
    let subject = Group { kind: GroupKind::Extract, name: "ext1".parse().unwrap() };
    vec![Each { subject, outcome: Outcome::Ok(value) }]
}

fn at(time: &str) -> Timestamp {
    format!("2025-03-04 {time}").parse().unwrap()
}

fn running(lag_seconds: u64) -> Summary {
    let (lag, since_checkpoint) = (Duration::from_secs(lag_seconds), Duration::from_secs(7));
    Summary { status: Status::Running, pid: Some(5120), lag, since_checkpoint }
}

#[test]
fn a_lag_of_many_days_keeps_the_columns_of_info_all() {
    let groups = of_ext1(running(529 * 3600 + 12 * 60 + 40));

    assert_eq!(
        text(Reply::Overview { manager: None, groups }, View::default()),
        "\
Program     Status      Group       Lag at Chkpt  Time Since Chkpt

MANAGER     STOPPED
EXTRACT     RUNNING     EXT1        529:12:40     00:00:07"
    );
}

#[test]
fn an_extracts_detail_has_its_values_in_their_columns() {
    let lsn = |text: &str| text.parse().unwrap();
    let position = SourcePosition { csn: lsn("0/3A1B2F8"), anchor: Vec::new() };
    let mut progress = ExtractProgress::new(
        Registration { name: "ext1_0123456789abcdef".to_owned(), source_id: String::new() },
        SourcePoint { position, time: at("09:20:26.694734") },
    );

    let seqno = 3.try_into().unwrap();
    let position = TrailPosition { seqno, rba: Rba(20388) };
    progress.trails.push(OutputTrail {
        written: Some(TrailMark { trail: Identity(1), position }),
        ..OutputTrail::new(TrailKind::Local, "./dirdat/aa".parse().unwrap(), 500, seqno)
    });

    let checkpoint = Checkpoint::new("ext1".parse().unwrap(), progress);
    let retention = Retention {
        holder: "Replication Slot".to_owned(),
        reader_pid: Some(5131),
        oldest: lsn("0/3A1B2C0"),
        acknowledged: lsn("0/3A1B2F8"),
        newest: lsn("0/3A1B2F8"),
        bytes: 2_500_000,
        bytes_left: Some(64_000_000),
        expires_after: None,
    };
    let info = GroupInfo {
        summary: running(2),
        cause: None,
        concerns: Vec::new(),
        files: GroupFiles {
            home: "/ogg".into(),
            report: "/ogg/dirrpt/EXT1.rpt".into(),
            parameters: "/ogg/dirprm/ext1.prm".into(),
            checkpoint: "/ogg/dirchk/EXT1.cpe".into(),
            process: "/ogg/dirpcs/EXT1.pce".into(),
            event_log: "/ogg/ggserr.log".into(),
        },
        state: KindInfo::Extract {
            checkpoint: Box::new(Checkpoint { created: at("09:15"), ..checkpoint }),
            retention: Some((retention, at("09:20"))),
            database: Some("shop".to_owned()),
        },
    };

    assert_eq!(
        text(Reply::Info(of_ext1(info)), View { detail: true, ..View::default() }),
        "\
EXTRACT    EXT1      Initialized  2025-03-04 09:15   Status RUNNING
Checkpoint Lag       00:00:02 (updated 00:00:07 ago)
Process ID           5120
VAM Read Checkpoint  2025-03-04 09:20:26.694734

Replication Slot     ext1_0123456789abcdef is active with PID 5131 in database shop
Slot Restart LSN     0/3A1B2C0
Slot Flush LSN       0/3A1B2F8
Current Log Position 0/3A1B2F8
Log Retained         2.5 MB (the source gives up after 64.0 MB more)

  Target Extract Trails:

  Trail Name                                       Seqno        RBA     Max MB Trail Type

  ./dirdat/aa                                          3      20388        500 EXTTRAIL

  Extract Source                          Begin             End

  Not Available                           * Initialized *   2025-03-04 09:15

Current directory    /ogg

Report file          /ogg/dirrpt/EXT1.rpt
Parameter file       /ogg/dirprm/ext1.prm
Checkpoint file      /ogg/dirchk/EXT1.cpe
Process file         /ogg/dirpcs/EXT1.pce
Error log            /ogg/ggserr.log"
    );
}

#[test]
fn counts_and_rates_end_in_one_column() {
    let table = TableName::new("shop", "orders");
    let flow = Flow { output: None, source: table.clone(), target: table };
    let mut stats = Stats::new(at("09:16"));
    stats.add(at("09:17"), [(&flow, Counts { inserts: 40, truncates: 1, ..Counts::default() })]);

    let mut with = |rate| {
        let view = View { stats: StatsView { rate, ..StatsView::default() }, ..View::default() };
        text(Reply::Stats(of_ext1(Asked::Answer(stats.snapshot(at("09:21"))))), view)
    };
    let (counts, rates) = (with(None), with(Some(Rate { unit: "minute", seconds: 60 })));

    for (text, line) in [
        (&counts, "        Total inserts                                     40.00"),
        (&counts, "        Total truncates                                    1.00"),
        (&rates, "        Total inserts/minute:                              8.00"),
    ] {
        assert_eq!(text.lines().filter(|seen| *seen == line).count(), 4, "{line} in:\n{text}");
    }
}

#[test]
fn a_stored_name_cannot_steer_the_terminal() {
    let tables = vec![TableName::new("shop", "\x1b[2Jorders")];
    assert!(text(Reply::Tables(tables), View::default()).starts_with("shop.\" [2Jorders\"\n"));
}
