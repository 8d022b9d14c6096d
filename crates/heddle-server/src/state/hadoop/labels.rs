//! Node labels in Hadoop's files: a mirror of them all, and a log of the changes since.

use std::collections::BTreeMap;
use std::error::Error;

use heddle_model::{Change, Label, LabelInfo, NodeId};
use heddle_wire::Message;
use heddle_wire::proto::*;

use super::{Outbox, Stores};
use crate::services::assignment;
use crate::state::StateError;

const MIRROR: &str = "nodelabel.mirror";
/// Hadoop's manager has only this for a moment, as it replaces the mirror.
const OLD_MIRROR: &str = "nodelabel.mirror.old";
const LOG: &str = "nodelabel.editlog";

type Fault = Box<dyn Error + Send + Sync>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LabelSet {
    pub labels: Vec<LabelInfo>,
    /// Port 0 stands for every node of the host.
    pub nodes: BTreeMap<NodeId, Label>,
}

impl LabelSet {
    pub fn is_changed_by(change: &Change) -> bool {
        matches!(change, Change::Labels(_) | Change::NodeLabel(..))
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Labels(labels) => self.labels = labels,
            Change::NodeLabel(node, Some(label)) => drop(self.nodes.insert(node, label)),
            Change::NodeLabel(node, None) => drop(self.nodes.remove(&node)),
            _ => {}
        }
    }

    fn add(&mut self, request: AddToClusterNodeLabelsRequestProto) -> Result<(), Fault> {
        let by_name = request
            .deprecated_node_labels
            .iter()
            .map(|name| LabelInfo { label: name.as_str().into(), exclusive: true });
        let whole = request
            .node_labels
            .iter()
            .cloned()
            .map(LabelInfo::try_from)
            .collect::<Result<Vec<_>, _>>()?;
        for new in whole.into_iter().chain(by_name) {
            if self.labels.iter().all(|known| known.label != new.label) {
                self.labels.push(new);
            }
        }
        Ok(())
    }

    fn assign(&mut self, request: ReplaceLabelsOnNodeRequestProto) -> Result<(), Fault> {
        let entries = request.node_to_labels.into_iter().map(assignment);
        // A host comes before its nodes, whose labels it replaces.
        for (node, label) in entries.collect::<Result<BTreeMap<_, _>, _>>()? {
            let (host, last) =
                (NodeId { port: 0, ..node.clone() }, NodeId { port: u16::MAX, ..node.clone() });
            self.nodes
                .extract_if(
                    node.clone()..=if node == host { last } else { node.clone() },
                    |_, _| true,
                )
                .for_each(drop);
            if self.nodes.get(&host).cloned().unwrap_or_default() != label {
                self.nodes.insert(node, label);
            }
        }
        Ok(())
    }

    fn decode(mut mirror: &[u8], mut log: &[u8]) -> Result<LabelSet, Fault> {
        let mut set = LabelSet::default();
        if !mirror.is_empty() {
            set.add(Message::decode_length_delimited(&mut mirror)?)?;
        }
        if !mirror.is_empty() {
            set.assign(Message::decode_length_delimited(&mut mirror)?)?;
        }
        while let Some((kind, mut rest)) = log.split_first_chunk() {
            // A crash may have cut the last change short.
            let length = heddle_wire::decode_length_delimiter(&mut rest).ok();
            let Some((change, rest)) = length.and_then(|length| rest.split_at_checked(length))
            else {
                break;
            };
            log = rest;
            match u32::from_be_bytes(*kind) {
                0 => set.add(Message::decode(change)?)?,
                1 => set.assign(Message::decode(change)?)?,
                2 => {
                    let gone = RemoveFromClusterNodeLabelsRequestProto::decode(change)?.node_labels;
                    let stays = |label: &Label| gone.iter().all(|name| name != label.as_str());
                    set.labels.retain(|known| stays(&known.label));
                    set.nodes.retain(|_, label| stays(label));
                }
                other => {
                    return Err(format!("its log has a change of the unknown kind {other}").into());
                }
            }
        }
        Ok(set)
    }

    fn encode(&self) -> Vec<u8> {
        let node_labels = self.labels.iter().map(Into::into).collect();
        let entry = |(node, label): (&NodeId, &Label)| NodeIdToLabelsProto {
            node_id: Some(node.into()),
            node_labels: (!label.is_default()).then(|| label.to_string()).into_iter().collect(),
        };
        let node_to_labels = self.nodes.iter().map(entry).collect();
        [
            AddToClusterNodeLabelsRequestProto { node_labels, ..Default::default() }
                .encode_length_delimited_to_vec(),
            ReplaceLabelsOnNodeRequestProto { node_to_labels, fail_on_unknown_nodes: None }
                .encode_length_delimited_to_vec(),
        ]
        .concat()
    }
}

impl Stores {
    /// Returns `None` if Hadoop's manager has no files of labels.
    pub async fn read_labels(&self) -> Result<Option<LabelSet>, StateError> {
        let Some(folder) = &self.settings.labels else { return Ok(None) };
        let files = self.open(&folder.value, false).await?;
        let (mut mirror, log) = tokio::try_join!(files.read(MIRROR), files.read(LOG))?;
        if mirror.is_none() {
            mirror = files.read(OLD_MIRROR).await?;
        }
        if mirror.is_none() && log.is_none() {
            return Ok(None);
        }
        let set = LabelSet::decode(&mirror.unwrap_or_default(), &log.unwrap_or_default());
        let failed = |why| {
            StateError(format!(
                "the node labels in {} ({}) cannot be read: {why}",
                folder.value, folder.origin
            ))
        };
        set.map(Some).map_err(failed)
    }

    async fn write_labels(self, set: LabelSet) -> Result<(), StateError> {
        let Some(folder) = &self.settings.labels else { return Ok(()) };
        let stored = self.read_labels().await.ok();
        // A default folder that no manager of Hadoop's has used is not made.
        let is_unused =
            stored == Some(None) && (folder.origin.place.is_none() || set.labels.is_empty());
        if is_unused || stored.flatten().as_ref() == Some(&set) {
            return Ok(());
        }
        let files = self.open(&folder.value, false).await?;
        files.write(MIRROR, set.encode()).await?;
        files.write(LOG, Vec::new()).await
    }

    /// Keeps Hadoop's files of labels up to date, if it has a folder for them.
    pub fn share_labels(&self, first: LabelSet) -> Option<Outbox<LabelSet>> {
        let stores = self.settings.labels.as_ref().map(|_| self.clone())?;
        Some(Outbox::start("node labels", first, move |set| stores.clone().write_labels(set)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(set: &LabelSet) -> Vec<String> {
        set.nodes.iter().map(|(node, label)| format!("{node}={label}")).collect()
    }

    #[test]
    fn the_log_is_played_over_the_mirror_up_to_a_change_that_was_cut_short() {
        let labels = ["gpu", "ssd"]
            .map(|name| LabelInfo { label: name.into(), exclusive: name == "gpu" })
            .into();
        let entries = [("a:0", "gpu"), ("a:1", "ssd"), ("nodeb:2", "ssd"), ("c:0", "ssd")];
        let set = LabelSet {
            labels,
            nodes: entries.map(|(node, label)| (node.parse().unwrap(), label.into())).into(),
        };
        assert_eq!(LabelSet::decode(&set.encode(), &[]).unwrap(), set);

        let on_host = b"\0\0\0\x01\x12\x0a\x10\x0a\x09\x0a\x05nodeb\x10\0\x12\x03gpu";
        let log = [&on_host[..], b"\0\0\0\x02\x05\x0a\x03ssd", b"\0\0\0\x02\x05\x0a\x03g"].concat();
        let played = LabelSet::decode(&set.encode(), &log).unwrap();
        assert_eq!(
            (nodes(&played), played.labels.len()),
            (vec!["a:0=gpu".to_owned(), "nodeb:0=gpu".to_owned()], 1)
        );
        assert!(LabelSet::decode(b"\x05\xff", &[]).is_err());
    }
}
