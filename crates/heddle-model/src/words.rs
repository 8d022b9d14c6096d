//! Counts, lists and times as messages give them.

use std::fmt::Display;
use std::time::Duration;

use crate::Resources;

/// `1 node` or `3 nodes`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    let ending = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// `a`, `a and b`, or the first few and how many more.
pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 4;
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    if let more @ 1.. = items.count() {
        shown.push(format!("{more} more"));
    }
    all_of(shown)
}

/// `a, b and c`.
pub fn all_of(items: impl IntoIterator<Item = impl Display>) -> String {
    let items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// A time in its two largest units.
pub fn duration(time: Duration) -> String {
    let (large, small, units) = match time.as_secs() {
        seconds @ ..60 => (seconds, 0, ["s", ""]),
        seconds @ ..3600 => (seconds / 60, seconds % 60, ["min", "s"]),
        seconds @ ..86_400 => (seconds / 3600, seconds / 60 % 60, ["h", "min"]),
        seconds => (seconds / 86_400, seconds / 3600 % 24, ["d", "h"]),
    };
    match small {
        0 => format!("{large} {}", units[0]),
        _ => format!("{large} {} {small} {}", units[0], units[1]),
    }
}

/// At most about `most` bytes of `text`. A container's diagnostics begin with what ended it, and end
/// with the end of its stderr, so it is the middle that is left out.
pub fn both_ends(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let (head, tail) =
        (text.floor_char_boundary(most / 3), text.ceil_char_boundary(text.len() - most * 2 / 3));
    format!("{}\n[…]\n{}", &text[..head], &text[tail..])
}

/// A placement rule as it stands in a sentence. Some are known by their text, and some by their number.
pub fn rule(name: &str) -> String {
    if name.starts_with("rule ") { name.to_owned() } else { format!("the rule {name}") }
}

/// Others' text, on one line and unable to command a terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// What follows an application's `amount`, to say how much of that is its AM's.
pub fn master_part(amount: &Resources, master: &Resources) -> String {
    match master.memory {
        0 => String::new(),
        _ if amount == master => " (only its AM)".to_owned(),
        memory => format!(" (its AM has {memory} MiB of that)"),
    }
}
