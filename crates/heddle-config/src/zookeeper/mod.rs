//! Kerberos and TLS on the connection to ZooKeeper.

mod jaas;
mod java_options;
mod login;
pub(crate) mod settings;

use std::path::PathBuf;

use heddle_model::Setting;
use serde::{Deserialize, Serialize};

pub use jaas::{JaasError, LoginModule, jaas_section};
pub use java_options::JavaOptions;
pub use login::{ZooKeeperCredential, ZooKeeperLogin};

use crate::reader::Reader;
use crate::{ClientTls, KeystoreFile, Password, Secret, StoreFile};

/// This is stored beside the state, so its fields, and those of its parts, keep their names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ZooKeeperSecurity {
    pub login: Option<ZooKeeperLogin>,
    pub tls: Option<ZooKeeperTls>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ZooKeeperTls {
    keystore: Option<Store>,
    truststore: Option<Store>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Store {
    /// The setting's name without its last part, as in `hadoop.zk.ssl.keystore`.
    prefix: String,
    path: PathBuf,
    #[serde(with = "exposed")]
    password: Option<Secret>,
}

/// A `Secret` cannot be serialized unless a field asks for it in this way.
mod exposed {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::Secret;

    pub fn serialize<S: Serializer>(secret: &Option<Secret>, out: S) -> Result<S::Ok, S::Error> {
        secret.as_ref().map(Secret::expose).serialize(out)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<Option<Secret>, D::Error> {
        Ok(Option::<String>::deserialize(input)?.map(Secret::new))
    }
}

impl ZooKeeperSecurity {
    /// The schemes of ZooKeeper's ACLs in which these settings give a login.
    pub(crate) fn schemes(&self) -> Vec<&'static str> {
        let certificate = self.tls.as_ref().and_then(|tls| tls.keystore.as_ref());
        self.login.iter().map(|_| "sasl").chain(certificate.map(|_| "x509")).collect()
    }
}

impl ZooKeeperTls {
    pub fn client(&self) -> ClientTls {
        let keystore = self.keystore.as_ref().map(Store::file);
        ClientTls {
            truststore: self.truststore.as_ref().map(Store::file),
            keystore: keystore
                .map(|store| KeystoreFile { key_password: store.password.clone(), store }),
            fault: None,
        }
    }
}

impl Store {
    fn file(&self) -> StoreFile {
        let prefix = &self.prefix;
        StoreFile {
            path: Setting::unset(&format!("{prefix}.location"), self.path.clone()),
            password: Password::plain(&format!("{prefix}.password"), self.password.clone()),
        }
    }
}

pub(crate) fn read(reader: &Reader) -> ZooKeeperSecurity {
    let options = JavaOptions::read(reader);
    ZooKeeperSecurity { login: login::read(reader, &options), tls: tls(reader, &options) }
}

/// The path is stored, and must not depend on where the next start is made from.
fn absolute(reader: &Reader, path: &str) -> PathBuf {
    let path = reader.properties.path(path);
    std::path::absolute(&path).unwrap_or(path)
}

fn tls(reader: &Reader, options: &JavaOptions) -> Option<ZooKeeperTls> {
    let switches = ["hadoop.zk.ssl.enabled", "yarn.resourcemanager.zk-client-ssl.enabled"];
    let switch = switches.into_iter().find(|key| reader.trimmed(key).is_some());
    if switch.is_some_and(|key| reader.security_flag(key)) {
        let store = |kind: &str| {
            let prefix = format!("hadoop.zk.ssl.{kind}");
            let path = absolute(reader, &reader.trimmed(&format!("{prefix}.location"))?.value);
            let password = reader.text(&format!("{prefix}.password"));
            Some(Store { path, password: password.map(|text| Secret::new(text.value)), prefix })
        };
        return Some(ZooKeeperTls { keystore: store("keystore"), truststore: store("truststore") });
    }
    // Before Hadoop had keys for TLS, sites gave ZooKeeper's own options to the JVM.
    let store = |kind: &str| {
        let prefix = format!("zookeeper.ssl.{kind}");
        let path = absolute(reader, options.property(&format!("{prefix}.location"))?);
        let password = options.property(&format!("{prefix}.password")).map(Secret::new);
        Some(Store { path, password, prefix })
    };
    (options.flag("zookeeper.client.secure") == Some(true))
        .then(|| ZooKeeperTls { keystore: store("keyStore"), truststore: store("trustStore") })
}
