//! Small helpers that every module may use.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose contents stay valid when a holder panics.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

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
    for c in crate::url::without_secrets(text.to_string()).chars() {
        if steers(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// Drops the `.0` of a whole number, which pandas writes for ids if the column has a gap.
#[cfg(any(
    feature = "audio",
    feature = "csv",
    feature = "parquet",
    feature = "tar",
    feature = "text"
))]
#[inline]
pub(crate) fn without_point_zero(text: &[u8]) -> &[u8] {
    let whole = text.strip_suffix(b".0").or_else(|| text.strip_suffix(b",0"));
    let is_number = |whole: &&[u8]| whole.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-');
    whole.filter(is_number).unwrap_or(text)
}
