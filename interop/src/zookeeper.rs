use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::path::Path;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{Daemon, LogLevel, Port, Tools};

/// A single ZooKeeper server, from Hadoop's jars. It grants sessions of 1 to 10 seconds.
#[derive(Debug)]
pub struct ZooKeeper {
    daemon: Daemon,
    port: Port,
}

impl ZooKeeper {
    /// Keeps its data and its log in `dir`.
    pub fn start(dir: &Path) -> Result<ZooKeeper> {
        let (port, file) = (Port::reserve()?, dir.join("zoo.cfg"));
        let settings = format!(
            "tickTime=500\nadmin.enableServer=false\nclientPortAddress=127.0.0.1\nclientPort={}\ndataDir={}\n",
            port.address().port(),
            dir.join("zookeeper").display(),
        );
        fs::write(&file, settings)?;
        let mut java = Tools::find()?.hadoop_java(None, LogLevel::Warn)?;
        java.args([
            "-Dzookeeper.jmx.log4j.disable=true",
            "org.apache.zookeeper.server.ZooKeeperServerMain",
        ]);
        let mut daemon = Daemon::spawn("ZooKeeper", java.arg(file), &dir.join("zookeeper.log"))?;
        daemon.wait_until("its port", || TcpStream::connect(port.address()).ok())?;
        Ok(ZooKeeper { daemon, port })
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Its process stands still while `meanwhile` runs, as in a collection of garbage.
    pub fn pause<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        let process = Pid::from_raw(self.daemon.id().cast_signed());
        kill(process, Signal::SIGSTOP).expect("ZooKeeper is running");
        let outcome = meanwhile();
        kill(process, Signal::SIGCONT).expect("ZooKeeper is running");
        outcome
    }
}
