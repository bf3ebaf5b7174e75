//! Users' names and paths, as messages show them.

use std::fmt;

/// Lists names for a message, quoted, and cut short when there are many.
pub(crate) fn listing<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 100;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|n| format!("{:?}", n.as_ref())).collect();
    match names.count() {
        0 if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Spells out whatever could end a line or steer a terminal, so that a name cannot forge a report.
/// A URL loses its login and its query.
///
/// ```
/// assert_eq!(batchwell::printable("a\nb.png"), r"a\nb.png");
/// ```
pub fn printable(text: impl fmt::Display) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::new();
    for c in super::url::without_secrets(text.to_string()).chars() {
        if steers(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}
