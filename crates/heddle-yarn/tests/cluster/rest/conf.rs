//! `/conf`.

use crate::harness::*;

#[test]
fn it_shows_the_sites_settings_as_text_and_neither_secrets_nor_queues() {
    let site = [("my.password", "hush"), ("my.note", "<property>&${my.password}")];
    let cluster = Cluster::with(&site, &ONE_QUEUE);
    let get = |query: &str, kind| {
        cluster.ports.site().send("GET", &format!("/conf{query}"), &[("Accept", kind)], "").unwrap()
    };
    let (xml, json) = (get("", "*/*").body, get("", "application/json").body);
    assert!(xml.contains("\n<property><name>my.password</name><value>******</value>"), "{xml}");
    assert!(xml.contains("<value>&lt;property&gt;&amp;${my.password}</value>"), "{xml}");
    assert!(json.contains(r#""key":"my.password","value":"<redacted>""#), "{json}");
    for hidden in ["hush", "root.queues", cluster.dir.path().to_str().unwrap()] {
        assert!(!xml.contains(hidden) && !json.contains(hidden), "{hidden}");
    }
    assert_eq!(
        get("?name=fs.default.name", "application/json").body,
        r#"{"property":{"key":"fs.default.name","value":"file:///","isFinal":false,"resource":"core-site.xml"}}"#
    );
    assert_eq!(get("?name=nope", "*/*").status, 404);
}

#[test]
fn it_can_be_kept_to_administrators_with_the_metrics() {
    let site = [
        ("hadoop.security.authorization", "true"),
        ("hadoop.security.instrumentation.requires.admin", "true"),
        ("hadoop.prometheus.endpoint.enabled", "true"),
        ("yarn.admin.acl", "ops"),
    ];
    let cluster = Cluster::with(&site, &ONE_QUEUE);
    for path in ["/conf", "/prom"] {
        let status = |user| {
            cluster
                .ports
                .site()
                .send("GET", &format!("{path}?user.name={user}"), &[], "")
                .unwrap()
                .status
        };
        assert_eq!(["ops", "bo"].map(status), [200, 403], "{path}");
    }
}
