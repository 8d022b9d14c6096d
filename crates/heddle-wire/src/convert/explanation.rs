//! Why an application waits.

use std::path::Path;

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
        });
        let obstacles = to_protos(&self.obstacles, types);
        HeddleWaitProto { request, obstacles, preemption: to_optional(&self.preemption, types) }
    }

    fn from_proto(proto: HeddleWaitProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let request = proto.request.map(|request| WaitingRequest {
            key: RequestKey { priority: request.priority(), id: request.id() },
            count: request.count(),
            label: request.label().into(),
            is_master: request.is_master(),
            size: reported(request.size, types),
        });
        let obstacles = from_protos(proto.obstacles, types)?;
        Ok(WaitReport { request, obstacles, preemption: from_optional(proto.preemption, types)? })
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
            until: self.until.map(millis),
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
            until: proto.until.map(timestamp),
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
            Holder::App { id, user, queue, amount } => HeddleHolderProto {
                app: Some((*id).into()),
                user: Some(user.to_string()),
                queue: Some(queue.to_string()),
                amount: to_optional(amount, types),
                ..empty
            },
            Holder::Others { apps, amount } => {
                HeddleHolderProto { apps: Some(*apps), amount: to_optional(amount, types), ..empty }
            }
        }
    }

    fn from_proto(proto: HeddleHolderProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let (user, queue) = (proto.user().into(), proto.queue().into());
        let amount = proto.amount.map(|amount| reported(Some(amount), types));
        Ok(match (proto.app, proto.apps) {
            (Some(id), _) => Holder::App { id: id.try_into()?, user, queue, amount },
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
        })
    }
}
