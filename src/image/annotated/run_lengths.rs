//! COCO's run-length masks.

use serde_json::Value;

use crate::image::outline::Outline;

/// Reads `{"size": [height, width], "counts": …}`, where the counts are a list or a packed string.
pub(super) fn read(mask: &Value) -> Result<Outline, &'static str> {
    let number = |value: &Value| u32::try_from(value.as_u64()?).ok();
    let (Some(height), Some(width)) = (number(&mask["size"][0]), number(&mask["size"][1])) else {
        return Err("its mask has no size");
    };
    let lengths = match &mask["counts"] {
        Value::Array(counts) => counts.iter().map(number).collect(),
        Value::String(packed) => unpack(packed),
        _ => None,
    };
    let lengths = lengths.ok_or("the counts of its mask are damaged")?;
    if lengths.iter().map(|&len| u64::from(len)).sum::<u64>()
        != u64::from(height) * u64::from(width)
    {
        return Err("the counts of its mask do not add up to the mask's size");
    }
    Ok(Outline::Runs { size: (width as usize, height as usize), lengths: lengths.into() })
}

/// Each character holds five bits of a signed number, the low ones first, and one that says that more
/// follow. From the fourth number on, each is the change from the last but one.
fn unpack(packed: &str) -> Option<Vec<u32>> {
    const MORE: u8 = 1 << 5;
    let (mut lengths, mut value, mut bits) = (Vec::<u32>::new(), 0i64, 0);
    for character in packed.bytes() {
        let digit = character.checked_sub(b'0').filter(|&digit| digit < 2 * MORE && bits < 40)?;
        value |= i64::from(digit % MORE) << bits;
        bits += 5;
        if digit < MORE {
            let signed = value << (64 - bits) >> (64 - bits);
            let base = if lengths.len() > 2 { lengths[lengths.len() - 2] } else { 0 };
            lengths.push(u32::try_from(signed + i64::from(base)).ok()?);
            (value, bits) = (0, 0);
        }
    }
    (bits == 0).then_some(lengths)
}
