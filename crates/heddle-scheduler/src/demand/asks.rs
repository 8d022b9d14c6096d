//! What an AM may ask for, and the size and partition that an ask gets.

use heddle_model::settings::QueueSettings;
use heddle_model::{
    AllocateRequest, Ask, Label, Location, Master, Refusal, RefusalKind, RequestKey, Resources,
    Submission,
};

use super::App;
use crate::cluster::{Cluster, Phase};
use crate::nodes::PartitionId;

/// Rows of requests and of the blacklist that one application may have. A job of a million maps
/// on 20,000 hosts has under a tenth of this.
const MAX_ROWS: usize = 500_000;

/// The rules for asks in one queue, which need not exist yet.
pub(crate) struct AskRules<'a> {
    pub(super) cluster: &'a Cluster,
    queue: &'a QueueSettings,
}

impl Cluster {
    /// The most that any container may have now.
    pub fn largest_container(&self) -> Resources {
        let configured = &self.settings.largest_container.value;
        let node = self.nodes.largest().filter(|_| self.phase == Phase::Running);
        configured.min_each(node.unwrap_or(configured))
    }
}

impl<'a> AskRules<'a> {
    pub fn new(cluster: &'a Cluster, queue: &'a QueueSettings) -> AskRules<'a> {
        AskRules { cluster, queue }
    }

    pub fn of(cluster: &'a Cluster, app: &App) -> AskRules<'a> {
        AskRules::new(cluster, &cluster.leaf(app).settings)
    }

    pub fn largest_container(&self) -> Resources {
        self.queue.largest_container.value.min_each(&self.cluster.largest_container())
    }

    /// The size that a running container would get in place of `size`, if it may have that.
    pub fn resized(&self, size: &Resources) -> Option<Resources> {
        self.check_size(size).ok()?;
        Some(self.cluster.measure.normalize(size, &self.largest_container()))
    }

    /// The asks for the AM's container, sized and labelled. There are none if it is unmanaged.
    pub fn master_asks(&self, submission: &Submission) -> Result<Vec<Ask>, Refusal> {
        let Master::Managed { asks, .. } = &submission.master else { return Ok(Vec::new()) };
        let mut wholes = asks.iter().filter(|ask| ask.location == Location::Any);
        let (Some(whole), None) = (wholes.next(), wholes.next()) else {
            let message = "the AM's container needs exactly one ask for *, with its size";
            return Err(RefusalKind::InvalidResourceRequest.because(message));
        };
        let (own, usual) = (submission.label.as_ref(), self.cluster.settings.master_label.as_ref());
        let named = self.enforced(own, whole.label.as_ref()).filter(|label| !label.is_default());
        let usual = usual.filter(|_| named.is_none());
        let row = |ask: &Ask| {
            let label = match ask.location {
                Location::Any => named.or(usual.map(|label| &label.value)).cloned(),
                _ => ask.label.clone(),
            };
            let size = whole.size.clone();
            let ask = Ask { key: RequestKey::default(), size, count: 1, label, ..ask.clone() };
            let (size, partition) = self.check_ask(own, &ask).map_err(|mut refusal| {
                if let Some(usual) =
                    usual.filter(|_| refusal.kind == RefusalKind::InvalidLabelRequest)
                {
                    refusal.message += &format!("; AMs get that label from {}", usual.origin);
                }
                refusal
            })?;
            Ok(Ask { size, label: Some(self.cluster.label(partition).clone()), ..ask })
        };
        asks.iter().map(row).collect()
    }

    /// The size and partition of each ask of one `allocate` call.
    pub fn check_call(
        &self,
        app: &App,
        call: &AllocateRequest,
    ) -> Result<Vec<(Resources, PartitionId)>, Refusal> {
        let AllocateRequest { asks, scheduling_requests, blacklist_additions: blacklisted, .. } =
            call;
        if blacklisted.contains(&Location::Any) {
            let message = "a blacklist cannot hold *; name hosts or racks";
            return Err(RefusalKind::InvalidBlacklist.because(message));
        }
        let added = blacklisted.len()
            + asks.iter().filter(|ask| ask.count > 0).count()
            + scheduling_requests.iter().filter(|request| request.count > 0).count();
        if added > 0 && app.rows + app.blacklist.count() + added > MAX_ROWS {
            return Err(RefusalKind::InvalidResourceRequest.because(format!(
                "an application may have at most {MAX_ROWS} asks and blacklist entries at once; \
                 withdraw some, or give equal requests one request id"
            )));
        }
        asks.iter().map(|ask| self.check_task(app, ask)).collect()
    }

    pub(super) fn check_task(
        &self,
        app: &App,
        ask: &Ask,
    ) -> Result<(Resources, PartitionId), Refusal> {
        if ask.count == 0 {
            // A withdrawal must work even if the limits have changed since the ask.
            return Ok(Default::default());
        }
        let (cluster, own) = (self.cluster, app.label.as_ref());
        let label = self.enforced(own, ask.label.as_ref());
        let checked = if ask.location == Location::Any && label != ask.label.as_ref() {
            self.check_ask(own, &Ask { label: label.cloned(), ..ask.clone() })?
        } else {
            self.check_ask(own, ask)?
        };
        match cluster.policy.check_size(cluster, cluster.leaf(app), &checked.0) {
            Ok(()) => Ok(checked),
            Err(why) => Err(RefusalKind::InvalidResourceRequest.because(why.to_string())),
        }
    }

    /// The label that an ask is left with. Where an enforced partition is named, by the ask or by its
    /// application, the application's `own` label holds.
    fn enforced<'l>(&self, own: Option<&'l Label>, asked: Option<&'l Label>) -> Option<&'l Label> {
        let enforced = &self.cluster.settings.enforced_partitions;
        if [own, asked].into_iter().flatten().any(|label| enforced.contains(label)) {
            own
        } else {
            asked
        }
    }

    /// `label` is the application's.
    fn check_ask(
        &self,
        label: Option<&Label>,
        ask: &Ask,
    ) -> Result<(Resources, PartitionId), Refusal> {
        let (cluster, queue) = (self.cluster, self.queue);
        self.check_size(&ask.size)?;
        let largest = if cluster.policy.rounds_within_queue_maximum() {
            self.largest_container()
        } else {
            cluster.largest_container()
        };
        let size = cluster.measure.normalize(&ask.size, &largest);
        let refuse = |message: String| Err(RefusalKind::InvalidLabelRequest.because(message));
        if ask.location != Location::Any {
            return match ask.label.as_ref().filter(|label| !label.is_default()) {
                None => Ok((size, PartitionId::DEFAULT)),
                Some(label) => refuse(format!(
                    "label {label} is on the ask for {}; put it only on the ask for *",
                    ask.location,
                )),
            };
        }
        let label = ask.label.as_ref().or(label).or(queue.default_label.as_ref());
        let Some(label) = label.filter(|label| !label.is_default()) else {
            return Ok((size, PartitionId::DEFAULT));
        };
        if label.as_str().contains("&&") {
            return refuse(format!("{label:?} names several labels; a request may name only one"));
        }
        let accessible = &queue.accessible_labels;
        if accessible.value.as_ref().is_some_and(|labels| !labels.contains(label)) {
            let (path, origin) = (&queue.path, &accessible.origin);
            return refuse(format!("queue {path} may not use label {label} ({origin})"));
        }
        match cluster.nodes.partition_of(label) {
            Some(partition) => Ok((size, partition)),
            None => refuse(format!(
                "the cluster has no label {label}; `yarn rmadmin -addToClusterNodeLabels` adds one"
            )),
        }
    }

    fn check_size(&self, size: &Resources) -> Result<(), Refusal> {
        let (types, largest) = (&self.cluster.measure.types, self.largest_container());
        let is_negative = size.amounts().any(|amount| amount < 0);
        if !is_negative && size.fits_in(&largest) {
            return Ok(());
        }
        let asked = types.describe(size);
        let message = if is_negative {
            format!("a container of {asked} was asked for; no amount may be negative")
        } else {
            let limits = [&self.queue.largest_container, &self.cluster.settings.largest_container];
            let passed = limits.into_iter().find(|limit| !size.fits_in(&limit.value));
            match passed {
                Some(limit) => format!(
                    "a container of {asked} was asked for, but the largest that queue {} allows is \
                     {} ({}); ask for less, or raise the limit",
                    self.queue.path,
                    types.describe(&largest),
                    limit.origin,
                ),
                None => {
                    let short = (0..size.width()).find(|&i| size.get(i) > largest.get(i));
                    let short = short.expect("the size does not fit");
                    format!(
                        "a container of {asked} was asked for, but no node has more than {} {}; ask \
                         for less, or add a larger node, or raise {} on the nodes and restart them",
                        largest.get(short),
                        if short == 0 { "MiB" } else { types.plain_name(short) },
                        types.node_key(short),
                    )
                }
            }
        };
        Err(RefusalKind::InvalidResourceRequest.because(message))
    }
}
