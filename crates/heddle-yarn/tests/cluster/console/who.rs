//! Roles, proof of identity, and other sites' requests.

use super::*;

const CHANGE: &str = r#"{"update-queue": {"queue-name": "root.a", "params": {"entry": {"key": "priority", "value": "1"}}}}"#;

#[test]
fn a_configurator_or_a_listed_administrator_may_edit_and_a_star_grants_nothing() {
    let open = Cluster::with(&[], &HALVES);
    let (ana, before) = (open.signed_in("ana"), open.files());
    assert_refused(ana.conf(CHANGE), 403, "heddle.console.configurator.acl, not set");
    assert_refused(ana.post("edit", &[("remove", "root.a")]), 403, "may not edit queues");
    assert_refused(
        ana.post("revert", &[("first", "1"), ("last", "1")]),
        403,
        "may not edit queues",
    );
    assert!(ana.page("pools").contains("<fieldset disabled>"));
    assert_eq!(open.files(), before);
    fs::write(open.conf().join("core-site.xml"), "<configuration>a secret</oops>").unwrap();
    let broken = ana.send("GET", "/cluster/pools", "");
    assert!(broken.status == 400 && !broken.body.contains("a secret"), "{broken:?}");

    let site = [CONFIGURATOR, ("yarn.admin.acl", "al"), ("yarn.acl.enable", "true")];
    let closed =
        Cluster::with(&site, &[&HALVES[..], &[("root.acl_administer_queue", " ")]].concat());
    let ([al, cy, bo], app) =
        (["al", "cy", "bo"].map(|user| closed.signed_in(user)), closed.submit("ana", "a"));
    assert_eq!([&al, &cy, &bo].map(|visitor| visitor.conf(CHANGE).status), [200, 200, 403]);
    assert!(al.page("history").contains("<ins>") && !bo.page("history").contains("<ins>"));

    let page = cy.page(&format!("app/{app}"));
    assert!(
        page.contains("may not view")
            && !page.contains("Why it is waiting")
            && !page.contains("/kill")
    );
    assert_refused(cy.post(&format!("app/{app}/kill"), &[]), 403, "may not kill");
    al.submit(&format!("app/{app}/move"), &[("queue", "b")]);
    al.submit(&format!("app/{app}/kill"), &[]);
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
    let cookie_of = |reply: &WebReply| {
        (
            "Cookie",
            reply.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned(),
        )
    };
    assert_refused(
        Visitor { web, header: cookie_of(&named) }.post("edit", &[("remove", "root.a")]),
        403,
        "takes proof",
    );

    let proxied = Visitor { web, header: ("X-Forwarded-User", "cy".to_owned()) };
    assert_refused(proxied.conf(CHANGE), 403, "no proof");
    let file = cluster.conf().join("yarn-site.xml");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("127.0.0.9", "127.0.0.0/31"))
        .unwrap();
    cluster.output(&["refresh"]);
    assert_eq!(proxied.conf(CHANGE).status, 200);

    let signed = web.send("GET", &format!("/cluster/sign-in?token={token}"), &[], "").unwrap();
    assert!(signed.headers["set-cookie"].to_str().unwrap().contains("HttpOnly; SameSite=Lax"));
    let browser = Visitor { web, header: cookie_of(&signed) };
    assert!(browser.page("sign-in").contains("Signed in as cy"));
    fs::remove_file(cluster.dir.path().join("data/sign-in.key")).unwrap();
    assert!(!browser.page("sign-in").contains("Signed in as"));
    assert_refused(
        Visitor { web, header: ("Authorization", format!("Bearer {token}")) }.conf(CHANGE),
        401,
        "another key",
    );
}

#[test]
fn a_form_needs_its_visitors_token_and_this_sites_origin() {
    let cluster = Cluster::with(&[CONFIGURATOR], &HALVES);
    let (cy, di) = (cluster.signed_in("cy"), cluster.signed_in("di"));
    let form = |of: &Visitor| {
        format!("remove=root.a&form-token={}", hidden(&of.page("pools"), "form-token"))
    };
    for body in ["remove=root.a".to_owned(), form(&di)] {
        assert_refused(cy.send("POST", "/cluster/edit", &body), 403, "not from a page of yours");
    }
    let headers = [(cy.header.0, &*cy.header.1), ("Origin", "http://other.test")];
    assert_refused(
        cy.web.send("POST", "/cluster/edit", &headers, &form(&cy)).unwrap(),
        403,
        "another site",
    );
    assert!(cy.page("review").contains("Nothing to apply"));
    assert_eq!(
        cy.post("discard", &[("next", "//other.test/cluster/")]).headers["location"],
        "/cluster/pools"
    );
}

/// A browser that has opened a user's link, and the key that the console's script would keep.
fn open_link(cluster: &Cluster, user: &str) -> (Visitor, String) {
    let (web, link) =
        (cluster.ports.site(), format!("/cluster/sign-in?token={}", cluster.token(user)));
    let reply = web.send("GET", &link, &[], "").unwrap();
    let [cookie, next] =
        ["set-cookie", "location"].map(|name| reply.headers[name].to_str().unwrap());
    let header = ("Cookie", cookie.split(';').next().unwrap().to_owned());
    (Visitor { web, header }, next.rsplit('=').next().unwrap().to_owned())
}

#[test]
fn a_cookie_alone_cannot_edit() {
    let cluster = Cluster::with(&[CONFIGURATOR], &HALVES);
    let ((browser, key), (_, other_key)) = (open_link(&cluster, "cy"), open_link(&cluster, "cy"));
    let edit = |key| browser.post("edit", &[("remove", "root.a"), ("session-key", key)]);
    for wrong in ["", &other_key] {
        assert_refused(edit(wrong), 403, "cookie alone cannot edit");
    }
    assert_refused(browser.conf(CHANGE), 403, "no proof");
    assert!(!browser.page("pools").contains(&key));

    let value = browser.header.1.split_once('=').unwrap().1;
    let bearer = Visitor { web: browser.web, header: ("Authorization", format!("Bearer {value}")) };
    assert_refused(bearer.conf(CHANGE), 403, "no proof");
    assert_eq!(browser.send("GET", &format!("/cluster/sign-in?token={value}"), "").status, 401);
    assert_eq!(edit(&key).status, 303);
}

#[test]
fn signing_out_ends_that_session_for_good() {
    let mut cluster = Cluster::with(&[CONFIGURATOR], &HALVES);
    let [(gone, key), (kept, _)] = ["cy", "cy"].map(|user| open_link(&cluster, user));
    gone.submit("sign-out", &[]);
    for _ in 0..2 {
        let is_signed_in = |visitor: &Visitor| visitor.page("sign-in").contains("Signed in as cy");
        assert_eq!([&gone, &kept].map(is_signed_in), [false, true]);
        assert_eq!(gone.post("edit", &[("remove", "root.a"), ("session-key", &key)]).status, 403);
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
    assert_refused(cy.conf(CHANGE), 405, key);
    for form in [format!("app/{app}/kill"), "edit".to_owned()] {
        assert_refused(cy.post(&form, &[("remove", "root.a")]), 405, key);
    }
    assert!(!cy.page(&format!("app/{app}")).contains("/kill"));
    assert!(cy.page("pools").contains("<fieldset disabled>"));
    assert!(cluster.last_app()["finished"].is_null() && cluster.files() == before);
    cy.submit("sign-out", &[]);
}
