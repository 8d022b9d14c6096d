//! The manager's records as they are stored.

use std::time::Duration;

use heddle_model::settings::DrainTime;
use heddle_model::*;

use super::resources::reported;
use super::{Wire, in_range};
use crate::proto::*;

/// Unlike a `ResourceProto`, this has 64 bits for every resource.
pub(super) fn by_name(amounts: &Resources, types: &ResourceTypes) -> Vec<StringLongMapProto> {
    let entry =
        |(kind, value): (&ResourceType, i64)| StringLongMapProto { key: kind.name.clone(), value };
    types.all().iter().zip(amounts.amounts()).map(entry).collect()
}

pub(super) fn from_names(entries: &[StringLongMapProto], types: &ResourceTypes) -> Resources {
    Resources::from_fn(types.all().len(), |index| {
        let entry = entries.iter().find(|entry| entry.key == types.all()[index].name);
        entry.map_or(0, |entry| entry.value.max(0))
    })
}

fn attempt(proto: HeddleAttemptRecordProto) -> Result<AttemptRecord, Refusal> {
    let http_port = in_range(proto.http_port(), "a node's HTTP port")?;
    let (report, node) =
        (AttemptReport::try_from(proto.report)?, proto.node.map(TryInto::try_into).transpose()?);
    let master_site =
        report.master_container.zip(node).map(|(id, node)| ContainerSite { id, node, http_port });
    let AttemptReport { id, state, diagnostics, master, started, finished, .. } = report;
    Ok(AttemptRecord { id, state, diagnostics, master, master_site, started, finished })
}

impl Wire for AppRecord {
    type Proto = HeddleAppRecordProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        let attempt = |record: &AttemptRecord| HeddleAttemptRecordProto {
            report: (&AttemptReport::from(record.clone())).into(),
            node: record.master_site.as_ref().map(|site| (&site.node).into()),
            http_port: record.master_site.as_ref().map(|site| site.http_port.into()),
        };
        let log = |(node, status): &(NodeId, LogStatus)| HeddleLogRecordProto {
            node: node.into(),
            status: LogAggregationStatusProto::from(*status).into(),
        };
        // The stored message embeds Hadoop's message for a report.
        let status = self.end.as_deref().cloned().unwrap_or_default();
        let report = AppInfo::clone(&self.info).into_report(status);
        let lost = &self.info.preempted;
        HeddleAppRecordProto {
            report: report.to_proto(types),
            view_acl: self.view_acl.to_string(),
            modify_acl: self.modify_acl.to_string(),
            attempts: self.attempts.iter().map(attempt).collect(),
            failures: self.failures.iter().map(|time| time.0).collect(),
            preempted_tasks: lost.tasks,
            preempted_masters: lost.masters,
            preempted: lost.resources.to_proto(types),
            master_blacklist: self.master_blacklist.iter().map(Host::to_string).collect(),
            logs: self.logs.iter().map(log).collect(),
            is_from_backup: self.is_from_backup.then_some(true),
        }
    }

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<AppRecord, Refusal> {
        let attempts = proto.attempts.into_iter().map(attempt).collect::<Result<Vec<_>, _>>()?;
        // A client's view of a report has the seconds of memory and vcores alone.
        let usage = proto.report.app_resource_usage.clone().unwrap_or_default();
        let mut report = AppReport::from_proto(proto.report, types)?;
        report.resource_seconds = from_names(&usage.application_resource_usage_map, types);
        report.preempted.resource_seconds =
            from_names(&usage.application_preempted_resource_usage_map, types);
        let logs = proto.logs.into_iter().map(|log| {
            let status = log.status().into();
            Ok((log.node.try_into()?, status))
        });
        let lost = &mut report.preempted;
        (lost.tasks, lost.masters) = (proto.preempted_tasks, proto.preempted_masters);
        lost.resources = reported(Some(proto.preempted), types);
        report.master_site = attempts.last().and_then(|last| last.master_site.clone());
        let (info, status) = report.into_parts();
        Ok(AppRecord {
            info: info.into(),
            end: status.state.has_ended().then(|| Box::new(status)),
            view_acl: Acl::parse(&proto.view_acl),
            modify_acl: Acl::parse(&proto.modify_acl),
            attempts,
            failures: proto.failures.into_iter().map(Timestamp).collect(),
            master_blacklist: proto.master_blacklist.into_iter().map(Host::from).collect(),
            logs: logs.collect::<Result<_, Refusal>>()?,
            is_from_backup: proto.is_from_backup.unwrap_or(false),
        })
    }
}

impl Wire for UsageRecord {
    type Proto = HeddleUsageRecordProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        HeddleUsageRecordProto {
            at: self.at.0,
            milliseconds: by_name(&self.milliseconds, types),
            allocated: by_name(&self.allocated, types),
        }
    }

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<UsageRecord, Refusal> {
        Ok(UsageRecord {
            at: Moment(proto.at),
            milliseconds: from_names(&proto.milliseconds, types),
            allocated: from_names(&proto.allocated, types),
        })
    }
}

impl Wire for NodeRecord {
    type Proto = HeddleNodeRecordProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        HeddleNodeRecordProto {
            drain_since: self.drain.map(|drain| drain.since.0),
            drain_milliseconds: self.drain.and_then(|drain| match drain.time {
                DrainTime::Limited(time) => time.as_millis().try_into().ok(),
                DrainTime::Unlimited => None,
            }),
            size: self.size.as_ref().map(|size| size.to_proto(types)),
            overcommit_ends: self.overcommit_ends.map(|ends| ends.0),
        }
    }

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<NodeRecord, Refusal> {
        let limit = proto.drain_milliseconds.map(Duration::from_millis);
        let time = limit.map_or(DrainTime::Unlimited, DrainTime::Limited);
        Ok(NodeRecord {
            drain: proto.drain_since.map(|since| Drain { since: Timestamp(since), time }),
            size: proto.size.map(|size| reported(Some(size), types)),
            overcommit_ends: proto.overcommit_ends.map(Timestamp),
        })
    }
}
