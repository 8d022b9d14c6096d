//! The logins and keystores of an LDAP mapping, and where their passwords are sought.

use std::io;
use std::path::PathBuf;

use super::Keys;
use crate::diagnostic::quote;
use crate::{Password, Secret, files, java, passwords};

#[derive(Clone, Debug, PartialEq)]
pub struct BindUser {
    pub name: String,
    pub password: LdapPassword,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LdapStore {
    pub key: String,
    pub path: PathBuf,
    pub password: LdapPassword,
}

/// The first of these places that has a password that is not empty counts.
#[derive(Clone, Debug, PartialEq)]
pub struct LdapPassword {
    pub places: Vec<Password>,
    /// The key that names the file, and its path.
    file: Option<(String, PathBuf)>,
}

impl LdapPassword {
    /// Reads the password's file, which is the last place.
    pub fn read_file(&self) -> io::Result<Option<Secret>> {
        let Some((key, path)) = &self.file else { return Ok(None) };
        let text = files::read_text(path).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot read {} ({key}): {error}", path.display()))
        })?;
        Ok(Some(Secret::new(java::trim(&text))))
    }
}

fn password(keys: &Keys, name: &str) -> LdapPassword {
    let mut place = passwords::read(keys.reader, &keys.key(name));
    place.key = Keys::common(name);
    let file = keys.get(&format!("{name}.file"));
    let file =
        file.map(|set| (set.origin.key.to_string(), keys.reader.properties.path(&set.value)));
    LdapPassword { places: vec![place], file }
}

pub(super) fn bind_users(keys: &Keys) -> Vec<BindUser> {
    let user = |prefix: &str| {
        let name = keys.get(&format!("{prefix}bind.user"))?.value;
        let mut password = password(keys, &format!("{prefix}bind.password"));
        if let Some(alias) = keys.get(&format!("{prefix}bind.password.alias")) {
            let place = passwords::read(keys.reader, &alias.value);
            password.places.insert(0, Password { clear_text: None, ..place });
        }
        Some(BindUser { name, password })
    };
    let Some(aliases) = keys.get("bind.users") else { return user("").into_iter().collect() };
    let listed = |alias: &str| {
        let found = user(&format!("bind.users.{alias}."));
        if found.is_none() {
            let help = format!("set {}.{alias}.bind.user", aliases.origin.key);
            let problem = format!("has {}, which names no user", quote(alias));
            keys.reader.refuse(&aliases.origin, problem, help);
        }
        found
    };
    java::list(&aliases.value).into_iter().filter_map(listed).collect()
}

fn store(keys: &Keys, name: &str) -> Option<LdapStore> {
    let path = keys.get(name)?;
    Some(LdapStore {
        key: path.origin.key.to_string(),
        path: keys.reader.properties.path(&path.value),
        password: password(keys, &format!("{name}.password")),
    })
}

pub(super) fn keystore(keys: &Keys) -> Option<LdapStore> {
    store(keys, "ssl.keystore")
}

/// Hadoop never takes this store's password from the XML.
pub(super) fn truststore(keys: &Keys) -> Option<LdapStore> {
    let mut store = store(keys, "ssl.truststore")?;
    store.password.places.iter_mut().for_each(|place| place.clear_text = None);
    Some(store)
}
