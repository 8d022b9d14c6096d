//! Scenario files, and two ways to play them.
//!
//! [`simulate`] drives the real manager in virtual time. [`replay`] drives any ResourceManager over
//! Hadoop RPC, started on the directory that [`prepare`] writes. Both use the same simulated nodes
//! and AMs, the same timeline and the same judge.
//!
//! [`what_if`] plays a scenario, a capture or a trace under several configurations, and measures.
//! [`demo`] makes up a workload, with a week of history.

mod calendar;
mod conf;
pub mod demo;
mod error;
mod outcome;
mod play;
mod scenario;
mod virtual_time;
pub mod what_if;
mod wire;

pub use error::Error;
pub use outcome::{
    CheckOutcome, EventOutcome, ExpectationOutcome, Outcome, Status, TaskOutcome, Totals,
};
pub use scenario::Scenario;
pub use virtual_time::{simulate, simulate_with};
pub use wire::{prepare, replay};
