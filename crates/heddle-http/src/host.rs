//! The names under which a port may be asked for.
//!
//! Any site can make its own name lead to 127.0.0.1. A browser then lets that site's pages read the
//! port, and only the `Host` header tells their requests from the user's own.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{HOST, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use heddle_wire::RefusalLog;

/// The names that no other site controls: addresses, `localhost`, the machine's and the port's.
pub struct OwnNames(Vec<String>);

impl OwnNames {
    pub fn new(configured: Option<&str>) -> OwnNames {
        let machine = nix::unistd::gethostname().ok().and_then(|name| name.into_string().ok());
        let names = [Some("localhost"), machine.as_deref(), configured];
        OwnNames(names.into_iter().flatten().map(str::to_owned).collect())
    }

    /// `host` is the value of a `Host` header.
    pub fn has(&self, host: &str) -> bool {
        host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.0.iter().any(|own| own.eq_ignore_ascii_case(name))
        })
    }
}

pub struct HostCheck {
    names: OwnNames,
    log: RefusalLog,
}

impl HostCheck {
    pub fn new(configured: Option<&str>) -> HostCheck {
        HostCheck { names: OwnNames::new(configured), log: RefusalLog::new("foreignHost") }
    }
}

/// A request with no `Host` is from no browser, and passes.
pub async fn refuse_foreign(
    State(check): State<Arc<HostCheck>>,
    request: Request,
    next: Next,
) -> Response {
    let hosts = request.headers().get_all(HOST).iter();
    let mut hosts = hosts.map(|host| String::from_utf8_lossy(host.as_bytes()));
    let Some(foreign) = hosts.find(|host| !check.names.has(host)) else {
        return next.run(request).await;
    };
    let why = "this port is on loopback, and answers only under an IP address, localhost, this \
               machine's name or the name in its settings; a proxy must send one of those as Host, \
               and its own as X-Forwarded-Host";
    check.log.note(&format!("{foreign:.256}"), why);
    (StatusCode::FORBIDDEN, [(X_CONTENT_TYPE_OPTIONS, "nosniff")], format!("{why}\n"))
        .into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_only_resembles_an_own_one_is_foreign() {
        let names = OwnNames::new(Some("rm"));
        for own in ["RM:8088", "localhost", "127.0.0.1:1", "[::1]:8088"] {
            assert!(names.has(own), "{own}");
        }
        for foreign in ["rm.other.test", "localhost.other.test:8088", "127.0.0.1.other.test", ""] {
            assert!(!names.has(foreign), "{foreign}");
        }
    }
}
