//! `hadoop-policy.xml`: who may use each protocol, and from where.

use heddle_model::{Acl, Setting};

use crate::reader::Reader;
use crate::{groups, java, lint};

pub(crate) const SWITCH: &str = "hadoop.security.authorization";
const DEFAULTS: &str = "security.service.authorization.default";

#[derive(Clone, Debug, PartialEq)]
pub struct ServiceAcls {
    pub clients: ServiceAcl,
    pub masters: ServiceAcl,
    pub nodes: ServiceAcl,
    pub admin: ServiceAcl,
    pub failover: ServiceAcl,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ServiceAcl {
    pub allowed: Setting<Acl>,
    pub blocked: Setting<Acl>,
    /// Host names, IP addresses and CIDR ranges, or `*`.
    pub hosts: Setting<Vec<String>>,
    pub blocked_hosts: Setting<Vec<String>>,
}

impl ServiceAcl {
    /// Whether it takes a user's groups to tell if they may use the protocol.
    pub fn names_groups(&self) -> bool {
        groups::names_groups(&self.allowed.value) || groups::names_groups(&self.blocked.value)
    }
}

impl ServiceAcls {
    pub fn names_groups(&self) -> bool {
        let ServiceAcls { clients, masters, nodes, admin, failover } = self;
        [clients, masters, nodes, admin, failover].into_iter().any(ServiceAcl::names_groups)
    }
}

pub(crate) fn read(site: &Reader) -> Option<ServiceAcls> {
    if !site.security_flag(SWITCH) {
        return None;
    }
    let loaded = site.properties.with_policy_file().and_then(|properties| {
        let reader = Reader::new(&properties, site.env);
        warn_of_lost_acls(&reader);
        let acls = ServiceAcls {
            clients: service(&reader, "applicationclient"),
            masters: service(&reader, "applicationmaster"),
            nodes: service(&reader, "resourcetracker"),
            admin: service(&reader, "resourcemanager-administration"),
            failover: service(&reader, "ha.service"),
        };
        reader.finish(acls)
    });
    loaded.diagnostics.iter().cloned().for_each(|diagnostic| site.report(diagnostic));
    loaded.into_result().ok().map(|(acls, _)| acls)
}

/// An ACL that is not found admits everyone.
fn warn_of_lost_acls(reader: &Reader) {
    let keys = Vec::from_iter(reader.properties.iter().map(|(key, _)| key).filter(|key| {
        let key = key.to_lowercase();
        key.starts_with(DEFAULTS) || key.starts_with("security.") && key.contains(".protocol.")
    }));
    if keys.is_empty() {
        let problem = "is on, but no service ACL is set, so every user may use every port";
        reader.warn(&reader.origin(SWITCH), problem, "put hadoop-policy.xml in this directory");
    }
    for key in keys.into_iter().filter(|key| *key != key.to_lowercase()) {
        let help = format!("write {}", key.to_lowercase());
        reader.warn(&reader.origin(key), "has no effect, as it has capital letters", help);
    }
}

fn service(reader: &Reader, name: &str) -> ServiceAcl {
    let text = |suffix: &str, default: &str| {
        let key = format!("security.{name}.protocol.{suffix}");
        let set = reader.text(&key).or_else(|| reader.text(&format!("{DEFAULTS}.{suffix}")));
        set.unwrap_or_else(|| Setting::unset(&key, default.to_owned()))
    };
    let hosts = |text: Setting<String>| {
        let hosts: Vec<String> = java::list(&text.value).into_iter().map(str::to_owned).collect();
        // A range that matched nothing would leave open what was meant to be blocked.
        if hosts.iter().any(|host| host.contains('/') && host.parse::<ipnet::IpNet>().is_err()) {
            reader.reject_text(&text, "host names, addresses, and ranges such as 10.1.0.0/16");
        }
        text.map(|_| hosts)
    };
    ServiceAcl {
        allowed: lint::acl_text::parse(reader, text("acl", "*")),
        blocked: lint::acl_text::parse(reader, text("acl.blocked", "")),
        hosts: hosts(text("hosts", "*")),
        blocked_hosts: hosts(text("hosts.blocked", "")),
    }
}
