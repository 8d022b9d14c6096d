//! The calls of clients: submit, kill, move and reprioritize.

use heddle_model::{
    AppId, AttemptId, Caller, ContainerId, Refusal, RefusalKind, Resources, Signal, Submission,
    Timestamp,
};
use heddle_scheduler::{AppKey, Rejection};

use crate::Manager;
use crate::apps::{Access, App};

impl Manager {
    /// A new id, and the largest container that any queue may allow.
    pub fn new_app(&mut self) -> (AppId, Resources) {
        (self.apps.new_id(self.term), self.cx.scheduler.reports().largest_container())
    }

    /// Some submissions that cannot run succeed here and fail at once, as in Hadoop: the
    /// application's report says why. Submitting one's own id again changes nothing.
    pub fn submit(&mut self, submission: Submission, caller: &Caller) -> Result<(), Refusal> {
        self.apps.submit(submission, caller, None, &self.nodes, &mut self.cx)
    }

    /// Whether the submission is new, if `caller` may submit it to its queue. Nothing changes.
    pub fn check_submission(
        &self,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<bool, Rejection> {
        if !self.apps.is_new(submission, caller)? {
            return Ok(false);
        }
        self.cx.scheduler.check_may_submit(submission, caller).map(|()| true)
    }

    /// Why the application failed as it was submitted, if it did.
    pub fn rejection_of(&self, id: AppId) -> Option<&str> {
        match self.apps.get(id)? {
            App::Live(_) => None,
            App::Ended(ended) => ended.rejection(),
        }
    }

    /// Killing an application that has ended succeeds and changes nothing.
    pub fn kill(&mut self, id: AppId, caller: &Caller, note: &str) -> Result<(), Refusal> {
        if let Some(key) = self.app_to_modify(id, caller, "kill")? {
            let why = match note.trim() {
                "" => format!("The application was killed by user {}.", caller.user),
                note => format!("The application was killed by user {}: {note}", caller.user),
            };
            self.run_rule(key, |app, _, _| app.kill(why));
        }
        Ok(())
    }

    /// Fails the attempt as a client asks. It counts against the application's limit.
    pub fn fail_attempt_as(&mut self, id: AttemptId, caller: &Caller) -> Result<(), Refusal> {
        if let Some(key) = self.app_to_modify(id.app, caller, "fail an attempt of")? {
            if self.apps[key].attempt_id() != id {
                return self.attempt_report(id, caller).map(drop);
            }
            self.run_rule(key, |app, nodes, cx| app.fail_attempt_for(&caller.user, nodes, cx));
        }
        Ok(())
    }

    pub fn move_app(&mut self, id: AppId, queue: &str, caller: &Caller) -> Result<(), Refusal> {
        match self.app_to_modify(id, caller, "move")? {
            Some(key) => {
                let from = self.apps[key].info().queue.path_or_root();
                self.apps[key].move_to(queue, caller, &mut self.cx)?;
                self.apps.count_move(key, &from);
                Ok(())
            }
            None => Err(RefusalKind::Other.because(format!("cannot move {id}, which has ended"))),
        }
    }

    /// Returns the priority in force, which may be lower than the one asked for.
    pub fn set_priority(
        &mut self,
        id: AppId,
        priority: i32,
        caller: &Caller,
    ) -> Result<i32, Refusal> {
        match self.app_to_modify(id, caller, "change the priority of")? {
            Some(key) => self.apps[key].set_priority(priority, caller, &mut self.cx),
            None => Ok(self.apps.find(id)?.report(&self.cx).priority),
        }
    }

    /// Returns the end of the lifetime in force, which the queue's maximum may bring forward.
    pub fn set_expiry(
        &mut self,
        id: AppId,
        wanted: Timestamp,
        caller: &Caller,
    ) -> Result<Timestamp, Refusal> {
        match self.app_to_modify(id, caller, "change the lifetime of")? {
            Some(key) => self.apps[key].set_expiry(wanted, &mut self.cx),
            None => Ok(wanted),
        }
    }

    pub fn signal(
        &mut self,
        id: ContainerId,
        signal: Signal,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.app_to_modify(id.app(), caller, "signal a container of")?;
        let gone = || RefusalKind::ContainerNotFound.because(format!("{id} is not running"));
        let key = self.apps.container(id, &self.cx).ok_or_else(gone)?;
        self.nodes[self.cx.scheduler.containers()[key].node].session.signal(id, signal);
        Ok(())
    }

    /// Checks the caller's right to `action`, which is the verb for the refusal. Returns `None` if
    /// the application has ended or its AM has unregistered. As in Hadoop, most changes then succeed
    /// and do nothing, so that a script can race with the end of its job.
    fn app_to_modify(
        &self,
        id: AppId,
        caller: &Caller,
        action: &str,
    ) -> Result<Option<AppKey>, Refusal> {
        let (app, access) = (self.apps.find(id)?, Access::of(caller, &self.cx));
        if !access.may_modify(app) {
            return Err(access.denied(app, action));
        }
        Ok(app.live().filter(|live| !live.is_finishing()).map(|live| live.key()))
    }
}
