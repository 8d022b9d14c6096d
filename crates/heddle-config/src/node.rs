//! The NodeManager's keys that the embedded node follows.

use std::path::PathBuf;
use std::time::Duration;

use heddle_model::{ResourceTypes, Resources, Setting};

use crate::addresses::{address, host};
use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{Address, java};

const HOSTNAME: &str = "yarn.nodemanager.hostname";
const RESOURCE_PREFIX: &str = "yarn.nodemanager.resource-type.";
const INHERITED_VARIABLES: &str = "JAVA_HOME,HADOOP_COMMON_HOME,HADOOP_HDFS_HOME,HADOOP_CONF_DIR,\
    CLASSPATH_PREPEND_DISTCACHE,HADOOP_YARN_HOME,HADOOP_HOME,PATH,LANG,TZ";

#[derive(Clone, Debug, PartialEq)]
pub struct NodeSettings {
    pub size: Resources,
    /// The node's address, or `None` if the files set neither it nor `yarn.nodemanager.hostname`.
    /// The same holds for `web_address`.
    pub address: Option<Setting<Address>>,
    pub web_address: Option<Setting<Address>>,
    pub bind_host: Option<Setting<String>>,
    /// The local directories. Neither this list nor `log_dirs` is ever empty.
    pub local_dirs: Option<Vec<PathBuf>>,
    pub log_dirs: Option<Vec<PathBuf>>,
    /// Whether a container that uses more memory than it was given is killed.
    pub enforce_memory: bool,
    /// The variables that containers inherit from the node.
    pub env_whitelist: Vec<String>,
    pub log_retention: Duration,
    /// A container executor other than the default, which would keep users apart.
    pub executor: Option<Setting<String>>,
}

pub(crate) fn read(reader: &Reader, types: &ResourceTypes) -> NodeSettings {
    let whitelist = reader.text("yarn.nodemanager.env-whitelist");
    let whitelist = whitelist.as_ref().map_or(INHERITED_VARIABLES, |text| &text.value);
    NodeSettings {
        size: size(reader, types),
        address: address(reader, "yarn.nodemanager.address", HOSTNAME, 0),
        web_address: address(reader, "yarn.nodemanager.webapp.address", HOSTNAME, 8042),
        bind_host: host(reader, "yarn.nodemanager.bind-host"),
        local_dirs: directories(reader, "yarn.nodemanager.local-dirs"),
        log_dirs: directories(reader, "yarn.nodemanager.log-dirs"),
        enforce_memory: reader.flag("yarn.nodemanager.pmem-check-enabled", true),
        env_whitelist: java::list(whitelist).into_iter().map(str::to_owned).collect(),
        log_retention: reader.seconds_or("yarn.nodemanager.log.retain-seconds", 10_800),
        executor: reader
            .trimmed("yarn.nodemanager.container-executor.class")
            .filter(|class| !class.value.ends_with(".DefaultContainerExecutor")),
    }
}

fn size(reader: &Reader, types: &ResourceTypes) -> Resources {
    let amount = |key: &str, default: i32| {
        let expected = "a whole number, or -1 for the default";
        let set = reader.parsed(key, expected, |text| java::int(text).filter(|n| *n >= -1));
        i64::from(set.map(|set| set.value).filter(|n| *n != -1).unwrap_or(default))
    };
    let mut size = Resources::new(
        amount("yarn.nodemanager.resource.memory-mb", 8192),
        amount("yarn.nodemanager.resource.cpu-vcores", 8),
    );
    for name in reader.properties.below(RESOURCE_PREFIX) {
        let key = format!("{RESOURCE_PREFIX}{name}");
        let Some(index) = types.index_of(name) else {
            let help = format!("add {name} to yarn.resource-types");
            reader.reject(&reader.origin(&key), "is for an undeclared resource type", help);
            continue;
        };
        let kind = &types.all()[index];
        let parse = |text: &str| {
            let (number, unit) = java::split_unit(java::trim(text));
            let amount = kind.convert(number.parse().ok()?, unit)?;
            (0..=Resources::LARGEST_AMOUNT).contains(&amount).then_some(amount)
        };
        if let Some(amount) = reader.parsed(&key, "an amount such as 4 or 16Gi", parse) {
            size = size.with(index, amount.value);
        }
    }
    size
}

fn directories(reader: &Reader, key: &str) -> Option<Vec<PathBuf>> {
    // Hadoop's default for logs needs a variable that only its start scripts define.
    let text = reader.trimmed(key).filter(|text| text.value != "${yarn.log.dir}/userlogs")?;
    let mut directories = Vec::new();
    for item in java::list(&text.value) {
        let path = item.strip_prefix("file://").or(item.strip_prefix("file:")).unwrap_or(item);
        if path.contains("${") || path.contains("://") {
            let problem = format!("has {}, which is not a local path", quote(item));
            reader.reject(&text.origin, problem, "write a path, and define any variable in it");
            return None;
        }
        directories.push(reader.properties.path(path));
    }
    (!directories.is_empty()).then_some(directories)
}
