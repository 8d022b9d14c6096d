//! Heddle and stock Hadoop taking over from each other, under running work.

mod declined;
mod jobs;
mod records;
mod single;
mod upgrade;

use std::path::Path;
use std::process::Command;

use heddle_interop::*;
use serde_json::Value;

use crate::real::*;
use crate::zookeeper::Pair;

const RUNBOOK: &str = include_str!("../../../../docs/moving.md");

/// The unit's command, or the manual's own that starts with `heddle NAME`, for these directories.
fn from_runbook(site: &Site, name: &str, conf: &Path, data: &Path) -> Command {
    let mut command = site.tools.heddle().unwrap();
    if name == "serve" {
        command.args(crate::guides::arguments_of_unit(conf, data));
        return command;
    }
    let start = format!("heddle {name} ");
    let line = RUNBOOK
        .lines()
        .find_map(|line| Some(&line[line.find(&start)?..]).filter(|_| !line.contains('`')));
    let words = line.unwrap().split(' ').skip(1).take_while(|word| !word.is_empty());
    command.args(words.map(|word| match word {
        "/etc/hadoop/conf" => conf.as_os_str(),
        "/var/lib/heddle" => data.as_os_str(),
        word => word.as_ref(),
    }));
    command
}

/// Whether `heddle preflight` finds that nothing would be lost, and its report.
fn preflight(mut command: Command) -> (bool, Value) {
    let output = command.arg("--json").output().unwrap();
    let report = serde_json::from_slice(&output.stdout);
    (output.status.success(), report.unwrap_or_else(|_| panic!("{output:?}")))
}

/// How a leader's term ends.
#[derive(Clone, Copy, Debug)]
enum End {
    Stop,
    Kill,
}

/// Stock Hadoop is `rm0` of a pair, and Heddle is `rm1`.
struct Mixed<'a> {
    pair: &'a Pair,
    stock: Option<StockManager>,
    heddle: Option<HeddleServer>,
    leader: usize,
}

impl Mixed<'_> {
    /// Only stock runs at first.
    fn start(pair: &Pair) -> Mixed<'_> {
        let mixed = Mixed { pair, stock: Some(pair.stock(0)), heddle: None, leader: 0 };
        pair.await_role(0, "ACTIVE");
        mixed
    }

    fn command(&self, name: &str) -> Command {
        let mut command =
            from_runbook(&self.pair.site, name, &self.pair.conf(1), &self.pair.data(1));
        command.envs(self.pair.environment.clone());
        command
    }

    fn start_standby(&mut self) {
        self.stock.get_or_insert_with(|| self.pair.stock(0));
        if self.heddle.is_none() {
            let log = self.pair.site.path("heddle1.log");
            self.heddle =
                Some(HeddleServer::start_command(&mut self.command("serve"), &log).unwrap());
        }
        self.pair.await_role(1 - self.leader, "STANDBY");
    }

    /// Ends the leader, and waits until the standby has taken over.
    fn swap(&mut self, end: End) {
        self.start_standby();
        let (mut stock, mut heddle) =
            (self.stock.take_if(|_| self.leader == 0), self.heddle.take_if(|_| self.leader == 1));
        let leader = stock
            .as_mut()
            .map(StockManager::process)
            .or(heddle.as_mut().map(HeddleServer::process))
            .unwrap();
        match end {
            End::Stop => leader.stop().unwrap(),
            End::Kill => leader.kill().unwrap(),
        };
        self.leader = 1 - self.leader;
        self.pair.await_role(self.leader, "ACTIVE");
    }

    fn web(&self) -> Web {
        self.pair.ports[self.leader].site()
    }

    fn apps(&self) -> Vec<Value> {
        items(&eventually("a listing", || self.web().rest("apps").ok())["apps"]["app"])
    }
}
