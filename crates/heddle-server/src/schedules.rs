//! Putting each schedule in force when its time comes.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use heddle_config::Schedule;
use heddle_manager::input::Refresh;
use heddle_model::{Caller, Timestamp};
use heddle_wire::RemoteError;

use crate::{Shared, audit_log};

/// The date may jump, a refresh may bring new schedules, and one that was refused is tried again.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(crate) fn name_of(schedule: Option<&Schedule>) -> String {
    schedule.map_or("no schedule".to_owned(), |own| format!("schedule {}", own.name))
}

/// Follows the schedules for one term.
#[derive(Default)]
pub(crate) struct Timer {
    /// The last refusal, which is logged only once.
    refusal: Option<String>,
}

impl Timer {
    /// Applies what is due now, whatever was missed. Returns how long nothing more is.
    pub async fn catch_up(&mut self, shared: &Shared) -> Duration {
        let (mut conf, now) = (shared.conf.lock().await, Timestamp::from(SystemTime::now()));
        let pause = conf.schedules.next_look(now).map_or(LONGEST_PAUSE, |next| next.since(now));
        let due = name_of(conf.schedules.at(now));
        if due != name_of(conf.schedule()) {
            let (settings, caller) =
                (conf.settings_at(now), Caller::without_groups(shared.user.clone()));
            let refresh =
                Refresh { settings: settings.into(), keeps_admins: true, caller: caller.clone() };
            let outcome =
                shared.core.call(refresh).await.and_then(|done| done.map_err(RemoteError::from));
            let refusal = outcome.as_ref().err().map(|error| error.message.clone());
            if refusal.is_none() {
                conf.scheduled_at = Some(now);
                let line = format!("{due} is now in force");
                tracing::info!("{line}");
                shared.note_conf_change(shared.user.as_str(), vec![line]);
            }
            if refusal.is_none() || refusal != self.refusal {
                refusal.as_ref().inspect(|why| {
                    tracing::error!("cannot go over to {due}, and will try again: {why}")
                });
                let _ = audit_log::note("refreshQueues", &caller, &due, outcome);
            }
            self.refusal = refusal;
        }
        pause.min(LONGEST_PAUSE)
    }

    pub async fn run(mut self, shared: Arc<Shared>) {
        loop {
            tokio::time::sleep(self.catch_up(&shared).await).await;
        }
    }
}
