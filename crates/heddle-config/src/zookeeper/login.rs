//! The Kerberos login to ZooKeeper: from a JAAS file, or else from Hadoop's keys.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{JaasError, JavaOptions, LoginModule, absolute, jaas_section};
use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{Diagnostic, files, java, security};

const JAAS_FILE: &str = "heddle.zk-jaas-file";
const JAAS_PROPERTY: &str = "java.security.auth.login.config";
const PRINCIPAL: &str = "hadoop.zk.kerberos.principal";
const KEYTAB: &str = "hadoop.zk.kerberos.keytab";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ZooKeeperLogin {
    pub credential: ZooKeeperCredential,
    /// The principal of a server, in which `_HOST` stands for that server.
    pub server: String,
    /// Whether a server goes by its address's name, and not by the name that it was given as.
    pub uses_canonical_name: bool,
    /// The key or the file that the login is from, for messages.
    pub source: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ZooKeeperCredential {
    /// In the principal, `_HOST` stands for this machine.
    Keytab { principal: String, keytab: PathBuf },
    /// A ticket that something else keeps fresh, in this cache or in the usual one.
    TicketCache(Option<String>),
}

#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error("cannot be read here: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("is malformed: {0}")]
    Malformed(#[from] JaasError),
    #[error("has no section {}", quote(.0))]
    NoSection(String),
    #[error("logs in with {}, and Heddle has only Krb5LoginModule", quote(.0))]
    OtherModule(String),
    #[error("names neither a principal with its keyTab nor a ticket cache")]
    NoCredential,
}

pub(super) fn read(reader: &Reader, options: &JavaOptions) -> Option<ZooKeeperLogin> {
    if options.flag("zookeeper.sasl.client") == Some(false) && !reader.is_set(JAAS_FILE) {
        return None;
    }
    let (credential, source) = from_jaas(reader, options).or_else(|| from_keys(reader))?;
    let service = reader.trimmed("hadoop.zk.server.principal").map(|set| set.value);
    let service = service.as_deref().or(options.property("zookeeper.sasl.client.username"));
    let server = options.property("zookeeper.server.principal").or(service).unwrap_or("zookeeper");
    Some(ZooKeeperLogin {
        credential,
        server: if server.contains('/') { server.to_owned() } else { format!("{server}/_HOST") },
        uses_canonical_name: options.flag("zookeeper.sasl.client.canonicalize.hostname")
            != Some(false),
        source,
    })
}

fn from_keys(reader: &Reader) -> Option<(ZooKeeperCredential, String)> {
    let (set, lacking) = match (reader.trimmed(PRINCIPAL), reader.trimmed(KEYTAB)) {
        (None, None) => return None,
        (Some(principal), Some(keytab)) => {
            let (principal, keytab) = (principal.value, absolute(reader, &keytab.value));
            return Some((ZooKeeperCredential::Keytab { principal, keytab }, KEYTAB.to_owned()));
        }
        (Some(set), None) => (set, KEYTAB),
        (None, Some(set)) => (set, PRINCIPAL),
    };
    let problem = format!("is set but {lacking} is not, so there would be no login to ZooKeeper");
    reader.refuse(&set.origin, problem, "set both, or neither");
    None
}

fn from_jaas(reader: &Reader, options: &JavaOptions) -> Option<(ZooKeeperCredential, String)> {
    let own = reader.trimmed(JAAS_FILE);
    let name = own.as_ref().map(|set| set.value.as_str()).or(options.property(JAAS_PROPERTY));
    // A second = tells Java to read no other file.
    let name = name.filter(|name| *name != "none")?.trim_start_matches('=');
    let path = absolute(reader, without_scheme(name));
    let section = options.property("zookeeper.sasl.clientconfig").unwrap_or("Client");
    let read = || {
        let modules = jaas_section(&files::read_text(&path)?, section)?;
        let module = modules.first().ok_or_else(|| Unusable::NoSection(section.to_owned()))?;
        credential(reader, options, module)
    };
    let why = match read() {
        Ok(credential) => return Some((credential, path.display().to_string())),
        // The JVM's file also serves other purposes than ZooKeeper.
        Err(Unusable::NoSection(_)) if own.is_none() => return None,
        Err(why) => why,
    };
    let help = format!("mend it, or set {JAAS_FILE} to another file, or to none");
    let problem = format!("names the JAAS file {}, which {why}", path.display());
    let message = format!("-D{JAAS_PROPERTY}, in the manager's Java options, {problem}");
    if let Some(own) = own {
        reader.refuse(&own.origin, problem, help);
    } else if security::is_kerberos(reader) {
        reader.report(Diagnostic::error(message).help(help).unsupported());
    } else {
        let message = format!("{message}; ZooKeeper is used without it");
        reader.report(Diagnostic::warning(message).help(help).unsupported());
    }
    None
}

fn without_scheme(path: &str) -> &str {
    path.strip_prefix("file://").or(path.strip_prefix("file:")).unwrap_or(path)
}

fn credential(
    reader: &Reader,
    options: &JavaOptions,
    module: &LoginModule,
) -> Result<ZooKeeperCredential, Unusable> {
    if !module.class.ends_with(".Krb5LoginModule") {
        return Err(Unusable::OtherModule(module.class.clone()));
    }
    let option = |name: &str| Some(expand(reader, options, module.options.get(name)?));
    let is_on = |name: &str| option(name).and_then(|text| java::boolean(&text)) == Some(true);
    match (option("principal"), option("keyTab")) {
        (Some(principal), Some(keytab)) if is_on("useKeyTab") => {
            let keytab = absolute(reader, without_scheme(&keytab));
            Ok(ZooKeeperCredential::Keytab { principal, keytab })
        }
        _ if is_on("useTicketCache") => Ok(ZooKeeperCredential::TicketCache(option("ticketCache"))),
        _ => Err(Unusable::NoCredential),
    }
}

/// Puts the system property in place of each `${NAME}` that has one.
fn expand(reader: &Reader, options: &JavaOptions, value: &str) -> String {
    const MOST_REFERENCES: usize = 20;
    let mut pieces = value.splitn(MOST_REFERENCES + 1, "${");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let replaced = piece.split_once('}').and_then(|(name, rest)| {
            Some([options.property(name).or(reader.env.system_property(name))?, rest])
        });
        text.extend(replaced.unwrap_or(["${", piece]));
    }
    text
}
