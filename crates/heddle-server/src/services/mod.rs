//! One service for each port. Each decodes a call, gives it to the manager, and encodes the answer.

mod admin;
mod attributes;
mod client;
mod master;
mod node_updates;
mod registration_batcher;
mod tracker;

pub(crate) use admin::{AdminService, assignment};
pub(crate) use client::ClientService;
pub(crate) use master::MasterService;
pub(crate) use tracker::TrackerService;
