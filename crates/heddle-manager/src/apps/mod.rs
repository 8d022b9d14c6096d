//! The applications, with their attempts and the lifecycles of their containers.
//!
//! [`Apps`] is the table. A rule that concerns one application is a method of [`LiveApp`], and can
//! reach no other. A rule that may end its application returns a [`Step`], and [`Apps::conclude`]
//! carries that out.

mod access;
mod app;
mod attempt;
mod attempts;
mod completions;
mod containers;
mod counts;
mod explain;
#[cfg(feature = "audit")]
mod invariants;
mod launch;
mod live;
mod logs;
mod master;
mod preemption;
mod recovery;
mod report;
mod resize;
mod submit;
mod usage;

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use heddle_model::{AppId, ContainerId, Refusal, RefusalKind, Term};
use heddle_scheduler::{AppKey, ContainerKey, NodeKey};
use rustc_hash::{FxHashMap, FxHashSet};
use slotmap::SecondaryMap;

pub(crate) use access::Access;
pub(crate) use app::App;
pub(crate) use containers::ContainerEnd;
pub use counts::UserCounts;
pub use launch::LaunchError;
pub(crate) use live::{LiveApp, Step};
pub use master::MasterReply;
pub(crate) use recovery::Recovered;

use crate::context::Context;
use crate::nodes::Nodes;
use app::EndedApp;
use counts::PastCounts;

#[derive(Clone, Default)]
pub(crate) struct Apps {
    /// A hash map, since the news of every container looks its application up.
    by_id: FxHashMap<AppId, Entry>,
    live: SecondaryMap<AppKey, Box<LiveApp>>,
    /// The applications that have ended and are still remembered, oldest first.
    ended: VecDeque<AppId>,
    /// The oldest of those, as far as they are more than may be stored.
    unstored: FxHashSet<AppId>,
    past_counts: PastCounts,
    last_number: u32,
}

#[derive(Clone)]
enum Entry {
    Live(AppKey),
    Ended(EndedApp),
}

impl Apps {
    pub fn new_id(&mut self, term: Term) -> AppId {
        loop {
            self.last_number = self.last_number.wrapping_add(1);
            let id = AppId { cluster: term.cluster_timestamp, number: self.last_number };
            // A client may have submitted under an id of its own making.
            if !self.by_id.contains_key(&id) {
                return id;
            }
        }
    }

    pub fn count(&self) -> usize {
        self.by_id.len()
    }

    pub fn get(&self, id: AppId) -> Option<App<'_>> {
        Some(match self.by_id.get(&id)? {
            Entry::Live(key) => App::Live(&self.live[*key]),
            Entry::Ended(ended) => App::Ended(ended),
        })
    }

    /// `None` for an application that is not to be in the store.
    pub fn stored(&self, id: AppId) -> Option<App<'_>> {
        self.get(id).filter(|_| !self.unstored.contains(&id))
    }

    pub fn find(&self, id: AppId) -> Result<App<'_>, Refusal> {
        self.get(id).ok_or_else(|| {
            RefusalKind::AppNotFound.because(format!(
                "there is no application {id}; it was never submitted here, or ended too long ago"
            ))
        })
    }

    /// `None` unless the application is live.
    pub fn key_of(&self, id: AppId) -> Option<AppKey> {
        match self.by_id.get(&id)? {
            Entry::Live(key) => Some(*key),
            Entry::Ended(_) => None,
        }
    }

    pub fn live(&self, id: AppId) -> Option<&LiveApp> {
        Some(&self[self.key_of(id)?])
    }

    pub fn live_mut(&mut self, id: AppId) -> Option<&mut LiveApp> {
        self.key_of(id).map(|key| &mut self[key])
    }

    /// The live applications, in an order that nothing may depend on.
    pub fn all_live(&self) -> impl Iterator<Item = &LiveApp> {
        self.live.values().map(Box::as_ref)
    }

    pub fn all_live_mut(&mut self) -> impl Iterator<Item = &mut LiveApp> {
        self.live.values_mut().map(Box::as_mut)
    }

    /// The applications that have ended and are still remembered.
    pub fn all_ended(&self) -> impl Iterator<Item = App<'_>> {
        self.ended.iter().filter_map(|&id| self.get(id))
    }

    /// The ids of the live applications and, if wanted, of those that have ended, in no order.
    pub fn ids(&self, with_ended: bool) -> Vec<AppId> {
        let ended = self.ended.iter().copied().take_while(|_| with_ended);
        self.all_live().map(LiveApp::id).chain(ended).collect()
    }

    /// All applications, in the order of their ids.
    pub fn in_order(&self) -> impl Iterator<Item = App<'_>> {
        let mut ids = Vec::from_iter(self.by_id.keys().copied());
        ids.sort_unstable();
        ids.into_iter().filter_map(|id| self.get(id))
    }

    /// `None` unless the container is alive.
    pub fn container(&self, id: ContainerId, cx: &Context) -> Option<ContainerKey> {
        containers::find(self.key_of(id.app())?, id, cx)
    }

    /// `None` unless the container is alive on this node.
    pub fn container_on(
        &self,
        node: NodeKey,
        id: ContainerId,
        cx: &Context,
    ) -> Option<ContainerKey> {
        self.container(id, cx).filter(|&key| cx.scheduler.containers()[key].node == node)
    }

    /// A node's containers, in the order of their applications and numbers.
    pub fn containers_on(&self, node: NodeKey, cx: &Context) -> Vec<ContainerKey> {
        let containers = cx.scheduler.containers();
        let mut keys = Vec::from_iter(containers.on_node(node));
        keys.sort_by_key(|&key| (self[containers[key].app].id(), containers[key].number));
        keys
    }

    /// The application of a container that is alive.
    pub fn owner_mut(&mut self, container: ContainerKey, cx: &Context) -> &mut LiveApp {
        &mut self[cx.scheduler.containers()[container].app]
    }

    /// Ends the application if `step`, which one of its rules has returned, says so.
    pub fn conclude(&mut self, key: AppKey, step: Step, nodes: &mut Nodes, cx: &mut Context) {
        if let Step::Break(outcome) = step {
            let live = self.live.remove(key).expect("the application is live");
            let (ended, tally) = live.end(outcome, nodes, cx);
            self.add_ended(ended, &tally, cx);
        }
    }

    fn add_live(&mut self, live: LiveApp) -> &mut LiveApp {
        let key = live.key;

        self.by_id.insert(live.id(), Entry::Live(key));
        self.live.insert(key, Box::new(live));
        &mut self[key]
    }

    /// Remembers an application that has ended, and forgets the oldest ones that are too many.
    fn add_ended(&mut self, ended: EndedApp, tally: &counts::Tally, cx: &mut Context) {
        let id = ended.report.id;
        if ended.rejection().is_none() {
            self.past_counts.add_ended(&ended.report, tally);
        }

        self.by_id.insert(id, Entry::Ended(ended));
        self.ended.push_back(id);
        let unstored = self.ended.len().saturating_sub(cx.settings().finished_apps_stored);
        for &old in self.ended.range(self.unstored.len().min(unstored)..unstored) {
            self.unstored.insert(old);
            cx.writes.save_app(old);
        }
        let surplus = self.ended.len().saturating_sub(cx.settings().finished_apps_kept);
        for old in self.ended.drain(..surplus) {
            self.by_id.remove(&old);
            if !self.unstored.remove(&old) {
                cx.writes.save_app(old);
            }
        }
    }
}

impl Index<AppKey> for Apps {
    type Output = LiveApp;

    fn index(&self, key: AppKey) -> &LiveApp {
        &self.live[key]
    }
}

impl IndexMut<AppKey> for Apps {
    fn index_mut(&mut self, key: AppKey) -> &mut LiveApp {
        &mut self.live[key]
    }
}
