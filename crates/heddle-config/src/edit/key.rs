//! The name of one setting, which is the same whichever file has it and however that is written.

use std::fmt;

use heddle_model::QueuePath;
use serde::{Deserialize, Serialize};

/// The setting of [`Holder::Schedules`] that has the schedules' names, one on each line.
pub const ORDER: &str = "order";
/// Its other setting.
pub const ZONE: &str = "time_zone";

/// What a setting belongs to. A queue sorts before those below it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Cluster,
    Queue(#[serde(with = "path_text")] QueuePath),
    /// What all schedules share.
    Schedules,
    Schedule(String),
}

/// This is stored, so a field keeps its name and its meaning.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub holder: Holder,
    /// A name as in [`Edit`](super::Edit). No name stands for the queue or the schedule itself, whose
    /// value is empty for as long as it exists.
    pub name: String,
}

mod path_text {
    use heddle_model::QueuePath;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(path: &QueuePath, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(path)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<QueuePath, D::Error> {
        String::deserialize(from).map(QueuePath::from)
    }
}

impl Holder {
    pub fn key(&self, name: &str) -> Key {
        Key { holder: self.clone(), name: name.to_owned() }
    }

    /// The key that stands for the holder itself.
    pub fn itself(&self) -> Key {
        self.key("")
    }

    /// The holder and those above it, as far as they can be added and removed.
    pub fn upward(&self) -> impl Iterator<Item = Holder> + use<> {
        let above = |holder: &Holder| match holder {
            Holder::Queue(path) => path.parent().map(Holder::Queue),
            _ => None,
        };
        std::iter::successors(Some(self.clone()), above).filter(|holder| match holder {
            Holder::Queue(path) => path.as_str() != "root",
            Holder::Schedule(_) => true,
            Holder::Cluster | Holder::Schedules => false,
        })
    }

    /// Whether `other` is this one, or a queue below it.
    pub fn contains(&self, other: &Holder) -> bool {
        match (self, other) {
            (Holder::Queue(top), Holder::Queue(path)) => path.is_within(top.as_str()),
            _ => self == other,
        }
    }
}

impl Key {
    pub fn is_holder(&self) -> bool {
        self.name.is_empty()
    }

    /// In an ACL a space parts the users from the groups.
    pub fn is_acl(&self) -> bool {
        let name = self.name.rsplit('.').next().unwrap_or_default();
        name.starts_with("acl") && !name.ends_with("max_priority")
    }

    pub(super) fn is_order(&self) -> bool {
        self.holder == Holder::Schedules && self.name == ORDER
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.holder {
            Holder::Cluster => return f.write_str(&self.name),
            Holder::Queue(path) => write!(f, "{path}")?,
            Holder::Schedules => f.write_str("schedules")?,
            Holder::Schedule(name) => write!(f, "schedule {name}")?,
        }
        if self.is_holder() { Ok(()) } else { write!(f, ": {}", self.name) }
    }
}
