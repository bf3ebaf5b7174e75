//! Reads the values of flags.

pub fn size(text: &str) -> batchwell::Result<u64> {
    text.parse().map(|batchwell::ByteSize(bytes)| bytes)
}

pub fn seconds(text: &str) -> Result<std::time::Duration, String> {
    let time =
        text.parse().ok().and_then(|seconds| std::time::Duration::try_from_secs_f64(seconds).ok());
    time.ok_or_else(|| "write a number, zero or more".to_owned())
}

pub fn milliseconds(text: &str) -> Result<std::time::Duration, String> {
    seconds(text).map(|time| time / 1000)
}

pub fn one_byte(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\r' | b'\n') => Ok(byte),
        _ => Err("write one ASCII character, or `tab`".to_owned()),
    }
}

/// Two numbers with a comma between, or one that stands for both.
pub fn range(text: &str) -> Result<std::ops::RangeInclusive<f64>, String> {
    let (low, high) = text.split_once(',').unwrap_or((text, text));
    match (low.trim().parse(), high.trim().parse()) {
        (Ok(low), Ok(high)) => Ok(low..=high),
        _ => Err("write two numbers with a comma between".to_owned()),
    }
}
