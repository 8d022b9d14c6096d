//! Where a password is to be sought: in the credential providers, and then in the XML.

use std::fmt;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::reader::Reader;
use crate::{files, java};

pub const PROVIDER_PATH: &str = "hadoop.security.credential.provider.path";
const PASSWORD_FILE: &str = "hadoop.security.credstore.java-keystore-provider.password-file";

/// Text that must not be shown.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Secret {
        Secret(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// The places that may have one password. Opening a provider is slow, so `heddle-tls` does that
/// when the password is needed.
#[derive(Clone, Debug, PartialEq)]
pub struct Password {
    /// The setting's key, which is also its alias in a provider.
    pub key: String,
    pub providers: Vec<Provider>,
    /// The value in the XML, if that may be used.
    pub clear_text: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Provider {
    /// A JCEKS file on this machine.
    File { path: PathBuf, password: Secret },
    /// A provider that cannot be opened. The text says why.
    Unreadable(String),
}

impl Password {
    /// A password that Hadoop does not seek in providers.
    pub fn plain(key: &str, value: Option<Secret>) -> Password {
        Password { key: key.to_owned(), providers: Vec::new(), clear_text: value }
    }
}

pub(crate) fn read(reader: &Reader, key: &str) -> Password {
    let uris = reader.text(PROVIDER_PATH).map(|list| list.value).unwrap_or_default();
    // That provider has only the secrets that a job was started with.
    let uris = java::list(&uris).into_iter().filter(|uri| !uri.starts_with("user:"));
    let falls_back = reader.flag("hadoop.security.credential.clear-text-fallback", true);
    Password {
        key: key.to_owned(),
        providers: uris.map(|uri| provider(reader, uri)).collect(),
        clear_text: reader.text(key).filter(|_| falls_back).map(|text| Secret(text.value)),
    }
}

fn provider(reader: &Reader, uri: &str) -> Provider {
    let local = ["jceks://file", "localjceks://file"].map(|start| uri.strip_prefix(start));
    let Some(path) = local.into_iter().flatten().find(|path| path.starts_with('/')) else {
        return Provider::Unreadable(format!(
            "Heddle reads only JCEKS files on this machine, and not {uri}; copy it here, and name \
             it as localjceks://file/PATH"
        ));
    };
    let path = PathBuf::from(&*percent_decode_str(path).decode_utf8_lossy());
    let password = match (
        reader.env.variables.get("HADOOP_CREDSTORE_PASSWORD"),
        reader.trimmed(PASSWORD_FILE),
    ) {
        (Some(password), _) => password.clone(),
        // Hadoop seeks the file on its class path, which starts with the conf directory.
        (None, Some(name)) => match files::read_text(&reader.properties.path(&name.value)) {
            Ok(text) => java::trim(&text).to_owned(),
            Err(error) => {
                let why = format!("cannot read {} ({}): {error}", name.value, name.origin);
                return Provider::Unreadable(why);
            }
        },
        (None, None) => "none".to_owned(),
    };
    Provider::File { path, password: Secret(password) }
}
