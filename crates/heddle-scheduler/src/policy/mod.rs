//! The seam between the engine and a scheduling policy. The engine asks through these traits, and
//! never which policy it has.
//!
//! A policy is a type without state in a folder of its own. It implements each of the traits that
//! make up [`Policy`], and has a line in [`POLICIES`]. Only [`Shares`] and [`Order`] have methods
//! that it must write; the others default to having no such limit, rule or advice.

mod advice;
mod intake;
mod preemption;
mod scheduling;

mod capacity;
mod fair;

use heddle_model::settings::SchedulerSettings;

pub(crate) use advice::{Advice, Lack, PreemptionAdvice};
pub use intake::Rejection;
pub(crate) use intake::{Destination, Intake, Undeclared};
pub(crate) use preemption::{Candidate, Claim, Preemption, ShareSnapshot, Spared, Switches};
pub(crate) use scheduling::{
    Division, Limits, LocalityDelay, MasterLimits, NodeRules, Order, QueueEvent, Shares,
};

/// The first that the settings select is in force.
const POLICIES: &[&dyn Policy] = &[&fair::Fair, &capacity::Capacity];

pub(crate) trait Policy:
    Shares + Order + Limits + NodeRules + Intake + Advice + Sync
{
    fn name(&self) -> &'static str;

    fn is_selected_by(&self, settings: &SchedulerSettings) -> bool;

    /// `None` if the policy never preempts.
    fn preemption(&self) -> Option<&dyn Preemption> {
        None
    }
}

pub(crate) fn selected_by(settings: &SchedulerSettings) -> &'static dyn Policy {
    let selected = POLICIES.iter().find(|policy| policy.is_selected_by(settings));
    *selected.expect("the last policy takes any settings")
}
