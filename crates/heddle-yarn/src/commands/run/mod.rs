//! `heddle run`: this process is the application's unmanaged AM.

mod follow;
mod job;
mod shell;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::value_parser;
use heddle_model::{AppId, Master, Resources, Submission};
use heddle_wire::convert::{encode_submission, required};
use heddle_wire::proto::{GetNewApplicationRequestProto, SubmitApplicationRequestProto};

use super::interruption;
use crate::cluster::{Cluster, ClusterArgs};
use crate::output;

const NAME_LENGTH: usize = 60;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The queue to submit to
    #[arg(long, value_name = "Q", default_value = "default")]
    queue: String,
    /// How many containers to run the command in. Each starts when resources are free
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1_000_000))]
    containers: u32,
    /// The memory of each container
    #[arg(long, value_name = "MIB", default_value_t = 1024, value_parser = value_parser!(u32).range(1..))]
    memory: u32,
    /// The program and its arguments, passed as they are, with no shell expansion
    ///
    /// It runs in an empty directory, with HEDDLE_INDEX (from 0) and HEDDLE_COUNT set.
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Args {
    fn size(&self) -> Resources {
        Resources::new(self.memory.into(), 1)
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let command = shell::command_line(&args.command)?;
    let mut cluster = args.cluster.open()?;
    let created = cluster.manager.call(&GetNewApplicationRequestProto {}).await?;
    let id: AppId = required(created.application_id, "an application id")?;
    let interrupted = interruption()?;
    cluster.manager.retry_for = job::MANAGER_TIMEOUT;
    let work = async {
        submit(&mut cluster, id, &args).await?;
        job::run(&mut cluster, id, &args, &command).await
    };
    let (outcome, why) = tokio::select! {
        outcome = work => match outcome {
            Ok(exit) => return Ok(exit),
            Err(error) => {
                let why = format!("`heddle run` failed: {error}");
                (Err(error), why)
            }
        },
        signal = interrupted => (Ok(ExitCode::from(signal)), "`heddle run` was interrupted".to_owned()),
    };
    cluster.manager.retry_for = Duration::ZERO;
    let killed = tokio::select! {
        killed = cluster.kill(id, Some(&why)) => killed,
        _ = interruption()? => Err(anyhow::anyhow!("interrupted again")),
    };
    match (&outcome, killed) {
        (Ok(_), Ok(done)) => output::note(done),
        (Ok(_), Err(error)) => output::note(format_args!("could not kill {id}: {error}")),
        (Err(_), _) => {}
    }
    outcome
}

async fn submit(cluster: &mut Cluster, id: AppId, args: &Args) -> Result<()> {
    let words: Vec<_> = args.command.iter().map(|word| word.to_string_lossy()).collect();
    let submission = Submission {
        name: words.join(" ").chars().take(NAME_LENGTH).collect(),
        app_type: "SHELL".to_owned(),
        queue: args.queue.clone(),
        ..Submission::new(id, Master::Unmanaged)
    };
    let application_submission_context = Some(encode_submission(&submission, &cluster.types));
    cluster.manager.call(&SubmitApplicationRequestProto { application_submission_context }).await?;
    Ok(())
}
