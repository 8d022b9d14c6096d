//! Someone who follows a page of the manual on one machine, and stands in for systemd there.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use heddle_interop::*;

const UNIT: &str = include_str!("../../../../packaging/heddle.service");
const CI: &str = include_str!("../../../../.ci/run");

/// The arguments with which the package's unit starts the manager.
pub fn arguments_of_unit(conf: &Path, data: &Path) -> Vec<OsString> {
    let line = UNIT.lines().find_map(|line| line.strip_prefix("ExecStart=/usr/bin/heddle "));
    let words = line.unwrap().split(' ').filter(|word| *word != "$HEDDLE_OPTS");
    let argument = |word| match word {
        "${HEDDLE_CONF}" => conf.into(),
        "/var/lib/heddle" => data.into(),
        word => word.into(),
    };
    words.map(argument).collect()
}

pub struct Operator<'a> {
    /// The managers that have been started, and not stopped.
    servers: Vec<HeddleServer>,
    stock: Option<StockManager>,
    ports: &'a ManagerPorts,
    dir: PathBuf,
    /// What the manual writes, and what this machine has in its place.
    replacements: Vec<(String, String)>,
    /// The `export` lines so far.
    exports: String,
}

fn quoted(word: impl Into<OsString>) -> String {
    format!("'{}'", word.into().to_str().unwrap().replace('\'', r"'\''"))
}

impl<'a> Operator<'a> {
    /// The conf directory is `dir/conf`.
    pub fn new(dir: &Path, ports: &'a ManagerPorts) -> Operator<'a> {
        let (servers, stock, replacements, exports) = Default::default();
        let mut operator =
            Operator { servers, stock, ports, dir: dir.to_owned(), replacements, exports };
        let path = |name| dir.join(name).display().to_string();
        fs::create_dir(path("bin")).unwrap();
        fs::create_dir(path("backups")).unwrap();
        operator.install("heddle", &Layout::of_this_build().unwrap().heddle().unwrap(), 0);
        let admin = Tools::find().unwrap().yarn(YarnCli::Admin, &dir.join("conf")).unwrap();
        operator.install("yarn", &admin, 1);
        operator.replace("/etc/hadoop/conf", path("conf"));
        operator.replace("/var/lib/heddle", path("data"));
        operator.replace("/backups", path("backups"));
        operator.replace("rm.example.com:8088", ports.web.address());
        operator.replace("sudo -u yarn ", "");
        operator.export("PATH", format!("{}:{}", path("bin"), std::env::var("PATH").unwrap()));
        operator.export("HADOOP_CONF_DIR", path("conf"));
        operator.export("no_proxy", "*");
        operator
    }

    /// Puts a program on the path. It leaves out the first `skipped` of its own arguments.
    pub fn install(&self, name: &str, command: &Command, skipped: usize) {
        let variables = command.get_envs().filter_map(|(name, value)| {
            Some(format!("{}={}", name.to_str().unwrap(), quoted(value?)))
        });
        let words = [command.get_program()].into_iter().chain(command.get_args()).map(quoted);
        let line = Vec::from_iter(variables.chain(words)).join(" ");
        let file = self.dir.join("bin").join(name);
        fs::write(&file, format!("#!/bin/sh\nshift {skipped}\nexec env {line} \"$@\"\n")).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn replace(&mut self, written: &str, here: impl ToString) {
        self.replacements.push((written.to_owned(), here.to_string()));
    }

    pub fn export(&mut self, name: &str, value: impl Into<OsString>) {
        self.exports += &format!("export {name}={}\n", quoted(value));
    }

    fn localize(&self, text: &str) -> String {
        let replace =
            |text: String, (written, here): &(String, String)| text.replace(written, here);
        let text = self.replacements.iter().fold(text.to_owned(), replace);
        assert!(!text.contains(".example"), "a host in this was not replaced: {text}");
        text
    }

    /// Takes the steps of a page, up to any for the Fair Scheduler. Returns what its commands have printed.
    pub fn follow(&mut self, page: &str) -> String {
        let mut printed = String::new();
        for example in ManualPage::read(page).unwrap().examples {
            match example {
                Example::File { name, .. } if name == "fair-scheduler.xml" => break,
                Example::File { name, xml } => {
                    let file = self.dir.join("conf").join(name);
                    let write = if file.exists() { add_to_site } else { write_site };
                    write(&file, &Example::properties(&self.localize(&xml)).unwrap()[..]).unwrap();
                }
                Example::Command(line) => printed += &self.run(&line),
                Example::Text(..) => {}
            }
        }
        printed
    }

    fn shell(&self, line: &str) -> Command {
        let mut bash = Command::new("bash");
        bash.arg("-ec").arg(format!("{}{line}", self.exports)).current_dir(&self.dir);
        bash
    }

    fn start(&mut self, line: &str) {
        let log = self.dir.join(format!("heddle{}.log", self.servers.len()));
        let mut shell = self.shell(&format!("exec {line}"));
        self.servers.push(HeddleServer::start_command(&mut shell, &log).unwrap());
    }

    /// A second service is the one on the standby's machine.
    fn start_service(&mut self) {
        let (id, data) = if self.servers.is_empty() { ("rm1", "data") } else { ("rm2", "data2") };
        let words = arguments_of_unit(&self.dir.join("conf"), &self.dir.join(data));
        let words = Vec::from_iter(words.into_iter().map(quoted)).join(" ");
        self.start(&format!("env MANAGER_ID={id} heddle {words}"));
        // One of a pair is first a standby.
        crate::real::eventually("an active manager", || {
            let health = self.ports.site().text("/health").ok()?;
            (health == "active\n").then_some(())
        });
    }

    fn stop_service(&mut self) {
        assert!(self.servers.remove(0).stop().unwrap().success());
    }

    /// The command must succeed. Any question that it asks is answered with yes.
    pub fn run(&mut self, line: &str) -> String {
        let line = &self.localize(line);
        match line.trim_start_matches("sudo ") {
            "systemctl enable --now heddle" | "systemctl start heddle" => self.start_service(),
            "systemctl disable --now heddle" | "systemctl stop heddle" => self.stop_service(),
            "systemctl restart heddle" => {
                self.stop_service();
                self.start_service();
            }
            "yarn --daemon start resourcemanager" => {
                let (conf, scratch) = (self.dir.join("conf"), self.dir.join("rm"));
                let options = StockOptions::new(self.ports, &scratch);
                self.stock = Some(StockManager::start(&conf, &options).unwrap());
            }
            "yarn --daemon stop resourcemanager" => {
                self.stock.take().unwrap().process().stop().unwrap();
            }
            "heddle serve" | "heddle demo" => self.start(line),
            _ if line.starts_with("export ") => self.exports += &format!("{line}\n"),
            _ if line.starts_with("cargo xtask ") => assert!(CI.contains(line), "CI lacks {line}"),
            _ => return output_of(&mut self.shell(&format!("exec <<<y\n{line}"))).unwrap(),
        }
        String::new()
    }
}
