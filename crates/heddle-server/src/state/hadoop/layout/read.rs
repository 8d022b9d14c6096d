//! From the tree to Heddle's keys and bytes.

use std::error::Error;

use heddle_model::{AppId, AppState, AppStatus, FinalStatus, ResourceTypes};
use heddle_store::{Contents, Node, Tree};
use heddle_wire::Message;
use heddle_wire::convert::{HadoopApp, Wire, delegation_key_from_hadoop};
use heddle_wire::proto::*;
use percent_encoding::percent_decode_str;

use super::super::paths;
use super::{Layout, MAJOR_VERSION, is_shared};
use crate::clock::today;
use crate::state::{StateError, inspect, put};
use crate::stored::{Entry, FIRST_FORMAT};

const LOST_TO_HADOOP: &str =
    "The application was killed, as Hadoop's manager has run the cluster since.";

type Fault = Box<dyn Error + Send + Sync>;

impl Layout {
    fn damaged(&self, path: &str, cause: impl std::fmt::Display) -> StateError {
        let is_optional =
            [paths::APPS, paths::DELEGATION_TOKENS].iter().any(|own| path.starts_with(own));
        let help = if is_optional {
            "if nothing in it is wanted, remove it"
        } else {
            "running work depends on it, so put it back from a backup of that store"
        };
        StateError(format!(
            "the record {} of Hadoop's state cannot be read: {cause}; {help}",
            self.shared(path)
        ))
    }

    /// A node that Hadoop has made but not yet written has no data.
    fn record<'a>(&self, tree: &'a Tree, path: &str) -> Option<&'a Node> {
        tree.get(&self.shared(path)).filter(|node| !node.data.is_empty())
    }

    pub fn check_version(&self, tree: &Tree) -> Result<(), StateError> {
        let Some(node) = self.record(tree, paths::VERSION) else { return Ok(()) };
        let version =
            VersionProto::decode(&*node.data).map_err(|why| self.damaged(paths::VERSION, why))?;
        if version.major_version() != MAJOR_VERSION {
            return Err(StateError(format!(
                "Hadoop's state in {} has version {}.{}, and this Heddle reads only {MAJOR_VERSION}.x; use a later one",
                self.root,
                version.major_version(),
                version.minor_version()
            )));
        }
        Ok(())
    }

    /// Whether the own root has the whole state, as in the first format.
    pub fn is_first_format(&self, tree: &Tree) -> bool {
        tree.get(&self.own("format")).is_some_and(|node| node.data == FIRST_FORMAT.as_bytes())
    }

    /// Whether the last leader was Hadoop's manager. Heddle writes its term with the epoch.
    fn has_hadoop_led(&self, tree: &Tree) -> bool {
        let written = |path: String| tree.get(&path).map(|node| node.written);
        written(self.shared(paths::EPOCH)) > written(self.own("term"))
    }

    pub fn read(&self, tree: &Tree) -> Result<Contents, StateError> {
        self.check_version(tree)?;
        let (is_first_format, has_hadoop_led) =
            (self.is_first_format(tree), self.has_hadoop_led(tree));
        let own = tree
            .below(&self.own_root)
            .map(|(name, node)| (percent_decode_str(name).decode_utf8_lossy(), node));
        let own = own.filter(|(key, _)| is_first_format || !is_shared(key));
        let mut contents =
            Contents::from_iter(own.map(|(key, node)| (key.into_owned(), node.data.clone())));
        let mut latest_start = 0;
        if is_first_format && has_hadoop_led {
            end_live_apps(&mut contents)?;
        }
        if !is_first_format || has_hadoop_led {
            latest_start = self.read_apps(tree, &mut contents, is_first_format)?;
            self.read_keys(tree, &mut contents)?;
        }
        let has_work = contents.keys().any(|key| key.starts_with("submission:"));
        for path in [paths::AMRM_KEYS, paths::EPOCH] {
            if has_hadoop_led
                && has_work
                && tree.get(&self.shared(path)).is_some_and(|node| node.data.is_empty())
            {
                return Err(self.damaged(path, "it is empty"));
            }
        }
        // Even an old tree has epochs that the nodes may remember.
        if tree.get(&self.shared(paths::EPOCH)).is_some() && (has_hadoop_led || is_first_format) {
            let term = self
                .term(tree, &contents, latest_start)
                .map_err(|why| self.damaged(paths::EPOCH, why))?;
            contents.insert("term".to_owned(), term.encode_to_vec());
        }
        if has_hadoop_led {
            put(&mut contents, Entry::Foreign(true));
            if !contents.contains_key("format") {
                put(&mut contents, Entry::Format);
            }
        }
        Ok(contents)
    }

    /// The last term, such that the next has the epoch that Hadoop has stored.
    fn term(
        &self,
        tree: &Tree,
        own: &Contents,
        latest_start: u64,
    ) -> Result<HeddleTermProto, Fault> {
        let next =
            EpochProto::decode(self.record(tree, paths::EPOCH).map_or(&[][..], |node| &node.data))?;
        let own = own
            .get("term")
            .map(|bytes| HeddleTermProto::decode(&**bytes))
            .transpose()?
            .unwrap_or_default();
        let epochs = self.epochs();
        let least = own.epoch.max(epochs.base).saturating_add(1);
        let epoch = epochs.first_shown_as(next.epoch().try_into()?, least) - 1;
        Ok(HeddleTermProto { epoch, cluster_timestamp: own.cluster_timestamp.max(latest_start) })
    }

    /// Returns the latest cluster timestamp in their ids.
    fn read_apps(
        &self,
        tree: &Tree,
        contents: &mut Contents,
        ignores_own: bool,
    ) -> Result<u64, StateError> {
        let mut latest_start = 0;
        for (path, node) in tree.below(&self.shared(paths::APPS)) {
            let Some(name) = paths::app_at(path) else { continue };
            let path = format!("{}/{path}", paths::APPS);
            let id = self.read_app(tree, (&name, &path, node), contents, ignores_own);
            latest_start = latest_start.max(id.map_err(|why| self.damaged(&path, why))?.cluster);
        }
        Ok(latest_start)
    }

    fn read_app(
        &self,
        tree: &Tree,
        (name, path, node): (&str, &str, &Node),
        contents: &mut Contents,
        ignores_own: bool,
    ) -> Result<AppId, Fault> {
        let (id, key): (AppId, _) = (name.parse()?, format!("app:{name}"));
        let attempts = Vec::from_iter(tree.below(&self.shared(path)).map(|(_, node)| node));
        let own = self.own_record(tree, id, path).filter(|_| !ignores_own);
        let mut app = ApplicationStateDataProto::decode(&*node.data)?;
        let is_live = app.application_state.is_none();
        let foreign = || HeddleForeignAppProto {
            app: Some(node.data.clone()),
            attempts: attempts.iter().map(|node| node.data.clone()).collect(),
        };
        if is_live {
            contents.insert(
                format!("submission:{id}"),
                app.application_submission_context.take().unwrap_or_default(),
            );
        }
        if is_live
            && self.has_client_keys
            && let Some(key) = HadoopApp::decode(&foreign())?.client_key()
        {
            contents.insert(format!("client-key:{id}"), key.encode_to_vec());
        }
        contents.insert(key, own.map_or_else(|| foreign().encode_to_vec(), |own| own.data.clone()));
        Ok(id)
    }

    /// The own node of the application at `path`, unless Hadoop's manager has written that since.
    pub(super) fn own_record<'a>(&self, tree: &'a Tree, id: AppId, path: &str) -> Option<&'a Node> {
        let (own, path) = (tree.get(&self.own(&format!("app:{id}")))?, self.shared(path));
        let mut shared = tree.get(&path).into_iter().chain(tree.below(&path).map(|(_, node)| node));
        shared.all(|node| node.written <= own.written).then_some(own)
    }

    pub(super) fn read_keys(&self, tree: &Tree, contents: &mut Contents) -> Result<(), StateError> {
        if let Some(node) = self.record(tree, paths::AMRM_KEYS)
            && tree.get(&self.own("keys:AMRM")).is_none_or(|own| own.written < node.written)
        {
            let keys = AmrmTokenSecretManagerStateProto::decode(&*node.data);
            let keys = keys.map_err(|why| self.damaged(paths::AMRM_KEYS, why))?;
            let current = keys
                .current_master_key
                .ok_or_else(|| self.damaged(paths::AMRM_KEYS, "it has no key"))?;
            put(
                contents,
                Entry::Keys(
                    "AMRM",
                    HeddleKeyRingProto { current, next: keys.next_master_key, since: today().0 },
                ),
            );
        }
        for (rest, node) in
            tree.below(&self.shared(paths::DELEGATION)).filter(|(_, node)| !node.data.is_empty())
        {
            let path = format!("{}/{rest}", paths::DELEGATION);
            let record =
                delegation_record(&path, &node.data).map_err(|why| self.damaged(&path, why))?;
            contents.extend(record.map(|(name, bytes)| (format!("delegation:{name}"), bytes)));
        }
        Ok(())
    }
}

fn delegation_record(path: &str, data: &[u8]) -> Result<Option<(String, Vec<u8>)>, Fault> {
    let token = path
        .strip_prefix(paths::DELEGATION_TOKENS)
        .and_then(|rest| paths::token_at(rest.strip_prefix('/')?));
    Ok(if let Some(number) = token {
        Some((format!("token-{number}"), data.to_vec()))
    } else if path.starts_with(paths::DELEGATION_KEY) {
        let key = delegation_key_from_hadoop(data)?;
        Some((format!("key-{}", key.key.key_id()), key.encode_to_vec()))
    } else if path == paths::DELEGATION_SEQUENCE {
        Some(("sequence".to_owned(), i32::from_be_bytes(data.try_into()?).to_string().into()))
    } else {
        None
    })
}

/// Hadoop's manager has killed the containers of the applications that only Heddle knew of.
fn end_live_apps(contents: &mut Contents) -> Result<(), StateError> {
    for mut app in Vec::from_iter(inspect(contents, "of the first format")?.live_apps().cloned()) {
        app.end = Some(Box::new(AppStatus {
            state: AppState::Killed,
            final_status: FinalStatus::Killed,
            diagnostics: LOST_TO_HADOOP.to_owned(),
            finished: Some(today()),
            ..AppStatus::default()
        }));
        app.attempts.retain(|attempt| attempt.finished.is_some());
        contents.insert(
            format!("app:{}", app.info.id),
            app.to_proto(&ResourceTypes::default()).encode_to_vec(),
        );
    }
    Ok(())
}
