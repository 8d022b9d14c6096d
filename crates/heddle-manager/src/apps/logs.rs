//! How far the nodes have come with aggregating an application's logs.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use heddle_model::LogStatus::{
    Disabled, Failed, NotStarted, Running, RunningWithFailure, Succeeded, TimedOut,
};
use heddle_model::{AppId, LogStatus, NodeId};

use super::{App, Apps, Entry, LiveApp};
use crate::context::Context;
use crate::nodes::Node;
use crate::records::CHECKPOINT_INTERVAL;
use crate::timers::Timer;

/// Nodes on free ports take a new name at every start, so a long application meets no end of them.
const MOST_NODES: usize = 50_000;
/// The part of an application's record that the names of nodes may take.
const MOST_STORED_BYTES: usize = 200 << 10;
const STORED_BYTES_BESIDE_HOST: usize = 16;

/// The status on each node that has run a container of the application.
#[derive(Clone, Default)]
pub(super) struct LogProgress {
    by_node: HashMap<NodeId, LogStatus>,
    counts: BTreeMap<LogStatus, usize>,
}

impl LogProgress {
    /// False if the news changes nothing, as when a node repeats an old report.
    fn note(&mut self, node: &NodeId, new: LogStatus) -> bool {
        let is_full = self.by_node.len() >= MOST_NODES;
        match self.by_node.get_mut(node) {
            None if is_full => return false,
            None => _ = self.by_node.insert(node.clone(), new),
            Some(Succeeded | Failed) => return false,
            // One round that failed is not undone by the next.
            Some(RunningWithFailure) if new == Running => return false,
            Some(old) if *old == new || new == NotStarted => return false,
            Some(old) => *self.counts.entry(std::mem::replace(old, new)).or_default() -= 1,
        }
        *self.counts.entry(new).or_default() += 1;
        true
    }

    fn count(&self, status: LogStatus) -> usize {
        self.counts.get(&status).copied().unwrap_or(0)
    }

    fn status(&self, has_ended: bool, is_overdue: bool) -> LogStatus {
        let all_done = self.count(Succeeded) + self.count(Failed) == self.by_node.len();
        if self.by_node.is_empty() {
            NotStarted
        } else if has_ended && (all_done || is_overdue) && self.count(Failed) > 0 {
            Failed
        } else if has_ended && all_done {
            Succeeded
        } else if is_overdue {
            TimedOut
        } else if self.count(NotStarted) == self.by_node.len() {
            NotStarted
        } else if self.count(RunningWithFailure) > 0 {
            RunningWithFailure
        } else {
            Running
        }
    }

    /// One node that has succeeded stands for all of them. While the application runs, its nodes
    /// name it again when they register, so those that have nothing to say are left out.
    pub fn to_record(&self, has_ended: bool) -> Vec<(NodeId, LogStatus)> {
        let with = |wanted| self.by_node.iter().filter(|(_, status)| **status == wanted).min();
        let mut open = Vec::from_iter(self.by_node.iter().filter(|(_, status)| {
            !matches!(status, Succeeded | Failed) && (has_ended || **status != NotStarted)
        }));
        open.sort_unstable();
        let mut bytes = 0;
        let kept = with(Succeeded).into_iter().chain(with(Failed)).chain(open);
        let fitting = kept.take_while(|(node, _)| {
            bytes += node.host.as_str().len() + STORED_BYTES_BESIDE_HOST;
            bytes <= MOST_STORED_BYTES
        });
        fitting.map(|(node, status)| (node.clone(), *status)).collect()
    }

    pub fn from_record(record: Vec<(NodeId, LogStatus)>) -> LogProgress {
        let mut progress = LogProgress::default();
        for (node, status) in record {
            progress.note(&node, status);
        }
        progress
    }
}

impl App<'_> {
    pub(super) fn log_status(self, cx: &Context) -> LogStatus {
        let Some(timeout) = cx.settings().log_gathering else { return Disabled };
        let ended = match self {
            App::Live(_) => None,
            App::Ended(ended) => ended.report.finished,
        };
        let is_overdue = ended.is_some_and(|ended| cx.date() > ended + timeout);
        self.retained().logs.status(ended.is_some(), is_overdue)
    }
}

impl LiveApp {
    /// The node has said that it runs the application, so its logs are awaited. A node whose
    /// containers were all given back unused never hears of the application.
    pub(super) fn await_logs(&mut self, node: &Node, cx: &Context) {
        if cx.settings().log_gathering.is_some() && self.log_nodes.insert(node.place()) {
            Arc::make_mut(&mut self.retained).logs.note(node.id(), NotStarted);
        }
    }
}

impl Apps {
    /// Takes in a registered node's news of one application's logs.
    pub fn note_logs(&mut self, id: AppId, node: &NodeId, new: LogStatus, cx: &mut Context) {
        let status = |apps: &Apps, cx: &Context| apps.get(id).map(|app| app.log_status(cx));
        let before = status(self, cx);
        let retained = match self.by_id.get_mut(&id) {
            Some(_) if matches!(before, Some(Disabled | Succeeded)) => return,
            Some(Entry::Live(key)) => &mut self.live[*key].retained,
            Some(Entry::Ended(ended)) => &mut ended.retained,
            None => return,
        };
        if !Arc::make_mut(retained).logs.note(node, new) {
            return;
        }
        let after = status(self, cx);
        if after == Some(Succeeded)
            && let Some(Entry::Ended(ended)) = self.by_id.get_mut(&id)
        {
            // Nothing can change it any more, and most remembered applications come to this.
            let logs = &mut Arc::make_mut(&mut ended.retained).logs;
            *logs = LogProgress::from_record(logs.to_record(true));
        }
        if after != before {
            cx.writes.save_app(id);
        } else if cx.writes.save_app_at_checkpoint(id) {
            cx.arm_after(Timer::Checkpoint, CHECKPOINT_INTERVAL);
        }
    }
}
