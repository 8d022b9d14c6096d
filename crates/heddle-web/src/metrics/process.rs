//! What tools read of a JVM, as far as this process has the like. The heap is its resident memory.

use std::fs;
use std::time::SystemTime;

use heddle_model::Timestamp;
use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage};
use nix::sys::time::TimeValLike;

use super::bean::Bean;
use crate::WebSecurity;
use crate::response_body::object;

/// The first number after `key` in one of Linux's tables.
fn number(table: &str, key: &str) -> i64 {
    let value = table.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
    value.and_then(|value| value.parse().ok()).unwrap_or(0)
}

/// The bean of the operating system counts the open files, which takes a look at each connection.
pub fn beans(
    hostname: &str,
    started: Timestamp,
    security: &WebSecurity,
    with_system: bool,
) -> Vec<Bean> {
    let [own, machine] = ["/proc/self/status", "/proc/meminfo"]
        .map(|file| fs::read_to_string(file).unwrap_or_default());
    let (resident, total) = (number(&own, "VmRSS:") << 10, number(&machine, "MemTotal:") << 10);
    let mib = |bytes: i64| bytes as f32 / (1 << 20) as f32;
    let cpu = getrusage(UsageWho::RUSAGE_SELF).map(|usage| usage.user_time() + usage.system_time());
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
    let uptime = Timestamp::from(SystemTime::now()).since(started).as_millis() as u64;
    let dropped = heddle_server::log::dropped();
    let log = object! { "DroppedLines": dropped.lines, "DroppedAuditLines": dropped.audit_lines };
    let mut beans = vec![
        Bean::of_manager("JvmMetrics", Vec::new(), jvm),
        Bean::of_manager("Log", Vec::new(), log),
        Bean::of_runtime("Memory", object! { "HeapMemoryUsage": heap }),
        Bean::of_runtime("Runtime", object! { "StartTime": started, "Uptime": uptime }),
    ];
    beans.extend(with_system.then(|| {
        Bean::of_runtime(
            "OperatingSystem",
            object! {
                "OpenFileDescriptorCount": fs::read_dir("/proc/self/fd").map_or(0, Iterator::count),
                "MaxFileDescriptorCount": getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft),
                "ProcessCpuTime": cpu.map_or(0, |time| time.num_nanoseconds()),
                "TotalPhysicalMemorySize": total,
                "FreePhysicalMemorySize": number(&machine, "MemFree:") << 10,
                "AvailableProcessors": std::thread::available_parallelism().map_or(1, usize::from),
            },
        )
    }));
    beans.extend(security.certificate_end().map(|end| {
        let left = end.0.cast_signed() - Timestamp::from(SystemTime::now()).0.cast_signed();
        let figures = object! { "CertificateEndTime": end, "CertificateSecondsLeft": left / 1000 };
        Bean::of_manager("Https", Vec::new(), figures)
    }));
    beans
}
