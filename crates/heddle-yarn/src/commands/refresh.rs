use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use heddle_wire::proto::RefreshQueuesRequestProto;

use crate::cluster::{ClusterArgs, Port};
use crate::output::printable;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let cluster = args.cluster.open()?;
    let mut admin = Port::new(
        cluster.addresses.iter().map(|all| &all.admin),
        cluster.login,
        &cluster.security.protection,
    );
    let reply = admin.call(&RefreshQueuesRequestProto {}).await?;
    for line in reply.heddle_warnings().lines() {
        writeln!(io::stderr(), "{}", printable(line))?;
    }
    writeln!(io::stdout(), "refreshed the queues of the manager at {}", admin.address())?;
    Ok(ExitCode::SUCCESS)
}
