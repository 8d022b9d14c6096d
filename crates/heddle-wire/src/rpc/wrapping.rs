//! Above the level `authentication`, the stream of frames travels in pieces inside SASL frames.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use tokio::task::JoinHandle;

use super::SASL_CALL;
use super::client::start_frame;
use super::connection::success;
use super::frame::Frame;
use crate::blocking;
use crate::proto::common::rpc_sasl_proto::SaslState;
use crate::proto::common::{RpcRequestHeaderProto, RpcResponseHeaderProto, RpcSaslProto};
use crate::sasl::{self, Layer, SaslError};

/// More bytes than a SASL frame adds to what it wraps.
pub const OVERHEAD: usize = 1 << 10;
/// Once wrapped, this fits the 64 KiB that both mechanisms announce.
const PIECE: usize = (64 << 10) - OVERHEAD;
/// To encrypt more would hold up the other connections of this thread.
const LARGE: usize = 16 << 10;

/// Which end of a connection this is. The two ends' frames have different headers.
#[derive(Clone, Copy)]
pub enum End {
    Client,
    Server,
}

pub struct Wrapping {
    layer: Arc<Mutex<Layer>>,
    end: End,
    /// A large frame that another thread is unwrapping.
    unwrapping: Option<JoinHandle<Result<Vec<u8>, SaslError>>>,
}

impl Wrapping {
    pub fn new(layer: Layer, end: End) -> Wrapping {
        Wrapping { layer: Arc::new(layer.into()), end, unwrapping: None }
    }

    /// Gives the frames that carry `plain`. They must be sent before any that are wrapped later.
    pub async fn wrap(&mut self, plain: Vec<u8>) -> Result<Vec<u8>, SaslError> {
        if plain.len() <= LARGE && self.unwrapping.is_none() {
            return wrap(&mut self.layer.lock(), self.end, &plain);
        }
        let (layer, end) = (self.layer.clone(), self.end);
        blocking(move || wrap(&mut layer.lock(), end, &plain)).await
    }

    /// Gives the bytes that `frame` carries, or `None` if [`Wrapping::finish_unwrap`] will.
    pub fn unwrap(&mut self, frame: Bytes) -> Result<Option<Vec<u8>>, SaslError> {
        if frame.len() <= LARGE {
            return unwrap(&mut self.layer.lock(), self.end, frame).map(Some);
        }
        let (layer, end) = (self.layer.clone(), self.end);
        let work = move || unwrap(&mut layer.lock(), end, frame);
        self.unwrapping = Some(tokio::task::spawn_blocking(work));
        Ok(None)
    }

    /// Gives `None` at once if no frame is being unwrapped. Loses nothing if it is cancelled.
    pub async fn finish_unwrap(&mut self) -> Result<Option<Vec<u8>>, SaslError> {
        let Some(unwrapping) = &mut self.unwrapping else { return Ok(None) };
        let outcome = unwrapping.await;
        self.unwrapping = None;
        outcome.unwrap_or(Err(SaslError::Malformed)).map(Some)
    }
}

fn wrap(layer: &mut Layer, end: End, plain: &[u8]) -> Result<Vec<u8>, SaslError> {
    let mut frames = Vec::new();
    for piece in plain.chunks(PIECE) {
        let header = match end {
            End::Client => start_frame(SASL_CALL, &[]),
            End::Server => Frame::new(&success(SASL_CALL)),
        };
        frames.extend(
            header.with(&sasl::message(SaslState::Wrap, Some(layer.wrap(piece)?))).finish(),
        );
    }
    Ok(frames)
}

fn unwrap(layer: &mut Layer, end: End, mut frame: Bytes) -> Result<Vec<u8>, SaslError> {
    let call_id = match end {
        End::Client => RpcResponseHeaderProto::decode_length_delimited(&mut frame)
            .map(|header| header.call_id.cast_signed()),
        End::Server => {
            RpcRequestHeaderProto::decode_length_delimited(&mut frame).map(|header| header.call_id)
        }
    };
    // Anyone on the way could have written a frame that is not wrapped.
    let message = RpcSaslProto::decode_length_delimited(frame).ok().filter(|message| {
        call_id.is_ok_and(|id| id == SASL_CALL) && message.state == i32::from(SaslState::Wrap)
    });
    layer.unwrap(message.ok_or(SaslError::Unprotected)?.token())
}
