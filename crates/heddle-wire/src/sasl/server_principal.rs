//! Whether a server is the one that a client means to log in to.

use regex_lite::Regex;

use super::SaslError;

/// What a client's settings say of the server's principal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServerPrincipal {
    /// It may have `_HOST`, and it gives the realm.
    pub principal: Option<String>,
    /// A glob for the full principal. If there is one, it alone decides.
    pub pattern: Option<String>,
}

impl ServerPrincipal {
    /// Whether [`ServerPrincipal::check`] needs the names of the server's host.
    pub(crate) fn needs_hosts(&self) -> bool {
        self.pattern.is_none()
            && self.principal.as_ref().is_some_and(|name| name.contains("/_HOST@"))
    }

    /// The principal to get a ticket for, if the server that offers these two parts may be it.
    pub fn check(&self, service: &str, host: &str, hosts: &[String]) -> Result<String, SaslError> {
        let own = self.principal.as_deref().unwrap_or_default();
        let (name, realm) = match own.split_once('@') {
            Some((name, realm)) => (name, realm.to_owned()),
            None => (own, heddle_gss::default_realm()?),
        };
        let offered = format!("{service}/{host}@{realm}");
        let is_plain = |part: &str| !part.is_empty() && !part.contains(['/', '@', '\\', '\0']);
        let is_expected = match (&self.pattern, name.split_once('/')) {
            (Some(pattern), _) => glob(pattern).is_some_and(|glob| glob.is_match(&offered)),
            (None, Some((own, "_HOST"))) => {
                own == service && hosts.iter().any(|name| name.to_lowercase() == host)
            }
            (None, parts) => parts == Some((service, host)),
        };
        if is_expected && is_plain(service) && is_plain(host) {
            return Ok(offered);
        }
        let expected = match (&self.pattern, &self.principal) {
            (Some(pattern), _) => format!("one that matches {pattern}"),
            (None, Some(own)) if self.needs_hosts() => format!("{own} at {}", hosts.join(" or ")),
            (None, Some(own)) => own.clone(),
            (None, None) => "one that the client's settings name".to_owned(),
        };
        Err(SaslError::WrongServer { offered: offered.escape_debug().to_string(), expected })
    }
}

/// Hadoop's globs have `*`, `?`, `[a-z]`, `[!a-z]` and `{a,b}`. One that is malformed gives `None`.
fn glob(pattern: &str) -> Option<Regex> {
    let (mut regex, mut rest) = (String::new(), pattern.chars().peekable());
    let mut open_braces = 0_usize;
    while let Some(next) = rest.next() {
        match next {
            '*' => regex += ".*",
            '?' => regex += ".",
            '[' if rest.next_if_eq(&'!').is_some() => regex += "[^",
            '[' | ']' | '-' => regex.push(next),
            '{' => (regex, open_braces) = (regex + "(?:", open_braces + 1),
            '}' => (regex, open_braces) = (regex + ")", open_braces.checked_sub(1)?),
            ',' if open_braces > 0 => regex += "|",
            '\\' => regex += &regex_lite::escape(&rest.next()?.to_string()),
            plain => regex += &regex_lite::escape(&plain.to_string()),
        }
    }
    Regex::new(&format!("^(?:{regex})$")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(principal: &str, pattern: Option<&str>, service: &str, host: &str) -> bool {
        let server =
            ServerPrincipal { principal: Some(principal.into()), pattern: pattern.map(Into::into) };
        server.check(service, host, &["RM1.corp".to_owned()]).is_ok()
    }

    #[test]
    fn a_server_must_be_the_one_that_the_settings_name() {
        assert!(accepts("rm/_HOST@R", None, "rm", "rm1.corp"));
        assert!(!accepts("rm/_HOST@R", None, "rm", "rm2.corp"));
        assert!(!accepts("rm/_HOST@R", None, "nm", "rm1.corp"));
        assert!(accepts("rm/all@R", None, "rm", "all"));
        assert!(!accepts("rm/all@R", None, "rm", "rm1.corp"));
    }

    #[test]
    fn a_pattern_decides_alone_and_the_server_cannot_choose_the_realm() {
        let pattern = Some("{nn,hdfs}/n[0-9].*@R");
        assert!(accepts("nn/x@R", pattern, "hdfs", "n1.corp"));
        assert!(!accepts("nn/x@R", pattern, "nn", "x"));
        assert!(!accepts("nn/x@R", pattern, "nn", "n1-corp"));
        assert!(!accepts("nn/x@R", Some("*"), "nn", "x@OTHER"));
        assert!(!accepts("nn/x@R", Some("{*"), "nn", "x"));
    }
}
