//! Hadoop's token storage format, used in launch contexts and in a container's token file.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use prost::Message;

use crate::proto::TokenProto;
use crate::proto::common::CredentialsProto;
use crate::writable::{Malformed, Reader, put_items, put_number};

const MAGIC: &[u8] = b"HDTS";
const WRITABLE_FORMAT: u8 = 0;
const PROTOBUF_FORMAT: u8 = 1;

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
            Some((&WRITABLE_FORMAT, rest)) => {
                from_writable(Reader(rest)).map_err(|Malformed(why)| CredentialsError(why))
            }
            Some((&PROTOBUF_FORMAT, rest)) => from_protobuf(rest),
            _ => Err(CredentialsError("they start with neither HDTS 0 nor HDTS 1")),
        }
    }

    /// Writes the older format, which every version of Hadoop reads.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = [MAGIC, &[WRITABLE_FORMAT]].concat();
        put_number(&mut out, self.tokens.len());
        for (alias, token) in &self.tokens {
            put_items(&mut out, &[alias.as_bytes()]);
            token.write(&mut out);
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

fn from_writable(mut reader: Reader) -> Result<Credentials, Malformed> {
    let mut credentials = Credentials::default();
    for _ in 0..reader.count()? {
        credentials.tokens.insert(reader.text()?, TokenProto::read(&mut reader)?);
    }
    for _ in 0..reader.count()? {
        credentials.secrets.insert(reader.text()?, reader.item()?);
    }
    Ok(credentials)
}

impl TokenProto {
    fn read(reader: &mut Reader) -> Result<TokenProto, Malformed> {
        let (identifier, password) = (reader.item()?, reader.item()?);
        Ok(TokenProto { identifier, password, kind: reader.text()?, service: reader.text()? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let TokenProto { identifier, password, kind, service } = self;
        put_items(out, &[identifier, password, kind.as_bytes(), service.as_bytes()]);
    }

    /// The token as URLs and headers carry it. The text holds the password.
    pub fn to_text(&self) -> String {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }

    /// As Hadoop does, this takes either alphabet of Base64, with or without padding.
    pub fn from_text(text: &str) -> Result<TokenProto, Malformed> {
        let text = text.replace('+', "-").replace('/', "_").replace(['=', ' ', '\r', '\n'], "");
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).or(Err(Malformed("it is not Base64")))?;
        TokenProto::read(&mut Reader(&bytes))
    }
}

impl fmt::Debug for TokenProto {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut token = f.debug_struct("TokenProto");
        token.field("kind", &self.kind).field("service", &self.service).finish_non_exhaustive()
    }
}
