//! Node labels, as Hadoop's files have them.

use std::collections::BTreeMap;

use heddle_config::{Folder, HadoopStores};
use heddle_model::{Change, Label, LabelInfo, NodeId, Records, Setting};
use heddle_wire::Message;
use heddle_wire::proto::*;

use super::mirror::{Fault, Mirrored};
use crate::services::assignment;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LabelSet {
    pub labels: Vec<LabelInfo>,
    /// Port 0 stands for every node of the host.
    pub nodes: BTreeMap<NodeId, Label>,
}

impl LabelSet {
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

    pub fn of(records: &Records) -> LabelSet {
        LabelSet {
            labels: records.labels.clone().unwrap_or_default(),
            nodes: records.node_labels.clone(),
        }
    }
}

impl Mirrored for LabelSet {
    const FILE: &str = "nodelabel";
    const WHAT: &str = "node labels";

    fn folder(settings: &HadoopStores) -> Option<&Setting<Folder>> {
        settings.labels.as_ref()
    }

    fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    fn is_changed_by(change: &Change) -> bool {
        matches!(change, Change::Labels(_) | Change::NodeLabel(..))
    }

    fn apply(&mut self, change: &Change) {
        match change {
            Change::Labels(labels) => self.labels.clone_from(labels),
            Change::NodeLabel(node, Some(label)) => {
                drop(self.nodes.insert(node.clone(), label.clone()))
            }
            Change::NodeLabel(node, None) => drop(self.nodes.remove(node)),
            _ => {}
        }
    }

    fn play(&mut self, kind: u32, change: &[u8]) -> Result<(), Fault> {
        match kind {
            0 => self.add(Message::decode(change)?),
            1 => self.assign(Message::decode(change)?),
            _ => {
                let gone = RemoveFromClusterNodeLabelsRequestProto::decode(change)?.node_labels;
                let stays = |label: &Label| gone.iter().all(|name| name != label.as_str());
                self.labels.retain(|known| stays(&known.label));
                self.nodes.retain(|_, label| stays(label));
                Ok(())
            }
        }
    }

    fn from_mirror(mut mirror: &[u8]) -> Result<LabelSet, Fault> {
        let mut set = LabelSet::default();
        set.add(Message::decode_length_delimited(&mut mirror)?)?;
        if !mirror.is_empty() {
            set.assign(Message::decode_length_delimited(&mut mirror)?)?;
        }
        Ok(set)
    }

    fn to_mirror(&self) -> Vec<u8> {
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
        assert_eq!(LabelSet::decode(&set.to_mirror(), &[]).unwrap(), set);

        let on_host = b"\0\0\0\x01\x12\x0a\x10\x0a\x09\x0a\x05nodeb\x10\0\x12\x03gpu";
        let log = [&on_host[..], b"\0\0\0\x02\x05\x0a\x03ssd", b"\0\0\0\x02\x05\x0a\x03g"].concat();
        let played = LabelSet::decode(&set.to_mirror(), &log).unwrap();
        assert_eq!(
            (nodes(&played), played.labels.len()),
            (vec!["a:0=gpu".to_owned(), "nodeb:0=gpu".to_owned()], 1)
        );
        assert!(LabelSet::decode(b"\x05\xff", &[]).is_err());
    }
}
