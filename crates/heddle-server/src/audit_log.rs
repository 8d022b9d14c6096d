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
    attempted(operation, caller, subject, outcome.as_ref().err().map(|error| &*error.message));
    outcome
}

/// `why` is why it was not done, if it was not.
pub(crate) fn attempted(operation: &str, caller: &Caller, subject: &str, why: Option<&str>) {
    let real_user = caller.real_user.as_ref().map(|user| user.as_str());
    write(operation, caller.user.as_str(), real_user, subject, why);
}

/// Writes the line for a refusal that comes before the caller is known.
pub fn refused(operation: &str, user: &str, subject: &str, why: &str) {
    write(operation, user, None, subject, Some(why));
}

fn write(operation: &str, user: &str, real_user: Option<&str>, subject: &str, why: Option<&str>) {
    let subject = Some(subject).filter(|subject| !subject.is_empty());
    tracing::info!(operation, user, real_user, subject, done = why.is_none(), why, "audit");
}
