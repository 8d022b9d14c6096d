//! Who a request is from, its query, and the check that no other site's page has sent it.

use std::fmt::Display;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{ALLOW, HOST, ORIGIN, VIA};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use heddle_http::{Outbox, OwnNames, Turn};
use heddle_manager::Manager;
use heddle_manager::input::{CheckAdmin, GetApp};
use heddle_model::{AppId, AppReport, Authentication, Caller, Refusal, ResourceTypes, UserName};
use heddle_server::editing::Editor;
use heddle_server::{Session, Shared, audit_log};
use heddle_wire::LONGEST_USER_NAME;

use crate::answer::Failure;
use crate::identity::Identity;
use crate::security::{Gate, TokenHolder, Visitor};
use crate::{Site, console, cross_origin, proxy};

/// What every handler knows of its request, and its way to the manager.
pub struct RequestContext {
    pub server: Arc<Shared>,
    pub caller: Caller,
    /// Whether there is more than the caller's own word for who they are.
    pub is_proven: bool,
    /// The session, if its cookie is that proof. It takes the session's key too to edit.
    pub session: Option<Session>,
    pub query: Query,
    /// The address that the client asked for, such as `http://rm:8088`.
    pub origin: String,
    pub from: IpAddr,
    outbox: Arc<Outbox>,
}

pub struct Query(pub Vec<(String, String)>);

impl Query {
    pub fn of(text: Option<&str>) -> Query {
        Query(form_urlencoded::parse(text.unwrap_or_default().as_bytes()).into_owned().collect())
    }

    /// An empty value is none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| &**value)
    }

    /// The user for whom the sender asks to act. Hadoop takes the parameter's name in any case.
    pub fn do_as(&self) -> Option<&str> {
        let mut all = self.0.iter().filter(|(name, _)| name.eq_ignore_ascii_case("doAs"));
        all.find(|(_, user)| !user.is_empty()).map(|(_, user)| &**user)
    }

    /// The items of all values of this name, which have commas between them.
    pub fn items(&self, name: &str) -> impl Iterator<Item = &str> {
        let values = self.0.iter().filter(move |(key, _)| key == name);
        values
            .flat_map(|(_, value)| value.split(','))
            .map(str::trim)
            .filter(|item| !item.is_empty())
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>, Failure> {
        let bad = |_| Failure::bad_request(format!("{name} must be a whole number from 0 up"));
        self.get(name).map(str::parse).transpose().map_err(bad)
    }

    /// Each item as one of `all`, in any case.
    pub fn choices<T: Copy + Display>(&self, name: &str, all: &[T]) -> Result<Vec<T>, Failure> {
        self.items(name).map(|item| choice(name, item, all)).collect()
    }
}

pub fn choice<T: Copy + Display>(name: &str, text: &str, all: &[T]) -> Result<T, Failure> {
    all.iter().copied().find(|one| one.to_string().eq_ignore_ascii_case(text)).ok_or_else(|| {
        let all: Vec<String> = all.iter().map(T::to_string).collect();
        Failure::bad_request(format!("{name} cannot be {text:.100?}; use {}", all.join(", ")))
    })
}

/// An identifier in a path or a body.
pub fn id<T: FromStr<Err: Display>>(text: &str) -> Result<T, Failure> {
    text.trim().parse().map_err(Failure::bad_request)
}

pub fn header(headers: &HeaderMap, name: impl axum::http::header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub fn check_length(name: &str) -> Result<UserName, Failure> {
    if name.len() > LONGEST_USER_NAME {
        let why = format!("a user's name may have {LONGEST_USER_NAME} bytes; give a shorter one");
        return Err(Failure::bad_request(why));
    }
    Ok(name.into())
}

/// The user for whom the sender asks to act, and then the sender; or else the sender alone.
fn user_and_service(
    sender: &UserName,
    query: &Query,
) -> Result<(UserName, Option<UserName>), Failure> {
    let sender = check_length(sender.as_str())?;
    Ok(match query.do_as() {
        Some(other) => (check_length(other)?, Some(sender)),
        None => (sender, None),
    })
}

/// The caller where a name is taken on trust.
async fn named_caller(
    server: &Shared,
    identity: &Identity,
    query: &Query,
) -> Result<Caller, Failure> {
    let Identity { proven, remembered, from, .. } = identity;
    let named = query.get("user.name").map(UserName::from);
    let trusted = [&named, remembered].into_iter().filter(|_| server.web.takes_names);
    let sender =
        [proven].into_iter().chain(trusted).chain([&server.web.anonymous]).flatten().next();
    let sender = sender.ok_or_else(|| {
        Failure::new(StatusCode::UNAUTHORIZED, "say who you are with ?user.name=NAME")
    })?;
    let (user, service) = user_and_service(sender, query)?;
    Ok(server.caller(user, service, *from).await?)
}

/// The caller where only proof counts. As in Hadoop, a token's holder cannot ask to act for another.
async fn proven_caller(
    server: &Shared,
    gate: &Gate,
    request: &Parts,
    identity: &Identity,
    query: &Query,
) -> Result<Caller, Failure> {
    if let Some(TokenHolder { owner, real_user }) = request.extensions.get().cloned() {
        return Ok(server.token_caller(owner, real_user).await?);
    }
    let (visitor, from) = (request.extensions.get::<Visitor>(), identity.from);
    let (authentication, (user, service)) = match (visitor, &identity.proven) {
        (Some(Visitor::Kerberos(principal)), _) if gate.takes_do_as() => {
            (Authentication::Kerberos, user_and_service(principal, query)?)
        }
        (Some(Visitor::Kerberos(principal)), _) => {
            (Authentication::Kerberos, (principal.clone(), None))
        }
        (_, Some(proven)) => (Authentication::Simple, user_and_service(proven, query)?),
        (Some(Visitor::Reader), None) => {
            (Authentication::Simple, (gate.static_user().clone(), None))
        }
        (_, None) => return Err(Failure::no_web_login()),
    };
    server
        .authenticated_caller(authentication, user, service, from)
        .await
        .map_err(Failure::of_do_as)
}

impl FromRequestParts<Arc<Site>> for RequestContext {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        site: &Arc<Site>,
    ) -> Result<RequestContext, Failure> {
        let (server, query) = (site.server.clone(), Query::of(parts.uri.query()));
        let identity = Identity::of(site, parts).await?;
        let caller = match &site.security.gate {
            Some(gate) => proven_caller(&server, gate, parts, &identity, &query).await?,
            None => named_caller(&server, &identity, &query).await?,
        };
        let (is_proven, session, from) =
            (identity.proven.is_some(), identity.session, identity.from);
        let host = header(&parts.headers, HOST)
            .map_or_else(|| server.links.web.to_string(), str::to_owned);
        let (origin, outbox) = (format!("{}://{host}", server.links.scheme), site.outbox.clone());
        Ok(RequestContext { server, caller, is_proven, session, query, origin, from, outbox })
    }
}

impl RequestContext {
    pub fn types(&self) -> &ResourceTypes {
        &self.server.types
    }

    /// A handler whose reply grows with the cluster takes one before it reads the manager.
    pub async fn turn(&self) -> Result<Turn, Failure> {
        Ok(self.outbox.turn().await?)
    }

    pub async fn editor(&self) -> Result<Editor, Failure> {
        Ok(self.server.editor(&self.caller, self.is_proven).await?)
    }

    /// Another user with their groups, whose rights the caller asks about.
    pub async fn caller_named(&self, user: UserName) -> Result<Caller, Failure> {
        Ok(self.server.caller(user, None, self.from).await?)
    }

    /// Refuses the metrics and `/conf` where they are for administrators. `action` is the verb for
    /// the refusal.
    pub async fn check_may_inspect(&self, action: &'static str) -> Result<(), Failure> {
        if self.server.web.metrics_need_admin {
            self.ask(CheckAdmin { action, caller: self.caller.clone() }).await??;
        }
        Ok(())
    }

    /// Asks the manager a question that is about one thing, and so costs no copy of the cluster.
    pub async fn ask<R: heddle_manager::Request>(&self, question: R) -> Result<R::Reply, Failure> {
        Ok(self.server.core.call(question).await?)
    }

    /// See [`Shared::survey`].
    pub async fn survey<R: heddle_manager::Request>(
        &self,
        question: R,
    ) -> Result<R::Reply, Failure> {
        Ok(self.server.survey(question).await?)
    }

    pub async fn app_report(&self, app: AppId) -> Result<Arc<AppReport>, Failure> {
        Ok(self.ask(GetApp { app, caller: self.caller.clone() }).await??)
    }

    /// Sends a visitor to the timeline server for an application that the manager does not know.
    pub fn leave_to_history(&self, app: AppId, failure: Failure) -> Result<Response, Failure> {
        match self.server.links.history_page(app) {
            Some(page) if failure.status == StatusCode::NOT_FOUND => {
                Ok(Redirect::temporary(&page).into_response())
            }
            _ => Err(failure),
        }
    }

    /// See [`Shared::snapshot`].
    pub async fn snapshot<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Manager, &Caller) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Failure> {
        let caller = self.caller.clone();
        Ok(self.server.snapshot(move |manager| read(manager, &caller)).await??)
    }

    /// See [`Shared::change`].
    pub async fn change<T>(
        &self,
        operation: &str,
        subject: &str,
        request: impl heddle_manager::Request<Reply = Result<T, Refusal>>,
    ) -> Result<T, Failure> {
        Ok(self.server.change(operation, subject, &self.caller, request).await?)
    }
}

pub fn check_method(server: &Shared, method: &Method) -> Result<(), Failure> {
    match &server.web.methods {
        Some(allowed) if !server.web.allows_method(method.as_str()) => {
            let (names, origin) = (allowed.value.join(", "), &allowed.origin);
            let why = format!("this address takes only {names} ({origin})");
            Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, why))
        }
        _ => Ok(()),
    }
}

/// Refuses a method that the settings do not allow, a change that a browser sends for another
/// site's page unless CORS names that site, and the proxy's own requests.
pub async fn guard(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let (request, body) = request.into_parts();
    let headers = &request.headers;
    if header(headers, VIA) == Some(proxy::VIA) {
        return Err(Failure::new(
            StatusCode::LOOP_DETECTED,
            "the application's tracking URL leads back to the manager",
        ));
    }
    // A visitor who could sign in must be able to sign out.
    if request.uri.path() != console::SIGN_OUT
        && let Err(refusal) = check_method(&site.server, &request.method)
    {
        site.refused_methods.note(&format!("{:.1024}", request.uri.path()), &refusal.message);
        let allowed = site.server.web.methods.as_ref().map(|methods| methods.value.join(", "));
        return Ok(([(ALLOW, allowed.unwrap_or_default())], refusal).into_response());
    }
    if !request.method.is_safe() && !cross_origin::lets_change(&site.server.web, &request) {
        let is_proven =
            site.security.has_spnego() || Identity::of(&site, &request).await?.proven.is_some();
        check_origin(headers, (!is_proven).then_some(&site.own_names)).map_err(|why| {
            let (uri, query) = (&request.uri, Query::of(request.uri.query()));
            let (user, path) = (query.get("user.name").unwrap_or_default(), uri.path());
            audit_log::refused(
                "crossSite",
                &format!("{user:.1024}"),
                &format!("{path:.1024}"),
                why,
            );
            Failure::forbidden(why)
        })?;
    }
    Ok(next.run(Request::from_parts(request, body)).await)
}

/// Only browsers send these headers, and a page cannot forge or drop them. The host's name counts
/// too: another site can make its own name lead here, and its pages then have this origin. They
/// have no proof of identity, so a request that has one may come under any name.
pub fn check_origin(headers: &HeaderMap, own_names: Option<&OwnNames>) -> Result<(), &'static str> {
    let (origin, site) = (header(headers, ORIGIN), header(headers, "sec-fetch-site"));
    if origin.is_none() && site.is_none() {
        return Ok(());
    }
    let host = header(headers, HOST).unwrap_or_default();
    let is_here = |at| at == host || header(headers, "x-forwarded-host") == Some(at);
    let is_own_page = site.is_none_or(|site| site == "same-origin")
        && origin.is_none_or(|origin| origin.split_once("://").is_some_and(|(_, at)| is_here(at)));
    if !is_own_page {
        return Err("a page of another site may not change anything here");
    }
    if own_names.is_some_and(|names| !names.has(host)) {
        return Err("a browser may change things only under the name in \
                    yarn.resourcemanager.webapp.address");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_allowed(headers: &[(&'static str, &'static str)]) -> bool {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        check_origin(&headers.collect(), Some(&OwnNames::new(Some("rm")))).is_ok()
    }

    #[test]
    fn only_tools_and_the_managers_own_pages_may_change_things() {
        assert!(is_allowed(&[("host", "alias:8088")]));
        assert!(is_allowed(&[("host", "rm:8088"), ("origin", "http://rm:8088")]));
        assert!(is_allowed(&[("host", "[::1]:8088"), ("sec-fetch-site", "same-origin")]));
        assert!(!is_allowed(&[("host", "rm:8088"), ("origin", "http://rm:8042")]));
        assert!(!is_allowed(&[("host", "rm:8088"), ("origin", "null")]));
        assert!(!is_allowed(&[("host", "rm:8088"), ("sec-fetch-site", "same-site")]));
        assert!(!is_allowed(&[("host", "other.test:8088"), ("origin", "http://other.test:8088")]));
    }
}
