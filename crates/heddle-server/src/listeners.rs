use std::io;
use std::net::SocketAddr;

use heddle_config::{Address, Addresses, Config};
use heddle_model::{Origin, Setting};
use heddle_wire::{Admission, Listener};
use tokio::net::{TcpListener, TcpSocket, lookup_host};

/// Thousands of nodes connect at once after a restart. The kernel may allow fewer.
const BACKLOG: u32 = 4096;
/// No server of Hadoop's has this port.
const USUAL_APPS_PORT: u16 = 8087;

/// The manager's ports, open but not yet served, so that the caller can see where they are first.
pub struct Listeners {
    pub(crate) client: Listener,
    pub(crate) scheduler: Listener,
    pub(crate) tracker: Listener,
    pub(crate) admin: Listener,
    /// The addresses that were bound, with any port 0 filled in.
    pub ports: Ports,
}

#[derive(Clone, Copy, Debug)]
pub struct Ports {
    pub client: SocketAddr,
    pub scheduler: SocketAddr,
    pub tracker: SocketAddr,
    pub admin: SocketAddr,
    pub web: SocketAddr,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address} ({origin}): {cause}; {}", self.fix())]
pub struct BindError {
    address: Address,
    origin: Origin,
    cause: io::Error,
}

impl BindError {
    fn fix(&self) -> &'static str {
        match self.cause.kind() {
            io::ErrorKind::AddrInUse => "stop what listens there, or set another port",
            _ => "set an address of this machine",
        }
    }
}

impl Ports {
    /// The socket addresses that `addresses` stand for. Nothing is opened.
    pub async fn resolve(addresses: &Addresses) -> Result<Ports, BindError> {
        let resolve = async |setting: &Setting<Address>| {
            let (host, origin) = match &addresses.bind_host {
                Some(host) => (&host.value, &host.origin),
                None => (&setting.value.host, &setting.origin),
            };
            let address = Address { host: host.clone(), port: setting.value.port };
            first_address(&address).await.map_err(|cause| BindError {
                address,
                origin: origin.clone(),
                cause,
            })
        };
        Ok(Ports {
            client: resolve(&addresses.client).await?,
            scheduler: resolve(&addresses.scheduler).await?,
            tracker: resolve(&addresses.resource_tracker).await?,
            admin: resolve(&addresses.admin).await?,
            web: resolve(&addresses.web).await?,
        })
    }
}

/// IPv4 first, as Java has it, so that `localhost` is the same place for us and for our clients.
pub async fn first_address(address: &Address) -> io::Result<SocketAddr> {
    let found = lookup_host((address.host.as_str(), address.port)).await?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::Error::other("the host has no address"))
}

fn listen(at: SocketAddr) -> io::Result<TcpListener> {
    let socket = if at.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(at)?;
    socket.listen(BACKLOG)
}

fn bind(
    at: SocketAddr,
    setting: &Setting<Address>,
    admission: Admission,
) -> Result<(SocketAddr, Listener), BindError> {
    let open = listen(at).and_then(|socket| {
        Ok((socket.local_addr()?, Listener::new(socket, &setting.value.host, admission)))
    });
    open.map_err(|cause| BindError {
        address: Address { host: at.ip().to_string(), port: at.port() },
        origin: setting.origin.clone(),
        cause,
    })
}

impl Listeners {
    /// The admin port and the web's. A standby keeps the others closed, so that clients move on.
    pub fn bind_standby(ports: Ports, addresses: &Addresses) -> Result<[Listener; 2], BindError> {
        let bind = |at, setting| bind(at, setting, Admission::Anyone);
        Ok([bind(ports.admin, &addresses.admin)?.1, bind(ports.web, &addresses.web)?.1])
    }

    /// The port of applications' own pages, beside the web's. A browser is sent there by the web address,
    /// so unless a port is set, any will do where the usual one is taken.
    pub fn bind_apps(
        web: SocketAddr,
        config: &Config,
        admission: Admission,
    ) -> Result<Listener, BindError> {
        let setting = Setting::unset("heddle.web.apps-port", config.addresses.web.value.clone());
        let open = |port| {
            bind(SocketAddr::new(web.ip(), port), &setting, admission).map(|(_, listener)| listener)
        };
        config.web.apps_port.map_or_else(|| open(USUAL_APPS_PORT).or_else(|_| open(0)), open)
    }

    /// Opens `ports`, which [`Ports::resolve`] made of `addresses`. The web's is returned apart.
    pub fn bind(
        ports: Ports,
        addresses: &Addresses,
        admission: Admission,
    ) -> Result<(Listeners, Listener), BindError> {
        let bind = |at, setting| bind(at, setting, admission);
        let client = bind(ports.client, &addresses.client)?;
        let scheduler = bind(ports.scheduler, &addresses.scheduler)?;
        let tracker = bind(ports.tracker, &addresses.resource_tracker)?;
        let admin = bind(ports.admin, &addresses.admin)?;
        let web = bind(ports.web, &addresses.web)?;
        let ports = Ports {
            client: client.0,
            scheduler: scheduler.0,
            tracker: tracker.0,
            admin: admin.0,
            web: web.0,
        };
        Ok((
            Listeners {
                client: client.1,
                scheduler: scheduler.1,
                tracker: tracker.1,
                admin: admin.1,
                ports,
            },
            web.1,
        ))
    }
}
