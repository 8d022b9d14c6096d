//! A ZooKeeper server, a link to it that can be cut, and a site with two managers.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use heddle_interop::*;
use tempfile::TempDir;

use crate::real::*;

pub struct Pair {
    /// Its own conf directory is for clients and nodes.
    pub site: Site,
    pub ports: [ManagerPorts; 2],
    /// While it is set, nothing passes between the first manager and ZooKeeper.
    pub is_cut: Arc<AtomicBool>,
    pub zookeeper: ZooKeeper,
    /// What Heddle and the JVMs need beyond the usual, as for Kerberos.
    pub environment: Vec<(&'static str, OsString)>,
    pub jvm_options: Vec<String>,
    zookeeper_home: Option<TempDir>,
}

fn link(server: SocketAddr, is_cut: Arc<AtomicBool>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(server) else { continue };
            for (mut from, mut to) in
                [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)]
            {
                let (is_cut, mut bytes) = (is_cut.clone(), [0; 8192]);
                thread::spawn(move || {
                    while let Ok(count @ 1..) = from.read(&mut bytes) {
                        if !is_cut.load(Ordering::SeqCst) && to.write_all(&bytes[..count]).is_err()
                        {
                            break;
                        }
                    }
                    to.shutdown(std::net::Shutdown::Both).ok();
                });
            }
        }
    });
    address
}

impl Pair {
    pub fn new(more: &[(&'static str, &str)]) -> Pair {
        let home = TempDir::new().unwrap();
        let mut pair = Pair::on(ZooKeeper::start(home.path()).unwrap(), more);
        pair.zookeeper_home = Some(home);
        pair
    }

    pub fn on(zookeeper: ZooKeeper, more: &[(&'static str, &str)]) -> Pair {
        let ports = [(); 2].map(|()| ManagerPorts::reserve().unwrap());
        let quorum = zookeeper.address().to_string();
        // Hadoop 3.5 reads only the manager's own spelling.
        let address_key = if other_hadoop().is_some() {
            "yarn.resourcemanager.zk-address"
        } else {
            "hadoop.zk.address"
        };
        let usual = [
            ("yarn.resourcemanager.ha.enabled", "true"),
            ("yarn.resourcemanager.ha.rm-ids", "rm0,rm1"),
            ("yarn.resourcemanager.cluster-id", "test"),
            ("yarn.resourcemanager.recovery.enabled", "true"),
            (
                "yarn.resourcemanager.store.class",
                "org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore",
            ),
            ("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", "2000"),
            (address_key, &quorum),
            ("hadoop.zk.timeout-ms", "6000"),
        ];
        let site = Site::new(&[&usual, more].concat());
        let mut addresses = vec![("fs.defaultFS".to_owned(), "file:///".to_owned())];
        for (number, own) in ports.iter().enumerate() {
            addresses.extend(
                own.properties()
                    .into_iter()
                    .map(|(key, value)| (format!("{key}.rm{number}"), value)),
            );
        }
        write_site(&site.conf.join("core-site.xml"), &addresses).unwrap();

        let is_cut = Arc::new(AtomicBool::new(false));
        let quorums = [link(zookeeper.address(), is_cut.clone()).to_string(), quorum.clone()];
        for (number, own_quorum) in quorums.iter().enumerate() {
            let conf = site.path(&format!("conf{number}"));
            fs::create_dir(&conf).unwrap();
            let yarn = fs::read_to_string(site.conf.join("yarn-site.xml")).unwrap();
            fs::write(conf.join("yarn-site.xml"), yarn.replace(&quorum, own_quorum)).unwrap();
            fs::copy(site.conf.join("capacity-scheduler.xml"), conf.join("capacity-scheduler.xml"))
                .unwrap();
            let id = ("yarn.resourcemanager.ha.id".to_owned(), format!("rm{number}"));
            write_site(&conf.join("core-site.xml"), &[&addresses[..], &[id]].concat()).unwrap();
        }

        let (environment, jvm_options) = Default::default();
        Pair { site, ports, is_cut, zookeeper, environment, jvm_options, zookeeper_home: None }
    }

    pub fn quorum(&self) -> String {
        self.zookeeper.address().to_string()
    }

    /// Adds settings to one manager's `yarn-site.xml`.
    pub fn set(&self, number: usize, settings: &[(&str, &str)]) {
        add_to_site(&self.conf(number).join("yarn-site.xml"), settings).unwrap();
    }

    pub fn conf(&self, number: usize) -> PathBuf {
        self.site.path(&format!("conf{number}"))
    }

    pub fn data(&self, number: usize) -> PathBuf {
        self.site.path(&format!("data{number}"))
    }

    pub fn heddle(&self, number: usize) -> HeddleServer {
        self.heddle_with(number, &[])
    }

    pub fn heddle_with(&self, number: usize, flags: &[&str]) -> HeddleServer {
        let mut serve = self.site.tools.heddle().unwrap();
        serve.envs(self.environment.clone()).arg("serve").args(flags);
        serve.arg("--conf").arg(self.conf(number)).arg("--data").arg(self.data(number));
        HeddleServer::start_command(&mut serve, &self.site.path(&format!("heddle{number}.log")))
            .unwrap()
    }

    pub fn stock(&self, number: usize) -> StockManager {
        let (scratch, jvm_options) = (self.site.path("rm"), self.jvm_options.clone());
        let options =
            StockOptions { jvm_options, ..StockOptions::new(&self.ports[number], &scratch) };
        StockManager::start_in_any_role(&self.conf(number), &options).unwrap()
    }

    pub fn node(&self) -> StockNode {
        let (scratch, jvm_options) = (self.site.path("node"), self.jvm_options.clone());
        let options = StockOptions { jvm_options, ..StockOptions::new(&self.site.ports, &scratch) };
        StockNode::start(&self.site.conf, &options).unwrap()
    }

    pub fn container_options(&self) -> String {
        let usual = self.site.tools.container_options(&self.site.conf).unwrap();
        [&[usual], &self.jvm_options[..]].concat().join(" ")
    }

    /// The client of the MapReduce job `CopyLines`. Add its arguments.
    pub fn copy_lines(&self) -> Command {
        let (site, options) = (&self.site, self.container_options());
        let mapred = [
            ("mapreduce.framework.name", "yarn"),
            ("mapreduce.application.classpath", "${yarn.application.classpath}"),
            ("mapreduce.admin.map.child.java.opts", &options),
            ("yarn.app.mapreduce.am.admin-command-opts", &options),
            ("mapreduce.client.completion.pollinterval", "200"),
        ];
        write_site(&site.conf.join("mapred-site.xml"), &mapred).unwrap();
        let jar = site.tools.jar("CopyLines", site.dir.path()).unwrap();
        let mut client = site.tools.hadoop_java(Some(&site.conf), LogLevel::Warn).unwrap();
        client
            .args(options.split(' '))
            .arg("org.apache.hadoop.util.RunJar")
            .arg(jar)
            .arg("CopyLines");
        client
    }

    pub fn role(&self, number: usize) -> Option<String> {
        Some(
            self.ports[number].site().rest("info").ok()?["clusterInfo"]["haState"]
                .as_str()?
                .to_owned(),
        )
    }

    pub fn await_role(&self, number: usize, role: &str) {
        eventually(&format!("rm{number} to be {role}"), || {
            self.role(number).filter(|now| now == role)
        });
    }
}
