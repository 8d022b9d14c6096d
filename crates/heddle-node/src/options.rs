use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

use heddle_model::{Host, Protection, ResourceTypes, Resources};
use heddle_wire::Admission;

use crate::logs::LogAccess;

/// The variables that a stock NodeManager passes on by default.
const INHERITED: &[&str] = &[
    "JAVA_HOME",
    "PATH",
    "LANG",
    "TZ",
    "HADOOP_HOME",
    "HADOOP_CONF_DIR",
    "HADOOP_COMMON_HOME",
    "HADOOP_HDFS_HOME",
    "HADOOP_YARN_HOME",
    "CLASSPATH_PREPEND_DISTCACHE",
];

#[derive(Clone, Debug)]
pub struct NodeOptions {
    /// `host:port` of the manager's resource tracker.
    pub tracker: String,
    /// The name by which AMs reach the node. It must lead to `bind`.
    pub host: Host,
    pub bind: IpAddr,
    /// Whose connections both ports take.
    pub admission: Admission,
    /// The levels of protection that AMs and the manager are offered.
    pub protection: Vec<Protection>,
    /// The port for RPC, where 0 takes any free port.
    pub rpc_port: u16,
    pub http_port: u16,
    pub size: Resources,
    pub types: ResourceTypes,
    pub local_dir: PathBuf,
    pub log_dir: PathBuf,
    pub enforce_memory: bool,
    /// How long an application's logs are kept after it has ended.
    pub log_retention: Duration,
    /// Who may read logs. With `None`, whoever is admitted may read any log.
    pub log_access: Option<LogAccess>,
    /// The variables of this process that containers see.
    pub inherited_env: Vec<String>,
    /// Further variables for containers. They win over inherited ones, and lose to a container's.
    pub extra_env: Vec<(String, OsString)>,
    /// A program that calls [`sweep_when_parent_exits`](crate::sweep_when_parent_exits), and its
    /// arguments. Without one, containers outlive a process that is killed outright.
    pub sweeper: Option<(PathBuf, Vec<OsString>)>,
    pub archive_limits: ArchiveLimits,
}

/// The most that one archive may unpack to.
#[derive(Clone, Copy, Debug)]
pub struct ArchiveLimits {
    pub bytes: u64,
    /// Files, directories and links.
    pub entries: u64,
}

impl NodeOptions {
    /// A node on free loopback ports that admit only this user, with stock's defaults for the rest.
    pub fn new(
        tracker: impl ToString,
        size: Resources,
        local_dir: impl Into<PathBuf>,
        log_dir: impl Into<PathBuf>,
    ) -> NodeOptions {
        NodeOptions {
            tracker: tracker.to_string(),
            host: Ipv4Addr::LOCALHOST.to_string().into(),
            bind: Ipv4Addr::LOCALHOST.into(),
            admission: Admission::OnlyUser(nix::unistd::geteuid().as_raw()),
            protection: vec![Protection::Authentication],
            rpc_port: 0,
            http_port: 0,
            size,
            types: ResourceTypes::default(),
            local_dir: local_dir.into(),
            log_dir: log_dir.into(),
            enforce_memory: true,
            log_retention: Duration::from_secs(3 * 60 * 60),
            log_access: None,
            inherited_env: INHERITED.iter().map(ToString::to_string).collect(),
            extra_env: Vec::new(),
            sweeper: None,
            archive_limits: ArchiveLimits { bytes: 32 << 30, entries: 1_000_000 },
        }
    }
}
