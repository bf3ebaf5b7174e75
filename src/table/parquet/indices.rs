//! A page of indices into a dictionary: a byte with their width in bits, and then runs, each of one repeated index or
//! of packed ones. Damage gives `None`.

use bytes::Bytes;

use super::thrift::varint;

pub(super) struct Indices {
    bytes: Bytes,
    width: usize,
    /// Where the run after the current one starts.
    next_run: usize,
    /// The bit of the next index, the bits from one index to the next, and how many are left in this run.
    bit: usize,
    step: usize,
    left_in_run: usize,
}

impl Indices {
    pub fn new(bytes: Bytes) -> Option<Self> {
        let width = usize::from(*bytes.first().filter(|&&width| width <= 32)?);
        Some(Self { bytes, width, next_run: 1, bit: 0, step: 0, left_in_run: 0 })
    }

    /// Appends the values of the next `count` indices. Without `out`, it passes over them.
    pub fn look_up(
        &mut self,
        mut count: usize,
        dictionary: &[[u8; 4]],
        mut out: Option<&mut Vec<f32>>,
    ) -> Option<()> {
        while count > 0 {
            if self.left_in_run == 0 {
                self.start_run()?;
                continue;
            }
            let Self { bit, step, width, .. } = *self;
            let taken = count.min(self.left_in_run);
            (bit + (taken - 1) * step + width <= 8 * self.bytes.len()).then_some(())?;
            if let Some(out) = &mut out {
                let (bytes, start) = (&self.bytes[..], out.len());
                out.resize(start + taken, 0.0);
                for (number, value) in out[start..].iter_mut().enumerate() {
                    *value = f32::from_le_bytes(*dictionary.get(index_at(
                        bytes,
                        bit + number * step,
                        width,
                    ))?);
                }
            }
            self.bit += taken * self.step;
            self.left_in_run -= taken;
            count -= taken;
        }
        Some(())
    }

    /// A run starts with a varint of twice its length, and one more if it is packed. That length is then in eights.
    fn start_run(&mut self) -> Option<()> {
        let rest = self.bytes.get(self.next_run..)?;
        let most_header_bytes = rest.len().min(5);
        let mut front = &rest[..most_header_bytes];
        let header = varint(&mut front)?;
        let header_bytes = most_header_bytes - front.len();
        let (len, start) = (usize::try_from(header / 2).ok()?, self.next_run + header_bytes);
        self.bit = 8 * start;
        (self.left_in_run, self.step, self.next_run) = match header % 2 {
            0 => (len, 0, start + self.width.div_ceil(8)),
            _ => {
                (len.checked_mul(8)?, self.width, start.checked_add(len.checked_mul(self.width)?)?)
            }
        };
        Some(())
    }
}

#[inline]
fn index_at(bytes: &[u8], bit: usize, width: usize) -> usize {
    let rest = &bytes[bit / 8..];
    let near_end = || rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let word = rest.first_chunk().map_or_else(near_end, |&word| u64::from_le_bytes(word));
    (word >> (bit % 8) & ((1 << width) - 1)) as usize
}
