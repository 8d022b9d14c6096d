//! `[[apps]]` and their tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use heddle_model::{Host, Label, Rack, UserName};

use super::cluster::{LOGIN_PUNCTUATION, Names};
use super::items::{Item, Table};
use super::{MOST_APPS, MOST_TASKS, Size, Terms};

#[derive(Clone, Debug)]
pub struct AppSpec {
    pub name: String,
    pub at: Duration,
    pub user: UserName,
    pub queue: String,
    pub tags: BTreeSet<String>,
    pub copies: usize,
    pub priority: Option<i32>,
    pub label: Option<Label>,
    /// The size of the AM, or `None` for an unmanaged AM.
    pub master: Option<Size>,
    pub on_preempt: OnPreempt,
    pub tasks: Vec<TaskGroup>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnPreempt {
    Retry,
    Drop,
    Release,
}

#[derive(Clone, Debug)]
pub struct TaskGroup {
    pub count: u32,
    pub size: Size,
    /// How long a task runs. `None` is for ever.
    pub duration: Option<Duration>,
    /// It is asked for this long after its AM has registered, and not before `at`.
    pub after: Duration,
    pub at: Duration,
    pub priority: i32,
    pub label: Option<Label>,
    pub hosts: BTreeSet<Host>,
    /// Each rack that is asked for, and whether it was named or only holds one of the hosts.
    pub racks: BTreeMap<Rack, bool>,
    pub relax_locality: bool,
    pub terms: Option<Terms>,
    pub pace: Pace,
}

/// What an imported history says of a group's tasks, and no scenario file does.
#[derive(Clone, Debug, Default)]
pub struct Pace {
    /// The most that wait or run at once.
    pub width: Option<u32>,
    /// Each task's own time, in place of the group's.
    pub durations: Vec<Duration>,
    /// It starts when this many of the application's first groups are done.
    pub follows: usize,
    /// Whether a lost container's successor does only what was left.
    pub resumes: bool,
    /// If there are any, its tasks are asked for in these steps, and not all at its start.
    pub releases: Vec<Release>,
}

/// So many tasks are asked for, `delay` after so many of the application's have ended.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    pub count: u32,
    pub after_tasks: usize,
    pub delay: Duration,
}

pub fn apps(top: &Table, names: &Names) -> Vec<AppSpec> {
    let mut apps = Vec::new();
    let mut taken = BTreeSet::new();
    let (mut copies, mut tasks) = (0, 0);
    let keys = "name at user queue tags count priority label am on_preempt tasks";
    for table in top.tables("apps", keys) {
        let app = app(&table, names);
        if let Some(item) = table.get("name").filter(|_| !taken.insert(app.name.clone())) {
            item.refuse::<()>("is taken by an earlier application", "rename it, or use `count`");
        }
        copies += app.copies;
        // A group costs memory even when it has no task.
        let own_tasks = app.tasks.iter().map(|group| u64::from(group.count.max(10))).sum::<u64>();
        tasks += own_tasks.saturating_mul(app.copies as u64).min(MOST_TASKS + 1);
        if copies > MOST_APPS || tasks > MOST_TASKS {
            let limit = format!("the limits are {MOST_APPS} applications and {MOST_TASKS} tasks");
            table.error("the workload is too large", limit);
            (copies, tasks) = (0, 0);
        }
        apps.push(app);
    }
    apps
}

fn app(table: &Table, names: &Names) -> AppSpec {
    let user = table.require("user", "\"ana\"").and_then(|item| item.name(LOGIN_PUNCTUATION));
    let tags = table.get("tags").and_then(|item| item.list("[\"userid=ana\"]")).unwrap_or_default();
    let copies = table.get("count").and_then(|item| item.number(1..=MOST_APPS as i64));
    let master = table.get("am").and_then(|item| item.table("`am`", "memory vcores resources"));
    let policies =
        [("retry", OnPreempt::Retry), ("drop", OnPreempt::Drop), ("release", OnPreempt::Release)];
    let on_preempt = table.get("on_preempt").and_then(|item| item.choice(&policies));
    let keys = "count memory vcores duration after at priority label resources hosts racks relax_locality tags constraint";
    AppSpec {
        name: table.require("name", "\"job\"").and_then(Item::text).unwrap_or_default().to_owned(),
        at: table.get("at").and_then(Item::duration).unwrap_or_default(),
        user: user.unwrap_or_default().into(),
        queue: table.get("queue").and_then(Item::text).unwrap_or("default").to_owned(),
        tags: tags.into_iter().filter_map(Item::text).map(str::to_owned).collect(),
        copies: copies.unwrap_or(1) as usize,
        priority: table.get("priority").and_then(Item::priority),
        label: table.get("label").and_then(|item| names.label(item)),
        master: master.map(|master| Size::read(&master, Some(1))),
        on_preempt: on_preempt.unwrap_or(OnPreempt::Retry),
        tasks: table.tables("tasks", keys).iter().map(|group| task_group(group, names)).collect(),
    }
}

fn task_group(table: &Table, names: &Names) -> TaskGroup {
    let hosts = table.get("hosts").map(|item| names.hosts(item)).unwrap_or_default();
    let named = table.get("racks").and_then(|item| item.list("[\"/r1\"]")).unwrap_or_default();
    let named = named.into_iter().filter_map(|item| Some((names.rack(item)?, true)));
    let racks: BTreeMap<_, _> =
        hosts.iter().map(|node| (node.rack.clone(), false)).chain(named).collect();
    let relax_locality = table.get("relax_locality").and_then(|item| match item.flag()? {
        false if racks.is_empty() => {
            item.refuse("is false, so no node would do", "name the `hosts` or `racks` to keep to")
        }
        relax => Some(relax),
    });
    let count = table.get("count").and_then(|item| item.number(0..=MOST_TASKS as i64));
    TaskGroup {
        count: count.unwrap_or(1) as u32,
        size: Size::read(table, Some(1)),
        duration: table.get("duration").and_then(Item::duration),
        after: table.get("after").and_then(Item::duration).unwrap_or_default(),
        at: table.get("at").and_then(Item::duration).unwrap_or_default(),
        priority: table.get("priority").and_then(Item::priority).unwrap_or_default(),
        label: table.get("label").and_then(|item| names.label(item)),
        hosts: hosts.iter().map(|node| node.host.clone()).collect(),
        racks,
        relax_locality: relax_locality.unwrap_or(true),
        terms: super::constraint::terms(table),
        pace: Pace::default(),
    }
}

pub struct AppNames<'a> {
    pub apps: &'a [AppSpec],
    indexes: BTreeMap<&'a str, usize>,
}

impl<'a> AppNames<'a> {
    pub fn new(apps: &'a [AppSpec]) -> AppNames<'a> {
        AppNames { apps, indexes: apps.iter().map(|app| app.name.as_str()).zip(0..).collect() }
    }

    /// The application's index.
    pub fn app(&self, item: Item) -> Option<usize> {
        let name = item.text()?;
        let names = self.indexes.keys().copied();
        self.indexes.get(name).copied().or_else(|| item.unknown("application", name, names))
    }

    /// A user who submits something.
    pub fn user(&self, item: Item) -> Option<UserName> {
        let name = item.text()?;
        if self.apps.iter().any(|app| app.user.as_str() == name) {
            return Some(name.into());
        }
        let users: BTreeSet<&str> = self.apps.iter().map(|app| app.user.as_str()).collect();
        item.unknown("application of user", name, users)
    }
}
