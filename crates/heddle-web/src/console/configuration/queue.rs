//! One queue's settings, in tabs.

use axum::extract::Path;
use heddle_config::edit::Holder;
use heddle_manager::input::GetLabels;
use heddle_model::{Label, QueuePath};
use maud::html;

use super::controls::{self, Scope};
use super::{fields, notices, show_merged};
use crate::answer::Failure;
use crate::console::page::{Page, Shown};
use crate::console::{link, tree};

pub async fn show(page: Page, Path(path): Path<String>) -> Shown {
    let labels = page.context.ask(GetLabels {}).await?;
    let labels: Vec<Label> = labels.into_iter().map(|info| info.label).collect();
    let path = QueuePath::from(path);
    show_merged(page, path.clone(), move |page, merged| {
        let (declared, holder) = (merged.declared(), Holder::Queue(path.clone()));
        let Some(below) = declared.subtree(&path).len().checked_sub(1) else {
            return Err(Failure::not_found(format!("the files declare no queue {path:.200}")));
        };
        let groups = if declared.is_fair() {
            fields::of_fair_queue()
        } else {
            let has_list = declared.queue(&path).is_some_and(|own| own.contains_key(fields::LARGEST_LIST));
            fields::of_capacity_queue(below == 0, &labels, has_list)
        };
        let has_field = |name: &str| groups.iter().flat_map(|(.., all)| all).any(|field| field.name == name);
        let scope = Scope::of(merged, holder.clone());
        let removal = html! {
            @if path.parent().is_some() {
                button.danger.last name="remove" value=(controls::json(&holder)) {
                    @if below == 0 { "Remove the queue" } @else { "Remove it and the " (below) " below it" }
                }
            }
        };
        Ok(html! {
            header.title {
                h1 {
                    a href="/cluster/pools" { "Queues" } span.soft { " / " } (tree::trail(&path, link::queue_settings))
                }
                (scope.mark(""))
                a.button href=(link::queue(&path)) { "See its use" }
                @if let Some(parent) = path.parent().filter(|_| page.editor.is_ok()) {
                    @let query = [("parent", parent.as_str()), ("copy", path.as_str())];
                    a.button href={ (link::with("/cluster/pools", &query)) "#add" } { "Clone" }
                }
            }
            (notices(page, merged))
            nav.tabs data-tabs aria-label="Settings" {
                @for (id, title, _) in &groups { a href={ "#" (id) } { (title) } }
                a href="#other" { "Other" }
            }
            (controls::form(page, html! {
                (scope.start())
                @for (id, title, all) in &groups {
                    section.card id=(id) {
                        h2 { (title) }
                        @if *id == "preemption" && !declared.preempts() {
                            p.notice {
                                "Preemption is off for the cluster, so none of this has an effect yet. " a
                                    href="/cluster/pools" { "Turn it on" }
                            }
                        }
                        (scope.fields(all))
                    }
                }
                section #other.card { h2 { "Other" } (scope.others("", has_field)) }
                (controls::save_buttons(removal))
            }))
        })
    })
    .await
}
