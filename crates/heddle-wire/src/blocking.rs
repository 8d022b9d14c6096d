//! Calls into the system's libraries, which can block.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

use tokio::sync::Semaphore;

const ASKING_KDC_AT_ONCE: usize = 32;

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

/// As [`blocking`], for work that may wait for the KDC. A caller who gives up leaves its thread
/// waiting, so only a few may run, or a silent KDC would come to hold all the threads that there are.
pub async fn asking_kdc<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    static THREADS: Semaphore = Semaphore::const_new(ASKING_KDC_AT_ONCE);
    let permit = THREADS.acquire().await.expect("the semaphore is never closed");
    blocking(move || (work(), permit).0).await
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, RwLock};
    use std::time::Duration;

    use super::*;

    #[test]
    fn callers_who_give_up_on_the_kdc_leave_threads_for_other_work() {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.max_blocking_threads(ASKING_KDC_AT_ONCE + 1).enable_time();
        let (runtime, kdc) = (runtime.build().unwrap(), Arc::new(RwLock::new(())));
        let _silence = kdc.write().unwrap();
        runtime.block_on(async {
            for _ in 0..3 * ASKING_KDC_AT_ONCE {
                let kdc = kdc.clone();
                let call = asking_kdc(move || drop(kdc.read()));
                assert!(tokio::time::timeout(Duration::from_millis(1), call).await.is_err());
            }
            assert_eq!(tokio::time::timeout(Duration::from_secs(60), blocking(|| 1)).await, Ok(1));
        });
    }
}
