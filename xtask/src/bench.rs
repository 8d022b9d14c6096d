//! `cargo xtask bench`: builds the server and the load generator for speed, and runs the latter.

use anyhow::Result;

use crate::fetch;
use crate::shell::{self, cargo};

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// See `cargo xtask bench --help`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    if !args.words.iter().any(|word| word == "--help" || word == "-h") {
        fetch::run()?;
        shell::run(&mut cargo("build --quiet --release -p heddle-yarn"))?;
    }
    shell::run(cargo("run --quiet --release -p heddle-bench --").args(args.words))
}
