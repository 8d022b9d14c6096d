//! `what_if::compare`, from files to figures.

mod captures;
mod demand;
mod figures;
mod traces;

use std::fs;
use std::path::PathBuf;

use heddle_config::{Entry, to_xml};
use heddle_sim::Error;
use heddle_sim::what_if::{Options, Report, Run, Work, compare};
use tempfile::TempDir;

const FAIR: (&str, &str) = (
    "yarn.resourcemanager.scheduler.class",
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler",
);

/// Conf directories and workloads.
struct Desk {
    dir: TempDir,
    confs: Vec<PathBuf>,
}

impl Desk {
    fn new() -> Desk {
        Desk { dir: TempDir::new().unwrap(), confs: Vec::new() }
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let file = self.dir.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        file
    }

    fn site(mut self, name: &str, keys: &[(&str, &str)]) -> Desk {
        let xml = to_xml(keys.iter().map(|(key, value)| Entry::new(key, value))).unwrap();
        self.write(&format!("{name}/yarn-site.xml"), xml);
        self.confs.push(self.dir.path().join(name));
        self
    }

    /// Queues a and b with half each and no limits, unless `changes` say otherwise. Keys that do
    /// not start with `yarn.` are the Capacity Scheduler's.
    fn conf(self, name: &str, changes: &[(&str, &str)]) -> Desk {
        let usual = [
            ("root.queues", "a,b"),
            ("root.a.capacity", "50"),
            ("root.b.capacity", "50"),
            ("user-limit-factor", "10"),
            ("maximum-am-resource-percent", "1"),
            ("per-node-heartbeat.maximum-offswitch-assignments", "100"),
        ];
        let mut keys = std::collections::BTreeMap::new();
        for (key, value) in usual.iter().chain(changes) {
            let prefix = if key.starts_with("yarn.") { "" } else { "yarn.scheduler.capacity." };
            keys.insert(format!("{prefix}{key}"), *value);
        }
        self.site(name, &Vec::from_iter(keys.iter().map(|(key, value)| (key.as_str(), *value))))
    }

    fn play(&self, name: &str, text: impl AsRef<[u8]>, options: Options) -> Result<Report, Error> {
        let options = Options { lists_apps: true, ..options };
        compare(&Work::File(self.write(name, text)), &self.confs, &options, &|_, _| {})
    }

    fn report(&self, name: &str, text: impl AsRef<[u8]>) -> Report {
        self.play(name, text, Options::default()).unwrap()
    }

    fn error(&self, name: &str, text: impl AsRef<[u8]>) -> String {
        self.play(name, text, Options::default()).unwrap_err().to_string()
    }

    /// With a BOM, CRLF, blank lines or as UTF-16, the figures are those of the clean file.
    fn reads_as_saved(&self, name: &str, text: &str) {
        let clean = self.report(name, text);
        assert!(clean.runs[0].cluster.finished > 0);
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let spaced = format!("\n\n{}\n\n", text.replace('\n', "\n\n"));
        for saved in [windows.into_bytes(), wide, spaced.into_bytes()] {
            assert_eq!(self.report(name, saved).runs, clean.runs);
        }
    }
}

fn times_to_finish(run: &Run) -> Vec<Option<f64>> {
    run.apps.iter().map(|app| app.time_to_finish_s).collect()
}

#[track_caller]
fn assert_has(lines: &[String], words: &str) {
    assert!(lines.iter().any(|line| line.contains(words)), "{words:?} is not in {lines:#?}");
}
