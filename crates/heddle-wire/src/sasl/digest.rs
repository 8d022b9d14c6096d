//! Both halves of DIGEST-MD5 (RFC 2831), by which a client proves that it holds a token.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use heddle_model::Protection;
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

use super::digest_layer::{CIPHER, Side};
use super::{Layer, SaslError, agree};

pub const MECHANISM: &str = "DIGEST-MD5";
/// Hadoop's realm, which is also its server id.
pub const REALM: &str = "default";
const URI: &str = "/default";
/// A nonce is used once, so its count never rises.
const NONCE_COUNT: &str = "00000001";

fn qop(level: Protection) -> &'static str {
    match level {
        Protection::Authentication => "auth",
        Protection::Integrity => "auth-int",
        Protection::Privacy => "auth-conf",
    }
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

    fn lists(&self, name: &'static str, item: &str) -> bool {
        self.get(name).is_ok_and(|list| list.split(',').any(|listed| listed.trim() == item))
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
    /// The secret from which the layer's keys are made.
    session: [u8; 16],
}

impl Proofs {
    fn new(user: &str, password: &[u8], nonces: [&str; 2], level: Protection) -> Proofs {
        let [nonce, client_nonce] = nonces;
        let secret = Md5::digest(format!("{user}:{REALM}:{}", BASE64_STANDARD.encode(password)));
        let nonces = format!(":{nonce}:{client_nonce}");
        let session = Md5::new().chain_update(secret).chain_update(nonces).finalize().into();
        let has_layer = level != Protection::Authentication;
        let tail = if has_layer { ":00000000000000000000000000000000" } else { "" };
        let proof = |verb: &str| {
            let target = hex::encode(Md5::digest(format!("{verb}:{URI}{tail}")));
            let (session, qop) = (hex::encode(session), qop(level));
            let text = format!("{session}:{nonce}:{NONCE_COUNT}:{client_nonce}:{qop}:{target}");
            hex::encode(Md5::digest(text))
        };
        Proofs { client: proof("AUTHENTICATE"), server: proof(""), session }
    }
}

fn same(given: &str, expected: &str) -> bool {
    given.as_bytes().ct_eq(expected.as_bytes()).into()
}

/// The server's opening.
#[derive(Clone)]
pub struct Challenge {
    nonce: String,
    levels: Vec<Protection>,
}

impl Challenge {
    pub fn fresh(levels: &[Protection]) -> Challenge {
        Challenge { nonce: fresh_nonce(), levels: levels.to_vec() }
    }

    pub fn message(&self) -> Vec<u8> {
        let qops: Vec<&str> = self.levels.iter().copied().map(qop).collect();
        let (nonce, qops) = (&self.nonce, qops.join(","));
        let mut text = format!(r#"realm="{REALM}",nonce="{nonce}",qop="{qops}",charset=utf-8,"#);
        if self.levels.contains(&Protection::Privacy) {
            text += &format!(r#"cipher="{CIPHER}","#);
        }
        (text + "algorithm=md5-sess").into_bytes()
    }

    pub fn read_response(self, message: &[u8]) -> Result<UncheckedResponse, SaslError> {
        let response = Directives::parse(message)?;
        response.expect("nonce", &self.nonce)?;
        response.expect("realm", REALM)?;
        response.expect("nc", NONCE_COUNT)?;
        response.expect("digest-uri", URI)?;
        let chosen = response.get("qop")?;
        let level = agree(&self.levels, |level| qop(level) == chosen)?;
        if level == Protection::Privacy {
            response.expect("cipher", CIPHER)?;
        }
        let user = response.get("username")?.to_owned();
        Ok(UncheckedResponse {
            identifier: BASE64_STANDARD.decode(&user).or(Err(SaslError::Directive("username")))?,
            user,
            nonce: self.nonce,
            client_nonce: response.get("cnonce")?.to_owned(),
            proof: response.get("response")?.to_owned(),
            level,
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
    level: Protection,
}

impl UncheckedResponse {
    /// Gives the server's last message and its layer if the client knew `password`.
    pub fn check(&self, password: &[u8]) -> Result<(Vec<u8>, Option<Layer>), SaslError> {
        let proofs =
            Proofs::new(&self.user, password, [&self.nonce, &self.client_nonce], self.level);
        if !same(&self.proof, &proofs.client) {
            return Err(SaslError::WrongPassword);
        }
        let layer = Layer::of_digest(&proofs.session, self.level, Side::Server);
        Ok((format!("rspauth={}", proofs.server).into_bytes(), layer))
    }
}

/// The client's answer to a challenge.
pub struct Response {
    pub message: Vec<u8>,
    proofs: Proofs,
    level: Protection,
}

impl Response {
    /// It chooses the first of `levels` that the server offers.
    pub fn to(
        challenge: &[u8],
        identifier: &[u8],
        password: &[u8],
        levels: &[Protection],
    ) -> Result<Response, SaslError> {
        Response::with_nonce(challenge, identifier, password, levels, &fresh_nonce())
    }

    fn with_nonce(
        challenge: &[u8],
        identifier: &[u8],
        password: &[u8],
        levels: &[Protection],
        client_nonce: &str,
    ) -> Result<Response, SaslError> {
        let challenge = Directives::parse(challenge)?;
        challenge.expect("realm", REALM)?;
        let level = agree(levels, |level| challenge.lists("qop", qop(level)))?;
        let (user, nonce) = (BASE64_STANDARD.encode(identifier), challenge.get("nonce")?);
        let proofs = Proofs::new(&user, password, [nonce, client_nonce], level);
        let mut message = format!(
            "charset=utf-8,username=\"{user}\",realm=\"{REALM}\",nonce=\"{}\",nc={NONCE_COUNT},\
             cnonce=\"{client_nonce}\",digest-uri=\"{URI}\",response={},qop={}",
            escape(nonce),
            proofs.client,
            qop(level),
        );
        if level == Protection::Privacy {
            if !challenge.lists("cipher", CIPHER) {
                return Err(SaslError::Directive("cipher"));
            }
            message += &format!(",cipher=\"{CIPHER}\"");
        }
        Ok(Response { message: message.into_bytes(), proofs, level })
    }

    /// Gives the client's layer if the server knew the password.
    pub fn check_server(&self, message: &[u8]) -> Result<Option<Layer>, SaslError> {
        if !same(Directives::parse(message)?.get("rspauth")?, &self.proofs.server) {
            return Err(SaslError::UnprovenServer);
        }
        Ok(Layer::of_digest(&self.proofs.session, self.level, Side::Client))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &[Protection] = &[Protection::Authentication];

    fn challenge() -> Challenge {
        Challenge {
            nonce: "kY0MX11rXepBeRIsNOKYLHjeB+civJNv67FUFteF".to_owned(),
            levels: PLAIN.to_vec(),
        }
    }

    #[test]
    fn both_halves_give_the_digests_of_a_java_client() {
        let identifier = BASE64_STANDARD.decode("Cg0KCQgBEMfO2e+qNBABEAE=").unwrap();
        let password = BASE64_STANDARD.decode("6MRbLYt0gMAyL3bpX1CgDGpr5wI=").unwrap();
        let nonce = "bAx07QkMncpQpdZxrcOC+5n1r3AvrSjhhyi2P6cw";
        let response =
            Response::with_nonce(&challenge().message(), &identifier, &password, PLAIN, nonce)
                .unwrap();

        let unchecked = challenge().read_response(&response.message).unwrap();
        assert_eq!(unchecked.proof, "2e6dd6ac7b98a65f1b3f03c2b55f28ce");
        assert_eq!(unchecked.identifier, identifier);
        assert_eq!(unchecked.check(b"another").err(), Some(SaslError::WrongPassword));
        let (last, _) = unchecked.check(&password).unwrap();
        assert_eq!(last, b"rspauth=66bab4bffb89e7f41e91186960c0f63a");
        assert!(response.check_server(&last).unwrap().is_none());
        assert_eq!(response.check_server(b"rspauth=00").err(), Some(SaslError::UnprovenServer));
    }

    #[test]
    fn a_response_is_good_for_one_challenge_only() {
        let response =
            Response::to(&Challenge::fresh(PLAIN).message(), b"id", b"password", PLAIN).unwrap();
        let replayed = Challenge::fresh(PLAIN).read_response(&response.message);
        assert_eq!(replayed.err(), Some(SaslError::Directive("nonce")));
    }

    #[test]
    fn a_level_that_was_not_offered_is_refused() {
        let strict = Challenge { levels: vec![Protection::Privacy], ..challenge() };
        let refused = Response::to(&strict.message(), b"id", b"password", PLAIN).err();
        assert_eq!(refused, Some(SaslError::NoCommonProtection(PLAIN.to_vec())));
        let weak = Response::to(&challenge().message(), b"id", b"password", PLAIN).unwrap();
        let refused = strict.read_response(&weak.message).err();
        assert_eq!(refused, Some(SaslError::NoCommonProtection(vec![Protection::Privacy])));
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
