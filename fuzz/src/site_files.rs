//! What a secure site's files and servers hold: scripts, JAAS files, keytabs, LDAP's filters and
//! names, and ZooKeeper's replies.

use heddle_config::{JavaOptions, LdapFilter, jaas_section, keytab_principals, leading_value};

pub fn run(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let mut options = JavaOptions::new(Default::default());
    options.apply(&text);
    let filter = LdapFilter::new(&text);
    let valid = [
        options.property("file").is_some(),
        jaas_section(&text, "Client").is_ok_and(|modules| !modules.is_empty()),
        keytab_principals(input).is_some(),
        filter.filled(&["value"]).is_ok_and(|filled| filled != filter.to_string()),
        leading_value(&text, "cn").is_some(),
        heddle_store::sasl_token(input).is_ok(),
    ];
    valid.contains(&true)
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds: [&[u8]; 6] = [
        b"A='-D'file\nexport YARN_OPTS+=\"$A=${B:-/conf}/a \\\n -Xmx1g\" # why\n",
        b"/* a */ Client {\n a.Krb5LoginModule required // b\n keyTab=\"/a\\\\b\" useKeyTab=true; };",
        b"\x05\x02\xff\xff\xff\xff\0\0\0\0\x0c\0\x02\0\x01R\0\x02rm\0\x01h",
        b"(& (objectClass=user)\n (uid={0}))",
        br"CN=Sales\, caf\C3\A9,ou=groups",
        b"\0\0\0\x01\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x02ok",
    ];
    seeds.map(<[u8]>::to_vec).into()
}
