//! The certificate that a server shows, which follows its keystore.

use std::sync::Arc;

use heddle_config::{KeystoreFile, ServerTls};
use parking_lot::RwLock;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{Error, InconsistentKeys, ServerConfig, SupportedCipherSuite};

use crate::reloading::Reloading;
use crate::{CertificateInfo, FormatError, KeyPair, TlsError, crypto_provider, describe, key_pair};

pub struct ServerIdentity {
    settings: ServerTls,
    source: Reloading<Arc<Served>>,
    /// A connection reads this, and so never waits for a reload.
    current: RwLock<Arc<Served>>,
}

struct Served {
    config: Arc<ServerConfig>,
    certificates: Vec<CertificateInfo>,
}

impl ServerIdentity {
    pub fn load(settings: &ServerTls) -> Result<ServerIdentity, TlsError> {
        let source = Reloading::new(vec![settings.keystore.store.path.value.clone()]);
        let current = RwLock::new(source.get(|| Served::load(settings))?);
        Ok(ServerIdentity { settings: settings.clone(), source, current })
    }

    pub fn settings(&self) -> &ServerTls {
        &self.settings
    }

    /// Takes up the keystore if it has changed and can be used.
    pub fn reload(&self) {
        if let Ok(served) = self.source.get(|| Served::load(&self.settings))
            && !Arc::ptr_eq(&std::mem::replace(&mut self.current.write(), served.clone()), &served)
        {
            tracing::info!("loaded {} anew", self.settings.keystore.store.path.value.display());
        }
    }

    /// The settings for a new connection. This does not block.
    pub fn config(&self) -> Arc<ServerConfig> {
        self.current.read().config.clone()
    }

    /// The certificates that are shown, the server's own first. This does not block.
    pub fn certificates(&self) -> Vec<CertificateInfo> {
        self.current.read().certificates.clone()
    }
}

pub(crate) fn certified_key(file: &KeystoreFile) -> Result<CertifiedKey, TlsError> {
    let KeyPair { chain, key } = key_pair(file)?;
    // `from_der` would refuse a certificate of version 1, as `openssl x509 -req` long made them.
    let key = crypto_provider().key_provider.load_private_key(key);
    let certified = key.map(|key| CertifiedKey::new(chain, key)).and_then(|certified| {
        match certified.keys_match() {
            Err(error @ Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => Err(error),
            _ => Ok(certified),
        }
    });
    certified.map_err(|cause| TlsError::of_store(&file.store, FormatError::UnusableKey(cause)))
}

/// rustls spells the suites of TLS 1.3 in its own way.
fn standard_name(suite: &SupportedCipherSuite) -> String {
    suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_")
}

impl Served {
    fn load(settings: &ServerTls) -> Result<Arc<Served>, TlsError> {
        let key = certified_key(&settings.keystore)?;
        let certificates = key.cert.iter().filter_map(describe).collect();
        let mut provider = crypto_provider();
        provider.cipher_suites.retain(|suite| settings.allows_cipher(&standard_name(suite)));
        let versions = [(&TLS12, settings.allows_tls_1_2), (&TLS13, settings.allows_tls_1_3)];
        let versions = versions.into_iter().filter_map(|(version, is_on)| is_on.then_some(version));
        let builder = ServerConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&versions.collect::<Vec<_>>())
            .map_err(|_| {
                TlsError::Settings(
                    "ssl.server.include.cipher.list and ssl.server.exclude.cipher.list leave no \
                     cipher suite that Heddle has; allow TLS_AES_256_GCM_SHA384 or \
                     TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"
                        .to_owned(),
                )
            })?;
        let resolver = Arc::new(SingleCertAndKey::from(key));
        let config = builder.with_no_client_auth().with_cert_resolver(resolver).into();
        Ok(Arc::new(Served { config, certificates }))
    }
}
