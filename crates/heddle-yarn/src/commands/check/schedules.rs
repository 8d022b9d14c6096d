//! Whether each schedule could begin and end, and which is in force.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use heddle_config::{Config, Diagnostic, Schedules, when};
use heddle_manager::Manager;
use heddle_model::{Caller, Timestamp};

use super::Report;

const CHANGES_SHOWN: usize = 4;
/// A schedule must apply within this time.
const HORIZON: Duration = Duration::from_secs(3 * 366 * 86_400);

pub fn add(report: &mut Report, config: &Config) {
    let (schedules, caller) =
        (&config.schedules, Caller::without_groups(config.server_user.clone()));
    for schedule in schedules.all() {
        for (old, new, verb) in [
            (&config.manager, &schedule.settings, "begin"),
            (&schedule.settings, &config.manager, "end"),
        ] {
            if let Err(refusal) =
                Manager::new(old.clone(), Timestamp::default()).refresh(new.clone(), &caller)
            {
                let error = Diagnostic::error(format!(
                    "schedule {} could not {verb}: {}",
                    schedule.name, refusal.message
                ));
                report.diagnostics.insert(
                    0,
                    error.at(Some(schedule.place.clone())).help("leave that setting out of it"),
                );
            }
        }
    }
    if !schedules.all().is_empty() && !report.diagnostics.iter().any(Diagnostic::is_error) {
        look_ahead(report, schedules);
    }
}

fn look_ahead(report: &mut Report, schedules: &Schedules) {
    let words = |name: Option<&String>| {
        name.map_or("no schedule".to_owned(), |name| format!("schedule {name}"))
    };
    let (name_at, now) =
        (|time| schedules.at(time).map(|own| &own.name), Timestamp::from(SystemTime::now()));
    let (mut unseen, mut last) =
        (BTreeSet::from_iter(schedules.all().iter().map(|own| &own.name)), name_at(now));
    let mut parts = vec![format!("{} is in force now", words(last))];
    for time in std::iter::successors(Some(now), |time| schedules.next_look(*time)) {
        let name = name_at(time);
        name.inspect(|name| _ = unseen.remove(name));
        if name != std::mem::replace(&mut last, name) {
            let local = when::to_jiff(time).to_zoned_datetime(schedules.zone().clone());
            parts.push(format!(
                "then {} from {}",
                words(name),
                local.strftime("%a %Y-%m-%d %H:%M %Z")
            ));
        }
        if time > now + HORIZON || (unseen.is_empty() && parts.len() > CHANGES_SHOWN) {
            break;
        }
    }
    parts.truncate(CHANGES_SHOWN + 1);
    report.notes.push(parts.join("; "));
    for schedule in schedules.all().iter().filter(|own| unseen.contains(&own.name)) {
        let warning = Diagnostic::warning(format!(
            "schedule {} is never in force in the next three years",
            schedule.name
        ));
        let help = "correct its dates and days, or move it above a schedule that hides it";
        report.diagnostics.push(warning.at(Some(schedule.place.clone())).help(help));
    }
}
