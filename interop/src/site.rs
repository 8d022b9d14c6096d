use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use quick_xml::escape::escape;

use crate::ManagerPorts;

/// A Hadoop property's name and value.
pub type Property = (&'static str, String);

/// The property that selects the Fair Scheduler.
pub const FAIR_SCHEDULER: (&str, &str) = (
    "yarn.resourcemanager.scheduler.class",
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler",
);

/// Writes a Hadoop configuration file such as `yarn-site.xml`.
pub fn write_site(path: &Path, properties: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<()> {
    write_after(path, "<configuration>\n".to_owned(), properties)
}

/// Adds settings to such a file. The last of a key's values counts.
pub fn add_to_site(path: &Path, properties: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<()> {
    let xml =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    write_after(path, xml.replace("</configuration>", ""), properties)
}

fn write_after(
    path: &Path,
    mut xml: String,
    properties: &[(impl AsRef<str>, impl AsRef<str>)],
) -> Result<()> {
    for (name, value) in properties {
        let (name, value) = (escape(name.as_ref()), escape(value.as_ref()));
        xml += &format!("  <property><name>{name}</name><value>{value}</value></property>\n");
    }
    xml += "</configuration>\n";
    fs::write(path, xml).with_context(|| format!("cannot write {}", path.display()))
}

/// Makes a conf directory for a manager on `ports` with the one queue `root.default`.
/// `more` is added to its `yarn-site.xml`.
pub fn write_single_queue_conf(
    dir: &Path,
    ports: &ManagerPorts,
    more: &[(&'static str, &str)],
) -> Result<()> {
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let mut yarn = ports.properties();
    yarn.extend(more.iter().map(|&(name, value)| (name, value.to_owned())));
    write_site(&dir.join("yarn-site.xml"), &yarn)?;
    write_site(&dir.join("core-site.xml"), &[("fs.defaultFS", "file:///")])?;
    let queues = [
        ("yarn.scheduler.capacity.root.queues", "default"),
        ("yarn.scheduler.capacity.root.default.capacity", "100"),
    ];
    write_site(&dir.join("capacity-scheduler.xml"), &queues)
}
