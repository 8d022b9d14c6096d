//! Two-key 3DES in CBC mode, whose state runs on from one message to the next.

// Hadoop's clients offer no better cipher with a token.
#![expect(deprecated)]

use aws_lc_rs::cipher::{
    DES_EDE_FOR_LEGACY_USE_ONLY, DecryptingKey, DecryptionContext, EncryptingKey,
    EncryptionContext, UnboundCipherKey,
};

use super::SaslError;

pub const BLOCK: usize = 8;

pub struct TripleDes {
    /// The library refuses the few weak keys. Every message then fails, and the client logs in again.
    keys: Option<(EncryptingKey, DecryptingKey)>,
    last_block: [u8; BLOCK],
}

impl TripleDes {
    pub fn new(key: &[u8], first_block: [u8; BLOCK]) -> TripleDes {
        let key = || UnboundCipherKey::new(&DES_EDE_FOR_LEGACY_USE_ONLY, key);
        let keys =
            key().and_then(EncryptingKey::cbc).ok().zip(key().and_then(DecryptingKey::cbc).ok());
        TripleDes { keys, last_block: first_block }
    }

    /// `message` must be one or more whole blocks.
    pub fn encrypt(&mut self, message: &mut [u8]) -> Result<(), SaslError> {
        let (key, _) = self.keys.as_ref().ok_or(SaslError::Malformed)?;
        let context = EncryptionContext::Iv64(self.last_block.into());
        key.less_safe_encrypt(message, context).map_err(|_| SaslError::Malformed)?;
        self.last_block = *message.last_chunk().ok_or(SaslError::Malformed)?;
        Ok(())
    }

    pub fn decrypt(&mut self, message: &mut [u8]) -> Result<(), SaslError> {
        let (_, key) = self.keys.as_ref().ok_or(SaslError::Malformed)?;
        let is_whole = message.len().is_multiple_of(BLOCK);
        let last = *message.last_chunk().filter(|_| is_whole).ok_or(SaslError::Tampered)?;
        let context = DecryptionContext::Iv64(std::mem::replace(&mut self.last_block, last).into());
        key.decrypt(message, context).map(drop).map_err(|_| SaslError::Tampered)
    }
}
