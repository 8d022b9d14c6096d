//! One turn of the manager: typed inputs go in, and replies, effects, records and events come out.

pub mod input;
mod request;

use std::panic::{AssertUnwindSafe, catch_unwind};

use heddle_model::{AttemptId, Change, Clock};

pub use request::{Durability, Request};

use crate::{Effect, Event, Interests, Manager};
use input::{Input, Reply};

/// What turns have given out. Each turn appends to the lists, and the driver empties them.
#[derive(Default)]
pub struct Outputs {
    /// One reply for each input, in the order of the inputs.
    pub replies: Vec<Reply>,
    /// What the driver must do, once the records are stored.
    pub effects: Vec<Effect>,
    /// What the driver must store, in this order.
    pub records: Vec<Change>,
    /// What has happened, oldest first. It stays empty unless the driver has asked for events.
    pub events: Vec<Event>,
    interests: Option<Interests>,
    /// The inputs of the turn under way. The list is kept so that a turn does not allocate it.
    pending: Vec<Pending>,
}

impl Outputs {
    /// Events cost a little for each container, so only a driver that reads them asks for them.
    pub fn for_interests(interests: Interests) -> Outputs {
        Outputs { interests: Some(interests), ..Outputs::default() }
    }
}

/// An input that has been taken in, while the scheduling pass runs.
enum Pending {
    Answered(Reply),
    /// An `allocate` call, whose reply has the containers that the pass finds for it.
    Allocate(AttemptId),
    /// A question, whose answer shows what the whole turn has done.
    Question(Input),
}

impl Manager {
    /// Runs one turn: sets the time, takes the inputs in order, fires the due timers, makes one
    /// bounded scheduling pass, and replies. The next turn is due by [`Manager::next_deadline`].
    pub fn apply(
        &mut self,
        clock: Clock,
        inputs: impl IntoIterator<Item = Input>,
        outputs: &mut Outputs,
    ) {
        // The manager notes events only from the first time that they are taken.
        self.give_events(outputs);
        self.set_time(clock);
        outputs.pending.extend(inputs.into_iter().map(|input| input.take_in(self)));
        outputs.effects.extend(self.run());
        outputs.records.extend(self.take_changes());
        outputs.replies.extend(outputs.pending.drain(..).map(|pending| match pending {
            Pending::Answered(reply) => reply,
            Pending::Allocate(attempt) => Reply::Allocate(self.allocate_reply(attempt)),
            Pending::Question(question) => {
                catch_unwind(AssertUnwindSafe(|| question.answer(self))).unwrap_or(Reply::Failed)
            }
        }));
        self.give_events(outputs);
    }

    /// Runs a turn that has only this input, and returns its reply.
    pub fn apply_one<R: Request>(
        &mut self,
        clock: Clock,
        request: R,
        outputs: &mut Outputs,
    ) -> R::Reply {
        self.apply(clock, [request.into()], outputs);
        R::own_reply(outputs.replies.pop().expect("each input has a reply"))
    }

    fn give_events(&mut self, outputs: &mut Outputs) {
        if let Some(interests) = outputs.interests {
            self.take_events(&mut outputs.events, interests);
        }
    }

    /// For a driver that does not go by [`Manager::apply`]. Events are noted from its first call on.
    pub fn take_events(&mut self, all: &mut Vec<Event>, interests: Interests) {
        self.cx.events.move_to(all, interests);
    }
}
