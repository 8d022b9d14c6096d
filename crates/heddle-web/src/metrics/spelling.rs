//! The ways in which beans are written.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Write};

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use heddle_config::WebSettings;
use heddle_server::giving_way;
use serde::{Serialize, Serializer};

use super::bean::{Bean, Pattern, RUNTIME};
use super::exposition;
use super::naming::Naming;
use crate::answer::Failure;
use crate::request_context::Query;

pub enum Spelling {
    /// The beans that match, with one attribute or with all.
    Jmx {
        pattern: Pattern,
        attribute: Option<String>,
    },
    Prometheus(Naming),
}

impl Spelling {
    pub const METRICS: Spelling = Spelling::Prometheus(Naming::Exporter);

    /// As in Hadoop, `/prom` is there only if it is turned on.
    pub fn prom(settings: &WebSettings) -> Result<Spelling, Failure> {
        let why = "/prom is off; set hadoop.prometheus.endpoint.enabled to true, or read /metrics";
        settings
            .has_prom
            .then_some(Spelling::Prometheus(Naming::Hadoop))
            .ok_or_else(|| Failure::not_found(why))
    }

    /// `qry` is a bean's name or a pattern, and `get` is `NAME::ATTRIBUTE`.
    pub fn jmx(query: &Query) -> Result<Spelling, Failure> {
        let (name, attribute) = match query.get("get") {
            None => (query.get("qry").unwrap_or("*:*"), None),
            Some(text) => {
                let parts = text.split_once("::").map(|(name, attribute)| (name, Some(attribute)));
                parts.ok_or_else(|| Failure::bad_request("write get=NAME::ATTRIBUTE"))?
            }
        };
        Ok(Spelling::Jmx {
            pattern: Pattern::parse(name)?,
            attribute: attribute.map(str::to_owned),
        })
    }

    /// The users' beans may outnumber all others, so they are made only if they could be wanted.
    pub fn could_want_users(&self) -> bool {
        let Spelling::Jmx { pattern, .. } = self else { return true };
        ["QueueMetrics", "PartitionQueueMetrics"]
            .iter()
            .any(|name| pattern.could_match(name, "user"))
    }

    /// Whether any bean of the manager's with this name could be wanted.
    pub fn could_want(&self, name: &str) -> bool {
        let Spelling::Jmx { pattern, .. } = self else { return true };
        pattern.could_match(name, "name")
    }

    /// Whether any bean of `java.lang` could be wanted.
    pub fn could_want_runtime(&self) -> bool {
        let Spelling::Jmx { pattern, .. } = self else { return true };
        pattern.could_be_in(RUNTIME)
    }

    pub fn media_type(&self) -> &'static str {
        match self {
            Spelling::Jmx { .. } => "application/json; charset=utf8",
            Spelling::Prometheus(_) => exposition::MEDIA_TYPE,
        }
    }

    pub fn write(
        &self,
        beans: &mut dyn Iterator<Item = Bean>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let mut beans = giving_way(beans);
        let (pattern, attribute) = match self {
            Spelling::Jmx { pattern, attribute } => (pattern, attribute),
            Spelling::Prometheus(naming) => return exposition::write(&mut beans, *naming, out),
        };
        let wanted = beans.filter(|bean| pattern.matches(bean));
        let docs = Sequence(RefCell::new(wanted.map(|bean| bean.into_doc(attribute.as_deref()))));
        // Scripts read it line by line.
        Ok(serde_json::to_writer_pretty(out, &BTreeMap::from([("beans", docs)]))?)
    }

    /// The reply for a few beans, which needs no streaming.
    pub fn respond(&self, beans: impl IntoIterator<Item = Bean>) -> Result<Response, Failure> {
        let mut bytes = Vec::new();
        self.write(&mut beans.into_iter(), &mut bytes)?;
        Ok(([(CONTENT_TYPE, self.media_type())], Body::from(bytes)).into_response())
    }
}

/// A list that is made while it is written, and so can be written once.
struct Sequence<I>(RefCell<I>);

impl<I: Iterator<Item: Serialize>> Serialize for Sequence<I> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(&mut *self.0.borrow_mut())
    }
}
