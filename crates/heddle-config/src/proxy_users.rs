//! Which services may act for which users, and from where.

use std::collections::BTreeMap;

use heddle_model::{Acl, Setting, UserName};

use crate::java;
use crate::reader::Reader;

/// A key under the second replaces the same key under the first.
const PREFIXES: [&str; 2] = ["hadoop.proxyuser.", "yarn.resourcemanager.proxyuser."];

/// What each service may do, by the service's own user.
pub type ProxyUsers = BTreeMap<UserName, ProxyGrant>;

#[derive(Clone, Debug, PartialEq)]
pub struct ProxyGrant {
    pub users: Setting<Vec<String>>,
    pub groups: Setting<Vec<String>>,
    /// Host names, IP addresses and CIDR ranges, or `*`.
    pub hosts: Setting<Vec<String>>,
}

impl ProxyGrant {
    /// Whether it takes a user's groups to tell if the service may act for them.
    pub fn names_groups(&self) -> bool {
        crate::groups::names_groups(&self.acl())
    }

    /// The users and groups that the service may act for.
    pub fn acl(&self) -> Acl {
        Acl::parse(&format!("{} {}", self.users.value.join(","), self.groups.value.join(",")))
    }
}

pub(crate) fn read(reader: &Reader) -> ProxyUsers {
    let keys = PREFIXES.iter().flat_map(|prefix| reader.properties.below(prefix));
    let grant = |service: &str| {
        let list = |name: &str| {
            let [usual, own] = PREFIXES.map(|prefix| format!("{prefix}{service}.{name}"));
            let items =
                |text: String| java::fields(&text, &[',']).into_iter().map(str::to_owned).collect();
            let text = reader.text(&own).or_else(|| reader.text(&usual));
            text.map_or_else(|| Setting::unset(&usual, Vec::new()), |text| text.map(items))
        };
        (
            service.into(),
            ProxyGrant { users: list("users"), groups: list("groups"), hosts: list("hosts") },
        )
    };
    keys.filter_map(|key| key.rsplit_once('.')).map(|(service, _)| grant(service)).collect()
}
