//! An application's facts and figures.

use heddle_model::AppReport;
use maud::{Markup, html};

use crate::console::page::Page;
use crate::console::parts::{self, fact};
use crate::console::{apps, link, words};

pub fn list(page: &Page, app: &AppReport, may_view: bool) -> Markup {
    let (types, lost) = (page.context.types(), app.preempted.tasks + app.preempted.masters);
    html! {
        dl.facts {
            (fact("Id", html! { span.id { (app.id) } }))
            (fact("User", parts::user(app.user.as_str())))
            (fact("Queue", html! {
                @if let Some(path) = app.queue.path() { (parts::queue_in(path, &app.label.clone().unwrap_or_default())) } @else { (app.queue) }
                @if let Some(rule) = &app.placed_by {
                    span.soft { " by " (heddle_model::words::rule(rule)) }
                }
            }))
            (fact("Type", html! { (app.app_type) @if app.unmanaged { span.soft { " · unmanaged AM" } } }))
            (fact("Submitted", parts::time(app.submitted)))
            (fact(
                if app.state.has_ended() { "Took" } else { "Age" },
                words::duration(apps::age(page, app.submitted, app.finished)),
            ))
            (fact("Priority", app.priority))
            @if let Some(label) = app.label.as_ref().filter(|label| !label.is_default()) {
                (fact("Node label", label.as_str()))
            }
            @if let Some(expires) = app.expires { (fact("Lifetime ends", parts::time(expires))) }
            @if !app.tags.is_empty() {
                (fact("Tags", html! { @for tag in &app.tags { span.badge { (tag) } " " } }))
            }
            @if may_view && !app.state.has_ended() {
                (fact("Progress", html! {
                    progress value=(app.progress) {} (format!(" {:.0}%", app.progress * 100.0))
                }))
                (fact("Allocated", html! {
                    (words::resources(types, &app.usage.allocated))
                    " in " (words::count(app.usage.containers, "container"))
                }))
            }
            @if may_view {
                (fact(
                    "Used so far",
                    format!("{} GiB-hours", words::hours(app.resource_seconds.memory as f64 / 1024.0 / 3600.0)),
                ))
            }
            @if lost > 0 {
                (fact("Lost to preemption", html! {
                    @let [id, count] = [app.id.to_string(), lost.to_string()];
                    @let query = [("victim", &*id), ("outcome", "taken"), ("of", &count)];
                    a data-count href=(link::with("/cluster/preemptions", &query)) { (words::count(lost, "container")) }
                }))
            }
        }
    }
}
