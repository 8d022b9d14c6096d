//! Shares and lists of people, as text and as JSON.

use std::fmt;

use heddle_model::{Acl, ResourceTypes, Resources};
use serde::Serialize;

use crate::output::Amounts;

/// For a resource that has no limit, or one that follows the cluster's size.
pub const NO_AMOUNT: i64 = -1;

/// A part of the cluster's memory, an amount, or both where the cluster's size is known.
#[derive(Serialize)]
pub struct Extent {
    percent: Option<f64>,
    amount: Option<Amounts>,
    #[serde(skip)]
    text: String,
}

impl Extent {
    pub fn of_part(part: &Resources, whole: i64) -> Extent {
        let percent = (part.memory as f64 / whole as f64 * 1e5).round() / 1e3;
        Extent { percent: Some(percent), amount: None, text: format!("{percent}%") }
    }

    pub fn of_amount(amount: &Resources, types: &ResourceTypes) -> Extent {
        let text = match amount.vcores {
            1.. => types.describe(&amount.at_least_zero()),
            _ => format!("{} MiB", amount.memory),
        };
        Extent { percent: None, amount: Some(Amounts::new(amount, types)), text }
    }

    pub fn of_both(amount: &Resources, types: &ResourceTypes, whole: i64) -> Extent {
        let part = Extent::of_part(amount, whole);
        let text = format!("{} MiB ({part})", amount.memory);
        Extent { amount: Some(Amounts::new(amount, types)), text, ..part }
    }

    pub fn is_part(&self) -> bool {
        self.percent.is_some()
    }

    pub fn unless_zero(&self) -> Option<&Extent> {
        self.amount.as_ref().is_none_or(|amount| amount.memory > 0).then_some(self)
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Serialize)]
pub struct Holders {
    everyone: bool,
    users: Vec<String>,
    groups: Vec<String>,
}

impl From<Acl> for Holders {
    fn from(acl: Acl) -> Holders {
        match acl {
            Acl::Everyone => Holders { everyone: true, users: Vec::new(), groups: Vec::new() },
            Acl::Only { users, groups } => Holders {
                everyone: false,
                users: users.iter().map(ToString::to_string).collect(),
                groups: groups.iter().map(ToString::to_string).collect(),
            },
        }
    }
}

impl fmt::Display for Holders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [("user", &self.users), ("group", &self.groups)];
        let lists = lists.iter().filter(|(_, names)| !names.is_empty()).map(|(role, names)| {
            format!("{role}{} {}", if names.len() > 1 { "s" } else { "" }, names.join(", "))
        });
        match lists.collect::<Vec<_>>().join("; ") {
            _ if self.everyone => f.write_str("everyone"),
            none if none.is_empty() => f.write_str("nobody"),
            text => f.write_str(&text),
        }
    }
}
