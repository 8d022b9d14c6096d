//! Signing in and out.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header::SET_COOKIE;
use axum::http::{StatusCode, Uri};
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect};
use maud::{Markup, html};

use super::frame::{self, Section};
use super::page::{Page, Posted, Shown};
use super::parts;
use crate::Site;
use crate::answer::Failure;
use crate::identity::Kept;
use crate::visit::Query;

pub fn sign_in_link(web: impl Display, token: &str) -> String {
    format!("http://{web}/cluster/sign-in?token={token}")
}

/// `page` is a failure where a visitor with no name may see nothing.
pub async fn show(State(site): State<Arc<Site>>, uri: Uri, page: Result<Page, Failure>) -> Shown {
    if let Some(pasted) = Query::of(uri.query()).get("token") {
        let token = pasted.trim().rsplit("token=").next().unwrap_or_default();
        let checked = site.server.sign_in.check(token);
        let (_, left) = checked.map_err(|why| Failure::new(StatusCode::UNAUTHORIZED, why))?;
        let cookie = Kept::Token.set(&site.server, token, Some(left));
        return Ok(([(SET_COOKIE, cookie)], Redirect::to("/cluster")).into_response());
    }
    match page {
        Ok(page) => page.show(Section::None, "Sign in", |page| Ok(body(Some(page)))).await,
        Err(_) => Ok(Html(frame::around(None, Section::None, "Sign in", body(None)).into_string())
            .into_response()),
    }
}

fn body(page: Option<&Page>) -> Markup {
    html! {
        @if let Some(page) = page.filter(|page| page.visit.is_proven) {
            section.card.narrow {
                h1 { "Signed in as " (page.visit.caller.user) }
                p {
                    @match &page.editor {
                        Ok(_) => "You may edit pools.", Err(why) => (parts::prose(&why.message))
                    }
                }
                div.actions { (page.button("/cluster/sign-out", "", "Sign out", &[])) }
            }
        } @else {
            section.card.narrow {
                h1 { "Sign in" }
                p {
                    "Editing pools takes proof of who you are. Run " code { "heddle sign-in" }
                    " on the manager's machine, then open the link that it prints, or paste it here."
                }
                form.filters action="/cluster/sign-in" {
                    label.wide { "Link or token" input name="token" required autocomplete="off"; }
                    button.primary { "Sign in" }
                }
            }
            section.card.narrow {
                h2 { "Or only look" }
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

pub async fn end(posted: Posted) -> Shown {
    let gone =
        |kept: Kept| (SET_COOKIE, kept.set(&posted.page.visit.server, "", Some(Duration::ZERO)));
    Ok((AppendHeaders([Kept::Token, Kept::Name].map(gone)), Redirect::to("/cluster/sign-in"))
        .into_response())
}
