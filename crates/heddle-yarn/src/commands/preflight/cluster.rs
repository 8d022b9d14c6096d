//! The cluster as the running manager reports it.

use anyhow::{Result, anyhow};
use heddle_config::Config;
use heddle_manager::Manager;
use heddle_model::settings::LabelSource;
use heddle_model::{AppId, Label, NodeId, NodeRegistration, ResourceTypes, Resources};
use serde_json::Value;

use crate::rest::{Rest, http_client, items};

pub struct LiveCluster {
    apps: Value,
    nodes: Value,
    scheduler: Value,
    nodes_state_their_labels: bool,
}

/// An amount as either of Hadoop's schedulers writes it.
fn amount(value: &Value, types: &ResourceTypes) -> Option<Resources> {
    let all = items(&value["resourceInformations"]["resourceInformation"]);
    let of_type = |index: usize| {
        let entry = all.iter().find(|entry| entry["name"] == types.all()[index].name.as_str());
        entry.and_then(|entry| entry["value"].as_i64()).unwrap_or_default()
    };
    Some(
        Resources::from_fn(types.all().len(), of_type)
            .with(0, value["memory"].as_i64()?)
            .with(1, value["vCores"].as_i64()?),
    )
}

impl LiveCluster {
    /// Without a `url`, it asks each of the configured managers in turn.
    pub async fn read(url: Option<&str>, config: &Config) -> Result<LiveCluster> {
        let all =
            config.failover.iter().flat_map(|failover| &failover.managers).map(|(_, own)| own);
        let configured = all
            .chain([&config.addresses])
            .map(|own| format!("{}://{}", config.web.scheme(), own.web.value));
        let sites = url.map_or_else(|| configured.collect(), |url| vec![url.to_owned()]);
        let mut failure = anyhow!("there is no manager to ask");
        for site in sites.iter().rev() {
            let rest = Rest::with(http_client(config.client_tls.clone()), site);
            let read = async {
                Ok(LiveCluster {
                    apps: rest.get_where("apps", "states=SUBMITTED,ACCEPTED,RUNNING").await?,
                    nodes: rest.get_where("nodes", "states=RUNNING").await?,
                    scheduler: rest.get("scheduler").await?,
                    nodes_state_their_labels: config.manager.label_source == LabelSource::Nodes,
                })
            };
            match read.await {
                Ok(cluster) => return Ok(cluster),
                Err(error) => failure = error,
            }
        }
        Err(failure.context(
            "cannot reach the running manager, whose address is from --url or yarn-site.xml",
        ))
    }

    /// The applications that have not ended.
    pub fn apps(&self) -> impl Iterator<Item = AppId> {
        items(&self.apps["apps"]["app"]).iter().filter_map(|app| app["id"].as_str()?.parse().ok())
    }

    pub fn scheduler(&self) -> &Value {
        &self.scheduler["scheduler"]["schedulerInfo"]
    }

    /// Gives `manager` the nodes, and returns those that it refuses or labels otherwise, with why.
    pub fn register_nodes(
        &self,
        manager: &mut Manager,
        types: &ResourceTypes,
    ) -> Vec<(NodeId, String)> {
        let mut register = |node: &Value| {
            let id: NodeId = node["id"].as_str()?.parse().ok()?;
            let label: Label = items(&node["nodeLabels"])
                .first()
                .and_then(Value::as_str)
                .unwrap_or_default()
                .into();
            let registration = NodeRegistration {
                id: id.clone(),
                http_port: 0,
                size: amount(&node["totalResource"], types)?,
                version: node["version"].as_str().unwrap_or_default().to_owned(),
                label: self.nodes_state_their_labels.then(|| label.clone()),
                running: Vec::new(),
                finished: Vec::new(),
                apps: Vec::new(),
                logs: Vec::new(),
                address: None,
                physical_cores: None,
            };
            let why = match manager.register_node(registration, node["rack"].as_str()?.into()) {
                Err(refusal) => refusal.to_string(),
                Ok(()) if manager.node_has_label(&id, &label) => return None,
                Ok(()) => {
                    format!("It has the label {:?} now, and would have another.", label.as_str())
                }
            };
            Some((id, why))
        };
        let lost = items(&self.nodes["nodes"]["node"]).iter().filter_map(&mut register).collect();
        manager.run();
        lost
    }
}
