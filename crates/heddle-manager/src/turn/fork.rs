//! A copy of the manager that goes on in virtual time, to try what an input would lead to.

use std::time::Duration;

use heddle_model::Clock;

use super::{Outputs, Request};
use crate::Manager;

/// Nothing that happens to a fork reaches the manager that it was made of. Nobody calls it but its
/// holder, who plays the nodes and AMs, and carries out or ignores the effects.
pub struct Fork {
    manager: Manager,
    clock: Clock,
    /// What its turns have given out so far, other than the replies.
    pub outputs: Outputs,
}

impl Manager {
    pub fn fork(&self) -> Fork {
        Fork { manager: self.clone(), clock: self.clock(), outputs: Outputs::with_events() }
    }
}

impl Fork {
    /// Runs a turn with this input, at the fork's present time.
    pub fn call<R: Request>(&mut self, request: R) -> R::Reply {
        self.manager.apply_one(self.clock, request, &mut self.outputs)
    }

    /// Lets time pass, with every turn that the manager asks for on the way.
    pub fn advance(&mut self, span: Duration) {
        let end = self.clock + span;
        while let Some(due) = self.manager.next_deadline().filter(|due| *due <= end.moment) {
            self.clock = self.clock + due.since(self.clock.moment);
            self.manager.apply(self.clock, [], &mut self.outputs);
        }
        self.clock = end;
        self.manager.set_time(end);
    }

    /// The copy as it is now, for reports.
    pub fn manager(&self) -> &Manager {
        &self.manager
    }
}
