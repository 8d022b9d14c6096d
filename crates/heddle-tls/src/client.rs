//! Whom a client trusts.

use std::sync::Arc;

use heddle_config::ClientTls;
use heddle_model::Timestamp;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, TrustAnchor, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::SingleCertAndKey;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use crate::certificate::{host_by_common_name, is_authority, is_issued_by, limits_names};
use crate::reloading::Reloading;
use crate::server::certified_key;
use crate::{TlsError, crypto_provider, describe, trusted};

/// A client's settings, which are loaded when they are first needed and follow their files.
pub struct ClientTrust {
    settings: ClientTls,
    source: Reloading<Arc<ClientConfig>>,
}

impl ClientTrust {
    pub fn new(settings: ClientTls) -> ClientTrust {
        let stores =
            settings.truststore.iter().chain(settings.keystore.iter().map(|all| &all.store));
        let source = Reloading::new(stores.map(|store| store.path.value.clone()).collect());
        ClientTrust { settings, source }
    }

    pub fn config(&self) -> Result<Arc<ClientConfig>, TlsError> {
        self.source.get(|| client_config(&self.settings))
    }
}

pub fn client_config(settings: &ClientTls) -> Result<Arc<ClientConfig>, TlsError> {
    if let Some(fault) = &settings.fault {
        return Err(TlsError::Settings(fault.clone()));
    }
    let certificates = match &settings.truststore {
        Some(file) => trusted(file)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let (provider, mut roots) = (crypto_provider(), RootCertStore::empty());
    roots.add_parsable_certificates(certificates.iter().filter(|each| is_authority(each)).cloned());
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(|error| TlsError::Settings(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { certificates, roots, algorithms }));
    Ok(Arc::new(match &settings.keystore {
        Some(file) => builder
            .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified_key(file)?))),
        None => builder.with_no_client_auth(),
    }))
}

/// The checks of rustls, with two things that Java allows and clusters rely on: a server's own
/// certificate may be in the truststore, and it may name its host only as its common name.
#[derive(Debug)]
struct Verifier {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

fn check_dates(certificate: &CertificateDer, now: UnixTime) -> Result<(), CertificateError> {
    let about = describe(certificate).ok_or(CertificateError::BadEncoding)?;
    match Timestamp(now.as_secs() * 1000) {
        now if now < about.starts => Err(CertificateError::NotValidYet),
        now if now > about.ends => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}

/// A `*` stands for the host's first label.
fn is_name_of(pattern: &str, host: &str) -> bool {
    match (pattern.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, own))) => domain.contains('.') && domain.eq_ignore_ascii_case(own),
        _ => pattern.eq_ignore_ascii_case(host),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        server: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(own)?;
        if self.certificates.iter().any(|trusted| trusted == own) {
            check_dates(own, now)?;
        } else {
            let (roots, algorithms) = (&self.roots, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        let has_common_name = matches!(server, ServerName::DnsName(host)
            if host_by_common_name(own).is_some_and(|name| is_name_of(&name, host.as_ref())));
        // Limits on names were checked only against the listed ones.
        let is_issuer = |anchor: &TrustAnchor| {
            [own].into_iter().chain(intermediates).any(|link| is_issued_by(link, anchor))
        };
        let mut anchors =
            self.roots.roots.iter().filter(|anchor| anchor.name_constraints.is_some());
        if !has_common_name || intermediates.iter().any(limits_names) || anchors.any(is_issuer) {
            verify_server_name(&parsed, server)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::is_name_of;

    #[test]
    fn a_star_stands_for_one_label_below_a_domain() {
        assert!(is_name_of("RM.example.test", "rm.example.test"));
        assert!(is_name_of("*.example.test", "rm.example.test"));
        assert!(!is_name_of("*.example.test", "a.rm.example.test"));
        assert!(!is_name_of("*.example.test", "example.test"));
        assert!(!is_name_of("*.test", "example.test"));
    }
}
