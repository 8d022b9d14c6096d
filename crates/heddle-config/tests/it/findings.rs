//! Each row is one fault, which must give exactly one diagnostic.

use heddle_config::{Cause, Severity};

use crate::{config, load_lines};

/// Lines for [`load_lines`] with `|` between them, and what the diagnostic says.
type Row = (&'static str, &'static str);

#[rustfmt::skip]
const MISTAKES: &[Row] = &[
    ("root.a.capacity=60.06", "add up to 100.06, not 100"),
    ("root.a.capacity=60%", r#"cannot be "60%""#),
    ("root.a.capacity=${share}", "define the variable"),
    ("root.a.capacity=10001w|root.b.capacity=1w", "0w to 10000w"),
    ("root.a.capacity=1w", "is a percentage, but"),
    ("root.a.capacity=[memory= 10]|root.b.capacity=0", "no space beside an amount"),
    ("root.a.capacity=[memory=1.5Gi]|root.b.capacity=0", "whole amounts"),
    ("root.a.capacity=[memory=9]|root.b.capacity=0|root.a.maximum-capacity=[memory=8]", "above the queue's maximum"),
    ("root.a.capacity=[memory=9]|root.b.capacity=0|root.a.queues=x|root.a.x.capacity=[memory=10]", "above its own"),
    ("root.a.queues=x|root.a.x.capacity=[memory=10]", "each of its children"),
    ("root.a.queues=x,y", "children of root.a add up to 0"),
    ("root.a.queues= ", "a child with no name"),
    ("root.a.capacity=0|root.b.capacity=100|root.a.queues=x|root.a.x.capacity=100", "its own is 0"),
    ("root.a.accessible-node-labels.gpu.capacity=50|yarn.node-labels.enabled=true", "for label gpu add up to 50"),
    ("root.a.accessible-node-labels.gpu=50", "not a whole key"),
    ("root.a.accessible-node-labels= |root.a.default-node-label-expression=gpu", "may not use"),
    ("root.a.queues=x|root.a.x.capacity=100|root.a.accessible-node-labels=gpu|root.a.x.accessible-node-labels=*", "the parent root.a lacks"),
    ("root.a.state= STOPPED", "no space or line break"),
    ("root.state=STOPPED|root.a.state=RUNNING", "root above it is STOPPED"),
    ("root.ordering-policy=fair", "for leaves"),
    ("root.a.ordering-policy=utilization", "fifo or fair"),
    ("user-limit-factor=two", "a plain number"),
    ("root.user-settings.ana.weight=2", "from 0 to 1"),
    ("root.a.maximum-allocation-vcores=5", "above the cluster's"),
    ("root.a.maximum-allocation=memory-mb=4Gi", "memory=4G"),
    ("root.maximum-application-lifetime=5|root.a.default-application-lifetime=6", "above the maximum lifetime"),
    ("root.a.acl_application_max_priority=[user=ana]", "max_priority=N"),
    ("workflow-priority-mappings=w:a", "WORKFLOW:QUEUE:PRIORITY"),
    ("queue-mappings=u:ana", "u:USER:QUEUE"),
    ("queue-mappings=u:ana:c", r#"no queue "c""#),
    ("queue-mappings=u:ana:a.%user", "root.a is a leaf"),
    ("root.a.queues=b|root.a.b.capacity=100|queue-mappings=u:ana:b", "could be root.a.b or root.b"),
    ("root.a.auto-create-child-queue.enabled=true|queue-mappings=u:ana:a.x.y", "no queue"),
    ("root.a.auto-create-child-queue.enabled=true|root.a.leaf-queue-template.capacity=101", "0 to 100"),
    ("mapping-rule-format=JSON", "legacy or json"),
    ("mapping-rule-format=json|mapping-rule-json={", "bad JSON"),
    ("mapping-rule-format=json|mapping-rule-json=[]", "a bare list"),
    (r#"mapping-rule-format=json|mapping-rule-json={"rules":[{"type":"group","matches":"*","policy":"user"}]}"#, "only for users"),
    ("yarn.resource-types=yarn.io/gpu", "DominantResourceCalculator"),
    ("yarn.resource-types=vcores", "built in"),
    ("yarn.scheduler.minimum-allocation-mb=9000", "above the 8192"),
    ("yarn.scheduler.maximum-allocation-mb=16G|root.a.maximum-allocation-mb=9000", "a whole number"),
    ("yarn.resourcemanager.am.max-attempts=0", "from 1 up"),
    ("yarn.nm.liveness-monitor.expiry-interval-ms=500", "shorter than"),
    ("yarn.resourcemanager.hostname=rm:8032", "with no port"),
    ("yarn.resourcemanager.address=rm:70000", "HOST:PORT"),
    ("hadoop.user.group.static.mapping.overrides=a=b=c", "USER=GROUP"),
    ("yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs=1800", "more than 1800"),
    ("hadoop.security.auth_to_local=RULE:[1:$1] rule", r#"at "rule""#),
    ("hadoop.security.auth_to_local.mechanism=heimdal", "hadoop or mit"),
    ("hadoop.security.authentication=ldap", "simple or kerberos"),
    ("hadoop.rpc.protection=authentication,secrecy", "integrity and privacy"),
    ("hadoop.security.authorization=true|security.ha.service.protocol.hosts=10.0.0.0/40", "ranges"),
    ("yarn.acl.enable=yes", "true or false"),
    ("hadoop.security.authorization=1", "true or false"),
    ("yarn.http.policy=HTTPS_ONLY", "ssl.server.keystore.location"),
];

#[rustfmt::skip]
const CANNOT_SERVE: &[Row] = &[
    ("hadoop.ssl.enabled=true", "TLS"),
    ("yarn.http.policy=HTTPS", "HTTP_ONLY or HTTPS_ONLY"),
    ("hadoop.http.authentication.type=com.example.Jwt", "web authentication"),
    ("hadoop.http.filter.initializers=com.example.Login", "com.example.Login"),
    ("hadoop.security.group.mapping=x.Ldap|yarn.acl.enable=true", "x.Ldap"),
    ("hadoop.security.group.mapping=x.Ldap|yarn.admin.acl= ops", "x.Ldap"),
    ("hadoop.security.group.mapping=x.Ldap|queue-mappings=u:%user:%primary_group|root.queues=a,b,default|root.default.maximum-applications=1", "x.Ldap"),
    ("hadoop.security.group.mapping=x.Ldap|hadoop.proxyuser.livy.groups=ops", "x.Ldap"),
    ("yarn.authorization-provider=x.Ranger", "x.Ranger"),
    ("hadoop.security.impersonation.provider.class=x.Proxies", "x.Proxies"),
    ("hadoop.security.saslproperties.resolver.class=x.Whitelist", "x.Whitelist"),
    ("hadoop.security.auth_to_local=RULE:[1:$1]s/(?<=a)b//", "look-around"),
    ("hadoop.http.header.Strict-Transport-Security=max-age=1", "would not send"),
    ("yarn.webapp.custom.webservice.class=x.Rest", "x.Rest"),
    ("yarn.resourcemanager.webapp.rest-csrf.enabled=true|yarn.resourcemanager.webapp.rest-csrf.methods-to-ignore=HEAD", "lacks GET"),
    ("yarn.scheduler.configuration.store.class=memory|yarn.scheduler.configuration.mutation.acl-policy.class=x.Policy", "x.Policy"),
    ("yarn.resourcemanager.configuration.provider-class=x.Provider", "'/yarn/conf/*'"),
    ("yarn.resourcemanager.nodes.include-path=/nowhere/included", "cannot be read"),
    ("yarn.resourcemanager.scheduler.class=org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler|yarn.scheduler.fair.allocation.file=pools.xml|root.queues=|root.a.capacity=|root.b.capacity=", "no allocation file"),
    ("yarn.resourcemanager.nodes.exclude-path=/", "cannot be read"),
    ("yarn.resourcemanager.application-master-service.processors=x.Processor", "no such processor"),
    ("yarn.resourcemanager.scheduler.class=x.Scheduler|root.a.capacity=1", "x.Scheduler"),
    ("resource-calculator=x.Calculator", "x.Calculator"),
    ("root.a.ordering-policy=x.Order", "x.Order"),
    ("yarn.scheduler.queue-placement-rules=x.Rule", "x.Rule"),
    ("net.topology.node.switch.mapping.impl=x.Racks", "x.Racks"),
    ("yarn.resourcemanager.scheduler.monitor.enable=true|yarn.resourcemanager.scheduler.monitor.policies=x.Policy", "x.Policy"),
];

#[rustfmt::skip]
const IGNORED_MISTAKES: &[Row] = &[
    ("queue-mappings-override.enable=yes", "counts as false"),
    ("root.a.maximum-capacity=200|user-limit-factor=2", "counts as 100"),
    ("root.a.maximum-capacity=[memory=10,gpu=1]", "no such resource type"),
    ("root.a.maximum-capacity=[memory=50%,vcores=50%]|user-limit-factor=2", "legacy-queue-mode.enabled"),
    ("root.a.acl_application_max_priority=[group=ops max_priority=1]", "count as users"),
    ("root.auto-queue-creation-v2.enabled=true", "no weights"),
    ("root.a.auto-queue-creation-v2.enabled=true|root.a.auto-queue-creation-v2.template.capacity=x", "ignored"),
    (r#"mapping-rule-json={"rules":[]}"#, "other format"),
    ("yarn.nodemanager.resource.memory-mb=8G", "ignored"),
    ("yarn.resourcemanager.nodes.exclude-path=/nowhere/excluded", "cannot be read"),
    ("yarn.resourcemanager.application-tag-based-placement.enable=true", "for nobody"),
    ("yarn.resourcemanager.application-tag-based-placement.enable=true|yarn.resourcemanager.application-tag-based-placement.username.whitelist=hive, livy", r#"" livy""#),
    ("yarn.resource.dynamic.nodes=n1:8041", "has no size"),
    ("hadoop.user.group.static.mapping.overrides=ana=x; bo=y", r#"" bo""#),
];

#[rustfmt::skip]
const NOT_IMPLEMENTED: &[Row] = &[
    ("yarn.resourcemanager.reservation-system.enable=true", "booked ahead"),
    ("hadoop.security.group.mapping=x.Ldap", "x.Ldap"),
    ("yarn.timeline-service.enabled=true|yarn.timeline-service.version=2.0f", "version 2"),
];

fn check(rows: &[Row], severity: Severity, cause: Cause) {
    for (lines, says) in rows {
        let found = load_lines(&lines.split('|').collect::<Vec<_>>()).diagnostics;
        let [only] = &found[..] else { panic!("{lines}: {found:#?}") };
        assert_eq!((only.severity, only.cause), (severity, cause), "{lines}");
        let text = format!("{} {}", only.message, only.help.as_deref().unwrap_or(""));
        assert!(text.contains(says), "{lines}: {text}");
    }
}

#[test]
fn what_hadoop_refuses_is_an_error() {
    check(MISTAKES, Severity::Error, Cause::Mistake);
}

#[test]
fn what_we_cannot_serve_is_an_error_that_says_so() {
    check(CANNOT_SERVE, Severity::Error, Cause::Unsupported);
}

#[test]
fn a_mistake_that_hadoop_starts_with_is_a_warning() {
    check(IGNORED_MISTAKES, Severity::Warning, Cause::Mistake);
}

#[test]
fn what_is_not_implemented_is_a_warning() {
    check(NOT_IMPLEMENTED, Severity::Warning, Cause::Unsupported);
}

#[test]
fn settings_that_ask_for_nothing_give_no_noise() {
    config(&[
        "hadoop.security.authentication=SIMPLE",
        "hadoop.security.authorization=false",
        "hadoop.http.filter.initializers=org.apache.hadoop.http.lib.StaticUserWebFilter",
        "hadoop.zk.ssl.enabled=true",
        "yarn.resourcemanager.nodemanager.minimum.version=NONE",
        "yarn.resourcemanager.proxyuser.livy.hosts=*",
        "yarn.resourcemanager.webapp.rest-csrf.enabled=true",
        "yarn.resourcemanager.webapp.xfs-filter.xframe-options=DENY",
        "yarn.scheduler.configuration.store.class=memory",
        "yarn.resourcemanager.recovery.enabled=false",
        "yarn.resourcemanager.placement-constraints.handler=disabled",
        "queue-mappings=\n  ",
        "yarn.nodemanager.log-dirs=${yarn.log.dir}/userlogs",
        "root.a.capacity=60.04",
        "root.a.maximum-capacity=-1",
        "root.a.state=RUNNING",
        "root.a.acl_submit_applications=*",
        "root.a.acl_application_max_priority=*",
        "root.a.maximum-application-lifetime=-1",
        "root.a.default-application-lifetime=-1",
        "rack-locality-additional-delay=-1",
        "resource-calculator=org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator",
        "root.user-limit-factor=1",
        "root.a.user-limit-factor=-1",
    ]);
}

#[test]
fn unrelated_errors_all_come_at_once() {
    let lines = ["root.a.capacity=5", "queue-mappings=u:ana:c", "yarn.http.policy=HTTPS_ONLY"];
    assert_eq!(load_lines(&lines).diagnostics.len(), 3);
}

#[test]
fn a_tree_that_is_too_deep_is_refused() {
    let lines: Vec<String> =
        (1..40).map(|depth| format!("root{}.queues=a", ".a".repeat(depth))).collect();
    let found = load_lines(&lines.iter().map(String::as_str).collect::<Vec<_>>()).diagnostics;
    assert!(matches!(&found[..], [only] if only.message.contains("32 levels")), "{found:?}");
}
