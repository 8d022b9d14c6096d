//! Hadoop's Capacity Scheduler.
//!
//! Where Hadoop computes in single precision so does this, since a last bit can be a container.

mod advice;
mod auto_create;
mod intake;
mod limits;
mod mappings;
mod order;
mod preemption;
mod refresh;
mod shares;

use heddle_model::settings::SchedulerSettings;

use super::{Policy, Preemption};

pub(super) struct Capacity;

impl Policy for Capacity {
    fn name(&self) -> &'static str {
        "Capacity Scheduler"
    }

    /// It is Hadoop's default.
    fn is_selected_by(&self, _: &SchedulerSettings) -> bool {
        true
    }

    fn preemption(&self) -> Option<&dyn Preemption> {
        Some(self)
    }
}
