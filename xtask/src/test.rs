//! `cargo xtask test`: all that CI checks.

use anyhow::Result;

use crate::shell::{self, cargo};
use crate::{fetch, lint};

pub fn run() -> Result<()> {
    lint::run()?;
    shell::run(&mut cargo("test --workspace"))?;
    fetch::run()?;
    shell::run(&mut cargo("build -p heddle-yarn"))?;
    // Each of these tests runs several JVMs.
    shell::run(&mut cargo("test -p heddle-interop -- --ignored --test-threads 2"))
}
