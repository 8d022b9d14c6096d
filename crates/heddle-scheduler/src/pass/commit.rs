//! Carries out a decision: makes a container or a hold.

use std::cmp::Reverse;

use heddle_model::RequestKey;

use super::{Allocation, Decision, Promise};
use crate::Scheduler;
use crate::containers::NewContainer;
use crate::placement::Choice;
use crate::state::{AppKey, Charge, Hold, Lanes, Level, NodeKey, Partition, PartitionId};

impl Scheduler {
    pub(super) fn commit(&mut self, decision: Decision) -> Option<Allocation> {
        let Decision { app, request, choice, keeps } = decision;
        match keeps {
            Some(Promise::Hold(node)) => self.end_hold(node),
            Some(Promise::Plan(plan)) => self.end_plan(plan),
            None => {}
        }
        let (allocation, node) = match choice {
            Choice::Run(node) => (Some(self.start_container(app, request, node)), node),
            Choice::Hold(node) => {
                self.start_hold(app, request, node);
                (None, node)
            }
        };
        self.reindex_node(node);
        let node = &self.nodes[node];
        if let Some(slot) = node.slot {
            self.partitions[node.partition].index.advance_past(slot);
        }
        allocation
    }

    fn start_container(
        &mut self,
        app_key: AppKey,
        key: RequestKey,
        node_key: NodeKey,
    ) -> Allocation {
        let after_rack = self.patience(&self.apps[app_key].requests[&key]).after_rack;
        let (app, node) = (&mut self.apps[app_key], &mut self.nodes[node_key]);
        let request = &app.requests[&key];
        let (size, asked_for) = (request.size.clone(), request.partition);
        let (rows, had_places) = (request.rows_for(node), request.places() > 0);
        let level = rows.level;
        let offers = self.partitions[asked_for].offers;
        app.edit_request(key, |request| {
            request.count_rows(node, rows, -1);
            match (level, after_rack) {
                (Level::Host, _) => request.waiting_since = offers,
                (Level::Rack, Some(missed)) => {
                    request.waiting_since = offers.saturating_sub(missed)
                }
                _ => {}
            }
            if node.partition == PartitionId::DEFAULT {
                request.borrowing_since = offers;
            }
        });

        let number = app.next_container;
        app.next_container += 1;
        let container = self.containers.insert(NewContainer {
            app: app_key,
            number,
            request: key,
            size: size.clone(),
            node: node_key,
            created: self.now,
            is_master: std::mem::take(&mut app.needs_master),
            asked_for,
            rows,
        });
        node.allocated += &size;
        node.allowance.containers = node.allowance.containers.saturating_sub(1);
        if level == Level::Any {
            node.allowance.off_switch = node.allowance.off_switch.saturating_sub(1);
        }

        if let Some(left) = &mut node.half_left {
            *left -= &size;
            if left.amounts().any(|amount| amount < 0) {
                node.allowance.containers = 0;
            }
        }

        let (id, leaf, runs_in) = (app.id, app.leaf, node.partition);
        self.charge(app_key, runs_in, Charge::Container, &size, 1);
        self.mark_stale(leaf, Lanes::AskingFor(asked_for));
        if had_places {
            self.end_misplaced_promises(app_key, key);
        }
        Allocation { app: id, container }
    }

    fn start_hold(&mut self, app: AppKey, key: RequestKey, node: NodeKey) {
        let sequence = self.next_sequence();
        self.nodes[node].hold = Some(Hold { app, request: key, sequence });
        self.apps[app].edit_request(key, |request| request.holds.push(node));
        let partition = self.nodes[node].partition;
        let size = self.apps[app].requests[&key].size.clone();
        let Partition { holds, smallest_hold, .. } = &mut self.partitions[partition];
        *smallest_hold = size.min_each(if holds.is_empty() { &size } else { smallest_hold });
        holds.insert((size.memory, Reverse(sequence)), node);
        self.charge_hold(app, key, partition, 1);
    }

    /// Frees a node of its hold, if it has one. The container is wanted as before.
    pub(crate) fn end_hold(&mut self, node: NodeKey) {
        let Some(Hold { app, request: key, sequence }) = self.nodes[node].hold.take() else {
            return;
        };
        self.apps[app].edit_request(key, |request| {
            // Holds are withdrawn newest first.
            if let Some(place) = request.holds.iter().rposition(|&held| held == node) {
                request.holds.remove(place);
            }
        });
        let partition = self.nodes[node].partition;
        let memory = self.apps[app].requests[&key].size.memory;
        self.partitions[partition].holds.remove(&(memory, Reverse(sequence)));
        self.charge_hold(app, key, partition, -1);
        self.reindex_node(node);
    }

    fn charge_hold(&mut self, app: AppKey, key: RequestKey, partition: PartitionId, count: i64) {
        let request = &self.apps[app].requests[&key];
        let (size, asked_for) = (request.size.clone(), request.partition);
        self.charge(app, partition, Charge::Hold, &size, count);
        self.mark_stale(self.apps[app].leaf, Lanes::AskingFor(asked_for));
    }
}
