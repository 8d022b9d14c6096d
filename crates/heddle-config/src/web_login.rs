//! How visitors to the web address prove who they are.

use std::path::PathBuf;
use std::time::Duration;

use heddle_model::{Setting, UserName};

use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{PrincipalName, java, security, web};

const PREFIX: &str = "hadoop.http.authentication.";
const SECURITY: &str = "hadoop.security.authentication";
const TYPE: &str = "hadoop.http.authentication.type";
const ANONYMOUS_READS: &str = "heddle.web.anonymous-reads";
pub(crate) const FILTERS: &str = "hadoop.http.filter.initializers";
pub(crate) const STATIC_USER_FILTER: &str = "org.apache.hadoop.http.lib.StaticUserWebFilter";
pub(crate) const PLAIN_FILTER: &str = "org.apache.hadoop.security.AuthenticationFilterInitializer";
pub(crate) const TOKEN_FILTER: &str =
    "org.apache.hadoop.yarn.server.security.http.RMAuthenticationFilterInitializer";
pub(crate) const PROXY_USER_FILTER: &str =
    "org.apache.hadoop.security.authentication.server.ProxyUserAuthenticationFilterInitializer";

/// The rules of a web address that takes no name on trust.
#[derive(Clone, Debug, PartialEq)]
pub struct WebLogin {
    /// `None`: the cluster has Kerberos, but its web address has no way to ask for a ticket.
    pub spnego: Option<SpnegoSettings>,
    /// The paths that anyone may read.
    pub open_paths: Vec<String>,
    /// Whether anyone may read every path. That is never so with SPNEGO.
    pub has_anonymous_reads: bool,
    /// Who such a reader is.
    pub static_user: UserName,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SpnegoSettings {
    /// `*` stands for every `HTTP/` principal in the keytab.
    pub principal: Setting<PrincipalName>,
    pub keytab: Setting<PathBuf>,
    pub takes_tokens: bool,
    pub takes_do_as: bool,
    pub cookie: CookieSettings,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CookieSettings {
    /// Hadoop's name for the kind of login. A cookie of another kind is not taken.
    pub kind: &'static str,
    /// `None`: each manager makes a secret of its own.
    pub secret_file: Option<Setting<PathBuf>>,
    pub validity: Duration,
    pub max_inactive: Option<Duration>,
    pub domain: Option<String>,
    pub path: String,
    /// Whether a browser is to keep it when it closes.
    pub is_persistent: bool,
}

fn key(name: &str) -> String {
    format!("{PREFIX}{name}")
}

pub(crate) fn is_spnego(reader: &Reader) -> bool {
    reader.trimmed(TYPE).is_some_and(|kind| kind.value.eq_ignore_ascii_case("kerberos"))
}

pub(crate) fn has_filter(reader: &Reader, class: &str) -> bool {
    reader.text(FILTERS).is_some_and(|list| java::list(&list.value).contains(&class))
}

fn trusts_names(reader: &Reader) -> bool {
    !is_spnego(reader) && !security::is_kerberos(reader)
}

/// Whether `?user.name` counts. Hadoop adds the filter that reads it only to the default list.
pub(crate) fn takes_names(reader: &Reader) -> bool {
    let list = reader.text(FILTERS).map(|list| list.value).unwrap_or_default();
    trusts_names(reader)
        && (java::list(&list).iter().all(|class| *class == STATIC_USER_FILTER)
            || [PLAIN_FILTER, TOKEN_FILTER, PROXY_USER_FILTER]
                .iter()
                .any(|f| has_filter(reader, f)))
}

/// Returns `None` where no name is taken on trust.
pub(crate) fn name_cookie(reader: &Reader) -> Option<CookieSettings> {
    let is_plain = has_filter(reader, PLAIN_FILTER) || has_filter(reader, PROXY_USER_FILTER);
    let kind = if is_plain { "simple" } else { "simple-dt" };
    takes_names(reader).then(|| reader.leniently(|| cookie(reader, kind)))
}

/// Returns `None` where a visitor's own word is taken for who they are.
pub(crate) fn read(reader: &Reader) -> Option<WebLogin> {
    let is_spnego = is_spnego(reader);
    if let Some(kind) = reader.trimmed(TYPE)
        && !is_spnego
        && !kind.value.eq_ignore_ascii_case("simple")
    {
        let problem = format!("is {}, a web authentication that Heddle lacks", quote(&kind.value));
        reader.refuse(&kind.origin, problem, "use kerberos or simple");
    }
    if trusts_names(reader) {
        return None;
    }
    let has_anonymous_reads = reader.security_flag(ANONYMOUS_READS);
    if is_spnego {
        for unused in [ANONYMOUS_READS, "heddle.console.trusted-proxy.hosts"] {
            if reader.is_set(unused) {
                let problem = "has no effect, as every visitor logs in with Kerberos or a token";
                reader.warn(&reader.origin(unused), problem, "remove it");
            }
        }
    } else if !has_anonymous_reads && !reader.is_rejected(SECURITY) {
        let problem = "is kerberos but the web has no login, so Heddle refuses its visitors";
        let help =
            format!("set {TYPE} to kerberos, or {ANONYMOUS_READS} to true to let anyone read");
        reader.warn_unportable(&reader.origin(SECURITY), problem, &help);
    }
    Some(WebLogin {
        spnego: is_spnego.then(|| spnego(reader)).flatten(),
        open_paths: open_paths(reader),
        has_anonymous_reads: has_anonymous_reads && !is_spnego,
        static_user: web::static_user(reader),
    })
}

fn open_paths(reader: &Reader) -> Vec<String> {
    let Some(list) = reader.text(&key("kerberos.endpoint.whitelist")) else { return Vec::new() };
    let paths = list.value.split([',', '\n']).map(java::trim).filter(|path| !path.is_empty());
    let paths: Vec<_> = paths.map(str::to_owned).collect();
    let is_word = |name: &str| {
        !name.is_empty() && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
    };
    if !paths.iter().all(|path| path.strip_prefix('/').is_some_and(is_word)) {
        reader.reject_text(&list, "paths of one word each, such as /jmx,/health");
    }
    paths
}

/// A file's setting, whose default is `name` in the home directory.
fn file(reader: &Reader, key: &str, name: &str) -> Setting<PathBuf> {
    let set = reader.trimmed(key).map(|path| path.map(|path| reader.properties.path(&path)));
    set.unwrap_or_else(|| Setting::unset(key, reader.env.home.join(name)))
}

fn spnego(reader: &Reader) -> Option<SpnegoSettings> {
    let [plain, with_tokens, with_do_as] =
        [PLAIN_FILTER, TOKEN_FILTER, PROXY_USER_FILTER].map(|class| has_filter(reader, class));
    let has_filter = plain || with_tokens || with_do_as;
    if !has_filter {
        let problem = "is kerberos, so Heddle asks for a ticket, but Hadoop would not";
        let help = format!("add {PLAIN_FILTER} to {FILTERS}");
        reader.warn_unportable(&reader.origin(TYPE), problem, &help);
    }
    // Hadoop's manager puts its own filter in the place of the plain one.
    let is_replaced = (plain || !has_filter)
        && security::is_kerberos(reader)
        && reader.flag("yarn.resourcemanager.webapp.delegation-token-auth-filter.enabled", true);
    let words = |key: &str| {
        let text = reader.trimmed(key)?.value;
        Some(text.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
    };
    let rules = key("kerberos.name.rules");
    if words(&rules).is_some_and(|own| Some(own) != words("hadoop.security.auth_to_local")) {
        let problem = "differs from hadoop.security.auth_to_local, which Heddle uses everywhere";
        reader.refuse(&reader.origin(&rules), problem, "put the rules there, and remove this key");
    }
    let Some(principal) = security::principal(reader, &key("kerberos.principal")) else {
        let problem = format!("is kerberos, but {} is not set", key("kerberos.principal"));
        reader.reject(&reader.origin(TYPE), problem, "set it, as to HTTP/_HOST@REALM");
        return None;
    };
    if principal.value.as_str() != "*" && !principal.value.as_str().starts_with("HTTP/") {
        let problem = "is no principal for which a web client would get a ticket";
        reader.reject(&principal.origin, problem, "write it as in HTTP/_HOST@REALM, or write *");
    }
    let takes_tokens = with_tokens || is_replaced;
    Some(SpnegoSettings {
        principal,
        keytab: file(reader, &key("kerberos.keytab"), "hadoop.keytab"),
        takes_tokens,
        takes_do_as: takes_tokens || with_do_as,
        cookie: cookie(reader, if takes_tokens { "kerberos-dt" } else { "kerberos" }),
    })
}

fn cookie(reader: &Reader, kind: &'static str) -> CookieSettings {
    let provider = reader.trimmed(&key("signer.secret.provider"));
    let provider = provider.filter(|provider| provider.value != "file");
    if let Some(provider) = provider.as_ref().filter(|provider| provider.value != "random") {
        let problem = format!(
            "is {}, which Heddle lacks, so no other server takes this manager's cookies",
            quote(&provider.value)
        );
        reader.warn(&provider.origin, problem, format!("share {}", key("signature.secret.file")));
    }
    let attribute = |name: &str| {
        reader.trimmed(&key(name))?;
        let is_plain = |text: &&str| text.bytes().all(|c| c.is_ascii_graphic() && c != b';');
        let parse = |text: &str| Some(java::trim(text)).filter(is_plain).map(str::to_owned);
        Some(reader.parsed(&key(name), "ASCII text with no space or semicolon", parse)?.value)
    };
    let secret = key("signature.secret.file");
    let max_inactive = reader.seconds_or(&key("token.max-inactive-interval"), -1);
    CookieSettings {
        kind,
        secret_file: provider
            .is_none()
            .then(|| file(reader, &secret, "hadoop-http-auth-signature-secret")),
        validity: reader.seconds_or(&key("token.validity"), 36_000),
        max_inactive: Some(max_inactive).filter(|time| !time.is_zero()),
        domain: attribute("cookie.domain"),
        path: attribute("cookie.path").unwrap_or_else(|| "/".to_owned()),
        is_persistent: reader.flag(&key("cookie.persistent"), false),
    }
}
