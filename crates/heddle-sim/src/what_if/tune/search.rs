//! Looking for the smallest change that meets the targets, within a number of runs.

use std::collections::BTreeMap;

use super::knobs::{Kind, Knob};

/// The rung of each knob that is turned, by the knob's number.
pub(super) type Choice = BTreeMap<usize, usize>;

/// So many single changes that would each do are made as small as they can be, and compared.
const MOST_FINALISTS: usize = 3;
const MOST_KNOBS: usize = 8;

/// How a configuration did.
#[derive(Clone, Copy)]
pub(super) struct Score {
    /// How far the targets are missed, which is 0 if all are met.
    pub miss: f64,
    /// The same for targets that are somewhat stricter, so that a result does not rest on luck.
    pub miss_with_margin: f64,
}

/// Plays several choices at once. A score is `None` if its choice is unusable, or no run is left.
pub(super) type Play<'a> = dyn FnMut(&[Choice]) -> Vec<Option<Score>> + 'a;

pub(super) struct Search<'a, 'p> {
    knobs: &'a [Knob],
    play: &'a mut Play<'p>,
    known: BTreeMap<Choice, Option<Score>>,
    /// Whether the margin is asked for.
    is_strict: bool,
}

impl<'a, 'p> Search<'a, 'p> {
    pub fn new(knobs: &'a [Knob], play: &'a mut Play<'p>, is_strict: bool) -> Search<'a, 'p> {
        Search { knobs, play, known: BTreeMap::new(), is_strict }
    }

    fn misses(&mut self, choices: &[Choice]) -> Vec<f64> {
        let mut new = Vec::from_iter(
            choices.iter().filter(|choice| !self.known.contains_key(choice)).cloned(),
        );
        new.dedup();
        let scores = (self.play)(&new);
        self.known.extend(new.into_iter().zip(scores));
        choices.iter().map(|choice| self.miss_of(choice)).collect()
    }

    fn miss_of(&self, choice: &Choice) -> f64 {
        let score = self.known.get(choice).copied().flatten();
        score.map_or(
            f64::INFINITY,
            |own| if self.is_strict { own.miss_with_margin } else { own.miss },
        )
    }

    fn top(&self, knob: usize) -> usize {
        self.knobs[knob].rungs.len() - 1
    }

    /// Fewer knobs come first, then those that cost others less, then shorter turns.
    fn size(&self, choice: &Choice) -> (usize, Option<Kind>, usize) {
        let turn = |(&knob, &rung): (&usize, &usize)| 100 * (rung + 1) / (self.top(knob) + 1);
        (
            choice.len(),
            choice.keys().map(|&knob| self.knobs[knob].kind).max(),
            choice.iter().map(turn).sum(),
        )
    }

    /// The smallest choice that was found to meet the targets. The error is the one that came nearest.
    pub fn run(mut self) -> Result<Choice, Choice> {
        self.climb();
        let meets = |search: &Self| {
            Vec::from_iter(search.known.keys().filter(|own| search.miss_of(own) == 0.0).cloned())
        };
        self.is_strict &= !meets(&self).is_empty();
        let mut finalists = meets(&self);
        finalists.sort_by_key(|choice| self.size(choice));
        finalists.dedup_by(|later, first| later.keys().eq(first.keys()));
        finalists.into_iter().take(MOST_FINALISTS).for_each(|choice| self.shrink(choice));
        let nearest = || {
            self.known
                .keys()
                .min_by(|a, b| self.miss_of(a).total_cmp(&self.miss_of(b)))
                .cloned()
                .unwrap_or_default()
        };
        meets(&self).into_iter().min_by_key(|choice| self.size(choice)).ok_or_else(nearest)
    }

    /// Turns one more knob at a time, by most of its way or all of it, until the targets are met.
    fn climb(&mut self) {
        let (mut choice, mut miss) = (Choice::new(), self.misses(&[Choice::new()])[0]);
        while miss > 0.0 && choice.len() < MOST_KNOBS {
            let free =
                Vec::from_iter((0..self.knobs.len()).filter(|knob| !choice.contains_key(knob)));
            let with = |turns: &mut dyn Iterator<Item = (usize, usize)>| {
                choice.clone().into_iter().chain(turns).collect()
            };
            let mut next = Vec::<Choice>::new();
            for &knob in &free {
                // Too much of these only moves the wait to another target's queue.
                let is_rivalrous =
                    matches!(self.knobs[knob].kind, Kind::Share | Kind::Cap) && choice.is_empty();
                let rungs =
                    is_rivalrous.then(|| self.top(knob) / 2).into_iter().chain([self.top(knob)]);
                next.extend(rungs.map(|rung| with(&mut [(knob, rung)].into_iter())));
            }
            // One limit hides the next, so that none of them helps alone.
            let limits = free.iter().filter(|&&knob| self.knobs[knob].kind == Kind::Limit);
            next.push(with(&mut limits.map(|&knob| (knob, self.top(knob)))));
            let misses = self.misses(&next);
            let best = next
                .into_iter()
                .zip(misses)
                .min_by(|a, b| a.1.total_cmp(&b.1).then(self.size(&a.0).cmp(&self.size(&b.0))));
            let Some(better) = best.filter(|(_, own)| *own < miss * 0.99) else { return };
            (choice, miss) = better;
        }
    }

    /// Leaves out the knobs that are not needed, and turns the others back as far as they will go.
    fn shrink(&mut self, mut choice: Choice) {
        let mut knobs = Vec::from_iter(choice.keys().copied());
        knobs.sort_by_key(|&knob| std::cmp::Reverse(self.knobs[knob].kind));
        for &knob in &knobs {
            let mut fewer = choice.clone();
            fewer.remove(&knob);
            if self.misses(std::slice::from_ref(&fewer))[0] == 0.0 {
                choice = fewer;
            }
        }
        for knob in knobs {
            let with = |rung| choice.clone().into_iter().chain([(knob, rung)]).collect();
            let lower = Vec::from_iter((0..choice.get(&knob).copied().unwrap_or(0)).map(with));
            // A rung that does only where a higher one does not has been lucky.
            let enough =
                self.misses(&lower).into_iter().rev().take_while(|miss| *miss == 0.0).count();
            choice = lower.get(lower.len() - enough).cloned().unwrap_or(choice);
        }
        let is_lucky = |own: &Choice| own.keys().eq(choice.keys()) && *own != choice;
        self.known.retain(|own, _| !is_lucky(own));
    }
}
