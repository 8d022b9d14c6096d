//! Roles, proof of identity, and other sites' requests.

use super::*;

const CHANGE: &str = r#"{"update-queue": {"queue-name": "root.a", "params": {"entry": {"key": "priority", "value": "1"}}}}"#;

#[test]
fn a_configurator_or_a_listed_administrator_may_edit_and_a_star_grants_nothing() {
    let open = Cluster::with(&[], &HALVES);
    let (ana, before) = (open.signed_in("ana"), open.files());
    assert_refused(ana.conf(CHANGE), 403, "heddle.console.configurator.acl, not set");
    assert_refused(ana.post("edit", &[("remove", "root.a")]), 403, "may not edit pools");
    assert_refused(ana.post("revert", &[("first", "1"), ("last", "1")]), 403, "may not edit pools");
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
    assert_eq!(browser.conf(CHANGE).status, 200);
    fs::remove_file(cluster.dir.path().join("data/sign-in.key")).unwrap();
    assert_refused(browser.conf(CHANGE), 403, "no proof");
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
