//! DIGEST-MD5's integrity and privacy (RFC 2831, sections 2.3 and 2.4).
//!
//! The one cipher is `3des`, which Java offers, and takes whenever it is offered.

use hmac::{Hmac, KeyInit, Mac};
use md5::{Digest, Md5};

use super::SaslError;
use super::triple_des::{BLOCK, TripleDes};

pub const CIPHER: &str = "3des";
const MAC: usize = 10;
const MESSAGE_TYPE: [u8; 2] = [0, 1];

#[derive(Clone, Copy)]
pub enum Side {
    Client,
    Server,
}

pub struct DigestLayer {
    outgoing: Direction,
    incoming: Direction,
}

struct Direction {
    mac: Hmac<Md5>,
    cipher: Option<TripleDes>,
    next_number: u32,
}

impl Direction {
    fn new(session: &[u8; 16], encrypts: bool, name: &str) -> Direction {
        let key = |words: String| Md5::new().chain_update(session).chain_update(words).finalize();
        let signing = key(format!("Digest session key to {name} signing key magic constant"));
        let sealing = key(format!("Digest H(A1) to {name} sealing key magic constant"));
        let cipher = encrypts.then(|| {
            let keys = [des_key(&sealing[..7]), des_key(&sealing[7..14])].concat();
            TripleDes::new(&keys, std::array::from_fn(|index| sealing[8 + index]))
        });
        let mac = Hmac::new_from_slice(&signing).expect("HMAC takes a key of any size");
        Direction { mac, cipher, next_number: 0 }
    }

    /// The next message's number, and the MAC that has read it.
    fn begin(&mut self) -> Result<([u8; 4], Hmac<Md5>), SaslError> {
        let number = self.next_number.to_be_bytes();
        self.next_number = self.next_number.checked_add(1).ok_or(SaslError::Tampered)?;
        Ok((number, self.mac.clone().chain_update(number)))
    }
}

/// Spreads 56 bits over the upper seven bits of eight bytes. DES ignores the lowest of each.
fn des_key(seven: &[u8]) -> [u8; 8] {
    let bits = seven.iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
    std::array::from_fn(|index| ((bits >> (49 - 7 * index)) << 1) as u8)
}

impl DigestLayer {
    pub fn new(session: &[u8; 16], encrypts: bool, side: Side) -> DigestLayer {
        let (outgoing, incoming) = match side {
            Side::Client => ("client-to-server", "server-to-client"),
            Side::Server => ("server-to-client", "client-to-server"),
        };
        DigestLayer {
            outgoing: Direction::new(session, encrypts, outgoing),
            incoming: Direction::new(session, encrypts, incoming),
        }
    }

    pub fn wrap(&mut self, plain: &[u8]) -> Result<Vec<u8>, SaslError> {
        let (number, mac) = self.outgoing.begin()?;
        let mut token = Vec::with_capacity(plain.len() + BLOCK + MAC + 6);
        token.extend(plain);
        if self.outgoing.cipher.is_some() {
            let padding = BLOCK - (plain.len() + MAC) % BLOCK;
            token.resize(plain.len() + padding, padding as u8);
        }
        token.extend(&mac.chain_update(plain).finalize().into_bytes()[..MAC]);
        if let Some(cipher) = &mut self.outgoing.cipher {
            cipher.encrypt(&mut token)?;
        }
        token.extend(MESSAGE_TYPE.into_iter().chain(number));
        Ok(token)
    }

    pub fn unwrap(&mut self, token: &[u8]) -> Result<Vec<u8>, SaslError> {
        let (number, mac) = self.incoming.begin()?;
        let body = token.strip_suffix(&number).and_then(|rest| rest.strip_suffix(&MESSAGE_TYPE));
        let mut body = body.ok_or(SaslError::Tampered)?.to_vec();
        if let Some(cipher) = &mut self.incoming.cipher {
            cipher.decrypt(&mut body)?;
        }
        let (padded, given) = body.split_last_chunk::<MAC>().ok_or(SaslError::Tampered)?;
        let plain = if self.incoming.cipher.is_some() { unpad(padded) } else { Some(padded) };
        // Wrong padding costs a MAC too, so that the time taken does not tell the two faults apart.
        let check = mac.chain_update(plain.unwrap_or(padded)).verify_truncated_left(given);
        let length = plain.filter(|_| check.is_ok()).ok_or(SaslError::Tampered)?.len();
        body.truncate(length);
        Ok(body)
    }
}

fn unpad(padded: &[u8]) -> Option<&[u8]> {
    let count = *padded.last()?;
    let (plain, padding) = padded.split_at_checked(padded.len().checked_sub(count.into())?)?;
    let is_right =
        (1..=BLOCK).contains(&padding.len()) && padding.iter().all(|byte| *byte == count);
    is_right.then_some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(session: &str, encrypts: bool) -> [DigestLayer; 2] {
        let session = hex::decode(session).unwrap().try_into().unwrap();
        [Side::Server, Side::Client].map(|side| DigestLayer::new(&session, encrypts, side))
    }

    const SESSIONS: [(&str, bool, &str); 2] = [
        ("481e40884d343ed5a62a3e7674315328", false, "00030d4d0479e35a03b0bf6163135b000100000000"),
        ("3314b9d9604318fa285aede258315a6e", true, "3782bb9f624d35cd0b3e8dc1ba6f1268000100000000"),
    ];

    #[test]
    fn tokens_are_those_that_java_accepts() {
        for (session, encrypts, token) in SESSIONS {
            let ([mut server, mut client], plain) = (pair(session, encrypts), [0, 3, 13, 77, 4]);
            assert_eq!(hex::encode(server.wrap(&plain).unwrap()), token);
            assert_eq!(client.unwrap(&hex::decode(token).unwrap()).unwrap(), plain);
            for length in 0..20 {
                let plain = vec![7; length];
                assert_eq!(server.unwrap(&client.wrap(&plain).unwrap()).unwrap(), plain);
            }
        }
    }

    #[test]
    fn a_token_that_is_changed_cut_repeated_or_reflected_is_refused() {
        for (session, encrypts, token) in SESSIONS {
            let token = hex::decode(token).unwrap();
            let is_refused = |token: &[u8]| pair(session, encrypts)[1].unwrap(token).is_err();
            for at in 0..token.len() {
                let mut changed = token.clone();
                changed[at] ^= 1;
                assert!(is_refused(&changed) && is_refused(&token[..at]), "at {at}");
                assert!(is_refused(&token[at + 1..]), "from {at}");
            }
            let [mut server, mut client] = pair(session, encrypts);
            assert_eq!(server.unwrap(&token), Err(SaslError::Tampered));
            assert!(client.unwrap(&token).is_ok());
            assert_eq!(client.unwrap(&token), Err(SaslError::Tampered));
        }
    }
}
