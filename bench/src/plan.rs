//! The runs that make up the whole benchmark, and its short form.
//!
//! Each is the arguments of one process, as some need a KDC or a network of their own.

/// Stock's asynchronous mode is tried on the production mix. The other rates are of its usual mode.
pub const WHOLE: [&str; 17] = [
    "throughput --load production --rounds 2",
    "throughput --load plain --managers heddle,stock",
    "throughput --load production --kerberos privacy --managers heddle,stock --rounds 1",
    "memory --load production --rounds 1",
    "idle --managers heddle",
    "disturbance --rounds 2",
    "preemption --load production --tenths 5 --warm-up 30 --rounds 1",
    "large --rounds 2",
    "what-if --rounds 1",
    "jobs --rounds 2",
    "interfaces",
    "administration --schedulers capacity",
    "throughput --load second --managers heddle,stock --schedulers fair --rounds 1",
    "throughput --load third --managers heddle,stock --schedulers capacity --rounds 1",
    "throughput --load production --managers heddle --tenths 10 --schedulers capacity --rounds 1",
    "latency --managers heddle,stock --schedulers capacity --warm-up 20 --rounds 2",
    "recovery takeover --schedulers capacity --rounds 1",
];

/// It takes one round of each, under the Capacity Scheduler.
pub const SHORT: [&str; 6] = [
    "throughput --load plain,production --managers heddle,stock --warm-up 35",
    "idle --managers heddle",
    "disturbance --tenths 3",
    "jobs",
    "interfaces --tenths 1",
    "recovery --tenths 2",
];
pub const OF_EACH_SHORT_RUN: &str = "--schedulers capacity --rounds 1";
