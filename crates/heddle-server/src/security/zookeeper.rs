//! TLS and Kerberos on the connection to ZooKeeper.

use std::sync::Arc;
use std::{fmt, io};

use heddle_config::{
    Address, PrincipalName, ZooKeeperCredential, ZooKeeperLogin, ZooKeeperSecurity,
    ZooKeeperSettings,
};
use heddle_gss::{Initiator, Mechanism, Target};
use heddle_model::Protection;
use heddle_store::{Ensemble, Handshake, Pending, SaslChannel, Stream};
use heddle_tls::ClientTrust;
use heddle_tls::rustls::pki_types::ServerName;
use heddle_wire::sasl::gssapi;
use tokio::net::TcpStream;
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::spawn_blocking;
use tokio_rustls::TlsConnector;

use super::own_principal;
use crate::first_address;
use crate::network::canonical_name;

/// A call to a silent KDC cannot be cancelled, and the client would begin another at each retry.
static LOGINS: Semaphore = Semaphore::const_new(4);

struct SecureZooKeeper {
    trust: Option<Arc<ClientTrust>>,
    login: Option<ZooKeeperLogin>,
    initiator: OnceCell<Initiator>,
}

/// Gives `None` if a plain connection is all that `security` asks for.
pub fn zookeeper_handshake(security: &ZooKeeperSecurity) -> Option<Arc<dyn Handshake>> {
    (*security != ZooKeeperSecurity::default()).then(|| {
        Arc::new(SecureZooKeeper {
            trust: security.tls.as_ref().map(|tls| ClientTrust::new(tls.client()).into()),
            login: security.login.clone(),
            initiator: OnceCell::new(),
        }) as _
    })
}

/// Takes the logins of `hadoop.zk.auth` from a credential provider, if one has them. It blocks.
pub fn with_provided_logins(mut settings: ZooKeeperSettings) -> io::Result<ZooKeeperSettings> {
    match heddle_tls::reveal(settings.provided_logins()) {
        Ok(Some(logins)) => settings.set_logins(&logins).map_err(|why| {
            io::Error::other(format!("the credential provider's hadoop.zk.auth is unusable: {why}"))
        })?,
        Ok(None) => {}
        Err(error) => tracing::warn!("{error}; ZooKeeper is given only the logins in the XML"),
    }
    Ok(settings)
}

pub(crate) fn ensemble_of(settings: &ZooKeeperSettings) -> Ensemble {
    let ZooKeeperSettings { quorum, session_timeout, logins, security, .. } = settings.clone();
    Ensemble { quorum, session_timeout, logins, handshake: zookeeper_handshake(&security) }
}

/// In the manager's principal for ZooKeeper, `_HOST` is always this machine's canonical name.
pub(super) async fn client_principal(principal: &str) -> io::Result<String> {
    let anywhere = Address { host: "0.0.0.0".to_owned(), port: 0 };
    own_principal(&PrincipalName::new(principal), &anywhere).await
}

impl fmt::Debug for SecureZooKeeper {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("SecureZooKeeper").field("login", &self.login).finish_non_exhaustive()
    }
}

impl Handshake for SecureZooKeeper {
    fn protect<'a>(&'a self, host: &'a str, socket: TcpStream) -> Pending<'a, Box<dyn Stream>> {
        Box::pin(async move {
            let Some(trust) = self.trust.clone() else { return Ok(Box::new(socket) as _) };
            let config = spawn_blocking(move || trust.config()).await?.map_err(io::Error::other)?;
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            let stream = TlsConnector::from(config).connect(name, socket).await;
            Ok(Box::new(stream.map_err(|why| because("TLS failed", &why))?) as _)
        })
    }

    fn log_in<'a>(&'a self, host: &'a str, channel: SaslChannel<'a>) -> Pending<'a, ()> {
        Box::pin(async move {
            let Some(login) = &self.login else { return Ok(()) };
            let server = server_principal(login, host).await?;
            let initiator = self.initiator.get_or_try_init(|| initiator(login)).await?;
            let what = format!("the login to {server} with {} failed", login.source);
            exchange(initiator.clone(), server, channel).await.map_err(|why| because(&what, &why))
        })
    }
}

fn because(what: &str, why: &io::Error) -> io::Error {
    io::Error::new(why.kind(), format!("{what}: {why}"))
}

async fn initiator(login: &ZooKeeperLogin) -> io::Result<Initiator> {
    Ok(match &login.credential {
        ZooKeeperCredential::Keytab { principal, keytab } => {
            Initiator::from_keytab(keytab, &client_principal(principal).await?)
        }
        ZooKeeperCredential::TicketCache(cache) => Initiator::from_ticket_cache(cache.as_deref()),
    })
}

async fn server_principal(login: &ZooKeeperLogin, host: &str) -> io::Result<String> {
    let mut name = host.to_owned();
    if login.uses_canonical_name && login.server.contains("_HOST") {
        let ip = first_address(&Address { host: name.clone(), port: 0 }).await?.ip();
        // As in ZooKeeper's own client, an address that has no name leaves the one that was given.
        name = Some(canonical_name(ip).await?)
            .filter(|found| *found != ip.to_string())
            .unwrap_or(name);
    }
    Ok(login.server.replace("_HOST", &name.to_lowercase()))
}

/// The client's half of SASL's mechanism GSSAPI.
async fn exchange(
    initiator: Initiator,
    server: String,
    mut channel: SaslChannel<'_>,
) -> io::Result<()> {
    let turn = LOGINS.acquire().await.map_err(io::Error::other)?;
    let begin = move || {
        let _turn = turn;
        // Without a realm, the server is in the one that krb5.conf gives its host.
        let target = match server.split_once('/').filter(|_| !server.contains('@')) {
            Some((service, host)) => Target::Service(service, host),
            None => Target::Principal(&server),
        };
        let mut context = initiator.initiate(target, Mechanism::Kerberos)?;
        context.step(&[]).map(|token| (context, token))
    };
    let (mut context, token) = spawn_blocking(begin).await?.map_err(io::Error::other)?;
    let proof = challenge(&mut channel, &token).await?;
    let check = move || context.step(&proof).map(|token| (context, token));
    let (mut context, token) = spawn_blocking(check).await?.map_err(io::Error::other)?;
    let offer = challenge(&mut channel, &token).await?;
    // ZooKeeper never signs or encrypts with SASL.
    let choice = gssapi::choose(&mut context, &offer, &[Protection::Authentication]);
    channel.exchange(&choice.map_err(io::Error::other)?.1).await.map(drop)
}

async fn challenge(channel: &mut SaslChannel<'_>, token: &[u8]) -> io::Result<Vec<u8>> {
    let no_kerberos = "the server does not answer it; see that it has a JAAS section Server";
    channel.exchange(token).await?.ok_or_else(|| io::Error::other(no_kerberos))
}
