//! What the node knows of its keys, applications and containers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::SystemTime;

use heddle_model::*;
use heddle_wire::proto::ContainerLaunchContextProto;
use heddle_wire::{ContainerClaim, MasterKey, TokenId};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, oneshot, watch};
use tokio_util::task::TaskTracker;

use crate::NodeOptions;
use crate::container::{self, ContainerExit};
use crate::dirs::{Dirs, remove_tree};
use crate::launch::BaseEnvironment;
use crate::localize::{Cache, Localized, Source};
use crate::processes::Process;
use crate::refusal::{ContainerRefusal, Objection};
use crate::sweeper::Sweeper;

/// What all of a node's tasks share.
pub struct NodeContext {
    pub options: NodeOptions,
    pub id: NodeId,
    pub http_port: u16,
    pub dirs: Dirs,
    pub environment: BaseEnvironment,
    /// The start of the mark of each of this node's containers.
    pub mark: String,
    pub sweeper: Sweeper,
    pub scans: watch::Sender<Arc<[Process]>>,
    /// Asks for a heartbeat now.
    pub news: Notify,
    /// Work on files that must end before the node has stopped.
    pub chores: TaskTracker,
    pub state: Mutex<State>,
}

pub struct State {
    pub manager_id: i64,
    pub container_keys: Keys,
    pub nm_keys: Keys,
    pub containers: BTreeMap<ContainerId, Container>,
    pub apps: BTreeMap<AppId, App>,
    /// Containers that have been started, until their tokens expire.
    spent_tokens: HashMap<ContainerId, Timestamp>,
    cache: Cache,
    stopping: bool,
}

/// The current key, then the one before it.
#[derive(Default)]
pub struct Keys(pub Vec<MasterKey>);

impl Keys {
    pub fn roll(&mut self, key: MasterKey) {
        self.0.retain(|old| old.id() != key.id());
        self.0.insert(0, key);
        self.0.truncate(2);
    }
}

pub struct Container {
    pub claim: ContainerClaim,
    /// Whether it has grown since the last heartbeat.
    pub has_grown: bool,
    phase: Phase,
}

enum Phase {
    /// Localizing or running, until it is told to stop.
    Live(oneshot::Sender<ContainerExit>),
    Stopping,
    Finished(FinishedContainer),
}

impl Container {
    pub fn finished(&self) -> Option<&FinishedContainer> {
        match &self.phase {
            Phase::Finished(finished) => Some(finished),
            Phase::Live(_) | Phase::Stopping => None,
        }
    }

    /// The first reason to stop is the one that is reported.
    pub fn stop(&mut self, exit: ExitStatus, why: &str) {
        if self.finished().is_none()
            && let Phase::Live(stop) = std::mem::replace(&mut self.phase, Phase::Stopping)
        {
            // The container may have ended by itself just now.
            let _ = stop.send(ContainerExit::new(exit, why));
        }
    }
}

#[derive(Default)]
pub struct App {
    /// The key of the NM token that it last started a container with. An AM is given a newer token
    /// only with a new container, so this one stays good however often keys change.
    nm_key: Option<MasterKey>,
    resources: HashMap<Source, Arc<Localized>>,
    /// Closed once the application has ended.
    containers: TaskTracker,
}

impl State {
    pub fn new(cache: Cache) -> State {
        State {
            manager_id: 0,
            container_keys: Keys::default(),
            nm_keys: Keys::default(),
            containers: BTreeMap::new(),
            apps: BTreeMap::new(),
            spent_tokens: HashMap::new(),
            cache,
            stopping: false,
        }
    }

    pub fn nm_key(&self, token: &TokenId) -> Option<&MasterKey> {
        let kept = self.apps.get(&token.attempt.app).and_then(|app| app.nm_key.as_ref());
        self.nm_keys.0.iter().chain(kept).find(|key| key.id() == token.key_id)
    }

    pub fn has_started(&self, id: ContainerId) -> bool {
        self.containers.contains_key(&id) || self.spent_tokens.contains_key(&id)
    }

    pub fn forget_expired_tokens(&mut self) {
        let now = Timestamp::from(SystemTime::now());
        self.spent_tokens.retain(|_, expires| *expires > now);
    }
}

impl NodeContext {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn container_mark(&self, id: ContainerId) -> String {
        format!("{}{id}/", self.mark)
    }

    /// Why a claim whose signature is good does not hold here and now, if it does not.
    fn fault_of_token(&self, claim: &ContainerClaim, state: &State) -> Option<Objection> {
        if claim.node != self.id {
            Some(Objection::OtherNode { named: claim.node.clone(), own: self.id.clone() })
        } else if claim.manager_id != state.manager_id {
            Some(Objection::EarlierManager)
        } else if claim.expires <= SystemTime::now().into() {
            Some(Objection::Expired)
        } else {
            None
        }
    }

    /// Gives a container the size of a later claim, whose signature is good.
    pub fn resize(&self, claim: ContainerClaim) -> Result<(), ContainerRefusal> {
        let (id, mut state) = (claim.id, self.state());
        let refused = |objection| ContainerRefusal::CannotResize(id, objection);
        if let Some(fault) = self.fault_of_token(&claim, &state) {
            return Err(refused(fault));
        }
        let container = state.containers.get_mut(&id).filter(|known| known.finished().is_none());
        let container = container.ok_or_else(|| refused(Objection::NotRunning))?;
        // The AM and the manager may both bring the same change, so an equal version is no fault.
        if claim.version < container.claim.version {
            return Err(refused(Objection::OlderVersion));
        }
        container.has_grown |= !claim.size.fits_in(&container.claim.size);
        (container.claim.size, container.claim.version) = (claim.size, claim.version);
        Ok(())
    }

    /// Starts the container of a claim whose signature is good, if the claim holds here and now.
    pub fn start(
        self: &Arc<Self>,
        caller: &TokenId,
        claim: ContainerClaim,
        context: ContainerLaunchContextProto,
    ) -> Result<(), ContainerRefusal> {
        let (id, mut state) = (claim.id, self.state());
        let objection = if let Some(fault) = self.fault_of_token(&claim, &state) {
            Some(fault)
        } else if state.has_started(id) {
            Some(Objection::AlreadyStarted)
        } else if state.stopping {
            Some(Objection::NodeStopping)
        } else if state.apps.get(&id.app()).is_some_and(|app| app.containers.is_closed()) {
            Some(Objection::AppEnded)
        } else {
            None
        };
        if let Some(objection) = objection {
            return Err(ContainerRefusal::CannotStart(id, objection));
        }
        let (stop, stopped) = oneshot::channel();
        state.spent_tokens.insert(id, claim.expires);
        state.containers.insert(
            id,
            Container { claim: claim.clone(), has_grown: false, phase: Phase::Live(stop) },
        );
        let nm_key = state.nm_key(caller).cloned();
        let app = state.apps.entry(id.app()).or_default();
        app.nm_key = nm_key.or(app.nm_key.take());
        app.containers.spawn(container::run(self.clone(), claim, context, stopped));
        Ok(())
    }

    /// A resource, kept on the node until `app` ends.
    pub fn localize(&self, app: AppId, source: Source) -> Arc<Localized> {
        let mut state = self.state();
        let localized = state.cache.get(&source);
        if let Some(app) = state.apps.get_mut(&app) {
            app.resources.insert(source, localized.clone());
        }
        localized
    }

    pub fn finish(&self, finished: FinishedContainer) {
        if let Some(container) = self.state().containers.get_mut(&finished.id) {
            container.phase = Phase::Finished(finished);
        }
        self.news.notify_one();
    }

    /// Kills an application's containers, then removes its files.
    pub fn end_app(self: &Arc<Self>, id: AppId) {
        let mut state = self.state();
        let Some(containers) = state.apps.get(&id).map(|app| app.containers.clone()) else {
            return;
        };
        if !containers.close() {
            return;
        }
        for container in state.containers.values_mut().filter(|c| c.claim.id.app() == id) {
            container.stop(ExitStatus::KILLED_AFTER_APP, "The container's application had ended.");
        }
        let node = self.clone();
        self.chores.spawn(async move {
            containers.wait().await;
            let _ = tokio::task::spawn_blocking(move || {
                remove_tree(&node.dirs.app(id));
                node.dirs.logs.renew(id);
                let mut state = node.state();
                state.apps.remove(&id);
                state.cache.forget_unused();
            })
            .await;
        });
    }

    /// Refuses new containers, and ends every application.
    pub async fn end_all(self: &Arc<Self>) {
        let apps: Vec<AppId> = {
            let mut state = self.state();
            state.stopping = true;
            for container in state.containers.values_mut() {
                container.stop(ExitStatus::ABORTED, "The container's node stopped.");
            }
            state.apps.keys().copied().collect()
        };
        apps.into_iter().for_each(|app| self.end_app(app));
        self.chores.close();
        self.chores.wait().await;
    }
}
