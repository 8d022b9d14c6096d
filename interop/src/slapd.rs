//! A real OpenLDAP server on loopback, with all its files in one directory.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::{Daemon, Port, output_of};

const INSTALL: &str = "OpenLDAP is needed (on Debian: apt-get install slapd openssl)";

/// It lets nobody search who has not bound.
#[derive(Debug)]
pub struct Slapd {
    dir: PathBuf,
    daemon: Option<Daemon>,
    plain: Port,
    secure: Port,
}

/// The server's programs are in `sbin`, which an ordinary user's PATH lacks.
fn tool(dir: &Path, line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    let path = format!("{}:/usr/sbin", env::var("PATH").unwrap_or_default());
    command.args(words).current_dir(dir).env("PATH", path);
    command
}

impl Slapd {
    pub const BASE: &str = "dc=test";

    /// Serves the entries of `ldif`, which start with [`Slapd::BASE`] itself.
    pub fn start(dir: &Path, ldif: &str) -> Result<Slapd> {
        fs::create_dir_all(dir.join("data"))?;
        let schemas = ["core", "cosine", "nis", "inetorgperson"];
        let mut settings =
            schemas.map(|name| format!("include /etc/ldap/schema/{name}.schema\n")).concat();
        settings += &format!(
            "modulepath /usr/lib/ldap\nmoduleload back_mdb\nmoduleload memberof\n\
             TLSCertificateFile {home}/certificate.pem\nTLSCertificateKeyFile {home}/key.pem\n\
             database mdb\nsuffix {base}\ndirectory {home}/data\n\
             access to * by users read by anonymous auth\n",
            home = dir.display(),
            base = Slapd::BASE,
        );
        fs::write(dir.join("slapd.conf"), settings)?;
        fs::write(dir.join("entries.ldif"), ldif)?;
        let certify = "openssl req -x509 -newkey rsa:2048 -nodes -days 90 -subj /CN=localhost \
                       -addext subjectAltName=DNS:localhost -keyout key.pem -out certificate.pem";
        for line in [certify, "slapadd -f slapd.conf -l entries.ldif"] {
            output_of(&mut tool(dir, line)).context(INSTALL)?;
        }
        let (plain, secure) = (Port::reserve()?, Port::reserve()?);
        let mut slapd = Slapd { dir: dir.to_owned(), daemon: None, plain, secure };
        slapd.resume()?;
        Ok(slapd)
    }

    pub fn url(&self) -> String {
        format!("ldap://{}", self.plain.address())
    }

    pub fn secure_url(&self) -> String {
        format!("ldaps://localhost:{}", self.secure.address().port())
    }

    /// The server's self-signed certificate, which is for `localhost` alone.
    pub fn certificate(&self) -> PathBuf {
        self.dir.join("certificate.pem")
    }

    pub fn stop(&mut self) {
        self.daemon = None;
    }

    pub fn resume(&mut self) -> Result<()> {
        let mut command = tool(&self.dir, "slapd -d stats -f slapd.conf -h");
        command.arg(format!("{} ldaps://{}", self.url(), self.secure.address()));
        let daemon = self.daemon.insert(Daemon::spawn("slapd", &mut command, &self.log())?);
        daemon.wait_until("its port", || TcpStream::connect(self.secure.address()).ok()).map(drop)
    }

    /// It has a line for each connection and each request.
    pub fn log(&self) -> PathBuf {
        self.dir.join("slapd.log")
    }
}
