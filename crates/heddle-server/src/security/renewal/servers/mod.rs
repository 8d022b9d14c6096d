//! The calls to tokens' servers, which the manager makes as its own principal.
//!
//! A token names its server, so a user chooses whom the manager calls. That server must not get a
//! ticket that it could pass on to another, and what it says must not reach the user unfiltered.

mod rpc;
mod web;

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use heddle_config::token_route::{Kind, LISTED_SERVERS, NoRoute, Protocol, Route, listed_in};
use heddle_config::{Address, Config, TokenServers};
use heddle_http::HttpClient;
use heddle_manager::input::HasNodeOn;
use heddle_model::{NodeId, Timestamp, UserName};
use heddle_wire::proto::TokenProto;
use heddle_wire::proto::common::{
    CancelDelegationTokenRequestProto, RenewDelegationTokenRequestProto,
};
use heddle_wire::{CancelHdfsToken, GetHdfsToken, RenewHdfsToken};

use super::lease::Failure;
use super::token::Renewable;
use crate::{KerberosLogin, Shared, TokenError};
use web::Operation;

/// No true reply comes near this.
const LARGEST_REPLY: usize = 256 << 10;

pub(super) struct Servers {
    own: TokenServers,
    /// All the servers that `own` names.
    listed: Vec<Address>,
    http: HttpClient,
    timeout: Duration,
}

/// One server of a route, when its turn has come.
struct Server<'a> {
    shared: &'a Shared,
    address: &'a Address,
    socket: SocketAddr,
    timeout: Duration,
}

impl From<TokenError> for Failure {
    fn from(error: TokenError) -> Failure {
        match error {
            TokenError::NotStored(why) => Failure::Unavailable(why.to_string()),
            refusal => Failure::Refused(refusal.to_string()),
        }
    }
}

impl From<NoRoute> for Failure {
    fn from(error: NoRoute) -> Failure {
        Failure::Refused(error.to_string())
    }
}

/// The first line of what a server has said, cut to a length that a report can carry.
fn quoted(text: &str) -> String {
    text.lines().next().unwrap_or("").chars().filter(|c| !c.is_control()).take(500).collect()
}

/// Clouds keep a machine's own credentials at a link-local address, and no Hadoop server has one.
fn is_off_limits(ip: IpAddr) -> bool {
    ip.is_multicast()
        || match ip.to_canonical() {
            IpAddr::V4(ip) => ip.is_link_local(),
            IpAddr::V6(ip) => ip.is_unicast_link_local(),
        }
}

async fn resolve(shared: &Shared, address: &Address) -> Result<SocketAddr, Failure> {
    let node = NodeId { host: address.host.as_str().into(), port: address.port };
    let socket = shared.network.address_of(&node).await;
    let socket = socket.map_err(|why| Failure::Unavailable(format!("it has no address: {why}")))?;
    if is_off_limits(socket.ip()) {
        return Err(Failure::Refused(
            "the manager calls no link-local or multicast address".into(),
        ));
    }
    Ok(socket)
}

impl Server<'_> {
    /// Any user's container can listen on a node, and would pass a ticket for one of that node's
    /// `names` on to its NodeManager or DataNode.
    async fn check_is_no_node(&self, names: &[String]) -> Result<(), Failure> {
        let hosts = names.iter().map(|name| name.as_str().into()).collect();
        match self.shared.core.call(HasNodeOn { hosts }).await {
            Ok(false) => Ok(()),
            Ok(true) => Err(Failure::Refused(format!(
                "containers run on that host, so it might be one of them; if it is a real server, \
                 add its host and port to {LISTED_SERVERS}, and restart the manager"
            ))),
            Err(why) => Err(Failure::Unavailable(why.to_string())),
        }
    }
}

impl Servers {
    pub fn new(config: &Config, login: &KerberosLogin) -> Servers {
        let http = HttpClient::new(config.client_tls.clone(), Some(login.initiator().clone()));
        Servers {
            own: config.token_servers.clone(),
            listed: listed_in(&config.token_servers),
            http,
            timeout: config.renewal.timeout,
        }
    }

    /// Whether the manager's own settings name the server.
    async fn is_listed(&self, server: &Server<'_>) -> bool {
        for address in self.listed.iter().filter(|address| address.port == server.socket.port()) {
            if resolve(server.shared, address).await == Ok(server.socket) {
                return true;
            }
        }
        false
    }

    pub fn has_default_hdfs(&self) -> bool {
        self.own.default_hdfs().is_some()
    }

    /// Returns the token's new expiry.
    pub async fn renew(&self, shared: &Shared, own: &Renewable) -> Result<Timestamp, Failure> {
        let Some(route) = self.route(shared, own)? else {
            return Ok(shared.delegation_tokens.renew_as_manager(&own.token).await?);
        };
        let mut tries = Tries::new(self, shared, &route);
        while let Some(server) = tries.next().await {
            let outcome = self.renew_at(&server, &route.protocol, own.token.clone()).await;
            if let Some(expiry) = tries.take(&server, outcome) {
                return Ok(Timestamp(expiry));
            }
        }
        Err(tries.failure())
    }

    pub async fn cancel(&self, shared: &Shared, own: &Renewable) -> Result<(), Failure> {
        let Some(route) = self.route(shared, own)? else {
            return Ok(shared.delegation_tokens.cancel_as_manager(&own.token).await?);
        };
        let mut tries = Tries::new(self, shared, &route);
        while let Some(server) = tries.next().await {
            let outcome = self.cancel_at(&server, &route.protocol, own.token.clone()).await;
            if tries.take(&server, outcome).is_some() {
                return Ok(());
            }
        }
        Err(tries.failure())
    }

    async fn renew_at(
        &self,
        server: &Server<'_>,
        protocol: &Protocol,
        token: TokenProto,
    ) -> Result<u64, Failure> {
        Ok(match protocol {
            Protocol::NameNode => {
                self.call(server, None, RenewHdfsToken { token }).await?.new_expiry_time
            }
            Protocol::Manager => {
                self.call(server, None, RenewDelegationTokenRequestProto { token })
                    .await?
                    .new_expiry_time
            }
            Protocol::Web(site) => {
                let reply = self.send(server, site, Operation::Renew(&token)).await?;
                reply["long"].as_u64().ok_or_else(web::not_hadoop)?
            }
        })
    }

    async fn cancel_at(
        &self,
        server: &Server<'_>,
        protocol: &Protocol,
        token: TokenProto,
    ) -> Result<(), Failure> {
        // A server cancels for a token's renewer without checking the password, so anyone who has seen
        // an identifier could have the manager cancel it. A renewal by this very server checks it.
        self.renew_at(server, protocol, token.clone()).await?;
        match protocol {
            Protocol::NameNode => {
                self.call(server, None, CancelHdfsToken { token }).await.map(drop)
            }
            Protocol::Manager => {
                self.call(server, None, CancelDelegationTokenRequestProto { token }).await.map(drop)
            }
            Protocol::Web(site) => {
                self.send(server, site, Operation::Cancel(&token)).await.map(drop)
            }
        }
    }

    /// Gets tokens of the default file system and of its KMS in the user's name.
    pub async fn fetch(&self, shared: &Shared, user: &UserName) -> Result<Vec<Renewable>, Failure> {
        let name = self.own.default_hdfs().unwrap_or_default();
        let is_logical = !self.own.name_nodes(name, "rpc").is_empty();
        let service = if is_logical { format!("ha-hdfs:{name}") } else { name.to_owned() };
        let hdfs = self.fetch_one(shared, Kind::Hdfs, &service, user).await?;
        let Some(kms) = self.own.kms() else { return Ok(vec![hdfs]) };
        match self.fetch_one(shared, Kind::Kms, kms, user).await {
            Ok(kms) => Ok(vec![hdfs, kms]),
            Err(failure) => {
                // Each further try would otherwise leave another token at the NameNode.
                let _ = self.cancel(shared, &hdfs).await;
                Err(failure)
            }
        }
    }

    async fn fetch_one(
        &self,
        shared: &Shared,
        kind: Kind,
        service: &str,
        user: &UserName,
    ) -> Result<Renewable, Failure> {
        let route = Route::of(kind, service, None, &self.own)?;
        let renewer = shared.security.kerberos().map_or("", KerberosLogin::principal);
        let mut tries = Tries::new(self, shared, &route);
        while let Some(server) = tries.next().await {
            let token = if let Protocol::Web(site) = &route.protocol {
                let reply = self.send(&server, site, Operation::Get { user, renewer }).await;
                reply.map(|reply| TokenProto::from_text(reply["Token"]["urlString"].as_str()?).ok())
            } else {
                let request = GetHdfsToken { renewer: renewer.to_owned() };
                self.call(&server, Some(user), request).await.map(|reply| reply.token)
            };
            // A node finds a token by its service, which the server leaves for its client to fill in.
            let service = match kind {
                Kind::Hdfs if service.starts_with("ha-hdfs:") => service.to_owned(),
                Kind::Hdfs if self.own.names_services_by_ip() => server.socket.to_string(),
                Kind::Hdfs => server.address.to_string(),
                _ => service.to_owned(),
            };
            let token = token.and_then(|token| {
                let token = token.map(|token| TokenProto { service, ..token });
                let token = token.and_then(|token| Renewable::new(&token, user, None).ok()?);
                token.ok_or_else(|| Failure::Refused("it gives no token".to_owned()))
            });
            if let Some(token) = tries.take(&server, token) {
                return Ok(token);
            }
        }
        Err(tries.failure())
    }

    /// Returns `None` for a token that only this manager could have issued.
    fn route(&self, shared: &Shared, own: &Renewable) -> Result<Option<Route>, Failure> {
        // As in Hadoop, a job that has another cluster's token must send a `tokens_conf`.
        if own.kind == Kind::Manager
            && (own.servers.is_none() || shared.delegation_tokens.has_issued(&own.token))
        {
            return Ok(None);
        }
        Ok(Some(Route::of(own.kind, &own.token.service, own.servers.as_deref(), &self.own)?))
    }
}

/// Goes through a route's servers, and gathers their failures.
struct Tries<'a> {
    shared: &'a Shared,
    left: std::slice::Iter<'a, Address>,
    /// Each server has a part of the time, so that one that hangs leaves some for the next.
    timeout: Duration,
    refusals: Vec<String>,
    outages: Vec<String>,
}

impl<'a> Tries<'a> {
    fn new(servers: &Servers, shared: &'a Shared, route: &'a Route) -> Tries<'a> {
        let timeout = servers.timeout / route.servers.len().max(2) as u32;
        let (refusals, outages) = Default::default();
        Tries { shared, left: route.servers.iter(), timeout, refusals, outages }
    }

    async fn next(&mut self) -> Option<Server<'a>> {
        loop {
            let (shared, address, timeout) = (self.shared, self.left.next()?, self.timeout);
            match resolve(shared, address).await {
                Ok(socket) => return Some(Server { shared, address, socket, timeout }),
                Err(failure) => self.note(address, failure),
            }
        }
    }

    fn take<T>(&mut self, server: &Server, outcome: Result<T, Failure>) -> Option<T> {
        outcome.map_err(|failure| self.note(server.address, failure)).ok()
    }

    fn note(&mut self, address: &Address, failure: Failure) {
        match failure {
            Failure::Refused(why) => self.refusals.push(format!("{address}: {why}")),
            Failure::Unavailable(why) => self.outages.push(format!("{address}: {why}")),
        }
    }

    /// One server's refusal says more than the silence of its standby.
    fn failure(mut self) -> Failure {
        if self.refusals.is_empty() {
            self.outages.truncate(3);
            return Failure::Unavailable(self.outages.join("; "));
        }
        Failure::Refused(self.refusals.swap_remove(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn link_local_and_multicast_addresses_are_off_limits() {
        let addresses = ["169.254.0.1", "::ffff:169.254.0.1", "fe80::1", "224.0.0.1", "127.0.0.1"];
        let judged = addresses.map(|ip| is_off_limits(ip.parse().unwrap()));
        assert_eq!(judged, [true, true, true, true, false]);
    }
}
