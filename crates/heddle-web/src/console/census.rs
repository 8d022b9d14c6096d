//! Choosing among the applications. A count and the list that it links to come from the same choice.

use std::collections::BTreeMap;

use heddle_manager::AppBrief;
use heddle_manager::input::GetCensus;
use heddle_model::{FinalStatus, Label, PartitionLoad, QueuePath};
use maud::{Markup, html};

use super::page::Page;
use super::{link, words};
use crate::answer::Failure;

pub const LIVE: &str = "live";
pub const STARTED: &str = "started";
pub const UNSTARTED: &str = "unstarted";
pub const WAITING: &str = "waiting";
/// What stands in an address for the default partition, since an empty value stands for all.
pub const DEFAULT_PARTITION: &str = "<default>";

pub struct Census(Vec<AppBrief>);

/// An empty field admits all.
#[derive(Clone, Copy, Default)]
pub struct Choice<'a> {
    pub state: &'a str,
    pub queue: &'a str,
    pub user: &'a str,
    pub partition: Option<&'a str>,
}

/// A queue may be named by its path, or by any levels of that.
fn is_in_queue(path: &str, name: &str) -> bool {
    let is_whole_levels = |(at, _): (usize, &str)| {
        let (before, after) = (&path[..at], &path[at + name.len()..]);
        (before.is_empty() || before.ends_with('.') && !name.starts_with("root."))
            && (after.is_empty() || after.starts_with('.'))
    };
    name.is_empty() || path.match_indices(name).any(is_whole_levels)
}

impl<'a> Choice<'a> {
    pub fn of(page: &'a Page) -> Choice<'a> {
        let partition = page
            .context
            .query
            .get("partition")
            .map(|own| if own == DEFAULT_PARTITION { "" } else { own });
        Choice {
            state: page.param("state"),
            queue: page.param("queue"),
            user: page.param("user"),
            partition,
        }
    }

    pub fn in_state(state: &'a str) -> Choice<'a> {
        Choice { state, ..Choice::default() }
    }

    pub fn load(&self, app: &AppBrief) -> PartitionLoad {
        app.load(self.partition.map(Label::from).as_ref())
    }

    pub fn admits(&self, app: &AppBrief) -> bool {
        let is_live = app.end().is_none();
        let is_in_state = || match self.state {
            "" => true,
            LIVE => is_live,
            STARTED => is_live && app.has_started,
            UNSTARTED => !app.has_started,
            WAITING => self.load(app).pending_containers > 0,
            wanted => {
                let status = app
                    .end()
                    .map(|end| end.final_status)
                    .filter(|own| *own != FinalStatus::Undefined);
                let mut names =
                    [app.state.as_str()].into_iter().chain(status.map(FinalStatus::as_str));
                names.any(|own| own.eq_ignore_ascii_case(wanted))
            }
        };
        (self.user.is_empty() || app.user().as_str() == self.user)
            && is_in_queue(app.queue().as_str(), self.queue)
            && self
                .partition
                .is_none_or(|wanted| app.loads.iter().any(|(label, _)| label.as_str() == wanted))
            && is_in_state()
    }

    /// The address of the list at `path` with this choice, and `more` in its query.
    pub fn link_with(&self, path: &str, more: &[(&str, &str)]) -> String {
        let partition =
            self.partition.map_or("", |own| if own.is_empty() { DEFAULT_PARTITION } else { own });
        let own = [
            ("state", self.state),
            ("queue", self.queue),
            ("user", self.user),
            ("partition", partition),
        ];
        link::with(path, &[&own, more].concat())
    }

    pub fn link(&self) -> String {
        self.link_with("/cluster/apps", &[])
    }

    /// A figure that links to the applications.
    pub fn figure(&self, count: impl ToString) -> Markup {
        html! { a data-count href=(self.link()) { (words::number(count)) } }
    }
}

impl Census {
    pub async fn of(page: &Page, with_ended: bool) -> Result<Census, Failure> {
        let caller = page.context.caller.clone();
        Ok(Census(page.context.survey(GetCensus { caller, with_ended }).await?))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn chosen<'a>(&'a self, choice: Choice<'a>) -> impl Iterator<Item = &'a AppBrief> {
        self.0.iter().filter(move |app| choice.admits(app))
    }

    /// Such as `3 applications`, which links to them.
    pub fn count(&self, choice: Choice<'_>) -> Markup {
        html! { a data-count href=(choice.link()) { (words::count(self.chosen(choice).count(), "application")) } }
    }

    pub fn figure(&self, choice: Choice<'_>) -> Markup {
        choice.figure(self.chosen(choice).count())
    }

    /// What the chosen applications have and want in each leaf and partition, and how many of them wait there.
    pub fn by_leaf<'a>(
        &'a self,
        choice: Choice<'a>,
    ) -> BTreeMap<(&'a QueuePath, &'a Label), (PartitionLoad, usize)> {
        let mut sums = BTreeMap::<_, (PartitionLoad, usize)>::new();
        for (app, leaf) in self.chosen(choice).filter_map(|app| Some((app, app.queue().path()?))) {
            for (label, load) in &app.loads {
                let (sum, waiting) = sums.entry((leaf, label)).or_default();
                *sum += load;
                *waiting += usize::from(load.pending_containers > 0);
            }
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_is_named_by_any_whole_levels_of_its_path() {
        let has = |name| is_in_queue("root.eng.ml.train", name);
        assert!(
            ["", "root", "root.eng", "eng", "ml", "eng.ml", "train", "root.eng.ml.train"]
                .into_iter()
                .all(has)
        );
        assert!(!["en", "l", "root.ml", "train.x", "g.ml"].into_iter().any(has));
    }
}
