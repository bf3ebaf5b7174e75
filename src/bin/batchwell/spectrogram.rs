//! Draws a batch's features as pictures: time runs to the right, and frequency upwards.

use batchwell::ndarray::{Array4, Ix1, Ix3, s};
use batchwell::open::OutputInfo;
use batchwell::{Batch, DynLayout};

use crate::outcome::Outcome;

/// A longer batch is narrowed to this, by leaving frames out.
const MOST_COLUMNS: usize = 1000;
/// From quiet to loud.
const COLORS: [[f32; 3]; 5] =
    [[0., 0., 16.], [72., 16., 112.], [184., 56., 120.], [248., 144., 88.], [255., 255., 200.]];
const PADDING: u8 = 208;

/// Rows × red, green and blue × mels × columns. Each clip's colours span its own values.
pub fn draw(
    batch: &Batch<DynLayout>,
    OutputInfo { name, prefix, .. }: &OutputInfo,
) -> Outcome<Array4<u8>> {
    let (field, lengths) =
        (batch.field(name)?, batch.array::<i64, Ix1>(&format!("{prefix}length"))?);
    let mut features = field.array::<f32, Ix3>()?;
    if field.spec().is_ragged() {
        features.swap_axes(1, 2);
    }
    let (rows, mels, _) = features.dim();
    let longest = lengths.iter().copied().max().unwrap_or(0).max(1) as usize;
    let step = longest.div_ceil(MOST_COLUMNS);
    let mut pictures = Array4::from_elem((rows, 3, mels, longest.div_ceil(step)), PADDING);
    for (row, &length) in lengths.iter().enumerate() {
        let shown = features.slice(s![row, ..;-1, ..length as usize;step]);
        let lowest = shown.fold(f32::MAX, |least, &value| least.min(value));
        let span = shown.fold(f32::EPSILON, |most, &value| most.max(value - lowest));
        for ((y, x), value) in shown.indexed_iter() {
            let at = (value - lowest) / span * (COLORS.len() - 1) as f32;
            let below = (at as usize).min(COLORS.len() - 2);
            for channel in 0..3 {
                let (from, to) = (COLORS[below][channel], COLORS[below + 1][channel]);
                pictures[(row, channel, y, x)] = (from + (to - from) * (at - below as f32)) as u8;
            }
        }
    }
    Ok(pictures)
}
