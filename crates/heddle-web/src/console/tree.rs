//! Which rows of a tree of queues a page shows, so that it stays short however large the tree.

use std::collections::BTreeMap;

use heddle_model::QueuePath;
use maud::{Markup, html};

use super::page::Page;
use super::parts::{self, Search};
use super::words;

const MOST_ROWS: usize = 100;
const DEEPEST_INDENT: usize = 6;

#[derive(Clone, Copy)]
pub struct Row {
    /// The queue's place in the list that was given.
    pub index: usize,
    /// The depth is `None` among the results of a search, which have their full paths.
    depth: Option<usize>,
    /// The queues below it, if they are not shown.
    folded: usize,
}

fn depth(path: &QueuePath) -> usize {
    path.as_str().matches('.').count()
}

pub fn is_within(path: &QueuePath, top: &str) -> bool {
    path.as_str().strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// As many levels from `top` down as fit. `paths` has each parent just before all below it.
fn levels(paths: &[&QueuePath], top: &QueuePath) -> Vec<Row> {
    let within = || paths.iter().enumerate().filter(|(_, path)| is_within(path, top.as_str()));
    let mut widths = BTreeMap::<usize, usize>::new();
    within().for_each(|(_, path)| *widths.entry(depth(path) - depth(top)).or_default() += 1);
    let totals = widths.values().scan(0, |total, width| {
        *total += width;
        Some(*total)
    });
    let shown = totals.take_while(|total| *total <= MOST_ROWS).count().max(2);
    let mut rows = Vec::<Row>::new();
    for (index, path) in within() {
        match (depth(path) - depth(top), rows.last_mut()) {
            (level, Some(above)) if level >= shown => above.folded += 1,
            (level, _) => rows.push(Row { index, depth: Some(level), folded: 0 }),
        }
    }
    rows
}

/// The rows, and the links to their other pages.
pub fn rows(page: &Page, paths: &[&QueuePath], top: &QueuePath) -> (Vec<Row>, Markup) {
    let search = Search::of(page);
    let found = (0..paths.len()).filter(|&index| search.finds(|| paths[index].to_string()));
    let all = if search.is_empty() {
        levels(paths, top)
    } else {
        found.map(|index| Row { index, depth: None, folded: 0 }).collect()
    };
    let (shown, pager) = parts::paged(page, &all, MOST_ROWS);
    (shown.to_vec(), pager)
}

/// The queue that the query starts the tree at.
pub fn top(page: &Page) -> QueuePath {
    page.context.query.get("under").map_or_else(QueuePath::root, QueuePath::from)
}

/// Links to the ancestors of `path`.
pub fn trail(path: &QueuePath, link: impl Fn(&QueuePath) -> String) -> Markup {
    let above: Vec<QueuePath> =
        std::iter::successors(path.parent(), QueuePath::parent).take(100).collect();
    html! {
        @for queue in above.iter().rev() { a href=(link(queue)) { (queue.name()) } span.soft { "." } }
        (path.name())
    }
}

/// Says where the tree starts, if that is not the root.
pub fn whereabouts(page: &Page) -> Markup {
    let top = top(page);
    html! {
        @if top.parent().is_some() {
            p { span.soft { "Below " } (trail(&top, |above| page.link(&[("under", above.as_str())]))) }
        }
    }
}

impl Row {
    /// `unfold` leads to the queues below it.
    pub fn cell(&self, path: &QueuePath, to: &str, unfold: &str, badges: Markup) -> Markup {
        html! {
            th.tree scope="row" data-depth=[self.depth.map(|depth| depth.min(DEEPEST_INDENT))] {
                a href=(to) { (if self.depth.is_some() { path.name() } else { path.as_str() }) }
                " " (badges)
                @if self.folded > 0 {
                    " " a.badge href=(unfold) { "+" (words::number(self.folded)) " below" }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_that_do_not_fit_are_folded() {
        let mut paths = vec![QueuePath::root()];
        for team in ["a", "ab"].map(|name| QueuePath::root().child(name)) {
            paths.push(team.clone());
            paths.extend((0..60).map(|number| team.child(&number.to_string())));
        }
        let paths: Vec<&QueuePath> = paths.iter().collect();
        let folded = |top: &str| {
            levels(&paths, &top.into()).iter().map(|row| row.folded).collect::<Vec<_>>()
        };
        assert_eq!(folded("root"), [0, 60, 60]);
        assert_eq!(folded("root.a"), [0; 61]);
    }
}
