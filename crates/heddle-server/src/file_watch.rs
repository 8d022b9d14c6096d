//! Noticing that a file has changed, by looking at it from time to time.

use std::path::Path;
use std::time::Duration;

use heddle_config::FileVersion;

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

/// A version is `None` while the file is absent.
#[derive(Default)]
pub(crate) struct FileWatch {
    last_look: Option<Option<FileVersion>>,
    last_news: Option<Option<FileVersion>>,
}

impl FileWatch {
    /// Waits between two looks. It takes two to notice a change, which is to be within `delay`.
    pub async fn pause(delay: Duration) {
        tokio::time::sleep((delay / 2).max(SHORTEST_PAUSE)).await;
    }

    /// Looks at the file, and returns its version if that is news: it is not the `loaded` one, and
    /// has not been returned before. The last look must have found the same, so that no file is
    /// read while it is being written.
    pub async fn look(
        &mut self,
        file: &Path,
        loaded: Option<FileVersion>,
    ) -> Option<Option<FileVersion>> {
        let version = tokio::fs::metadata(file).await.ok().as_ref().map(FileVersion::of);
        if self.last_look.replace(version) != Some(version) {
            return None;
        }
        (self.last_news.replace(version) != Some(version) && version != loaded).then_some(version)
    }
}
