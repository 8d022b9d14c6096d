//! The `heddle` command against a running `heddle serve`.

mod fair;
mod harness;
mod preemption;
mod queues;
mod rpc;
mod run;
mod scenarios;
mod serve;
