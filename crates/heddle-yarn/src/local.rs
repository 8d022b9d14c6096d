//! The local cluster: where its files are, and the configuration that it starts out with.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use heddle_config::{Entry, to_xml};
use nix::unistd::{SysconfVar, sysconf};

/// Each address's key, and Hadoop's usual port for it.
const PORTS: [(&str, u16); 5] = [
    ("yarn.resourcemanager.address", 8032),
    ("yarn.resourcemanager.scheduler.address", 8030),
    ("yarn.resourcemanager.resource-tracker.address", 8031),
    ("yarn.resourcemanager.admin.address", 8033),
    ("yarn.resourcemanager.webapp.address", 8088),
];

/// The least memory, which is enough for Spark's AM and two executors of its default size.
const LEAST_MEMORY: i64 = 6144;
const LEAST_VCORES: usize = 8;

pub fn default_data_dir() -> Result<PathBuf> {
    let xdg = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let base = xdg.or_else(|| Some(std::env::home_dir()?.join(".local/share")));
    Ok(base.context("there is no home directory; set HOME, or give --data")?.join("heddle"))
}

pub fn conf_dir(data: &Path) -> PathBuf {
    data.join("conf")
}

/// Writes the conf directory if there is none. One that exists is the user's, and is left alone.
pub fn ensure_conf(data: &Path) -> Result<PathBuf> {
    let (dir, draft) = (conf_dir(data), data.join("conf.new"));
    if !dir.exists() {
        let write = || -> Result<()> {
            fs::create_dir_all(&draft)?;
            fs::write(
                draft.join("core-site.xml"),
                to_xml([Entry::new("fs.defaultFS", "file:///")])?,
            )?;
            fs::write(draft.join("yarn-site.xml"), yarn_site()?)?;
            fs::write(draft.join("capacity-scheduler.xml"), capacity_scheduler()?)?;
            Ok(fs::rename(&draft, &dir)?)
        };
        write().with_context(|| format!("cannot write {}", dir.display()))?;
    }
    Ok(dir)
}

/// Three quarters of the machine, in whole GiB.
fn memory() -> i64 {
    let read = |name| sysconf(name).ok().flatten().unwrap_or(0);
    let mib = read(SysconfVar::_PHYS_PAGES).saturating_mul(read(SysconfVar::PAGE_SIZE)) >> 20;
    (mib * 3 / 4 / 1024 * 1024).max(LEAST_MEMORY)
}

/// Each address's key, with a port of loopback that is free. `wanted` is given Hadoop's usual port,
/// and names the one to try first. The web address is the last.
pub fn free_addresses(wanted: impl Fn(u16) -> u16) -> Result<Vec<(&'static str, String)>> {
    // Each is kept open until all are chosen, so that none is chosen twice.
    let listen = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let (mut listeners, mut addresses) = (Vec::new(), Vec::new());
    for (key, usual) in PORTS {
        let listener = listen(wanted(usual)).or_else(|_| listen(0))?;
        addresses.push((key, listener.local_addr()?.to_string()));
        listeners.push(listener);
    }
    Ok(addresses)
}

fn yarn_site() -> Result<String> {
    let addresses = free_addresses(|usual| usual)?;
    let memory = memory().to_string();
    let vcores = std::thread::available_parallelism()?.get().max(LEAST_VCORES).to_string();

    let mut entries = vec![Entry::new("yarn.resourcemanager.hostname", "127.0.0.1").comment(
        "Whoever reaches this cluster can run commands as you, so it listens on loopback.\n\
         Restart `heddle serve` after changing this file.",
    )];
    entries.extend(addresses.iter().map(|(key, address)| Entry::new(key, address)));
    entries.extend([
        Entry::new("yarn.nodemanager.resource.memory-mb", &memory)
            .comment("What containers may use."),
        Entry::new("yarn.nodemanager.resource.cpu-vcores", &vcores),
        Entry::new(
            "yarn.scheduler.maximum-allocation-mb",
            "${yarn.nodemanager.resource.memory-mb}",
        )
        .comment("One container may have all of it."),
        Entry::new(
            "yarn.scheduler.maximum-allocation-vcores",
            "${yarn.nodemanager.resource.cpu-vcores}",
        ),
        Entry::new("yarn.scheduler.minimum-allocation-mb", "128")
            .comment("Sizes are rounded up to a multiple of this."),
        Entry::new("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "250")
            .comment("A kill reaches the node with its next heartbeat."),
        Entry::new(
            "yarn.nodemanager.env-whitelist",
            "JAVA_HOME,PATH,LANG,LC_ALL,TZ,HADOOP_HOME,HADOOP_COMMON_HOME,HADOOP_HDFS_HOME,\
             HADOOP_YARN_HOME,HADOOP_MAPRED_HOME,SPARK_LOCAL_IP",
        )
        .comment("The variables of `heddle serve` that containers see."),
        Entry::new("yarn.nodemanager.log.retain-seconds", "604800")
            .comment("Logs are kept for a week."),
        Entry::new("heddle.console.configurator.acl", "${user.name}")
            .comment("Who may edit queues in the console, once signed in."),
    ]);
    Ok(to_xml(entries)?)
}

fn capacity_scheduler() -> Result<String> {
    Ok(to_xml([
        Entry::new("yarn.scheduler.capacity.root.queues", "default").comment(
            "To add a queue, list it here, give it a capacity so that all add up to 100,\n\
             and run `heddle refresh`.",
        ),
        Entry::new("yarn.scheduler.capacity.root.default.capacity", "100"),
        Entry::new("yarn.scheduler.capacity.maximum-am-resource-percent", "1")
            .comment("Hadoop lets application masters take only a tenth of a queue."),
        Entry::new("yarn.scheduler.capacity.user-limit-factor", "-1")
            .comment("Hadoop holds one user to the queue's capacity, even on an idle cluster."),
        Entry::new(
            "yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments",
            "10000",
        )
        .comment("Hadoop gives a node one container for each heartbeat."),
        Entry::new(
            "yarn.scheduler.capacity.per-node-heartbeat.maximum-container-assignments",
            "-1",
        ),
        Entry::new("yarn.scheduler.capacity.node-locality-delay", "-1")
            .comment("With one node, there is no better one to wait for."),
        Entry::new("yarn.scheduler.capacity.rack-locality-additional-delay", "0"),
    ])?)
}
