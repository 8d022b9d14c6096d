//! Whether the active manager is serving its callers.

use std::fs::File;
use std::time::Duration;

use heddle_manager::input::Ping;
use heddle_wire::RemoteError;
use tokio::time::timeout;

use crate::Shared;

const ANSWER_WITHIN: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Unhealthy {
    #[error("the manager's thread has not answered within {ANSWER_WITHIN:?}")]
    Manager,
    #[error("the store has not answered within {ANSWER_WITHIN:?}")]
    Store,
    #[error("callers are being refused, as their groups cannot be looked up; see the log")]
    Groups,
    #[error("no more connections can be accepted: {0}")]
    Files(std::io::Error),
    #[error("{}", .0.message)]
    Stopping(#[from] RemoteError),
}

impl Shared {
    pub async fn check_health(&self) -> Result<(), Unhealthy> {
        let (thread, store) = (self.core.call(Ping {}), self.write_queue.confirm());
        timeout(ANSWER_WITHIN, thread).await.map_err(|_| Unhealthy::Manager)??;
        timeout(ANSWER_WITHIN, store).await.map_err(|_| Unhealthy::Store)??;
        if self.are_look_ups_stuck() {
            return Err(Unhealthy::Groups);
        }
        // A monitor's own connection may be older than the shortage.
        File::open("/dev/null").map(drop).map_err(Unhealthy::Files)
    }
}
