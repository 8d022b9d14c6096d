//! The login of Hadoop's clients without Kerberos: `OPTIONS`, a name, and then a cookie.

use heddle_interop::WebReply;

use crate::harness::*;

const WHO: &str = "/ws/v1/cluster/userinfo";

fn cookie_of(reply: &WebReply) -> &str {
    reply.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap()
}

#[test]
fn a_cookie_carries_a_name_and_proves_nothing() {
    let cluster = Cluster::with(&[("heddle.console.configurator.acl", "cy")], &ONE_QUEUE);
    let web = cluster.ports.site();
    let log_in =
        |name: &str| web.send("OPTIONS", &format!("{WHO}?user.name={name}"), &[], "").unwrap();
    let who = |query: &str, cookie: &str| {
        let reply = web.send("GET", &format!("{WHO}{query}"), &[("Cookie", cookie)], "").unwrap();
        serde_json::from_str::<serde_json::Value>(&reply.body).unwrap()["requestedUser"].take()
    };
    let login = log_in("cy");
    let cookie = cookie_of(&login);
    assert_eq!(login.status, 200);
    assert_eq!([who("", cookie), who("?user.name=bo", cookie)], ["cy", "bo"]);
    assert_eq!(who("", &cookie.replace("=cy", "=al")), "dr.who");
    let edit =
        web.send("PUT", "/ws/v1/cluster/scheduler-conf", &[("Cookie", cookie)], "{}").unwrap();
    assert!(edit.status == 403 && edit.body.contains("no proof"), "{edit:?}");
    for unfit in ["a%26t%3Dkerberos", "a%0D%0AX:1", "a%22;b"] {
        assert_eq!(cookie_of(&log_in(unfit)), "hadoop.auth=", "{unfit}");
    }
    assert!(!cluster.log().contains("cookies"), "{}", cluster.log());
}

#[test]
fn a_name_counts_only_where_hadoop_has_the_filter_that_reads_it() {
    let cors = "org.apache.hadoop.security.HttpCrossOriginFilterInitializer";
    let login = format!("{cors},org.apache.hadoop.security.AuthenticationFilterInitializer");
    let usual = "org.apache.hadoop.http.lib.StaticUserWebFilter";
    for (filters, caller) in [(usual, "bo"), (cors, "dr.who"), (&login, "bo")] {
        let cluster = Cluster::with(&[("hadoop.http.filter.initializers", filters)], &ONE_QUEUE);
        let reply = cluster.ports.site().rest("userinfo?user.name=bo").unwrap();
        assert_eq!(reply["requestedUser"], caller, "{filters}");
    }
}

#[test]
fn options_obeys_the_rules_of_every_other_method() {
    let status = |cluster: &Cluster, path| {
        cluster.ports.site().send("OPTIONS", path, &[], "").unwrap().status
    };
    let named = Cluster::with(
        &[("hadoop.http.authentication.simple.anonymous.allowed", "false")],
        &ONE_QUEUE,
    );
    assert_eq!(
        ["/jmx", "/jmx?user.name=a", "/nothing?user.name=a"].map(|path| status(&named, path)),
        [401, 200, 200]
    );
    let read_only =
        Cluster::with(&[("yarn.resourcemanager.webapp.methods-allowed", "GET")], &ONE_QUEUE);
    assert_eq!(status(&read_only, WHO), 405);
}
