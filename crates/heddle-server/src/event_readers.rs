//! Who is given the manager's events, on its thread, once the records of their turn are queued.

use std::sync::Arc;

use heddle_manager::{Event, Interests};
use heddle_model::{AppId, Timestamp};
use tokio::sync::mpsc;

use crate::history::History;
use crate::timeline::Backlog;

#[derive(Default)]
pub(crate) struct EventReaders {
    /// It is told of each application that ends.
    pub ends: Option<mpsc::UnboundedSender<AppId>>,
    pub timeline: Option<Arc<Backlog>>,
    pub history: Option<Arc<History>>,
}

impl EventReaders {
    /// `None` if nobody reads any.
    pub fn interests(&self) -> Option<Interests> {
        let (containers, trail) = (self.timeline.is_some(), self.history.is_some());
        let interests = Interests { news: false, containers, trail };
        (containers || trail || self.ends.is_some()).then_some(interests)
    }

    /// Empties `events`.
    pub fn pass_on(&self, date: Timestamp, events: &mut Vec<Event>) {
        if let Some(ends) = &self.ends {
            for event in &*events {
                // A rejected application has had no attempt, and nothing is kept for it.
                if let Event::Ended(report) = event
                    && report.attempt.is_some()
                {
                    let _ = ends.send(report.id);
                }
            }
        }
        if let Some(timeline) = &self.timeline {
            timeline.add(date, events.iter().filter(|event| !event.is_of_trail()).cloned());
        }
        let events = events.drain(..).filter(|event| !matches!(event, Event::Container { .. }));
        if let Some(history) = &self.history {
            history.add_events(date, events);
        }
    }
}
