//! Every web route that stock's manager mounts is called on both managers. Each answers alike, or
//! as its row in the manual says.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, thread};

use heddle_interop::*;
use serde_json::Value;

use super::fields::{Fields, add_json};
use super::instruments::{self, Instruments};
use super::{MANUAL, is_known, known_differences, prepare, replay};
use crate::real::*;

const STATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/parity/routes.toml");
const CALLS: &str = include_str!("routes.txt");
const REST: &str = "/ws/v1/cluster";

/// What must be alike in two replies.
#[derive(Debug, PartialEq)]
struct Outcome {
    status: u16,
    /// The path and type of each field of JSON, with an exception's class; or the kind of the body.
    shape: BTreeSet<String>,
}

impl Outcome {
    fn of(reply: &WebReply) -> Outcome {
        let shape = match serde_json::from_str::<Value>(&reply.body) {
            Ok(json) => shape_of(&json),
            Err(_) if reply.body.is_empty() => BTreeSet::new(),
            Err(_) if reply.body.starts_with('<') => ["markup".to_owned()].into(),
            Err(_) => ["text".to_owned()].into(),
        };
        Outcome { status: reply.status, shape }
    }

    /// The names of the fields, however deep they are.
    fn names(&self) -> BTreeSet<&str> {
        self.shape.iter().filter_map(|field| field.rsplit('/').next()).collect()
    }
}

fn shape_of(json: &Value) -> BTreeSet<String> {
    let (mut fields, known) = (Fields::new(), known_differences("capacity"));
    add_json(&mut fields, &[], json);
    let field = |(path, value): (Vec<String>, String)| {
        let kind = match value.as_bytes()[0] {
            _ if path.last().is_some_and(|name| name == "javaClassName") => &value,
            b'"' => "text",
            b'-' | b'0'..=b'9' => "number",
            b't' | b'f' => "flag",
            _ => &value,
        };
        let names = path.iter().map(|name| if name.starts_with('[') { "[]" } else { name });
        format!("{}: {kind}", Vec::from_iter(names).join("/"))
    };
    fields.into_iter().filter(|(path, _)| !is_known(&known, path)).map(field).collect()
}

fn site() -> Site {
    let filters = "org.apache.hadoop.security.HttpCrossOriginFilterInitializer,\
                   org.apache.hadoop.yarn.server.security.http.RMAuthenticationFilterInitializer,\
                   org.apache.hadoop.http.lib.StaticUserWebFilter";
    let more = [
        ("yarn.scheduler.configuration.store.class", "memory"),
        ("yarn.admin.acl", "ana"),
        ("hadoop.http.filter.initializers", filters),
    ];
    let site = prepare(STATE, &[&more[..], &instruments::SETTINGS].concat());
    let path = |name| site.path(name).display().to_string();
    fs::write(path("secret"), "shared").unwrap();
    let paths = [
        ("hadoop.http.authentication.signature.secret.file", path("secret")),
        ("hadoop.tmp.dir", path("tmp")),
        ("yarn.node-attribute.fs-store.root-dir", format!("file://{}", path("attributes"))),
    ];
    add_to_site(&site.conf.join("yarn-site.xml"), &paths).unwrap();
    site
}

/// Each route, with the query and the body to call it with.
fn calls(routes: &[String]) -> Vec<(String, String, String)> {
    let call = |line: &str| {
        let line = line.replacen('~', REST, 1);
        let mut words = line.splitn(3, ' ');
        let (method, url) = (words.next().unwrap(), words.next().unwrap());
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        (format!("{method} {path}"), query.to_owned(), words.next().unwrap_or_default().to_owned())
    };
    let listed = Vec::from_iter(CALLS.lines().filter(|line| !line.starts_with('#')).map(call));
    assert!(listed.iter().all(|(route, ..)| routes.contains(route)), "{listed:?} {routes:?}");
    let others = routes.iter().filter(|route| listed.iter().all(|(own, ..)| own != *route));
    let reads = others.inspect(|route| assert!(route.starts_with("GET"), "{route} needs a call"));
    reads.map(|route| call(route)).chain(listed.clone()).collect()
}

/// Gives the parts of a route's path the values of the state.
fn path_filler(site: &Site) -> impl Fn(&str) -> String {
    let app = site.await_app(|app| app["state"] == "RUNNING")["id"].as_str().unwrap().to_owned();
    let node = site.rest("nodes")["nodes"]["node"][0]["id"].as_str().unwrap().to_owned();
    let attempt = format!("{}_000001", app.replace("application", "appattempt"));
    let container = format!("{}_01_000001", app.replace("application", "container"));
    move |text| {
        let parts = [
            ("{appid} {app.id}", &*app),
            ("{appattemptid} {appattempt.id}", &attempt),
            ("{containerid} {container.id}", &container),
            ("{nodeId}", &node),
            ("{queue} {queue.name}", "a"),
            ("{app.state} {node.state}", "RUNNING"),
            ("{type}", "LIFETIME"),
            ("{command}", "OUTPUT_THREAD_DUMP"),
            ("/proxy/*", &format!("/proxy/{app}")),
            ("/app/*", "/app/v1/services"),
            ("/static/*", "/static/yarn.css"),
            ("*", ""),
        ];
        let each =
            parts.iter().flat_map(|(names, value)| names.split(' ').map(move |name| (name, value)));
        each.fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
    }
}

/// Follows the redirects that stay on this server.
fn send(web: Web, method: &str, path: &str, body: &str) -> WebReply {
    let is_form = body.contains('=');
    let kind = if is_form { "application/x-www-form-urlencoded" } else { "application/json" };
    let mut reply = web.send(method, path, &[("Content-Type", kind)], body).unwrap();
    for _ in 0..5 {
        let Some(to) = reply.headers.get("location").filter(|_| reply.status / 100 == 3) else {
            break;
        };
        let to = to.to_str().unwrap();
        let path = to.rsplit(&format!(":{}", web.0.port())).next().unwrap();
        assert!(path.starts_with('/'), "{to} leads elsewhere");
        reply = web.send("GET", path, &[], "").unwrap();
    }
    reply
}

fn observe(site: &Site, routes: &[String]) -> (BTreeMap<String, Outcome>, Instruments) {
    let _replay = replay(site, STATE);
    let (fill, web) = (path_filler(site), site.ports.site());
    // Stock has activities to show only at the heartbeat after it has been asked for them.
    for route in ["scheduler/activities", "scheduler/app-activities/{appid}?maxTime=60"] {
        eventually(route, || {
            site.rest(&fill(route)).to_string().contains("requestPriority").then_some(())
        });
    }
    let instruments = Instruments::read(web);
    let call = |(route, query, body): (String, String, String)| {
        let (method, path) = route.split_once(' ').unwrap();
        let reply =
            send(web, method, &format!("{}?user.name=ana&{query}", fill(path)), &fill(&body));
        (route, Outcome::of(&reply))
    };
    (calls(routes).into_iter().map(call).collect(), instruments)
}

/// The routes in the manual's table, each with stock's status and Heddle's.
fn documented() -> BTreeMap<String, [u16; 2]> {
    let table = MANUAL.split_once("## Where the routes differ").unwrap().1.split("\n## ").next();
    let rows = table.unwrap().lines().filter(|row| row.starts_with("| `"));
    let routes_of = |row: &'static str| {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        let statuses = [cells[2], cells[3]].map(|status| status.parse().unwrap());
        cells[1].split('`').skip(1).step_by(2).map(move |route| {
            let (method, path) = route.split_once(' ').unwrap_or(("GET", route));
            let base = if path.starts_with('/') { String::new() } else { format!("{REST}/") };
            (format!("{method} {base}{path}"), statuses)
        })
    };
    rows.flat_map(routes_of).collect()
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn each_of_stocks_routes_answers_alike_or_is_in_the_manual() {
    let (theirs, ours) = (site(), site());
    let (list, log) = (theirs.path("routes"), theirs.path("stock.log"));
    let mut java = theirs.tools.program("ServeAndListRoutes", &theirs.conf).unwrap();
    let mut stock = Daemon::spawn("stock", java.arg(&list).current_dir(&theirs.dir), &log).unwrap();
    let routes = stock.wait_until("its routes", || fs::read_to_string(&list).ok()).unwrap();
    let routes = Vec::from_iter(routes.lines().map(str::to_owned));
    assert!(routes.len() > 80, "{routes:?}");
    let _heddle = ours.serve();
    let ((by_stock, of_stock), (by_heddle, of_heddle)) = thread::scope(|scope| {
        let stock = scope.spawn(|| observe(&theirs, &routes));
        let heddle = observe(&ours, &routes);
        (stock.join().unwrap(), heddle)
    });
    instruments::assert_cookies_pass_between(theirs.ports.site(), ours.ports.site());
    stock.kill().unwrap();

    let (mut documented, mut faults) = (documented(), Vec::new());
    for (route, stock) in &by_stock {
        let heddle = &by_heddle[route];
        let statuses = [stock.status, heddle.status];
        if documented.remove(route) != (stock != heddle).then_some(statuses) {
            let only = |one: &Outcome, other: &Outcome| Vec::from_iter(&one.shape - &other.shape);
            let (lacks, adds) = (only(stock, heddle), only(heddle, stock));
            faults.push(format!("{route}: {statuses:?}; Heddle lacks {lacks:?} and adds {adds:?}"));
        }
        if route.contains("activities") && !heddle.names().is_subset(&stock.names()) {
            faults.push(format!("{route} has fields of its own: {heddle:?}, not {stock:?}"));
        }
    }
    faults.extend(documented.keys().map(|route| format!("{route} is no route of stock's")));
    faults.extend(of_heddle.differences_from(&of_stock));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
