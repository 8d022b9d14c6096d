//! Keystores and truststores, in whichever format their first bytes show.

use heddle_config::{KeystoreFile, Secret, StoreFile};
use p12_keystore::error::Error as Pkcs12Error;
use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12ImportPolicy};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::java_store::{self, Entry};
use crate::{FormatError, TlsError, ec_key, key_protection, reveal};

/// A private key and its certificates, its own first. Its `Debug` hides the key.
#[derive(Debug)]
pub struct KeyPair {
    pub chain: Vec<CertificateDer<'static>>,
    pub key: PrivateKeyDer<'static>,
}

pub struct Store(Format);

enum Format {
    Java(Vec<(String, Entry)>),
    Pkcs12(KeyStore),
}

impl Store {
    pub fn parse(file: &[u8], password: Option<&str>) -> Result<Store, FormatError> {
        match file {
            [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] => {
                Ok(Store(Format::Java(java_store::read(file, password)?)))
            }
            [0x30, ..] => {
                let password = password.unwrap_or_default();
                match KeyStore::from_pkcs12(file, password, Pkcs12ImportPolicy::Strict) {
                    Ok(store) => Ok(Store(Format::Pkcs12(store))),
                    Err(Pkcs12Error::MacError(_)) => Err(FormatError::WrongPassword),
                    Err(other) => Err(FormatError::Pkcs12(other)),
                }
            }
            _ => Err(FormatError::UnknownFormat),
        }
    }

    /// The first key that has a certificate. In PKCS #12 it has the store's own password.
    pub fn key_pair(&self, key_password: &str) -> Result<KeyPair, FormatError> {
        let (key, chain) = match &self.0 {
            Format::Java(entries) => {
                let first = entries.iter().find_map(|(_, entry)| match entry {
                    Entry::Key { protected, chain } if !chain.is_empty() => {
                        Some((protected, chain))
                    }
                    _ => None,
                });
                let (protected, chain) = first.ok_or(FormatError::NoKey)?;
                (key_protection::open_key(protected, key_password)?, chain.clone())
            }
            Format::Pkcs12(store) => {
                let (_, first) = store.private_key_chain().ok_or(FormatError::NoKey)?;
                let chain = first.certs().iter().map(|certificate| certificate.as_der().to_vec());
                (first.key().as_der().to_vec(), chain.collect())
            }
        };
        let key = chain.first().and_then(|own| ec_key::with_public_half(&key, own)).unwrap_or(key);
        let chain = chain.into_iter().map(CertificateDer::from).collect();
        Ok(KeyPair { chain, key: PrivateKeyDer::Pkcs8(key.into()) })
    }

    /// As in Java, a key's own certificate is trusted too.
    pub fn trusted(&self) -> Vec<CertificateDer<'static>> {
        let owned = |bytes: &[u8]| CertificateDer::from(bytes.to_vec());
        match &self.0 {
            Format::Java(entries) => {
                let certificates = entries.iter().filter_map(|(_, entry)| match entry {
                    Entry::Certificate(certificate) => Some(certificate),
                    Entry::Key { chain, .. } => chain.first(),
                    Entry::Secret { .. } => None,
                });
                certificates.map(|certificate| owned(certificate)).collect()
            }
            Format::Pkcs12(store) => {
                let certificates = store.entries().filter_map(|(_, entry)| match entry {
                    KeyStoreEntry::Certificate(certificate) => Some(certificate),
                    KeyStoreEntry::PrivateKeyChain(chain) => chain.certs().first(),
                    KeyStoreEntry::Secret(_) => None,
                });
                certificates.map(|certificate| owned(certificate.as_der())).collect()
            }
        }
    }

    /// The text that `hadoop credential create` stored in a JCEKS file under `alias`.
    pub fn secret(&self, alias: &str, password: &str) -> Result<Option<Secret>, FormatError> {
        let Format::Java(entries) = &self.0 else { return Err(FormatError::UnknownFormat) };
        let found = entries.iter().find(|(own, _)| *own == alias.to_lowercase());
        let Some((_, Entry::Secret { parameters, sealed })) = found else { return Ok(None) };
        let serialized = key_protection::open_secret(parameters, sealed, password)?;
        Ok(Some(Secret::new(String::from_utf8_lossy(java_store::secret_key(&serialized)?))))
    }
}

fn open(file: &StoreFile, password: Option<&Secret>) -> Result<Store, FormatError> {
    let password = password.map(Secret::expose).filter(|password| !password.is_empty());
    Store::parse(&heddle_config::read_file(&file.path.value)?, password)
}

pub fn key_pair(file: &KeystoreFile) -> Result<KeyPair, TlsError> {
    let password = reveal(&file.store.password)?;
    let key_password = match reveal(&file.key_password) {
        // A provider that cannot be read is no reason to doubt the store's password for the key.
        Ok(None) | Err(TlsError::Provider { .. }) => password.clone(),
        found => found?,
    };
    open(&file.store, password.as_ref())
        .and_then(|store| store.key_pair(key_password.as_ref().map_or("", Secret::expose)))
        .map_err(|cause| TlsError::of_store(&file.store, cause))
}

pub fn trusted(file: &StoreFile) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let some = |all: Vec<_>| if all.is_empty() { Err(FormatError::NoCertificate) } else { Ok(all) };
    open(file, reveal(&file.password)?.as_ref())
        .and_then(|store| some(store.trusted()))
        .map_err(|cause| TlsError::of_store(file, cause))
}
