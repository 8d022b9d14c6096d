//! Calls into the system's libraries, which can block.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

/// Runs `work` on a thread where it holds up no task.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// The name that `_HOST` stands for at `ip`. As in Java, it is the address itself unless that has a
/// name which leads back to it.
pub async fn canonical_name(ip: IpAddr) -> io::Result<String> {
    let ip = ip.to_canonical();
    blocking(move || {
        let (name, _) = dns_lookup::getnameinfo(&SocketAddr::new(ip, 0), 0)?;
        let found = (name.as_str(), 0).to_socket_addrs();
        let leads_back = found.is_ok_and(|mut found| found.any(|address| address.ip() == ip));
        Ok(if leads_back { name } else { ip.to_string() })
    })
    .await
}
