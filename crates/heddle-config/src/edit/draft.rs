//! A conf directory's files as they were found, and as they are to become.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, slice};

use heddle_model::Place;
use heddle_model::settings::CAPACITY_PREFIX;

use super::capacity::Keys;
use super::file_change::digest;
use super::{
    ConfCopy, Declared, Edit, EditError, FileChange, Staged, Updates, allocations, is_editable_key,
    limits, site, switch,
};
use crate::element::Element;
use crate::files::{self, Overlay};
use crate::properties::{CAPACITY_FILE, YARN_FILE};
use crate::reader::Reader;
use crate::{Config, Environment, Loaded, Properties, SCHEDULES_FILE, fair, manager};

#[derive(Clone)]
pub struct Draft {
    dir: PathBuf,
    env: Environment,
    /// The allocation file, if the scheduler is the Fair Scheduler.
    allocation_file: Option<PathBuf>,
    found: Overlay,
    files: Overlay,
}

fn on_disk(path: &Path) -> Result<Arc<[u8]>, EditError> {
    match files::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Arc::default()),
        Err(error) => Err(EditError::Unreadable { path: path.to_owned(), error }),
        Ok(bytes) => Ok(bytes.into()),
    }
}

pub(super) fn usable<T>(loaded: Loaded<T>) -> Result<T, EditError> {
    loaded.into_result().map(|(value, _)| value).map_err(EditError::Invalid)
}

fn text_in<'a>(files: &'a Overlay, path: &Path) -> Result<&'a str, EditError> {
    str::from_utf8(files.get(path).map_or(&[], |bytes| bytes))
        .map_err(|_| EditError::NotUtf8(path.to_owned()))
}

impl Draft {
    /// Reads the files. Nothing after this sees a change on disk, but for [`Draft::outdated`].
    pub fn begin(dir: &Path, env: &Environment) -> Result<Draft, EditError> {
        let properties = usable(Properties::read(dir))?;
        let reader = Reader::new(&properties, env);
        let allocation_file = manager::is_fair(&reader)
            .then(|| fair::locate(&reader))
            .flatten()
            .map(|file| file.path);
        usable(reader.finish(()))?;
        let paths = [YARN_FILE, CAPACITY_FILE, SCHEDULES_FILE].map(|name| dir.join(name));
        let paths = paths.iter().chain(properties.files()).chain(&allocation_file);
        let found: Overlay = paths
            .map(|path| Ok((path.clone(), on_disk(path)?)))
            .collect::<Result<_, EditError>>()?;
        let draft = Draft {
            dir: dir.to_owned(),
            env: env.clone(),
            allocation_file,
            files: found.clone(),
            found,
        };
        if let Some((text, start)) = draft.allocations() {
            // This holds the file to the limits on size and depth that the editing relies on.
            let faults = Element::parse(text?.as_bytes(), &start, "allocations").err();
            usable(Loaded::new(Some(()), Vec::from_iter(faults)))?;
        }
        Ok(draft)
    }

    fn allocations(&self) -> Option<(Result<&str, EditError>, Place)> {
        let path = self.allocation_file.as_deref()?;
        let text = text_in(&self.files, path)
            .map(|text| if text.is_empty() { "<allocations/>" } else { text });
        Some((text, Place::new(path, 1)))
    }

    pub(super) fn properties(&self) -> Result<Properties, EditError> {
        usable(Properties::read_through(&self.dir, &self.files))
    }

    /// Loads the draft through the same checks as at a start.
    pub fn load(&self) -> Loaded<Config> {
        Properties::read_through(&self.dir, &self.files).and_then(|mut properties| {
            if let Some((Ok(text), start)) = self.allocations() {
                properties.set_allocations(text, start);
            }
            Config::from_properties(&properties, &self.env)
        })
    }

    /// The draft in the form on which further changes are tried.
    pub fn copy(&self) -> Result<ConfCopy, EditError> {
        let mut properties = self.properties()?;
        if let Some((text, start)) = self.allocations() {
            properties.set_allocations(text?, start);
        }
        Ok(ConfCopy::new(properties.into(), &self.env))
    }

    /// The draft that would put back the files as they were found.
    pub fn reversed(&self) -> Draft {
        Draft { found: self.files.clone(), files: self.found.clone(), ..self.clone() }
    }

    /// A draft whose changes are those that are made from here on.
    pub fn as_start(&self) -> Draft {
        Draft { found: self.files.clone(), ..self.clone() }
    }

    pub fn declared(&self) -> Result<Declared, EditError> {
        let allocations = self.allocations().map(|(text, _)| text).transpose()?;
        Declared::read(self.properties()?, allocations, &self.env)
    }

    /// Makes all of them, or says why not and makes none. It does not check the result.
    pub fn edit(&mut self, edits: &[Edit]) -> Result<(), EditError> {
        edits.iter().try_for_each(limits::check)?;
        let mut new = self.clone();
        for run in edits.split_inclusive(|edit| matches!(edit, Edit::Preemption(_))) {
            new.edit_run(run)?;
            if let Some(Edit::Preemption(on)) = run.last() {
                new.edit_run(&[Edit::Global(switch::updates(&new.declared()?, *on))])?;
            }
        }
        *self = new;
        Ok(())
    }

    pub(super) fn edit_run(&mut self, edits: &[Edit]) -> Result<(), EditError> {
        let (env, properties) = (self.env.clone(), self.properties()?);
        let (mut keys, fair_file) =
            (Keys::new(properties.clone(), &env), self.allocation_file.clone());
        if fair_file.is_none() {
            keys.spell_out_the_implied();
            if edits.iter().any(|edit| matches!(edit, Edit::Add(_) | Edit::Remove(_))) {
                keys.found = Some(Keys::new(self.reversed().properties()?, &env).into());
            }
        }
        for edit in edits {
            match (edit, fair_file.as_deref()) {
                (Edit::Add(path), None) => keys.add(path)?,
                (Edit::Remove(path), None) => keys.remove(path)?,
                (Edit::Queue(path, updates), None) => keys.update(path, updates)?,
                (Edit::Add(path), Some(file)) => self
                    .rewrite(file, |old| allocations::add(old, slice::from_ref(path), |_| None))?,
                (Edit::Remove(path), Some(file)) => {
                    self.rewrite(file, |old| allocations::remove(old, slice::from_ref(path)))?
                }
                (Edit::Queue(path, updates), Some(file)) => {
                    let all = [(path.clone(), updates.clone())].into();
                    self.rewrite(file, |old| allocations::update_queues(old, &all))?;
                }
                (Edit::Global(updates), file) => {
                    let is_key = |name: &str| {
                        file.is_none() || name.contains('.') && super::limited_user(name).is_none()
                    };
                    let (own, elements): (Updates, Updates) =
                        updates.clone().into_iter().partition(|(name, _)| is_key(name));
                    own.into_iter().for_each(|(key, value)| keys.set(key, value));
                    if let Some(file) = file.filter(|_| !elements.is_empty()) {
                        self.rewrite(file, |old| allocations::update_top(old, &elements))?;
                    }
                }
                (Edit::Preemption(_), _) => {}
            }
        }
        self.set_keys(&properties, keys.updates)
    }

    fn rewrite(
        &mut self,
        path: &Path,
        edit: impl FnOnce(&str) -> Result<String, EditError>,
    ) -> Result<(), EditError> {
        let new = edit(text_in(&self.files, path)?)?;
        self.files.insert(path.to_owned(), new.into_bytes().into());
        Ok(())
    }

    pub(super) fn rewrite_allocations(
        &mut self,
        edit: impl FnOnce(&str) -> Result<String, EditError>,
    ) -> Result<(), EditError> {
        self.allocation_file.clone().map_or(Ok(()), |file| self.rewrite(&file, edit))
    }

    pub(super) fn rewrite_schedules(
        &mut self,
        edit: impl FnOnce(&str) -> Result<String, EditError>,
    ) -> Result<(), EditError> {
        self.rewrite(&self.dir.join(SCHEDULES_FILE), edit)
    }

    /// A running manager takes an allocation file that has gone for an accident, so one stays, empty.
    pub(super) fn keep_allocation_file(&mut self) {
        if let Some(path) = &self.allocation_file
            && self.files[path].is_empty()
            && !self.found[path].is_empty()
        {
            self.files.insert(path.clone(), allocations::EMPTY.as_bytes().into());
        }
    }

    /// A key is changed where it is in force, and removed wherever it is.
    pub(super) fn set_keys(
        &mut self,
        old: &Properties,
        mut updates: Updates,
    ) -> Result<(), EditError> {
        let value_in = |all: &Properties, key: &str| all.get(key).map(|set| set.value.clone());
        updates.retain(|key, value| value_in(old, key) != *value);
        if let Some(key) = updates.keys().find(|key| !is_editable_key(key)) {
            return Err(EditError::NotEditable(key.clone()));
        }
        // A key that is removed may uncover one in an earlier file, so this takes several rounds.
        let mut now = old.clone();
        while !updates.is_empty() {
            let mut by_file = BTreeMap::<PathBuf, Updates>::new();
            for (key, value) in &updates {
                let usual = self.dir.join(if key.starts_with(CAPACITY_PREFIX) {
                    CAPACITY_FILE
                } else {
                    YARN_FILE
                });
                let place = now.get(key).and_then(|set| set.place.as_ref());
                let file = place.map_or(usual, |place| place.file().to_path_buf());
                by_file.entry(file).or_default().insert(key.clone(), value.clone());
            }
            let before = self.files.clone();
            for (file, own) in by_file {
                let failed =
                    |error| EditError::InFile { path: file.clone(), error: Box::new(error) };
                self.rewrite(&file, |old| site::edit(old, &own).map_err(failed))?;
            }
            now = self.properties()?;
            updates.retain(|key, value| value_in(&now, key) != *value);
            if let Some(key) = updates.keys().next().filter(|_| before == self.files) {
                return Err(EditError::NoEffect(key.clone()));
            }
        }
        Ok(())
    }

    pub(super) fn changed(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        let changed =
            self.files.iter().filter(|(path, bytes)| self.found.get(*path) != Some(bytes));
        changed.map(|(path, bytes)| (path.as_path(), &**bytes))
    }

    pub fn is_empty(&self) -> bool {
        self.changed().next().is_none()
    }

    /// Differs between any two drafts that have found different files, or would write different ones.
    pub fn fingerprint(&self) -> String {
        digest(
            self.found
                .values()
                .chain(self.files.values())
                .map(|bytes| digest(bytes))
                .collect::<String>()
                .as_bytes(),
        )
    }

    fn name_of(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.dir).unwrap_or(path).to_owned()
    }

    pub fn changes(&self) -> Result<Vec<FileChange>, EditError> {
        let change = |(path, _)| {
            let texts = [text_in(&self.found, path)?, text_in(&self.files, path)?];
            FileChange::between(
                self.name_of(path),
                texts,
                self.allocation_file.as_deref() == Some(path),
            )
        };
        self.changed().map(change).collect()
    }

    /// The names of the files that are no longer on disk as they were found.
    pub fn outdated(&self) -> Vec<PathBuf> {
        let stale =
            self.found.iter().filter(|(path, bytes)| on_disk(path).ok().as_ref() != Some(*bytes));
        stale.map(|(path, _)| self.name_of(path)).collect()
    }

    pub fn stage(&self) -> Result<Staged, EditError> {
        Staged::of(self.changed())
    }

    /// Copies of the files that the draft would replace, each with `suffix` after its name.
    pub fn stage_copies(&self, suffix: &str) -> Result<Staged, EditError> {
        let old = self.changed().filter_map(|(path, _)| Some((path, &**self.found.get(path)?)));
        Ok(Staged::of(old.filter(|(_, bytes)| !bytes.is_empty()))?.renamed(suffix))
    }

    /// After a failure part of the way, puts back those files that are as the draft wrote them.
    pub fn restore(&self) {
        let written =
            self.changed().filter(|(path, new)| on_disk(path).is_ok_and(|now| *now == **new));
        let old = written.map(|(path, _)| (path, self.found.get(path).map_or(&[][..], |old| old)));
        // What could be written a moment ago can be again, and the first failure is the one to report.
        let _ = Staged::of(old).and_then(Staged::commit);
    }

    /// The files that were read, or looked for.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.found.keys().map(PathBuf::as_path)
    }

    pub(super) fn is_own_file(&self, name: &Path) -> bool {
        self.files.contains_key(&self.dir.join(name))
    }

    /// Empty for a file that is not there, or is none of the configuration's.
    pub(super) fn text(&self, name: &Path) -> Result<&str, EditError> {
        text_in(&self.files, &self.dir.join(name))
    }

    pub(super) fn replace(&mut self, name: &Path, text: String) -> Result<(), EditError> {
        let unknown = || EditError::UnknownFile(name.to_owned());
        *self.files.get_mut(&self.dir.join(name)).ok_or_else(unknown)? = text.into_bytes().into();
        Ok(())
    }
}
