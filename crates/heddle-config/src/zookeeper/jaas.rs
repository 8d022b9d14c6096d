//! A JAAS file, in which Java programs find their logins.

use std::collections::BTreeMap;

/// One entry of a section. Its options may hold a password, so it has no `Debug`.
pub struct LoginModule {
    pub class: String,
    pub options: BTreeMap<String, String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} should have {expected}")]
pub struct JaasError {
    line: usize,
    expected: &'static str,
}

/// The entries of the section `name`. There are none if the file lacks it.
pub fn jaas_section(text: &str, name: &str) -> Result<Vec<LoginModule>, JaasError> {
    let (mut input, mut found) = (Input { text, rest: text }, Vec::new());
    while !input.skip_blanks().is_empty() {
        let is_wanted = input.word("a section's name")? == name;
        input.expect("{")?;
        while !input.take("}") {
            let module = input.module()?;
            found.extend(is_wanted.then_some(module));
        }
        input.expect(";")?;
    }
    Ok(found)
}

struct Input<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Input<'_> {
    fn module(&mut self) -> Result<LoginModule, JaasError> {
        let class = self.word("a login module's class")?;
        self.word("a flag such as required")?;
        let mut options = BTreeMap::new();
        while !self.take(";") {
            let name = self.word("an option, or the ; after the last one")?;
            self.expect("=")?;
            options.insert(name, self.word("the option's value")?);
        }
        Ok(LoginModule { class, options })
    }

    fn skip_blanks(&mut self) -> &str {
        loop {
            self.rest = self.rest.trim_start();
            let end = match self.rest.get(..2) {
                Some("//") => "\n",
                Some("/*") => "*/",
                _ => return self.rest,
            };
            self.rest = self.rest[2..].split_once(end).map_or("", |(_, after)| after);
        }
    }

    fn take(&mut self, mark: &str) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(mark).map(|after| self.rest = after).is_some()
    }

    fn expect(&mut self, mark: &'static str) -> Result<(), JaasError> {
        if self.take(mark) { Ok(()) } else { Err(self.error(mark)) }
    }

    /// A word is either plain or in quotes.
    fn word(&mut self, expected: &'static str) -> Result<String, JaasError> {
        if let Some(quote) = ["\"", "'"].into_iter().find(|quote| self.take(quote)) {
            return self.quoted(quote);
        }
        let is_plain = |letter: char| letter.is_alphanumeric() || ".$_-*".contains(letter);
        let after = self.rest.trim_start_matches(is_plain);
        let word = &self.rest[..self.rest.len() - after.len()];
        self.rest = after;
        if word.is_empty() { Err(self.error(expected)) } else { Ok(word.to_owned()) }
    }

    fn quoted(&mut self, quote: &str) -> Result<String, JaasError> {
        let (mut chars, mut word) = (self.rest.chars(), String::new());
        loop {
            match chars.next() {
                None | Some('\n') => return Err(self.error("a closing quote")),
                Some('\\') => word.extend(chars.next()),
                Some(next) if quote.starts_with(next) => break,
                Some(next) => word.push(next),
            }
        }
        self.rest = chars.as_str();
        Ok(word)
    }

    fn error(&self, expected: &'static str) -> JaasError {
        let read = &self.text[..self.text.len() - self.rest.len()];
        JaasError { line: read.matches('\n').count() + 1, expected }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "/* Two; sections */\r\ncom.sun.security.jgss.krb5.initiate { a.B required; };\r\n\
        Client {\r\n  a.Krb5LoginModule required // the login\r\n  useKeyTab=true\r\n  \
        keyTab = \"/etc//rm.keytab\";\r\n};\r\n";

    #[test]
    fn the_named_section_is_found_among_comments() {
        let modules = jaas_section(FILE, "Client").unwrap();
        assert_eq!((modules.len(), &*modules[0].class), (1, "a.Krb5LoginModule"));
        assert_eq!(modules[0].options["keyTab"], "/etc//rm.keytab");
        assert!(jaas_section(FILE, "Server").unwrap().is_empty());
    }

    #[test]
    fn a_missing_semicolon_is_an_error_with_its_line() {
        let error = jaas_section(&FILE.replace("keytab\";", "keytab\""), "Client").err().unwrap();
        assert_eq!(error.to_string(), "line 7 should have an option, or the ; after the last one");
    }
}
