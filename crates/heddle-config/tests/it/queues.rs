//! The values that the Capacity Scheduler's keys give.

use std::time::Duration;

use heddle_model::settings::{
    AppOrder, AssignmentsPerHeartbeat, AutoCreateKind, ChildOrder, Part, QueueSettings, RuleAction,
    RuleFallback, RuleMatch, Share,
};
use heddle_model::{Acl, Resources};

use crate::{DOMINANT, config, despite_warnings, dir_with, queue};

fn capacity<'a>(queue: &'a QueueSettings, label: &str) -> &'a Share {
    &queue.partitions[label].capacity.value
}

fn weight(weight: f32) -> Share {
    Share::Uniform(Part::Weight(weight))
}

#[test]
fn every_kind_of_capacity_is_read() {
    use Part::{Absolute, Percent, Weight};
    let cases = [
        ("\n 12.5 \n", Share::percent(12.5)),
        ("1.5w", weight(1.5)),
        ("[memory=2Gi, vcores=3]", Share::Each(vec![Absolute(2048), Absolute(3), Absolute(0)])),
        (
            "[memory=50%,vcores=2w,gpu=1]",
            Share::Each(vec![Percent(50.0), Weight(2.0), Absolute(1)]),
        ),
    ];
    for (text, expected) in cases {
        let line = format!("root.a.capacity={text}");
        let config = config(&[
            DOMINANT,
            "yarn.resource-types=gpu",
            "legacy-queue-mode.enabled=false",
            &line,
        ]);
        assert_eq!(capacity(queue(&config, "root.a"), ""), &expected);
    }
}

#[test]
fn a_leaf_inherits_from_its_ancestors_and_from_the_global_keys() {
    let config = despite_warnings(&[
        "root.a.queues=x,y",
        "root.a.x.capacity=100",
        "root.ordering-policy=priority-utilization",
        "root.a.y.ordering-policy=fair",
        "minimum-user-limit-percent=25",
        "root.a.user-limit-factor=9",
        "root.a.y.user-limit-factor=-1",
        "root.user-settings.ana.b.weight=2",
        "root.a.y.user-settings.ana.b.weight=3",
        "root.a.maximum-allocation=memory=2G,vcores=1",
        "root.a.y.maximum-allocation-mb=0x1000",
        "root.a.maximum-application-lifetime=100",
        "root.a.default-application-lifetime=50",
        "root.a.y.maximum-application-lifetime=20",
        "max-parallel-apps=7",
        "root.acl_submit_applications= ",
    ]);
    let [root, a, x, y] =
        ["root", "root.a", "root.a.x", "root.a.y"].map(|path| queue(&config, path));
    assert_eq!(a.child_order, ChildOrder::PriorityUtilization);
    assert_eq!(y.leaf.app_order, AppOrder::Fair { size_based_weight: false });
    assert_eq!(x.leaf.minimum_user_percent.value, 25.0);
    assert_eq!([x, y].map(|q| q.leaf.user_limit_factor.value), [Some(1.0), None]);
    assert_eq!([x, y].map(|q| q.leaf.user_weights["ana.b"].value), [2.0, 3.0]);
    assert_eq!(x.largest_container.value, Resources::new(2048, 1));
    assert_eq!(
        &x.largest_container.origin.key.text(),
        "yarn.scheduler.capacity.root.a.maximum-allocation"
    );
    assert_eq!(y.largest_container.value, Resources::new(4096, 1));
    let seconds = |n| Some(Duration::from_secs(n));
    assert_eq!([x.leaf.max_lifetime, x.leaf.default_lifetime], [100, 50].map(seconds));
    assert_eq!([y.leaf.max_lifetime, y.leaf.default_lifetime], [20, 20].map(seconds));
    assert_eq!([root, x].map(|q| q.max_parallel_apps.as_ref().unwrap().value), [7, 7]);
    assert_eq!(
        [&root.submit_acl.value, &root.administer_acl.value],
        [&Acl::nobody(), &Acl::Everyone]
    );
}

#[test]
fn labels_have_their_own_shares_and_a_default_needs_all_of_the_parents() {
    let config = despite_warnings(&[
        "root.a.queues=x,y",
        "root.a.x.capacity=100",
        "root.a.accessible-node-labels=gpu,ssd",
        "root.a.default-node-label-expression=gpu",
        "root.a.y.accessible-node-labels=gpu",
        "root.a.accessible-node-labels.gpu.capacity=100",
        "root.a.y.accessible-node-labels.gpu.capacity=100",
        "root.a.y.maximum-am-resource-percent=0.5",
        "root.b.accessible-node-labels= ",
    ]);
    let [x, y, b] = ["root.a.x", "root.a.y", "root.b"].map(|path| queue(&config, path));
    assert_eq!([&x.default_label, &y.default_label], [&Some("gpu".into()), &None]);
    assert_eq!([x, y, b].map(|q| q.accessible_labels.value.as_ref().unwrap().len()), [2, 1, 0]);
    assert_eq!(capacity(y, "gpu"), &Share::percent(100.0));
    assert_eq!(y.partitions["gpu"].am_fraction.value, 0.5);
    assert!(!x.partitions.contains_key("gpu"));
}

#[test]
fn priority_acls_are_sorted_and_cut_to_the_clusters_highest() {
    let config = config(&[
        "yarn.cluster.max-application-priority=5",
        "root.a.acl_application_max_priority=[user=ana group=ops max_priority=9 default_priority=2]\
         [user=* max_priority=1]",
    ]);
    let acls = queue(&config, "root.a").leaf.priority_acls.value.iter();
    let acls: Vec<_> =
        acls.map(|a| (a.who.to_string(), a.max_priority, a.default_priority)).collect();
    assert_eq!(acls, [("*".to_owned(), 1, None), ("ana ops".to_owned(), 5, Some(2))]);
}

#[test]
fn the_assignments_per_heartbeat_follow_the_heartbeat_keys() {
    let of = |containers| AssignmentsPerHeartbeat { containers, off_switch: 1 };
    for (line, expected) in [
        ("per-node-heartbeat.multiple-assignments-enabled=false", of(1)),
        ("per-node-heartbeat.maximum-container-assignments=-1", of(u32::MAX)),
        ("per-node-heartbeat.maximum-offswitch-assignments=0", of(100)),
        ("schedule-asynchronously.enable=true", AssignmentsPerHeartbeat::UNLIMITED),
    ] {
        assert_eq!(config(&[line]).manager.scheduler.assignments_per_heartbeat, expected, "{line}");
    }
}

#[test]
fn flexible_templates_go_from_the_most_particular_to_the_least() {
    let config = config(&[
        "root.a.auto-queue-creation-v2.enabled=true",
        "root.a.auto-queue-creation-v2.template.capacity=2w",
        "root.*.auto-queue-creation-v2.template.capacity=9w",
        "root.*.auto-queue-creation-v2.leaf-template.priority=4",
        "root.a.auto-queue-creation-v2.template.priority=3",
        "root.a.*.auto-queue-creation-v2.leaf-template.user-limit-factor=2",
        "root.a.ana.capacity=5w",
    ]);
    let made = queue(&config, "root.a").auto_create.as_ref().unwrap();
    let [named, any] = &made.leaves[..] else { panic!("{made:?}") };
    assert_eq!([named.path.as_str(), any.path.as_str()], ["root.a.ana", "root.a.*"]);
    assert_eq!([capacity(named, ""), capacity(any, "")], [&weight(5.0), &weight(2.0)]);
    assert_eq!((any.priority, any.leaf.user_limit_factor.value), (4, None));
    assert_eq!(any.partitions[""].am_fraction.value, 1.0);

    let parent = made.parents.last().unwrap();
    let below = parent.auto_create.as_ref().unwrap();
    assert_eq!((parent.priority, below.parents.len()), (3, 0));
    assert_eq!(capacity(&below.leaves[0], ""), &weight(1.0));
    assert_eq!(below.leaves[0].leaf.user_limit_factor.value, Some(2.0));
}

#[test]
fn a_managed_parent_has_one_template_and_follows_the_monitor() {
    let package = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity";
    let config = despite_warnings(&[
        "root.a.auto-create-child-queue.enabled=true",
        "root.a.leaf-queue-template.capacity=25",
        "root.a.leaf-queue-template.acl_submit_applications=ana",
        "yarn.resourcemanager.scheduler.monitor.enable=true",
        &format!(
            "yarn.resourcemanager.scheduler.monitor.policies=\
             {package}.QueueManagementDynamicEditPolicy,{package}.AutoCreatedQueueDeletionPolicy"
        ),
    ]);
    let made = queue(&config, "root.a").auto_create.as_ref().unwrap();
    assert_eq!(made.kind, AutoCreateKind::Managed { fail_when_full: false, reclaims_idle: true });
    assert_eq!(capacity(&made.leaves[0], ""), &Share::percent(25.0));
    assert_eq!(made.leaves[0].submit_acl.value, Acl::parse("ana"));
    assert_eq!(config.manager.scheduler.idle_queue_expiry, Some(Duration::from_secs(300)));
}

fn place(target: &str, create: bool, fallback: RuleFallback) -> RuleAction {
    RuleAction::Place { target: target.to_owned(), create, fallback }
}

#[test]
fn legacy_rules_for_users_come_before_those_for_names() {
    let config = despite_warnings(&[
        "yarn.scheduler.queue-placement-rules.app-name=report:b",
        "queue-mappings=g:ops:root.a,\n u:%user:%user",
    ]);
    let rules = config.manager.scheduler.placement.rules.into_iter();
    let to = |target| place(target, true, RuleFallback::PlaceDefault);
    let expected = [
        (RuleMatch::Group("ops".into()), to("root.a")),
        (RuleMatch::Everyone, to("%user")),
        (RuleMatch::AppName("report".to_owned()), to("b")),
    ];
    assert_eq!(rules.map(|rule| (rule.matches, rule.action)).collect::<Vec<_>>(), expected);
}

#[test]
fn json_rules_in_a_file_keep_their_lines() {
    let json = r#"{"rules": [
        {"type": "user", "matches": "*", "policy": "setDefaultQueue", "value": "root.b"},

        {"type": "group", "matches": "ops", "policy": "primaryGroupUser", "parentQueue": "root",
         "create": false, "fallbackResult": "reject"},
        {"type": "user", "matches": "ana", "policy": "defaultQueue"}]}"#;
    let dir = dir_with(&[("rules.json", &format!("\u{feff}{}", json.replace('\n', "\r\n")))]);
    let file = format!("mapping-rule-json-file={}/rules.json", dir.path().display());
    let rules = config(&["mapping-rule-format=json", &file]).manager.scheduler.placement.rules;
    let found: Vec<_> =
        rules.into_iter().map(|r| (r.origin.place.unwrap().line(), r.action)).collect();
    let expected = [
        (2, RuleAction::SetDefault("root.b".to_owned())),
        (4, place("root.%primary_group.%user", false, RuleFallback::Reject)),
        (6, place("%default", false, RuleFallback::Skip)),
    ];
    assert_eq!(found, expected);
}

#[test]
fn workflow_priorities_need_their_override() {
    let mappings = "workflow-priority-mappings=Nightly:root.a:3";
    assert_eq!(despite_warnings(&[mappings]).manager.scheduler.workflow_priorities, []);
    let on = config(&[mappings, "workflow-priority-mappings-override.enable=true"]);
    assert_eq!(on.manager.scheduler.workflow_priorities[0].workflow, "nightly");
}
