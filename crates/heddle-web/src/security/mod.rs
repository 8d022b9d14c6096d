//! HTTPS, and the login of visitors.

mod cookies;
mod gate;
mod names;
mod on_active;
mod spnego;
mod token_operations;

use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use axum::{Router, middleware};
use heddle_config::{ClientTls, Config, WebSettings};
use heddle_http::{HttpClient, Transport};
use heddle_model::{Acl, Origin, Scheme, Timestamp};
use heddle_tls::{ServerIdentity, TlsError};
use tokio::task::spawn_blocking;

use crate::{answer, cross_origin};
use cookies::Cookies;
pub(crate) use gate::{Gate, Visitor};
pub(crate) use names::{CookieName, answer_options};
pub(crate) use on_active::{TokenHolder, check_visitor};

/// What the web address needs before it may take a connection.
#[derive(Clone)]
pub struct WebSecurity {
    tls: Option<Arc<ServerIdentity>>,
    /// `None`: a visitor's own word is taken for who they are.
    pub(crate) gate: Option<Arc<Gate>>,
    /// The cookies that remember such a word.
    name_cookies: Option<Arc<Cookies>>,
    pub(crate) settings: Arc<WebSettings>,
    /// The proxy's client. It has no ticket and no certificate, since an AM chooses where it calls.
    pub(crate) client: HttpClient,
    /// Who may read a standby's metrics and settings, if not every visitor may.
    pub(crate) metrics_readers: Option<Acl>,
}

#[derive(Debug, thiserror::Error)]
pub enum WebSecurityError {
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("cannot tell which host _HOST stands for ({origin}): {cause}; write the host's name")]
    Host { origin: Origin, cause: io::Error },
    #[error("the web cannot take tickets for {principal} with {keytab}: {cause}")]
    Keytab { principal: String, keytab: String, cause: heddle_gss::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl WebSecurity {
    /// Opens the keystore, the keytab and the cookies' secret. No KDC is asked.
    pub async fn load(config: &Config) -> Result<WebSecurity, WebSecurityError> {
        let settings = config.web.tls.clone();
        let tls = spawn_blocking(move || settings.as_ref().map(ServerIdentity::load).transpose());
        let tls = tls.await.map_err(io::Error::from)??.map(Arc::new);
        let gate = match &config.web.login {
            Some(login) => Some(Arc::new(Gate::new(login, config).await?)),
            None => None,
        };
        let name_cookies = match &config.web.name_cookie {
            Some(cookie) => Some(Arc::new(Cookies::new(cookie, config.web.scheme()).await?)),
            None => None,
        };
        let security = WebSecurity {
            tls,
            gate,
            name_cookies,
            settings: Arc::new(config.web.clone()),
            client: HttpClient::new(
                ClientTls { keystore: None, ..config.client_tls.clone() },
                None,
            ),
            metrics_readers: config
                .web
                .metrics_need_admin
                .then(|| config.manager.admins.value.clone()),
        };
        if security.certificate_end().is_some_and(|end| end < SystemTime::now().into()) {
            tracing::warn!(
                "the web's certificate has expired, so clients will refuse it; replace the keystore"
            );
        }
        Ok(security)
    }

    /// Adds what every request passes first, on a standby too. The last layer is the outermost.
    pub(crate) fn around(&self, mut router: Router) -> Router {
        if let Some(gate) = self.gate.clone() {
            router = router.layer(middleware::from_fn_with_state(gate, gate::admit));
        }
        if let Some(cookies) = self.name_cookies.clone() {
            router = router.layer(middleware::from_fn_with_state(cookies, names::remember_name));
        }
        router
            .layer(middleware::from_fn(answer::render))
            .layer(middleware::from_fn_with_state(self.settings.clone(), cross_origin::add_headers))
    }

    pub(crate) fn takes_names(&self) -> bool {
        self.name_cookies.is_some()
    }

    pub fn scheme(&self) -> Scheme {
        if self.tls.is_some() { Scheme::Https } else { Scheme::Http }
    }

    pub(crate) fn has_spnego(&self) -> bool {
        self.gate.as_ref().is_some_and(|gate| gate.has_spnego())
    }

    pub(crate) fn transport(&self) -> Transport {
        Transport { tls: self.tls.clone(), has_tickets: self.has_spnego() }
    }

    /// When the first of the certificates that are shown ends.
    pub(crate) fn certificate_end(&self) -> Option<Timestamp> {
        self.tls.as_ref()?.certificates().iter().map(|certificate| certificate.ends).min()
    }
}
