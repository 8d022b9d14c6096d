//! The walk down the queue tree, which carries what children inherit.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use heddle_model::settings::{ChildOrder, QueueSettings, SchedulerSettings, Share};
use heddle_model::{Acl, KeyPatterns, Label, QueuePath, Setting, Shared, UserName};

use super::limits::{self, Lifetimes};
use super::scope::{Scope, Source};
use super::share::{self, Stated};
use super::{auto_create, global, labels, leaf, preemption, siblings};
use crate::diagnostic::quote;
use crate::lint::acl_text;
use crate::reader::Reader;
use crate::tree_limits::{DEEPEST_QUEUE, LONGEST_PATH, MOST_QUEUES};
use crate::{Diagnostic, java};

/// Labels and user weights, which count again in each queue that inherits them.
const MOST_ENTRIES: usize = 2_000_000;

pub(super) struct Tree<'a> {
    pub reader: &'a Reader<'a>,
    pub settings: &'a SchedulerSettings,
    pub reclaims_idle: bool,
    paths: RefCell<BTreeSet<QueuePath>>,
    key_patterns: RefCell<KeyPatterns>,
    queues: Cell<usize>,
    entries: Cell<usize>,
    /// Queues are missing, so checks of the whole tree would mislead.
    incomplete: Cell<bool>,
}

/// A queue, with what only its children and the checks need.
pub(super) struct Queue {
    pub settings: QueueSettings,
    pub stated: BTreeMap<Label, Stated>,
    pub lifetimes: Lifetimes,
    pub user_weights: Shared<BTreeMap<UserName, Setting<f32>>>,
    /// The setting that stops this queue: its own or an ancestor's.
    pub stopped_by: Option<Setting<QueuePath>>,
    pub depth: usize,
}

/// Reads the queue tree, or gives `None` if errors left out part of it.
pub(super) fn read(
    reader: &Reader,
    settings: &SchedulerSettings,
    reclaims_idle: bool,
) -> Option<QueueSettings> {
    let (paths, key_patterns, queues, entries, incomplete) = Default::default();
    let tree =
        Tree { reader, settings, reclaims_idle, paths, key_patterns, queues, entries, incomplete };
    let root = tree.declared(QueuePath::root(), None);
    (!tree.incomplete.get()).then_some(root.settings)
}

impl Tree<'_> {
    fn declared(&self, path: QueuePath, parent: Option<&Queue>) -> Queue {
        let scope = Scope::declared(self.reader, path);
        let list = self.reader.text(&scope.key("queues"));
        let mut names: Vec<&str> = list.iter().flat_map(|list| child_names(&list.value)).collect();
        let made = auto_create::source(&scope);
        if self.reader.is_rejected(&scope.key("queues")) {
            self.incomplete.set(true);
        } else if scope.is_root() && names.is_empty() && made.is_none() {
            names = self.without_queues(&scope);
        }
        let is_leaf = names.is_empty() && made.is_none() && !scope.is_root();
        let mut queue = self.queue(&scope, parent, is_leaf);
        self.check_reservable(&scope, is_leaf);
        self.check_node_sorting(&scope);
        if let Some(list) = list.as_ref().filter(|_| is_leaf) {
            self.check_blank_list(list, &queue);
        }
        let children = self.children(&scope, &queue, &names);
        if self.settings.legacy_queue_mode && !children.is_empty() {
            siblings::check(self, &scope, &queue, &children, &names);
        }
        if let Some(source) = made {
            let auto_create = auto_create::read(self, &scope, &queue, source, &children);
            queue.settings.auto_create = Some(auto_create.into());
        }
        queue.settings.children = children.into_iter().map(|child| child.settings).collect();
        queue.settings.children.shrink_to_fit();
        queue
    }

    /// Hadoop's own `capacity-scheduler.xml` has one queue, so a directory without that file does.
    fn without_queues(&self, root: &Scope) -> Vec<&'static str> {
        let Some(file) = self.reader.properties.capacity_file() else { return vec!["default"] };
        let error = Diagnostic::error(format!("{} lists no queue", root.key("queues")));
        let help = "set it to the names of the top queues, such as default";
        self.reader.report(error.at(Some(file.clone())).help(help));
        self.incomplete.set(true);
        Vec::new()
    }

    fn children(&self, scope: &Scope, queue: &Queue, names: &[&str]) -> Vec<Queue> {
        let origin = self.reader.origin(&scope.key("queues"));
        let mut seen = BTreeSet::new();
        let mut children = Vec::new();
        for name in names {
            let path = scope.path.child(name);
            if !seen.insert(name) {
                self.reader.warn(&origin, format!("lists {} twice", quote(name)), "list it once");
            } else if queue.depth >= DEEPEST_QUEUE || path.as_str().len() > LONGEST_PATH {
                let problem = format!(
                    "makes a queue more than {DEEPEST_QUEUE} levels deep, or with a path of more \
                     than {LONGEST_PATH} bytes"
                );
                self.reader.refuse(&origin, problem, "use fewer levels or shorter names");
                self.incomplete.set(true);
            } else if !self.paths.borrow_mut().insert(path.clone()) {
                let problem = format!("declares {path}, which another list declares too");
                self.reader.refuse(&origin, problem, "write queue names without dots");
                self.incomplete.set(true);
            } else if self.has_room() {
                children.push(self.declared(path, Some(queue)));
            }
        }
        children
    }

    /// Whether another queue may be read.
    pub fn has_room(&self) -> bool {
        let has_room = self.queues.get() < MOST_QUEUES && self.entries.get() < MOST_ENTRIES;
        if !has_room {
            let message = format!(
                "the tree has more than {MOST_QUEUES} queues and templates, or more than \
                 {MOST_ENTRIES} labels and user weights over all of them"
            );
            self.reader.report(Diagnostic::error(message).help("declare fewer").unsupported());
            self.incomplete.set(true);
        }
        has_room
    }

    pub fn is_incomplete(&self) -> bool {
        self.incomplete.get()
    }

    /// Reads one queue without its children.
    pub fn queue(&self, scope: &Scope, parent: Option<&Queue>, is_leaf: bool) -> Queue {
        let reader = self.reader;
        let mut settings = QueueSettings::new(scope.path.clone(), Share::percent(0.0));
        labels::access(scope, parent, is_leaf, &mut settings);
        let (mut partitions, mut stated) = (Vec::new(), BTreeMap::new());
        for label in labels::configured(scope) {
            let (partition, own) = share::partition(self, scope, &label, parent);
            partitions.push((label.clone(), partition));
            stated.insert(label, own);
        }
        settings.partitions = partitions.into_iter().collect();
        settings.stopped = state(scope, parent);
        settings.submit_acl = acl(scope, "acl_submit_applications", settings.submit_acl.value);
        settings.administer_acl = acl(scope, "acl_administer_queue", settings.administer_acl.value);
        settings.largest_container = limits::largest_container(self, scope, parent);
        settings.priority = reader.int_or(&scope.key("priority"), 0);
        settings.max_parallel_apps = limits::max_parallel_apps(scope);
        let inherited = parent.map(|parent| &parent.settings.preemption);
        settings.preemption = preemption::of_queue(scope, settings.preemption, inherited);
        let stopped_by = match settings.stopped.value {
            Some(true) => Some(settings.stopped.clone().map(|_| scope.path.clone())),
            _ => parent.and_then(|parent| parent.stopped_by.clone()),
        };
        let mut queue = Queue {
            lifetimes: Lifetimes::read(scope, parent.map(|parent| &parent.lifetimes)),
            user_weights: limits::user_weights(scope, parent),
            depth: parent.map_or(0, |parent| parent.depth + 1),
            settings,
            stated,
            stopped_by,
        };
        if is_leaf {
            queue.settings.leaf = leaf::read(self, scope, &queue).into();
        } else {
            queue.settings.child_order = child_order(scope, parent);
        }
        if self.settings.legacy_queue_mode && !scope.is_root() {
            siblings::check_labels_agree(scope, &queue);
        }
        let labels =
            queue.settings.accessible_labels.value.as_ref().map_or(0, |labels| labels.len());
        let entries = labels + queue.stated.len() + queue.user_weights.len();
        self.entries.set(self.entries.get() + entries);
        self.queues.set(self.queues.get() + 1);
        self.share_keys(&mut queue.settings);
        queue
    }

    /// Frees the queue's own copies of the text of its keys.
    fn share_keys(&self, queue: &mut QueueSettings) {
        let (leaf, preemption) = (&mut *queue.leaf, &mut queue.preemption);
        let of_queue = [
            &mut queue.accessible_labels.origin,
            &mut queue.stopped.origin,
            &mut queue.submit_acl.origin,
            &mut queue.administer_acl.origin,
            &mut leaf.minimum_user_percent.origin,
            &mut leaf.user_limit_factor.origin,
            &mut leaf.max_apps.origin,
            &mut leaf.priority_acls.origin,
            &mut preemption.preemptable.origin,
            &mut preemption.intra_queue.origin,
            &mut preemption.up_to_minimum_user_limit.origin,
        ];
        let of_partitions = queue.partitions.values_mut().flat_map(|own| {
            [&mut own.capacity.origin, &mut own.maximum.origin, &mut own.am_fraction.origin]
        });
        let of_limit = queue.max_parallel_apps.as_mut().map(|limit| &mut limit.origin);
        let origins = of_queue.into_iter().chain(of_partitions).chain(of_limit);
        self.key_patterns.borrow_mut().share(&queue.path, origins.map(|origin| &mut origin.key));
    }

    /// To Hadoop, a blank list has one child with no name and no capacity.
    fn check_blank_list(&self, list: &Setting<String>, queue: &Queue) {
        if list.value.chars().all(|c| c == ',') {
            return;
        }
        let help = "remove the key, or leave its value wholly empty";
        if self.settings.legacy_queue_mode && siblings::needs_shares_below(queue) {
            self.reader.reject(&list.origin, "is blank, which lists a child with no name", help);
        } else {
            self.reader.warn(&list.origin, "is blank, so the queue is a leaf", help);
        }
    }

    /// No policy is run, but Hadoop insists that one which is named has a class.
    fn check_node_sorting(&self, scope: &Scope) {
        const POLICY: &str = "multi-node-sorting.policy";
        if let Some(policy) = self.reader.trimmed(&scope.key_or_global(POLICY)) {
            let class_key = global(&format!("{POLICY}.{}.class", policy.value));
            if !self.reader.is_set(&class_key) {
                let problem =
                    format!("names the policy {}, which has no class", quote(&policy.value));
                self.reader.reject(&policy.origin, problem, "remove this key");
            }
        }
    }

    fn check_reservable(&self, scope: &Scope, is_leaf: bool) {
        let key = scope.key("reservable");
        if !self.reader.flag(&key, false) {
            return;
        }
        let origin = self.reader.origin(&key);
        if is_leaf {
            let message =
                format!("{key} asks for what Heddle does not implement: it is a plain leaf");
            self.reader.report(Diagnostic::warning(message).at(origin.place).unsupported());
        } else {
            self.reader.reject(&origin, "is on for a parent queue", "move it to a leaf");
        }
    }
}

/// Only commas separate these names.
fn child_names(list: &str) -> Vec<&str> {
    java::fields(list, &[','])
}

/// Whether `root.default` is there only because nothing is declared.
pub(super) fn is_implicit(scope: &Scope) -> bool {
    scope.source == Source::Declared
        && scope.path.as_str() == "root.default"
        && scope.reader.trimmed(&global("root.queues")).is_none()
}

fn state(scope: &Scope, parent: Option<&Queue>) -> Setting<Option<bool>> {
    let key = scope.key("state");
    let parse = |text: &str| match text.to_ascii_uppercase().as_str() {
        "RUNNING" => Some(false),
        "STOPPED" => Some(true),
        _ => None,
    };
    let Some(stopped) = scope.reader.parsed(&key, "RUNNING or STOPPED", parse) else {
        return Setting::unset(&key, None);
    };
    if !stopped.value
        && let Some(ancestor) = parent.and_then(|parent| parent.stopped_by.as_ref())
    {
        let problem = format!("is RUNNING, but {} above it is STOPPED", ancestor.value);
        let help = format!("remove this key, or change {}", ancestor.origin);
        scope.reader.reject(&stopped.origin, problem, help);
        return Setting::unset(&key, None);
    }
    stopped.map(Some)
}

fn acl(scope: &Scope, name: &str, default: Acl) -> Setting<Acl> {
    let key = scope.template_key(name);
    match scope.reader.text(&key) {
        Some(text) => acl_text::parse(scope.reader, text),
        None => Setting::unset(&key, default),
    }
}

fn child_order(scope: &Scope, parent: Option<&Queue>) -> ChildOrder {
    let inherited = parent.map_or(ChildOrder::Utilization, |parent| parent.settings.child_order);
    let Some(policy) = scope.reader.text(&scope.key("ordering-policy")) else { return inherited };
    let choices = "utilization or priority-utilization";
    match java::trim(&policy.value) {
        "utilization" => return ChildOrder::Utilization,
        "priority-utilization" => return ChildOrder::PriorityUtilization,
        // One template may serve leaves and parents, of which Hadoop then makes only the leaves.
        "fifo" | "fair" if scope.source == Source::Flexible => {}
        name @ ("fifo" | "fair") => {
            let problem = format!("is {name}, which is for leaves, but {} is a parent", scope.path);
            let help = format!("move it to the leaves below; a parent takes {choices}");
            scope.reader.reject(&policy.origin, problem, help);
        }
        other => scope.reader.unknown_choice(&policy.origin, other, choices),
    }
    inherited
}
