//! Every scenario of the conformance suite, in virtual time.

use std::path::Path;

use heddle_sim::{Scenario, Status, simulate_with};

/// With the manager's sums audited after every turn, and each decision checked by the oracle.
fn all_pass_in(folder: &str) {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scenarios").join(folder);
    let files: Vec<_> = dir.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        let outcome = simulate_with(&Scenario::load(&file).unwrap(), |manager| {
            manager.check_decisions();
            manager.check_invariants();
        });
        let outcome = outcome.unwrap();
        assert_eq!(outcome.status(), Status::Passed, "{outcome}");
    }
}

#[test]
fn capacity() {
    all_pass_in("capacity");
}

#[test]
fn fair() {
    all_pass_in("fair");
}

#[test]
fn preemption() {
    all_pass_in("preemption");
}
