//! Keystores, and the `hadoop.auth` cookie.

use heddle_http::{AuthCookie, CookieSigner};
use heddle_model::Timestamp;
use heddle_tls::Store;

pub fn keystore(input: &[u8]) -> bool {
    let Ok(store) = Store::parse(input, None) else { return false };
    store.trusted().iter().for_each(|certificate| drop(heddle_tls::describe(certificate)));
    drop((store.key_pair("none"), store.secret("a", "none")));
    true
}

/// A store with a key, a certificate and a secret, none of which opens.
pub fn keystore_seeds() -> Vec<Vec<u8>> {
    let counted = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let der = |tag: u8, content: &[u8]| [&[tag, content.len() as u8], content].concat();
    let head = |tag: u8| [&[0, 0, 0, tag, 0, 1, b'a'][..], &[0; 8]].concat();
    let certificate = [&b"\0\x05X.509"[..], &counted(&der(0x30, &[]))].concat();
    let parameters = der(0x30, &[der(4, b"saltSALT"), der(2, &[1])].concat());
    let key = |algorithm: &[u8], parameters: &[u8]| {
        let name = der(6, &[b"\x2b\x06\x01\x04\x01\x2a\x02", algorithm].concat());
        let info = [der(0x30, &[&name, parameters].concat()), der(4, &[7; 48])].concat();
        [head(1), counted(&der(0x30, &info)), vec![0, 0, 0, 1], certificate.clone()].concat()
    };
    let secret = [
        &head(3)[..],
        b"\xac\xed\0\x05\x75\x72\0\x02[B\xac\xf3\x17\xf8\x06\x08\x54\xe0\x02\0\0\x78\x70",
        &counted(&parameters),
        b"\x75\x71\0\x7e\0\x05",
        &counted(&[7; 16]),
        b"\x74\0\x01P\x71\0\x7e\0\x08",
    ];
    let trusted = [head(2), certificate.clone()].concat();
    let entries = [key(&[17, 1, 1], &[5, 0]), key(&[19, 1], &parameters), trusted, secret.concat()];
    let file =
        |entry: Vec<u8>| [&b"\xce\xce\xce\xce\0\0\0\x02\0\0\0\x01"[..], &entry, &[0; 20]].concat();
    entries.into_iter().map(file).collect()
}

/// Whatever is signed must be read back as it was, so that no name can pass for another.
pub fn cookie(input: &[u8]) -> bool {
    let (signer, text) = (CookieSigner::from_secret_file(input), String::from_utf8_lossy(input));
    assert!(signer.check(&text, "kerberos", Timestamp(0)).is_err());
    let Some(cookie) = AuthCookie::parse(&text) else { return false };
    if let Some(signed) = signer.sign(&cookie) {
        assert_eq!(signer.check(&signed, &cookie.kind, Timestamp(0)).as_ref(), Ok(&cookie));
    }
    true
}

pub fn cookie_seeds() -> Vec<Vec<u8>> {
    vec![b"u=alice&p=alice@TEST.LOCAL&t=kerberos&i=5&e=9&s=AAAA".to_vec()]
}
