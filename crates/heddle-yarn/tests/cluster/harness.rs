use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use heddle_interop::{
    FAIR_SCHEDULER, HeddleServer, ManagerPorts, wait_for, write_single_queue_conf, write_site,
};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

pub const ONE_QUEUE: [(&str, &str); 2] =
    [("root.queues", "default"), ("root.default.capacity", "100")];

pub struct Cluster {
    pub server: HeddleServer,
    pub ports: ManagerPorts,
    pub dir: TempDir,
}

/// The command, with a home of its own so that it cannot find the developer's cluster.
pub fn heddle(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_heddle"));
    command.env("HOME", home).current_dir(home);
    for name in ["HADOOP_CONF_DIR", "HADOOP_USER_NAME", "XDG_DATA_HOME"] {
        command.env_remove(name);
    }
    command
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Runs a command that must fail, and returns its standard error.
pub fn failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    text(&output.stderr)
}

pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    wait_for(what, Duration::from_secs(60), || Ok(probe())).unwrap()
}

/// A zombie does not count: only its parent can remove it, and it runs nothing.
pub fn is_running(pid: i32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"));
    status.is_ok_and(|status| !status.contains("State:\tZ"))
}

/// A command in the background, which is interrupted when this is dropped.
pub struct Background(Option<Child>);

impl Background {
    pub fn start(command: &mut Command) -> Background {
        Background(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    /// Reads its standard error until a line has `words`, which must be before it ends.
    pub fn await_note(&mut self, words: &str) {
        let stderr = self.0.as_mut().unwrap().stderr.as_mut().unwrap();
        assert!(
            BufReader::new(stderr).lines().any(|line| line.unwrap().contains(words)),
            "{words}"
        );
    }

    pub fn interrupt(&self) {
        if let Some(child) = &self.0 {
            kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT).unwrap();
        }
    }

    pub fn wait(mut self) -> Output {
        self.0.take().unwrap().wait_with_output().unwrap()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.interrupt();
        self.0.take().map(Child::wait_with_output);
    }
}

pub fn write_queues(conf: &Path, keys: &[(&str, &str)]) {
    let keys: Vec<_> =
        keys.iter().map(|(key, value)| (format!("yarn.scheduler.capacity.{key}"), value)).collect();
    write_site(&conf.join("capacity-scheduler.xml"), &keys).unwrap();
}

pub const SERVE: [&str; 6] = ["serve", "--local-node", "--conf", "conf", "--data", "data"];

fn serve_in(dir: &Path) -> HeddleServer {
    HeddleServer::start_command(heddle(dir).args(SERVE), &dir.join("log")).unwrap()
}

impl Cluster {
    pub fn start() -> Cluster {
        Cluster::with(&[], &ONE_QUEUE)
    }

    /// `queues` lack their common prefix.
    pub fn with(site: &[(&'static str, &str)], queues: &[(&str, &str)]) -> Cluster {
        let queues = [&[("maximum-am-resource-percent", "1")], queues].concat();
        Cluster::serve(site, |conf| write_queues(conf, &queues))
    }

    pub fn fair(site: &[(&'static str, &str)], allocations: &str) -> Cluster {
        Cluster::serve(&[site, &[FAIR_SCHEDULER]].concat(), |conf| {
            std::fs::write(conf.join("fair-scheduler.xml"), allocations).unwrap()
        })
    }

    /// A manager and a node of 10 GiB.
    fn serve(site: &[(&'static str, &str)], write_more: impl FnOnce(&Path)) -> Cluster {
        let (dir, ports) = (TempDir::new().unwrap(), ManagerPorts::reserve().unwrap());
        let conf = dir.path().join("conf");
        let quick = [
            ("yarn.nodemanager.resource.memory-mb", "10240"),
            ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "50"),
            ("yarn.scheduler.minimum-allocation-mb", "32"),
        ];
        write_single_queue_conf(&conf, &ports, &[&quick, site].concat()).unwrap();
        write_more(&conf);
        Cluster { server: serve_in(dir.path()), ports, dir }
    }

    /// `kill -9`, and a start on the same files.
    pub fn restart(&mut self) {
        self.server.process().kill().unwrap();
        self.server = serve_in(self.dir.path());
    }

    /// `route` is under `/ws/v1/cluster`.
    pub fn send(&self, method: &str, route: &str, body: &str) -> heddle_interop::WebReply {
        self.ports.site().send(method, &format!("/ws/v1/cluster/{route}"), &[], body).unwrap()
    }

    /// An unmanaged application of `user`, through REST.
    pub fn submit(&self, user: &str, queue: &str) -> String {
        let new: Value =
            serde_json::from_str(&self.send("POST", "apps/new-application", "").body).unwrap();
        let body = serde_json::json!({ "application-id": new["application-id"], "unmanaged-AM": true, "queue": queue });
        assert_eq!(
            self.send("POST", &format!("apps?user.name={user}"), &body.to_string()).status,
            202
        );
        new["application-id"].as_str().unwrap().to_owned()
    }

    /// What the server has logged.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    /// The server writes its log from a queue, so a line may come after the reply that it tells of.
    pub fn await_log(&self, words: &str) {
        eventually(words, || self.log().contains(words).then_some(()));
    }

    #[track_caller]
    pub fn assert_logged(&self, words: &str, times: usize) {
        let log = eventually(words, || {
            Some(self.log()).filter(|log| log.matches(words).count() >= times)
        });
        assert_eq!(log.matches(words).count(), times, "{log}");
    }

    pub fn conf(&self) -> PathBuf {
        self.dir.path().join("conf")
    }

    pub fn heddle(&self, args: &[&str]) -> Command {
        let mut command = heddle(self.dir.path());
        command.env("HADOOP_CONF_DIR", self.conf()).args(args);
        command
    }

    pub fn output(&self, args: &[&str]) -> String {
        heddle_interop::output_of(&mut self.heddle(args)).unwrap()
    }

    pub fn list(&self, what: &str) -> Vec<Value> {
        serde_json::from_str(&self.output(&[what, "--json"])).unwrap()
    }

    pub fn last_app(&self) -> Value {
        eventually("an application", || self.list("apps").pop())
    }

    /// Runs a shell with a child that has left its session, and returns the ids of both.
    pub fn start_family(&self) -> (Background, Vec<i32>) {
        let file = self.dir.path().join("pids");
        let script = r#"setsid sleep 600 & echo $$ $! >"$0.new"; mv "$0.new" "$0"; wait"#;
        let job = Background::start(self.heddle(&["run", "--", "sh", "-c", script]).arg(&file));
        let pids = eventually("the container", || std::fs::read_to_string(&file).ok());
        (job, pids.split_whitespace().map(|pid| pid.parse().unwrap()).collect())
    }
}

pub fn await_end_of(pids: &[i32]) {
    eventually("the processes to end", || pids.iter().all(|&pid| !is_running(pid)).then_some(()));
}
