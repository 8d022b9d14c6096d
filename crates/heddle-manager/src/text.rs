//! Limits on the text that callers send.

/// For all text but an attempt's diagnostics, whose limit is a setting.
const MOST_TEXT: usize = 64 * 1024;

pub(crate) fn clip(text: String) -> String {
    clip_to(text, MOST_TEXT)
}

/// Keeps the end of `text`, as that is where a stack trace says what happened.
pub(crate) fn clip_to(mut text: String, most: usize) -> String {
    if let Some(excess @ 1..) = text.len().checked_sub(most) {
        text.replace_range(..text.ceil_char_boundary(excess + 3), "...");
    }
    text
}
