//! A JMX bean, and the patterns that pick some.

use wildmatch::WildMatch;

use crate::answer::Failure;
use crate::response_body::{ResponseBody, object};

/// The domain of the beans that describe the process.
pub const RUNTIME: &str = "java.lang";

pub struct Bean {
    pub domain: &'static str,
    /// The keys of the bean's name, in order.
    pub keys: Vec<(String, String)>,
    pub modeler: String,
    pub attributes: ResponseBody,
}

fn joined(keys: &[(String, String)]) -> String {
    keys.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

impl Bean {
    pub fn of_manager(
        name: &str,
        more_keys: Vec<(String, String)>,
        attributes: ResponseBody,
    ) -> Bean {
        let head = [("service", "ResourceManager"), ("name", name)];
        let keys =
            [head.map(|(key, value)| (key.to_owned(), value.to_owned())).to_vec(), more_keys]
                .concat();
        let modeler = joined(&keys[1..]).trim_start_matches("name=").to_owned();
        Bean { domain: "Hadoop", keys, modeler, attributes }
    }

    /// A bean of the manager's with no further keys, and with the usual tags.
    pub fn tagged(name: &str, hostname: &str, attributes: ResponseBody) -> Bean {
        let tags = object! { "tag.Context": "yarn", "tag.Hostname": hostname };
        Bean::of_manager(name, Vec::new(), tags.and(attributes))
    }

    pub fn of_runtime(kind: &str, attributes: ResponseBody) -> Bean {
        let keys = vec![("type".to_owned(), kind.to_owned())];
        Bean { domain: RUNTIME, keys, modeler: kind.to_owned(), attributes }
    }

    pub fn into_doc(mut self, only: Option<&str>) -> ResponseBody {
        if let (ResponseBody::Object(fields), Some(only)) = (&mut self.attributes, only) {
            fields.retain(|(name, _)| *name == only);
        }
        let name = format!("{}:{}", self.domain, joined(&self.keys));
        object! { "name": name, "modelerType": self.modeler }.and(self.attributes)
    }
}

/// A JMX object name, in which the domain and each value may have `*` and `?`.
pub struct Pattern {
    domain: WildMatch,
    keys: Vec<(String, WildMatch)>,
    /// Whether it has a `*` among its keys, which admits any further ones.
    is_open: bool,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Pattern, Failure> {
        let bad = || {
            Failure::bad_request(format!(
                "{text:.200?} is no bean's name; write DOMAIN:KEY=VALUE,*"
            ))
        };
        let (domain, keys) = text.split_once(':').ok_or_else(bad)?;
        let key = |pair: &str| {
            pair.split_once('=').map(|(key, value)| (key.to_owned(), WildMatch::new(value)))
        };
        Ok(Pattern {
            domain: WildMatch::new(domain),
            keys: keys
                .split(',')
                .filter(|pair| *pair != "*")
                .map(key)
                .collect::<Option<_>>()
                .ok_or_else(bad)?,
            is_open: keys.split(',').any(|pair| pair == "*"),
        })
    }

    /// Whether any bean with this `name` and with `key` among its keys could match.
    pub fn could_match(&self, name: &str, key: &str) -> bool {
        self.keys.iter().all(|(own, value)| own != "name" || value.matches(name))
            && (self.is_open || self.keys.iter().any(|(own, _)| own == key))
    }

    pub fn could_be_in(&self, domain: &str) -> bool {
        self.domain.matches(domain)
    }

    pub fn matches(&self, bean: &Bean) -> bool {
        let has = |(key, value): &(String, WildMatch)| {
            bean.keys.iter().any(|own| own.0 == *key && value.matches(&own.1))
        };
        self.domain.matches(bean.domain)
            && self.keys.iter().all(has)
            && (self.is_open || self.keys.len() == bean.keys.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_needs_every_key_unless_it_is_open() {
        let bean = Bean::of_manager("QueueMetrics", vec![("q0".into(), "root".into())], object! {});
        let matches = |text| Pattern::parse(text).unwrap().matches(&bean);
        assert!(matches("*:*") && matches("Hadoop:name=Queue*,*"));
        assert!(matches("Hadoop:q0=root,name=QueueMetrics,service=ResourceManager"));
        assert!(!matches("Hadoop:service=ResourceManager,name=QueueMetrics"));
        assert!(!matches("java.lang:*"));
    }

    #[test]
    fn a_pattern_rules_beans_out_by_their_name_or_by_a_key_that_it_lacks() {
        let could = |text| Pattern::parse(text).unwrap().could_match("QueueMetrics", "user");
        assert_eq!(["*:*", "*:name=Q*,*", "*:name=QueueMetrics,user=a"].map(could), [true; 3]);
        assert_eq!(
            ["*:name=ClusterMetrics,*", "*:name=QueueMetrics,q0=root"].map(could),
            [false; 2]
        );
    }
}
