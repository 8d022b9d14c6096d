//! The three ways in which clients may list node attributes.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::{AttributeKey, Attributes, Host};
use heddle_wire::proto::*;

type Hosts = BTreeMap<Host, Attributes>;

pub(super) fn keys(hosts: &Hosts) -> GetClusterNodeAttributesResponseProto {
    let keys = BTreeSet::from_iter(hosts.values().flat_map(Attributes::iter).map(|(key, _)| key));
    let info = |key: &AttributeKey| NodeAttributeInfoProto {
        attribute_key: key.into(),
        attribute_type: NodeAttributeTypeProto::String.into(),
    };
    GetClusterNodeAttributesResponseProto { node_attributes: keys.into_iter().map(info).collect() }
}

/// A request that names no key asks for all.
pub(super) fn by_key(
    hosts: &Hosts,
    request: &GetAttributesToNodesRequestProto,
) -> GetAttributesToNodesResponseProto {
    let named = request.node_attributes.iter();
    let wanted =
        BTreeSet::from_iter(named.map(|key| (key.attribute_prefix(), key.attribute_name.as_str())));
    let mut by_key = BTreeMap::<&AttributeKey, Vec<NodeToAttributeValueProto>>::new();
    for (host, attributes) in hosts {
        for (key, value) in attributes.iter() {
            if wanted.is_empty() || wanted.contains(&(key.prefix(), key.name())) {
                let entry = NodeToAttributeValueProto {
                    hostname: host.to_string(),
                    attribute_value: value.to_owned(),
                };
                by_key.entry(key).or_default().push(entry);
            }
        }
    }
    let entries = by_key.into_iter().map(|(key, node_value_map)| AttributeToNodesProto {
        node_attribute: key.into(),
        node_value_map,
    });
    GetAttributesToNodesResponseProto { attributes_to_nodes: entries.collect() }
}

/// A request that names no host asks for all.
pub(super) fn by_host(
    hosts: &Hosts,
    request: &GetNodesToAttributesRequestProto,
) -> GetNodesToAttributesResponseProto {
    let wanted = BTreeSet::from_iter(request.hostnames.iter().map(String::as_str));
    let entries =
        hosts.iter().filter(|(host, _)| wanted.is_empty() || wanted.contains(host.as_str()));
    GetNodesToAttributesResponseProto { nodes_to_attributes: entries.map(Into::into).collect() }
}
