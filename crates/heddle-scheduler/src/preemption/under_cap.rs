//! The containers under one cap, in the order in which they would be taken to lift it.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::rules::Survey;
use crate::Scheduler;
use crate::state::{AppKey, Victim};

/// The list lasts for one turn. An application's containers are read only when the list has come
/// to them, so a plan costs about as much as the victims that it needs.
#[derive(Default)]
pub(super) struct UnderCap {
    read: VecDeque<Victim>,
    /// The kinds of container and the applications still to be read, the next one last.
    unread: Vec<((bool, bool), AppKey)>,
}

impl UnderCap {
    pub fn new(scheduler: &Scheduler, apps: impl Iterator<Item = AppKey>) -> UnderCap {
        // Without labels, no container borrows a partition.
        let kinds = [(false, false), (false, true), (true, false), (true, true)].into_iter();
        let kinds = kinds.filter(|&(_, is_at_home)| is_at_home || scheduler.partitions.len() > 1);
        let mut unread = Vec::from_iter(apps.flat_map(|app| kinds.clone().map(move |k| (k, app))));
        unread.sort_by_key(|&(kind, app)| (Reverse(kind), scheduler.apps[app].rank));
        UnderCap { read: VecDeque::new(), unread }
    }

    /// The container at a place in the list. Asking for the first drops those at the front that
    /// this turn's plans have put out of reach.
    pub fn get(&mut self, scheduler: &Scheduler, survey: &Survey, place: usize) -> Option<Victim> {
        loop {
            match self.read.get(place) {
                Some(&first) if place == 0 && scheduler.is_out_of_reach(survey, first) => {
                    self.read.pop_front();
                }
                Some(&victim) => return Some(victim),
                None => self.read_next(scheduler, survey)?,
            }
        }
    }

    fn read_next(&mut self, scheduler: &Scheduler, survey: &Survey) -> Option<()> {
        let (kind, app) = self.unread.pop()?;
        if scheduler.may_lose(survey, app, &scheduler.measure.step) {
            let containers = scheduler.containers_of(app).filter(|container| {
                scheduler.nodes[container.node].partition == survey.partition
                    && scheduler.victim_kind(container) == kind
            });
            let mut victims = Vec::from_iter(containers.map(|container| (app, container.number)));
            scheduler.sort_victims(&mut victims);
            self.read.extend(victims);
        }
        Some(())
    }
}
