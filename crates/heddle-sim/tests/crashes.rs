//! A crash at any moment leaves a scenario with the same end.

use std::fs;

use heddle_sim::{Scenario, Status};

const SCENARIO: &str = r#"
title = "Two jobs, one of them moved"

[properties]
"yarn.scheduler.capacity.root.queues" = "a,b"
"yarn.scheduler.capacity.root.a.capacity" = "50"
"yarn.scheduler.capacity.root.b.capacity" = "50"

[[nodes]]
count = 2
memory = 4096
vcores = 8

[[apps]]
name = "short"
user = "ana"
queue = "a"
am = { memory = 1024, vcores = 1 }
tasks = [{ count = 6, memory = 1024, vcores = 1, duration = "4s" }]

[[apps]]
name = "long"
at = "3s"
user = "bo"
queue = "a"
tasks = [{ count = 3, memory = 1024, vcores = 1 }]

[[events]]
at = "5s"
move = { app = "long", to = "b" }

[[expect]]
at = "90s"
app = "short"
state = "FINISHED"

[[expect]]
at = "90s"
queue = "root.b"
containers = 3
"#;

#[test]
fn two_crashes_at_any_moments_change_nothing_in_the_end() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("crash.toml");
    for first in (0..20_000).step_by(250) {
        let crashes = [first, first * 3 / 2 + 100]
            .map(|at| format!("[[events]]\nat = \"{at}ms\"\ncrash = true\n"));
        fs::write(&file, [SCENARIO, &crashes[0], &crashes[1]].concat()).unwrap();
        let outcome = heddle_sim::simulate(&Scenario::load(&file).unwrap()).unwrap();
        assert_eq!(outcome.status(), Status::Passed, "{outcome}");
    }
}
