//! Small helpers that every module may use.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose contents stay valid when a holder panics.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number of bytes that prints in decimal units, and is read in those or in binary ones.
///
/// ```
/// use batchwell::ByteSize;
/// assert_eq!(ByteSize(1_500_000).to_string(), "1.5 MB");
/// assert_eq!("2KiB".parse::<ByteSize>()?, ByteSize(2048));
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSize(pub u64);

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.0 as f64;
        f.pad(&match self.0 {
            ..1_000 => format!("{bytes} B"),
            1_000..1_000_000 => format!("{:.1} kB", bytes / 1e3),
            1_000_000..1_000_000_000 => format!("{:.1} MB", bytes / 1e6),
            _ => format!("{:.2} GB", bytes / 1e9),
        })
    }
}

impl std::str::FromStr for ByteSize {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        let (number, unit) =
            text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
        let unit = unit.to_ascii_lowercase();
        let (prefix, base) = match unit.strip_suffix("ib") {
            Some(prefix) => (prefix, 1024f64),
            None => (unit.strip_suffix('b').unwrap_or(&unit), 1000.0),
        };
        let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
        match (number.trim().parse::<f64>(), power) {
            (Ok(number @ 0.0..), Some(power)) => {
                Ok(Self((number * base.powi(power as i32)) as u64))
            }
            _ => Err(crate::Error::config("write a size as in 500MB, 2GB or 1.5GiB")),
        }
    }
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
///
/// ```
/// assert_eq!(batchwell::printable("a\nb.png"), r"a\nb.png");
/// ```
pub fn printable(text: impl fmt::Display) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::new();
    for c in text.to_string().chars() {
        if steers(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}
