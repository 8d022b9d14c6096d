//! The node attributes that administrators have set, as Hadoop's files have them.

use std::collections::BTreeMap;

use heddle_config::{Folder, HadoopStores};
use heddle_model::{Attributes, Change, Host, Setting};
use heddle_wire::Message;
use heddle_wire::proto::NodesToAttributesMappingRequestProto;

use super::mirror::{Fault, Mirrored};

/// A host that has none has no entry.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct AttributeSet(pub BTreeMap<Host, Attributes>);

impl AttributeSet {
    fn edit(&mut self, request: &NodesToAttributesMappingRequestProto) -> Result<(), Fault> {
        for (host, named) in request.hosts()? {
            let new = self.0.remove(&host).unwrap_or_default().edited(request.edit(), &named);
            self.0.extend((!new.is_empty()).then_some((host, new)));
        }
        Ok(())
    }

    /// The changes that make these of `old`.
    pub fn changes_from(&self, old: &BTreeMap<Host, Attributes>) -> Vec<Change> {
        let gone = old.keys().filter(|host| !self.0.contains_key(*host));
        let changed = self.0.keys().filter(|host| old.get(*host) != self.0.get(*host));
        gone.chain(changed)
            .map(|host| Change::Attributes(host.clone(), self.0.get(host).cloned()))
            .collect()
    }
}

impl Mirrored for AttributeSet {
    const FILE: &str = "nodeattribute";
    const WHAT: &str = "node attributes";

    fn folder(settings: &HadoopStores) -> Option<&Setting<Folder>> {
        settings.attributes.as_ref()
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn from_mirror(mirror: &[u8]) -> Result<AttributeSet, Fault> {
        let mut set = AttributeSet::default();
        set.edit(&Message::decode_length_delimited(mirror)?).map(|()| set)
    }

    fn to_mirror(&self) -> Vec<u8> {
        NodesToAttributesMappingRequestProto::replacing(&self.0).encode_length_delimited_to_vec()
    }

    /// Each change says by itself what kind it is.
    fn play(&mut self, _: u32, change: &[u8]) -> Result<(), Fault> {
        self.edit(&Message::decode(change)?)
    }

    fn is_changed_by(change: &Change) -> bool {
        matches!(change, Change::Attributes(..))
    }

    fn apply(&mut self, change: &Change) {
        match change {
            Change::Attributes(host, Some(new)) => drop(self.0.insert(host.clone(), new.clone())),
            Change::Attributes(host, None) => drop(self.0.remove(host)),
            _ => {}
        }
    }
}
