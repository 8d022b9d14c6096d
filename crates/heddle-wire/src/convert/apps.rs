//! Reports of applications, attempts and containers.

use std::time::SystemTime;

use heddle_model::*;

use super::resources::reported;
use super::states::State;
use super::*;
use crate::proto::*;

/// What Hadoop's reports hold where there is no value.
const UNAVAILABLE: &str = "N/A";
const NO_ATTEMPT: i32 = -1;
const NO_LABEL: &str = "<Not set>";
const DEFAULT_LABEL: &str = "<DEFAULT_PARTITION>";
pub const NO_EXPIRY: &str = "UNLIMITED";
const EXPIRY_FORMAT: &str = "%Y-%m-%dT%H:%M:%S%.3f%z";

impl Wire for Usage {
    type Proto = ApplicationResourceUsageReportProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        ApplicationResourceUsageReportProto {
            num_used_containers: int(self.containers),
            num_reserved_containers: int(self.reservations),
            used_resources: Some(self.allocated.to_proto(types)),
            reserved_resources: Some(self.reserved.to_proto(types)),
            needed_resources: Some((&self.allocated + &self.reserved).to_proto(types)),
            ..Default::default()
        }
    }

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<Usage, Refusal> {
        Ok(Usage {
            containers: count(proto.num_used_containers()),
            reservations: count(proto.num_reserved_containers()),
            allocated: reported(proto.used_resources, types).at_least_zero(),
            reserved: reported(proto.reserved_resources, types).at_least_zero(),
        })
    }
}

/// Both tracking URLs are the AM's own. A server with a web proxy replaces `tracking_url`.
impl Wire for AppReport {
    type Proto = ApplicationReportProto;

    fn to_proto(&self, types: &ResourceTypes) -> ApplicationReportProto {
        let (host, rpc_port, url) = master_fields(self.master.as_ref());
        let no_attempt = ApplicationAttemptIdProto {
            application_id: Some(self.id.into()),
            attempt_id: Some(NO_ATTEMPT),
        };
        let by_name = |amounts: &Resources| {
            let entry = |(index, kind): (usize, &ResourceType)| StringLongMapProto {
                key: kind.name.clone(),
                value: amounts.get(index),
            };
            types.all().iter().enumerate().map(entry).collect()
        };
        let lost = &self.preempted.resource_seconds;
        ApplicationReportProto {
            client_to_am_token: None,
            application_id: Some(self.id.into()),
            user: Some(self.user.to_string()),
            queue: Some(self.queue.to_string()),
            name: Some(self.name.clone()),
            host,
            rpc_port,
            yarn_application_state: self.state.to_field(),
            tracking_url: url.clone(),
            diagnostics: Some(self.diagnostics.clone()),
            start_time: Some(self.submitted.millis()),
            finish_time: Some(self.finished.map_or(0, Timestamp::millis)),
            final_application_status: self.final_status.to_field(),
            app_resource_usage: Some(ApplicationResourceUsageReportProto {
                memory_seconds: Some(self.resource_seconds.memory),
                vcore_seconds: Some(self.resource_seconds.vcores),
                application_resource_usage_map: by_name(&self.resource_seconds),
                preempted_memory_seconds: Some(lost.memory),
                preempted_vcore_seconds: Some(lost.vcores),
                application_preempted_resource_usage_map: by_name(lost),
                queue_usage_percentage: Some(self.queue_usage * 100.0),
                cluster_usage_percentage: Some(self.cluster_usage * 100.0),
                ..self.usage.to_proto(types)
            }),
            original_tracking_url: url,
            current_application_attempt_id: Some(self.attempt.map_or(no_attempt, Into::into)),
            progress: Some(self.progress),
            application_type: Some(self.app_type.clone()),
            am_rm_token: None,
            log_aggregation_status: self.logs.to_field(),
            rm_cluster_id: None,
            heddle_placed_by: self.placed_by.clone(),
            application_tags: self.tags.iter().cloned().collect(),
            unmanaged_application: Some(self.unmanaged),
            priority: priority(self.priority),
            app_node_label_expression: label_field(self.label.as_ref()),
            am_node_label_expression: label_field(self.master_label.as_ref())
                .filter(|_| !self.unmanaged),
            app_timeouts: vec![lifetime(self)],
            launch_time: Some(self.launched.map_or(0, Timestamp::millis)),
            submit_time: Some(self.submitted.millis()),
        }
    }

    fn from_proto(mut proto: Self::Proto, types: &ResourceTypes) -> Result<AppReport, Refusal> {
        let usage = proto.app_resource_usage.take().unwrap_or_default();
        let mut seconds = Resources::new(usage.memory_seconds(), usage.vcore_seconds());
        for entry in &usage.application_resource_usage_map {
            if let Some(index) = types.index_of(&entry.key) {
                seconds = seconds.with(index, entry.value);
            }
        }
        let attempt = proto.current_application_attempt_id;
        Ok(AppReport {
            placed_by: proto.heddle_placed_by.take(),
            id: required(proto.application_id, "an application id")?,
            name: proto.name().to_owned(),
            app_type: proto.application_type().to_owned(),
            user: proto.user().into(),
            queue: proto.queue().into(),
            priority: proto.priority.unwrap_or_default().priority(),
            label: label(proto.app_node_label_expression.as_deref()),
            master_label: label(proto.am_node_label_expression.as_deref()),
            unmanaged: proto.unmanaged_application(),
            state: State::from_field(proto.yarn_application_state, "an application's state")?,
            final_status: proto.final_application_status().into(),
            progress: proto.progress(),
            attempt: attempt
                .filter(|id| id.attempt_id() != NO_ATTEMPT)
                .map(TryInto::try_into)
                .transpose()?,
            master: master(proto.host.as_deref(), proto.rpc_port(), proto.original_tracking_url()),
            submitted: Timestamp::of_millis(proto.start_time()),
            launched: moment(proto.launch_time()),
            finished: moment(proto.finish_time()),
            expires: proto.app_timeouts.first().and_then(expiry),
            queue_usage: usage.queue_usage_percentage() / 100.0,
            cluster_usage: usage.cluster_usage_percentage() / 100.0,
            preempted: Preempted {
                resource_seconds: Resources::new(
                    usage.preempted_memory_seconds(),
                    usage.preempted_vcore_seconds(),
                )
                .at_least_zero(),
                ..Preempted::default()
            },
            master_site: None,
            logs: proto.log_aggregation_status().into(),
            usage: Usage::from_proto(usage, types)?,
            resource_seconds: seconds.at_least_zero(),
            diagnostics: proto.diagnostics.unwrap_or_default(),
            tags: proto.application_tags.into_iter().collect(),
        })
    }
}

/// The host, the RPC port and the tracking URL.
fn master_fields(
    master: Option<&MasterRegistration>,
) -> (Option<String>, Option<i32>, Option<String>) {
    let url = master.map(|master| &*master.tracking_url).filter(|url| !url.is_empty());
    (
        Some(master.map_or(UNAVAILABLE, |master| &master.host).to_owned()),
        Some(master.map_or(-1, |master| master.rpc_port)),
        Some(url.unwrap_or(UNAVAILABLE).to_owned()),
    )
}

fn master(host: Option<&str>, rpc_port: i32, url: &str) -> Option<MasterRegistration> {
    let host = host.filter(|host| *host != UNAVAILABLE)?.to_owned();
    let tracking_url = if url == UNAVAILABLE { String::new() } else { url.to_owned() };
    Some(MasterRegistration { host, rpc_port, tracking_url })
}

fn label_field(label: Option<&Label>) -> Option<String> {
    let text = match label {
        None => NO_LABEL,
        Some(label) if label.is_default() => DEFAULT_LABEL,
        Some(label) => label.as_str(),
    };
    Some(text.to_owned())
}

fn label(field: Option<&str>) -> Option<Label> {
    match field? {
        NO_LABEL => None,
        DEFAULT_LABEL => Some(Label::default()),
        name => Some(name.into()),
    }
}

fn lifetime(app: &AppReport) -> AppTimeoutsMapProto {
    let stated = app.expires.and_then(|expires| {
        let left = expires.since(SystemTime::now().into()).as_secs();
        let left = if app.state.has_ended() { 0 } else { left };
        Some((expiry_text(expires)?, long(left)))
    });
    let (text, remaining_time) = stated.unwrap_or_else(|| (NO_EXPIRY.to_owned(), Some(-1)));
    let kind = ApplicationTimeoutTypeProto::AppTimeoutLifetime.into();
    AppTimeoutsMapProto {
        application_timeout_type: Some(kind),
        application_timeout: Some(ApplicationTimeoutProto {
            application_timeout_type: kind,
            expire_time: Some(text),
            remaining_time,
        }),
    }
}

/// The end of a lifetime, as Hadoop writes it.
pub fn expiry_text(time: Timestamp) -> Option<String> {
    Some(jiff::Timestamp::from_millisecond(time.millis()).ok()?.strftime(EXPIRY_FORMAT).to_string())
}

pub fn parse_expiry(text: &str) -> Result<Timestamp, Refusal> {
    let time: jiff::Timestamp = text.trim().parse().map_err(|_| {
        RefusalKind::Other.because(format!(
            "{text:.100?} is no time; write one like 2030-12-05T22:51:00.104+0530"
        ))
    })?;
    Ok(Timestamp::of_millis(time.as_millisecond()))
}

fn expiry(lifetime: &AppTimeoutsMapProto) -> Option<Timestamp> {
    parse_expiry(lifetime.application_timeout.as_ref()?.expire_time()).ok()
}

impl From<&AttemptReport> for ApplicationAttemptReportProto {
    fn from(attempt: &AttemptReport) -> Self {
        let (host, rpc_port, url) = master_fields(attempt.master.as_ref());
        Self {
            application_attempt_id: Some(attempt.id.into()),
            host,
            rpc_port,
            tracking_url: url.clone(),
            diagnostics: Some(attempt.diagnostics.clone()),
            yarn_application_attempt_state: attempt.state.to_field(),
            am_container_id: attempt.master_container.map(Into::into),
            original_tracking_url: url,
            start_time: Some(attempt.started.millis()),
            finish_time: Some(attempt.finished.map_or(0, Timestamp::millis)),
        }
    }
}

impl TryFrom<ApplicationAttemptReportProto> for AttemptReport {
    type Error = Refusal;

    fn try_from(proto: ApplicationAttemptReportProto) -> Result<AttemptReport, Refusal> {
        Ok(AttemptReport {
            id: required(proto.application_attempt_id, "an attempt id")?,
            state: State::from_field(proto.yarn_application_attempt_state, "an attempt's state")?,
            master: master(proto.host.as_deref(), proto.rpc_port(), proto.original_tracking_url()),
            master_container: proto.am_container_id.map(TryInto::try_into).transpose()?,
            master_site: None,
            blacklist: Vec::new(),
            master_blacklist: Vec::new(),
            started: Timestamp::of_millis(proto.start_time()),
            finished: moment(proto.finish_time()),
            diagnostics: proto.diagnostics.unwrap_or_default(),
        })
    }
}

/// The message has no request id, which reads as -1. The caller adds the log URL.
impl Wire for ContainerReport {
    type Proto = ContainerReportProto;

    fn to_proto(&self, types: &ResourceTypes) -> ContainerReportProto {
        let state = match self.exit {
            Some(_) => ContainerStateProto::CComplete,
            None => ContainerStateProto::CRunning,
        };
        let site = format!("http://{}", http_address(&self.node, self.node_http_port));
        ContainerReportProto {
            container_id: Some(self.id.into()),
            resource: Some(self.size.to_proto(types)),
            node_id: Some((&self.node).into()),
            priority: priority(self.key.priority),
            creation_time: Some(self.created.millis()),
            finish_time: Some(0),
            diagnostics_info: None,
            log_url: None,
            container_exit_status: Some(self.exit.map_or(0, |exit| exit.0)),
            container_state: Some(state.into()),
            node_http_address: Some(site),
            execution_type: Some(ExecutionTypeProto::Guaranteed.into()),
        }
    }

    fn from_proto(proto: ContainerReportProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let ended = proto.container_state() == ContainerStateProto::CComplete;
        Ok(ContainerReport {
            id: required(proto.container_id, "a container's id")?,
            key: RequestKey { priority: proto.priority.unwrap_or_default().priority(), id: -1 },
            node_http_port: http_port(proto.node_http_address()),
            created: Timestamp::of_millis(proto.creation_time()),
            exit: ended.then_some(ExitStatus(proto.container_exit_status())),
            size: reported(proto.resource, types),
            node: required(proto.node_id, "a container's node")?,
        })
    }
}
