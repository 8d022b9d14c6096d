//! One module for each subcommand.

mod apps;
mod backup;
mod capture;
mod check;
mod convert;
mod explain;
mod export;
mod help_files;
mod import_labels;
mod kill;
mod logs;
mod nodes;
mod preemptions;
mod preflight;
mod queues;
mod refresh;
mod replay;
mod run;
mod serve;
mod sign_in;
mod simulate;
mod tune;
mod usage;
mod what_if;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use tokio::signal::unix::{SignalKind, signal};

#[derive(Subcommand)]
pub enum Command {
    /// Start a cluster on this machine or, with --conf, the manager of a real one
    Serve(serve::Args),
    /// Start a busy simulated cluster with a week of history, and print a link to its console
    Demo(serve::demo::Args),
    /// Run a command in containers and show its output
    Run(run::Args),
    /// Find the mistakes in a conf directory, and show each queue's effective limits
    Check(check::Args),
    /// List applications
    Apps(apps::Args),
    /// Say why applications are waiting, and what would let them start
    Explain(explain::Args),
    /// Show who used the cluster in a period, how long they waited, and what preemption cost
    Usage(usage::Args),
    /// List queues, with their capacity and usage
    Queues(queues::Args),
    /// List nodes
    Nodes(nodes::Args),
    /// List preempted containers: for whom, under which setting, and the work lost
    Preemptions(preemptions::Args),
    /// Print the logs of an application's containers
    Logs(logs::Args),
    /// Kill applications
    Kill(kill::Args),
    /// Reload the configuration of the queues, all or nothing
    Refresh(refresh::Args),
    /// Print a link that signs a user in to the web console, or a token for scripts
    SignIn(sign_in::Args),
    /// Copy the state of a manager on this machine, running or not, to a file
    Backup(backup::Args),
    /// Restore a stopped manager's state from a backup
    Restore(backup::Args),
    /// Say what would happen if Heddle took over from the running ResourceManager. It changes nothing
    Preflight(preflight::Args),
    /// Write a stopped manager's state to Hadoop's store, so that Hadoop's manager can go on from it
    Export(export::Args),
    /// Save the node labels of a running ResourceManager, for `heddle serve` to start with
    ImportLabels(import_labels::Args),
    /// Simulate scenario files in virtual time, and check what they expect
    Simulate(simulate::Args),
    /// Run a scenario file over Hadoop RPC against any ResourceManager
    Replay(replay::Args),
    /// Simulate one workload under several configurations, and compare how each queue and user fares
    WhatIf(what_if::Args),
    /// Search for the smallest change of a conf directory that meets targets on a workload
    Tune(tune::Args),
    /// Make a conf directory for the Capacity Scheduler from one for the Fair Scheduler
    Convert(convert::Args),
    /// Save a ResourceManager's applications and nodes, as a workload for what-if
    Capture(capture::Args),
    /// Print the script that completes commands and flags in a shell
    Completions(help_files::CompletionsArgs),
    /// Write the man pages, for a package
    #[command(hide = true)]
    ManPages(help_files::ManPagesArgs),
    /// Kill the embedded node's containers once `heddle serve` has gone
    #[command(hide = true, name = serve::SWEEP_COMMAND)]
    Sweep,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Command::Serve(args) => block_on(serve::run(args)),
            Command::Demo(args) => block_on(serve::demo::run(args)),
            Command::Run(args) => block_on(run::run(args)),
            Command::Check(args) => block_on(check::run(args)),
            Command::Apps(args) => block_on(apps::run(args)),
            Command::Explain(args) => block_on(explain::run(args)),
            Command::Usage(args) => block_on(usage::run(args)),
            Command::Queues(args) => block_on(queues::run(args)),
            Command::Nodes(args) => block_on(nodes::run(args)),
            Command::Preemptions(args) => block_on(preemptions::run(args)),
            Command::Logs(args) => block_on(logs::run(args)),
            Command::Kill(args) => block_on(kill::run(args)),
            Command::Refresh(args) => block_on(refresh::run(args)),
            Command::SignIn(args) => sign_in::run(args),
            Command::Backup(args) => block_on(backup::back_up(args)),
            Command::Restore(args) => block_on(backup::restore(args)),
            Command::Preflight(args) => block_on(preflight::run(args)),
            Command::Export(args) => block_on(export::run(args)),
            Command::ImportLabels(args) => block_on(import_labels::run(args)),
            Command::Simulate(args) => simulate::run(args),
            Command::Replay(args) => replay::run(args),
            Command::WhatIf(args) => what_if::run(args),
            Command::Tune(args) => tune::run(args),
            Command::Convert(args) => convert::run(args),
            Command::Capture(args) => block_on(capture::run(args)),
            Command::Completions(args) => help_files::completions(args),
            Command::ManPages(args) => help_files::man_pages(args),
            Command::Sweep => {
                heddle_node::sweep_when_parent_exits();
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

fn block_on(command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    // A look-up of a name that hangs must not keep the command from ending.
    runtime.shutdown_background();
    outcome
}

/// Catches Ctrl-C, SIGTERM and a closed terminal from now on. The future gives the exit code that
/// a shell would have reported for the signal.
fn interruption() -> Result<impl Future<Output = u8>> {
    // Under `nohup` there is no terminal, and catching the signal would undo it.
    let mut hangup =
        io::stderr().is_terminal().then(|| signal(SignalKind::hangup())).transpose()?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            Some(_) = async { hangup.as_mut()?.recv().await } => 129,
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        }
    })
}
