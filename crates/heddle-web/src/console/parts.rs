//! Small parts that several pages have.

use heddle_model::{AppId, QueuePath, Timestamp};
use maud::{Markup, html};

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

pub fn tile(name: &str, value: &str, note: Markup) -> Markup {
    html! { div.tile { dt { (name) } dd { b { (value) } span.soft { (note) } } } }
}

pub fn fact(name: &str, value: impl maud::Render) -> Markup {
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
    page: &Page,
    name: &str,
    label: &str,
    choices: impl IntoIterator<Item = (&'a str, String)>,
) -> Markup {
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

/// The form above a list. `more` are its fields after the search box.
pub fn filters(page: &Page, hint: &str, more: Markup) -> Markup {
    html! {
        form.filters role="search" action=(page.path) {
            label.wide {
                "Search" input #search type="search" name="q" value=(page.param("q")) placeholder=(hint);
            }
            (more)
            button { "Show" }
        }
    }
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

    pub fn finds(&self, texts: impl FnOnce() -> String) -> bool {
        self.is_empty() || {
            let texts = texts().to_lowercase();
            self.0.iter().all(|word| texts.contains(word))
        }
    }
}

/// The part of `all` that the query asks for, and the links to the rest.
pub fn paged<'a, T>(page: &Page, all: &'a [T], size: usize) -> (&'a [T], Markup) {
    let last = all.len().div_ceil(size).max(1);
    let at = page.param("page").parse().unwrap_or(1).clamp(1, last);
    let (from, to) = ((at - 1) * size, all.len().min(at * size));
    let step = |text: &str, target: usize| {
        html! {
            @if target == at { span.button aria-disabled="true" { (text) } }
            @else { a.button href=(page.link(&[("page", &target.to_string())])) data-key=(text) { (text) } }
        }
    };
    let links = html! {
        @if last > 1 {
            nav.pager aria-label="Pages" {
                span.soft {
                    (words::number(from + 1)) " to " (words::number(to)) " of " (words::number(all.len()))
                }
                (step("First", 1)) (step("Previous", at.max(2) - 1)) (step("Next", last.min(at + 1)))
                (step("Last", last))
            }
        }
    };
    (&all[from..to], links)
}
