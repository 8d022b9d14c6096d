//! Tickets, cookies and tokens that are wrong, and a web address that cannot ask for a ticket.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use heddle_gss::{Initiator, Mechanism, Target};
use heddle_interop::*;
use heddle_wire::proto::TokenProto;

use super::site::*;

const WHO: &str = "GET /ws/v1/cluster/userinfo";
const BAD_LOGIN: &str = "org.apache.hadoop.security.authentication.client.AuthenticationException";
const EDIT: &str = r#"PUT /ws/v1/cluster/scheduler-conf?user.name=admin {"global-updates":{"entry":[{"key":"yarn.scheduler.capacity.maximum-applications","value":"77"}]}}"#;

/// The first token of a login to `service`.
fn ticket(from: &Initiator, service: &str) -> Vec<u8> {
    let context = from.initiate(Target::Service(service, "localhost"), Mechanism::Spnego);
    context.unwrap().step(&[]).unwrap()
}

fn negotiate(ticket: &[u8]) -> String {
    format!("Authorization: Negotiate {}", BASE64_STANDARD.encode(ticket))
}

fn initiator(kdc: &Kdc, user: &str) -> Initiator {
    Initiator::from_keytab(&kdc.keytab(user).unwrap(), user)
}

#[test]
#[ignore = "needs Kerberos; run `cargo xtask test`"]
fn each_bad_login_is_refused_with_its_cause_and_others_go_on() {
    let Some(mut kdc) = Kdc::for_this_test().unwrap() else { return };
    let mut site = Site::new().with_kerberos(&kdc).with_spnego(&kdc);
    let rules = "RULE:[2:$1@$0](rm@.*)s/.*/yarn/ RULE:[1:$1](alice|bob|admin|oozie)";
    site.set(&[
        ("hadoop.security.auth_to_local", rules),
        ("hadoop.http.authentication.kerberos.principal", "HTTP/absent@TEST.LOCAL"),
    ]);
    let why = failure(&mut site.serve_command());
    assert!(why.contains("HTTP/absent") && why.contains("kerberos.keytab"), "{why}");
    site.set(&[
        ("hadoop.http.authentication.kerberos.principal", "*"),
        ("hadoop.http.authentication.kerberos.endpoint.whitelist", "/health,\n/jmx"),
        ("hadoop.security.instrumentation.requires.admin", "true"),
        ("heddle.console.trusted-proxy.hosts", "127.0.0.1"),
        ("yarn.scheduler.configuration.store.class", "memory"),
    ]);
    let (_server, alice, own) =
        (site.serve(), kdc.env_of("alice").unwrap(), initiator(&kdc, "alice"));
    let refused = |request: &str, header: &str, cause: &str| {
        let reply = site.with_headers(request, &[header]);
        reply.assert(403, cause);
        assert_eq!(reply.json()["RemoteException"]["javaClassName"], BAD_LOGIN);
    };

    let challenge = site.with_headers(&format!("{WHO}?user.name=admin"), &[]);
    challenge.assert(401, "kinit");
    assert_eq!(challenge.header("www-authenticate"), "Negotiate");
    assert_eq!(challenge.header("set-cookie"), "hadoop.auth=; Path=/; HttpOnly");
    site.with_headers("GET /health", &[]).assert(200, "active");
    site.with_headers("GET /jmx?user.name=admin", &[]).assert(403, "dr.who");
    site.with_headers("GET /health?op=GETDELEGATIONTOKEN", &[]).assert(401, "kinit");
    site.curl(&alice, "GET /metrics", &[]).assert(403, "alice");
    site.curl(&kdc.env_of("admin").unwrap(), "GET /metrics", &[]).assert(200, "Hadoop_");

    // Nothing that counts as proof without Kerberos counts here.
    let sign_in = ["sign-in", "--data", "data", "--user", "admin"];
    assert!(failure(&mut site.heddle(&alice, &sign_in)).contains("proof enough"));
    let bearer = output_of(site.heddle(&alice, &sign_in).arg("--token")).unwrap();
    let bearer = format!("Authorization: Bearer {}", bearer.trim());
    site.with_headers(EDIT, &[&bearer, "X-Forwarded-User: admin"]).assert(401, "kinit");
    site.curl(&alice, EDIT, &["-H", "X-Forwarded-User: admin"]).assert(403, "alice may not edit");

    let good = ticket(&own, "HTTP");
    let login = site.with_headers(WHO, &[&negotiate(&good)]);
    login.assert(200, "alice");
    assert!(login.header("www-authenticate").starts_with("Negotiate "));
    refused(WHO, &negotiate(&good), "login is a replay");
    let mut tampered = ticket(&own, "HTTP");
    *tampered.last_mut().unwrap() ^= 1;
    // A ticket from Active Directory can be as large as the last.
    for wrong in [tampered, ticket(&own, "nm"), b"NTLMSSP\0\x01".to_vec(), vec![0x60; 48 << 10]] {
        refused(WHO, &negotiate(&wrong), "the Negotiate token is refused");
    }
    refused(WHO, &negotiate(&ticket(&own, "other")), "not for an HTTP/ principal");
    refused(WHO, "Authorization: Negotiate !", "not base64");
    refused(WHO, &negotiate(&ticket(&initiator(&kdc, "eve"), "HTTP")), "eve@TEST.LOCAL");

    let cookie = login.cookie();
    site.with_headers(WHO, &[&cookie]).assert(200, "alice");
    site.with_headers(WHO, &[&cookie.replace("alice", "admin")]).assert(401, "another secret");
    let impostor = site.curl(&alice, &format!("{WHO}?doAs=admin"), &[]);
    impostor.assert(403, "org.apache.hadoop.security.authorize.AuthorizationException");

    let text = site.token(&alice, "bob");
    let header = |text: &str| format!("X-Hadoop-Delegation-Token: {text}");
    let by_token = site.with_headers(&format!("{WHO}?doAs=admin"), &[&header(&text)]);
    by_token.assert(200, "alice");
    assert_eq!(by_token.header("set-cookie"), "");
    site.with_headers(&format!("{WHO}?delegation={text}"), &[]).assert(200, "alice");
    site.with_headers(WHO, &[&format!("Hadoop-YARN-Auth-Delegation-Token: {text}")])
        .assert(200, "alice");
    site.with_headers(WHO, &[&format!("Hadoop-YARN-RM-Delegation-Token: {text}")])
        .assert(401, "kinit");
    let forged =
        TokenProto { password: vec![0; 20], ..TokenProto::from_text(&text).unwrap() }.to_text();
    refused(WHO, &header(&forged), "wrong password");
    refused(WHO, &header("nonsense"), "no delegation token");
    let cancel = |text: &str| format!("PUT /?op=CANCELDELEGATIONTOKEN&token={text}");
    site.with_headers(&cancel(&forged), &[]).assert(404, "wrong password");
    site.with_headers(&cancel(&text), &[]).assert(404, "its owner or its renewer");
    site.with_headers(
        &cancel(&text),
        &[&site.curl(&kdc.env_of("bob").unwrap(), WHO, &[]).cookie()],
    )
    .assert(200, "");
    for request in [WHO, "GET /cluster/console.js", "GET /nothing", "OPTIONS /"] {
        refused(request, &header(&text), "cancelled");
    }

    // The manager needs no KDC to take a ticket, but the command needs one to get it.
    let bob = kdc.env_of("bob").unwrap();
    kdc.stop().unwrap();
    site.curl(&alice, WHO, &[]).assert(200, "alice");
    let why = failure(&mut site.heddle(&bob, &["capture", &site.url("")]));
    assert!(why.contains("no KDC can be reached"), "{why}");
    let log = site.log();
    assert!(log.contains("webLogin") && !log.contains(&text) && !log.contains("&s="), "{log}");
}

#[test]
#[ignore = "needs Kerberos; run `cargo xtask test`"]
fn tickets_cookies_and_tokens_end() {
    let Some(kdc) = Kdc::for_this_test().unwrap() else { return };
    let mut site = Site::new().with_kerberos(&kdc).with_spnego(&kdc);
    site.set(&[
        ("hadoop.http.authentication.token.validity", "1"),
        ("yarn.resourcemanager.delegation.token.renew-interval", "1000"),
    ]);
    let (server, alice) = (site.serve(), kdc.env_of("alice").unwrap());
    let cookie = site.curl(&alice, WHO, &[]).cookie();
    let token = format!("X-Hadoop-Delegation-Token: {}", site.token(&alice, "bob"));
    for (header, status) in [(cookie, 401), (token, 403)] {
        let reply = || Some(site.with_headers(WHO, &[&header])).filter(|reply| reply.status != 200);
        eventually("its end", reply).assert(status, "expired");
    }

    // Kerberos would otherwise take a ticket for five minutes after its end.
    server.stop().unwrap();
    let usual = fs::read_to_string(kdc.dir().join("krb5.conf")).unwrap();
    let strict = usual.replace("[libdefaults]", "[libdefaults]\n clockskew = 1");
    fs::write(site.path("krb5.conf"), strict).unwrap();
    site.env.push(("KRB5_CONFIG", site.path("krb5.conf").into()));
    let (_server, own) = (site.serve(), initiator(&kdc, "bob"));
    kdc.kadmin("modprinc -maxlife 2s HTTP/localhost").unwrap();
    // A login that has been tried counts as a replay, so each try takes another.
    let mut old: Vec<_> = (0..1000).map(|_| negotiate(&ticket(&own, "HTTP"))).collect();
    let reply = || {
        let reply = site.with_headers(WHO, &[&old.remove(0)]);
        Some(reply).filter(|reply| reply.body.contains("ticket has expired"))
    };
    eventually("the ticket's end", reply).assert(403, BAD_LOGIN);
}

#[test]
#[ignore = "needs Kerberos; run `cargo xtask test`"]
fn without_spnego_a_name_gives_no_rights() {
    let scratch = tempfile::tempdir().unwrap();
    let kdc = Kdc::start(scratch.path()).unwrap();
    let mut site = Site::new().with_kerberos(&kdc);
    site.set(&[
        ("hadoop.http.filter.initializers", FILTER),
        ("yarn.scheduler.configuration.store.class", "memory"),
    ]);
    for has_reads in [false, true] {
        site.set(&[("heddle.web.anonymous-reads", &has_reads.to_string())]);
        let _server = site.serve();
        for path in ["/health", "/jmx", "/cluster", "/ws/v1/cluster/apps"] {
            let reply = site.with_headers(&format!("GET {path}?user.name=admin"), &[]);
            assert_eq!(reply.status, if has_reads { 200 } else { 403 }, "{reply:?}");
        }
        let who = site.with_headers(&format!("{WHO}?user.name=oozie&doAs=alice"), &[]);
        who.assert(
            if has_reads { 200 } else { 403 },
            if has_reads { "dr.who" } else { "no proof" },
        );
        for change in [EDIT, "POST /ws/v1/cluster/apps/new-application?user.name=admin"] {
            site.with_headers(change, &[]).assert(403, "hadoop.http.authentication.type");
        }
        let sign_in = ["sign-in", "--data", "data", "--user", "admin", "--token"];
        let bearer = output_of(&mut site.heddle(&site.env, &sign_in)).unwrap();
        let bearer = format!("Authorization: Bearer {}", bearer.trim());
        site.with_headers(EDIT, &[&bearer]).assert(200, "");
        site.with_headers("POST /ws/v1/cluster/delegation-token {}", &[&bearer])
            .assert(403, "kerberos");
    }
}
