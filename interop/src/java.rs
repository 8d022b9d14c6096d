use std::env;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};

/// Spark needs 17, and from 23 on `Subject.getSubject`, which Hadoop 3.4.2 calls, throws.
const VERSIONS: RangeInclusive<u32> = 17..=22;
const INSTALL: &str = "install JDK 17 or 21 (on Debian: apt-get install default-jdk-headless), \
                       and put it on PATH or in JAVA_HOME";

/// The JDK of `JAVA_HOME`, or else of `PATH`.
#[derive(Debug)]
pub struct Java {
    pub home: PathBuf,
    /// The exact build, such as `17.0.15+6`.
    pub build: String,
}

impl Java {
    pub fn find() -> Result<&'static Java> {
        static FOUND: OnceLock<Java> = OnceLock::new();
        if let Some(java) = FOUND.get() {
            return Ok(java);
        }
        let java = Java::inspect().with_context(|| format!("Java is needed: {INSTALL}"))?;
        Ok(FOUND.get_or_init(|| java))
    }

    fn inspect() -> Result<Java> {
        let home = env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
        let program = home.map_or("java".into(), |home| PathBuf::from(home).join("bin/java"));
        let output = Command::new(&program)
            .args(["-XshowSettings:properties", "-version"])
            .output()
            .with_context(|| format!("cannot run {}", program.display()))?;
        let settings = String::from_utf8_lossy(&output.stderr);
        let setting = |name: &str| {
            let mut pairs = settings.lines().filter_map(|line| line.trim().split_once(" = "));
            let value = pairs.find_map(|(key, value)| (key == name).then_some(value));
            value.with_context(|| format!("{} does not report {name}", program.display()))
        };
        let home = PathBuf::from(setting("java.home")?);
        let version = setting("java.specification.version")?;
        let suits = version.parse().is_ok_and(|major| VERSIONS.contains(&major));
        ensure!(suits, "the pinned Hadoop and Spark do not both run on Java {version}");
        ensure!(home.join("bin/javac").is_file(), "{} has no compiler", home.display());
        Ok(Java { home, build: setting("java.runtime.version")?.to_owned() })
    }

    /// One of the JDK's programs, such as `java` or `javac`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.home.join("bin").join(program));
        command.env("JAVA_HOME", &self.home);
        command
    }
}
