//! Starting an AM on a node that may not answer.
//!
//! An AM that certainly never started is placed again within the same attempt. Once a call may have
//! reached the node, only the node's own word decides, so that no AM runs twice.

use heddle_model::{ContainerId, ContainerSite, FinishedContainer, Master, Moment};
use heddle_scheduler::{ContainerKey, ContainerState};

use super::attempt::Stage;
use super::live::GOES_ON;
use super::{ContainerEnd, LiveApp, Step};
use crate::Effect;
use crate::context::Context;
use crate::nodes::Nodes;
use crate::text::clip;
use crate::timers::Timer;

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
pub(super) struct Launch {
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

impl LiveApp {
    /// The container of the AM, while that is being started.
    pub fn launching(&self) -> Option<ContainerId> {
        self.attempt
            .master_container()
            .filter(|_| matches!(self.attempt.stage, Stage::Allocated(_)))
    }

    fn launch_mut(&mut self) -> &mut Launch {
        match &mut self.attempt.stage {
            Stage::Allocated(launch) => launch,
            _ => unreachable!("the AM is being started"),
        }
    }

    /// The attempt has got the container for its AM.
    pub(super) fn start_launch(&mut self, key: ContainerKey, nodes: &Nodes, cx: &mut Context) {
        let (now, grant) = (cx.now(), self.grant(key, nodes, cx));
        let site =
            ContainerSite { id: grant.id, node: grant.node, http_port: grant.node_http_port };
        self.attempt.master_site = Some(site);
        let waited = self.attempt.enter(Stage::Allocated(Launch::default()), now);
        cx.master_delays.allocation.add(waited);
        cx.scheduler.lifecycle_mut(key).state = ContainerState::Acquired(now);
        cx.arm_after(Timer::Containers(self.id()), cx.settings().container_expiry.value);
        // The hosts that the AM avoided may still run its tasks. This is never refused.
        let _ = cx.scheduler.update_blacklist(self.key, Vec::new(), self.avoided_hosts());
        self.call_node(key, nodes, cx);
    }

    /// Has the driver call the node of the AM's container, once it has stored where that is.
    fn call_node(&self, key: ContainerKey, nodes: &Nodes, cx: &mut Context) {
        let Master::Managed { launch, .. } = &*self.master else {
            unreachable!("an unmanaged AM is given no container");
        };
        cx.writes.save_app(self.id());
        cx.effects.push(Effect::LaunchMaster {
            grant: self.grant(key, nodes, cx),
            grantee: self.grantee(),
            context: launch.clone(),
            submitted: self.info.submitted,
        });
    }

    /// Whether the AM's node has listed it as running.
    fn master_runs(&self, cx: &Context) -> bool {
        let state = |key| cx.scheduler.containers()[key].lifecycle.state;
        self.master_key(cx).map(state) == Some(ContainerState::Running)
    }

    /// The AM that was being started has been, whatever the calls say from now on.
    pub fn confirm_launch(&mut self, nodes: &mut Nodes, cx: &mut Context) -> Step {
        let ended = self.launch_mut().ended.take();
        self.mark_launched(cx);
        ended.map_or(GOES_ON, |ended| self.master_exited(ended, nodes, cx))
    }

    /// A call to start the AM has failed.
    pub fn note_launch_error(
        &mut self,
        error: LaunchError,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> Step {
        if self.master_runs(cx) {
            return self.confirm_launch(nodes, cx);
        }
        let launch = self.launch_mut();
        launch.may_have_started |= matches!(error, LaunchError::Unanswered(_));
        (launch.failed_at, launch.last_error) = (Some(cx.now()), Some(clip(error.to_string())));
        if let Some(ended) = launch.ended.take() {
            return self.master_ended(ended, nodes, cx);
        }
        if let LaunchError::Refused(why) = error {
            return self.fail_launch(&why, nodes, cx);
        }
        if let Some(key) = self.master_key(cx) {
            cx.scheduler.silence(cx.scheduler.containers()[key].node);
        }
        cx.writes.save_app(self.id());
        self.check_launch(nodes, cx)
    }

    fn fail_launch(&mut self, why: &str, nodes: &mut Nodes, cx: &mut Context) -> Step {
        self.blame_master_host();
        self.fail_attempt(true, &format!("its AM could not be started: {why}"), nodes, cx)
    }

    /// The AM's container has ended, in whatever stage.
    pub(super) fn master_ended(
        &mut self,
        ended: FinishedContainer,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> Step {
        match &mut self.attempt.stage {
            Stage::Allocated(launch) if launch.failed_at.is_none() => launch.ended = Some(ended),
            Stage::Allocated(launch) if !launch.may_have_started => self.place_master_again(cx),
            _ => return self.master_exited(ended, nodes, cx),
        }
        GOES_ON
    }

    /// Between two calls: calls again, gives the node up, or goes on waiting.
    pub fn check_launch(&mut self, nodes: &mut Nodes, cx: &mut Context) -> Step {
        // The timer may have been set before the call that is under way now.
        let (Stage::Allocated(launch @ Launch { failed_at: Some(failed_at), .. }), Some(key)) =
            (&self.attempt.stage, self.master_key(cx))
        else {
            return GOES_ON;
        };
        if self.master_runs(cx) {
            return self.confirm_launch(nodes, cx);
        }
        let (now, settings) = (cx.now(), cx.settings());
        let node = &nodes[cx.scheduler.containers()[key].node];
        let is_late = now >= self.attempt.since + settings.launch_timeout.value;
        if launch.may_have_started && is_late {
            let why = launch.last_error().unwrap_or_default();
            let why = format!("{why} ({})", settings.launch_timeout.origin);
            return self.fail_launch(&why, nodes, cx);
        }
        if !launch.may_have_started && (is_late || now >= node.silent_at(cx)) {
            if is_late {
                self.blame_master_host();
            }
            return self.end_container(key, ContainerEnd::aborted(String::new()), nodes, cx);
        }
        // A heartbeat that was sent after the failure would have listed an AM that had started.
        let is_safe =
            !launch.may_have_started || node.last_heard() > *failed_at + settings.node_heartbeat;
        let (due, next_look) =
            (*failed_at + settings.launch_retry_interval, now + settings.node_heartbeat);
        if now < due {
            cx.timers.arm(Timer::Launch(self.id()), due.min(next_look));
        } else if is_safe {
            self.launch_mut().failed_at = None;
            self.call_node(key, nodes, cx);
        } else {
            cx.timers.arm(Timer::Launch(self.id()), next_look);
        }
        GOES_ON
    }

    fn place_master_again(&mut self, cx: &mut Context) {
        self.attempt.enter(Stage::Scheduled, cx.now());
        self.attempt.master_site = None;
        cx.timers.cancel(Timer::Launch(self.id()));
        cx.scheduler.end_attempt(self.key);
        self.schedule_master(cx.scheduler.next_container(self.key), cx);
        cx.writes.save_app(self.id());
    }
}
