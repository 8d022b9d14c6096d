//! `heddle sign-in`. Its proof is that whoever runs it can read the manager's key.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use heddle_config::Environment;
use heddle_server::SignIn;

use crate::cluster::{Cluster, ClusterArgs};
use crate::{local, output};

const LONGEST_VALIDITY: Duration = Duration::from_secs(3660 * 24 * 3600);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The data directory of `heddle serve`, on this machine [default: ~/.local/share/heddle]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The user to sign in as [default: you]
    #[arg(long, value_name = "USER", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    user: Option<String>,
    /// How long the link or token stays valid, such as 30min or 90d
    #[arg(long, value_name = "TIME", default_value = "12h", value_parser = humantime::parse_duration)]
    valid: Duration,
    /// Print the token alone, for the header `Authorization: Bearer TOKEN`
    #[arg(long)]
    token: bool,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let data = args.data.map_or_else(local::default_data_dir, Ok)?;
    ensure!(
        data.join("lock").try_exists().unwrap_or(true),
        "no `heddle serve` has used {}; run this on the manager's machine, with its --data",
        data.display()
    );
    ensure!(
        (Duration::from_secs(1)..=LONGEST_VALIDITY).contains(&args.valid),
        "--valid must be from a second to ten years"
    );
    let user = args.user.unwrap_or(Environment::current().user);
    let token = SignIn::in_dir(&data).token(&user, args.valid)?;
    if args.token {
        writeln!(io::stdout(), "{token}")?;
        return Ok(ExitCode::SUCCESS);
    }
    let own_conf = Some(local::conf_dir(&data)).filter(|dir| dir.exists());
    args.cluster.conf = args.cluster.conf.or(own_conf);
    // The local cluster of another data directory would not know this key.
    ensure!(
        args.cluster.named().is_some(),
        "the link needs the console's address; give the manager's conf directory with --conf"
    );
    let Cluster { addresses: managers, logs, has_spnego, .. } = args.cluster.open()?;
    ensure!(
        !has_spnego,
        "this cluster's web address takes a Kerberos login, which is proof enough; run kinit, and \
         open the console"
    );
    if managers.len() > 1 {
        output::note("a link works at the active manager, if that has this data directory's key");
    }
    for addresses in managers {
        let web = heddle_server::reachable(&addresses.web.value)?;
        writeln!(io::stdout(), "{}", heddle_web::sign_in_link(logs.scheme, web, &token))?;
    }
    Ok(ExitCode::SUCCESS)
}
