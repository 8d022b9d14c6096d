//! The passwords and certificates with which a directory is asked.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use heddle_config::{
    ClientTls, KeystoreFile, LdapPassword, LdapSettings, LdapStore, Password, Secret, StoreFile,
};
use heddle_model::Setting;
use heddle_tls::TlsError;
use heddle_tls::rustls::ClientConfig;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CredentialsError {
    #[error(transparent)]
    Store(#[from] TlsError),
    #[error(transparent)]
    File(#[from] std::io::Error),
}

pub(crate) struct Credentials {
    /// A user without a password is left out, since that bind would be an anonymous one.
    logins: Vec<(String, Secret)>,
    /// The login that was last accepted. To repeat a refused one could get its account locked.
    accepted: AtomicUsize,
    tls: Option<(ClientTls, Arc<ClientConfig>)>,
}

impl Credentials {
    /// It blocks.
    pub fn read(settings: &LdapSettings) -> Result<Credentials, CredentialsError> {
        let mut logins = Vec::new();
        for user in &settings.bind_users {
            logins.extend(reveal(&user.password)?.map(|password| (user.name.clone(), password)));
        }
        let tls = settings.uses_tls().then(|| tls(settings)).transpose()?;
        Ok(Credentials { logins, accepted: 0.into(), tls })
    }

    pub fn is_anonymous(&self) -> bool {
        self.logins.is_empty()
    }

    /// Each login with its number, in the order in which to try them.
    pub(super) fn logins(&self) -> impl Iterator<Item = (usize, &(String, Secret))> {
        let first = self.accepted.load(Ordering::Relaxed);
        self.logins.iter().enumerate().cycle().skip(first).take(self.logins.len())
    }

    pub(super) fn note_accepted(&self, number: usize) {
        self.accepted.store(number, Ordering::Relaxed);
    }

    pub fn stores(&self) -> Option<&ClientTls> {
        self.tls.as_ref().map(|(stores, _)| stores)
    }

    pub(super) fn tls(&self) -> Option<Arc<ClientConfig>> {
        self.tls.as_ref().map(|(_, config)| config.clone())
    }
}

/// As in Hadoop, a provider that cannot be opened does not hide a password in a later place.
fn reveal(password: &LdapPassword) -> Result<Option<Secret>, CredentialsError> {
    let (is_given, mut failure) = (|secret: &Secret| !secret.expose().is_empty(), None);
    for place in &password.places {
        match heddle_tls::reveal(place) {
            Ok(Some(secret)) if is_given(&secret) => return Ok(Some(secret)),
            Ok(_) => {}
            Err(error) => failure = Some(error),
        }
    }
    match (password.read_file()?.filter(is_given), failure) {
        (None, Some(error)) => Err(error.into()),
        (found, _) => Ok(found),
    }
}

fn tls(settings: &LdapSettings) -> Result<(ClientTls, Arc<ClientConfig>), CredentialsError> {
    let file = |store: &LdapStore| {
        let password =
            Password::plain(&format!("{}.password", store.key), reveal(&store.password)?);
        let path = Setting::unset(&store.key, store.path.clone());
        Ok::<_, CredentialsError>(StoreFile { path, password })
    };
    let keystore = settings.keystore.as_ref().map(file).transpose()?;
    let stores = ClientTls {
        truststore: settings.truststore.as_ref().map(file).transpose()?,
        keystore: keystore
            .map(|store| KeystoreFile { key_password: store.password.clone(), store }),
        fault: None,
    };
    let config = heddle_tls::client_config(&stores)?;
    Ok((stores, config))
}
