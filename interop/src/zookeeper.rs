use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::time::Duration;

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

    /// Stops its process for so long, as a collection of garbage would.
    pub fn pause(&self, time: Duration) -> Result<()> {
        let process = Pid::from_raw(self.daemon.id().cast_signed());
        kill(process, Signal::SIGSTOP)?;
        std::thread::sleep(time);
        Ok(kill(process, Signal::SIGCONT)?)
    }
}
