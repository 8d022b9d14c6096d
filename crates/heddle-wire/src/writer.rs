//! Writes protobuf straight from the model, for the messages that are made for every container.
//! Building prost's structs for those would take some thirty allocations a container.

use heddle_model::{AttemptId, ContainerId, Host, NodeId, ResourceTypes, Resources};
use prost::Message;

use crate::convert::Wire;

/// Protobuf's wire types, which are the low three bits of a field's key.
pub const VARINT: u8 = 0;
pub const DELIMITED: u8 = 2;

/// The key of a field whose number is under 32. It takes one byte on the wire if that is under 16.
pub const fn key(number: u8, wire_type: u8) -> u8 {
    number << 3 | wire_type
}

/// Each method adds one field, whose number comes first.
#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    /// An `int32`, an `int64` or an enum.
    #[inline]
    pub fn int(&mut self, number: u8, value: impl Into<i64>) {
        self.0.push(key(number, VARINT));
        self.varint(value.into().cast_unsigned());
    }

    #[inline]
    pub fn bytes(&mut self, number: u8, bytes: impl AsRef<[u8]>) {
        self.varint(key(number, DELIMITED).into());
        self.varint(bytes.as_ref().len() as u64);
        self.0.extend_from_slice(bytes.as_ref());
    }

    /// Gives what `write` has written.
    #[inline]
    pub fn message(&mut self, number: u8, write: impl FnOnce(&mut Writer)) -> &[u8] {
        self.0.extend_from_slice(&[key(number, DELIMITED), 0]);
        let start = self.0.len();
        write(self);
        let length = self.0.len() - start;
        let (mut at, mut rest) = (start - 1, length);
        while rest >= 0x80 {
            self.0.insert(at, rest as u8 | 0x80);
            (at, rest) = (at + 1, rest >> 7);
        }
        self.0[at] = rest as u8;
        &self.0[at + 1..]
    }

    /// Adds all the fields of `message`.
    pub fn merge(&mut self, message: &impl Message) {
        message.encode(&mut self.0).expect("a vector grows as needed");
    }

    pub fn attempt_id(&mut self, number: u8, id: AttemptId) {
        self.message(number, |attempt| {
            attempt.message(1, |app| {
                app.int(1, id.app.number.cast_signed());
                app.int(2, id.app.cluster.cast_signed());
            });
            attempt.int(2, id.number.cast_signed());
        });
    }

    pub fn container_id(&mut self, number: u8, id: ContainerId) {
        self.message(number, |container| {
            container.attempt_id(2, id.attempt);
            container.int(3, id.number.cast_signed());
        });
    }

    pub fn node_id(&mut self, number: u8, id: &NodeId) {
        self.message(number, |node| {
            node.bytes(1, id.host.as_str());
            node.int(2, id.port);
        });
    }

    /// Writes an address as `host:port`.
    pub fn address(&mut self, number: u8, host: &Host, port: u16) {
        self.message(number, |text| {
            text.0.extend_from_slice(host.as_str().as_bytes());
            text.0.push(b':');
            text.0.extend_from_slice(itoa::Buffer::new().format(port).as_bytes());
        });
    }

    pub fn priority(&mut self, number: u8, priority: i32) {
        self.message(number, |message| message.int(1, priority));
    }

    pub fn resources(&mut self, number: u8, amount: &Resources, types: &ResourceTypes) {
        self.message(number, |message| match i32::try_from(amount.vcores) {
            Ok(vcores) if amount.amounts().skip(2).all(|custom| custom == 0) => {
                message.int(1, amount.memory);
                message.int(2, vcores);
            }
            _ => message.merge(&amount.to_proto(types)),
        });
    }
}
