//! Heddle's development tasks. Each subcommand has a file of its own.

mod bench;
mod conformance;
mod dist;
mod fetch;
mod fuzz;
mod lint;
mod playing;
mod prediction;
mod preemption;
mod shell;
mod test;

use std::process::ExitCode;

use clap::Parser;

/// Heddle's development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Put the same load on Heddle and on stock Hadoop, and print their speed and memory
    Bench(bench::Args),
    /// Play the scenarios simulated, on Heddle and on stock Hadoop, and print one table
    Conformance(conformance::Args),
    /// Build a tarball, a .deb and an .rpm in target/packages
    Dist(dist::Args),
    /// Put the pinned Hadoop, Spark and linters in the target directory
    Fetch,
    /// Fuzz the parsers of RPC, SASL, credentials, amounts and ACLs, and mapping rules
    Fuzz(fuzz::Args),
    /// Run the formatters' checks and the linters of every language
    Lint,
    /// Capture a contended workload on stock Hadoop, and print how well `what-if` predicts it
    Prediction(prediction::Args),
    /// Replay fragmented workloads on Heddle and on stock Hadoop, and print what preemption cost
    Preemption(preemption::Args),
    /// Run the linters and all tests, those with real Hadoop and Spark included
    Test,
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench(args) => bench::run(args),
        Task::Conformance(args) => conformance::run(args),
        Task::Dist(args) => dist::run(args),
        Task::Fetch => fetch::run(),
        Task::Fuzz(args) => fuzz::run(args),
        Task::Lint => lint::run(),
        Task::Prediction(args) => prediction::run(args),
        Task::Preemption(args) => preemption::run(args),
        Task::Test => test::run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
