//! The Fair Scheduler's allocation file.

use std::time::Duration;

use heddle_config::{Config, Loaded, Severity, load};
use heddle_model::Resources;
use heddle_model::settings::FairPolicy;

use crate::{dir_with, env, queue};

pub fn load_with(site: &[(&str, &str)], allocations: &str) -> Loaded<Config> {
    let class = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";
    let properties: String = [("yarn.resourcemanager.scheduler.class", class)]
        .iter()
        .chain(site)
        .map(|(key, value)| {
            format!("<property><name>{key}</name><value>{value}</value></property>")
        })
        .collect();
    let site = format!("<configuration>{properties}</configuration>");
    load(dir_with(&[("yarn-site.xml", &site), ("fair-scheduler.xml", allocations)]).path(), &env())
}

fn load_elements(elements: &str) -> Loaded<Config> {
    load_with(&[], &format!("<allocations>\n{elements}\n</allocations>"))
}

#[rustfmt::skip]
const ERRORS: &[(&str, &str)] = &[
    (r#"<queue name="a.b"/>"#, "has a dot"),
    (r#"<queue/>"#, "no name"),
    (r#"<queue name="root"/><queue name="a"/>"#, "beside root"),
    (r#"<queue name="a"><weight>heavy</weight></queue>"#, "a plain number"),
    (r#"<queue name="a"><aclSubmitApps/></queue>"#, "one space for nobody"),
    (r#"<queue name="a"><maxResources>8 gb, 4 vcores</maxResources></queue>"#, "no number of mb"),
    (r#"<queue name="a"><schedulingPolicy>com.example.Lottery</schedulingPolicy></queue>"#, "com.example.Lottery"),
    (r#"<queue name="a" type="parent"><maxAMShare>0.1</maxAMShare></queue>"#, "on a parent"),
    (r#"<defaultQueueSchedulingPolicy>fifo</defaultQueueSchedulingPolicy>"#, "cannot be fifo"),
    (r#"<queuePlacementPolicy><rule name="specified"/></queuePlacementPolicy>"#, "run out of rules"),
    (r#"<queuePlacementPolicy><rule name="nestedUserQueue"/></queuePlacementPolicy>"#, "needs a rule inside"),
    (r#"<queuePlacementPolicy><rule name="users"/></queuePlacementPolicy>"#, "users"),
];

#[rustfmt::skip]
const WARNINGS: &[(&str, &str)] = &[
    (r#"<queue name="a"><schedulingPolicy>DRF</schedulingPolicy></queue>"#, "would not create"),
    (r#"<queue name="a"><wieght>2</wieght></queue>"#, "did you mean <weight>"),
    (r#"<queue name="a"><minResources>10%</minResources></queue>"#, "ignored here"),
    (r#"<queue name="a"><allowPreemptionFrom>yes</allowPreemptionFrom></queue>"#, "counts as false"),
    (r#"<queue name="a"/><queue name="a"/>"#, "declared again"),
    (r#"<queue name="root"><maxContainerAllocation>1024 mb, 1 vcores</maxContainerAllocation></queue>"#, "yarn.scheduler.maximum-allocation-"),
    (r#"<queue name="a"><maxContainerResources>9000 mb, 1 vcores</maxContainerResources></queue>"#, "yarn.scheduler.maximum-allocation-"),
    (r#"<queuePlacementPolicy><rule name="user"/><rule name="default"/></queuePlacementPolicy>"#, "never reached"),
];

#[test]
fn each_fault_gives_one_diagnostic_on_its_line() {
    for (rows, severity) in [(ERRORS, Severity::Error), (WARNINGS, Severity::Warning)] {
        for (elements, says) in rows {
            let found = load_elements(elements).diagnostics;
            let [only] = &found[..] else { panic!("{elements}: {found:#?}") };
            let text = format!("{} {}", only.message, only.help.as_deref().unwrap_or(""));
            assert!(only.severity == severity && text.contains(says), "{elements}: {only:?}");
            assert_eq!(only.place.as_ref().unwrap().line(), 2, "{elements}");
        }
    }
}

#[test]
fn an_allocation_file_that_is_not_local_is_named() {
    let site = [("yarn.scheduler.fair.allocation.file", "hdfs://nn/fair.xml")];
    let error = load_with(&site, "<allocations/>").into_result().unwrap_err().to_string();
    assert!(error.contains("hdfs://nn/fair.xml"), "{error}");
}

const LEGACY: &str = r#"<?xml version="1.0"?>
<allocations>
  <pool name="a">
    <schedulingMode>FIFO</schedulingMode>
  </pool>
  <pool name="b">
    <maxContainerResources>2048 mb, 2 vcores</maxContainerResources>
    <allowPreemptionFrom>false</allowPreemptionFrom>
    <pool name="c"/>
  </pool>
  <fairSharePreemptionTimeout>30</fairSharePreemptionTimeout>
</allocations>
"#;

#[test]
fn legacy_spellings_are_read_and_settings_are_inherited_however_the_file_was_saved() {
    for text in [LEGACY.to_owned(), format!("\u{feff}{}", LEGACY.replace('\n', "\r\n"))] {
        let (config, warnings) =
            load_with(&[("yarn.scheduler.fair.preemption", "true")], &text).into_result().unwrap();
        assert_eq!(warnings, []);
        let (a, c) = (queue(&config, "root.a"), queue(&config, "root.b.c"));
        assert_eq!((a.fair.policy, c.fair.policy), (FairPolicy::Fifo, FairPolicy::Fair));
        assert_eq!(a.largest_container.value, Resources::new(8192, 4));
        assert_eq!(c.largest_container.value, Resources::new(2048, 2));
        assert_eq!((a.preemption.preemptable.value, c.preemption.preemptable.value), (true, false));
        assert_eq!(c.preemption.fair_share_timeout.value, Some(Duration::from_secs(30)));
    }
}
