//! Apache Hadoop's own ResourceManager, NodeManager, timeline server and JobHistoryServer.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::{Daemon, ManagerPorts, Port, Property, Tools};

const ANSWER_LIMIT: Duration = Duration::from_secs(60);
const MANAGER: &str = "the stock ResourceManager";

#[derive(Clone, Copy, Debug)]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

#[derive(Clone, Debug)]
pub struct StockOptions<'a> {
    /// Where the manager listens, whatever the conf directory says.
    pub ports: &'a ManagerPorts,
    /// Takes this one server's log and all its state. It is created if need be.
    pub scratch: &'a Path,
    pub log_level: LogLevel,
    pub heap_mib: u32,
    /// These come last, so they override the harness's own.
    pub jvm_options: Vec<String>,
}

impl<'a> StockOptions<'a> {
    pub fn new(ports: &'a ManagerPorts, scratch: &'a Path) -> StockOptions<'a> {
        let jvm_options = Vec::new();
        StockOptions { ports, scratch, log_level: LogLevel::Info, heap_mib: 512, jvm_options }
    }
}

/// A running stock ResourceManager.
#[derive(Debug)]
pub struct StockManager {
    daemon: Daemon,
    web: SocketAddr,
}

impl StockManager {
    /// Returns once the manager is active and all its RPC ports and its REST API answer.
    pub fn start(conf_dir: &Path, options: &StockOptions) -> Result<StockManager> {
        let mut manager = StockManager::start_serving(conf_dir, options)?;
        let web = manager.web;
        // The first call loads many classes, which would make a scenario's first check late.
        manager.daemon.wait_until("REST", || get(web, "/ws/v1/cluster/scheduler").ok())?;
        Ok(manager)
    }

    /// As [`StockManager::start`], without reading the queues, which may be too many for one reply.
    pub fn start_serving(conf_dir: &Path, options: &StockOptions) -> Result<StockManager> {
        let mut manager = StockManager::start_in_any_role(conf_dir, options)?;
        let ManagerPorts { client, scheduler, tracker, .. } = options.ports;
        let StockManager { daemon, web } = &mut manager;
        let web = *web;
        for port in [tracker, scheduler, client] {
            daemon.wait_until("RPC", || probe_rpc(port).ok())?;
        }
        daemon.wait_until("the active state", || {
            get(web, "/ws/v1/cluster/info").ok().filter(|info| info.contains("\"ACTIVE\""))
        })?;
        Ok(manager)
    }

    /// Starts one that answers only RPC, from the jar of the program `ServeWithoutWeb`.
    pub fn start_without_web(
        conf_dir: &Path,
        options: &StockOptions,
        jar: &Path,
    ) -> Result<StockManager> {
        let mut options = options.clone();
        let class_path = Tools::find()?.hadoop_class_path(Some(conf_dir))?;
        let class_path = format!("{}:{}", class_path.display(), jar.display());
        options.jvm_options.extend(["-cp".to_owned(), class_path]);
        let mut daemon = launch(MANAGER, "ServeWithoutWeb", conf_dir, &options, Vec::new())?;
        let mark = options.scratch.join("active");
        daemon.wait_until("the active state", || mark.exists().then_some(()))?;
        Ok(StockManager { daemon, web: options.ports.web.address() })
    }

    /// Returns once its admin port answers, as a standby's does too.
    pub fn start_in_any_role(conf_dir: &Path, options: &StockOptions) -> Result<StockManager> {
        let class = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager";
        let mut daemon = launch(MANAGER, class, conf_dir, options, Vec::new())?;
        daemon.wait_until("RPC", || probe_rpc(&options.ports.admin).ok())?;
        Ok(StockManager { daemon, web: options.ports.web.address() })
    }

    /// The JSON at a path such as `/ws/v1/cluster/scheduler`.
    pub fn rest(&self, path: &str) -> Result<String> {
        get(self.web, path)
    }

    pub fn process(&mut self) -> &mut Daemon {
        &mut self.daemon
    }
}

impl Drop for StockManager {
    fn drop(&mut self) {
        // A manager has no containers to end, and an orderly stop takes seconds.
        let _ = self.daemon.kill();
    }
}

/// A running stock NodeManager, on ports of its own, that reports to the manager of its options.
#[derive(Debug)]
pub struct StockNode {
    daemon: Daemon,
    rpc: Port,
    web: Port,
    _localizer: Port,
}

impl StockNode {
    /// Returns once its RPC port and its REST API answer. It may not have registered yet.
    pub fn start(conf_dir: &Path, options: &StockOptions) -> Result<StockNode> {
        let mut node = StockNode::start_on(conf_dir, options, "127.0.0.1")?;
        let web = node.web.address();
        node.daemon.wait_until("REST", || get(web, "/ws/v1/node/info").ok())?;
        Ok(node)
    }

    /// Starts a node that calls itself `host`, and waits only for its RPC port, as its web address
    /// may want TLS or a login.
    pub fn start_on(conf_dir: &Path, options: &StockOptions, host: &str) -> Result<StockNode> {
        let (rpc, web, localizer) = (Port::reserve()?, Port::reserve()?, Port::reserve()?);
        let scratch = std::path::absolute(options.scratch)?;
        let under_scratch = |name| scratch.join(name).display().to_string();
        let properties = vec![
            ("yarn.nodemanager.hostname", host.to_owned()),
            ("yarn.nodemanager.bind-host", "127.0.0.1".to_owned()),
            ("yarn.nodemanager.address", format!("{host}:{}", rpc.address().port())),
            ("yarn.nodemanager.webapp.address", web.address().to_string()),
            ("yarn.nodemanager.localizer.address", localizer.address().to_string()),
            ("yarn.nodemanager.local-dirs", under_scratch("local")),
            ("yarn.nodemanager.log-dirs", under_scratch("userlogs")),
            ("mapreduce.shuffle.port", "0".to_owned()),
            ("yarn.nodemanager.recovery.dir", under_scratch("recovery")),
            // By default a node whose disk is 90% full takes no containers.
            (
                "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage",
                "100".to_owned(),
            ),
        ];
        let class = "org.apache.hadoop.yarn.server.nodemanager.NodeManager";
        let mut daemon = launch("the stock NodeManager", class, conf_dir, options, properties)?;
        daemon.wait_until("RPC", || probe_rpc(&rpc).ok())?;
        Ok(StockNode { daemon, rpc, web, _localizer: localizer })
    }

    /// Its port is the port of the node's id.
    pub fn address(&self) -> SocketAddr {
        self.rpc.address()
    }

    /// The JSON at a path such as `/ws/v1/node/containers`.
    pub fn rest(&self, path: &str) -> Result<String> {
        get(self.web.address(), path)
    }

    pub fn process(&mut self) -> &mut Daemon {
        &mut self.daemon
    }
}

/// A running stock ApplicationHistoryServer, at the web address that the conf directory gives it.
#[derive(Debug)]
pub struct StockTimeline {
    daemon: Daemon,
}

impl StockTimeline {
    /// Returns before it serves.
    pub fn spawn(conf_dir: &Path, options: &StockOptions) -> Result<StockTimeline> {
        let properties = vec![
            ("yarn.timeline-service.bind-host", "127.0.0.1".to_owned()),
            ("yarn.timeline-service.address", "localhost:0".to_owned()),
        ];
        let class =
            "org.apache.hadoop.yarn.server.applicationhistoryservice.ApplicationHistoryServer";
        let daemon = launch("the timeline server", class, conf_dir, options, properties)?;
        Ok(StockTimeline { daemon })
    }

    pub fn process(&mut self) -> &mut Daemon {
        &mut self.daemon
    }
}

impl Drop for StockTimeline {
    fn drop(&mut self) {
        // An orderly stop takes seconds.
        let _ = self.daemon.kill();
    }
}

/// A running JobHistoryServer of MapReduce's, which also serves every application's aggregated logs.
#[derive(Debug)]
pub struct StockJobHistory {
    daemon: Daemon,
}

impl StockJobHistory {
    pub fn start(conf_dir: &Path, options: &StockOptions, web: &Port) -> Result<StockJobHistory> {
        let staging = format!("file://{}/staging", std::path::absolute(options.scratch)?.display());
        let properties = vec![
            ("mapreduce.jobhistory.bind-host", "127.0.0.1".to_owned()),
            ("mapreduce.jobhistory.address", "127.0.0.1:0".to_owned()),
            ("mapreduce.jobhistory.admin.address", "127.0.0.1:0".to_owned()),
            ("mapreduce.jobhistory.webapp.address", web.address().to_string()),
            ("yarn.app.mapreduce.am.staging-dir", staging),
        ];
        let class = "org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer";
        let mut daemon = launch("the JobHistoryServer", class, conf_dir, options, properties)?;
        daemon.wait_until("REST", || get(web.address(), "/ws/v1/history/info").ok())?;
        Ok(StockJobHistory { daemon })
    }
}

impl Drop for StockJobHistory {
    fn drop(&mut self) {
        // An orderly stop takes seconds.
        let _ = self.daemon.kill();
    }
}

fn launch(
    name: &'static str,
    class: &str,
    conf_dir: &Path,
    options: &StockOptions,
    mut properties: Vec<Property>,
) -> Result<Daemon> {
    let scratch = std::path::absolute(options.scratch)?;
    let dir = scratch.display();
    fs::create_dir_all(&scratch).with_context(|| format!("cannot create {dir}"))?;
    let hosts = crate::tools::write_hosts(conf_dir, &scratch)?;
    properties.extend(options.ports.properties());
    properties.push(("hadoop.tmp.dir", dir.to_string()));
    let site = fs::read_to_string(conf_dir.join("yarn-site.xml"))?;
    let stores = [
        ("yarn.node-labels.fs-store.root-dir", format!("file://{dir}/node-labels")),
        ("yarn.node-attribute.fs-store.root-dir", format!("file://{dir}/node-attributes")),
    ];
    properties.extend(stores.into_iter().filter(|(key, _)| !site.contains(key)));
    let mut command = Tools::find()?.hadoop_java(Some(conf_dir), options.log_level)?;
    command
        .current_dir(&scratch)
        .arg(format!("-Xmx{}m", options.heap_mib))
        .arg(format!("-Djava.io.tmpdir={dir}"))
        .arg(format!("-Djdk.net.hosts.file={}", hosts.display()))
        .args(&options.jvm_options)
        .arg(class)
        .args(properties.iter().flat_map(|(key, value)| ["-D".into(), format!("{key}={value}")]));
    Daemon::spawn(name, &mut command, &scratch.join("server.log"))
}

/// Hadoop binds a port well before it serves it, so connecting proves nothing. Once serving, it
/// answers an HTTP request with a hint, after reading the seven bytes of an RPC greeting.
fn probe_rpc(port: &Port) -> io::Result<()> {
    let mut stream = TcpStream::connect(port.address())?;
    stream.set_read_timeout(Some(ANSWER_LIMIT))?;
    stream.write_all(b"GET /\r\n")?;
    stream.read_exact(&mut [0])
}

fn get(server: SocketAddr, path: &str) -> Result<String> {
    crate::Web(server).text(path)
}
