//! What the applications and queues held when they were looked at, and how far two runs are apart.

use anyhow::{Result, ensure};
use heddle_interop::Played;
use serde_json::Value;

use super::draft::{Draft, Size};
use super::workload::FIRST_PLUG;

const MOST_LAG_MS: u64 = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Holding {
    pub containers: u64,
    pub gib: u64,
    pub pending: u64,
    pub preempted: u64,
}

/// One look, in the order of [`Draft::backlog`] and [`Draft::accounts`].
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    pub apps: Vec<Holding>,
    pub accounts: Vec<Holding>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Standings {
    pub looks: Vec<Standing>,
    /// How many events were refused.
    pub refusals: usize,
    /// In GiB, for each of [`Draft::shares`].
    pub shares: Vec<u64>,
    /// Whether the run fell so far behind that it played another scenario than the file's.
    pub was_late: bool,
}

impl Holding {
    /// Whether they are apart by no more than could run in the memory, or on the vcores, of the
    /// `largest` container.
    pub fn is_near(&self, other: &Holding, largest: Size) -> bool {
        self.containers.abs_diff(other.containers) <= largest.vcores
            || self.gib.abs_diff(other.gib) <= largest.gib
    }

    fn read(expectation: &Value) -> Holding {
        // A queue that was made on demand is not there once it is empty.
        let number = |key: &str| expectation["observed"][key].as_u64().unwrap_or(0);
        Holding {
            containers: number("containers"),
            gib: number("memory") / 1024,
            pending: number("pending"),
            preempted: number("preempted"),
        }
    }
}

impl Standing {
    pub fn holdings(&self) -> impl Iterator<Item = &Holding> {
        self.apps.iter().chain(&self.accounts)
    }

    pub fn is_near(&self, other: &Standing, largest: Size) -> bool {
        self.holdings().zip(other.holdings()).all(|(a, b)| a.is_near(b, largest))
    }
}

impl Standings {
    pub fn of(draft: &Draft, played: &Played) -> Result<Standings> {
        let list = |name: &str| played.outcome[name].as_array().into_iter().flatten();
        let all = Vec::from_iter(list("expectations"));
        let (holdings, shares) = all.split_at(all.len().saturating_sub(draft.shares.len()));
        let holdings = Vec::from_iter(holdings.iter().copied().map(Holding::read));
        let gib = |share: &&Value| share["observed"]["fair_share"].as_u64().unwrap_or(0) / 1024;
        let apps = draft.backlog().count();
        let subjects = apps + draft.accounts.len();
        ensure!(holdings.len() == subjects * draft.looks.len(), "some looks are missing");
        let looks = holdings
            .chunks(subjects)
            .map(|look| Standing { apps: look[..apps].to_vec(), accounts: look[apps..].to_vec() });
        let refusals = list("events").filter(|event| event["passed"] != true).count();
        let submission = draft.backlog().filter(|app| app.master.is_some()).map(|app| app.at).min();
        let is_late_plug = |task: &Value| {
            task["app"] == FIRST_PLUG
                && submission.is_some_and(|at| task["started_s"].as_f64() >= Some(at as f64))
        };
        Ok(Standings {
            looks: looks.collect(),
            refusals,
            shares: shares.iter().map(gib).collect(),
            was_late: played.worst_lag_ms > MOST_LAG_MS || list("tasks").any(is_late_plug),
        })
    }

    pub fn is_equal(&self, other: &Standings) -> bool {
        let counts = |all: &Standings| {
            Vec::from_iter(all.looks.iter().flat_map(Standing::holdings).map(|h| h.containers))
        };
        self.refusals == other.refusals && counts(self) == counts(other)
    }

    pub fn is_near(&self, other: &Standings, draft: &Draft) -> bool {
        let largest = draft.largest_container();
        let mut looks = self.looks.iter().zip(&other.looks);
        self.refusals == other.refusals && looks.all(|(a, b)| a.is_near(b, largest))
    }

    /// A line for each application and queue that differs by more than a container.
    pub fn differences(&self, stock: &Standings, draft: &Draft) -> String {
        let apps =
            draft.backlog().map(|app| format!("{} of {} in {}", app.name, app.user, app.queue));
        let accounts = draft.accounts.iter().map(|account| account.to_string());
        let names = Vec::from_iter(apps.chain(accounts));
        let (largest, mut text) = (draft.largest_container(), String::new());
        if self.refusals != stock.refusals {
            text += "\n  only one of them refused an event";
        }
        for ((ours, theirs), at) in self.looks.iter().zip(&stock.looks).zip(&draft.looks) {
            for ((ours, theirs), name) in ours.holdings().zip(theirs.holdings()).zip(&names) {
                if !ours.is_near(theirs, largest) {
                    let (ours, theirs) = (ours.containers, theirs.containers);
                    text += &format!("\n  at {at} s, {name}: Heddle {ours}, stock {theirs}");
                }
            }
        }
        text
    }
}
