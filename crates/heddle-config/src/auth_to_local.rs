//! `hadoop.security.auth_to_local`: from a principal such as `ana/host@CORP` to a short name.

mod dead_rules;

use heddle_model::UserName;
use regex_lite::{Captures, Regex};

use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{java, krb5_conf, security};

const RULES: &str = "hadoop.security.auth_to_local";
const MECHANISM: &str = "hadoop.security.auth_to_local.mechanism";
/// Without Kerberos, and unless rules are set, a principal's first part is its short name.
const FIRST_PART: &str = "RULE:[1:$1] RULE:[2:$1]";
const FORM: &str =
    "write DEFAULT or RULE:[PARTS:FORMAT](PATTERN)s/PATTERN/TEXT/, with spaces between";
const LONGEST_PRINCIPAL: usize = 1024;

/// The rules that give the name by which ACLs, placement rules and applications know a user.
#[derive(Clone, Debug, PartialEq)]
pub struct AuthToLocal {
    rules: Vec<Rule>,
    /// Under the mechanism `mit` a short name may have `@` and `/`, and no rule need apply.
    is_mit: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("the user name {} is malformed; write NAME, NAME@REALM or NAME/HOST@REALM", quote(.0))]
    Malformed(String),
    #[error("no rule applies to the user {}; add one to {RULES}", quote(.0))]
    NoRule(String),
    #[error("{RULES} turns the user {} into {}, which is no short name; correct the rule", quote(.0), quote(.1))]
    NotShort(String, String),
    #[error("the rule of {RULES} for the user {} has a $ that stands for nothing; correct it", quote(.0))]
    BadReference(String),
}

#[derive(Clone, Debug, PartialEq)]
struct Rule {
    kind: RuleKind,
    lowers_case: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum RuleKind {
    /// The first part of a principal of the default realm, if this machine has one.
    Default(Option<String>),
    Format {
        parts: usize,
        format: String,
        only: Option<Pattern>,
        edit: Option<Substitution>,
    },
}

#[derive(Clone, Debug, PartialEq)]
struct Substitution {
    from: Pattern,
    to: String,
    is_global: bool,
}

#[derive(Clone, Debug)]
struct Pattern(Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Pattern) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

struct Principal<'a> {
    /// The name, and perhaps a host.
    parts: Vec<&'a str>,
    realm: Option<&'a str>,
}

/// A `$` in a rule has no number after it, or that of no part or group.
struct BadReference;

impl AuthToLocal {
    pub fn short_name(&self, name: &UserName) -> Result<UserName, NameError> {
        let text = name.as_str();
        let Some(principal) = Principal::parse(text)? else { return Ok(name.clone()) };
        for rule in &self.rules {
            let bad_reference = |BadReference| NameError::BadReference(text.to_owned());
            let Some(short) = rule.kind.apply(&principal).map_err(bad_reference)? else { continue };
            if short.is_empty() || !self.is_mit && short.contains(['/', '@']) {
                return Err(NameError::NotShort(text.to_owned(), short));
            }
            return Ok(if rule.lowers_case { short.to_lowercase() } else { short }.into());
        }
        if self.is_mit { Ok(name.clone()) } else { Err(NameError::NoRule(text.to_owned())) }
    }
}

impl Principal<'_> {
    /// Gives `None` for a name that no rule is asked about.
    fn parse(text: &str) -> Result<Option<Principal<'_>>, NameError> {
        if !text.contains(['/', '@']) {
            return Ok(None);
        }
        let (name, realm) =
            text.split_once('@').map_or((text, None), |(name, realm)| (name, Some(realm)));
        let parts: Vec<&str> = name.splitn(2, '/').collect();
        let is_word = |word: &&str| !word.is_empty() && !word.contains(['/', '@']);
        let is_well_formed = parts.iter().chain(&realm).all(is_word);
        if text.len() > LONGEST_PRINCIPAL || realm.is_some() && !is_well_formed {
            return Err(NameError::Malformed(text.to_owned()));
        }
        Ok(is_well_formed.then_some(Principal { parts, realm }))
    }

    /// `$0` is the realm, which Hadoop spells `null` if there is none, and `$1` and `$2` the parts.
    fn formatted(&self, format: &str) -> Result<String, BadReference> {
        let mut pieces = format.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
            text += match piece[..piece.len() - rest.len()].parse::<usize>() {
                Ok(0) => self.realm.unwrap_or("null"),
                Ok(number) => self.parts.get(number - 1).ok_or(BadReference)?,
                Err(_) => return Err(BadReference),
            };
            text += rest;
        }
        Ok(text)
    }
}

impl RuleKind {
    fn apply(&self, principal: &Principal) -> Result<Option<String>, BadReference> {
        match self {
            RuleKind::Default(realm) => {
                let is_local = realm.is_some() && realm.as_deref() == principal.realm;
                Ok(is_local.then(|| principal.parts[0].to_owned()))
            }
            RuleKind::Format { parts, .. } if *parts != principal.parts.len() => Ok(None),
            RuleKind::Format { format, only, edit, .. } => {
                let text = principal.formatted(format)?;
                if only.as_ref().is_some_and(|only| !only.0.is_match(&text)) {
                    return Ok(None);
                }
                match edit {
                    Some(edit) => edit.apply(&text).map(Some),
                    None => Ok(Some(text)),
                }
            }
        }
    }
}

impl Substitution {
    fn apply(&self, text: &str) -> Result<String, BadReference> {
        let (mut new, mut done) = (String::new(), 0);
        let most = if self.is_global { usize::MAX } else { 1 };
        for groups in self.from.0.captures_iter(text).take(most) {
            let whole = groups.get(0).ok_or(BadReference)?;
            new += &text[done..whole.start()];
            self.expand(&groups, &mut new)?;
            done = whole.end();
        }
        Ok(new + &text[done..])
    }

    /// As in Java, `$1x` is group 1 and an `x`, and a backslash keeps the next character as it is.
    fn expand(&self, groups: &Captures, new: &mut String) -> Result<(), BadReference> {
        let mut rest = self.to.chars().peekable();
        while let Some(next) = rest.next() {
            match next {
                '\\' => new.push(rest.next().ok_or(BadReference)?),
                '$' if rest.next_if_eq(&'{').is_some() => {
                    let name: String = rest.by_ref().take_while(|c| *c != '}').collect();
                    *new += groups.name(&name).ok_or(BadReference)?.as_str();
                }
                '$' => {
                    let mut number = None;
                    while let Some(digit) = rest.peek().and_then(|c| c.to_digit(10))
                        && number.unwrap_or(0) * 10 + (digit as usize) < groups.len()
                    {
                        number = Some(number.unwrap_or(0) * 10 + digit as usize);
                        rest.next();
                    }
                    *new +=
                        groups.get(number.ok_or(BadReference)?).map_or("", |group| group.as_str());
                }
                other => new.push(other),
            }
        }
        Ok(())
    }
}

pub(crate) fn read(reader: &Reader) -> AuthToLocal {
    let unset = if security::is_kerberos(reader) { "DEFAULT" } else { FIRST_PART };
    let text = reader.text(RULES).map_or_else(|| unset.to_owned(), |text| text.value);
    let is_mit = |text: &str| match java::trim(text).to_ascii_lowercase().as_str() {
        "mit" => Some(true),
        "hadoop" => Some(false),
        _ => None,
    };
    let is_mit = reader.parsed(MECHANISM, "hadoop or mit", is_mit).is_some_and(|set| set.value);
    let realm = text.contains("DEFAULT").then(|| krb5_conf::default_realm(reader.env)).flatten();
    let (mut rules, mut rest) = (Vec::new(), java::trim(&text));
    while !rest.is_empty() {
        let start = rest;
        let Some(rule) = take_rule(reader, &mut rest, realm.as_deref()) else {
            if !reader.is_rejected(RULES) {
                let problem = format!("has a rule in the wrong form, at {}", quote(start));
                reader.reject(&reader.origin(RULES), problem, FORM);
            }
            break;
        };
        dead_rules::check(reader, &rule, &start[..start.len() - rest.len()], is_mit);
        rules.push(rule);
        rest = java::trim(rest);
    }
    AuthToLocal { rules, is_mit }
}

/// Whether `rest` starts with `word`, which is then taken off it.
fn take(rest: &mut &str, word: &str) -> bool {
    rest.strip_prefix(word).map(|after| *rest = after).is_some()
}

fn take_until<'a>(rest: &mut &'a str, end: char) -> Option<&'a str> {
    let taken;
    (taken, *rest) = rest.split_once(end)?;
    Some(taken)
}

fn take_rule(reader: &Reader, rest: &mut &str, realm: Option<&str>) -> Option<Rule> {
    let kind = if take(rest, "DEFAULT") {
        RuleKind::Default(realm.map(str::to_owned))
    } else {
        take(rest, "RULE:[").then_some(())?;
        let (parts, format) = (take_until(rest, ':')?.parse().ok()?, take_until(rest, ']')?);
        let (mut only, mut edit) = (None, None);
        if take(rest, "(") {
            only = Some(pattern(reader, take_until(rest, ')')?, ["^(?:", ")$"])?);
        }
        if take(rest, "s/") {
            let from = pattern(reader, take_until(rest, '/')?, ["", ""])?;
            let to = take_until(rest, '/')?.to_owned();
            edit = Some(Substitution { from, to, is_global: take(rest, "g") });
        }
        RuleKind::Format { parts, format: format.to_owned(), only, edit }
    };
    take(rest, "/");
    // Hadoop takes an L after DEFAULT, and does nothing for it.
    let lowers_case = take(rest, "L") && !matches!(kind, RuleKind::Default(_));
    Some(Rule { kind, lowers_case })
}

/// Java's `\Q...\E`, which Cloudera Manager writes around realms, becomes escaped text.
fn pattern(reader: &Reader, java: &str, [before, after]: [&str; 2]) -> Option<Pattern> {
    let mut pieces = java.split("\\Q");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (literal, rest) = piece.split_once("\\E").unwrap_or((piece, ""));
        text += &(regex_lite::escape(literal) + rest);
    }
    let unusable = |error: &regex_lite::Error| {
        let problem = format!("has the pattern {}, which Heddle cannot use: {error}", quote(java));
        let help = "write it without look-around, back-references and \\p{...}";
        reader.refuse(&reader.origin(RULES), problem, help);
    };
    Regex::new(&format!("{before}{text}{after}")).inspect_err(unusable).ok().map(Pattern)
}
