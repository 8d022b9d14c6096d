//! Opens the keys and secrets that JKS and JCEKS files keep under a password.

use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use md5::Md5;
use sha1::{Digest, Sha1};
use subtle::ConstantTimeEq;
use x509_parser::der_parser::der::{DerObject, parse_der};

use crate::FormatError::{self, Damaged, WrongKeyPassword};

const JKS_PROTECTION: &str = "1.3.6.1.4.1.42.2.17.1.1";
const JCEKS_PROTECTION: &str = "1.3.6.1.4.1.42.2.19.1";
/// Java takes no more.
const MOST_ROUNDS: u32 = 5_000_000;

pub(crate) fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn pair<'a, 'b>(sequence: &'a DerObject<'b>) -> Option<(&'a DerObject<'b>, &'a DerObject<'b>)> {
    match &sequence.as_sequence().ok()?[..] {
        [first, second] => Some((first, second)),
        _ => None,
    }
}

/// Returns the PKCS #8 key in an `EncryptedPrivateKeyInfo`.
pub(crate) fn open_key(protected: &[u8], password: &str) -> Result<Vec<u8>, FormatError> {
    let (_, info) = parse_der(protected).map_err(|_| Damaged)?;
    let (algorithm, data) = pair(&info).ok_or(Damaged)?;
    let data = data.as_slice().map_err(|_| Damaged)?;
    let algorithm = algorithm.as_sequence().map_err(|_| Damaged)?;
    let name = algorithm.first().and_then(|name| Some(name.as_oid().ok()?.to_id_string()));
    match (name.as_deref(), algorithm.get(1)) {
        (Some(JKS_PROTECTION), _) => open_jks(data, password),
        (Some(JCEKS_PROTECTION), Some(parameters)) => open_jceks(parameters, data, password),
        _ => Err(Damaged),
    }
}

pub(crate) fn open_secret(
    parameters: &[u8],
    sealed: &[u8],
    password: &str,
) -> Result<Vec<u8>, FormatError> {
    open_jceks(&parse_der(parameters).map_err(|_| Damaged)?.1, sealed, password)
}

/// The data is a salt, the key under a mask of chained SHA-1 digests, and a digest of the key.
fn open_jks(data: &[u8], password: &str) -> Result<Vec<u8>, FormatError> {
    let (salt, rest) = data.split_first_chunk::<20>().ok_or(Damaged)?;
    let (masked, check) = rest.split_last_chunk::<20>().ok_or(Damaged)?;
    let keyed = Sha1::new_with_prefix(utf16(password));
    let digest = |bytes: &[u8]| <[u8; 20]>::from(keyed.clone().chain_update(bytes).finalize());
    let mask = std::iter::successors(Some(digest(salt)), |last| Some(digest(last))).flatten();
    let key: Vec<u8> = masked.iter().zip(mask).map(|(byte, mask)| byte ^ mask).collect();
    if digest(&key).ct_eq(check).into() { Ok(key) } else { Err(WrongKeyPassword) }
}

/// Java's `PBEWithMD5AndTripleDES`. Each half of the salt gives half of the key and the IV.
fn open_jceks(parameters: &DerObject, data: &[u8], password: &str) -> Result<Vec<u8>, FormatError> {
    let (salt, rounds) = pair(parameters).ok_or(Damaged)?;
    let salt = salt.as_slice().ok().filter(|salt| salt.len() == 8).ok_or(Damaged)?;
    let rounds = rounds.as_u32().ok().filter(|&rounds| rounds <= MOST_ROUNDS).ok_or(Damaged)?;
    let round = |last: &[u8]| Md5::new_with_prefix(last).chain_update(password).finalize();
    let derive = |half: &[u8]| (1..rounds).fold(round(half), |last, _| round(&last));
    let derived: Vec<u8> = salt.chunks(4).flat_map(derive).collect();
    let (key, iv) = derived.split_at(24);
    let cipher = cbc::Decryptor::<des::TdesEde3>::new_from_slices(key, iv).map_err(|_| Damaged)?;
    cipher.decrypt_padded_vec::<Pkcs7>(data).map_err(|_| WrongKeyPassword)
}
