//! `[[expect]]`.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use heddle_model::{Host, Label, Place, UserName};

use super::cluster::Names;
use super::items::{Item, Table};
use super::workload::AppNames;

#[derive(Clone, Debug)]
pub struct Expectation {
    pub at: Duration,
    pub subject: Subject,
    pub checks: Vec<Check>,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Subject {
    Cluster,
    Queue {
        name: String,
        user: Option<UserName>,
        label: Option<Label>,
    },
    /// An index into the scenario's applications.
    App(usize),
}

#[derive(Clone, Debug)]
pub struct Check {
    pub key: &'static str,
    pub wanted: Wanted,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Wanted {
    Figure(Figure, RangeInclusive<i64>),
    State(&'static str),
    PlacedIn(String),
    Hosts(BTreeSet<Host>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    Containers,
    Memory,
    Vcores,
    Pending,
    Preempted,
    RunningApps,
    WaitingApps,
    RefusedTasks,
    FairShare,
    MaxContainerMemory,
}

/// The subjects that a key is for.
#[derive(Clone, Copy)]
enum Scope {
    Any,
    App,
    /// A queue, in all its partitions, or the cluster.
    AppsOfQueue,
    /// A queue, not narrowed.
    WholeQueue,
}

/// The key and the scope of each check, and its figure if it is a number.
const CHECKS: [(&str, Scope, Option<Figure>); 13] = [
    ("state", Scope::App, None),
    ("placed_in", Scope::App, None),
    ("containers", Scope::Any, Some(Figure::Containers)),
    ("memory", Scope::Any, Some(Figure::Memory)),
    ("vcores", Scope::Any, Some(Figure::Vcores)),
    ("pending", Scope::Any, Some(Figure::Pending)),
    ("preempted", Scope::Any, Some(Figure::Preempted)),
    ("running_apps", Scope::AppsOfQueue, Some(Figure::RunningApps)),
    ("waiting_apps", Scope::AppsOfQueue, Some(Figure::WaitingApps)),
    ("refused_tasks", Scope::App, Some(Figure::RefusedTasks)),
    ("hosts", Scope::App, None),
    ("fair_share", Scope::WholeQueue, Some(Figure::FairShare)),
    ("max_container_memory", Scope::WholeQueue, Some(Figure::MaxContainerMemory)),
];

const STATES: [&str; 6] = ["ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED", "REJECTED"];

pub fn expectations(top: &Table, names: &Names, apps: &AppNames) -> Vec<Expectation> {
    let keys = format!("at queue user label app {}", CHECKS.map(|(key, ..)| key).join(" "));
    let tables = top.tables("expect", &keys);
    tables.iter().filter_map(|table| expectation(table, names, apps)).collect()
}

fn expectation(table: &Table, names: &Names, apps: &AppNames) -> Option<Expectation> {
    let at = table.require("at", "\"30s\"").and_then(Item::duration);
    let subject = subject(table, names, apps);
    if CHECKS.iter().all(|(key, ..)| table.get(key).is_none()) && !table.has_slip() {
        table.error("the expectation checks nothing", "add a figure, such as containers = 10");
    }
    let is_early =
        matches!((&subject, at), (Some(Subject::App(app)), Some(at)) if at < apps.apps[*app].at);
    let check = |(key, scope, figure): (&'static str, Scope, Option<Figure>)| {
        let item = table.get(key)?;
        if !table.has_slip() {
            check_scope(table, item, scope)?;
        }
        let wanted = match (key, figure) {
            (_, Some(figure)) => Wanted::Figure(figure, range(item)?),
            ("hosts", _) => {
                Wanted::Hosts(names.hosts(item).iter().map(|node| node.host.clone()).collect())
            }
            _ if is_early => {
                item.refuse("is checked before the application is submitted", "make `at` later")?
            }
            ("state", _) => Wanted::State(item.choice(&STATES.map(|state| (state, state)))?),
            _ => Wanted::PlacedIn(full_path(item)?.to_owned()),
        };
        Some(Check { key, wanted, place: item.place() })
    };
    let checks = CHECKS.into_iter().filter_map(check).collect();
    Some(Expectation { at: at?, subject: subject?, checks, place: table.place() })
}

fn subject(table: &Table, names: &Names, apps: &AppNames) -> Option<Subject> {
    let (user, label) = (table.get("user"), table.get("label"));
    match (table.get("queue"), table.get("app")) {
        (Some(_), Some(app)) => {
            app.refuse("cannot be in one expectation with `queue`", "check its `placed_in` instead")
        }
        (Some(queue), None) => Some(Subject::Queue {
            user: user.and_then(|item| apps.user(item)),
            label: label.and_then(|item| names.label(item)),
            name: queue.text()?.to_owned(),
        }),
        (None, app) => {
            for item in user.into_iter().chain(label).filter(|_| !table.has_slip()) {
                let help = "name a `queue` as the subject; \"root\" is the whole cluster";
                item.refuse::<()>("narrows only a queue", help);
            }
            app.map_or(Some(Subject::Cluster), |app| apps.app(app).map(Subject::App))
        }
    }
}

fn check_scope(table: &Table, item: Item, scope: Scope) -> Option<()> {
    let has = |key| table.get(key).is_some();
    let (fits, subjects) = match scope {
        Scope::Any => (true, ""),
        Scope::App => (has("app"), "an `app`"),
        Scope::AppsOfQueue => {
            (!has("app") && !has("label"), "the cluster, or a `queue` without `label`")
        }
        Scope::WholeQueue => {
            (has("queue") && !has("user") && !has("label"), "a `queue` without `user` or `label`")
        }
    };
    if fits {
        return Some(());
    }
    item.refuse("cannot be checked for this subject", format!("check it for {subjects}"))
}

fn range(item: Item) -> Option<RangeInclusive<i64>> {
    let number = |item: Item| item.number(0..=i64::MAX);
    if !item.is_list() {
        return number(item).map(|exact| exact..=exact);
    }
    let [low, high] = item.list("[54, 60]")?[..] else {
        return item.refuse("is a range, which takes two numbers", "write [LOWEST, HIGHEST]");
    };
    match (number(low)?, number(high)?) {
        (low, high) if low <= high => Some(low..=high),
        (low, high) => item.refuse("is a reversed range", format!("write [{high}, {low}]")),
    }
}

fn full_path(item: Item<'_>) -> Option<&str> {
    match item.text()? {
        path if path.starts_with("root.") => Some(path),
        _ => item.refuse("is not a full queue path", "start it with \"root.\""),
    }
}
