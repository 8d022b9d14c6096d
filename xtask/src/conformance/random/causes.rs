//! Finds why Heddle and stock ended apart, by experiments that each remove one known cause.

use std::fmt;

use anyhow::Result;

use super::draft::Draft;
use super::runs::Runs;
use super::standing::Standings;
use super::{variants, victims};

/// How many paces are simulated in search of one that ends as stock did.
const PACES: u64 = 16;

/// Changes a scenario by what Heddle made of it. `None` if the cause is not there.
type Control = fn(&Draft, &Standings) -> Option<Draft>;

/// What is tried after one node, each on top of those before, with the name of its run.
const CONTROLS: [(Verdict, &str, Control); 7] = [
    (Verdict::ActiveUsers, "-no-idle-apps", variants::without_idle_apps),
    (Verdict::BlockedHeadroom, "-no-blocking", variants::without_waits_at_maximums),
    (Verdict::Borrowing, "-no-borrowing", variants::without_borrowing),
    (Verdict::Move, "-no-move", variants::without_moves_under_limits),
    (Verdict::ActiveUsers, "-no-late-starters", variants::without_late_starters),
    (Verdict::OtherVictims, "-no-early-preemption", variants::without_early_preemption),
    (Verdict::ChoiceOfNode, "-no-reservations", variants::without_reservations),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Equal,
    WithinOne,
    /// They agree until preemption starts, and Heddle gives each queue back what stock does.
    OtherVictims,
    /// They agree once Heddle is given the maximums as stock misreads them.
    Misread,
    /// They agree once Heddle's AMs and tasks take stock's extra heartbeats to start.
    Pace,
    /// They agree once each partition is one node.
    ChoiceOfNode,
    /// These four are each found by one of [`CONTROLS`].
    ActiveUsers,
    BlockedHeadroom,
    Borrowing,
    Move,
    /// Stock's second run ends apart from its first, and agrees with Heddle.
    StockVaries,
    Disagrees,
}

impl Verdict {
    pub const ALL: [Verdict; 12] = [
        Verdict::Equal,
        Verdict::WithinOne,
        Verdict::OtherVictims,
        Verdict::Misread,
        Verdict::Pace,
        Verdict::ChoiceOfNode,
        Verdict::ActiveUsers,
        Verdict::BlockedHeadroom,
        Verdict::Borrowing,
        Verdict::Move,
        Verdict::StockVaries,
        Verdict::Disagrees,
    ];
}

pub fn judge(draft: &Draft, runs: &Runs) -> Result<Verdict> {
    let verdict = compare(draft, runs, "")?;
    if verdict != Verdict::Disagrees {
        return Ok(verdict);
    }
    let agrees = |draft: &Draft, suffix| -> Result<bool> {
        Ok(compare(draft, runs, suffix)? != Verdict::Disagrees)
    };
    let mut control = variants::on_one_node(draft);
    if agrees(&control, "-one-node")? {
        return Ok(Verdict::ChoiceOfNode);
    }
    for (verdict, suffix, change) in CONTROLS {
        if let Some(changed) = change(&control, &runs.simulated(&control, "variant")?) {
            control = changed;
            if agrees(&control, suffix)? {
                return Ok(verdict);
            }
        }
    }
    Ok(if agrees(draft, "-again")? { Verdict::StockVaries } else { Verdict::Disagrees })
}

/// Plays stock once, and again only if that run failed, or disagrees and fell behind.
fn compare(draft: &Draft, runs: &Runs, suffix: &str) -> Result<Verdict> {
    for more in ["", "-2", "-3"] {
        let theirs = match runs.on_stock(draft, &format!("stock{suffix}{more}")) {
            // Now and then stock grants a container without the token for its node.
            Err(_) if more.is_empty() => continue,
            theirs => theirs?,
        };
        let verdict = imitate(draft, runs, suffix, &theirs)?;
        if verdict != Verdict::Disagrees || !theirs.was_late {
            return Ok(verdict);
        }
    }
    Ok(Verdict::Disagrees)
}

/// Simulates the scenario, and then variants of it, until one ends as stock did.
fn imitate(draft: &Draft, runs: &Runs, suffix: &str, theirs: &Standings) -> Result<Verdict> {
    let verdict = agreement(draft, runs, &format!("heddle{suffix}"), theirs)?;
    if verdict != Verdict::Disagrees {
        return Ok(verdict);
    }
    let agrees = |draft: &Draft| -> Result<bool> {
        Ok(agreement(draft, runs, "variant", theirs)? != Verdict::Disagrees)
    };
    let as_stock_reads = variants::as_stock_reads(draft);
    if as_stock_reads.as_ref().map(agrees).transpose()? == Some(true) {
        return Ok(Verdict::Misread);
    }
    let draft = as_stock_reads.as_ref().unwrap_or(draft);
    for seed in 0..PACES {
        let Some(slower) = variants::slower(draft, seed) else { break };
        if agrees(&slower)? {
            return Ok(Verdict::Pace);
        }
    }
    Ok(Verdict::Disagrees)
}

fn agreement(draft: &Draft, runs: &Runs, name: &str, theirs: &Standings) -> Result<Verdict> {
    let ours = runs.simulated(draft, name)?;
    Ok(if ours.is_equal(theirs) {
        Verdict::Equal
    } else if ours.is_near(theirs, draft) {
        Verdict::WithinOne
    } else if victims::are_all_that_differs(draft, runs, &ours, theirs)? {
        Verdict::OtherVictims
    } else {
        Verdict::Disagrees
    })
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Verdict::Equal => "equal",
            Verdict::WithinOne => "within one container",
            Verdict::OtherVictims => "preemption takes other victims",
            Verdict::Misread => "stock misreads a maximum",
            Verdict::Pace => "pace",
            Verdict::ChoiceOfNode => "choice of node",
            Verdict::ActiveUsers => "who counts as an active user",
            Verdict::BlockedHeadroom => "a wait for one resource blocks all",
            Verdict::Borrowing => "the wait before borrowing",
            Verdict::Move => "a move frees no place under stock",
            Verdict::StockVaries => "stock disagrees with itself",
            Verdict::Disagrees => "DISAGREE",
        })
    }
}
