//! The queues as the files declare them, with their shares to edit side by side.

use heddle_config::edit::Declared;
use heddle_model::QueuePath;
use maud::{Markup, html};

use super::controls::{self, Scope};
use super::{fields, heading, show_declared};
use crate::console::page::{Page, Shown};
use crate::console::{link, parts, tree};

const MOST_SUGGESTIONS: usize = 2000;

pub async fn show(page: Page) -> Shown {
    show_declared(page, "Queues", |page, declared| {
        Ok(html! {
            (heading(page))
            @if declared.queues.len() > 15 { (parts::filters(page, "Part of a queue's path", html! {})) }
            (controls::form(page, "/cluster/edit", html! {
                section.card { (controls::switch(declared, true)) }
                section.card {
                    (tree::whereabouts(page)) (table(page, declared)) (controls::save_buttons(html! {}))
                }
            }))
            @if page.editor.is_ok() { section #add.card { h2 { "Add a queue" } (adding(page, declared)) } }
        })
    })
    .await
}

fn table(page: &Page, declared: &Declared) -> Markup {
    let paths: Vec<&QueuePath> = declared.queues.iter().map(|(path, _)| path).collect();
    let (rows, pager) = tree::rows(page, &paths, &tree::top(page));
    if rows.is_empty() {
        return parts::nothing("No queue has that path.");
    }
    let [share, maximum] = fields::share_names(declared.is_fair);
    let most =
        declared.global.get("queueMaxResourcesDefault").map_or("no limit", |most| most.trim());
    let (titles, hints) = if declared.is_fair {
        (["Weight", "Maximum"], ["1", most])
    } else {
        (["Capacity, % of parent", "Maximum, %"], ["0", "100"])
    };
    let (preemptable, may_edit) = (fields::preemptable(declared.is_fair), page.editor.is_ok());
    let body = html! {
        @for row in rows {
            @let path = paths[row.index];
            @let scope = Scope::of_queue(declared, path);
            tr data-queue=(path) {
                (row.cell(path, &link::queue_settings(path), &page.link(&[("under", path.as_str())]), html! {}))
                @if path.parent().is_none() { td {} td {} } @else {
                    td { (scope.start()) (scope.text_box(share, &format!("{share} of {path}"), hints[0])) }
                    td { (scope.text_box(maximum, &format!("{maximum} of {path}"), hints[1])) }
                }
                td {
                    a.soft[!declared.preempts] href={ (link::queue_settings(path)) "#preemption" } {
                        (if scope.is_ticked(&preemptable) { "Yes" } else { "No" })
                    }
                }
                td.figure {
                    @if may_edit {
                        a href={ (page.link(&[("parent", path.as_str()), ("page", page.param("page"))])) "#add" } { "Add below" }
                    }
                    a.spaced href=(link::queue_settings(path)) aria-label={ "Settings of " (path) } { "Settings" }
                }
            }
        }
    };
    let table = parts::table(&["Queue", titles[0], titles[1], "Preemptable", "More#"], body);
    html! { (table) (pager) }
}

fn adding(page: &Page, declared: &Declared) -> Markup {
    let parent = page.context.query.get("parent").map_or_else(|| tree::top(page), QueuePath::from);
    let (title, first) = if declared.is_fair { ("Weight", "1") } else { ("Capacity", "0") };
    controls::form(
        page,
        "/cluster/edit",
        html! {
            div.filters {
                label {
                    "Below" input name="parent" value=(parent) list="queues" required spellcheck="false";
                }
                datalist #queues {
                    @for (path, _) in
                    declared.queues.iter().take(MOST_SUGGESTIONS) { option value=(path) {} }
                }
                label { "Name" input name="add" required spellcheck="false"; }
                input type="hidden" name="name" value=(fields::share_names(declared.is_fair)[0]);
                label { (title) input name="value" value=(first) required size="8"; }
                button { "Add to draft" }
            }
            @if !declared.is_fair {
                small { "Percentages among siblings must add up to 100 before the draft can be applied." }
            }
        },
    )
}
