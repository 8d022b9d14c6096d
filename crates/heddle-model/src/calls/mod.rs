//! What clients, AMs and nodes say to the manager and what it answers, without tokens or encoding.

mod client;
mod master;
mod node;

pub use client::*;
pub use master::*;
pub use node::*;
