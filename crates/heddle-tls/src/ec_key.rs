//! Java stores an elliptic-curve key without its public half, and ring takes none without it.

use x509_parser::asn1_rs::{Any, Class, FromDer, Header, Length, Tag, ToDer};
use x509_parser::oid_registry::OID_KEY_TYPE_EC_PUBLIC_KEY;
use x509_parser::parse_x509_certificate;

/// The tag of `publicKey` in RFC 5915's `ECPrivateKey`.
const PUBLIC_KEY: Tag = Tag(1);

fn element(class: Class, tag: Tag, content: &[u8]) -> Option<Vec<u8>> {
    let is_constructed = ![Tag::OctetString, Tag::BitString].contains(&tag);
    let header = Header::new(class, is_constructed, tag, Length::Definite(content.len()));
    Some([&header.to_der_vec().ok()?, content].concat())
}

/// The first element's content, and what follows that element.
fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    Any::from_der(bytes).ok().map(|(rest, first)| (first.data, rest))
}

/// Returns the PKCS #8 `key` with the public key of `certificate`, or `None` if it is no such key.
/// ring checks that the two halves belong together.
pub(crate) fn with_public_half(key: &[u8], certificate: &[u8]) -> Option<Vec<u8>> {
    let (_, certificate) = parse_x509_certificate(certificate).ok()?;
    let public = Some(certificate.public_key())
        .filter(|public| public.algorithm.algorithm == OID_KEY_TYPE_EC_PUBLIC_KEY)?;
    let info = split(key)?.0;
    let after_algorithm = split(split(info)?.1)?.1;
    let version_and_algorithm = &info[..info.len() - after_algorithm.len()];
    let fields = split(split(after_algorithm)?.0)?.0;
    let version_and_secret = &fields[..fields.len() - split(split(fields)?.1)?.1.len()];

    let universal = |tag, content: &[u8]| element(Class::Universal, tag, content);
    let point = universal(Tag::BitString, &[&[0], &*public.subject_public_key.data].concat())?;
    let point = element(Class::ContextSpecific, PUBLIC_KEY, &point)?;
    let whole = universal(Tag::Sequence, &[version_and_secret, &point].concat())?;
    let whole = universal(Tag::OctetString, &whole)?;
    universal(Tag::Sequence, &[version_and_algorithm, &whole].concat())
}
