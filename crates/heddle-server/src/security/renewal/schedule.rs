//! Which tokens to renew, fetch and cancel, and when. It has no I/O and no clock: it is told what has
//! happened, and gives [`Action`]s back.
//!
//! It goes by the date, since that is what servers give as a token's expiry.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::sync::Arc;

use heddle_config::RenewalSettings;
use heddle_config::token_route::Kind;
use heddle_model::{AppId, Obstacle, Timestamp, UserName};
use heddle_wire::proto::TokenProto;

use super::lease::{Failure, Failures, Health, Lease, warning};
use super::timers::Timers;
use super::token::{AppTokens, Renewable, describe};

/// No two tokens or applications that the schedule has held share one, so a late answer is harmless.
pub(super) type Serial = u64;

/// A submission may go on, or must fail for this reason.
pub(super) type Decision = Result<(), String>;

#[derive(Debug)]
pub(super) enum Action {
    /// Renew the token, then call [`Schedule::renewed`]. A submission waits if `is_awaited`.
    Renew {
        serial: Serial,
        token: Arc<Renewable>,
        is_awaited: bool,
    },
    Cancel(Arc<Renewable>),
    /// Get new tokens in the user's name, then call [`Schedule::fetched`].
    Fetch {
        app: AppId,
        serial: Serial,
        user: UserName,
    },
    Decide(AppId, Decision),
    /// These replace the application's warnings.
    Warn(AppId, Vec<Obstacle>),
    /// These replace the tokens that nodes have for the application.
    GiveToNodes(AppId, Vec<TokenProto>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Token(Serial),
    Fetch(AppId),
    /// The end of the wait for the first renewals, or for the logs after the application's end.
    Stage(AppId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Its submission waits for the first renewals.
    Submitted,
    /// The manager is being given it.
    Admitted,
    Live,
    /// It has ended, and nodes may still need its tokens to aggregate its logs.
    Ended,
}

struct App {
    serial: Serial,
    stage: Stage,
    user: UserName,
    cancels_at_end: bool,
    own: BTreeSet<Serial>,
    has_hdfs_token: bool,
    unsupported: Vec<String>,
    /// The tokens that were last fetched for its nodes.
    fresh: BTreeSet<Serial>,
    /// Whether a fetch is under way, or has failed and waits for its next try.
    is_fetching: bool,
    /// Tokens that are near their end as they arrive must not be fetched again without a pause.
    next_fetch_allowed: Timestamp,
    fetch_failures: Failures,
    /// The warnings that the manager has been given.
    warnings: Vec<Obstacle>,
}

impl App {
    fn tokens(&self) -> impl Iterator<Item = Serial> {
        self.own.union(&self.fresh).copied()
    }
}

struct SharedToken {
    lease: Lease,
    apps: BTreeSet<AppId>,
    /// As in Hadoop, the first application decides. That is how a launcher keeps its jobs' tokens.
    cancels_at_end: bool,
}

/// How the tokens of applications stand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenCounts {
    /// All tokens that the manager looks after, of which the next three are parts.
    pub tokens: usize,
    pub failing: usize,
    pub ending: usize,
    pub expired: usize,
    /// Tokens that Hadoop's manager would renew, and this one cannot.
    pub unsupported: usize,
    pub renewals: u64,
    pub failed_renewals: u64,
}

pub(super) struct Schedule {
    settings: RenewalSettings,
    apps: BTreeMap<AppId, App>,
    tokens: BTreeMap<Serial, SharedToken>,
    /// The password is part of the key, so nobody shares a token that they do not have.
    serials: HashMap<TokenProto, Serial>,
    last_serial: Serial,
    timers: Timers<Timer>,
    actions: Vec<Action>,
    renewals: u64,
    failed_renewals: u64,
}

impl Schedule {
    pub fn new(settings: RenewalSettings) -> Schedule {
        Schedule {
            settings,
            apps: BTreeMap::new(),
            tokens: BTreeMap::new(),
            serials: HashMap::new(),
            last_serial: 0,
            timers: Timers::new(),
            actions: Vec::new(),
            renewals: 0,
            failed_renewals: 0,
        }
    }

    /// Takes on a new submission. An [`Action::Decide`] follows within the time limit of a call.
    pub fn submit(&mut self, id: AppId, tokens: AppTokens, now: Timestamp) {
        self.add(id, tokens, Stage::Submitted, now);
        self.timers.set(Timer::Stage(id), Some(now + self.settings.timeout));
        self.review(id, now);
    }

    /// Takes on an application of an earlier manager. It goes on whatever becomes of its tokens.
    pub fn recover(&mut self, id: AppId, tokens: AppTokens, now: Timestamp) {
        self.add(id, tokens, Stage::Live, now);
        self.review(id, now);
    }

    /// The manager has accepted an application that was admitted.
    pub fn start(&mut self, id: AppId, now: Timestamp) {
        if let Some(app) = self.apps.get_mut(&id).filter(|app| app.stage == Stage::Admitted) {
            app.stage = Stage::Live;
            self.review(id, now);
        }
    }

    /// Forgets a submission that has not become a live application. Its tokens are not cancelled,
    /// since its client may submit them again.
    pub fn withdraw(&mut self, id: AppId) {
        self.remove(id, false);
    }

    pub fn end(&mut self, id: AppId, now: Timestamp) {
        if let Some(app) = self.apps.get_mut(&id) {
            app.stage = Stage::Ended;
            self.keep_alive(id, now);
        }
    }

    /// A node is still aggregating the application's logs.
    pub fn keep_alive(&mut self, id: AppId, now: Timestamp) {
        if self.apps.get(&id).is_some_and(|app| app.stage == Stage::Ended) {
            self.timers.set(Timer::Stage(id), Some(now + self.settings.kept_for_logs));
        }
    }

    /// Whether a renewal that has had to wait is still wanted.
    pub fn holds(&self, serial: Serial) -> bool {
        self.tokens.contains_key(&serial)
    }

    pub fn is_in_use(&self, token: &TokenProto) -> bool {
        self.serials.contains_key(token)
    }

    pub fn renewed(&mut self, serial: Serial, outcome: Result<Timestamp, Failure>, now: Timestamp) {
        let Some(SharedToken { lease, .. }) = self.tokens.get_mut(&serial) else { return };
        let next = match outcome {
            Ok(expiry) => {
                self.renewals += 1;
                lease.renewed(expiry, now)
            }
            Err(failure) => {
                self.failed_renewals += 1;
                lease.failed(failure, self.settings.retry_interval, now)
            }
        };
        self.reschedule(serial, next, now);
    }

    pub fn fetched(
        &mut self,
        (id, serial): (AppId, Serial),
        outcome: Result<Vec<Renewable>, Failure>,
        now: Timestamp,
    ) {
        let Some(app) = self.apps.get_mut(&id).filter(|app| app.serial == serial) else { return };
        match outcome {
            Ok(new) => {
                (app.is_fetching, app.fetch_failures) = (false, Failures::default());
                app.next_fetch_allowed = now + self.settings.retry_interval;
                let (old, cancels_at_end) = (take(&mut app.fresh), app.cancels_at_end);
                // Nodes may be using the old ones, which are left to expire.
                old.into_iter().for_each(|serial| self.release(serial, id, false));
                let tokens = new.iter().map(|new| new.token.clone()).collect();
                self.actions.push(Action::GiveToNodes(id, tokens));
                let fresh = self.share(new, id, cancels_at_end, now);
                self.apps.entry(id).and_modify(|app| app.fresh = fresh);
            }
            Err(failure) => {
                let wait = app.fetch_failures.add(failure, self.settings.retry_interval);
                self.timers.set(Timer::Fetch(id), Some(now + wait));
            }
        }
        self.review(id, now);
    }

    /// When [`Schedule::poll`] next has something to do, unless the schedule is told something first.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.timers.next()
    }

    pub fn poll(&mut self, now: Timestamp) -> Vec<Action> {
        while let Some(timer) = self.timers.pop_due(now) {
            match timer {
                Timer::Token(serial) => self.wake(serial, now),
                Timer::Fetch(id) => self.fetch(id),
                Timer::Stage(id) => self.end_stage(id),
            }
        }
        take(&mut self.actions)
    }

    pub fn counts(&self) -> TokenCounts {
        let count =
            |health| self.tokens.values().filter(|own| own.lease.health() == health).count();
        TokenCounts {
            tokens: self.tokens.len(),
            failing: count(Health::Failing),
            ending: count(Health::Ending),
            expired: count(Health::Expired),
            unsupported: self.apps.values().map(|app| app.unsupported.len()).sum(),
            renewals: self.renewals,
            failed_renewals: self.failed_renewals,
        }
    }

    fn add(&mut self, id: AppId, tokens: AppTokens, stage: Stage, now: Timestamp) {
        // An id can come again once the manager has forgotten the application that had it.
        self.remove(id, false);
        let AppTokens { user, cancels_at_end, renewable, has_hdfs_token, unsupported } = tokens;
        let cancels_at_end = cancels_at_end || self.settings.always_cancels;
        let own = self.share(renewable, id, cancels_at_end, now);
        self.last_serial += 1;
        let app = App {
            serial: self.last_serial,
            stage,
            user,
            cancels_at_end,
            own,
            has_hdfs_token,
            unsupported,
            fresh: BTreeSet::new(),
            is_fetching: false,
            next_fetch_allowed: now,
            fetch_failures: Failures::default(),
            warnings: Vec::new(),
        };
        self.apps.insert(id, app);
    }

    /// A token that is new to the schedule is renewed at once.
    fn share(
        &mut self,
        tokens: Vec<Renewable>,
        id: AppId,
        cancels_at_end: bool,
        now: Timestamp,
    ) -> BTreeSet<Serial> {
        let share = |token: Renewable| {
            let serial = *self.serials.entry(token.token.clone()).or_insert_with(|| {
                self.last_serial += 1;
                self.timers.set(Timer::Token(self.last_serial), Some(now));
                self.last_serial
            });
            let new =
                SharedToken { lease: Lease::new(token), apps: BTreeSet::new(), cancels_at_end };
            self.tokens.entry(serial).or_insert(new).apps.insert(id);
            serial
        };
        tokens.into_iter().map(share).collect()
    }

    fn remove(&mut self, id: AppId, has_run: bool) {
        let Some(app) = self.apps.remove(&id) else { return };
        self.timers.set(Timer::Stage(id), None);
        self.timers.set(Timer::Fetch(id), None);
        app.tokens().for_each(|serial| self.release(serial, id, has_run));
        if !app.fresh.is_empty() {
            self.actions.push(Action::GiveToNodes(id, Vec::new()));
        }
    }

    fn release(&mut self, serial: Serial, id: AppId, may_cancel: bool) {
        let Some(mut shared) = self.tokens.remove(&serial) else { return };
        shared.apps.remove(&id);
        if !shared.apps.is_empty() {
            self.tokens.insert(serial, shared);
            return;
        }
        let lease = shared.lease;
        self.serials.remove(&lease.token.token);
        self.timers.set(Timer::Token(serial), None);
        if may_cancel && shared.cancels_at_end && lease.health() != Health::Expired {
            self.actions.push(Action::Cancel(lease.token));
        }
    }

    fn wake(&mut self, serial: Serial, now: Timestamp) {
        let Some(SharedToken { lease, apps, .. }) = self.tokens.get_mut(&serial) else { return };
        if lease.is_at_max_date() {
            let next = lease.await_max_date(now);
            return self.reschedule(serial, next, now);
        }
        let is_awaited = apps.iter().all(|id| self.apps[id].stage == Stage::Submitted);
        self.actions.push(Action::Renew { serial, token: lease.token.clone(), is_awaited });
    }

    fn reschedule(&mut self, serial: Serial, next: Option<Timestamp>, now: Timestamp) {
        self.timers.set(Timer::Token(serial), next);
        self.tokens[&serial].apps.clone().into_iter().for_each(|id| self.review(id, now));
    }

    fn fetch(&mut self, id: AppId) {
        if let Some(app) = self.apps.get_mut(&id) {
            app.is_fetching = true;
            self.actions.push(Action::Fetch {
                app: id,
                serial: app.serial,
                user: app.user.clone(),
            });
        }
    }

    fn end_stage(&mut self, id: AppId) {
        let Some(app) = self.apps.get(&id) else { return };
        if app.stage == Stage::Ended {
            return self.remove(id, true);
        }
        let timeout = self.settings.timeout;
        let late = self.awaited(app).next().map(|(subject, failure)| match failure {
            Some(failure) => format!("{subject}: {failure}"),
            None => format!("{subject}: its server gave no answer within {timeout:?}"),
        });
        self.decide(id, late.map_or(Ok(()), Err));
    }

    /// What a submission still waits for, as the start of a message, and how its last try has failed.
    fn awaited<'a>(&'a self, app: &'a App) -> impl Iterator<Item = (String, Option<&'a Failure>)> {
        let leases = app.tokens().map(|serial| &self.tokens[&serial].lease);
        let tokens = leases.filter(|lease| !lease.was_renewed()).map(|lease| {
            (
                format!("Failed to renew token: {}", describe(&lease.token.token)),
                lease.last_failure(),
            )
        });
        let fetch = self.lacks_hdfs_token(app).then(|| {
            (format!("Failed to get a token of HDFS for {}", app.user), app.fetch_failures.last())
        });
        tokens.chain(fetch)
    }

    fn decide(&mut self, id: AppId, outcome: Decision) {
        self.timers.set(Timer::Stage(id), None);
        self.apps.entry(id).and_modify(|app| app.stage = Stage::Admitted);
        if outcome.is_err() {
            self.withdraw(id);
        }
        self.actions.push(Action::Decide(id, outcome));
    }

    /// Draws the conclusions for an application from a change of it, or of one of its tokens.
    fn review(&mut self, id: AppId, now: Timestamp) {
        let Some(app) = self.apps.get(&id) else { return };
        if !app.is_fetching {
            self.timers.set(Timer::Fetch(id), self.next_fetch(app, now));
        }
        match app.stage {
            Stage::Submitted => {
                let refusal = self.awaited(app).find_map(|(subject, failure)| match failure? {
                    Failure::Refused(why) => Some(format!("{subject}: {why}")),
                    Failure::Unavailable(_) => None,
                });
                if refusal.is_some() || self.awaited(app).next().is_none() {
                    self.decide(id, refusal.map_or(Ok(()), Err));
                }
            }
            Stage::Live => {
                let warnings = self.warnings(app);
                if warnings != app.warnings {
                    self.apps.entry(id).and_modify(|app| app.warnings.clone_from(&warnings));
                    self.actions.push(Action::Warn(id, warnings));
                }
            }
            Stage::Admitted | Stage::Ended => {}
        }
    }

    fn lacks_hdfs_token(&self, app: &App) -> bool {
        self.settings.fresh_token_notice.is_some() && !app.has_hdfs_token && app.fresh.is_empty()
    }

    /// When the tokens of HDFS that the application's nodes use must be replaced.
    fn next_fetch(&self, app: &App, now: Timestamp) -> Option<Timestamp> {
        let notice = self.settings.fresh_token_notice?;
        if self.lacks_hdfs_token(app) {
            return Some(now);
        }
        let in_use = if app.fresh.is_empty() { &app.own } else { &app.fresh };
        let leases = in_use.iter().map(|serial| &self.tokens[serial].lease);
        let due = leases.filter(|lease| lease.token.kind == Kind::Hdfs).map(|lease| {
            if lease.health() == Health::Expired { now } else { lease.nears_max_date(notice) }
        });
        Some(due.min()?.max(app.next_fetch_allowed))
    }

    fn warnings(&self, app: &App) -> Vec<Obstacle> {
        // The end of a fresh token is no news, since another is fetched before it.
        let leases = app.own.iter().map(|serial| &self.tokens[serial].lease);
        let unsupported = app.unsupported.iter().map(|name| {
            let text =
                format!("its token ({name}) is of a kind that Heddle cannot renew or cancel");
            let advice = "if it needs the token for longer than the token's renewal interval, have \
                          it renew the token itself";
            warning("token_kind_unsupported", text, advice)
        });
        let fetch = app.fetch_failures.last().map(|failure| {
            let text = format!("no fresh token of HDFS can be fetched for its nodes: {failure}");
            let advice = "check that the NameNode is up, and that its hadoop.proxyuser keys let \
                          the manager act for this user";
            warning("token_not_fetched", text, advice)
        });
        leases.filter_map(Lease::warning).chain(unsupported).chain(fetch).collect()
    }
}

#[cfg(test)]
mod tests;
