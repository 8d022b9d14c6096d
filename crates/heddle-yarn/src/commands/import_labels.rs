use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::{Context, Result};
use heddle_model::{Label, LabelInfo, NodeId};
use heddle_server::FirstLabels;
use serde_json::Value;

use crate::rest::{Rest, TrustArgs, items};
use crate::{labels_file, local};

#[derive(clap::Args)]
pub struct Args {
    /// The web address of the running ResourceManager, such as http://HOST:8088
    url: String,
    /// The data directory that `heddle serve` will use [default: ~/.local/share/heddle]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    trust: TrustArgs,
}

fn label(info: &Value) -> Result<LabelInfo> {
    let label = info["name"].as_str().context("a label has no name")?.into();
    Ok(LabelInfo {
        label,
        exclusive: info["exclusivity"] != "false" && info["exclusivity"] != false,
    })
}

pub async fn run(Args { url, data, trust }: Args) -> Result<ExitCode> {
    let rest = Rest::new(&url, trust);
    let data = data.map_or_else(local::default_data_dir, Ok)?;
    let labels = rest.get("get-node-labels").await?;
    let labels: Vec<LabelInfo> =
        items(&labels["nodeLabelInfo"]).iter().map(label).collect::<Result<_>>()?;
    let mut nodes: BTreeMap<NodeId, Label> = BTreeMap::new();
    for entry in items(&rest.get("get-node-to-labels").await?["nodeToLabels"]["entry"]) {
        let node: NodeId = entry["key"].as_str().context("a node has no id")?.parse()?;
        for info in items(&entry["value"]["nodeLabelInfo"]) {
            nodes.insert(node.clone(), label(info)?.label);
        }
    }
    // A node that has its host's label needs no entry, and may have another port next time.
    let is_implied = |(node, label): &(&NodeId, &Label)| {
        node.port != 0 && nodes.get(&NodeId { port: 0, ..(*node).clone() }) == Some(label)
    };
    let nodes = nodes
        .iter()
        .filter(|entry| !is_implied(entry))
        .map(|(node, label)| (node.clone(), label.clone()));
    let found = FirstLabels { imported: SystemTime::now().into(), labels, nodes: nodes.collect() };
    let file = labels_file::write(&data, &found)?;
    writeln!(
        io::stdout(),
        "saved to {} (labels: {}, hosts and nodes: {})",
        file.display(),
        found.labels.len(),
        found.nodes.len()
    )?;
    Ok(ExitCode::SUCCESS)
}
