//! Remedies and their results in words.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_config::edit::ConfCopy;
use heddle_manager::{Ending, Fork};
use heddle_model::words::{all_of, count, duration, some_of};
use heddle_model::{
    PreemptionReport, QueuePath, Remedy, RemedyKind, SettingChange, TrialResult, WaitingRequest,
};

use crate::trials::{Gain, Target, Trials};

/// What to do, as an order without its full stop.
pub(crate) fn of_remedy(remedy: &Remedy, request: &WaitingRequest, trials: &Trials<'_>) -> String {
    let types = &trials.manager().scheduler_settings().resource_types;
    let size = types.describe(&remedy.size.clone().unwrap_or_default());
    let label = remedy.label.as_ref().filter(|label| !label.is_default());
    let with_label = label.map(|label| format!(" with label {label}"));
    let ask = if request.is_master {
        "submit it again, and ask for an AM"
    } else {
        "have it ask for containers"
    };
    let action = match remedy.kind {
        RemedyKind::Set => None,
        RemedyKind::Refresh => Some("run `heddle refresh`".to_owned()),
        RemedyKind::EndApps => Some(format!("kill {}", all_of(&remedy.apps))),
        RemedyKind::Prioritize => {
            remedy.priority.map(|priority| format!("raise its priority to {priority}"))
        }
        RemedyKind::Move => remedy.queue.as_ref().map(|queue| format!("move it to queue {queue}")),
        RemedyKind::Shrink => Some(format!("{ask} of at most {size}")),
        RemedyKind::Relabel => {
            Some(format!("{ask}{}", with_label.unwrap_or(" with no label".to_owned())))
        }
        RemedyKind::AddNodes => Some(format!(
            "add {} of {size}{}",
            count(remedy.count.unwrap_or(1), "node"),
            with_label.unwrap_or_default()
        )),
        RemedyKind::Wait | RemedyKind::Relax | RemedyKind::RepairNodes | RemedyKind::Other => {
            Some(remedy.text.clone())
        }
    };
    let settings = (!remedy.changes.is_empty()).then(|| of_changes(&remedy.changes, trials.conf()));
    Vec::from_iter(settings.into_iter().chain(action)).join("; then ")
}

pub(crate) fn of_changes(changes: &[SettingChange], conf: &ConfCopy) -> String {
    let mut by_file = BTreeMap::<_, Vec<String>>::new();
    for SettingChange { setting, value } in changes {
        by_file
            .entry(conf.file_of(setting))
            .or_default()
            .push(format!("{} to {value}", setting.key));
    }
    let each = by_file
        .into_iter()
        .map(|(file, own)| format!("in {}, set {}", file.display(), all_of(own)));
    Vec::from_iter(each).join("; ")
}

/// A time in a fork as a round time by which it will have happened in the cluster too.
pub(crate) fn stated(time: Duration, fork: &Fork) -> Duration {
    let seconds = (time + fork.slack(time)).as_millis().div_ceil(1000) as u64;
    let step = match seconds {
        ..=5 => 1,
        6..=120 => 5,
        _ => 30,
    };
    Duration::from_secs(seconds.next_multiple_of(step))
}

pub(crate) fn by_queue<'a>(
    victims: impl Iterator<Item = &'a PreemptionReport>,
) -> Vec<(QueuePath, u32)> {
    let mut counts = BTreeMap::<&QueuePath, u32>::new();
    victims.for_each(|victim| *counts.entry(&victim.queue).or_default() += 1);
    counts.into_iter().map(|(queue, count)| (queue.clone(), count)).collect()
}

/// The clause that ends a result, which is empty if nothing is taken.
pub(crate) fn takes(preempted: &[(QueuePath, u32)]) -> String {
    let each = preempted
        .iter()
        .map(|(queue, lost)| format!("{} in {queue}", count(lost, "running container")));
    if preempted.is_empty() { String::new() } else { format!("; kills {}", some_of(each)) }
}

/// What a request of `wanted` containers has got in `fork`, and at whose cost beyond `unchanged`.
pub(crate) fn result(
    fork: &Fork,
    target: Target,
    gain: Gain,
    wanted: u32,
    unchanged: &Fork,
    ending: Ending,
) -> TrialResult {
    let Gain { containers, first, last } = gain;
    let (starts_in, ends_in) = (stated(first, fork), stated(last, fork));
    let part = match ending {
        _ if containers >= wanted && containers == 2 => "both containers".to_owned(),
        _ if containers >= wanted => format!("all {containers} containers"),
        Ending::OutOfWork => format!("at least {containers} of its {wanted} containers"),
        Ending::Done | Ending::Settled => format!("{containers} of its {wanted} containers"),
    };
    let mut text = format!("starts in about {}", duration(starts_in));
    if ends_in > starts_in {
        text += &format!(", and has {part} in about {}", duration(ends_in));
    } else if wanted > 1 {
        text += &format!(", with {part}");
    }
    let preempted = by_queue(fork.preempted().filter(|victim| victim.beneficiary == target.0));
    text += &takes(&preempted);
    let for_others =
        |fork: &Fork| fork.preempted().filter(|victim| victim.beneficiary != target.0).count();
    if let more @ 1.. = for_others(fork).saturating_sub(for_others(unchanged)) {
        text +=
            &format!("; preemption also kills {} for other applications", count(more, "container"));
    }
    TrialResult {
        text,
        app: target.0,
        request: target.1,
        starts_in,
        ends_in,
        containers,
        apps_started: None,
        preempted,
    }
}
