//! The server's log, and the signals that it gets.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::harness::*;
use crate::site::*;

/// A server whose standard error is a pipe that nobody reads yet.
struct Unread(Child);

impl Unread {
    fn start(site: &Site) -> Unread {
        let mut server =
            site.serve().stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let ready = BufReader::new(server.stdout.as_mut().unwrap()).lines().next();
        assert!(ready.unwrap().unwrap().starts_with("Heddle is ready"));
        Unread(server)
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Each is rejected, with an audit line of over 60 kB.
fn submit_many(site: &Site, count: usize) {
    (0..count).for_each(|_| _ = site.submit("true", json!({ "queue": "q".repeat(60_000) })));
}

#[test]
fn a_log_that_nobody_reads_stops_nothing_and_is_saved_at_the_end() {
    let site = Site::new(&[]);
    let mut server = Unread::start(&site);
    submit_many(&site, 5);
    let last = site.submit("true", json!({}));
    kill(Pid::from_raw(server.0.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert!(eventually("the exit", || server.0.try_wait().unwrap()).success());
    let saved = std::fs::read_to_string(site.path("data/unwritten.log")).unwrap();
    assert!(saved.contains(&format!("subject=\"{last} to default\"")));
}

#[test]
fn dropped_lines_are_counted_in_the_log_and_in_the_metrics() {
    let site = Site::new(&[("yarn.resourcemanager.max-completed-applications", "1")]);
    let mut server = Unread::start(&site);
    submit_many(&site, 300);
    let metrics = site.ports.site().text("/metrics").unwrap();
    let line =
        metrics.lines().find(|line| line.starts_with("Hadoop_ResourceManager_DroppedAuditLines"));
    let dropped: usize = line.unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    let lines = BufReader::new(server.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut written = 0;
    for line in lines {
        if line.contains("operation=\"submit\"") {
            written += 1;
        }
        if line.contains("were dropped") {
            assert!(line.contains(&format!("audit_lines={dropped}")), "{line}");
            break;
        }
    }
    assert!(dropped > 0 && dropped + written == 300, "{dropped} and {written}");
}

#[test]
fn a_hangup_refreshes_the_configuration() {
    let mut site = Site::started(&[]);
    site.set_queues(&[
        ("root.queues", "default,b"),
        ("root.default.capacity", "50"),
        ("root.b.capacity", "50"),
    ]);
    kill(Pid::from_raw(site.process().id().cast_signed()), Signal::SIGHUP).unwrap();
    eventually("the new queue", || site.output(&["queues"]).contains("root.b").then_some(()));

    site.set_queues(&[("root.queues", "default,b"), ("root.b.capacity", "10")]);
    kill(Pid::from_raw(site.process().id().cast_signed()), Signal::SIGHUP).unwrap();
    site.await_log("the refresh was refused");
}
