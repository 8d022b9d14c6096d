mod auth_to_local;
mod edit;
mod failover;
mod fair;
mod files;
mod findings;
mod lint;
mod placement;
mod preprocessor;
mod queues;
mod samples;
mod schedules;
mod security;
mod settings;

use heddle_config::{Config, Environment, Loaded, Properties};
use heddle_model::settings::{CAPACITY_PREFIX, QueueSettings};
use tempfile::TempDir;

fn env() -> Environment {
    Environment::of_user("yarn")
}

/// Two queues, `a` at 60 and `b` at 40, then `lines` of `key=value`. A key that does not start
/// with `yarn.`, `hadoop.`, `heddle.`, `net.` or `security.` is the Capacity Scheduler's.
fn load_lines(lines: &[&str]) -> Loaded<Config> {
    let mut properties = Properties::new();
    for line in ["root.queues=a,b", "root.a.capacity=60", "root.b.capacity=40"].iter().chain(lines)
    {
        let (key, value) = line.split_once('=').unwrap();
        let is_whole = ["yarn.", "hadoop.", "heddle.", "net.", "security."]
            .iter()
            .any(|start| key.starts_with(start));
        let prefix = if is_whole { "" } else { CAPACITY_PREFIX };
        properties.set(&format!("{prefix}{key}"), value, None);
    }
    Config::from_properties(&properties, &env())
}

/// Loads lines that must give neither errors nor warnings.
fn config(lines: &[&str]) -> Config {
    let (config, warnings) = load_lines(lines).into_result().unwrap();
    assert_eq!(warnings, []);
    config
}

/// For lines that are there to be read, and not to make a sensible whole.
fn despite_warnings(lines: &[&str]) -> Config {
    load_lines(lines).into_result().unwrap().0
}

fn queue<'a>(config: &'a Config, path: &str) -> &'a QueueSettings {
    let mut queues = config.manager.scheduler.root.flatten().into_iter();
    queues.find(|queue| queue.path.as_str() == path).unwrap()
}

fn dir_with(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        std::fs::write(dir.path().join(name), text).unwrap();
    }
    dir
}

const DOMINANT: &str =
    "resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
