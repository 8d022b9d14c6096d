//! Which schedule is in force at each moment of a run.

use std::time::Duration;

use heddle_config::{Diagnostic, Schedule, Schedules, when};
use heddle_model::Timestamp;

use crate::{Error, Scenario};

/// A Monday.
const USUAL_START: &str = "2027-01-04";

pub(crate) struct Calendar {
    schedules: Schedules,
    /// The date at the run's time zero.
    start: Timestamp,
    /// The time of the run for which the schedule was last chosen.
    chosen_at: Duration,
    next_look: Option<Duration>,
}

impl Calendar {
    pub fn new(scenario: &Scenario, schedules: Schedules) -> Result<Calendar, Error> {
        let (text, place) = scenario.starts.clone().unwrap_or((USUAL_START.to_owned(), None));
        let start = when::fixed_instant(&text, schedules.zone())
            .map_err(|why| Diagnostic::error(format!("the start {text:?} {why}")).at(place))?;
        let mut calendar =
            Calendar { schedules, start, chosen_at: Duration::ZERO, next_look: None };
        calendar.move_to(Duration::ZERO);
        Ok(calendar)
    }

    pub fn has_schedules(&self) -> bool {
        self.next_look.is_some()
    }

    pub fn current(&self) -> Option<&Schedule> {
        self.schedules.at(self.start + self.chosen_at)
    }

    pub fn next_look(&self) -> Option<Duration> {
        self.next_look
    }

    /// Returns whether another schedule, or none, is in force from `time` on.
    pub fn move_to(&mut self, time: Duration) -> bool {
        let before = self.current().map(|own| own.name.clone());
        self.chosen_at = time;
        self.next_look =
            self.schedules.next_look(self.start + time).map(|next| next.since(self.start));
        self.current().map(|own| &own.name) != before.as_ref()
    }

    /// The same dates with the schedules of a new configuration.
    pub fn with(&self, schedules: Schedules, time: Duration) -> Calendar {
        let mut calendar = Calendar { schedules, ..*self };
        calendar.move_to(time);
        calendar
    }
}
