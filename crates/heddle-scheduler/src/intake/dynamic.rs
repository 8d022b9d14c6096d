//! Queues that are made on demand from a parent's template, and removed when idle.

use heddle_model::settings::{AutoCreate, AutoCreateKind, QueueSettings};
use heddle_model::{Label, Moment, QueuePath};

use crate::Scheduler;
use crate::queues::Change;
use crate::state::{Queue, QueueKey};

/// Users name the queues that are made on demand, so their number needs a bound of its own.
const MOST_QUEUES: usize = 200_000;

/// The leaf that an application is to go to.
pub(super) enum Destination {
    Existing(QueueKey),
    /// `chain` is the queues to make below `parent`, from the top down to the leaf.
    Missing {
        parent: QueueKey,
        chain: Vec<QueueSettings>,
    },
}

impl Destination {
    pub fn nearest_existing(&self) -> QueueKey {
        match *self {
            Destination::Existing(key) | Destination::Missing { parent: key, .. } => key,
        }
    }

    pub fn missing(&self) -> &[QueueSettings] {
        match self {
            Destination::Existing(_) => &[],
            Destination::Missing { chain, .. } => chain,
        }
    }

    pub fn settings<'a>(&'a self, scheduler: &'a Scheduler) -> &'a QueueSettings {
        self.missing().last().unwrap_or(&scheduler.queues[self.nearest_existing()].settings)
    }
}

/// The error is the message for the user who wrote `text`.
pub(super) fn parse_path(text: &str) -> Result<QueuePath, String> {
    QueuePath::parse(text)
        .map_err(|why| format!("there is no queue {:?}: {why}", format!("{text:.200}")))
}

/// The settings of the queue at `path`, if `maker` can make one of its kind.
pub(crate) fn from_template(
    maker: &AutoCreate,
    path: QueuePath,
    leaf: bool,
) -> Option<QueueSettings> {
    let templates = if leaf { &maker.leaves } else { &maker.parents };
    let named = |name: &str| templates.iter().find(|template| template.path.name() == name);
    let template = named(path.name()).or_else(|| named("*"))?.clone();
    Some(QueueSettings { path, ..template })
}

impl Scheduler {
    /// What it would take to have a leaf at the full path `path`.
    pub(super) fn plan_queues(
        &self,
        path: &QueuePath,
        by_rule: bool,
    ) -> Result<Destination, String> {
        if let Some(queue) = self.queues.at(path.as_str()) {
            return self.as_leaf(queue).map(Destination::Existing);
        }
        let unknown =
            || format!("there is no queue {path:?}; {}", self.queues.some_leaves(self.queues.root));
        let (parent, below) = self.queues.nearest_above(path.as_str()).ok_or_else(unknown)?;

        let mut chain: Vec<QueueSettings> = Vec::new();
        let mut names = below.split('.').peekable();
        while let Some(name) = names.next() {
            let above = chain.last().unwrap_or(&self.queues[parent].settings);
            let maker = above
                .auto_create
                .as_ref()
                .filter(|maker| by_rule || matches!(maker.kind, AutoCreateKind::Flexible { .. }));
            let is_leaf = names.peek().is_none();
            let made =
                maker.and_then(|maker| from_template(maker, above.path.child(name), is_leaf));
            chain.push(made.ok_or_else(unknown)?);
        }
        Ok(Destination::Missing { parent, chain })
    }

    pub(super) fn create_queues(&mut self, destination: Destination) -> Result<QueueKey, String> {
        if let Destination::Missing { parent, chain } = &destination {
            if self.queues.count() + chain.len() > MOST_QUEUES {
                return Err(format!(
                    "the cluster already has its limit of {MOST_QUEUES} queues; name one that exists"
                ));
            }
            self.check_may_grow(&self.queues[*parent], &chain[0])?;
        }
        Ok(self.make_queues(destination))
    }

    pub(super) fn make_queues(&mut self, destination: Destination) -> QueueKey {
        let Destination::Missing { mut parent, chain } = destination else {
            return destination.nearest_existing();
        };
        let levels = chain.len();
        for (level, settings) in (1..).zip(chain) {
            parent = self.insert_queue(parent, settings, level == levels);
            self.queues[parent].dynamic = true;
        }
        self.catch_up();
        parent
    }

    fn check_may_grow(&self, parent: &Queue, child: &QueueSettings) -> Result<(), String> {
        let (path, Some(maker)) = (parent.path(), &parent.settings.auto_create) else {
            return Ok(());
        };
        if parent.stopped {
            return Err(format!("queue {path} is stopped ({})", parent.settings.stopped.origin));
        }
        if parent.children.len() >= maker.max_queues.value as usize {
            let (limit, origin) = (maker.max_queues.value, &maker.max_queues.origin);
            return Err(format!(
                "queue {path} already has its limit of {limit} children ({origin})"
            ));
        }
        let capacity = &child.partitions[&Label::default()].capacity;
        match maker.kind {
            AutoCreateKind::Managed { fail_when_full: true, .. }
                if !self.has_room_for_managed_leaf(parent, &capacity.value) =>
            {
                Err(format!(
                    "queue {path} has no capacity left for another child ({})",
                    capacity.origin
                ))
            }
            _ => Ok(()),
        }
    }

    /// Removes dynamic queues that have been empty at every call for the configured time.
    pub fn remove_idle_queues(&mut self, now: Moment) {
        let Some(expiry) = self.settings.idle_queue_expiry else { return };
        for key in self.queues.all().into_iter().rev() {
            if self.queues[key].app_count == 0
                && let Some(successor) = self.queues[key].successor.take()
            {
                self.declare_queue(key, *successor);
                self.readers.note(Change::Settings);
            }
            let queue = &self.queues[key];
            let maker =
                queue.parent.and_then(|parent| self.queues[parent].settings.auto_create.as_ref());
            // A queue whose parent no longer makes any is left over, and goes too.
            let removes =
                maker.is_none_or(|m| m.kind == AutoCreateKind::Flexible { removes_idle: true });
            if !(queue.dynamic && removes && queue.app_count == 0 && queue.children.is_empty()) {
                continue;
            }
            if now.since(*self.queues[key].idle_since.get_or_insert(now)) >= expiry {
                self.queues.remove(key);
                self.readers.note(Change::Settings);
            }
        }
        self.catch_up();
    }
}
