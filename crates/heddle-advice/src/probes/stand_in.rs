//! The cluster and the applications that a probe makes up.

use std::collections::BTreeSet;

use heddle_manager::{Fork, Manager};
use heddle_model::settings::{
    AssignmentsPerHeartbeat, FairRule, FairRuleKind, ManagerSettings, Part, Placement,
    QueueSettings,
};
use heddle_model::{
    Acl, AppId, Ask, Caller, Label, LabelInfo, LaunchContext, Master, QueuePath, Refusal,
    RequestKey, Resources, Setting, Submission, Timestamp,
};

/// The least memory that a cluster of unknown size is given, and its MiB for each vcore.
const USUAL_MEMORY: i64 = 3200 * 1024;
const MEMORY_PER_VCORE: i64 = 2048;

/// A size at which the guarantees that are set as amounts can all be met.
pub(super) fn assumed_size(settings: &ManagerSettings) -> Resources {
    let needs = |index: usize| {
        let own = |queue: &QueueSettings| match queue.partitions[&Label::default()]
            .capacity
            .value
            .part(index)
        {
            Part::Absolute(amount) => amount,
            _ => queue.fair.minimum.value.get(index),
        };
        let leaves = settings.scheduler.root.flatten().into_iter().filter(|queue| queue.is_leaf());
        let sums = [
            settings.scheduler.root.children.iter().map(own).fold(0, i64::saturating_add),
            leaves.map(own).fold(0, i64::saturating_add),
        ];
        sums[0].max(sums[1]).min(Resources::LARGEST_AMOUNT)
    };
    let memory = USUAL_MEMORY
        .max(needs(0))
        .max(needs(1).saturating_mul(MEMORY_PER_VCORE))
        .min(Resources::LARGEST_AMOUNT);
    Resources::new(memory, memory / MEMORY_PER_VCORE)
}

pub(super) fn each_queue(queue: &mut QueueSettings, change: &impl Fn(&mut QueueSettings)) {
    change(queue);
    queue.children.iter_mut().for_each(|child| each_queue(child, change));
}

/// Lets anyone into the leaf that they name, and takes away the limits on pace.
pub(super) fn open_up(settings: &mut ManagerSettings) {
    settings.admins.value = Acl::Everyone;
    let scheduler = &mut settings.scheduler;
    scheduler.root.submit_acl.value = Acl::Everyone;
    (scheduler.placement, scheduler.assignments_per_heartbeat) =
        (Placement::default(), AssignmentsPerHeartbeat::UNLIMITED);
    if let Some(fair) = &mut scheduler.fair {
        let origin = Setting::unset("<rule>", ()).origin;
        fair.rules = vec![FairRule {
            kind: FairRuleKind::Specified,
            create: false,
            parent: None,
            text: String::new(),
            origin,
        }];
        fair.dynamic_max_assign = false;
    }
}

/// Each partition that the settings name has one node, with the memory and vcores of `size`.
pub(super) fn cluster(settings: ManagerSettings, size: &Resources) -> Fork {
    let queues = settings.scheduler.root.flatten();
    let labels =
        BTreeSet::from_iter(queues.iter().flat_map(|queue| queue.partitions.keys().cloned()));
    let types = settings.scheduler.resource_types.all().len();
    let size = Resources::from_fn(types, |index| size.get(index.min(1)));
    let mut manager = Manager::new(settings, Timestamp::default());
    let infos = labels
        .into_iter()
        .filter(|label| !label.is_default())
        .map(|label| LabelInfo { label, exclusive: true });
    // If the manager has no labels, a leaf that needs one is not probed.
    let _ = manager.add_labels(&Vec::from_iter(infos), &Caller::without_groups("probe"));
    let labels = Vec::from_iter(
        manager.labels().into_iter().map(|info| info.label).chain([Label::default()]),
    );
    let mut fork = manager.into_fork();
    labels.iter().for_each(|label| fork.add_nodes(1, &size, label));
    fork
}

/// An application's one request.
pub(super) fn ask(size: &Resources, count: u32) -> Ask {
    Ask::anywhere(RequestKey::default(), size.clone(), count)
}

/// With no size for its AM, that is unmanaged.
pub(super) fn submit(
    fork: &mut Fork,
    user: &str,
    queue: &QueuePath,
    master: Option<&Resources>,
) -> Result<AppId, Refusal> {
    let master = master.map_or(Master::Unmanaged, |size| Master::Managed {
        asks: vec![ask(size, 1)],
        launch: LaunchContext::default(),
    });
    let submission = |id| Submission { queue: queue.to_string(), ..Submission::new(id, master) };
    fork.submit(submission, &Caller::without_groups(user))
}
