//! An application as it is stored.

use heddle_model::{
    Acl, AppRecord, AppReport, AttemptReport, ContainerSite, Refusal, ResourceTypes, Timestamp,
};

use super::resources::reported;
use super::{Wire, in_range};
use crate::proto::{HeddleAppRecordProto, HeddleAttemptRecordProto};

fn attempt(proto: HeddleAttemptRecordProto) -> Result<AttemptReport, Refusal> {
    let http_port = in_range(proto.http_port(), "a node's HTTP port")?;
    let (report, node) =
        (AttemptReport::try_from(proto.report)?, proto.node.map(TryInto::try_into).transpose()?);
    let site =
        report.master_container.zip(node).map(|(id, node)| ContainerSite { id, node, http_port });
    Ok(AttemptReport { master_site: site, ..report })
}

impl Wire for AppRecord {
    type Proto = HeddleAppRecordProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        let attempt = |report: &AttemptReport| HeddleAttemptRecordProto {
            report: report.into(),
            node: report.master_site.as_ref().map(|site| (&site.node).into()),
            http_port: report.master_site.as_ref().map(|site| site.http_port.into()),
        };
        let lost = &self.report.preempted;
        HeddleAppRecordProto {
            report: self.report.to_proto(types),
            view_acl: self.view_acl.to_string(),
            modify_acl: self.modify_acl.to_string(),
            attempts: self.attempts.iter().map(attempt).collect(),
            failures: self.failures.iter().map(|time| time.0).collect(),
            preempted_tasks: lost.tasks,
            preempted_masters: lost.masters,
            preempted: lost.resources.to_proto(types),
        }
    }

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<AppRecord, Refusal> {
        let attempts = proto.attempts.into_iter().map(attempt).collect::<Result<Vec<_>, _>>()?;
        let mut report = AppReport::from_proto(proto.report, types)?;
        let lost = &mut report.preempted;
        (lost.tasks, lost.masters) = (proto.preempted_tasks, proto.preempted_masters);
        lost.resources = reported(Some(proto.preempted), types);
        report.master_site = attempts
            .last()
            .filter(|_| report.state.has_ended())
            .and_then(|last| last.master_site.clone());
        Ok(AppRecord {
            report: report.into(),
            view_acl: Acl::parse(&proto.view_acl),
            modify_acl: Acl::parse(&proto.modify_acl),
            attempts,
            failures: proto.failures.into_iter().map(Timestamp).collect(),
        })
    }
}
