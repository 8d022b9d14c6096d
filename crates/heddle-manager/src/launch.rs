//! Starting an AM on a node that may not answer.
//!
//! An AM that certainly never started is placed again within the same attempt. Once a call may have
//! reached the node, only the node's own word decides, so that no AM runs twice.

use heddle_model::{AppId, ContainerId, ExitStatus, FinishedContainer, Moment};

use crate::app::{AttemptStage, LiveApp, clip};
use crate::containers::Ending;
use crate::timers::Timer;
use crate::{Effect, Manager};

/// Why one call did not start an AM.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    /// The node was not reached, so it has started nothing.
    #[error("{0}")]
    NotSent(String),
    /// The call was sent, so the node may have started the AM.
    #[error("{0}")]
    Unanswered(String),
    #[error("{0}")]
    Refused(String),
}

#[derive(Clone, Default)]
pub(crate) struct Launch {
    /// When the last call failed, unless another is under way.
    failed_at: Option<Moment>,
    last_error: Option<String>,
    may_have_started: bool,
    /// The end of the AM's container during a call, which is judged once that has returned.
    ended: Option<FinishedContainer>,
}

impl Launch {
    /// Whether no call has reached the node, and none is under way.
    pub fn is_surely_unstarted(&self) -> bool {
        self.failed_at.is_some() && !self.may_have_started
    }

    pub fn last_error(&self) -> Option<&str> {
        self.last_error.as_deref()
    }
}

impl Manager {
    fn launch_mut(&mut self, id: AppId) -> Option<&mut Launch> {
        match &mut self.live_mut(id)?.attempt.stage {
            AttemptStage::Allocated(launch) => Some(launch),
            _ => None,
        }
    }

    /// Has the driver call the node of the application's AM.
    pub(crate) fn call_node(&mut self, id: AppId) {
        let effect = || {
            let live = self.live(id)?;
            Some(Effect::LaunchMaster {
                grant: self.grant(live, live.attempt.master_container()?.number)?,
                grantee: self.grantee(id)?,
                context: live.master.as_ref()?.1.clone(),
                submitted: self.apps[&id].report.submitted,
            })
        };
        self.effects.extend(effect());
    }

    /// Whether an [`Effect::LaunchMaster`] that has had to wait is still to be carried out.
    pub fn awaits_launch(&self, container: ContainerId) -> bool {
        self.is_launching(container) && self.node_of(container).is_some()
    }

    fn is_launching(&self, container: ContainerId) -> bool {
        self.live(container.app()).is_some_and(|live| {
            live.attempt.master_container() == Some(container)
                && matches!(live.attempt.stage, AttemptStage::Allocated(_))
        })
    }

    /// The outcome of an [`Effect::LaunchMaster`].
    pub fn master_launched(&mut self, container: ContainerId, outcome: Result<(), LaunchError>) {
        let (id, now) = (container.app(), self.now);
        if !self.is_launching(container) {
            return;
        }
        let Err(error) = outcome else { return self.confirm_launch(id) };
        if self.node_has_reported(container) {
            return self.confirm_launch(id);
        }
        let Some(launch) = self.launch_mut(id) else { return };
        launch.may_have_started |= matches!(error, LaunchError::Unanswered(_));
        (launch.failed_at, launch.last_error) = (Some(now), Some(clip(error.to_string())));
        if let Some(ended) = launch.ended.take() {
            return self.master_ended(ended);
        }
        if let LaunchError::Refused(why) = error {
            return self.fail_launch(id, &why);
        }
        if let Some(node) = self.node_of(container) {
            self.scheduler.silence(node);
        }
        self.save_app(id);
        self.check_launch(id);
    }

    fn node_has_reported(&self, container: ContainerId) -> bool {
        let is_unstarted = |live: &LiveApp| live.attempt.unstarted.contains_key(&container.number);
        self.node_of(container).is_some() && !self.live(container.app()).is_some_and(is_unstarted)
    }

    /// The AM has been started, whatever the calls say from now on.
    pub(crate) fn confirm_launch(&mut self, id: AppId) {
        let ended = self.launch_mut(id).and_then(|launch| launch.ended.take());
        self.mark_launched(id);
        if let Some(ended) = ended {
            self.master_ended(ended);
        }
    }

    fn fail_launch(&mut self, id: AppId, why: &str) {
        self.blame_master_host(id);
        self.fail_attempt(id, true, format!("its AM could not be started: {why}"));
    }

    /// Takes the end of an AM's container, and gives it back if the attempt has failed by it.
    pub(crate) fn end_launch(&mut self, ended: FinishedContainer) -> Option<FinishedContainer> {
        let id = ended.id.app();
        match self.launch_mut(id) {
            Some(launch @ Launch { failed_at: None, .. }) => launch.ended = Some(ended),
            Some(Launch { may_have_started: false, .. }) => self.place_master_again(id),
            _ => return Some(ended),
        }
        None
    }

    /// Between two calls: calls again, gives the node up, or goes on waiting.
    pub(crate) fn check_launch(&mut self, id: AppId) {
        let Some(attempt) = self.live(id).map(|live| &live.attempt) else { return };
        let (AttemptStage::Allocated(launch), Some(container)) =
            (&attempt.stage, attempt.master_container())
        else {
            return;
        };
        let (Some(failed_at), Some(node)) = (launch.failed_at, self.node_of(container)) else {
            return;
        };
        if self.node_has_reported(container) {
            return self.confirm_launch(id);
        }
        let (settings, last_heard) = (&self.settings, self.nodes[node].last_heard);
        let is_late = self.now >= attempt.since + settings.launch_timeout.value;
        let is_silent = self.now >= last_heard + self.silence_limit();
        if launch.may_have_started && is_late {
            let why = launch.last_error().unwrap_or_default();
            let why = format!("{why} ({})", settings.launch_timeout.origin);
            return self.fail_launch(id, &why);
        }
        if !launch.may_have_started && (is_late || is_silent) {
            if is_late {
                self.blame_master_host(id);
            }
            return self
                .end_container(container, Ending::Imposed(ExitStatus::ABORTED, String::new()));
        }
        // A heartbeat that was sent after the failure would have listed an AM that had started.
        let is_safe = !launch.may_have_started || last_heard > failed_at + settings.node_heartbeat;
        let (due, next_look) =
            (failed_at + settings.launch_retry_interval, self.now + settings.node_heartbeat);
        if self.now < due || !is_safe {
            let at = if self.now < due { due.min(next_look) } else { next_look };
            return self.timers.arm(Timer::Launch(id), at);
        }
        if let Some(launch) = self.launch_mut(id) {
            launch.failed_at = None;
        }
        self.save_app(id);
        self.call_node(id);
    }

    fn place_master_again(&mut self, id: AppId) {
        let now = self.now;
        let Some(live) = self.live_mut(id) else { return };
        let (key, attempt) = (live.key, &mut live.attempt);
        (attempt.stage, attempt.master, attempt.since) = (AttemptStage::Scheduled, None, now);
        self.timers.cancel(Timer::Launch(id));
        self.scheduler.end_attempt(key);
        self.schedule_attempt(id, self.scheduler.next_container(key));
        self.save_app(id);
    }
}
