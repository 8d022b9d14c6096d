//! `cargo xtask test`: all that CI checks.

use anyhow::Result;

use crate::shell::{self, cargo};
use crate::{fetch, lint};

/// The scenarios that are also played in real time, on Heddle and on stock Hadoop.
const ON_THE_WIRE: [&str; 6] = [
    "capacity/gpus",
    "capacity/labels-exclusive",
    "capacity/moves",
    "fair/container-cap-pools",
    "fair/live-refresh",
    "preemption/fair-large-request",
];

pub fn run() -> Result<()> {
    // The downloads leave the cores idle. The linters wait for them, and report a failure.
    std::thread::scope(|scope| {
        scope.spawn(|| drop(fetch::run()));
        lint::run()
    })?;
    shell::run(&mut cargo("test --workspace"))?;
    // Each of these tests runs several JVMs. Naming one package would build all again, with other features.
    shell::run(&mut cargo("test --workspace -- --ignored --test-threads 2"))?;
    shell::run(cargo("xtask conformance --as-built").args(ON_THE_WIRE))
}
