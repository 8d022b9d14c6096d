//! The calls that change an application, which RPC and REST both take, each with its line in the log.

use heddle_model::{AppId, Caller, Submission};
use heddle_wire::RemoteError;

use crate::Shared;

impl Shared {
    pub async fn submit(&self, submission: Submission, caller: Caller) -> Result<(), RemoteError> {
        let (id, user, queue) = (submission.id, caller.user.clone(), submission.queue.clone());
        let outcome = self.manager.call(move |m| m.submit(submission, &caller)).await?;
        match &outcome {
            Ok(()) => tracing::info!("user {user:?} submitted {id} to queue {queue:?}"),
            Err(refusal) => tracing::info!("refused {id} of user {user:?}: {:?}", refusal.message),
        }
        Ok(outcome?)
    }

    pub async fn kill(&self, id: AppId, note: String, caller: Caller) -> Result<(), RemoteError> {
        let user = caller.user.clone();
        let kill = self.manager.call(move |m| {
            let was_alive = m.app_report(id, &caller).is_ok_and(|app| !app.state.has_ended());
            m.kill(id, &caller, &note).map(|()| was_alive)
        });
        if kill.await?? {
            tracing::info!("user {user:?} killed {id}");
        }
        Ok(())
    }

    pub async fn move_app(
        &self,
        id: AppId,
        queue: String,
        caller: Caller,
    ) -> Result<(), RemoteError> {
        let (user, target) = (caller.user.clone(), queue.clone());
        self.manager.call(move |m| m.move_app(id, &target, &caller)).await??;
        tracing::info!("user {user:?} moved {id} to queue {queue:?}");
        Ok(())
    }
}
