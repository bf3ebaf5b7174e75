//! A batch's memory, and the only code that turns it into slices.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::{MmapMut, MmapRaw};

use super::extent::Extent;
use super::schema::FieldPosition;
use super::{FieldMut, FieldSpec, FieldView, Schema};
use crate::error::catch;
use crate::{ByteSize, Error, ErrorKind, Result};

/// Tells a hook that a batch buffer begins or ceases to exist, so that it can be pinned once.
///
/// The memory starts on a page boundary and never moves between the two events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BufferEvent {
    /// The buffer was made, and no batch has used it yet.
    #[non_exhaustive]
    Created {
        /// Its first byte.
        start: *const u8,
        /// Its length.
        bytes: usize,
    },
    /// The buffer is about to be given back to the system.
    #[non_exhaustive]
    Released {
        /// Its first byte.
        start: *const u8,
        /// Its length.
        bytes: usize,
    },
}

pub(crate) type BufferHook = Arc<dyn Fn(BufferEvent) + Send + Sync>;

/// The hook may run on a worker, where unwinding would abort the process.
fn tell(hook: &BufferHook, event: BufferEvent) -> Result<()> {
    let told = catch(|| {
        hook(event);
        Ok(())
    });
    told.map_err(|panic| Error::at("the buffer hook", panic))
}

#[cfg(target_os = "linux")]
const LEAST_BYTES_IN_HUGE_PAGES: usize = 4 << 20;

pub(crate) struct Buffer {
    memory: MmapRaw,
    is_new: bool,
    schema: Arc<Schema>,
    rows: usize,
    extents: Box<[Extent]>,
    hook: Option<BufferHook>,
    /// The first ragged field, and the items that each row of it has lost to truncation.
    counted_field: Option<usize>,
    lost_items: Box<[AtomicU32]>,
}

/// What truncation did to a batch.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cuts {
    pub rows: u64,
    pub lost_items: u64,
    pub kept_items: u64,
}

impl Buffer {
    pub fn new(schema: &Arc<Schema>, hook: Option<&BufferHook>) -> Result<Self> {
        let memory = MmapMut::map_anon(schema.bytes).map_err(|cause| {
            let size = ByteSize(schema.bytes as u64);
            Error::new(ErrorKind::Memory, format_args!("no memory for a batch of {size}: {cause}"))
        })?;
        // Ragged rows touch little of their room, which huge pages would make resident.
        #[cfg(target_os = "linux")]
        if schema.bytes >= LEAST_BYTES_IN_HUGE_PAGES && !schema.has_ragged() {
            let _only_advice = memory.advise(memmap2::Advice::HugePage);
        }
        if let Some(hook) = hook {
            tell(hook, BufferEvent::Created { start: memory.as_ptr(), bytes: schema.bytes })?;
        }
        let full = |(spec, position): (_, &FieldPosition)| {
            Extent::new(spec, position.room, position.room, None)
        };
        let extents = schema.fields.iter().zip(&schema.positions).map(full).collect();
        let (schema, hook) = (Arc::clone(schema), hook.cloned());
        let counted_field = schema.fields.iter().position(FieldSpec::is_sequence);
        let counted_rows = counted_field.map_or(0, |_| schema.capacity);
        let lost_items = (0..counted_rows).map(|_| 0.into()).collect();
        Ok(Self {
            memory: memory.into(),
            is_new: true,
            schema,
            rows: 0,
            extents,
            hook,
            counted_field,
            lost_items,
        })
    }

    /// Call this before rows are filled. One request for all the small pages takes half the time of a fault for each.
    pub fn make_resident(&mut self) {
        if std::mem::take(&mut self.is_new) && !self.schema.has_ragged() {
            #[cfg(target_os = "linux")]
            if self.schema.bytes < LEAST_BYTES_IN_HUGE_PAGES {
                let _only_advice = self.memory.advise(memmap2::Advice::PopulateWrite);
            }
        }
    }

    /// What truncation did to the batch. Call this before rows are moved, since `lost_items` does not move.
    pub fn cuts(&self) -> Cuts {
        let mut cuts = Cuts::default();
        let Some(field) = self.counted_field else { return cuts };
        let counted = BufferView { buffer: self, next_field: field }.take_field();
        for (&kept, lost) in
            counted.map_or(&[][..], |field| field.lengths).iter().zip(&self.lost_items)
        {
            let lost = lost.load(Relaxed);
            cuts.rows += u64::from(lost > 0);
            cuts.lost_items += u64::from(lost);
            cuts.kept_items += u64::from(kept);
        }
        cuts
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn set_rows(&mut self, rows: usize) {
        assert!(rows <= self.schema.capacity);
        self.rows = rows;
    }

    pub(super) fn set_extent(&mut self, field: usize, items: usize, plane: Option<[usize; 2]>) {
        let (spec, room) = (&self.schema.fields[field], self.schema.positions[field].room);
        self.extents[field] = Extent::new(spec, room, items, plane);
    }

    pub(super) fn extent(&self, field: usize) -> &Extent {
        &self.extents[field]
    }

    pub fn view(&self) -> BufferView<'_> {
        BufferView { buffer: self, next_field: 0 }
    }

    pub fn region(&mut self) -> Region<'_> {
        // SAFETY: `&mut self` excludes every other region and view.
        unsafe { self.region_unchecked(0..self.rows) }
    }

    /// Lends some rows for writing through a shared reference.
    ///
    /// # Safety
    /// While the region or anything taken from it lives, no other region may cover any of `rows`,
    /// and no view of this buffer may exist.
    #[inline]
    pub unsafe fn region_unchecked(&self, rows: Range<usize>) -> Region<'_> {
        assert!(rows.start <= rows.end && rows.end <= self.rows);
        Region {
            buffer: self,
            rows,
            next_field: 0,
            end_field: self.extents.len(),
            exclusive: PhantomData,
        }
    }

    /// The values and the lengths of some rows of a field. Both are inside the mapping, since rows
    /// and extents never pass what the schema reserved, and are aligned for their elements.
    #[inline]
    fn locate(&self, field: usize, rows: &Range<usize>) -> (*mut [u8], *mut [u32]) {
        let (base, position) = (self.memory.as_mut_ptr(), &self.schema.positions[field]);
        let row_bytes = self.extents[field].row_bytes;
        let values = base.wrapping_add(position.values + rows.start * row_bytes);
        let (first, count) =
            position.lengths.map_or((0, 0), |at| (at + 4 * rows.start, rows.len()));
        (
            std::ptr::slice_from_raw_parts_mut(values, rows.len() * row_bytes),
            std::ptr::slice_from_raw_parts_mut(base.wrapping_add(first).cast(), count),
        )
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(hook) = &self.hook {
            let event =
                BufferEvent::Released { start: self.memory.as_ptr(), bytes: self.schema.bytes };
            // Nobody is left to tell, and the panic has been printed.
            let _ = tell(hook, event);
        }
    }
}

/// Read access to the fields of a buffer that have not been taken yet.
#[derive(Clone, Copy)]
pub struct BufferView<'a> {
    buffer: &'a Buffer,
    next_field: usize,
}

impl<'a> BufferView<'a> {
    #[inline]
    pub(crate) fn take_field(&mut self) -> Option<FieldView<'a>> {
        let (buffer, field) = (self.buffer, self.next_field);
        let spec = buffer.schema.fields.get(field)?;
        self.next_field += 1;
        let (values, lengths) = buffer.locate(field, &(0..buffer.rows));
        // SAFETY: the slices are in bounds, aligned and initialised (mappings start zeroed), and
        // no region exists beside a view: see `region` and `region_unchecked`.
        let (bytes, lengths) = unsafe { (&*values, &*lengths) };
        Some(FieldView { spec, bytes, lengths, rows: buffer.rows, extent: &buffer.extents[field] })
    }
}

/// Exclusive access to some rows, in the fields that have not been taken yet.
pub struct Region<'a> {
    buffer: &'a Buffer,
    rows: Range<usize>,
    next_field: usize,
    end_field: usize,
    exclusive: PhantomData<&'a mut [u8]>,
}

impl<'a> Region<'a> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub(crate) fn reborrow(&mut self) -> Region<'_> {
        Region { rows: self.rows.clone(), ..*self }
    }

    #[inline]
    pub(crate) fn row(&mut self, row: usize) -> Region<'_> {
        assert!(row < self.len(), "there is no row {row} in {} rows", self.len());
        self.rows(row..row + 1)
    }

    #[inline]
    pub(crate) fn rows(&mut self, rows: Range<usize>) -> Region<'_> {
        assert!(rows.start <= rows.end && rows.end <= self.len());
        Region { rows: self.rows.start + rows.start..self.rows.start + rows.end, ..*self }
    }

    /// Splits off the next `fields` fields, or as many as are left.
    #[inline]
    pub(crate) fn take(&mut self, fields: usize) -> Region<'a> {
        let end_field = self.next_field.saturating_add(fields).min(self.end_field);
        let front = Region { rows: self.rows.clone(), end_field, ..*self };
        self.next_field = end_field;
        front
    }

    // Left as a call, this takes a tenth of the time of a cached row of text.
    #[inline(always)]
    pub(crate) fn take_field(&mut self) -> Option<FieldMut<'a>> {
        let (buffer, field) = (self.buffer, self.next_field);
        let spec = buffer.schema.fields[..self.end_field].get(field)?;
        self.next_field += 1;
        let (values, lengths) = buffer.locate(field, &self.rows);
        // SAFETY: the slices are in bounds, aligned and initialised. This region is the only one
        // over its rows, fields do not overlap, and this field has just left the region for good.
        let (bytes, lengths) = unsafe { (&mut *values, &mut *lengths) };
        let is_counted = buffer.counted_field == Some(field);
        let lost_items = if is_counted { &buffer.lost_items[self.rows.clone()] } else { &[] };
        let (rows, extent) = (self.len(), &buffer.extents[field]);
        Some(FieldMut { spec, bytes, lengths, lost_items, rows, extent })
    }
}
