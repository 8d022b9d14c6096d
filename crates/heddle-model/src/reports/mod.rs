//! What the manager tells anyone who asks.

mod app;
mod explanation;
mod node;
mod queue;
mod states;

pub use app::*;
pub use explanation::*;
pub use node::*;
pub use queue::*;
pub use states::*;
