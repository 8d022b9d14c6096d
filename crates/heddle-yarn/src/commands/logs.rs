use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use futures_util::StreamExt;
use heddle_model::{AppId, ContainerId, NodeState};
use heddle_node::logs::{LogClient, LogFile};

use crate::cluster::ClusterArgs;
use crate::output::{self, printable};

const NODES_AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The application id, as `heddle apps` lists it
    app: AppId,
    /// Print only the files of this name, such as stdout, with no headings
    #[arg(long, value_name = "NAME")]
    file: Option<String>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (app, mut cluster) = (args.app, args.cluster.open()?);
    cluster.check_may_view(app).await?;
    // The manager forgets containers that have ended, and in time applications too. Nodes do not.
    let mut nodes = cluster.nodes().await?;
    nodes.retain(|node| {
        matches!(node.state, NodeState::Running | NodeState::Unhealthy | NodeState::Decommissioning)
    });
    let searches = futures_util::stream::iter(nodes).map(async |node| {
        let logs = LogClient::new(node.id.host.as_str(), node.http_port, cluster.logs.clone());
        (logs.containers(app).await, logs)
    });
    let (mut containers, mut exit) = (Vec::new(), ExitCode::SUCCESS);
    for (found, logs) in searches.buffered(NODES_AT_ONCE).collect::<Vec<_>>().await {
        match found {
            Ok(ids) => containers.extend(ids.into_iter().map(|id| (id, logs.clone()))),
            Err(error) => {
                output::note(error);
                exit = ExitCode::FAILURE;
            }
        }
    }
    if containers.is_empty() {
        let (report, _) = cluster.app(app).await?;
        bail!("no node has logs of {app}, which is {}. {}", report.state, report.diagnostics);
    }

    containers.sort_by_key(|&(id, _)| id);
    let mut has_file = false;
    for (id, logs) in containers {
        for file in logs.files(id).await? {
            match &args.file {
                Some(name) if *name == file.name => {
                    has_file = true;
                    copy(&logs, id, &file).await?;
                }
                None if file.size > 0 => {
                    writeln!(io::stdout(), "==> {id} {} <==", printable(&file.name))?;
                    if copy(&logs, id, &file).await? != Some(b'\n') {
                        writeln!(io::stdout())?;
                    }
                }
                _ => {}
            }
        }
    }
    match args.file {
        Some(name) if !has_file => bail!("no container of {app} has a log named {name:?}"),
        _ => Ok(exit),
    }
}

/// Prints about as much as the file had when it was listed, and returns the last byte.
async fn copy(logs: &LogClient, id: ContainerId, file: &LogFile) -> Result<Option<u8>> {
    let (mut offset, mut last) = (0, None);
    while offset < file.size {
        let bytes = logs.read(id, &file.name, offset).await?;
        let Some(&byte) = bytes.last() else { break };
        io::stdout().write_all(&bytes)?;
        (offset, last) = (offset + bytes.len() as u64, Some(byte));
    }
    io::stdout().flush()?;
    Ok(last)
}
