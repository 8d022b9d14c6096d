//! Kerberos, and the protection of RPC.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use heddle_model::{Protection, Setting, UserName};

use crate::reader::Reader;
use crate::{AuthToLocal, ServiceAcls, addresses, failover, java, service_acls};

const AUTHENTICATION: &str = "hadoop.security.authentication";
const PROTECTION: &str = "hadoop.rpc.protection";
const PRINCIPAL: &str = "yarn.resourcemanager.principal";
const KEYTAB: &str = "yarn.resourcemanager.keytab";
const NODE_PRINCIPAL: &str = "yarn.nodemanager.principal";
const HOST_PATTERN: &str = "_HOST";

#[derive(Clone, Debug, PartialEq)]
pub struct SecuritySettings {
    pub kerberos: Option<KerberosSettings>,
    /// The levels that are offered, and those that are asked of other servers, the best liked first.
    pub protection: Vec<Protection>,
    /// These are there if `hadoop.security.authorization` is on.
    pub service_acls: Option<ServiceAcls>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KerberosSettings {
    pub principal: Setting<PrincipalName>,
    pub keytab: Setting<PathBuf>,
    pub node_principal: Option<Setting<PrincipalName>>,
}

/// What a client of the manager needs to log in.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientSecurity {
    pub is_kerberos: bool,
    /// The manager's principal.
    pub principal: Option<PrincipalName>,
    /// A glob for the manager's principal, which counts in its place.
    pub principal_pattern: Option<String>,
    /// Whether a client with a ticket may talk to a manager that has no Kerberos.
    pub allows_simple: bool,
    pub protection: Vec<Protection>,
}

/// A principal as a setting has it, perhaps with `_HOST`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PrincipalName(String);

impl PrincipalName {
    pub fn new(text: impl Into<String>) -> PrincipalName {
        PrincipalName(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `_HOST` counts only as the whole host of a principal that has a realm.
    pub fn has_host_pattern(&self) -> bool {
        matches!(self.0.split(['/', '@']).collect::<Vec<_>>()[..], [_, HOST_PATTERN, _])
    }

    /// The principal, with `host` in lower case for `_HOST`.
    pub fn for_host(&self, host: &str) -> String {
        match self.0.split(['/', '@']).collect::<Vec<_>>()[..] {
            [service, HOST_PATTERN, realm] => format!("{service}/{}@{realm}", host.to_lowercase()),
            _ => self.0.clone(),
        }
    }
}

impl fmt::Display for PrincipalName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl SecuritySettings {
    pub fn is_kerberos(&self) -> bool {
        self.kerberos.is_some()
    }
}

pub(crate) fn is_kerberos(reader: &Reader) -> bool {
    let parse = |text: &str| match java::trim(text).to_ascii_lowercase().as_str() {
        "kerberos" => Some(true),
        "simple" | "" => Some(false),
        _ => None,
    };
    reader.parsed(AUTHENTICATION, "simple or kerberos", parse).is_some_and(|set| set.value)
}

pub(crate) fn principal(reader: &Reader, key: &str) -> Option<Setting<PrincipalName>> {
    Some(reader.trimmed(key)?.map(PrincipalName))
}

pub(crate) fn read(reader: &Reader) -> SecuritySettings {
    let settings = SecuritySettings {
        kerberos: is_kerberos(reader).then(|| kerberos(reader)).flatten(),
        protection: protection(reader),
        service_acls: service_acls::read(reader),
    };
    if let Some(kerberos) = &settings.kerberos
        && (!reader.security_flag(service_acls::SWITCH) || kerberos.node_principal.is_none())
    {
        let help = format!("set {} to true, and set {NODE_PRINCIPAL}", service_acls::SWITCH);
        let problem = "is kerberos, but anyone with a ticket may register as a node";
        reader.warn(&reader.origin(AUTHENTICATION), problem, help);
    }
    settings
}

pub(crate) fn read_for_client(reader: &Reader) -> ClientSecurity {
    ClientSecurity {
        is_kerberos: is_kerberos(reader),
        principal: principal(reader, PRINCIPAL).map(|set| set.value),
        principal_pattern: reader.trimmed(&format!("{PRINCIPAL}.pattern")).map(|set| set.value),
        allows_simple: reader.flag("ipc.client.fallback-to-simple-auth-allowed", false),
        protection: protection(reader),
    }
}

fn kerberos(reader: &Reader) -> Option<KerberosSettings> {
    let Some(own) = principal(reader, PRINCIPAL) else {
        let problem = format!("is kerberos, but {PRINCIPAL} is not set");
        reader.reject(&reader.origin(AUTHENTICATION), problem, "set it, as to rm/_HOST@REALM");
        return None;
    };
    if !own.value.0.contains('/') {
        let problem = "has no host, so no client could log in to it";
        reader.reject(&own.origin, problem, "write it as in rm/_HOST@REALM");
    }
    let keytab = reader.trimmed(KEYTAB).map(|path| path.map(|path| reader.properties.path(&path)));
    Some(KerberosSettings {
        principal: own,
        keytab: keytab.unwrap_or_else(|| Setting::unset(KEYTAB, "/etc/krb5.keytab".into())),
        node_principal: principal(reader, NODE_PRINCIPAL),
    })
}

fn protection(reader: &Reader) -> Vec<Protection> {
    let level = |name: &str| {
        Protection::ALL.into_iter().find(|level| level.as_str().eq_ignore_ascii_case(name))
    };
    let parse = |text: &str| {
        let levels: Option<Vec<_>> = java::list(text).into_iter().map(level).collect();
        levels.filter(|levels| !levels.is_empty())
    };
    let expected = "one or more of authentication, integrity and privacy, with commas between";
    let levels =
        reader.trimmed(PROTECTION).and_then(|_| reader.parsed(PROTECTION, expected, parse));
    levels.map_or(vec![Protection::Authentication], |levels| levels.value)
}

/// The user in whose name the server acts, and who is always an administrator. With Kerberos it is
/// the short name of the server's principal, since the name of its account proves nothing there.
pub(crate) fn server_user(reader: &Reader, names: &AuthToLocal) -> UserName {
    let Some(own) = principal(reader, PRINCIPAL).filter(|_| is_kerberos(reader)) else {
        return reader.env.user.as_str().into();
    };
    let own_id = reader.trimmed("yarn.resourcemanager.ha.id").map(|id| id.value);
    let managers = failover::managers(reader).into_iter();
    let managers = managers.filter(|(id, _)| own_id.as_ref().is_none_or(|own_id| own_id == id));
    let all = managers.map(|(_, addresses)| addresses).chain([addresses::read(reader)]);
    let mut principals = all.map(|addresses| {
        let host = addresses.client.value.host;
        if host.parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified()) {
            own.value.for_host(&nix::unistd::gethostname().unwrap_or_default().to_string_lossy())
        } else {
            own.value.for_host(&host)
        }
    });
    let short = principals.find_map(|principal| names.short_name(&principal.into()).ok());
    // The login reports a principal that no rule maps.
    short.unwrap_or_else(|| own.value.as_str().into())
}
