//! Fields whose samples differ in height and width.
//!
//! A sample is written into the top left of a row of the full size. Another field holds its true
//! height and width. When the batch is complete, the rows shrink to the largest of those.
//! Under shape buckets there is no such field, since the rows all state the same size.

use std::sync::atomic::Ordering::Relaxed;

use super::{Buffer, DType, FieldSpec};

#[cfg(feature = "image")]
impl super::FieldMut<'_> {
    /// States this row's height and width. It returns false if another row of the batch has stated others.
    pub(crate) fn state_plane(&self, [height, width]: [usize; 2]) -> bool {
        let own = (height as u64) << 32 | width as u64;
        let earlier = self.extent.stated_plane.compare_exchange(0, own, Relaxed, Relaxed);
        earlier.err().is_none_or(|earlier| earlier == own)
    }
}

impl Buffer {
    /// Shrinks a varying field, ragged or not, and writes its padding. Tells whether it was one.
    pub(super) fn pad_varying(&mut self, index: usize) -> bool {
        let Some(rules) = self.schema().fields[index].varying else { return false };
        let mut region = self.region();
        region.take(index);
        let Some(field) = region.take_field() else { return false };
        let mut sizes: &[[i64; 2]] = &[];
        if let Some(distance) = rules.to_sizes {
            region.take(distance - 1);
            let is_sizes = |spec: &FieldSpec| spec.dtype() == DType::I64 && spec.shape() == [2];
            let Some(own) = region.take_field().filter(|sizes| is_sizes(sizes.spec)) else {
                return false;
            };
            sizes = bytemuck::cast_slice(own.bytes);
        }

        let (spec, full) = (field.spec, rules.full_plane(field.spec));
        let stated = field.extent.stated_plane.load(Relaxed);
        let stated = [stated >> 32, stated & u64::from(u32::MAX)].map(|side| side as i64);
        let size_of_row = |row: usize| {
            let own = sizes.get(row).unwrap_or(&stated);
            [0, 1].map(|axis| own[axis].clamp(0, full[axis] as i64) as usize)
        };
        let plane = [0, 1].map(|axis| {
            let largest = (0..field.rows).map(|row| size_of_row(row)[axis]).max().unwrap_or(0);
            largest.next_multiple_of(rules.multiple).min(full[axis])
        });
        let pad = &rules.pad_value[..spec.dtype().size()];
        let pixel = spec.shape()[rules.height_axis + 2..].iter().product::<usize>() * pad.len();
        let full_planes: usize = spec.shape()[..rules.height_axis].iter().product();
        let longest = field.lengths.iter().max().map(|&length| length as usize);
        let (planes, full_planes) = match spec.is_ragged() {
            true => (longest.unwrap_or(0), field.extent.room),
            false => (full_planes, full_planes),
        };

        // Lines move only towards the front, so none is overwritten before it has moved.
        let mut to = 0;
        for row in 0..field.rows {
            let [height, width] = size_of_row(row);
            let own_planes = field.lengths.get(row).map_or(planes, |&length| length as usize);
            for (number, y) in
                (0..planes).flat_map(|number| (0..plane[0]).map(move |y| (number, y)))
            {
                let from = ((row * full_planes + number) * full[0] + y) * full[1] * pixel;
                let used = if number < own_planes && y < height { width * pixel } else { 0 };
                field.bytes.copy_within(from..from + used, to);
                fill_with(&mut field.bytes[to + used..to + plane[1] * pixel], pad);
                to += plane[1] * pixel;
            }
        }
        let width = if spec.is_ragged() { planes } else { spec.max_items() };
        self.set_extent(index, width, Some(plane));
        true
    }
}

/// Fills `bytes` with copies of one element.
pub(super) fn fill_with(bytes: &mut [u8], element: &[u8]) {
    if element.iter().all(|&byte| byte == element[0]) {
        bytes.fill(element[0]);
    } else {
        bytes.chunks_exact_mut(element.len()).for_each(|own| own.copy_from_slice(element));
    }
}
