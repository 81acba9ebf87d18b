//! The periodic reports of groups that lag, are down or are up.

use std::time::Duration;

use ogg_core::message::{Code, Message, Severity};
use ogg_core::names::Group;
use ogg_core::process::{IDLE_CHECKPOINT_INTERVAL, Status};
use ogg_core::time::clock;
use ogg_params::ManagerParams;

use super::Manager;
use crate::Summary;
use crate::error::Result;
use crate::group::Standing;

/// What a periodic report has to say of one group.
pub type GroupReport = fn(&ManagerParams, &Group, &Summary) -> Option<Message>;

/// Each report with its interval, if it is wanted.
pub fn schedule(params: &ManagerParams) -> [(Option<Duration>, GroupReport); 3] {
    [
        (Some(params.lag_report_interval), lag),
        (params.down_report_interval, down),
        (params.up_report_interval, up),
    ]
}

impl Manager {
    pub fn report(&self, say: GroupReport) -> Result<()> {
        for group in self.home.groups()? {
            if let Ok(standing) = Standing::read(&self.home, &group)
                && let Some(message) = say(&self.params, &group, &standing.summary)
            {
                self.log.write(&message);
            }
        }
        Ok(())
    }
}

/// The lag at the checkpoint freezes when a group hangs or abends, so an old checkpoint counts too.
fn lag(params: &ManagerParams, group: &Group, summary: &Summary) -> Option<Message> {
    let behind =
        summary.lag + summary.since_checkpoint.saturating_sub(2 * IDLE_CHECKPOINT_INTERVAL);

    let (severity, code) = match (params.lag_critical, params.lag_info) {
        _ if summary.status == Status::Stopped => return None,
        (Some(limit), _) if behind >= limit => (Severity::Warning, Code::LAG_CRITICAL),
        (_, Some(limit)) if behind >= limit => (Severity::Info, Code::LAG_INFO),
        _ => return None,
    };
    let (lag, age) = (clock(summary.lag), clock(summary.since_checkpoint));
    Some(Message::new(
        severity,
        code,
        format!("Lag for {group} is {lag} (checkpoint updated {age} ago)."),
    ))
}

fn down(params: &ManagerParams, group: &Group, summary: &Summary) -> Option<Message> {
    let is_critical = params.down_critical || summary.status == Status::Abended;
    let severity = if is_critical { Severity::Warning } else { Severity::Info };
    let text = format!("{group} is down ({}).", summary.status);

    summary.pid.is_none().then(|| Message::new(severity, Code::GROUP_DOWN, text))
}

fn up(_: &ManagerParams, group: &Group, summary: &Summary) -> Option<Message> {
    summary.pid.map(|pid| Message::info(Code::GROUP_UP, format!("{group} is running (PID {pid}).")))
}

#[cfg(test)]
mod tests {
    use ogg_core::names::GroupKind;

    use super::*;

    #[test]
    fn a_group_that_has_stopped_moving_is_behind_whatever_its_last_lag() {
        let minutes = Duration::from_mins;
        let params = ManagerParams {
            lag_info: Some(minutes(1)),
            lag_critical: Some(minutes(5)),
            ..ManagerParams::default()
        };
        let group = Group { kind: GroupKind::Replicat, name: "rep1".parse().unwrap() };

        let code = |status, last_lag, age| {
            let summary = Summary {
                status,
                pid: None,
                lag: minutes(last_lag),
                since_checkpoint: minutes(age),
            };
            lag(&params, &group, &summary).map(|message| message.code)
        };
        assert_eq!(code(Status::Running, 0, 0), None);
        assert_eq!(code(Status::Running, 2, 0), Some(Code::LAG_INFO));
        assert_eq!(code(Status::Running, 6, 0), Some(Code::LAG_CRITICAL));
        assert_eq!(code(Status::Abended, 0, 6), Some(Code::LAG_CRITICAL));
        assert_eq!(code(Status::Stopped, 0, 6), None);
    }
}
