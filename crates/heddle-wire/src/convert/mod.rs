//! Conversions between the messages and the words of `heddle-model`, in both directions.
//!
//! Identifiers, states and other types that hold no [`Resources`](heddle_model::Resources) use
//! `From` and `TryFrom`; the rest implement [`Wire`]. Lists keep their order and token fields are
//! left empty, so a caller attaches tokens to the message that it gets back.

mod apps;
mod attributes;
mod cluster;
mod constraints;
mod explanation;
mod hadoop_records;
mod ids;
mod master;
mod node;
mod preemption;
mod queues;
mod records;
mod resize;
mod resources;
mod states;
mod submission;

pub use apps::{NO_EXPIRY, expiry_text, parse_expiry};
pub use attributes::{attribute_list, attributes};
pub(crate) use constraints::{allocation_tags, tag_list};
pub use hadoop_records::{HadoopApp, delegation_key_from_hadoop, delegation_key_to_hadoop};
pub use master::{node_update, without_lists};
pub(crate) use node::NO_SIZE;
pub use node::{RegisterNodeResponse, container_status};
pub use queues::{PartitionShare, PartitionUse, QueueInfo, queue_info};
pub use submission::{decode_submission, encode_submission};

use heddle_model::{NodeId, Refusal, RefusalKind, ResourceTypes, Timestamp};

use crate::proto::PriorityProto;

/// A type that travels as one message, whose amounts mean what the resource types say.
pub trait Wire: Sized {
    type Proto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto;

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<Self, Refusal>;
}

/// A field that must be there. `what` completes "the message lacks".
pub fn present<P>(field: Option<P>, what: &str) -> Result<P, Refusal> {
    field.ok_or_else(|| RefusalKind::Other.because(format!("the message lacks {what}")))
}

/// A field that must be there, converted: `required(request.application_id, "an application id")`.
pub fn required<P, T: TryFrom<P, Error = Refusal>>(
    field: Option<P>,
    what: &str,
) -> Result<T, Refusal> {
    present(field, what)?.try_into()
}

pub fn to_protos<'a, T: Wire + 'a>(
    values: impl IntoIterator<Item = &'a T>,
    types: &ResourceTypes,
) -> Vec<T::Proto> {
    values.into_iter().map(|value| value.to_proto(types)).collect()
}

pub fn from_protos<T: Wire>(
    protos: Vec<T::Proto>,
    types: &ResourceTypes,
) -> Result<Vec<T>, Refusal> {
    protos.into_iter().map(|proto| T::from_proto(proto, types)).collect()
}

/// The value of a priority field.
pub fn priority(priority: i32) -> Option<PriorityProto> {
    Some(PriorityProto { priority: Some(priority) })
}

fn into_all<T: Copy + Into<P>, P>(values: &[T]) -> Vec<P> {
    values.iter().map(|value| (*value).into()).collect()
}

fn try_all<P, T: TryFrom<P, Error = Refusal>>(protos: Vec<P>) -> Result<Vec<T>, Refusal> {
    protos.into_iter().map(T::try_from).collect()
}

/// A count, port or serial number, which the wire holds in a signed field.
fn in_range<T: TryFrom<i64>>(number: impl Into<i64>, what: &str) -> Result<T, Refusal> {
    let number = number.into();
    T::try_from(number)
        .map_err(|_| RefusalKind::Other.because(format!("{what} cannot be {number}")))
}

fn int(count: impl TryInto<i32>) -> Option<i32> {
    Some(count.try_into().unwrap_or(i32::MAX))
}

fn long(count: impl TryInto<i64>) -> Option<i64> {
    Some(count.try_into().unwrap_or(i64::MAX))
}

/// A count in a report, where Hadoop writes -1 for one that it withholds or does not know.
fn count<T: TryFrom<i64> + Default>(number: impl Into<i64>) -> T {
    T::try_from(number.into()).unwrap_or_default()
}

/// Hadoop writes 0 for a moment that has not come.
fn moment(millis: i64) -> Option<Timestamp> {
    (millis > 0).then(|| Timestamp::of_millis(millis))
}

fn http_address(node: &NodeId, port: u16) -> String {
    format!("{}:{port}", node.host)
}

/// The port of an address, or 0 if it has none.
fn http_port(address: &str) -> u16 {
    address.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).unwrap_or(0)
}
