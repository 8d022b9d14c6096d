//! What the pages of other sites may do, where CORS is on.

use super::KILL;
use crate::harness::*;

const SWITCH: (&str, &str) = ("yarn.resourcemanager.webapp.cross-origin.enabled", "true");
const FILTER: (&str, &str) = (
    "hadoop.http.filter.initializers",
    "org.apache.hadoop.security.HttpCrossOriginFilterInitializer",
);
const INFO: &str = "/ws/v1/cluster/info";

fn with_origins(origins: &str) -> Cluster {
    let origins = ("hadoop.http.cross-origin.allowed-origins", origins);
    let methods = ("hadoop.http.cross-origin.allowed-methods", "GET, PUT");
    Cluster::with(&[SWITCH, FILTER, origins, methods], &ONE_QUEUE)
}

/// Whether a browser would show the reply to the page.
fn is_granted(cluster: &Cluster, method: &str, path: &str, headers: &[(&str, &str)]) -> bool {
    let reply = cluster.ports.site().send(method, path, headers, "").unwrap();
    reply.headers.get("access-control-allow-origin").is_some_and(|origin| origin == headers[0].1)
}

fn change(cluster: &Cluster, method: &str, origin: &str) -> u16 {
    let path = format!("/ws/v1/cluster/apps/{}/state", cluster.submit("ana", "default"));
    cluster.ports.site().send(method, &path, &[("Origin", origin)], KILL).unwrap().status
}

#[test]
fn a_named_site_may_use_the_listed_methods_and_headers() {
    let cluster = with_origins(r"http://ui.test, *.corp.test, regex:https://a[0-9]\.test, regex:(");
    let reads = |origin| is_granted(&cluster, "GET", INFO, &[("Origin", origin)]);
    assert_eq!(["http://ui.test", "https://b.corp.test", "https://a1.test"].map(reads), [true; 3]);
    assert_eq!(
        ["http://uixtest", "http://ui.test.other", "https://a1.test:1"].map(reads),
        [false; 3]
    );
    let asks = |(method, headers)| {
        let headers = [
            ("Origin", "http://ui.test"),
            ("Access-Control-Request-Method", method),
            ("Access-Control-Request-Headers", headers),
        ];
        is_granted(&cluster, "OPTIONS", INFO, &headers)
    };
    let preflights =
        [("PUT", "accept,content-type"), ("POST", "accept"), ("PUT", "accept,x-other")];
    assert_eq!(preflights.map(asks), [true, false, false]);
    let changes =
        [("PUT", "http://ui.test"), ("POST", "http://ui.test"), ("PUT", "http://other.test")];
    assert_eq!(changes.map(|(method, origin)| change(&cluster, method, origin)), [200, 403, 403]);
    assert!(cluster.log().contains("lets no site in"), "{}", cluster.log());
}

#[test]
fn a_star_allows_no_change_no_page_of_the_console_and_no_sandbox() {
    let cluster = with_origins("*");
    let reads = |(path, origin)| is_granted(&cluster, "GET", path, &[("Origin", origin)]);
    let all = [(INFO, "http://any.test"), ("/cluster", "http://any.test"), (INFO, "null")];
    assert_eq!(all.map(reads), [true, false, false]);
    assert_eq!(change(&cluster, "PUT", "http://any.test"), 403);
}

#[test]
fn it_takes_both_the_switch_and_the_filter() {
    for (only, warns) in [(SWITCH, true), (FILTER, false)] {
        let cluster = Cluster::with(&[only], &ONE_QUEUE);
        assert!(!is_granted(&cluster, "GET", INFO, &[("Origin", "http://ui.test")]));
        assert_eq!(cluster.log().contains("without its filter"), warns);
    }
}
