//! `heddle backup` and `heddle restore`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use heddle_server::state::{self, DataDir};

use crate::{local, lock};

#[derive(clap::Args)]
pub struct Args {
    /// The backup file. It holds the keys that sign tokens, so only its owner can read it
    file: PathBuf,
    /// The data directory of `heddle serve`, on this machine [default: ~/.local/share/heddle]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

pub async fn back_up(Args { file, data }: Args) -> Result<ExitCode> {
    let data = data.map_or_else(local::default_data_dir, Ok)?;
    ensure!(
        data.is_dir(),
        "there is no directory {}; give the --data of `heddle serve`",
        data.display()
    );
    let lock = lock::try_take(&data)?;
    let summary = state::back_up(&DataDir::new(&data), lock.is_none(), &file).await?;
    writeln!(
        io::stdout(),
        "saved to {} (applications: {}, not ended: {})",
        file.display(),
        summary.apps,
        summary.live_apps
    )?;
    Ok(ExitCode::SUCCESS)
}

pub async fn restore(Args { file, data }: Args) -> Result<ExitCode> {
    let data = data.map_or_else(local::default_data_dir, Ok)?;
    let running =
        || format!("a manager is running on {}; stop it, and any standby, first", data.display());
    let _lock = lock::try_take(&data)?.with_context(running)?;
    let summary = state::restore(&DataDir::new(&data), &file).await?;
    let made =
        jiff::Timestamp::from_second((summary.made.0 / 1000).cast_signed()).unwrap_or_default();
    writeln!(
        io::stdout(),
        "restored the state of {made} into {} (applications: {}, not ended: {}). Start this manager \
         before any standby. An application then goes on if the AM that it had at that time still runs, \
         and the others are killed. Any state that this replaces is kept as state.replaced.redb.",
        data.display(),
        summary.apps,
        summary.live_apps
    )?;
    Ok(ExitCode::SUCCESS)
}
