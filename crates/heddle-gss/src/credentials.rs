//! Where each side's keys and tickets come from.
//!
//! Each context has a credential of its own, so a keytab that is replaced, or a cache that `kinit`
//! fills anew, counts from the next login on.

use std::ffi::{CStr, CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::handles::Owned;
use crate::library::{KeyValue, KeyValueSet, Library, Oid, OidSet, library};
use crate::{Cause, Context, Error};

static MECHANISMS: [Oid; 2] =
    [Oid::of(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02"), Oid::of(b"\x2b\x06\x01\x05\x05\x02")];
static PRINCIPAL_NAME: Oid = Oid::of(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01");
static SERVICE_NAME: Oid = Oid::of(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04");

const INITIATE: c_int = 1;
const ACCEPT: c_int = 2;
const AS_LONG_AS_POSSIBLE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    Kerberos,
    /// It agrees only on Kerberos. An acceptor also takes bare Kerberos tokens.
    Spnego,
}

impl Mechanism {
    fn oid(self) -> &'static Oid {
        &MECHANISMS[self as usize]
    }

    /// This mechanism, and Kerberos.
    fn oids(self) -> OidSet {
        OidSet::of(&MECHANISMS[..=self as usize])
    }
}

/// The server that an initiator logs in to.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// A principal such as `nn/host@REALM`. Without a realm, it is in the default one.
    Principal(&'a str),
    /// A service and a host, of which the library makes a principal as `krb5.conf` says.
    Service(&'a str, &'a str),
}

/// A server's keys. The library's replay cache refuses a login that was seen before.
#[derive(Clone, Debug)]
pub struct Acceptor {
    keytab: PathBuf,
    principal: Option<String>,
}

impl Acceptor {
    /// Fails unless the keytab has a key for `principal`. With `None`, a ticket may be for any
    /// principal in the keytab.
    pub fn from_keytab(keytab: &Path, principal: Option<&str>) -> Result<Acceptor, Error> {
        let acceptor = Acceptor { keytab: keytab.into(), principal: principal.map(str::to_owned) };
        acceptor.accept(Mechanism::Kerberos)?;
        Ok(acceptor)
    }

    pub fn accept(&self, mechanism: Mechanism) -> Result<Context, Error> {
        let (library, store) = (library()?, [(c"keytab", file(&self.keytab))]);
        let credential = acquire(library, self.principal.as_deref(), mechanism, ACCEPT, &store)?;
        Ok(Context::accepting(library, credential))
    }
}

/// A client's tickets.
#[derive(Clone, Debug)]
pub struct Initiator(Arc<Source>);

#[derive(Debug)]
enum Source {
    /// The lock keeps two threads from filling the cache at once.
    Keytab {
        keytab: PathBuf,
        principal: String,
        cache: Mutex<String>,
    },
    TicketCache(Option<String>),
}

impl Initiator {
    /// Tickets are kept in memory. The library fetches one at the first use, and another once half
    /// of its life has passed.
    pub fn from_keytab(keytab: &Path, principal: &str) -> Initiator {
        static CACHES: AtomicU64 = AtomicU64::new(0);
        let cache = format!("MEMORY:heddle-{}", CACHES.fetch_add(1, Relaxed)).into();
        Initiator(
            Source::Keytab { keytab: keytab.into(), principal: principal.into(), cache }.into(),
        )
    }

    /// `cache` is a name such as `FILE:/tmp/tickets`. With `None`, it is the one that `kinit` fills.
    pub fn from_ticket_cache(cache: Option<&str>) -> Initiator {
        Initiator(Source::TicketCache(cache.map(str::to_owned)).into())
    }

    /// Whose tickets these are. It fails if there is no valid one, and none can be fetched.
    pub fn principal(&self) -> Result<String, Error> {
        let library = library()?;
        let credential = self.credential(library, Mechanism::Kerberos)?;
        let (mut name, mut lifetime) = (Owned::no_name(library), 0);
        // SAFETY: The handle is a credential, and the library fills only the places that it is given.
        library.check(Cause::NoCredentials, |minor| unsafe {
            let (credential, name) = (credential.handle(), name.place());
            (library.gss_inquire_cred)(
                minor,
                credential,
                name,
                &mut lifetime,
                null_mut(),
                null_mut(),
            )
        })?;
        let name = name.display(library)?;
        if lifetime == 0 {
            return Err(Error::new(Cause::Expired, format!("that of {name}")));
        }
        Ok(name)
    }

    pub fn initiate(&self, target: Target, mechanism: Mechanism) -> Result<Context, Error> {
        let library = library()?;
        let target = match target {
            Target::Principal(principal) => Owned::name(library, principal, &PRINCIPAL_NAME)?,
            Target::Service(service, host) => {
                Owned::name(library, &format!("{service}@{host}"), &SERVICE_NAME)?
            }
        };
        let credential = self.credential(library, mechanism)?;
        Ok(Context::initiating(library, credential, target, mechanism.oid()))
    }

    fn credential(&self, library: &'static Library, mechanism: Mechanism) -> Result<Owned, Error> {
        match &*self.0 {
            Source::Keytab { keytab, principal, cache } => {
                let cache = cache.lock();
                let store = [(c"client_keytab", file(keytab)), (c"ccache", cache.as_str().into())];
                acquire(library, Some(principal), mechanism, INITIATE, &store)
            }
            Source::TicketCache(cache) => {
                let store = cache.as_deref().map(|cache| (c"ccache", cache.into()));
                acquire(library, None, mechanism, INITIATE, store.as_slice())
            }
        }
    }
}

/// The prefix keeps a colon in the path from being read as the end of a keytab's type.
fn file(path: &Path) -> Vec<u8> {
    [b"FILE:", path.as_os_str().as_bytes()].concat()
}

fn acquire(
    library: &'static Library,
    principal: Option<&str>,
    mechanism: Mechanism,
    usage: c_int,
    store: &[(&CStr, Vec<u8>)],
) -> Result<Owned, Error> {
    let name = match principal {
        Some(principal) => Owned::name(library, principal, &PRINCIPAL_NAME)?,
        None => Owned::no_name(library),
    };
    let values = store.iter().map(|(_, value)| CString::new(value.as_slice()));
    let values: Vec<CString> = values
        .collect::<Result<_, _>>()
        .map_err(|_| Error::new(Cause::NoCredentials, "a file's name has a zero byte"))?;
    let elements: Vec<KeyValue> = (store.iter().zip(&values))
        .map(|((key, _), value)| KeyValue { key: key.as_ptr(), value: value.as_ptr() })
        .collect();
    let set = KeyValueSet { count: elements.len() as u32, elements: elements.as_ptr() };
    let store = if elements.is_empty() { std::ptr::null() } else { &raw const set };
    let mut credential = Owned::no_credential(library);
    // SAFETY: The store's strings outlive the call, and the library copies what it keeps.
    library.check(Cause::NoCredentials, |minor| unsafe {
        (library.gss_acquire_cred_from)(
            minor,
            name.handle(),
            AS_LONG_AS_POSSIBLE,
            &mechanism.oids(),
            usage,
            store,
            credential.place(),
            null_mut(),
            null_mut(),
        )
    })?;
    if mechanism == Mechanism::Spnego {
        // SPNEGO would otherwise agree on any mechanism that is installed, such as NTLM.
        // SAFETY: The handle is a credential, and the library copies the set.
        library.check(Cause::Other, |minor| unsafe {
            (library.gss_set_neg_mechs)(minor, credential.handle(), &Mechanism::Kerberos.oids())
        })?;
    }
    Ok(credential)
}
