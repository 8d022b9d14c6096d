//! A made-up cluster: its last week, and the day that is to come.

use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use heddle_history::Entry;
use heddle_model::Timestamp;

use crate::scenario::{AppSpec, TaskGroup};
use crate::{Error, Scenario, what_if};

const ROUND: Duration = Duration::from_secs(300);
const HOUR: Duration = Duration::from_secs(3600);
const ROUNDS_IN_AN_HOUR: u32 = 12;
const HOURS_IN_A_WEEK: u32 = 7 * 24;
/// How many hours the scenario that is to come lasts.
pub const HOURS_TO_COME: u32 = 24;
/// The tag of the applications that run at night and at weekends too.
const SCHEDULED: &str = "scheduled";

fn first_round() -> Result<Scenario, Error> {
    Scenario::parse(include_str!("cluster.toml"), Path::new("demo.toml"))
}

/// An application in the round that begins `at`, with other counts, and with times `slower` times as long.
fn again(app: &AppSpec, at: Duration, slower: u32, rng: &mut Rng) -> AppSpec {
    let percent = rng.u32(50..=110);
    let group = |group: &TaskGroup| TaskGroup {
        count: (group.count * percent).div_ceil(100),
        duration: group.duration.map(|time| time * slower),
        after: group.after * slower,
        ..group.clone()
    };
    let tasks = app.tasks.iter().map(group).collect();
    AppSpec { at: at + app.at * slower, tasks, ..app.clone() }
}

/// By UTC. The first day of 1970 was a Thursday.
fn is_working_hour(date: Timestamp) -> bool {
    let hour = date.millis() / HOUR.as_millis() as i64;
    (hour / 24 + 3) % 7 < 5 && (8..18).contains(&(hour % 24))
}

/// The scenario to replay. Within its first half minute, queues contend and preemption acts.
pub fn day_to_come() -> Result<Scenario, Error> {
    let (mut scenario, mut rng) = (first_round()?, Rng::with_seed(1));
    let first = scenario.apps.clone();
    for round in 1..HOURS_TO_COME * ROUNDS_IN_AN_HOUR {
        scenario.apps.extend(first.iter().map(|app| again(app, ROUND * round, 1, &mut rng)));
    }
    Ok(scenario)
}

/// The history of the week before `now`. A round takes an hour, and the usual time in the last two.
pub fn last_week(now: Timestamp) -> Result<Vec<(i64, Entry)>, Error> {
    let (mut scenario, mut rng) = (first_round()?, Rng::with_seed(2));
    let (first, week) = (std::mem::take(&mut scenario.apps), HOUR * HOURS_IN_A_WEEK);
    let start = Timestamp::of_millis(now.millis() - week.as_millis() as i64);
    for at in (0..HOURS_IN_A_WEEK - 2).map(|hour| HOUR * hour) {
        for app in &first {
            if app.tags.contains(SCHEDULED) || is_working_hour(start + at) || rng.u8(..10) == 0 {
                scenario.apps.push(again(app, at, ROUNDS_IN_AN_HOUR, &mut rng));
            }
        }
    }
    for at in (1..=2 * ROUNDS_IN_AN_HOUR).rev().map(|before| week - ROUND * before) {
        scenario.apps.extend(first.iter().map(|app| again(app, at, 1, &mut rng)));
    }
    let mut entries = what_if::record(scenario, start)?;
    entries.retain(|(time, _)| *time <= now.millis());
    Ok(entries)
}
