//! Frames by hand, and a relay to the test's own manager that can change them.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread::{self, JoinHandle};

use heddle_wire::proto::common::rpc_sasl_proto::SaslState;
use heddle_wire::proto::common::{RpcRequestHeaderProto, RpcResponseHeaderProto, RpcSaslProto};
use heddle_wire::{CallError, Message, RemoteError};

const PREAMBLE: &[u8; 7] = b"hrpc\x09\0\xdf";
const SASL_CALL: i32 = -33;

/// A frame without its length.
fn read_frame(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut frame).map(|()| frame)
}

fn write_frame(stream: &mut TcpStream, frame: &[u8]) -> io::Result<()> {
    stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
}

pub fn request(call_id: i32, message: &impl Message) -> Vec<u8> {
    let header = RpcRequestHeaderProto { call_id, rpc_kind: Some(2), ..Default::default() };
    [header.encode_length_delimited_to_vec(), message.encode_length_delimited_to_vec()].concat()
}

fn is_wrapped(mut frame: &[u8]) -> bool {
    RpcRequestHeaderProto::decode_length_delimited(&mut frame).unwrap().call_id == SASL_CALL
        && RpcSaslProto::decode_length_delimited(frame).unwrap().state() == SaslState::Wrap
}

/// A client that sends SASL's messages one by one.
pub struct Raw(TcpStream);

impl Raw {
    pub fn open(address: SocketAddr) -> Raw {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(PREAMBLE).unwrap();
        Raw(stream)
    }

    pub fn say(&mut self, message: &RpcSaslProto) -> Result<RpcSaslProto, CallError> {
        write_frame(&mut self.0, &request(SASL_CALL, message))?;
        let frame = read_frame(&mut self.0)?;
        let mut rest = &frame[..];
        let header = RpcResponseHeaderProto::decode_length_delimited(&mut rest).unwrap();
        match &header.exception_class_name {
            Some(class) => Err(RemoteError::new(class, header.error_msg()).into()),
            None => Ok(RpcSaslProto::decode_length_delimited(rest).unwrap()),
        }
    }
}

/// Given a client's first two wrapped frames, which are its context and its call, it returns those
/// that the server is to get.
pub type Edit = fn([Vec<u8>; 2]) -> Vec<Vec<u8>>;

/// Relays one connection to `server`. The thread gives all the frames that the client has sent.
pub fn relay(server: SocketAddr, edit: Edit) -> (SocketAddr, JoinHandle<Vec<Vec<u8>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let run = move || {
        let ((mut client, _), Raw(mut server)) = (listener.accept().unwrap(), Raw::open(server));
        client.read_exact(&mut [0; PREAMBLE.len()]).unwrap();
        let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
        let (mut seen, mut wrapped) = (Vec::new(), Vec::new());
        while let Ok(frame) = read_frame(&mut client) {
            seen.push(frame.clone());
            wrapped.extend(is_wrapped(&frame).then(|| frame.clone()));
            let frames = match &wrapped[..] {
                [_] => Vec::new(),
                [context, call] => edit([context.clone(), call.clone()]),
                _ => vec![frame],
            };
            frames.iter().for_each(|frame| write_frame(&mut server, frame).unwrap());
        }
        seen
    };
    (address, thread::spawn(run))
}
