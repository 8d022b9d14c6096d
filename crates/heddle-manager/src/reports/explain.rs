//! Why an application waits: the scheduler's reasons, and those that only the manager knows.
//!
//! The remedies for a request are only proposals here. `heddle-advice` tries them.

use heddle_model::{
    AppId, Caller, Explanation, Holder, Label, NodeReport, NodeState, Obstacle, Origin, Refusal,
    Remedy, RemedyKind, RequestKey, SettingChange, WaitReport, words,
};
use heddle_scheduler::{Inquiry, Sight, Viewer};

use crate::Manager;
use crate::apps::{Access, LiveApp};

/// Some frameworks make a request of each container, and each explanation looks at the whole cluster.
const MOST_REQUESTS: usize = 20;
const MOST_NODES: usize = 20;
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
    pub fn explain_untried(&self, id: AppId, caller: &Caller) -> Result<Explanation, Refusal> {
        let (app, cx) = (self.app_to_view(id, caller)?, &self.cx);
        let (report, inquiry) = (app.report(cx), cx.scheduler.inquiry());
        let mut explanation = Explanation {
            app: id,
            user: report.user.clone(),
            queue: report.queue.clone(),
            state: report.state,
            is_waiting: false,
            summary: format!("The application has ended. {}", report.diagnostics).trim().to_owned(),
            waited: None,
            holds: Default::default(),
            master: Default::default(),
            waits: Vec::new(),
            more_requests: 0,
        };
        let Some(live) = app.live().filter(|live| !live.is_finishing()) else {
            return Ok(explanation);
        };
        let requests = inquiry.requests(live.key());
        let explained = requests.iter().take(MOST_REQUESTS);
        let mut waits = Vec::from_iter(
            explained.filter_map(|request| self.wait_of(live, request.key, caller, &inquiry)),
        );
        explanation.more_requests = (requests.len() - waits.len()) as u32;
        explanation.waited =
            live.master_wait(cx).or(requests.iter().map(|request| request.waited).max());
        (explanation.holds, explanation.master) = live.holdings(cx);
        if waits.is_empty() {
            waits.push(WaitReport {
                obstacles: vec![live.own_obstacle(cx)],
                ..WaitReport::default()
            });
        }
        waits[0]
            .obstacles
            .extend(live.refusal_obstacle().or_else(|| inquiry.oversized(live.key())));
        waits[0].obstacles.extend(live.retry_obstacle());
        waits[0].obstacles.extend_from_slice(live.token_warnings());
        let why = live.why_waiting(&inquiry, cx);
        explanation.is_waiting = why.is_some();
        explanation.summary = why.unwrap_or_else(|| match live.refusal_obstacle() {
            Some(refusal) => format!(
                "The application is not waiting, but {}.",
                refusal.text.trim_end_matches('.')
            ),
            None => "The application is not waiting.".to_owned(),
        });
        live.add_token_warnings(&mut explanation.summary);
        Ok(Explanation { waits, ..explanation })
    }

    /// One of the waits in [`Manager::explain_untried`], if that request waits. The caller's right to
    /// view the application is not checked.
    pub fn explain_request(
        &self,
        id: AppId,
        request: RequestKey,
        caller: &Caller,
    ) -> Option<WaitReport> {
        self.wait_of(self.apps.live(id)?, request, caller, &self.cx.scheduler.inquiry())
    }

    fn wait_of(
        &self,
        app: &LiveApp,
        request: RequestKey,
        caller: &Caller,
        inquiry: &Inquiry<'_>,
    ) -> Option<WaitReport> {
        let (sight, mover) =
            (self.sight_of(caller), self.may_modify_app(app.id(), caller).then_some(caller));
        let mut wait = inquiry.explain(app.key(), request, &Viewer::new(&sight, mover))?;
        let request = wait.request.as_mut()?;
        request.waited = app.master_wait(&self.cx).unwrap_or(request.waited);
        if wait.obstacles.iter().any(|known| WANTS_NODES.contains(&&*known.code)) {
            wait.obstacles.extend(self.nodes_out(&request.label));
        }
        Some(wait)
    }

    fn sight_of<'a>(&'a self, caller: &'a Caller) -> impl Fn(AppId) -> Sight {
        let access = Access::of(caller, &self.cx);
        move |id| match self.apps.get(id) {
            Some(other) if access.may_view(other) => Sight::Full,
            Some(other) if access.may_list(other) => Sight::Listed,
            _ => Sight::Hidden,
        }
    }

    /// What these applications hold, as far as `caller` may know.
    pub fn holders(&self, apps: &[AppId], caller: &Caller) -> Vec<Holder> {
        let keys = Vec::from_iter(apps.iter().filter_map(|&id| self.apps.key_of(id)));
        self.cx.scheduler.inquiry().holders(&keys, &Viewer::new(&self.sight_of(caller), None))
    }

    /// The setting that limits the AMs in an application's queue, and the change that sets it to `to`.
    pub fn am_share(&self, id: AppId, to: f64) -> Option<(Origin, SettingChange)> {
        self.cx.scheduler.inquiry().am_share(self.apps.key_of(id)?, to)
    }

    /// Whether several AMs leave no room for a task of this application.
    pub fn masters_leave_no_room(&self, id: AppId) -> bool {
        self.apps
            .key_of(id)
            .is_some_and(|key| self.cx.scheduler.inquiry().masters_leave_no_room(key))
    }

    /// Whether an application has or wants tasks that are larger than its queue allows.
    pub fn is_oversized(&self, id: AppId) -> bool {
        self.apps.key_of(id).is_some_and(|key| self.cx.scheduler.inquiry().oversized(key).is_some())
    }

    /// How many containers a request still wants.
    pub fn pending(&self, id: AppId, request: RequestKey) -> u32 {
        self.apps.key_of(id).map_or(0, |key| self.cx.scheduler.inquiry().pending(key, request))
    }

    /// The nodes that a partition would have, if they were in service.
    fn nodes_out(&self, label: &Label) -> Option<Obstacle> {
        let mut out = self.nodes.reports_out_of_service(&self.cx);
        out.retain(|node| node.label == *label);
        let counts = NodeState::ALL.iter().filter_map(|state| {
            let count = out.iter().filter(|node| node.state == *state).count();
            (count > 0).then(|| format!("{count} {}", state.as_str().to_lowercase()))
        });
        let text = format!(
            "nodes are out of service ({}); {}",
            words::all_of(counts),
            self.why_out(out.first()?)
        );
        let nodes = Vec::from_iter(out.iter().take(MOST_NODES).map(|node| node.id.clone()));
        let advice = format!("bring {} back into service", words::some_of(&nodes));
        let remedies = vec![Remedy { nodes, ..Remedy::new(RemedyKind::RepairNodes, advice) }];
        Some(Obstacle { remedies, ..Obstacle::new("nodes_out", text) })
    }

    fn why_out(&self, NodeReport { id, state, health_report, .. }: &NodeReport) -> String {
        let address = self.nodes.key_of(id).and_then(|key| self.nodes[key].address());
        match self.nodes.lists().check(id, address) {
            Err(exclusion) => exclusion.to_string(),
            Ok(()) if *state == NodeState::Unhealthy && !health_report.is_empty() => {
                format!("node {id} reports: {health_report:.300}")
            }
            Ok(()) => format!("node {id} is {}", state.as_str().to_lowercase()),
        }
    }
}
