//! Hadoop's token storage format, used in launch contexts and in a container's token file.

use std::collections::BTreeMap;

use prost::Message;

use crate::proto::TokenProto;
use crate::proto::common::CredentialsProto;

const MAGIC: &[u8] = b"HDTS";
const WRITABLE_FORMAT: u8 = 0;
const PROTOBUF_FORMAT: u8 = 1;
/// A number above 127 starts with this less the count of its big-endian bytes.
const LONG_NUMBER: u8 = 0x90;

/// Tokens and secrets, each under its alias.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Credentials {
    pub tokens: BTreeMap<String, TokenProto>,
    pub secrets: BTreeMap<String, Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the credentials are not in Hadoop's token storage format: {0}")]
pub struct CredentialsError(&'static str);

impl Credentials {
    /// Reads either format. No bytes are no credentials, and bytes after the end are ignored, as
    /// Spark pads with zeros.
    pub fn decode(bytes: &[u8]) -> Result<Credentials, CredentialsError> {
        if bytes.is_empty() {
            return Ok(Credentials::default());
        }
        match bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first) {
            Some((&WRITABLE_FORMAT, rest)) => Reader(rest).credentials(),
            Some((&PROTOBUF_FORMAT, rest)) => from_protobuf(rest),
            _ => Err(CredentialsError("they start with neither HDTS 0 nor HDTS 1")),
        }
    }

    /// Writes the older format, which every version of Hadoop reads.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = [MAGIC, &[WRITABLE_FORMAT]].concat();
        put_number(&mut out, self.tokens.len());
        for (alias, token) in &self.tokens {
            let TokenProto { identifier, password, kind, service } = token;
            put_items(&mut out, &[alias.as_bytes(), identifier, password]);
            put_items(&mut out, &[kind.as_bytes(), service.as_bytes()]);
        }
        put_number(&mut out, self.secrets.len());
        for (alias, secret) in &self.secrets {
            put_items(&mut out, &[alias.as_bytes(), secret]);
        }
        out
    }

    /// Adds a token under its service's name, in place of any that is there.
    pub fn add_token(&mut self, token: TokenProto) {
        self.tokens.insert(token.service.clone(), token);
    }

    pub fn token_of_kind(&self, kind: &str) -> Option<&TokenProto> {
        self.tokens.values().find(|token| token.kind == kind)
    }
}

fn from_protobuf(bytes: &[u8]) -> Result<Credentials, CredentialsError> {
    let CredentialsProto { tokens, secrets } = CredentialsProto::decode_length_delimited(bytes)
        .or(Err(CredentialsError("their protobuf message is malformed")))?;
    Ok(Credentials {
        tokens: tokens.into_iter().map(|kv| (kv.alias, kv.token.unwrap_or_default())).collect(),
        secrets: secrets.into_iter().map(|kv| (kv.alias, kv.secret.unwrap_or_default())).collect(),
    })
}

fn put_number(out: &mut Vec<u8>, number: usize) {
    if number < 0x80 {
        return out.push(number as u8);
    }
    let bytes = number.to_be_bytes();
    let significant = &bytes[number.leading_zeros() as usize / 8..];
    out.push(LONG_NUMBER - significant.len() as u8);
    out.extend(significant);
}

fn put_items(out: &mut Vec<u8>, items: &[&[u8]]) {
    for item in items {
        put_number(out, item.len());
        out.extend(*item);
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn credentials(&mut self) -> Result<Credentials, CredentialsError> {
        let mut credentials = Credentials::default();
        for _ in 0..self.number()? {
            let (alias, identifier, password) = (self.text()?, self.item()?, self.item()?);
            let (kind, service) = (self.text()?, self.text()?);
            credentials.tokens.insert(alias, TokenProto { identifier, password, kind, service });
        }
        for _ in 0..self.number()? {
            credentials.secrets.insert(self.text()?, self.item()?);
        }
        Ok(credentials)
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8], CredentialsError> {
        self.0.split_off(..count).ok_or(CredentialsError("they end too soon"))
    }

    fn number(&mut self) -> Result<usize, CredentialsError> {
        match self.take(1)?[0] {
            small @ ..0x80 => Ok(small.into()),
            first @ 0x8c..LONG_NUMBER => {
                let bytes = self.take((LONG_NUMBER - first).into())?;
                Ok(bytes.iter().fold(0, |number, byte| (number << 8) | usize::from(*byte)))
            }
            _ => Err(CredentialsError("a length is negative or too large")),
        }
    }

    fn item(&mut self) -> Result<Vec<u8>, CredentialsError> {
        let length = self.number()?;
        Ok(self.take(length)?.to_vec())
    }

    fn text(&mut self) -> Result<String, CredentialsError> {
        String::from_utf8(self.item()?).or(Err(CredentialsError("a name is not UTF-8")))
    }
}
