//! What the server tells systemd, through a socket that stands for systemd's.

use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use heddle_interop::{HeddleServer, ManagerPorts, write_single_queue_conf};
use tempfile::TempDir;

use crate::harness::*;

#[test]
fn it_is_ready_once_it_serves_and_then_keeps_the_watchdog_fed() {
    let (dir, ports) = (TempDir::new().unwrap(), ManagerPorts::reserve().unwrap());
    write_single_queue_conf(&dir.path().join("conf"), &ports, &[]).unwrap();
    let systemd = UnixDatagram::bind(dir.path().join("notify")).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut shell = Command::new("sh");
    let script = r#"WATCHDOG_PID=$$ exec "$0" serve --conf conf --data data"#;
    shell.args(["-c", script, env!("CARGO_BIN_EXE_heddle")]).current_dir(&dir);
    shell.env("NOTIFY_SOCKET", dir.path().join("notify")).env("WATCHDOG_USEC", "2000000");
    let _server = HeddleServer::start_command(&mut shell, &dir.path().join("log")).unwrap();

    let mut messages = std::iter::repeat_with(|| {
        let mut bytes = [0; 256];
        let count = systemd.recv(&mut bytes).unwrap();
        text(&bytes[..count])
    });
    let other = messages.by_ref().take(200).find(|message| message != "WATCHDOG=1\n");
    assert_eq!(other.unwrap(), "READY=1\nSTATUS=active\n");
    assert_eq!(ports.site().text("/health").unwrap(), "active\n");
    assert_eq!(Vec::from_iter(messages.take(3)), ["WATCHDOG=1\n"; 3]);
}
