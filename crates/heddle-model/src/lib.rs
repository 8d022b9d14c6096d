//! The words that all of Heddle's crates share. Plain data: no I/O, clock, XML or protobuf.

mod acl;
mod attributes;
mod calls;
mod constraint;
mod ids;
mod names;
mod origin;
mod protection;
mod records;
mod refusal;
mod reports;
mod resource_types;
mod resources;
mod scheme;
mod setting_key;
pub mod settings;
mod shared;
mod time;
mod version;
pub mod words;

pub use acl::{Acl, Authentication, Caller};
pub use attributes::{AttributeEdit, AttributeKey, Attributes};
pub use calls::*;
pub use constraint::{AllocationTags, Cardinality, Constraint, Namespace, Scope};
pub use ids::{AppId, AttemptId, ContainerId, NodeId, ParseIdError};
pub use names::{
    GroupName, Host, Label, QueueName, QueuePath, QueuePathError, Rack, Tag, UserName,
};
pub use origin::{Origin, Place, Setting};
pub use protection::Protection;
pub use records::{
    AppInfo, AppRecord, AppStatus, AttemptRecord, Change, Drain, Epochs, NodeRecord, Records, Term,
    UsageRecord,
};
pub use refusal::{Refusal, RefusalKind};
pub use reports::*;
pub use resource_types::{ResourceProfiles, ResourceType, ResourceTypes};
pub use resources::Resources;
pub use scheme::Scheme;
pub use setting_key::{KeyPatterns, SettingKey};
pub use shared::Shared;
pub use time::{Clock, Moment, Timestamp};
pub use version::Version;
