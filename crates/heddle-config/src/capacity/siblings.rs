//! Legacy queue mode's rules for how the capacities of a family fit together.

use std::collections::BTreeMap;

use heddle_model::settings::{Part, Share};
use heddle_model::words;
use heddle_model::{Label, Origin, Resources};

use super::scope::Scope;
use super::tree::{Queue, Tree};
use super::{global, labels, share};
use crate::Diagnostic;

/// How far a sum of fractions may be from 0 or 1.
const TOLERANCE: f32 = 0.0005;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Percentages,
    Weights,
    Amounts,
}

impl Mode {
    fn name(self) -> &'static str {
        match self {
            Mode::Percentages => "a percentage",
            Mode::Weights => "a weight",
            Mode::Amounts => "an absolute amount",
        }
    }
}

fn mode_help() -> String {
    format!("use one kind of capacity, or set {} to false", global("legacy-queue-mode.enabled"))
}

fn percent(queue: &Queue, label: &Label) -> f32 {
    match queue.settings.partitions.get(label).map(|partition| &partition.capacity.value) {
        Some(Share::Uniform(Part::Percent(percent))) => *percent,
        _ => 0.0,
    }
}

fn is_sound(scope: &Scope, queue: &Queue) -> bool {
    let mut partitions = queue.settings.partitions.values();
    !partitions.any(|partition| scope.reader.is_rejected(&partition.capacity.origin.key.text()))
}

/// The modes in which `queues` state capacities for the partitions of `parent`, each with a key.
/// A capacity of 0 has no mode.
fn modes<'a>(queues: &'a [Queue], parent: &Queue) -> Vec<(Mode, &'a Origin)> {
    let mut modes: Vec<(Mode, &Origin)> = Vec::new();
    for (label, partition) in queues.iter().flat_map(|queue| queue.settings.partitions.iter()) {
        let mode = match partition.capacity.value {
            _ if !parent.stated.contains_key(label) => continue,
            Share::Uniform(Part::Percent(percent)) if percent > 0.0 => Mode::Percentages,
            Share::Uniform(Part::Weight(_)) => Mode::Weights,
            Share::Each(_) => Mode::Amounts,
            Share::Uniform(_) => continue,
        };
        // Hadoop overlooks the percentages that are listed before an amount, and starts.
        modes.retain(|(seen, _)| (*seen, mode) != (Mode::Percentages, Mode::Amounts));
        if modes.iter().all(|(seen, _)| *seen != mode) {
            modes.push((mode, &partition.capacity.origin));
        }
    }
    modes
}

/// The mode that all the queues use, or `None` once a mixture has been reported.
fn one_mode(scope: &Scope, queues: &[Queue], parent: &Queue) -> Option<Mode> {
    match modes(queues, parent)[..] {
        [] => Some(Mode::Percentages),
        [(mode, _)] => Some(mode),
        [(first, first_key), (second, second_key), ..] => {
            let problem =
                format!("is {}, but {} is {}", second.name(), first_key.key, first.name());
            scope.reader.reject(second_key, problem, mode_help());
            None
        }
    }
}

pub(super) fn use_weights(children: &[Queue], parent: &Queue) -> bool {
    children.is_empty() || modes(children, parent).iter().any(|(mode, _)| *mode == Mode::Weights)
}

/// Whether children that have no capacity would be a mistake under this queue.
pub(super) fn needs_shares_below(queue: &Queue) -> bool {
    modes(std::slice::from_ref(queue), queue).iter().any(|(mode, _)| *mode != Mode::Weights)
}

/// A queue's partitions are either all in amounts or none is.
pub(super) fn check_labels_agree(scope: &Scope, queue: &Queue) {
    let find = |wanted: bool| queue.stated.iter().find(|(_, stated)| stated.in_amounts == wanted);
    if let Some(((absolute, _), (other, _))) = find(true).zip(find(false))
        && is_sound(scope, queue)
    {
        let origin = scope.reader.origin(&labels::key(scope, absolute, "capacity"));
        let other = labels::key(scope, other, "capacity");
        scope.reader.reject(
            &origin,
            format!("is an absolute amount, but {other} is not"),
            mode_help(),
        );
    }
}

/// `names` is the list of children as written, in which one that is named twice counts twice.
pub(super) fn check(
    tree: &Tree,
    scope: &Scope,
    parent: &Queue,
    children: &[Queue],
    names: &[&str],
) {
    let all_sound = children.iter().chain([parent]).all(|queue| is_sound(scope, queue));
    if tree.is_incomplete() || !all_sound {
        return;
    }
    let own = std::slice::from_ref(parent);
    let parent_mode = if !scope.is_root() {
        one_mode(scope, own, parent)
    } else if use_weights(own, parent) {
        Some(Mode::Weights)
    } else if parent.stated.values().any(|stated| stated.least.is_some()) {
        Some(Mode::Amounts)
    } else {
        Some(Mode::Percentages)
    };
    let Some((parent_mode, mode)) = parent_mode.zip(one_mode(scope, children, parent)) else {
        return;
    };
    let family = Family { scope, parent, parent_mode };
    if !scope.is_root() && (mode == Mode::Amounts) != (parent_mode == Mode::Amounts) {
        let message = format!(
            "{} has {} as its capacity, but each of its children must then have one too, not {}",
            scope.path,
            parent_mode.name(),
            mode.name()
        );
        return family.error(message, mode_help());
    }
    let by_path: BTreeMap<_, _> = children.iter().map(|c| (&c.settings.path, c)).collect();
    let listed = names.iter().filter_map(|name| by_path.get(&scope.path.child(name)).copied());
    let mut by_label: BTreeMap<&Label, Vec<&Queue>> = BTreeMap::new();
    for child in listed {
        child.stated.keys().for_each(|label| by_label.entry(label).or_default().push(child));
    }
    for label in parent.stated.keys() {
        let members = by_label.get(label).map_or(&[][..], Vec::as_slice);
        match mode {
            Mode::Amounts => family.check_amounts(tree, label, members),
            Mode::Percentages => family.check_percentages(label, members),
            Mode::Weights => {}
        }
    }
}

struct Family<'a> {
    scope: &'a Scope<'a>,
    parent: &'a Queue,
    parent_mode: Mode,
}

impl Family<'_> {
    fn error(&self, message: String, help: String) {
        let list = self.scope.reader.origin(&self.scope.key("queues"));
        self.scope.reader.report(Diagnostic::error(message).at(list.place).help(help));
    }

    fn subject(&self, label: &Label) -> String {
        let partition =
            if label.is_default() { String::new() } else { format!(" for label {label}") };
        format!("the capacities of the children of {}{partition}", self.scope.path)
    }

    fn check_amounts(&self, tree: &Tree, label: &Label, children: &[&Queue]) {
        let least = |queue: &Queue| queue.stated.get(label)?.least.clone();
        let sum: Resources =
            children.iter().filter_map(|c| least(c)).collect::<Vec<_>>().iter().sum();
        if let Some(own) = least(self.parent).filter(|own| share::exceeds(tree, &sum, own)) {
            let types = &tree.settings.resource_types;
            let (sum, own) = (types.describe(&sum), types.describe(&own));
            let message = format!("{} add up to {sum}, above its own {own}", self.subject(label));
            self.error(message, format!("raise {}", labels::key(self.scope, label, "capacity")));
        }
        for child in children.iter().filter(|child| percent(child, label) > 0.0) {
            let origin = &child.settings.partitions[label].capacity.origin;
            self.scope.reader.warn(origin, "is a percentage among absolute amounts", mode_help());
        }
    }

    fn check_percentages(&self, label: &Label, children: &[&Queue]) {
        let fraction: f32 = children.iter().map(|child| percent(child, label) / 100.0).sum();
        let (is_whole, is_zero) = ((1.0 - fraction).abs() <= TOLERANCE, fraction <= TOLERANCE);
        let own = percent(self.parent, label) / 100.0;
        let zero_key = self.scope.key("allow-zero-capacity-sum");
        let strict =
            self.parent_mode == Mode::Percentages && !self.scope.reader.flag(&zero_key, false);
        let subject = self.subject(label);
        if is_whole && strict && own <= 0.0 {
            let key = labels::key(self.scope, label, "capacity");
            let help = format!("set {key}, or set {zero_key} to true");
            self.error(format!("{subject} add up to 100, but its own is 0"), help);
        } else if is_zero && strict && own > TOLERANCE {
            let child = Scope::declared(self.scope.reader, self.scope.path.child("CHILD"));
            let own_key = labels::key(self.scope, label, "capacity");
            let help = match self.scope.reader.trimmed(&own_key).filter(|own| own.value == "-1") {
                Some(own) => {
                    // Any key of the label that is left would bring the label, and this error, back.
                    let others = labels::key(self.scope, label, "");
                    let others = self
                        .scope
                        .reader
                        .properties
                        .below(&others)
                        .filter(|name| *name != "capacity")
                        .map(|name| format!("{others}{name}"));
                    let all = words::all_of([own.origin.key.to_string()].into_iter().chain(others));
                    format!("remove {all}; a capacity of -1 counts as 100")
                }
                None => format!("set {} for each child", labels::key(&child, label, "capacity")),
            };
            self.error(format!("{subject} add up to 0, not 100"), help);
        } else if !is_whole && !is_zero {
            let share = |c: &&Queue| format!("{} {}", c.settings.path.name(), percent(c, label));
            let mut shares: Vec<String> = children.iter().take(20).map(share).collect();
            shares.extend((children.len() > 20).then(|| "...".to_owned()));
            let sum = (fraction * 100_000.0).round() / 1000.0;
            let advice = if sum == 1.0 {
                "write percentages, not fractions"
            } else {
                "change one or more of them"
            };
            let help = format!("{advice}: {}", shares.join(", "));
            self.error(format!("{subject} add up to {sum}, not 100"), help);
        }
    }
}
