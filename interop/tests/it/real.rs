//! A cluster of stock NodeManagers, on which either manager can be started.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use heddle_interop::*;
use serde_json::Value;
use tempfile::TempDir;

pub const TIMEOUT: Duration = Duration::from_secs(300);

pub struct Site {
    pub tools: Tools,
    pub ports: ManagerPorts,
    pub conf: PathBuf,
    pub dir: TempDir,
}

pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    wait_for(what, TIMEOUT, || Ok(probe())).unwrap()
}

pub fn items(list: &Value) -> Vec<Value> {
    list.as_array().cloned().unwrap_or_default()
}

pub fn node_id(node: &StockNode) -> String {
    format!("localhost:{}", node.address().port())
}

/// MapReduce listens on every interface, and has no setting against it. So this runs the calling
/// test again in a network that has only loopback, and is true only there.
pub fn is_isolated() -> bool {
    let Some(mut again) = again_in_isolation().unwrap() else { return true };
    again.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
    let output = output_of(&mut again).unwrap();
    assert!(output.contains("1 passed"), "{output}");
    false
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.dir.disable_cleanup(true);
            eprintln!("the logs are in {}", self.dir.path().display());
        }
    }
}

impl Site {
    /// One queue, and nodes of 4 GiB. `more` is added to `yarn-site.xml`.
    pub fn new(more: &[(&'static str, &str)]) -> Site {
        let (dir, ports) = (TempDir::new().unwrap(), ManagerPorts::reserve().unwrap());
        let site =
            Site { tools: Tools::find().unwrap(), ports, conf: dir.path().join("conf"), dir };
        let logs = format!("file://{}", site.path("aggregated").display());
        let jars = format!(
            "{},{}/*",
            site.conf.display(),
            Layout::of_this_build().unwrap().hadoop().display()
        );
        let usual = [
            ("yarn.nodemanager.resource.memory-mb", "4096"),
            ("yarn.nodemanager.vmem-check-enabled", "false"),
            ("yarn.nodemanager.remote-app-log-dir", &logs),
            ("yarn.application.classpath", &jars),
            ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "250"),
            ("yarn.resourcemanager.connect.retry-interval.ms", "250"),
            ("yarn.scheduler.capacity.maximum-am-resource-percent", "1"),
        ];
        write_single_queue_conf(&site.conf, &site.ports, &[&usual, more].concat()).unwrap();
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn log(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn serve(&self) -> HeddleServer {
        let data = self.path("data");
        let args =
            [OsStr::new("--conf"), self.conf.as_os_str(), "--data".as_ref(), data.as_os_str()];
        HeddleServer::start(args, &self.path("heddle.log")).unwrap()
    }

    pub fn stock(&self) -> StockManager {
        StockManager::start(&self.conf, &StockOptions::new(&self.ports, &self.path("rm"))).unwrap()
    }

    /// Returns once it has registered.
    pub fn node(&self, name: &str) -> StockNode {
        let node = StockNode::start(&self.conf, &StockOptions::new(&self.ports, &self.path(name)))
            .unwrap();
        self.await_node(&node, "RUNNING");
        node
    }

    pub fn await_node(&self, node: &StockNode, state: &str) -> Value {
        let read = || {
            Some(self.ports.site().rest(&format!("nodes/{}", node_id(node))).ok()?["node"].take())
        };
        eventually(&format!("a node to be {state}"), || {
            read().filter(|node| node["state"] == state)
        })
    }

    pub fn rest(&self, route: &str) -> Value {
        self.ports.site().rest(route).unwrap()
    }

    /// The newest application, once it is as `test` wants it.
    pub fn await_app(&self, test: impl Fn(&Value) -> bool) -> Value {
        let newest = || {
            items(&self.ports.site().rest("apps").ok()?["apps"]["app"])
                .into_iter()
                .max_by_key(|app| app["id"].to_string())
        };
        eventually("the application", || newest().filter(&test))
    }

    pub fn heddle(&self, args: &[&str]) -> Command {
        let mut command = self.tools.heddle().unwrap();
        command.env("HADOOP_CONF_DIR", &self.conf).args(args);
        command
    }

    pub fn output(&self, args: &[&str]) -> String {
        output_of(&mut self.heddle(args)).unwrap()
    }

    /// `heddle run` of a command that waits for the file `signal` and then says so.
    pub fn run_until(&self, signal: &str) -> Daemon {
        let script = r#"until [ -e "$0" ]; do sleep 0.1; done; echo signalled"#;
        let mut run = self.heddle(&["run", "--", "sh", "-c", script]);
        Daemon::spawn(
            "heddle run",
            run.arg(self.path(signal)),
            &self.path(&format!("{signal}.log")),
        )
        .unwrap()
    }

    pub fn signal(&self, signal: &str) {
        fs::write(self.path(signal), "").unwrap();
    }

    /// Each command must succeed.
    pub fn yarn(&self, commands: &[&str]) -> String {
        let transcript = self.tools.transcript(&self.conf, commands).unwrap();
        assert_eq!(transcript.matches("=> 0\n").count(), commands.len(), "{transcript}");
        transcript
    }
}
