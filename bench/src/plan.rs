//! The runs that make up the whole benchmark, and its short form.
//!
//! Each is the arguments of one process, as some need a KDC or a network of their own.

/// Stock's asynchronous mode is tried on the two main loads. The other rates are of its usual mode.
pub const WHOLE: [&str; 16] = [
    "throughput --load production",
    "throughput --load plain",
    "throughput --load second,third --managers heddle,stock",
    "throughput --load production --kerberos privacy --managers heddle,stock",
    "throughput --load plain,production --managers heddle --tenths 10 --schedulers capacity",
    "memory --load production",
    "idle --managers heddle",
    "disturbance",
    "preemption --load production",
    "large",
    "what-if --rounds 1",
    "jobs",
    "interfaces",
    "latency --managers heddle,stock --schedulers capacity --warm-up 20",
    "recovery takeover queues pages --schedulers capacity --rounds 1",
    "logins --kerberos privacy --schedulers capacity --rounds 1 --warm-up 20",
];

/// It takes one round of each, under the Capacity Scheduler.
pub const SHORT: [&str; 7] = [
    "throughput --load plain,production --managers heddle,stock --warm-up 35",
    "idle --managers heddle",
    "disturbance --tenths 3",
    "large --tenths 2",
    "jobs",
    "interfaces --tenths 1",
    "recovery --tenths 2",
];
pub const OF_EACH_SHORT_RUN: &str = "--schedulers capacity --rounds 1";
