//! The log's line for each thing that someone changes, or tries to.

use heddle_model::Caller;
use heddle_wire::RemoteError;

/// Passes `outcome` on.
pub(crate) fn note<T>(
    operation: &str,
    caller: &Caller,
    subject: &str,
    outcome: Result<T, RemoteError>,
) -> Result<T, RemoteError> {
    tracing::info!(
        operation,
        user = caller.user.as_str(),
        real_user = caller.real_user.as_ref().map(|user| user.as_str()),
        subject = Some(subject).filter(|subject| !subject.is_empty()),
        done = outcome.is_ok(),
        why = outcome.as_ref().err().map(|error| error.message.as_str()),
        "audit",
    );
    outcome
}

/// For a refusal that is not the outcome of a call to the manager.
pub fn refused(operation: &str, user: &str, subject: &str, why: &str) {
    tracing::info!(operation, user, subject, done = false, why, "audit");
}
