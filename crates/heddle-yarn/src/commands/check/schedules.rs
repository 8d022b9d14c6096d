//! Whether each schedule could begin and end, and which is in force.

use std::time::SystemTime;

use heddle_config::{Config, Diagnostic, when};
use heddle_manager::Manager;
use heddle_model::{Caller, Timestamp};

use super::Report;

/// So many changes are looked for in at most so many steps, each of which is up to a day.
const CHANGES_SHOWN: usize = 4;
const MOST_STEPS: usize = 2000;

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
    let name = |time| {
        schedules.at(time).map_or("no schedule".to_owned(), |own| format!("schedule {}", own.name))
    };
    let now = Timestamp::from(SystemTime::now());
    let looks = Vec::from_iter(
        std::iter::successors(Some(now), |time| schedules.next_look(*time)).take(MOST_STEPS),
    );
    let changes = looks
        .array_windows()
        .filter(|[before, time]| name(*before) != name(*time))
        .take(CHANGES_SHOWN);
    let changes = changes.map(|&[_, time]| {
        let local = when::to_jiff(time).to_zoned_datetime(schedules.zone().clone());
        format!("; then {} from {}", name(time), local.strftime("%a %Y-%m-%d %H:%M %Z"))
    });
    if !schedules.all().is_empty() {
        report.notes.push(format!("{} is in force now{}", name(now), String::from_iter(changes)));
    }
}
