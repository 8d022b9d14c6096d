//! The settings inside one element of the allocation file, typed and with their origins.

use std::time::Duration;

use heddle_model::settings::{FairPolicy, Part, Share};
use heddle_model::{Acl, Origin, ResourceTypes, Resources, Setting};

use super::amounts::{self, Amount};
use crate::diagnostic::quote;
use crate::element::Element;
use crate::lint::acl_text;
use crate::reader::{self, Reader};
use crate::{Diagnostic, java};

const POLICY_PACKAGE: &str =
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.policies.";

/// Every getter takes the spellings of one setting, of which the last in the file counts. It gives
/// `None` for one that is absent, and for a bad value once it has reported it.
pub(super) struct Fields<'a> {
    pub reader: &'a Reader<'a>,
    types: &'a ResourceTypes,
    /// What follows an element's name in a key, such as ` of root.a`. It is empty at the top of the
    /// file.
    owner: String,
    pub elements: Vec<&'a Element>,
}

impl<'a> Fields<'a> {
    /// A queue may be declared more than once, and then has the settings of all its `holders`.
    pub fn new(
        reader: &'a Reader<'a>,
        types: &'a ResourceTypes,
        owner: String,
        holders: &[&'a Element],
    ) -> Fields<'a> {
        let elements = holders.iter().flat_map(|holder| &holder.children).collect();
        Fields { reader, types, owner, elements }
    }

    pub fn origin(&self, element: &Element) -> Origin {
        let key = format!("<{}>{}", element.name, self.owner);
        Origin { key: key.into(), place: Some(element.place.clone()) }
    }

    pub fn unset<T>(&self, name: &str, value: T) -> Setting<T> {
        Setting::unset(&format!("<{name}>{}", self.owner), value)
    }

    pub fn named(&self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.elements.iter().copied().filter(move |element| element.name == name)
    }

    /// Warns of elements that are none of the `known`, which are separated by spaces.
    pub fn check_names(&self, known: &str) {
        let known: Vec<&str> = known.split_whitespace().collect();
        for element in self.elements.iter().filter(|element| !known.contains(&&*element.name)) {
            let origin = self.origin(element);
            if element.name.to_lowercase().contains("reservation") {
                let message = format!(
                    "{} asks for what Heddle does not implement: booking ahead",
                    origin.key
                );
                self.reader.report(Diagnostic::warning(message).at(origin.place).unsupported());
                continue;
            }
            let belongs = |names: &str| names.split_whitespace().any(|name| name == element.name);
            let help = match crate::nearest(&element.name, known.iter().copied()) {
                _ if belongs(super::queues::KNOWN) => "move it into a <queue>".to_owned(),
                _ if belongs(super::allocations::KNOWN) => {
                    "move it up, directly under <allocations>".to_owned()
                }
                Some(name) => format!("did you mean <{name}>?"),
                None => "remove it".to_owned(),
            };
            self.reader.warn(&origin, "is no setting in this place, and is ignored", help);
        }
    }

    /// The setting's text, not trimmed.
    fn text(&self, names: &[&str]) -> Option<Setting<String>> {
        let mut given = self.elements.iter().filter(|element| names.contains(&&*element.name));
        let last = given.next_back()?;
        for lost in given.filter(|earlier| earlier.text != last.text) {
            let problem =
                format!("has no effect, as it is set again on line {}", last.place.line());
            self.reader.warn(&self.origin(lost), problem, "keep only one of the two");
        }
        let origin = self.origin(last);
        if let Some(inner) = last.children.first() {
            let problem = format!("has <{}> inside it, which is ignored", inner.name);
            self.reader.warn(&origin, problem, format!("close <{}> before it", last.name));
        }
        if last.text.is_empty() {
            let help = if last.name.starts_with("acl") {
                "write one space for nobody, or * for everybody"
            } else {
                "give it a value, or remove it"
            };
            self.reader.reject(&origin, "is empty", help);
            return None;
        }
        Some(Setting { value: last.text.clone(), origin })
    }

    fn parsed<T>(
        &self,
        names: &[&str],
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<Setting<T>> {
        let text = self.text(names)?;
        let Some(value) = parse(java::trim(&text.value)) else {
            let problem = format!("cannot be {}", quote(java::trim(&text.value)));
            self.reader.reject(&text.origin, problem, format!("write {expected}"));
            return None;
        };
        Some(text.map(|_| value))
    }

    pub fn acl(&self, name: &str, default: Acl) -> Setting<Acl> {
        let own = self.text(&[name]).map(|text| acl_text::parse(self.reader, text));
        own.unwrap_or_else(|| self.unset(name, default))
    }

    /// A negative number counts as 0.
    pub fn count(&self, name: &str) -> Option<Setting<u32>> {
        let count = self.parsed(&[name], "a whole number", |text| text.parse::<i32>().ok())?;
        if count.value < 0 {
            let problem = "is negative, so that nothing may run";
            self.reader.warn(&count.origin, problem, "for no limit, remove it");
        }
        Some(count.map(|count| count.max(0).unsigned_abs()))
    }

    pub fn timeout(&self, name: &str) -> Option<Setting<Option<Duration>>> {
        let seconds: Setting<i64> =
            self.parsed(&[name], "a whole number of seconds", |text| text.parse().ok())?;
        if seconds.value < 0 {
            let problem = "is negative, so that containers are preempted with no wait";
            self.reader.warn(&seconds.origin, problem, "remove it, or write the seconds to wait");
        }
        Some(seconds.map(|seconds| Some(reader::seconds(seconds))))
    }

    pub fn number(&self, name: &str) -> Option<Setting<f32>> {
        self.parsed(&[name], "a plain number such as 0.5", java::float)
    }

    /// As in Hadoop, a number out of bounds counts as the nearest bound.
    pub fn bounded(&self, number: Setting<f32>, most: f32, help: &str) -> Setting<f32> {
        let value = number.value.clamp(0.0, most);
        if value != number.value {
            let problem = format!("is {}, which counts as {value}", number.value);
            self.reader.warn(&number.origin, problem, help);
        }
        number.map(|_| value)
    }

    pub fn threshold(&self, name: &str) -> Option<Setting<f32>> {
        let help = "write a fraction of the share, from 0 to 1; seconds go in the timeout";
        Some(self.bounded(self.number(name)?, 1.0, help))
    }

    pub fn am_share(&self, name: &str) -> Option<Setting<Option<f32>>> {
        let help = "write a fraction from 0 to 1, or -1 for no limit";
        Some(match self.number(name)? {
            share if share.value == -1.0 => share.map(|_| None),
            share => self.bounded(share, 1.0, help).map(Some),
        })
    }

    /// As in Hadoop, any text but `true` is false.
    pub fn flag(&self, name: &str) -> Option<Setting<bool>> {
        let text = self.text(&[name])?;
        let flag = java::boolean(&text.value).unwrap_or_else(|| {
            let problem = format!("is {}, which counts as false", quote(&text.value));
            self.reader.warn(&text.origin, problem, "write true or false");
            false
        });
        Some(text.map(|_| flag))
    }

    pub fn policy(&self, names: &[&str]) -> Option<Setting<FairPolicy>> {
        let text = self.text(names)?;
        let name = java::trim(&text.value);
        let policies = [
            (FairPolicy::Fair, "FairSharePolicy"),
            (FairPolicy::Drf, "DominantResourceFairnessPolicy"),
            (FairPolicy::Fifo, "FifoPolicy"),
        ];
        let found = policies.into_iter().find(|(policy, class)| {
            name.eq_ignore_ascii_case(policy.as_str())
                || name.strip_prefix(POLICY_PACKAGE) == Some(class)
        });
        if found.is_none() {
            self.reader.unknown_choice(&text.origin, name, "fair, drf or fifo");
        }
        found.map(|(policy, _)| text.map(|_| policy))
    }

    /// `unnamed` is the amount of a type that is left out of `NAME=AMOUNT` pairs.
    pub fn amount(&self, names: &[&str], unnamed: i64) -> Option<Setting<Amount>> {
        let text = self.text(names)?;
        let written = java::trim(&text.value);
        let amount = amounts::parse(written, self.types, unnamed).map_err(|why| {
            let problem = format!("cannot be {}: {why}", quote(written));
            self.reader.reject(&text.origin, problem, amounts::HELP);
        });
        let names_two = !written.contains('=') && (written.contains(',') || !written.contains('%'));
        if let Some(custom) = self.types.all().get(2).filter(|_| names_two && unnamed > 0) {
            let problem =
                format!("gives only memory and vcores, so its amount of {} is 0", custom.name);
            let help = format!("write memory-mb=..., vcores=..., {}=...", custom.name);
            self.reader.warn(&text.origin, problem, help);
        }
        amount.ok().map(|amount| text.map(|_| amount))
    }

    pub fn maximum(&self, name: &str) -> Option<Setting<Share>> {
        Some(self.amount(&[name], i64::MAX)?.map(|amount| match amount {
            Amount::Absolute(amounts) => {
                Share::Each(amounts.amounts().map(Part::Absolute).collect())
            }
            Amount::Percent(share) => share,
        }))
    }

    /// For the settings in which Hadoop reads a percentage and then ignores it.
    pub fn absolute(&self, names: &[&str], unnamed: i64) -> Option<Setting<Resources>> {
        let Setting { value, origin } = self.amount(names, unnamed)?;
        let Amount::Absolute(value) = value else {
            let help = "write an amount such as \"8192 mb, 4 vcores\"";
            self.reader.warn(&origin, "is a percentage, which is ignored here", help);
            return None;
        };
        Some(Setting { value, origin })
    }
}
