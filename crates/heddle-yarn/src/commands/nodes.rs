use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use crate::cluster::ClusterArgs;
use crate::output::{Amounts, Format, Row};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Node {
    id: String,
    state: &'static str,
    rack: String,
    label: String,
    http_address: String,
    containers: u32,
    allocated: Amounts,
    size: Amounts,
    health_report: String,
}

impl Row for Node {
    const HEADER: &[&str] = &[
        "ID",
        "STATE",
        "RACK",
        "LABEL",
        "CONTAINERS",
        "MIB USED",
        "VCORES USED",
        "OTHERS USED",
        "HEALTH",
    ];

    fn cells(&self) -> Vec<String> {
        let others = self.size.others.iter().filter(|(_, size)| **size > 0).map(|(name, size)| {
            format!("{}/{size} {name}", self.allocated.others.get(name).unwrap_or(&0))
        });
        let others = Vec::from_iter(others).join(", ");
        vec![
            self.id.clone(),
            self.state.to_owned(),
            self.rack.clone(),
            if self.label.is_empty() { "-" } else { &self.label }.to_owned(),
            self.containers.to_string(),
            format!("{}/{}", self.allocated.memory, self.size.memory),
            format!("{}/{}", self.allocated.vcores, self.size.vcores),
            if others.is_empty() { "-".to_owned() } else { others },
            self.health_report.clone(),
        ]
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut cluster = args.cluster.open()?;
    let rows = cluster.nodes().await?.into_iter().map(|node| Node {
        id: node.id.to_string(),
        state: node.state.as_str(),
        rack: node.rack.to_string(),
        label: node.label.to_string(),
        http_address: format!("{}:{}", node.id.host, node.http_port),
        containers: node.containers,
        allocated: Amounts::new(&node.allocated, &cluster.types),
        size: Amounts::new(&node.size, &cluster.types),
        health_report: node.health_report,
    });
    args.format.print(&rows.collect::<Vec<_>>())?;
    Ok(ExitCode::SUCCESS)
}
