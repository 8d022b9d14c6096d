use std::sync::Arc;

use crate::Resources;

/// Sizes of containers that clients may ask for by name.
pub type ResourceProfiles = std::collections::BTreeMap<String, Resources>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceType {
    pub name: String,
    /// The unit of every amount of this type: empty, or a prefix such as `G` or `Mi`.
    pub unit: String,
}

/// The cluster's resource types, which give meaning to the positions in a [`Resources`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceTypes(Arc<[ResourceType]>);

impl ResourceTypes {
    pub const MEMORY: &str = "memory-mb";
    pub const VCORES: &str = "vcores";

    /// Memory, vcores, then `custom`.
    pub fn new(custom: impl IntoIterator<Item = ResourceType>) -> ResourceTypes {
        let built_in = [(Self::MEMORY, "Mi"), (Self::VCORES, "")]
            .map(|(name, unit)| ResourceType { name: name.to_owned(), unit: unit.to_owned() });
        ResourceTypes(built_in.into_iter().chain(custom).collect())
    }

    pub fn all(&self) -> &[ResourceType] {
        &self.0
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|kind| kind.name == name)
    }

    /// Words for a message, such as `2048 MiB, 1 vcore, 2 yarn.io/gpu`.
    pub fn describe(&self, resources: &Resources) -> String {
        let amounts = resources.amounts().take(self.0.len()).enumerate();
        let stated = amounts.filter(|&(index, amount)| index < 2 || amount != 0);
        Vec::from_iter(stated.map(|(index, amount)| self.describe_one(index, amount))).join(", ")
    }

    /// An amount of one type.
    pub fn describe_one(&self, index: usize, amount: i64) -> String {
        match index {
            0 => format!("{amount} MiB"),
            1 => crate::words::count(amount, "vcore"),
            _ => format!("{amount}{} {}", self.0[index].unit, self.0[index].name),
        }
    }

    /// A type's name as users know it.
    pub fn plain_name(&self, index: usize) -> &str {
        if index == 0 { "memory" } else { &self.0[index].name }
    }

    /// The key by which a NodeManager says how much of a type it has.
    pub fn node_key(&self, index: usize) -> String {
        match index {
            0 => "yarn.nodemanager.resource.memory-mb".to_owned(),
            1 => "yarn.nodemanager.resource.cpu-vcores".to_owned(),
            _ => format!("yarn.nodemanager.resource-type.{}", self.0[index].name),
        }
    }
}

impl Default for ResourceTypes {
    fn default() -> ResourceTypes {
        ResourceTypes::new([])
    }
}

impl ResourceType {
    /// `amount` of `unit` in this type's unit, rounded towards zero. An empty `unit` is a bare
    /// count. `None` if a unit is unknown or the result does not fit.
    pub fn convert(&self, amount: i64, unit: &str) -> Option<i64> {
        let ((from_up, from_down), (to_up, to_down)) = (scale(unit)?, scale(&self.unit)?);
        let scaled = i128::from(amount).checked_mul(from_up * to_down)? / (from_down * to_up);
        scaled.try_into().ok()
    }

    pub fn is_unit(unit: &str) -> bool {
        scale(unit).is_some()
    }
}

/// A unit as a fraction.
fn scale(unit: &str) -> Option<(i128, i128)> {
    let power = |base: i128, units: &[&str]| {
        (1..).zip(units).find(|(_, known)| **known == unit).map(|(n, _)| base.pow(n))
    };
    if unit.is_empty() {
        return Some((1, 1));
    }
    let large = power(1000, &["k", "M", "G", "T", "P"])
        .or_else(|| power(1024, &["Ki", "Mi", "Gi", "Ti", "Pi"]));
    large.map(|up| (up, 1)).or_else(|| power(1000, &["m", "u", "n", "p"]).map(|down| (1, down)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_convert_or_say_that_they_cannot() {
        let types = ResourceTypes::default();
        let memory = &types.all()[0];
        assert_eq!(memory.convert(3, "Gi"), Some(3072));
        assert_eq!(memory.convert(1, "G"), Some(953));
        assert_eq!(memory.convert(1, "GB"), None);
        assert_eq!(memory.convert(i64::MAX, "Pi"), None);
    }
}
