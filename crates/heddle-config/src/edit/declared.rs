//! What the files say of the queues and the schedules, before any default or inheritance.

use std::collections::HashMap;

use heddle_model::QueuePath;
use heddle_model::settings::CAPACITY_PREFIX;

use super::capacity::Keys;
use super::{
    EditError, Holder, Key, Rule, SET_PREFIX, Values, allocations, is_editable_key, schedules,
    switch,
};
use crate::reader::Reader;
use crate::{Calendar, Environment, Properties, fair};

#[derive(Clone, Debug, Default)]
pub struct Declared {
    is_fair: bool,
    queues: Vec<(QueuePath, Values)>,
    places: HashMap<QueuePath, usize>,
    global: Values,
    schedules: Vec<(Holder, Values)>,
    calendar: Calendar,
    preempts: bool,
    implied_rules: Vec<Rule>,
}

impl Declared {
    /// `allocations` is the allocation file's text, under the Fair Scheduler.
    pub(super) fn read(
        properties: Properties,
        allocations: Option<&str>,
        env: &Environment,
    ) -> Result<Declared, EditError> {
        let schedules = schedules::read(properties.schedules().map_or("", |(text, _)| text))?;
        let (mut keys, is_fair) = (Keys::new(properties, env), allocations.is_some());
        let reader = Reader::new(keys.properties(), env);
        let (preempts, calendar) = (switch::is_on(&reader, is_fair), Calendar::read(&reader));
        let implied = fair::implied_rules(&reader).into_iter().filter(|_| is_fair);
        let implied_rules = implied
            .map(|own| Rule { name: own.text, create: own.create, queue: None, parent: None })
            .collect();
        if !is_fair {
            keys.spell_out_the_implied();
        }
        let editable = keys.properties().iter().filter(|(key, _)| is_editable_key(key));
        let mut global = editable.map(|(key, set)| (key.to_owned(), set.value.clone())).collect();
        let queues = match allocations {
            Some(text) => allocations::read(text, &mut global)?,
            None => keys.declared(&mut global),
        };
        let places = queues.iter().map(|(path, _)| path.clone()).zip(0..).collect();
        Ok(Declared {
            is_fair,
            queues,
            places,
            global,
            schedules,
            calendar,
            preempts,
            implied_rules,
        })
    }

    pub fn is_fair(&self) -> bool {
        self.is_fair
    }

    /// The cluster's switch.
    pub fn preempts(&self) -> bool {
        self.preempts
    }

    /// The Fair Scheduler's placement rules while the allocation file has none.
    pub fn implied_rules(&self) -> &[Rule] {
        &self.implied_rules
    }

    pub fn global(&self) -> &Values {
        &self.global
    }

    /// The root comes first, and each queue just before all that are below it.
    pub fn queues(&self) -> &[(QueuePath, Values)] {
        &self.queues
    }

    pub fn queue(&self, path: &QueuePath) -> Option<&Values> {
        Some(&self.queues[*self.places.get(path)?].1)
    }

    /// The queue `top` and all below it.
    pub fn subtree(&self, top: &QueuePath) -> &[(QueuePath, Values)] {
        let rest = self.places.get(top).map_or(&[][..], |&place| &self.queues[place..]);
        &rest[..rest.partition_point(|(path, _)| path.is_within(top.as_str()))]
    }

    /// The schedules' names, in the order of their file.
    pub fn schedules(&self) -> impl Iterator<Item = &str> {
        self.schedules.iter().filter_map(|(holder, _)| match holder {
            Holder::Schedule(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Each schedule that gives a setting another value, with that.
    pub fn schedules_that_set(&self, key: &Key) -> impl Iterator<Item = (&str, &str)> {
        let name = match &key.holder {
            Holder::Queue(path) => format!("{SET_PREFIX}{path}.{}", key.name),
            Holder::Cluster => {
                format!("{SET_PREFIX}{}", key.name.trim_start_matches(CAPACITY_PREFIX))
            }
            Holder::Schedules | Holder::Schedule(_) => String::new(),
        };
        self.schedules.iter().filter_map(move |(holder, values)| match holder {
            Holder::Schedule(schedule) => Some((&**schedule, &**values.get(&name)?)),
            _ => None,
        })
    }

    pub fn calendar(&self) -> &Calendar {
        &self.calendar
    }

    pub fn values(&self, holder: &Holder) -> Option<&Values> {
        match holder {
            Holder::Cluster => Some(&self.global),
            Holder::Queue(path) => self.queue(path),
            _ => self.schedules.iter().find(|(own, _)| own == holder).map(|(_, values)| values),
        }
    }

    pub fn get(&self, key: &Key) -> Option<&str> {
        if key.is_holder() {
            return self.values(&key.holder).map(|_| "");
        }
        let Key { holder, name } = self.locate(key, |_| false);
        self.values(&holder)?.get(&name).map(String::as_str)
    }

    /// The key under which these files list a setting. A Fair element may have two names, and a
    /// Capacity key belongs to the deepest queue that it starts with, among these and the `others`.
    pub fn locate(&self, key: &Key, others: impl Fn(&str) -> bool) -> Key {
        let whole = match (&key.holder, self.is_fair) {
            (Holder::Cluster | Holder::Queue(_), true) => {
                let is_top = key.holder == Holder::Cluster;
                return key.holder.key(allocations::usual_name(&key.name, is_top));
            }
            (Holder::Cluster, false) => key.name.strip_prefix(CAPACITY_PREFIX).map(str::to_owned),
            (Holder::Queue(path), false) if !key.is_holder() => {
                Some(format!("{path}.{}", key.name))
            }
            _ => None,
        };
        let whole = whole.unwrap_or_default();
        let mut splits =
            whole.rmatch_indices('.').map(|(dot, _)| (&whole[..dot], &whole[dot + 1..]));
        match splits.find(|(path, _)| self.places.contains_key(*path) || others(path)) {
            Some((path, name)) => Holder::Queue(path.into()).key(name),
            None => key.clone(),
        }
    }

    /// A queue or a schedule, its settings, and the same of all below it.
    pub fn within(&self, top: &Holder) -> Vec<(Key, &str)> {
        match top {
            Holder::Queue(path) => {
                let queues = self.subtree(path).iter();
                queues.flat_map(|(path, own)| entries(Holder::Queue(path.clone()), own)).collect()
            }
            _ => self.values(top).into_iter().flat_map(|own| entries(top.clone(), own)).collect(),
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (Key, &str)> {
        let queues = self.queues.iter().map(|(path, own)| (Holder::Queue(path.clone()), own));
        let schedules = self.schedules.iter().map(|(holder, own)| (holder.clone(), own));
        let holders = [(Holder::Cluster, &self.global)].into_iter().chain(queues).chain(schedules);
        holders.flat_map(|(holder, own)| entries(holder, own))
    }
}

pub(super) fn entries(holder: Holder, values: &Values) -> impl Iterator<Item = (Key, &str)> {
    let itself = (holder.itself(), "");
    [itself].into_iter().chain(values.iter().map(move |(name, value)| (holder.key(name), &**value)))
}
