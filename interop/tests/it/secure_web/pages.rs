//! What a browser's ticket or cookie lets another site, or an AM's page, do.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use heddle_config::Environment;
use heddle_gss::Initiator;
use heddle_interop::*;
use heddle_model::AppId;
use heddle_tls::ServerIdentity;
use heddle_tls::rustls::{ServerConnection, StreamOwned};
use heddle_wire::proto::*;
use heddle_wire::{Client, KerberosLogin, Login, ServerPrincipal};

use super::site::*;

/// A client of one of the manager's RPC ports, with the ticket of `principal`.
pub fn rpc_client(kdc: &Kdc, principal: &str, port: &Port) -> Client {
    let login = KerberosLogin {
        initiator: Initiator::from_keytab(&kdc.keytab(principal).unwrap(), principal),
        server: ServerPrincipal {
            principal: Some("rm/localhost@TEST.LOCAL".into()),
            pattern: None,
        },
        proxy_user: None,
        allows_simple: false,
    };
    Client::new(port.address(), Login::Kerberos(login))
}

/// Serves HTTPS with the manager's own key, and gives back each request's head. The path `/away`
/// redirects to another site. Returns the address, with no scheme.
fn echo_pages(site: &Site) -> String {
    let loaded = heddle_config::load(&site.conf, &Environment::current());
    let settings = loaded.best_effort().unwrap().web.tls.clone().unwrap();
    let tls = ServerIdentity::load(&settings).unwrap().config();
    let pages = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("localhost:{}", pages.local_addr().unwrap().port());
    std::thread::spawn(move || {
        for stream in pages.incoming().map(Result::unwrap) {
            let mut stream =
                StreamOwned::new(ServerConnection::new(Arc::clone(&tls)).unwrap(), stream);
            let lines = BufReader::new(&mut stream).lines().map(Result::unwrap);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let status = if head.contains("/away") {
                "302 Found\r\nLocation: https://other.test/"
            } else {
                "200 OK"
            };
            let headers =
                format!("Set-Cookie: hadoop.auth=planted\r\nContent-Length: {}", head.len());
            write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{head}").unwrap();
        }
    });
    address
}

#[tokio::main(flavor = "current_thread")]
async fn register(site: &Site, kdc: &Kdc, owner: &str, tracking_url: &str) -> String {
    let app = site.submit(&kdc.env_of(owner).unwrap());
    let application_id = Some(app.parse::<AppId>().unwrap().into());
    let mut client = rpc_client(kdc, owner, &site.ports.client);
    let report = client.call(&GetApplicationReportRequestProto { application_id }).await.unwrap();
    let token = report.application_report.unwrap().am_rm_token.unwrap();
    let tracking_url = Some(tracking_url.to_owned());
    let registration = RegisterApplicationMasterRequestProto { tracking_url, ..Default::default() };
    let mut master = Client::new(site.ports.scheduler.address(), Login::Token(token));
    master.call(&registration).await.unwrap();
    app
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn no_credential_reaches_an_application_and_no_other_page_can_use_one() {
    let Some(kdc) = Kdc::for_this_test().unwrap() else { return };
    let site = Site::new().with_kerberos(&kdc).with_spnego(&kdc).with_https();
    let (_server, pages) = (site.serve(), echo_pages(&site));
    let [alice, admin] = ["alice", "admin"].map(|user| kdc.env_of(user).unwrap());
    let app = register(&site, &kdc, "alice", &pages);
    let page = format!("GET /proxy/{app}/jobs?id=1");

    let by_ticket = site.curl(&alice, &page, &[]);
    let (cookie, text) = (by_ticket.cookie(), site.token(&alice, "bob"));
    let token = format!("X-Hadoop-Delegation-Token: {text}");
    for reply in
        [&by_ticket, &site.with_headers(&page, &[&cookie]), &site.with_headers(&page, &[&token])]
    {
        reply.assert(200, "GET /jobs?id=1 ");
        let names = reply.body.lines().skip(1).map(|line| line.split(':').next().unwrap());
        let mut names: Vec<_> = names.collect();
        names.sort_unstable();
        assert_eq!(names, ["accept", "cookie", "host", "user-agent", "via"]);
        assert!(reply.body.lines().any(|line| line == "cookie: proxy-user=alice"), "{reply:?}");
        assert!(!format!("{reply:?}").contains("planted"));
    }
    site.with_headers(&format!("{page}&delegation={text}"), &[]).assert(400, "header");
    site.with_headers(&format!("GET /cluster?delegation={text}"), &[]).assert(400, "header");
    let away = format!("GET /proxy/{app}/away");
    assert_eq!(site.curl(&alice, &away, &[]).header("location"), "https://other.test/");
    site.with_headers(&away, &[&token]).assert(403, "must not be shown your token");

    // No application's page has the manager's origin. A browser is sent to another, and logs in there too.
    let path = format!("/proxy/{app}/");
    let policy =
        site.curl(&alice, &format!("GET {path}"), &[]).header("content-security-policy").to_owned();
    assert!(policy.starts_with("sandbox") && !policy.contains("allow-same-origin"), "{policy}");
    let as_browser = ["-H", "Upgrade-Insecure-Requests: 1"];
    let elsewhere =
        site.curl(&admin, &format!("GET {path}"), &as_browser).header("location").to_owned();
    assert!(
        elsewhere.starts_with("https://localhost:")
            && elsewhere.ends_with(&path)
            && elsewhere != site.url(&path)
    );
    let own_page = site.curl(&admin, &format!("GET {elsewhere}"), &as_browser);
    own_page.assert(200, "proxy-user=admin");
    assert_eq!(own_page.header("content-security-policy"), "");
    assert_eq!(site.with_headers(&format!("GET {elsewhere}"), &[]).status, 401);

    let console = site.curl(&admin, &format!("GET /cluster/app/{app}"), &[]);
    console.assert(200, &app);
    let form_token = console.body.split(r#"name="form-token" value=""#).nth(1).unwrap();
    let form = format!("form-token={}", form_token.split('"').next().unwrap());
    let post = |path: &str, form: &str, header: &str| {
        site.curl(&admin, &format!("POST {path}"), &["-d", form, "-H", header])
    };
    let (own, kill) = (format!("Origin: {}", site.url("")), format!("/cluster/app/{app}/kill"));
    // A page in the sandbox has the origin `null`.
    for foreign in ["Origin: https://other.test", "Origin: null", "Sec-Fetch-Site: same-site"] {
        post(&kill, &form, foreign).assert(403, "another site");
        let by_rest = format!("PUT /ws/v1/cluster/apps/{app}/state {KILLED}");
        for request in [&*by_rest, "GET /ws/v1/cluster?op=GETDELEGATIONTOKEN"] {
            site.with_headers(request, &[&cookie, foreign]).assert(403, "another site");
        }
    }
    let by_link = [&*cookie, "User-Agent: Mozilla/5.0"];
    site.with_headers("GET /ws/v1/cluster?op=GETDELEGATIONTOKEN", &by_link).assert(403, "browser");
    post(&kill, "form-token=guess", &own).assert(403, "not from a page of yours");
    let open = |user, path: &str| {
        Page::new(200, &site.curl(user, &format!("GET /cluster/{path}"), &[]).body)
    };
    let press = |page: Page, button| {
        post("/cluster/edit", &page.submission("main", button).body, &own).assert(303, "")
    };
    press(open(&admin, "pool/root.other").set("maximum-applications", "77"), "Save to draft");
    press(open(&admin, "review"), "Apply");
    open(&alice, "queue/root.other").assert_says("Maximum applications 77");
    open(&alice, "history").assert_says("by admin").assert_says("User alice may not edit queues");
    post(&kill, &form, &own).assert(303, "");
    let report = site.curl(&alice, &format!("GET /ws/v1/cluster/apps/{app}"), &[]).json();
    assert_eq!(report["app"]["trackingUrl"], site.url(&format!("/cluster/app/{app}")));
}
