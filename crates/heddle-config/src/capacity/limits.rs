//! The limits that both parents and leaves may state, most of which children inherit.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_model::{ResourceTypes, Resources, Setting, Shared, UserName};

use super::global;
use super::scope::Scope;
use super::tree::{Queue, Tree};
use crate::diagnostic::quote;
use crate::{java, reader};

pub(super) fn largest_container(
    tree: &Tree,
    scope: &Scope,
    parent: Option<&Queue>,
) -> Shared<Setting<Resources>> {
    let (reader, types) = (scope.reader, &tree.settings.resource_types);
    let cluster = &tree.settings.largest_container;
    let inherited = parent
        .map_or_else(|| cluster.clone().into(), |parent| parent.settings.largest_container.clone());
    let within_cluster = |own: &Setting<Resources>| {
        let unknown = ["mb", "vcores"].into_iter().any(|suffix| {
            reader.is_rejected(&format!("yarn.scheduler.maximum-allocation-{suffix}"))
        });
        let fits = own.value.fits_in(&cluster.value);
        if !fits && !unknown {
            let limit = types.describe(&own.value.min_each(&cluster.value));
            let problem = format!("is above the cluster's largest container, which allows {limit}");
            let help = "lower it, or raise yarn.scheduler.maximum-allocation-mb and -vcores";
            reader.reject(&own.origin, problem, help);
        }
        fits
    };
    if let Some(text) =
        reader.text(&scope.key("maximum-allocation")).filter(|t| !t.value.is_empty())
    {
        let numbers =
            ["maximum-allocation-mb", "maximum-allocation-vcores"].map(|name| scope.key(name));
        for key in numbers.iter().filter(|key| reader.is_set(key)) {
            let problem = format!("is ignored, as {} is set", text.origin.key);
            reader.warn(
                &reader.origin(key),
                problem,
                "remove it, and give the amount in that list",
            );
        }
        return allocation(scope, types, text)
            .filter(within_cluster)
            .map_or(inherited, Shared::from);
    }
    let mut largest = inherited;
    for (index, name) in [(1, "maximum-allocation-vcores"), (0, "maximum-allocation-mb")] {
        let amount = reader.int(&scope.key(name)).filter(|amount| amount.value != -1);
        let own = amount.map(|set| set.map(|n| largest.value.with(index, n.max(0).into())));
        largest = own.filter(within_cluster).map_or(largest, Shared::from);
    }
    largest
}

/// `memory-mb=4096,vcores=2`. A type that is left out is 0.
fn allocation(
    scope: &Scope,
    types: &ResourceTypes,
    text: Setting<String>,
) -> Option<Setting<Resources>> {
    let mut largest = Resources::default();
    for item in java::trim(&text.value).trim_end_matches(',').split(',').map(java::trim) {
        let Some((index, amount)) = allocation_item(types, item) else {
            let problem = format!("has {}, which is not an amount of a known type", quote(item));
            scope.reader.reject(&text.origin, problem, "write a list such as memory=4G,vcores=2");
            return None;
        };
        largest = largest.with(index, amount.min(Resources::LARGEST_AMOUNT));
    }
    if largest.memory == 0 || largest.vcores == 0 {
        let problem = "allows no memory or no vcores, so no container fits";
        let help = "state both, as in memory=4G,vcores=2; a bare number after memory= is bytes";
        scope.reader.warn(&text.origin, problem, help);
    }
    Some(text.map(|_| largest))
}

fn allocation_item(types: &ResourceTypes, item: &str) -> Option<(usize, i64)> {
    let (name, amount) = item.split_once('=')?;
    let (number, unit) = java::split_unit(amount);
    let number: i64 = number.trim_end().parse().ok().filter(|number| *number >= 0)?;
    let mebibytes = match unit {
        "G" | "g" => number.checked_mul(1024)?,
        "M" | "m" => number,
        // Under this name alone, Hadoop takes a bare number as bytes.
        "" if name == "memory" => number >> 20,
        "" => number,
        _ => return None,
    };
    match name {
        "memory" | ResourceTypes::MEMORY => Some((0, mebibytes)),
        "gpu" | "fpga" => Some((types.index_of(&format!("yarn.io/{name}"))?, number)),
        _ => Some((types.index_of(name)?, number)),
    }
}

pub(super) fn max_parallel_apps(scope: &Scope) -> Option<Setting<u32>> {
    const NAME: &str = "max-parallel-apps";
    let key = scope.key(NAME);
    if !scope.reader.is_set(&key) {
        return scope.reader.int(&global(NAME)).map(|limit| running_limit(scope, limit));
    }
    // Hadoop does not trim this one.
    let limit = scope.reader.parsed(&key, "a whole number", |text| text.parse::<i32>().ok())?;
    Some(running_limit(scope, limit))
}

fn running_limit(scope: &Scope, limit: Setting<i32>) -> Setting<u32> {
    if limit.value < 0 {
        scope.reader.warn(
            &limit.origin,
            "is negative, so that nothing may run",
            "for no limit, remove it",
        );
    }
    limit.map(|limit| limit.max(0).unsigned_abs())
}

pub(super) fn user_weights(
    scope: &Scope,
    parent: Option<&Queue>,
) -> Shared<BTreeMap<UserName, Setting<f32>>> {
    let mut weights = parent.map(|parent| parent.user_weights.clone()).unwrap_or_default();
    for rest in scope.below("user-settings.") {
        if let Some(user) = rest.strip_suffix(".weight")
            && let Some(weight) = scope.reader.float(&scope.key(&format!("user-settings.{rest}")))
        {
            weights.insert(user.into(), weight);
        }
    }
    weights
}

/// In seconds, as Hadoop keeps them: 0 or less is no limit.
pub(super) struct Lifetimes {
    maximum: i64,
    default: i64,
    /// Whether this queue or an ancestor states a default.
    default_is_stated: bool,
}

impl Lifetimes {
    pub fn read(scope: &Scope, parent: Option<&Lifetimes>) -> Lifetimes {
        let stated = |name: &str| scope.reader.long(&scope.key(name)).filter(|set| set.value >= 0);
        let maximum = stated("maximum-application-lifetime").map(|set| set.value);
        let default = stated("default-application-lifetime");
        let default_is_stated = default.is_some() || parent.is_some_and(|p| p.default_is_stated);
        let Some(parent) = parent else {
            let default = default.map_or(-1, |set| set.value);
            return Lifetimes { maximum: maximum.unwrap_or(-1), default, default_is_stated };
        };
        let maximum = maximum.unwrap_or(parent.maximum);
        let default = match default {
            Some(own) if maximum > 0 && own.value > maximum => {
                let problem = format!("is {}, above the maximum lifetime of {maximum}", own.value);
                let help = "lower it, or raise maximum-application-lifetime";
                scope.reader.reject(&own.origin, problem, help);
                maximum
            }
            Some(own) => own.value,
            None if default_is_stated => parent.default.min(maximum),
            None => maximum,
        };
        Lifetimes {
            maximum,
            default: if default > 0 { default } else { maximum },
            default_is_stated,
        }
    }

    pub fn maximum(&self) -> Option<Duration> {
        (self.maximum > 0).then(|| reader::seconds(self.maximum))
    }

    pub fn default(&self) -> Option<Duration> {
        (self.default > 0).then(|| reader::seconds(self.default))
    }
}
