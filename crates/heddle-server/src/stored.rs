//! Records as the store's keys and bytes.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use heddle_model::{
    AppId, AppRecord, Change, Clock, LabelInfo, Moment, NodeRecord, Records, Refusal,
    ResourceTypes, Submission, Term, Timestamp, UsageRecord, UserName,
};
use heddle_store::{Contents, Write};
use heddle_wire::Message;
use heddle_wire::convert::{HadoopApp, Wire, attribute_list, attributes, encode_submission};
use heddle_wire::proto::{
    ApplicationSubmissionContextProto, HeddleAppRecordProto, HeddleClientKeyProto,
    HeddleClockProto, HeddleForeignAppProto, HeddleKeyRingProto, HeddleNodeRecordProto,
    HeddleTermProto, HeddleUsageRecordProto, NodeAttributesProto, NodeLabelsProto,
};
use serde::Serialize;

use crate::editing::{History, Pending, Revision};
use crate::security::{ClientKey, DelegationRecord, DelegationRecords};
use crate::state::{ClusterIdentity, Handover, Serial};

/// The format that is written. It must be raised whenever an earlier Heddle could not use the store.
const FORMAT: &str = "2";
/// Format 2 only added records and fields, each of which has a meaning when it is absent. So a store
/// of format 1 is read as it is, and the first commit raises its number.
const READABLE_FORMATS: [&str; 2] = [FIRST_FORMAT, FORMAT];
/// In ZooKeeper, this one has all its records under Heddle's own root.
pub(crate) const FIRST_FORMAT: &str = "1";

pub(crate) const HANDOVER_KEY: &str = "handover";
pub(crate) const FOREIGN_KEY: &str = "foreign";
pub(crate) const EXPORTED_KEY: &str = "exported";

pub(crate) fn json(value: &impl Serialize) -> Vec<u8> {
    // It fails only for a map whose keys are not text, and no record has one.
    serde_json::to_vec(value).unwrap_or_default()
}

pub(crate) enum Entry {
    Format,
    Cluster(ClusterIdentity),
    Serial(Serial),
    /// When the state was copied, if it is a backup that no manager has started on yet.
    Backup(Option<Timestamp>),
    Handover(Option<Handover>),
    /// Whether the last manager to run the cluster was Hadoop's.
    Foreign(bool),
    /// Whether the state has been written to Hadoop's store, from which the next start must take it.
    Exported(bool),
    /// A record that has been read from Hadoop's store.
    Imported(Write),
    Keys(&'static str, HeddleKeyRingProto),
    Delegation(DelegationRecord),
    ClientKey(AppId, Option<ClientKey>),
    Manager(Change),
    /// A revision by its number, which `None` removes.
    Revision(u64, Option<Arc<Revision>>),
    /// A manager's id, and the latest revision that its files have been given.
    Seen(String, u64),
    /// An editor's draft, which `None` removes.
    Draft(UserName, Option<Arc<Pending>>),
}

#[derive(Default)]
pub(crate) struct Stored {
    pub cluster: Option<ClusterIdentity>,
    pub serial: Option<Serial>,
    pub backup: Option<Timestamp>,
    pub handover: Option<Handover>,
    pub is_foreign: bool,
    pub records: Records,
    pub keys: BTreeMap<String, HeddleKeyRingProto>,
    pub delegation: DelegationRecords,
    pub client_keys: BTreeMap<AppId, ClientKey>,
    pub history: History,
    pub drafts: Vec<Pending>,
}

const REPAIR: &str = "put a backup in its place with `heddle restore`, or remove it to start with no \
                      applications and no labels";

/// Why a store cannot be used. Each message continues a sentence that names the store.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("has no format version, so it is damaged or not Heddle's; {REPAIR}")]
    NoFormat,
    #[error("has format {0:.20}, and this Heddle reads only up to {FORMAT}; use a later one")]
    UnknownFormat(String),
    #[error("has a damaged record {key:?}: {cause}; {REPAIR}")]
    DamagedRecord { key: String, cause: Box<dyn Error + Send + Sync> },
    #[error("lacks its record \"term\"; {REPAIR}")]
    NoTerm,
    #[error("has damaged keys: {0}")]
    DamagedKeys(Refusal),
}

impl Entry {
    pub fn encode(self, types: &ResourceTypes) -> Write {
        match self {
            Entry::Format => ("format".to_owned(), Some(FORMAT.into())),
            Entry::Cluster(cluster) => ("cluster".to_owned(), Some(json(&cluster))),
            Entry::Serial(serial) => ("serial".to_owned(), Some(json(&serial))),
            Entry::Backup(date) => ("backup".to_owned(), date.map(|date| json(&date.0))),
            Entry::Handover(handover) => (HANDOVER_KEY.to_owned(), handover.as_ref().map(json)),
            Entry::Foreign(is_so) => (FOREIGN_KEY.to_owned(), is_so.then(Vec::new)),
            Entry::Exported(is_so) => (EXPORTED_KEY.to_owned(), is_so.then(Vec::new)),
            Entry::Imported(write) => write,
            Entry::Manager(Change::NodeCount(count)) => {
                ("node-count".to_owned(), Some(json(&count)))
            }
            Entry::Manager(Change::Term(Term { epoch, cluster_timestamp })) => (
                "term".to_owned(),
                Some(HeddleTermProto { epoch, cluster_timestamp }.encode_to_vec()),
            ),
            Entry::Manager(Change::Clock(Clock { moment, date })) => {
                let clock = HeddleClockProto { moment: moment.0, date: date.0 };
                ("clock".to_owned(), Some(clock.encode_to_vec()))
            }
            Entry::Manager(Change::Usage(id, usage)) => {
                (format!("usage:{id}"), usage.map(|usage| usage.to_proto(types).encode_to_vec()))
            }
            Entry::Manager(Change::Node(id, node)) => {
                (format!("node:{id}"), node.map(|node| node.to_proto(types).encode_to_vec()))
            }
            Entry::Keys(name, ring) => (format!("keys:{name}"), Some(ring.encode_to_vec())),
            Entry::Delegation(record) => record.encode(),
            Entry::ClientKey(id, new) => {
                let bytes = new.map(|new| HeddleClientKeyProto::from(new).encode_to_vec());
                (format!("client-key:{id}"), bytes)
            }
            Entry::Revision(number, new) => {
                (format!("revision:{number}"), new.map(|new| new.to_bytes()))
            }
            Entry::Draft(user, draft) => {
                // A name may have characters that ZooKeeper's paths cannot.
                let name = BASE64_URL_SAFE_NO_PAD.encode(user.as_str());
                (format!("draft:{name}"), draft.map(|draft| json(&*draft)))
            }
            Entry::Seen(id, number) => {
                (format!("revision-seen:{id}"), Some(number.to_string().into()))
            }
            Entry::Manager(Change::Submission(id, new)) => {
                (format!("submission:{id}"), new.map(|new| encode_submission(&new, types)))
            }
            Entry::Manager(Change::App(id, app)) => {
                (format!("app:{id}"), app.map(|app| app.to_proto(types).encode_to_vec()))
            }
            Entry::Manager(Change::Labels(labels)) => {
                let node_labels = labels.iter().map(Into::into).collect();
                ("labels".to_owned(), Some(NodeLabelsProto { node_labels }.encode_to_vec()))
            }
            Entry::Manager(Change::Attributes(host, new)) => {
                let list =
                    new.map(|new| NodeAttributesProto { node_attributes: attribute_list(&new) });
                (format!("attributes:{host}"), list.map(|list| list.encode_to_vec()))
            }
            Entry::Manager(Change::NodeLabel(node, label)) => {
                (format!("label:{node}"), label.map(|label| label.as_str().into()))
            }
        }
    }
}

impl Stored {
    pub fn decode(contents: &Contents, types: &ResourceTypes) -> Result<Stored, Unreadable> {
        match contents.get("format") {
            Some(format) if READABLE_FORMATS.iter().any(|known| known.as_bytes() == format) => {}
            Some(format) => {
                return Err(Unreadable::UnknownFormat(
                    String::from_utf8_lossy(format).into_owned(),
                ));
            }
            None if contents.keys().all(|key| key == HANDOVER_KEY) => {}
            None => return Err(Unreadable::NoFormat),
        }
        let mut stored = Stored::default();
        for (key, bytes) in contents {
            let damaged = |cause| Unreadable::DamagedRecord { key: key.clone(), cause };
            stored.add(key, bytes, types).map_err(damaged)?;
        }
        if stored.records.last_term.is_none() && !stored.records.apps.is_empty() {
            return Err(Unreadable::NoTerm);
        }
        Ok(stored)
    }

    /// Whether nothing would be lost with it.
    pub fn is_blank(&self) -> bool {
        let Records { apps, labels, attributes, nodes, .. } = &self.records;
        apps.is_empty()
            && labels.iter().all(Vec::is_empty)
            && attributes.is_empty()
            && nodes.is_empty()
            && self.history.revisions.is_empty()
    }

    /// The applications that have not ended.
    pub fn live_apps(&self) -> impl Iterator<Item = &AppRecord> {
        self.records.apps.values().filter(|app| !app.has_ended())
    }

    fn add(
        &mut self,
        key: &str,
        bytes: &[u8],
        types: &ResourceTypes,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let records = &mut self.records;
        match key.split_once(':').unwrap_or((key, "")) {
            ("format" | EXPORTED_KEY, _) => {}
            (FOREIGN_KEY, _) => self.is_foreign = true,
            ("node-count", _) => records.apply(Change::NodeCount(serde_json::from_slice(bytes)?)),
            ("cluster", _) => self.cluster = Some(serde_json::from_slice(bytes)?),
            ("serial", _) => self.serial = Some(serde_json::from_slice(bytes)?),
            ("backup", _) => self.backup = Some(Timestamp(serde_json::from_slice(bytes)?)),
            (HANDOVER_KEY, _) => self.handover = Some(serde_json::from_slice(bytes)?),
            ("term", _) => {
                let HeddleTermProto { epoch, cluster_timestamp } = Message::decode(bytes)?;
                records.apply(Change::Term(Term { epoch, cluster_timestamp }));
            }
            ("clock", _) => {
                let HeddleClockProto { moment, date } = Message::decode(bytes)?;
                records
                    .apply(Change::Clock(Clock { moment: Moment(moment), date: Timestamp(date) }));
            }
            ("usage", id) => {
                let usage = UsageRecord::from_proto(HeddleUsageRecordProto::decode(bytes)?, types)?;
                records.apply(Change::Usage(id.parse()?, Some(usage)));
            }
            ("node", id) => {
                let node = NodeRecord::from_proto(HeddleNodeRecordProto::decode(bytes)?, types)?;
                records.apply(Change::Node(id.parse()?, Some(node)));
            }
            ("keys", name) => drop(self.keys.insert(name.to_owned(), Message::decode(bytes)?)),
            ("delegation", name) => self.delegation.add(name, bytes)?,
            ("client-key", id) => {
                self.client_keys
                    .insert(id.parse()?, HeddleClientKeyProto::decode(bytes)?.try_into()?);
            }
            ("submission", id) => {
                // A submission may ask for a resource type that has since been removed. The manager
                // says so.
                let submission = Submission::from_proto(
                    ApplicationSubmissionContextProto::decode(bytes)?,
                    types,
                );
                records.apply(Change::Submission(id.parse()?, submission.ok().map(Into::into)));
            }
            ("app", id) => {
                let (id, foreign) = (id.parse()?, HeddleForeignAppProto::decode(bytes)?);
                let app = match foreign.app {
                    Some(_) => HadoopApp::decode(&foreign)?.to_record(types)?,
                    None => AppRecord::from_proto(HeddleAppRecordProto::decode(bytes)?, types)?,
                };
                if app.info.id != id {
                    return Err(format!("it is that of {}", app.info.id).into());
                }
                records.apply(Change::App(id, Some(app)));
            }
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
            ("attributes", host) => {
                let list = NodeAttributesProto::decode(bytes)?.node_attributes;
                records.apply(Change::Attributes(host.into(), Some(attributes(&list)?)));
            }
            ("revision", number) => {
                self.history
                    .revisions
                    .insert(number.parse()?, Arc::new(serde_json::from_slice(bytes)?));
            }
            ("draft", _) => self.drafts.push(serde_json::from_slice(bytes)?),
            ("revision-seen", id) => {
                self.history.seen.insert(id.to_owned(), str::from_utf8(bytes)?.parse()?);
            }
            _ => return Err("its kind is unknown".into()),
        }
        Ok(())
    }
}
