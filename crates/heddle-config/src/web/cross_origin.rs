//! Which other sites' pages may call the web address (CORS).

use regex_lite::Regex;

use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{java, web_login};

const PREFIX: &str = "hadoop.http.cross-origin.";
const SWITCHES: [&str; 2] =
    ["yarn.resourcemanager.webapp.cross-origin.enabled", "hadoop.http.cross-origin.enabled"];
const FILTER: &str = "org.apache.hadoop.security.HttpCrossOriginFilterInitializer";

#[derive(Clone, Debug, PartialEq)]
pub struct CrossOrigin {
    /// Whether the origins include a bare `*`.
    is_for_all: bool,
    origins: Vec<OriginPattern>,
    methods: Vec<String>,
    headers: Vec<String>,
    max_age: i64,
}

#[derive(Clone, Debug)]
struct OriginPattern(Regex);

impl PartialEq for OriginPattern {
    fn eq(&self, other: &OriginPattern) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl OriginPattern {
    /// `text` is an origin, one with `*` for any text, or a regular expression after `regex:`.
    fn parse(text: &str) -> Result<OriginPattern, regex_lite::Error> {
        let expression = match text.strip_prefix("regex:") {
            Some(expression) => Regex::new(expression)?.to_string(),
            None => text.split('*').map(regex_lite::escape).collect::<Vec<_>>().join(".*"),
        };
        Regex::new(&format!("^(?:{expression})$")).map(OriginPattern)
    }
}

impl CrossOrigin {
    pub fn lets_read(&self, origin: &str) -> bool {
        (self.is_for_all && !is_opaque(origin)) || self.names(origin)
    }

    /// A bare `*` is not enough for a change, since any page could then submit an application.
    pub fn lets_change(&self, origin: &str, method: &str) -> bool {
        self.names(origin) && self.has_method(method)
    }

    fn names(&self, origin: &str) -> bool {
        !is_opaque(origin) && self.origins.iter().any(|pattern| pattern.0.is_match(origin))
    }

    pub fn has_method(&self, method: &str) -> bool {
        self.methods.iter().any(|own| own == method)
    }

    /// Browsers write the names of headers in lower case.
    pub fn has_header(&self, name: &str) -> bool {
        self.headers.iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    pub fn methods(&self) -> &[String] {
        &self.methods
    }

    pub fn headers(&self) -> &[String] {
        &self.headers
    }

    /// For how many seconds a browser may remember the answer to a preflight.
    pub fn max_age(&self) -> i64 {
        self.max_age
    }
}

/// This is the origin of every page in a sandbox, which is where applications' pages are kept.
fn is_opaque(origin: &str) -> bool {
    origin == "null"
}

/// As in Hadoop, it takes both a switch and the filter.
pub(super) fn read(reader: &Reader) -> Option<CrossOrigin> {
    let switch = SWITCHES.into_iter().find(|key| reader.flag(key, false))?;
    if !web_login::has_filter(reader, FILTER) {
        let help = format!("add {FILTER} to {}", web_login::FILTERS);
        reader.warn(&reader.origin(switch), "has no effect without its filter", help);
        return None;
    }
    let key = |name: &str| format!("{PREFIX}{name}");
    let list = |name: &str, default: &str| -> Vec<String> {
        let text = reader.text(&key(name)).map_or(default.to_owned(), |set| set.value);
        java::list(&text).into_iter().map(str::to_owned).collect()
    };
    let (origins, setting) = (list("allowed-origins", "*"), reader.origin(&key("allowed-origins")));
    let is_for_all = origins.iter().any(|origin| origin == "*");
    if is_for_all && web_login::is_spnego(reader) {
        let problem = "lets any site's page read the REST API with its visitor's Kerberos login";
        reader.warn(&setting, problem, "list the origins of your own tools in place of *");
    }
    let pattern = |text: &String| {
        let warn = |why: &_| {
            let problem = format!("has {}, which lets no site in: {why}", quote(text));
            reader.warn(&setting, problem, "write it without look-around or back-references");
        };
        OriginPattern::parse(text).inspect_err(warn).ok()
    };
    Some(CrossOrigin {
        is_for_all,
        origins: origins.iter().filter(|origin| *origin != "*").filter_map(pattern).collect(),
        methods: list("allowed-methods", "GET,POST,HEAD"),
        headers: list("allowed-headers", "X-Requested-With,Content-Type,Accept,Origin"),
        max_age: reader.leniently(|| reader.long(&key("max-age"))).map_or(1800, |set| set.value),
    })
}
