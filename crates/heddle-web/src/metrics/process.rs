//! The figures of this process, active or not. Its beans are what tools read of a JVM, as far as
//! this process has the like, with its resident memory for the heap.

use std::fs;
use std::io::{self, Write};
use std::time::SystemTime;

use heddle_model::Timestamp;
use heddle_server::log::{self, Dropped};
use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage};
use nix::sys::time::TimeValLike;

use super::bean::Bean;
use super::exposition::labels;
use super::metric::{MILLISECOND, Metric, NO_BEAN, attributes, metrics};
use super::series::SeriesWriter;
use crate::WebSecurity;
use crate::response_body::object;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Active,
    Standby { can_take_over: bool },
}

const ROLE: &[Metric<Role>] = metrics! {
    /// 1 on the active manager, and 0 on a standby.
    active: Number(NO_BEAN, 1.0, |role| (*role == Role::Active).into()),
    /// 1 on a standby that is not connected to ZooKeeper, or that has declined to take over.
    standby_unready: Number(NO_BEAN, 1.0, |role| {
        (*role == Role::Standby { can_take_over: false }).into()
    }),
};

const BUILD: &[Metric<()>] = metrics! {
    /// Always 1. Its label has the version of Heddle.
    build_info: Number(NO_BEAN, 1.0, |()| 1),
};

const START: &[Metric<Timestamp>] = metrics! {
    /// When this manager started, or last changed between active and standby.
    start_time_seconds: Number("StartTime", MILLISECOND, |time| time.millis()),
};

const CERTIFICATE: &[Metric<Timestamp>] = metrics! {
    /// When the first certificate in the chain of the web address expires.
    certificate_expiry_time_seconds: Number("CertificateEndTime", MILLISECOND, |end| end.millis()),
};

pub const LOG: &[Metric<Dropped>] = metrics! {
    /// Lines of the log that were dropped because nothing was reading it.
    log_dropped_lines_total: Number("DroppedLines", 1.0, |own| own.lines as i64),
    /// Audit lines among the dropped lines of the log.
    log_dropped_audit_lines_total: Number("DroppedAuditLines", 1.0, |own| own.audit_lines as i64),
};

/// Each of these is read when it is shown. A count of the open files looks at each connection.
pub const SYSTEM: &[Metric<()>] = metrics! {
    /// The files and connections that the process has open.
    process_open_fds: Number("OpenFileDescriptorCount", 1.0, |()| {
        fs::read_dir("/proc/self/fd").map_or(0, Iterator::count) as i64
    }),
    /// The most files and connections that the process may have open.
    process_max_fds: Number("MaxFileDescriptorCount", 1.0, |()| {
        getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft as i64)
    }),
    /// The CPU time that the process has used.
    process_cpu_seconds_total: Number("ProcessCpuTime", 1e-9, |()| {
        let usage = getrusage(UsageWho::RUSAGE_SELF);
        usage.map_or(0, |own| (own.user_time() + own.system_time()).num_nanoseconds())
    }),
    /// The resident memory of the process.
    process_resident_memory_bytes: Number(NO_BEAN, 1.0, |()| resident()),
};

/// The bytes that one of Linux's tables has after `key`.
fn bytes(table: &str, key: &str) -> i64 {
    let table = fs::read_to_string(table).unwrap_or_default();
    let value = table.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
    value.and_then(|value| value.parse().ok()).unwrap_or(0) << 10
}

fn resident() -> i64 {
    bytes("/proc/self/status", "VmRSS:")
}

pub fn write_series(
    out: &mut SeriesWriter<impl Write>,
    role: Role,
    started: Timestamp,
    security: &WebSecurity,
) -> io::Result<()> {
    out.write_one(ROLE, Some(&role))?;
    out.write(BUILD, &[(labels([("version", env!("CARGO_PKG_VERSION"))]), ())])?;
    out.write_one(START, Some(&started))?;
    out.write_one(CERTIFICATE, security.certificate_end().as_ref())?;
    out.write_one(LOG, Some(&log::dropped()))?;
    out.write_one(SYSTEM, Some(&()))
}

pub fn beans(
    hostname: &str,
    started: Timestamp,
    security: &WebSecurity,
    with_system: bool,
) -> Vec<Bean> {
    let (resident, total) = (resident(), bytes("/proc/meminfo", "MemTotal:"));
    let mib = |bytes: i64| bytes as f32 / (1 << 20) as f32;
    let jvm = object! {
        "tag.Context": "jvm",
        "tag.ProcessName": "ResourceManager",
        "tag.Hostname": hostname,
        "MemHeapUsedM": mib(resident),
        "MemHeapCommittedM": mib(resident),
        "MemHeapMaxM": mib(total),
        "MemMaxM": mib(total),
        "GcCount": 0,
        "GcTimeMillis": 0,
    };
    let heap = object! { "committed": resident, "init": 0, "max": total, "used": resident };
    let now = Timestamp::from(SystemTime::now());
    let uptime = object! { "Uptime": now.since(started).as_millis() as u64 };
    let mut beans = vec![
        Bean::of_manager("JvmMetrics", Vec::new(), jvm),
        Bean::of_manager("Log", Vec::new(), attributes(LOG, &log::dropped())),
        Bean::of_runtime("Memory", object! { "HeapMemoryUsage": heap }),
        Bean::of_runtime("Runtime", attributes(START, &started).and(uptime)),
    ];
    beans.extend(with_system.then(|| {
        let machine = object! {
            "TotalPhysicalMemorySize": total,
            "FreePhysicalMemorySize": bytes("/proc/meminfo", "MemFree:"),
            "AvailableProcessors": std::thread::available_parallelism().map_or(1, usize::from),
        };
        Bean::of_runtime("OperatingSystem", attributes(SYSTEM, &()).and(machine))
    }));
    beans.extend(security.certificate_end().map(|end| {
        let left = object! { "CertificateSecondsLeft": (end.millis() - now.millis()) / 1000 };
        Bean::of_manager("Https", Vec::new(), attributes(CERTIFICATE, &end).and(left))
    }));
    beans
}
