//! Named sets of queue settings, each of which is in force at its own times.

mod calendar;
mod file;
mod window;

use std::collections::BTreeSet;

use heddle_model::settings::ManagerSettings;
use heddle_model::{Place, QueuePath, SettingChange, Timestamp};
use jiff::tz::TimeZone;

use crate::edit::ConfCopy;
use crate::reader::Reader;
use crate::{Config, Diagnostic, Severity};
pub use calendar::Calendar;

pub const SCHEDULES_FILE: &str = "schedules.toml";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedules {
    calendar: Calendar,
    all: Vec<Schedule>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub name: String,
    pub place: Place,
    pub changes: Vec<SettingChange>,
    /// Those of the files, with `changes`.
    pub settings: ManagerSettings,
}

impl Schedules {
    pub fn zone(&self) -> &TimeZone {
        self.calendar.zone()
    }

    pub fn all(&self) -> &[Schedule] {
        &self.all
    }

    pub fn settings_mut(&mut self) -> impl Iterator<Item = &mut ManagerSettings> {
        self.all.iter_mut().map(|schedule| &mut schedule.settings)
    }

    pub fn at(&self, time: Timestamp) -> Option<&Schedule> {
        let name = self.calendar.at(time)?;
        self.all.iter().find(|own| own.name == name)
    }

    /// A time after `time`, before which [`Schedules::at`] stays the same. `None` if there are none.
    pub fn next_look(&self, time: Timestamp) -> Option<Timestamp> {
        self.calendar.next_look(time)
    }
}

fn paths(settings: &ManagerSettings) -> BTreeSet<QueuePath> {
    settings.scheduler.root.flatten().into_iter().map(|queue| queue.path.clone()).collect()
}

/// Loads the configuration once more for each schedule, and reports what is wrong only then.
pub(crate) fn read(reader: &Reader) -> Schedules {
    let Some((text, start)) = reader.properties.schedules() else { return Schedules::default() };
    let (zone, entries) = file::parse(reader, text, start);
    let calendar = Calendar::new(zone, &entries);
    let plain = ConfCopy::new(reader.properties.without_schedules().into(), reader.env);
    let findings = |copy: &ConfCopy| Config::for_simulation(copy.properties(), reader.env);
    let known = findings(&plain);
    if known.has_errors() {
        return Schedules::default();
    }
    let declared = known.best_effort().map(|config| paths(&config.manager)).unwrap_or_default();
    let known = BTreeSet::from_iter(known.diagnostics.into_iter().map(|found| found.message));
    let check = |file::Entry { name, place, changes, .. }| {
        let about = |found: Diagnostic| {
            let named = changes.iter().find(|own| found.message.contains(&*own.setting.key.text()));
            let place = named.and_then(|own| own.setting.place.clone()).unwrap_or(place.clone());
            // Hadoop passes over a slip in its own files, but nobody has to here.
            let is_slip = named.is_some() && found.message.contains(" is ignored");
            let severity = if is_slip { Severity::Error } else { found.severity };
            Diagnostic {
                message: format!("under schedule {name}, {}", found.message),
                severity,
                ..found
            }
            .at(Some(place))
        };
        let copy = plain.with(&changes);
        let loaded = findings(
            &copy
                .map_err(|error| reader.report(about(Diagnostic::error(error.to_string()))))
                .ok()?,
        );
        let settings = loaded.best_effort().map(|config| config.manager.clone());
        for path in settings.iter().flat_map(paths).filter(|path| !declared.contains(path)) {
            let error = Diagnostic::error(format!("{path} is set, but is not declared"));
            reader.report(about(
                error.help("correct the name, or declare the queue in the allocation file"),
            ));
        }
        let new = loaded.diagnostics.into_iter().filter(|found| !known.contains(&found.message));
        new.for_each(|found| reader.report(about(found)));
        Some(Schedule { settings: settings?, name, place, changes })
    };
    Schedules { calendar, all: entries.into_iter().filter_map(check).collect() }
}
