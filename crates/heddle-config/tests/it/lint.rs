//! What Hadoop accepts but the author cannot have meant. Each row is one such mistake.

use heddle_config::{Diagnostic, Review, load};

use crate::fair::load_with;
use crate::{dir_with, env, load_lines};

/// Lines for [`load_lines`] with `|` between them, and what the one warning says. `ON` turns on
/// preemption, and `SHUT` turns on ACLs and closes the root.
#[rustfmt::skip]
const CAPACITY: &[(&str, &str)] = &[
    ("root.a.maximum-capcity=70", "mean yarn.scheduler.capacity.root.a.maximum-capacity?"),
    ("root.a.max-capacity=70", "mean yarn.scheduler.capacity.root.a.maximum-capacity?"),
    ("root.a.Capacity=70", "root.a.capacity, which is set too"),
    ("root.a.colour=red", "no such setting remove it"),
    ("root.a.state\u{a0}=STOPPED", r#"state\u{a0}" is ignored"#),
    ("root.a.accessible-node-label.gpu.capacity=70", "root.a.accessible-node-labels.gpu.capacity?"),
    ("root.a.user-settings.ana.wieght=1", "root.a.user-settings.ana.weight?"),
    ("root.a.auto-queue-creation-v2.enabled=true|root.a.auto-queue-creation-v2.templat.capacity=1w", "v2.template.capacity?"),
    ("root.a.auto-create-child-queue.enable=true|root.a.leaf-queue-template.capacity=5", "auto-create-child-queue.enabled?"),
    ("root.a.leaf-queue-template.capacity=5", "auto-create-child-queue.enabled is not set"),
    ("root.*.user-limit-factor=2", "only before a template's key"),
    ("a.state=STOPPED", "mean yarn.scheduler.capacity.root.a.state?"),
    ("Root.a.state=STOPPED", "mean yarn.scheduler.capacity.root.a.state?"),
    ("a=x,y|root.a.x.capacity=50|root.a.y.capacity=50", "mean yarn.scheduler.capacity.root.a.queues?"),
    ("root.c.capacity=0|root.c.queues=x|root.c.x.capacity=0", "and 2 more of its keys are ignored remove its keys, or add c to"),
    ("root.a.queues=daily|root.a.daily.capacity=100|root.daily.state=RUNNING", "mean root.a.daily?"),
    ("root.a.queues=daily|root.a.daily.capacity=100|root.a.dialy.state=RUNNING", "mean root.a.daily?"),
    ("disable_preemption=false|yarn.resourcemanager.scheduler.monitor.enable=false", "capacity.root.disable_preemption?"),
    ("root.queue-mappings=u:ana:a", "mean yarn.scheduler.capacity.queue-mappings?"),
    ("queue-mapping=u:ana:a", "mean yarn.scheduler.capacity.queue-mappings?"),
    ("maximum-allocation-mb=4096", "mean yarn.scheduler.maximum-allocation-mb?"),
    ("root.user-limit-factor=2", "move it to root.a and root.b"),
    ("yarn.scheduler.root.a.state=STOPPED", "mean yarn.scheduler.capacity.root.a.state?"),
    ("yarn.scheduler.class=x", "mean yarn.resourcemanager.scheduler.class?"),
    ("yarn.scheduler.maximum-allocation-memory=1", "mean yarn.scheduler.maximum-allocation-"),
    ("yarn.resourcemanger.zk-acl=x", "mean yarn.resourcemanager.zk-acl?"),
    ("yarn.resourcemanager.ha.enable=true", "mean yarn.resourcemanager.ha.enabled?"),
    ("yarn.resourcemanager.webapp.adress.rm1=h:1", "webapp.address.rm1?"),
    ("yarn.acl.enabled=true|root.acl_administer_queue= ", "mean yarn.acl.enable?"),
    ("yarn.resource-types.gpu.maximum-allocation=1", "does not list its type"),
    ("yarn.scheduler.fair.preemption=true|yarn.scheduler.fair.max.assign=2", "and 1 more like it are ignored"),
    ("yarn.scheduler.increment-allocation-mb=512", "a multiple of 1024"),
    ("root.a.maximum-allocation-mb=512", "of 1024 MiB, so nothing can run in root.a"),
    ("root.a.user-limit-factor=0", "nothing can run in root.a"),

    ("root.acl_submit_applications= |root.acl_administer_queue= ", "yarn.acl.enable is not set"),
    ("SHUT|yarn.admin.acl=*", "everyone may kill any application"),
    ("SHUT|root.acl_administer_queue=*", "ACLs of root keep nobody out"),
    ("SHUT|root.a.acl_submit_applications=ana|root.a.acl_administer_queue=*", "ACLs of root.a keep nobody out"),
    ("SHUT|root.acl_administer_queue= |root.a.acl_submit_applications=*", "nobody may submit to root.b"),
    ("SHUT|root.a.acl_submit_applications= ana,bo ops", r#"write "ana,bo ops""#),
    ("SHUT|root.a.acl_submit_applications=\n  ana,bo\n", r#"takes "ana" and "bo" for groups"#),
    ("SHUT|root.a.acl_submit_applications=ana dev qa", "the name of one group"),
    ("SHUT|root.a.acl_submit_applications=ana,*", "not everyone"),
    ("SHUT|root.a.acl_submit_applications=ana;bo", "counts as one name"),
    ("SHUT|root.a.acl_submit_applications=${team}", "define the variable"),
    ("SHUT|root.a.acl_submit_applications=ana,ops", r#"write "ana ops" for groups"#),
    ("SHUT|root.a.acl_submit_applications= ops|root.b.acl_submit_applications= Ops", r#"group "Ops", which is not the "ops""#),
    ("SHUT|root.a.acl_submit_applications=reporter |root.a.acl_administer_queue=reporter |root.b.acl_submit_applications=repourter ", r#"user "repourter""#),

    ("queue-mappings=u:%user:a,g:dev:b", r#""g:dev:b", which is never reached"#),
    ("queue-mappings=u:ana:a,u:ana:b", r#""u:ana:b", which is never reached"#),
    ("queue-mappings=u:%user:%primary_group", "no root.default"),
    ("queue-mappings=u:ana:a|root.a.state=STOPPED", "root.a is stopped"),
    ("SHUT|queue-mappings=u:bo:a|root.a.acl_submit_applications=ana dev", "unless in one of the groups dev and ops"),
    ("SHUT|queue-mappings=u:bo:a|hadoop.user.group.static.mapping.overrides=bo=qa", "bo, who is refused there add bo"),
    ("SHUT|queue-mappings=g:qa:a", "lists qa, whose members are refused"),

    ("root.a.maximum-capacity=0.8", "to 0.8% of the cluster, below its guarantee of 60%"),
    ("root.a.maximum-capacity=90|root.b.maximum-capacity=90", "likewise in root.b"),
    ("root.a.capacity=1w|root.b.capacity=3w|root.a.maximum-capacity=50", "set it to 2 to"),
    ("root.a.capacity=100|root.b.capacity=0", "root.b refuses every application"),
    ("maximum-am-resource-percent=20", "write 0.2 for 20%"),
    ("root.a.minimum-user-limit-percent=0.25", "write 25 for 25%"),
    ("root.a.priority=2", "to priority-utilization"),
    ("root.a.default-application-priority=2", "counts as 0"),
    ("max-parallel-apps=5|root.a.max-parallel-apps=50", "applies to parents too"),
    ("workflow-priority-mappings=w:root.a:1", "override.enable is off"),
    ("root.a.ordering-policy.fair.enable-size-based-weight=true", "root.a is fifo"),
    ("yarn.nodemanager.resource.memory-mb=512", "can run nothing"),
    ("root.a.accessible-node-labels.gpu.capacity=100", "yarn.node-labels.enabled is off"),
    ("yarn.node-labels.enabled=true|root.a.accessible-node-labels= |root.a.accessible-node-labels.gpu.capacity=100", "may not use label gpu"),
    ("yarn.node-labels.enabled=true|root.a.queues=x|root.a.x.capacity=100|root.a.x.accessible-node-labels.gpu.capacity=100|root.b.accessible-node-labels.gpu.capacity=100", "root.a.accessible-node-labels.gpu.capacity is not set"),

    ("root.a.disable_preemption=false", "monitor.enable is not set"),
    ("ON|root.disable_preemption=true", "every other leaf is exempt too"),
    ("ON|ordering-policy.priority-utilization.underutilized-preemption.enabled=true", "no queue outranks another"),
    ("ON|root.a.maximum-capacity=60|root.b.disable_preemption=true", "can pass its guarantee"),
    ("ON|yarn.resourcemanager.monitor.capacity.preemption.observe_only=true", "nothing is ever preempted"),
    ("ON|yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round=0", "Hadoop preempts nothing"),
    ("ON|yarn.resourcemanager.monitor.capacity.preemption.max_ignored_over_capacity=10", "write 0.1 for 10%"),
    ("ON|root.a.intra-queue-preemption.up-to-minimum-user-limit=true", "intra-queue-preemption.enabled is not set"),
    ("ON|root.a.disable_preemption=true|yarn.resourcemanager.scheduler.monitor.policies=,", "lacks the preemption policy"),
];

#[rustfmt::skip]
const MEANT: &[&str] = &[
    "yarn.resourcemanager.ha.rm-ids=rm1,rm2|yarn.resourcemanager.ha.id=rm1|yarn.resourcemanager.address.rm1=h:1|yarn.resourcemanager.hostname.rm2=h",
    "yarn.resourcemanager.cluster-id=c|yarn.resourcemanager.zk-timeout-ms=1|hadoop.zk.address=h:1|yarn.resourcemanager.fs.state-store.uri=/x",
    "yarn.nodemanager.aux-services=x|yarn.timeline-service.address=h:1|hadoop.tmp.dir=/x",
    "yarn.scheduler.share=60|root.a.capacity=${yarn.scheduler.share}",
    "root.a.capacity=100|root.queues=a|root.b.capacity=|root.a.maximum-capacity=100|root.a.user-limit-factor=1|root.a.acl_submit_applications=*|root.a.acl_administer_queue=*|application.fail-fast=false",
    "root.gone.state=STOPPED",
    "root.a.auto-queue-creation-v2.enabled=true|root.a.ana.capacity=2w|root.*.auto-queue-creation-v2.leaf-template.max-parallel-apps=1",
    "root.a.queues=priority|root.a.priority.capacity=100|root.a.priority=0|root.a.minimum-user-limit-percent=100.0",
    "root.a.maximum-capacity=90|root.a.user-limit-factor=0.5",
    "root.a.capacity=100|root.b.capacity=0|root.b.maximum-applications=10",
    "yarn.resourcemanager.scheduler.monitor.enable=false|root.a.disable_preemption=true",
    "SHUT|root.a.acl_submit_applications=ana domain users|root.b.acl_submit_applications=ops ",
    "SHUT|queue-mappings=u:bo:a|root.a.acl_submit_applications= dev",
];

fn findings(row: &str) -> Vec<Diagnostic> {
    const SHUT: &str = "yarn.acl.enable=true|yarn.admin.acl=yarn|root.acl_submit_applications= |\
                        root.acl_administer_queue= ops|";
    let row = row.replace("SHUT|", SHUT);
    let row = row.replace("ON|", "yarn.resourcemanager.scheduler.monitor.enable=true|");
    load_lines(&row.split('|').collect::<Vec<_>>()).diagnostics
}

/// Gives what is wrong, so that one run shows all rows that fail.
fn unless_one_warning(row: &str, found: &[Diagnostic], says: &str) -> Option<String> {
    let text = |d: &Diagnostic| format!("{} {}", d.message, d.help.as_deref().unwrap_or(""));
    let is_right = matches!(found, [only] if !only.is_error() && text(only).contains(says));
    (!is_right).then(|| format!("{row}: {:#?}\n", found.iter().map(text).collect::<Vec<_>>()))
}

fn each_gives_one_warning(rows: &[(&str, &str)], find: impl Fn(&str) -> Vec<Diagnostic>) {
    let wrong: String =
        rows.iter().filter_map(|(row, says)| unless_one_warning(row, &find(row), says)).collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn each_capacity_mistake_gives_one_warning_with_its_fix() {
    each_gives_one_warning(CAPACITY, findings);
}

#[test]
fn what_can_be_meant_gives_none() {
    for row in MEANT {
        assert_eq!(findings(row), [], "{row}");
    }
}

/// Keys under `yarn.scheduler.fair.`, each followed by `|`, then the allocations.
#[rustfmt::skip]
const FAIR: &[(&str, &str)] = &[
    ("preemtion=true|<defaultFairSharePreemptionTimeout>9</defaultFairSharePreemptionTimeout>", "mean yarn.scheduler.fair.preemption?"),
    ("<defaultFairSharePreemptionTimeout>9</defaultFairSharePreemptionTimeout>", "fair.preemption is not set"),
    ("preemption=true|preemption.cluster-utilization-threshold=80|<defaultFairSharePreemptionTimeout>9</defaultFairSharePreemptionTimeout>", "never passes 1"),
    ("preemption=true|<queue name='a'><minSharePreemptionTimeout>9</minSharePreemptionTimeout></queue>", "has <minResources>"),
    ("preemption=true|<queue name='a'><fairSharePreemptionTimeout>9</fairSharePreemptionTimeout></queue><queue name='b'><fairSharePreemptionThreshold>1</fairSharePreemptionThreshold></queue>", "root.b has no effect"),
    ("preemption=true|<queue name='root'><fairSharePreemptionTimeout>9</fairSharePreemptionTimeout><allowPreemptionFrom>false</allowPreemptionFrom></queue>", "nothing is ever preempted"),
    ("allow-undeclared-pools=false|<queuePlacementPolicy><rule name='user'/></queuePlacementPolicy>", "has a <queuePlacementPolicy>"),
    ("max.assign=4|assignmultiple=true|", "dynamic.max.assign is off"),
    ("<queue name='root'><aclAdministerApps> </aclAdministerApps><aclSubmitApps>*</aclSubmitApps></queue>", "yarn.acl.enable is not set"),
    ("<queue name='a' weight='2'/>", "attribute weight"),
    ("<queue name='a' type='Parent'/>", "the type of root.a"),
    ("<queue name='a'>weight=2</queue>", "loose text"),
    ("<queue name='a'><weight>2<maxRunningApps>1</maxRunningApps></weight></queue>", "close <weight>"),
    ("<queuePlacementPolicy><rule name='user' craete='false'/></queuePlacementPolicy>", "mean create?"),
    ("<queuePlacementPolicy><specified/><rule name='user'/></queuePlacementPolicy>", "is no rule"),
    ("<queue name='default' type='parent'/><queuePlacementPolicy><rule name='default'/></queuePlacementPolicy>", "root.default, a parent"),
    ("<queueMaxAppsDefault>5</queueMaxAppsDefault><queue name='a'><maxRunningApps>9</maxRunningApps></queue>", "applies to parents too"),
    ("<queue name='a'><maxChildResources>1 mb, 1 vcores</maxChildResources></queue>", "root.a is a leaf"),
    ("<queue name='a'><maxResources>1024 mb, 1 vcores</maxResources><queue name='b'><minResources>2048 mb, 1 vcores</minResources></queue></queue>", "can never be met"),
    ("<queue name='a'><maxResources>512 mb, 1 vcores</maxResources></queue>", "nothing can run in root.a"),
    ("<queue name='a'><maxAMShare>0</maxAMShare></queue>", "nothing can run in root.a"),
    ("preemption=true|<defaultFairSharePreemptionTimeout>9</defaultFairSharePreemptionTimeout><defaultFairSharePreemptionThreshold>0</defaultFairSharePreemptionThreshold>", "nothing is ever preempted"),
];

#[test]
fn each_fair_mistake_gives_one_warning_with_its_fix() {
    each_gives_one_warning(FAIR, |row| {
        let pairs = row.split('|').filter(|part| !part.starts_with('<'));
        let pairs = pairs.filter_map(|pair| pair.split_once('='));
        let site: Vec<_> =
            pairs.map(|(key, value)| (format!("yarn.scheduler.fair.{key}"), value)).collect();
        let site: Vec<_> = site.iter().map(|(key, value)| (key.as_str(), *value)).collect();
        let elements = row.rsplit('|').next().unwrap();
        load_with(&site, &format!("<allocations>{elements}</allocations>")).diagnostics
    });
}

/// A file's name, `|`, and what is in its top element from the second line on.
#[rustfmt::skip]
const MARKUP: &[(&str, &str)] = &[
    ("yarn-site.xml|<proprety><name>k</name><value>v</value></proprety>", "mean <property>?"),
    ("yarn-site.xml|<property><name>k</name><vlaue>v</vlaue></property>", "mean <value>?"),
    ("yarn-site.xml|<property><Name>k</Name><value>v</value></property>", "mean <name>?"),
    ("yarn-site.xml|<property><value>v</value></property>", "has no <name>"),
    ("yarn-site.xml|<name>k</name><value>v</value>", "in no <property>"),
    ("yarn-site.xml|<property><name>k</name><value>v</value><name>l</name><value>w</value></property>", "has not ended"),
    ("yarn-site.xml|yarn.acl.enable=true", "loose text"),
    ("yarn-site.xml|<queue name='a'><weight>2</weight></queue>", "<queue> is no element"),
    ("yarn-site.xml|<property><name>yarn.admin.acl</name><value></value></property>", "and so as everyone"),
    ("mapred-site.xml|<property><name>yarn.scheduler.maximum-allocation-mb</name><value>1</value></property>", "move it to yarn-site.xml"),
];

#[test]
fn markup_that_loses_a_setting_is_found_on_its_line_however_the_file_was_saved() {
    for (start, line_end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        each_gives_one_warning(MARKUP, |row| {
            let (name, body) = row.split_once('|').unwrap();
            let text = format!("{start}<configuration>{line_end}{body}{line_end}</configuration>");
            let found = load(dir_with(&[(name, &text)]).path(), &env()).diagnostics;
            assert!(found.iter().all(|d| d.place.as_ref().unwrap().line() == 2), "{found:?}");
            found
        });
    }
}

#[test]
fn remarks_in_a_property_are_no_findings() {
    let text = "<configuration><property><name>k</name><decription>a=<b>1</b></decription>\
                <value-attributes><type>int</type></value-attributes></property></configuration>";
    assert_eq!(load(dir_with(&[("yarn-site.xml", text)]).path(), &env()).diagnostics, []);
}

#[test]
fn an_allocation_file_that_nothing_selects_is_named() {
    let found = Review::of(dir_with(&[("fair-scheduler.xml", "<allocations/>")]).path(), &env());
    assert_eq!(unless_one_warning("", &found.diagnostics, "scheduler.class is not set"), None);
}

#[test]
fn a_misnamed_file_of_queues_is_named() {
    for name in ["capacity_scheduler.xml", "Capacity-Scheduler.xml", "capacity-scheduler.xml.txt"] {
        let found = Review::of(
            dir_with(&[name, "yarn-site.xml"].map(|name| (name, "<configuration/>"))).path(),
            &env(),
        );
        assert_eq!(unless_one_warning("", &found.diagnostics, "is not read"), None);
    }
}

#[test]
fn a_flood_of_unknown_keys_is_counted() {
    let lines: Vec<String> = (0..250).map(|n| format!("root.a.k{n}=1")).collect();
    let found = load_lines(&lines.iter().map(String::as_str).collect::<Vec<_>>()).diagnostics;
    assert_eq!(found.len(), 201);
    assert!(found.iter().any(|found| found.message == "50 more keys are ignored"));
}
