//! One spell as the active manager.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use heddle_config::Config;
use heddle_model::Scheme;
use heddle_node::Node;
use heddle_server::state::{Claim, DataDir, Store};
use heddle_server::{ConfSource, Listeners, Ports, Server, SignIn, Start};
use heddle_web::WebSecurity;
use heddle_wire::Admission;

use super::supervisor::{self, Supervisor};
use super::{embedded, log};
use crate::{labels_file, local};

const LOCAL_SIGN_IN: Duration = Duration::from_secs(7 * 24 * 3600);

/// What runs the containers.
pub enum Nodes {
    /// `known` is how many the active manager had, when this one last asked it as a standby.
    Hadoops {
        known: Option<u32>,
    },
    Embedded(Box<embedded::Plan>),
    /// The console shows the notice.
    Simulated {
        notice: &'static str,
    },
}

pub struct Term<'a> {
    pub config: Config,
    pub conf: ConfSource,
    pub store: Store,
    pub data: &'a Path,
    pub claim: Claim,
    pub nodes: Nodes,
    pub accepts_losses: bool,
}

/// A manager that serves.
pub struct Active {
    server: Server,
    node: Option<Node>,
    scheme: Scheme,
    ports: Ports,
    conf: PathBuf,
    /// It signs this process's user in, if the cluster is theirs alone.
    token: Option<String>,
}

impl Term<'_> {
    /// Returns once `interrupted` has, or with why it cannot go on.
    pub async fn serve(self, supervisor: &Supervisor, interrupted: impl Future) -> Result<()> {
        let active = self.start().await?;
        supervisor.watch(active.server.shared().core.clone());
        log::announce(&active.announcement()?);
        supervisor::say_ready("active");
        active.run_until(interrupted).await
    }

    pub async fn start(self) -> Result<Active> {
        let Term { config, conf, store, data, claim, nodes, accepts_losses } = self;
        let web_security = WebSecurity::load(&config).await?;
        let scheme = web_security.scheme();
        let labels = labels_file::read(data)?;
        let (admission, known_nodes, plan, notice) = match nodes {
            Nodes::Hadoops { known } => (Admission::Anyone, known, None, None),
            Nodes::Embedded(plan) => (plan.admission(), None, Some(plan), None),
            Nodes::Simulated { notice } => {
                (Admission::OnlyUser(nix::unistd::geteuid().as_raw()), None, None, Some(notice))
            }
        };
        let ports = Ports::resolve(&config.addresses).await?;
        let (listeners, web) = Listeners::bind(ports, &config.addresses, admission)?;
        let apps = Listeners::bind_apps(listeners.ports.web, &config, admission)?;
        let (ports, dir, sign_in) = (listeners.ports, conf.dir.clone(), SignIn::in_dir(data));
        // The user of a one-machine cluster has the key anyway, and the log of a real one is shared.
        let is_local = dir == local::conf_dir(data) && (plan.is_some() || notice.is_some());
        let token = is_local.then(|| sign_in.token(&conf.environment.user, LOCAL_SIGN_IN));
        let start = Start {
            config,
            conf,
            listeners,
            data: DataDir::new(data),
            claim,
            labels,
            own_host: plan.as_ref().map(|plan| plan.host()),
            sign_in,
            known_nodes,
            accepts_losses,
        };
        let (token, mut server) = (token.transpose()?, Server::start(start, store).await?);
        // Reading many queues takes more memory than keeping them, and an idle thread gives none back.
        mimalloc::collect(true);
        server.refresh_on_hangup()?;
        server.spawn(heddle_web::serve([web, apps], server.shared(), web_security, notice));
        let node = match plan {
            Some(plan) => Some(Node::start(plan.options(ports)).await?),
            None => None,
        };
        Ok(Active { server, node, scheme, ports, conf: dir, token })
    }
}

impl Active {
    pub fn sign_in_link(&self) -> Option<String> {
        Some(heddle_web::sign_in_link(self.scheme, self.ports.web, self.token.as_ref()?))
    }

    /// The shell's command that leads other commands to this cluster.
    pub fn export_line(&self) -> Result<String> {
        Ok(format!("export HADOOP_CONF_DIR={}", shlex::try_quote(&self.conf.to_string_lossy())?))
    }

    fn announcement(&self) -> Result<String> {
        let (scheme, Ports { client, scheduler, tracker, admin, web }) = (self.scheme, self.ports);
        let mut text = format!(
            "Heddle is ready: clients {client}, AMs {scheduler}, nodes {tracker}, admin {admin}, web {scheme}://{web}/.\n"
        );
        if let Some(node) = &self.node {
            text += &format!(
                "The embedded node is {}. Ctrl-C stops the cluster. For Spark and yarn, in another terminal:\n\n  {}\n\n",
                node.id(),
                self.export_line()?,
            );
        }
        if let Some(link) = self.sign_in_link() {
            text += &format!("To see the cluster and edit its queues, open:\n\n  {link}\n\n");
        }
        Ok(text)
    }

    /// Returns once `interrupted` has, or with why it cannot go on.
    pub async fn run_until(self, interrupted: impl Future) -> Result<()> {
        let Active { server, node, .. } = self;
        let dismissed = async {
            match &node {
                Some(node) => node.dismissed().await,
                None => std::future::pending().await,
            }
        };
        let outcome = tokio::select! {
            _ = interrupted => Ok(()),
            ending = server.stop_reason() => Err(ending.into()),
            why = dismissed => Err(anyhow!("the embedded node has stopped: {why}")),
        };
        if let Some(node) = node {
            node.stop().await;
        }
        server.stop().await;
        outcome
    }
}
