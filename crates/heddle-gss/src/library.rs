//! The library's functions, as RFC 2744 and MIT's extensions declare them.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::LazyLock;

use crate::{Cause, Error};

const FILE: &str = "libgssapi_krb5.so.2";

/// A name, a credential or a context, which only the library looks into.
pub type Handle = *mut c_void;

/// Bytes that the library only reads.
#[repr(C)]
pub struct Input<'a> {
    length: usize,
    value: *const u8,
    bytes: PhantomData<&'a [u8]>,
}

impl Input<'_> {
    pub fn of(bytes: &[u8]) -> Input<'_> {
        Input { length: bytes.len(), value: bytes.as_ptr(), bytes: PhantomData }
    }
}

/// Bytes that the library has allocated.
#[repr(C)]
pub struct Buffer {
    pub length: usize,
    pub value: *mut u8,
}

#[repr(C)]
pub struct Oid {
    length: u32,
    elements: *const u8,
}

// SAFETY: It points to constant bytes.
unsafe impl Sync for Oid {}

impl Oid {
    pub const fn of(der: &'static [u8]) -> Oid {
        Oid { length: der.len() as u32, elements: der.as_ptr() }
    }
}

#[repr(C)]
pub struct OidSet {
    count: usize,
    elements: *const Oid,
}

impl OidSet {
    pub fn of(oids: &'static [Oid]) -> OidSet {
        OidSet { count: oids.len(), elements: oids.as_ptr() }
    }
}

#[repr(C)]
pub struct KeyValue {
    pub key: *const c_char,
    pub value: *const c_char,
}

#[repr(C)]
pub struct KeyValueSet {
    pub count: u32,
    pub elements: *const KeyValue,
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)+) => {
        pub struct Library {
            $(pub $name: unsafe extern "C" fn($($argument: $type),*) $(-> $result)?,)+
            /// The functions are valid for as long as this is open.
            _file: libloading::Library,
        }

        fn load() -> Result<Library, libloading::Error> {
            // SAFETY: The system's library does nothing unsound as it is loaded, and each function
            // has the type that its header gives it.
            unsafe {
                let file = libloading::Library::new(FILE)?;
                Ok(Library { $($name: *file.get(stringify!($name).as_bytes())?,)+ _file: file })
            }
        }
    };
}

functions! {
    gss_accept_sec_context(
        minor: *mut u32, context: *mut Handle, credential: Handle, input: *const Input<'_>,
        bindings: *const c_void, initiator: *mut Handle, mechanism: *mut *const Oid,
        output: *mut Buffer, flags: *mut u32, lifetime: *mut u32, delegated: *mut Handle
    ) -> u32;
    gss_acquire_cred_from(
        minor: *mut u32, name: Handle, lifetime: u32, mechanisms: *const OidSet, usage: c_int,
        store: *const KeyValueSet, credential: *mut Handle, actual: *mut *mut OidSet,
        actual_lifetime: *mut u32
    ) -> u32;
    gss_delete_sec_context(minor: *mut u32, context: *mut Handle, output: *mut Buffer) -> u32;
    gss_display_name(
        minor: *mut u32, name: Handle, output: *mut Buffer, kind: *mut *const Oid
    ) -> u32;
    gss_display_status(
        minor: *mut u32, status: u32, kind: c_int, mechanism: *const Oid, more: *mut u32,
        output: *mut Buffer
    ) -> u32;
    gss_import_name(
        minor: *mut u32, input: *const Input<'_>, kind: *const Oid, name: *mut Handle
    ) -> u32;
    gss_init_sec_context(
        minor: *mut u32, credential: Handle, context: *mut Handle, target: Handle,
        mechanism: *const Oid, wanted: u32, lifetime: u32, bindings: *const c_void,
        input: *const Input<'_>, actual: *mut *const Oid, output: *mut Buffer, flags: *mut u32,
        actual_lifetime: *mut u32
    ) -> u32;
    gss_inquire_context(
        minor: *mut u32, context: Handle, initiator: *mut Handle, acceptor: *mut Handle,
        lifetime: *mut u32, mechanism: *mut *const Oid, flags: *mut u32, is_initiator: *mut c_int,
        is_open: *mut c_int
    ) -> u32;
    gss_inquire_cred(
        minor: *mut u32, credential: Handle, name: *mut Handle, lifetime: *mut u32,
        usage: *mut c_int, mechanisms: *mut *mut OidSet
    ) -> u32;
    gss_release_buffer(minor: *mut u32, buffer: *mut Buffer) -> u32;
    gss_release_cred(minor: *mut u32, credential: *mut Handle) -> u32;
    gss_release_name(minor: *mut u32, name: *mut Handle) -> u32;
    gss_set_neg_mechs(minor: *mut u32, credential: Handle, mechanisms: *const OidSet) -> u32;
    gss_unwrap(
        minor: *mut u32, context: Handle, input: *const Input<'_>, output: *mut Buffer,
        is_encrypted: *mut c_int, quality: *mut u32
    ) -> u32;
    gss_wrap(
        minor: *mut u32, context: Handle, encrypts: c_int, quality: u32, input: *const Input<'_>,
        is_encrypted: *mut c_int, output: *mut Buffer
    ) -> u32;
    krb5_init_context(context: *mut Handle) -> i32;
    krb5_free_context(context: Handle);
    krb5_get_default_realm(context: Handle, realm: *mut *mut c_char) -> i32;
    krb5_free_default_realm(context: Handle, realm: *mut c_char);
    krb5_get_host_realm(context: Handle, host: *const c_char, realms: *mut *mut *mut c_char) -> i32;
    krb5_free_host_realm(context: Handle, realms: *const *mut c_char) -> i32;
}

pub fn library() -> Result<&'static Library, Error> {
    static LOADED: LazyLock<Result<Library, Error>> = LazyLock::new(|| {
        load().map_err(|error| {
            let reason = std::error::Error::source(&error).unwrap_or(&error);
            Error::new(Cause::NoLibrary, reason.to_string())
        })
    });
    LOADED.as_ref().map_err(Error::clone)
}

/// The realm of principals that name none.
pub fn default_realm() -> Result<String, Error> {
    let library = library()?;
    let (mut context, mut realm) = (null_mut(), null_mut());
    // SAFETY: The context and the realm are used only once they have been made, and until they are
    // freed. The realm is a C string.
    let found = unsafe {
        if (library.krb5_init_context)(&mut context) != 0 {
            return Err(Error::new(Cause::Other, "krb5.conf cannot be read"));
        }
        let found = ((library.krb5_get_default_realm)(context, &mut realm) == 0).then(|| {
            let text = CStr::from_ptr(realm).to_string_lossy().into_owned();
            (library.krb5_free_default_realm)(context, realm);
            text
        });
        (library.krb5_free_context)(context);
        found
    };
    found.ok_or_else(|| Error::new(Cause::Other, "krb5.conf sets no default_realm"))
}

/// The realm that `[domain_realm]` gives a host's services, or else the default one. As in Java, the
/// name is taken as it is, and is not looked up.
pub fn host_realm(host: &str) -> Result<String, Error> {
    let library = library()?;
    let host =
        CString::new(host).map_err(|_| Error::new(Cause::Other, "a name has a zero byte"))?;
    let (mut context, mut realms) = (null_mut(), null_mut());
    // SAFETY: The context and the list are used only once they have been made, and until they are
    // freed. The list is of C strings, and ends in a null pointer.
    let found = unsafe {
        if (library.krb5_init_context)(&mut context) != 0 {
            return Err(Error::new(Cause::Other, "krb5.conf cannot be read"));
        }
        let mut first = None;
        if (library.krb5_get_host_realm)(context, host.as_ptr(), &mut realms) == 0 {
            first = (!(*realms).is_null())
                .then(|| CStr::from_ptr(*realms).to_string_lossy().into_owned());
            (library.krb5_free_host_realm)(context, realms);
        }
        (library.krb5_free_context)(context);
        first
    };
    found.filter(|realm| !realm.is_empty()).map_or_else(default_realm, Ok)
}
