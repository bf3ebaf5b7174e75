//! Numbers that are written as text.

use crate::record::is_missing;
use crate::record::number::Number;

/// Reads a number, `true`, `false` or an ISO date from text. `None` is a missing value.
#[inline]
pub(super) fn parse(
    text: &[u8],
    decimal_mark: u8,
    is_float_wanted: bool,
) -> Result<Option<Number>, String> {
    let text = text.trim_ascii();
    match is_float_wanted.then(|| parse_float(text, decimal_mark)).flatten() {
        Some(value) if value.is_finite() => Ok(Some(Number::Float(value))),
        Some(_) if text.iter().any(u8::is_ascii_digit) => {
            Err(format!("{:?} does not fit f64", shown(text)))
        }
        Some(value) => Ok((!value.is_nan()).then_some(Number::Float(value))),
        None => {
            parse_otherwise(text, decimal_mark).or_else(|cause| match without_typography(text) {
                Some(plain) => parse(plain.as_bytes(), decimal_mark, is_float_wanted),
                None => Err(cause),
            })
        }
    }
}

/// Spreadsheets and web pages write a true minus sign, and pad with spaces that do not break.
#[cold]
fn without_typography(text: &[u8]) -> Option<String> {
    let text = std::str::from_utf8(text).ok()?;
    Some(text.trim().replace('\u{2212}', "-")).filter(|plain| plain != text)
}

fn shown(text: &[u8]) -> String {
    String::from_utf8_lossy(text).chars().take(40).collect()
}

#[inline]
fn parse_float(text: &[u8], decimal_mark: u8) -> Option<f64> {
    let mut buffer = [0; 64];
    let text = if decimal_mark == b'.' {
        text
    } else {
        let swapped = buffer.get_mut(..text.len()).filter(|_| !text.contains(&b'.'))?;
        swapped
            .iter_mut()
            .zip(text)
            .for_each(|(to, &byte)| *to = if byte == decimal_mark { b'.' } else { byte });
        swapped
    };
    #[cfg(feature = "csv")]
    return fast_float2::parse(text).ok();
    #[cfg(not(feature = "csv"))]
    return std::str::from_utf8(text).ok()?.parse().ok();
}

fn parse_otherwise(text: &[u8], decimal_mark: u8) -> Result<Option<Number>, String> {
    let (whole, fraction) =
        text.split_at(text.iter().position(|&byte| byte == decimal_mark).unwrap_or(text.len()));
    let integer = std::str::from_utf8(whole)
        .ok()
        .filter(|_| fraction.iter().skip(1).all(|&digit| digit == b'0'));
    let truth = || {
        [&b"false"[..], b"true"]
            .iter()
            .position(|word| text.eq_ignore_ascii_case(word))
            .map(|bit| bit as i128)
    };
    if let Some(value) =
        integer.and_then(|digits| digits.parse().ok()).or_else(truth).or_else(|| parse_date(text))
    {
        return Ok(Some(Number::Int(value)));
    }
    match parse_float(text, decimal_mark) {
        _ if is_missing(text) => Ok(None),
        // Past 2^53 a float no longer tells which integer was written.
        Some(value) if value.abs() < (1u64 << 53) as f64 => Ok(Some(Number::Float(value))),
        found => {
            let shown = shown(text);
            Err(match found {
                Some(_) => format!("{shown:?} is not written as a whole number"),
                None => format!(
                    "{shown:?} is not a number (the decimal mark is {:?})",
                    char::from(decimal_mark)
                ),
            })
        }
    }
}

/// Days since 1970 of `YYYY-MM-DD`.
pub(super) fn parse_date(text: &[u8]) -> Option<i128> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text else { return None };
    let part = |digits: &[u8]| {
        digits.iter().try_fold(0, |n, &d| Some(10 * n + char::from(d).to_digit(10)? as i16))
    };
    let (year, month, day) = (part(&text[..4])?, part(&text[5..7])?, part(&text[8..])?);
    let date = jiff::civil::Date::new(year, month as i8, day as i8).ok()?;
    Some((date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24).into())
}
