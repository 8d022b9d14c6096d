//! The keys under `hadoop.security.group.mapping.ldap`.

mod filter;
mod name;
mod secrets;

use std::time::Duration;

use heddle_model::{Origin, Setting};
use percent_encoding::percent_decode_str;

pub use filter::{LdapFilter, NoSuchValue};
pub use name::leading_value;
pub use secrets::{BindUser, LdapPassword, LdapStore};

use crate::diagnostic::quote;
use crate::group_mapping::MAPPING;
use crate::java;
use crate::reader::Reader;

/// It holds no line numbers, so that settings compare equal after an edit elsewhere in the file.
#[derive(Clone, Debug, PartialEq)]
pub struct LdapSettings {
    /// The key of the class that asks this directory.
    pub key: String,
    pub servers: Vec<LdapServer>,
    /// The next is tried if one is refused. With none, the searches are anonymous.
    pub bind_users: Vec<BindUser>,
    /// Without one, the system's certificate authorities are trusted.
    pub truststore: Option<LdapStore>,
    pub keystore: Option<LdapStore>,
    pub user_base: String,
    pub group_base: String,
    pub user_filter: LdapFilter,
    pub group_filter: LdapFilter,
    /// The attribute of a user that lists their groups, which saves the second search.
    pub member_of: Option<String>,
    pub membership: Membership,
    pub member_attribute: String,
    pub name_attribute: String,
    /// How many levels of groups that contain groups are followed.
    pub levels: u32,
    /// `RuleBasedLdapGroupsMapping`'s change to the names of groups.
    pub case: Option<LetterCase>,
    pub connect_timeout: Duration,
    pub read_timeout: Duration,
    /// How long the server is told that a search may take. Zero is no limit.
    pub search_timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LdapServer {
    /// `ldap://HOST:PORT` or `ldaps://HOST:PORT`. The port may be left out.
    pub url: String,
    /// The name that followed the host, below which the bases lie. It is usually empty.
    pub root: String,
}

/// How the groups that have a user are searched for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Membership {
    /// A group lists its members' distinguished names.
    ByName,
    /// A group lists one attribute of its members, or has the number of their primary group.
    Posix { uid_attribute: String, gid_attribute: String },
    /// The group filter is given these attributes of the user. `userDN` is the user's name.
    Pattern { attributes: Vec<String>, is_posix: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LetterCase {
    Upper,
    Lower,
}

impl LdapSettings {
    pub fn uses_tls(&self) -> bool {
        self.servers.iter().any(|server| server.url.starts_with("ldaps:"))
    }

    /// The servers, for messages.
    pub fn urls(&self) -> String {
        self.servers.iter().map(|server| server.url.as_str()).collect::<Vec<_>>().join(", ")
    }
}

/// The keys of one mapping. A composite mapping's provider has its own, over the common ones.
struct Keys<'a> {
    reader: &'a Reader<'a>,
    class: &'a Origin,
}

impl Keys<'_> {
    /// The key as Hadoop's class knows it, which is also its alias in a credential provider.
    fn common(name: &str) -> String {
        format!("{MAPPING}.ldap.{name}")
    }

    fn key(&self, name: &str) -> String {
        let own = format!("{}.ldap.{name}", self.class.key);
        if self.reader.is_set(&own) { own } else { Keys::common(name) }
    }

    fn get(&self, name: &str) -> Option<Setting<String>> {
        self.reader.trimmed(&self.key(name))
    }

    fn text_or(&self, name: &str, default: &str) -> String {
        self.get(name).map_or_else(|| default.to_owned(), |text| text.value)
    }

    fn millis(&self, name: &str) -> Option<Duration> {
        self.reader.millis(&self.key(name)).map(|time| time.value)
    }

    /// Java takes zero for no limit, but nothing here is waited for without one.
    fn timeout(&self, name: &str) -> Duration {
        self.millis(name).filter(|time| !time.is_zero()).unwrap_or(Duration::from_secs(60))
    }
}

pub(crate) fn read(reader: &Reader, class: &Origin, is_rule_based: bool) -> LdapSettings {
    let keys = Keys { reader, class };
    let base = keys.text_or("base", "");
    let user_filter = user_filter(&keys);
    let group_filter = LdapFilter::new(&keys.text_or("search.filter.group", "(objectClass=group)"));
    let is_posix = user_filter.mentions("posixAccount") && group_filter.mentions("posixGroup");
    let levels = reader.count(&keys.key("search.group.hierarchy.levels"));
    if let Some(class) = keys.get("ctx.factory.class")
        && class.value != "com.sun.jndi.ldap.LdapCtxFactory"
    {
        reader.unknown_choice(&class.origin, &class.value, "Java's own, by removing this key");
    }
    LdapSettings {
        key: class.key.to_string(),
        servers: servers(&keys),
        bind_users: secrets::bind_users(&keys),
        truststore: secrets::truststore(&keys),
        keystore: secrets::keystore(&keys),
        user_base: keys.text_or("userbase", &base),
        group_base: keys.text_or("groupbase", &base),
        user_filter,
        group_filter,
        member_of: keys.get("search.attr.memberof").map(|name| name.value),
        membership: membership(&keys, is_posix),
        member_attribute: keys.text_or("search.attr.member", "member"),
        name_attribute: keys.text_or("search.attr.group.name", "cn"),
        levels: levels.map_or(0, |levels| levels.value),
        case: is_rule_based.then(|| case(&keys)).flatten(),
        connect_timeout: keys.timeout("connection.timeout.ms"),
        read_timeout: keys.timeout("read.timeout.ms"),
        search_timeout: keys.millis("directory.search.timeout").unwrap_or(Duration::from_secs(10)),
    }
}

fn servers(keys: &Keys) -> Vec<LdapServer> {
    const FORM: &str = "ldap://HOST:389 or ldaps://HOST:636, with commas between several";
    let Some(list) = keys.get("url") else {
        let help = format!("set {} to {FORM}", keys.key("url"));
        keys.reader.refuse(keys.class, "asks LDAP, but no server is named", help);
        return Vec::new();
    };
    let needs_tls = keys.reader.security_flag(&keys.key("ssl"));
    let server = |url: &str| {
        let (scheme, rest) = url.split_once("://")?;
        let (host, root) = rest.split_once('/').unwrap_or((rest, ""));
        let scheme = match scheme.to_ascii_lowercase().as_str() {
            "ldap" if !needs_tls => "ldap",
            "ldap" | "ldaps" => "ldaps",
            _ => return None,
        };
        let is_in_host = |letter: char| letter.is_ascii_alphanumeric() || ".-_:[]".contains(letter);
        let root = percent_decode_str(root).decode_utf8().ok()?.into_owned();
        (!host.is_empty() && !host.starts_with(':') && host.chars().all(is_in_host))
            .then(|| LdapServer { url: format!("{scheme}://{host}"), root })
    };
    let urls = java::fields(&list.value, &[',', ' ', '\t', '\n']);
    let servers: Option<Vec<_>> = urls.into_iter().map(server).collect();
    servers.filter(|servers| !servers.is_empty()).unwrap_or_else(|| {
        let problem = format!("cannot be {}", quote(&list.value));
        keys.reader.refuse(&list.origin, problem, format!("write {FORM}"));
        Vec::new()
    })
}

fn user_filter(keys: &Keys) -> LdapFilter {
    let Some(text) = keys.get("search.filter.user") else {
        return LdapFilter::new("(&(objectClass=user)(sAMAccountName={0}))");
    };
    if !text.value.contains("{0}") {
        let problem = "lacks {0}, so every user gets the groups of the first entry that it finds";
        keys.reader.warn(&text.origin, problem, "write {0} where the user's name belongs");
    }
    LdapFilter::new(&text.value)
}

fn membership(keys: &Keys, is_posix: bool) -> Membership {
    if let Some(pattern) = keys.get("group.search.filter.pattern") {
        let attributes = java::fields(&pattern.value, &[',']).into_iter().map(str::to_owned);
        Membership::Pattern { attributes: attributes.collect(), is_posix }
    } else if is_posix {
        Membership::Posix {
            uid_attribute: keys.text_or("posix.attr.uid.name", "uidNumber"),
            gid_attribute: keys.text_or("posix.attr.gid.name", "gidNumber"),
        }
    } else {
        Membership::ByName
    }
}

fn case(keys: &Keys) -> Option<LetterCase> {
    let parse = |text: &str| match java::trim(text).to_ascii_lowercase().as_str() {
        "to_upper" => Some(Some(LetterCase::Upper)),
        "to_lower" => Some(Some(LetterCase::Lower)),
        "none" => Some(None),
        _ => None,
    };
    keys.reader.parsed(&keys.key("conversion.rule"), "to_upper, to_lower or none", parse)?.value
}
