//! What applications asked for and ran, from which `what-if` plays them again.

use std::collections::BTreeSet;

use heddle_manager::{Manager, Ran};
use heddle_model::{NodeState, ResourceTypes};
use serde::{Deserialize, Serialize};

pub use crate::entry::{Container, Request, Totals};
use crate::{Amounts, AppFacts};

/// A period's demand, or a page of it. Times are milliseconds since 1970.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Demand {
    pub since: i64,
    pub until: i64,
    /// When it was read, which is the end of each container that still ran.
    pub now: i64,
    /// Those that run now or, if none does, those that last did. Each has its label.
    pub nodes: Vec<(Amounts, String)>,
    pub shared_labels: BTreeSet<String>,
    pub apps: Vec<AppDemand>,
    /// What to give as `after` for the next page, if there is one.
    pub next: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AppDemand {
    pub id: String,
    pub facts: AppFacts,
    pub totals: Totals,
    /// Their offsets count from 1970. There are none if its details have been summarised.
    pub requests: Vec<Request>,
}

impl Demand {
    /// Adds the next page.
    pub fn extend(&mut self, mut page: Demand) {
        self.apps.append(&mut page.apps);
        *self = Demand { apps: std::mem::take(&mut self.apps), ..page };
    }

    /// Adds what only the live cluster knows: its nodes, and the containers that have not ended.
    pub fn add_present(&mut self, manager: &Manager, types: &ResourceTypes) {
        self.now = manager.clock().date.0.cast_signed();
        let running =
            manager.node_reports().into_iter().filter(|node| node.state == NodeState::Running);
        let nodes = Vec::from_iter(
            running.map(|node| (Amounts::new(&node.size, types), node.label.to_string())),
        );
        if !nodes.is_empty() {
            self.nodes = nodes;
        }
        let shared = manager.labels().into_iter().filter(|own| !own.exclusive);
        self.shared_labels = shared.map(|own| own.label.to_string()).collect();
        for app in self.apps.iter_mut().filter(|app| app.facts.finished.is_none()) {
            for ran in app.id.parse().map(|id| manager.running_containers(id)).unwrap_or_default() {
                let Ran { priority, is_master, .. } = ran;
                let (size, label, containers) = (
                    Amounts::new(&ran.size, types),
                    ran.label.to_string(),
                    vec![Container::new(
                        ran.id,
                        ran.node,
                        ran.created.0.cast_signed()..self.now,
                        None,
                    )],
                );
                app.add(
                    Request { priority, is_master, size, label, containers, asks: Vec::new() },
                    0,
                );
            }
        }
    }
}

impl AppDemand {
    /// The offsets of `request` count from `base`.
    pub fn add(&mut self, mut request: Request, base: i64) {
        request.asks.iter_mut().for_each(|(offset, _)| *offset += base);
        request.containers.iter_mut().for_each(|container| container.3 += base);
        let is_alike = |own: &&mut Request| {
            (own.priority, own.is_master, &own.size, &own.label)
                == (request.priority, request.is_master, &request.size, &request.label)
        };
        match self.requests.iter_mut().find(is_alike) {
            Some(own) => {
                own.asks.append(&mut request.asks);
                own.containers.append(&mut request.containers);
            }
            None => self.requests.push(request),
        }
    }
}
