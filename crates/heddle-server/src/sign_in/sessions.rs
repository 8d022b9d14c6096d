//! A browser's time of being signed in.
//!
//! A browser sends its cookie to every port of the host, so the cookie only says who the visitor is.
//! An edit also takes the session's key, which the browser keeps where only the console's own origin
//! can read it. A session lasts while its file is in the data directory.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use base64::Engine;
use heddle_model::{Timestamp, UserName};
use sha2::{Digest, Sha256};

use super::{BASE64, SignIn, SignInError};

/// A user may have so many sessions. A further one ends the session that is nearest its end.
const MOST_OF_A_USER: usize = 64;

#[derive(Clone)]
pub struct Session {
    pub user: UserName,
    pub cookie: String,
    pub time_left: Duration,
    /// Its file's name: a digest of the user's name, the time of its end, and a random part.
    id: String,
}

fn prefix(id: &str) -> String {
    format!("session~{id}~")
}

fn end_of(id: &str) -> Option<Timestamp> {
    id.split('.').nth(1)?.parse().ok().map(Timestamp)
}

impl SignIn {
    fn sessions_dir(&self) -> PathBuf {
        self.dir.join("sessions")
    }

    /// The session lasts as long as the token would have.
    pub fn start_session(&self, token: &str) -> Result<Session, SignInError> {
        let (user, time_left) = self.check(token)?;
        let (now, mut random) = (Timestamp::from(SystemTime::now()), [0; 16]);
        getrandom::fill(&mut random).map_err(io::Error::other)?;
        let owner = BASE64.encode(Sha256::digest(user.as_str()));
        let id = format!("{owner}.{}.{}", (now + time_left).0, BASE64.encode(random));
        DirBuilder::new().recursive(true).mode(0o700).create(self.sessions_dir())?;
        self.make_room(&owner, now)?;
        File::create(self.sessions_dir().join(&id))?;
        let cookie = self.sign_claim(&prefix(&id), user.as_str(), time_left)?;
        Ok(Session { user, cookie, time_left, id })
    }

    /// Removes the sessions that are over, and those that `owner` has too many of.
    fn make_room(&self, owner: &str, now: Timestamp) -> io::Result<()> {
        let entries = fs::read_dir(self.sessions_dir())?;
        let ids = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let (over, mut own): (Vec<_>, Vec<_>) =
            ids.partition(|id| end_of(id).is_some_and(|end| end <= now));
        own.retain(|id| id.starts_with(owner));
        own.sort_by_key(|id| std::cmp::Reverse(end_of(id)));
        over.iter().chain(own.iter().skip(MOST_OF_A_USER - 1)).try_for_each(|id| self.remove(id))
    }

    fn remove(&self, id: &str) -> io::Result<()> {
        match fs::remove_file(self.sessions_dir().join(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    /// The session that a cookie stands for, unless it has ended.
    pub fn session(&self, cookie: &str) -> Option<Session> {
        let id = cookie.split('~').nth(1)?;
        let (user, time_left) = self.check_claim(&prefix(id), cookie).ok()?;
        let session = Session { user, cookie: cookie.to_owned(), time_left, id: id.to_owned() };
        self.sessions_dir().join(id).exists().then_some(session)
    }

    /// No crash brings the session back once this has returned.
    pub fn end_session(&self, session: &Session) -> io::Result<()> {
        self.remove(&session.id)?;
        File::open(self.sessions_dir())?.sync_all()
    }

    pub fn session_key(&self, session: &Session) -> io::Result<String> {
        self.sign(&format!("key.{}", session.id))
    }

    pub fn is_session_key(&self, session: &Session, key: &str) -> bool {
        self.has_signed(&format!("key.{}", session.id), key).unwrap_or(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_has_a_bounded_number_of_sessions_and_ends_no_other_users() {
        let dir = tempfile::tempdir().unwrap();
        let sign_in = SignIn::in_dir(dir.path());
        let start = |user, seconds| {
            let token = sign_in.token(user, Duration::from_secs(seconds)).unwrap();
            sign_in.start_session(&token).unwrap().cookie
        };
        let (of_bo, first) = (start("bo", 600), start("ana", 600));
        let later: Vec<String> = (0..MOST_OF_A_USER).map(|_| start("ana", 6000)).collect();
        assert!(sign_in.session(&first).is_none());
        assert!(later.iter().chain([&of_bo]).all(|cookie| sign_in.session(cookie).is_some()));
    }
}
