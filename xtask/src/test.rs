//! `cargo xtask test`: all that CI checks.

use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use heddle_interop::output_of;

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
    check_machine()?;
    // The downloads leave the cores idle. The linters wait for them, and report a failure.
    std::thread::scope(|scope| {
        scope.spawn(|| drop(fetch::run()));
        lint::run()
    })?;
    // Debian has the KDC's and LDAP's programs there, and leaves it off a user's path.
    let path = format!("{}:/usr/sbin", env::var("PATH")?);
    shell::run(&mut cargo("test --workspace"))?;
    // Each of these tests runs several JVMs. Naming one package would build all again, with other features.
    let mut ignored = cargo("test --workspace -- --ignored --test-threads 2");
    let left_out = left_out()?;
    ignored.args(left_out.iter().flat_map(|(prefix, _)| ["--skip", prefix]));
    shell::run(ignored.env("PATH", path))?;
    shell::run(cargo("xtask conformance --as-built").args(ON_THE_WIRE))?;
    for (prefix, why) in left_out {
        eprintln!("The tests named {prefix}* were ignored, as {why}.");
    }
    Ok(())
}

fn check_machine() -> Result<()> {
    let missing = output_of(&mut Command::new(shell::checkout().join(".ci/missing")))?;
    let missing = Vec::from_iter(missing.split_whitespace()).join(" ");
    ensure!(
        missing.is_empty(),
        "the tests need programs that this machine lacks. On Debian, run:\n\n  \
         sudo apt-get install --no-install-recommends {missing}\n\n\
         Debian starts the servers among them, which you may disable, since the tests start their own."
    );
    Ok(())
}

/// How the names of the tests that cannot run here begin, and why they cannot.
fn left_out() -> Result<Vec<(&'static str, &'static str)>> {
    let is_set = |name| env::var_os(name).is_some();
    let needs = [
        ("with_samples_", is_set("HEDDLE_SAMPLES"), "HEDDLE_SAMPLES is not set"),
        ("with_earlier_release_", is_set("HEDDLE_EARLIER"), "HEDDLE_EARLIER is not set"),
        ("as_root_", fs::metadata("/proc/self")?.uid() == 0, "this user is not root"),
    ];
    Ok(needs.into_iter().filter(|need| !need.1).map(|(prefix, _, why)| (prefix, why)).collect())
}
