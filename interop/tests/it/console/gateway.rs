//! The console behind nginx, which logs its visitors in.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::{env, fs, thread};

use base64::prelude::*;
use heddle_interop::*;
use heddle_model::AppId;
use heddle_wire::proto::*;
use heddle_wire::{Client, Login};

use crate::real::Site;

/// As `docs/console.md` has it, with two ports in place of two names.
fn nginx(site: &Site, routes: [(&Port, &Port); 2]) -> Daemon {
    let server = |(near, far): (&Port, &Port)| {
        format!(
            "server {{ listen {}; auth_basic heddle; auth_basic_user_file users; location / {{
                proxy_pass http://{}; proxy_bind 127.0.0.9;
                proxy_set_header Host $http_host; proxy_set_header Authorization \"\";
                proxy_set_header X-Forwarded-User $remote_user; }} }}",
            near.address(),
            far.address(),
        )
    };
    let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|own| format!("{own}_temp_path {own};"));
    let settings = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {} {} }}",
        paths.concat(),
        routes.map(server).concat(),
    );
    fs::write(site.path("nginx.conf"), settings).unwrap();
    fs::write(site.path("users"), "cy:{PLAIN}sample\nbo:{PLAIN}sample\n").unwrap();
    let mut command = Command::new("nginx");
    command.env("PATH", format!("{}:/usr/sbin", env::var("PATH").unwrap()));
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(site.dir.path());
    let mut nginx = Daemon::spawn("nginx", &mut command, &site.path("nginx.log"))
        .expect("nginx is needed (on Debian: apt-get install nginx)");
    nginx.wait_until("its port", || TcpStream::connect(routes[1].0.address()).ok()).unwrap();
    nginx
}

/// An application whose own page says `its own page`.
#[tokio::main(flavor = "current_thread")]
async fn app_with_a_page(site: &Site) -> String {
    let pages = TcpListener::bind("127.0.0.1:0").unwrap();
    let tracking_url = Some(format!("http://{}", pages.local_addr().unwrap()));
    thread::spawn(move || {
        for mut stream in pages.incoming().flatten() {
            assert!(stream.read(&mut [0; 8192]).unwrap() > 0);
            write!(stream, "HTTP/1.0 200 OK\r\n\r\nits own page").unwrap();
        }
    });
    assert!(crate::failover::submit(site.ports.site(), 1));
    let app = site.await_app(|app| app["state"] == "ACCEPTED")["id"].as_str().unwrap().to_owned();
    let application_id = Some(app.parse::<AppId>().unwrap().into());
    let mut client = Client::new(site.ports.client.address(), Login::user("ana"));
    let report = client.call(&GetApplicationReportRequestProto { application_id }).await.unwrap();
    let token = report.application_report.unwrap().am_rm_token.unwrap();
    let mut master = Client::new(site.ports.scheduler.address(), Login::Token(token));
    master
        .call(&RegisterApplicationMasterRequestProto { tracking_url, ..Default::default() })
        .await
        .unwrap();
    app
}

#[test]
#[ignore = "needs nginx; run `cargo xtask test`"]
fn a_login_at_nginx_edits_queues_and_gets_applications_pages_from_another_origin() {
    let [front, apps_front, apps] = [(); 3].map(|()| Port::reserve().unwrap());
    let [origin, apps_origin] =
        [&front, &apps_front].map(|port| format!("http://{}", port.address()));
    let site = Site::new(&[
        ("heddle.console.configurator.acl", "cy"),
        ("heddle.console.trusted-proxy.hosts", "127.0.0.9"),
        ("heddle.web.apps-port", &apps.address().port().to_string()),
        ("heddle.web.apps-url", &apps_origin),
    ]);
    let _servers = (site.serve(), nginx(&site, [(&front, &site.ports.web), (&apps_front, &apps)]));
    let login = |port: &Port, user: &str| {
        let proof = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:sample")));
        Visitor::new(Web(port.address()), "Authorization", &proof)
    };
    let (cy, bo) = (login(&front, "cy"), login(&front, "bo"));
    cy.set("root.default", "maximum-applications", "77");
    let apply = cy.open("review").submission("main", "Apply");
    let post = |visitor: &Visitor, headers: &[(&str, &str)]| {
        visitor.send_with("POST", &apply.action, headers, &apply.body)
    };
    assert_eq!(post(&bo, &[("X-Forwarded-User", "cy")]).status, 403);
    assert_eq!(post(&Visitor::new(site.ports.site(), "X-Forwarded-User", "cy"), &[]).status, 403);
    assert_eq!(post(&cy, &[("Origin", &apps_origin)]).status, 403);
    cy.follow(post(&cy, &[("Origin", &origin)]))
        .assert_says("Change 1 is in force")
        .assert_says("by cy");
    bo.open("queue/root.default").assert_says("Maximum applications 77");

    let path = cy.open(&format!("app/{}", app_with_a_page(&site))).link("Tracking UI");
    let browse = |visitor: &Visitor| {
        visitor.send_with("GET", &path, &[("Upgrade-Insecure-Requests", "1")], "")
    };
    assert_eq!(browse(&cy).headers["location"], format!("{apps_origin}{path}"));
    let page = browse(&login(&apps_front, "cy"));
    assert!(
        page.body == "its own page" && !page.headers.contains_key("content-security-policy"),
        "{page:?}"
    );
    assert_ne!(post(&login(&apps_front, "cy"), &[("Origin", &apps_origin)]).status, 303);
}
