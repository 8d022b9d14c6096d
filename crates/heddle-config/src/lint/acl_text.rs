//! An ACL whose spaces and commas do not say what they seem to.

use heddle_model::{Acl, Setting};

use super::some_of;
use crate::diagnostic::quote;
use crate::java;
use crate::reader::Reader;

/// Reads an ACL, and warns of the first thing in it that will surprise its author.
pub(crate) fn parse(reader: &Reader, text: Setting<String>) -> Setting<Acl> {
    let acl = Acl::parse(&text.value);
    if let Some((problem, help)) = fault(&text.value).filter(|_| acl != Acl::Everyone) {
        reader.warn(&text.origin, problem, help);
    }
    if !text.value.contains(' ') {
        reader.note_spaceless_acl(&text.origin.key.text());
    }
    text.map(|_| acl)
}

fn fault(text: &str) -> Option<(String, String)> {
    let (before, after) = text.split_once(' ').unwrap_or((text, ""));
    let [users, groups] = [before, after].map(|list| java::fields(list, &[',', '\n']));
    let names = || users.iter().chain(&groups);
    if names().any(|name| *name == "*") {
        let problem = "has * in a list, where it is a name and not everyone";
        return Some((problem.to_owned(), "write * alone, or take it out".to_owned()));
    }
    if let Some(name) = names().find(|name| name.contains("${")) {
        let help = "define the variable that it refers to".to_owned();
        return Some((format!("has {}, which counts as a name", quote(name)), help));
    }
    if let Some(name) = names().find(|name| name.contains([';', '"', '\'', '=', '\t', '\u{a0}'])) {
        let help = "write USER,USER GROUP,GROUP with no quotes; one space alone is nobody";
        return Some((format!("has {}, which counts as one name", quote(name)), help.to_owned()));
    }
    // Active Directory's own groups do have a space.
    let is_two = |name: &&&str| name.contains(' ') && !name.to_lowercase().contains("domain ");
    let joined = groups.iter().find(is_two);
    let as_groups = || {
        let role = if groups.len() == 1 { "a group" } else { "groups" };
        format!("it takes {} for {role}", some_of(groups.iter().map(|name| quote(name))))
    };
    let is_padded = !before.is_empty() || after.ends_with(' ');
    if users.is_empty() && (joined.is_some() || is_padded && !groups.is_empty()) {
        let problem = format!("has a space before its first name, so {}", as_groups());
        return Some((problem, format!("write {}", quote(&groups.join(",")))));
    }
    if java::trim(before).ends_with(',') && !groups.is_empty() {
        let problem =
            format!("has a space after a comma, which ends the users, so {}", as_groups());
        let (users, groups) = (users.join(","), groups.join(","));
        let [more, apart] = [',', ' '].map(|between| quote(&format!("{users}{between}{groups}")));
        return Some((problem, format!("write {more} for users, or {apart} for groups")));
    }
    let problem = format!("has {}, which counts as the name of one group", quote(joined?));
    Some((problem, "put commas between names, and one space before the first group".to_owned()))
}
