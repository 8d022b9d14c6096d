//! Rules that give nobody a short name.

use super::{Principal, RULES, Rule, RuleKind};
use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::security;

/// Warns of a rule that can be seen to map nobody. `text` is the rule as it is written.
pub(super) fn check(reader: &Reader, rule: &Rule, text: &str, is_mit: bool) {
    if let Some((why, help)) =
        fault(reader, &rule.kind, is_mit).filter(|_| security::is_kerberos(reader))
    {
        let problem = format!("has the rule {}, which maps nobody: {why}", quote(text));
        reader.warn(&reader.origin(RULES), problem, help);
    }
}

fn fault(reader: &Reader, rule: &RuleKind, is_mit: bool) -> Option<(&'static str, &'static str)> {
    let RuleKind::Format { parts, format, only, edit } = rule else { return None };
    if !(1..=2).contains(parts) {
        return Some(("a principal has one part or two", "write RULE:[1:...] or RULE:[2:...]"));
    }
    let sample = Principal { parts: vec!["name"; *parts], realm: Some("REALM") };
    let Ok(formatted) = sample.formatted(format) else {
        return Some((
            "its format has a $ that stands for no part",
            "use $0, $1 and, with two parts, $2",
        ));
    };
    if edit.is_none() && !is_mit && formatted.contains(['@', '/']) {
        return Some(("a short name cannot have @ or /", "add a substitution such as s/@.*//"));
    }
    // Without these, every character of the pattern must be in the text, and no other.
    let pattern = only.as_ref()?.0.as_str().strip_prefix("^(?:")?.strip_suffix(")$")?;
    let is_plain = !pattern.contains(['|', '[', '?', '{']) && !pattern.contains("@*");
    if is_plain && pattern.contains('@') && !formatted.contains('@') {
        return Some(("its pattern has @, and its format does not", "end the format with @$0"));
    }
    if is_plain && formatted.contains('@') && !pattern.contains(['@', '.', '\\']) {
        return Some(("its format has @, and its pattern does not", "end the pattern with @REALM"));
    }
    let own = security::principal(reader, "yarn.resourcemanager.principal")?;
    let realm = own.value.as_str().rsplit_once('@')?.1;
    let written = pattern.rsplit_once('@')?.1.replace('\\', "");
    (is_plain && written != realm && written.eq_ignore_ascii_case(realm)).then_some((
        "its realm is in another case than the manager's",
        "write the realm as the KDC does",
    ))
}
