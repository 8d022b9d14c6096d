//! Signing in and out.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header::SET_COOKIE;
use axum::http::{StatusCode, Uri};
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect};
use heddle_model::Scheme;
use heddle_server::SignInError;
use maud::{Markup, html};

use super::frame::{self, Section};
use super::page::{Page, Posted, Shown};
use super::parts;
use crate::Site;
use crate::answer::{Failure, heavy};
use crate::identity::Kept;
use crate::request_context::{Query, RequestContext};

pub const SIGN_OUT: &str = "/cluster/sign-out";

pub fn sign_in_link(scheme: Scheme, web: impl Display, token: &str) -> String {
    format!("{scheme}://{web}/cluster/sign-in?token={token}")
}

/// `page` is a failure where a visitor with no name may see nothing.
pub async fn show(State(site): State<Arc<Site>>, uri: Uri, page: Result<Page, Failure>) -> Shown {
    if let Some(pasted) = Query::of(uri.query()).get("token") {
        if site.security.has_spnego() {
            let why = "`heddle sign-in` is not used here, as your Kerberos login is proof enough";
            return Err(Failure::bad_request(why));
        }
        let token = pasted.trim().rsplit("token=").next().unwrap_or_default().to_owned();
        let sign_in = site.server.sign_in.clone();
        let session = heavy(move || sign_in.start_session(&token)).await?;
        let session = session.map_err(|why| match why {
            SignInError::Io(error) => Failure::from(error),
            why => Failure::new(StatusCode::UNAUTHORIZED, why),
        })?;
        // The browser is about to forget its earlier session, and could then never end it.
        if let Ok(page) = &page {
            end_session(&page.context).await?;
        }
        let cookie = Kept::Session.set(&site.server, &session.cookie, Some(session.time_left));
        // A browser sends a fragment to no server. The console's script takes the key from there.
        let next = format!("/cluster#session-key={}", site.server.sign_in.session_key(&session)?);
        return Ok(([(SET_COOKIE, cookie)], Redirect::to(&next)).into_response());
    }
    let takes_names = site.server.web.takes_names;
    match page {
        Ok(page) => {
            page.show(Section::None, "Sign in", move |page| Ok(body(Some(page), takes_names))).await
        }
        Err(_) => Ok(Html(
            frame::around(None, Section::None, "Sign in", body(None, takes_names)).into_string(),
        )
        .into_response()),
    }
}

fn body(page: Option<&Page>, takes_names: bool) -> Markup {
    html! {
        @if let Some(page) = page.filter(|page| page.context.is_proven) {
            section.card.narrow {
                h1 { "Signed in as " (page.context.caller.user) }
                p {
                    @match &page.editor {
                        Ok(_) => "You may edit queues.", Err(why) => (parts::prose(&why.message))
                    }
                }
                @if page.site.security.has_spnego() {
                    p { "Kerberos has proved who you are, so there is no signing out here." }
                } @else {
                    div.actions { (page.button(SIGN_OUT, "Sign out", ("sign-out", "true"))) }
                }
            }
        } @else {
            section.card.narrow {
                h1 { "Sign in" }
                p {
                    "Editing queues takes proof of who you are. Run " code { "heddle sign-in" }
                    " on the manager's machine, then open the link that it prints, or paste it here."
                }
                form.filters action="/cluster/sign-in" {
                    label.wide { "Link or token" input name="token" required autocomplete="off"; }
                    button.primary { "Sign in" }
                }
            }
            @if takes_names {
                section.card.narrow {
                    h2 { "Or continue with a user name" }
                    p {
                        "As in Hadoop without Kerberos, a name is enough to see and stop that user's applications."
                    }
                    form.filters action="/cluster" {
                        label.wide { "User name" input name="user.name" required; }
                        button { "Go on" }
                    }
                }
            }
        }
    }
}

async fn end_session(context: &RequestContext) -> Result<(), Failure> {
    let Some(session) = context.session.clone() else { return Ok(()) };
    let sign_in = context.server.sign_in.clone();
    Ok(heavy(move || sign_in.end_session(&session)).await??)
}

pub async fn end(posted: Posted) -> Shown {
    end_session(&posted.page.context).await?;
    let gone =
        |kept: Kept| (SET_COOKIE, kept.set(&posted.page.context.server, "", Some(Duration::ZERO)));
    Ok((AppendHeaders([Kept::Session, Kept::Name].map(gone)), Redirect::to("/cluster/sign-in"))
        .into_response())
}
