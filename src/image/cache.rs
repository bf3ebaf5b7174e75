//! A decoded picture as the two caches hold it: [`CachedPicture`] in memory, and [`StoredPicture`] in the store
//! on disk. Both have the whole picture, at three bytes a pixel, before any transform. `reader` decides when to use them.

use bytemuck::{cast, pod_read_unaligned};

use super::decode::{Input, Opened, Original};
use super::picture::{Picture, Raster, Rect, drop_fourth_bytes};
use super::turn::Turn;
use crate::disk_store::{Entry, Key};
use crate::memory::Arena;
use crate::{DiskStore, Result};

/// A picture in memory, at three bytes a pixel.
#[derive(Clone)]
pub(super) struct CachedPicture {
    rgb: Box<[u8]>,
    size: (usize, usize),
    original: Original,
}

impl CachedPicture {
    pub fn new(picture: &Picture<'_>, original: Original) -> Self {
        Self { rgb: picture.to_rgb(), size: (picture.width, picture.height), original }
    }

    pub fn opened(&self) -> Opened<'_> {
        Opened {
            input: Input::Raster(Raster::new(&self.rgb, self.size, 3)),
            original: self.original,
        }
    }
}

/// After a stored picture's rows: its width and height, those of the original, and that one's orientation.
/// An entry is read in whole blocks, and its last block is the shortest, so this is cheaper to read than a header.
type Trailer = [u32; 5];
const TRAILER_BYTES: usize = size_of::<Trailer>();

/// A picture in the store, of which only the rows of the crop are read.
pub(super) struct StoredPicture {
    entry: Entry,
    pub size: (usize, usize),
    pub original: Original,
}

impl StoredPicture {
    pub fn add(
        store: &DiskStore,
        key: Key,
        picture: &Picture<'_>,
        original: Original,
        arena: &Arena<'_>,
    ) -> Result<()> {
        let Original { size: (width, height), turn } = original;
        let trailer: Trailer =
            [picture.width, picture.height, width, height, turn.exif_tag().into()]
                .map(|n| n as u32);
        let bytes = arena.to_overwrite(3 * picture.pixels.len() + TRAILER_BYTES)?;
        let (rgb, end) = bytes.split_at_mut(3 * picture.pixels.len());
        drop_fourth_bytes(picture.pixels, rgb);
        end.copy_from_slice(&cast::<_, [u8; TRAILER_BYTES]>(trailer));
        store.add(key, bytes);
        Ok(())
    }

    pub fn open(store: &DiskStore, key: Key, arena: &Arena<'_>) -> Result<Option<Self>> {
        let Some(entry) = store.entry(key).filter(|entry| entry.len() > TRAILER_BYTES) else {
            return Ok(None);
        };
        let rgb_bytes = entry.len() - TRAILER_BYTES;
        let Some(trailer) = entry.part(rgb_bytes..entry.len(), arena)? else { return Ok(None) };
        let [width, height, original_width, original_height, orientation] =
            pod_read_unaligned::<Trailer>(trailer).map(|n| n as usize);
        let original = Original {
            size: (original_width, original_height),
            turn: Turn::of_exif(Some(orientation as u64)),
        };
        let is_whole = width.saturating_mul(height).saturating_mul(3) == rgb_bytes;
        Ok(is_whole.then_some(Self { entry, size: (width, height), original }))
    }

    /// None if its rows are damaged.
    pub fn window<'a>(&self, region: Rect, arena: &'a Arena<'_>) -> Result<Option<Raster<'a>>> {
        let (width, Rect { top, height, .. }) = (self.size.0, region);
        let rows = self.entry.part(3 * width * top..3 * width * (top + height), arena)?;
        Ok(rows.map(|rows| Raster::new(rows, (width, height), 3).window(Rect { top: 0, ..region })))
    }
}
