//! What the rules of applications and of nodes both work with.

use std::time::Duration;

use heddle_model::settings::ManagerSettings;
use heddle_model::{Clock, Moment, Timestamp, Timings};
use heddle_scheduler::Scheduler;

use crate::Effect;
use crate::events::EventLog;
use crate::records::WriteQueue;
use crate::timers::{Timer, Timers};

/// A rule that takes `&mut Context` may act through it, and a report takes `&Context`.
#[derive(Clone)]
pub(crate) struct Context {
    clock: Clock,
    /// Its `scheduler` part is empty: the scheduler has it.
    settings: ManagerSettings,
    first_container: u64,
    pub scheduler: Scheduler,
    pub timers: Timers,
    pub writes: WriteQueue,
    pub events: EventLog,
    pub effects: Vec<Effect>,
    pub master_delays: MasterDelays,
}

/// How long AMs have waited for their containers, to be launched, and to register.
#[derive(Clone, Default)]
pub(crate) struct MasterDelays {
    pub allocation: Timings,
    pub launch: Timings,
    pub register: Timings,
}

impl Context {
    pub fn new(mut settings: ManagerSettings, clock: Clock, first_container: u64) -> Context {
        let mut scheduler = Scheduler::new(std::mem::take(&mut settings.scheduler));
        scheduler.set_time(clock);
        Context {
            clock,
            settings,
            first_container,
            scheduler,
            timers: Timers::default(),
            writes: WriteQueue::default(),
            events: EventLog::default(),
            effects: Vec::new(),
            master_delays: MasterDelays::default(),
        }
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// The time that timers go by.
    pub fn now(&self) -> Moment {
        self.clock.moment
    }

    /// The time that reports show.
    pub fn date(&self) -> Timestamp {
        self.clock.date
    }

    pub fn set_time(&mut self, clock: Clock) {
        self.clock = Clock { moment: self.now().max(clock.moment), date: clock.date };
        self.scheduler.set_time(clock);
    }

    pub fn settings(&self) -> &ManagerSettings {
        &self.settings
    }

    /// Only the calls of administrators change the settings.
    pub fn settings_mut(&mut self) -> &mut ManagerSettings {
        &mut self.settings
    }

    /// The number of an attempt's first container. Lower ones are an earlier manager's.
    pub fn first_container(&self) -> u64 {
        self.first_container
    }

    /// Makes `timer` fire after `delay`, unless it is set to fire sooner.
    pub fn arm_after(&mut self, timer: Timer, delay: Duration) {
        self.timers.arm(timer, self.clock.moment + delay);
    }
}
