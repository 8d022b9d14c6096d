//! The embedded NodeManager. It runs containers on this machine, as the user that started it, and
//! reaches the manager only over the wire.

mod archive;
mod container;
mod dirs;
mod launch;
mod localize;
pub mod logs;
mod mapreduce;
mod node;
mod options;
pub mod private;
mod processes;
mod refusal;
mod service;
mod state;
mod sweeper;
mod tracker;

pub use node::{Node, StartError};
pub use options::{ArchiveLimits, NodeOptions};
pub use sweeper::{sweep_at_end_of, sweep_when_parent_exits};

use std::io;

/// Runs work on files or processes off the threads that serve sockets.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Puts what was being done in front of an error.
fn while_doing(what: impl std::fmt::Display) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{what}: {error}"))
}
