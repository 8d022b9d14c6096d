//! Seeks a password where Hadoop does.

use std::io::ErrorKind;
use std::path::Path;

use heddle_config::{PROVIDER_PATH, Password, Provider, Secret};

use crate::{FormatError, Store, TlsError};

/// Returns the password from the first provider that has it, or else from the XML. A provider that
/// Heddle has no way to open is an error only if the password is found nowhere else.
pub fn reveal(password: &Password) -> Result<Option<Secret>, TlsError> {
    let mut passed_over = None;
    for provider in &password.providers {
        match provider {
            Provider::File { path, password: own } => {
                let found = look_in(path, own, &password.key).map_err(|cause| TlsError::Store {
                    path: path.clone(),
                    setting: PROVIDER_PATH.to_owned(),
                    cause,
                })?;
                if found.is_some() {
                    return Ok(found);
                }
            }
            Provider::Unreadable(why) => passed_over = passed_over.or(Some(why)),
        }
    }
    match (&password.clear_text, passed_over) {
        (None, Some(why)) => {
            Err(TlsError::Provider { key: password.key.clone(), why: why.clone() })
        }
        (clear_text, _) => Ok(clear_text.clone()),
    }
}

/// As in Hadoop, a file that does not exist is an empty store.
fn look_in(path: &Path, password: &Secret, alias: &str) -> Result<Option<Secret>, FormatError> {
    let file = match heddle_config::read_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read?,
    };
    Store::parse(&file, Some(password.expose()))?.secret(alias, password.expose())
}
