//! `cargo xtask fetch`: the pinned tools that tests need, under `target/interop`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use heddle_interop::{
    Java, Layout, ManagerPorts, StockManager, StockOptions, Tools, output_of,
    write_single_queue_conf,
};

use crate::shell::{self, checkout};

/// The file in each finished directory that says what it was made from.
const RECIPE: &str = ".recipe";
const WEB_LINTERS: [&str; 2] = ["@biomejs/biome@2.6.11", "typescript@7.1.2"];

pub fn web_linters(layout: &Layout) -> PathBuf {
    layout.root.join("web-linters")
}

pub fn run() -> Result<()> {
    let java = Java::find()?;
    let pip = pip_version()?;
    let layout = Layout::of_this_build()?;
    fs::create_dir_all(&layout.root)?;
    let lock = File::create(layout.root.join(".lock"))?;
    lock.lock().context("cannot wait for another fetch")?;

    let pom = "interop/pom.xml";
    provide(&layout.hadoop(), &read(pom)?, |dir| maven_copy(pom, dir))?;
    let kms = "interop/pom-kms.xml";
    // Only the pinned version is tested with Kerberos.
    if heddle_interop::other_hadoop().is_none() {
        provide(&layout.kms(), &read(kms)?, |dir| maven_copy(kms, dir))?;
    }
    let tez = "interop/pom-tez.xml";
    provide(&layout.tez(), &read(tez)?, |dir| maven_copy(tez, dir))?;
    let spark = "interop/requirements-spark.txt";
    // Spark bundles its only dependency, py4j, and puts it on the path of every job.
    provide(&layout.spark(), &read(spark)?, |dir| pip_install(spark, &["--no-deps"], dir))?;
    let flink = "interop/requirements-flink.txt";
    provide(&layout.flink(), &read(flink)?, |dir| pip_install(flink, &["--no-deps"], dir))?;
    let clients = "interop/requirements-clients.txt";
    provide(&layout.clients(), &read(clients)?, |dir| pip_install(clients, &[], dir))?;
    let linters = "interop/requirements-lint.txt";
    // mypy is compiled for one version of Python, which pip's own version line names.
    provide(&layout.linters(), &(read(linters)? + &pip), |dir| pip_install(linters, &[], dir))?;
    provide(&web_linters(&layout), &WEB_LINTERS.join(" "), npm_install)?;

    // A JVM ignores an archive made by another build, or from jars of another place or time.
    let fetched = fs::metadata(layout.hadoop().join(RECIPE))?.modified()?;
    provide(&layout.classes(), &format!("{java:?} {:?} {fetched:?}", layout.root), archive_classes)
}

/// The folder of Zig, which links the packages' binary, and of the cargo plugin that calls it.
pub fn zig() -> Result<PathBuf> {
    let (dir, requirements) =
        (Layout::of_this_build()?.root.join("zig"), "packaging/requirements.txt");
    pip_version()?;
    fs::create_dir_all(dir.with_file_name(""))?;
    provide(&dir, &read(requirements)?, |dir| pip_install(requirements, &[], dir))?;
    Ok(dir)
}

fn pip_version() -> Result<String> {
    output_of(Command::new("python3").args(["-m", "pip", "--version"])).context(
        "Python 3.10 or later is needed, with pip (on Debian: apt-get install python3-pip)",
    )
}

fn read(file: &str) -> Result<String> {
    fs::read_to_string(checkout().join(file)).with_context(|| format!("cannot read {file}"))
}

/// Makes `dir` with `fill`, unless it was already made from `recipe`. The work happens under
/// another name, so an interrupted run leaves nothing that looks finished.
fn provide(dir: &Path, recipe: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if fs::read_to_string(dir.join(RECIPE)).is_ok_and(|made_from| made_from == recipe) {
        return Ok(());
    }
    eprintln!("making {}", dir.display());
    let partial = dir.with_extension("partial");
    if partial.exists() {
        fs::remove_dir_all(&partial)?;
    }
    if dir.exists() {
        fs::rename(dir, &partial)?;
        fs::remove_dir_all(&partial)?;
    }
    fs::create_dir(&partial)?;
    fill(&partial)?;
    fs::write(partial.join(RECIPE), recipe)?;
    Ok(fs::rename(&partial, dir)?)
}

fn maven_copy(pom: &str, dir: &Path) -> Result<()> {
    output_of(Command::new("mvn").arg("--version"))
        .context("Maven is needed (on Debian: apt-get install maven)")?;
    shell::run(
        Command::new("mvn")
            .args(["--batch-mode", "--quiet", "--strict-checksums", "--file", pom])
            .args(
                heddle_interop::other_hadoop().map(|version| format!("-Dhadoop.version={version}")),
            )
            .arg("dependency:copy-dependencies")
            .arg(format!("-DoutputDirectory={}", dir.display())),
    )
}

fn pip_install(requirements: &str, options: &[&str], dir: &Path) -> Result<()> {
    shell::run(
        Command::new("python3")
            .env("PIP_ROOT_USER_ACTION", "ignore")
            .args(["-m", "pip", "install", "--quiet", "--no-compile", "-r", requirements])
            .args(options)
            .arg("--target")
            .arg(dir),
    )
}

fn npm_install(dir: &Path) -> Result<()> {
    let mut npm = Command::new("npm");
    npm.args(["install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix"]);
    shell::run(npm.arg(dir).args(WEB_LINTERS))
        .context("npm is needed (on Debian: apt-get install npm)")
}

/// Starts a ResourceManager once to learn which classes it loads, and has the JVM archive them.
fn archive_classes(dir: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (conf, list) = (scratch.path().join("conf"), scratch.path().join("classes.txt"));
    let ports = ManagerPorts::reserve()?;
    write_single_queue_conf(&conf, &ports, &[])?;
    let mut options = StockOptions::new(&ports, scratch.path());
    options.jvm_options.push(format!("-XX:DumpLoadedClassList={}", list.display()));
    StockManager::start(&conf, &options)?.process().stop()?;

    let tools = Tools::find()?;
    let mut dump = tools.java().command("java");
    dump.env("CLASSPATH", tools.hadoop_class_path(None)?)
        .arg("-Xshare:dump")
        .arg(format!("-XX:SharedClassListFile={}", list.display()))
        .arg(format!("-XX:SharedArchiveFile={}", dir.join(Layout::CLASS_ARCHIVE).display()));
    output_of(&mut dump).map(drop)
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn a_directory_is_made_whole_and_once_for_each_recipe() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("tool");
        let add = |name: &'static str| move |dir: &Path| Ok(fs::write(dir.join(name), "")?);
        let present = || ["half", "a", "b"].map(|name| dir.join(name).exists());

        let interrupted = provide(&dir, "1", |dir| {
            add("half")(dir)?;
            bail!("the connection broke")
        });
        assert!(interrupted.is_err() && !dir.exists());
        provide(&dir, "1", add("a")).unwrap();
        provide(&dir, "1", add("b")).unwrap();
        assert_eq!(present(), [false, true, false]);
        provide(&dir, "2", add("b")).unwrap();
        assert_eq!(present(), [false, false, true]);
    }
}
