//! The calls that change an application, which RPC and REST both take.

use std::net::IpAddr;

use heddle_manager::Request;
use heddle_manager::input::{FailAttempt, Kill, MoveApp, SetExpiry, SetPriority, Submit};
use heddle_model::{AppId, AttemptId, Caller, Refusal, RefusalKind, Submission, Timestamp};
use heddle_store::LARGEST_VALUE;
use heddle_wire::RemoteError;
use heddle_wire::convert::encode_submission;

use crate::{Shared, audit_log};

/// The rest of a record is for what the manager adds.
const LARGEST_SUBMISSION: usize = LARGEST_VALUE - (4 << 10);

impl Shared {
    /// Gives the manager a change that `caller` wants, and writes its line in the audit log.
    pub async fn change<T>(
        &self,
        operation: &str,
        subject: &str,
        caller: &Caller,
        request: impl Request<Reply = Result<T, Refusal>>,
    ) -> Result<T, RemoteError> {
        let outcome = self.core.call(request).await;
        audit_log::note(operation, caller, subject, outcome.and_then(|outcome| Ok(outcome?)))
    }

    /// The caller is at the address `from`.
    pub async fn submit(
        &self,
        mut submission: Submission,
        caller: &Caller,
        from: IpAddr,
    ) -> Result<(), RemoteError> {
        let prepared = self.prepare(&mut submission, caller, from).await;
        let subject = format!("{} to {:.1024}", submission.id, submission.queue);
        let outcome = async {
            if let Err(error) = prepared {
                // A manager that has lost the lead sends the client on to the other one.
                self.write_queue.confirm().await?;
                return Err(error);
            }
            if let Some(renewer) = &self.renewer {
                return renewer.submit(&self.core, submission, caller).await;
            }
            let submit = Submit { submission: submission.into(), caller: caller.clone() };
            Ok::<_, RemoteError>(self.core.call(submit).await??)
        };
        let outcome = outcome.await;
        let why = match &outcome {
            // The call succeeds, and the client reads the cause in the application's report.
            Ok(rejection) => rejection.as_deref(),
            Err(error) => Some(&*error.message),
        };
        audit_log::attempted("submit", caller, &subject, why);
        outcome.map(drop)
    }

    /// Applies the cluster's rules for submissions. A tag that they add counts against no limit.
    async fn prepare(
        &self,
        submission: &mut Submission,
        caller: &Caller,
        from: IpAddr,
    ) -> Result<(), RemoteError> {
        let rules = self.tag_rules();
        rules.check(&submission.tags)?;
        if let Some(preprocessor) = &self.preprocessor {
            preprocessor.process(submission, from, &self.network).await?;
        }
        submission.tags = rules.fold(std::mem::take(&mut submission.tags));
        if let Some(user) = rules.tagged_user(&caller.user, &submission.tags) {
            submission.tagged_user = Some(self.directory().tagged_user(user).await?);
        }
        Ok(self.check_size(submission)?)
    }

    fn check_size(&self, submission: &Submission) -> Result<(), Refusal> {
        let size = encode_submission(submission, &self.types).len();
        if size > LARGEST_SUBMISSION {
            return Err(RefusalKind::Other.because(format!(
                "the submission has {size} bytes, and may have {LARGEST_SUBMISSION}; put its many \
                 files in one archive, and long commands in a script"
            )));
        }
        Ok(())
    }

    pub async fn kill(&self, app: AppId, note: String, caller: &Caller) -> Result<(), RemoteError> {
        let request = Kill { app, note, caller: caller.clone() };
        self.change("kill", &app.to_string(), caller, request).await
    }

    pub async fn move_app(
        &self,
        app: AppId,
        queue: String,
        caller: &Caller,
    ) -> Result<(), RemoteError> {
        let subject = format!("{app} to {queue:.1024}");
        self.change("move", &subject, caller, MoveApp { app, queue, caller: caller.clone() }).await
    }

    /// Returns the priority in force, which may be lower than the one asked for.
    pub async fn set_priority(
        &self,
        app: AppId,
        priority: i32,
        caller: &Caller,
    ) -> Result<i32, RemoteError> {
        let request = SetPriority { app, priority, caller: caller.clone() };
        self.change("setPriority", &app.to_string(), caller, request).await
    }

    /// Returns the end of the lifetime in force, which may be earlier than the one asked for.
    pub async fn set_expiry(
        &self,
        app: AppId,
        expiry: Timestamp,
        caller: &Caller,
    ) -> Result<Timestamp, RemoteError> {
        let request = SetExpiry { app, expiry, caller: caller.clone() };
        self.change("setLifetime", &app.to_string(), caller, request).await
    }

    pub(crate) async fn fail_attempt(
        &self,
        attempt: AttemptId,
        caller: &Caller,
    ) -> Result<(), RemoteError> {
        let request = FailAttempt { attempt, caller: caller.clone() };
        self.change("failAttempt", &attempt.to_string(), caller, request).await
    }
}
