//! Reads the values of flags.

pub fn size(text: &str) -> Result<u64, String> {
    let (number, unit) =
        text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let unit = unit.to_ascii_lowercase();
    let (prefix, base) = unit
        .strip_suffix("ib")
        .map_or((unit.strip_suffix('b').unwrap_or(&unit), 1000f64), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    match (number.trim().parse::<f64>(), power) {
        (Ok(number @ 0.0..), Some(power)) => Ok((number * base.powi(power as i32)) as u64),
        _ => Err("write a size as in 500MB, 2GB or 1.5GiB".to_owned()),
    }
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
