//! Records as the store's keys and bytes.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;

use heddle_model::{
    AppRecord, Change, LabelInfo, Records, ResourceTypes, Submission, Term, Timestamp,
};
use heddle_store::{Contents, Write};
use heddle_wire::Message;
use heddle_wire::convert::Wire;
use heddle_wire::proto::{
    ApplicationSubmissionContextProto, HeddleAppRecordProto, HeddleKeyRingProto, HeddleTermProto,
    NodeLabelsProto,
};

use crate::editing::{History, Revision};

/// A version that cannot open an earlier one's store as it is must raise this, and migrate.
const FORMAT: &str = "1";

pub(crate) enum Entry {
    Format,
    Term(Term),
    Keys(&'static str, HeddleKeyRingProto),
    Manager(Change),
    /// `None` removes it.
    Revision(u64, Option<Arc<Revision>>),
    /// A manager's id, and the latest revision that its files have been given.
    Seen(String, u64),
}

#[derive(Default)]
pub(crate) struct Stored {
    pub records: Records,
    pub keys: BTreeMap<String, HeddleKeyRingProto>,
    pub history: History,
}

impl Entry {
    pub fn encode(self, types: &ResourceTypes) -> Write {
        match self {
            Entry::Format => ("format".to_owned(), Some(FORMAT.into())),
            Entry::Term(Term { epoch, started }) => (
                "term".to_owned(),
                Some(HeddleTermProto { epoch, started: started.0 }.encode_to_vec()),
            ),
            Entry::Keys(name, ring) => (format!("keys:{name}"), Some(ring.encode_to_vec())),
            Entry::Revision(number, new) => {
                (format!("revision:{number}"), new.map(|new| new.to_bytes()))
            }
            Entry::Seen(id, number) => {
                (format!("revision-seen:{id}"), Some(number.to_string().into()))
            }
            Entry::Manager(Change::Submission(id, new)) => {
                (format!("submission:{id}"), new.map(|new| new.to_proto(types).encode_to_vec()))
            }
            Entry::Manager(Change::App(id, app)) => {
                (format!("app:{id}"), app.map(|app| app.to_proto(types).encode_to_vec()))
            }
            Entry::Manager(Change::Labels(labels)) => {
                let node_labels = labels.iter().map(Into::into).collect();
                ("labels".to_owned(), Some(NodeLabelsProto { node_labels }.encode_to_vec()))
            }
            Entry::Manager(Change::NodeLabel(node, label)) => {
                (format!("label:{node}"), label.map(|label| label.as_str().into()))
            }
        }
    }
}

impl Stored {
    /// The error continues a sentence about the store.
    pub fn decode(mut contents: Contents, types: &ResourceTypes) -> Result<Stored, String> {
        const REPAIR: &str =
            "put a backup in its place, or remove it to start with no applications and no labels";
        match contents.remove("format") {
            Some(format) if format == FORMAT.as_bytes() => {}
            None if contents.is_empty() => {}
            None => {
                return Err(format!(
                    "has no format version, so it is damaged or not Heddle's; {REPAIR}"
                ));
            }
            Some(format) => {
                let format = String::from_utf8_lossy(&format);
                return Err(format!(
                    "has format {format:.20}, and this Heddle reads only {FORMAT}; use a later one"
                ));
            }
        }
        let mut stored = Stored::default();
        for (key, bytes) in contents {
            stored
                .add(&key, &bytes, types)
                .map_err(|cause| format!("has a damaged record {key:?}: {cause}; {REPAIR}"))?;
        }
        if stored.records.last_term.is_none() && !stored.records.apps.is_empty() {
            return Err(format!("lacks its record \"term\"; {REPAIR}"));
        }
        Ok(stored)
    }

    fn add(
        &mut self,
        key: &str,
        bytes: &[u8],
        types: &ResourceTypes,
    ) -> Result<(), Box<dyn Error>> {
        let records = &mut self.records;
        match key.split_once(':').unwrap_or((key, "")) {
            ("term", _) => {
                let HeddleTermProto { epoch, started } = Message::decode(bytes)?;
                records.last_term = Some(Term { epoch, started: Timestamp(started) });
            }
            ("keys", name) => drop(self.keys.insert(name.to_owned(), Message::decode(bytes)?)),
            ("submission", id) => {
                // It may ask for a resource type that has since been removed. The manager says so.
                let submission = Submission::from_proto(
                    ApplicationSubmissionContextProto::decode(bytes)?,
                    types,
                );
                records.apply(Change::Submission(id.parse()?, submission.ok().map(Into::into)));
            }
            ("app", id) => records.apply(Change::App(
                id.parse()?,
                Some(AppRecord::from_proto(HeddleAppRecordProto::decode(bytes)?, types)?),
            )),
            ("labels", _) => {
                let labels = NodeLabelsProto::decode(bytes)?
                    .node_labels
                    .into_iter()
                    .map(LabelInfo::try_from);
                records.apply(Change::Labels(labels.collect::<Result<_, _>>()?));
            }
            ("label", node) => {
                records.apply(Change::NodeLabel(node.parse()?, Some(str::from_utf8(bytes)?.into())))
            }
            ("revision", number) => {
                self.history
                    .revisions
                    .insert(number.parse()?, Arc::new(serde_json::from_slice(bytes)?));
            }
            ("revision-seen", id) => {
                self.history.seen.insert(id.to_owned(), str::from_utf8(bytes)?.parse()?);
            }
            _ => return Err("its kind is unknown".into()),
        }
        Ok(())
    }
}
