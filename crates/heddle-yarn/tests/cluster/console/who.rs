//! Roles, proof of identity, and other sites' requests.

use super::*;

const REMOVAL: (&str, &str) = ("remove", r#"{"queue":"root.a"}"#);
const CHANGE: &str = r#"{"update-queue": {"queue-name": "root.a", "params": {"entry": {"key": "priority", "value": "1"}}}}"#;

#[test]
fn a_configurator_or_a_listed_administrator_may_edit_and_a_star_grants_nothing() {
    let open = Cluster::with(&[], &HALVES);
    let (ana, before) = (open.signed_in("ana"), open.files());
    assert_refused(put_conf(&ana, CHANGE), 403, "heddle.console.configurator.acl, not set");
    assert_refused(post(&ana, "edit", &[REMOVAL]), 403, "may not edit queues");
    assert_refused(post(&ana, "edit", &[("revert", "[1,1]")]), 403, "may not edit queues");
    assert!(ana.open("pools").has("fieldset[disabled]"));
    assert_eq!(open.files(), before);
    fs::write(open.conf().join("core-site.xml"), "<configuration>a secret</oops>").unwrap();
    let broken = ana.send("GET", "/cluster/pools", "");
    assert!(broken.status == 400 && !broken.body.contains("a secret"), "{broken:?}");

    let site = [CONFIGURATOR, ("yarn.admin.acl", "al"), ("yarn.acl.enable", "true")];
    let closed =
        Cluster::with(&site, &[&HALVES[..], &[("root.acl_administer_queue", " ")]].concat());
    let ([al, cy, bo], app) =
        (["al", "cy", "bo"].map(|user| closed.signed_in(user)), closed.submit("ana", "a"));
    assert_eq!([&al, &cy, &bo].map(|visitor| put_conf(visitor, CHANGE).status), [200, 200, 403]);
    assert!(al.open("history").has("ins") && !bo.open("history").has("ins"));

    let page = cy.open(&format!("app/{app}"));
    assert!(
        page.says("may not view") && !page.says("Why it is waiting") && !page.has("[action$=kill]")
    );
    assert_refused(post(&cy, &format!("app/{app}/kill"), &[]), 403, "may not kill");
    let moved = al.press(&al.open(&format!("app/{app}")).fill("[name=queue]", "b"), "Move");
    al.press(&moved, "Kill");
    assert_eq!([&closed.last_app()["queue"], &closed.last_app()["state"]], ["root.b", "KILLED"]);
}

#[test]
fn a_name_is_no_proof_but_a_token_or_a_trusted_proxy_is() {
    let cluster = Cluster::with(
        &[CONFIGURATOR, ("heddle.console.trusted-proxy.hosts", "127.0.0.9")],
        &HALVES,
    );
    let (web, token) = (cluster.ports.site(), cluster.token("cy"));
    assert_refused(
        cluster.send("PUT", "scheduler-conf?user.name=cy", CHANGE),
        403,
        "heddle sign-in --token",
    );
    let named = web.send("GET", "/cluster/pools?user.name=cy", &[], "").unwrap();
    assert_refused(post(&with_cookie(&cluster, &named), "edit", &[REMOVAL]), 403, "takes proof");

    let proxied = Visitor::new(web, "X-Forwarded-User", "cy");
    assert_refused(put_conf(&proxied, CHANGE), 403, "no proof");
    let file = cluster.conf().join("yarn-site.xml");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("127.0.0.9", "127.0.0.0/31"))
        .unwrap();
    cluster.output(&["refresh"]);
    assert_eq!(put_conf(&proxied, CHANGE).status, 200);

    let signed = web.send("GET", &format!("/cluster/sign-in?token={token}"), &[], "").unwrap();
    assert!(signed.headers["set-cookie"].to_str().unwrap().contains("HttpOnly; SameSite=Lax"));
    let browser = with_cookie(&cluster, &signed);
    assert!(browser.open("sign-in").says("Signed in as cy"));
    fs::remove_file(cluster.dir.path().join("data/sign-in.key")).unwrap();
    assert!(!browser.open("sign-in").says("Signed in as"));
    assert_refused(put_conf(&Visitor::with_token(web, &token), CHANGE), 401, "another key");
}

#[test]
fn a_form_needs_its_visitors_token_and_this_sites_origin() {
    let cluster = Cluster::with(&[CONFIGURATOR], &HALVES);
    let (cy, di) = (cluster.signed_in("cy"), cluster.signed_in("di"));
    let form = |of: &Visitor| of.open("pool/root.a").submission("main", "Remove the queue").body;
    for body in ["review=true".to_owned(), form(&di)] {
        assert_refused(cy.send("POST", "/cluster/edit", &body), 403, "not from a page of yours");
    }
    let headers = [("Origin", "http://other.test")];
    assert_refused(
        cy.send_with("POST", "/cluster/edit", &headers, &form(&cy)),
        403,
        "another site",
    );
    assert!(cy.open("review").says("Nothing to apply"));
    assert_eq!(
        post(&cy, "discard", &[("next", "//other.test/cluster/")]).headers["location"],
        "/cluster/pools"
    );
}

fn cookie_of(reply: &WebReply) -> &str {
    reply.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap()
}

fn with_cookie(cluster: &Cluster, reply: &WebReply) -> Visitor {
    Visitor::new(cluster.ports.site(), "Cookie", cookie_of(reply))
}

/// A browser that has opened a user's link, the key that the console's script would keep, and its cookie.
fn open_link(cluster: &Cluster, user: &str) -> (Visitor, String, String) {
    let link = format!("/cluster/sign-in?token={}", cluster.token(user));
    let reply = cluster.ports.site().send("GET", &link, &[], "").unwrap();
    let key = reply.headers["location"].to_str().unwrap().rsplit('=').next().unwrap();
    (with_cookie(cluster, &reply), key.to_owned(), cookie_of(&reply).to_owned())
}

#[test]
fn a_cookie_alone_cannot_edit() {
    let cluster = Cluster::with(&[CONFIGURATOR], &HALVES);
    let ((browser, key, cookie), (_, other_key, _)) =
        (open_link(&cluster, "cy"), open_link(&cluster, "cy"));
    let edit = |key| post(&browser, "edit", &[REMOVAL, ("session-key", key)]);
    for wrong in ["", &other_key] {
        assert_refused(edit(wrong), 403, "cookie alone cannot edit");
    }
    assert_refused(put_conf(&browser, CHANGE), 403, "no proof");
    assert!(!browser.send("GET", "/cluster/pools", "").body.contains(&key));

    let value = cookie.split_once('=').unwrap().1;
    let bearer = Visitor::with_token(cluster.ports.site(), value);
    assert_refused(put_conf(&bearer, CHANGE), 403, "no proof");
    assert_eq!(browser.send("GET", &format!("/cluster/sign-in?token={value}"), "").status, 401);
    assert_eq!(edit(&key).status, 303);
}

#[test]
fn signing_out_ends_that_session_for_good() {
    let mut cluster = Cluster::with(&[CONFIGURATOR], &HALVES);
    let [(gone, key, _), (kept, ..)] = ["cy", "cy"].map(|user| open_link(&cluster, user));
    assert_eq!(post(&gone, "sign-out", &[]).status, 303);
    for _ in 0..2 {
        let is_signed_in = |visitor: &Visitor| visitor.open("sign-in").says("Signed in as cy");
        assert_eq!([&gone, &kept].map(is_signed_in), [false, true]);
        assert_eq!(post(&gone, "edit", &[REMOVAL, ("session-key", &key)]).status, 403);
        cluster.restart();
    }
}

#[test]
fn only_the_allowed_methods_are_answered() {
    let key = "yarn.resourcemanager.webapp.methods-allowed";
    let cluster = Cluster::with(&[CONFIGURATOR, (key, "GET, head")], &HALVES);
    let (cy, before) = (cluster.signed_in("cy"), cluster.files());
    let _job =
        Background::start(&mut cluster.heddle(&["run", "--queue", "a", "--", "sleep", "600"]));
    let app = cluster.last_app()["id"].as_str().unwrap().to_owned();
    let kill = cluster.send("PUT", &format!("apps/{app}/state"), r#"{"state":"KILLED"}"#);
    assert_eq!(kill.status, 405);
    assert_eq!(kill.headers["allow"], "GET, HEAD");
    assert_refused(cluster.send("POST", "apps/new-application", ""), 405, key);
    assert_refused(put_conf(&cy, CHANGE), 405, key);
    for form in [format!("app/{app}/kill"), "edit".to_owned()] {
        assert_refused(post(&cy, &form, &[REMOVAL]), 405, key);
    }
    assert!(!cy.open(&format!("app/{app}")).has("[action$=kill]"));
    assert!(cy.open("pools").has("fieldset[disabled]"));
    assert!(cluster.last_app()["finished"].is_null() && cluster.files() == before);
    assert_eq!(post(&cy, "sign-out", &[]).status, 303);
}
