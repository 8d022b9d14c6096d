//! Node attributes.

use heddle_model::{AttributeEdit, AttributeKey, Attributes, Host, Refusal};

use super::present;
use crate::proto::*;

impl From<&AttributeKey> for NodeAttributeKeyProto {
    fn from(key: &AttributeKey) -> Self {
        Self {
            attribute_prefix: Some(key.prefix().to_owned()),
            attribute_name: key.name().to_owned(),
        }
    }
}

impl TryFrom<&NodeAttributeKeyProto> for AttributeKey {
    type Error = Refusal;

    fn try_from(key: &NodeAttributeKeyProto) -> Result<AttributeKey, Refusal> {
        AttributeKey::new(key.attribute_prefix(), &key.attribute_name)
    }
}

pub fn attribute_list(attributes: &Attributes) -> Vec<NodeAttributeProto> {
    let entry = |(key, value): (&AttributeKey, &str)| NodeAttributeProto {
        attribute_key: key.into(),
        attribute_type: Some(NodeAttributeTypeProto::String.into()),
        attribute_value: Some(value.to_owned()),
    };
    attributes.iter().map(entry).collect()
}

pub fn attributes(list: &[NodeAttributeProto]) -> Result<Attributes, Refusal> {
    let entries =
        list.iter().map(|entry| Ok(((&entry.attribute_key).try_into()?, entry.attribute_value())));
    Attributes::new(entries.collect::<Result<Vec<_>, Refusal>>()?)
}

impl From<(&Host, &Attributes)> for NodeToAttributesProto {
    fn from((host, attributes): (&Host, &Attributes)) -> Self {
        Self { node: Some(host.to_string()), node_attributes: attribute_list(attributes) }
    }
}

impl NodesToAttributesMappingRequestProto {
    /// The request that gives each host just these attributes.
    pub fn replacing<'a>(hosts: impl IntoIterator<Item = (&'a Host, &'a Attributes)>) -> Self {
        Self {
            operation: Some(AttributeMappingOperationTypeProto::Replace.into()),
            node_to_attributes: hosts.into_iter().map(Into::into).collect(),
            fail_on_unknown_nodes: Some(false),
        }
    }

    pub fn edit(&self) -> AttributeEdit {
        match self.operation() {
            AttributeMappingOperationTypeProto::Replace => AttributeEdit::Replace,
            AttributeMappingOperationTypeProto::Add => AttributeEdit::Add,
            AttributeMappingOperationTypeProto::Remove => AttributeEdit::Remove,
        }
    }

    pub fn hosts(&self) -> Result<Vec<(Host, Attributes)>, Refusal> {
        let entry = |entry: &NodeToAttributesProto| {
            let host = present(
                Some(entry.node().trim()).filter(|host| !host.is_empty()),
                "a host's name",
            )?;
            Ok((host.into(), attributes(&entry.node_attributes)?))
        };
        self.node_to_attributes.iter().map(entry).collect()
    }
}
