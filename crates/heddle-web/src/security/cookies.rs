//! Sets and reads the `hadoop.auth` cookie.

use std::io;
use std::time::SystemTime;

use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use heddle_config::CookieSettings;
use heddle_http::{AuthCookie, CookieError, CookieSigner};
use heddle_model::{Scheme, Timestamp, UserName};

const NAME: &str = "hadoop.auth=";

pub struct Cookies {
    signer: CookieSigner,
    settings: CookieSettings,
    scheme: Scheme,
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

/// As in Hadoop, a secret that cannot be read is replaced by a random one, which costs clients only
/// a new login at each server.
fn signer(settings: &CookieSettings) -> io::Result<CookieSigner> {
    if let Some(file) = &settings.secret_file {
        let why = match heddle_config::read_file(&file.value) {
            Ok(content) if content.is_empty() => "it is empty".to_owned(),
            Ok(content) => return Ok(CookieSigner::from_secret_file(&content)),
            Err(error) => error.to_string(),
        };
        let (path, origin) = (file.value.display(), &file.origin);
        // Few clusters without Kerberos have the default file, and nothing is lost there.
        if origin.place.is_some() || settings.kind.starts_with("kerberos") {
            tracing::warn!(
                "no other server will take this manager's cookies, as their secret cannot be \
                 read from {path} ({origin}): {why}"
            );
        }
    }
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(io::Error::other)?;
    Ok(CookieSigner::new(&secret))
}

impl Cookies {
    pub async fn new(settings: &CookieSettings, scheme: Scheme) -> io::Result<Cookies> {
        let settings = settings.clone();
        let load = move || Ok(Cookies { signer: signer(&settings)?, settings, scheme });
        tokio::task::spawn_blocking(load).await?
    }

    /// Returns `None` if the request has no cookie.
    pub fn check(&self, headers: &HeaderMap) -> Option<Result<AuthCookie, CookieError>> {
        let lines =
            headers.get_all(COOKIE).iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
        let mut all = lines.flat_map(|line| line.split(';'));
        let value = all.find_map(|cookie| cookie.trim().strip_prefix(NAME))?;
        (!value.is_empty()).then(|| self.signer.check(value, self.settings.kind, now()))
    }

    /// The `Set-Cookie` for a new login. A name that no cookie can carry logs in at each request.
    pub fn issue(&self, user: &UserName, principal: &str) -> Option<String> {
        self.set(AuthCookie {
            user: user.to_string(),
            principal: principal.to_owned(),
            kind: self.settings.kind.to_owned(),
            idle_until: None,
            expires: now() + self.settings.validity,
        })
    }

    /// The `Set-Cookie` that notes a use, where cookies end if they are not used.
    pub fn prolong(&self, cookie: AuthCookie) -> Option<String> {
        self.idle_until().and_then(|_| self.set(cookie))
    }

    /// The `Set-Cookie` that makes a client forget its cookie.
    pub fn clear(&self) -> String {
        self.header("", Timestamp(0))
    }

    fn idle_until(&self) -> Option<Timestamp> {
        self.settings.max_inactive.filter(|_| !self.settings.is_persistent).map(|time| now() + time)
    }

    fn set(&self, cookie: AuthCookie) -> Option<String> {
        let value = self.signer.sign(&AuthCookie { idle_until: self.idle_until(), ..cookie })?;
        Some(self.header(&format!("\"{value}\""), cookie.expires))
    }

    fn header(&self, value: &str, expires: Timestamp) -> String {
        let CookieSettings { path, domain, is_persistent, .. } = &self.settings;
        let mut header = format!("{NAME}{value}; Path={path}");
        if let Some(domain) = domain {
            header += &format!("; Domain={domain}");
        }
        // Max-Age would make Java's client take the cookie for one of RFC 2965.
        let date = jiff::Timestamp::from_millisecond(expires.0.cast_signed());
        if let Some(date) = date.ok().filter(|_| *is_persistent) {
            header += &format!("; Expires={}", date.strftime("%a, %d-%b-%Y %H:%M:%S GMT"));
        }
        if self.scheme == Scheme::Https {
            header += "; Secure";
        }
        header + "; HttpOnly"
    }
}
