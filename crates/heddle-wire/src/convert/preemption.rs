//! The warning that an AM gets, and the record that operators read.

use heddle_model::*;

use super::resources::reported;
use super::*;
use crate::proto::*;

impl Wire for PreemptionNotice {
    type Proto = PreemptionMessageProto;

    fn to_proto(&self, types: &ResourceTypes) -> PreemptionMessageProto {
        let marked =
            self.containers.iter().map(|&id| PreemptionContainerProto { id: Some(id.into()) });
        let container = marked.collect();
        if self.strict {
            let strict_contract = Some(StrictPreemptionContractProto { container });
            return PreemptionMessageProto { strict_contract, contract: None };
        }
        let asks = self
            .asks
            .iter()
            .map(|ask| PreemptionResourceRequestProto { resource: Some(ask.to_proto(types)) });
        let contract = Some(PreemptionContractProto { resource: asks.collect(), container });
        PreemptionMessageProto { strict_contract: None, contract }
    }

    fn from_proto(proto: PreemptionMessageProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let (strict, negotiable) =
            (proto.strict_contract.unwrap_or_default(), proto.contract.unwrap_or_default());
        let is_strict = !strict.container.is_empty();
        let marked = strict.container.into_iter().chain(negotiable.container);
        Ok(PreemptionNotice {
            strict: is_strict,
            containers: marked
                .map(|marked| required(marked.id, "a container's id"))
                .collect::<Result<_, _>>()?,
            asks: from_protos(
                negotiable.resource.into_iter().filter_map(|ask| ask.resource).collect(),
                types,
            )?,
        })
    }
}

impl Wire for PreemptionReport {
    type Proto = HeddlePreemptionProto;

    fn to_proto(&self, types: &ResourceTypes) -> HeddlePreemptionProto {
        HeddlePreemptionProto {
            time: Some(self.time.millis()),
            outcome: Some(self.outcome.to_string()),
            container: Some(self.container.into()),
            user: Some(self.user.to_string()),
            queue: Some(self.queue.to_string()),
            node: Some((&self.node).into()),
            size: Some(self.size.to_proto(types)),
            is_master: Some(self.is_master),
            work_lost: Some(self.work_lost),
            beneficiary: Some(self.beneficiary.into()),
            beneficiary_queue: Some(self.beneficiary_queue.to_string()),
            beneficiary_user: Some(self.beneficiary_user.to_string()),
            reason: Some(self.reason.clone()),
            setting: Some(self.setting.clone()),
        }
    }

    fn from_proto(proto: HeddlePreemptionProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let outcome =
            PreemptionOutcome::ALL.iter().find(|outcome| outcome.as_str() == proto.outcome());
        Ok(PreemptionReport {
            time: Timestamp::of_millis(proto.time()),
            outcome: *present(outcome, "a known outcome")?,
            container: required(proto.container, "a container's id")?,
            user: proto.user().into(),
            queue: proto.queue().into(),
            is_master: proto.is_master(),
            work_lost: proto.work_lost(),
            beneficiary: required(proto.beneficiary, "a beneficiary")?,
            beneficiary_queue: proto.beneficiary_queue().into(),
            beneficiary_user: proto.beneficiary_user().into(),
            reason: proto.reason().to_owned(),
            setting: proto.setting().to_owned(),
            node: required(proto.node, "a node")?,
            size: reported(proto.size, types),
        })
    }
}
