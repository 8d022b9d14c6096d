//! The cluster's resource types, and the smallest and largest container.

use heddle_model::{ResourceType, ResourceTypes, Resources, Setting};

use crate::diagnostic::quote;
use crate::java;
use crate::reader::Reader;

pub(crate) const TYPES: &str = "yarn.resource-types";
const MOST_TYPES: usize = 256;

pub(crate) fn types(reader: &Reader) -> ResourceTypes {
    let Some(list) = reader.text(TYPES) else { return ResourceTypes::default() };
    let names = java::fields(&list.value, &[',', '\n']);
    if names.len() > MOST_TYPES {
        reader.refuse(&list.origin, format!("lists more than {MOST_TYPES} types"), "list fewer");
        return ResourceTypes::default();
    }
    let mut custom: Vec<ResourceType> = Vec::new();
    for name in names {
        let reject = |problem: &str, help: &str| {
            reader.reject(&list.origin, format!("lists {}{problem}", quote(name)), help);
        };
        if ["memory", ResourceTypes::MEMORY, ResourceTypes::VCORES].contains(&name) {
            reject(", which is built in", "take it off the list");
        } else if custom.iter().any(|known| known.name == name) {
            reject(" twice", "list it once");
        } else if !is_type_name(name) {
            let help = "start with a letter, after an optional DOMAIN/, and go on with letters, \
                        digits, dots, hyphens and underscores";
            reject(", which is not a valid name", help);
        } else {
            let countable = |text: &str| (text == "COUNTABLE").then_some(());
            reader.parsed(&format!("{TYPES}.{name}.type"), "COUNTABLE", countable);
            custom.push(ResourceType { name: name.to_owned(), unit: unit(reader, name) });
        }
    }
    ResourceTypes::new(custom)
}

fn unit(reader: &Reader, name: &str) -> String {
    let is_counted = ["yarn.io/gpu", "yarn.io/fpga"].contains(&name);
    let expected = if is_counted {
        "no unit for this type"
    } else {
        "one of p, n, u, m, k, M, G, T, P, Ki, Mi, Gi, Ti and Pi"
    };
    let parse = |unit: &str| {
        (unit.is_empty() || (!is_counted && ResourceType::is_unit(unit))).then(|| unit.to_owned())
    };
    let unit = reader.parsed(&format!("{TYPES}.{name}.units"), expected, parse);
    unit.map(|unit| unit.value).unwrap_or_default()
}

fn is_type_name(text: &str) -> bool {
    let is_domain_part = |part: &str| {
        !part.is_empty()
            && part.trim_matches('-') == part
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let (domain, name) = text.split_once('/').map_or((None, text), |(d, name)| (Some(d), name));
    domain.is_none_or(|domain| domain.split('.').all(is_domain_part))
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// The smallest container and the largest. `floor` is the least memory and vcores that the
/// scheduler allows for the smallest.
pub(crate) fn sizes(
    reader: &Reader,
    types: &ResourceTypes,
    floor: i64,
) -> (Resources, Setting<Resources>) {
    let memory = built_in(reader, ResourceTypes::MEMORY, "mb", [1024, 8192], floor);
    let vcores = built_in(reader, ResourceTypes::VCORES, "vcores", [1, 4], floor);
    let mut smallest = Resources::new(memory[0].value, vcores[0].value).map(|n| n.max(floor));
    let mut largest = Resources::new(memory[1].value, vcores[1].value);
    for (index, kind) in types.all().iter().enumerate().skip(2) {
        let bound = |end: &str| reader.long(&format!("{TYPES}.{}.{end}-allocation", kind.name));
        smallest = smallest.with(index, bound("minimum").map_or(0, |set| set.value));
        largest = largest.with(index, bound("maximum").map_or(i64::MAX, |set| set.value));
    }
    let in_range = |amount: i64| amount.clamp(0, Resources::LARGEST_AMOUNT);
    let [_, memory] = memory;
    (smallest.map(in_range), memory.map(|_| largest.map(in_range)))
}

/// The least and the most of memory or vcores. The type's own keys beat the scheduler's, which
/// must still agree with each other.
fn built_in(
    reader: &Reader,
    name: &str,
    suffix: &str,
    defaults: [i64; 2],
    floor: i64,
) -> [Setting<i64>; 2] {
    let scheduler_key = |end: &str, default: i64| {
        let key = format!("yarn.scheduler.{end}-allocation-{suffix}");
        reader.int(&key).map_or_else(|| Setting::unset(&key, default), |set| set.map(i64::from))
    };
    let (least, most) =
        (scheduler_key("minimum", defaults[0]), scheduler_key("maximum", defaults[1]));
    if least.value < floor {
        reader.reject(
            &least.origin,
            format!("cannot be {}", least.value),
            format!("write at least {floor}"),
        );
    } else if least.value > most.value
        && !reader.is_rejected(&least.origin.key.text())
        && !reader.is_rejected(&most.origin.key.text())
    {
        let (blamed, side, other) = if reader.is_set(&most.origin.key.text()) {
            (&most, "below", &least)
        } else {
            (&least, "above", &most)
        };
        let problem =
            format!("is {}, {side} the {} of {}", blamed.value, other.value, other.origin.key);
        reader.reject(&blamed.origin, problem, "make the maximum at least the minimum");
    }
    [("minimum", least), ("maximum", most)].map(|(end, general)| {
        let own = reader.long(&format!("{TYPES}.{name}.{end}-allocation"));
        own.filter(|own| own.value != -1).unwrap_or(general)
    })
}
