//! Keys and certificates for tests, made by the JDK's `keytool`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{Java, output_of, write_site};

/// A self-signed key for `localhost` and 127.0.0.1.
#[derive(Clone, Debug)]
pub struct Keystores {
    /// A JKS file.
    pub keystore: PathBuf,
    /// A PKCS #12 file.
    pub truststore: PathBuf,
    /// The certificate, for clients such as curl.
    pub pem: PathBuf,
}

/// Runs `keytool` in `dir`. `arguments` have spaces between them, and none within.
pub fn keytool(dir: &Path, arguments: &str) -> Result<String> {
    let mut command = Java::find()?.command("keytool");
    output_of(command.current_dir(dir).arg("-J-XX:TieredStopAtLevel=1").args(arguments.split(' ')))
}

impl Keystores {
    /// The password of both stores and of the key.
    pub const PASSWORD: &str = "throwaway-store";

    pub fn create(dir: &Path) -> Result<Keystores> {
        let password = Keystores::PASSWORD;
        let own = format!("-alias own -keystore keystore.jks -storetype JKS -storepass {password}");
        let name = "-dname CN=localhost -ext san=dns:localhost,ip:127.0.0.1";
        std::fs::create_dir_all(dir)?;
        keytool(dir, &format!("-genkeypair {own} -keypass {password} -keyalg RSA {name}"))?;
        keytool(dir, &format!("-exportcert {own} -rfc -file certificate.pem"))?;
        let trust = format!("-keystore truststore.p12 -storetype PKCS12 -storepass {password}");
        keytool(dir, &format!("-importcert -noprompt -alias own -file certificate.pem {trust}"))?;
        Ok(Keystores {
            keystore: dir.join("keystore.jks"),
            truststore: dir.join("truststore.p12"),
            pem: dir.join("certificate.pem"),
        })
    }

    /// Writes `ssl-server.xml` and `ssl-client.xml`.
    pub fn write_conf(&self, conf: &Path) -> Result<()> {
        for (file, store, path) in [
            ("ssl-server.xml", "ssl.server.keystore", &self.keystore),
            ("ssl-client.xml", "ssl.client.truststore", &self.truststore),
        ] {
            let keys = [
                (format!("{store}.location"), path.display().to_string()),
                (format!("{store}.password"), Keystores::PASSWORD.to_owned()),
            ];
            write_site(&conf.join(file), &keys)?;
        }
        Ok(())
    }
}
