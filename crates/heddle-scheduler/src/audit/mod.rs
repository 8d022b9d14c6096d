//! Checks for tests: that every running sum equals its parts, that the indexed search decides as a
//! plain sort and scan does, and that preemption keeps its laws.

mod constraints;
mod oracle;
mod plans;
mod sums;

pub(crate) use oracle::compare_with_oracle;
pub(crate) use plans::{assert_lawful, assert_no_plan_missed, recount_under};
pub(crate) use sums::assert_sums;

/// The checks that are made as the scheduler goes.
#[derive(Clone, Default)]
pub(crate) struct Checks {
    pub decisions: bool,
    pub sweeps: bool,
}
