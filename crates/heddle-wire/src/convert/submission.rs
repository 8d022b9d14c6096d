//! An application as it is submitted.

use std::time::Duration;

use heddle_model::*;
use prost::encoding::{DecodeContext, decode_key, skip_field};
use prost::{DecodeError, Message};

use super::{Wire, from_protos, int, long, priority, required, to_protos};
use crate::proto::ApplicationAccessTypeProto::{AppaccessModifyApp, AppaccessViewApp};
use crate::proto::*;
use crate::{Credentials, launch};

/// Hadoop cuts an application's type to this many characters.
pub(super) const LONGEST_TYPE: usize = 20;

/// The highest number of a field in Heddle's declaration of a submission.
const LAST_KNOWN_FIELD: u32 = 18;

/// The fields of a message whose numbers `is_kept` takes, as they were encoded.
pub(super) fn only_fields(
    mut message: &[u8],
    is_kept: impl Fn(u32) -> bool,
) -> Result<Vec<u8>, DecodeError> {
    let mut kept = Vec::new();
    while !message.is_empty() {
        let start = message;
        let (number, kind) = decode_key(&mut message)?;
        skip_field(kind, number, &mut message, DecodeContext::default())?;
        if is_kept(number) {
            kept.extend(&start[..start.len() - message.len()]);
        }
    }
    Ok(kept)
}

/// A submission's bytes, with the fields that it came with and that Heddle does not know.
pub fn encode_submission(submission: &Submission, types: &ResourceTypes) -> Vec<u8> {
    let mut bytes = submission.to_proto(types).encode_to_vec();
    bytes.extend(&*submission.unknown_fields);
    bytes
}

pub fn decode_submission(bytes: &[u8], types: &ResourceTypes) -> Result<Submission, Refusal> {
    let known = Submission::from_proto(Message::decode(bytes).map_err(malformed)?, types)?;
    let unknown = only_fields(bytes, |number| number > LAST_KNOWN_FIELD).map_err(malformed)?;
    Ok(Submission { unknown_fields: unknown.into(), ..known })
}

pub(super) fn malformed(cause: DecodeError) -> Refusal {
    RefusalKind::Other.because(format!("the message is malformed: {cause}"))
}

impl Wire for Submission {
    type Proto = ApplicationSubmissionContextProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        let (asks, context): (&[Ask], &[u8]) = match &self.master {
            Master::Unmanaged => (&[], self.unmanaged_tokens.as_ref().map_or(&[], |own| &own.0)),
            Master::Managed { asks, launch } => (asks, &launch.0),
        };
        let lifetime = self.lifetime.map(|lifetime| ApplicationTimeoutMapProto {
            application_timeout_type: Some(ApplicationTimeoutTypeProto::AppTimeoutLifetime.into()),
            timeout: long(lifetime.as_millis().div_ceil(1000)),
        });
        ApplicationSubmissionContextProto {
            application_id: Some(self.id.into()),
            application_name: Some(self.name.clone()),
            queue: Some(self.queue.clone()),
            priority: self.priority.and_then(priority),
            am_container_spec: Some(with_acls(context, self)),
            cancel_tokens_when_complete: (!self.cancels_tokens).then_some(false),
            unmanaged_am: Some(self.master == Master::Unmanaged),
            max_app_attempts: self.max_attempts.and_then(int),
            resource: asks.first().map(|ask| ask.size.to_proto(types)),
            application_type: Some(self.app_type.clone()),
            keep_containers_across_application_attempts: Some(self.keeps_containers),
            log_aggregation_context: self.log_context.as_ref().map(|context| context.0.to_vec()),
            reservation_id: None,
            application_tags: self.tags.iter().cloned().collect(),
            attempt_failures_validity_interval: self
                .failure_window
                .and_then(|window| long(window.as_millis())),
            node_label_expression: self.label.as_ref().map(Label::to_string),
            am_container_resource_request: to_protos(asks, types),
            application_timeouts: lifetime.into_iter().collect(),
        }
    }

    fn from_proto(mut proto: Self::Proto, types: &ResourceTypes) -> Result<Submission, Refusal> {
        let id = required(proto.application_id, "an application id")?;
        if proto.reservation_id.is_some() {
            let message = "Heddle does not implement reservations; submit without one";
            return Err(RefusalKind::Other.because(message));
        }
        let encoded = proto.am_container_spec.take();
        let context = launch::decode(encoded.as_deref().unwrap_or_default())?;
        let master = if proto.unmanaged_am() {
            Master::Unmanaged
        } else {
            // Refused now, while the submitter is there to be told.
            Credentials::decode(context.tokens())
                .map_err(|error| RefusalKind::Other.because(error.to_string()))?;
            let launch = LaunchContext(super::present(encoded, "the AM's launch context")?.into());
            Master::Managed { asks: master_asks(&mut proto, types)?, launch }
        };
        let positive = |number: i64| u64::try_from(number).ok().filter(|number| *number > 0);
        let lifetime =
            proto.application_timeouts.last().and_then(|entry| positive(entry.timeout()));
        let unmanaged_tokens = tokens_of(&context).filter(|_| master == Master::Unmanaged);
        Ok(Submission {
            id,
            name: proto.application_name().to_owned(),
            app_type: proto.application_type().chars().take(LONGEST_TYPE).collect(),
            tags: proto.application_tags.iter().cloned().collect(),
            queue: proto.queue().to_owned(),
            tagged_user: None,
            priority: proto.priority.map(|priority| priority.priority()),
            label: proto.node_label_expression.as_deref().map(|label| label.trim().into()),
            master,
            unmanaged_tokens,
            cancels_tokens: proto.cancel_tokens_when_complete(),
            max_attempts: u32::try_from(proto.max_app_attempts()).ok().filter(|limit| *limit > 0),
            failure_window: positive(proto.attempt_failures_validity_interval())
                .map(Duration::from_millis),
            lifetime: lifetime.map(Duration::from_secs),
            keeps_containers: proto.keep_containers_across_application_attempts(),
            log_context: proto
                .log_aggregation_context
                .as_deref()
                .map(|bytes| LogContext(bytes.into())),
            view_acl: acl(&context.application_ac_ls, AppaccessViewApp),
            modify_acl: acl(&context.application_ac_ls, AppaccessModifyApp),
            unknown_fields: Default::default(),
        })
    }
}

/// A launch context that has nothing but the tokens of this one, if it has any.
fn tokens_of(context: &ContainerLaunchContextProto) -> Option<LaunchContext> {
    let (tokens, tokens_conf) = (Some(context.tokens.clone()?), context.tokens_conf.clone());
    let only = ContainerLaunchContextProto { tokens, tokens_conf, ..Default::default() };
    Some(LaunchContext(launch::append(&[], &only).into()))
}

/// The rows for the AM's container, the `*` row first. Whatever the client wrote, each is for one
/// container of that row's size, at priority 0.
fn master_asks(
    proto: &mut ApplicationSubmissionContextProto,
    types: &ResourceTypes,
) -> Result<Vec<Ask>, Refusal> {
    let refuse = |message: &str| RefusalKind::InvalidResourceRequest.because(message);
    let mut rows = std::mem::take(&mut proto.am_container_resource_request);
    if rows.is_empty() {
        let size = proto.resource.take().ok_or_else(|| refuse("the AM's size is not given"))?;
        let (resource_name, capability) = (Some("*".to_owned()), Some(size));
        rows.push(ResourceRequestProto { resource_name, capability, ..Default::default() });
    }
    let is_any = |row: &ResourceRequestProto| row.resource_name() == "*";
    if rows.iter().filter(|row| is_any(row)).count() != 1 {
        return Err(refuse("the AM's request needs exactly one row for the location *"));
    }
    rows.sort_by_key(|row| !is_any(row));
    for (index, row) in rows.iter_mut().enumerate() {
        (row.priority, row.num_containers) = (priority(0), Some(1));
        if index > 0 {
            row.capability = Some(ResourceProto::default());
        }
    }
    let mut asks: Vec<Ask> = from_protos(rows, types)?;
    let size = asks[0].size.clone();
    asks.iter_mut().for_each(|ask| ask.size = size.clone());
    // Unlike any other request, an AM's takes the application's label when its own is empty.
    asks[0].label.take_if(|label| label.is_default());
    Ok(asks)
}

pub(super) fn acl(entries: &[ApplicationAclMapProto], access: ApplicationAccessTypeProto) -> Acl {
    let entry = entries.iter().rfind(|entry| entry.access_type == Some(access.into()));
    entry.map_or_else(Acl::nobody, |entry| Acl::parse(entry.acl()))
}

pub(super) fn acl_entry(access: ApplicationAccessTypeProto, acl: &Acl) -> ApplicationAclMapProto {
    ApplicationAclMapProto { access_type: Some(access.into()), acl: Some(acl.to_string()) }
}

/// An application's ACLs travel inside its AM's launch context.
fn with_acls(encoded: &[u8], submission: &Submission) -> Vec<u8> {
    let context = launch::decode(encoded).unwrap_or_default();
    let wanted =
        [(AppaccessViewApp, &submission.view_acl), (AppaccessModifyApp, &submission.modify_acl)];
    let missing = wanted
        .into_iter()
        .filter(|(access, wanted)| acl(&context.application_ac_ls, *access) != **wanted);
    let entries = missing.map(|(access, acl)| acl_entry(access, acl));
    let additions =
        ContainerLaunchContextProto { application_ac_ls: entries.collect(), ..Default::default() };
    launch::append(encoded, &additions)
}
