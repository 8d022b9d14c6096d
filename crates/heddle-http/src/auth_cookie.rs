//! The signed value of Hadoop's `hadoop.auth` cookie, which spares a client further logins.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use heddle_model::Timestamp;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const SIGNATURE: &str = "&s=";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuthCookie {
    /// The short name.
    pub user: String,
    pub principal: String,
    /// The kind of login that it came from, such as `kerberos-dt`.
    pub kind: String,
    /// When it ends unless it is used before then.
    pub idle_until: Option<Timestamp>,
    pub expires: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CookieError {
    #[error("the hadoop.auth cookie is damaged, or was signed with another secret")]
    NotGenuine,
    #[error("the hadoop.auth cookie has expired")]
    Expired,
    #[error("the hadoop.auth cookie is from another kind of login")]
    OtherKind,
}

pub struct CookieSigner(Hmac<Sha256>);

impl CookieSigner {
    pub fn new(secret: &[u8]) -> CookieSigner {
        CookieSigner(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    /// Hadoop reads its secret file as UTF-8, even one of random bytes, and keeps a final newline.
    pub fn from_secret_file(content: &[u8]) -> CookieSigner {
        CookieSigner::new(as_java_decodes(content).as_bytes())
    }

    /// Returns `None` if a name has a character that the cookie cannot carry.
    pub fn sign(&self, cookie: &AuthCookie) -> Option<String> {
        let AuthCookie { user, principal, kind, idle_until, expires } = cookie;
        let is_plain = |c: char| matches!(c, ' '..='~') && !"&\";\\".contains(c);
        if ![user, principal, kind].iter().all(|text| text.chars().all(is_plain)) {
            return None;
        }
        let idle = idle_until.map(|until| format!("&i={}", until.0)).unwrap_or_default();
        let claim = format!("u={user}&p={principal}&t={kind}{idle}&e={}", expires.0);
        let signature = self.0.clone().chain_update(&claim).finalize().into_bytes();
        Some(format!("{claim}{SIGNATURE}{}", BASE64_STANDARD.encode(signature)))
    }

    /// Other services may share the secret and log people in by weaker means, so the cookie must be
    /// of this `kind`.
    pub fn check(
        &self,
        value: &str,
        kind: &str,
        now: Timestamp,
    ) -> Result<AuthCookie, CookieError> {
        let (claim, signature) = value.trim_matches('"').rsplit_once(SIGNATURE).unwrap_or_default();
        let signature = BASE64_STANDARD.decode(signature).unwrap_or_default();
        let is_genuine = self.0.clone().chain_update(claim).verify_slice(&signature).is_ok();
        let cookie = is_genuine.then(|| AuthCookie::parse(claim)).flatten();
        let cookie = cookie.ok_or(CookieError::NotGenuine)?;
        if cookie.kind != kind {
            return Err(CookieError::OtherKind);
        }
        if now > cookie.expires || cookie.idle_until.is_some_and(|until| now > until) {
            return Err(CookieError::Expired);
        }
        Ok(cookie)
    }
}

impl AuthCookie {
    /// Reads what comes before the signature.
    pub fn parse(claim: &str) -> Option<AuthCookie> {
        let field = |name| claim.split('&').find_map(|part| part.strip_prefix(name));
        let text = |name| field(name).filter(|text| !text.is_empty()).map(str::to_owned);
        Some(AuthCookie {
            user: text("u=")?,
            principal: text("p=")?,
            kind: text("t=")?,
            idle_until: field("i=").map(str::parse).transpose().ok()?.map(Timestamp),
            expires: Timestamp(field("e=")?.parse().ok()?),
        })
    }
}

/// Java replaces what is no UTF-8 as Rust does, but takes the bytes of a surrogate as one fault.
fn as_java_decodes(mut bytes: &[u8]) -> String {
    let mut text = String::new();
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text += chunk.valid();
        bytes = &bytes[chunk.valid().len()..];
        let faulty = match bytes {
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => 3,
            [0xed, 0xa0..=0xbf, ..] => 2,
            _ => chunk.invalid().len(),
        };
        text.extend((faulty > 0).then_some(char::REPLACEMENT_CHARACTER));
        bytes = &bytes[faulty..];
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Hadoop 3.4.2 made this cookie.
    const FROM_HADOOP: &str = "u=alice&p=alice@TEST.LOCAL&t=kerberos-dt&e=1798808783104\
                               &s=tua8raOegD0qn3TZoUWgaVQzsTqCafmTu2uXnfoS4G8=";

    #[test]
    fn a_cookie_is_good_only_whole_in_time_and_of_its_kind() {
        let signer = CookieSigner::from_secret_file(b"sekret\n");
        let check = |value: &str, now| signer.check(value, "kerberos-dt", Timestamp(now));
        let cookie = check(&format!("\"{FROM_HADOOP}\""), 0).unwrap();
        assert_eq!(signer.sign(&cookie).as_deref(), Some(FROM_HADOOP));
        assert_eq!(check(FROM_HADOOP, 1798808783105), Err(CookieError::Expired));
        for bad in [&FROM_HADOOP.replace("alice", "admin"), &FROM_HADOOP[..60], "&s=", ""] {
            assert_eq!(check(bad, 0), Err(CookieError::NotGenuine), "{bad}");
        }
        let simple = AuthCookie { kind: "simple".into(), ..cookie.clone() };
        assert_eq!(check(&signer.sign(&simple).unwrap(), 0), Err(CookieError::OtherKind));
        let idle = signer.sign(&AuthCookie { idle_until: Some(Timestamp(5)), ..cookie.clone() });
        assert!(check(idle.as_ref().unwrap(), 5).is_ok());
        assert_eq!(check(&idle.unwrap(), 6), Err(CookieError::Expired));
        assert_eq!(signer.sign(&AuthCookie { user: "a&p=admin".into(), ..cookie }), None);
    }
}
