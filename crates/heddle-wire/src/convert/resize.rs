//! Changes to the size of a running container.

use heddle_model::*;

use super::*;
use crate::proto::ContainerUpdateTypeProto::{DecreaseResource, IncreaseResource};
use crate::proto::*;

/// What AMs compare a refusal's reason with.
const UNKNOWN_CONTAINER: &str = "INVALID_CONTAINER_ID";
const WRONG_VERSION: &str = "INCORRECT_CONTAINER_VERSION_ERROR";
const UNDER_WAY: &str = "UPDATE_OUTSTANDING_ERROR";
const OUT_OF_RANGE: &str = "RESOURCE_OUTSIDE_ALLOWED_RANGE";

fn kind(grows: bool) -> i32 {
    if grows { IncreaseResource.into() } else { DecreaseResource.into() }
}

fn grows(kind: ContainerUpdateTypeProto) -> Result<bool, Refusal> {
    match kind {
        IncreaseResource | DecreaseResource => Ok(kind == IncreaseResource),
        _ => Err(RefusalKind::Other.because("Heddle does not implement opportunistic containers; only a container's size can change")),
    }
}

impl Wire for Resize {
    type Proto = UpdateContainerRequestProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        UpdateContainerRequestProto {
            container_version: self.version.cast_signed(),
            container_id: self.id.into(),
            update_type: kind(self.grows),
            capability: Some(self.size.to_proto(types)),
        }
    }

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<Resize, Refusal> {
        Ok(Resize {
            id: proto.container_id.try_into()?,
            version: proto.container_version.cast_unsigned(),
            grows: grows(proto.update_type())?,
            size: Resources::from_proto(
                present(proto.capability, "a container's new size")?,
                types,
            )?,
        })
    }
}

impl Wire for Resized {
    type Proto = UpdatedContainerProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        UpdatedContainerProto {
            update_type: kind(self.grew),
            container: self.grant.to_proto(types),
        }
    }

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<Resized, Refusal> {
        Ok(Resized {
            grew: grows(proto.update_type())?,
            grant: Grant::from_proto(proto.container, types)?,
        })
    }
}

impl Wire for (Resize, ResizeFault) {
    type Proto = UpdateContainerErrorProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        let (reason, version) = match self.1 {
            ResizeFault::UnknownContainer => (UNKNOWN_CONTAINER, None),
            ResizeFault::WrongVersion(right) => (WRONG_VERSION, int(right)),
            ResizeFault::UnderWay => (UNDER_WAY, None),
            ResizeFault::OutOfRange => (OUT_OF_RANGE, None),
        };
        UpdateContainerErrorProto {
            reason: Some(reason.to_owned()),
            update_request: Some(self.0.to_proto(types)),
            current_container_version: version.or(Some(-1)),
        }
    }

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let fault = match proto.reason() {
            UNKNOWN_CONTAINER => ResizeFault::UnknownContainer,
            WRONG_VERSION => ResizeFault::WrongVersion(count(proto.current_container_version())),
            UNDER_WAY => ResizeFault::UnderWay,
            _ => ResizeFault::OutOfRange,
        };
        Ok((
            Resize::from_proto(present(proto.update_request, "the refused change")?, types)?,
            fault,
        ))
    }
}
