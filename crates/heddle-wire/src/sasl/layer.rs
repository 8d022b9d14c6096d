//! The protection of the messages that follow a login.

use heddle_gss::Context;
use heddle_model::Protection;

use super::SaslError;
use super::digest_layer::{DigestLayer, Side};

/// Messages are numbered, so each must be sent, and unwrapped, in its turn.
pub struct Layer(Kind);

enum Kind {
    Digest(Box<DigestLayer>),
    Kerberos { context: Context, encrypts: bool },
}

impl Layer {
    pub(super) fn of_digest(session: &[u8; 16], level: Protection, side: Side) -> Option<Layer> {
        let layer = || DigestLayer::new(session, level == Protection::Privacy, side).into();
        (level != Protection::Authentication).then(|| Layer(Kind::Digest(layer())))
    }

    pub(super) fn of_kerberos(context: Context, level: Protection) -> Option<Layer> {
        let kind = Kind::Kerberos { context, encrypts: level == Protection::Privacy };
        (level != Protection::Authentication).then_some(Layer(kind))
    }

    pub fn wrap(&mut self, plain: &[u8]) -> Result<Vec<u8>, SaslError> {
        match &mut self.0 {
            Kind::Digest(layer) => layer.wrap(plain),
            Kind::Kerberos { context, encrypts } => Ok(context.wrap(plain, *encrypts)?),
        }
    }

    /// After an error, the connection must be closed.
    pub fn unwrap(&mut self, token: &[u8]) -> Result<Vec<u8>, SaslError> {
        match &mut self.0 {
            Kind::Digest(layer) => layer.unwrap(token),
            Kind::Kerberos { context, encrypts } => {
                let (plain, was_encrypted) = context.unwrap(token)?;
                if *encrypts && !was_encrypted { Err(SaslError::Unprotected) } else { Ok(plain) }
            }
        }
    }
}
