//! Finding the allocation file.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use heddle_model::Place;

use crate::diagnostic::quote;
use crate::element::Element;
use crate::reader::Reader;
use crate::{Diagnostic, files};

pub const ALLOCATION_FILE: &str = "yarn.scheduler.fair.allocation.file";
const TOP: &str = "allocations";
const USUAL_NAME: &str = "fair-scheduler.xml";

/// Where the Fair Scheduler's queues come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllocationFile {
    pub path: PathBuf,
    /// The file's version just before it was read, or `None` if the file is absent.
    pub version: Option<FileVersion>,
}

impl AllocationFile {
    /// Why a refresh may not go from this file to `new`. A start may do without the file, but here
    /// its loss would drop every limit and ACL.
    pub fn objection_to(&self, new: &AllocationFile) -> Option<String> {
        (self.version.is_some() && new.version.is_none())
            .then(|| format!("there is no allocation file {}; put it back", new.path.display()))
    }
}

/// What changes when a file is written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileVersion(u64, u64, i64, i64);

impl FileVersion {
    pub fn of(file: &Metadata) -> FileVersion {
        FileVersion(file.ino(), file.len(), file.ctime(), file.ctime_nsec())
    }
}

/// `None` if the text is given inline, or the file is not local.
pub(crate) fn locate(reader: &Reader) -> Option<AllocationFile> {
    if reader.properties.allocations().is_some() {
        return None;
    }
    let name = reader.trimmed(ALLOCATION_FILE).map_or(USUAL_NAME.to_owned(), |name| name.value);
    let local = name.strip_prefix("file://").or(name.strip_prefix("file:")).unwrap_or(&name);
    if local.contains(":/") {
        let problem = format!("is {}, but Heddle reads only a local file", quote(&name));
        let help = "copy the file into the conf directory, and give its name here";
        reader.refuse(&reader.origin(ALLOCATION_FILE), problem, help);
        return None;
    }
    let path = reader.properties.path(local);
    Some(AllocationFile { version: path.metadata().ok().as_ref().map(FileVersion::of), path })
}

/// The top element, or `None` after an error.
pub(super) fn read(reader: &Reader) -> Option<Element> {
    let parsed = match reader.properties.allocations() {
        Some((text, start)) => Element::parse(text.as_bytes(), start, TOP),
        None => read_file(reader, locate(reader)?),
    };
    parsed.map_err(|error| reader.report(error)).ok()
}

fn read_file(reader: &Reader, file: AllocationFile) -> Result<Element, Diagnostic> {
    let start = Place::new(file.path.as_path(), 1);
    let (path, named_at) = (file.path.display(), reader.origin(ALLOCATION_FILE).place);
    let help = format!("put the file there, or correct {ALLOCATION_FILE}");
    // As in Hadoop, a file with a relative name may be absent. A link that leads nowhere is not.
    let is_absolute = reader
        .trimmed(ALLOCATION_FILE)
        .is_some_and(|name| name.value.starts_with('/') || name.value.starts_with("file:"));
    if !is_absolute && file.path.symlink_metadata().is_err() {
        let message = format!("there is no allocation file {path}, so no queue is declared");
        // Whoever chose a name has a file in mind, whose ACLs and limits would be lost.
        if reader.trimmed(ALLOCATION_FILE).is_some_and(|name| name.value != USUAL_NAME) {
            return Err(Diagnostic::error(message).at(named_at).help(help).unsupported());
        }
        reader.report(Diagnostic::warning(message).at(named_at).help(help));
        return Element::parse(b"<allocations/>", &start, TOP);
    }
    let bytes = files::read(&file.path).map_err(|error| {
        let message = format!("cannot read the allocation file {path}: {error}");
        Diagnostic::error(message).at(named_at).help(help)
    })?;
    Element::parse(&bytes, &start, TOP)
}
