//! Explanations, which are tried on copies of the manager one at a time.
//!
//! One takes up to a second and a few copies of the manager. Those that wait their turn hold nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use heddle_config::edit::ConfCopy;
use heddle_manager::input::GetApp;
use heddle_manager::{Fork, Manager};
use heddle_model::{AppId, Caller, Explanation, QueueExplanation, Refusal, UserName};
use heddle_wire::{RemoteError, class};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::Shared;
use crate::core::no_reply;

/// So many may be under way or wait. Further ones are refused.
const MOST_QUEUED: usize = 32;
/// A page that updates itself takes at most one part in so many of the time for explanations.
const SHARE_OF_PAGE: u32 = 20;

pub(crate) struct Advisor {
    places: Semaphore,
    turn: Arc<Semaphore>,
    /// What pages have shown, each with the time until which it is shown again.
    shown: Mutex<HashMap<(AppId, UserName), (Instant, Explanation)>>,
}

impl Default for Advisor {
    fn default() -> Advisor {
        Advisor {
            places: Semaphore::new(MOST_QUEUED),
            turn: Semaphore::new(1).into(),
            shown: Mutex::default(),
        }
    }
}

impl Shared {
    /// Runs `work` on a fork of the manager with the configuration that is in force, in its turn.
    pub(crate) async fn try_out<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Fork, &ConfCopy) -> T + Send + 'static,
    ) -> Result<T, RemoteError> {
        let _place = self.advisor.places.try_acquire().map_err(|_| {
            let message =
                format!("{MOST_QUEUED} explanations are waiting already; ask again in a moment");
            RemoteError::new(class::RETRIABLE, message)
        })?;
        let turn = self.advisor.turn.clone().acquire_owned().await.expect("it is never closed");
        let source = self.conf.lock().await.clone();
        let manager = self.snapshot(Manager::clone).await?;
        // The turn lasts as long as the work, even if the caller has gone.
        let outcome = tokio::task::spawn_blocking(move || {
            let conf = source.schedule().into_iter().fold(source.copy.clone(), ConfCopy::under);
            let answer = work(&manager.into_fork(), &conf);
            drop(turn);
            answer
        });
        outcome.await.map_err(|_| no_reply())
    }

    pub async fn explain(
        &self,
        app: AppId,
        caller: Caller,
    ) -> Result<Result<Explanation, Refusal>, RemoteError> {
        let report = self.core.call(GetApp { app, caller: caller.clone() }).await?;
        let has_ended = report.as_ref().map_or(true, |report| report.state.has_ended());
        let fault = match if has_ended { self.story(app, caller.clone()).await } else { Ok(None) } {
            Ok(Some(story)) => return Ok(story),
            Err(fault) if report.is_err() => return Err(fault),
            outcome => outcome.err(),
        };
        let explain = move |cluster: &Fork, conf: &ConfCopy| {
            heddle_advice::explain(cluster, conf, app, &caller)
        };
        Ok(self.try_out(explain).await?.map(|mut explanation| {
            explanation.summary.extend(
                fault.map(|fault| format!(" Its waits cannot be told: {}.", fault.message)),
            );
            explanation
        }))
    }

    pub async fn explain_queue(
        &self,
        queue: String,
        caller: Caller,
    ) -> Result<Result<QueueExplanation, Refusal>, RemoteError> {
        self.try_out(move |cluster, conf| {
            heddle_advice::explain_queue(cluster, conf, &queue, &caller)
        })
        .await
    }

    /// As [`Shared::explain`], for a page that asks again and again, and whose visitor may view the
    /// application. The dearer an answer was, the longer it is given again.
    pub async fn explain_for_page(
        &self,
        app: AppId,
        caller: Caller,
    ) -> Result<Result<Explanation, Refusal>, RemoteError> {
        let (key, now) = ((app, caller.user.clone()), Instant::now());
        self.advisor.shown.lock().retain(|_, (until, _)| now < *until);
        if let Some((_, explanation)) = self.advisor.shown.lock().get(&key) {
            return Ok(Ok(explanation.clone()));
        }
        let timed = self.try_out(move |cluster, conf| {
            let start = Instant::now();
            let explanation = heddle_advice::explain(cluster, conf, app, &caller)?;
            Ok((start + start.elapsed() * SHARE_OF_PAGE, explanation))
        });
        Ok(timed.await?.map(|(until, explanation)| {
            self.advisor.shown.lock().insert(key, (until, explanation.clone()));
            explanation
        }))
    }
}
