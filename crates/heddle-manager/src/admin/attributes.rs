//! Administrators giving attributes to hosts.

use std::collections::BTreeMap;

use heddle_model::{AttributeEdit, AttributeKey, Attributes, Caller, Host, Refusal};

use super::refuse;
use crate::nodes::LONGEST_HOST;
use crate::{Manager, NodeRefusal};

impl Manager {
    /// Edits the attributes of all these hosts, or of none. With `known_only`, each must have or have had a node.
    pub fn edit_attributes(
        &mut self,
        edit: AttributeEdit,
        hosts: &[(Host, Attributes)],
        known_only: bool,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.check_admin(caller, "change node attributes")?;
        let known = known_only.then(|| self.nodes.known_hosts());
        let mut new = BTreeMap::<&Host, Attributes>::new();
        for (host, named) in hosts {
            if host.as_str().len() > LONGEST_HOST {
                return refuse(NodeRefusal::HostTooLong.to_string());
            }
            if known.as_ref().is_some_and(|known| !known.contains(host)) {
                return refuse(format!("there is no node on host {host}"));
            }
            named.check_source(AttributeKey::CENTRALIZED)?;
            let old =
                new.get(host).or(self.nodes.attributes.given(host)).cloned().unwrap_or_default();
            let absent = named.iter().find(|(key, _)| old.get(key).is_none());
            if let Some((key, _)) = absent.filter(|_| edit == AttributeEdit::Remove) {
                return refuse(format!("host {host} has no attribute {key} to remove"));
            }
            let edited = old.edited(edit, named);
            edited.check_source(AttributeKey::CENTRALIZED)?;
            new.insert(host, edited);
        }
        for (host, attributes) in new {
            self.nodes.attributes.give(host, attributes, &mut self.cx);
        }
        Ok(())
    }
}
