//! Compares two ends of preemption. The managers choose their victims by different rules, so what
//! must agree is how much of its share each queue gets back, and keeps.

use std::collections::BTreeSet;

use anyhow::Result;

use super::draft::{Account, Draft};
use super::runs::Runs;
use super::standing::{Standing, Standings};
use super::variants;

/// What a leaf or a parent holds of one partition, in GiB.
struct Row {
    account: Account,
    before: u64,
    ours: u64,
    theirs: u64,
    /// What it holds when all ask at once, and its guarantee or fair share. The lesser comes first.
    shares: [u64; 2],
}

impl Row {
    /// What it may not lose.
    fn kept(&self) -> u64 {
        self.shares[0].min(self.before)
    }
}

/// Whether both agree until preemption starts, and Heddle then wrongs no queue that stock does not.
pub fn are_all_that_differs(
    draft: &Draft,
    runs: &Runs,
    ours: &Standings,
    theirs: &Standings,
) -> Result<bool> {
    let largest = draft.largest_container();
    let (Some(percent), [before, our_end], [their_before, their_end]) =
        (draft.reclaimed_percent, &ours.looks[..], &theirs.looks[..])
    else {
        return Ok(false);
    };
    let has_preempted = |end: &Standing| end.apps.iter().any(|app| app.preempted > 0);
    if !before.is_near(their_before, largest)
        || !(has_preempted(our_end) || has_preempted(their_end))
    {
        return Ok(false);
    }

    let accounts = with_parents(draft);
    let settled = runs.simulated(&variants::all_at_once(draft), "all-at-once")?;
    let guarantees = guarantees(draft, runs, &accounts)?;
    let rows = accounts.into_iter().zip(guarantees).map(|(account, guarantee)| {
        let [before, ours, theirs, share] =
            [before, our_end, their_end, &settled.looks[1]].map(|look| held(draft, look, &account));
        Row { account, before, ours, theirs, shares: [share.min(guarantee), share.max(guarantee)] }
    });
    Ok(!wrongs_a_queue(&Vec::from_iter(rows), percent, largest.gib))
}

fn guarantees(draft: &Draft, runs: &Runs, accounts: &[Account]) -> Result<Vec<u64>> {
    if draft.is_fair() {
        let shares = accounts.iter().map(|account| account.queue.clone()).collect();
        return Ok(runs.simulated(&Draft { shares, ..draft.clone() }, "guarantees")?.shares);
    }
    let hungry = runs.simulated(&variants::all_leaves_hungry(draft), "guarantees")?;
    Ok(accounts.iter().map(|account| held(draft, &hungry.looks[0], account)).collect())
}

/// A queue is wronged if it has less than under stock, and has either lost part of its share, or
/// not got `percent` of it back while a sibling is over its own.
fn wrongs_a_queue(rows: &[Row], percent: u64, slack: u64) -> bool {
    // What stock takes from a queue within its share, Heddle cannot give to another.
    let is_standard = rows.iter().all(|row| row.theirs + slack >= row.kept());
    rows.iter().any(|row| {
        let lacks = |due: u64| row.ours + slack < due.min(row.theirs);
        let is_over = |other: &Row| {
            other.account.is_beside(&row.account) && other.ours > other.shares[1] + slack
        };
        lacks(row.kept())
            || (is_standard && lacks(row.shares[0] * percent / 100) && rows.iter().any(is_over))
    })
}

fn with_parents(draft: &Draft) -> Vec<Account> {
    let mut all = BTreeSet::new();
    for Account { queue, label } in &draft.accounts {
        let ends = queue.match_indices('.').map(|(end, _)| end).skip(1).chain([queue.len()]);
        all.extend(ends.map(|end| Account { queue: queue[..end].to_owned(), label }));
    }
    all.into_iter().collect()
}

fn held(draft: &Draft, standing: &Standing, top: &Account) -> u64 {
    let own = draft.accounts.iter().zip(&standing.accounts).filter(|(leaf, _)| leaf.is_under(top));
    own.map(|(_, holding)| holding.gib).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two queues with a share of 50 each, of which the first held all before the second asked.
    fn wrongs(ours: [u64; 2], theirs: [u64; 2], percent: u64) -> bool {
        let row = |index: usize| Row {
            account: Account { queue: format!("root.q{index}"), label: "" },
            before: [100, 0][index],
            ours: ours[index],
            theirs: theirs[index],
            shares: [50, 50],
        };
        wrongs_a_queue(&[row(0), row(1)], percent, 1)
    }

    #[test]
    fn taking_too_much_or_too_little_is_excused_only_where_stock_does_the_same() {
        assert!(!wrongs([50, 50], [60, 40], 100));
        assert!(!wrongs([75, 25], [60, 40], 50));
        assert!(wrongs([75, 25], [60, 40], 100));
        assert!(!wrongs([75, 25], [75, 25], 100));
        assert!(wrongs([30, 70], [50, 50], 100));
        assert!(!wrongs([75, 25], [30, 70], 100));
    }
}
