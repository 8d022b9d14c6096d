//! The names of the keys that Hadoop 3.4 or Heddle reads. A `*` stands for a name of the user's.

use std::sync::LazyLock;

use heddle_model::settings::{CAPACITY_PREFIX, FAIR_PREFIX, MONITOR_PREFIX};

pub(super) const MANAGER: &str = "yarn.resourcemanager.";
pub(super) const SCHEDULER: &str = "yarn.scheduler.";

const OF_MANAGER: &str = "hostname bind-host address admin.address scheduler.address \
    resource-tracker.address webapp.address webapp.https.address keytab principal principal.pattern \
    scheduler.class scheduler.monitor.enable scheduler.monitor.policies \
    scheduler.autocorrect.container.allocation \
    monitor.capacity.queue-management.monitoring-interval \
    client.thread-count admin.client.thread-count scheduler.client.thread-count \
    resource-tracker.client.thread-count amlauncher.thread-count \
    am.max-attempts am.global.max-attempts am-scheduling.node-blacklisting-enabled \
    am-scheduling.node-blacklisting-disable-threshold application.max-tags \
    application.max-tag.length application-https.policy application-master-service.processors \
    application-timeouts.monitor.interval-ms auto-update.containers max-completed-applications \
    max-log-aggregation-diagnostics-in-memory rm.container-allocation.expiry-interval-ms \
    container.liveness-monitor.interval-ms am-rm-tokens.master-key-rolling-interval-secs \
    nm-tokens.master-key-rolling-interval-secs container-tokens.master-key-rolling-interval-secs \
    system-credentials.valid-time-remaining proxy-user-privileges.enabled \
    nodes.include-path nodes.exclude-path enable-node-untracked-without-include-path \
    nodemanager.minimum.version nodemanager-connect-retries \
    nodemanager-graceful-decommission-timeout-secs decommissioning-nodes-watcher.poll-interval-secs \
    node-ip-cache.expiry-interval-secs resource-tracker.nm.ip-hostname-check \
    nodemanagers.heartbeat-interval-ms nodemanagers.heartbeat-interval-min-ms \
    nodemanagers.heartbeat-interval-max-ms nodemanagers.heartbeat-interval-scaling-enable \
    nodemanagers.heartbeat-interval-speedup-factor nodemanagers.heartbeat-interval-slowdown-factor \
    cluster-id epoch epoch.range fail-fast ha.enabled ha.rm-ids ha.automatic-failover.enabled \
    recovery.enabled store.class zk-address work-preserving-recovery.enabled \
    work-preserving-recovery.scheduling-wait-ms connect.max-wait.ms connect.retry-interval.ms \
    configuration.provider-class configuration.file-system-based-store";

/// Hadoop 2 had these and distributions still write them. Their loss changes nothing.
const RETIRED: &str = "amliveliness-monitor.interval-ms nm.liveness-monitor.interval-ms \
    application-tokens.master-key-rolling-interval-secs";

/// The manager's other keys, of Hadoop and of its distributions.
const MORE_OF_MANAGER: &str = "activities-manager.cleanup-interval-ms \
    activities-manager.app-activities.max-queue-length activities-manager.app-activities.ttl-ms \
    activities-manager.scheduler-activities.ttl-ms application-tag-based-placement.enable \
    application-tag-based-placement.force-lowercase application-tag-based-placement.username.whitelist \
    delayed.delegation-token.removal-interval-ms delegation-token-renewer.thread-count \
    delegation-token-renewer.thread-retry-interval delegation-token-renewer.thread-retry-max-attempts \
    delegation-token-renewer.thread-timeout delegation-token.always-cancel \
    delegation-token.max-conf-size-bytes delegation.key.update-interval delegation.token.max-lifetime \
    delegation.token.remove-scan-interval delegation.token.renew-interval \
    fs.state-store.num-retries fs.state-store.retry-interval-ms fs.state-store.retry-policy-spec \
    fs.state-store.uri ha.id ha.automatic-failover.embedded ha.automatic-failover.zk-base-path \
    ha.curator-leader-elector.enabled ha.failover-controller.active-standby-elector.zk.retries \
    history-writer.multi-threaded-dispatcher.pool-size invariant-checker.file \
    invariant-checker.monitor-interval invariant-checker.throw-on-violation \
    leveldb-state-store.compaction-interval-secs leveldb-state-store.path metrics.runtime.buckets \
    nm-container-queuing.load-comparator nm-container-queuing.max-queue-length \
    nm-container-queuing.max-queue-wait-time-ms nm-container-queuing.min-queue-length \
    nm-container-queuing.min-queue-wait-time-ms nm-container-queuing.queue-limit-stdev \
    nm-container-queuing.sorting-nodes-interval-ms node-labels.am.allow-non-exclusive-allocation \
    node-labels.am.default-node-label-expression node-labels.provider \
    node-labels.provider.fetch-interval-ms node-labels.provider.update-newly-registered-nodes-interval-ms \
    node-removal-untracked.node-selective-states-to-remove node-removal-untracked.timeout-ms \
    nodestore-rootdir.num-retries nodestore-rootdir.retry-interval-ms \
    opportunistic-container-allocation.enabled opportunistic-container-allocation.nodes-used \
    opportunistic.max.container-allocation.per.am.heartbeat placement-constraints.algorithm.class \
    placement-constraints.algorithm.iterator placement-constraints.algorithm.pool-size \
    placement-constraints.handler placement-constraints.retry-attempts \
    placement-constraints.scheduler.pool-size principal.pattern proxy.connection.timeout \
    proxy.timeout.enabled proxyuser.*.groups proxyuser.*.hosts proxyuser.*.users \
    reservation-system.class reservation-system.enable reservation-system.favor-early-allocation \
    reservation-system.max-periodicity reservation-system.plan.follower \
    reservation-system.planfollower.time-step reservation-system.smoothness-factor \
    resource-profiles.enabled resource-profiles.source-file state-store.max-completed-applications \
    submission-preprocessor.enabled submission-preprocessor.file-path \
    submission-preprocessor.file-refresh-interval-ms system-metrics-publisher.dispatcher.pool-size \
    system-metrics-publisher.timeline-server-v1.batch-size \
    system-metrics-publisher.timeline-server-v1.enable-batch \
    system-metrics-publisher.timeline-server-v1.interval-seconds webapp.cross-origin.enabled \
    webapp.delegation-token-auth-filter.enabled webapp.methods-allowed \
    webapp.rest-csrf.browser-useragents-regex webapp.rest-csrf.custom-header webapp.rest-csrf.enabled \
    webapp.rest-csrf.methods-to-ignore webapp.spnego-keytab-file webapp.spnego-principal \
    webapp.ui-actions.enabled webapp.use-yarn-filter webapp.xfs-filter.xframe-options \
    zk-acl zk-appid-node.split-index zk-auth zk-client-ssl.enabled \
    zk-delegation-token-node.split-index zk-max-znode-size.bytes zk-num-retries zk-retry-interval-ms \
    zk-state-store.parent-path zk-state-store.root-node.acl zk-state-store.root-node.acl.* \
    zk-timeout-ms";

const OF_MONITOR: &str = "observe_only monitoring_interval max_wait_before_kill \
    total_preemption_per_round natural_termination_factor max_ignored_over_capacity \
    conservative-drf select_based_on_reserved_containers \
    additional_res_balance_based_on_reserved_containers \
    preemption-to-balance-queue-after-satisfied.enabled \
    preemption-to-balance-queue-after-satisfied.max-wait-before-kill \
    intra-queue-preemption.enabled intra-queue-preemption.minimum-threshold \
    intra-queue-preemption.max-allowable-limit intra-queue-preemption.preemption-order-policy \
    intra-queue-preemption.conservative-drf";

const OF_ANY_SCHEDULER: &str = "minimum-allocation-mb minimum-allocation-vcores \
    maximum-allocation-mb maximum-allocation-vcores increment-allocation-mb \
    increment-allocation-vcores reservation-threshold.increment-multiple include-port-in-node-name \
    queue-placement-rules queue-placement-rules.app-name skip.node.multiplier \
    app-placement-allocator.class configuration.store.class configuration.*";

const OF_FAIR: &str = "allocation.file user-as-default-queue allow-undeclared-pools preemption \
    preemption.cluster-utilization-threshold am.preemption am.preemption.* waitTimeBeforeKill \
    waitTimeBeforeNextStarvationCheck sizebasedweight assignmultiple max.assign dynamic.max.assign \
    locality.threshold.node locality.threshold.rack locality-delay-node-ms locality-delay-rack-ms \
    continuous-scheduling-enabled continuous-scheduling-sleep-ms update-interval-ms \
    reservable-nodes migration.mode no-terminal-rule.check";

const OF_CAPACITY: &str = "resource-calculator legacy-queue-mode.enabled maximum-applications \
    global-queue-max-application maximum-am-resource-percent user-limit-factor \
    minimum-user-limit-percent max-parallel-apps user.max-parallel-apps user.*.max-parallel-apps \
    queue-mappings queue-mappings-override.enable mapping-rule-format mapping-rule-json \
    mapping-rule-json-file workflow-priority-mappings workflow-priority-mappings-override.enable \
    node-locality-delay rack-locality-additional-delay rack-locality-full-reset \
    per-node-heartbeat.multiple-assignments-enabled per-node-heartbeat.maximum-container-assignments \
    per-node-heartbeat.maximum-offswitch-assignments schedule-asynchronously.enable \
    schedule-asynchronously.maximum-threads schedule-asynchronously.maximum-pending-backlogs \
    schedule-asynchronously.scheduling-interval-ms reservations-continue-look-all-nodes \
    skip-allocate-on-nodes-with-reserved-containers multi-node-placement-enabled \
    multi-node-sorting.policy multi-node-sorting.policy.* lazy-preemption-enabled \
    ordering-policy.priority-utilization.underutilized-preemption.* user-metrics.enable \
    application.fail-fast queue.auto.refresh.monitoring-interval \
    auto-queue-creation-v2.queue-expiration-time auto-queue-creation-v2.maximum-queue-depth";

/// Keys among those of other components, so that only a near miss of one can be told.
const ELSEWHERE: &str = "yarn.acl.enable yarn.admin.acl yarn.cluster.max-application-priority \
    yarn.node-labels.enabled yarn.node-labels.configuration-type yarn.resource-types \
    yarn.am.liveness-monitor.expiry-interval-ms yarn.nm.liveness-monitor.expiry-interval-ms \
    yarn.log-aggregation-enable yarn.http.policy yarn.nodemanager.resource.memory-mb \
    yarn.nodemanager.resource.cpu-vcores hadoop.security.authentication \
    hadoop.security.authorization hadoop.security.group.mapping \
    hadoop.user.group.static.mapping.overrides net.topology.script.file.name \
    net.topology.table.file.name net.topology.node.switch.mapping.impl \
    hadoop.prometheus.endpoint.enabled hadoop.security.sensitive-config-keys \
    hadoop.http.cross-origin.enabled hadoop.http.cross-origin.allowed-origins \
    hadoop.http.cross-origin.allowed-methods hadoop.http.cross-origin.allowed-headers \
    hadoop.http.cross-origin.max-age \
    hadoop.rpc.protection yarn.nodemanager.principal \
    hadoop.security.auth_to_local hadoop.security.auth_to_local.mechanism \
    yarn.client.nodemanager-connect.max-wait-ms yarn.client.nodemanager-connect.retry-interval-ms \
    heddle.hosts-file heddle.node-labels.start-empty heddle.zk-state-path heddle.zk-jaas-file heddle.token-servers \
    heddle.scheduler.node-order heddle.console.configurator.acl heddle.web.anonymous-reads \
    heddle.web.apps-port heddle.web.apps-url \
    heddle.history.enabled heddle.history.max-age heddle.history.max-size \
    heddle.console.trusted-proxy.hosts heddle.console.trusted-proxy.header";

const OF_QUEUE: &str = "queues capacity maximum-capacity allow-zero-capacity-sum state priority \
    acl_submit_applications acl_administer_queue acl_application_max_priority \
    user-limit-factor minimum-user-limit-percent user-settings.*.weight \
    maximum-applications max-parallel-apps maximum-am-resource-percent \
    maximum-allocation maximum-allocation-mb maximum-allocation-vcores \
    maximum-application-lifetime default-application-lifetime default-application-priority \
    ordering-policy ordering-policy.fair.enable-size-based-weight multi-node-sorting.policy \
    accessible-node-labels default-node-label-expression accessible-node-labels.*.capacity \
    accessible-node-labels.*.maximum-capacity accessible-node-labels.*.maximum-am-resource-percent \
    disable_preemption intra-queue-preemption.disable_preemption \
    intra-queue-preemption.up-to-minimum-user-limit \
    auto-create-child-queue.enabled auto-create-child-queue.max-queues \
    auto-create-child-queue.management-policy \
    auto-create-child-queue.fail-on-exceeding-parent-capacity \
    auto-queue-creation-v2.enabled auto-queue-creation-v2.max-queues \
    auto-queue-creation-v2.maximum-queue-depth auto-queue-creation-v2.queue-auto-removal.enable \
    reservable reservation-agent reservation-enforcement-window reservation-move-on-expiry \
    reservation-planner reservation-policy reservation-window show-reservations-as-queues \
    average-capacity instantaneous-max-capacity acl_submit_reservations acl_list_reservations \
    acl_administer_reservations";

/// Any key of a queue may follow one of these.
pub(super) const TEMPLATES: [&str; 4] = [
    "leaf-queue-template.",
    "auto-queue-creation-v2.template.",
    "auto-queue-creation-v2.leaf-template.",
    "auto-queue-creation-v2.parent-template.",
];

/// Whole keys, other than those of a queue.
pub(super) static SITE: LazyLock<Vec<String>> = LazyLock::new(|| {
    let groups = [
        (MANAGER, OF_MANAGER),
        (MANAGER, MORE_OF_MANAGER),
        (MONITOR_PREFIX, OF_MONITOR),
        (SCHEDULER, OF_ANY_SCHEDULER),
        (FAIR_PREFIX, OF_FAIR),
        (CAPACITY_PREFIX, OF_CAPACITY),
        ("", ELSEWHERE),
    ];
    let keys = |(prefix, names): (&'static str, &'static str)| {
        names.split_whitespace().map(move |name| format!("{prefix}{name}"))
    };
    groups.into_iter().flat_map(keys).collect()
});

/// What follows a queue's path.
pub(super) static QUEUE: LazyLock<Vec<&str>> =
    LazyLock::new(|| OF_QUEUE.split_whitespace().collect());

fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

pub(super) fn is_site_key(key: &str) -> bool {
    // With a standby, each manager has its own address under its id.
    let is_address =
        |stem: &&str| ["address", "hostname", "host"].iter().any(|e| stem.ends_with(e));
    let stem = key.rsplit_once('.').map(|(stem, _)| stem).filter(is_address);
    let is_retired = |name: &str| RETIRED.split_whitespace().any(|retired| retired == name);
    SITE.iter().any(|known| fits(known, key) || stem == Some(known))
        || key.strip_prefix(MANAGER).is_some_and(is_retired)
}

pub(super) fn is_queue_setting(name: &str) -> bool {
    let in_template = TEMPLATES.iter().find_map(|template| name.strip_prefix(template));
    QUEUE.iter().any(|known| fits(known, in_template.unwrap_or(name)))
}

#[cfg(test)]
mod tests;
