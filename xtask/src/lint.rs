//! `cargo xtask lint`: Rust, the console's script and styles, and what tests and CI are written in.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use heddle_interop::{Layout, Tools};
use walkdir::WalkDir;

use crate::fetch;
use crate::shell::{self, cargo, checkout};

const SCRIPTS: [&str; 5] =
    [".ci/run", ".ci/missing", ".ci/try-packages", "packaging/deb/prerm", "packaging/deb/reload"];

pub fn run() -> Result<()> {
    shell::run(&mut cargo("fmt --check"))?;
    shell::run(&mut cargo("clippy --workspace --all-targets --all-features -- -D warnings"))?;
    // The linters are fetched, and so are the jars that the Java compiles against.
    fetch::run()?;
    let linters = Layout::of_this_build()?.linters();
    web(&fetch::web_linters(&Layout::of_this_build()?).join("node_modules/.bin"))?;
    java()?;
    python(&linters)?;
    shell::run(Command::new(linters.join("bin/shellcheck")).args(SCRIPTS))
}

fn web(linters: &Path) -> Result<()> {
    const ASSETS: &str = "crates/heddle-web/src/console/assets";
    // The styles are grouped by subject, not by how specific they are.
    let biome = ["lint", "--error-on-warnings", "--skip=style/noDescendingSpecificity", ASSETS];
    shell::run(Command::new(linters.join("biome")).args(biome))?;
    let tsc = "--noEmit --allowJs --checkJs --strict --noUncheckedIndexedAccess --target es2023";
    let script = format!("{ASSETS}/console.js");
    shell::run(Command::new(linters.join("tsc")).args(tsc.split(' ')).arg(script))
}

fn java() -> Result<()> {
    let tools = Tools::find()?;
    let classes = tempfile::tempdir()?;
    for file in sources("java")? {
        let class_path = if is_job(&file) {
            tools.spark_home().join("jars/*").into_os_string()
        } else {
            tools.kms_class_path(None)?
        };
        let mut javac = tools.java().command("javac");
        // `path` warns only of the fetched jars, whose manifests name others that are not shipped.
        javac.env("CLASSPATH", class_path).args(["-Xlint:all,-path", "-Werror", "-proc:none"]);
        shell::run(javac.arg("-d").arg(classes.path()).arg(file))?;
    }
    Ok(())
}

fn python(linters: &Path) -> Result<()> {
    let mut files = sources("py")?;
    if files.is_empty() {
        eprintln!("skipped ruff: interop has no Python");
    } else {
        let ruff = || Command::new(linters.join("bin/ruff"));
        shell::run(ruff().args(["check", "--no-cache"]).args(&files))?;
        shell::run(ruff().args(["format", "--check", "--no-cache"]).args(&files))?;
    }
    files.retain(|file| !is_job(file) && !file.starts_with("interop/tests"));
    if files.is_empty() {
        eprintln!("skipped mypy: interop has no Python outside its jobs and tests");
        return Ok(());
    }
    let mut mypy = Command::new("python3");
    mypy.env("PYTHONPATH", linters).env("MYPY_CACHE_DIR", linters.with_file_name("mypy-cache"));
    shell::run(mypy.args(["-m", "mypy", "--strict"]).args(&files))
}

/// Whether Spark runs this file as a test's job.
fn is_job(file: &Path) -> bool {
    file.starts_with("interop/jobs")
}

/// The files of one language under `interop`, relative to the checkout.
fn sources(extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(checkout().join("interop")).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|found| found == extension) {
            files.push(path.strip_prefix(checkout())?.to_owned());
        }
    }
    Ok(files)
}
