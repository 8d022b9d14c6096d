//! The queues as the files declare them, with their shares to edit side by side.

use heddle_config::edit::{Declared, Holder};
use heddle_model::QueuePath;
use heddle_server::editing::Merged;
use maud::{Markup, html};

use super::controls::{self, Scope, hidden};
use super::{fields, heading, show_merged};
use crate::console::page::{Page, Shown};
use crate::console::{link, parts, tree};

const MOST_SUGGESTIONS: usize = 200;

pub async fn show(page: Page) -> Shown {
    show_merged(page, "Queues", |page, merged| {
        Ok(html! {
            (heading(page, merged))
            @if merged.declared().queues().len() > 15 {
                (parts::filters(page, "Part of a queue's path", html! {}))
            }
            (controls::form(page, html! {
                section.card { (controls::switch(merged, true)) }
                section.card { (tree::whereabouts(page)) (table(page, merged)) (controls::save_buttons(html! {})) }
                @if page.editor.is_ok() { section #add.card { h2 { "Add a queue" } (adding(page, merged.declared())) } }
            }))
        })
    })
    .await
}

fn table(page: &Page, merged: &Merged) -> Markup {
    let declared = merged.declared();
    let paths = Vec::from_iter(declared.subtree(&tree::top(page)).iter().map(|(path, _)| path));
    let (rows, pager) = tree::rows(page, &paths);
    if rows.is_empty() {
        return parts::nothing("No queue has that path.");
    }
    let [share, maximum] = fields::share_names(declared.is_fair());
    let most =
        declared.global().get("queueMaxResourcesDefault").map_or("no limit", |most| most.trim());
    let (titles, hints) = if declared.is_fair() {
        (["Weight", "Maximum"], ["1", most])
    } else {
        (["Capacity, % of parent", "Maximum, %"], ["0", "100"])
    };
    let (preemptable, may_edit) = (fields::preemptable(declared.is_fair()), page.editor.is_ok());
    let body = html! {
        @for row in rows {
            @let path = &row.path;
            @let scope = Scope::of(merged, Holder::Queue(path.clone()));
            tr data-queue=(path) {
                (row.cell(&link::queue_settings(path), &page.link(&[("under", path.as_str())]), scope.mark("")))
                @if path.parent().is_none() { td {} td {} } @else {
                    td { (scope.start()) (scope.marked_box(share, &format!("{share} of {path}"), hints[0])) }
                    td { (scope.marked_box(maximum, &format!("{maximum} of {path}"), hints[1])) }
                }
                td {
                    a.soft[!declared.preempts()] href={ (link::queue_settings(path)) "#preemption" } {
                        (if scope.is_ticked(&preemptable) { "Yes" } else { "No" })
                    }
                    " " (scope.mark(&preemptable.name))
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
    let (title, usual) = if declared.is_fair() { ("Weight", "1") } else { ("Capacity", "0") };
    html! {
        div.filters {
            label { "Below" input name="parent" value=(parent) list="queues" spellcheck="false"; }
            label { "Name" input name="add" spellcheck="false" autofocus[!page.param("copy").is_empty()]; }
            label { (title) input name="share" placeholder=(usual) size="8"; }
            (hidden("share-name", fields::share_names(declared.is_fair())[0])) (hidden("usual-share", usual))
            label {
                "As a copy of" input name="copy" value=(page.param("copy")) list="queues" placeholder="no other"
                    spellcheck="false";
            }
            datalist #queues {
                @for (path, _) in declared.queues().iter().take(MOST_SUGGESTIONS) { option value=(path) {} }
            }
            button name="adding" value="true" { "Add to draft" }
        }
        small {
            "A copy has the other queue's settings, and copies of the queues below it."
            @if !declared.is_fair() { " Percentages among siblings must add up to 100 before the draft can be applied." }
        }
    }
}
