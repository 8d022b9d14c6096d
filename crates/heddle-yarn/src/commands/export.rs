//! `heddle export`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use heddle_config::Environment;
use heddle_server::ConfSource;
use heddle_server::state::{self, DataDir, Exported};

use crate::{local, lock};

#[derive(clap::Args)]
pub struct Args {
    /// The Hadoop conf directory, which says where Hadoop's manager keeps its state
    #[arg(long, value_name = "DIR")]
    conf: PathBuf,
    /// The data directory of `heddle serve`, on this machine [default: ~/.local/share/heddle]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

pub async fn run(Args { conf, data }: Args) -> Result<ExitCode> {
    let data = data.map_or_else(local::default_data_dir, Ok)?;
    ensure!(
        data.is_dir(),
        "there is no directory {}; give the --data of `heddle serve`",
        data.display()
    );
    let running = || format!("a manager is running on {}; stop it first", data.display());
    let _lock = lock::try_take(&data)?.with_context(running)?;
    let ((config, conf), _) = ConfSource::load(conf, Environment::current()).into_result()?;
    let Exported { place, apps, live_apps } =
        state::export(&config, &conf, &DataDir::new(&data)).await?;
    writeln!(
        io::stdout(),
        "wrote the state to {place} (applications: {apps}, not ended: {live_apps}). Start Hadoop's \
         manager now. Heddle's next start goes on from whatever that store then holds."
    )?;
    Ok(ExitCode::SUCCESS)
}
