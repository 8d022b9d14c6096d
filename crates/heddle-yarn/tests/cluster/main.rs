//! The `heddle` command against a running `heddle serve`.

mod harness;
mod queues;
mod rpc;
mod run;
mod serve;
