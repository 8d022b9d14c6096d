//! The definition of a figure, from which both its bean's attribute and its `heddle_*` series come.

use std::borrow::Cow;

use heddle_model::{Resources, Timings};

use crate::response_body::ResponseBody;

pub const MIB: f64 = (1 << 20) as f64;
pub const MILLISECOND: f64 = 1e-3;
/// The attribute of a figure that no bean has.
pub const NO_BEAN: &str = "";

/// A figure of a `T`, such as a queue.
pub struct Metric<T: 'static> {
    /// What follows `heddle_`. The name of a counter ends with `_total`.
    pub name: &'static str,
    pub help: &'static str,
    pub shape: Shape<T>,
}

/// The value of a label, the attribute of the bean, and the number.
pub type Part<T> = (&'static str, &'static str, fn(&T) -> u64);

pub enum Shape<T: 'static> {
    /// The attribute, the base units in one of its own, and its number.
    Number(&'static str, f64, fn(&T) -> i64),
    /// The name of a label, and a number for each of its values.
    By(&'static str, &'static [Part<T>]),
    /// The attributes for memory and for vcores. Each kind of resource has its own ending of the name.
    Amount([&'static str; 2], fn(&T) -> &Resources),
    /// The attribute is the count.
    Histogram(&'static str, fn(&T) -> &Timings),
}

impl<T> Metric<T> {
    pub fn is_counter(&self) -> bool {
        self.name.ends_with("_total")
    }

    /// The attributes that only ever grow.
    pub fn counted_attributes(&self) -> Vec<&'static str> {
        match self.shape {
            Shape::Histogram(attribute, _) => vec![attribute],
            _ if !self.is_counter() => Vec::new(),
            Shape::Number(attribute, ..) => vec![attribute],
            Shape::By(_, parts) => parts.iter().map(|part| part.1).collect(),
            Shape::Amount(attributes, _) => attributes.to_vec(),
        }
    }
}

/// What a bean shows of these figures of `subject`.
pub fn attributes<T>(metrics: &[Metric<T>], subject: &T) -> ResponseBody {
    let mut fields = Vec::with_capacity(2 * metrics.len());
    let mut add = |attribute: &'static str, value: ResponseBody| {
        fields.extend((attribute != NO_BEAN).then_some((Cow::from(attribute), value)))
    };
    for metric in metrics {
        match metric.shape {
            Shape::Number(attribute, _, read) => add(attribute, read(subject).into()),
            Shape::By(_, parts) => {
                parts.iter().for_each(|(_, attribute, read)| add(attribute, read(subject).into()))
            }
            Shape::Amount([memory, vcores], read) => {
                add(memory, read(subject).memory.into());
                add(vcores, read(subject).vcores.into());
            }
            Shape::Histogram(attribute, read) => add(attribute, read(subject).count().into()),
        }
    }
    ResponseBody::Object(fields)
}

/// A table of [`Metric`]s. Each row is a doc comment, which is the help, then the name and the shape.
macro_rules! metrics {
    ($($(#[doc = $help:literal])+ $name:ident: $shape:ident $parts:tt,)+) => {
        &[$($crate::metrics::metric::Metric {
            name: stringify!($name),
            help: concat!($($help),+).trim_ascii_start(),
            shape: $crate::metrics::metric::Shape::$shape $parts,
        }),+]
    };
}
pub(super) use metrics;
