//! Small parts that several pages have.

use std::ops::Range;

use heddle_model::{AppId, Label, NodeId, QueuePath, Timestamp};
use maud::{Markup, Render, html};

use super::page::Page;
use super::{link, words};

/// A message of the manager's, as a sentence with its commands set apart.
pub fn prose(text: &str) -> Markup {
    let is_key = text.split(' ').next().is_some_and(|first| first.contains(['.', '_', '-']));
    let text = if is_key { text.to_owned() } else { words::capital(text) };
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
        @if !text.ends_with(['.', '?']) { "." }
    }
}

/// The script turns it into the visitor's own time.
pub fn time(at: Timestamp) -> Markup {
    let at = jiff::Timestamp::from_second((at.0 / 1000).cast_signed()).unwrap_or_default();
    html! { time datetime=(at) { (at.strftime("%F %T UTC")) } }
}

/// `state` is as Hadoop prints it.
pub fn badge(state: &str) -> Markup {
    let tone = match state {
        "RUNNING" => "busy",
        "SUCCEEDED" => "good",
        "WAITING" | "ACCEPTED" | "SCHEDULED" | "DRAINING" | "DECOMMISSIONING" | "STOPPED" => "warn",
        "FAILED" | "UNHEALTHY" | "LOST" => "bad",
        _ => "",
    };
    html! { span.badge.(tone) { (words::plain(state)) } }
}

pub fn app(id: AppId) -> Markup {
    html! { a.id href=(link::app(id)) { (id) } }
}

pub fn queue(path: &QueuePath) -> Markup {
    html! { a href=(link::queue(path)) { (path) } }
}

/// The link keeps the partition, which is named unless it is the default one.
pub fn queue_in(path: &QueuePath, partition: &Label) -> Markup {
    html! {
        a href=(link::queue_in(path, partition)) { (path) }
        @if !partition.is_default() { " " span.badge { (partition) } }
    }
}

pub fn node(id: &NodeId) -> Markup {
    html! { a href=(link::node(id)) { (id) } }
}

pub fn user(name: &str) -> Markup {
    html! { a href=(link::user(name)) { (name) } }
}

/// It stands in place of a figure that the visitor may not see.
pub fn hidden() -> Markup {
    html! { span.soft title="You may not view this application" { "hidden" } }
}

/// It ends a list that lacks so many of its rows.
pub fn hidden_rows(count: usize, noun: &str) -> Markup {
    html! {
        @if count > 0 {
            p.nothing data-hidden=(count) {
                (words::count(count, noun)) (if count == 1 { " is" } else { " are" }) " hidden from you. "
                a href="/cluster/sign-in" { "Sign in" }
            }
        }
    }
}

pub fn before_and_after(before: &str, after: &str) -> Markup {
    html! { @if before == after { span.soft { (after) } } @else { span.soft { (before) " → " } b { (after) } } }
}

pub fn tile(name: &str, value: impl Render, note: Markup) -> Markup {
    html! { div.tile { dt { (name) } dd { b { (value) } span.soft { (note) } } } }
}

pub fn fact(name: &str, value: impl Render) -> Markup {
    html! { dt { (name) } dd { (value) } }
}

pub fn nothing(text: &str) -> Markup {
    html! { p.nothing { (text) } }
}

/// A heading that ends in `#` is over figures.
pub fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll {
            table {
                thead { tr { @for heading in headings {
                    th.figure[heading.ends_with('#')] scope="col" { (heading.trim_end_matches('#')) }
                } } }
                tbody { (rows) }
            }
        }
    }
}

/// Each choice is a value of the query's `name`, and its text.
pub fn select<'a>(
    page: &'a Page,
    name: &str,
    label: &str,
    choices: impl IntoIterator<Item = (&'a str, String)>,
) -> Markup {
    let (mut choices, chosen) = (Vec::from_iter(choices), page.param(name));
    // A link may have made a choice that the list does not offer.
    if !chosen.is_empty() && choices.iter().all(|(value, _)| !chosen.eq_ignore_ascii_case(value)) {
        choices.push((chosen, words::plain(chosen)));
    }
    html! {
        label { (label)
            select name=(name) {
                @for (value, text) in choices {
                    option value=(value) selected[page.param(name).eq_ignore_ascii_case(value)] { (text) }
                }
            }
        }
    }
}

pub fn text_filter(page: &Page, name: &str, label: &str) -> Markup {
    html! { label { (label) input name=(name) value=(page.param(name)) size="14"; } }
}

/// A filter that only a link sets. It is shown while it is in force, so that it can be cleared.
pub fn kept_filter(page: &Page, name: &str, label: &str) -> Markup {
    html! { @if !page.param(name).is_empty() { (text_filter(page, name, label)) } }
}

/// The form above a list. A browser must not fill it in by itself, or Back would leave it unlike the list.
pub fn filter_form(page: &Page, fields: Markup) -> Markup {
    html! { form.filters role="search" action=(page.path) autocomplete="off" { (fields) button { "Show" } } }
}

/// The same with a search box, and then `more`.
pub fn filters(page: &Page, hint: &str, more: Markup) -> Markup {
    filter_form(
        page,
        html! {
            label.wide { "Search" input #search type="search" name="q" value=(page.param("q")) placeholder=(hint); }
            (more)
        },
    )
}

/// Whether each word of the search is in one of `texts`, in any case.
pub struct Search(Vec<String>);

impl Search {
    pub fn of(page: &Page) -> Search {
        Search(page.param("q").split_whitespace().take(20).map(str::to_lowercase).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same of a text that is at hand, and mostly in lower case already.
    pub fn finds_in(&self, text: &str) -> bool {
        let is_plain = text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
        if is_plain {
            self.0.iter().all(|word| text.contains(word))
        } else {
            self.finds(|| text.to_owned())
        }
    }

    pub fn finds(&self, texts: impl FnOnce() -> String) -> bool {
        self.is_empty() || {
            let texts = texts().to_lowercase();
            self.0.iter().all(|word| texts.contains(word))
        }
    }
}

/// The part of `all` that the query asks for, and the links to the rest.
pub fn paged<'a, T>(page: &Page, all: &'a [T], size: usize) -> (&'a [T], Markup) {
    paged_as(page, "page", all, size)
}

/// The same for a further list on one page, which has its own parameter.
pub fn paged_as<'a, T>(page: &Page, name: &str, all: &'a [T], size: usize) -> (&'a [T], Markup) {
    let (places, links) = pager(page, name, all.len(), size);
    (&all[places], links)
}

/// The same for a list of `count` rows that is not at hand.
pub fn pager(page: &Page, name: &str, count: usize, size: usize) -> (Range<usize>, Markup) {
    let last = count.div_ceil(size).max(1);
    let at = page.param(name).parse().unwrap_or(1).clamp(1, last);
    let (from, to) = ((at - 1) * size, count.min(at * size));
    let step = |text: &str, target: usize| {
        html! {
            @if target == at { span.button aria-disabled="true" { (text) } }
            @else { a.button href=(page.link(&[(name, &target.to_string())])) { (text) } }
        }
    };
    let links = html! {
        @if last > 1 {
            nav.pager aria-label="Pages" data-rows=(count) {
                span.soft { (words::number(from + 1)) " to " (words::number(to)) " of " (words::number(count)) }
                (step("First", 1)) (step("Previous", at.max(2) - 1)) (step("Next", last.min(at + 1)))
                (step("Last", last))
            }
        }
    };
    (from..to, links)
}
