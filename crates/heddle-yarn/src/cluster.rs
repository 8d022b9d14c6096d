//! Finding a cluster from a conf directory, and calling its manager.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use heddle_config::{Address, Addresses, ClientSecurity, Environment};
use heddle_gss::Initiator;
use heddle_model::{
    AppId, AppReport, NodeReport, Protection, RefusalKind, ResourceTypes, Setting, UserName,
};
use heddle_node::logs::LogReader;
use heddle_server::Question;
use heddle_wire::convert::{Wire, from_protos, present};
use heddle_wire::proto::*;
use heddle_wire::sasl::SaslError;
use heddle_wire::{
    CallError, Client, KerberosLogin, Login, Method, RemoteError, ServerPrincipal, class,
};
use serde::de::DeserializeOwned;

use crate::{local, output, rest};

#[derive(Args)]
pub struct ClusterArgs {
    /// The cluster's Hadoop conf directory [default: $HADOOP_CONF_DIR, else the local cluster's]
    #[arg(long, value_name = "DIR")]
    pub conf: Option<PathBuf>,
}

pub struct Cluster {
    pub types: ResourceTypes,
    /// The addresses of each manager.
    pub addresses: Vec<Addresses>,
    pub logs: LogReader,
    /// Whether the web address asks for a Kerberos ticket.
    pub has_spnego: bool,
    pub security: ClientSecurity,
    /// How the caller logs in to the manager.
    pub login: Login,
    pub manager: Port,
}

/// One of the manager's ports, with errors that say which setting led there.
pub struct Port {
    /// A client for each manager. The one that answered last comes first.
    clients: Vec<(Client, Setting<Address>)>,
    /// For how long a call is tried again while no manager is active.
    pub retry_for: Duration,
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

impl ClusterArgs {
    /// The conf directory that the flag or the environment names.
    pub fn named(&self) -> Option<PathBuf> {
        self.conf.clone().or_else(|| variable("HADOOP_CONF_DIR").map(PathBuf::from))
    }

    pub fn open(&self) -> Result<Cluster> {
        let dir = match self.named() {
            Some(dir) => dir,
            None => Some(local::conf_dir(&local::default_data_dir()?))
                .filter(|dir| dir.exists())
                .ok_or_else(|| {
                anyhow!(
                    "no cluster is named; set HADOOP_CONF_DIR or --conf to its conf directory, or \
                     start a local cluster with `heddle serve`"
                )
            })?,
        };
        let environment = Environment::current();
        let Ok((config, _)) = heddle_config::load_client(&dir, &environment)
            .into_result()
            .inspect_err(|error| output::show_diagnostics(&error.diagnostics))
        else {
            bail!("cannot use the configuration in {}", dir.display());
        };
        // As with Hadoop's own clients.
        let claimed = variable("HADOOP_USER_NAME").and_then(|name| name.into_string().ok());
        let user = UserName::from(claimed.unwrap_or(environment.user));
        let addresses = [vec![config.addresses], config.others].concat();
        let security = config.security;
        let login = if security.is_kerberos {
            let proxy_user = variable("HADOOP_PROXY_USER").and_then(|name| name.into_string().ok());
            by_ticket(&security, proxy_user.map(Into::into))
        } else {
            Login::user(user.clone())
        };
        let clients = addresses.iter().map(|all| &all.client);
        Ok(Cluster {
            manager: Port::new(clients, login.clone(), &security.protection),
            security,
            login,
            types: config.resource_types,
            addresses,
            has_spnego: config.has_spnego,
            logs: LogReader { http: rest::http_client(config.tls), scheme: config.scheme, user },
        })
    }
}

fn by_ticket(security: &ClientSecurity, proxy_user: Option<UserName>) -> Login {
    Login::Kerberos(KerberosLogin {
        initiator: Initiator::from_ticket_cache(None),
        server: ServerPrincipal {
            principal: security.principal.as_ref().map(ToString::to_string),
            pattern: security.principal_pattern.clone(),
        },
        proxy_user,
        allows_simple: security.allows_simple,
    })
}

impl Port {
    pub fn new<'a>(
        addresses: impl Iterator<Item = &'a Setting<Address>>,
        login: Login,
        protection: &[Protection],
    ) -> Port {
        let client = |address| Client::new(address, login.clone()).with_protection(protection);
        let clients = addresses.map(|address| (client(&address.value), address.clone()));
        Port { clients: clients.collect(), retry_for: Duration::ZERO }
    }

    /// The address of the manager that answered last.
    pub fn address(&self) -> &Address {
        &self.clients[0].1.value
    }

    pub fn set_login(&mut self, login: Login) {
        self.clients.iter_mut().for_each(|(client, _)| client.set_login(login.clone()));
    }

    pub async fn call<M: Method>(&mut self, request: &M) -> Result<M::Response> {
        let (start, mut has_said) = (Instant::now(), false);
        loop {
            let mut failures = Vec::new();
            for _ in 0..self.clients.len() {
                let (client, Setting { value, origin }) = &mut self.clients[0];
                match client.call(request).await {
                    Ok(response) => {
                        if has_said {
                            output::note(format_args!("reached the manager at {value}"));
                        }
                        return Ok(response);
                    }
                    Err(CallError::Remote(refusal)) if refusal.class != class::STANDBY => {
                        return Err(refusal.into());
                    }
                    Err(CallError::Io(error))
                        if error.get_ref().is_some_and(|cause| cause.is::<SaslError>()) =>
                    {
                        bail!("cannot log in to the manager at {value} ({origin}): {error}");
                    }
                    Err(error) => failures.push(format!("{value} ({origin}): {error}")),
                }
                self.clients.rotate_left(1);
            }
            let failure = format!("cannot reach the manager at {}", failures.join(", or at "));
            ensure!(start.elapsed() < self.retry_for, "{failure}; is `heddle serve` running?");
            if !std::mem::replace(&mut has_said, true) {
                output::note(format_args!("{failure}; trying again for {:?}", self.retry_for));
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

impl Cluster {
    /// The report, and the token that it carries for the owner of an unmanaged AM.
    pub async fn app(&mut self, id: AppId) -> Result<(AppReport, Option<TokenProto>)> {
        let request = GetApplicationReportRequestProto { application_id: Some(id.into()) };
        let mut report =
            present(self.manager.call(&request).await?.application_report, "a report")?;
        let token = report.am_rm_token.take();
        Ok((AppReport::from_proto(report, &self.types)?, token))
    }

    /// An application that the manager has forgotten has no ACL any more.
    pub async fn check_may_view(&mut self, id: AppId) -> Result<()> {
        let request = GetApplicationAttemptsRequestProto { application_id: Some(id.into()) };
        let is_denied = |error: &anyhow::Error| {
            error
                .downcast_ref::<RemoteError>()
                .is_some_and(|error| error.kind() == RefusalKind::AccessDenied)
        };
        self.manager.call(&request).await.err().filter(is_denied).map_or(Ok(()), Err)
    }

    pub async fn ask_history<T: DeserializeOwned>(&mut self, question: &Question) -> Result<T> {
        let request = HeddleHistoryProto { json: Some(serde_json::to_string(question)?) };
        let reply = self.manager.call(&request).await.map_err(|error| {
            match error.downcast_ref::<RemoteError>() {
                Some(refusal) if refusal.class.ends_with("RpcNoSuchMethodException") => {
                    anyhow!("this manager keeps no history; only Heddle's does")
                }
                _ => error,
            }
        })?;
        Ok(serde_json::from_str(reply.json())?)
    }

    pub async fn nodes(&mut self) -> Result<Vec<NodeReport>> {
        let reports =
            self.manager.call(&GetClusterNodesRequestProto::default()).await?.node_reports;
        let mut nodes: Vec<NodeReport> = from_protos(reports, &self.types)?;
        nodes.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(nodes)
    }

    /// Returns what was done. An application that has ended is left alone, so the audit log gets no kill.
    pub async fn kill(&mut self, id: AppId, why: Option<&str>) -> Result<String> {
        let (report, _) = self.app(id).await?;
        if report.state.has_ended() {
            return Ok(format!("{id} had already ended: {}", report.state));
        }
        let request = KillApplicationRequestProto {
            application_id: Some(id.into()),
            diagnostics: why.map(str::to_owned),
        };
        // Stock Hadoop answers before it has done it, and expects to be asked again.
        while !self.manager.call(&request).await?.is_kill_completed() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(format!("killed {id}"))
    }
}
