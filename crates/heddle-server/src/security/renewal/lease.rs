//! One token's life under the renewer: when to call its server next, and what to say of it.

use std::sync::Arc;
use std::time::Duration;

use heddle_model::{Obstacle, Remedy, RemedyKind, Timestamp};
use heddle_wire::convert::expiry_text;

use super::token::{Renewable, describe};

/// No server's answer can make the manager call it more often than this.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

/// A call about a token that has not succeeded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Failure {
    /// The server, or the manager itself, has said no. It would say the same again.
    #[error("{0}")]
    Refused(String),
    /// No server that could decide has answered.
    #[error("{0}")]
    Unavailable(String),
}

/// The failures since the last success.
#[derive(Default)]
pub(super) struct Failures {
    count: u32,
    last: Option<Failure>,
}

impl Failures {
    /// Returns how long to wait before the next try. That doubles, up to `longest`.
    pub fn add(&mut self, failure: Failure, longest: Duration) -> Duration {
        let wait = SHORTEST_WAIT.saturating_mul(2u32.saturating_pow(self.count));
        (self.count, self.last) = (self.count.saturating_add(1), Some(failure));
        wait.min(longest).max(SHORTEST_WAIT)
    }

    pub fn last(&self) -> Option<&Failure> {
        self.last.as_ref()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Health {
    Good,
    /// Its last renewal has failed, and there will be another.
    Failing,
    /// It is near its maximum date, which no renewal can pass.
    Ending,
    Expired,
}

pub(super) struct Lease {
    pub token: Arc<Renewable>,
    /// What its server said at the last renewal. There is none until this manager has renewed it.
    expiry: Option<Timestamp>,
    failures: Failures,
    health: Health,
}

fn date(time: Timestamp) -> String {
    expiry_text(time).unwrap_or_else(|| "an unknown time".to_owned())
}

impl Lease {
    pub fn new(token: Renewable) -> Lease {
        let (token, failures) = (Arc::new(token), Failures::default());
        Lease { token, expiry: None, failures, health: Health::Good }
    }

    pub fn health(&self) -> Health {
        self.health
    }

    /// Whether this manager has ever renewed it.
    pub fn was_renewed(&self) -> bool {
        self.expiry.is_some()
    }

    pub fn last_failure(&self) -> Option<&Failure> {
        self.failures.last()
    }

    /// When nine tenths of its whole life have passed, or `most_notice` before the end if that is
    /// later.
    pub fn nears_max_date(&self, most_notice: Duration) -> Timestamp {
        let id = &self.token.id;
        let life = id.max_date.since(id.issued);
        id.issued + (life - most_notice.min(life / 10))
    }

    fn end(&self) -> Timestamp {
        self.expiry.unwrap_or(self.token.id.max_date)
    }

    /// Whether no renewal could extend it any more.
    pub fn is_at_max_date(&self) -> bool {
        self.expiry.is_some_and(|expiry| expiry >= self.token.id.max_date)
    }

    /// Returns when its health changes next, if it does.
    pub fn await_max_date(&mut self, now: Timestamp) -> Option<Timestamp> {
        let (near, end) = (self.nears_max_date(Duration::MAX), self.end());
        let (health, next) = match now {
            _ if now >= end => (Health::Expired, None),
            _ if now >= near => (Health::Ending, Some(end)),
            _ => (Health::Good, Some(near)),
        };
        self.health = health;
        next
    }

    /// Returns when to look at it next, if ever.
    pub fn renewed(&mut self, expiry: Timestamp, now: Timestamp) -> Option<Timestamp> {
        (self.expiry, self.failures, self.health) =
            (Some(expiry), Failures::default(), Health::Good);
        if expiry <= now {
            self.health = Health::Expired;
            return None;
        }
        if self.is_at_max_date() {
            return self.await_max_date(now);
        }
        let left = expiry.since(now);
        Some(now + (left - left / 10).max(SHORTEST_WAIT))
    }

    /// Returns when to try again, unless the token has expired.
    pub fn failed(
        &mut self,
        failure: Failure,
        longest_wait: Duration,
        now: Timestamp,
    ) -> Option<Timestamp> {
        // The tries come closer together as the end nears.
        let wait = self.failures.add(failure, longest_wait.min(self.end().since(now) / 2));
        self.health = if now < self.end() { Health::Failing } else { Health::Expired };
        (self.health == Health::Failing).then_some(now + wait)
    }

    /// What its applications' users should know.
    pub fn warning(&self) -> Option<Obstacle> {
        let (name, end) = (describe(&self.token.token), date(self.end()));
        let cause = self.last_failure().map(|failure| format!(": {failure}")).unwrap_or_default();
        let replace = "submit the application again with new tokens, unless it fetches its own, as \
                       Spark does when it is given a keytab";
        let (code, text, advice) = match self.health {
            Health::Good => return None,
            Health::Failing => {
                let by = if self.was_renewed() { "at" } else { "by" };
                let text = format!(
                    "its token ({name}) will expire {by} {end}, as it cannot be renewed{cause}"
                );
                let advice = "make the token's server take the manager's calls; the manager tries \
                              again until the token expires";
                ("token_not_renewed", text, advice)
            }
            Health::Ending => {
                let text = format!("its token ({name}) will expire at {end}, its maximum date");
                ("token_ending", text, replace)
            }
            Health::Expired => {
                ("token_expired", format!("its token ({name}) expired at {end}{cause}"), replace)
            }
        };
        Some(warning(code, text, advice))
    }
}

pub(super) fn warning(code: &str, text: String, advice: &str) -> Obstacle {
    Obstacle { remedies: vec![Remedy::new(RemedyKind::Other, advice)], ..Obstacle::new(code, text) }
}
