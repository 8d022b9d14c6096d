//! Keeps the writing of a long reply from holding the core that the manager's thread needs.

/// So many rows are about a fifth of a millisecond's work.
const ROWS_AT_ONCE: usize = 32;

/// Passes the rows on, and now and then lets in any thread that waits for this core.
pub fn giving_way<T>(rows: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    rows.into_iter().zip(1..).map(|(row, count)| {
        if count % ROWS_AT_ONCE == 0 {
            std::thread::yield_now();
        }
        row
    })
}
