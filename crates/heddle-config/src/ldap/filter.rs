//! A search filter as Java's LDAP client takes it: with `{0}` for a value, and with spaces.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LdapFilter(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the filter {0} has a {{...}} that stands for no value")]
pub struct NoSuchValue(String);

impl LdapFilter {
    /// Drops the spaces between the parts, and adds the outer parentheses if they are left out.
    pub fn new(text: &str) -> LdapFilter {
        let mut filter = String::new();
        for next in text.trim().chars() {
            if next == '(' {
                filter.truncate(filter.trim_end().len());
            }
            if !(next.is_whitespace() && filter.ends_with(['(', ')'])) {
                filter.push(next);
            }
        }
        LdapFilter(if filter.starts_with('(') { filter } else { format!("({filter})") })
    }

    /// Puts each of `values`, which the caller has escaped, in place of its number in braces. A
    /// value is not searched for braces of its own.
    pub fn filled(&self, values: &[impl AsRef<str>]) -> Result<String, NoSuchValue> {
        let mut pieces = self.0.split('{');
        let mut filter = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let value_and_rest = piece.split_once('}').and_then(|(number, rest)| {
                Some([values.get(number.parse::<usize>().ok()?)?.as_ref(), rest])
            });
            filter.extend(value_and_rest.ok_or_else(|| NoSuchValue(self.0.clone()))?);
        }
        Ok(filter)
    }

    pub(super) fn mentions(&self, text: &str) -> bool {
        self.0.contains(text)
    }
}

impl fmt::Display for LdapFilter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_spaces_between_parts_are_dropped() {
        let filter = LdapFilter::new("\n (& (ou=Data Team)\r\n   (| (uid={0}) (cn={1}) ) )\n");
        assert_eq!(filter.filled(&["{1}", "b"]).unwrap(), "(&(ou=Data Team)(|(uid={1})(cn=b)))");
        assert!(filter.filled(&["a"]).is_err());
        assert_eq!(LdapFilter::new("uid={0}").filled(&["a"]).unwrap(), "(uid=a)");
    }
}
