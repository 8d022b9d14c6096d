//! Keeps the writing of a long reply from holding the core that the manager's thread needs.

use std::time::{Duration, Instant};

/// The clock is read once for so many rows.
const ROWS_AT_ONCE: usize = 32;
const SHORTEST_RUN: Duration = Duration::from_micros(500);

/// Passes the rows on, and now and then lets in any thread that waits for this core.
pub fn giving_way<T>(rows: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    let mut run_ends = Instant::now() + SHORTEST_RUN;
    rows.into_iter().zip(1..).map(move |(row, count)| {
        if count % ROWS_AT_ONCE == 0 && Instant::now() >= run_ends {
            let left = Instant::now();
            std::thread::yield_now();
            // On a busy machine any program may take the core. Running for as long as it was away
            // keeps the reply from taking more than twice its own time.
            run_ends = Instant::now() + left.elapsed().max(SHORTEST_RUN);
        }
        row
    })
}
