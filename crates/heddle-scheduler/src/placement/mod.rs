//! Which node a request gets, and how much looking a turn may do.

mod budget;
mod no_fit;
mod node_choice;
mod parking;

pub(crate) use budget::Work;
pub(crate) use no_fit::NoFitCache;
#[cfg(feature = "audit")]
pub(crate) use node_choice::Reach;
pub(crate) use node_choice::{Choice, NoNode};
