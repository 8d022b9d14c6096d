//! A real MIT KDC on loopback, with all its files in one directory.

use std::ffi::OsString;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};

use crate::{Daemon, Port, Property, output_of};

const INSTALL: &str = "Kerberos is needed (on Debian: apt-get install krb5-kdc krb5-admin-server \
                       krb5-user)";
/// It names the directory of the KDC in a process that was started to have one.
const OWN_DIR: &str = "HEDDLE_TEST_KDC";

#[derive(Debug)]
pub struct Kdc {
    dir: PathBuf,
    daemon: Daemon,
    _port: Port,
}

/// What makes the programs and the library of Kerberos use the realm in `dir`, with no ticket.
fn environment(dir: &Path) -> Vec<(&'static str, OsString)> {
    vec![
        ("KRB5_CONFIG", dir.join("krb5.conf").into()),
        ("KRB5_KDC_PROFILE", dir.join("kdc.conf").into()),
        ("KRB5RCACHEDIR", dir.into()),
        ("KRB5CCNAME", format!("FILE:{}/nobody.cc", dir.display()).into()),
        ("KRB5_CLIENT_KTNAME", dir.join("nobody.keytab").into()),
    ]
}

/// The KDC's programs are in `sbin`, which an ordinary user's PATH lacks.
fn tool(dir: &Path, program: &str) -> Command {
    let mut command = Command::new(program);
    let path = format!("{}:/usr/sbin", env::var("PATH").unwrap_or_default());
    command.envs(environment(dir)).env("PATH", path);
    command
}

impl Kdc {
    pub const REALM: &str = "TEST.LOCAL";

    /// Makes a realm with no principals in `dir`, and serves it.
    pub fn start(dir: &Path) -> Result<Kdc> {
        fs::create_dir_all(dir)?;
        let port = Port::reserve()?;
        let (realm, at, home) = (Kdc::REALM, port.address(), dir.display());
        let clients = format!(
            "[libdefaults]\n default_realm = {realm}\n dns_lookup_kdc = false\n \
             dns_lookup_realm = false\n dns_canonicalize_hostname = false\n rdns = false\n \
             qualify_shortname = \"\"\n udp_preference_limit = 1\n \
             spake_preauth_groups = edwards25519\n\
             [realms]\n {realm} = {{\n  kdc = {at}\n }}\n"
        );
        fs::write(dir.join("krb5.conf"), clients)?;
        // The KDC takes no UDP, as the port of that number is the lock of the TCP port.
        let server = format!(
            "[kdcdefaults]\n kdc_listen = \"\"\n kdc_tcp_listen = {at}\n\
             kdc_tcp_listen_backlog = 1024\n\
             [realms]\n {realm} = {{\n  database_name = {home}/principal\n  \
             key_stash_file = {home}/stash\n }}\n[logging]\n default = FILE:{home}/kdc.log\n"
        );
        fs::write(dir.join("kdc.conf"), server)?;
        let create = ["create", "-s", "-P", "throwaway", "-r", realm];
        output_of(tool(dir, "kdb5_util").args(create)).context(INSTALL)?;
        let log = dir.join("kdc.log");
        let mut daemon = Daemon::spawn("the KDC", tool(dir, "krb5kdc").arg("-n"), &log)?;
        daemon.wait_until("its port", || TcpStream::connect(at).ok())?;
        Ok(Kdc { dir: dir.to_owned(), daemon, _port: port })
    }

    /// For a test that calls GSSAPI itself. The library takes its settings from the environment, so
    /// the test is run again in a process of its own, where this gives a KDC. In the first process
    /// it gives `None` once that run has passed.
    pub fn for_this_test() -> Result<Option<Kdc>> {
        let test = thread::current().name().context("this is no test's thread")?.to_owned();
        Kdc::for_this_process(["--exact", &test, "--include-ignored", "--nocapture"])
    }

    /// As [`Kdc::for_this_test`], for any program. It is run again with `args`.
    pub fn for_this_process(args: impl IntoIterator<Item: Into<OsString>>) -> Result<Option<Kdc>> {
        if let Some(dir) = env::var_os(OWN_DIR) {
            return Kdc::start(Path::new(&dir)).map(Some);
        }
        let dir = tempfile::tempdir()?;
        let mut again = Command::new(env::current_exe()?);
        again.args(args.into_iter().map(Into::into)).envs(environment(dir.path()));
        let status = again.env(OWN_DIR, dir.path()).status()?;
        ensure!(status.success(), "the run with a KDC failed ({status})");
        ensure!(dir.path().join("kdc.conf").exists(), "the run with a KDC never started one");
        Ok(None)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Runs one command of `kadmin.local`, such as `modprinc -maxlife 2s alice`.
    pub fn kadmin(&self, query: &str) -> Result<String> {
        output_of(tool(&self.dir, "kadmin.local").args(query.split(' '))).context(INSTALL)
    }

    /// A keytab for `principal`, such as `rm/localhost`, which is added if it is new.
    pub fn keytab(&self, principal: &str) -> Result<PathBuf> {
        self.keytab_of(&format!("{}.keytab", principal.replace('/', "_")), &[principal])
    }

    /// A keytab with all of `principals`, unless there is a file of that name already.
    pub fn keytab_of(&self, file_name: &str, principals: &[&str]) -> Result<PathBuf> {
        let keytab = self.dir.join(file_name);
        if keytab.exists() {
            return Ok(keytab);
        }
        for principal in principals {
            if self.kadmin(&format!("getprinc {principal}")).is_err() {
                self.kadmin(&format!("addprinc -randkey {principal}"))?;
            }
            let mut add = tool(&self.dir, "kadmin.local");
            output_of(add.args(["ktadd", "-norandkey", "-k"]).arg(&keytab).arg(principal))?;
        }
        Ok(keytab)
    }

    /// A cache with a new ticket of `principal`, which is added if it is new.
    pub fn kinit(&self, principal: &str) -> Result<PathBuf> {
        let keytab = self.keytab(principal)?;
        let (cache, mut kinit) = (keytab.with_extension("cc"), tool(&self.dir, "kinit"));
        output_of(kinit.arg("-kt").arg(&keytab).arg("-c").arg(&cache).arg(principal))?;
        Ok(cache)
    }

    /// The environment of a child, a JVM included, that uses this realm and has no ticket.
    pub fn env(&self) -> Vec<(&'static str, OsString)> {
        let mut variables = environment(&self.dir);
        variables.push(("JAVA_TOOL_OPTIONS", self.java_flags().join(" ").into()));
        variables
    }

    /// As [`Kdc::env`], with a ticket of `principal`.
    pub fn env_of(&self, principal: &str) -> Result<Vec<(&'static str, OsString)>> {
        let mut variables = self.env();
        variables.retain(|(name, _)| *name != "KRB5CCNAME");
        variables.push(("KRB5CCNAME", format!("FILE:{}", self.kinit(principal)?.display()).into()));
        Ok(variables)
    }

    /// What every JVM needs, an AM's too.
    pub fn java_flags(&self) -> Vec<String> {
        vec![
            format!("-Djava.security.krb5.conf={}", self.dir.join("krb5.conf").display()),
            "--add-exports=java.security.jgss/sun.security.krb5=ALL-UNNAMED".to_owned(),
        ]
    }

    /// What `core-site.xml` needs. The principals `rm/` and `nm/` are the user `yarn`, and `nn/` and
    /// `dn/` are `hdfs`.
    pub fn core_site(&self, protection: &str) -> Vec<Property> {
        let rule =
            |from: &str, to: &str| format!("RULE:[2:$1@$0]({from}@{})s/.*/{to}/", Kdc::REALM);
        let rules = format!("{} {} DEFAULT", rule("[rn]m", "yarn"), rule("[nd]n", "hdfs"));
        vec![
            ("hadoop.security.authentication", "kerberos".to_owned()),
            ("hadoop.security.authorization", "true".to_owned()),
            ("hadoop.security.auth_to_local", rules),
            ("hadoop.rpc.protection", protection.to_owned()),
        ]
    }

    /// What `yarn-site.xml` needs for a manager and nodes on `localhost`.
    pub fn yarn_site(&self) -> Result<Vec<Property>> {
        let keytab = |principal| anyhow::Ok(self.keytab(principal)?.display().to_string());
        Ok(vec![
            ("yarn.resourcemanager.principal", format!("rm/localhost@{}", Kdc::REALM)),
            ("yarn.resourcemanager.keytab", keytab("rm/localhost")?),
            ("yarn.nodemanager.principal", format!("nm/localhost@{}", Kdc::REALM)),
            ("yarn.nodemanager.keytab", keytab("nm/localhost")?),
        ])
    }

    /// Ends the KDC, and leaves its files.
    pub fn stop(&mut self) -> Result<()> {
        self.daemon.kill().map(drop)
    }
}
