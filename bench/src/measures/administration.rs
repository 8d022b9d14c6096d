//! The time of what an administrator does now and then: changing labels and queues, and moving the state.
//!
//! The cluster is full and quiet. It has the Capacity Scheduler, since stock's Fair Scheduler has
//! neither labels nor `scheduler-conf`.

use std::cell::Cell;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use heddle_interop::{Layout, output_of};
use heddle_wire::proto::*;
use heddle_wire::{Client, Login};
use serde_json::json;

use super::timer::{JSON, Timer, send};
use super::{AMPLE_HEAP_MIB, Trial};
use crate::conf::{Conf, Policy};
use crate::figures::Figures;
use crate::load::{Load, Work};
use crate::shape::{Shape, node_id, user_name};
use crate::subject::{Manager, Site};

const CONTAINERS_ON_A_NODE: usize = 10;
const FILE_STORE: &str =
    "org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore";

pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let shape = Shape { node_gib: 2 * CONTAINERS_ON_A_NODE as i64, ..trial.conf().shape };
    let site = trial.site(Conf { shape, policy: Policy::Capacity, ..trial.conf() })?;
    let folder = |name: &str| format!("file://{}", trial.dir.join(name).display());
    let settings = [
        ("yarn.node-labels.enabled", "true"),
        ("yarn.node-labels.fs-store.root-dir", &folder("labels")),
        ("heddle.node-labels.start-empty", "true"),
        ("yarn.scheduler.configuration.store.class", "memory"),
        ("heddle.console.configurator.acl", "user0"),
        ("yarn.resourcemanager.store.class", FILE_STORE),
        ("yarn.resourcemanager.fs.state-store.uri", &folder("store")),
    ];
    site.add_settings(&settings.map(|(key, value)| (key.to_owned(), value.to_owned())))?;
    let mut subject = site.start(AMPLE_HEAP_MIB)?;
    let load = Load::start(&site, shape, Work::STILL).await?;
    let all = shape.nodes * CONTAINERS_ON_A_NODE;
    load.until("the cluster to fill", || load.running() >= all).await?;

    let timer = &mut Timer::new(figures);
    let signal = SignalContainerRequestProto {
        container_id: load.some_container().context("no container runs")?.into(),
        command: SignalContainerCommandProto::OutputThreadDump.into(),
    };
    let client = &mut Client::new(site.ports.client.address(), Login::user(user_name(0)));
    timer.rpc(client, signal).await?;
    change_queues(timer, &site, shape).await?;
    change_labels(timer, &site, shape).await?;
    if trial.manager == Manager::Heddle {
        let commands = Commands { web: site.ports.web.address(), dir: &trial.dir };
        commands.time(timer, "import-labels URL --data OUT").await?;
        output_of(&mut commands.heddle("backup BACKUP --data DATA")?)?;
        commands.time(timer, "restore BACKUP --data OUT").await?;
        load.stop().await;
        subject.stop()?;
        commands.time(timer, "export --conf CONF --data DATA").await?;
        let site = site.handed_to(Manager::Stock);
        let _stock = site.start(AMPLE_HEAP_MIB)?;
        commands.time(timer, "preflight --conf CONF --data OUT").await?;
    }
    Ok(())
}

async fn change_queues(timer: &mut Timer<'_>, site: &Site, shape: Shape) -> Result<()> {
    let (web, limit) = (site.ports.web.address(), Cell::new(1000));
    for (method, route) in [("GET", ""), ("POST", "/validate"), ("PUT", "")] {
        let call = async || {
            let value = limit.replace(limit.get() + 1).to_string();
            let params = json!({ "entry": [{ "key": "maximum-applications", "value": value }] });
            let update = json!([{ "queue-name": shape.queue_of(0), "params": params }]);
            let body = (method != "GET").then(|| json!({ "update-queue": update }).to_string());
            let route = format!("scheduler-conf{route}?user.name=user0");
            send(web, method, &route, JSON, body.unwrap_or_default()).await
        };
        timer.time(&format!("{method} scheduler-conf{route}"), call).await?;
    }
    Ok(())
}

async fn change_labels(timer: &mut Timer<'_>, site: &Site, shape: Shape) -> Result<()> {
    let admin = &mut Client::new(site.ports.admin.address(), Login::user(user_name(0)));
    let label = |name: &str| NodeLabelProto { name: Some(name.to_owned()), is_exclusive: None };
    let node_labels = vec![label("odd"), label("even")];
    timer
        .rpc(admin, AddToClusterNodeLabelsRequestProto { node_labels, ..Default::default() })
        .await?;
    for (name, count) in [("a node", 1), ("a tenth of the nodes", shape.nodes / 10)] {
        let mut is_odd = false;
        let relabel = async || {
            is_odd = !is_odd;
            let assign = |node| NodeIdToLabelsProto {
                node_id: Some((&node_id(node)).into()),
                node_labels: vec![if is_odd { "odd" } else { "even" }.to_owned()],
            };
            let node_to_labels = (0..count).map(assign).collect();
            let request = ReplaceLabelsOnNodeRequestProto { node_to_labels, ..Default::default() };
            Ok(admin.call(&request).await.map(drop)?)
        };
        timer.time(&format!("a new label for {name}"), relabel).await?;
    }
    Ok(())
}

struct Commands<'a> {
    web: SocketAddr,
    dir: &'a Path,
}

impl Commands<'_> {
    /// A word in capitals stands for an address or a path.
    fn heddle(&self, words: &str) -> Result<Command> {
        let mut command = Layout::of_this_build()?.heddle()?;
        for word in words.split(' ') {
            match word {
                "URL" => command.arg(format!("http://{}", self.web)),
                "CONF" | "DATA" | "OUT" | "BACKUP" => {
                    command.arg(self.dir.join(word.to_lowercase()))
                }
                _ => command.arg(word),
            };
        }
        Ok(command)
    }

    async fn time(&self, timer: &mut Timer<'_>, words: &str) -> Result<()> {
        timer
            .command(words, [self.heddle(words)?, self.heddle(words)?], &self.dir.join("out"))
            .await
    }
}
