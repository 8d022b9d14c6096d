//! `[[events]]`, and edits of the configuration.

use std::time::Duration;

use heddle_model::{Place, UserName};

use super::cluster::{LOGIN_PUNCTUATION, Names};
use super::items::{Item, Table};
use super::workload::AppNames;

const ACTIONS: [&str; 5] = ["kill", "move", "lose_node", "refresh", "crash"];

#[derive(Clone, Debug)]
pub struct Event {
    pub at: Duration,
    pub action: Action,
    /// Who acts. `None` is a cluster administrator.
    pub by: Option<UserName>,
    pub refused: bool,
    pub place: Place,
}

/// Applications and nodes are indexes into the scenario's.
#[derive(Clone, Debug)]
pub enum Action {
    Kill(usize),
    Move { app: usize, to: String },
    LoseNode(usize),
    Refresh(Edit),
    Crash,
}

#[derive(Clone, Debug, Default)]
pub struct Edit {
    pub properties: Vec<(String, String, Place)>,
    /// The allocation file's text, and the place of its first line.
    pub allocations: Option<(String, Place)>,
}

pub fn edit(table: &Table) -> Edit {
    let entries = table.get("properties").map(Item::dotted_entries).unwrap_or_default();
    let property = |(key, item): (String, Item)| match &*key {
        "title" | "differs" | "conf" | "allocations" | "schedules" | "starts" => {
            item.refuse("is not a Hadoop property", "move it above the first [table] of the file")
        }
        _ => Some((key, item.scalar()?.to_owned(), item.place())),
    };
    Edit {
        properties: entries.into_iter().filter_map(property).collect(),
        allocations: table.get("allocations").and_then(Item::embedded_file),
    }
}

pub fn events(top: &Table, names: &Names, apps: &AppNames) -> Vec<Event> {
    let tables = top.tables("events", "at kill move lose_node refresh crash by refused");
    tables.iter().filter_map(|table| event(table, names, apps)).collect()
}

fn event(table: &Table, names: &Names, apps: &AppNames) -> Option<Event> {
    let at = table.require("at", "\"30s\"").and_then(Item::duration);
    let by = table.get("by").and_then(|item| item.name(LOGIN_PUNCTUATION));
    let refused = table.get("refused").and_then(Item::flag).unwrap_or(false);
    let mut given = ACTIONS.into_iter().filter_map(|key| Some((key, table.get(key)?)));
    let Some((key, item)) = given.next() else {
        if !table.has_slip() {
            table.error("the event has no action", format!("add one of {}", ACTIONS.join(", ")));
        }
        return None;
    };
    for (_, other) in given {
        let problem = format!("cannot be in one event with `{key}`");
        other.refuse::<()>(problem, "give it an [[events]] block of its own, with the same `at`");
    }
    let misplaced = |other: &str, help: &str| {
        table.get(other).and_then(|item| item.refuse::<()>(format!("is not for `{key}`"), help))
    };
    let submitted_app = |item: Item| match apps.app(item)? {
        app if at? > apps.apps[app].at => Some(app),
        _ => item.refuse(
            "names an application that is not submitted yet",
            "make the event later: at one instant, events come before submissions",
        ),
    };
    if matches!(key, "lose_node" | "refresh" | "crash") {
        misplaced("by", "remove it: it says who kills or moves");
    }
    let action = match key {
        "kill" => Action::Kill(submitted_app(item)?),
        "move" => {
            let target = item.table("`move`", "app to")?;
            let to = target.require("to", "\"root.a\"").and_then(Item::text);
            let app = submitted_app(target.require("app", "\"job\"")?)?;
            Action::Move { app, to: to?.to_owned() }
        }
        "lose_node" => {
            misplaced("refused", "remove it: nobody is asked before a node is lost");
            match names.node(item)? {
                node if at? >= names.nodes[node].at => Action::LoseNode(node),
                _ => item.refuse("names a node that has not joined yet", "make the event later")?,
            }
        }
        "crash" => {
            misplaced("refused", "remove it: nobody is asked before a crash");
            if item.flag()? { Action::Crash } else { item.refuse("is false", "remove the event")? }
        }
        _ => Action::Refresh(edit(&item.table("`refresh`", "properties allocations")?)),
    };
    Some(Event { at: at?, action, by: by.map(UserName::from), refused, place: table.place() })
}
