//! Short names. The results are those of `hadoop kerbname` in Hadoop 3.4.

use heddle_config::{Config, Properties};

use crate::{dir_with, env};

/// Rules, a name, and its short name or the words of its refusal.
#[rustfmt::skip]
const NAMES: &[(&str, &str, Result<&str, &str>)] = &[
    ("", "ana", Ok("ana")),
    ("", "ana@CORP.EXAMPLE", Ok("ana")),
    ("", "ana/host@CORP.EXAMPLE", Ok("ana")),
    ("", "ana/host", Ok("ana")),
    ("", "a/b/c", Ok("a/b/c")),
    ("", "ana@", Err("malformed")),
    ("", "ana@A@B", Err("malformed")),
    ("RULE:[1:$1]s/.*/x/", "ana", Ok("ana")),
    ("DEFAULT", "ana/host@HOME.EXAMPLE", Ok("ana")),
    ("DEFAULT", "ana@CORP.EXAMPLE", Err("no rule applies")),
    ("\n RULE:[2:$1@$0]([rn]m@CORP)s/.*/yarn/\n DEFAULT\n", "nm/h@CORP", Ok("yarn")),
    ("RULE:[2:$1@$0](m@CORP)s/.*/yarn/RULE:[2:$2]", "nm/h@CORP", Ok("h")),
    ("RULE:[1:$1@$0](.*@\\QA.B\\E$)s/@\\QA.B\\E$//", "ana@A.B", Ok("ana")),
    ("RULE:[1:$1@$0](.*@\\QA.B\\E$)s/@\\QA.B\\E$//", "ana@AxB", Err("no rule applies")),
    ("RULE:[1:$1@$0](.*\\@CORP)s/@.*///L", "Ana@CORP", Ok("ana")),
    ("RULE:[1:$1]/L", "Ana@CORP", Ok("ana")),
    ("RULE:[1:$1]s/a/o/", "ana@CORP", Ok("ona")),
    ("RULE:[1:$1]s/a/o/g", "ana@CORP", Ok("ono")),
    ("RULE:[1:$1]s/(.)(.*)/$2x$10\\$/", "ana@CORP", Ok("naxa0$")),
    ("RULE:[2:$1-$0]", "ana/host", Ok("ana-null")),
    ("RULE:[1:$1@$0]", "ana@CORP", Err("no short name")),
    ("RULE:[1:$2]", "ana@CORP", Err("stands for nothing")),
    ("RULE:[1:$1]s/a/$1/", "ana@CORP", Err("stands for nothing")),
];

fn short_name(rules: &str, mechanism: &str, name: &str) -> Result<String, String> {
    let dir = dir_with(&[(
        "krb5.conf",
        "[libdefaults]\n# default_realm = X\n default_realm = HOME.EXAMPLE\n",
    )]);
    let (mut properties, mut env) = (Properties::new(), env());
    env.variables.insert("KRB5_CONFIG".into(), dir.path().join("krb5.conf").display().to_string());
    properties.set("hadoop.security.auth_to_local", rules, None);
    properties.set("hadoop.security.auth_to_local.mechanism", mechanism, None);
    let (config, _) = Config::from_properties(&properties, &env).into_result().unwrap();
    let short = config.auth_to_local.short_name(&name.into());
    short.map(|name| name.to_string()).map_err(|error| error.to_string())
}

#[test]
fn rules_give_the_short_names_that_hadoop_does() {
    for (rules, name, expected) in NAMES {
        match (short_name(rules, "", name), expected) {
            (Ok(short), Ok(expected)) => assert_eq!(short, *expected, "{rules} {name}"),
            (Err(why), Err(words)) => assert!(why.contains(words), "{rules} {name}: {why}"),
            (outcome, _) => panic!("{rules} {name}: {outcome:?}"),
        }
    }
}

#[test]
fn under_mit_a_principal_may_stay_whole() {
    assert_eq!(short_name("DEFAULT", "MIT", "ana@CORP").unwrap(), "ana@CORP");
    assert_eq!(short_name("RULE:[2:$1@$0]", "mit", "ana/h@CORP").unwrap(), "ana@CORP");
}

#[test]
fn the_servers_user_is_an_administrator_by_its_short_name_too() {
    let mut properties = Properties::new();
    properties.set("yarn.admin.acl", "root", None);
    let env = heddle_config::Environment::of_user("yarn@corp.example");
    let (config, _) = Config::from_properties(&properties, &env).into_result().unwrap();
    assert!(config.manager.admins.value.allows(&heddle_model::Caller::without_groups("yarn")));
}
