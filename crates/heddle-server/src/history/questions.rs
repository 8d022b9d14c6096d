//! What clients and standbys ask of the history.

use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_history::demand::Demand;
use heddle_history::{AppQuery, AppRow, Database, Error, Exchange, UsageQuery, UsageRow, Viewer};
use heddle_manager::input::{GetOversight, SampleAll};
use heddle_model::{AppId, Authentication, Caller, Explanation, Refusal, RefusalKind};
use heddle_wire::{RemoteError, class};
use serde::{Deserialize, Serialize};

use super::{History, Order};
use crate::Shared;
use crate::core::no_reply;

/// Bringing the bills up to date writes an entry for each live application, so it rests this long for each.
const REST_PER_APP: Duration = Duration::from_millis(5);
/// Of a cluster with fewer, each answer is up to date.
const FEW_APPS: usize = 100;

/// The body of the call `heddleHistory`, as JSON.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Apps(AppQuery),
    Usage(UsageQuery),
    Demand { since: i64, until: i64, after: Option<String> },
    Exchange(Exchange),
}

fn unavailable(why: String) -> RemoteError {
    RemoteError::new(class::RETRIABLE, why)
}

pub(super) fn is_slow() -> RemoteError {
    unavailable("the history has fallen behind; ask again in a moment".to_owned())
}

pub(super) fn may_not_view(caller: &Caller, app: AppId) -> Refusal {
    RefusalKind::AccessDenied.because(format!(
        "user {} may not view {app}; that is allowed to its owner, the users in its ACL, and administrators",
        caller.user
    ))
}

impl Shared {
    /// Answers a [`Question`] in JSON.
    pub(crate) async fn answer_from_history(
        &self,
        question: &str,
        caller: Caller,
    ) -> Result<String, RemoteError> {
        let question = serde_json::from_str(question).map_err(|why| {
            RefusalKind::Other.because(format!("the question cannot be read: {why:.200}"))
        })?;
        match question {
            Question::Apps(query) => serde_json::to_string(&self.past_apps(query, caller).await?),
            Question::Usage(query) => serde_json::to_string(&self.usage(query, caller).await?),
            Question::Demand { since, until, after } => {
                serde_json::to_string(&self.demand((since, until), after, caller).await?)
            }
            Question::Exchange(theirs) => {
                serde_json::to_string(&self.exchange(theirs, &caller).await?)
            }
        }
        .map_err(|_| no_reply())
    }

    pub(super) fn history(&self) -> Result<&History, RemoteError> {
        let off = || {
            RefusalKind::FeatureNotEnabled
                .because("this manager keeps no history; set heddle.history.enabled to true")
        };
        Ok(self.history.as_deref().ok_or_else(off)?)
    }

    /// With `is_of_bills`, what the live applications have used up to now is written first.
    pub(super) async fn read_history<T: Send + 'static>(
        &self,
        caller: Caller,
        is_of_bills: bool,
        read: impl FnOnce(&Database, &Viewer) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, RemoteError> {
        let history = self.history()?;
        let turn =
            tokio::time::timeout(super::LONGEST_WAIT, history.readers.clone().acquire_owned())
                .await
                .map_err(|_| is_slow())?;
        let is_all = is_of_bills && Instant::now() >= *history.rests_until.lock();
        if is_all {
            self.core.call(SampleAll {}).await?;
        }
        let viewer = Viewer::new(caller.clone(), self.survey(GetOversight { caller }).await?);
        let live =
            history.order(|reply_to| Order::Write(is_all, reply_to)).await.ok_or_else(is_slow)?;
        if is_all && live > FEW_APPS {
            *history.rests_until.lock() = Instant::now() + REST_PER_APP * live as u32;
        }
        // An answer that lacks the latest would pass for a whole one.
        history.fault.lock().clone().map_or(Ok(()), |why| Err(unavailable(why)))?;
        let file = history.file.clone();
        let answer = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            read(&Database::open_to_read(&file)?, &viewer)
        });
        answer.await.map_err(|_| no_reply())?.map_err(|error| match error {
            Error::Question(why) => RefusalKind::Other.because(why).into(),
            error => {
                unavailable(format!("cannot read the history {}: {error}", history.file.display()))
            }
        })
    }

    /// Those that the manager still has are as it reports them now.
    pub async fn past_apps(
        &self,
        query: AppQuery,
        caller: Caller,
    ) -> Result<Vec<AppRow>, RemoteError> {
        let mut rows = self
            .read_history(caller.clone(), false, move |all, viewer| all.apps(&query, viewer))
            .await?;
        let types = self.types.clone();
        self.snapshot(move |manager| {
            for row in &mut rows {
                if let Some(report) =
                    row.id.parse().ok().and_then(|id| manager.app_report(id, &caller).ok())
                {
                    *row = AppRow::of_report(Arc::unwrap_or_clone(report), &types);
                }
            }
            rows
        })
        .await
    }

    pub async fn usage(
        &self,
        query: UsageQuery,
        caller: Caller,
    ) -> Result<Vec<UsageRow>, RemoteError> {
        self.read_history(caller, true, move |all, viewer| all.usage(&query, viewer)).await
    }

    /// A part of the demand would be no picture of the cluster, so it takes the right to view all.
    pub async fn demand(
        &self,
        (since, until): (i64, i64),
        after: Option<String>,
        caller: Caller,
    ) -> Result<Demand, RemoteError> {
        let denial = format!(
            "user {} may not read the whole cluster's demand; that takes an administrator of the cluster or of root",
            caller.user
        );
        let is_first = after.is_none();
        let read = move |all: &Database, viewer: &Viewer| {
            viewer.sees_all().then(|| all.demand(since, until, after.as_deref())).transpose()
        };
        let mut demand = self
            .read_history(caller, is_first, read)
            .await?
            .ok_or(RefusalKind::AccessDenied.because(denial))?;
        let types = self.types.clone();
        self.snapshot(move |manager| {
            demand.add_present(manager, &types);
            demand
        })
        .await
    }

    /// `None` if no history is kept, or it does not have its end.
    pub(crate) async fn story(
        &self,
        app: AppId,
        caller: Caller,
    ) -> Result<Option<Result<Explanation, Refusal>>, RemoteError> {
        if self.history.is_none() {
            return Ok(None);
        }
        let denial = may_not_view(&caller, app);
        let story =
            self.read_history(caller, false, move |all, viewer| all.story(app, viewer)).await?;
        Ok(story.map(|own| own.ok_or(denial)))
    }

    /// Everyone is an administrator by default, so only the managers' own user may add to the bills.
    async fn exchange(&self, theirs: Exchange, caller: &Caller) -> Result<Exchange, RemoteError> {
        if caller.user != self.user
            || caller.real_user.is_some()
            || caller.authentication == Authentication::Token
            || !self.has_standby
        {
            let why = format!("only a standby that runs as {} may copy the history", self.user);
            return Err(RefusalKind::AccessDenied.because(why).into());
        }
        let outcome = self
            .history()?
            .order(|reply_to| Order::Exchange(theirs, reply_to))
            .await
            .ok_or_else(is_slow)?;
        outcome.map_err(|why| unavailable(format!("cannot use the history: {why}")))
    }
}
