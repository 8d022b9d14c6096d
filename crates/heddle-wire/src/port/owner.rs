//! Asks Linux who owns the other end of a connection within this machine. See sock_diag(7).

use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};

use bytes::{Buf, BufMut};
use socket2::{Socket, Type};
use tokio::net::TcpStream;

const AF_INET: u8 = 2;
const AF_INET6: u8 = 10;
const AF_NETLINK: i32 = 16;
const IPPROTO_TCP: u8 = 6;
const NETLINK_SOCK_DIAG: i32 = 4;
const NLM_F_REQUEST: u16 = 1;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const TCP_LISTEN: u8 = 10;

/// The size of `nlmsghdr` and `inet_diag_req_v2` together.
const QUESTION_BYTES: u32 = 72;
/// Places in an answer, which is a `nlmsghdr` and then an `inet_diag_msg` or an error number.
const KIND_AT: usize = 4;
const ERROR_AT: usize = 16;
const STATE_AT: usize = 17;
const UID_AT: usize = 80;
const INODE_AT: usize = 84;

/// It is one look-up in the kernel's table of sockets, and never waits.
pub fn of_peer(stream: &TcpStream) -> io::Result<u32> {
    let uid = of_socket(stream.peer_addr()?, stream.local_addr()?)?;
    // Had the connection been reset before the look-up, its addresses could be another's by now.
    stream.peer_addr().map(|_| uid)
}

fn of_socket(from: SocketAddr, to: SocketAddr) -> io::Result<u32> {
    let kind = Type::DGRAM.nonblocking();
    let mut kernel = Socket::new(AF_NETLINK.into(), kind, Some(NETLINK_SOCK_DIAG.into()))?;
    kernel.send(&question(from, to))?;
    // Whatever a short answer lacks reads as 0, which is no inode.
    let mut answer = [0; 512];
    let _length = kernel.read(&mut answer)?;
    let at = |place: usize| &answer[place..];
    if at(KIND_AT).get_u16_ne() != SOCK_DIAG_BY_FAMILY {
        return Err(io::Error::from_raw_os_error(at(ERROR_AT).get_i32_ne().saturating_neg()));
    }
    // A closed socket has no inode, and shows root as its owner. Where the socket is gone
    // altogether, the kernel describes whatever listens on its port.
    if at(INODE_AT).get_u32_ne() == 0 || answer[STATE_AT] == TCP_LISTEN {
        return Err(io::Error::other("the peer has closed its socket"));
    }
    Ok(at(UID_AT).get_u32_ne())
}

/// The kernel files an IPv6 socket with mapped addresses under IPv4.
fn question(from: SocketAddr, to: SocketAddr) -> Vec<u8> {
    let addresses = [from, to].map(|end| end.ip().to_canonical());
    let mut bytes = Vec::new();
    bytes.put_u32_ne(QUESTION_BYTES);
    bytes.put_u16_ne(SOCK_DIAG_BY_FAMILY);
    bytes.put_u16_ne(NLM_F_REQUEST);
    bytes.put_bytes(0, 8); // The sequence number and the sender are not needed.
    bytes.extend([if addresses[0].is_ipv4() { AF_INET } else { AF_INET6 }, IPPROTO_TCP, 0, 0]);
    bytes.put_u32_ne(u32::MAX); // The socket may be in any state.
    bytes.put_u16(from.port());
    bytes.put_u16(to.port());
    for address in addresses {
        match address {
            IpAddr::V4(address) => bytes.extend(address.octets().into_iter().chain([0; 12])),
            IpAddr::V6(address) => bytes.extend(address.octets()),
        }
    }
    bytes.put_u32_ne(0); // It is bound to no interface.
    bytes.put_u64_ne(u64::MAX); // Its cookie is not known.
    bytes
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn an_open_socket_has_its_owner_and_a_closed_one_has_none() {
        let own = std::fs::metadata("/proc/self").unwrap().uid();
        let (plain, mapped) = ("127.0.0.1", "::ffff:127.0.0.1");
        for (listen, call) in [(plain, plain), (plain, mapped), (mapped, plain), ("::1", "::1")] {
            if [listen, call] != [plain; 2] && TcpListener::bind("[::1]:0").await.is_err() {
                return eprintln!("skipped in part: this machine has no IPv6");
            }
            let listener = TcpListener::bind((listen, 0)).await.unwrap();
            let port = listener.local_addr().unwrap().port();
            let client = TcpStream::connect((call, port)).await.unwrap();
            let (stream, _) = listener.accept().await.unwrap();
            assert_eq!(of_peer(&stream).unwrap(), own, "{call} to {listen}");
            drop(client);
            assert!(of_peer(&stream).is_err(), "{call} to {listen}");
            let only_listens = listener.local_addr().unwrap();
            assert!(of_socket(only_listens, only_listens).is_err());
        }
    }
}
