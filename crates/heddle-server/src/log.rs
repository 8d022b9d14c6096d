//! The server's output, which never makes it wait.
//!
//! Lines wait in memory for a thread of their own. If nobody reads them, ordinary lines are dropped
//! first and audit lines much later. Both are counted, and the log says so where they are missing.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// The bytes that may wait before each kind of line is dropped.
const MOST_ORDINARY: usize = 1 << 20;
const MOST_AUDIT: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ordinary,
    Audit,
    /// What the server says on standard output.
    Announcement,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dropped {
    pub lines: u64,
    /// The part of `lines` that were audit lines.
    pub audit_lines: u64,
}

impl Dropped {
    fn count(&mut self, kind: Kind) {
        self.lines += 1;
        if kind == Kind::Audit {
            self.audit_lines += 1;
        }
    }
}

struct Backlog {
    /// The first stays here while it is being written.
    lines: VecDeque<(Kind, Vec<u8>)>,
    bytes: usize,
    dropped: Dropped,
    /// The part of `dropped` that the log has told of.
    reported: Dropped,
}

static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog::new());
static CHANGED: Condvar = Condvar::new();

impl Backlog {
    const fn new() -> Backlog {
        const NONE: Dropped = Dropped { lines: 0, audit_lines: 0 };
        Backlog { lines: VecDeque::new(), bytes: 0, dropped: NONE, reported: NONE }
    }

    fn push(&mut self, kind: Kind, line: &[u8]) {
        let most = if kind == Kind::Ordinary { MOST_ORDINARY } else { MOST_AUDIT };
        if self.bytes >= most {
            self.dropped.count(kind);
            return;
        }
        self.bytes += line.len();
        self.lines.push_back((kind, line.to_vec()));
    }

    fn take_unreported(&mut self) -> Option<Dropped> {
        let Dropped { lines, audit_lines } = std::mem::replace(&mut self.reported, self.dropped);
        let new = Dropped {
            lines: self.dropped.lines - lines,
            audit_lines: self.dropped.audit_lines - audit_lines,
        };
        (new.lines > 0).then_some(new)
    }
}

/// Takes each `write` as one line.
impl Write for Kind {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        write(*self, line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn write(kind: Kind, line: &[u8]) {
    BACKLOG.lock().push(kind, line);
    CHANGED.notify_all();
}

/// Returns how many lines have been dropped since the process started.
pub fn dropped() -> Dropped {
    BACKLOG.lock().dropped
}

fn report(Dropped { lines, audit_lines }: Dropped) {
    tracing::warn!(lines, audit_lines, "lines of this log were dropped, as nobody was reading it");
}

/// Waits for a line, and leaves it in the backlog.
fn next_line() -> (Kind, Vec<u8>) {
    let mut backlog = BACKLOG.lock();
    CHANGED.wait_while(&mut backlog, |backlog| backlog.lines.is_empty());
    backlog.lines[0].clone()
}

/// Starts the thread that writes the lines.
pub fn start() -> io::Result<()> {
    let write_all = || loop {
        let (kind, line) = next_line();
        let written = match kind {
            Kind::Announcement => io::stdout().write_all(&line),
            Kind::Ordinary | Kind::Audit => io::stderr().write_all(&line),
        };
        let mut backlog = BACKLOG.lock();
        backlog.lines.pop_front();
        backlog.bytes = backlog.bytes.saturating_sub(line.len());
        if written.is_err() {
            backlog.dropped.count(kind);
        }
        let has_caught_up = written.is_ok() && backlog.bytes < MOST_ORDINARY / 2;
        let unreported = has_caught_up.then(|| backlog.take_unreported()).flatten();
        drop(backlog);
        CHANGED.notify_all();
        unreported.into_iter().for_each(report);
    };
    std::thread::Builder::new().name("log".to_owned()).spawn(write_all).map(drop)
}

/// Waits up to `limit` for the lines to be written. Gives those that were not, and a last one with
/// the count of any that were dropped.
pub fn finish(limit: Duration) -> Vec<u8> {
    let mut backlog = BACKLOG.lock();
    CHANGED.wait_while_for(&mut backlog, |backlog| !backlog.lines.is_empty(), limit);
    let mut rest: Vec<u8> = backlog.lines.iter().flat_map(|(_, line)| line).copied().collect();
    if let Some(Dropped { lines, audit_lines }) = backlog.take_unreported() {
        rest.extend(
            format!("{lines} lines were dropped, of which {audit_lines} were audit lines\n")
                .bytes(),
        );
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn audit_lines_are_dropped_last_and_all_are_counted_once() {
        let (mut backlog, line) = (Backlog::new(), vec![b'x'; MOST_ORDINARY]);
        (0..3).for_each(|_| backlog.push(Kind::Ordinary, &line));
        assert_eq!(backlog.take_unreported(), Some(Dropped { lines: 2, audit_lines: 0 }));
        (0..20).for_each(|_| backlog.push(Kind::Audit, &line));
        assert_eq!(backlog.take_unreported(), Some(Dropped { lines: 5, audit_lines: 5 }));
        assert_eq!((backlog.take_unreported(), backlog.bytes), (None, MOST_AUDIT));
    }
}
