//! Why a store or a setting cannot be used. No message has a password or a key.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot use {} ({setting}): {cause}", path.display())]
    Store { path: PathBuf, setting: String, cause: FormatError },
    #[error("cannot look up {key}: {why}")]
    Provider { key: String, why: String },
    #[error("cannot set up TLS: {0}")]
    Settings(String),
}

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is no JKS, JCEKS or PKCS #12 file; make one with keytool")]
    UnknownFormat,
    #[error("it is cut short or damaged; copy it again")]
    Damaged,
    #[error("it is a PKCS #12 file that cannot be read ({0}); write it anew with keytool")]
    Pkcs12(p12_keystore::error::Error),
    #[error("its password is wrong or missing, or the file is damaged")]
    WrongPassword,
    #[error("the password of its key is wrong; set the keypassword")]
    WrongKeyPassword,
    #[error("it has no private key with a certificate; name a keystore, not a truststore")]
    NoKey,
    #[error("it has no certificate to trust; add one with `keytool -importcert`")]
    NoCertificate,
    #[error(
        "its key cannot be used ({0}); use RSA of at least 2,048 bits, P-256, P-384 or Ed25519"
    )]
    UnusableKey(rustls::Error),
}

impl TlsError {
    pub(crate) fn of_store(file: &heddle_config::StoreFile, cause: FormatError) -> TlsError {
        let (path, setting) = (file.path.value.clone(), file.path.origin.to_string());
        TlsError::Store { path, setting, cause }
    }
}
