//! Keeps a copy of the store while another manager writes it, so that a takeover has little to read.

use std::collections::BTreeSet;
use std::future::{pending, ready};
use std::time::Duration;

use tokio::task::unconstrained;
use zookeeper_client::{AddWatchMode, Client, Error, EventType, PersistentWatcher, WatchedEvent};

use crate::session::{REQUESTS_AT_ONCE, retried};
use crate::{Node, Tree};

/// A node that changes often is read no more often than this.
const PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Follower {
    client: Client,
    roots: [String; 2],
    /// ZooKeeper before 3.6 cannot watch a tree, so all of it is then read at the takeover.
    watchers: Option<[PersistentWatcher; 2]>,
    tree: Tree,
    changed: BTreeSet<String>,
    /// Events are lost with a connection, and the client does not restore a persistent watch on the
    /// next one. So after one, the trees must be watched and read again.
    needs_all: bool,
}

/// Reads nodes into `tree`, and returns those that have children.
async fn read_nodes(
    client: &Client,
    paths: &[String],
    tree: &mut Tree,
) -> Result<Vec<String>, Error> {
    let mut parents = Vec::new();
    for paths in paths.chunks(REQUESTS_AT_ONCE) {
        let found = retried(client, || all_found(paths.iter().map(|path| client.get_data(path))));
        for (path, found) in paths.iter().zip(found.await?) {
            let has_children = found.as_ref().is_some_and(|(_, stat)| stat.num_children > 0);
            parents.extend(has_children.then(|| path.clone()));
            tree.note(path.clone(), found.map(|(data, stat)| Node { data, written: stat.mzxid }));
        }
    }
    Ok(parents)
}

/// The answers to requests about nodes, with `None` for a node that does not exist.
async fn all_found<T>(
    requests: impl Iterator<Item = impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<Option<T>>, Error> {
    let mut answers = Vec::new();
    // Each is sent as it is made, not when it is awaited.
    for request in Vec::from_iter(requests) {
        answers.push(match request.await {
            Err(Error::NoNode) => None,
            answer => Some(answer?),
        });
    }
    Ok(answers)
}

pub(crate) async fn read_trees(client: &Client, roots: &[String]) -> Result<Tree, Error> {
    // The server that answers may be behind the one that took the last leader's writes.
    retried(client, || client.sync("/")).await?;
    let (mut tree, mut level) = (Tree::default(), roots.to_vec());
    while !level.is_empty() {
        let parents = read_nodes(client, &std::mem::take(&mut level), &mut tree).await?;
        for parents in parents.chunks(REQUESTS_AT_ONCE) {
            let list = || all_found(parents.iter().map(|parent| client.list_children(parent)));
            for (parent, names) in parents.iter().zip(retried(client, list).await?) {
                level.extend(names.iter().flatten().map(|name| format!("{parent}/{name}")));
            }
        }
    }
    Ok(tree)
}

async fn next_event([first, second]: &mut [PersistentWatcher; 2]) -> WatchedEvent {
    tokio::select! { event = first.changed() => event, event = second.changed() => event }
}

async fn watch(client: &Client, roots: &[String; 2]) -> Option<[PersistentWatcher; 2]> {
    let one = |root| retried(client, move || client.watch(root, AddWatchMode::PersistentRecursive));
    Some([one(&roots[0]).await.ok()?, one(&roots[1]).await.ok()?])
}

impl Follower {
    pub fn new(client: &Client, roots: [String; 2]) -> Follower {
        let (watchers, tree, changed) = Default::default();
        Follower { client: client.clone(), roots, watchers, tree, changed, needs_all: true }
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    pub fn into_tree(self) -> Tree {
        self.tree
    }

    /// Returns only with an error. Nothing is lost if it is cancelled.
    pub async fn follow(&mut self) -> Result<(), Error> {
        loop {
            self.catch_up().await?;
            let Some(watchers) = &mut self.watchers else { return pending().await };
            let event = next_event(watchers).await;
            self.note(event);
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// The copy then has all that was written before this call.
    pub async fn catch_up(&mut self) -> Result<(), Error> {
        // Its answer comes after the events of all earlier writes.
        retried(&self.client, || self.client.sync("/")).await?;
        while let Some(watchers) = &mut self.watchers {
            let event = tokio::select! {
                biased;
                event = unconstrained(next_event(watchers)) => event,
                () = ready(()) => break,
            };
            self.note(event);
        }
        if self.needs_all || self.watchers.is_none() {
            self.needs_all = true;
            self.watchers = watch(&self.client, &self.roots).await;
            self.tree = read_trees(&self.client, &self.roots).await?;
        } else {
            let changed = Vec::from_iter(self.changed.iter().cloned());
            read_nodes(&self.client, &changed, &mut self.tree).await?;
        }
        (self.needs_all, self.changed) = (false, BTreeSet::new());
        Ok(())
    }

    fn note(&mut self, event: WatchedEvent) {
        if event.event_type != EventType::Session {
            self.changed.insert(event.path);
            return;
        }
        self.needs_all = true;
        // A watcher must not be asked again once its session has ended.
        self.watchers.take_if(|_| event.session_state.is_terminated());
    }
}
