use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{Java, LogLevel, output_of};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// These JVMs are short-lived and mostly idle, so a cheap start matters more than peak speed.
const JVM_OPTIONS: &[&str] = &[
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Xms64m",
    "-Djava.net.preferIPv4Stack=true",
    // Guice and JAXB, behind the web servers, define classes by reflection.
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
];

/// The version of Hadoop that `HEDDLE_HADOOP` asks for in place of the pinned one.
pub fn other_hadoop() -> Option<String> {
    env::var("HEDDLE_HADOOP").ok().filter(|version| !version.is_empty())
}

/// Where fetched and built things belong in cargo's target directory, present or not.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Such as `target/debug`.
    profile: PathBuf,
    /// `target/interop`.
    pub root: PathBuf,
}

impl Layout {
    /// Goes by the running executable, which cargo puts in the profile's directory or its `deps`.
    pub fn of_this_build() -> Result<Layout> {
        let executable = env::current_exe().context("cannot find this executable")?;
        let profile = executable.ancestors().skip(1).find(|dir| !dir.ends_with("deps"));
        let profile = profile.context("this executable is not in a target directory")?;
        Ok(Layout { profile: profile.to_owned(), root: profile.with_file_name("interop") })
    }

    /// Hadoop's jars.
    pub fn hadoop(&self) -> PathBuf {
        self.root
            .join(other_hadoop().map_or("hadoop".to_owned(), |version| format!("hadoop-{version}")))
    }

    /// The jars that the KMS needs beside Hadoop's.
    pub fn kms(&self) -> PathBuf {
        self.hadoop().with_added_extension("kms")
    }

    /// The jars that Tez needs beside Hadoop's.
    pub fn tez(&self) -> PathBuf {
        self.root.join("tez")
    }

    /// A Python path that holds `pyspark`.
    pub fn spark(&self) -> PathBuf {
        self.root.join("spark")
    }

    /// Holds Flink's jars, in `pyflink/lib`.
    pub fn flink(&self) -> PathBuf {
        self.root.join("flink")
    }

    /// A Python path that holds `yarn_api_client`.
    pub fn clients(&self) -> PathBuf {
        self.root.join("clients")
    }

    /// A Python path that holds the linters.
    pub fn linters(&self) -> PathBuf {
        self.root.join("linters")
    }

    /// Holds [`Layout::CLASS_ARCHIVE`].
    pub fn classes(&self) -> PathBuf {
        self.hadoop().with_added_extension("classes")
    }

    /// The ResourceManager's classes, parsed and verified once for every later start.
    pub const CLASS_ARCHIVE: &str = "hadoop.jsa";

    /// The `heddle` command, as last built in this profile.
    pub fn heddle(&self) -> Result<Command> {
        let binary = self.profile.join("heddle");
        ensure!(
            binary.is_file(),
            "{} is not built; run `cargo build -p heddle-yarn`",
            binary.display()
        );
        let mut command = Command::new(binary);
        // The developer's own cluster must never be a test's default.
        command.env_remove("HADOOP_CONF_DIR").env_remove("YARN_CONF_DIR");
        Ok(command)
    }
}

/// The classes behind Hadoop's `yarn` command.
#[derive(Clone, Copy, Debug)]
pub enum YarnCli {
    Application,
    Node,
    Queue,
    Admin,
    Cluster,
    Logs,
}

/// The fetched Hadoop and Spark, and the Java that runs them.
#[derive(Clone, Debug)]
pub struct Tools {
    layout: Layout,
    java: &'static Java,
}

impl Tools {
    pub fn find() -> Result<Tools> {
        let layout = Layout::of_this_build()?;
        for dir in [layout.hadoop(), layout.spark()] {
            ensure!(dir.is_dir(), "{} is missing; run `cargo xtask fetch`", dir.display());
        }
        Ok(Tools { layout, java: Java::find()? })
    }

    /// The `heddle` command, as last built in this profile.
    pub fn heddle(&self) -> Result<Command> {
        self.layout.heddle()
    }

    pub fn java(&self) -> &'static Java {
        self.java
    }

    pub fn spark_home(&self) -> PathBuf {
        self.layout.spark().join("pyspark")
    }

    /// Hadoop's jars, then `conf_dir`. The class archive holds only for this order.
    pub fn hadoop_class_path(&self, conf_dir: Option<&Path>) -> Result<OsString> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(self.layout.hadoop())? {
            entries.push(entry?.path());
        }
        entries.retain(|path| path.extension().is_some_and(|extension| extension == "jar"));
        entries.sort();
        entries.extend(conf_dir.map(existing_conf).transpose()?);
        Ok(env::join_paths(entries)?)
    }

    /// As [`Tools::hadoop_class_path`], and then the jars of the KMS.
    pub fn kms_class_path(&self, conf_dir: Option<&Path>) -> Result<OsString> {
        let jars = self.layout.kms();
        ensure!(jars.is_dir(), "{} is missing; run `cargo xtask fetch`", jars.display());
        let mut path = self.hadoop_class_path(conf_dir)?;
        path.push(format!(":{}/*", jars.display()));
        Ok(path)
    }

    /// `java` with Hadoop on its class path, logging to standard error. Add a main class.
    pub fn hadoop_java(&self, conf_dir: Option<&Path>, log_level: LogLevel) -> Result<Command> {
        let mut command = self.java.command("java");
        command
            .env("CLASSPATH", self.hadoop_class_path(conf_dir)?)
            .args(JVM_OPTIONS)
            .arg(format!("-Dlog4j.configuration=file:{CRATE}/log4j.properties"))
            .arg(format!("-Dheddle.log.level={log_level:?}"));
        let archive = self.layout.classes().join(Layout::CLASS_ARCHIVE);
        if archive.is_file() {
            command.arg(format!("-XX:SharedArchiveFile={}", archive.display()));
        }
        Ok(command)
    }

    /// Runs one of the programs in `interop/java` from its source. Add its arguments.
    pub fn program(&self, name: &str, conf_dir: &Path) -> Result<Command> {
        let mut command = self.hadoop_java(Some(conf_dir), LogLevel::Warn)?;
        command.arg(format!("-Djdk.net.hosts.file={}", write_hosts(conf_dir, conf_dir)?.display()));
        command.arg(format!("{CRATE}/java/{name}.java"));
        Ok(command)
    }

    /// Compiles one of the programs in `interop/java` to a jar in `dir`.
    pub fn jar(&self, name: &str, dir: &Path) -> Result<PathBuf> {
        let (classes, jar) = (dir.join(name), dir.join(format!("{name}.jar")));
        let mut javac = self.java.command("javac");
        javac
            .env("CLASSPATH", self.hadoop_class_path(None)?)
            .args(["-proc:none", "-d"])
            .arg(&classes);
        output_of(javac.arg(format!("{CRATE}/java/{name}.java")))?;
        output_of(self.java.command("jar").arg("-cf").arg(&jar).arg("-C").arg(&classes).arg("."))?;
        Ok(jar)
    }

    /// What a container's JVM needs, as one line.
    pub fn container_options(&self, conf_dir: &Path) -> Result<String> {
        let hosts = write_hosts(conf_dir, conf_dir)?;
        Ok(format!("{} -Djdk.net.hosts.file={}", JVM_OPTIONS.join(" "), hosts.display()))
    }

    /// Runs several `yarn` commands, such as `node -list`, in one JVM. Gives what they printed, each
    /// after a line `$ COMMAND` and before a line `=> OUTCOME`.
    pub fn transcript(&self, conf_dir: &Path, commands: &[impl AsRef<OsStr>]) -> Result<String> {
        let file = conf_dir.with_file_name("transcript.txt");
        output_of(self.program("RunCommands", conf_dir)?.arg(&file).args(commands))?;
        Ok(fs::read_to_string(file)?)
    }

    /// `yarn application`, `yarn node` and so on: add what follows those two words.
    /// It resolves no host name but `localhost`.
    pub fn yarn(&self, cli: YarnCli, conf_dir: &Path) -> Result<Command> {
        let (class, first_argument) = match cli {
            YarnCli::Application => ("ApplicationCLI", Some("application")),
            YarnCli::Node => ("NodeCLI", None),
            YarnCli::Queue => ("QueueCLI", None),
            YarnCli::Admin => ("RMAdminCLI", None),
            YarnCli::Cluster => ("ClusterCLI", None),
            YarnCli::Logs => ("LogsCLI", None),
        };
        let mut command = self.hadoop_java(Some(conf_dir), LogLevel::Warn)?;
        command
            .arg(format!("-Djdk.net.hosts.file={CRATE}/hosts"))
            .arg(format!("org.apache.hadoop.yarn.client.cli.{class}"))
            .args(first_argument);
        Ok(command)
    }

    /// `spark-submit --master yarn`, with driver and executors on loopback and Spark's jars read in
    /// place. Add the deploy mode and the job; a later `--conf` overrides one given here.
    pub fn spark_submit(&self, conf_dir: &Path, scratch: &Path) -> Result<Command> {
        let home = self.spark_home();
        let scratch = std::path::absolute(scratch)?;
        // A container's PATH may lead to another Python, or to none.
        let python =
            output_of(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]))?;
        let python = python.trim_end();
        let settings = [
            format!("spark.yarn.stagingDir=file://{}/spark-staging", scratch.display()),
            format!("spark.yarn.jars=local:{}/jars/*", home.display()),
            format!("spark.pyspark.python={python}"),
            format!("spark.yarn.appMasterEnv.JAVA_HOME={}", self.java.home.display()),
            format!("spark.executorEnv.JAVA_HOME={}", self.java.home.display()),
            "spark.yarn.appMasterEnv.SPARK_LOCAL_IP=127.0.0.1".to_owned(),
            "spark.executorEnv.SPARK_LOCAL_IP=127.0.0.1".to_owned(),
            "spark.driver.bindAddress=127.0.0.1".to_owned(),
            "spark.driver.host=127.0.0.1".to_owned(),
            // In client mode, Spark sets up its pages on two threads, which now and then collide.
            "spark.ui.enabled=false".to_owned(),
        ];
        let mut command = Command::new(home.join("bin/spark-submit"));
        command
            .env("JAVA_HOME", &self.java.home)
            .env("SPARK_HOME", &home)
            .env("SPARK_LOCAL_IP", "127.0.0.1")
            .env("PYSPARK_PYTHON", python)
            .env("HADOOP_CONF_DIR", existing_conf(conf_dir)?)
            .env_remove("YARN_CONF_DIR")
            .env_remove("SPARK_CONF_DIR")
            .args(["--master", "yarn"])
            .args(settings.iter().flat_map(|setting| ["--conf", setting]));
        Ok(command)
    }
}

/// Given a wrong directory, Hadoop would silently call whatever is on its default ports.
fn existing_conf(dir: &Path) -> Result<PathBuf> {
    ensure!(dir.join("yarn-site.xml").is_file(), "{} has no yarn-site.xml", dir.display());
    Ok(std::path::absolute(dir)?)
}

/// Writes, in `dir`, all the names that a JVM can resolve: this machine's own, which Hadoop looks up
/// as it starts, then those of the conf directory's `hosts` file, if it has one.
pub(crate) fn write_hosts(conf_dir: &Path, dir: &Path) -> Result<PathBuf> {
    let mut hosts = format!("127.0.0.1 localhost {}\n", nix::unistd::gethostname()?.display());
    let (more, file) = (conf_dir.join("hosts"), std::path::absolute(dir.join("jvm-hosts"))?);
    if more.exists() {
        hosts += &fs::read_to_string(&more)
            .with_context(|| format!("cannot read {}", more.display()))?;
    }
    // A JVM that is running reads it at every look-up.
    if !fs::read_to_string(&file).is_ok_and(|old| old == hosts) {
        fs::write(&file, hosts)?;
    }
    Ok(file)
}
