//! `heddle preflight`: a takeover, rehearsed in memory beside the manager that is running.

mod cluster;
mod queues;

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use heddle_config::{Config, Diagnostic, Environment, HadoopStore};
use heddle_model::Caller;
use heddle_server::state::DataDir;
use heddle_server::{ConfSource, Rehearsal, rehearse};
use serde::Serialize;

use super::serve::identify;
use crate::output::{self, printable, table};
use crate::{labels_file, local};
use cluster::LiveCluster;
use queues::Figure;

#[derive(clap::Args)]
pub struct Args {
    /// The conf directory that `heddle serve` will be given
    #[arg(long, value_name = "DIR")]
    conf: PathBuf,
    /// The data directory that `heddle serve` will use, with any imported node labels [default:
    /// ~/.local/share/heddle]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The web address of the running manager [default: the one in the conf directory]
    #[arg(long)]
    url: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Report {
    /// Where Hadoop's state was read.
    store: Option<String>,
    adopted: Vec<Adopted>,
    lost: Vec<Loss>,
    /// The warnings of a start, such as of settings that would have no effect.
    warnings: Vec<String>,
    queues: Vec<Figure>,
}

#[derive(Serialize)]
struct Adopted {
    id: String,
    user: String,
    queue: String,
    /// Whether its AM has a container, or else waits for one.
    has_am: bool,
}

#[derive(Serialize)]
struct Loss {
    /// An application, a node, or the takeover as a whole.
    what: String,
    why: String,
}

impl Report {
    fn lose(&mut self, what: impl ToString, why: impl ToString) {
        self.lost.push(Loss { what: what.to_string(), why: why.to_string() });
    }

    fn add_findings(&mut self, findings: &[Diagnostic]) {
        for finding in findings {
            if finding.is_error() {
                self.lose("the start", &finding.message);
            } else {
                self.warnings.push(finding.message.clone());
            }
        }
    }

    fn add_apps(&mut self, rehearsal: &Rehearsal, cluster: &LiveCluster, admin: &Caller) {
        let Rehearsal { manager, live, lost, place, .. } = rehearsal;
        lost.iter().for_each(|(id, why)| self.lose(id, why));
        for id in cluster
            .apps()
            .filter(|id| !live.contains(id) && manager.app_report(*id, admin).is_err())
        {
            self.lose(id, format!("It has not ended, and is not in {place}."));
        }
        let going_on = live.iter().filter(|id| manager.grantee(**id).is_some());
        self.adopted.extend(going_on.filter_map(|id| manager.app_report(*id, admin).ok()).map(
            |app| Adopted {
                id: app.id.to_string(),
                user: app.user.to_string(),
                queue: app.queue.to_string(),
                has_am: app.master_site.is_some() || app.unmanaged,
            },
        ));
    }

    fn text(&self) -> String {
        let mut text = String::new();
        let mut section = |title: &str, header: &[&str], rows: Vec<Vec<String>>| {
            if !rows.is_empty() {
                let _ = writeln!(text, "{title}\n{}\n", table(header, rows));
            }
        };
        let adopted = self.adopted.iter().map(|Adopted { id, user, queue, has_am }| {
            [id.as_str(), user, queue, if *has_am { "running" } else { "waiting to start its AM" }]
                .map(str::to_owned)
                .into()
        });
        section(
            "Applications that would survive the takeover:",
            &["APPLICATION", "USER", "QUEUE", "STATE"],
            adopted.collect(),
        );
        section("Queues:", &Figure::HEADER, self.queues.iter().map(Figure::row).collect());
        let warnings =
            self.warnings.iter().map(|warning| format!("warning: {}\n", printable(warning)));
        let losses = self
            .lost
            .iter()
            .map(|Loss { what, why }| format!("lost: {}: {}\n", printable(what), printable(why)));
        text.extend(warnings.chain(losses));
        let differing = self.queues.iter().filter(|figure| figure.differs).count();
        let verdict =
            if self.lost.is_empty() { "Nothing would be lost" } else { "Do not switch yet" };
        let store = self
            .store
            .as_ref()
            .map(|store| format!(" The state is in {store}."))
            .unwrap_or_default();
        text + &format!(
            "{verdict} (applications that survive: {}, losses: {}, queue values that differ: {differing}).{store}\n",
            self.adopted.len(),
            self.lost.len()
        )
    }
}

async fn rehearse_beside(
    args: &Args,
    mut config: Config,
    conf: &ConfSource,
    report: &mut Report,
) -> Result<()> {
    let data = args.data.clone().map_or_else(local::default_data_dir, Ok)?;
    if let Some(failover) = &config.failover {
        let own = identify(failover).await.ok().or(failover.managers.first());
        config.addresses = own.map_or(config.addresses, |(_, addresses)| addresses.clone());
        let is_shared = |store: &HadoopStore| matches!(store, HadoopStore::ZooKeeper(_));
        if !config.hadoop.state.as_ref().is_some_and(|state| is_shared(&state.value)) {
            let why = "Hadoop's manager does not keep its state in ZooKeeper, so it could not take over again";
            report.warnings.push(why.to_owned());
        }
    }
    report.add_findings(&heddle_server::findings(&config, &[&config.addresses]).await);
    // The cluster is read first, so that an application that it lists has been stored.
    let cluster = LiveCluster::read(args.url.as_deref(), &config).await?;
    let (admin, imported) =
        (Caller::without_groups(config.server_user.clone()), labels_file::read(&data)?);
    let types = config.manager.scheduler.resource_types.clone();
    let mut rehearsal = match rehearse(config, conf, &DataDir::new(&data), imported.as_ref()).await
    {
        Ok(rehearsal) => rehearsal,
        Err(why) => {
            report.lose("the takeover", why);
            return Ok(());
        }
    };
    report.warnings.extend_from_slice(&rehearsal.stored_keys);
    report.add_apps(&rehearsal, &cluster, &admin);
    for (node, why) in cluster.register_nodes(&mut rehearsal.manager, &types) {
        report.lose(node, why);
    }
    report.queues = queues::compare(&rehearsal.manager, cluster.scheduler());
    report.store = Some(rehearsal.place);
    Ok(())
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (mut report, loaded) =
        (Report::default(), ConfSource::load(args.conf.clone(), Environment::current()));
    report.add_findings(&loaded.diagnostics);
    match loaded.into_result() {
        Ok(((config, conf), _)) => rehearse_beside(&args, config, &conf, &mut report).await?,
        Err(error) => output::show_diagnostics(&error.diagnostics),
    }
    let text =
        if args.json { serde_json::to_string_pretty(&report)? + "\n" } else { report.text() };
    io::stdout().write_all(text.as_bytes())?;
    Ok(if report.lost.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
