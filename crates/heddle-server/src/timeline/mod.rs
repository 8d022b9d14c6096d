//! Publishes applications, attempts and containers to a timeline server of version 1 or 1.5.
//!
//! The manager's thread puts its events in a [`Backlog`]. One task sends them in their order, and
//! sends each batch until the server has taken it.

mod backlog;
mod client;
mod entities;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use heddle_config::{Config, TimelineSettings};
use heddle_http::HttpClient;
use heddle_manager::Manager;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::write_queue::WriteQueue;
use crate::{KerberosLogin, Links};
pub(crate) use backlog::Backlog;
use backlog::{Dated, MOST_BYTES};
use client::{PostError, TimelineClient};

/// How long a term that ends goes on publishing.
const LAST_CHANCE: Duration = Duration::from_secs(3);
/// How often events are sent that the server answers with 500, which is Hadoop's default too.
const MOST_TRIES: u32 = 30;
/// How often the log says again that the server is down, or that events are dropped.
const REMINDER_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct Publisher {
    backlog: Arc<Backlog>,
    closing: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Publisher {
    /// Begins with the applications that `manager` has recovered. `None` if nothing is to be published.
    pub fn start(
        config: &Config,
        manager: &Manager,
        login: Option<&KerberosLogin>,
        links: &Links,
        write_queue: &Arc<WriteQueue>,
    ) -> io::Result<Option<Publisher>> {
        let Some(settings) = config.timeline.clone() else { return Ok(None) };
        let backlog = Arc::new(Backlog::new(settings.publishes_tasks));
        backlog.add(manager.clock().date, manager.past_events());
        let login = login.map(|login| login.initiator().clone());
        let http = HttpClient::new(config.client_tls.clone(), login);
        let closing = CancellationToken::new();
        let sender = Sender {
            client: TimelineClient::new(&settings, http, &config.server_user)?,
            settings,
            backlog: backlog.clone(),
            links: links.clone(),
            write_queue: write_queue.clone(),
            closing: closing.clone(),
            last_warning: None,
        };
        let task = AbortOnDropHandle::new(tokio::spawn(sender.run()));
        Ok(Some(Publisher { backlog, closing, task }))
    }

    pub fn backlog(&self) -> Arc<Backlog> {
        self.backlog.clone()
    }

    /// Sends what is left, if the server takes it soon.
    pub async fn close(self) {
        self.closing.cancel();
        if tokio::time::timeout(LAST_CHANCE, self.task).await.is_err() {
            tracing::warn!("the timeline server has not taken the last events in {LAST_CHANCE:?}");
        }
    }
}

enum Sent {
    /// The server has taken the events, or has refused them for good.
    Done,
    Choked,
    Closing,
}

struct Sender {
    settings: TimelineSettings,
    backlog: Arc<Backlog>,
    client: TimelineClient,
    links: Links,
    write_queue: Arc<WriteQueue>,
    closing: CancellationToken,
    /// When the log last told of dropped events.
    last_warning: Option<Instant>,
}

impl Sender {
    async fn run(mut self) {
        tracing::info!("publishing to the timeline server at {}", self.client.server());
        loop {
            let is_last = self.closing.is_cancelled();
            let batch = self.backlog.take(self.settings.batch_size);
            if batch.is_empty() {
                self.warn_of_dropped();
                if is_last {
                    return;
                }
                self.closing.run_until_cancelled(self.backlog.grown()).await;
                continue;
            }
            // The history must not show what a crash could undo.
            if self.write_queue.stored().await.is_err() {
                return;
            }
            if !self.deliver(&batch).await {
                let count = batch.len() + self.backlog.count();
                tracing::warn!("the manager stops, so {count} events miss the timeline server");
                return self.warn_of_dropped();
            }
        }
    }

    /// Returns false if the term has ended while the server is down. A batch that the server keeps
    /// failing on is halved until the event to blame is found, or that would hold up all later ones.
    async fn deliver(&mut self, batch: &[Dated]) -> bool {
        let mut parts = vec![batch];
        while let Some(part) = parts.pop() {
            let tries = if part.len() == batch.len() || part.len() == 1 { MOST_TRIES } else { 1 };
            match self.send(part, tries).await {
                Sent::Done => {}
                Sent::Closing => return false,
                Sent::Choked if part.len() == 1 => tracing::warn!(
                    "an event is dropped, as the timeline server has answered it with 500 \
                     {MOST_TRIES} times; its log says why"
                ),
                Sent::Choked => {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                }
            }
        }
        true
    }

    /// Only the status 500 uses up one of the `tries`.
    async fn send(&mut self, batch: &[Dated], mut tries: u32) -> Sent {
        let entities =
            batch.iter().flat_map(|(date, event)| entities::of_event(*date, event, &self.links));
        let body = Bytes::from(json!({ "entities": Vec::from_iter(entities) }).to_string());
        let (server, mut last_complaint) = (self.client.server(), None);
        loop {
            if is_due(self.last_warning) {
                self.warn_of_dropped();
            }
            let why = match self.client.post(body.clone()).await {
                Ok(unstored) => {
                    if last_complaint.is_some() {
                        tracing::info!("the timeline server at {server} takes events again");
                    }
                    if let Some(first) = unstored.first() {
                        tracing::warn!(
                            first = format!("{:.100}", first.entity),
                            code = first.code,
                            "the timeline server has not stored {} entities; its log says why",
                            unstored.len()
                        );
                    }
                    return Sent::Done;
                }
                Err(why @ PostError::Refused(_)) => {
                    let count = batch.len();
                    tracing::warn!("the timeline server has refused {count} events: {why}");
                    return Sent::Done;
                }
                Err(why) => why,
            };
            tries -= u32::from(matches!(why, PostError::Choked));
            if tries == 0 {
                return Sent::Choked;
            }
            if is_due(last_complaint) {
                last_complaint = Some(Instant::now());
                tracing::warn!(
                    waiting = batch.len() + self.backlog.count(),
                    "cannot publish to the timeline server at {server}: {why}; the events are kept, \
                     up to {} MiB",
                    MOST_BYTES >> 20
                );
            }
            let pause = tokio::time::sleep(self.settings.retry_interval);
            if self.closing.run_until_cancelled(pause).await.is_none() {
                return Sent::Closing;
            }
        }
    }

    fn warn_of_dropped(&mut self) {
        let dropped = self.backlog.take_dropped();
        if dropped > 0 {
            self.last_warning = Some(Instant::now());
            tracing::warn!(
                "{dropped} events were dropped, as too many wait for the timeline server at {}",
                self.client.server()
            );
        }
    }
}

fn is_due(last_said: Option<Instant>) -> bool {
    last_said.is_none_or(|said| said.elapsed() >= REMINDER_INTERVAL)
}
