//! Who has to heartbeat when.

use std::collections::BTreeMap;
use std::time::Duration;

const WORD: usize = u64::BITS as usize;

/// Nodes or AMs, by the numbers that give their order within a second.
#[derive(Default)]
pub struct Agenda {
    /// A bit for each that is due, and how many those are.
    due: Vec<u64>,
    due_count: usize,
    later: BTreeMap<Duration, Vec<usize>>,
}

/// The first heartbeat that is not before `time`.
pub fn whole_second(time: Duration) -> Duration {
    Duration::from_secs(time.as_secs() + u64::from(time.subsec_nanos() > 0))
}

impl Agenda {
    /// At its next turn: in this second's round if that has not passed it, or else in the next.
    pub fn soon(&mut self, who: usize) {
        self.due.resize(self.due.len().max(who / WORD + 1), 0);
        let (word, bit) = (&mut self.due[who / WORD], 1 << (who % WORD));
        self.due_count += usize::from(*word & bit == 0);
        *word |= bit;
    }

    pub fn at(&mut self, time: Duration, who: usize) {
        self.later.entry(whole_second(time)).or_default().push(who);
    }

    pub fn begin_round(&mut self, now: Duration) {
        while let Some(second) = self.later.first_entry().filter(|second| *second.key() <= now) {
            second.remove().into_iter().for_each(|who| self.soon(who));
        }
    }

    /// Takes the next of this round, which has come as far as `from`.
    pub fn next_from(&mut self, from: usize) -> Option<usize> {
        let mut ahead = u64::MAX << (from % WORD);
        for (place, word) in self.due.iter_mut().enumerate().skip(from / WORD) {
            if let bits @ 1.. = *word & std::mem::replace(&mut ahead, u64::MAX) {
                *word ^= 1 << bits.trailing_zeros();
                self.due_count -= 1;
                return Some(place * WORD + bits.trailing_zeros() as usize);
            }
        }
        None
    }

    /// When it next has anyone. It may be past.
    pub fn next_time(&self) -> Option<Duration> {
        if self.due_count == 0 { self.later.keys().next().copied() } else { Some(Duration::ZERO) }
    }
}
