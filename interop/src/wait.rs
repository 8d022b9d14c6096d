use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Calls `probe` until it gives a value or an error. `what` completes "gave up waiting for".
pub fn wait_for<T>(
    what: &str,
    limit: Duration,
    mut probe: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let started = Instant::now();
    loop {
        if let Some(value) = probe()? {
            return Ok(value);
        }
        ensure!(started.elapsed() < limit, "gave up waiting for {what} after {limit:?}");
        thread::sleep(Duration::from_millis(50));
    }
}
