//! The small languages inside settings. The first byte chooses the setting, and the rest is its value.

use heddle_config::{Config, Environment, Properties};
use heddle_manager::Manager;
use heddle_model::{Acl, Caller, Master, Place, Submission, Timestamp};

const FAIR: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";
const QUEUES: [(&str, &str); 6] = [
    ("root.queues", "default,a"),
    ("root.default.capacity", "1w"),
    ("root.a.capacity", "1w"),
    ("root.a.auto-queue-creation-v2.enabled", "true"),
    ("legacy-queue-mode.enabled", "false"),
    ("resource-calculator", "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"),
];

/// A Capacity key or, if it starts with `<`, the inside of an allocation file with `$` for the
/// value. Each has a valid value.
type Slot = (&'static str, &'static str);

const AMOUNTS: [Slot; 9] = [
    ("root.default.capacity", "[memory=50%,vcores=2w,yarn.io/gpu=1]"),
    ("root.default.capacity", "[memory=4Gi,vcores=2]"),
    ("root.default.maximum-capacity", "75.5"),
    ("root.default.maximum-allocation", "memory=4G,vcores=2"),
    ("root.acl_submit_applications", "ana,bo ops,staff"),
    (
        "root.default.acl_application_max_priority",
        "[user=ana group=ops max_priority=5 default_priority=1]",
    ),
    ("<queue name='a'><maxResources>$</maxResources></queue>", "50% memory, 25% cpu"),
    (
        "<queue name='a'><minResources>$</minResources></queue>",
        "memory-mb=1024, vcores=4, yarn.io/gpu=2",
    ),
    (
        "<queue name='a'><maxContainerAllocation>$</maxContainerAllocation></queue>",
        "4096 mb, 2 vcores",
    ),
];

const RULES: [Slot; 4] = [
    ("queue-mappings", "u:%user:a.%user,g:ops:root.a.%primary_group,u:bo:%secondary_group"),
    ("workflow-priority-mappings", "nightly:root.default:3"),
    (
        "mapping-rule-json",
        r#"{"rules":[{"type":"user","matches":"*","policy":"custom","customPlacement":"root.a.%user","create":true,"fallbackResult":"skip"},{"type":"group","matches":"ops","policy":"primaryGroupUser","parentQueue":"root.a"}]}"#,
    ),
    (
        "<queuePlacementPolicy>$</queuePlacementPolicy>",
        "<rule name='specified' create='false'/><rule name='nestedUserQueue'><rule name='secondaryGroupExistingQueue'/></rule><rule name='default' queue='x.y'/>",
    ),
];

fn serve(slots: &[Slot], input: &[u8]) -> bool {
    let Some((choice, value)) = input.split_first() else { return false };
    let ((slot, _), value) =
        (slots[usize::from(*choice) % slots.len()], String::from_utf8_lossy(value));
    let mut properties = Properties::new();
    let mut set = |key: &str, value: &str| {
        properties.set(&format!("yarn.scheduler.capacity.{key}"), value, None)
    };
    QUEUES.iter().for_each(|(key, value)| set(key, value));
    set("mapping-rule-format", if slot.ends_with("json") { "json" } else { "legacy" });
    if slot.starts_with('<') {
        properties.set("yarn.resourcemanager.scheduler.class", FAIR, None);
        let start = Place::new(std::path::Path::new("fair-scheduler.xml"), 1);
        properties.set_allocations(
            &format!("<allocations>{}</allocations>", slot.replace('$', &value)),
            start,
        );
    } else {
        set(slot, &value);
    }
    properties.set("yarn.resource-types", "yarn.io/gpu", None);
    properties.set("yarn.acl.enable", "true", None);
    let Ok((config, _)) =
        Config::from_properties(&properties, &Environment::of_user("yarn")).into_result()
    else {
        return false;
    };
    let mut manager = Manager::new(config.manager, Timestamp(1));
    for user in ["ana", "b.o"] {
        let caller = Caller {
            groups: ["staff".into(), "ops".into()].into(),
            ..Caller::without_groups(user)
        };
        let submission = Submission::new(manager.new_app().0, Master::Unmanaged);
        let _ = manager.submit(submission, &caller);
    }
    manager.run();
    manager.queue_report("root").is_ok()
}

fn seeds(slots: &[Slot]) -> Vec<Vec<u8>> {
    (0..).zip(slots).map(|(choice, (_, value))| [&[choice], value.as_bytes()].concat()).collect()
}

pub fn amounts_and_acls(input: &[u8]) -> bool {
    Acl::parse(&Acl::parse(&String::from_utf8_lossy(input)).to_string());
    serve(&AMOUNTS, input)
}

pub fn amount_seeds() -> Vec<Vec<u8>> {
    seeds(&AMOUNTS)
}

pub fn rules(input: &[u8]) -> bool {
    serve(&RULES, input)
}

pub fn rule_seeds() -> Vec<Vec<u8>> {
    seeds(&RULES)
}
