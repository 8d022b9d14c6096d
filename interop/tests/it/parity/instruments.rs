//! What `/conf`, `/prom`, CORS and the cookie say on either manager, beyond their shapes.

use std::collections::BTreeMap;

use heddle_interop::Web;
use regex::Regex;
use serde_json::Value;

use crate::real::items;

pub const SETTINGS: [(&str, &str); 6] = [
    ("hadoop.prometheus.endpoint.enabled", "true"),
    ("yarn.scheduler.capacity.user-metrics.enable", "true"),
    ("yarn.resourcemanager.webapp.cross-origin.enabled", "true"),
    ("hadoop.http.cross-origin.allowed-origins", "*.corp.test"),
    ("my.password", "hush"),
    ("my.scheme", "${yarn.http.policy}"),
];

/// The series that the manual names as Heddle's own, and those that stock tags with a null session.
const OWN_SERIES: &str =
    "^(waiting_apps|log|jvm_metrics|heddle_history)_|_max_container_allocation_";
/// The series whose values the state decides.
const STEADY_SERIES: &str = "queue_metrics_(allocated|pending)_";
/// The keys whose values are each site's own ports and folders.
const OWN_KEYS: &str = r"address$|dir$|dirs$|file$|file.name$";

pub struct Instruments {
    /// By key, or by name and labels. Whatever Heddle has, stock must have too.
    conf: BTreeMap<String, String>,
    series: BTreeMap<String, String>,
    /// The headers for an origin that is allowed, and for one that is not.
    cors: [BTreeMap<String, String>; 2],
}

fn conf(web: Web) -> BTreeMap<String, String> {
    let all: Value = serde_json::from_str(&web.text("/conf").unwrap()).unwrap();
    let is_own = Regex::new(OWN_KEYS).unwrap();
    let entry = |property: Value| {
        (property["key"].as_str().unwrap().to_owned(), property["value"].to_string())
    };
    let mut conf: BTreeMap<_, _> = items(&all["properties"]).into_iter().map(entry).collect();
    conf.retain(|key, _| !is_own.is_match(key));
    for key in ["my.password", "my.scheme"] {
        let xml =
            web.send("GET", &format!("/conf?name={key}"), &[("Accept", "*/*")], "").unwrap().body;
        conf.insert(
            format!("{key} in XML"),
            super::fields::xml_as_json(&xml.replace('\n', "")).to_string(),
        );
    }
    conf
}

fn series(web: Web) -> BTreeMap<String, String> {
    let [is_own, is_steady, port] =
        [OWN_SERIES, STEADY_SERIES, "port=\"[0-9]+"].map(|text| Regex::new(text).unwrap());
    let text = web.text("/prom").unwrap();
    let entry = |line: &str| {
        let (name, value) = line.rsplit_once(' ')?;
        let (name, value) = match name.strip_prefix("# TYPE ") {
            Some(name) => (name, value),
            None => (name, if is_steady.is_match(name) { value } else { "" }),
        };
        (!is_own.is_match(name))
            .then(|| (port.replace(name, "port=\"").into_owned(), value.to_owned()))
    };
    text.lines().filter(|line| !line.starts_with("# HELP")).filter_map(entry).collect()
}

fn cors(web: Web, origin: &str) -> BTreeMap<String, String> {
    let headers = [("Origin", origin), ("Access-Control-Request-Method", "GET")];
    let reply = web.send("OPTIONS", "/ws/v1/cluster/apps", &headers, "").unwrap();
    let all = reply.headers.iter().map(|(name, value)| (name.to_string(), format!("{value:?}")));
    all.filter(|(name, _)| name.starts_with("access-control")).collect()
}

impl Instruments {
    pub fn read(web: Web) -> Instruments {
        let cors = ["http://ui.corp.test", "http://other.test"].map(|origin| cors(web, origin));
        Instruments { conf: conf(web), series: series(web), cors }
    }

    pub fn differences_from(&self, stock: &Instruments) -> Vec<String> {
        assert_eq!((&self.cors, self.cors[0].len()), (&stock.cors, 5));
        assert!(self.conf.len() > 25 && self.series.len() > 300, "too little is compared");
        let differing = |ours: &BTreeMap<String, String>, theirs: &BTreeMap<String, String>| {
            let all = ours.iter().filter(|(name, value)| theirs.get(*name) != Some(value));
            Vec::from_iter(all.map(|(name, value)| {
                format!("{name}: stock {:?}, Heddle {value}", theirs.get(name))
            }))
        };
        [differing(&self.conf, &stock.conf), differing(&self.series, &stock.series)].concat()
    }
}

/// The two must have the same secret.
pub fn assert_cookies_pass_between(one: Web, other: Web) {
    const WHO: &str = "/ws/v1/cluster/userinfo";
    for (from, to) in [(one, other), (other, one)] {
        let login = from.send("OPTIONS", &format!("{WHO}?user.name=bo"), &[], "").unwrap();
        let cookie = login.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        let reply = to.send("GET", WHO, &[("Cookie", cookie)], "").unwrap();
        assert!(reply.body.contains(r#""requestedUser":"bo""#), "{cookie}: {reply:?}");
    }
}
