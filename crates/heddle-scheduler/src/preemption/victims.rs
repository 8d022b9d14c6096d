//! Choosing the containers that must go for one claim on one node.

use std::cmp::Reverse;

use heddle_model::{Moment, Resources};

use super::Hindrance;
use super::givers::Sources;
use super::rules::{Candidate, Claim, Survey};
use crate::Scheduler;
use crate::admission::{Outlook, Taken};
use crate::state::{Container, NodeKey, QueueKey, Victim};

/// Lower is better: AMs killed, then memory times age, then containers.
pub(super) type Cost = (usize, i128, usize);

/// What a claim still lacks when some victims have gone.
#[derive(Clone, Copy)]
enum Lack {
    Nothing,
    /// Room on the node, or under the cap of this queue, or both.
    Room {
        on_node: bool,
        under: Option<QueueKey>,
    },
    /// No victim can help.
    Hopeless,
}

/// The victims so far, in the order of choosing.
struct Selection {
    victims: Vec<Victim>,
    taken: Vec<Taken>,
    /// What is left when they have gone.
    lack: Lack,
}

impl Selection {
    fn none(lack: Lack) -> Selection {
        Selection { victims: Vec::new(), taken: Vec::new(), lack }
    }
}

/// What a search costs, and what stood in its way.
#[derive(Clone, Default)]
pub(super) struct Effort {
    /// Nodes and containers looked at, and how many may be in this turn.
    pub work: usize,
    pub allowed: usize,
    pub hindrance: Option<Hindrance>,
    /// Whether a victim was passed over only because too much is marked already.
    pub paced: bool,
}

impl Effort {
    pub fn is_spent(&self) -> bool {
        self.work >= self.allowed
    }
}

impl Scheduler {
    fn add_victim(&self, selection: &mut Selection, (app, number): Victim) {
        let (owner, container) = (&self.apps[app], self.victim((app, number)));
        selection.victims.push((app, number));
        selection.taken.push(Taken {
            app,
            leaf: owner.leaf,
            user: owner.user,
            node: container.node,
            size: container.size.clone(),
            is_master: container.is_master,
        });
    }

    fn lack(&self, survey: &Survey, claim: &Claim, node: NodeKey, taken: &[Taken]) -> Lack {
        let freed: Resources =
            taken.iter().filter(|taken| taken.node == node).map(|taken| &taken.size).sum();
        let on_node = !self.measure.fits(&claim.size, &(&self.nodes[node].planned_room() + &freed));
        let app = &self.apps[claim.app];
        match self.admit(app, &claim.size, survey.partition.0, Outlook::Planned { taken }) {
            Ok(()) if !on_node => Lack::Nothing,
            Err(refused) if refused.is_by_cap() => {
                let under = self
                    .queues
                    .keys_upward(app.leaf)
                    .find(|&key| self.queues[key].depth == refused.depth);
                Lack::Room { on_node, under }
            }
            // The share for AMs can depend on what is free, which the node's victims will raise.
            _ if on_node => Lack::Room { on_node, under: None },
            _ => Lack::Hopeless,
        }
    }

    /// Whether it is an AM, and whether it runs in the partition that it asked for.
    pub(super) fn victim_kind(&self, container: &Container) -> (bool, bool) {
        (container.is_master, container.asked_for == self.nodes[container.node].partition)
    }

    /// Tasks before AMs; then borrowers, the applications that are served last, the least urgent
    /// requests, and the youngest.
    pub(super) fn sort_victims(&self, victims: &mut [Victim]) {
        victims.sort_by_cached_key(|&(app, number)| {
            let (app, container) = (&self.apps[app], self.victim((app, number)));
            (self.victim_kind(container), Reverse((app.rank, container.request.priority, number)))
        });
    }

    pub(super) fn judge(
        &self,
        survey: &Survey,
        claim: &Claim,
        (app_key, number): Victim,
        taken: &[Taken],
    ) -> Result<(), Option<Hindrance>> {
        let app = &self.apps[app_key];
        self.may_take(
            survey,
            claim,
            &Candidate { app_key, app, container: self.victim((app_key, number)), taken },
        )
    }

    /// The victims that let `claim` run on `node`, if there are any that may be taken.
    pub(super) fn choose_victims(
        &self,
        survey: &Survey,
        claim: &Claim,
        node: NodeKey,
        sources: &Sources<'_>,
        effort: &mut Effort,
    ) -> Option<Vec<Victim>> {
        let mut selection = Selection::none(self.lack(survey, claim, node, &[]));
        let is_open = |c: &&Container| sources.has(c.app) && c.marked_by.is_none();
        if let Lack::Room { on_node: true, .. } = selection.lack {
            let mut local =
                Vec::from_iter(self.containers_at(node).filter(is_open).map(|c| (c.app, c.number)));
            effort.work += local.len();
            self.sort_victims(&mut local);
            for victim in local {
                self.consider(survey, claim, node, victim, &mut selection, effort);
            }
        }
        // Each turn lifts the nearest cap that binds, with containers on any node.
        while let Lack::Room { on_node: false, under: Some(queue) } = selection.lack {
            let before = selection.victims.len();
            let mut list = sources.under_cap(self, queue);
            for victim in (0..).map_while(|place| list.get(self, survey, place)) {
                if !matches!(selection.lack, Lack::Room { .. }) || sources.are_used_up(effort) {
                    break;
                }
                effort.work += 1;
                if is_open(&self.victim(victim)) && !selection.victims.contains(&victim) {
                    self.consider(survey, claim, node, victim, &mut selection, effort);
                }
            }
            if selection.victims.len() == before {
                return None;
            }
        }
        // The last was taken because the others did not do.
        let doubtful = selection.victims.len().saturating_sub(1);
        let works = matches!(selection.lack, Lack::Nothing);
        works.then(|| self.drop_needless(survey, claim, node, selection, doubtful))
    }

    /// Takes a container if something is lacking, and it helps and may be taken.
    fn consider(
        &self,
        survey: &Survey,
        claim: &Claim,
        node: NodeKey,
        (app, number): Victim,
        selection: &mut Selection,
        effort: &mut Effort,
    ) {
        let Lack::Room { on_node, under } = selection.lack else { return };
        let (leaf, container) = (self.apps[app].leaf, self.victim((app, number)));
        let short = &(&claim.size - &self.nodes[node].planned_room())
            - &selection.taken.iter().filter(|t| t.node == node).map(|t| &t.size).sum();
        let frees_node = on_node
            && container.node == node
            && (0..self.measure.width()).any(|i| short.get(i) > 0 && container.size.get(i) > 0);
        if !frees_node
            && !under.is_some_and(|queue| self.queues.is_under(leaf, &self.queues[queue]))
        {
            return;
        }
        match self.judge(survey, claim, (app, number), &selection.taken) {
            Err(hindrance) => effort.hindrance = effort.hindrance.take().or(hindrance),
            Ok(()) if self.is_paced(survey, claim.ground, leaf) => effort.paced = true,
            Ok(()) => {
                self.add_victim(selection, (app, number));
                selection.lack = self.lack(survey, claim, node, &selection.taken);
            }
        }
    }

    /// Spares each of the first `doubtful` without whom the rest would do, the most valued first.
    fn drop_needless(
        &self,
        survey: &Survey,
        claim: &Claim,
        node: NodeKey,
        mut selection: Selection,
        doubtful: usize,
    ) -> Vec<Victim> {
        for place in (0..doubtful).rev() {
            let spared = selection.taken.remove(place);
            match self.lack(survey, claim, node, &selection.taken) {
                Lack::Nothing => drop(selection.victims.remove(place)),
                _ => selection.taken.insert(place, spared),
            }
        }
        selection.victims
    }

    /// Those of a plan's `victims` that it still needs, if it still works and may still take them.
    pub(super) fn still_needed(
        &self,
        survey: &Survey,
        claim: &Claim,
        node: NodeKey,
        victims: &[Victim],
    ) -> Option<Vec<Victim>> {
        let mut selection = Selection::none(Lack::Hopeless);
        for &victim in victims {
            if self.judge(survey, claim, victim, &selection.taken).is_ok() {
                self.add_victim(&mut selection, victim);
            }
        }
        selection.lack = self.lack(survey, claim, node, &selection.taken);
        let (works, all) = (matches!(selection.lack, Lack::Nothing), selection.victims.len());
        works.then(|| self.drop_needless(survey, claim, node, selection, all))
    }

    /// What killing `victims` would have cost at the time `at`.
    pub(super) fn cost(&self, victims: &[Victim], at: Moment) -> Cost {
        let containers = victims.iter().map(|(app, number)| self.victim((*app, *number)));
        let lost = containers
            .clone()
            .map(|c| i128::from(c.size.memory) * i128::from(at.0.saturating_sub(c.created.0)));
        (containers.filter(|container| container.is_master).count(), lost.sum(), victims.len())
    }
}
