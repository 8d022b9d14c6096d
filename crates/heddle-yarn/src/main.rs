//! The `heddle` command: arguments in, text out.

mod cluster;
mod commands;
mod labels_file;
mod local;
mod lock;
mod output;
mod period;
mod rest;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Messages are made of many small allocations, on which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A drop-in replacement for Hadoop YARN's ResourceManager.
#[derive(Parser)]
#[command(name = "heddle", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// What a shell reports for a program that a closed pipe ended.
const BROKEN_PIPE: u8 = 141;

fn main() -> ExitCode {
    Cli::parse().command.run().unwrap_or_else(|error| {
        let cause = error.downcast_ref::<io::Error>().map(io::Error::kind);
        if cause == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::from(BROKEN_PIPE);
        }
        output::note(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
