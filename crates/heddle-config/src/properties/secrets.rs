//! Which properties hold secrets, by their keys and by the look of their values.

use regex_lite::Regex;

use crate::diagnostic::quote;
use crate::java;
use crate::reader::Reader;

const PATTERNS: &str = "hadoop.security.sensitive-config-keys";

/// With the next two, these cover Hadoop's default patterns. They hold whatever the operator lists.
const KEY_PARTS: [&str; 8] = [
    "secret",
    "passw",
    "passphrase",
    "oauth",
    "jaas.config",
    "fs.gs.auth",
    "fs.gs.proxy",
    PATTERNS,
];
const KEY_ENDINGS: [&str; 7] = ["credential", "credentials", "pass", "pwd", "token", "key", "auth"];
/// These count in the keys of file systems, which may end in the name of an account or a bucket.
const FILE_SYSTEM_PARTS: [&str; 4] = ["key", "token", "encryption", ".sas."];
/// A value has a secret if it assigns to a name with one of these, as options and URLs do.
const NAME_PARTS: [&str; 7] = ["secret", "passw", "pwd", "token", "credential", "key", "sig"];

pub(super) struct SecretRules {
    /// The operator's own patterns. `None`: one cannot be read, so any key might be meant.
    patterns: Option<Vec<Regex>>,
}

impl SecretRules {
    pub fn read(reader: &Reader) -> SecretRules {
        let Some(list) = reader.leniently(|| reader.text(PATTERNS)) else {
            return SecretRules { patterns: (!reader.is_set(PATTERNS)).then(Vec::new) };
        };
        let compile = |text| {
            let warn = |why: &_| {
                let problem = format!("has {}, so /conf hides every value: {why}", quote(text));
                reader.warn(
                    &list.origin,
                    problem,
                    "write it without look-around or back-references",
                );
            };
            Regex::new(text).inspect_err(warn).ok()
        };
        SecretRules { patterns: java::list(&list.value).into_iter().map(compile).collect() }
    }

    pub fn hides(&self, key: &str, value: &str) -> bool {
        let is_listed = |patterns: &Vec<Regex>| patterns.iter().any(|one| one.is_match(key));
        names_secret(&key.to_ascii_lowercase())
            || holds_secret(&value.to_ascii_lowercase())
            || self.patterns.as_ref().is_none_or(is_listed)
    }
}

fn names_secret(key: &str) -> bool {
    let has_any = |parts: &[&str]| parts.iter().any(|part| key.contains(part));
    has_any(&KEY_PARTS)
        || KEY_ENDINGS.iter().any(|ending| key.ends_with(ending))
        || (key.contains("fs.") && has_any(&FILE_SYSTEM_PARTS))
}

fn holds_secret(value: &str) -> bool {
    let is_secret = |name: &str| NAME_PARTS.iter().any(|part| name.contains(part));
    let assigns = ["=", "\":"].into_iter().any(|sign| {
        let mut names = value.split_inclusive(sign).filter_map(|part| part.strip_suffix(sign));
        names.any(|before| {
            before.trim_end().rsplit([' ', ',', ';', '&', '?']).take(1).any(is_secret)
        })
    });
    let has_option = value.split_whitespace().any(|word| word.starts_with("--") && is_secret(word));
    // Oracle's driver takes `USER/PASSWORD@HOST`.
    let has_oracle_login = value.starts_with("jdbc:")
        && value.split_once('@').is_some_and(|(login, _)| login.contains('/'));
    // A password may have any character, so the user's part is taken to reach to the last `@`.
    let has_login = value
        .split("://")
        .skip(1)
        .any(|rest| rest.rsplit_once('@').is_some_and(|(user, _)| user.contains(':')));
    // ZooKeeper's logins and ACLs have a password, or its hash, after the first.
    let has_scheme = ["digest:", "bearer "].iter().any(|scheme| value.contains(scheme));
    assigns || has_option || has_login || has_oracle_login || has_scheme
}
