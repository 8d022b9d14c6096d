//! Applications and delegation keys as Hadoop's manager stores them.

use heddle_model::*;
use prost::Message;

use super::records::{by_name, from_names};
use super::submission::{LONGEST_TYPE, acl, acl_entry, malformed, only_fields};
use super::{Wire, long, present, priority, required};
use crate::proto::ApplicationAccessTypeProto::{AppaccessModifyApp, AppaccessViewApp};
use crate::proto::RmAppAttemptStateProto::{RmattemptFailed, RmattemptFinished, RmattemptKilled};
use crate::proto::RmAppStateProto::{RmappFailed, RmappFinished, RmappKilled};
use crate::proto::*;
use crate::writable::{Malformed, Reader, put_items, put_number};
use crate::{Credentials, launch};

/// The name of the client-to-AM key among an attempt's secrets.
const CLIENT_KEY: &str = "YARN_CLIENT_TOKEN_MASTER_KEY";
const QUEUE_FIELD: u32 = 3;
const PRIORITY_FIELD: u32 = 4;

/// An application's record, and those of its attempts, oldest first.
#[derive(Clone, Debug, Default)]
pub struct HadoopApp {
    pub app: ApplicationStateDataProto,
    pub attempts: Vec<ApplicationAttemptStateDataProto>,
}

fn date(millis: Option<i64>) -> Option<Timestamp> {
    millis.and_then(|millis| millis.try_into().ok()).filter(|millis| *millis > 0).map(Timestamp)
}

fn attempt_record(stored: &ApplicationAttemptStateDataProto) -> Result<AttemptRecord, Refusal> {
    let site = |container: &ContainerProto| {
        let port =
            container.node_http_address().rsplit_once(':').and_then(|(_, port)| port.parse().ok());
        Ok::<_, Refusal>(ContainerSite {
            id: required(container.id, "the AM's container id")?,
            node: required(container.node_id.clone(), "the AM's node")?,
            http_port: port.unwrap_or_default(),
        })
    };
    let state = match stored.app_attempt_state.map(RmAppAttemptStateProto::try_from) {
        Some(Ok(RmattemptFinished)) => AttemptState::Finished,
        Some(Ok(RmattemptKilled)) => AttemptState::Killed,
        Some(_) => AttemptState::Failed,
        None => AttemptState::Launched,
    };
    let started = date(stored.start_time).unwrap_or_default();
    let tracking_url =
        stored.final_tracking_url.clone().filter(|url| !url.is_empty() && url != "N/A");
    let master = tracking_url.filter(|_| state == AttemptState::Finished);
    Ok(AttemptRecord {
        id: required(stored.attempt_id, "an attempt id")?,
        state,
        diagnostics: stored.diagnostics.clone().unwrap_or_default(),
        master: master.map(|tracking_url| MasterRegistration {
            host: "N/A".to_owned(),
            rpc_port: -1,
            tracking_url,
        }),
        master_site: stored.master_container.as_ref().map(site).transpose()?,
        started,
        finished: stored.app_attempt_state.map(|_| date(stored.finish_time).unwrap_or(started)),
    })
}

/// Resource-seconds over all attempts. Older records have only the fields for memory and vcores.
fn seconds<'a>(
    each: impl Iterator<Item = (&'a [StringLongMapProto], i64, i64)>,
    types: &ResourceTypes,
) -> Resources {
    each.map(|(all, memory, vcores)| {
        from_names(all, types).max_each(&Resources::new(memory, vcores))
    })
    .sum()
}

impl HadoopApp {
    pub fn decode(stored: &HeddleForeignAppProto) -> Result<HadoopApp, Refusal> {
        let attempts = stored.attempts.iter().map(|bytes| Message::decode(&**bytes));
        Ok(HadoopApp {
            app: Message::decode(stored.app()).map_err(malformed)?,
            attempts: attempts.collect::<Result<_, _>>().map_err(malformed)?,
        })
    }

    /// The application as Hadoop's manager would recover it. If its last attempt has ended and it
    /// has not, it ends too, or gets a new attempt.
    pub fn to_record(&self, types: &ResourceTypes) -> Result<AppRecord, Refusal> {
        let HadoopApp { app, attempts: stored } = self;
        let submission =
            ApplicationSubmissionContextProto::decode(app.application_submission_context());
        let submission = submission.map_err(malformed)?;
        let context = launch::decode(submission.am_container_spec())?;
        let mut attempts = stored.iter().map(attempt_record).collect::<Result<Vec<_>, _>>()?;
        let mut failures = Vec::new();
        for (place, attempt) in attempts.iter_mut().enumerate() {
            // An attempt that has a successor has failed, whether that was stored or not.
            if attempt.finished.is_none() && place + 1 < stored.len() {
                (attempt.state, attempt.finished) = (AttemptState::Failed, Some(attempt.started));
            }
            let is_to_blame = !ExitStatus(stored[place].am_container_exit_status()).is_blameless();
            failures.extend(
                attempt.finished.filter(|_| attempt.state == AttemptState::Failed && is_to_blame),
            );
        }
        let (info, end) =
            (self.info(&submission, types)?, self.end(&attempts, submission.unmanaged_am()));
        match (attempts.last_mut(), &end) {
            (Some(last), Some(end)) if last.finished.is_none() => {
                let is_killed = end.state == AppState::Killed;
                last.state = if is_killed { AttemptState::Killed } else { AttemptState::Failed };
                last.finished = end.finished;
            }
            (last, None) if last.as_ref().is_none_or(|last| last.finished.is_some()) => {
                let (number, started) =
                    last.map_or((0, None), |last| (last.id.number, last.finished));
                attempts.push(AttemptRecord {
                    id: AttemptId { app: info.id, number: number.saturating_add(1) },
                    state: AttemptState::Scheduled,
                    diagnostics: String::new(),
                    master: None,
                    master_site: None,
                    started: started.unwrap_or(info.submitted),
                    finished: None,
                });
            }
            _ => {}
        }
        Ok(AppRecord {
            info: info.into(),
            end: end.map(Box::new),
            view_acl: acl(&context.application_ac_ls, AppaccessViewApp),
            modify_acl: acl(&context.application_ac_ls, AppaccessModifyApp),
            attempts,
            failures,
            master_blacklist: Vec::new(),
            logs: Vec::new(),
            is_from_backup: false,
        })
    }

    fn info(
        &self,
        submission: &ApplicationSubmissionContextProto,
        types: &ResourceTypes,
    ) -> Result<AppInfo, Refusal> {
        let HadoopApp { app, attempts } = self;
        let used = attempts.iter().map(|own| {
            (&*own.application_resource_usage_map, own.memory_seconds(), own.vcore_seconds())
        });
        let lost = attempts.iter().map(|own| {
            (
                &*own.preempted_resource_usage_map,
                own.preempted_memory_seconds(),
                own.preempted_vcore_seconds(),
            )
        });
        Ok(AppInfo {
            id: required(submission.application_id, "an application id")?,
            name: submission.application_name().to_owned(),
            app_type: submission.application_type().chars().take(LONGEST_TYPE).collect(),
            tags: submission.application_tags.iter().map(|tag| tag.to_lowercase()).collect(),
            user: present(app.user.as_deref(), "a user")?.into(),
            queue: submission.queue().into(),
            placed_by: None,
            priority: submission.priority.map_or(0, |priority| priority.priority()),
            label: submission.node_label_expression.as_deref().map(|label| label.trim().into()),
            master_label: None,
            unmanaged: submission.unmanaged_am(),
            submitted: date(app.start_time).or(date(app.submit_time)).unwrap_or_default(),
            // An attempt is stored once its AM may have started.
            launched: date(app.launch_time).or(attempts.iter().find_map(|first| {
                date(first.start_time)
                    .filter(|_| first.master_container.is_some() || submission.unmanaged_am())
            })),
            expires: app.application_timeouts.last().and_then(|lifetime| date(lifetime.timeout)),
            resource_seconds: seconds(used, types),
            preempted: Preempted { resource_seconds: seconds(lost, types), ..Default::default() },
        })
    }

    fn end(&self, attempts: &[AttemptRecord], is_unmanaged: bool) -> Option<AppStatus> {
        let last = attempts.last();
        let state = match (
            self.app.application_state.map(RmAppStateProto::try_from),
            last.map(|last| last.state),
        ) {
            (Some(Ok(RmappFinished)), _) | (None, Some(AttemptState::Finished)) => {
                AppState::Finished
            }
            (Some(Ok(RmappKilled)), _) | (None, Some(AttemptState::Killed)) => AppState::Killed,
            (Some(_), _) => AppState::Failed,
            (None, Some(AttemptState::Failed)) if is_unmanaged => AppState::Failed,
            (None, _) => return None,
        };
        let stated = self.attempts.last().filter(|last| last.final_application_status.is_some());
        let usual =
            if state == AppState::Killed { FinalStatus::Killed } else { FinalStatus::Failed };
        let diagnostics =
            self.app.diagnostics.clone().filter(|_| self.app.application_state.is_some());
        Some(AppStatus {
            state,
            final_status: stated.map_or(usual, |last| last.final_application_status().into()),
            diagnostics: diagnostics
                .or(last.map(|last| last.diagnostics.clone()))
                .unwrap_or_default(),
            progress: 1.0,
            attempt: last.map(|last| last.id),
            master: last.and_then(|last| last.master.clone()),
            master_site: last.and_then(|last| last.master_site.clone()),
            finished: date(self.app.finish_time).or(last.and_then(|last| last.finished)),
            ..AppStatus::default()
        })
    }

    /// Whether its submission is still needed.
    pub fn is_live(&self) -> bool {
        self.app.application_state.is_none()
    }

    /// The client-to-AM key of the last attempt, if that goes on.
    pub fn client_key(&self) -> Option<HeddleClientKeyProto> {
        let last = self.attempts.last().filter(|last| last.app_attempt_state.is_none())?;
        let secret =
            Credentials::decode(last.app_attempt_tokens()).ok()?.secrets.remove(CLIENT_KEY)?;
        let key = MasterKeyProto { key_id: Some(0), bytes: Some(secret) };
        Some(HeddleClientKeyProto { attempt: last.attempt_id?, key })
    }

    /// An attempt's secrets, which must be there even if it has none.
    pub fn secrets(client_key: Option<Vec<u8>>) -> Vec<u8> {
        let secrets = client_key.map(|key| (CLIENT_KEY.to_owned(), key)).into_iter().collect();
        Credentials { secrets, ..Default::default() }.encode()
    }

    /// Makes this say what `record` does, and keeps what only Hadoop knows. The submission must be
    /// in place, unless the application has ended. A new attempt gets `new_secrets`.
    pub fn update(
        &mut self,
        record: &AppRecord,
        types: &ResourceTypes,
        new_secrets: impl Fn() -> Vec<u8>,
    ) -> Result<(), Refusal> {
        let (info, end, app) = (&record.info, record.end.as_deref(), &mut self.app);
        let submitted =
            ApplicationSubmissionContextProto::decode(app.application_submission_context());
        let submitted = submitted.map_err(malformed)?;
        let whole =
            submitted.am_container_resource_request.iter().find(|ask| ask.resource_name() == "*");
        let size = whole.and_then(|ask| ask.capability.clone()).or(submitted.resource);
        // Hadoop refuses to recover even an ended application whose AM has no size.
        let size = size.unwrap_or_else(|| Resources::new(1024, 1).to_proto(types));
        let mut submission = match end {
            Some(_) => outline(record, size.clone()).encode_to_vec(),
            None => {
                let is_kept = |number| ![QUEUE_FIELD, PRIORITY_FIELD].contains(&number);
                only_fields(app.application_submission_context(), is_kept).map_err(malformed)?
            }
        };
        let (queue, priority) = (Some(info.queue.as_str().to_owned()), priority(info.priority));
        submission.extend(
            ApplicationSubmissionContextProto { queue, priority, ..Default::default() }
                .encode_to_vec(),
        );
        let lifetime = info.expires.map(|expires| ApplicationTimeoutMapProto {
            application_timeout_type: Some(ApplicationTimeoutTypeProto::AppTimeoutLifetime.into()),
            timeout: long(expires.0),
        });
        *app = ApplicationStateDataProto {
            submit_time: app.submit_time.or(long(info.submitted.0)),
            application_submission_context: Some(submission),
            user: Some(info.user.to_string()),
            start_time: long(info.submitted.0),
            application_state: end.map(|end| match end.state {
                AppState::Finished => RmappFinished.into(),
                AppState::Killed => RmappKilled.into(),
                _ => RmappFailed.into(),
            }),
            diagnostics: Some(end.map(|end| end.diagnostics.clone()).unwrap_or_default()),
            finish_time: end.and_then(|end| long(end.finished?.0)),
            application_timeouts: lifetime.into_iter().collect(),
            launch_time: info.launched.and_then(|launched| long(launched.0)),
            ..std::mem::take(app)
        };
        self.update_attempts(record, &size, types, new_secrets);
        Ok(())
    }

    fn update_attempts(
        &mut self,
        record: &AppRecord,
        size: &ResourceProto,
        types: &ResourceTypes,
        new_secrets: impl Fn() -> Vec<u8>,
    ) {
        // Hadoop takes a stored attempt that has not ended to have an AM, and would wait for that.
        let has_begun = |attempt: &&AttemptRecord| {
            attempt.master_site.is_some() || attempt.finished.is_some() || record.info.unmanaged
        };
        let (earlier, mut to_blame) = (std::mem::take(&mut self.attempts), record.failures.len());
        for attempt in record.attempts.iter().rev().filter(has_begun) {
            let id = Some(attempt.id.into());
            let secrets = earlier
                .iter()
                .find(|old| old.attempt_id == id)
                .and_then(|old| old.app_attempt_tokens.clone());
            let container = |site: &ContainerSite| ContainerProto {
                id: Some(site.id.into()),
                node_id: Some((&site.node).into()),
                node_http_address: Some(format!("{}:{}", site.node.host, site.http_port)),
                resource: Some(size.clone()),
                priority: priority(0),
                ..Default::default()
            };
            // Heddle keeps only how many failures count. Hadoop goes by each one's exit status.
            let exit = (attempt.state == AttemptState::Failed).then(|| {
                let counts = to_blame > 0 || record.has_ended();
                to_blame = to_blame.saturating_sub(1);
                if counts { 1 } else { ExitStatus::ABORTED.0 }
            });
            let unregistered =
                record.end.as_ref().filter(|_| attempt.state == AttemptState::Finished);
            self.attempts.push(ApplicationAttemptStateDataProto {
                attempt_id: id,
                master_container: attempt.master_site.as_ref().map(container),
                app_attempt_tokens: Some(secrets.unwrap_or_else(&new_secrets)),
                app_attempt_state: attempt.finished.map(|_| match attempt.state {
                    AttemptState::Finished => RmattemptFinished.into(),
                    AttemptState::Killed => RmattemptKilled.into(),
                    _ => RmattemptFailed.into(),
                }),
                final_tracking_url: unregistered
                    .and_then(|end| Some(end.master.as_ref()?.tracking_url.clone())),
                diagnostics: Some(attempt.diagnostics.clone()),
                start_time: long(attempt.started.0),
                final_application_status: unregistered
                    .map(|end| FinalApplicationStatusProto::from(end.final_status).into()),
                am_container_exit_status: exit,
                finish_time: attempt.finished.and_then(|finished| long(finished.0)),
                ..Default::default()
            });
        }
        // Hadoop adds up its attempts' usage, and Heddle keeps only the sum.
        if let Some(last) = self.attempts.first_mut() {
            let (used, lost) =
                (&record.info.resource_seconds, &record.info.preempted.resource_seconds);
            (last.memory_seconds, last.vcore_seconds) = (Some(used.memory), Some(used.vcores));
            (last.preempted_memory_seconds, last.preempted_vcore_seconds) =
                (Some(lost.memory), Some(lost.vcores));
            last.application_resource_usage_map = by_name(used, types);
            last.preempted_resource_usage_map = by_name(lost, types);
        }
        self.attempts.reverse();
    }
}

/// What is kept of the submission of an application that has ended.
fn outline(record: &AppRecord, size: ResourceProto) -> ApplicationSubmissionContextProto {
    let acls = [(AppaccessViewApp, &record.view_acl), (AppaccessModifyApp, &record.modify_acl)];
    let application_ac_ls = acls.map(|(access, acl)| acl_entry(access, acl)).into();
    let (info, context) =
        (&record.info, ContainerLaunchContextProto { application_ac_ls, ..Default::default() });
    ApplicationSubmissionContextProto {
        application_id: Some(info.id.into()),
        application_name: Some(info.name.clone()),
        am_container_spec: Some(context.encode_to_vec()),
        unmanaged_am: Some(info.unmanaged),
        resource: Some(size),
        application_type: Some(info.app_type.clone()),
        application_tags: info.tags.iter().cloned().collect(),
        node_label_expression: info.label.as_ref().map(Label::to_string),
        ..Default::default()
    }
}

pub fn delegation_key_to_hadoop(stored: &HeddleDelegationKeyProto) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_number(&mut bytes, stored.key.key_id().unsigned_abs() as usize);
    put_number(&mut bytes, stored.expiry as usize);
    put_items(&mut bytes, &[stored.key.bytes()]);
    bytes
}

pub fn delegation_key_from_hadoop(bytes: &[u8]) -> Result<HeddleDelegationKeyProto, Malformed> {
    let mut reader = Reader(bytes);
    let (id, expiry) = (reader.int()?, reader.long()?.max(0).unsigned_abs());
    Ok(HeddleDelegationKeyProto {
        key: MasterKeyProto { key_id: Some(id), bytes: Some(reader.item()?) },
        expiry,
    })
}
