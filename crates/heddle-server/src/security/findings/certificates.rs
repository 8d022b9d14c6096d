//! Keystores that cannot be opened, and certificates that have ended or soon will.

use std::time::{SystemTime, UNIX_EPOCH};

use heddle_config::{ClientTls, Config, Diagnostic, StoreFile, ZooKeeperSecurity};
use heddle_tls::{
    CertificateInfo, FormatError, ServerIdentity, TlsError, client_config, describe, key_pair,
    trusted,
};

use super::unusable;

const DAY_MILLIS: u64 = 24 * 3600 * 1000;
const DAYS_OF_NOTICE: u64 = 30;

pub(super) fn check_web(config: &Config) -> Vec<Diagnostic> {
    let Some(settings) = &config.web.tls else { return Vec::new() };
    match ServerIdentity::load(settings) {
        Ok(identity) => {
            let store = &settings.keystore.store;
            identity.certificates().iter().filter_map(|own| check_dates(store, own)).collect()
        }
        Err(why) => vec![finding(why)],
    }
}

/// A store that has been read is as wrong on the manager's machine as it is here.
fn finding(why: TlsError) -> Diagnostic {
    match &why {
        TlsError::Store { cause: FormatError::Io(_), .. } | TlsError::Provider { .. } => {
            unusable(why)
        }
        _ => Diagnostic::error(why.to_string()),
    }
}

pub(super) fn check_zookeeper(security: &ZooKeeperSecurity) -> Vec<Diagnostic> {
    let Some(stores) = security.tls.as_ref().map(|tls| tls.client()) else { return Vec::new() };
    client_config(&stores).map_or_else(|why| vec![finding(why)], |_| check_client(&stores))
}

/// A truststore often keeps old authorities, so it is a finding only if all of them have ended.
pub(super) fn check_client(stores: &ClientTls) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    if let Some(file) = &stores.keystore {
        let chain = key_pair(file).map(|pair| pair.chain).unwrap_or_default();
        found.extend(chain.iter().filter_map(|own| check_dates(&file.store, &describe(own)?)));
    }
    if let Some(file) = &stores.truststore {
        let all = trusted(file).unwrap_or_default();
        let last = all.iter().filter_map(describe).max_by_key(|authority| authority.ends);
        found.extend(last.and_then(|last| check_dates(file, &last)));
    }
    found
}

fn check_dates(store: &StoreFile, certificate: &CertificateInfo) -> Option<Diagnostic> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() * 1000;
    let (starts, ends) = (certificate.starts.0, certificate.ends.0);
    let days = |time: u64| match now.abs_diff(time) / DAY_MILLIS {
        0 => "less than a day".to_owned(),
        1 => "a day".to_owned(),
        days => format!("{days} days"),
    };
    let problem = if ends < now {
        format!("expired {} ago", days(ends))
    } else if now < starts {
        format!("is not valid for {} yet", days(starts))
    } else if ends - now < DAYS_OF_NOTICE * DAY_MILLIS {
        format!("expires in {}", days(ends))
    } else {
        return None;
    };
    let (subject, path, key) =
        (&certificate.subject, store.path.value.display(), &store.path.origin.key);
    let warning =
        Diagnostic::warning(format!("the certificate {subject} in {path} ({key}) {problem}"));
    Some(warning.help("put a valid one in its place; the manager needs no restart"))
}
