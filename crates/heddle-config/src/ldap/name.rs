//! The first part of a distinguished name, which is what `memberOf` says of a group's name.

/// The value of the first part of `dn`, if that part is the one `attribute` and nothing else.
pub fn leading_value(dn: &str, attribute: &str) -> Option<String> {
    let (kind, rest) = dn.split_once('=')?;
    if !kind.trim().eq_ignore_ascii_case(attribute) {
        return None;
    }
    let (mut value, mut rest) = (Vec::new(), rest.as_bytes());
    loop {
        rest = match rest {
            [] | [b',', ..] => return String::from_utf8(value).ok(),
            [b'+' | b'"', ..] | [b'\\'] => return None,
            [b'\\', high, low, after @ ..] if high.is_ascii_hexdigit() => {
                value.extend(hex::decode([*high, *low]).ok()?);
                after
            }
            [b'\\', byte, after @ ..] | [byte, after @ ..] => {
                value.push(*byte);
                after
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_undone_and_other_attributes_give_nothing() {
        let name = |dn| leading_value(dn, "cn");
        assert_eq!(name(r"CN=Sales\, EU,OU=Groups").unwrap(), "Sales, EU");
        assert_eq!(name(r"cn=caf\C3\A9\2Cx,dc=a").unwrap(), "café,x");
        assert_eq!(
            [name("ou=ops,dc=a"), name("cn=a+ou=b,dc=a"), name(r"cn=a\")],
            [None, None, None]
        );
    }
}
