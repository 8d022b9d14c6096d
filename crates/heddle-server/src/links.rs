//! The web addresses that reports give for applications and containers.

use std::io;
use std::net::{IpAddr, SocketAddr};

use heddle_config::{Address, Config};
use heddle_model::{
    AppId, AppReport, AppState, AttemptReport, AttemptState, ContainerId, ContainerSite,
    MasterRegistration, NodeId, Scheme, UserName,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone)]
pub struct Links {
    /// The scheme of every web address, the nodes' too.
    pub scheme: Scheme,
    /// The manager's web address, as others reach it.
    pub web: Address,
    /// The address of applications' pages: a standalone proxy's, or else the web address.
    pub proxy: Address,
    log_server: Option<String>,
    log_service: Option<String>,
    history_server: Option<Address>,
}

/// Where an application's own pages are, and where a browser is to look for them.
pub struct Tracking {
    pub original: Option<String>,
    pub url: Option<String>,
}

/// Returns `address`, with this machine's name in place of a host that means every interface.
pub fn reachable(address: &Address) -> io::Result<Address> {
    let host = match address.host.parse::<IpAddr>() {
        Ok(ip) if ip.is_unspecified() => nix::unistd::gethostname()?.display().to_string(),
        _ => address.host.clone(),
    };
    Ok(Address { host, port: address.port })
}

impl Links {
    pub(crate) fn new(config: &Config, bound: SocketAddr) -> io::Result<Links> {
        let web = reachable(&Address { port: bound.port(), ..config.addresses.web.value.clone() })?;
        let proxy = config.web.proxy.as_ref().map(reachable);
        let proxy = proxy.transpose()?.unwrap_or(web.clone());
        Ok(Links {
            scheme: config.web.scheme(),
            proxy,
            web,
            log_server: config.web.log_server.clone(),
            log_service: config.web.log_service.clone(),
            history_server: config.web.history_server.as_ref().map(reachable).transpose()?,
        })
    }

    pub fn app_page(&self, app: AppId) -> String {
        format!("{}://{}/cluster/app/{app}", self.scheme, self.web)
    }

    /// Where an application can still be seen once the manager has forgotten it, if anywhere.
    pub fn history_page(&self, app: AppId) -> Option<String> {
        let server = self.history_server.as_ref()?;
        Some(format!("{}://{server}/applicationhistory/app/{app}", self.scheme))
    }

    pub fn proxied(&self, app: AppId) -> String {
        format!("{}://{}/proxy/{app}/", self.scheme, self.proxy)
    }

    pub fn of_app(&self, app: &AppReport) -> Tracking {
        let is_lost = matches!(app.state, AppState::Failed | AppState::Killed);
        let mut tracking = self.tracking(app.id, app.master.as_ref(), is_lost);
        if app.unmanaged && !is_lost {
            // An unmanaged AM's pages are not behind the proxy's filter, and do not expect its
            // paths.
            tracking.url = tracking.original.clone();
        }
        tracking
    }

    pub fn of_attempt(&self, attempt: &AttemptReport) -> Tracking {
        let is_lost = matches!(attempt.state, AttemptState::Failed | AttemptState::Killed);
        self.tracking(attempt.id.app, attempt.master.as_ref(), is_lost)
    }

    fn tracking(&self, app: AppId, master: Option<&MasterRegistration>, is_lost: bool) -> Tracking {
        if is_lost {
            return Tracking { original: Some(self.app_page(app)), url: Some(self.app_page(app)) };
        }
        let original = master.map(|master| master.tracking_url.trim().to_owned());
        Tracking {
            original: original.filter(|url| !url.is_empty() && url != "N/A"),
            url: Some(self.proxied(app)),
        }
    }

    /// A node's web address, with no path.
    pub fn node(&self, node: &NodeId, http_port: u16) -> String {
        format!("{}://{}:{http_port}", self.scheme, node.host)
    }

    /// The logs of a container that has ended, whose node may have gone since.
    pub fn gathered_logs(&self, site: &ContainerSite, user: &UserName) -> String {
        self.log_server_page(site.id, &site.node, user).unwrap_or_else(|| self.logs(site, user))
    }

    pub fn log_server_page(
        &self,
        id: ContainerId,
        node: &NodeId,
        user: &UserName,
    ) -> Option<String> {
        let user = utf8_percent_encode(user.as_str(), PATH_SEGMENT);
        Some(format!("{}/{node}/{id}/{id}/{user}", self.log_server.as_ref()?))
    }

    /// The REST API that has the aggregated logs.
    pub fn log_service(&self) -> Option<&str> {
        self.log_service.as_deref()
    }

    pub fn logs(&self, site: &ContainerSite, user: &UserName) -> String {
        let user = utf8_percent_encode(user.as_str(), PATH_SEGMENT);
        format!("{}/node/containerlogs/{}/{user}", self.node(&site.node, site.http_port), site.id)
    }
}
