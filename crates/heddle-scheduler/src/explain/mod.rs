//! Why an application's requests are waiting, worked out only when someone asks.
//!
//! There are two depths. A [`Wait`] is the reason that binds, and is cheap enough for every row of
//! a listing. [`Inquiry::explain`] adds the reasons behind it, who has the room and what might
//! help, and may look at the whole cluster for that. Its remedies are only proposals, which are
//! tried before anyone sees them, so a rule here should sooner propose too much than too little.

mod constraints;
mod holders;
mod limits;
mod obstacles;
mod order;
mod preemption;
mod reasons;
mod room;
mod scarcity;
mod shares;
mod values;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use heddle_model::{
    Holder, Obstacle, Origin, RequestKey, Resources, SettingChange, WaitReport, WaitingRequest,
    words,
};

pub use holders::{Sight, Viewer};
pub(crate) use limits::{MasterNeeds, demand_of};
pub(crate) use shares::{leaves_over_share, raise_guarantee};
pub(crate) use values::{change, number, round_down, round_up, spell, weight_for};

use crate::cluster::Cluster;
use crate::constraints::FilterKey;
use crate::demand::{App, AppKey, Request, RequestRef, SizeKey};
use crate::nodes::{Census, PartitionId};
use crate::queues::QueueKey;
use crate::{Reason, Wait};
use preemption::Prospect;

/// Questions about one instant. What takes a look at many applications is worked out once, so
/// that a listing does not repeat it for each row.
pub struct Inquiry<'a> {
    cluster: &'a Cluster,
    only_masters: RefCell<HashMap<(QueueKey, PartitionId), bool>>,
    /// For requests with a constraint: why no node meets it, and the census of those that do.
    unmet: RefCell<BTreeMap<(FilterKey, PartitionId, SizeKey), Option<Reason<'a>>>>,
    censuses: RefCell<BTreeMap<(AppKey, FilterKey, PartitionId, SizeKey), Census>>,
    scarce_ahead: RefCell<BTreeMap<(QueueKey, PartitionId, SizeKey), Option<usize>>>,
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
        let (only_masters, unmet, censuses, scarce_ahead) = Default::default();
        Inquiry { cluster, only_masters, unmet, censuses, scarce_ahead }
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

    /// A sentence without its full stop. It has only facts, since nothing in it has been tried.
    pub fn describe(&self, wait: &Wait<'_>) -> String {
        let size = self.cluster.measure.describe(wait.size);
        let setting = obstacles::setting_of(self.cluster, &wait.reason);
        let reason = with_setting(self.words_of(&wait.reason, wait.scarce), setting.as_ref());
        let notes = wait.order.iter().chain(&wait.preemption).map(|note| format!("; {note}"));
        let containers = words::count(wait.count, "container");
        format!("waiting for {containers} of {size}: {reason}{}", notes.collect::<String>())
    }

    /// Words that follow "it is": the most urgent request's wait.
    pub fn sentence(&self, key: AppKey) -> Option<String> {
        Some(self.describe(&self.cases(key).next()?.wait()) + ".")
    }

    /// The requests that want containers, the most urgent first.
    pub fn requests(&self, key: AppKey) -> Vec<WaitingRequest> {
        self.cases(key).map(Case::summary).collect()
    }

    pub fn first_request(&self, key: AppKey) -> Option<WaitingRequest> {
        self.cases(key).next().map(Case::summary)
    }

    /// How many containers a request still wants.
    pub fn pending(&self, key: AppKey, request: RequestKey) -> u32 {
        self.cluster.apps[key].requests.get(&request).map_or(0, |request| request.count)
    }

    /// Whether several AMs leave too little for the smallest task, under the maximum of an
    /// application's queue or of an ancestor.
    pub fn masters_leave_no_room(&self, key: AppKey) -> bool {
        let (cluster, app) = (self.cluster, &self.cluster.apps[key]);
        let id = app.master.partition;
        cluster.queues.upward(app.leaf).any(|queue| {
            let masters =
                Vec::from_iter(cluster.apps_under(queue).filter(|other| other.has_master_in(id)));
            let held: Resources = masters.iter().map(|other| &other.master.size).sum();
            let with_task = &held + &cluster.settings.minimum_allocation;
            masters.len() > 1
                && !cluster
                    .measure
                    .fits(&with_task, &cluster.cap(queue, id).min_each(cluster.size(id)))
        })
    }

    /// One request in full, if it waits.
    pub fn explain(&self, key: AppKey, request: RequestKey, viewer: &Viewer) -> Option<WaitReport> {
        Some(self.cases(key).find(|case| case.at.key == request)?.report(viewer))
    }

    /// The most urgent request, its reason without holders and remedies, and words that are the same
    /// for all that wait for the same cause.
    pub fn cause(&self, key: AppKey) -> Option<(WaitingRequest, Obstacle, String)> {
        let case = self.cases(key).next()?;
        let reason = case.reason();
        let subject = reason
            .queue()
            .map_or(self.cluster.label(case.request.partition).as_str(), |own| own.as_str());
        let cause = format!("{} {subject} {:?}", reason.code(), reason.user());
        Some((case.summary(), case.bare_obstacle(&reason), cause))
    }

    /// What these applications hold in all partitions, as far as `viewer` may know.
    pub fn holders(&self, apps: &[AppKey], viewer: &Viewer) -> Vec<Holder> {
        let cluster = self.cluster;
        let holdings =
            apps.iter().map(|&key| (&cluster.apps[key], cluster.ledger[key].allocated()));
        viewer.holders(cluster, holdings, Sight::Listed)
    }

    /// The setting that limits the AMs in an application's queue, and the changes that set it to `to`.
    pub fn am_share(&self, key: AppKey, to: f64) -> Option<(Origin, SettingChange)> {
        let (cluster, app) = (self.cluster, &self.cluster.apps[key]);
        let (leaf, id) = (cluster.leaf(app), app.master.partition);
        let setting = cluster.policy.am_share_setting(cluster, leaf, id)?;
        Some((setting.clone(), cluster.policy.set_am_share(cluster, leaf, id, to)?))
    }

    /// Says that an application has or wants tasks that are larger than its queue allows, as it can
    /// after a move or a refresh.
    pub fn oversized(&self, key: AppKey) -> Option<Obstacle> {
        let (cluster, app) = (self.cluster, &self.cluster.apps[key]);
        let (leaf, types) = (cluster.leaf(app), &cluster.measure.types);
        let limit = &leaf.settings.largest_container;
        let tasks = cluster.containers_of(key).filter(|own| !own.is_master).map(|own| &own.size);
        let asked = app.waiting().filter(|_| !app.master.is_awaited).map(|(_, own)| &own.size);
        let size = asked.chain(tasks).find(|size| !size.fits_in(&limit.value))?;
        let text = format!(
            "its containers have {}, and queue {} allows at most {}, so its next request of that \
             size will be refused",
            types.describe(size),
            leaf.path(),
            types.describe(&limit.value.min_each(size)),
        );
        Some(Obstacle { setting: Some(limit.origin.clone()), ..Obstacle::new("oversized", text) })
    }
}

impl<'a> Case<'a, '_> {
    fn wait(self) -> Wait<'a> {
        let reason = self.reason();
        let order = self.ahead().filter(|_| reason.is_shortage()).map(|_| self.order_obstacle());
        let preemption = Prospect::of(self).and_then(|prospect| prospect.fact(&reason));
        let [order, preemption] = [order, preemption]
            .map(|note| note.map(|note| with_setting(note.text, note.setting.as_ref())));
        Wait {
            request: self.at.key,
            count: self.request.count,
            size: &self.request.size,
            scarce: self.scarce(&reason),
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
        obstacles[0]
            .remedies
            .extend(self.move_elsewhere(viewer).filter(|_| !reasons[0].awaits_turn()));
        let preemption =
            Prospect::of(self).and_then(|prospect| prospect.explain(&reasons[0], shortage));
        WaitReport { request: Some(self.summary()), obstacles, preemption, outlook: None }
    }

    fn summary(self) -> WaitingRequest {
        WaitingRequest {
            key: self.at.key,
            count: self.request.count,
            size: self.request.size.clone(),
            label: self.cluster.label(self.request.partition).clone(),
            is_master: self.app.master.is_awaited,
            waited: self.cluster.now().since(self.request.since),
        }
    }
}
