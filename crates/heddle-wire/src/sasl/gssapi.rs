//! The last two messages of SASL's GSSAPI mechanism (RFC 4752), which settle the protection.

use heddle_gss::Context;
use heddle_model::Protection;

use super::{SaslError, agree};

pub const MECHANISM: &str = "GSSAPI";
/// The size of the largest wrapped message, 64 KiB, as Java announces it.
const BUFFER_SIZE: [u8; 3] = [1, 0, 0];

fn bit(level: Protection) -> u8 {
    match level {
        Protection::Authentication => 1,
        Protection::Integrity => 2,
        Protection::Privacy => 4,
    }
}

fn write(context: &mut Context, levels: &[Protection]) -> Result<Vec<u8>, SaslError> {
    let mask = levels.iter().fold(0, |mask, level| mask | bit(*level));
    let [high, middle, low] =
        if mask == bit(Protection::Authentication) { [0; 3] } else { BUFFER_SIZE };
    Ok(context.wrap(&[mask, high, middle, low], false)?)
}

/// The server's message.
pub fn offer(context: &mut Context, levels: &[Protection]) -> Result<Vec<u8>, SaslError> {
    write(context, levels)
}

/// The client's level, and its message.
pub fn choose(
    context: &mut Context,
    offer: &[u8],
    levels: &[Protection],
) -> Result<(Protection, Vec<u8>), SaslError> {
    let [mask, _, _, _] = context.unwrap(offer)?.0[..] else { return Err(SaslError::Malformed) };
    let level = agree(levels, |level| mask & bit(level) != 0)?;
    Ok((level, write(context, &[level])?))
}

/// The level that the client, who is `principal`, has chosen among `levels`.
pub fn read_choice(
    context: &mut Context,
    choice: &[u8],
    principal: &str,
    levels: &[Protection],
) -> Result<Protection, SaslError> {
    let [mask, _, _, _, ref authorization @ ..] = context.unwrap(choice)?.0[..] else {
        return Err(SaslError::Malformed);
    };
    if !authorization.is_empty() && authorization != principal.as_bytes() {
        return Err(SaslError::OtherAuthorization(principal.to_owned()));
    }
    agree(levels, |level| mask == bit(level))
}
