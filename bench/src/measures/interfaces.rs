//! The time of each thing that users call: REST routes, pages, RPCs and commands.
//!
//! The cluster is full and quiet, so that stock can hold it at both sizes. Some applications wait,
//! and as many have ended as are live.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use heddle_interop::{HeddleServer, Layout, Tools, Web, YarnCli};
use heddle_model::{AppId, AttemptId, ContainerId, Master};
use heddle_wire::proto::*;
use heddle_wire::{Client, Login};
use serde_json::json;
use tokio::task::spawn_blocking;

use super::timer::{JSON, Timer, send};
use super::{AMPLE_HEAP_MIB, Run, Trial};
use crate::conf::{Conf, Policy};
use crate::figures::Figures;
use crate::load::Work;
use crate::load::dashboards::fetch;
use crate::shape::{Shape, node_id, user_name};
use crate::subject::Manager;

const CONTAINERS_ON_A_NODE: usize = 10;
const WAITING_A_TENTH: usize = 20;
const TRACED_JOBS_A_TENTH: usize = 100;
const TRACED_NODES_A_TENTH: usize = 20;
const LOGGED_LINES_A_TENTH: usize = 200_000;

/// The routes that both managers have, under `/ws/v1/cluster/`.
const REST: &str = "info userinfo metrics scheduler scheduler-overview appstatistics apps \
    apps?limit=10 apps/APP apps/APP/state apps/APP/queue apps/APP/priority apps/APP/timeouts \
    apps/APP/appattempts apps/APP/appattempts/ATTEMPT apps/APP/appattempts/ATTEMPT/containers \
    apps/APP/appattempts/ATTEMPT/containers/CONTAINER nodes nodes/NODE nodes/NODE/get-labels \
    get-node-labels get-rm-node-labels get-node-to-labels label-mappings \
    queues/QUEUE/access?user=user0";
const OTHER_REQUESTS: [(&str, &str, &str); 2] = [
    ("POST", "apps/new-application?user.name=user0", JSON),
    ("GET", "apps?limit=500", "application/xml"),
];
const REST_OF_HEDDLE: &str = "explain apps/WAITING/explain usage?since=1d history/apps history/demand?since=1h \
    scheduler/activities scheduler/app-activities/WAITING";
const PATHS: &str = "/jmx /jmx?qry=Hadoop:service=ResourceManager,name=ClusterMetrics /conf \
    /cluster /cluster/apps /cluster/nodes /cluster/app/APP /cluster/TREE";
const PATHS_OF_HEDDLE: &str = "/metrics /prometheus /health";
const COMMANDS_OF_HEDDLE: [&str; 15] = [
    "--version",
    "completions bash",
    "check CONF",
    "explain --conf CONF",
    "explain WAITING --conf CONF",
    "usage --conf CONF",
    "preemptions --conf CONF",
    "apps --since 1d --conf CONF",
    "capture URL --out OUT/capture",
    "convert TRACE --conf CONF --to capacity --nodes NUMBER --out OUT/conf",
    "backup OUT/state --data DATA",
    "what-if TRACE --conf CONF --nodes NUMBER",
    "tune TRACE --conf CONF --nodes NUMBER --out OUT/conf --target TARGET",
    "sign-in --data DATA --token",
    "kill WAITING --conf CONF",
];
/// Each of Heddle's commands, with the `yarn` command that does the same.
const COMMANDS: [(&str, YarnCli, &str); 4] = [
    ("apps --conf CONF", YarnCli::Application, "-list -appStates ALL"),
    ("nodes --conf CONF", YarnCli::Node, "-list"),
    ("queues --conf CONF", YarnCli::Queue, "-list all"),
    ("refresh --conf CONF", YarnCli::Admin, "-refreshQueues"),
];

/// What stands for each word in capitals.
struct Names(Vec<(&'static str, String)>);

impl Names {
    fn fill(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (word, name)| text.replace(word, name))
    }
}

pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let (node_gib, node_beat) = (2 * CONTAINERS_ON_A_NODE as i64, Duration::from_secs(5));
    let shape = Shape { node_gib, node_beat, ..trial.conf().shape };
    let conf = Conf { shape, history: 10 * shape.apps, ..trial.conf() };
    let run = trial.start(conf, Work::STILL, AMPLE_HEAP_MIB).await?;
    let all = shape.nodes * CONTAINERS_ON_A_NODE;
    run.load.until("the cluster to fill", || run.load.running() >= all).await?;
    let users = run.load.users();
    users.make_history(0..shape.apps).await?;
    let waiting = users.submit_waiting(0..WAITING_A_TENTH * trial.tenths).await?;
    let container = run.load.some_container().context("no container runs")?;
    let ContainerId { attempt: attempt @ AttemptId { app, .. }, .. } = container;
    let (trace, out) = (trial.dir.join("trace.tsv"), trial.dir.join("out"));
    write_trace(&trace, TRACED_JOBS_A_TENTH * trial.tenths)?;
    let is_heddle = trial.manager == Manager::Heddle;
    let names = Names(vec![
        ("APP", app.to_string()),
        ("ATTEMPT", attempt.to_string()),
        ("CONTAINER", container.to_string()),
        ("WAITING", waiting.context("nothing waits")?.to_string()),
        ("NODE", node_id(0).to_string()),
        ("QUEUE", shape.queue_of(0)),
        ("TARGET", format!("{}: p95 task wait < 5s", shape.queue_of(0))),
        ("CONF", run.site.conf_dir().display().to_string()),
        ("TREE", if is_heddle { "queues" } else { "scheduler" }.to_owned()),
        ("DATA", trial.dir.join("data").display().to_string()),
        ("URL", format!("http://{}", run.site.ports.web.address())),
        ("NUMBER", (TRACED_NODES_A_TENTH * trial.tenths).to_string()),
        ("TRACE", trace.display().to_string()),
        ("OUT", out.display().to_string()),
    ]);
    if !is_heddle {
        // Java compiles what it runs often.
        Caller { timer: Timer::new(&mut Figures::default()), is_heddle }.web(&run, &names).await?;
    }
    let mut caller = Caller { timer: Timer::new(figures), is_heddle };
    caller.web(&run, &names).await?;
    caller.rpcs(&run, app, shape).await?;
    caller.commands(&run, &names, &out, trial.policy).await?;
    drop(run);
    if is_heddle {
        caller.local_cluster(trial, &out).await?;
    }
    Ok(())
}

/// A SWIM trace: a job every ten seconds, of up to 200 maps.
fn write_trace(file: &Path, jobs: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let job =
        |job| format!("job{job}\t{}\t10\t{}\t0\t0\n", 10 * (job + 1), random.u64(1..200) << 27);
    Ok(fs::write(file, String::from_iter((0..jobs).map(job)))?)
}

struct Caller<'f> {
    timer: Timer<'f>,
    is_heddle: bool,
}

impl Caller<'_> {
    async fn web(&mut self, run: &Run, names: &Names) -> Result<()> {
        let words = |of_both: &'static str, of_heddle: &'static str| {
            of_both.split(' ').chain(of_heddle.split(' ').filter(|_| self.is_heddle))
        };
        let rest = words(REST, REST_OF_HEDDLE).map(|route| format!("/ws/v1/cluster/{route}"));
        let paths = Vec::from_iter(rest.chain(words(PATHS, PATHS_OF_HEDDLE).map(str::to_owned)));
        let web = run.site.ports.web.address();
        for path in paths {
            let get = async || {
                let path = names.fill(&path);
                spawn_blocking(move || fetch(web, &path).map(drop)).await?
            };
            self.timer.time(&format!("GET {path}"), get).await?;
        }
        for (method, route, format) in OTHER_REQUESTS {
            let call = async || send(web, method, route, format, String::new()).await;
            self.timer.time(&format!("{method} {route} as {format}"), call).await?;
        }
        Ok(())
    }

    async fn rpcs(&mut self, run: &Run, app: AppId, shape: Shape) -> Result<()> {
        let ports = &run.site.ports;
        let client = &mut Client::new(ports.client.address(), Login::user(user_name(0)));
        let application_id = Some(app.into());
        self.timer.rpc(client, GetApplicationReportRequestProto { application_id }).await?;
        self.timer.rpc(client, GetApplicationsRequestProto::default()).await?;
        self.timer.rpc(client, GetClusterMetricsRequestProto::default()).await?;
        self.timer.rpc(client, GetClusterNodesRequestProto::default()).await?;
        self.timer.rpc(client, GetQueueUserAclsInfoRequestProto::default()).await?;
        let queue_name = Some(shape.queue_of(0));
        self.timer
            .rpc(client, GetQueueInfoRequestProto { queue_name, ..Default::default() })
            .await?;
        let admin = &mut Client::new(ports.admin.address(), Login::user(user_name(0)));
        self.timer.rpc(admin, RefreshQueuesRequestProto::default()).await?;
        let next = Cell::new(0);
        let submit = async || {
            let number = next.replace(next.get() + 1);
            run.load.users().submit_waiting(number..number + 1).await.map(drop)
        };
        self.timer.time("a submission, until it is accepted", submit).await?;
        let kill = async || run.load.users().see_killed(0).await;
        self.timer.time("a submission and its kill, until it is reported", kill).await?;
        let users = run.load.users();
        let moved = users.submit_waiting(0..1).await?.context("nothing waits")?;
        let move_on = async || {
            let target_queue = shape.queue_of(next.replace(next.get() + 1));
            let request = MoveApplicationAcrossQueuesRequestProto {
                application_id: moved.into(),
                target_queue,
            };
            Ok(client.call(&request).await.map(drop)?)
        };
        self.timer.time("a move to another queue", move_on).await?;
        let kill = async || {
            let route =
                format!("apps/{}/state?user.name=user0", users.submit(0, Master::Unmanaged).await?);
            let body = json!({ "state": "KILLED" });
            send(ports.web.address(), "PUT", &route, JSON, body.to_string()).await
        };
        self.timer.time("a submission, and a kill over REST", kill).await?;
        let submit = async || {
            let body = json!({
                "application-id": users.new_app(0).await?.to_string(),
                "queue": shape.queue_of(next.replace(next.get() + 1)),
                "am-container-spec": { "commands": { "command": "true" } },
                "resource": { "memory": 1024, "vCores": 1 },
            });
            send(ports.web.address(), "POST", "apps?user.name=user0", JSON, body.to_string()).await
        };
        self.timer.time("a submission over REST", submit).await
    }

    async fn commands(
        &mut self,
        run: &Run,
        names: &Names,
        out: &Path,
        policy: Policy,
    ) -> Result<()> {
        let heddle = |words: &str| {
            let mut command = Layout::of_this_build()?.heddle()?;
            command.args(words.split(' ').map(|word| names.fill(word)));
            anyhow::Ok(command)
        };
        for (own, cli, words) in COMMANDS {
            let command = || {
                if self.is_heddle {
                    return heddle(own);
                }
                let mut command = Tools::find()?.yarn(cli, &run.site.conf_dir())?;
                command.args(words.split(' '));
                Ok(command)
            };
            let (first, second) = (command()?, command()?);
            // Stock's Fair Scheduler cannot list all queues.
            if self.is_heddle || policy == Policy::Capacity || !matches!(cli, YarnCli::Queue) {
                self.timer.command(own, [first, second], out).await?;
            }
        }
        for own in COMMANDS_OF_HEDDLE {
            if self.is_heddle && (policy == Policy::Fair || !own.starts_with("convert")) {
                self.timer.command(own, [heddle(own)?, heddle(own)?], out).await?;
            }
        }
        Ok(())
    }

    /// The commands that need the embedded node.
    async fn local_cluster(&mut self, trial: &Trial, out: &Path) -> Result<()> {
        let dir = trial.dir.join("local");
        let site = Trial { dir: dir.clone(), ..trial.clone() }.site(trial.conf())?;
        let conf = site.conf_dir();
        let (data, log) = (dir.join("data"), dir.join("server.log"));
        let heddle = |name: &str, rest: &[&str]| {
            let mut command = Layout::of_this_build()?.heddle()?;
            command.args([name, "--conf"]).arg(&conf).args(rest);
            anyhow::Ok(command)
        };
        let mut serve = heddle("serve", &["--local-node", "--data"])?;
        let _server = HeddleServer::start_command(serve.arg(data), &log)?;
        let queue = trial.conf().shape.queue_of(0);
        let lines = (LOGGED_LINES_A_TENTH * trial.tenths).to_string();
        let run = || heddle("run", &["--queue", &queue, "--", "seq", &lines]);
        self.timer.command("run -- seq", [run()?, run()?], out).await?;
        let apps = Web(site.ports.web.address()).rest("apps")?;
        let app = apps["apps"]["app"][0]["id"].as_str().context("nothing has run")?;
        self.timer
            .command("logs APP", [heddle("logs", &[app])?, heddle("logs", &[app])?], out)
            .await
    }
}
