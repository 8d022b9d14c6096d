//! The settings that have a field of their own, under each scheduler.

use heddle_model::Label;
use heddle_model::settings::{CAPACITY_PREFIX, FAIR_PREFIX, MONITOR_PREFIX};

use super::shape::Shape;

pub struct Field {
    pub name: String,
    pub label: String,
    pub help: &'static str,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// A box for text, with a hint at the value that applies while it is empty.
    Text(&'static str),
    Choice(&'static str, &'static [&'static str]),
    /// A box. It is ticked if the queue, or the nearest above it that says, has `ticked`.
    Flag {
        ticked: bool,
        by_default: bool,
    },
    Shaped(Shape),
}

/// A name for the address, a title, and the fields.
pub type Group = (&'static str, &'static str, Vec<Field>);

use Kind::{Choice, Flag, Shaped, Text};

/// Unlike the other boxes, it cannot be ticked below a queue that clears it.
pub const FAIR_PREEMPTABLE: &str = "allowPreemptionFrom";
pub const LARGEST_LIST: &str = "maximum-allocation";
const PARENTS: Kind = Text("as its parent");
const AS_DEFAULT: Kind = Text("as in the default settings");
const NO_LIMIT: Kind = Text("no limit");
const ON_OFF: &[&str] = &["true", "false"];
const AMOUNT: &str = "Such as 64 GiB, 16 vcores";
const AMOUNT_OR_PART: &str = "Such as 64 GiB, 16 vcores, or 40% of the cluster";
const WITH_ANCESTORS: &str = "What a queue above it grants holds here too";

fn of(prefix: &str, all: &[(&str, &str, Kind, &'static str)]) -> Vec<Field> {
    let field = |&(name, label, kind, help): &(&str, &str, Kind, &'static str)| Field {
        name: format!("{prefix}{name}"),
        label: label.to_owned(),
        help,
        kind,
    };
    all.iter().map(field).collect()
}

/// The names of a queue's share and of its maximum.
pub fn share_names(is_fair: bool) -> [&'static str; 2] {
    if is_fair { ["weight", "maxResources"] } else { ["capacity", "maximum-capacity"] }
}

pub fn preemptable(is_fair: bool) -> Field {
    let (name, help) = if is_fair {
        (
            FAIR_PREEMPTABLE,
            "Its containers may be preempted for other queues. Clearing it protects all below it, whatever they say",
        )
    } else {
        (
            "disable_preemption",
            "Its containers may be preempted for other queues. Those below it follow, unless they say otherwise",
        )
    };
    Field {
        name: name.to_owned(),
        label: "Preemptable".to_owned(),
        help,
        kind: Flag { ticked: is_fair, by_default: true },
    }
}

#[rustfmt::skip]
pub fn of_fair_queue() -> Vec<Group> {
    let mut preemption = vec![preemptable(true)];
    preemption.extend(of("", &[
        ("fairSharePreemptionTimeout", "Fair share timeout", PARENTS, "Seconds under the threshold before containers are preempted for it"),
        ("fairSharePreemptionThreshold", "Fair share threshold", PARENTS, "From 0 to 1: a queue may preempt until it has this fraction of its fair share"),
        ("minSharePreemptionTimeout", "Minimum share timeout", PARENTS, "Seconds under its minimum before containers are preempted for it"),
    ]));
    vec![
        ("limits", "Shares and limits", of("", &[
            ("weight", "Weight", Text("1"), "Its share, relative to its siblings' weights"),
            ("minResources", "Minimum", Text("none"), AMOUNT),
            ("maxResources", "Maximum", AS_DEFAULT, AMOUNT_OR_PART),
            ("maxContainerAllocation", "Largest container", PARENTS, "Such as 4 GiB, 2 vcores"),
            ("maxRunningApps", "Running applications", AS_DEFAULT, "At once, in and below it. The rest wait"),
            ("maxAMShare", "AMs' share", AS_DEFAULT, "From 0 to 1, of its fair share. -1 is no limit"),
            ("maxChildResources", "Maximum of each queue made below it", NO_LIMIT, AMOUNT_OR_PART),
        ])),
        ("policy", "Policy", of("", &[
            ("schedulingPolicy", "Scheduling policy", Choice("as in the default settings", &["fair", "drf", "fifo"]), "fair goes by memory, drf by the scarcest resource, and fifo by age"),
            ("type", "Kind", Choice("a parent if it has queues", &["parent"]), "Placement can make queues below a parent"),
        ])),
        ("preemption", "Preemption", preemption),
        ("access", "Access", of("", &[
            ("aclSubmitApps", "May submit", Shaped(Shape::Acl), WITH_ANCESTORS),
            ("aclAdministerApps", "May kill and move", Shaped(Shape::Acl), "They may submit too"),
        ])),
    ]
}

#[rustfmt::skip]
pub fn of_capacity_queue(is_leaf: bool, labels: &[Label], has_largest_list: bool) -> Vec<Group> {
    let mut limits = of("", &[
        ("capacity", "Capacity", Text("0"), "A percentage of its parent, a weight such as 3w, or 20 GiB, 20 vcores"),
        ("maximum-capacity", "Maximum", Text("100"), "A percentage of its parent's maximum, or 20 GiB, 20 vcores"),
        ("maximum-allocation-mb", "Largest container, in MiB", PARENTS, "It can be lowered only while the queue has no applications"),
        ("maximum-allocation-vcores", "Largest container, in vcores", PARENTS, "It can be lowered only while the queue has no applications"),
        ("max-parallel-apps", "Running applications", AS_DEFAULT, "At once, in and below it. The rest wait"),
        ("maximum-am-resource-percent", "AMs' share", AS_DEFAULT, "From 0 to 1, of the queue"),
        ("maximum-application-lifetime", "Longest lifetime", PARENTS, "Seconds until an application is killed"),
    ]);
    if has_largest_list {
        // The list wins over the two numbers, so boxes for those would do nothing.
        limits.splice(2..4, of("", &[(LARGEST_LIST, "Largest container", PARENTS, "Such as 4 GiB, 2 vcores. It can be lowered only while the queue has no applications")]));
    }
    let mut policy = of("", &[
        ("state", "State", Choice("as its parent", &["RUNNING", "STOPPED"]), "A stopped queue takes no new applications"),
        ("priority", "Priority", Text("0"), "Higher goes first, if its parent's policy is priority-utilization"),
    ]);
    if is_leaf {
        limits.extend(of("", &[
            ("maximum-applications", "Applications", Text("in proportion to its capacity"), "Waiting ones included. More are refused"),
            ("user-limit-factor", "User limit factor", AS_DEFAULT, "One user may hold this many times its capacity. -1 is no limit"),
            ("minimum-user-limit-percent", "Minimum user limit", AS_DEFAULT, "The percentage below which a user's limit does not fall"),
        ]));
        policy.extend(of("", &[
            ("ordering-policy", "Order of applications", Choice("fifo", &["fifo", "fair"]), "By age, or by least use"),
            ("default-application-priority", "Applications' priority", Text("0"), "For those that state none"),
        ]));
    } else {
        policy.extend(of("", &[
            ("ordering-policy", "Order of its queues", Choice("as its parent", &["utilization", "priority-utilization"]), "By least use, or by priority too"),
        ]));
    }
    policy.extend(of("", &[("auto-queue-creation-v2.enabled", "Make queues below it on demand", Choice("false", ON_OFF), "Its declared queues must use weights")]));
    let mut preemption = vec![preemptable(false)];
    preemption.extend(of("intra-queue-preemption.", &[
        ("disable_preemption", "Preempt between its own users", Flag { ticked: false, by_default: true }, "It also needs preemption within queues, in the default settings"),
        ("up-to-minimum-user-limit", "Only up to the minimum user limit", Flag { ticked: true, by_default: false }, "Otherwise users of a full queue end near equal parts"),
    ]));
    let mut partitions = of("", &[
        ("accessible-node-labels", "Labels that it may use", Shaped(Shape::Labels), "With commas between them, or *"),
        ("default-node-label-expression", "Label of requests that name none", PARENTS, ""),
    ]);
    for label in labels {
        partitions.extend(of(&format!("accessible-node-labels.{label}."), &[
            ("capacity", &format!("Capacity in {label}"), Text("0"), ""),
            ("maximum-capacity", &format!("Maximum in {label}"), Text("100"), ""),
        ]));
    }
    vec![
        ("limits", "Shares and limits", limits),
        ("policy", "Policy", policy),
        ("preemption", "Preemption", preemption),
        ("access", "Access", of("", &[
            ("acl_submit_applications", "May submit", Shaped(Shape::Acl), WITH_ANCESTORS),
            ("acl_administer_queue", "May kill and move", Shaped(Shape::Acl), "They may submit too. Both need yarn.acl.enable"),
        ])),
        ("labels", "Node labels", partitions),
    ]
}

#[rustfmt::skip]
pub fn of_defaults(is_fair: bool) -> Vec<Group> {
    if is_fair {
        let mut preemption = of("default", &[
            ("FairSharePreemptionTimeout", "Fair share timeout", Text("never"), "Seconds under the threshold before containers are preempted for a queue"),
            ("FairSharePreemptionThreshold", "Fair share threshold", Text("0.5"), "From 0 to 1: a queue may preempt until it has this fraction of its fair share"),
            ("MinSharePreemptionTimeout", "Minimum share timeout", Text("never"), "Seconds under its minimum before containers are preempted for a queue"),
        ]);
        preemption.extend(of(FAIR_PREFIX, &[
            ("preemption.cluster-utilization-threshold", "Cluster utilization threshold", Text("0.8"), "From 0 to 1. Preempt only when the cluster is fuller than this"),
            ("waitTimeBeforeKill", "Wait before a kill", Text("15000"), "Milliseconds from the warning"),
            ("am.preemption", "AMs may be preempted", Choice("true", ON_OFF), ""),
        ]));
        return vec![("preemption", "Preemption", preemption), ("limits", "For queues that set none", of("", &[
            ("defaultQueueSchedulingPolicy", "Scheduling policy", Choice("fair", &["fair", "drf"]), "fair goes by memory, and drf by the scarcest resource"),
            ("queueMaxResourcesDefault", "Maximum", NO_LIMIT, AMOUNT),
            ("queueMaxAppsDefault", "Running applications", NO_LIMIT, "It applies to parents and the root too"),
            ("queueMaxAMShareDefault", "AMs' share", Text("0.5"), "From 0 to 1. -1 is no limit"),
        ]))];
    }
    vec![
        ("preemption", "Preemption", of(MONITOR_PREFIX, &[
            ("max_wait_before_kill", "Wait before a kill", Text("15000"), "Milliseconds from the warning"),
            ("monitoring_interval", "Monitoring interval", Text("3000"), "Milliseconds"),
            ("total_preemption_per_round", "Total preemption per round", Text("0.1"), "From 0 to 1, of the cluster"),
            ("natural_termination_factor", "Natural termination factor", Text("0.2"), "The fraction of a queue's excess that is preempted per round. Raise it to reach a share sooner"),
            ("max_ignored_over_capacity", "Dead zone", Text("0.1"), "A queue within this fraction over its capacity loses nothing"),
            ("observe_only", "Only observe", Choice("false", ON_OFF), "Record what would be taken, and take nothing"),
        ])),
        ("within", "Preemption within queues", of(&format!("{MONITOR_PREFIX}intra-queue-preemption."), &[
            ("enabled", "Preempt between users and priorities", Flag { ticked: true, by_default: false }, "It also needs preemption for the cluster"),
            ("minimum-threshold", "Minimum threshold", Text("0.5"), "Preempt only in a queue that uses this fraction of its capacity"),
            ("max-allowable-limit", "Most preempted per round", Text("0.2"), "From 0 to 1, of the queue's capacity"),
            ("preemption-order-policy", "Order", Choice("userlimit_first", &["userlimit_first", "priority_first"]), "priority_first also takes from any lower priority"),
        ])),
        ("limits", "For queues that set none", of(CAPACITY_PREFIX, &[
            ("maximum-applications", "Applications in the cluster", Text("10000"), "Waiting ones included. Each queue has its part"),
            ("max-parallel-apps", "Running applications", NO_LIMIT, "At once, in each queue"),
            ("maximum-am-resource-percent", "AMs' share", Text("0.1"), "From 0 to 1"),
            ("user-limit-factor", "User limit factor", Text("1"), "One user may hold this many times a queue's capacity. -1 is no limit"),
            ("minimum-user-limit-percent", "Minimum user limit", Text("100"), "The percentage below which a user's limit does not fall"),
        ])),
    ]
}

#[rustfmt::skip]
pub fn of_placement(is_fair: bool) -> Vec<Field> {
    if is_fair {
        return of(FAIR_PREFIX, &[
            ("user-as-default-queue", "A job that names no queue gets its user's", Choice("true", ON_OFF), "Otherwise it gets root.default"),
            ("allow-undeclared-pools", "Queues are made on demand", Choice("true", ON_OFF), ""),
        ]);
    }
    let mut all = of(CAPACITY_PREFIX, &[
        ("mapping-rule-format", "Rules in use", Choice("legacy", &["legacy", "json"]), "legacy is the two lists below"),
        ("queue-mappings-override.enable", "A rule beats the queue that a job names", Choice("false", ON_OFF), ""),
        ("queue-mappings", "By user and group", Shaped(Shape::List), "One a line, as u:USER:QUEUE or g:GROUP:QUEUE. The first match decides. u:%user:%user gives everyone their own"),
    ]);
    all.extend(of("yarn.scheduler.", &[
        ("queue-placement-rules.app-name", "By application name", Shaped(Shape::List), "One a line, as NAME:QUEUE"),
        ("capacity.mapping-rule-json", "JSON rules", Shaped(Shape::Long), "Such as {\"rules\": [{\"type\": \"user\", \"matches\": \"*\", \"policy\": \"primaryGroup\"}]}"),
    ]));
    all
}

#[rustfmt::skip]
pub fn of_schedule() -> Vec<Field> {
    of("", &[
        ("days", "Days on which it begins", Text("every day"), "Such as mon-fri, or sat, sun"),
        ("from", "From", Text("00:00"), ""),
        ("until", "Until", Text("00:00"), "On the next day, unless it is after From"),
        ("dates", "Only on these dates", Text("any date"), "Such as 2027-12-24 to 2027-12-31; 2028-01-06"),
    ])
}

/// The limit on every user's running applications, and what is around a name in one user's.
pub fn of_user_limits(is_fair: bool) -> (Field, [String; 2]) {
    let (all, around) = if is_fair {
        ("userMaxAppsDefault".to_owned(), ["user.".to_owned(), ".maxRunningApps".to_owned()])
    } else {
        (
            format!("{CAPACITY_PREFIX}user.max-parallel-apps"),
            [format!("{CAPACITY_PREFIX}user."), ".max-parallel-apps".to_owned()],
        )
    };
    (
        Field {
            name: all,
            label: "Each user who is not listed".to_owned(),
            help: "",
            kind: NO_LIMIT,
        },
        around,
    )
}
