//! Runs the target that `HEDDLE_FUZZ` names under libFuzzer. `cargo xtask fuzz` builds and starts it.

#![no_main]

use std::sync::LazyLock;

use heddle_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("HEDDLE_FUZZ").unwrap_or_default();
    let target =
        TARGETS.iter().find(|target| target.name == name).expect("HEDDLE_FUZZ names a target");
    // The engine reads its corpus, which is the working directory, after this.
    for (number, seed) in (target.seeds)().iter().enumerate() {
        std::fs::write(format!("seed-{number}"), seed).expect("the corpus can be written");
    }
    target
});

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&TARGET), |input: &[u8]| {
    (TARGET.run)(input);
});
