//! The manager that is measured, as a process.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use heddle_interop::{
    Daemon, HeddleServer, LogLevel, ManagerPorts, StockManager, StockOptions, add_to_site,
};
use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;

use crate::access::Access;
use crate::conf::Conf;

/// The harness tunes a JVM for a quick start. These undo that, and choose the collector that costs
/// the least CPU.
const FULL_SPEED: [&str; 4] = [
    "-XX:TieredStopAtLevel=4",
    "-XX:+UseTransparentHugePages",
    "-XX:-UseSerialGC",
    "-XX:+UseParallelGC",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Manager {
    Heddle,
    /// Stock Hadoop, scheduling at heartbeats
    Stock,
    /// Stock Hadoop, with asynchronous (Capacity) or continuous (Fair) scheduling
    StockAsync,
}

/// All that a manager is started from. Its state lasts from one start to the next.
pub struct Site {
    manager: Manager,
    pub ports: ManagerPorts,
    pub access: Access,
    pub has_labels: bool,
    dir: PathBuf,
}

enum Server {
    Heddle(HeddleServer),
    Stock(StockManager),
}

/// A running manager, which is killed when this is dropped.
pub struct Subject {
    server: Server,
    pub process: Process,
}

impl Site {
    /// `dir` is emptied.
    pub fn new(manager: Manager, conf: Conf, access: Access, dir: PathBuf) -> Result<Site> {
        if dir.exists() {
            fs::remove_dir_all(&dir).with_context(|| format!("cannot clear {dir:?}"))?;
        }
        let ports = ManagerPorts::reserve()?;
        conf.write(&dir.join("conf"), &dir.join("data"), &ports, &access)?;
        Ok(Site { manager, ports, access, has_labels: conf.has_labels(), dir })
    }

    /// The same files, for another manager to start from.
    pub fn handed_to(self, manager: Manager) -> Site {
        Site { manager, ..self }
    }

    pub fn conf_dir(&self) -> PathBuf {
        self.dir.join("conf")
    }

    /// Adds settings to `yarn-site.xml`, where the last of a key's values counts.
    pub fn add_settings(&self, settings: &[(String, String)]) -> Result<()> {
        add_to_site(&self.conf_dir().join("yarn-site.xml"), settings)
    }

    /// Heddle has no heap to size.
    pub fn start(&self, heap_mib: u32) -> Result<Subject> {
        self.launch(heap_mib, StockManager::start_serving)
    }

    pub fn start_standby(&self, heap_mib: u32) -> Result<Subject> {
        self.launch(heap_mib, StockManager::start_in_any_role)
    }

    fn launch(
        &self,
        heap_mib: u32,
        start_stock: fn(&Path, &StockOptions) -> Result<StockManager>,
    ) -> Result<Subject> {
        let (conf, data) = (self.conf_dir(), self.dir.join("data"));
        let mut server = if self.manager == Manager::Heddle {
            let args = ["--conf".as_ref(), conf.as_os_str(), "--data".as_ref(), data.as_os_str()];
            Server::Heddle(HeddleServer::start(args, &self.dir.join("server.log"))?)
        } else {
            let mut options = StockOptions::new(&self.ports, &self.dir);
            (options.log_level, options.heap_mib) = (LogLevel::Warn, heap_mib);
            options.jvm_options.extend(FULL_SPEED.map(String::from));
            options.jvm_options.extend(self.access.java_flags());
            options.jvm_options.push(format!("-Xms{heap_mib}m"));
            options.jvm_options.push("-XX:+ExitOnOutOfMemoryError".to_owned());
            Server::Stock(start_stock(&conf, &options)?)
        };
        Ok(Subject { process: Process(server.daemon().id()), server })
    }
}

impl Server {
    fn daemon(&mut self) -> &mut Daemon {
        match self {
            Server::Heddle(server) => server.process(),
            Server::Stock(server) => server.process(),
        }
    }
}

impl Subject {
    /// Stops it in an orderly way.
    pub fn stop(&mut self) -> Result<()> {
        self.server.daemon().stop().map(drop)
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        // It fails only if the process has already ended.
        let _ = self.server.daemon().kill();
    }
}

/// What the kernel has counted for a process.
#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    /// The CPU time of all its threads, in user and kernel mode.
    pub fn cpu(self) -> Result<Duration> {
        let clock = clock_getcpuclockid(Pid::from_raw(self.0.cast_signed()));
        Ok(clock.and_then(clock_gettime).context("the manager has ended")?.into())
    }

    /// The CPU time of the threads that have this name.
    pub fn cpu_of(self, thread_name: &str) -> Result<Duration> {
        let mut nanoseconds = 0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.0))? {
            let thread = thread?.path();
            // Other threads may end meanwhile.
            if fs::read_to_string(thread.join("comm")).is_ok_and(|own| own.trim() == thread_name) {
                let counts = fs::read_to_string(thread.join("schedstat"))?;
                nanoseconds += counts.split(' ').next().unwrap_or_default().parse::<u64>()?;
            }
        }
        Ok(Duration::from_nanos(nanoseconds))
    }

    pub fn resident_mib(self) -> Result<f64> {
        self.mib("VmRSS:")
    }

    pub fn peak_mib(self) -> Result<f64> {
        self.mib("VmHWM:")
    }

    fn mib(self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0))?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        Ok(kib.context("the manager has ended")?.trim().parse::<f64>()? / 1024.0)
    }
}
