//! A submission on a secure cluster: its tokens are renewed once before the manager is given it.

use std::sync::Arc;

use heddle_manager::input::{CheckSubmission, Reject, Submit};
use heddle_model::{AppId, Caller, Submission};
use heddle_scheduler::Rejection;
use heddle_wire::{RemoteError, SubmittedTokens, class};
use tokio::sync::oneshot;

use super::Renewer;
use super::schedule::Decision;
use super::token::AppTokens;
use crate::Core;
use crate::core::stopping;

/// An id's place among the submissions that are under way.
struct Turn {
    renewer: Arc<Renewer>,
    app: AppId,
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.renewer.submissions.lock().remove(&self.app);
    }
}

impl Renewer {
    /// Returns why the application has failed at once, if it has.
    pub async fn submit(
        self: &Arc<Self>,
        core: &Core,
        submission: Submission,
        caller: &Caller,
    ) -> Result<Option<String>, RemoteError> {
        self.check_conf_size(&submission)?;
        let (turn, decision) = self.take_turn(submission.id)?;
        let (core, caller) = (core.clone(), caller.clone());
        // A web request is dropped when its client leaves, which must not cut this short.
        let task =
            async move { turn.renewer.admit(&core, submission.into(), caller, decision).await };
        tokio::spawn(task).await.map_err(|_| stopping())?
    }

    fn check_conf_size(&self, submission: &Submission) -> Result<(), RemoteError> {
        let conf = SubmittedTokens::of(submission).ok().and_then(|tokens| tokens.tokens_conf);
        let (size, limit) = (conf.map_or(0, |conf| conf.len()), self.settings.largest_conf);
        if size > limit {
            let why = format!(
                "its tokens_conf has {size} bytes, and may have {limit} \
                 (yarn.resourcemanager.delegation-token.max-conf-size-bytes); send fewer keys"
            );
            return Err(RemoteError::new(class::YARN, why));
        }
        Ok(())
    }

    fn take_turn(
        self: &Arc<Self>,
        app: AppId,
    ) -> Result<(Turn, oneshot::Receiver<Decision>), RemoteError> {
        let mut submissions = self.submissions.lock();
        if submissions.contains_key(&app) {
            let why = format!("{app} is being submitted by another call; try again");
            return Err(RemoteError::new(class::RETRIABLE, why));
        }
        let (decide, decision) = oneshot::channel();
        submissions.insert(app, Some(decide));
        Ok((Turn { renewer: self.clone(), app }, decision))
    }

    pub(super) fn decide(&self, app: AppId, outcome: Decision) {
        if let Some(decide) = self.submissions.lock().get_mut(&app).and_then(Option::take) {
            let _ = decide.send(outcome);
        }
    }

    async fn admit(
        &self,
        core: &Core,
        submission: Box<Submission>,
        caller: Caller,
        decision: oneshot::Receiver<Decision>,
    ) -> Result<Option<String>, RemoteError> {
        let app = submission.id;
        // Only a user who may submit to the queue can make the manager call a token's server.
        let check = CheckSubmission { submission: submission.clone(), caller: caller.clone() };
        let admission = match core.call(check).await? {
            Ok(false) => return Ok(None),
            Err(Rejection::Refused(refusal)) => return Err(refusal.into()),
            Err(Rejection::Failed(why)) => Err(why),
            Ok(true) => match AppTokens::of(&submission, &caller.user) {
                Err(why) => Err(why.to_string()),
                Ok(tokens) => {
                    self.tell(|schedule, now| schedule.submit(app, tokens, now));
                    // The schedule decides in time unless the server has stopped.
                    let decision = tokio::time::timeout(
                        self.settings.timeout * 2 + super::LONGEST_SLEEP,
                        decision,
                    );
                    decision.await.ok().and_then(Result::ok).ok_or_else(stopping)?
                }
            },
        };
        if let Err(why) = admission {
            core.call(Reject { submission, why: why.clone(), caller }).await??;
            return Ok(Some(why));
        }
        let outcome = core.call(Submit { submission, caller }).await?;
        self.tell(|schedule, now| match outcome {
            Ok(None) => schedule.start(app, now),
            _ => schedule.withdraw(app),
        });
        Ok(outcome?)
    }
}
