//! The time of each thing that users call: REST routes, pages, RPCs and commands.
//!
//! The cluster is full and quiet, so that stock can hold it at both sizes. Some applications wait,
//! and as many have ended as are live.

use std::cell::Cell;
use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use heddle_interop::{HeddleServer, Layout, Tools, Web, WebReply, YarnCli};
use heddle_model::{AppId, AttemptId, ContainerId, Master};
use heddle_wire::proto::*;
use heddle_wire::{Client, Login, Method};
use serde_json::json;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use super::{AMPLE_HEAP_MIB, Run, Trial};
use crate::conf::{Conf, Policy};
use crate::figures::Better::Less;
use crate::figures::Figures;
use crate::load::dashboards::fetch;
use crate::load::{Work, percentile_ms};
use crate::shape::{Shape, node_id, user_name};
use crate::subject::Manager;

const CONTAINERS_ON_A_NODE: usize = 10;
const WAITING_A_TENTH: usize = 20;
const TRACED_JOBS_A_TENTH: usize = 100;
const TRACED_NODES_A_TENTH: usize = 20;
const LOGGED_LINES_A_TENTH: usize = 200_000;
/// Each thing is called this often, or for this long. The later half of its times count.
const MOST_CALLS: usize = 200;
const LONGEST: Duration = Duration::from_millis(400);

/// The routes that both managers have, under `/ws/v1/cluster/`.
const REST: &str = "info userinfo metrics scheduler scheduler-overview appstatistics apps \
    apps?limit=10 apps/APP apps/APP/state apps/APP/queue apps/APP/priority apps/APP/timeouts \
    apps/APP/appattempts apps/APP/appattempts/ATTEMPT apps/APP/appattempts/ATTEMPT/containers \
    apps/APP/appattempts/ATTEMPT/containers/CONTAINER nodes nodes/NODE nodes/NODE/get-labels \
    get-node-labels get-rm-node-labels get-node-to-labels label-mappings \
    queues/QUEUE/access?user=user0";
const JSON: &str = "application/json";
const OTHER_REQUESTS: [(&str, &str, &str); 2] = [
    ("POST", "apps/new-application?user.name=user0", JSON),
    ("GET", "apps?limit=500", "application/xml"),
];
const REST_OF_HEDDLE: &str = "explain apps/WAITING/explain usage?since=1d history/apps history/demand?since=1h \
    scheduler/activities scheduler/app-activities/WAITING";
const PATHS: &str = "/jmx /jmx?qry=Hadoop:service=ResourceManager,name=ClusterMetrics /conf \
    /cluster /cluster/apps /cluster/nodes /cluster/app/APP /cluster/TREE";
const PATHS_OF_HEDDLE: &str = "/metrics /health";
const COMMANDS_OF_HEDDLE: [&str; 14] = [
    "--version",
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
        Timer { figures: &mut Figures::default(), is_heddle }.web(&run, &names).await?;
    }
    let mut timer = Timer { figures, is_heddle };
    timer.web(&run, &names).await?;
    timer.rpcs(&run, app, shape).await?;
    timer.commands(&run, &names, &out, trial.policy).await?;
    drop(run);
    if is_heddle {
        timer.local_cluster(trial, &out).await?;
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

/// `route` is under `/ws/v1/cluster/`, and `format` is the one to ask for.
async fn send(
    web: SocketAddr,
    method: &'static str,
    route: &str,
    format: &'static str,
    body: String,
) -> Result<()> {
    let path = format!("/ws/v1/cluster/{route}");
    let send = move || Web(web).send(method, &path, &[("Accept", format)], &body);
    let WebReply { status, body, .. } = spawn_blocking(send).await??;
    ensure!((200..300).contains(&status), "it gave {status}: {body:.300}");
    Ok(())
}

struct Timer<'f> {
    figures: &'f mut Figures,
    is_heddle: bool,
}

impl Timer<'_> {
    async fn time(&mut self, name: &str, mut act: impl AsyncFnMut() -> Result<()>) -> Result<()> {
        let (first, mut times) = (Instant::now(), Vec::new());
        while times.len() < MOST_CALLS && (times.len() < 2 || first.elapsed() < LONGEST) {
            let started = Instant::now();
            act().await.with_context(|| name.to_owned())?;
            times.push(started.elapsed());
        }
        let later = times.split_off(times.len() / 2);
        self.figures.add(&format!("{name}, ms"), Less, percentile_ms(later, 50));
        Ok(())
    }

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
            self.time(&format!("GET {path}"), get).await?;
        }
        for (method, route, format) in OTHER_REQUESTS {
            let call = async || send(web, method, route, format, String::new()).await;
            self.time(&format!("{method} {route} as {format}"), call).await?;
        }
        Ok(())
    }

    async fn rpc<M: Method>(&mut self, client: &mut Client, request: M) -> Result<()> {
        self.time(M::NAME, async || Ok(client.call_as::<M, ()>(&request).await?)).await
    }

    async fn rpcs(&mut self, run: &Run, app: AppId, shape: Shape) -> Result<()> {
        let ports = &run.site.ports;
        let client = &mut Client::new(ports.client.address(), Login::user(user_name(0)));
        let application_id = Some(app.into());
        self.rpc(client, GetApplicationReportRequestProto { application_id }).await?;
        self.rpc(client, GetApplicationsRequestProto::default()).await?;
        self.rpc(client, GetClusterMetricsRequestProto::default()).await?;
        self.rpc(client, GetClusterNodesRequestProto::default()).await?;
        self.rpc(client, GetQueueUserAclsInfoRequestProto::default()).await?;
        let queue_name = Some(shape.queue_of(0));
        self.rpc(client, GetQueueInfoRequestProto { queue_name, ..Default::default() }).await?;
        let admin = &mut Client::new(ports.admin.address(), Login::user(user_name(0)));
        self.rpc(admin, RefreshQueuesRequestProto::default()).await?;
        let next = Cell::new(0);
        let submit = async || {
            let number = next.replace(next.get() + 1);
            run.load.users().submit_waiting(number..number + 1).await.map(drop)
        };
        self.time("a submission, until it is accepted", submit).await?;
        let kill = async || run.load.users().see_killed(0).await;
        self.time("a submission and its kill, until it is reported", kill).await?;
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
        self.time("a move to another queue", move_on).await?;
        let kill = async || {
            let route =
                format!("apps/{}/state?user.name=user0", users.submit(0, Master::Unmanaged).await?);
            let body = json!({ "state": "KILLED" });
            send(ports.web.address(), "PUT", &route, JSON, body.to_string()).await
        };
        self.time("a submission, and a kill over REST", kill).await?;
        let submit = async || {
            let body = json!({
                "application-id": users.new_app(0).await?.to_string(),
                "queue": shape.queue_of(next.replace(next.get() + 1)),
                "am-container-spec": { "commands": { "command": "true" } },
                "resource": { "memory": 1024, "vCores": 1 },
            });
            send(ports.web.address(), "POST", "apps?user.name=user0", JSON, body.to_string()).await
        };
        self.time("a submission over REST", submit).await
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
                self.time_command(own, [first, second], out).await?;
            }
        }
        for own in COMMANDS_OF_HEDDLE {
            if self.is_heddle && (policy == Policy::Fair || !own.starts_with("convert")) {
                self.time_command(own, [heddle(own)?, heddle(own)?], out).await?;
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
        self.time_command("run -- seq", [run()?, run()?], out).await?;
        let apps = Web(site.ports.web.address()).rest("apps")?;
        let app = apps["apps"]["app"][0]["id"].as_str().context("nothing has run")?;
        self.time_command("logs APP", [heddle("logs", &[app])?, heddle("logs", &[app])?], out).await
    }

    /// The second run counts. `out` is an empty folder for what a command writes.
    async fn time_command(&mut self, name: &str, runs: [Command; 2], out: &Path) -> Result<()> {
        let mut time = Duration::ZERO;
        for mut command in runs {
            if out.exists() {
                fs::remove_dir_all(out)?;
            }
            fs::create_dir(out)?;
            let started = Instant::now();
            let output = spawn_blocking(move || command.stdout(Stdio::null()).output()).await??;
            time = started.elapsed();
            let errors = String::from_utf8_lossy(&output.stderr);
            // `tune` exits with 1 if it cannot meet its target.
            let is_done = output.status.success()
                || (name.starts_with("tune") && output.status.code() == Some(1));
            ensure!(is_done, "{name} failed: {errors:.500}");
        }
        self.figures.add(&format!("heddle {name}, ms"), Less, time.as_secs_f64() * 1e3);
        Ok(())
    }
}
