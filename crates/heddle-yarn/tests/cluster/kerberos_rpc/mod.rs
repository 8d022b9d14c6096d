//! RPC on a manager with Kerberos, against a real KDC.

mod command;
mod delegation;
mod logins;
mod relay;
mod renewal;
mod service_acls;
mod tickets;

use std::fmt::Debug;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use heddle_gss::Initiator;
use heddle_interop::{HeddleServer, Kdc, ManagerPorts, write_single_queue_conf, write_site};
use heddle_model::{NodeId, Protection, Resources};
use heddle_wire::convert::Wire;
use heddle_wire::proto::*;
use heddle_wire::{CallError, Client, KerberosLogin, Login, Method, ServerPrincipal};
use tokio::runtime::Runtime;

use crate::harness::heddle;

const MANAGER: &str = "rm/_HOST@TEST.LOCAL";
const METRICS: GetClusterMetricsRequestProto = GetClusterMetricsRequestProto {};

/// A manager whose administrator is `ops`. Its own principal is the user `yarn`.
struct Secure {
    server: Option<HeddleServer>,
    ports: ManagerPorts,
    runtime: Runtime,
    kdc: Kdc,
}

impl Secure {
    /// Gives `None` where [`Kdc::for_this_test`] does. The manager has not started yet.
    fn new() -> Option<Secure> {
        let (kdc, ports) = (Kdc::for_this_test().unwrap()?, ManagerPorts::reserve().unwrap());
        Some(Secure { server: None, ports, runtime: Runtime::new().unwrap(), kdc })
    }

    fn started(protection: &str, more: &[(&'static str, &str)]) -> Option<Secure> {
        let mut site = Secure::new()?;
        site.configure(protection, more);
        site.start();
        Some(site)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.kdc.dir().join(name)
    }

    /// `more` replaces the usual settings of the same keys.
    fn configure(&self, protection: &str, more: &[(&'static str, &str)]) {
        let own = self.kdc.yarn_site().unwrap();
        let mut yarn: Vec<_> = own.iter().map(|(key, value)| (*key, &**value)).collect();
        let changes = [
            ("yarn.resourcemanager.principal", MANAGER),
            ("yarn.nodemanager.principal", "nm/_HOST@TEST.LOCAL"),
            ("yarn.acl.enable", "true"),
            ("yarn.admin.acl", "ops"),
        ];
        for change in changes.iter().chain(more) {
            yarn.retain(|(key, _)| *key != change.0);
            yarn.push(*change);
        }
        write_single_queue_conf(&self.path("conf"), &self.ports, &yarn).unwrap();
        write_site(&self.path("conf/core-site.xml"), &self.kdc.core_site(protection)).unwrap();
    }

    fn heddle(&self, args: &[&str]) -> Command {
        let mut command = heddle(self.kdc.dir());
        command.env("HADOOP_CONF_DIR", self.path("conf")).args(args);
        command
    }

    fn serve(&self) -> Command {
        self.heddle(&["serve", "--conf", "conf", "--data", "data"])
    }

    fn start(&mut self) {
        self.server = None;
        self.server =
            HeddleServer::start_command(&mut self.serve(), &self.path("log")).unwrap().into();
    }

    fn ticket(&self, principal: &str) -> KerberosLogin {
        let cache = format!("FILE:{}", self.kdc.kinit(principal).unwrap().display());
        login_with(Initiator::from_ticket_cache(Some(&cache)))
    }

    fn call<M: Method>(&self, client: &mut Client, request: M) -> Result<M::Response, CallError> {
        self.runtime.block_on(client.call(&request))
    }

    /// Logs in to the clients' port, and makes a call that anyone may make.
    fn try_login(&self, login: &KerberosLogin) -> Result<(), CallError> {
        self.call(&mut client(self.ports.client.address(), login), METRICS).map(drop)
    }

    fn register_node(&self) -> Result<(), CallError> {
        let request = RegisterNodeManagerRequestProto {
            node_id: Some((&NodeId { host: "localhost".into(), port: 1 }).into()),
            resource: Some(Resources::new(4096, 4).to_proto(&Default::default())),
            ..Default::default()
        };
        let mut node = client(self.ports.tracker.address(), &self.ticket("nm/localhost"));
        self.call(&mut node, request).map(drop)
    }

    /// The token of a new unmanaged AM.
    fn am_token(&self, owner: &mut Client) -> TokenProto {
        self.runtime.block_on(async {
            let app = crate::rpc::submit(owner, |_| ()).await;
            crate::rpc::token(owner, app).await.unwrap()
        })
    }
}

fn login_with(initiator: Initiator) -> KerberosLogin {
    let server = ServerPrincipal { principal: Some(MANAGER.to_owned()), pattern: None };
    KerberosLogin { initiator, server, proxy_user: None, allows_simple: false }
}

/// It takes any level of protection.
fn client(address: SocketAddr, login: &KerberosLogin) -> Client {
    Client::new(address, Login::Kerberos(login.clone())).with_protection(&Protection::ALL)
}

#[track_caller]
fn assert_refused<T: Debug>(outcome: Result<T, CallError>, class: &str, words: &str) {
    match outcome {
        Err(CallError::Remote(error)) if error.class == class && error.message.contains(words) => {}
        other => panic!("expected {class} with {words:?}, got {other:?}"),
    }
}

/// The client itself gives up, for the reason in `words`.
#[track_caller]
fn assert_fails<T: Debug>(outcome: Result<T, CallError>, words: &str) {
    match outcome {
        Err(CallError::Io(error)) if error.to_string().contains(words) => {}
        other => panic!("expected a failure with {words:?}, got {other:?}"),
    }
}
