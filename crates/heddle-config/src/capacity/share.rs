//! A queue's capacity and maximum in one partition.

use heddle_model::settings::{Calculator, Part, PartitionSettings, Share};
use heddle_model::{Label, ResourceType, ResourceTypes, Resources, Setting};

use super::scope::{Scope, Source};
use super::tree::{self, Queue, Tree};
use super::{global, labels};
use crate::diagnostic::quote;
use crate::java;

const AM_FRACTION: &str = "maximum-am-resource-percent";
const HEAVIEST: f32 = 10_000.0;

/// What the checks between queues need to know of a partition's keys.
#[derive(Default)]
pub(super) struct Stated {
    /// The capacity is written as amounts, even if they come to nothing.
    pub in_amounts: bool,
    pub least: Option<Resources>,
    /// The queue's own absolute maximum or, if it has an absolute capacity, its parent's.
    pub most: Option<Resources>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Capacity,
    Maximum,
}

pub(super) fn partition(
    tree: &Tree,
    scope: &Scope,
    label: &Label,
    parent: Option<&Queue>,
) -> (PartitionSettings, Stated) {
    let read = |name: &str, role: Role, default: Share| {
        let key = labels::key(scope, label, name);
        let text = scope.reader.text(&key);
        let share = text.as_ref().and_then(|text| share(tree, scope, label, text, role));
        let in_amounts = text.is_some_and(|text| is_amounts(&text.value));
        (Setting { value: share.unwrap_or(default), origin: scope.reader.origin(&key) }, in_amounts)
    };
    let unset = match scope.source {
        Source::Flexible => Share::Uniform(Part::Weight(1.0)),
        _ if scope.is_root() || tree::is_implicit(scope) => Share::percent(100.0),
        _ => Share::percent(0.0),
    };
    let (capacity, in_amounts) = read("capacity", Role::Capacity, unset);
    let (maximum, _) = read("maximum-capacity", Role::Maximum, Share::percent(100.0));
    let partition = PartitionSettings { capacity, maximum, am_fraction: am_fraction(scope, label) };
    let parent = parent.and_then(|parent| parent.stated.get(label));
    let stated = check_amounts(tree, &partition, parent.and_then(|parent| parent.most.as_ref()));
    (partition, Stated { in_amounts, ..stated })
}

fn am_fraction(scope: &Scope, label: &Label) -> Setting<f32> {
    let (queue_key, default) = match scope.source {
        Source::Flexible => (scope.template_key(AM_FRACTION), 1.0),
        _ => (scope.key_or_global(AM_FRACTION), 0.1),
    };
    let label_key = labels::key(scope, label, AM_FRACTION);
    let key =
        if !label.is_default() && scope.reader.is_set(&label_key) { label_key } else { queue_key };
    let fraction = scope.reader.float(&key).unwrap_or_else(|| Setting::unset(&key, default));
    fraction.map(|fraction| fraction.max(0.0))
}

/// Reads a capacity or a maximum. `None` leaves the default in force.
fn share(
    tree: &Tree,
    scope: &Scope,
    label: &Label,
    text: &Setting<String>,
    role: Role,
) -> Option<Share> {
    let reader = scope.reader;
    let compact = bracketed(&text.value).replace(' ', "");
    if let Some(list) = compact.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return vector(tree, text, list, role);
    }
    if let (Some(number), Role::Capacity) = (text.value.strip_suffix('w'), role) {
        let weight = java::float(number).filter(|w| (0.0..=HEAVIEST).contains(w) || *w == -1.0);
        if weight.is_none() {
            reader.reject_text(text, "a weight from 0w to 10000w");
        }
        return weight.filter(|weight| *weight >= 0.0).map(|w| Share::Uniform(Part::Weight(w)));
    }
    if !label.is_default() && text.value.ends_with('w') {
        reader.warn(
            &text.origin,
            "is ignored, as a maximum cannot be a weight",
            "write a percentage",
        );
        return None;
    }
    let is_plain_maximum = role == Role::Maximum && label.is_default();
    if scope.is_root() && !is_plain_maximum {
        return None;
    }
    match java::float(&text.value) {
        Some(percent) if (0.0..=100.0).contains(&percent) => return Some(Share::percent(percent)),
        Some(-1.0) if is_plain_maximum => {}
        Some(percent) if is_plain_maximum => {
            let bounded = percent.clamp(0.0, 100.0);
            let problem = format!("is {percent}, which counts as {bounded}");
            reader.warn(&text.origin, problem, "write a percentage from 0 to 100");
            return Some(Share::percent(bounded));
        }
        _ if role == Role::Maximum => {
            reader.reject_text(text, "a number from 0 to 100, or [memory=MIB,vcores=N]");
        }
        _ => {
            let expected = "a number from 0 to 100, a weight such as 2w, or [memory=MIB,vcores=N]";
            reader.reject_text(text, expected);
        }
    }
    None
}

/// Hadoop lets one line break follow the closing bracket.
fn bracketed(text: &str) -> &str {
    text.strip_suffix('\n').unwrap_or(text)
}

/// The one form of `[...]` that legacy mode reads.
fn is_amounts(text: &str) -> bool {
    text.starts_with('[') && bracketed(text).ends_with(']') && !text.contains('%')
}

/// `list` is what is between the brackets, without its spaces.
fn vector(tree: &Tree, text: &Setting<String>, list: &str, role: Role) -> Option<Share> {
    let (reader, types) = (tree.reader, &tree.settings.resource_types);
    let expected = "a list such as [memory=4096,vcores=4]";
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "_.,-%/=".contains(c);
    if list.is_empty() || !list.chars().all(is_legal) {
        reader.reject_text(text, &format!("{expected}, on one line"));
        return None;
    }
    let mut parts = vec![Part::Absolute(0); types.all().len()];
    for item in list.split(',').filter(|item| !item.is_empty()) {
        let ignore = |why: &str, help: String| {
            reader.warn(
                &text.origin,
                format!("has {}, which is ignored: {why}", quote(item)),
                help,
            );
        };
        let Some((name, amount)) = item.split_once('=').filter(|(_, amount)| !amount.is_empty())
        else {
            ignore("it has no amount", format!("write {expected}"));
            continue;
        };
        let name = if name == "memory" { ResourceTypes::MEMORY } else { name };
        let Some(index) = types.index_of(name) else {
            let known: Vec<&str> = types.all().iter().map(|kind| kind.name.as_str()).collect();
            let help = match known.iter().find(|known| !name.is_empty() && known.ends_with(name)) {
                Some(right) => format!("write {right} in place of {name}"),
                None => format!("use one of {}", known.join(", ")),
            };
            ignore("there is no such resource type", help);
            continue;
        };
        let (number, unit) = java::split_unit(amount);
        if number.starts_with('-') {
            ignore("it is negative", "write an amount from 0 up".to_owned());
            continue;
        }
        if !number.is_empty() && !["%", "w"].contains(&unit) && !ResourceType::is_unit(unit) {
            ignore("there is no such unit", "use a unit such as Mi, Gi or Ti".to_owned());
            continue;
        }
        // Only in a list of mixed kinds does Hadoop take a fraction of an amount, and drop it.
        let may_round = !is_amounts(&text.value) && ResourceType::is_unit(unit);
        let number =
            number.split_once('.').filter(|_| may_round).map_or(number, |(whole, _)| whole);
        match part(&types.all()[index], number, unit) {
            Some(Part::Weight(_)) if role == Role::Maximum && !tree.settings.legacy_queue_mode => {
                reader.reject_text(text, "amounts or percentages, as a maximum has no weights");
                return None;
            }
            Some(part) => parts[index] = part,
            None => {
                reader.reject_text(text, &format!("{expected}, with whole amounts"));
                return None;
            }
        }
    }
    if is_amounts(&text.value) && has_padded_amount(&text.value) {
        reader.reject_text(text, &format!("{expected}, with no space beside an amount"));
        return None;
    }
    usable(tree, text, parts, role)
}

fn has_padded_amount(text: &str) -> bool {
    let mut amounts = bracketed(text).trim_matches(['[', ']', ' ']).split(',');
    amounts.any(|item| item.split_once('=').is_some_and(|(_, amount)| amount.contains(' ')))
}

fn part(kind: &ResourceType, number: &str, unit: &str) -> Option<Part> {
    let fraction = || number.parse::<f32>().ok().filter(|n| n.is_finite() && *n >= 0.0);
    match unit {
        "%" => Some(Part::Percent(fraction()?.min(100.0))),
        "w" => Some(Part::Weight(fraction()?)),
        _ => {
            let number = number.parse().ok().filter(|number| *number >= 0)?;
            let amount = if unit.is_empty() { number } else { kind.convert(number, unit)? };
            Some(Part::Absolute(amount.min(Resources::LARGEST_AMOUNT)))
        }
    }
}

/// Drops the vectors that Hadoop reads as unset.
fn usable(tree: &Tree, text: &Setting<String>, parts: Vec<Part>, role: Role) -> Option<Share> {
    let ignore = |why: &str, help: String| {
        tree.reader.warn(&text.origin, format!("counts as unset, since {why}"), help);
        None
    };
    let is_zero =
        |part: &Part| [Part::Absolute(0), Part::Percent(0.0), Part::Weight(0.0)].contains(part);
    if parts.iter().all(is_zero) {
        return None;
    }
    if is_zero(&parts[0]) {
        return ignore("it has no memory", "add memory=MIB".to_owned());
    }
    let is_one_weight = matches!(parts[0], Part::Weight(_)) && parts.iter().all(|p| *p == parts[0]);
    if is_one_weight && role == Role::Capacity {
        return Some(Share::Uniform(parts[0]));
    }
    if tree.settings.legacy_queue_mode {
        if !parts.iter().all(|part| matches!(part, Part::Absolute(_))) {
            let help = format!("set {} to false", global("legacy-queue-mode.enabled"));
            return ignore("legacy queue mode takes only amounts in brackets", help);
        }
        if !is_amounts(&text.value) {
            return ignore("it has spaces outside its brackets", "remove them".to_owned());
        }
    }
    Some(Share::Each(parts))
}

/// The share as resources, if it is all amounts.
fn amounts(share: &Share) -> Option<Resources> {
    let Share::Each(parts) = share else { return None };
    let amount = |part: &Part| if let Part::Absolute(amount) = part { Some(*amount) } else { None };
    let amounts: Vec<i64> = parts.iter().map(amount).collect::<Option<_>>()?;
    Some(Resources::from_fn(amounts.len(), |index| amounts[index]))
}

/// Hadoop's comparison at start, when it has no nodes to take shares of: under the dominant
/// calculator, more of something and less of nothing.
pub(super) fn exceeds(tree: &Tree, amount: &Resources, limit: &Resources) -> bool {
    match tree.settings.calculator {
        Calculator::Memory => amount.memory > limit.memory,
        Calculator::Dominant => amount != limit && limit.fits_in(amount),
    }
}

fn check_amounts(tree: &Tree, own: &PartitionSettings, parents_most: Option<&Resources>) -> Stated {
    let describe = |amount: &Resources| tree.settings.resource_types.describe(amount);
    let (least, own_most) = (amounts(&own.capacity.value), amounts(&own.maximum.value));
    if let Some((most, limit)) = own_most.as_ref().zip(parents_most)
        && exceeds(tree, most, limit)
    {
        let problem = format!("is above the parent's maximum of {}", describe(limit));
        tree.reader.reject(&own.maximum.origin, problem, "lower it, or raise the parent's");
    }
    let most = own_most.or_else(|| least.as_ref().and(parents_most.cloned()));
    if let Some((least, limit)) = least.as_ref().zip(most.as_ref())
        && exceeds(tree, least, limit)
    {
        let problem = format!("is above the queue's maximum of {}", describe(limit));
        tree.reader.reject(&own.capacity.origin, problem, "lower it, or raise maximum-capacity");
    }
    Stated { in_amounts: false, least, most }
}
