//! What is kept of an application for as long as the history goes back, and how a stretch changes it.
//!
//! Stretches may come twice, late or never, as managers crash and take over from each other. Only
//! what a stretch's totals add to those that have been billed is billed.

use std::collections::BTreeMap;

use heddle_model::AppId;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::bill::{Bill, Payer, Sums};
use super::{Database, key_of};
use crate::Error;
use crate::entry::{AppFacts, Attempt, Entry, Stretch, Totals};

const MOST_ATTEMPTS: usize = 20;
const MOST_MOVES: usize = 20;
/// The state of an application that ended while no history was kept, and was forgotten.
pub(super) const UNKNOWN: &str = "UNKNOWN";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub facts: AppFacts,
    /// What has been billed, and up to when.
    pub totals: Totals,
    pub billed_until: i64,
    /// The queue of the last bill, if there has been one.
    billed_queue: Option<String>,
    /// The first few queues that it was billed to before that, each with the time until which.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    moves: Vec<(String, i64)>,
    is_launch_billed: bool,
    pub waits: BTreeMap<String, i64>,
    pub attempts: Vec<Attempt>,
    pub failed_containers: i64,
    pub failures: Vec<(String, String)>,
}

pub(super) fn read(sql: &Connection, app: AppId) -> Result<Option<Summary>, Error> {
    let mut query =
        sql.prepare_cached("SELECT summary FROM app_summaries WHERE cluster = ? AND number = ?")?;
    let text: Option<String> = query.query_row(key_of(app), |row| row.get(0)).optional()?;
    Ok(text.map(|text| serde_json::from_str(&text)).transpose()?)
}

fn write(
    sql: &Connection,
    app: AppId,
    summary: &Summary,
    has_new_facts: bool,
) -> Result<(), Error> {
    let ((cluster, number), AppFacts { user, queue, state, submitted, finished, view_acl, .. }) =
        (key_of(app), &summary.facts);
    if has_new_facts {
        let moves =
            summary.moves.first().map(|_| serde_json::to_string(&summary.moves)).transpose()?;
        let row =
            params![cluster, number, user, queue, state, submitted, finished, view_acl, moves];
        sql.prepare_cached("REPLACE INTO apps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(row)?;
    }
    let put = "INSERT INTO app_summaries VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET summary = excluded.summary";
    sql.prepare_cached(put)?.execute(params![cluster, number, serde_json::to_string(summary)?])?;
    Ok(())
}

/// Whether an entry only retells the submission or the end of an application that has ended.
pub(super) fn is_known(sql: &Connection, time: i64, entry: &Entry) -> bool {
    let Entry::App(stretch) = entry else { return false };
    let is_retold = stretch.facts.as_ref().is_some_and(|facts| facts.submitted == stretch.start)
        && stretch.requests.is_empty();
    let known = is_retold.then(|| read(sql, stretch.app.parse().ok()?).ok()?).flatten();
    known.is_some_and(|own| {
        own.has_ended()
            && time <= own.billed_until
            && stretch.totals.used.memory <= own.totals.used.memory
    })
}

pub(super) fn take(
    sql: &Connection,
    app: AppId,
    (log_id, end, stretch): (i64, i64, &Stretch),
    sums: &mut Sums,
) -> Result<(), Error> {
    let new = |facts: &AppFacts| Summary { billed_until: facts.submitted, ..Summary::default() };
    let Some(mut summary) = read(sql, app)?.or_else(|| stretch.facts.as_ref().map(new)) else {
        return Ok(());
    };
    let facts = stretch.facts.as_ref().filter(|facts| {
        facts.finished.is_some() || (end >= summary.billed_until && !summary.has_ended())
    });
    if let Some(facts) = facts {
        let old = std::mem::replace(&mut summary.facts, facts.clone()).queue;
        if summary.billed_queue.as_ref() == Some(&old)
            && old != facts.queue
            && summary.moves.len() < MOST_MOVES
        {
            summary.moves.push((old, summary.billed_until));
        }
    }
    summary.add_details(stretch);
    if let Some((start, bill)) = summary.bill(end, stretch) {
        sums.add_span(sql, log_id, start..summary.billed_until, &Payer::of(&summary.facts), bill)?;
    }
    write(sql, app, &summary, facts.is_some())
}

impl Summary {
    pub(super) fn has_ended(&self) -> bool {
        self.facts.finished.is_some() && self.facts.state != UNKNOWN
    }

    fn add_details(&mut self, stretch: &Stretch) {
        for (reason, millis) in &stretch.waits {
            *self.waits.entry(reason.clone()).or_default() += millis;
        }
        self.attempts.retain(|known| stretch.attempts.iter().all(|own| own.number != known.number));
        self.attempts.extend(stretch.attempts.iter().cloned());
        self.attempts.drain(..self.attempts.len().saturating_sub(MOST_ATTEMPTS));
        self.failed_containers += stretch.failed_containers;
        if self.failures.is_empty() {
            self.failures.clone_from(&stretch.failures);
        }
    }

    /// What is new in a stretch, and from when. It is never for no time, as that would be in no period.
    fn bill(&mut self, end: i64, stretch: &Stretch) -> Option<(i64, Bill)> {
        let (old, new) = (&self.totals, &stretch.totals);
        let used = new.used.zip(&old.used, |new, old| (new - old).max(0));
        let is_first = self.billed_queue.is_none();
        if end <= self.billed_until && used.memory == 0 && !(is_first && self.has_ended()) {
            return None;
        }
        let launched =
            self.facts.launched.filter(|_| !self.is_launch_billed && !self.facts.unmanaged);
        let bill = Bill {
            submitted: is_first.into(),
            moved_in: self
                .billed_queue
                .as_ref()
                .is_some_and(|queue| *queue != self.facts.queue)
                .into(),
            waited_ms: stretch.waits.values().sum(),
            launched: launched.is_some().into(),
            start_wait_ms: launched.map_or(0, |time| time - self.facts.submitted),
            preempted: (new.preempted - old.preempted).max(0),
            work_lost_mib_s: (new.lost_mib_s - old.lost_mib_s).max(0),
            used,
            carried: 0,
        };
        self.totals = Totals {
            used: new.used.zip(&old.used, i64::max),
            preempted: new.preempted.max(old.preempted),
            lost_mib_s: new.lost_mib_s.max(old.lost_mib_s),
        };
        self.is_launch_billed |= launched.is_some();
        self.billed_queue = Some(self.facts.queue.clone());
        let start = self.billed_until;
        self.billed_until = end.max(start + 1);
        Some((start, bill))
    }
}

impl Database {
    /// Ends the applications that have no end, and that the manager no longer has. `known` is sorted.
    pub fn close_all_but(&mut self, known: &[AppId]) -> Result<(), Error> {
        self.write(|sql, _| {
            let mut open =
                sql.prepare("SELECT cluster, number FROM apps WHERE finished IS NULL")?;
            let open = open.query_map([], super::apps::id_in)?.collect::<Result<Vec<_>, _>>()?;
            for app in open.into_iter().filter(|app| known.binary_search(app).is_err()) {
                let Some(mut summary) = read(sql, app)? else { continue };
                (summary.facts.state, summary.facts.finished) =
                    (UNKNOWN.to_owned(), Some(summary.billed_until));
                summary.facts.diagnostics =
                    "Its end was not recorded, so how it ended is unknown.".to_owned();
                write(sql, app, &summary, true)?;
            }
            Ok(())
        })
    }
}
