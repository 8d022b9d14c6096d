//! Playing changed configurations on parts of one workload, several at once.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use heddle_config::edit::{Draft, Edit};
use heddle_config::{Diagnostic, Properties};
use heddle_model::Place;

use crate::Error;
use crate::what_if::setup::Setup;
use crate::what_if::workload::Workload;
use crate::what_if::{Options, Run, run};

pub(super) struct Trials<'a> {
    dir: &'a Path,
    draft: Draft,
    options: &'a Options,
    progress: &'a (dyn Fn() + Sync),
    played: Cell<usize>,
}

fn unusable(error: impl ToString) -> Error {
    Diagnostic::error(error.to_string()).into()
}

fn edited(draft: &Draft, edits: &[Edit]) -> Result<Draft, Error> {
    let mut draft = draft.clone();
    draft.edit(edits).map_err(unusable)?;
    Ok(draft)
}

/// The draft's changes, as a scenario would make them.
fn as_settings(dir: &Path, draft: &Draft) -> Result<crate::scenario::Edit, Error> {
    let (copy, (old, _)) = (draft.copy().map_err(unusable)?, Properties::read(dir).into_result()?);
    let value = |all: &Properties, key: &str| all.get(key).map(|set| set.value.clone());
    let keys = old.iter().chain(copy.properties().iter()).map(|(key, _)| key);
    let changed = keys.filter(|key| value(&old, key) != value(copy.properties(), key));
    let properties = changed.map(|key| {
        (key.to_owned(), value(copy.properties(), key).unwrap_or_default(), Place::new(dir, 1))
    });
    Ok(crate::scenario::Edit {
        properties: properties.collect(),
        allocations: copy.properties().allocations().cloned(),
    })
}

impl<'a> Trials<'a> {
    /// `draft` was begun on `dir`. `progress` is called after each run.
    pub fn new(
        dir: &'a Path,
        draft: Draft,
        options: &'a Options,
        progress: &'a (dyn Fn() + Sync),
    ) -> Trials<'a> {
        Trials { dir, draft, options, progress, played: Cell::new(0) }
    }

    pub fn played(&self) -> usize {
        self.played.get()
    }

    pub fn draft_with(&self, edits: &[Edit]) -> Result<Draft, Error> {
        edited(&self.draft, edits)
    }

    /// The results are in the order of `all`.
    pub fn play(&self, all: &[(&Workload, Vec<Edit>)]) -> Vec<Result<Run, Error>> {
        let (Trials { dir, draft, options, progress, .. }, next) = (self, AtomicUsize::new(0));
        let play = |(workload, edits): &(&Workload, Vec<Edit>)| {
            let setup = Setup::changed(dir, as_settings(dir, &edited(draft, edits)?)?, workload)?;
            run::play(workload, &setup, options, &|_| {}).inspect(|_| progress())
        };
        let work = || {
            let indexes = std::iter::from_fn(|| {
                Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < all.len())
            });
            Vec::from_iter(indexes.map(|index| (index, play(&all[index]))))
        };
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let mut runs = thread::scope(|scope| {
            let threads = Vec::from_iter((0..cores.min(all.len())).map(|_| scope.spawn(work)));
            Vec::from_iter(
                threads
                    .into_iter()
                    .flat_map(|own| own.join().unwrap_or_else(|cause| panic::resume_unwind(cause))),
            )
        });
        self.played.set(self.played() + all.len());
        runs.sort_by_key(|(index, _)| *index);
        runs.into_iter().map(|(_, run)| run).collect()
    }

    pub fn play_each<const N: usize>(
        &self,
        all: [(&Workload, Vec<Edit>); N],
    ) -> Result<[Run; N], Error> {
        let runs = self.play(&all).into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(runs.try_into().expect("each has a run"))
    }
}
