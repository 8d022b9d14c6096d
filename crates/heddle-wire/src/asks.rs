//! Reads an `allocate` call without making a message of each ask.
//!
//! A job that wants to run near its data sends an ask for each host and each rack. They differ only
//! in their names and counts, so only the first of such a run is decoded whole.

use bytes::Bytes;
use heddle_model::{AllocateRequest, Ask, Location, Refusal, ResourceTypes};
use prost::{DecodeError, Message};

use crate::convert::Wire;
use crate::fields::Fields;
use crate::proto::{AllocateRequestProto, ResourceRequestProto};
use crate::writer::{DELIMITED, key};

const ASK: u8 = key(1, DELIMITED);
const NAME: u8 = 2;
const COUNT: u8 = 4;

/// An `AllocateRequestProto`, as the manager takes it.
#[derive(Debug)]
pub struct AllocateCall {
    /// The asks that come before those of `rest`.
    rows: Vec<Row>,
    rest: AllocateRequestProto,
}

#[derive(Debug)]
enum Row {
    Whole(Box<ResourceRequestProto>),
    /// It is like the one before in all but this.
    Alike {
        location: Location,
        count: u32,
    },
}

/// An ask in the usual layout.
struct Parts<'a> {
    name: &'a str,
    count: u32,
    /// The bytes of all its other fields.
    others: [&'a [u8]; 3],
}

impl<'a> Parts<'a> {
    fn of(ask: &'a [u8]) -> Option<Parts<'a>> {
        let mut fields = Fields(ask);
        let (priority, name) = (fields.message(key(1, DELIMITED))?.0, fields.text(NAME)?);
        let (size, count) = (fields.message(key(3, DELIMITED))?.0, fields.int32(COUNT)?);
        let later = fields.0;
        while !fields.0.is_empty() {
            // A field that is repeated would overrule the first.
            fields.next().filter(|(key, _)| key >> 3 > COUNT)?;
        }
        Some(Parts { name, count, others: [priority, size, later] })
    }
}

impl From<AllocateRequestProto> for AllocateCall {
    fn from(rest: AllocateRequestProto) -> AllocateCall {
        AllocateCall { rows: Vec::new(), rest }
    }
}

impl AllocateCall {
    pub fn decode_length_delimited(bytes: Bytes) -> Result<AllocateCall, DecodeError> {
        match AllocateCall::read(&bytes) {
            Some(call) => Ok(call),
            None => AllocateRequestProto::decode_length_delimited(bytes).map(Into::into),
        }
    }

    fn read(bytes: &[u8]) -> Option<AllocateCall> {
        let mut fields = Fields(Fields(bytes).delimited()?);
        let (mut rows, mut last) = (Vec::new(), None);
        while fields.0.first() == Some(&ASK) {
            let ask = fields.message(ASK)?.0;
            rows.push(match Parts::of(ask) {
                Some(Parts { name, count, others }) if last == Some(others) => {
                    Row::Alike { location: name.into(), count }
                }
                parts => {
                    last = parts.map(|parts| parts.others);
                    Row::Whole(ResourceRequestProto::decode(ask).ok()?.into())
                }
            });
        }
        Some(AllocateCall { rows, rest: AllocateRequestProto::decode(fields.0).ok()? })
    }

    pub fn into_request(self, types: &ResourceTypes) -> Result<AllocateRequest, Refusal> {
        let mut asks = Vec::<Ask>::with_capacity(self.rows.len());
        for row in self.rows {
            asks.push(match row {
                Row::Whole(ask) => Ask::from_proto(*ask, types)?,
                Row::Alike { location, count } => {
                    Ask { location, count, ..asks.last().expect("a run has a first").clone() }
                }
            });
        }
        let mut request = AllocateRequest::from_proto(self.rest, types)?;
        asks.append(&mut request.asks);
        Ok(AllocateRequest { asks, ..request })
    }
}
