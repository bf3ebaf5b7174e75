//! Draws a batch's masks, boxes and keypoints on its pictures, each in the colour of its class.

use batchwell::ndarray::{Array4, ArrayView2, ArrayViewMut3, Axis, Ix2, Ix3, Ix4, s};
use batchwell::{Batch, DynLayout};

const COLORS: [[u8; 3]; 8] = [
    [255, 64, 64],
    [64, 224, 64],
    [64, 128, 255],
    [255, 224, 32],
    [224, 64, 255],
    [32, 224, 224],
    [255, 144, 32],
    [255, 160, 192],
];
const LINE_WIDTH: usize = 2;

fn color(class: i64) -> [u8; 3] {
    COLORS[class.rem_euclid(COLORS.len() as i64) as usize]
}

/// `pictures` are rows × red, green and blue × height × width. A mask's class 0 and its padding stay clear.
pub fn draw(batch: &Batch<DynLayout>, prefix: &str, pictures: &mut Array4<u8>) {
    let named = |name: &str| format!("{prefix}{name}");
    let labels = batch.array::<i64, Ix2>(&named("box_labels"));
    for (row, mut picture) in pictures.outer_iter_mut().enumerate() {
        if let Ok(masks) = batch.array::<i64, Ix3>(&named("mask")) {
            let shown = |class| (1..255).contains(&class) || class > 255;
            tint(&mut picture, masks.index_axis(Axis(0), row), |class| {
                shown(class).then(|| color(class))
            });
        }
        let labels = labels.iter().flat_map(|labels| labels.row(row).into_iter().copied());
        for (object, label) in labels.take_while(|&label| label >= 0).enumerate() {
            if let Ok(masks) = batch.array::<u8, Ix4>(&named("box_masks")) {
                tint(&mut picture, masks.slice(s![row, object, .., ..]), |is_inside| {
                    (is_inside > 0).then(|| color(label))
                });
            }
            if let Ok(boxes) = batch.array::<f32, Ix3>(&named("boxes")) {
                let [left, top, right, bottom] =
                    [0, 1, 2, 3].map(|n| boxes[(row, object, n)].round() as usize);
                fill(&mut picture, [left, top, right, top + LINE_WIDTH], color(label));
                fill(
                    &mut picture,
                    [left, bottom.saturating_sub(LINE_WIDTH), right, bottom],
                    color(label),
                );
                fill(&mut picture, [left, top, left + LINE_WIDTH, bottom], color(label));
                fill(
                    &mut picture,
                    [right.saturating_sub(LINE_WIDTH), top, right, bottom],
                    color(label),
                );
            }
            if let Ok(keypoints) = batch.array::<f32, Ix4>(&named("keypoints")) {
                for (number, point) in
                    keypoints.slice(s![row, object, .., ..]).outer_iter().enumerate()
                {
                    let (x, y) = (point[0] as usize, point[1] as usize);
                    if point[2] > 0.0 {
                        fill(
                            &mut picture,
                            [x.saturating_sub(1), y.saturating_sub(1), x + 2, y + 2],
                            color(number as i64),
                        );
                    }
                }
            }
        }
    }
}

fn tint<T: Copy>(
    picture: &mut ArrayViewMut3<'_, u8>,
    mask: ArrayView2<'_, T>,
    color_of: impl Fn(T) -> Option<[u8; 3]>,
) {
    for ((channel, y, x), level) in picture.indexed_iter_mut() {
        if let Some(color) = mask.get((y, x)).and_then(|&value| color_of(value)) {
            *level = level.midpoint(color[channel]);
        }
    }
}

fn fill(
    picture: &mut ArrayViewMut3<'_, u8>,
    [left, top, right, bottom]: [usize; 4],
    color: [u8; 3],
) {
    let (_, height, width) = picture.dim();
    for (mut plane, level) in picture.outer_iter_mut().zip(color) {
        plane
            .slice_mut(s![top.min(height)..bottom.min(height), left.min(width)..right.min(width)])
            .fill(level);
    }
}
