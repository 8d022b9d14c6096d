//! A random scenario as data, and its text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Write};

/// With a label after it, the name of a queue that has no share, and of the applications in it.
pub const PLUG: &str = "plug";

#[derive(Clone, Default)]
pub struct Settings {
    pub properties: BTreeMap<String, String>,
    pub allocations: Option<String>,
}

#[derive(Clone)]
pub struct NodeGroup {
    pub count: u64,
    pub size: Size,
    pub label: &'static str,
    pub rack: &'static str,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Size {
    pub gib: u64,
    pub vcores: u64,
    pub gpus: u64,
}

#[derive(Clone, Default)]
pub struct App {
    pub name: String,
    pub at: u64,
    pub user: String,
    pub queue: String,
    pub label: &'static str,
    pub priority: u64,
    /// The size of the AM, or `None` for an unmanaged AM.
    pub master: Option<Size>,
    pub tasks: Vec<Tasks>,
}

#[derive(Clone, Default)]
pub struct Tasks {
    pub count: u64,
    pub size: Size,
    pub at: u64,
    pub after: u64,
    pub duration: Option<u64>,
    pub hosts: Vec<u64>,
    pub is_strict: bool,
}

#[derive(Clone)]
pub enum Action {
    Kill(String),
    Move { app: String, to: String },
    Refresh(Settings),
}

/// A queue's containers in one partition.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account {
    pub queue: String,
    pub label: &'static str,
}

/// Times are in seconds.
#[derive(Clone, Default)]
pub struct Draft {
    pub title: String,
    pub settings: Settings,
    pub counts_vcores: bool,
    /// Each label, and whether it is `exclusive` or `shared`.
    pub labels: Vec<(&'static str, &'static str)>,
    pub nodes: Vec<NodeGroup>,
    pub apps: Vec<App>,
    pub events: Vec<(u64, Action)>,
    pub accounts: Vec<Account>,
    /// The declared leaves, used or not.
    pub leaves: Vec<String>,
    /// When the applications and the accounts are looked at.
    pub looks: Vec<u64>,
    /// The queues whose fair shares are read at the last look. Only a simulation shows them.
    pub shares: Vec<String>,
    /// With preemption on, the part of its share that a starved queue may take back.
    pub reclaimed_percent: Option<u64>,
}

impl Settings {
    pub fn set(&mut self, key: &str, value: impl Display) {
        self.properties.insert(key.to_owned(), value.to_string());
    }
}

impl Size {
    pub fn times(self, count: u64) -> Size {
        Size { gib: self.gib * count, vcores: self.vcores * count, gpus: self.gpus * count }
    }

    pub fn plus(self, other: Size) -> Size {
        let (gib, vcores) = (self.gib + other.gib, self.vcores + other.vcores);
        Size { gib, vcores, gpus: self.gpus + other.gpus }
    }

    pub fn percent(self, percent: u64) -> Size {
        let Size { gib, vcores, gpus } = self.times(percent);
        Size { gib: gib / 100, vcores: vcores / 100, gpus: gpus / 100 }
    }

    fn keys(self, between: &str) -> String {
        let mut text = format!("memory = {}{between}vcores = {}", self.gib * 1024, self.vcores);
        if self.gpus > 0 {
            text += &format!("{between}resources = {{ \"yarn.io/gpu\" = {} }}", self.gpus);
        }
        text
    }
}

impl Account {
    /// Whether it is `top`, or below it.
    pub fn is_under(&self, top: &Account) -> bool {
        let rest = self.queue.strip_prefix(&top.queue);
        self.label == top.label && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Whether both have one parent.
    pub fn is_beside(&self, other: &Account) -> bool {
        let [own, others] = [self, other].map(|account| account.queue.rsplit_once('.').unzip().0);
        self.label == other.label && own == others
    }
}

impl App {
    pub fn is_plug(&self) -> bool {
        self.name.starts_with(PLUG)
    }
}

impl Draft {
    /// The applications that are compared.
    pub fn backlog(&self) -> impl Iterator<Item = &App> {
        self.apps.iter().filter(|app| !app.is_plug())
    }

    pub fn is_fair(&self) -> bool {
        self.settings.allocations.is_some()
    }

    /// The settings at the start, and those of each refresh.
    pub fn all_settings(&mut self) -> impl Iterator<Item = &mut Settings> {
        let refreshes = self.events.iter_mut().filter_map(|(_, action)| match action {
            Action::Refresh(settings) => Some(settings),
            Action::Kill(_) | Action::Move { .. } => None,
        });
        refreshes.chain([&mut self.settings])
    }

    /// The most that a container has of each resource that the scheduler counts.
    pub fn largest_container(&self) -> Size {
        let tasks = self.backlog().flat_map(|app| &app.tasks).map(|tasks| tasks.size);
        let all = Vec::from_iter(tasks.chain(self.backlog().filter_map(|app| app.master)));
        let most = |amount: fn(&Size) -> u64| all.iter().map(amount).max().unwrap_or(0);
        let vcores = if self.counts_vcores { most(|size| size.vcores) } else { 1 };
        Size { gib: most(|size| size.gib), vcores, gpus: most(|size| size.gpus) }
    }

    /// The label of each partition that has nodes.
    pub fn partitions(&self) -> BTreeSet<&'static str> {
        self.nodes.iter().map(|group| group.label).collect()
    }

    pub fn room(&self, label: &str) -> Size {
        let own = self.nodes.iter().filter(|group| group.label == label);
        own.fold(Size::default(), |sum, group| sum.plus(group.size.times(group.count)))
    }
}

impl Display for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "title = {:?}", self.title)?;
        write_settings(f, &self.settings, "properties")?;
        for (label, kind) in &self.labels {
            writeln!(f, "\n[labels]\n{label} = {kind:?}")?;
        }
        for NodeGroup { count, size, label, rack } in &self.nodes {
            writeln!(f, "\n[[nodes]]\ncount = {count}\nrack = {rack:?}\n{}", size.keys("\n"))?;
            write_label(f, label)?;
        }
        self.apps.iter().try_for_each(|app| write_app(f, app))?;
        for (at, action) in &self.events {
            writeln!(f, "\n[[events]]\nat = \"{at}s\"")?;
            match action {
                Action::Kill(app) => writeln!(f, "kill = {app:?}")?,
                Action::Move { app, to } => writeln!(f, "move = {{ app = {app:?}, to = {to:?} }}")?,
                Action::Refresh(settings) => {
                    writeln!(f, "[events.refresh]")?;
                    write_settings(f, settings, "events.refresh.properties")?;
                }
            }
        }
        for at in &self.looks {
            let apps = self.backlog().map(|app| format!("app = {:?}", app.name));
            let accounts = self.accounts.iter();
            let accounts =
                accounts.map(|a| format!("queue = {:?}\nlabel = {:?}", a.queue, a.label));
            // These hold whatever happens. They are here for what they observe.
            for subject in apps.chain(accounts) {
                writeln!(f, "\n[[expect]]\nat = \"{at}s\"\n{subject}")?;
                for key in ["containers", "memory", "pending", "preempted"] {
                    writeln!(f, "{key} = [0, 1000000]")?;
                }
            }
        }
        for (queue, at) in self.shares.iter().zip(self.looks.last().into_iter().cycle()) {
            writeln!(
                f,
                "\n[[expect]]\nat = \"{at}s\"\nqueue = {queue:?}\nfair_share = [0, 1000000]"
            )?;
        }
        Ok(())
    }
}

impl Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.label {
            "" => f.write_str(&self.queue),
            label => write!(f, "{} on {label}", self.queue),
        }
    }
}

fn write_settings(f: &mut impl Write, settings: &Settings, table: &str) -> fmt::Result {
    if let Some(allocations) = &settings.allocations {
        writeln!(f, "allocations = '''\n{allocations}'''")?;
    }
    writeln!(f, "\n[{table}]")?;
    settings.properties.iter().try_for_each(|(key, value)| writeln!(f, "{key:?} = {value:?}"))
}

fn write_label(f: &mut impl Write, label: &str) -> fmt::Result {
    if label.is_empty() { Ok(()) } else { writeln!(f, "label = {label:?}") }
}

fn write_app(f: &mut impl Write, app: &App) -> fmt::Result {
    let App { name, at, user, queue, label, priority, master, tasks } = app;
    writeln!(f, "\n[[apps]]\nname = {name:?}\nat = \"{at}s\"\nuser = {user:?}\nqueue = {queue:?}")?;
    write_label(f, label)?;
    if *priority > 0 {
        writeln!(f, "priority = {priority}")?;
    }
    if let Some(size) = master {
        writeln!(f, "am = {{ {} }}", size.keys(", "))?;
    }
    let tasks = tasks.iter().enumerate().map(|(priority, tasks)| {
        let Tasks { count, size, at, after, duration, hosts, is_strict } = tasks;
        let size = size.keys(", ");
        let mut text = format!("count = {count}, {size}, at = \"{at}s\", priority = {priority}");
        if *after > 0 {
            text += &format!(", after = \"{after}s\"");
        }
        if let Some(duration) = duration {
            text += &format!(", duration = \"{duration}s\"");
        }
        if !hosts.is_empty() {
            let hosts = Vec::from_iter(hosts.iter().map(|host| format!("n{host}")));
            text += &format!(", hosts = {hosts:?}, relax_locality = {}", !is_strict);
        }
        format!("{{ {text} }}")
    });
    writeln!(f, "tasks = [{}]", Vec::from_iter(tasks).join(", "))
}
