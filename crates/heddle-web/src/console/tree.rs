//! Which rows of a tree of queues a page shows, so that it stays short however large the tree.

use heddle_model::QueuePath;
use maud::{Markup, html};

use super::page::Page;
use super::parts::{self, Search};

const MOST_ROWS: usize = 100;
const DEEPEST_INDENT: usize = 6;

pub struct Row {
    pub path: QueuePath,
    /// The depth is `None` in a list that is no tree, whose rows have their full paths.
    depth: Option<usize>,
    /// The queues below it, if they are not shown.
    folded: usize,
}

/// As many levels as fit, each row as its place in `paths`, its depth, and how many it has folded.
/// `paths` has each parent just before all below it.
fn levels(paths: &[&QueuePath]) -> Vec<(usize, Option<usize>, usize)> {
    let dots = |path: &&QueuePath| path.as_str().bytes().filter(|byte| *byte == b'.').count();
    let top = paths.first().map_or(0, dots);
    let (depths, mut widths) =
        (Vec::from_iter(paths.iter().map(|path| dots(path) - top)), Vec::new());
    for &depth in &depths {
        widths.resize(widths.len().max(depth + 1), 0);
        widths[depth] += 1;
    }
    let shown = (0..widths.len())
        .take_while(|&last| widths[..=last].iter().sum::<usize>() <= MOST_ROWS)
        .count()
        .max(2);
    let mut rows = Vec::<(usize, Option<usize>, usize)>::new();
    for (place, depth) in depths.into_iter().enumerate() {
        match rows.last_mut() {
            Some((.., folded)) if depth >= shown => *folded += 1,
            _ => rows.push((place, Some(depth), 0)),
        }
    }
    rows
}

/// The rows of a tree, and the links to their other pages. `paths` has the top first.
pub fn rows(page: &Page, paths: &[&QueuePath]) -> (Vec<Row>, Markup) {
    if Search::of(page).is_empty() {
        on_page(page, paths, &levels(paths))
    } else {
        flat_rows(page, paths)
    }
}

/// The same of a list that is no tree.
pub fn flat_rows(page: &Page, paths: &[&QueuePath]) -> (Vec<Row>, Markup) {
    let search = Search::of(page);
    let found = (0..paths.len()).filter(|&place| search.finds_in(paths[place].as_str()));
    on_page(page, paths, &Vec::from_iter(found.map(|place| (place, None, 0))))
}

fn on_page(
    page: &Page,
    paths: &[&QueuePath],
    all: &[(usize, Option<usize>, usize)],
) -> (Vec<Row>, Markup) {
    let (shown, pager) = parts::paged(page, all, MOST_ROWS);
    (
        shown
            .iter()
            .map(|&(place, depth, folded)| Row { path: paths[place].clone(), depth, folded })
            .collect(),
        pager,
    )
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
    pub fn cell(&self, to: &str, unfold: &str, badges: Markup) -> Markup {
        let path = &self.path;
        html! {
            th.tree scope="row" data-depth=[self.depth.map(|depth| depth.min(DEEPEST_INDENT))] {
                a href=(to) { (if self.depth.is_some() { path.name() } else { path.as_str() }) }
                " " (badges)
                @if self.folded > 0 {
                    " " a.badge href=(unfold) title={ (self.folded) " queues" } { "More below" }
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
        let folded = |paths| Vec::from_iter(levels(paths).iter().map(|row| row.2));
        assert_eq!(folded(&paths), [0, 60, 60]);
        assert_eq!(folded(&paths[1..62]), [0; 61]);
    }
}
