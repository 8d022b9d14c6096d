//! `cargo xtask bench`: builds the server and the load generator for speed, and runs the latter.

use std::process::Command;

use anyhow::Result;
use heddle_interop::Layout;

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
    }
    // Together, or what they share would be built twice, with other features.
    shell::run(&mut cargo("build --quiet --profile dist -p heddle-yarn -p heddle-bench"))?;
    let generator = Layout::of_this_build()?.root.with_file_name("dist").join("heddle-bench");
    shell::run(Command::new(generator).args(args.words))
}
