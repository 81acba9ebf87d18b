//! When AUTORESTART restarts a group, and when it gives up.

use std::time::{Duration, Instant};

use ogg_params::RestartRule;

const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

/// One group's automatic restarts since an operator last started it.
#[derive(Debug, Default)]
pub struct Restarts {
    pub count: u32,
    /// When the first of them was granted.
    since: Option<Instant>,
    /// The cause that the group last gave, and how often in a row it has given it again.
    failure: Option<(String, u32)>,
}

impl Restarts {
    /// Counts a restart, and gives the time to wait before it. `None` if the rule allows no more.
    ///
    /// `cause` is the one that the group itself gave, so there is none after a kill. While it stays
    /// the same, the wait grows a little, or WAITSECONDS 0 would fill the log and a core.
    pub fn grant(
        &mut self,
        rule: &RestartRule,
        cause: Option<&str>,
        now: Instant,
    ) -> Option<Duration> {
        if self.since.is_none_or(|since| now - since >= rule.reset) {
            *self = Self { since: Some(now), ..Self::default() };
        }
        if self.count > rule.retries {
            return None;
        }
        self.count = self.count.saturating_add(1);

        let earlier = self.failure.take().filter(|(earlier, _)| Some(earlier.as_str()) == cause);
        let repeats = earlier.map_or(0, |(_, repeats)| repeats.saturating_add(1));
        self.failure = cause.map(|cause| (cause.to_owned(), repeats));

        let backoff = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(repeats) - 1);
        Some(rule.wait.max(backoff.min(LONGEST_BACKOFF)))
    }
}

#[cfg(test)]
mod tests {
    use ogg_params::ManagerParams;

    use super::*;

    fn rule(options: &str) -> RestartRule {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("AUTORESTART ER *, {options}")).unwrap();
        ManagerParams::load(file.path()).unwrap().params.autorestart.remove(0)
    }

    #[test]
    fn the_first_restart_is_not_counted_and_the_count_is_reset() {
        let (rule, start) = (rule("RETRIES 2, WAITSECONDS 5, RESETSECONDS 60"), Instant::now());
        let mut restarts = Restarts::default();

        let granted = [0, 10, 20, 30, 59, 60]
            .map(|second| restarts.grant(&rule, None, start + Duration::from_secs(second)))
            .map(|wait| wait.map(|wait| wait.as_secs()));
        assert_eq!(granted, [Some(5), Some(5), Some(5), None, None, Some(5)]);
    }

    #[test]
    fn only_a_failure_that_repeats_slows_the_restarts() {
        let (rule, now) = (rule("RETRIES 1000, WAITSECONDS 0"), Instant::now());
        let mut restarts = Restarts::default();
        let mut wait = |cause| restarts.grant(&rule, cause, now).unwrap().as_millis();

        let causes = [None, None, Some("a"), Some("a"), Some("a"), Some("b")];
        assert_eq!(causes.map(&mut wait), [0, 0, 0, 50, 150, 0]);
        assert_eq!((0..100).map(|_| wait(Some("b"))).max(), Some(10_000));
    }
}
