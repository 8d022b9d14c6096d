//! The report, for a terminal.

use std::io::{self, Write};

use heddle_config::{Colour, render};

use super::Report;
use super::against::Comparison;
use super::landing::Landings;
use super::queues::Queue;
use crate::output::{printable, table};

pub fn write(out: &mut impl Write, report: &Report, colour: Colour) -> io::Result<()> {
    write!(out, "{}", render(&report.diagnostics, colour))?;
    for note in &report.notes {
        writeln!(out, "note: {}\n", printable(note))?;
    }
    let errors = report.diagnostics.iter().filter(|found| found.is_error()).count();
    if !report.queues.is_empty() {
        writeln!(out, "{}\n", tree(&report.queues))?;
    }
    if let Some(user) = &report.user {
        landings(out, user)?;
    }
    if let Some(comparison) = &report.against {
        changes(out, comparison)?;
    }
    let count = |count: usize, what: &str| match count {
        0 => format!("no {what}s"),
        1 => format!("1 {what}"),
        _ => format!("{count} {what}s"),
    };
    let warnings = report.diagnostics.len() - errors;
    writeln!(out, "{}, {}", count(errors, "error"), count(warnings, "warning"))
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

fn tree(queues: &[Queue]) -> String {
    let is_fair = queues.iter().any(|queue| queue.fair.is_some());
    let mut rows = Vec::new();
    for queue in queues {
        let indent = "  ".repeat(queue.path.matches('.').count());
        let name = queue.path.rsplit('.').next().unwrap_or_default();
        let mut row = vec![
            format!("{indent}{name}{}", if queue.makes_queues { ".*" } else { "" }),
            queue.guarantee.to_string(),
            queue.maximum.to_string(),
        ];
        row.extend(match &queue.fair {
            Some(fair) => [fair.weight.to_string(), or_dash(fair.minimum.unless_zero())],
            None => [or_dash(queue.one_user.as_ref()), or_dash(queue.max_apps)],
        });
        row.extend([
            or_dash(queue.max_running_apps),
            or_dash(queue.am_fraction.map(|part| format!("{}%", (part * 1000.0).round() / 10.0))),
            or_dash(queue.leaf.then_some(if queue.preemptable { "yes" } else { "no" })),
            if queue.is_stopped() {
                "nobody: stopped".to_owned()
            } else {
                queue.submit.to_string()
            },
        ]);
        rows.push(row);
        rows.extend(queue.labels.iter().map(|partition| {
            let name = format!("{indent}{name} [{}]", partition.label);
            vec![name, partition.guarantee.to_string(), partition.maximum.to_string()]
        }));
    }
    let start = if is_fair {
        ["QUEUE", "STEADY SHARE", "MAXIMUM", "WEIGHT", "MINIMUM"]
    } else {
        ["QUEUE", "GUARANTEE", "MAXIMUM", "PER USER", "MAX APPS"]
    };
    table(
        &[&start[..], &["MAX RUNNING", "AM LIMIT", "PREEMPTABLE", "WHO MAY SUBMIT"]].concat(),
        rows,
    )
}

fn landings(out: &mut impl Write, user: &Landings) -> io::Result<()> {
    let groups = match (user.groups.join(", "), user.groups_from) {
        (_, "nowhere") => "not known; give --ask-ldap or --groups".to_owned(),
        (none, "system") if none.is_empty() => "none on this machine; give --groups".to_owned(),
        (none, _) if none.is_empty() => "none".to_owned(),
        (groups, "system") => format!("{groups}, on this machine"),
        (groups, "ldap") => format!("{groups}, from LDAP"),
        (groups, _) => groups,
    };
    if let Some(principal) = &user.principal {
        writeln!(out, "{}", printable(&format!("{principal} has the short name {}", user.name)))?;
    }
    writeln!(out, "{}", printable(&format!("User {} (groups: {groups})", user.name)))?;
    let rows = user.submissions.iter().map(|landing| {
        vec![
            landing.asks_for.clone().unwrap_or_else(|| "no queue".to_owned()),
            landing.queue.clone().unwrap_or_else(|| "refused".to_owned()),
            landing.why.clone(),
        ]
    });
    writeln!(out, "{}\n", table(&["SUBMITTED TO", "PLACED IN", "WHY"], rows))
}

/// The table's words for a change's `what`, which the JSON gives as it is.
fn label(what: &str) -> &str {
    match what {
        "queue" => "kind of queue",
        "one user" => "maximum per user",
        "applications" => "maximum applications",
        "running applications" => "maximum running applications",
        "fraction for AMs" => "AM limit",
        "seconds under its share" => "fair share preemption timeout (s)",
        "seconds under its minimum" => "minimum share preemption timeout (s)",
        other => other,
    }
}

fn changes(out: &mut impl Write, comparison: &Comparison) -> io::Result<()> {
    let (of_queues, others): (Vec<_>, Vec<_>) =
        comparison.changes.iter().partition(|change| change.queue.is_some());
    if !of_queues.is_empty() {
        let rows = of_queues.iter().map(|change| {
            let sides = [&change.old, &change.new].map(|side| or_dash(side.as_ref()));
            [[or_dash(change.queue.as_ref()), label(&change.what).to_owned()], sides].concat()
        });
        writeln!(out, "{}\n", table(&["QUEUE", "SETTING", "OLD", "NEW"], rows))?;
    }
    // One long value, such as a list of mappings, would stretch every row of a table.
    for change in &others {
        let [old, new] =
            [&change.old, &change.new].map(|side| side.as_deref().unwrap_or("not set"));
        writeln!(out, "{}", printable(&format!("{}: {old} -> {new}", change.what)))?;
    }
    if !others.is_empty() {
        writeln!(out)?;
    }
    let reshapes = of_queues.iter().any(|change| change.what == "queue" && change.old.is_some());
    let verdict = if comparison.changes_scheduler {
        "This takes a restart."
    } else if comparison.refresh_refused {
        "A refresh would be refused."
    } else if comparison.changes.is_empty() {
        "Nothing changes."
    } else if reshapes {
        "A refresh would be accepted. Under the Capacity Scheduler, a queue must have no \
         applications before it is removed or changes between leaf and parent."
    } else {
        "A refresh would be accepted."
    };
    writeln!(out, "{verdict}\n")
}
