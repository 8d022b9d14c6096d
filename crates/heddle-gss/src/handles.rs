//! Owners of what the library allocates, and the reading of a call's status.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use crate::library::{Buffer, Handle, Input, Library, Oid};
use crate::{Cause, Error};

/// The only status, other than 0, that is no failure.
pub const CONTINUE_NEEDED: u32 = 1;

const MAJOR_STATUS: c_int = 1;
const MINOR_STATUS: c_int = 2;

impl Library {
    /// Makes a call, which is given the place for its minor status. Returns the major status.
    pub fn check(
        &'static self,
        usual: Cause,
        call: impl FnOnce(*mut u32) -> u32,
    ) -> Result<u32, Error> {
        let mut minor = 0;
        let major = call(&mut minor);
        if major <= CONTINUE_NEEDED {
            return Ok(major);
        }
        let (status, kind) = if minor == 0 { (major, MAJOR_STATUS) } else { (minor, MINOR_STATUS) };
        let mut text = Output::new(self);
        // SAFETY: Every pointer is to a live value, or null where the library allows that.
        unsafe { (self.gss_display_status)(&mut 0, status, kind, null(), &mut 0, text.place()) };
        // The text can have names from a token that nobody has vouched for.
        let text = String::from_utf8_lossy(text.bytes());
        let detail: String = text.chars().filter(|c| !c.is_control()).take(500).collect();
        let cause = Cause::of_status(major, minor).or_else(|| Cause::of_text(&detail));
        Err(Error::new(cause.unwrap_or(usual), detail))
    }
}

pub struct Output {
    library: &'static Library,
    buffer: Buffer,
}

impl Output {
    pub fn new(library: &'static Library) -> Output {
        Output { library, buffer: Buffer { length: 0, value: null_mut() } }
    }

    pub fn place(&mut self) -> *mut Buffer {
        &mut self.buffer
    }

    pub fn bytes(&self) -> &[u8] {
        if self.buffer.value.is_null() {
            return &[];
        }
        // SAFETY: The library has put that many bytes there, and they stay until the drop.
        unsafe { std::slice::from_raw_parts(self.buffer.value, self.buffer.length) }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // SAFETY: The buffer is empty or the library's own.
        unsafe { (self.library.gss_release_buffer)(&mut 0, &mut self.buffer) };
    }
}

/// A name or a credential, or null for none.
pub struct Owned {
    handle: Handle,
    release: unsafe extern "C" fn(*mut u32, *mut Handle) -> u32,
}

// SAFETY: The library's objects belong to no thread, and this is the only pointer to this one.
unsafe impl Send for Owned {}

impl Owned {
    pub fn no_name(library: &'static Library) -> Owned {
        Owned { handle: null_mut(), release: library.gss_release_name }
    }

    pub fn no_credential(library: &'static Library) -> Owned {
        Owned { handle: null_mut(), release: library.gss_release_cred }
    }

    pub fn name(library: &'static Library, text: &str, kind: &Oid) -> Result<Owned, Error> {
        let (mut name, text) = (Owned::no_name(library), Input::of(text.as_bytes()));
        // SAFETY: Every pointer is to a live value.
        library.check(Cause::Other, |minor| unsafe {
            (library.gss_import_name)(minor, &text, kind, name.place())
        })?;
        Ok(name)
    }

    /// The text of a name. Two names that differ never give the same text.
    pub fn display(&self, library: &'static Library) -> Result<String, Error> {
        let mut text = Output::new(library);
        // SAFETY: The handle is a name, and the other pointers are to live values or may be null.
        library.check(Cause::Other, |minor| unsafe {
            (library.gss_display_name)(minor, self.handle, text.place(), null_mut())
        })?;
        String::from_utf8(text.bytes().to_vec())
            .map_err(|_| Error::new(Cause::Other, "the principal is not in UTF-8"))
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn place(&mut self) -> *mut Handle {
        &mut self.handle
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: The function is the one for this kind of handle, which is not used again.
            unsafe { (self.release)(&mut 0, &mut self.handle) };
        }
    }
}
