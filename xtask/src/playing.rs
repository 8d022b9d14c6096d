//! What the tasks that play scenarios share.

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::thread;

use anyhow::{Context, Result};
use heddle_interop::Layout;

use crate::fetch;
use crate::shell::{self, cargo};

/// Builds and fetches what is to be played on, and gives the directory `name` under `target/`.
pub fn prepare(name: &str, needs_stock: bool) -> Result<PathBuf> {
    if needs_stock {
        fetch::run()?;
    }
    shell::run(&mut cargo("build --quiet -p heddle-yarn"))?;
    folder(name)
}

/// The directory `name` under `target/`.
pub fn folder(name: &str) -> Result<PathBuf> {
    let dir = Layout::of_this_build()?.root.with_file_name(name);
    fs::create_dir_all(&dir).with_context(|| format!("cannot create {dir:?}"))?;
    Ok(dir)
}

/// The results are in the order of `items`.
pub fn several_at_once<I: Send, T: Send>(
    items: Vec<I>,
    jobs: NonZeroUsize,
    play: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let threads = jobs.get().min(items.len());
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().ok()?.next();
    let (sender, results) = mpsc::channel();
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some((index, item)) = next() {
                    let _ = sender.send((index, play(item)));
                }
            });
        }
    });
    let mut results: Vec<(usize, T)> = results.try_iter().collect();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
