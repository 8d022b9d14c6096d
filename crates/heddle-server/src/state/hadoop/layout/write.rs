//! From writes of Heddle's keys to changes of the tree. Hadoop's manager may take over after any
//! group of them, so each leaves its records whole.

use std::collections::HashMap;
use std::error::Error;

use heddle_model::{AppId, AppRecord, AttemptId, ResourceTypes};
use heddle_store::{Contents, Tree, Write};
use heddle_wire::convert::{HadoopApp, Wire, delegation_key_to_hadoop, required};
use heddle_wire::proto::*;
use heddle_wire::{MasterKey, Message};

use super::super::paths;
use super::{Layout, MAJOR_VERSION};
use crate::state::{StateError, replacement};
use crate::stored::{Entry, FOREIGN_KEY};

/// So many own nodes that say nothing any more are removed with each commit.
const SWEPT_AT_ONCE: usize = 100;

type Fault = Box<dyn Error + Send + Sync>;

impl Layout {
    /// Makes the changes in `tree`. A new application's submission must be among the same writes.
    pub fn write(&self, tree: &mut Tree, writes: &[Write]) -> Result<(), StateError> {
        let new = HashMap::from_iter(
            writes.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_deref()?))),
        );
        for (key, value) in writes {
            tree.begin_group();
            let written = self.write_one(tree, key, value.as_deref(), &new);
            written.map_err(|why| {
                StateError(format!("the record {key:?} cannot be put in Hadoop's form: {why}"))
            })?;
        }
        Ok(())
    }

    /// Puts a state of the first format into Hadoop's tree, in place of what is there. Until the
    /// last change is stored, the state still has that format and is whole.
    pub fn migrate(&self, tree: &mut Tree) -> Result<(), StateError> {
        let mut contents = self.read(tree)?;
        contents.remove("format");
        let apps =
            tree.below(&self.shared(paths::APPS)).filter_map(|(path, _)| paths::app_at(path));
        let mut old = Contents::from_iter(apps.map(|id| (format!("app:{id}"), Vec::new())));
        self.read_keys(tree, &mut old)?;
        let mut writes = replacement(&old, contents);
        writes.push(Entry::Format.encode(&ResourceTypes::default()));
        self.write(tree, &writes)
    }

    /// The paths of the own nodes that Hadoop's manager or the first format has left without a use.
    pub fn leftovers(&self, tree: &Tree) -> Vec<String> {
        let is_left_over = |name: &&str| match name.split_once(':') {
            Some(("app", id)) => id.parse().is_ok_and(|id| self.find_app(tree, id).is_none()),
            Some((kind, _)) => kind == "submission",
            None => false,
        };
        let names = tree.below(&self.own_root).map(|(name, _)| name).filter(is_left_over);
        names.map(|name| format!("{}/{name}", self.own_root)).collect()
    }

    /// Removes some of the `leftovers`. All at once would hold up a takeover.
    pub fn sweep(&self, tree: &mut Tree, leftovers: &mut Vec<String>) {
        tree.begin_group();
        for path in leftovers.split_off(leftovers.len().saturating_sub(SWEPT_AT_ONCE)) {
            // A client may have submitted an application with the same id since.
            let id = path.rsplit_once("/app:").and_then(|(_, id)| id.parse().ok());
            if id.is_none_or(|id| self.find_app(tree, id).is_none()) {
                tree.remove(&path);
            }
        }
    }

    fn write_one(
        &self,
        tree: &mut Tree,
        key: &str,
        value: Option<&[u8]>,
        new: &HashMap<&str, &[u8]>,
    ) -> Result<(), Fault> {
        let mut own = value;
        match key.split_once(':').unwrap_or((key, "")) {
            (FOREIGN_KEY | "submission", _) => return Ok(()),
            ("client-key", _) => {
                return value.map_or(Ok(()), |key| self.write_client_key(tree, key));
            }
            ("delegation", name) => return self.write_delegation(tree, name, value),
            ("term", _) => self.write_epoch(tree, value)?,
            ("keys", "AMRM") => {
                let keys = value.map(HeddleKeyRingProto::decode).transpose()?.map(|ring| {
                    AmrmTokenSecretManagerStateProto {
                        current_master_key: Some(ring.current),
                        next_master_key: ring.next,
                    }
                });
                self.set(tree, paths::AMRM_KEYS, keys.map(|keys| keys.encode_to_vec()));
            }
            ("app", id) => {
                let submission = new.get(&*format!("submission:{id}")).copied();
                if !self.write_app(tree, id.parse()?, value, submission)? {
                    own = None;
                }
            }
            _ => {}
        }
        match own {
            Some(value) => tree.put(&self.own_root, &self.own(key), value.to_vec()),
            None => tree.remove(&self.own(key)),
        }
        Ok(())
    }

    fn set(&self, tree: &mut Tree, path: &str, data: Option<Vec<u8>>) {
        match data {
            Some(data) => tree.update(&self.root, &self.shared(path), data),
            None => tree.remove(&self.shared(path)),
        }
    }

    /// Removes a record, and the folder that its split has made if that is then empty.
    fn remove_split(&self, tree: &mut Tree, (path, split): (String, usize)) {
        let path = self.shared(&path);
        tree.remove(&path);
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        if split > 0 && tree.below(folder).next().is_none() {
            tree.remove(folder);
        }
    }

    /// Where a record lies, and with how many digits split off.
    fn find(&self, tree: &Tree, path_of: impl Fn(usize) -> String) -> Option<(String, usize)> {
        let all = paths::SPLITS.into_iter().map(|split| (path_of(split), split));
        all.into_iter().find(|(path, _)| tree.get(&self.shared(path)).is_some())
    }

    fn find_app(&self, tree: &Tree, id: AppId) -> Option<(String, usize)> {
        self.find(tree, |split| paths::app(id, split))
    }

    fn write_epoch(&self, tree: &mut Tree, term: Option<&[u8]>) -> Result<(), Fault> {
        let next = term.map(HeddleTermProto::decode).transpose()?.map(|term| {
            let epoch = self.epochs().in_ids(term.epoch.saturating_add(1)).cast_signed();
            EpochProto { epoch: Some(epoch) }.encode_to_vec()
        });
        if next.is_some() && tree.get(&self.shared(paths::VERSION)).is_none() {
            let version = VersionProto {
                major_version: Some(MAJOR_VERSION),
                minor_version: Some(self.minor_version),
            };
            self.set(tree, paths::VERSION, Some(version.encode_to_vec()));
        }
        self.set(tree, paths::EPOCH, next);
        Ok(())
    }

    fn write_delegation(
        &self,
        tree: &mut Tree,
        name: &str,
        value: Option<&[u8]>,
    ) -> Result<(), Fault> {
        match name.split_once('-') {
            Some(("key", id)) => {
                let key = value.map(HeddleDelegationKeyProto::decode).transpose()?;
                self.set(
                    tree,
                    &format!("{}{id}", paths::DELEGATION_KEY),
                    key.as_ref().map(delegation_key_to_hadoop),
                );
            }
            Some((_, number)) => {
                let number = number.parse()?;
                match (self.find(tree, |split| paths::token(number, split)), value) {
                    (Some(found), None) => self.remove_split(tree, found),
                    (found, value) => {
                        let path = found
                            .map_or_else(|| paths::token(number, self.splits[1]), |(path, _)| path);
                        self.set(tree, &path, value.map(<[u8]>::to_vec));
                    }
                }
            }
            None => {
                let number = value
                    .map(|text| Ok::<i32, Fault>(str::from_utf8(text)?.parse()?))
                    .transpose()?;
                self.set(
                    tree,
                    paths::DELEGATION_SEQUENCE,
                    number.map(|number| number.to_be_bytes().into()),
                );
            }
        }
        Ok(())
    }

    fn stored_app(&self, tree: &Tree, path: &str) -> Result<HadoopApp, Fault> {
        let path = self.shared(path);
        let app = tree.get(&path).map(|node| node.data.clone());
        let attempts = tree.below(&path).map(|(_, node)| node.data.clone()).collect();
        Ok(HadoopApp::decode(&HeddleForeignAppProto { app, attempts })?)
    }

    /// Returns whether `value` says more than Hadoop's records now do.
    fn write_app(
        &self,
        tree: &mut Tree,
        id: AppId,
        value: Option<&[u8]>,
        submission: Option<&[u8]>,
    ) -> Result<bool, Fault> {
        let found = self.find_app(tree, id);
        let Some(value) = value else {
            found.into_iter().for_each(|found| self.remove_split(tree, found));
            return Ok(false);
        };
        let path = found.map_or_else(|| paths::app(id, self.splits[0]), |(path, _)| path);
        let foreign = HeddleForeignAppProto::decode(value)?;
        if foreign.app.is_some() {
            self.put_app(tree, &path, &HadoopApp::decode(&foreign)?)?;
            return Ok(false);
        }
        let (mut app, types) = (self.stored_app(tree, &path)?, ResourceTypes::default());
        if let Some(submission) = submission {
            app.app.application_submission_context = Some(submission.to_vec());
        }
        // Hadoop needs a key for an AM that has yet to register. It is replaced if the AM does so here.
        let key =
            || MasterKeyProto::from(&MasterKey::generate(0)).bytes.filter(|_| self.has_client_keys);
        let record = AppRecord::from_proto(Message::decode(value)?, &types)?;
        app.update(&record, &types, || HadoopApp::secrets(key()))?;
        self.put_app(tree, &path, &app)?;
        Ok(true)
    }

    fn put_app(&self, tree: &mut Tree, path: &str, stored: &HadoopApp) -> Result<(), Fault> {
        self.set(tree, path, Some(stored.app.encode_to_vec()));
        let mut old =
            Vec::from_iter(tree.below(&self.shared(path)).map(|(name, _)| name.to_owned()));
        for attempt in &stored.attempts {
            let name = required::<_, AttemptId>(attempt.attempt_id, "an attempt id")?.to_string();
            self.set(tree, &format!("{path}/{name}"), Some(attempt.encode_to_vec()));
            old.retain(|other| *other != name);
        }
        old.into_iter().for_each(|name| self.set(tree, &format!("{path}/{name}"), None));
        Ok(())
    }

    fn write_client_key(&self, tree: &mut Tree, value: &[u8]) -> Result<(), Fault> {
        let HeddleClientKeyProto { attempt, key } = Message::decode(value)?;
        let id = required::<_, AttemptId>(Some(attempt), "an attempt id")?.app;
        let Some((path, _)) = self.find_app(tree, id) else { return Ok(()) };
        let mut stored = self.stored_app(tree, &path)?;
        // Only an own node that is right now may be marked as being so afterwards.
        let own = self.own_record(tree, id, &path).map(|own| own.data.clone());
        if let Some(own) = stored.attempts.iter_mut().find(|own| own.attempt_id == Some(attempt)) {
            own.app_attempt_tokens = Some(HadoopApp::secrets(key.bytes));
        }
        self.put_app(tree, &path, &stored)?;
        own.into_iter()
            .for_each(|own| tree.put(&self.own_root, &self.own(&format!("app:{id}")), own));
        Ok(())
    }
}
