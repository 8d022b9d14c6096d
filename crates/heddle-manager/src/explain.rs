//! Why an application waits: the scheduler's reasons, and those that only the manager knows.

use heddle_model::settings::{CAPACITY_PREFIX, Calculator};
use heddle_model::{
    AppId, Caller, Explanation, Label, NodeReport, NodeState, Obstacle, Refusal, Remedy,
    RemedyKind, SettingChange, WaitReport,
};
use heddle_scheduler::{Inquiry, Sight};

use crate::Manager;
use crate::app::{App, AttemptStage, LiveApp};

/// Some frameworks make a request of each container, and each explanation looks at the whole cluster.
const MOST_REQUESTS: usize = 20;
const MOST_NODES: usize = 5;
/// The reasons that more nodes would remove.
const WANTS_NODES: [&str; 5] =
    ["no_nodes", "too_large", "partition_full", "resource_exhausted", "fragmented"];

impl Manager {
    /// The application's diagnostics while it waits. Its cost does not grow with the applications.
    pub(crate) fn why_waiting(&self, live: &LiveApp, inquiry: &Inquiry<'_>) -> Option<String> {
        let sentence =
            |subject| inquiry.sentence(live.key).map(|wait| format!("{subject} is {wait}"));
        let why = match live.attempt.stage {
            AttemptStage::Running(_) => return sentence("The application"),
            AttemptStage::Scheduled => sentence("The AM")?,
            _ => {
                let mut text = self.master_obstacle(live)?.text;
                text[..1].make_ascii_uppercase();
                text + "."
            }
        };
        Some(match live.attempt.id.number {
            1 => why,
            number => format!("{why} This is attempt {number}."),
        })
    }

    /// It takes the right to view the application, and shows of others what a listing would.
    pub fn explain(&self, id: AppId, caller: &Caller) -> Result<Explanation, Refusal> {
        let app = self.app_to_view(id, caller)?;
        let (report, inquiry) = (self.current_report(app), self.scheduler.inquiry());
        let mut explanation = Explanation {
            app: id,
            user: report.user.clone(),
            queue: report.queue.clone(),
            state: report.state,
            is_waiting: false,
            summary: format!("The application has ended. {}", report.diagnostics).trim().to_owned(),
            waits: Vec::new(),
            more_requests: 0,
        };
        let Some(live) = app.live.as_ref().filter(|_| !report.state.has_ended()) else {
            return Ok(explanation);
        };
        let sight = |id| match self.apps.get(&id) {
            Some(other) if self.may_view(other, caller) => Sight::Full,
            Some(other) if self.is_listed(other, caller) => Sight::Listed,
            _ => Sight::Hidden,
        };
        let (mut waits, more) = inquiry.explain(live.key, MOST_REQUESTS, &sight);
        for wait in &mut waits {
            let wants_nodes =
                wait.obstacles.iter().any(|known| WANTS_NODES.contains(&&*known.code));
            let request = wait.request.as_ref().filter(|_| wants_nodes);
            wait.obstacles.extend(request.and_then(|request| self.nodes_out(&request.label)));
        }
        if waits.is_empty() {
            let obstacle = self.master_obstacle(live).unwrap_or_else(|| self.not_asking(live));
            waits.push(WaitReport { request: None, obstacles: vec![obstacle], preemption: None });
        }
        waits[0].obstacles.extend(retry(app, live));
        let why = self.why_waiting(live, &inquiry);
        explanation.is_waiting = why.is_some();
        explanation.summary = why.unwrap_or_else(|| "The application is not waiting.".to_owned());
        Ok(Explanation { waits, more_requests: more, ..explanation })
    }

    /// For an AM that has all it needs of the scheduler, and has not registered.
    fn master_obstacle(&self, live: &LiveApp) -> Option<Obstacle> {
        let attempt = &live.attempt;
        let (code, text, advice) = match (&attempt.stage, &attempt.master) {
            (AttemptStage::Allocated(launch), Some(site)) => {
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
            (AttemptStage::Launched, Some(site)) => (
                "am_not_registered",
                format!("the AM has a container on {}, and has not registered yet", site.node),
                format!(
                    "read the log of {}: it may be fetching its files, or failing to reach \
                     yarn.resourcemanager.scheduler.address",
                    site.id
                ),
            ),
            (AttemptStage::Launched, None) => (
                "unmanaged_am",
                "the client has not started its unmanaged AM yet".to_owned(),
                "have the client start its AM and register it".to_owned(),
            ),
            _ => return None,
        };
        // A container that its node never reports is taken back too, and that may come first.
        let unstarted = attempt.master_container().and_then(|id| attempt.unstarted.get(&id.number));
        let unstarted = unstarted.map(|&since| (since, &self.settings.container_expiry));
        let ends =
            unstarted.into_iter().chain([(attempt.last_heard, &self.settings.master_expiry)]);
        let (since, expiry) = ends.min_by_key(|(since, expiry)| *since + expiry.value)?;
        Some(Obstacle {
            setting: Some(expiry.origin.clone()),
            until: Some(self.clock().date_of(since + expiry.value)),
            remedies: vec![Remedy::new(RemedyKind::Other, advice)],
            ..Obstacle::new(code, text)
        })
    }

    fn not_asking(&self, live: &LiveApp) -> Obstacle {
        let (attempt, settings) = (&live.attempt, self.scheduler.settings());
        let containers = self.scheduler.usage(live.key).containers;
        let mut text = format!(
            "it asks for no more containers; it has {containers}, and a headroom of {} MiB",
            self.scheduler.headroom(live.key).memory,
        );
        let counts = [
            (attempt.undelivered.len() as u64, "its AM has not fetched"),
            (attempt.unstarted.len() as u64, "no node has reported the start of"),
            (live.counts.released, "it has given back or finished"),
        ];
        for (count, words) in counts.into_iter().filter(|(count, _)| *count > 0) {
            text += &format!("; {words} {count}");
        }
        let advice = "if it should have more, look at the framework's own settings";
        let mut remedies = vec![Remedy::new(RemedyKind::Other, advice)];
        let has_tasks = containers > u64::from(attempt.master.is_some());
        if settings.calculator == Calculator::Memory && live.counts.released > 0 && !has_tasks {
            let key = settings.origin(&format!("{CAPACITY_PREFIX}resource-calculator"));
            let class = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
            let purpose = "if it discards containers because each has 1 vcore, count vcores from the next start";
            remedies.extend(Remedy::set(purpose, vec![SettingChange::new(key, class)]));
        }
        Obstacle { remedies, ..Obstacle::new("not_asking", text) }
    }

    /// The nodes that a partition would have, if they were in service.
    fn nodes_out(&self, label: &Label) -> Option<Obstacle> {
        let mut out = self.node_reports();
        out.retain(|node| node.state != NodeState::Running && node.label == *label);
        let remedy = |node: &NodeReport| {
            let (id, state) = (&node.id, node.state.as_str().to_lowercase());
            let address = self.node_keys.get(id).and_then(|&key| self.nodes[key].address);
            let text = self.exclusion(id, address).unwrap_or_else(|| match node.state {
                NodeState::Unhealthy => {
                    format!("repair node {id}, which reports: {:.300}", node.health_report)
                }
                _ => format!("start node {id} again, which is {state}"),
            });
            Remedy { nodes: vec![id.clone()], ..Remedy::new(RemedyKind::RepairNodes, text) }
        };
        let counts = NodeState::ALL.iter().filter_map(|state| {
            let count = out.iter().filter(|node| node.state == *state).count();
            (count > 0).then(|| format!("{count} {}", state.as_str().to_lowercase()))
        });
        let text = format!("nodes are out of service: {}", counts.collect::<Vec<_>>().join(", "));
        let remedies = out.iter().take(MOST_NODES).map(remedy).collect();
        (!out.is_empty()).then(|| Obstacle { remedies, ..Obstacle::new("nodes_out", text) })
    }
}

/// Until the new attempt's AM has registered.
fn retry(app: &App, live: &LiveApp) -> Option<Obstacle> {
    let last = app.past_attempts.back().filter(|_| live.attempt.session().is_none())?;
    let text = format!(
        "this is attempt {}, with {} of {} failures used. {:.500}",
        live.attempt.id.number,
        live.failures.len(),
        live.max_attempts,
        last.diagnostics.trim_end_matches('.'),
    );
    let log =
        last.master_container.map(|id| format!("read the log of {id}, which was the last AM"));
    let remedies = log.into_iter().map(|text| Remedy::new(RemedyKind::Other, text)).collect();
    Some(Obstacle { remedies, ..Obstacle::new("attempt_retried", text) })
}
