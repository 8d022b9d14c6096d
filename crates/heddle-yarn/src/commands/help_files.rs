//! Shell completions and man pages, both made from the definitions of the commands.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell that is to read the script
    shell: Shell,
}

#[derive(clap::Args)]
pub struct ManPagesArgs {
    /// The directory to write them to
    dir: PathBuf,
}

/// The generators would offer the hidden commands too.
fn public_commands() -> clap::Command {
    let all = Cli::command();
    let public = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let about = all.get_about().cloned().unwrap_or_default();
    clap::Command::new("heddle").version(env!("CARGO_PKG_VERSION")).about(about).subcommands(public)
}

pub fn completions(args: CompletionsArgs) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public_commands(), "heddle", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub fn man_pages(args: ManPagesArgs) -> Result<ExitCode> {
    clap_mangen::generate_to(public_commands(), &args.dir)
        .with_context(|| format!("cannot write in {}", args.dir.display()))?;
    Ok(ExitCode::SUCCESS)
}
