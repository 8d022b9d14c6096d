//! The times for which a draft is judged. With schedules, it means something else in each.

use heddle_config::{Schedule, Schedules};
use heddle_model::Timestamp;

/// Each period takes as long to judge as a draft without schedules does.
const MOST_PERIODS: usize = 6;

/// The schedule of one period, without the draft and with it.
#[derive(Clone)]
pub struct Period {
    pub(super) old: Option<Schedule>,
    pub(super) new: Option<Schedule>,
}

fn values(schedule: &Schedule) -> Vec<(String, &str)> {
    let each = schedule.changes.iter();
    each.map(|own| (own.setting.key.text().to_string(), &*own.value)).collect()
}

impl Period {
    /// The present comes first. Then come the times between schedules, and the schedules that change.
    pub(super) fn all(
        in_force: Option<&Schedule>,
        [old, new]: [&Schedules; 2],
        now: Timestamp,
    ) -> Vec<Period> {
        let due = new.at(now);
        let between = due.map(|_| (None, None));
        let others = new.all().iter().filter(|own| due.is_none_or(|due| due.name != own.name));
        let changed = others
            .map(|own| (old.all().iter().find(|was| was.name == own.name), own))
            .filter(|(was, own)| was.is_none_or(|was| values(was) != values(own)))
            .map(|(was, own)| (was, Some(own)));
        let all = [(in_force, due)].into_iter().chain(between).chain(changed).take(MOST_PERIODS);
        all.map(|(old, new)| Period { old: old.cloned(), new: new.cloned() }).collect()
    }

    /// Such as `while schedule night is in force`.
    pub fn words(&self) -> String {
        format!("while {} is in force", crate::schedules::name_of(self.new.as_ref()))
    }
}
