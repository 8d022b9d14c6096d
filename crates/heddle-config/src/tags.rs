//! The limits on an application's tags.

use std::collections::BTreeSet;

use heddle_model::{Refusal, RefusalKind, Setting};

use crate::diagnostic::quote;
use crate::reader::Reader;

/// Each limit holds only if it is set.
#[derive(Clone, Debug, PartialEq)]
pub struct TagLimits {
    count: Option<Setting<u32>>,
    length: Option<Setting<u32>>,
}

impl TagLimits {
    pub fn check(&self, tags: &BTreeSet<String>) -> Result<(), Refusal> {
        if let Some(Setting { value, origin }) = &self.count
            && tags.len() > *value as usize
        {
            let why = format!("an application may have {value} tags ({origin}); give it fewer");
            return Err(RefusalKind::Other.because(why));
        }
        if let Some(Setting { value, origin }) = &self.length
            && let Some(tag) = tags.iter().find(|tag| tag.chars().count() > *value as usize)
        {
            let why =
                format!("a tag may have {value} characters ({origin}); shorten {}", quote(tag));
            return Err(RefusalKind::Other.because(why));
        }
        Ok(())
    }
}

pub(crate) fn read(reader: &Reader) -> TagLimits {
    TagLimits {
        count: reader.count("yarn.resourcemanager.application.max-tags"),
        length: reader.count("yarn.resourcemanager.application.max-tag.length"),
    }
}
