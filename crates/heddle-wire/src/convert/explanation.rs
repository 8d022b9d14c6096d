//! Why an application waits.

use std::path::Path;
use std::time::Duration;

use heddle_model::*;

use super::resources::reported;
use super::*;
use crate::proto::*;

impl From<&Origin> for HeddleOriginProto {
    fn from(Origin { key, place }: &Origin) -> HeddleOriginProto {
        HeddleOriginProto {
            key: Some(key.to_string()),
            file: place.as_ref().map(|place| place.file().display().to_string()),
            line: place.as_ref().map(|place| place.line()),
        }
    }
}

impl From<HeddleOriginProto> for Origin {
    fn from(proto: HeddleOriginProto) -> Origin {
        let place = |file: &String| Place::new(Path::new(file), proto.line());
        Origin { key: proto.key().into(), place: proto.file.as_ref().map(place) }
    }
}

fn length(time: Duration) -> Option<u64> {
    Some(time.as_millis() as u64)
}

fn to_optional<T: Wire>(value: &Option<T>, types: &ResourceTypes) -> Option<T::Proto> {
    value.as_ref().map(|value| value.to_proto(types))
}

fn from_optional<T: Wire>(
    proto: Option<T::Proto>,
    types: &ResourceTypes,
) -> Result<Option<T>, Refusal> {
    proto.map(|proto| T::from_proto(proto, types)).transpose()
}

impl Wire for Explanation {
    type Proto = HeddleExplanationProto;

    fn to_proto(&self, types: &ResourceTypes) -> HeddleExplanationProto {
        HeddleExplanationProto {
            app: Some(self.app.into()),
            user: Some(self.user.to_string()),
            queue: Some(self.queue.to_string()),
            state: Some(self.state.to_string()),
            is_waiting: Some(self.is_waiting),
            summary: Some(self.summary.clone()),
            waits: to_protos(&self.waits, types),
            more_requests: Some(self.more_requests),
            waited: self.waited.and_then(length),
            holds: Some(self.holds.to_proto(types)),
            master: Some(self.master.to_proto(types)),
        }
    }

    fn from_proto(proto: HeddleExplanationProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let state = AppState::ALL.iter().find(|state| state.as_str() == proto.state());
        Ok(Explanation {
            app: required(proto.app, "an application id")?,
            user: proto.user().into(),
            queue: proto.queue().into(),
            state: *present(state, "a known state")?,
            is_waiting: proto.is_waiting(),
            summary: proto.summary().to_owned(),
            more_requests: proto.more_requests(),
            waited: proto.waited.map(Duration::from_millis),
            holds: reported(proto.holds, types),
            master: reported(proto.master, types),
            waits: from_protos(proto.waits, types)?,
        })
    }
}

impl Wire for WaitReport {
    type Proto = HeddleWaitProto;

    fn to_proto(&self, types: &ResourceTypes) -> HeddleWaitProto {
        let request = self.request.as_ref().map(|request| HeddleWaitingRequestProto {
            priority: Some(request.key.priority),
            id: Some(request.key.id),
            count: Some(request.count),
            size: Some(request.size.to_proto(types)),
            label: Some(request.label.to_string()),
            is_master: Some(request.is_master),
            waited: length(request.waited),
        });
        HeddleWaitProto {
            request,
            obstacles: to_protos(&self.obstacles, types),
            preemption: to_optional(&self.preemption, types),
            outlook_kind: self.outlook.as_ref().map(|outlook| outlook.kind.to_string()),
            outlook: self.outlook.as_ref().map(|outlook| outlook.text.clone()),
        }
    }

    fn from_proto(proto: HeddleWaitProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let kind = OutlookKind::ALL.iter().find(|kind| kind.as_str() == proto.outlook_kind());
        let outlook = kind.zip(proto.outlook).map(|(&kind, text)| Outlook { kind, text });
        let request = proto.request.map(|request| WaitingRequest {
            key: RequestKey { priority: request.priority(), id: request.id() },
            count: request.count(),
            label: request.label().into(),
            is_master: request.is_master(),
            waited: Duration::from_millis(request.waited()),
            size: reported(request.size, types),
        });
        let obstacles = from_protos(proto.obstacles, types)?;
        Ok(WaitReport {
            request,
            obstacles,
            outlook,
            preemption: from_optional(proto.preemption, types)?,
        })
    }
}

impl Wire for Obstacle {
    type Proto = HeddleObstacleProto;

    fn to_proto(&self, types: &ResourceTypes) -> HeddleObstacleProto {
        HeddleObstacleProto {
            code: Some(self.code.clone()),
            text: Some(self.text.clone()),
            used: self.figures.as_ref().map(|(used, _)| used.to_proto(types)),
            limit: self.figures.as_ref().map(|(_, limit)| limit.to_proto(types)),
            setting: self.setting.as_ref().map(Into::into),
            until: self.until.map(Timestamp::millis),
            scarce: self.scarce.clone(),
            holders: to_protos(&self.holders, types),
            remedies: to_protos(&self.remedies, types),
        }
    }

    fn from_proto(proto: HeddleObstacleProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        Ok(Obstacle {
            code: proto.code.unwrap_or_default(),
            text: proto.text.unwrap_or_default(),
            figures: from_optional(proto.used, types)?.zip(from_optional(proto.limit, types)?),
            setting: proto.setting.map(Into::into),
            until: proto.until.map(Timestamp::of_millis),
            scarce: proto.scarce,
            holders: from_protos(proto.holders, types)?,
            remedies: from_protos(proto.remedies, types)?,
        })
    }
}

impl Wire for Quantity {
    type Proto = HeddleQuantityProto;

    fn to_proto(&self, types: &ResourceTypes) -> HeddleQuantityProto {
        match self {
            Quantity::Resources(amount) => {
                HeddleQuantityProto { resources: Some(amount.to_proto(types)), apps: None }
            }
            Quantity::Apps(apps) => HeddleQuantityProto { resources: None, apps: Some(*apps) },
        }
    }

    fn from_proto(proto: HeddleQuantityProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        Ok(proto
            .apps
            .map_or_else(|| Quantity::Resources(reported(proto.resources, types)), Quantity::Apps))
    }
}

impl Wire for Holder {
    type Proto = HeddleHolderProto;

    fn to_proto(&self, types: &ResourceTypes) -> HeddleHolderProto {
        let empty = HeddleHolderProto::default();
        match self {
            Holder::Queue { path, amount, share } => HeddleHolderProto {
                queue: Some(path.to_string()),
                amount: Some(amount.to_proto(types)),
                share: Some(share.to_proto(types)),
                ..empty
            },
            Holder::App { id, user, queue, holding } => HeddleHolderProto {
                app: Some((*id).into()),
                user: Some(user.to_string()),
                queue: Some(queue.to_string()),
                amount: holding.as_ref().map(|own| own.amount.to_proto(types)),
                master: holding.as_ref().map(|own| own.master.to_proto(types)),
                held: holding.as_ref().and_then(|own| length(own.held)),
                ..empty
            },
            Holder::Others { apps, amount } => {
                HeddleHolderProto { apps: Some(*apps), amount: to_optional(amount, types), ..empty }
            }
        }
    }

    fn from_proto(proto: HeddleHolderProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let (user, queue) = (proto.user().into(), proto.queue().into());
        let held = Duration::from_millis(proto.held());
        let amount = proto.amount.map(|amount| reported(Some(amount), types));
        Ok(match (proto.app, proto.apps) {
            (Some(id), _) => {
                let master = reported(proto.master, types);
                let holding = amount.map(|amount| Holding { amount, master, held });
                Holder::App { id: id.try_into()?, user, queue, holding }
            }
            (None, Some(apps)) => Holder::Others { apps, amount },
            (None, None) => Holder::Queue {
                path: queue,
                amount: amount.unwrap_or_default(),
                share: reported(proto.share, types),
            },
        })
    }
}

impl Wire for Remedy {
    type Proto = HeddleRemedyProto;

    fn to_proto(&self, types: &ResourceTypes) -> HeddleRemedyProto {
        let change = |change: &SettingChange| HeddleChangeProto {
            setting: Some((&change.setting).into()),
            value: Some(change.value.clone()),
        };
        HeddleRemedyProto {
            kind: Some(self.kind.to_string()),
            text: Some(self.text.clone()),
            changes: self.changes.iter().map(change).collect(),
            apps: into_all(&self.apps),
            nodes: self.nodes.iter().map(Into::into).collect(),
            size: to_optional(&self.size, types),
            label: self.label.as_ref().map(Label::to_string),
            priority: self.priority,
            count: self.count,
            queue: self.queue.as_ref().map(QueuePath::to_string),
            result: to_optional(&self.result, types),
        }
    }

    fn from_proto(proto: HeddleRemedyProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        // A later manager may know more kinds, and its text still says what to do.
        let kind = RemedyKind::ALL.iter().find(|kind| kind.as_str() == proto.kind());
        let change = |change: HeddleChangeProto| SettingChange {
            setting: change.setting.unwrap_or_default().into(),
            value: change.value.unwrap_or_default(),
        };
        Ok(Remedy {
            kind: kind.copied().unwrap_or(RemedyKind::Other),
            text: proto.text.unwrap_or_default(),
            changes: proto.changes.into_iter().map(change).collect(),
            apps: try_all(proto.apps)?,
            nodes: try_all(proto.nodes)?,
            size: proto.size.map(|size| reported(Some(size), types)),
            label: proto.label.map(Label::from),
            priority: proto.priority,
            count: proto.count,
            queue: proto.queue.map(QueuePath::from),
            result: from_optional(proto.result, types)?,
        })
    }
}

impl Wire for TrialResult {
    type Proto = HeddleTrialResultProto;

    fn to_proto(&self, _: &ResourceTypes) -> HeddleTrialResultProto {
        let loss = |(queue, containers): &(QueuePath, u32)| HeddleLossProto {
            queue: Some(queue.to_string()),
            containers: Some(*containers),
        };
        HeddleTrialResultProto {
            text: Some(self.text.clone()),
            app: Some(self.app.into()),
            priority: Some(self.request.priority),
            id: Some(self.request.id),
            starts_in: length(self.starts_in),
            ends_in: length(self.ends_in),
            containers: Some(self.containers),
            apps_started: self.apps_started,
            preempted: self.preempted.iter().map(loss).collect(),
        }
    }

    fn from_proto(proto: HeddleTrialResultProto, _: &ResourceTypes) -> Result<Self, Refusal> {
        Ok(TrialResult {
            text: proto.text().to_owned(),
            app: required(proto.app, "an application id")?,
            request: RequestKey { priority: proto.priority(), id: proto.id() },
            starts_in: Duration::from_millis(proto.starts_in()),
            ends_in: Duration::from_millis(proto.ends_in()),
            containers: proto.containers(),
            apps_started: proto.apps_started,
            preempted: proto
                .preempted
                .iter()
                .map(|loss| (loss.queue().into(), loss.containers()))
                .collect(),
        })
    }
}

impl Wire for QueueExplanation {
    type Proto = HeddleQueueExplanationProto;

    fn to_proto(&self, types: &ResourceTypes) -> HeddleQueueExplanationProto {
        HeddleQueueExplanationProto {
            queue: Some(self.queue.to_string()),
            summary: Some(self.summary.clone()),
            groups: to_protos(&self.groups, types),
            more_apps: Some(self.more_apps),
            fix: to_optional(&self.fix, types),
        }
    }

    fn from_proto(
        proto: HeddleQueueExplanationProto,
        types: &ResourceTypes,
    ) -> Result<Self, Refusal> {
        Ok(QueueExplanation {
            queue: proto.queue().into(),
            summary: proto.summary().to_owned(),
            more_apps: proto.more_apps(),
            groups: from_protos(proto.groups, types)?,
            fix: from_optional(proto.fix, types)?,
        })
    }
}

impl Wire for WaitGroup {
    type Proto = HeddleWaitGroupProto;

    fn to_proto(&self, types: &ResourceTypes) -> HeddleWaitGroupProto {
        HeddleWaitGroupProto {
            reason: Some(self.reason.to_proto(types)),
            preemption: to_optional(&self.preemption, types),
            is_deadlock: Some(self.is_deadlock),
            apps: into_all(&self.apps),
            queues: self.queues.iter().map(QueuePath::to_string).collect(),
            containers: Some(self.containers),
            size: Some(self.size.to_proto(types)),
            longest_wait: length(self.longest_wait),
        }
    }

    fn from_proto(proto: HeddleWaitGroupProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        Ok(WaitGroup {
            is_deadlock: proto.is_deadlock(),
            containers: proto.containers(),
            longest_wait: Duration::from_millis(proto.longest_wait()),
            reason: Obstacle::from_proto(proto.reason.unwrap_or_default(), types)?,
            preemption: from_optional(proto.preemption, types)?,
            apps: try_all(proto.apps)?,
            queues: proto.queues.into_iter().map(QueuePath::from).collect(),
            size: reported(proto.size, types),
        })
    }
}
