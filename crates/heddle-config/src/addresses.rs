//! Where the manager listens.

use std::fmt;
use std::net::Ipv6Addr;

use heddle_model::{Scheme, Setting};

use crate::reader::Reader;
use crate::{java, tls};

/// A host as it was written, not resolved, and a port. Port 0 asks for any free one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// An IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Addresses {
    pub client: Setting<Address>,
    pub scheduler: Setting<Address>,
    pub resource_tracker: Setting<Address>,
    pub admin: Setting<Address>,
    pub web: Setting<Address>,
    /// What to listen on in place of each address's host.
    pub bind_host: Option<Setting<String>>,
}

impl Addresses {
    /// The web's address with the host that it listens on, for which its `_HOST` stands in Hadoop.
    pub fn web_listener(&self) -> Address {
        let host = self.bind_host.as_ref().map_or(&self.web.value.host, |set| &set.value);
        Address { host: host.clone(), port: self.web.value.port }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

pub(crate) fn read(reader: &Reader) -> Addresses {
    each(reader, "", |key, port| Setting::unset(key, Address { host: "0.0.0.0".to_owned(), port }))
}

/// Reads the addresses of one of several managers.
pub(crate) fn of_manager(reader: &Reader, id: &str) -> Addresses {
    each(reader, &format!(".{id}"), |key, port| {
        let host_key = format!("yarn.resourcemanager.hostname.{id}");
        if !reader.is_rejected(key) && !reader.is_rejected(&host_key) {
            let origin = reader.origin("yarn.resourcemanager.ha.rm-ids");
            reader.reject(
                &origin,
                format!("lists {id}, which lacks an address"),
                format!("set {host_key}"),
            );
        }
        Setting::unset(key, Address { host: String::new(), port })
    })
}

fn each(reader: &Reader, suffix: &str, unset: impl Fn(&str, u16) -> Setting<Address>) -> Addresses {
    let service = |name: &str, port: u16| {
        let key = format!("yarn.resourcemanager.{name}{suffix}");
        address(reader, &key, &format!("yarn.resourcemanager.hostname{suffix}"), port)
            .unwrap_or_else(|| unset(&key, port))
    };
    Addresses {
        client: service("address", 8032),
        scheduler: service("scheduler.address", 8030),
        resource_tracker: service("resource-tracker.address", 8031),
        admin: service("admin.address", 8033),
        web: match tls::scheme(reader) {
            Scheme::Http => service("webapp.address", 8088),
            Scheme::Https => service("webapp.https.address", 8090),
        },
        bind_host: host(reader, "yarn.resourcemanager.bind-host"),
    }
}

/// `key`, or else the usual port on the host of `host_key`.
pub(crate) fn address(
    reader: &Reader,
    key: &str,
    host_key: &str,
    port: u16,
) -> Option<Setting<Address>> {
    if !reader.is_set(key) {
        return Some(host(reader, host_key)?.map(|host| Address { host, port }));
    }
    let expected = "HOST:PORT, with only letters, digits, dots and hyphens in HOST";
    reader.parsed(key, expected, |text| parse_address(java::trim(text), port))
}

pub(crate) fn host(reader: &Reader, key: &str) -> Option<Setting<String>> {
    reader.trimmed(key)?;
    let expected =
        "an IP address or a host name of letters, digits, dots and hyphens, with no port";
    reader.parsed(key, expected, |text| parse_host(java::trim(text)))
}

fn parse_address(text: &str, usual_port: u16) -> Option<Address> {
    let authority = match text.split_once("://") {
        Some((_, rest)) => rest.split('/').next()?,
        None => text,
    };
    let (host, port) = match authority.rsplit_once(':') {
        Some(parts) if !authority.ends_with(']') => parts,
        _ => (authority, ""),
    };
    let port = if port.is_empty() { usual_port } else { port.parse().ok()? };
    Some(Address { host: parse_host(host)?, port })
}

fn parse_host(text: &str) -> Option<String> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let is_name = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-');
    (is_name || bare.parse::<Ipv6Addr>().is_ok()).then(|| bare.to_owned())
}
