//! Advice that has been tried.
//!
//! The scheduler's rules only propose remedies. Here each is carried out on a [`Fork`] of the manager,
//! which is then played forward in virtual time. Nothing here reads a clock: the bound on an answer's
//! cost is a count of work, so the same cluster always gets the same answer.
//!
//! Whole configurations are tried in the same way: by [`probe`] on a cluster that is made up, and by
//! [`impact`] on the live one.

mod app;
mod deadlock;
mod fate;
mod impact;
mod launchers;
mod overview;
mod phrases;
mod plan;
mod probes;
mod search;
mod trials;

use heddle_config::edit::ConfCopy;
use heddle_manager::{Fork, Manager};
use heddle_model::{AppId, Caller, Explanation, QueueExplanation, Refusal};

pub use impact::impact;
pub use probes::{Finding, Probed, probe};

use trials::Trials;

/// Why an application waits, what will come of it, and the remedies that work. `conf` is the
/// configuration that is in force.
pub fn explain(
    cluster: &Fork,
    conf: &ConfCopy,
    app: AppId,
    caller: &Caller,
) -> Result<Explanation, Refusal> {
    app::explain(&Trials::new(cluster, conf, caller), app)
}

/// What waits in a queue and below it, and the one change that starts the most of it.
pub fn explain_queue(
    cluster: &Fork,
    conf: &ConfCopy,
    queue: &str,
    caller: &Caller,
) -> Result<QueueExplanation, Refusal> {
    overview::explain(&Trials::new(cluster, conf, caller), queue)
}

/// Whether [`explain`] could say more than this explanation, which has not been tried.
pub fn needs_trials(manager: &Manager, untried: &Explanation) -> bool {
    untried.waits.iter().any(|wait| wait.request.is_some())
        || launchers::child_of(manager, untried.app).is_some()
}
