//! Resources by name, since the list of types may change over the time of a history.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::{ResourceTypes, Resources};
use serde::{Deserialize, Serialize};

/// Memory is in MiB.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Amounts {
    pub memory: i64,
    pub vcores: i64,
    #[serde(flatten)]
    pub others: BTreeMap<String, i64>,
}

impl Amounts {
    pub fn new(resources: &Resources, types: &ResourceTypes) -> Amounts {
        let others = types.all().iter().enumerate().skip(2);
        Amounts {
            memory: resources.memory,
            vcores: resources.vcores,
            others: others.map(|(index, kind)| (kind.name.clone(), resources.get(index))).collect(),
        }
    }

    /// The amount of the resource type at `index`.
    pub fn get(&self, types: &ResourceTypes, index: usize) -> i64 {
        match index {
            0 => self.memory,
            1 => self.vcores,
            _ => self.others.get(&types.all()[index].name).copied().unwrap_or(0),
        }
    }

    /// A type that is no longer known is left out.
    pub fn to_resources(&self, types: &ResourceTypes) -> Resources {
        Resources::from_fn(types.all().len(), |index| self.get(types, index))
    }

    pub(crate) fn zip(&self, other: &Amounts, combine: impl Fn(i64, i64) -> i64) -> Amounts {
        let names = BTreeSet::from_iter(self.others.keys().chain(other.others.keys()));
        let of = |all: &Amounts, name| all.others.get(name).copied().unwrap_or(0);
        Amounts {
            memory: combine(self.memory, other.memory),
            vcores: combine(self.vcores, other.vcores),
            others: names
                .into_iter()
                .map(|name| (name.clone(), combine(of(self, name), of(other, name))))
                .collect(),
        }
    }

    pub(crate) fn map(&self, change: impl Fn(i64) -> i64) -> Amounts {
        self.zip(self, |own, _| change(own))
    }
}
