//! Why an application waits: the scheduler's reasons, and those that only the manager knows.

use heddle_model::{
    AppId, Caller, Explanation, Label, NodeReport, NodeState, Obstacle, Refusal, Remedy,
    RemedyKind, WaitReport,
};
use heddle_scheduler::Sight;

use crate::Manager;
use crate::apps::Access;

/// Some frameworks make a request of each container, and each explanation looks at the whole cluster.
const MOST_REQUESTS: usize = 20;
const MOST_NODES: usize = 5;
/// The reasons that more nodes would remove.
const WANTS_NODES: [&str; 5] =
    ["no_nodes", "too_large", "partition_full", "resource_exhausted", "fragmented"];

impl Manager {
    /// A phrase for each of an application's requests that is waiting, with the reason.
    pub fn waits(&self, id: AppId) -> Vec<String> {
        let waits =
            self.apps.key_of(id).into_iter().flat_map(|key| self.cx.scheduler.inquiry().waits(key));
        waits.map(|wait| self.cx.scheduler.inquiry().describe(&wait)).collect()
    }

    /// For any application, the [name](crate::Reason::name) of the reason why its most urgent
    /// request waits now, if one does.
    pub fn wait_names(&self) -> impl Fn(AppId) -> Option<&'static str> {
        let inquiry = self.cx.scheduler.inquiry();
        move |id| inquiry.first_reason(self.apps.key_of(id)?).map(|reason| reason.name())
    }

    /// It takes the right to view the application, and shows of others what a listing would.
    pub fn explain(&self, id: AppId, caller: &Caller) -> Result<Explanation, Refusal> {
        let (app, cx) = (self.app_to_view(id, caller)?, &self.cx);
        let (report, inquiry) = (app.report(cx), cx.scheduler.inquiry());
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
        let Some(live) = app.live().filter(|live| !live.is_finishing()) else {
            return Ok(explanation);
        };
        let access = Access::of(caller, cx);
        let sight = |id| match self.apps.get(id) {
            Some(other) if access.may_view(other) => Sight::Full,
            Some(other) if access.may_list(other) => Sight::Listed,
            _ => Sight::Hidden,
        };
        let (mut waits, more_requests) = inquiry.explain(live.key(), MOST_REQUESTS, &sight);
        for wait in &mut waits {
            let wants_nodes =
                wait.obstacles.iter().any(|known| WANTS_NODES.contains(&&*known.code));
            let request = wait.request.as_ref().filter(|_| wants_nodes);
            wait.obstacles.extend(request.and_then(|request| self.nodes_out(&request.label)));
        }
        if waits.is_empty() {
            let obstacles = vec![live.own_obstacle(cx)];
            waits.push(WaitReport { request: None, obstacles, preemption: None });
        }
        waits[0].obstacles.extend(live.retry_obstacle());
        waits[0].obstacles.extend_from_slice(live.token_warnings());
        let why = live.why_waiting(&inquiry, cx);
        explanation.is_waiting = why.is_some();
        explanation.summary = why.unwrap_or_else(|| "The application is not waiting.".to_owned());
        live.add_token_warnings(&mut explanation.summary);
        Ok(Explanation { waits, more_requests, ..explanation })
    }

    /// The nodes that a partition would have, if they were in service.
    fn nodes_out(&self, label: &Label) -> Option<Obstacle> {
        let mut out = self.node_reports();
        out.retain(|node| node.state != NodeState::Running && node.label == *label);
        let remedy = |node: &NodeReport| {
            let (id, state) = (&node.id, node.state.as_str().to_lowercase());
            let address = self.nodes.key_of(id).and_then(|key| self.nodes[key].address());
            let text = match self.nodes.lists().check(id, address) {
                Err(exclusion) => exclusion.to_string(),
                Ok(()) if node.state == NodeState::Unhealthy => {
                    format!("repair node {id}, which reports: {:.300}", node.health_report)
                }
                Ok(()) => format!("start node {id} again, which is {state}"),
            };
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
