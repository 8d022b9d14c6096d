//! Tables of changed settings: a draft's, its clashes, and edits by hand.

use heddle_config::edit::{Change, ChangeSet, Clash, Holder, Key, RULES, Rule};
use heddle_server::editing::{Files, Merged};
use maud::{Markup, html};

use super::controls::json;
use super::rules;
use crate::console::page::Page;
use crate::console::{link, parts, words};

const ROWS_A_PAGE: usize = 100;
const MOST_CHARACTERS: usize = 4000;

fn acl(text: &str) -> Markup {
    let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
    html! {
        @if text.trim().is_empty() { "no one" }
        @if !users.is_empty() { "users " code { (users) } " " }
        @if !groups.trim().is_empty() { "groups " code { (groups) } }
    }
}

pub fn value(key: &Key, value: Option<&str>) -> Markup {
    let name = key.name.rsplit('.').next().unwrap_or_default();
    html! {
        @match value {
            None => span.soft { (if key.is_holder() { "not there" } else { "not set" }) },
            Some(_) if key.is_holder() => "there",
            Some(text) if key.is_acl() => (acl(text)),
            Some(text) if text.trim().is_empty() => "none",
            Some(text) if name == RULES => {
                ol { @for rule in Rule::parse_list(text).unwrap_or_default() { li { (rules::in_words(&rule)) } } }
            }
            Some(text) => code.lines { (heddle_model::words::both_ends(text.trim(), MOST_CHARACTERS)) },
        }
    }
}

fn subject(key: &Key) -> Markup {
    html! {
        th.words scope="row" {
            @match &key.holder {
                Holder::Cluster => {}
                Holder::Queue(path) => { a href=(link::queue_settings(path)) { (path) } " " }
                other => { a href="/cluster/schedules" { (words::capital(&other.itself().to_string())) } " " }
            }
            code { (key.name) }
        }
    }
}

/// What the change is, or else the value before and the value after. The settings that a removal takes
/// along are listed with it.
fn sides(key: &Key, change: &Change, now: Option<&str>, all: &ChangeSet) -> Markup {
    let along = || all.within(&key.holder).filter(|(own, _)| *own != key);
    html! {
        @if !key.is_holder() {
            td.words data-title="Now" { (value(key, now)) } td.words data-title="New" { b { (value(key, change.to.as_deref())) } }
        } @else if change.to.is_some() {
            td.words colspan="2" { b.good { "Add it" } }
        } @else {
            td.words colspan="2" {
                b.bad { "Remove it" } @if along().next().is_some() { ", and with it:" }
                ul { @for (own, gone) in along() {
                    li { (own) @if !own.is_holder() { " = " (value(own, gone.from.as_deref())) } }
                } }
            }
        }
    }
}

/// Each of a draft's changes, with a button that takes it out.
pub fn of_draft(page: &Page, merged: &Merged) -> Markup {
    let (files, all) = (merged.files().declared(), Vec::from_iter(merged.changes().main_changes()));
    let (shown, pager) = parts::paged_as(page, "changes", &all, ROWS_A_PAGE);
    let rows = html! {
        @for (key, change) in shown {
            tr data-change=(key) {
                (subject(key)) (sides(key, change, files.get(key), merged.changes()))
                td.figure {
                    @if change.is_made_in(key, files) { span.soft { "The files already say so. " } }
                    button name="withdraw" value=(json(key)) aria-label={ "Drop the change of " (key) } { "Drop" }
                }
            }
        }
    };
    html! { (parts::table(&["Setting", "In the files", "In your draft", "#"], rows)) (pager) }
}

pub fn clashes(merged: &Merged) -> Markup {
    let rows = html! {
        @for Clash { key, change } in merged.clashes().iter().take(ROWS_A_PAGE) {
            @let began = merged.changes().get(key).map_or(change.to.as_deref(), |own| own.from.as_deref());
            tr data-clash=(key) {
                (subject(key))
                td.words data-title="Original" { (value(key, began)) }
                td.words data-title="Theirs" { b { (value(key, change.from.as_deref())) } }
                td.words data-title="Yours" {
                    b { (value(key, change.to.as_deref())) }
                    @if let Some(top) = merged.changes().removal_of(&key.holder) {
                        small { "You remove " (top.itself()) "." }
                    } @else if key.is_holder() { small { "Your draft has changes in it. Keep yours, and the list of changes shows what it comes back with." } }
                }
                td.figure {
                    button name="withdraw" value=(json(key)) { "Keep theirs" } " "
                    button name="insist" value=(json(&(key, change))) { "Keep mine" }
                }
            }
        }
    };
    let count = merged.clashes().len();
    html! {
        section #conflict.card.alarm role="alert" {
            h2 { "Someone else has changed the same settings as your draft" }
            p { "The draft can be applied once you have chosen a value for each of these." }
            (parts::table(&["Setting", "Original", "Theirs", "Yours", "#"], rows))
            @if count > ROWS_A_PAGE { p.soft { (words::number(count - ROWS_A_PAGE)) " more follow." } }
        }
    }
}

/// The keys that cannot be edited here are named only to an editor, and without their values.
pub fn by_hand(page: &Page, files: &Files, what_then: &str) -> Markup {
    let edits = files.hand_edits();
    let others = Vec::from_iter(files.other_hand_edits().iter().filter(|_| page.editor.is_ok()));
    if edits.is_empty() && others.is_empty() {
        return html! {};
    }
    let all = Vec::from_iter(edits.main_changes());
    let (shown, pager) = parts::paged_as(page, "by-hand", &all, ROWS_A_PAGE);
    let rows = html! {
        @for (key, change) in shown { tr { (subject(key)) (sides(key, change, change.from.as_deref(), edits)) } }
        @for key in others { tr { th scope="row" { code { (key) } } td.soft colspan="2" { "It has changed." } } }
    };
    html! {
        section #by-hand.card.why {
            h2 { "Edits by hand that are not in force" }
            p { (parts::prose(what_then)) }
            (parts::table(&["Setting", "In force", "In the files"], rows)) (pager)
        }
    }
}
