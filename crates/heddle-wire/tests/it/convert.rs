use std::fmt::Debug;
use std::time::Duration;

use heddle_model::*;
use heddle_wire::convert::*;
use heddle_wire::proto::*;
use heddle_wire::{AllocateWriter, ContainerClaim, MasterKey, Message, RemoteError};

use crate::*;

fn sent<P: Message + Default>(proto: P) -> P {
    P::decode(&*proto.encode_to_vec()).unwrap()
}

#[track_caller]
fn survives<T: Wire<Proto: Message + Default> + PartialEq + Debug>(value: T) {
    assert_eq!(T::from_proto(sent(value.to_proto(&types())), &types()), Ok(value));
}

#[track_caller]
fn survives_as<P, T>(value: T)
where
    P: Message + Default + for<'a> From<&'a T>,
    T: TryFrom<P, Error: Debug> + PartialEq + Debug,
{
    assert_eq!(T::try_from(sent(P::from(&value))).unwrap(), value);
}

fn size() -> Resources {
    Resources::new(2048, 2).with(2, 30)
}

fn ask() -> Ask {
    Ask::anywhere(RequestKey { priority: 0, id: 7 }, size(), 1)
}

fn finished() -> FinishedContainer {
    FinishedContainer { id: CONTAINER, exit: ExitStatus::OVER_MEMORY, diagnostics: "big".into() }
}

fn master() -> MasterRegistration {
    MasterRegistration { host: "am".into(), rpc_port: -1, tracking_url: "http://am:1".into() }
}

fn grant() -> Grant {
    let (key, label) = (ask().key, Label::default());
    Grant {
        id: CONTAINER,
        key,
        size: size(),
        node: node(),
        node_http_port: 1,
        label,
        version: 3,
        tags: tags(),
    }
}

fn tags() -> AllocationTags {
    AllocationTags::new(["hbase", "zk"]).unwrap()
}

fn scheduling_request() -> SchedulingRequest {
    let near = Cardinality {
        scope: Scope::Rack,
        namespace: Namespace::App(APP),
        tags: tags(),
        least: 1,
        most: None,
    };
    let apart = Cardinality {
        scope: Scope::Node,
        namespace: Namespace::Others,
        least: 0,
        most: Some(2),
        ..near.clone()
    };
    let key = AttributeKey::parse("nm.yarn.io/os").unwrap();
    let either = vec![
        Constraint::Attribute { key, values: ["bsd".to_owned()].into(), is_among: false },
        Constraint::Cardinality(apart),
    ];
    let constraint = Constraint::all([
        Constraint::Cardinality(near),
        Constraint::Any(either),
        Constraint::Partition("gpu".into()),
    ]);
    SchedulingRequest { key: ask().key, size: size(), count: 2, tags: tags(), constraint }
}

#[test]
fn a_malformed_scheduling_request_is_refused_with_its_cause() {
    use composite_placement_constraint_proto::CompositeType;
    type Edit = fn(&mut SchedulingRequestProto);
    fn all(request: &mut SchedulingRequestProto) -> &mut CompositePlacementConstraintProto {
        request.placement_constraint.as_mut().unwrap().composite_constraint.as_mut().unwrap()
    }
    fn part(
        request: &mut SchedulingRequestProto,
        place: usize,
    ) -> &mut SimplePlacementConstraintProto {
        all(request).child_constraints[place].simple_constraint.as_mut().unwrap()
    }
    let edits: [(Edit, &str); 8] = [
        (|r| r.resource_sizing = None, "sizing"),
        (
            |r| {
                r.execution_type
                    .as_mut()
                    .unwrap()
                    .set_execution_type(ExecutionTypeProto::Opportunistic)
            },
            "guaranteed",
        ),
        (|r| r.allocation_tags = vec!["x".repeat(256)], "255 bytes"),
        (|r| all(r).set_composite_type(CompositeType::DelayedOr), "delayedOr"),
        (|r| part(r, 0).scope = "zone".into(), "not zone"),
        (|r| part(r, 0).max_cardinality = Some(-1), "cannot be -1"),
        (
            |r| part(r, 0).target_expressions[0].target_key = Some("app-id/7".into()),
            "app-id/7 is no namespace",
        ),
        (|r| part(r, 1).target_expressions[0].target_values.push("ssd".into()), "one partition"),
    ];
    for (edit, words) in edits {
        let mut request = scheduling_request().to_proto(&types());
        edit(&mut request);
        let refusal = SchedulingRequest::from_proto(request, &types()).unwrap_err();
        assert!(refusal.kind == RefusalKind::Other && refusal.message.contains(words), "{refusal}");
    }
}

fn node_report() -> NodeReport {
    NodeReport {
        id: node(),
        http_port: 8042,
        rack: "/r".into(),
        label: "gpu".into(),
        attributes: Attributes::new([(AttributeKey::parse("os").unwrap(), "linux")]).unwrap(),
        tags: Vec::new(),
        state: NodeState::Unhealthy,
        drain_time: Some(settings::DrainTime::Unlimited),
        size: size(),
        allocated: Resources::new(1, 1),
        containers: 3,
        health_report: "disk".into(),
        last_heartbeat: Timestamp(4),
        version: String::new(),
        gauges: NodeGauges { health_checked: Timestamp(4), ..NodeGauges::default() },
    }
}

#[test]
fn amounts_are_converted_to_the_clusters_units_or_refused() {
    let read = |key: &str, value, units: Option<&str>| {
        let units = units.map(Into::into);
        let entry = ResourceInformationProto { key: key.into(), value: Some(value), units };
        let proto = ResourceProto { resource_value_map: vec![entry], ..Default::default() };
        Resources::from_proto(proto, &types()).map(|resources| resources.get(2))
    };
    assert_eq!(read("scratch", 2, Some("G")), Ok(2000));
    assert_eq!(read("scratch", 2, None), Ok(2));
    assert_eq!(read("fpga", 0, None), Ok(0));
    assert!(read("fpga", 1, None).unwrap_err().message.contains("resource-types.xml"));
    assert!(read("scratch", 2, Some("GB")).is_err());
    assert!(read("scratch", i64::MIN, None).is_err());
    let huge = Resources::new(Resources::LARGEST_AMOUNT + 1, 1).to_proto(&types());
    assert!(Resources::from_proto(huge, &types()).is_err());
    assert_eq!(ResourceTypes::from(GetAllResourceTypeInfoResponseProto::from(&types())), types());
}

#[test]
fn incomplete_or_negative_input_is_refused() {
    fn refuses_nothing_given<T: Wire<Proto: Default>>() -> bool {
        T::from_proto(Default::default(), &types()).is_err()
    }
    assert!(refuses_nothing_given::<Ask>() && refuses_nothing_given::<Submission>());
    assert!(refuses_nothing_given::<NodeRegistration>() && refuses_nothing_given::<AppReport>());
    assert!(refuses_nothing_given::<NodeHeartbeat>());
    assert!(NodeId::try_from(NodeIdProto { host: Some("a".into()), port: Some(70000) }).is_err());
    let row = ResourceRequestProto { num_containers: Some(-1), ..ask().to_proto(&types()) };
    let refusal = Ask::from_proto(row, &types()).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::InvalidResourceRequest);
}

#[test]
fn a_submission_survives_and_carries_its_acls_in_the_launch_context() {
    let managed = Master::Managed {
        asks: vec![ask(), Ask { location: "host".into(), ..ask() }],
        launch: LaunchContext(b"\x42\x03abc"[..].into()),
    };
    survives(Submission::new(APP, managed));
    survives(Submission {
        name: "job".into(),
        tags: ["a".to_owned()].into(),
        priority: Some(0),
        label: Some("gpu".into()),
        max_attempts: Some(3),
        failure_window: Some(Duration::from_millis(1500)),
        lifetime: Some(Duration::from_secs(60)),
        view_acl: Acl::Everyone,
        modify_acl: Acl::parse(" ops"),
        ..Submission::new(APP, Master::Unmanaged)
    });
}

#[test]
fn a_submission_is_normalised_as_stock_does() {
    let any = Ask { count: 5, label: Some("".into()), ..ask() };
    let host = Ask { location: "host".into(), size: Resources::new(1, 1), ..ask() };
    let launch = LaunchContext::default();
    let mut given = Submission::new(APP, Master::Managed { asks: vec![host, any], launch });
    given.tags = ["ETL".to_owned()].into();
    given.app_type = "x".repeat(30);
    let read = Submission::from_proto(given.to_proto(&types()), &types()).unwrap();
    assert_eq!((read.tags, read.app_type.len()), (["ETL".to_owned()].into(), 20));
    let Master::Managed { asks, .. } = read.master else { panic!("not managed") };
    assert_eq!(asks, [ask(), Ask { location: "host".into(), ..ask() }]);

    let mut size_alone = given.to_proto(&types());
    size_alone.am_container_resource_request.clear();
    let read = Submission::from_proto(size_alone, &types()).unwrap();
    assert!(matches!(read.master, Master::Managed { asks, .. } if asks[0].size.memory == 1));
}

#[test]
fn an_ams_calls_survive() {
    survives_as::<RegisterApplicationMasterRequestProto, _>(master());
    survives(RegisterResponse {
        queue: "root.a".into(),
        largest_container: Resources::new(i64::MAX, 4),
        schedules_vcores: true,
        view_acl: Acl::parse("ana ops"),
        modify_acl: Acl::Everyone,
        inherited: vec![grant()],
        profiles: Some(ResourceProfiles::from([("default".to_owned(), size())]).into()),
    });
    survives(AllocateRequest {
        response_id: 4,
        progress: 0.5,
        asks: vec![ask(), Ask { label: Some("".into()), relax_locality: false, ..ask() }],
        scheduling_requests: vec![scheduling_request()],
        releases: vec![CONTAINER],
        blacklist_additions: vec!["/rack".into()],
        blacklist_removals: vec!["host".into()],
        tracking_url: Some("url".into()),
        resizes: vec![Resize { id: CONTAINER, version: 1, grows: true, size: size() }],
    });
    survives(AllocateReply {
        response_id: 5,
        granted: vec![grant()],
        inherited: vec![grant()],
        resized: vec![Resized { grant: grant(), grew: false }],
        refused_resizes: Vec::new(),
        finished: vec![finished()],
        rejected: vec![RejectedRequest { request: scheduling_request(), is_by_limit: true }],
        headroom: size(),
        node_count: 2,
        updated_nodes: vec![node_report().into()],
        priority: 3,
        preemption: Some(PreemptionNotice {
            strict: true,
            containers: vec![finished().id],
            asks: vec![],
        }),
    });
    let ask = Ask::anywhere(RequestKey { priority: 2, id: 0 }, size(), 1);
    let notice =
        PreemptionNotice { strict: false, containers: vec![finished().id], asks: vec![ask] };
    survives(AllocateReply { preemption: Some(notice), ..AllocateReply::default() });
    survives_as::<FinishApplicationMasterRequestProto, _>(UnregisterRequest {
        status: FinalStatus::Failed,
        diagnostics: "why".into(),
        tracking_url: "url".into(),
    });
}

#[test]
fn a_nodes_calls_survive() {
    for label in [None, Some(Label::default()), Some("gpu".into())] {
        survives(NodeRegistration {
            id: node(),
            http_port: 8042,
            size: size(),
            version: "3.4.2".into(),
            label: label.clone(),
            running: vec![RunningContainer::of(&grant(), Timestamp(6))],
            finished: vec![finished()],
            apps: vec![APP],
            logs: vec![(APP, LogStatus::Succeeded)],
            address: None,
            physical_cores: Some(8),
        });
        survives(NodeHeartbeat {
            grown: vec![(CONTAINER, size())],
            id: node(),
            response_id: 9,
            running: vec![CONTAINER],
            finished: vec![finished()],
            healthy: false,
            health_report: "disk".into(),
            label,
            gauges: NodeGauges { health_checked: Timestamp(8), ..NodeGauges::default() },
            logs: Vec::new(),
        });
    }
    let orders = HeartbeatResponse {
        response_id: 10,
        next_heartbeat: Duration::from_secs(1),
        kill: vec![CONTAINER],
        forget: vec![CONTAINER, CONTAINER],
        clean_up: vec![APP],
        signals: vec![(CONTAINER, Signal::DumpThreads)],
        ..HeartbeatResponse::default()
    };
    survives_as::<NodeHeartbeatResponseProto, _>(HeartbeatReply::Continue(orders));
    survives_as::<NodeHeartbeatResponseProto, _>(HeartbeatReply::Resync("a".into()));
    survives_as::<NodeHeartbeatResponseProto, _>(HeartbeatReply::Shutdown("b".into()));
}

#[test]
fn reports_survive() {
    let report = AppReport {
        placed_by: None,
        id: APP,
        name: "job".into(),
        app_type: "SPARK".into(),
        tags: ["a".to_owned()].into(),
        user: "alice".into(),
        queue: "root.a".into(),
        priority: 1,
        label: None,
        master_label: Some(Label::default()),
        unmanaged: false,
        state: AppState::Running,
        final_status: FinalStatus::Undefined,
        diagnostics: String::new(),
        progress: 0.1,
        attempt: Some(ATTEMPT),
        master: Some(master()),
        submitted: Timestamp(1),
        launched: Some(Timestamp(2)),
        finished: None,
        expires: Some(Timestamp(1700000000123)),
        usage: Usage {
            containers: 1,
            allocated: size(),
            reservations: 2,
            reserved: size().times(2),
        },
        resource_seconds: size().times(9),
        queue_usage: 0.5,
        cluster_usage: 0.25,
        preempted: Preempted::default(),
        master_site: None,
        logs: LogStatus::Running,
    };
    // Java reads an absent status as null, on which Spark fails.
    assert_eq!(sent(report.to_proto(&types())).final_application_status, Some(0));
    survives(AppReport { attempt: None, master: None, expires: None, ..report.clone() });
    let site = ContainerSite { id: CONTAINER, node: node(), http_port: 8042 };
    let attempt = AttemptRecord {
        id: ATTEMPT,
        state: AttemptState::Failed,
        diagnostics: "why".into(),
        master: None,
        master_site: Some(site.clone()),
        started: Timestamp(1),
        finished: Some(Timestamp(2)),
    };
    let preempted = Preempted {
        tasks: 1,
        masters: 2,
        resources: size(),
        resource_seconds: size().times(1 << 32),
    };
    let placed_by = Some("u:%user:a".to_owned());
    survives(UsageRecord { at: Moment(7), milliseconds: size().times(1 << 32), allocated: size() });
    let drain = Some(Drain { since: Timestamp(3), time: settings::DrainTime::of_seconds(9) });
    survives(NodeRecord { drain, size: Some(size()), overcommit_ends: Some(Timestamp(4)) });
    let (info, status) = report.clone().into_parts();
    let record = AppRecord {
        info: AppInfo { resource_seconds: size().times(5), preempted, placed_by, ..info }.into(),
        end: Some(AppStatus { state: AppState::Failed, master_site: Some(site), ..status }.into()),
        view_acl: Acl::parse(" ops"),
        modify_acl: Acl::nobody(),
        attempts: vec![attempt],
        failures: vec![Timestamp(2)],
        master_blacklist: vec!["n1".into()],
        logs: vec![(node(), LogStatus::RunningWithFailure)],
        is_from_backup: true,
    };
    survives(AppRecord { end: None, ..record.clone() });
    survives(record);
    survives(report);
    survives(node_report());
    survives_as::<ApplicationAttemptReportProto, _>(AttemptReport {
        id: ATTEMPT,
        state: AttemptState::Finishing,
        diagnostics: "why".into(),
        master: Some(master()),
        master_container: Some(CONTAINER),
        master_site: None,
        blacklist: Vec::new(),
        master_blacklist: Vec::new(),
        started: Timestamp(1),
        finished: Some(Timestamp(2)),
    });
    survives(ContainerReport {
        id: CONTAINER,
        key: RequestKey { priority: 2, id: -1 },
        size: size(),
        node: node(),
        node_http_port: 8042,
        created: Timestamp(3),
        exit: Some(ExitStatus::SUCCESS),
    });
    survives_as::<NodeLabelProto, _>(LabelInfo { label: "gpu".into(), exclusive: false });
    let counts = NodeCounts {
        running: 1,
        unhealthy: 2,
        lost: 3,
        shutdown: 4,
        decommissioning: 5,
        decommissioned: 6,
    };
    assert_eq!(NodeCounts::from(sent(YarnClusterMetricsProto::from(counts))), counts);
}

#[test]
fn queues_are_described_to_the_depth_asked() {
    let queue = |path: &str, children| QueueReport {
        path: path.into(),
        state: QueueState::Draining,
        accessible_labels: None,
        default_label: None,
        largest_container: size(),
        is_leaf: false,
        preemptable: true,
        preempts_within: false,
        weight: None,
        active_users: 0,
        counts: QueueCounts {
            apps: AppCounts { running: 1, pending: 2, ..Default::default() },
            ..Default::default()
        },
        max_parallel_apps: None,
        fair: None,
        running_apps: 2,
        waiting_apps: 1,
        partitions: vec![
            QueuePartitionReport {
                capacity: 0.7,
                guarantee: size(),
                pending: Resources::new(5, 6),
                ..Default::default()
            },
            QueuePartitionReport {
                label: "gpu".into(),
                usage: Usage { containers: 3, allocated: size(), ..Default::default() },
                pending_containers: 4,
                ..Default::default()
            },
        ],
        children,
    };
    let root = queue("root", vec![queue("root.a", vec![queue("root.a.b", vec![])])]);
    let read = |depth| QueueInfo::from_proto(sent(queue_info(&root, depth, &types())), &types());
    assert_eq!([0, 1, usize::MAX].map(|depth| read(depth).unwrap().flatten().len()), [1, 2, 3]);
    let child = &read(1).unwrap().children[0];
    assert_eq!((child.path.as_str(), child.capacity, child.waiting_apps), ("root.a", 0.7, 2));
    assert_eq!((&child.pending, &child.partitions[0].guarantee), (&Resources::new(5, 6), &size()));
    assert_eq!(child.accessible_labels, None);
    let used = PartitionUse { containers: 3, allocated: size(), pending_containers: 4 };
    assert_eq!(child.labelled, [("gpu".into(), used)].into());
}

#[test]
fn a_refusal_is_an_exception_and_loses_a_stack_trace_on_the_way_back() {
    let refusal = RefusalKind::MasterNotRegistered.because("register first");
    let mut error = RemoteError::from(refusal.clone());
    assert!(error.class.ends_with("yarn.exceptions.ApplicationMasterNotRegisteredException"));
    error.message += "\n\tat org.example.Main.main(Main.java:1)\n";
    assert_eq!(Refusal::from(error), refusal);
    assert_eq!(RemoteError::new("java.lang.Error", "").kind(), RefusalKind::Other);
}

#[test]
fn an_allocate_reply_is_written_as_its_message_is_built() {
    let (key, user) = (MasterKey::generate(-3), UserName::from("alice"));
    let claim = |grant: &Grant| ContainerClaim {
        id: grant.id,
        key: grant.key,
        size: grant.size.clone(),
        node: grant.node.clone(),
        label: grant.label.clone(),
        user: user.clone(),
        // Long enough for a length of three bytes.
        log_context: Some(LogContext([7; 20_000].into())),
        version: grant.version,
        tags: grant.tags.clone(),
        is_master: false,
        created: Timestamp(5),
        expires: Timestamp(9),
        manager_id: 77,
    };
    let reply = AllocateReply {
        response_id: 4,
        granted: vec![grant(), Grant { key: RequestKey { priority: -1, id: -1 }, ..grant() }],
        finished: vec![finished()],
        updated_nodes: vec![node_report().into()],
        ..AllocateReply::default()
    };
    let (mut writer, mut built) = (AllocateWriter::new(&reply), reply.to_proto(&types()));
    for (grant, container) in reply.granted.iter().zip(&mut built.allocated_containers) {
        writer.grant(grant, &claim(grant), &key, &types());
        container.container_token = Some(key.container_token(&claim(grant), &types()));
    }
    writer.updated_node(&node_update(&node_report(), &types()).encode_to_vec());
    writer.nm_token(ATTEMPT, &node(), &user, &key);
    let token = Some(key.nm_token(ATTEMPT, &node(), &user));
    built.nm_tokens.push(NmTokenProto { node_id: Some((&node()).into()), token });

    let written = writer.finish(&without_lists(&reply, &types()));
    assert_eq!(AllocateResponseProto::decode(&*written), Ok(built));
}
