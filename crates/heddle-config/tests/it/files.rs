//! XML files to properties, and back.

use heddle_config::{
    Colour, Config, Entry, ExpandError, Properties, load, load_client, render, to_xml,
};

use crate::{dir_with, env};

fn site(body: &str) -> String {
    format!("<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>\n{body}</configuration>")
}

fn property(key: &str, value: &str) -> String {
    format!("<property><name>{key}</name><value>{value}</value></property>\n")
}

fn read(files: &[(&str, &str)]) -> Properties {
    Properties::read(dir_with(files).path()).into_result().unwrap().0
}

fn refusal(files: &[(&str, &str)]) -> String {
    Properties::read(dir_with(files).path()).into_result().unwrap_err().to_string()
}

#[test]
fn each_form_of_a_property_gives_hadoops_value() {
    let first = property("a", "1");
    let fallback = format!("<xi:fallback>{}</xi:fallback></xi:include>", property("a", "fallback"));
    let cases = [
        (property("\n a ", " 1 "), Some(" 1 ")),
        (property("a", "x<!-- c -->y<![CDATA[<z>]]>&amp;\r\n"), Some("xy<z>&\n")),
        (property("a", ""), None),
        (first.clone() + &property("a", ""), Some("1")),
        (first.clone() + &property("a", "2"), Some("2")),
        (first.clone() + "<property name='a' value=''/>", Some("")),
        ("<property name='a ' value='1'/>".to_owned(), None),
        ("<property name='a' value='0' final='true'/>".to_owned() + &first, Some("0")),
        ("<property><name>a</name><final>true</final></property>".to_owned() + &first, None),
        (format!("<xi:include href='other.xml'>{fallback}"), Some("included")),
        (format!("<xi:include href='absent.xml'>{fallback}"), Some("fallback")),
    ];
    let other = site(&property("a", "included"));
    for (body, expected) in cases {
        let properties = read(&[("yarn-site.xml", &site(&body)), ("other.xml", &other)]);
        assert_eq!(properties.get("a").map(|a| a.value.as_str()), expected, "{body}");
    }
}

#[test]
fn later_files_win_unless_a_key_is_final_or_already_used() {
    const MINIMUM: &str = "yarn.scheduler.minimum-allocation-mb";
    const AUTHENTICATION: &str = "hadoop.security.authentication";
    let core = property("topology.script.file.name", "old")
        + &property(AUTHENTICATION, "kerberos")
        + "<property name='fixed' value='core' final='true'/>";
    let yarn = property("fixed", "yarn") + &property("net.topology.script.file.name", "new");
    let capacity = property(MINIMUM, "512") + &property(AUTHENTICATION, "simple");
    let dir = dir_with(&[
        ("core-site.xml", &site(&core)),
        ("yarn-site.xml", &site(&yarn)),
        ("capacity-scheduler.xml", &site(&capacity)),
    ]);
    let (properties, warnings) = Properties::read(dir.path()).into_result().unwrap();
    let values: Vec<_> = properties.iter().map(|(key, set)| (key, set.value.as_str())).collect();
    let script = "net.topology.script.file.name";
    assert_eq!(values, [("fixed", "core"), (AUTHENTICATION, "kerberos"), (script, "new")]);
    let place = properties.get(script).unwrap().place.clone().unwrap();
    assert_eq!((&**place.file(), place.line()), (&*dir.path().join("yarn-site.xml"), 3));
    assert_eq!(warnings.len(), 3, "{warnings:?}");
}

#[test]
fn variables_expand_as_in_hadoop() {
    let mut env = env();
    env.variables.extend([("SET".into(), "s".into()), ("EMPTY".into(), String::new())]);
    let mut properties = Properties::new();
    let large = "x".repeat(1 << 20);
    for (key, value) in [("b", "c"), ("c", "2"), ("x", "${y}"), ("y", "${x}"), ("large", &large)] {
        properties.set(key, value, None);
    }
    let cases = [
        ("${${b}}", Ok("2")),
        ("${hadoop.tmp.dir} ${yarn.resourcemanager.address}", Ok("/tmp/hadoop-yarn 0.0.0.0:8032")),
        ("${env.SET}${env.EMPTY:-1}${env.EMPTY-2}${env.UNSET-3}", Ok("s13")),
        ("${c}${unset}${c}", Ok("2${unset}${c}")),
        ("${c}${a}", Ok("${c}${a}")),
        ("${ c}${}${c", Ok("${ c}${}${c")),
        (&"${c}".repeat(19), Ok(&*"2".repeat(19))),
        (&"${c}".repeat(20), Err(ExpandError::TooDeep)),
        ("${x}", Err(ExpandError::TooDeep)),
        (&"${large}".repeat(5), Err(ExpandError::TooLong)),
    ];
    for (raw, expected) in cases {
        properties.set("a", raw, None);
        assert_eq!(properties.expanded("a", &env), expected.map(|v| Some(v.to_owned())), "{raw}");
    }
}

#[test]
fn a_file_that_cannot_be_read_whole_is_refused_with_its_cause() {
    let laughs: String = (1..10)
        .map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10)))
        .collect();
    let cases = [
        (String::new(), "not well-formed"),
        (site(&property("a", "b & c")), "not well-formed"),
        (site("<xi:include href='absent.xml'/>"), "absent.xml does not exist"),
        (site("<xi:include href='yarn-site.xml'/>"), "includes itself"),
        (site("<xi:include href='.'/>"), "not a regular file"),
        (site("<xi:include href='http://127.0.0.1:1/a.xml'/>"), "only local files"),
        (site(&"<xi:include href='empty.xml'/>".repeat(1001)), "more than 1000 includes"),
        (site(&"<a>".repeat(100)), "nested more than 64"),
        (format!("<!DOCTYPE c [<!ENTITY e SYSTEM 'empty.xml'>]>{}", site("&e;")), "external"),
        (format!("<!DOCTYPE c [<!ENTITY e0 'ha'>{laughs}]>{}", site("&e9;")), "ntit"),
    ];
    for (text, cause) in cases {
        let message = refusal(&[("yarn-site.xml", &text), ("empty.xml", &site(""))]);
        assert!(message.contains(cause), "{cause}: {message}");
    }
}

#[test]
fn every_broken_file_is_reported_and_nothing_that_follows_from_it() {
    let capacity = site(&property("yarn.scheduler.capacity.root.queues", "${in.yarn.site}"));
    let dir = dir_with(&[
        ("core-site.xml", "<a>"),
        ("yarn-site.xml", "<a>\n</b>"),
        ("capacity-scheduler.xml", &capacity),
    ]);
    let loaded = load(dir.path(), &env());
    let lines: Vec<_> =
        loaded.diagnostics.iter().map(|d| d.place.as_ref().unwrap().line()).collect();
    assert_eq!(lines, [1, 2]);
    assert!(loaded.best_effort().is_none());
    assert!(load(&dir.path().join("absent"), &env()).has_errors());
}

#[test]
fn a_link_to_nowhere_is_not_an_absent_file() {
    let dir = dir_with(&[]);
    std::os::unix::fs::symlink("gone.xml", dir.path().join("core-site.xml")).unwrap();
    assert!(load(dir.path(), &env()).has_errors());
}

#[test]
fn a_scheduler_file_must_declare_queues_but_a_client_does_not_care() {
    let dir = dir_with(&[("capacity-scheduler.xml", &site(""))]);
    let error = load(dir.path(), &env()).into_result().unwrap_err();
    assert!(error.to_string().contains("root.queues lists no queue"), "{error}");
    let (client, _) = load_client(dir.path(), &env()).into_result().unwrap();
    assert_eq!(client.addresses.client.value.to_string(), "0.0.0.0:8032");
}

#[test]
fn what_is_written_reads_back_the_same() {
    let values = [" ", "", "</value>&amp;]]>", "a\r\n\tb ", "${x}", "\"队列'"];
    let keys: Vec<String> = (0..values.len()).map(|n| format!("key<{n}>")).collect();
    let entries = keys.iter().zip(values).map(|(k, v)| Entry::new(k, v).comment("a --> b --- c-"));
    let properties = read(&[("yarn-site.xml", &to_xml(entries).unwrap())]);
    assert_eq!(properties.iter().map(|(_, set)| &set.value).collect::<Vec<_>>(), values);
    assert_eq!(to_xml([Entry::new("a", "\u{1}")]).unwrap_err().character, '\u{1}');
}

#[test]
fn an_override_beats_a_final_and_an_empty_one_unsets() {
    let body = "<property name='a' value='1' final='true'/><property name='b' value='1'/>";
    let mut properties = read(&[("yarn-site.xml", &site(body))]);
    properties.set("a", "2", None);
    properties.set("b", "", None);
    let values: Vec<_> = properties.iter().map(|(key, set)| (key, set.value.as_str())).collect();
    assert_eq!(values, [("a", "2")]);
}

#[test]
fn a_diagnostic_shows_the_name_the_value_and_the_fix() {
    let body = "<property>\n  <name>yarn.acl.enable</name>\n  <value>yes</value>\n</property>";
    let dir = dir_with(&[("yarn-site.xml", &site(body))]);
    let loaded = Properties::read(dir.path()).and_then(|set| Config::from_properties(&set, &env()));
    let text = render(&loaded.diagnostics, Colour::Plain);
    let expected = r#"error: yarn.acl.enable cannot be "yes"
 --> DIR/yarn-site.xml:3:3
  |
3 |   <name>yarn.acl.enable</name>
  |   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^
4 |   <value>yes</value>
  |
  = help: write true or false"#;
    assert_eq!(text.replace(dir.path().to_str().unwrap(), "DIR").trim_end(), expected);
    assert!(render(&loaded.diagnostics, Colour::Ansi).contains('\u{1b}'));
}

/// What `/conf` shows of each of `keys`, expanded, when the site has `lines` of `key=value`.
fn published<const N: usize>(lines: &[&str], keys: [&str; N]) -> [Option<String>; N] {
    let (mut properties, mut env) = (Properties::new(), env());
    env.variables.insert("WORD".into(), "hush".into());
    for (key, value) in lines.iter().map(|line| line.split_once('=').unwrap()) {
        properties.set(key, value, None);
    }
    let conf = Config::from_properties(&properties, &env).into_result().unwrap().0.web.conf;
    assert!(!format!("{conf:?}").contains("hush"), "{conf:?}");
    keys.map(|key| Some(conf.get(key).unwrap().value.as_ref()?.expanded.clone()))
}

#[test]
fn a_secret_is_known_by_its_key_or_by_its_look() {
    for line in [
        "x.bind.PASSWORD=hush",
        "ssl.keystore.pass=hush",
        "fs.s3a.bucket.b.secret.key=hush",
        "fs.s3a.access.key=hush",
        "fs.azure.account.key.b.blob.example=hush",
        "fs.gs.auth.service.account.email=hush",
        "hadoop.zk.auth=hush",
        "x.acl=digest:rm:hush:rwcda",
        r#"x.json={"user": "rm", "password": "hush"}"#,
        "x.command=run --password hush",
        "x.url=jdbc:oracle:thin:rm/hush@db:1521:x",
        "x.header=Authorization: Bearer hush",
        "x.url=jdbc:mysql://ana:hush@db/x",
        "x.url=jdbc:mysql://db/x?user=ana&password=hush",
        "x.env=A=1,AWS_SECRET_ACCESS_KEY=hush",
    ] {
        assert_eq!(published(&[line], [line.split_once('=').unwrap().0]), [None], "{line}");
    }
    for value in ["hdfs://nn:8020/x", "rm/_HOST@CORP", "jceks://hdfs@nn:8020/x", "-Xmx1g -Da=b"] {
        assert_eq!(published(&[&format!("x={value}")], ["x"]), [Some(value.to_owned())]);
    }
}

#[test]
fn no_variable_carries_a_secret_in_or_out() {
    let lines = [
        "a.password=hush",
        "uses=${plain}:${a.password}",
        "nested=${a.${word}}",
        "word=password",
        "outside=${env.WORD}",
        "plain=1",
        "b.secret=${undefined}${part}",
        "part=${inner}",
        "inner=hush",
    ];
    let shown =
        ["1:${a.password}", "${a.password}", "${env.WORD}"].map(|text| Some(text.to_owned()));
    assert_eq!(published(&lines, ["uses", "nested", "outside"]), shown);
    assert_eq!(published(&lines, ["part", "inner"]), [None, None]);
}

#[test]
fn the_operators_patterns_only_add_secrets_and_one_that_cannot_be_read_hides_all() {
    let with = |patterns: &str| {
        let patterns = format!("hadoop.security.sensitive-config-keys={patterns}");
        published(&[&patterns, "my.pin=hush", "a.password=hush", "plain=1"], ["my.pin", "plain"])
    };
    assert_eq!(with("other,\n pin$"), [None, Some("1".to_owned())]);
    assert_eq!(with("(?<=my).pin"), [None, None]);
}
