//! A manager with no embedded node, whose date can be set and whose store can be ZooKeeper.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use heddle_interop::*;
use heddle_model::{AppId, Resources};
use heddle_node::{Node, NodeOptions};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::harness::*;

pub const NO_WAIT: (&str, &str) =
    ("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", "0");

pub struct Site {
    server: Option<HeddleServer>,
    pub zookeeper: Option<ZooKeeper>,
    pub ports: ManagerPorts,
    /// The ports of the standby, which is never started.
    other_ports: ManagerPorts,
    settings: Vec<(&'static str, String)>,
    pub runtime: Runtime,
    pub dir: TempDir,
}

impl Site {
    /// The manager has not started yet.
    pub fn new(more: &[(&'static str, &str)]) -> Site {
        let quick = [
            ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "50"),
            ("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", "300"),
            ("yarn.scheduler.minimum-allocation-mb", "32"),
        ];
        let quick = quick.iter().filter(|(key, _)| more.iter().all(|(own, _)| own != key));
        let site = Site {
            server: None,
            zookeeper: None,
            ports: ManagerPorts::reserve().unwrap(),
            other_ports: ManagerPorts::reserve().unwrap(),
            settings: quick.chain(more).map(|(key, value)| (*key, value.to_string())).collect(),
            runtime: Runtime::new().unwrap(),
            dir: TempDir::new().unwrap(),
        };
        let settings = Vec::from_iter(site.settings.iter().map(|(key, value)| (*key, &**value)));
        write_single_queue_conf(&site.path("conf"), &site.ports, &settings).unwrap();
        site.set_queues(&ONE_QUEUE);
        site
    }

    pub fn started(more: &[(&'static str, &str)]) -> Site {
        let mut site = Site::new(more);
        site.start();
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn set_queues(&self, queues: &[(&str, &str)]) {
        write_queues(
            &self.path("conf"),
            &[&[("maximum-am-resource-percent", "1")], queues].concat(),
        );
    }

    /// Turns failover on or off for the next start. ZooKeeper is started the first time that it is
    /// needed.
    pub fn set_failover(&mut self, is_on: bool) {
        let mut keys = Vec::new();
        if is_on {
            let start = || ZooKeeper::start(self.dir.path()).unwrap();
            let quorum = self.zookeeper.get_or_insert_with(start).address().to_string();
            for (key, value) in [
                ("ha.enabled", "true"),
                ("ha.rm-ids", "a,b"),
                ("ha.id", "a"),
                ("cluster-id", "test"),
                ("zk-address", &quorum),
                ("zk-timeout-ms", "2000"),
            ] {
                keys.push((format!("yarn.resourcemanager.{key}"), value.to_owned()));
            }
            for (id, ports) in [("a", &self.ports), ("b", &self.other_ports)] {
                keys.extend(
                    ports
                        .properties()
                        .into_iter()
                        .map(|(key, value)| (format!("{key}.{id}"), value)),
                );
            }
        }
        write_site(&self.path("conf/core-site.xml"), &keys).unwrap();
    }

    /// Moves the manager's date from the real one, now or from its next start.
    pub fn shift_date(&self, seconds: i64) {
        let (source, library) = (self.path("shifted_date.c"), self.path("shifted_date.so"));
        if !library.exists() {
            fs::write(&source, include_str!("shifted_date.c")).unwrap();
            let flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o"];
            output_of(Command::new("cc").args(flags).args([&library, &source])).unwrap();
        }
        fs::write(self.path("shift.new"), seconds.to_string()).unwrap();
        fs::rename(self.path("shift.new"), self.path("shift")).unwrap();
    }

    pub fn heddle(&self, args: &[&str]) -> Command {
        let mut command = heddle(self.dir.path());
        command.env("HADOOP_CONF_DIR", self.path("conf")).args(args);
        command
    }

    pub fn output(&self, args: &[&str]) -> String {
        output_of(&mut self.heddle(args)).unwrap()
    }

    pub fn serve(&self) -> Command {
        let mut command = self.heddle(&["serve", "--conf", "conf", "--data", "data"]);
        if self.path("shift").exists() {
            command
                .env("LD_PRELOAD", self.path("shifted_date.so"))
                .env("HEDDLE_DATE_SHIFT", self.path("shift"));
        }
        command
    }

    /// Runs a server that must exit by itself with an error, and gives what it has printed.
    pub fn refusal(&self, serve: &mut Command) -> String {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut server = Daemon::spawn("heddle serve", serve, log.path()).unwrap();
        assert_eq!(server.wait(Duration::from_secs(30)).unwrap().code(), Some(1));
        fs::read_to_string(log.path()).unwrap()
    }

    /// Kills any manager that is running, and returns once the new one is active.
    pub fn start(&mut self) {
        self.start_with(&[]);
    }

    pub fn start_with(&mut self, flags: &[&str]) {
        self.kill();
        self.server =
            Some(HeddleServer::start_command(self.serve().args(flags), &self.path("log")).unwrap());
        self.await_active();
    }

    pub fn await_log(&self, words: &str) {
        eventually(words, || {
            fs::read_to_string(self.path("log")).ok()?.contains(words).then_some(())
        });
    }

    pub fn await_active(&mut self) {
        let (web, server) = (self.ports.site(), self.server.as_mut().unwrap().process());
        let is_active = || web.text("/health").ok().filter(|text| text.contains("active"));
        server.wait_until("it to be active", is_active).unwrap();
    }

    pub fn kill(&mut self) {
        self.server.take().map(|mut server| server.process().kill());
    }

    pub fn stop(&mut self) {
        assert!(self.server.take().unwrap().stop().unwrap().success());
    }

    pub fn process(&mut self) -> &mut Daemon {
        self.server.as_mut().unwrap().process()
    }

    /// A node that runs real containers in this process, and so outlives the manager.
    pub fn start_node(&self, memory: i64) -> Node {
        let size = Resources::new(memory, 8);
        let options = NodeOptions::new(
            self.ports.tracker.address(),
            size,
            self.path("node"),
            self.path("logs"),
        );
        self.runtime.block_on(Node::start(options)).unwrap()
    }

    pub fn app(&self, id: AppId) -> Value {
        self.ports.site().rest(&format!("apps/{id}")).unwrap()["app"].take()
    }

    pub fn await_state(&self, id: AppId, state: &str) -> Value {
        eventually(state, || Some(self.app(id)).filter(|app| app["state"] == state))
    }

    pub fn submit(&self, command: &str, more: Value) -> AppId {
        submit(self.ports.site(), self.dir.path(), command, more).unwrap()
    }

    /// How often the command of [`Site::submit`] has been started for an application.
    pub fn starts(&self, id: AppId) -> usize {
        fs::read(self.path(&format!("{id}.starts"))).unwrap_or_default().len()
    }
}

/// A managed application of 64 MiB, with `more` of REST's fields. It notes each start in `dir`.
pub fn submit(web: Web, dir: &std::path::Path, command: &str, more: Value) -> Option<AppId> {
    let post = |route: &str, body: &str| {
        let reply =
            web.send("POST", &format!("/ws/v1/cluster/{route}?user.name=ana"), &[], body).ok();
        reply.filter(|reply| reply.status < 300)
    };
    let new: Value = serde_json::from_str(&post("apps/new-application", "")?.body).ok()?;
    let id = new["application-id"].as_str()?;
    let command = format!("echo >>'{}/{id}.starts'; {command}", dir.display());
    let mut body = json!({
        "application-id": id, "resource": { "memory": 64, "vCores": 1 },
        "am-container-spec": { "commands": { "command": command } },
    });
    body.as_object_mut()?.extend(more.as_object()?.clone());
    post("apps", &body.to_string())?;
    id.parse().ok()
}
