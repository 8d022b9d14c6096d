//! Renews the delegation tokens that applications were submitted with, and cancels them at the end.
//!
//! [`Schedule`] decides, and [`Servers`] makes the calls. This file joins them to each other, to the
//! clock and to the manager.

mod lease;
mod limits;
mod node_tokens;
mod schedule;
mod servers;
mod submit;
mod timers;
mod token;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use heddle_config::{Config, RenewalSettings};
use heddle_manager::input::WarnOfTokens;
use heddle_model::{AppId, Obstacle, Submission, Term, Timestamp, UserName};
use heddle_wire::proto::NodeHeartbeatRequestProto;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;

pub use schedule::TokenCounts;

use super::KerberosLogin;
use crate::Shared;
use crate::clock::today;
use lease::Failure;
use limits::Limits;
use node_tokens::NodeTokens;
use schedule::{Action, Decision, Schedule, Serial};
use servers::Servers;
use token::{AppTokens, Renewable, describe};

/// The date may be set at any time, so no wait for it is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
const CANCEL_TRIES: usize = 5;

pub(crate) struct Renewer {
    settings: RenewalSettings,
    schedule: Mutex<Schedule>,
    has_news: Notify,
    /// The submissions that are under way, and where the decision on each goes until it is made.
    submissions: Mutex<BTreeMap<AppId, Option<oneshot::Sender<Decision>>>>,
    node_tokens: NodeTokens,
    servers: Servers,
    limits: Limits,
}

impl Renewer {
    pub fn new(config: &Config, login: &KerberosLogin, term: Term) -> Renewer {
        let servers = Servers::new(config, login);
        // The nodes of a cluster whose files are local need no tokens.
        let notice = config.renewal.fresh_token_notice.filter(|_| servers.has_default_hdfs());
        let settings = RenewalSettings { fresh_token_notice: notice, ..config.renewal };
        Renewer {
            settings,
            schedule: Mutex::new(Schedule::new(settings)),
            has_news: Notify::new(),
            submissions: Mutex::default(),
            node_tokens: NodeTokens::new(term),
            servers,
            limits: Limits::default(),
        }
    }

    /// Takes on an application of an earlier manager.
    pub fn recover(&self, submission: &Submission, user: &UserName) {
        match AppTokens::of(submission, user) {
            Ok(tokens) => self.tell(|schedule, now| schedule.recover(submission.id, tokens, now)),
            Err(why) => tracing::warn!("no token of {} is renewed: {why}", submission.id),
        }
    }

    pub fn end(&self, app: AppId) {
        self.tell(|schedule, now| schedule.end(app, now));
    }

    /// Notes the ended applications whose logs a node is still aggregating.
    pub fn keep_alive(&self, heartbeat: &NodeHeartbeatRequestProto) {
        let apps = heartbeat.node_status.iter().flat_map(|node| &node.keep_alive_applications);
        for app in apps.filter_map(|app| AppId::try_from(*app).ok()) {
            self.schedule.lock().keep_alive(app, today());
        }
    }

    fn tell(&self, news: impl FnOnce(&mut Schedule, Timestamp)) {
        news(&mut self.schedule.lock(), today());
        self.has_news.notify_one();
    }

    /// Runs until the server stops.
    pub async fn run(self: Arc<Self>, shared: Arc<Shared>) {
        let mut calls = JoinSet::new();
        loop {
            let actions = self.schedule.lock().poll(today());
            for action in actions {
                let (renewer, server) = (self.clone(), shared.clone());
                match action {
                    Action::Renew { serial, token, is_awaited } => {
                        calls.spawn(renewer.renew(server, serial, token, is_awaited));
                    }
                    Action::Cancel(token) => drop(calls.spawn(renewer.cancel(server, token))),
                    Action::Fetch { app, serial, user } => {
                        calls.spawn(renewer.fetch(server, (app, serial), user));
                    }
                    Action::Decide(app, outcome) => self.decide(app, outcome),
                    Action::Warn(app, warnings) => warn(&shared, app, warnings).await,
                    Action::GiveToNodes(app, tokens) => self.node_tokens.set(app, tokens),
                }
            }
            let next = self.schedule.lock().next_deadline();
            let sleep = next.map_or(LONGEST_SLEEP, |next| next.since(today()).min(LONGEST_SLEEP));
            tokio::select! {
                () = self.has_news.notified() => {}
                () = tokio::time::sleep(sleep) => {}
                Some(_) = calls.join_next() => {}
            }
        }
    }

    async fn renew(
        self: Arc<Self>,
        shared: Arc<Shared>,
        serial: Serial,
        token: Arc<Renewable>,
        is_awaited: bool,
    ) {
        let _permits = self.limits.wait(&token.user, &token.token.service, is_awaited).await;
        if !self.schedule.lock().holds(serial) {
            return;
        }
        let outcome = self.servers.renew(&shared, &token).await;
        note("renew", "renewed", &token, outcome.as_ref().err());
        self.tell(|schedule, now| schedule.renewed(serial, outcome, now));
    }

    async fn cancel(self: Arc<Self>, shared: Arc<Shared>, token: Arc<Renewable>) {
        // Until the application's end is durable, another manager might go on with it.
        if shared.write_queue.confirm().await.is_err() {
            return;
        }
        for _ in 0..CANCEL_TRIES {
            let permits = self.limits.wait(&token.user, &token.token.service, false).await;
            if self.schedule.lock().is_in_use(&token.token) {
                tracing::info!("token {} is in use again, so it is kept", token.id.sequence);
                return;
            }
            let outcome = self.servers.cancel(&shared, &token).await;
            drop(permits);
            note("cancel", "cancelled", &token, outcome.as_ref().err());
            if !matches!(outcome, Err(Failure::Unavailable(_))) {
                return;
            }
            tokio::time::sleep(self.settings.retry_interval).await;
        }
    }

    async fn fetch(self: Arc<Self>, shared: Arc<Shared>, app: (AppId, Serial), user: UserName) {
        let _permits = self.limits.wait(&user, "", false).await;
        let outcome = self.servers.fetch(&shared, &user).await;
        match &outcome {
            Ok(tokens) => {
                tracing::info!("fetched {} tokens for the nodes of {}", tokens.len(), app.0)
            }
            Err(why) => tracing::warn!("cannot fetch tokens for the nodes of {}: {why}", app.0),
        }
        self.tell(|schedule, now| schedule.fetched(app, outcome, now));
    }
}

fn note(verb: &str, done: &str, token: &Renewable, failure: Option<&Failure>) {
    let (number, user, name) = (token.id.sequence, token.user.as_str(), describe(&token.token));
    match failure {
        None => tracing::info!(user, "{done} token {number} ({name})"),
        Some(why) => tracing::warn!(user, "cannot {verb} token {number} ({name}): {why}"),
    }
}

async fn warn(shared: &Shared, app: AppId, warnings: Vec<Obstacle>) {
    // Each failed call has a line in the log already.
    let news = warnings.iter().filter(|each| !each.code.starts_with("token_not_"));
    news.for_each(|warning| tracing::warn!("{app}: {}", warning.text));
    // This fails only while the server stops.
    let _ = shared.core.call(WarnOfTokens { app, warnings }).await;
}

impl Shared {
    /// `None` unless the manager fetches tokens for nodes.
    pub(crate) fn node_tokens(&self) -> Option<&NodeTokens> {
        let renewer = self.renewer.as_ref()?;
        renewer.settings.fresh_token_notice.map(|_| &renewer.node_tokens)
    }

    /// `None` unless the cluster has Kerberos.
    pub fn token_counts(&self) -> Option<TokenCounts> {
        Some(self.renewer.as_ref()?.schedule.lock().counts())
    }
}
