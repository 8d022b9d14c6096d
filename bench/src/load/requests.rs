//! An AM's table of requests: for each host, each rack and `*`, how many tasks wait.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::{Ask, Location, RequestKey};

use crate::mix::Stage;
use crate::shape::{node_id, rack_name, rack_of};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Row {
    Host(usize),
    Rack(usize),
    Any,
}

/// The requests of one stage.
pub struct Requests<'s> {
    pub stage: &'s Stage,
    /// The tasks that wait, under each row that they would take.
    rows: BTreeMap<Row, BTreeSet<usize>>,
    changed: BTreeSet<Row>,
}

fn rows_of(hosts: &[usize]) -> impl Iterator<Item = Row> {
    let near = hosts.iter().flat_map(|&host| [Row::Host(host), Row::Rack(rack_of(host))]);
    near.chain([Row::Any])
}

impl<'s> Requests<'s> {
    pub fn new(stage: &'s Stage) -> Requests<'s> {
        let mut requests = Requests { stage, rows: BTreeMap::new(), changed: BTreeSet::new() };
        (0..stage.tasks.len()).for_each(|task| requests.add(task));
        requests
    }

    pub fn is_waiting(&self) -> bool {
        self.rows.get(&Row::Any).is_some_and(|tasks| !tasks.is_empty())
    }

    pub fn add(&mut self, task: usize) {
        for row in rows_of(&self.stage.tasks[task]) {
            self.rows.entry(row).or_default().insert(task);
            self.changed.insert(row);
        }
    }

    /// Takes the task whose data is nearest to `node`, and says whether that is the node itself.
    pub fn take_nearest(&mut self, node: usize) -> Option<(usize, bool)> {
        let first = |row| Some((*self.rows.get(&row)?.first()?, row == Row::Host(node)));
        let (task, is_local) = rows_of(&[node]).find_map(first)?;
        for row in rows_of(&self.stage.tasks[task]) {
            self.rows.entry(row).or_default().remove(&task);
            self.changed.insert(row);
        }
        Some((task, is_local))
    }

    /// The rows that have changed since the last call.
    pub fn take_asks(&mut self) -> impl Iterator<Item = Ask> {
        let key = RequestKey { priority: self.stage.priority, id: 0 };
        std::mem::take(&mut self.changed).into_iter().map(move |row| Ask {
            location: match row {
                Row::Host(host) => Location::Host(node_id(host).host),
                Row::Rack(rack) => Location::Rack(rack_name(rack).into()),
                Row::Any => Location::Any,
            },
            ..Ask::anywhere(key, self.stage.size.clone(), self.rows[&row].len() as u32)
        })
    }
}
