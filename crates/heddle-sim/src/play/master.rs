//! A simulated ApplicationMaster, with no clock or socket.
//!
//! A heartbeat is [`Master::begin_heartbeat`], then [`Master::next_call`] and [`Master::take`] in
//! turn until there is no call left.

use std::mem::take;
use std::time::Duration;

use heddle_model::{
    AllocateReply, AllocateRequest, AttemptId, ContainerId, ExitStatus, FinalStatus,
    FinishedContainer, Grant, Host, MasterRegistration, Refusal, RefusalKind, ResourceTypes,
    SchedulingRequest, UnregisterRequest,
};
use rustc_hash::FxHashMap;

use super::group::Group;
use crate::Error;
use crate::scenario::{AppSpec, OnPreempt, TaskGroup};

pub enum Call {
    Register(MasterRegistration),
    Allocate(AllocateRequest),
    Finish(UnregisterRequest),
}

pub enum Answer<'r> {
    Registered,
    Allocated(&'r AllocateReply),
    Finished,
    Refused(Refusal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Unregistered,
    Running {
        since: Duration,
    },
    /// It has told the manager that its work is done.
    Finished,
    /// The manager no longer knows its attempt.
    Dismissed,
}

/// What a heartbeat did that others must know of.
#[derive(Default)]
pub struct News {
    /// Containers to start, with the time at which each ends by itself.
    pub started: Vec<(Grant, Option<Duration>)>,
    /// How long each of those was waited for.
    pub waits: Vec<Duration>,
    /// Each task that was preempted, with its host.
    pub preempted: Vec<(ContainerId, Host)>,
    /// Why the manager refused a request.
    pub refusals: Vec<String>,
}

pub struct Master<'s> {
    pub attempt: AttemptId,
    pub stage: Stage,
    pub news: News,
    spec: &'s AppSpec,
    now: Duration,
    response_id: i32,
    is_forgotten: bool,
    groups: Vec<Group<'s>>,
    /// Each task's group and host.
    running: FxHashMap<ContainerId, (usize, Host)>,
    /// When each task was done with, if a group goes by that.
    ends: Vec<Duration>,
    marked: Vec<ContainerId>,
    /// The containers to give back at the next heartbeat.
    surplus: Vec<ContainerId>,
    /// The rest is this heartbeat's: what to give back, the groups still to ask for (the next one
    /// last), the group of the call in flight, and whether an `allocate` has been answered.
    releases: Vec<ContainerId>,
    to_ask: Vec<usize>,
    asking: Option<usize>,
    has_allocated: bool,
}

impl<'s> Master<'s> {
    pub fn new(attempt: AttemptId, spec: &'s AppSpec, types: &ResourceTypes) -> Master<'s> {
        Master {
            attempt,
            stage: Stage::Unregistered,
            news: News::default(),
            spec,
            now: Duration::ZERO,
            response_id: 0,
            is_forgotten: false,
            groups: spec.tasks.iter().map(|group| Group::new(group, types)).collect(),
            running: FxHashMap::default(),
            ends: Vec::new(),
            marked: Vec::new(),
            surplus: Vec::new(),
            releases: Vec::new(),
            to_ask: Vec::new(),
            asking: None,
            has_allocated: false,
        }
    }

    pub fn is_alive(&self) -> bool {
        matches!(self.stage, Stage::Unregistered | Stage::Running { .. })
    }

    pub fn begin_heartbeat(&mut self, now: Duration) {
        (self.now, self.has_allocated) = (now, false);
        self.releases.append(&mut self.surplus);
        for id in take(&mut self.marked) {
            if let Some((group, host)) = self.running.remove(&id) {
                self.releases.push(id);
                self.news.preempted.push((id, host));
                self.groups[group].end_task(id, true, now);
            }
        }
        self.plan_asks();
    }

    fn plan_asks(&mut self) {
        let Stage::Running { since } = self.stage else { return };
        let done = self.leading_groups_done();
        for (index, group) in self.groups.iter_mut().enumerate().rev() {
            while group.start(since, done, &self.ends).is_some_and(|start| self.now >= start) {
                group.begin(self.now);
            }
            if take(&mut group.must_ask) {
                self.to_ask.push(index);
            }
        }
    }

    fn leading_groups_done(&self) -> usize {
        self.groups.iter().take_while(|group| group.is_started && group.backlog.is_empty()).count()
    }

    /// Each group is asked for in a call of its own, since a manager refuses a call whole.
    pub fn next_call(&mut self) -> Option<Call> {
        match self.stage {
            Stage::Finished | Stage::Dismissed => return None,
            Stage::Running { .. } if !self.is_forgotten => {}
            Stage::Unregistered | Stage::Running { .. } => {
                let registration = MasterRegistration { rpc_port: -1, ..Default::default() };
                return Some(Call::Register(registration));
            }
        }
        self.asking = self.to_ask.pop();
        if self.asking.is_none() && self.has_allocated {
            let is_done = |group: &Group| group.is_started && group.pending == 0;
            let done = self.running.is_empty() && self.groups.iter().all(is_done);
            return done.then(|| {
                let (diagnostics, tracking_url) = Default::default();
                let status = FinalStatus::Succeeded;
                Call::Finish(UnregisterRequest { status, diagnostics, tracking_url })
            });
        }
        Some(Call::Allocate(AllocateRequest {
            response_id: self.response_id,
            releases: self.releases.clone(),
            ..self.asking.map(|index| self.groups[index].ask(index)).unwrap_or_default()
        }))
    }

    pub fn take(&mut self, answer: Answer) -> Result<(), Error> {
        match answer {
            Answer::Registered => {
                if !take(&mut self.is_forgotten) {
                    self.stage = Stage::Running { since: self.now };
                }
                self.plan_asks();
            }
            Answer::Allocated(reply) => {
                (self.response_id, self.has_allocated) = (reply.response_id, true);
                self.releases.clear();
                reply.granted.iter().for_each(|grant| self.receive(grant));
                reply.finished.iter().for_each(|container| self.lose(container));
                reply.rejected.iter().for_each(|rejected| self.give_up(&rejected.request));
                if self.spec.on_preempt == OnPreempt::Release {
                    self.marked =
                        reply.preemption.iter().flat_map(|n| n.containers.clone()).collect();
                }
            }
            Answer::Finished => self.stage = Stage::Finished,
            Answer::Refused(refusal) => return self.take_refusal(refusal),
        }
        Ok(())
    }

    fn take_refusal(&mut self, refusal: Refusal) -> Result<(), Error> {
        use RefusalKind::{AttemptNotFound, InvalidLabelRequest, InvalidResourceRequest};
        match (refusal.kind, self.asking.take()) {
            (AttemptNotFound, _) => self.stage = Stage::Dismissed,
            (RefusalKind::MasterNotRegistered, _) => {
                // The manager has restarted, and forgotten the asks.
                (self.is_forgotten, self.response_id) = (true, 0);
                self.to_ask.clear();
                self.groups
                    .iter_mut()
                    .for_each(|group| (group.must_ask, group.asked) = (group.pending > 0, 0));
            }
            (InvalidResourceRequest | InvalidLabelRequest, Some(index)) => {
                let group = &mut self.groups[index];
                let refused = take(&mut group.pending) + group.backlog.give_up();
                group.refused += refused;
                self.note_ends(index, refused);
                self.news.refusals.push(refusal.message);
            }
            _ => {
                let name = &self.spec.name;
                return Err(Error::Play(format!(
                    "the manager refused the AM of {name}: {refusal}"
                )));
            }
        }
        Ok(())
    }

    fn receive(&mut self, grant: &Grant) {
        let index = usize::try_from(grant.key.id).unwrap_or(usize::MAX);
        let Some(group) = self.groups.get_mut(index).filter(|group| group.pending > 0) else {
            return self.surplus.push(grant.id);
        };
        group.pending -= 1;
        group.asked = group.asked.saturating_sub(1);
        self.running.insert(grant.id, (index, grant.node.host.clone()));
        let (wait, ends) = group.backlog.start(grant.id, self.now);
        self.news.waits.push(wait);
        self.news.started.push((grant.clone(), ends));
    }

    /// The placement processor has given a request back, and its tasks are dropped.
    fn give_up(&mut self, request: &SchedulingRequest) {
        if let Some(group) =
            usize::try_from(request.key.id).ok().and_then(|index| self.groups.get_mut(index))
        {
            let count = request.count.min(group.pending);
            (group.pending, group.asked) =
                (group.pending - count, group.asked.saturating_sub(count));
            group.refused += count;
            if group.pending == 0 {
                group.refused += group.backlog.give_up();
            }
            self.news
                .refusals
                .push(format!("the placement processor gave back {count} of its requests"));
        }
    }

    fn lose(&mut self, container: &FinishedContainer) {
        let Some((group, host)) = self.running.remove(&container.id) else { return };
        let is_preempted = container.exit == ExitStatus::PREEMPTED;
        if is_preempted {
            self.news.preempted.push((container.id, host));
        }
        let is_dropped = is_preempted && self.spec.on_preempt == OnPreempt::Drop;
        let again = container.exit != ExitStatus::SUCCESS && !is_dropped;
        self.groups[group].end_task(container.id, again, self.now);
        self.note_ends(group, (!again).into());
    }

    fn note_ends(&mut self, group: usize, count: u32) {
        if !self.groups[group].spec.pace.releases.is_empty() {
            self.ends.extend(std::iter::repeat_n(self.now, count as usize));
        }
    }

    /// Each group with its tasks that wait for a container.
    pub fn pending(&self) -> impl Iterator<Item = (&'s TaskGroup, u32)> {
        let waiting = self.groups.iter().filter(|group| group.pending > 0 && self.is_alive());
        waiting.map(|group| (group.spec, group.pending))
    }

    pub fn refused_tasks(&self) -> u32 {
        self.groups.iter().map(|group| group.refused).sum()
    }

    /// Whether it will ask for something new if it is left alone.
    pub fn has_news_ahead(&self) -> bool {
        self.is_alive() && self.groups.iter().any(|group| !group.is_started || group.must_ask)
    }

    /// When it next has something to say, if the manager has no news for it. It may be past.
    pub fn next_word(&self) -> Option<Duration> {
        let Stage::Running { since } = self.stage else { return None };
        let done = self.leading_groups_done();
        let asks = self.groups.iter().filter_map(|group| {
            if group.must_ask { Some(self.now) } else { group.start(since, done, &self.ends) }
        });
        let has_releases = !(self.surplus.is_empty() && self.marked.is_empty());
        asks.chain(has_releases.then_some(self.now)).min()
    }

    /// When the tasks that wait were asked for, and how many at each time.
    pub fn asked(&self) -> impl Iterator<Item = (Duration, u32)> {
        self.groups.iter().flat_map(|group| group.backlog.asked())
    }
}
