//! `cargo xtask fuzz`: the targets of `fuzz/` under libFuzzer, all at once.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use heddle_interop::{Layout, output_of};

use crate::shell::{self, cargo};

const TARGETS: [&str; 5] = ["rpc", "sasl", "credentials", "amounts", "rules"];
/// The instrumentation that tells the engine which paths an input took. Stable Rust has it.
const FLAGS: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares -Copt-level=1 -Cdebug-assertions";

#[derive(clap::Args)]
pub struct Args {
    /// How long each runs
    #[arg(long, default_value_t = 600)]
    seconds: u32,
    /// Only these targets
    #[arg(value_parser = TARGETS)]
    targets: Vec<String>,
}

pub fn run(Args { seconds, targets }: Args) -> Result<()> {
    let dir = Layout::of_this_build()?.root.with_file_name("fuzz");
    // Naming the machine keeps the flags from build scripts, which cannot be linked with them.
    let machine = output_of(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let mut build = cargo("build -p heddle-fuzz --features engine --target");
    shell::run(build.arg(machine.trim()).arg("--target-dir").arg(&dir).env("RUSTFLAGS", FLAGS))?;

    let mut runs = Vec::new();
    for name in TARGETS
        .into_iter()
        .filter(|name| targets.is_empty() || targets.iter().any(|own| own == name))
    {
        let (corpus, log) = (dir.join(name), dir.join(format!("{name}.log")));
        fs::create_dir_all(&corpus)?;
        let mut engine = Command::new(dir.join(machine.trim()).join("debug/fuzz"));
        engine.current_dir(corpus).env("HEDDLE_FUZZ", name).stderr(File::create(&log)?);
        runs.push((
            name,
            log,
            engine.args([".", "-timeout=60", &format!("-max_total_time={seconds}")]).spawn()?,
        ));
    }
    let mut failed = 0;
    for (name, log, mut run) in runs {
        let has_passed = run.wait()?.success();
        let last = fs::read_to_string(&log).with_context(|| format!("cannot read {log:?}"))?;
        println!("{name}: {} ({})", last.lines().last().unwrap_or_default(), log.display());
        if !has_passed {
            failed += 1;
        }
    }
    ensure!(failed == 0, "{failed} targets found a fault; each log names the input");
    Ok(())
}
