//! Why an application's requests are waiting, worked out only when someone asks.
//!
//! There are two depths. A [`Wait`] is the reason that binds, and is cheap enough for every row of
//! a listing. [`Inquiry::explain`] adds the reasons behind it, who has the room and what would
//! help, and may look at the whole cluster for that.

mod constraints;
mod holders;
mod limits;
mod obstacles;
mod order;
mod preemption;
mod reasons;
mod room;
mod shares;
mod values;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use heddle_model::{AppId, Origin, SettingChange, WaitReport, WaitingRequest};

pub use holders::Sight;
pub(crate) use limits::{MasterNeeds, demand_of};
pub(crate) use shares::{leaves_over_share, raise_guarantee};
pub(crate) use values::{change, number, round_down, round_up, spell, weight_for};

use crate::cluster::Cluster;
use crate::constraints::FilterKey;
use crate::demand::{App, AppKey, Request, RequestRef, SizeKey};
use crate::nodes::{Census, PartitionId};
use crate::queues::QueueKey;
use crate::{Reason, Wait};
use holders::Viewer;
use preemption::Prospect;

/// Questions about one instant. What takes a look at many applications is worked out once, so
/// that a listing does not repeat it for each row.
pub struct Inquiry<'a> {
    cluster: &'a Cluster,
    only_masters: RefCell<HashMap<(QueueKey, PartitionId), bool>>,
    /// For requests with a constraint: why no node meets it, and the census of those that do.
    unmet: RefCell<BTreeMap<(FilterKey, PartitionId, SizeKey), Option<Reason<'a>>>>,
    censuses: RefCell<BTreeMap<(AppKey, FilterKey, PartitionId, SizeKey), Census>>,
}

/// One request that is asked about.
#[derive(Clone, Copy)]
struct Case<'a, 'i> {
    inquiry: &'i Inquiry<'a>,
    cluster: &'a Cluster,
    app: &'a App,
    at: RequestRef,
    request: &'a Request,
}

fn with_setting(text: String, setting: Option<&Origin>) -> String {
    match setting {
        Some(origin) => format!("{text} ({origin})"),
        None => text,
    }
}

impl<'a> Inquiry<'a> {
    pub(crate) fn new(cluster: &'a Cluster) -> Inquiry<'a> {
        let (only_masters, unmet, censuses) = Default::default();
        Inquiry { cluster, only_masters, unmet, censuses }
    }

    pub(crate) fn reason_of(&self, at: RequestRef) -> Reason<'a> {
        let cluster = self.cluster;
        Case { inquiry: self, cluster, app: &cluster.apps[at.app], at, request: &cluster.apps[at] }
            .reason()
    }

    /// Each request that wants containers, the most urgent first.
    fn cases(&self, key: AppKey) -> impl Iterator<Item = Case<'a, '_>> {
        let (cluster, app) = (self.cluster, &self.cluster.apps[key]);
        app.waiting().map(move |(at, request)| Case { inquiry: self, cluster, app, at, request })
    }

    pub fn waits(&self, key: AppKey) -> Vec<Wait<'a>> {
        self.cases(key).map(Case::wait).collect()
    }

    /// What the application's most urgent request waits for.
    pub fn first_reason(&self, key: AppKey) -> Option<Reason<'a>> {
        self.cases(key).next().map(Case::reason)
    }

    /// The change that would make the scheduler count vcores, unless it does.
    pub fn change_to_count_vcores(&self) -> Option<SettingChange> {
        self.cluster.policy.count_vcores(self.cluster)
    }

    /// A sentence without its full stop.
    pub fn describe(&self, wait: &Wait<'_>) -> String {
        let (count, size) = (wait.count, self.cluster.measure.describe(wait.size));
        let what = if count == 1 { "container" } else { "containers" };
        let setting = obstacles::setting_of(self.cluster, &wait.reason);
        let reason = with_setting(wait.reason.describe(&self.cluster.measure), setting.as_ref());
        let notes = wait.order.iter().chain(&wait.preemption).map(|note| format!("; {note}"));
        format!("waiting for {count} {what} of {size}: {reason}{}", notes.collect::<String>())
    }

    /// Words that follow "it is": the most urgent request's wait and, if a limit binds and few
    /// share it, the value that lifts it.
    pub fn sentence(&self, key: AppKey) -> Option<String> {
        let case = self.cases(key).next()?;
        let wait = case.wait();
        let changes =
            if case.has_short_line(&wait.reason) { case.lift(&wait.reason) } else { Vec::new() };
        let is_plain = wait.order.is_none() && wait.preemption.is_none();
        let is_named =
            |own: &Origin| obstacles::setting_of(self.cluster, &wait.reason).as_ref() == Some(own);
        let advice = match &changes[..] {
            [] => String::new(),
            [only] if is_plain && is_named(&only.setting) => {
                format!(" Setting it to {} would lift this limit.", only.value)
            }
            all => format!(" Setting {} would lift this limit.", SettingChange::list(all)),
        };
        Some(format!("{}.{advice}", self.describe(&wait)))
    }

    /// The `most` most urgent requests in full, and how many more there are. `sight` says what may
    /// be shown of each other application.
    pub fn explain(
        &self,
        key: AppKey,
        most: usize,
        sight: &dyn Fn(AppId) -> Sight,
    ) -> (Vec<WaitReport>, u32) {
        let viewer = Viewer::new(self.cluster, sight);
        let reports = self.cases(key).take(most).map(|case| case.report(&viewer)).collect();
        (reports, self.cases(key).skip(most).count() as u32)
    }
}

impl<'a> Case<'a, '_> {
    fn wait(self) -> Wait<'a> {
        let reason = self.reason();
        let order = self.ahead().filter(|_| reason.is_shortage()).map(|_| self.order_obstacle());
        let preemption = Prospect::of(self)
            .and_then(|prospect| Some(prospect.obstacle(&prospect.note(&reason)?)));
        let [order, preemption] = [order, preemption]
            .map(|note| note.map(|note| with_setting(note.text, note.setting.as_ref())));
        Wait {
            request: self.at.key,
            count: self.request.count,
            size: &self.request.size,
            reason,
            order,
            preemption,
        }
    }

    fn report(self, viewer: &Viewer) -> WaitReport {
        let reasons = self.all_reasons();
        let mut obstacles =
            Vec::from_iter(reasons.iter().map(|reason| self.obstacle(reason, viewer)));
        let shortage = reasons.iter().find(|reason| reason.is_shortage());
        if shortage.is_some() {
            obstacles.extend(self.explain_order(viewer));
        }
        if reasons.iter().any(Reason::lacks_nodes) {
            obstacles.extend(self.room_elsewhere());
        }
        let request = WaitingRequest {
            key: self.at.key,
            count: self.request.count,
            size: self.request.size.clone(),
            label: self.cluster.label(self.request.partition).clone(),
            is_master: self.app.master.is_awaited,
        };
        let preemption =
            Prospect::of(self).and_then(|prospect| prospect.explain(&reasons[0], shortage));
        WaitReport { request: Some(request), obstacles, preemption }
    }
}
