//! Keytabs that cannot be read, that anyone can read, or that lack their principal.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use heddle_config::{
    Address, Config, Diagnostic, PrincipalName, ZooKeeperCredential, ZooKeeperSecurity, read_file,
    read_keytab,
};
use heddle_model::Setting;

use super::unusable;
use crate::security::own_principal;
use crate::security::zookeeper::client_principal;

const PRINCIPALS_SHOWN: usize = 5;

/// A keytab that has been read.
struct Keytab {
    /// Its path and the setting that names it, for messages.
    name: String,
    principals: BTreeSet<String>,
}

impl Keytab {
    fn read(path: &Path, setting: &str) -> Result<Keytab, Box<Diagnostic>> {
        let name = format!("{} ({setting})", path.display());
        match read_keytab(path) {
            Ok(principals) => Ok(Keytab { name, principals }),
            Err(why) if why.kind() == ErrorKind::InvalidData => {
                let error = Diagnostic::error(format!("the keytab {name} cannot be used: {why}"));
                Err(error.help("name a file that ktadd or ktutil has written").into())
            }
            Err(why) => {
                Err(unusable(format!("the keytab {name} cannot be read here: {why}")).into())
            }
        }
    }

    /// A principal without a realm is taken to be of any.
    fn has(&self, principal: &str) -> bool {
        let is_it = |own: &String| {
            own.strip_prefix(principal).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
        };
        self.principals.iter().any(is_it)
    }

    /// `written` is the setting's value, and `meant` is what it may expand to.
    fn lacks(&self, written: &str, meant: &[String]) -> Option<Diagnostic> {
        if meant.is_empty() || meant.iter().any(|principal| self.has(principal)) {
            return None;
        }
        let shown: Vec<_> = self.principals.iter().take(PRINCIPALS_SHOWN).cloned().collect();
        let held = if shown.is_empty() { "none".to_owned() } else { shown.join(", ") };
        let (name, meant) = (&self.name, meant.join(" or "));
        let lack = format!("the keytab {name} has no key for {meant}; it has {held}");
        let is_of_other_host = written.split_once("_HOST").is_some_and(|(service, realm)| {
            let is_like = |own: &String| own.starts_with(service) && own.ends_with(realm);
            self.principals.iter().any(is_like)
        });
        Some(if !is_of_other_host {
            Diagnostic::error(lack).help("add the key with ktadd, or name a principal that it has")
        } else {
            let help = "write the host's name in place of _HOST, or give the manager the name that \
                        the keytab has, in yarn.resourcemanager.hostname and in DNS";
            Diagnostic::error(format!("_HOST in {written} expands to another name: {lack}"))
                .help(help)
        })
    }
}

/// `addresses` are those whose host `_HOST` may stand for.
pub(super) async fn check(
    principal: &Setting<PrincipalName>,
    path: &Setting<PathBuf>,
    addresses: impl Iterator<Item = Address>,
) -> Vec<Diagnostic> {
    let keytab = match Keytab::read(&path.value, &path.origin.key.text()) {
        Ok(keytab) => keytab,
        Err(unreadable) => return vec![unreadable.at(path.origin.place.clone())],
    };
    let (mut meant, mut found) = (Vec::new(), Vec::new());
    for address in addresses {
        match own_principal(&principal.value, &address).await {
            Ok(own) if meant.contains(&own) => {}
            Ok(own) => meant.push(own),
            Err(why) => found.push(unknown_host(principal.value.as_str(), &why)),
        }
    }
    found.extend(keytab.lacks(principal.value.as_str(), &meant));
    found.into_iter().map(|finding| finding.at(principal.origin.place.clone())).collect()
}

/// A file that is only the default need not exist, as a single manager has no use for it.
pub(super) fn check_cookie_secret(file: &Setting<PathBuf>) -> Option<Diagnostic> {
    let place = file.origin.place.clone()?;
    let why = match read_file(&file.value) {
        Ok(content) => content.is_empty().then(|| "it is empty".to_owned())?,
        Err(error) => error.to_string(),
    };
    let (path, key) = (file.value.display(), &file.origin.key);
    let warning = Diagnostic::warning(format!(
        "the cookies' secret {path} ({key}) cannot be used here: {why}"
    ));
    Some(warning.at(Some(place)).help("without it, no other server takes this manager's cookies"))
}

pub(super) async fn check_zookeeper(security: &ZooKeeperSecurity) -> Option<Diagnostic> {
    let login = security.login.as_ref()?;
    let ZooKeeperCredential::Keytab { principal, keytab } = &login.credential else { return None };
    let keytab = match Keytab::read(keytab, &login.source) {
        Ok(keytab) => keytab,
        Err(unreadable) => return Some(*unreadable),
    };
    match client_principal(principal).await {
        Ok(meant) => keytab.lacks(principal, &[meant]),
        Err(why) => Some(unknown_host(principal, &why)),
    }
}

fn unknown_host(principal: &str, why: &std::io::Error) -> Diagnostic {
    let message =
        format!("_HOST in {principal} stands for this machine, whose name cannot be found: {why}");
    Diagnostic::error(message).help("write the host's name in its place").unsupported()
}

pub(super) fn check_modes(config: &Config) -> Vec<Diagnostic> {
    let own = config.security.kerberos.as_ref().map(|kerberos| &kerberos.keytab.value);
    let spnego = config.web.login.as_ref().and_then(|login| login.spnego.as_ref());
    let for_web = spnego.map(|spnego| &spnego.keytab.value);
    let login =
        config.failover.as_ref().and_then(|failover| failover.zookeeper.security.login.as_ref());
    let for_zookeeper = login.and_then(|login| match &login.credential {
        ZooKeeperCredential::Keytab { keytab, .. } => Some(keytab),
        ZooKeeperCredential::TicketCache(_) => None,
    });
    let is_open = |path: &&_| {
        std::fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o004 != 0)
    };
    let warning = |what: &str, path: &PathBuf, whom: &str| {
        let message = format!("anyone may read {what} {}, and so pass for {whom}", path.display());
        Diagnostic::warning(message).help("change its mode to 400")
    };
    let keytabs = BTreeSet::from_iter([own, for_web, for_zookeeper].into_iter().flatten());
    let keytabs = keytabs.into_iter().filter(is_open);
    let secret = spnego.and_then(|spnego| spnego.cookie.secret_file.as_ref());
    let secret = secret.map(|file| &file.value).filter(is_open);
    keytabs
        .map(|path| warning("the keytab", path, "the manager"))
        .chain(secret.map(|path| warning("the cookies' secret", path, "any user on the web")))
        .collect()
}
