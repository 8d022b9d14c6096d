//! All that `heddle serve` prints. It goes through a queue, so that a reader who stops reading cannot
//! stop the server.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use heddle_config::Diagnostic;
use heddle_server::log::{self, Kind};
use tracing::{Level, Metadata};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

use crate::output;

/// How long a server that is stopping waits for the reader of its log.
const LAST_LINES: Duration = Duration::from_secs(2);

struct Queue;

impl MakeWriter<'_> for Queue {
    type Writer = Kind;

    fn make_writer(&self) -> Kind {
        Kind::Ordinary
    }

    fn make_writer_for(&self, line: &Metadata<'_>) -> Kind {
        if line.fields().field("operation").is_some() { Kind::Audit } else { Kind::Ordinary }
    }
}

pub struct Log {
    is_json: bool,
}

impl Log {
    pub fn start(is_json: bool, level: Level) -> Result<Log> {
        log::start()?;
        let format = tracing_subscriber::fmt()
            .with_writer(Queue)
            .with_target(false)
            .log_internal_errors(false);
        // These clients would note each connection that they open and close.
        let quiet = [("zookeeper_client", Level::WARN), ("hdfs_native", Level::WARN)];
        let levels = Targets::new().with_default(level).with_targets(quiet);
        if is_json {
            format.json().flatten_event(true).finish().with(levels).init();
        } else {
            format.finish().with(levels).init();
        }
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        Ok(Log { is_json })
    }

    /// Lines that nobody has read by now go to a file in the data directory.
    pub fn finish(self, outcome: Result<()>, data: &Path) -> ExitCode {
        match &outcome {
            Err(error) if self.is_json => tracing::error!("{error:#}"),
            Err(error) => {
                log::write(Kind::Ordinary, output::note_line(format_args!("{error:#}")).as_bytes())
            }
            Ok(()) => {}
        }
        let unwritten = log::finish(LAST_LINES);
        if !unwritten.is_empty() {
            let file = File::options()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(data.join("unwritten.log"));
            // There is nowhere left to report a failure.
            let _ = file.and_then(|mut file| file.write_all(&unwritten));
        }
        if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

pub fn announce(text: &str) {
    log::write(Kind::Announcement, text.as_bytes());
}

pub fn diagnostics(diagnostics: &[Diagnostic]) {
    if !diagnostics.is_empty() {
        let text = heddle_config::render(diagnostics, output::colour_for(&io::stderr())) + "\n";
        log::write(Kind::Ordinary, text.as_bytes());
    }
}
