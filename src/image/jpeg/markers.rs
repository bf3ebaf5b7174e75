//! A JPEG's segments, up to its first scan.

use crate::BoxError;

pub(super) const CUT_OFF: &str = "the JPEG is cut off";
pub(super) const END_OF_IMAGE: u8 = 0xD9;
pub(super) const START_OF_SCAN: u8 = 0xDA;

#[derive(Clone, Copy, Default)]
pub(super) struct Component<'a> {
    id: u8,
    /// Blocks across and down in one MCU.
    pub sampling: (usize, usize),
    quantization_slot: usize,
    /// 64 values in zigzag order, of one byte each or of two.
    pub quantization: &'a [u8],
    /// Sixteen counts, then the symbols. Empty if the file has no such table.
    pub dc_table: &'a [u8],
    pub ac_table: &'a [u8],
}

#[derive(Default)]
pub(crate) struct Header<'a> {
    pub width: usize,
    pub height: usize,
    pub exif: Option<&'a [u8]>,
    pub xmp: Option<&'a [u8]>,
    pub file: &'a [u8],
    /// Everything after the first scan's header.
    pub(super) scan: &'a [u8],
    pub(super) restart_interval: usize,
    frame: u8,
    all_components: [Component<'a>; 4],
    component_count: usize,
    scan_has_all_components: bool,
    has_jfif: bool,
    adobe_transform: Option<u8>,
}

/// Takes the next marker and its payload off the front, passing over stray bytes as libjpeg does.
pub(super) fn next_segment<'a>(rest: &mut &'a [u8]) -> Result<(u8, &'a [u8]), BoxError> {
    loop {
        let at = memchr::memchr(0xFF, rest).ok_or(CUT_OFF)?;
        let marker = *rest.get(at + 1).ok_or(CUT_OFF)?;
        *rest = &rest[at + if marker == 0xFF { 1 } else { 2 }..];
        match marker {
            0x00 | 0x01 | 0xD0..=0xD8 | 0xFF => {}
            END_OF_IMAGE => return Ok((marker, &[])),
            _ => {
                let length = usize::from(u16::from_be_bytes(*rest.first_chunk().ok_or(CUT_OFF)?));
                return Ok((marker, &rest.split_off(..length.max(2)).ok_or(CUT_OFF)?[2..]));
            }
        }
    }
}

impl<'a> Header<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self, BoxError> {
        let (mut header, mut rest) = (Self { file, ..Self::default() }, file);
        let (mut quantization, mut huffman) = ([&[][..]; 4], [[&[][..]; 4]; 2]);
        loop {
            let (marker, payload) = next_segment(&mut rest)?;
            let understood = match (marker, payload) {
                (0xC0..=0xC2, [8, ..]) if header.frame == 0 => header.read_frame(marker, payload),
                (0xC0..=0xC2, [bits @ 9..=255, ..]) => {
                    return Err(format!("{bits}-bit JPEG is not supported").into());
                }
                (0xC0..=0xC2 | END_OF_IMAGE, _) => None,
                (0xC3 | 0xC5..=0xC7 | 0xC9..=0xCB | 0xCD..=0xCF, _) => {
                    return Err(
                        "lossless, hierarchical and arithmetic-coded JPEG are not supported".into(),
                    );
                }
                (0xC4, _) => read_huffman(payload, &mut huffman),
                (0xDB, _) => read_quantization(payload, &mut quantization),
                (START_OF_SCAN, _) => header.read_scan(payload, &quantization, &huffman),
                _ => {
                    header.note(marker, payload);
                    Some(())
                }
            };
            let at = file.len() - rest.len() - payload.len();
            understood.ok_or_else(|| {
                format!("the JPEG is damaged: bad segment {marker:02X} at byte {at}")
            })?;
            if marker == START_OF_SCAN {
                return Ok(Self { scan: rest, ..header });
            }
        }
    }

    fn note(&mut self, marker: u8, payload: &'a [u8]) {
        match (marker, payload) {
            (0xDD, &[high, low]) => self.restart_interval = u16::from_be_bytes([high, low]).into(),
            (0xE0, _) => self.has_jfif |= payload.starts_with(b"JFIF\0"),
            (0xE1, _) => {
                self.exif = self.exif.or(payload.strip_prefix(b"Exif\0\0"));
                self.xmp = payload.strip_prefix(b"http://ns.adobe.com/xap/1.0/\0").or(self.xmp);
            }
            (0xEE, _) if payload.starts_with(b"Adobe") => {
                self.adobe_transform = payload.get(11).copied()
            }
            _ => {}
        }
    }

    fn read_frame(&mut self, marker: u8, payload: &[u8]) -> Option<()> {
        let &[_, h1, h0, w1, w0, count @ (1 | 3 | 4), ref components @ ..] = payload else {
            return None;
        };
        (self.height, self.width) =
            (u16::from_be_bytes([h1, h0]).into(), u16::from_be_bytes([w1, w0]).into());
        (self.frame, self.component_count) = (marker, count.into());
        let described = components.as_chunks::<3>().0.get(..self.component_count)?;
        for (component, &[id, sampling, slot]) in self.all_components.iter_mut().zip(described) {
            let (across @ 1..=4, down @ 1..=4, 0..=3) = (sampling >> 4, sampling & 15, slot) else {
                return None;
            };
            // A lone component has one block to an MCU, whatever it declares.
            let sampling = if count == 1 { (1, 1) } else { (across.into(), down.into()) };
            *component =
                Component { id, sampling, quantization_slot: slot.into(), ..Component::default() };
        }
        (self.width > 0 && self.height > 0).then_some(())
    }

    fn read_scan(
        &mut self,
        payload: &[u8],
        quantization: &[&'a [u8]; 4],
        huffman: &[[&'a [u8]; 4]; 2],
    ) -> Option<()> {
        let (&count, rest) = payload.split_first().filter(|_| self.frame != 0)?;
        let selectors = rest.as_chunks::<2>().0.get(..count.into())?;
        self.scan_has_all_components =
            selectors.iter().map(|s| s[0]).eq(self.components().iter().map(|c| c.id));
        for (component, &[_, tables]) in self.all_components.iter_mut().zip(selectors) {
            component.quantization = quantization[component.quantization_slot];
            component.dc_table = huffman[0].get(usize::from(tables >> 4))?;
            component.ac_table = huffman[1].get(usize::from(tables & 15))?;
        }
        Some(())
    }

    pub(super) fn components(&self) -> &[Component<'a>] {
        &self.all_components[..self.component_count]
    }

    pub(super) fn is_progressive(&self) -> bool {
        self.frame == 0xC2
    }

    /// One sequential scan of grey, or of YCbCr whose chroma is at most halved each way.
    pub fn is_plain_baseline(&self) -> bool {
        let has_tables = |c: &Component<'_>| {
            ![c.quantization, c.dc_table, c.ac_table].iter().any(|t| t.is_empty())
        };
        let is_ordinary = match self.components() {
            [_] => true,
            [y, cb, cr] => {
                let named_rgb = [y.id, cb.id, cr.id] == *b"RGB";
                let is_rgb = !self.has_jfif
                    && self.adobe_transform.map_or(named_rgb, |transform| transform == 0);
                !is_rgb
                    && matches!(
                        (y.sampling, cb.sampling, cr.sampling),
                        ((1 | 2, 1 | 2), (1, 1), (1, 1))
                    )
            }
            _ => false,
        };
        is_ordinary
            && !self.is_progressive()
            && self.scan_has_all_components
            && self.components().iter().all(has_tables)
    }
}

fn read_quantization<'a>(mut payload: &'a [u8], tables: &mut [&'a [u8]; 4]) -> Option<()> {
    while let Some(&which) = payload.split_off_first() {
        *tables.get_mut(usize::from(which & 15))? =
            payload.split_off(..if which < 16 { 64 } else { 128 })?;
    }
    Some(())
}

fn read_huffman<'a>(mut payload: &'a [u8], tables: &mut [[&'a [u8]; 4]; 2]) -> Option<()> {
    while let Some(&which) = payload.split_off_first() {
        let symbols: usize = payload.get(..16)?.iter().map(|&count| usize::from(count)).sum();
        let table = payload.split_off(..16 + symbols).filter(|_| symbols <= 256)?;
        *tables.get_mut(usize::from(which >> 4))?.get_mut(usize::from(which & 15))? = table;
    }
    Some(())
}
