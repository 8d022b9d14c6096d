//! The calls that change an application, which RPC and REST both take.

use heddle_manager::Manager;
use heddle_model::{AppId, Caller, Refusal, RefusalKind, Submission};
use heddle_store::LARGEST_VALUE;
use heddle_wire::convert::Wire;
use heddle_wire::{Message, RemoteError};

use crate::{Shared, audit};

/// The rest of a record is for what the manager adds.
const LARGEST_SUBMISSION: usize = LARGEST_VALUE - (4 << 10);

impl Shared {
    /// Makes a change on the manager's thread, and writes its line in the log.
    pub async fn change<T: Send + 'static>(
        &self,
        operation: &str,
        subject: &str,
        caller: &Caller,
        change: impl FnOnce(&mut Manager, &Caller) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, RemoteError> {
        let asker = caller.clone();
        let outcome = self.manager.call(move |m| change(m, &asker)).await;
        audit::note(operation, caller, subject, outcome.and_then(|outcome| Ok(outcome?)))
    }

    pub async fn submit(&self, submission: Submission, caller: Caller) -> Result<(), RemoteError> {
        let subject = format!("{} to {:.1024}", submission.id, submission.queue);
        let (id, size) = (submission.id, submission.to_proto(&self.types).encoded_len());
        let asker = caller.clone();
        let tags = self.tag_limits().check(&submission.tags);
        let submit = move |m: &mut Manager| {
            tags?;
            if size > LARGEST_SUBMISSION {
                return Err(RefusalKind::Other.because(format!(
                    "the submission has {size} bytes, and may have {LARGEST_SUBMISSION}; put its \
                     many files in one archive, and long commands in a script"
                )));
            }
            m.submit(submission, &asker).map(|()| m.rejection_of(id).map(str::to_owned))
        };
        let outcome = self.manager.call(submit).await.and_then(|outcome| Ok(outcome?));
        let why = match &outcome {
            // The call succeeds, and the client reads the cause in the application's report.
            Ok(rejection) => rejection.as_deref(),
            Err(error) => Some(&*error.message),
        };
        audit::attempted("submit", &caller, &subject, why);
        outcome.map(drop)
    }

    pub async fn kill(&self, id: AppId, note: String, caller: Caller) -> Result<(), RemoteError> {
        self.change("kill", &id.to_string(), &caller, move |m, caller| m.kill(id, caller, &note))
            .await
    }

    pub async fn move_app(
        &self,
        id: AppId,
        queue: String,
        caller: Caller,
    ) -> Result<(), RemoteError> {
        self.change("move", &format!("{id} to {queue:.1024}"), &caller, move |m, caller| {
            m.move_app(id, &queue, caller)
        })
        .await
    }
}
