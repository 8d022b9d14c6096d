//! Carries out an event, and judges the manager's answer.

use heddle_model::{AppId, QueuePath, Refusal};

use super::{Driver, Player};
use crate::Error;
use crate::outcome::EventOutcome;
use crate::scenario::{Action, Event};

impl<D: Driver> Player<'_, '_, D> {
    pub(super) fn act(&mut self, event: &Event) -> Result<EventOutcome, Error> {
        let before = self.standing(event)?;
        let (action, answers) = self.carry_out(event)?;
        let refusal = answers.iter().find_map(|answer| answer.as_ref().err());
        let problem = match (event.refused, refusal) {
            (false, Some(_)) => Some("was refused"),
            (true, _) if answers.iter().any(Result::is_ok) => Some("was not refused"),
            (true, _) if self.standing(event)? != before => Some("was refused, but took effect"),
            _ => None,
        };
        Ok(EventOutcome {
            at: event.at,
            line: event.place.line(),
            action,
            problem,
            refusal: refusal.map(|refusal| refusal.message.clone()),
        })
    }

    /// The action in words, and the answer for each copy that it names.
    fn carry_out(&mut self, event: &Event) -> Result<(String, Vec<Result<(), Refusal>>), Error> {
        let user = event.by.clone().unwrap_or_else(|| self.driver.admin());
        let by = event.by.as_ref().map(|user| format!(" by {user}")).unwrap_or_default();
        let mut answers = Vec::new();
        let action = match &event.action {
            Action::Kill(index) => {
                for app in &mut self.apps[*index] {
                    let answer = self.driver.kill(app.id, &user)?;
                    app.was_killed |= answer.is_ok();
                    answers.push(answer);
                }
                format!("kill {}{by}", self.scenario.apps[*index].name)
            }
            Action::Move { app: index, to } => {
                for app in &self.apps[*index] {
                    answers.push(self.driver.move_app(app.id, to, &user)?);
                }
                format!("move {} to {to}{by}", self.scenario.apps[*index].name)
            }
            Action::LoseNode(index) => {
                self.nodes[*index].is_heartbeating = false;
                format!("lose node {}", self.nodes[*index].id.host)
            }
            Action::Crash => {
                self.driver.crash()?;
                "crash".to_owned()
            }
            Action::Refresh(edit) => {
                // A refresh may remove a queue that an expectation names.
                self.observe_queues()?;
                answers.push(self.driver.refresh(edit)?);
                "refresh".to_owned()
            }
        };
        Ok((action, answers))
    }

    /// What a refused event must leave as it is: the queue of each application that it names and
    /// whether that was killed or, for a refresh, which queues there are.
    fn standing(&mut self, event: &Event) -> Result<Vec<(Option<AppId>, QueuePath, bool)>, Error> {
        Ok(match event.action {
            _ if !event.refused => Vec::new(),
            Action::Kill(index) | Action::Move { app: index, .. } => {
                let reports = self.driver.app_reports()?;
                let is_named = |id| self.app_of_id.get(id).is_some_and(|(own, _)| *own == index);
                let named = reports.iter().filter(|report| is_named(&report.id));
                let killed = heddle_model::AppState::Killed;
                named
                    .map(|app| (Some(app.id), app.queue.path_or_root(), app.state == killed))
                    .collect()
            }
            Action::Refresh(_) | Action::LoseNode(_) | Action::Crash => {
                self.observe_queues()?.into_keys().map(|path| (None, path, false)).collect()
            }
        })
    }
}
