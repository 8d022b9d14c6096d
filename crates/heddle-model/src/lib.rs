//! The words that all of Heddle's crates share. Plain data: no I/O, clock, XML or protobuf.

mod acl;
mod calls;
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

pub use acl::{Acl, Authentication, Caller};
pub use calls::*;
pub use ids::{AppId, AttemptId, ContainerId, NodeId, ParseIdError};
pub use names::{GroupName, Host, Label, QueueName, QueuePath, QueuePathError, Rack, UserName};
pub use origin::{Origin, Place, Setting};
pub use protection::Protection;
pub use records::{
    AppInfo, AppRecord, AppStatus, AttemptRecord, Change, Drain, Epochs, NodeRecord, Records, Term,
    UsageRecord,
};
pub use refusal::{Refusal, RefusalKind};
pub use reports::*;
pub use resource_types::{ResourceType, ResourceTypes};
pub use resources::Resources;
pub use scheme::Scheme;
pub use setting_key::{KeyPatterns, SettingKey};
pub use shared::Shared;
pub use time::{Clock, Moment, Timestamp};
