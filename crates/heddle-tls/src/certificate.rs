//! What a certificate says of itself.

use heddle_model::Timestamp;
use rustls::pki_types::{CertificateDer, TrustAnchor};
use x509_parser::extensions::GeneralName;
use x509_parser::parse_x509_certificate;
use x509_parser::time::ASN1Time;
use x509_parser::x509::X509Version;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CertificateInfo {
    pub subject: String,
    pub starts: Timestamp,
    pub ends: Timestamp,
}

/// Returns `None` if the bytes are no X.509 certificate.
pub fn describe(certificate: &CertificateDer) -> Option<CertificateInfo> {
    let (_, parsed) = parse_x509_certificate(certificate).ok()?;
    let date = |time: ASN1Time| Timestamp(time.timestamp().max(0).unsigned_abs() * 1000);
    Some(CertificateInfo {
        subject: parsed.subject().to_string(),
        starts: date(parsed.validity().not_before),
        ends: date(parsed.validity().not_after),
    })
}

/// The most specific common name, which RFC 2818 takes for the host's if no DNS name is listed.
pub(crate) fn host_by_common_name(certificate: &CertificateDer) -> Option<String> {
    let (_, parsed) = parse_x509_certificate(certificate).ok()?;
    let listed = parsed.subject_alternative_name().ok()?;
    let mut listed = listed.iter().flat_map(|names| &names.value.general_names);
    if listed.any(|name| matches!(name, GeneralName::DNSName(_))) {
        return None;
    }
    Some(parsed.subject().iter_common_name().last()?.as_str().ok()?.to_owned())
}

/// Whether an authority's certificate limits the names that it may vouch for.
pub(crate) fn limits_names(certificate: &CertificateDer) -> bool {
    !parse_x509_certificate(certificate)
        .is_ok_and(|(_, parsed)| matches!(parsed.name_constraints(), Ok(None)))
}

/// Whether a certificate in a truststore may vouch for others. As in Java, one of version 1, which
/// cannot say, may if it is its own issuer.
pub(crate) fn is_authority(certificate: &CertificateDer) -> bool {
    parse_x509_certificate(certificate).is_ok_and(|(_, parsed)| {
        parsed.is_ca()
            || (parsed.version() == X509Version::V1 && parsed.subject() == parsed.issuer())
    })
}

/// It goes by the name alone. An anchor has its name without the tag and length before it.
pub(crate) fn is_issued_by(certificate: &CertificateDer, anchor: &TrustAnchor) -> bool {
    parse_x509_certificate(certificate)
        .is_ok_and(|(_, parsed)| parsed.issuer().as_raw().ends_with(&anchor.subject))
}
