//! Waiting out a database that is away: the pause doubles up to a limit, and never gives up.

use std::fmt::Display;
use std::time::{Duration, Instant};

use super::{Activity, Monitor};
use crate::message::{Code, Message};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const REMINDER_INTERVAL: Duration = Duration::from_secs(60);

/// A connection that lasts this long has ended the outage. A shorter one does not reset the pause.
const STEADY: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub struct Outage {
    pause: Duration,
    last_warned: Option<Instant>,
    reconnected: Option<Instant>,
}

impl Outage {
    /// Reports `cause`, and waits until it is time to try again or to stop.
    pub fn wait(&mut self, monitor: &Monitor, cause: &impl Display) {
        if self.reconnected.take().is_some_and(|at| at.elapsed() > STEADY) {
            *self = Self::default();
        }
        if self.last_warned.is_none_or(|at| at.elapsed() > REMINDER_INTERVAL) {
            let text = format!("{cause} Trying again until it works.");
            monitor.report.message(&Message::warning(Code::RECONNECTING, text));
            self.last_warned = Some(Instant::now());
        }

        monitor.live().activity = Activity::Reconnecting(cause.to_string());
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        monitor.pause(self.pause);
    }

    pub fn reconnected(&mut self, monitor: &Monitor) {
        self.reconnected = Some(Instant::now());
        monitor.live().activity = Activity::Processing;
        monitor.report.message(&Message::info(Code::RECONNECTED, "Connected again."));
    }
}
