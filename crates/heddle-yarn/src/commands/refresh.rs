use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use heddle_wire::Login;
use heddle_wire::proto::RefreshQueuesRequestProto;

use crate::cluster::{ClusterArgs, Port};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let cluster = args.cluster.open()?;
    let mut admin = Port::new(&cluster.addresses.admin, Login::user(cluster.user));
    admin.call(&RefreshQueuesRequestProto {}).await?;
    writeln!(io::stdout(), "refreshed the queues")?;
    Ok(ExitCode::SUCCESS)
}
