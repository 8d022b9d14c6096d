//! The cluster that `check` assumes.

use heddle_model::Resources;
use heddle_model::settings::SchedulerSettings;
use heddle_scheduler::Scheduler;

/// More than any queue is given in amounts, so that none of those is cut to fit.
pub const VAST: i64 = 1 << 40;

/// Each partition has one node, with `each` of every resource. The default one has the memory and
/// vcores of `known` instead.
pub fn with_nodes(settings: &SchedulerSettings, known: Option<&Resources>, each: i64) -> Scheduler {
    let size = Resources::from_fn(settings.resource_types.all().len(), |_| each);
    Scheduler::stand_in(settings, |label| match known.filter(|_| label.is_default()) {
        Some(known) => size.with(0, known.memory).with(1, known.vcores),
        None => size.clone(),
    })
}

/// A scheduler to try submissions on. On a vast cluster a queue in amounts would be too small a
/// part to admit any application, so one of unknown size has no nodes, as at a start.
pub fn for_intake(settings: &SchedulerSettings, known: Option<&Resources>) -> Scheduler {
    match known {
        Some(_) => with_nodes(settings, known, VAST),
        None => Scheduler::new(settings.clone()),
    }
}
