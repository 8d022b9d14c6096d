//! What systemd is told: that the server is ready, and that it is still alive. Under any other
//! parent, nothing is sent.

use std::sync::Arc;

use heddle_manager::input::Ping;
use heddle_server::Core;
use parking_lot::Mutex;
use sd_notify::NotifyState;

/// So many signs of life are sent within the watchdog's timeout.
const SIGNS_PER_TIMEOUT: u32 = 4;

/// Feeds the watchdog for as long as the manager's thread, if there is one, answers. A store that
/// does not answer is no reason for a restart, which would not mend it.
#[derive(Default)]
pub struct Supervisor {
    core: Arc<Mutex<Option<Core>>>,
}

fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}

/// `role` is shown by `systemctl status`.
pub fn say_ready(role: &str) {
    notify(&[NotifyState::Ready, NotifyState::Status(role)]);
}

impl Supervisor {
    pub fn start() -> Supervisor {
        let supervisor = Supervisor::default();
        if let Some(timeout) = sd_notify::watchdog_enabled() {
            let watched = supervisor.core.clone();
            tokio::spawn(async move {
                loop {
                    let core = watched.lock().clone();
                    if let Some(core) = core {
                        // The manager of a term that has ended refuses at once.
                        let _ = core.call(Ping {}).await;
                    }
                    notify(&[NotifyState::Watchdog]);
                    tokio::time::sleep(timeout / SIGNS_PER_TIMEOUT).await;
                }
            });
        }
        supervisor
    }

    pub fn watch(&self, core: Core) {
        *self.core.lock() = Some(core);
    }
}
