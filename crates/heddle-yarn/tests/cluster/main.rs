//! The `heddle` command against a running `heddle serve`.

mod admission;
mod check;
mod console;
mod explain;
mod fair;
mod faults;
mod harness;
mod look_ups;
mod preemption;
mod queues;
mod rest;
mod restart;
mod rpc;
mod run;
mod scenarios;
mod serve;
mod settings;
mod what_if;
