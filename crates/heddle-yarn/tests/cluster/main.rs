//! The `heddle` command against a running `heddle serve`.

mod admission;
mod check;
mod console;
mod explain;
mod fair;
mod faults;
mod harness;
mod large_replies;
mod listings;
mod look_ups;
mod node_logs;
mod preemption;
mod proxy;
mod queues;
mod rest;
mod restart;
mod rpc;
mod run;
mod scenarios;
mod serve;
mod settings;
mod what_if;
