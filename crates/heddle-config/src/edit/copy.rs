//! A configuration in memory, on which changes of settings are tried.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use heddle_model::settings::{CAPACITY_PREFIX, ManagerSettings};
use heddle_model::{Origin, Place, QueuePath, SettingChange};

use super::draft::usable;
use super::{Declared, EditError, Updates, allocations, is_editable_key, user_limit};
use crate::properties::{CAPACITY_FILE, YARN_FILE};
use crate::reader::Reader;
use crate::{Environment, Properties, SCHEDULES_FILE, Schedule, fair, files, manager};

const MOST_CHANGES: usize = 1000;

/// Unlike a [`Draft`](super::Draft), it never leads to a file, and takes any key.
#[derive(Clone)]
pub struct ConfCopy {
    properties: Arc<Properties>,
    env: Arc<Environment>,
    /// The allocation file's text and first line, under the Fair Scheduler.
    allocations: Option<(Arc<str>, Place)>,
    /// Whether a schedule is in force, which wins over the queues' own files.
    is_scheduled: bool,
}

/// What a key such as `<weight> of root.a` stands for.
enum Element<'a> {
    Top(String),
    OfQueue(&'a str, QueuePath),
}

impl Element<'_> {
    fn named(key: &str) -> Option<Element<'_>> {
        let (name, holder) = key.strip_prefix('<')?.split_once('>')?;
        Some(match (holder.strip_prefix(" of user "), holder.strip_prefix(" of ")) {
            (Some(user), _) => Element::Top(user_limit(user)),
            (None, Some(path)) => Element::OfQueue(name, path.into()),
            (None, None) => Element::Top(name.to_owned()),
        })
    }

    /// A queue that the file lacks, as it was made on demand, is declared.
    fn set(&self, text: &str, value: &str) -> Result<String, EditError> {
        let updates = |name: &str| Updates::from([(name.to_owned(), Some(value.to_owned()))]);
        match self {
            Element::Top(name) => allocations::update_top(text, &updates(name)),
            Element::OfQueue(name, path) => allocations::update_queues(
                &declare(text, path)?,
                &[(path.clone(), updates(name))].into(),
            ),
        }
    }
}

fn declare(text: &str, path: &QueuePath) -> Result<String, EditError> {
    let Some(parent) = path.parent() else { return Ok(text.to_owned()) };
    let add = |text: &str| allocations::add(text, std::slice::from_ref(path), |_| None);
    match add(text) {
        Err(EditError::DuplicateQueue(_)) => Ok(text.to_owned()),
        Err(EditError::UndeclaredQueue(_)) => add(&declare(text, &parent)?),
        added => added,
    }
}

impl ConfCopy {
    /// Reads the allocation file, if `properties` name one. One that cannot be read counts as empty.
    pub fn new(properties: Arc<Properties>, env: &Environment) -> ConfCopy {
        let reader = Reader::new(&properties, env);
        let inline = properties.allocations().map(|(text, start)| (text.clone(), start.clone()));
        let on_disk = || {
            let path = fair::locate(&reader)?.path;
            Some((files::read_text(&path).unwrap_or_default(), Place::new(path, 1)))
        };
        let allocations = manager::is_fair(&reader).then(|| inline.or_else(on_disk)).flatten();
        let allocations = allocations.map(|(text, start)| {
            (if text.is_empty() { "<allocations/>" } else { &text }.into(), start)
        });
        ConfCopy {
            properties: properties.clone(),
            env: env.clone().into(),
            allocations,
            is_scheduled: false,
        }
    }

    /// The settings that a refresh would give the manager after `changes`.
    pub fn settings_with(&self, changes: &[SettingChange]) -> Result<ManagerSettings, EditError> {
        let copy = self.with(changes)?;
        let reader = Reader::new(&copy.properties, &self.env);
        let settings = manager::read(&reader);
        usable(reader.finish(settings))
    }

    /// The configuration after `changes`, which may be one that does not load.
    pub fn with(&self, changes: &[SettingChange]) -> Result<ConfCopy, EditError> {
        let mut properties = Properties::clone(&self.properties);
        let mut text = self.allocations.as_ref().map_or("", |(text, _)| text).to_owned();
        for SettingChange { setting, value } in changes {
            let key = setting.key.text();
            match Element::named(&key) {
                Some(element) => text = element.set(&text, value)?,
                None => {
                    let place = Place::new(self.file_of(setting), 1);
                    properties.set(&key, value, setting.place.clone().or(Some(place)));
                }
            }
        }
        if let Some((_, start)) = &self.allocations {
            properties.set_allocations(&text, start.clone());
        }
        let allocations = self.allocations.as_ref().map(|(_, start)| (text.into(), start.clone()));
        Ok(ConfCopy { properties: properties.into(), env: self.env.clone(), allocations, ..*self })
    }

    /// The configuration while a schedule of its own is in force.
    pub fn under(self, schedule: &Schedule) -> ConfCopy {
        self.with(&schedule.changes).map_or(self, |copy| ConfCopy { is_scheduled: true, ..copy })
    }

    pub fn properties(&self) -> &Properties {
        &self.properties
    }

    pub fn declared(&self) -> Result<Declared, EditError> {
        let allocations = self.allocations.as_ref().map(|(text, _)| &**text);
        Declared::read(Properties::clone(&self.properties), allocations, &self.env)
    }

    /// The properties with the allocation file's text, so that loading them reads no file of queues.
    pub fn whole(&self) -> Properties {
        let mut properties = Properties::clone(&self.properties);
        self.allocations
            .iter()
            .for_each(|(text, start)| properties.set_allocations(text, start.clone()));
        properties
    }

    /// The keys that cannot be edited and that differ in `new`.
    pub fn other_keys_changed_in(&self, new: &ConfCopy) -> BTreeSet<String> {
        let all = self.properties.iter().chain(new.properties.iter()).map(|(key, _)| key);
        let differs = |key: &&str| {
            let [old, new] = [self, new].map(|own| own.properties.get(key).map(|set| &set.value));
            !is_editable_key(key) && old != new
        };
        all.filter(differs).map(str::to_owned).collect()
    }

    /// The name of the file that has a setting, or in which it belongs.
    pub fn file_of<'a>(&'a self, setting: &'a Origin) -> &'a Path {
        let key = setting.key.text();
        if self.is_scheduled && (key.starts_with('<') || key.starts_with(CAPACITY_PREFIX)) {
            return Path::new(SCHEDULES_FILE);
        }
        let allocations = self.allocations.as_ref().filter(|_| key.starts_with('<'));
        let file = match setting.place.as_ref().or(allocations.map(|(_, start)| start)) {
            Some(place) => &**place.file(),
            None if key.starts_with(CAPACITY_PREFIX) => Path::new(CAPACITY_FILE),
            None => Path::new(YARN_FILE),
        };
        file.file_name().map_or(file, Path::new)
    }

    /// A line for each change from here to `new`. Only the schedulers' keys have their values, since
    /// others may be secret.
    pub fn changes_to(&self, new: &ConfCopy) -> Vec<String> {
        let keys = BTreeSet::from_iter(
            self.properties.iter().chain(new.properties.iter()).map(|(key, _)| key),
        );
        let mut lines = Vec::from_iter(keys.into_iter().filter_map(|key| {
            let [old, new] = [self, new]
                .map(|own| own.properties.get(key).map_or("not set", |set| set.value.trim()));
            let is_shown = key.starts_with("yarn.scheduler.") || key.contains(".monitor.");
            (old != new).then(|| {
                if is_shown {
                    format!("{key}: {old:.500} -> {new:.500}")
                } else {
                    format!("{key} has changed")
                }
            })
        }));
        let allocations =
            [self, new].map(|own| own.allocations.as_ref().map_or("", |(text, _)| text));
        let schedules =
            [self, new].map(|own| own.properties.schedules().map_or("", |(text, _)| text));
        for (file, [old, new]) in
            [("the allocation file", allocations), (SCHEDULES_FILE, schedules)]
        {
            let patch = diffy::create_patch(old, new);
            lines.extend(patch.hunks().iter().flat_map(|hunk| hunk.lines()).filter_map(|line| {
                match line {
                    diffy::Line::Delete(text) => Some(format!("{file} lost: {:.500}", text.trim())),
                    diffy::Line::Insert(text) => {
                        Some(format!("{file} gained: {:.500}", text.trim()))
                    }
                    diffy::Line::Context(_) => None,
                }
            }));
        }
        lines.truncate(MOST_CHANGES);
        lines
    }

    /// About how many settings it has, by which the cost of a change goes.
    pub fn size(&self) -> usize {
        self.properties.iter().count()
            + self.allocations.as_ref().map_or(0, |(text, _)| text.len() / 40)
    }
}
