//! The cluster that `heddle serve` starts with no configuration.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use heddle_interop::{HeddleServer, output_of};
use tempfile::TempDir;

pub struct LocalCluster {
    _server: HeddleServer,
    binary: PathBuf,
    pub home: TempDir,
}

fn at_home(binary: &Path, home: &Path) -> Command {
    let mut command = Command::new(binary);
    command
        .env("HOME", home)
        .current_dir(home)
        .env_remove("XDG_DATA_HOME")
        .env_remove("HADOOP_CONF_DIR");
    command
}

impl LocalCluster {
    pub fn start(heddle: &Command) -> LocalCluster {
        // A first start takes the usual ports if they are free, so two must not look at once.
        static STARTING: Mutex<()> = Mutex::new(());
        let _turn = STARTING.lock();
        let (binary, home) = (PathBuf::from(heddle.get_program()), TempDir::new().unwrap());
        let mut serve = at_home(&binary, home.path());
        serve.arg("serve").env("SPARK_LOCAL_IP", "127.0.0.1");
        let server = HeddleServer::start_command(&mut serve, &home.path().join("log")).unwrap();
        LocalCluster { _server: server, binary, home }
    }

    pub fn conf(&self) -> PathBuf {
        self.home.path().join(".local/share/heddle/conf")
    }

    pub fn heddle(&self) -> Command {
        at_home(&self.binary, self.home.path())
    }

    pub fn output(&self, args: &[&str]) -> String {
        output_of(self.heddle().args(args)).unwrap()
    }

    pub fn apps(&self) -> Vec<serde_json::Value> {
        serde_json::from_str(&self.output(&["apps", "--json"])).unwrap()
    }
}
