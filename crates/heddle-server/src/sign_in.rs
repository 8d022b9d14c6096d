//! Proof of who a visitor is: tokens that are signed with a key in the data directory.

mod sessions;

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use heddle_model::{Timestamp, UserName};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub use sessions::Session;

const KEY_LENGTH: usize = 32;
const HELP: &str = "run `heddle sign-in` on this manager's machine for a new one";

#[derive(Debug, thiserror::Error)]
pub enum SignInError {
    #[error("the token is incomplete, or was made with another key; {HELP}")]
    NotGenuine,
    #[error("the token has expired; {HELP}")]
    Expired,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The key is read at each use, so that removing it ends every token at once.
#[derive(Clone)]
pub struct SignIn {
    dir: PathBuf,
}

impl SignIn {
    /// What every token starts with, and no other party's is likely to.
    pub const PREFIX: &str = "heddle.";

    pub fn in_dir(data: &Path) -> SignIn {
        SignIn { dir: data.to_owned() }
    }

    fn make_key(&self, path: &Path) -> io::Result<()> {
        let (mut key, mut file) = ([0; KEY_LENGTH], tempfile::NamedTempFile::new_in(&self.dir)?);
        getrandom::fill(&mut key).map_err(io::Error::other)?;
        file.write_all(&key)?;
        // If root runs the command, the server must still be able to read it.
        let _ = fchown(file.as_file(), Some(self.dir.metadata()?.uid()), None);
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => {
                Err(failure.error)
            }
            _ => Ok(()),
        }
    }

    fn mac(&self, text: &str) -> io::Result<Hmac<Sha256>> {
        let path = self.dir.join("sign-in.key");
        let key = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.make_key(&path).and_then(|()| fs::read(&path))
            }
            read => read,
        };
        let unusable =
            |why: String| io::Error::other(format!("cannot use {}: {why}", path.display()));
        let key = key.map_err(|error| unusable(format!("{error}; only the manager's user can")))?;
        let mac = Hmac::new_from_slice(&key).ok().filter(|_| key.len() >= KEY_LENGTH);
        let mac = mac.ok_or_else(|| unusable("it is too short; remove it for a new one".into()))?;
        Ok(mac.chain_update(text))
    }

    fn sign(&self, text: &str) -> io::Result<String> {
        Ok(BASE64.encode(self.mac(text)?.finalize().into_bytes()))
    }

    fn has_signed(&self, text: &str, signature: &str) -> io::Result<bool> {
        Ok(self.mac(text)?.verify_slice(&BASE64.decode(signature).unwrap_or_default()).is_ok())
    }

    pub fn token(&self, user: &str, valid: Duration) -> io::Result<String> {
        self.sign_claim(SignIn::PREFIX, user, valid)
    }

    /// Whose it is, and for how much longer.
    pub fn check(&self, token: &str) -> Result<(UserName, Duration), SignInError> {
        self.check_claim(SignIn::PREFIX, token)
    }

    /// The prefix is signed too, so that no kind of claim can pass for another.
    fn sign_claim(&self, prefix: &str, user: &str, valid: Duration) -> io::Result<String> {
        let expires = Timestamp::from(SystemTime::now()) + valid;
        let claim = format!("{prefix}{}.{}", BASE64.encode(user), expires.0);
        Ok(format!("{claim}.{}", self.sign(&claim)?))
    }

    fn check_claim(&self, prefix: &str, text: &str) -> Result<(UserName, Duration), SignInError> {
        let (claim, signature) = text.rsplit_once('.').unwrap_or_default();
        let is_genuine = self.has_signed(claim, signature)?;
        let parts = claim.strip_prefix(prefix).and_then(|rest| {
            let (user, expires) = rest.split_once('.')?;
            Some((String::from_utf8(BASE64.decode(user).ok()?).ok()?, expires.parse().ok()?))
        });
        let (user, expires) = parts.filter(|_| is_genuine).ok_or(SignInError::NotGenuine)?;
        match Timestamp(expires).since(SystemTime::now().into()) {
            Duration::ZERO => Err(SignInError::Expired),
            left => Ok((user.into(), left)),
        }
    }

    /// Returns the token for the forms of this user's pages, which another site cannot read.
    pub fn form_token(&self, user: &UserName) -> io::Result<String> {
        self.sign(&format!("form.{user}"))
    }

    pub fn is_form_token(&self, user: &UserName, token: &str) -> bool {
        self.has_signed(&format!("form.{user}"), token).unwrap_or(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_token_is_good_only_whole_in_time_and_under_its_key() {
        let dir = tempfile::tempdir().unwrap();
        let (sign_in, key) = (SignIn::in_dir(dir.path()), dir.path().join("sign-in.key"));
        let token = sign_in.token("ana.b", HOUR).unwrap();
        assert_eq!(sign_in.check(&token).unwrap().0.as_str(), "ana.b");
        assert_eq!(key.metadata().unwrap().mode() & 0o777, 0o600);

        let renamed = token.replace(&BASE64.encode("ana.b"), &BASE64.encode("root"));
        let as_form = format!("form.ana.{}", sign_in.form_token(&"ana".into()).unwrap());
        for bad in
            [&renamed, &token[..token.len() - 4], token.rsplit_once('.').unwrap().0, &as_form, ""]
        {
            assert!(sign_in.check(bad).unwrap_err().to_string().contains("incomplete"), "{bad}");
        }
        let old = sign_in.token("ana", Duration::ZERO).unwrap();
        assert!(sign_in.check(&old).unwrap_err().to_string().contains("expired"));
        fs::remove_file(&key).unwrap();
        assert!(sign_in.check(&token).unwrap_err().to_string().contains("another key"));
        fs::write(&key, "").unwrap();
        assert!(sign_in.check(&token).unwrap_err().to_string().contains("too short"));
    }

    #[test]
    fn a_form_token_is_one_users() {
        let dir = tempfile::tempdir().unwrap();
        let sign_in = SignIn::in_dir(dir.path());
        let token = sign_in.form_token(&"ana".into()).unwrap();
        assert!(sign_in.is_form_token(&"ana".into(), &token));
        assert!(!sign_in.is_form_token(&"bo".into(), &token));
        assert!(!sign_in.is_form_token(&"ana".into(), ""));
    }
}
