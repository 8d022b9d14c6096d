//! Why an application has failed: which container ended how, where, and what it said last.

use heddle_model::{AppState, FinalStatus};
use maud::{Markup, html};

use super::View;
use crate::console::logs::Located;
use crate::console::page::Page;
use crate::console::{link, parts, words};

const LAST_BYTES: i64 = 8192;
const LAST_LINES: usize = 25;

pub struct Cause {
    at: Located,
    /// The end of its stderr, if its node still has that, and it says anything.
    stderr: Option<String>,
    /// What its node said of it.
    diagnostics: String,
}

impl Cause {
    /// An application that has failed itself has done so by its AM. Otherwise its AM has given up, most
    /// likely because of the first container that failed.
    pub async fn of(page: &mut Page, view: &View) -> Option<Cause> {
        if view.app.final_status != FinalStatus::Failed && view.app.state != AppState::Failed {
            return None;
        }
        let failures = view.life.iter().flat_map(|life| &life.failures);
        let failures = Vec::from_iter(
            failures.filter_map(|(id, said)| Some((id.parse().ok()?, said.clone()))),
        );
        let master = view
            .attempts
            .last()
            .and_then(|last| Some((view.master_of(last)?.0, last.diagnostics.clone())));
        let first = failures.into_iter().next();
        let (id, diagnostics) =
            if view.app.state == AppState::Failed { master.or(first) } else { first.or(master) }?;
        page.give_way();
        let at = Located::find(&page.context, id).await.ok()?;
        let reading = page.site.logs.read(&page.context, &at, "stderr", -LAST_BYTES).await.ok();
        let stderr = reading
            .filter(|own| own.file.name == "stderr" && !own.text.trim().is_empty())
            .map(|own| {
                let lines = Vec::from_iter(own.text.trim_end().lines());
                lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
            });
        Some(Cause { at, stderr, diagnostics })
    }

    pub fn panel(&self, view: &View) -> Markup {
        let (at, container) = (&self.at, self.at.container.as_ref());
        let exit = container.and_then(|own| own.exit());
        // A status below zero is the node's doing, and only the node says why.
        let has_diagnostics = !self.diagnostics.trim().is_empty()
            && (self.stderr.is_none() || exit.is_some_and(|own| own.0 < 0));
        let failed = view.containers.iter().filter(|own| own.has_failed()).count();
        html! {
            section #cause.card.alarm {
                h2 { "Why it failed" }
                p.lead {
                    (if container.is_none_or(|own| own.is_master) { "Its AM, " } else { "Its container " })
                    a.id href=(link::container(at.id)) { (at.id) }
                    @if container.is_none_or(|own| own.is_master) { "," }
                    " ended" @if let Some(node) = &at.node { " on " (parts::node(node)) }
                    @if let Some(exit) = exit { ": " b { (words::exit(exit)) } }
                    "."
                }
                @if has_diagnostics { pre.log tabindex="0" data-follows { (self.diagnostics.trim()) } }
                @if let Some(stderr) = &self.stderr {
                    h3 { "The end of its stderr" } pre.log tabindex="0" data-follows { (stderr) }
                }
                p.actions {
                    a.button href=(link::container(at.id)) { "All its logs" }
                    @if failed > 1 {
                        a.button href={ (link::app(view.app.id)) "?show=failed#containers" } { (words::count(failed, "failed container")) }
                    }
                }
            }
        }
    }
}
