//! One login, on either side, and the protection of the messages that follow it.

use std::ptr::{null, null_mut};

use crate::handles::{CONTINUE_NEEDED, Output, Owned};
use crate::library::{Handle, Input, Library, Oid};
use crate::{Cause, Error};

const MUTUAL: u32 = 2;
const REPLAY: u32 = 4;
const SEQUENCE: u32 = 8;
const CONFIDENTIALITY: u32 = 16;
const INTEGRITY: u32 = 32;
const ANONYMOUS: u32 = 64;

pub struct Context {
    library: &'static Library,
    handle: Handle,
    state: State,
    is_initiator: bool,
}

enum State {
    Accepting { credential: Owned },
    Initiating { credential: Owned, target: Owned, mechanism: &'static Oid },
    Complete,
    Failed,
}

// SAFETY: A context belongs to no thread, and this is the only pointer to it.
unsafe impl Send for Context {}

impl Context {
    pub(crate) fn accepting(library: &'static Library, credential: Owned) -> Context {
        let state = State::Accepting { credential };
        Context { library, handle: null_mut(), state, is_initiator: false }
    }

    pub(crate) fn initiating(
        library: &'static Library,
        credential: Owned,
        target: Owned,
        mechanism: &'static Oid,
    ) -> Context {
        let state = State::Initiating { credential, target, mechanism };
        Context { library, handle: null_mut(), state, is_initiator: true }
    }

    /// Takes the peer's token, and gives the one to send, which may be empty. An initiator begins
    /// with no bytes, and always has the server prove itself. A failure ends the context.
    pub fn step(&mut self, token: &[u8]) -> Result<Vec<u8>, Error> {
        let (library, input) = (self.library, Input::of(token));
        let (mut output, mut flags) = (Output::new(library), 0);
        let state = std::mem::replace(&mut self.state, State::Failed);
        let status = match &state {
            // SAFETY: The handles are of the right kinds, and the other pointers are to live values
            // or may be null.
            State::Accepting { credential } => library.check(Cause::WrongTicket, |minor| unsafe {
                (library.gss_accept_sec_context)(
                    minor,
                    &mut self.handle,
                    credential.handle(),
                    &input,
                    null(),
                    null_mut(),
                    null_mut(),
                    output.place(),
                    &mut flags,
                    null_mut(),
                    null_mut(),
                )
            }),
            State::Initiating { credential, target, mechanism } => {
                let usual =
                    if self.handle.is_null() { Cause::NoCredentials } else { Cause::WrongTicket };
                // SAFETY: As above.
                library.check(usual, |minor| unsafe {
                    (library.gss_init_sec_context)(
                        minor,
                        credential.handle(),
                        &mut self.handle,
                        target.handle(),
                        *mechanism,
                        MUTUAL | REPLAY | SEQUENCE | CONFIDENTIALITY | INTEGRITY,
                        0,
                        null(),
                        &input,
                        null_mut(),
                        output.place(),
                        &mut flags,
                        null_mut(),
                    )
                })
            }
            State::Complete | State::Failed => Err(Error::new(Cause::Other, "the login is over")),
        }?;
        self.state = if status == CONTINUE_NEEDED {
            state
        } else if flags & ANONYMOUS != 0 {
            return Err(Error::new(Cause::WrongTicket, "it is anonymous"));
        } else if self.is_initiator && flags & MUTUAL == 0 {
            return Err(Error::new(Cause::WrongTicket, "the server has not proved who it is"));
        } else {
            State::Complete
        };
        Ok(output.bytes().to_vec())
    }

    pub fn is_complete(&self) -> bool {
        matches!(self.state, State::Complete)
    }

    /// The other side's full principal. It fails unless the login is complete.
    pub fn peer_name(&self) -> Result<String, Error> {
        self.name(!self.is_initiator)
    }

    /// This side's full principal. For an acceptor, it is the one that the ticket was for.
    pub fn own_name(&self) -> Result<String, Error> {
        self.name(self.is_initiator)
    }

    /// Signs and numbers a message, and encrypts it too if that is asked for.
    pub fn wrap(&mut self, plain: &[u8], encrypts: bool) -> Result<Vec<u8>, Error> {
        let (library, context, input) = (self.library, self.complete()?, Input::of(plain));
        let (mut output, mut is_encrypted) = (Output::new(library), 0);
        // SAFETY: The context is complete, and the other pointers are to live values.
        library.check(Cause::Other, |minor| unsafe {
            let (encrypts, output) = (encrypts.into(), output.place());
            (library.gss_wrap)(minor, context, encrypts, 0, &input, &mut is_encrypted, output)
        })?;
        if encrypts && is_encrypted == 0 {
            return Err(Error::new(Cause::Other, "the message could not be encrypted"));
        }
        Ok(output.bytes().to_vec())
    }

    /// Gives a message, and whether it was encrypted. It fails if the message is not the next one.
    pub fn unwrap(&mut self, token: &[u8]) -> Result<(Vec<u8>, bool), Error> {
        let (library, context, input) = (self.library, self.complete()?, Input::of(token));
        let (mut output, mut is_encrypted) = (Output::new(library), 0);
        // SAFETY: The context is complete, and the other pointers are to live values or may be null.
        library.check(Cause::Tampered, |minor| unsafe {
            let output = output.place();
            (library.gss_unwrap)(minor, context, &input, output, &mut is_encrypted, null_mut())
        })?;
        Ok((output.bytes().to_vec(), is_encrypted != 0))
    }

    fn complete(&self) -> Result<Handle, Error> {
        let handle = self.is_complete().then_some(self.handle);
        handle.ok_or_else(|| Error::new(Cause::Other, "the login is not complete"))
    }

    fn name(&self, of_initiator: bool) -> Result<String, Error> {
        let (library, context) = (self.library, self.complete()?);
        let (mut initiator, mut acceptor) = (Owned::no_name(library), Owned::no_name(library));
        // SAFETY: The context is complete, and the library fills only the places that it is given.
        library.check(Cause::Other, |minor| unsafe {
            (library.gss_inquire_context)(
                minor,
                context,
                initiator.place(),
                acceptor.place(),
                null_mut(),
                null_mut(),
                null_mut(),
                null_mut(),
                null_mut(),
            )
        })?;
        if of_initiator { initiator } else { acceptor }.display(library)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: The handle is a context, which is not used again.
            unsafe { (self.library.gss_delete_sec_context)(&mut 0, &mut self.handle, null_mut()) };
        }
    }
}
