use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{Daemon, LogLevel, Port, Tools};

/// A single ZooKeeper server, from Hadoop's jars. It grants sessions of 1 to 10 seconds.
#[derive(Debug)]
pub struct ZooKeeper {
    daemon: Daemon,
    port: Port,
    command: Command,
}

impl ZooKeeper {
    /// Keeps its data and its log in `dir`.
    pub fn start(dir: &Path) -> Result<ZooKeeper> {
        ZooKeeper::start_with(dir, "clientPortAddress=127.0.0.1\nclientPort=PORT\n", Vec::new())
    }

    /// `settings` are lines of `zoo.cfg` that open a port on loopback, whose number is `PORT`.
    pub fn start_with(dir: &Path, settings: &str, jvm_options: Vec<String>) -> Result<ZooKeeper> {
        let (port, file) = (Port::reserve()?, dir.join("zoo.cfg"));
        let settings = format!(
            "tickTime=500\nadmin.enableServer=false\ndataDir={}\n{}",
            dir.join("zookeeper").display(),
            settings.replace("=PORT", &format!("={}", port.address().port())),
        );
        fs::write(&file, settings)?;
        let mut command = Tools::find()?.hadoop_java(None, LogLevel::Warn)?;
        command.args(jvm_options).args([
            "-Dzookeeper.jmx.log4j.disable=true",
            "org.apache.zookeeper.server.ZooKeeperServerMain",
        ]);
        let daemon = spawn(command.arg(file), &dir.join("zookeeper.log"), &port)?;
        Ok(ZooKeeper { daemon, port, command })
    }

    /// Its sessions go on, but every connection breaks.
    pub fn restart(&mut self) -> Result<()> {
        self.daemon.kill()?;
        self.daemon = spawn(&mut self.command, self.daemon.log(), &self.port)?;
        Ok(())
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

fn spawn(command: &mut Command, log: &Path, port: &Port) -> Result<Daemon> {
    let mut daemon = Daemon::spawn("ZooKeeper", command, log)?;
    daemon.wait_until("its port", || TcpStream::connect(port.address()).ok())?;
    Ok(daemon)
}
