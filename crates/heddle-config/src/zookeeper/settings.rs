//! Where ZooKeeper is, how the manager logs in to it, and the ACL of its nodes.

use std::io;
use std::path::Path;
use std::time::Duration;

use heddle_model::{Origin, Setting};

use crate::reader::Reader;
use crate::{Password, Secret, ZooKeeperSecurity, files, passwords};

/// Each entry as scheme, id and rights.
pub type ZkAcl = Vec<[String; 3]>;

#[derive(Debug, Clone, PartialEq)]
pub struct ZooKeeperSettings {
    pub quorum: String,
    pub session_timeout: Duration,
    /// Each as scheme and secret.
    pub logins: Vec<(String, String)>,
    /// The credential providers that may have logins in place of those.
    provided_logins: Password,
    pub security: ZooKeeperSecurity,
    /// `hadoop.zk.acl`, if it is set.
    acl: Option<ZkAcl>,
}

fn all_rights(scheme: &str, id: &str) -> ZkAcl {
    vec![[scheme, id, "rwcda"].map(str::to_owned)]
}

pub(crate) fn is_closed(acl: &ZkAcl) -> bool {
    acl.iter().all(|[scheme, ..]| scheme != "world")
}

impl ZooKeeperSettings {
    pub fn provided_logins(&self) -> &Password {
        &self.provided_logins
    }

    /// `list` is in the form of `hadoop.zk.auth`. The error does not repeat it.
    pub fn set_logins(&mut self, list: &Secret) -> io::Result<()> {
        let list = match list.expose().trim().strip_prefix('@') {
            Some(file) => files::read_text(Path::new(file))?,
            None => list.expose().to_owned(),
        };
        let malformed = || io::Error::other("an entry is not written as SCHEME:SECRET");
        self.logins = parse_list(&list, login).ok_or_else(malformed)?;
        Ok(())
    }

    /// The ACL that Hadoop's managers give their nodes.
    pub fn grants(&self) -> ZkAcl {
        self.acl.clone().unwrap_or_else(|| all_rights("world", "anyone"))
    }

    /// The ACL for secrets. With a login and no ACL, they are that login's alone.
    pub fn private_grants(&self) -> ZkAcl {
        if self.acl.is_none() && !self.logins.is_empty() {
            all_rights("auth", "")
        } else {
            self.grants()
        }
    }

    /// `user` is the setting that calls for ZooKeeper.
    pub(crate) fn read(reader: &Reader, user: &Origin) -> ZooKeeperSettings {
        let quorum = reader.trimmed(&key(reader, "address")).map(|set| set.value);
        if quorum.is_none() {
            let problem = "calls for ZooKeeper, but hadoop.zk.address is not set";
            reader.reject(user, problem, "set it, as to HOST:2181,HOST:2181");
        }
        let timeout = reader.millis(&key(reader, "timeout-ms")).map(|set| set.value);
        let mut settings = ZooKeeperSettings {
            quorum: quorum.unwrap_or_default().replace(char::is_whitespace, ""),
            session_timeout: timeout
                .filter(|time| !time.is_zero())
                .unwrap_or(Duration::from_secs(10)),
            logins: entries(reader, &key(reader, "auth"), "SCHEME:SECRET", login)
                .unwrap_or_default(),
            provided_logins: Password {
                clear_text: None,
                ..passwords::read(reader, "hadoop.zk.auth")
            },
            security: super::read(reader),
            acl: None,
        };
        settings.acl = settings.read_acl(reader, &key(reader, "acl"));
        settings
    }

    /// Reads an ACL, and refuses one that none of the manager's logins could meet.
    pub(crate) fn read_acl(&self, reader: &Reader, key: &str) -> Option<ZkAcl> {
        let mut schemes = self.security.schemes();
        if !(self.logins.is_empty() && self.provided_logins.providers.is_empty()) {
            schemes.push("digest");
        }
        let acl = entries(reader, key, "SCHEME:ID:RIGHTS, such as world:anyone:rwcda", grant)?;
        let could_admit = |[scheme, ..]: &[String; 3]| match scheme.as_str() {
            "auth" => !schemes.is_empty(),
            "digest" | "sasl" | "x509" => schemes.contains(&scheme.as_str()),
            _ => true,
        };
        if !acl.iter().any(could_admit) {
            reader.refuse(
            &reader.origin(key),
            "would lock Heddle out of ZooKeeper, as it has no login of a kind that is listed",
            "for sasl, name the JAAS file in heddle.zk-jaas-file; for digest, set hadoop.zk.auth; \
             for x509, set hadoop.zk.ssl.keystore.location",
        );
        }
        Some(acl)
    }
}

fn login(entry: &str) -> Option<(String, String)> {
    entry.split_once(':').map(|(scheme, secret)| (scheme.to_owned(), secret.to_owned()))
}

/// The manager's own spelling of a key beats the one for all of Hadoop.
pub(crate) fn key(reader: &Reader, name: &str) -> String {
    let own = format!("yarn.resourcemanager.zk-{name}");
    if reader.is_set(&own) { own } else { format!("hadoop.zk.{name}") }
}

fn grant(entry: &str) -> Option<[String; 3]> {
    let (who, rights) = entry.rsplit_once(':')?;
    let (scheme, id) = who.split_once(':')?;
    rights
        .chars()
        .all(|letter| "rwcda".contains(letter))
        .then(|| [scheme, id, rights].map(str::to_owned))
}

/// A list, or after `@` the file that has it. It may hold secrets, so no message repeats it.
fn entries<T>(
    reader: &Reader,
    key: &str,
    form: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Option<Vec<T>> {
    let Setting { mut value, origin } = reader.trimmed(key)?;
    if let Some(file) = value.strip_prefix('@') {
        let unreadable = |error: &_| {
            reader.refuse(
                &origin,
                format!("names a file that cannot be read here: {error}"),
                "put it on every manager's machine",
            );
        };
        value = files::read_text(&reader.properties.path(file)).inspect_err(unreadable).ok()?;
    }
    let parsed = parse_list(&value, parse);
    if parsed.is_none() {
        reader.reject(&origin, "has an entry in the wrong form", format!("write {form}"));
    }
    parsed
}

fn parse_list<T>(list: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(parse).collect()
}
