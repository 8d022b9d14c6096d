//! The history that a manager would keep of a workload.

use std::time::Duration;

use heddle_history::{Entry, PartitionUse, Recorder};
use heddle_manager::Manager;
use heddle_model::Timestamp;

use super::Player;
use crate::what_if::Options;
use crate::what_if::setup::Setup;
use crate::what_if::workload::Workload;
use crate::{Error, Scenario};

/// A server samples each second, which would take a turn for each second of the run.
const SAMPLE_EVERY: Duration = Duration::from_secs(30);

/// Plays a scenario, with its own settings, from the date `start` on. The entries are oldest first.
pub fn record(scenario: Scenario, start: Timestamp) -> Result<Vec<(i64, Entry)>, Error> {
    let setup = Setup::of_scenario(scenario.clone())?;
    let (workload, types) =
        (Workload::of_scenario(scenario), &setup.config.manager.scheduler.resource_types);
    let (mut recorder, mut entries, mut due) = (Recorder::new(types.clone()), Vec::new(), start);
    let mut sample_partitions = |manager: &mut Manager| {
        let date = manager.clock().date;
        if date >= due {
            let all = manager.partition_reports();
            let all = all.iter().map(|own| PartitionUse::of(own, types));
            entries.push((date.millis(), Entry::Partitions(all.collect())));
            due = date + SAMPLE_EVERY;
        }
    };
    let history = Some((start, &mut recorder));
    let mut player = Player::new(&workload, &setup, false, history, &mut sample_partitions)?;
    player.driver.manager.sample_every(SAMPLE_EVERY);
    player.run(&Options::default(), &|_| {})?;
    entries.extend(recorder.take_entries());
    entries.sort_by_key(|(time, _)| *time);
    Ok(entries)
}
