//! One second's heartbeats: those of the nodes, then those of the AMs.

use std::mem::take;
use std::time::Duration;

use heddle_config::Diagnostic;
use heddle_model::{ExitStatus, HeartbeatReply, NodeId, RunningContainer};

use super::Player;
use super::apps::App;
use crate::Error;
use crate::play::{Driver, Node, NodeRequest, Stage};
use crate::scenario::OnPreempt;

impl<'w: 'd, 'd> Player<'w, 'd> {
    pub(super) fn join(&mut self, index: usize) -> Result<(), Error> {
        self.node_agenda.soon(index);
        let registration = self.nodes[index].register();
        let answers = self.driver.register_nodes(vec![(index, registration)])?;
        answers.into_iter().collect::<Result<(), _>>().map_err(|why| {
            Diagnostic::error(format!(
                "under {}, the manager refuses a node: {why}",
                self.setup.name
            ))
            .into()
        })
    }

    pub(super) fn all_nodes_heartbeat(&self) -> bool {
        self.is_eager || (self.counts_offers && self.apps.values().any(App::is_waiting))
    }

    pub(super) fn wake_nodes(&mut self) {
        (0..self.nodes.len()).for_each(|index| self.node_agenda.soon(index));
    }

    /// Changes a node, which then has something to report.
    fn tell_node(&mut self, id: &NodeId, change: impl FnOnce(&mut Node)) -> Option<usize> {
        let index = *self.node_of_host.get(&id.host)?;
        change(&mut self.nodes[index]);
        self.node_agenda.soon(index);
        Some(index)
    }

    fn serve_node_requests(&mut self) {
        for request in self.driver.node_requests() {
            match request {
                NodeRequest::StartMaster { node, container } => {
                    self.tell_node(&node, |node| node.start(container.clone(), None));
                    self.start_master(container.id.attempt, Some((node, container.id)));
                }
                NodeRequest::Stop { node, container } => {
                    self.tell_node(&node, |node| {
                        node.stop(container, ExitStatus::KILLED_BY_MASTER)
                    });
                }
            }
        }
    }

    pub(super) fn node_round(&mut self) -> Result<(), Error> {
        self.serve_node_requests();
        if self.all_nodes_heartbeat() {
            self.wake_nodes();
        }
        self.node_agenda.begin_round(self.now);
        let mut from = 0;
        while let Some(index) = self.node_agenda.next_from(from) {
            from = index + 1;
            if !self.nodes[index].is_heartbeating {
                continue;
            }
            let heartbeat = self.nodes[index].heartbeat(self.now);
            match self.driver.node_heartbeat(heartbeat)? {
                HeartbeatReply::Continue(orders) => {
                    if !(orders.kill.is_empty() && orders.clean_up.is_empty()) {
                        self.node_agenda.soon(index);
                    }
                    self.nodes[index].obey(orders);
                }
                _ => self.join(index)?,
            }
            self.read_events();
        }
        Ok(())
    }

    pub(super) fn master_round(&mut self) -> Result<(), Error> {
        self.serve_node_requests();
        if self.is_eager {
            self.apps.keys().for_each(|&number| self.master_agenda.soon(number));
        }
        self.master_agenda.begin_round(self.now);
        let mut from = 0;
        while let Some(number) = self.master_agenda.next_from(from) {
            from = number + 1;
            self.master_heartbeat(number)?;
            self.read_events();
        }
        Ok(())
    }

    fn master_heartbeat(&mut self, number: usize) -> Result<(), Error> {
        let Some(app) = self.apps.get_mut(&number) else { return Ok(()) };
        let Some(master) = app.master.as_mut().filter(|master| master.is_alive()) else {
            return Ok(());
        };
        master.begin_heartbeat(self.now);
        self.driver.master_heartbeats(vec![master])?;
        let news = take(&mut master.news);
        // The events do not have the warnings that such an AM acts on.
        if app.spec.on_preempt == OnPreempt::Release {
            self.master_agenda.soon(number);
        }
        if let Some(time) =
            master.next_word().filter(|time| app.alarm != Some(*time) || *time <= self.now)
        {
            app.alarm = Some(time);
            self.master_agenda.at(time, number);
        }
        let has_finished = master.stage == Stage::Finished;
        if !news.started.is_empty() || has_finished {
            app.started.get_or_insert(self.now);
        }
        for alike in news.waits.chunk_by(Duration::eq) {
            app.tally.task_waits.add(alike[0], alike.len() as u64);
        }
        app.refusal = app.refusal.take().or(news.refusals.into_iter().next());
        self.results.work_done += news.started.len() as u64;
        // A dismissed AM's container is the manager's to kill.
        if let Some((node, id)) = app.master_container.take_if(|_| has_finished) {
            self.tell_node(&node, |node| node.stop(id, ExitStatus::SUCCESS));
        }
        let now = self.driver.now();
        for (grant, ends) in &news.started {
            let container = || RunningContainer::of(grant, now);
            let node =
                self.tell_node(&grant.node, |node| node.start_lazily(grant.id, *ends, container));
            ends.zip(node).inspect(|(ends, node)| self.node_agenda.at(*ends, *node));
        }
        Ok(())
    }
}
