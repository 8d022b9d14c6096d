//! Both halves of DIGEST-MD5 (RFC 2831), for authentication alone.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

pub const MECHANISM: &str = "DIGEST-MD5";
/// Hadoop's realm, which is also its server id.
pub const REALM: &str = "default";
const URI: &str = "/default";
/// A nonce is used once, so its count never rises.
const NONCE_COUNT: &str = "00000001";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SaslError {
    #[error("the DIGEST-MD5 message is malformed")]
    Malformed,
    #[error("the DIGEST-MD5 message has a missing, repeated or unexpected {0}")]
    Directive(&'static str),
    #[error("the token's password is wrong")]
    WrongPassword,
    #[error("the server did not prove that it knows the token's password")]
    UnprovenServer,
}

/// The `name=value` pairs of one message.
struct Directives(Vec<(String, String)>);

impl Directives {
    fn parse(message: &[u8]) -> Result<Directives, SaslError> {
        let mut rest = str::from_utf8(message).map_err(|_| SaslError::Malformed)?;
        let mut pairs = Vec::new();
        loop {
            rest = rest.trim_start_matches(|c: char| c == ',' || c.is_ascii_whitespace());
            if rest.is_empty() {
                return Ok(Directives(pairs));
            }
            let (name, after) = rest.split_once('=').ok_or(SaslError::Malformed)?;
            let value;
            (value, rest) = match after.trim_start().strip_prefix('"') {
                Some(quoted) => unquote(quoted)?,
                None => {
                    let (bare, rest) = after.split_once(',').unwrap_or((after, ""));
                    (bare.trim().to_owned(), rest)
                }
            };
            pairs.push((name.trim().to_ascii_lowercase(), value));
        }
    }

    fn get(&self, name: &'static str) -> Result<&str, SaslError> {
        let mut values = self.0.iter().filter(|(key, _)| key == name);
        match (values.next(), values.next()) {
            (Some((_, value)), None) => Ok(value),
            _ => Err(SaslError::Directive(name)),
        }
    }

    fn expect(&self, name: &'static str, value: &str) -> Result<(), SaslError> {
        if self.get(name)? == value { Ok(()) } else { Err(SaslError::Directive(name)) }
    }
}

/// Splits text that follows an opening quote into the value and what follows the closing one.
fn unquote(text: &str) -> Result<(String, &str), SaslError> {
    let (mut value, mut chars) = (String::new(), text.chars());
    loop {
        match chars.next().ok_or(SaslError::Malformed)? {
            '"' => return Ok((value, chars.as_str())),
            '\\' => value.push(chars.next().ok_or(SaslError::Malformed)?),
            other => value.push(other),
        }
    }
}

fn escape(value: &str) -> String {
    value.replace('\\', "\\\\").replace('"', "\\\"")
}

fn fresh_nonce() -> String {
    BASE64_STANDARD.encode(crate::random::<30>())
}

/// What each side shows to prove that it knows the password.
struct Proofs {
    client: String,
    server: String,
}

impl Proofs {
    fn new(user: &str, password: &[u8], nonce: &str, client_nonce: &str) -> Proofs {
        let secret = Md5::digest(format!("{user}:{REALM}:{}", BASE64_STANDARD.encode(password)));
        let nonces = format!(":{nonce}:{client_nonce}");
        let session = hex::encode(Md5::new().chain_update(secret).chain_update(nonces).finalize());
        let proof = |verb: &str| {
            let target = hex::encode(Md5::digest(format!("{verb}:{URI}")));
            let text = format!("{session}:{nonce}:{NONCE_COUNT}:{client_nonce}:auth:{target}");
            hex::encode(Md5::digest(text))
        };
        Proofs { client: proof("AUTHENTICATE"), server: proof("") }
    }
}

fn same(given: &str, expected: &str) -> bool {
    given.as_bytes().ct_eq(expected.as_bytes()).into()
}

/// The server's opening.
#[derive(Clone)]
pub struct Challenge {
    nonce: String,
}

impl Challenge {
    pub fn fresh() -> Challenge {
        Challenge { nonce: fresh_nonce() }
    }

    pub fn message(&self) -> Vec<u8> {
        let nonce = &self.nonce;
        format!(r#"realm="{REALM}",nonce="{nonce}",qop="auth",charset=utf-8,algorithm=md5-sess"#)
            .into_bytes()
    }

    pub fn read_response(self, message: &[u8]) -> Result<UncheckedResponse, SaslError> {
        let response = Directives::parse(message)?;
        response.expect("nonce", &self.nonce)?;
        response.expect("realm", REALM)?;
        response.expect("nc", NONCE_COUNT)?;
        response.expect("digest-uri", URI)?;
        response.expect("qop", "auth")?;
        let user = response.get("username")?.to_owned();
        Ok(UncheckedResponse {
            identifier: BASE64_STANDARD.decode(&user).or(Err(SaslError::Directive("username")))?,
            user,
            nonce: self.nonce,
            client_nonce: response.get("cnonce")?.to_owned(),
            proof: response.get("response")?.to_owned(),
        })
    }
}

/// A client's claim to hold the token with this identifier.
pub struct UncheckedResponse {
    pub identifier: Vec<u8>,
    user: String,
    nonce: String,
    client_nonce: String,
    proof: String,
}

impl UncheckedResponse {
    /// Gives the server's last message if the client knew `password`.
    pub fn check(&self, password: &[u8]) -> Result<Vec<u8>, SaslError> {
        let proofs = Proofs::new(&self.user, password, &self.nonce, &self.client_nonce);
        if !same(&self.proof, &proofs.client) {
            return Err(SaslError::WrongPassword);
        }
        Ok(format!("rspauth={}", proofs.server).into_bytes())
    }
}

/// The client's answer to a challenge.
pub struct Response {
    pub message: Vec<u8>,
    server_proof: String,
}

impl Response {
    pub fn to(challenge: &[u8], identifier: &[u8], password: &[u8]) -> Result<Self, SaslError> {
        Response::with_nonce(challenge, identifier, password, &fresh_nonce())
    }

    fn with_nonce(
        challenge: &[u8],
        identifier: &[u8],
        password: &[u8],
        client_nonce: &str,
    ) -> Result<Response, SaslError> {
        let challenge = Directives::parse(challenge)?;
        challenge.expect("realm", REALM)?;
        if !challenge.get("qop")?.split(',').any(|level| level.trim() == "auth") {
            return Err(SaslError::Directive("qop"));
        }
        let (user, nonce) = (BASE64_STANDARD.encode(identifier), challenge.get("nonce")?);
        let Proofs { client, server } = Proofs::new(&user, password, nonce, client_nonce);
        let message = format!(
            "charset=utf-8,username=\"{user}\",realm=\"{REALM}\",nonce=\"{}\",nc={NONCE_COUNT},\
             cnonce=\"{client_nonce}\",digest-uri=\"{URI}\",response={client},qop=auth",
            escape(nonce),
        );
        Ok(Response { message: message.into_bytes(), server_proof: server })
    }

    pub fn check_server(&self, message: &[u8]) -> Result<(), SaslError> {
        let proven = same(Directives::parse(message)?.get("rspauth")?, &self.server_proof);
        if proven { Ok(()) } else { Err(SaslError::UnprovenServer) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn challenge() -> Challenge {
        Challenge { nonce: "kY0MX11rXepBeRIsNOKYLHjeB+civJNv67FUFteF".to_owned() }
    }

    #[test]
    fn both_halves_give_the_digests_of_a_java_client() {
        let identifier = BASE64_STANDARD.decode("Cg0KCQgBEMfO2e+qNBABEAE=").unwrap();
        let password = BASE64_STANDARD.decode("6MRbLYt0gMAyL3bpX1CgDGpr5wI=").unwrap();
        let nonce = "bAx07QkMncpQpdZxrcOC+5n1r3AvrSjhhyi2P6cw";
        let response =
            Response::with_nonce(&challenge().message(), &identifier, &password, nonce).unwrap();

        let unchecked = challenge().read_response(&response.message).unwrap();
        assert_eq!(unchecked.proof, "2e6dd6ac7b98a65f1b3f03c2b55f28ce");
        assert_eq!(unchecked.identifier, identifier);
        assert_eq!(unchecked.check(b"another"), Err(SaslError::WrongPassword));
        let last = unchecked.check(&password).unwrap();
        assert_eq!(last, b"rspauth=66bab4bffb89e7f41e91186960c0f63a");
        assert_eq!(response.check_server(&last), Ok(()));
        assert_eq!(response.check_server(b"rspauth=00"), Err(SaslError::UnprovenServer));
    }

    #[test]
    fn a_response_is_good_for_one_challenge_only() {
        let response = Response::to(&Challenge::fresh().message(), b"id", b"password").unwrap();
        let replayed = Challenge::fresh().read_response(&response.message);
        assert_eq!(replayed.err(), Some(SaslError::Directive("nonce")));
    }

    #[test]
    fn directives_may_be_quoted_but_not_cut_short_or_repeated() {
        let parsed = Directives::parse(br#"A="x,\"y", b = z ,c=1,c=2"#).unwrap();
        assert_eq!((parsed.get("a"), parsed.get("b")), (Ok("x,\"y"), Ok("z")));
        assert!(parsed.get("c").is_err());
        for broken in [&b"a=\"x"[..], b"a=\"x\\", b"a", b"a=\xff"] {
            assert_eq!(Directives::parse(broken).err(), Some(SaslError::Malformed));
        }
    }
}
