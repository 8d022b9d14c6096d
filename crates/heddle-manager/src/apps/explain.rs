//! The reasons for a wait that only an application's own lifecycle gives.

use std::time::Duration;

use heddle_model::{Obstacle, Remedy, RemedyKind, Resources};
use heddle_scheduler::{ContainerState, Inquiry};

use super::LiveApp;
use super::attempt::Stage;
use crate::context::Context;

impl LiveApp {
    /// The application's diagnostics while it waits. Its cost does not grow with the applications.
    pub fn why_waiting(&self, inquiry: &Inquiry<'_>, cx: &Context) -> Option<String> {
        let sentence =
            |subject| inquiry.sentence(self.key).map(|wait| format!("{subject} is {wait}"));
        let why = match self.attempt.stage {
            Stage::Running(_) => return sentence("The application"),
            Stage::Scheduled => sentence("The AM")?,
            _ => {
                let mut text = self.master_obstacle(cx)?.text;
                text[..1].make_ascii_uppercase();
                text + "."
            }
        };
        Some(match self.attempt.id.number {
            1 => why,
            number => format!("{why} This is attempt {number}."),
        })
    }

    pub fn token_warnings(&self) -> &[Obstacle] {
        &self.token_warnings
    }

    pub fn set_token_warnings(&mut self, warnings: Vec<Obstacle>) {
        self.token_warnings = warnings;
    }

    pub fn add_token_warnings(&self, diagnostics: &mut String) {
        for warning in &self.token_warnings {
            let space = if diagnostics.is_empty() { "" } else { " " };
            *diagnostics += &format!("{space}Warning: {}.", warning.text.trim_end_matches('.'));
        }
    }

    /// What keeps the application from getting more, when the scheduler has no request of it.
    pub fn own_obstacle(&self, cx: &Context) -> Obstacle {
        self.master_obstacle(cx).unwrap_or_else(|| self.not_asking(cx))
    }

    /// The obstacle of an AM that has all it needs of the scheduler, and has not registered.
    fn master_obstacle(&self, cx: &Context) -> Option<Obstacle> {
        let attempt = &self.attempt;
        let (code, text, advice) = match (&attempt.stage, &attempt.master_site) {
            (Stage::Allocated(launch), Some(site)) => {
                let mut text =
                    format!("the AM has a container, and {} has not started it yet", site.node);
                if let Some(error) = launch.last_error() {
                    text += &format!(": {error:.300}");
                }
                let advice =
                    format!("if this lasts, check that the manager can reach {}", site.node);
                let remedies = vec![Remedy::new(RemedyKind::Other, advice)];
                return Some(Obstacle { remedies, ..Obstacle::new("am_launch", text) });
            }
            (Stage::Launched, Some(site)) => (
                "am_not_registered",
                format!("the AM has a container on {}, and has not registered yet", site.node),
                format!(
                    "read the log of {}: it may be fetching its files, or failing to reach \
                     yarn.resourcemanager.scheduler.address",
                    site.id
                ),
            ),
            (Stage::Launched, None) => (
                "unmanaged_am",
                "the client has not started its unmanaged AM yet".to_owned(),
                "have the client start its AM and register it".to_owned(),
            ),
            _ => return None,
        };
        // A container that its node never reports is taken back too, and that may come first.
        let master = self.master_key(cx).map(|key| &cx.scheduler.containers()[key].lifecycle);
        let unstarted =
            master.and_then(|own| Some((own.acquired()?, &cx.settings().container_expiry)));
        let ends =
            unstarted.into_iter().chain([(attempt.last_heard, &cx.settings().master_expiry)]);
        let (since, expiry) = ends.min_by_key(|(since, expiry)| *since + expiry.value)?;
        Some(Obstacle {
            setting: Some(expiry.origin.clone()),
            until: Some(cx.clock().date_of(since + expiry.value)),
            remedies: vec![Remedy::new(RemedyKind::Other, advice)],
            ..Obstacle::new(code, text)
        })
    }

    fn not_asking(&self, cx: &Context) -> Obstacle {
        let containers = cx.scheduler.containers();
        let (total, headroom) =
            (containers.count_of(self.key), cx.scheduler.reports().headroom(self.key));
        let mut text = format!(
            "it asks for no more containers; it has {total}, and could get {} MiB more",
            headroom.memory,
        );
        let (mut allocated, mut acquired) = (0, 0);
        for key in containers.of_app(self.key) {
            match containers[key].lifecycle.state {
                ContainerState::Allocated => allocated += 1,
                ContainerState::Acquired(_) => acquired += 1,
                ContainerState::Running => {}
            }
        }
        let counts = [
            (allocated, "its AM has not fetched"),
            (acquired, "no node has reported the start of"),
            (self.tally.containers.released, "it has given back or finished"),
        ];
        for (count, words) in counts.into_iter().filter(|(count, _)| *count > 0) {
            text += &format!("; {words} {count}");
        }
        let advice = "if it should have more, look at the framework's own settings";
        let mut remedies = vec![Remedy::new(RemedyKind::Other, advice)];
        let has_tasks = total > usize::from(self.attempt.master_site.is_some());
        if self.tally.containers.released > 0
            && !has_tasks
            && let Some(change) = cx.scheduler.inquiry().change_to_count_vcores()
        {
            let text = format!(
                "if it gives containers back because each has 1 vcore, set {} to {} and restart",
                change.setting.key, change.value
            );
            remedies.push(Remedy { changes: vec![change], ..Remedy::new(RemedyKind::Set, text) });
        }
        Obstacle { remedies, ..Obstacle::new("not_asking", text) }
    }

    /// Says that its AM's last request was refused, which the AM may have hidden.
    pub fn refusal_obstacle(&self) -> Option<Obstacle> {
        let why = self.attempt.session()?.refused_asks.as_ref()?;
        Some(Obstacle::new("request_refused", format!("its last request was refused: {why:.1000}")))
    }

    /// How long it has waited for its AM's container, if it does.
    pub fn master_wait(&self, cx: &Context) -> Option<Duration> {
        self.awaited_master().map(|_| cx.date().since(self.attempt.started))
    }

    /// Whether its AM has registered, and it has never had another container.
    pub fn is_idle(&self, cx: &Context) -> bool {
        let own = usize::from(self.attempt.master_site.is_some());
        self.attempt.is_running()
            && self.tally.containers.released == 0
            && cx.scheduler.containers().count_of(self.key) == own
    }

    /// What its containers have together, and its AM's part of that.
    pub fn holdings(&self, cx: &Context) -> (Resources, Resources) {
        let master = self.master_key(cx).map(|key| cx.scheduler.containers()[key].size.clone());
        (cx.scheduler.reports().usage(self.key).allocated, master.unwrap_or_default())
    }

    /// Says that the last attempt has failed, until the new attempt's AM has registered.
    pub fn retry_obstacle(&self) -> Option<Obstacle> {
        let last =
            self.retained.past_attempts.back().filter(|_| self.attempt.session().is_none())?;
        let text = format!(
            "this is attempt {}, with {} of {} failures used. {:.500}",
            self.attempt.id.number,
            self.failures.len(),
            self.max_attempts,
            last.diagnostics.trim_end_matches('.'),
        );
        let remedies = last.master_site.iter().map(|site| {
            let advice = format!("read the log of {}, which was the last AM", site.id);
            Remedy::new(RemedyKind::Other, advice)
        });
        Some(Obstacle { remedies: remedies.collect(), ..Obstacle::new("attempt_retried", text) })
    }
}
