//! Explanations as lines of text.

use heddle_model::words::{count, duration, master_part, some_of};
use heddle_model::{
    Explanation, Holder, Holding, Obstacle, QueueExplanation, Remedy, ResourceTypes, Resources,
    WaitGroup, WaitingRequest,
};

const HELD_BY: &str = "Held by";
const REFRESH: &str = "After changing a setting, run `heddle refresh`.";

/// A line's title, and its text.
type Detail = (&'static str, String);

fn titles(first: &'static str, rest: &'static str) -> impl Iterator<Item = &'static str> {
    [first].into_iter().chain(std::iter::repeat(rest))
}

fn line((title, text): Detail) -> String {
    format!("  {title:<12}{text}")
}

fn indented((title, text): Detail) -> String {
    format!("    {title:<10}{text}")
}

pub fn of_app(explanation: &Explanation, types: &ResourceTypes) -> Vec<String> {
    let Explanation { app, user, queue, state, summary, waited, holds, master, .. } = explanation;
    let waited = waited.map(|time| format!(", and has waited {}", duration(time)));
    let status = format!("{app} of {user} in {queue} is {state}{}", waited.unwrap_or_default());
    let mut lines = vec![summary.clone(), String::new(), status];
    if !holds.is_zero() {
        lines.push(format!("It holds {}{}", types.describe(holds), master_part(holds, master)));
    }
    for wait in &explanation.waits {
        lines.extend(
            wait.request.iter().flat_map(|request| [String::new(), heading(request, types)]),
        );
        let preemption = wait.preemption.iter().map(|note| ("Preemption", note));
        let mut listed: &[Holder] = &[];
        for (title, obstacle) in titles("Because", "Also").zip(&wait.obstacles).chain(preemption) {
            lines.push(line((title, obstacle.text.clone())));
            let is_repeat = obstacle.holders == listed;
            let details = details(obstacle, types).into_iter();
            lines.extend(
                details.take_while(|(title, _)| !is_repeat || *title != HELD_BY).map(indented),
            );
            if !obstacle.holders.is_empty() {
                listed = &obstacle.holders;
            }
        }
        lines.extend(wait.outlook.iter().map(|outlook| line(("Outlook", outlook.text.clone()))));
        for (remedy, title) in wait.reasons().flat_map(Obstacle::fixes).zip(titles("Fix", "Or")) {
            lines.extend(fix(title, remedy));
        }
    }
    if explanation.more_requests > 0 {
        lines.extend([
            String::new(),
            format!("Lower-priority requests also waiting: {}", explanation.more_requests),
        ]);
    }
    if explanation.advises_settings() {
        lines.extend([String::new(), REFRESH.to_owned()]);
    }
    lines
}

pub fn of_queue(explanation: &QueueExplanation, types: &ResourceTypes) -> Vec<String> {
    let mut lines = vec![explanation.summary.clone()];
    for group in &explanation.groups {
        let WaitGroup { reason, apps, queues, containers, size, longest_wait, .. } = group;
        let wanted =
            format!("{}, with {} in all", count(containers, "container"), types.describe(size));
        lines.extend([
            String::new(),
            format!("{} in {}", count(apps.len(), "application"), some_of(queues)),
        ]);
        lines.push(line(("Because", reason.text.clone())));
        lines.extend(details(reason, types).into_iter().map(indented));
        lines.extend(group.is_deadlock.then(|| {
            line(("Also", "this is a deadlock, which will not end by itself".to_owned()))
        }));
        if let Some(note) = &group.preemption {
            lines.push(line(("Preemption", note.text.clone())));
            lines.extend(details(note, types).into_iter().map(indented));
        }
        lines.push(line(("Pending", wanted)));
        lines.extend(
            apps.first().map(|app| {
                line(("Longest", format!("{app} has waited {}", duration(*longest_wait))))
            }),
        );
    }
    if explanation.more_apps > 0 {
        let more = count(explanation.more_apps, "more application");
        lines.extend([
            String::new(),
            format!("Not shown: {more} that you may not view, or with a rarer cause."),
        ]);
    }
    if let Some(remedy) = &explanation.fix {
        lines.extend([
            String::new(),
            "The single change that starts the most applications".to_owned(),
        ]);
        lines.extend(fix("Fix", remedy));
        if !remedy.changes.is_empty() {
            lines.extend([String::new(), REFRESH.to_owned()]);
        }
    }
    lines
}

fn heading(request: &WaitingRequest, types: &ResourceTypes) -> String {
    let WaitingRequest { key, size, label, is_master, .. } = request;
    let label = if label.is_default() { String::new() } else { format!(", with label {label}") };
    let size = types.describe(size);
    if *is_master {
        format!("It waits to start its application master (AM), of {size}{label}")
    } else {
        let containers = count(request.count, "container");
        format!(
            "It waits for {containers} of {size}{label} (request {}, priority {})",
            key.id, key.priority
        )
    }
}

fn fix(title: &'static str, remedy: &Remedy) -> impl Iterator<Item = String> {
    let result = remedy.result.iter().map(|result| ("Result", result.text.clone()));
    [line((title, remedy.text.clone()))].into_iter().chain(result.map(indented))
}

/// The lines below a reason, but for its remedies.
fn details(obstacle: &Obstacle, types: &ResourceTypes) -> Vec<Detail> {
    let setting = obstacle.setting.iter().map(|origin| ("Setting", origin.to_string()));
    let until = obstacle
        .until
        .and_then(|time| jiff::Timestamp::from_second((time.0 / 1000).cast_signed()).ok());
    let until = until.map(|time| ("Until", time.to_string()));
    let holders = titles(HELD_BY, "").zip(obstacle.holders.iter().map(|each| holder(each, types)));
    setting.chain(until).chain(holders).collect()
}

fn holder(holder: &Holder, types: &ResourceTypes) -> String {
    let has = |amount: &Resources| format!(": {}", types.describe(amount));
    match holder {
        Holder::Queue { path, amount, share } => {
            format!("queue {path}{} (its share is {} MiB)", has(amount), share.memory)
        }
        Holder::App { id, user, queue, holding } => {
            let holding = holding.as_ref().map(|Holding { amount, master, held }| {
                format!(", for {}{}{}", duration(*held), has(amount), master_part(amount, master))
            });
            format!("{id} of {user} in {queue}{}", holding.unwrap_or_default())
        }
        Holder::Others { apps, amount } => {
            count(apps, "other application") + &amount.as_ref().map(has).unwrap_or_default()
        }
    }
}
