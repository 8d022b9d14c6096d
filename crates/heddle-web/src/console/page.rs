//! What the handler of a page, or of a form, is given.

use std::sync::Arc;
use std::time::SystemTime;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::Method;
use axum::http::header::SET_COOKIE;
use axum::http::request::Parts;
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect, Response};
use heddle_http::Turn;
use heddle_model::Timestamp;
use heddle_server::audit_log;
use heddle_server::editing::Editor;
use maud::{Markup, html};

use super::frame::{self, Section};
use super::link;
use crate::Site;
use crate::answer::{Failure, heavy};
use crate::identity::Kept;
use crate::input::body_of;
use crate::request_context::{Query, RequestContext, check_method};

pub type Shown = Result<Response, Failure>;

pub struct Page {
    pub context: RequestContext,
    /// The visitor as an editor, or why they may not edit.
    pub editor: Result<Editor, Failure>,
    pub site: Arc<Site>,
    pub path: String,
    pub now: Timestamp,
    /// Whether applications' own pages have another origin for this visitor.
    pub has_apps_origin: bool,
    form_token: String,
    /// A form that is posted takes its turn only if it is answered with a page.
    turn: Option<Turn>,
}

/// A form from one of this visitor's own pages.
pub struct Posted {
    pub page: Page,
    pub form: Query,
}

impl FromRequestParts<Arc<Site>> for Page {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Page, Failure> {
        let context = RequestContext::from_request_parts(parts, site).await?;
        Ok(Page {
            form_token: site.server.sign_in.form_token(&context.caller.user)?,
            editor: check_method(&site.server, &Method::POST).and(context.editor().await),
            turn: if parts.method.is_safe() { Some(context.turn().await?) } else { None },
            has_apps_origin: site.apps_origin.for_request(&parts.headers).is_some(),
            site: site.clone(),
            path: parts.uri.path().to_owned(),
            now: SystemTime::now().into(),
            context,
        })
    }
}

impl FromRequest<Arc<Site>> for Posted {
    type Rejection = Failure;

    async fn from_request(request: Request, site: &Arc<Site>) -> Result<Posted, Failure> {
        let (mut parts, body) = request.into_parts();
        let page = Page::from_request_parts(&mut parts, site).await?;
        let body = body_of(Request::from_parts(parts, body)).await?;
        let (form, user) = (
            Query(form_urlencoded::parse(&body).into_owned().collect()),
            &page.context.caller.user,
        );
        if !site.server.sign_in.is_form_token(user, form.get("form-token").unwrap_or_default()) {
            let why = "the form is not from a page of yours, or your sign-in has ended; load the page again";
            audit_log::refused("crossSite", user.as_str(), &format!("{:.1024}", page.path), why);
            return Err(Failure::forbidden(why));
        }
        Ok(Posted { page, form })
    }
}

impl Page {
    /// Returns a parameter of the query, which is empty if it is absent.
    pub fn param(&self, name: &str) -> &str {
        self.context.query.get(name).unwrap_or_default().trim()
    }

    /// This page with other values in its query, and on the first page of its list.
    pub fn link(&self, changes: &[(&str, &str)]) -> String {
        let is_kept = |name: &str| {
            !["page", "applied", "again"].contains(&name)
                && changes.iter().all(|(changed, _)| *changed != name)
        };
        let old = self.context.query.0.iter().map(|(name, value)| (&**name, &**value));
        let all: Vec<_> =
            old.filter(|(name, _)| is_kept(name)).chain(changes.iter().copied()).collect();
        link::with(&self.path, &all)
    }

    /// Whether the page may offer to kill and move applications.
    pub fn has_actions(&self) -> bool {
        let server = &self.context.server;
        server.console().has_actions && check_method(server, &Method::POST).is_ok()
    }

    /// Returns the hidden field that each posted form must have.
    pub fn form_token(&self) -> Markup {
        html! { input type="hidden" name="form-token" value=(self.form_token); }
    }

    /// A form that is only a button, which has a name and a value.
    pub fn button(&self, action: &str, text: &str, (name, value): (&str, &str)) -> Markup {
        html! {
            form.inline method="post" action=(action) { (self.form_token()) button name=(name) value=(value) { (text) } }
        }
    }

    /// Lets other pages be made while this one waits for a node.
    pub fn give_way(&mut self) {
        self.turn = None;
    }

    /// `body` runs where it holds up no heartbeat.
    pub async fn show(
        mut self,
        section: Section,
        title: impl ToString,
        body: impl FnOnce(&Page) -> Result<Markup, Failure> + Send + 'static,
    ) -> Shown {
        // As in Hadoop, a name in one address holds for the pages that follow.
        let name = self
            .context
            .query
            .get("user.name")
            .filter(|_| self.context.server.web.takes_names)
            .map(|name| Kept::Name.set(&self.context.server, name, None));
        let title = title.to_string();
        let turn = match self.turn.take() {
            Some(turn) => turn,
            None => self.context.turn().await?,
        };
        let whole = heavy(move || {
            body(&self).map(|body| frame::around(Some(&self), section, &title, body))
        });
        let whole = whole.await??.into_string();
        let body = turn.stream(move |out| std::io::Write::write_all(out, whole.as_bytes())).await?;
        Ok((AppendHeaders(name.map(|name| (SET_COOKIE, name))), Html(body)).into_response())
    }
}

impl Posted {
    pub fn editor(&self) -> Result<Editor, Failure> {
        let user = self.page.context.caller.user.as_str();
        let editor = self.page.editor.clone().and_then(|editor| self.check_key().map(|()| editor));
        editor.inspect_err(|why| audit_log::refused("editPools", user, "", &why.message))
    }

    /// Every server on this host is sent a session's cookie, and with it could read a form's token.
    fn check_key(&self) -> Result<(), Failure> {
        let RequestContext { server, session, .. } = &self.page.context;
        let key = self.form.get("session-key").unwrap_or_default();
        if session.as_ref().is_some_and(|session| !server.sign_in.is_session_key(session, key)) {
            return Err(Failure::forbidden(
                "a cookie alone cannot edit; sign in again in this browser, with JavaScript on",
            ));
        }
        Ok(())
    }

    /// Redirects to the page of the console that the form names, or else to `usual`.
    pub fn onward(&self, usual: &str) -> Shown {
        let is_own = |next: &&str| {
            next.starts_with("/cluster/") && next.bytes().all(|byte| byte.is_ascii_graphic())
        };
        Ok(Redirect::to(self.form.get("next").filter(is_own).unwrap_or(usual)).into_response())
    }
}
