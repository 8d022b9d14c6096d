//! `yarn.http.policy`, `ssl-server.xml` and `ssl-client.xml`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use heddle_model::{Scheme, Setting};
use regex_lite::Regex;

use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{Diagnostic, Environment, Loaded, Password, Properties, java, passwords};

const POLICY: &str = "yarn.http.policy";
const PROTOCOLS: &str = "hadoop.ssl.enabled.protocols";

/// A JKS, JCEKS or PKCS #12 file. Its first bytes tell which, so its `type` is not read.
#[derive(Clone, Debug, PartialEq)]
pub struct StoreFile {
    pub path: Setting<PathBuf>,
    pub password: Password,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KeystoreFile {
    pub store: StoreFile,
    /// If it is found nowhere, the key has the store's password.
    pub key_password: Password,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ServerTls {
    pub keystore: KeystoreFile,
    pub allows_tls_1_2: bool,
    pub allows_tls_1_3: bool,
    /// How often the keystore is looked at for a change. `None`: never.
    pub reload_interval: Option<Duration>,
    included_ciphers: Vec<String>,
    excluded_ciphers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClientTls {
    /// `None`: the system's certificate authorities are trusted.
    pub truststore: Option<StoreFile>,
    /// The certificate for servers that ask for one.
    pub keystore: Option<KeystoreFile>,
    /// Why the settings could not be read. That matters only once TLS is needed.
    pub fault: Option<String>,
}

impl ClientTls {
    fn faulty(why: String) -> ClientTls {
        ClientTls { fault: Some(why), ..ClientTls::default() }
    }
}

fn whole_match(pattern: &str) -> Option<Regex> {
    Regex::new(&format!("^(?:{pattern})$")).ok()
}

impl ServerTls {
    /// `name` is a cipher suite's standard name. As in Jetty, the lists hold regular expressions.
    pub fn allows_cipher(&self, name: &str) -> bool {
        let has = |list: &[String]| {
            list.iter().filter_map(|item| whole_match(item)).any(|item| item.is_match(name))
        };
        (self.included_ciphers.is_empty() || has(&self.included_ciphers))
            && !has(&self.excluded_ciphers)
    }
}

/// The scheme of every web address of the cluster.
pub(crate) fn scheme(reader: &Reader) -> Scheme {
    let policy = reader.trimmed(POLICY);
    if policy.is_some_and(|policy| policy.value.eq_ignore_ascii_case("HTTPS_ONLY")) {
        Scheme::Https
    } else {
        Scheme::Http
    }
}

/// Reports the settings that promise HTTPS, when there will be none.
fn check_plain_http(reader: &Reader) {
    let help = "set yarn.http.policy to HTTPS_ONLY";
    if let Some(policy) = reader.trimmed(POLICY) {
        match &*policy.value.to_uppercase() {
            "HTTP_ONLY" => {}
            "HTTP_AND_HTTPS" => reader.warn(
                &policy.origin,
                "is HTTP_AND_HTTPS, which YARN takes as HTTP_ONLY",
                help,
            ),
            _ => {
                let problem = format!("cannot be {}", quote(&policy.value));
                reader.refuse(&policy.origin, problem, "write HTTP_ONLY or HTTPS_ONLY");
            }
        }
    }
    if reader.security_flag("hadoop.ssl.enabled") {
        let origin = reader.origin("hadoop.ssl.enabled");
        let help = format!("{help} or, to serve plain HTTP, set this key to false");
        reader.refuse(&origin, "is on, but the web would be served without TLS", help);
    }
}

/// Reads with the keys of the conf directory's `file` too. A diagnostic would show its line of that
/// file, which may hold a password, so the first error is returned as bare text.
fn with_file<T>(
    reader: &Reader,
    file: &str,
    file_wins: bool,
    read: impl FnOnce(&Reader) -> T,
) -> Result<T, String> {
    let loaded = reader.properties.with_file(file, file_wins).and_then(|properties| {
        let reader = Reader::new(&properties, reader.env);
        let value = read(&reader);
        reader.finish(value)
    });
    or_first_error(loaded)
}

fn or_first_error<T>(loaded: Loaded<T>) -> Result<T, String> {
    loaded.into_result().map(|(value, _)| value).map_err(|error| {
        let describe = |Diagnostic { place, message, help, .. }| {
            let place = place.map(|place| format!("{place}: ")).unwrap_or_default();
            let help = help.map(|help| format!("; {help}")).unwrap_or_default();
            format!("{place}{message}{help}")
        };
        error.diagnostics.into_iter().next().map(describe).unwrap_or_default()
    })
}

/// `prefix` is such as `ssl.client.truststore`.
fn store_file(reader: &Reader, prefix: &str) -> Option<StoreFile> {
    let path = reader.trimmed(&format!("{prefix}.location"))?;
    Some(StoreFile {
        path: path.map(|path| reader.properties.path(&path)),
        password: passwords::read(reader, &format!("{prefix}.password")),
    })
}

fn keystore_file(reader: &Reader, prefix: &str) -> Option<KeystoreFile> {
    let key_password = passwords::read(reader, &format!("{prefix}.keypassword"));
    Some(KeystoreFile { store: store_file(reader, prefix)?, key_password })
}

fn ciphers(reader: &Reader, key: &str) -> Vec<String> {
    let Some(list) = reader.text(key) else { return Vec::new() };
    let items = list.value.split([',', '\n']).map(java::trim).filter(|item| !item.is_empty());
    let items: Vec<_> = items.map(str::to_owned).collect();
    if items.iter().any(|item| whole_match(item).is_none()) {
        reader.reject_text(&list, "names of cipher suites, or regular expressions for them");
    }
    items
}

/// Whether TLS 1.2 and TLS 1.3 are allowed. Hadoop leaves both on under its default, `TLSv1.2`.
fn protocols(reader: &Reader) -> [bool; 2] {
    let Some(list) = reader.trimmed(PROTOCOLS).filter(|list| list.value != "TLSv1.2") else {
        return [true; 2];
    };
    let allowed = ["TLSv1.2", "TLSv1.3"].map(|name| java::list(&list.value).contains(&name));
    if allowed == [false; 2] {
        reader.refuse(&list.origin, "has no version that Heddle speaks", "add TLSv1.2 or TLSv1.3");
    }
    allowed
}

/// The settings of HTTPS, if the policy asks for it.
pub(crate) fn read_server(reader: &Reader) -> Option<ServerTls> {
    if scheme(reader) == Scheme::Http {
        check_plain_http(reader);
        return None;
    }
    let [allows_tls_1_2, allows_tls_1_3] = protocols(reader);
    let read = with_file(reader, "ssl-server.xml", false, |reader| {
        let interval = reader.millis("ssl.server.stores.reload.interval");
        let interval = interval.map_or(Duration::from_secs(10), |interval| interval.value);
        Some(ServerTls {
            keystore: keystore_file(reader, "ssl.server.keystore")?,
            allows_tls_1_2,
            allows_tls_1_3,
            reload_interval: Some(interval).filter(|interval| !interval.is_zero()),
            included_ciphers: ciphers(reader, "ssl.server.include.cipher.list"),
            excluded_ciphers: ciphers(reader, "ssl.server.exclude.cipher.list"),
        })
    });
    let (problem, help) = match read {
        Ok(Some(tls)) => return Some(tls),
        Ok(None) => (
            "there is no keystore".to_owned(),
            "set ssl.server.keystore.location in ssl-server.xml",
        ),
        Err(why) => (why, "mend ssl-server.xml, and let the manager's user read it"),
    };
    reader.reject(&reader.origin(POLICY), format!("is HTTPS_ONLY, but {problem}"), help);
    None
}

pub(crate) fn read_client(reader: &Reader) -> ClientTls {
    let file = reader.trimmed("hadoop.ssl.client.conf");
    let file = file.as_ref().map_or("ssl-client.xml", |file| &file.value);
    let read = with_file(reader, file, true, |reader| ClientTls {
        truststore: store_file(reader, "ssl.client.truststore"),
        keystore: keystore_file(reader, "ssl.client.keystore")
            .filter(|_| reader.flag("hadoop.ssl.require.client.cert", false)),
        fault: None,
    });
    read.unwrap_or_else(ClientTls::faulty)
}

/// Reads only whom a client trusts, for a command that is given a URL.
pub fn load_client_tls(dir: &Path, env: &Environment) -> ClientTls {
    let loaded = Properties::read_for_client(dir).map(|all| read_client(&Reader::new(&all, env)));
    or_first_error(loaded).unwrap_or_else(ClientTls::faulty)
}
