//! Whole conf directories: ours with one mistake each, and other people's.

use std::path::Path;

use heddle_config::{Cause, Colour, Diagnostic, load, render};

use crate::env;

#[test]
fn each_mistake_gets_its_severity_and_mentions() {
    let folders = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mistakes").read_dir().unwrap();
    let dirs: Vec<_> = folders.map(|entry| entry.unwrap().path()).filter(|p| p.is_dir()).collect();
    assert!(!dirs.is_empty());
    for dir in dirs {
        let expect: toml::Table =
            std::fs::read_to_string(dir.join("expect.toml")).unwrap().parse().unwrap();
        let found = load(&dir, &env()).diagnostics;
        let text = render(&found, Colour::Plain);
        let severity = match &found[..] {
            [] => "clean",
            [only] if only.is_error() => "error",
            [_] => "warning",
            _ => panic!("one mistake gave several diagnostics:\n{text}"),
        };
        assert_eq!(Some(severity), expect["severity"].as_str(), "{dir:?}\n{text}");
        for mention in expect["mentions"].as_array().unwrap() {
            assert!(found[0].message.contains(mention.as_str().unwrap()), "{mention:?}\n{text}");
        }
    }
}

/// The number of leaves, or the reason why Hadoop does not start.
const PUBLIC: [(&str, Result<usize, &str>); 16] = [
    ("absolute-gpu", Ok(2)),
    ("ambari-acl-tree", Err("root.Applications.ordering-policy is fifo")),
    ("azkaban-zeppelin", Err("root.ordering-policy is fair")),
    ("chinese-comments", Ok(4)),
    ("cloudera-pools", Ok(6)),
    ("crlf-old-keys", Ok(3)),
    ("deep-fair", Ok(19)),
    ("fs2cs-output", Ok(6)),
    ("hdp22-export", Err("root for label default")),
    ("job-launcher", Ok(2)),
    ("mapping-override", Ok(4)),
    ("per-user-fair", Ok(7)),
    ("presto-labels", Ok(1)),
    ("skein-cluster", Ok(4)),
    ("three-levels", Ok(9)),
    ("wikimedia-fair", Ok(6)),
];

#[test]
#[ignore = "needs the folder that HEDDLE_SAMPLES names"]
fn with_samples_public_configurations_load_or_are_refused_as_by_hadoop() {
    let samples = std::env::var_os("HEDDLE_SAMPLES").expect("HEDDLE_SAMPLES is not set");
    for (name, expected) in PUBLIC {
        let loaded = load(&Path::new(&samples).join("configs/public").join(name), &env());
        let is_mistake = |found: &&Diagnostic| found.is_error() && found.cause == Cause::Mistake;
        let errors: Vec<_> = loaded.diagnostics.iter().filter(is_mistake).collect();
        match (expected, &errors[..]) {
            (Ok(leaves), []) => {
                let queues = loaded.best_effort().unwrap().manager.scheduler.root.flatten();
                assert_eq!(queues.iter().filter(|queue| queue.is_leaf()).count(), leaves, "{name}");
            }
            (Err(reason), [error]) => assert!(error.message.contains(reason), "{name}: {error:?}"),
            _ => panic!("{name}: {errors:?}"),
        }
    }
}
