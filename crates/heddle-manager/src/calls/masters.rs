//! The calls of AMs, and of the driver that launches them.

use heddle_model::{
    AllocateRequest, AppId, AttemptId, ContainerId, Grantee, MasterRegistration, PreemptionOutcome,
    Refusal, RegisterResponse, TagConstraint, UnregisterRequest,
};
use heddle_scheduler::AppKey;

use crate::apps::{App, ContainerEnd, LiveApp};
use crate::{LaunchError, Manager, MasterReply};

impl Manager {
    /// `None` once the application has ended.
    pub fn grantee(&self, id: AppId) -> Option<Grantee> {
        self.apps.live(id).map(LiveApp::grantee)
    }

    /// The application whose AM is being started in this container.
    fn launching_in(&self, container: ContainerId) -> Option<AppKey> {
        self.apps
            .key_of(container.app())
            .filter(|&key| self.apps[key].launching() == Some(container))
    }

    /// Whether an [`Effect`](crate::Effect) that has had to wait is still to be carried out.
    pub fn awaits_launch(&self, container: ContainerId) -> bool {
        self.launching_in(container).is_some() && self.apps.container(container, &self.cx).is_some()
    }

    /// Takes the outcome of an [`Effect::LaunchMaster`](crate::Effect::LaunchMaster).
    pub fn master_launched(&mut self, container: ContainerId, outcome: Result<(), LaunchError>) {
        if let Some(key) = self.launching_in(container) {
            self.run_rule(key, |app, nodes, cx| match outcome {
                Ok(()) => app.confirm_launch(nodes, cx),
                Err(error) => app.note_launch_error(error, nodes, cx),
            });
        }
    }

    pub fn register_master(
        &mut self,
        id: AttemptId,
        registration: MasterRegistration,
    ) -> Result<RegisterResponse, Refusal> {
        // A quick AM can get here before the news of its launch.
        if let Some(container) = self.apps[self.apps.of_attempt(id)?].launching() {
            self.master_launched(container, Ok(()));
        }
        // The attempt has failed by now if its container ended during the launch.
        let key = self.apps.of_attempt(id)?;
        self.apps[key].register_master(registration, &self.nodes, &mut self.cx)
    }

    /// As [`Manager::register_master`], for an AM that has placement constraints for its tags.
    pub fn register_constrained_master(
        &mut self,
        id: AttemptId,
        registration: MasterRegistration,
        constraints: Vec<TagConstraint>,
    ) -> Result<RegisterResponse, Refusal> {
        let key = self.apps.of_attempt(id)?;
        self.cx.scheduler.check_constraints(key, &constraints)?;
        let response = self.register_master(id, registration)?;
        self.cx.scheduler.register_constraints(key, constraints);
        Ok(response)
    }

    /// Takes in an `allocate` call, whole or not at all. The answer is
    /// [`Manager::allocate_reply`], which after [`Manager::run`] has what this call asked for.
    pub fn allocate(&mut self, id: AttemptId, mut request: AllocateRequest) -> Result<(), Refusal> {
        let key = self.apps.of_attempt(id)?;
        if !self.apps[key].take_allocate(&mut request, &mut self.nodes, &mut self.cx)? {
            return Ok(());
        }
        request.releases.into_iter().for_each(|container| self.release(container));
        for resize in request.resizes {
            // The application may have ended, if its AM has released its own container.
            if let Some(app) = self.apps.live_mut(id.app) {
                app.resize(resize, &mut self.nodes, &mut self.cx);
            }
        }
        Ok(())
    }

    fn release(&mut self, id: ContainerId) {
        const RELEASED: &str = "The application released the container.";
        if let Some(key) = self.apps.container(id, &self.cx) {
            // An AM that gives a marked container back has been preempted all the same.
            let why = match self.cx.scheduler.mark_of(key) {
                Some(mark) => self.log_preemption(mark, PreemptionOutcome::Released),
                None => RELEASED.to_owned(),
            };
            self.end_container(key, ContainerEnd::aborted(why));
        } else if self.apps.live(id.app()).is_some_and(LiveApp::may_release_unreported) {
            self.abort_unreported(id, RELEASED);
        }
    }

    pub fn allocate_reply(&mut self, id: AttemptId) -> Result<MasterReply, Refusal> {
        let key = self.apps.of_attempt(id)?;
        self.apps[key].reply(&mut self.nodes, &mut self.cx)
    }

    /// Ends an application as its AM says. A managed AM is left to exit by itself.
    pub fn finish_master(
        &mut self,
        id: AttemptId,
        request: UnregisterRequest,
    ) -> Result<(), Refusal> {
        if let Some(App::Ended(_)) = self.apps.get(id.app) {
            return Ok(());
        }
        let key = self.apps.of_attempt(id)?;
        let step = self.apps[key].unregister_master(request, &mut self.cx)?;
        self.apps.conclude(key, step, &mut self.nodes, &mut self.cx);
        Ok(())
    }
}
