//! Why a call of the library failed.

/// The first of Kerberos's error codes. Those of RFC 4120 count up from it.
const KERBEROS_BASE: i32 = -1_765_328_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NoLibrary,
    /// This side has no ticket, or its keytab has no key that serves.
    NoCredentials,
    /// The peer's token is no ticket, or not one for a key that this side has.
    WrongTicket,
    Expired,
    Replayed,
    ClockSkew,
    KdcDown,
    UnknownPrincipal,
    /// A wrapped message was changed, repeated, left out or moved.
    Tampered,
    Other,
}

/// The library's words are part of the message. They name principals and files, but never a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} ({detail}); {}", cause.words().0, cause.words().1)]
pub struct Error {
    cause: Cause,
    detail: String,
}

impl Error {
    pub(crate) fn new(cause: Cause, detail: impl Into<String>) -> Error {
        Error { cause, detail: detail.into() }
    }

    pub fn cause(&self) -> Cause {
        self.cause
    }
}

impl Cause {
    /// The cause that a call's status names, if it is more exact than the call's usual one.
    pub(crate) fn of_status(major: u32, minor: u32) -> Option<Cause> {
        const CREDENTIALS_EXPIRED: u32 = 11;
        Some(match minor.cast_signed().wrapping_sub(KERBEROS_BASE) {
            6 | 7 => Cause::UnknownPrincipal,
            32 => Cause::Expired,
            33 | 37 => Cause::ClockSkew,
            34 => Cause::Replayed,
            // The realm has no KDC in the settings, none that answers, or none with an address.
            154 | 156 | 220 => Cause::KdcDown,
            _ if major >> 16 == CREDENTIALS_EXPIRED => Cause::Expired,
            _ => return None,
        })
    }

    /// Under SPNEGO the library gives Kerberos's codes new numbers, and only their text is kept.
    pub(crate) fn of_text(detail: &str) -> Option<Cause> {
        let known = [
            ("not found in Kerberos database", Cause::UnknownPrincipal),
            ("Ticket expired", Cause::Expired),
            ("Clock skew too great", Cause::ClockSkew),
            ("Request is a replay", Cause::Replayed),
            ("Cannot contact any KDC", Cause::KdcDown),
            ("Cannot find KDC", Cause::KdcDown),
        ];
        known.into_iter().find_map(|(words, cause)| detail.contains(words).then_some(cause))
    }

    /// What is wrong, and what to do about it.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Cause::NoLibrary => (
                "MIT's Kerberos library cannot be loaded",
                "install libgssapi-krb5-2, or krb5-libs on Red Hat",
            ),
            Cause::NoCredentials => (
                "there are no Kerberos credentials",
                "a user needs kinit, and a service a keytab that it can read, with its principal",
            ),
            Cause::WrongTicket => (
                "the Kerberos ticket is wrong",
                "check that both sides name the same principal, and that its keytab is up to date",
            ),
            Cause::Expired => ("the Kerberos ticket has expired", "get a new one with kinit"),
            Cause::Replayed => ("the Kerberos login is a replay", "log in afresh"),
            Cause::ClockSkew => {
                ("the clocks are too far apart for Kerberos", "set the machines' clocks")
            }
            Cause::KdcDown => {
                ("no KDC can be reached", "check that one runs, and that krb5.conf names it")
            }
            Cause::UnknownPrincipal => {
                ("the KDC does not know the principal", "check its name, host and realm")
            }
            Cause::Tampered => (
                "a message was changed or is out of order",
                "check what lies between the two machines",
            ),
            Cause::Other => ("Kerberos failed", "KRB5_TRACE=/dev/stderr shows each of its steps"),
        }
    }
}
