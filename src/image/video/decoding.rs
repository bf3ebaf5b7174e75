//! Decodes the frames that are wanted, and only what they depend on.

use super::ffmpeg::{Decoded, Decoder};
use super::index::Index;
use super::input::VideoFile;
use super::{decoders, packets};
use crate::memory::Arena;
use crate::system::interrupt;
use crate::{BoxError, Error, ErrorKind};

/// In some streams the picture is whole only a while after a key, so earlier ones are tried too.
const EARLIER_KEYS_TRIED: usize = 2;
/// Those tries also go further, since H.264 drops its last frames if it ends right after the key of an open group.
const FURTHER_PACKETS: usize = 16;

pub(super) type Visit<'a> = dyn FnMut(&Decoded<'_>) -> Result<(), BoxError> + 'a;

/// Says that `what` is damaged, unless the failure is not the data's fault.
fn damage(cause: BoxError, what: impl std::fmt::Display) -> BoxError {
    match cause.downcast_ref::<Error>() {
        Some(own) if own.kind() != ErrorKind::Data => cause,
        _ => format!("{what} is damaged: {cause}").into(),
    }
}

/// Shows `visit` the frame of each of these packets, once. It may still fail after `visit` has seen a frame,
/// since a damaged frame that this one refers to can come out of the decoder up to 16 frames later.
pub(super) fn decode(
    index: &Index,
    input: &VideoFile<'_>,
    mut wanted: Vec<usize>,
    arena: &Arena<'_>,
    visit: &mut Visit<'_>,
) -> Result<(), BoxError> {
    wanted.sort_unstable();
    wanted.dedup();
    for earlier in 0..=EARLIER_KEYS_TRIED {
        let mut was_seen = vec![false; wanted.len()];
        for (key, last) in runs(index, &wanted, earlier) {
            let is_wanted = |packet: usize| wanted.binary_search(&packet).is_ok();
            let mut pass_on = |frame: &Decoded<'_>| match wanted.binary_search(&frame.packet) {
                Ok(at) if !std::mem::replace(&mut was_seen[at], true) => visit(frame),
                _ => Ok(()),
            };
            decoders::with_one(index, arena, |decoder| {
                decode_run(decoder, index, input, (key, last), &is_wanted, arena, &mut pass_on)
            })?;
        }
        let mut was_seen = was_seen.into_iter();
        wanted.retain(|_| was_seen.next() == Some(false));
    }
    wanted.first().map_or(Ok(()), |&packet| {
        Err(format!("{} is damaged: it gives no picture", name_of(index, packet)).into())
    })
}

/// The runs of packets to decode: each is a position in `keys`, and its last packet. Runs that touch are joined.
/// `earlier` is how many keys before the usual one they begin.
fn runs(index: &Index, wanted: &[usize], earlier: usize) -> Vec<(usize, usize)> {
    let further = if earlier > 0 { FURTHER_PACKETS } else { 0 };
    let mut runs: Vec<_> = wanted
        .iter()
        .map(|&packet| {
            (
                index.key_for(packet).saturating_sub(earlier),
                (packet + further).min(index.packets.len() - 1),
            )
        })
        .collect();
    runs.sort_unstable();
    runs.dedup_by(|(key, last), (_, before)| {
        let goes_on = index.keys[*key].number <= *before + 1;
        *before = if goes_on { *last.max(before) } else { *before };
        goes_on
    });
    runs
}

fn name_of(index: &Index, packet: usize) -> String {
    match index.frames.iter().position(|frame| frame.packet == packet) {
        Some(frame) => format!("frame {frame}"),
        None => format!("the hidden frame at byte {}", index.packets[packet].offset),
    }
}

fn decode_run(
    decoder: &mut Decoder,
    index: &Index,
    input: &VideoFile<'_>,
    (key, last): (usize, usize),
    is_wanted: &dyn Fn(usize) -> bool,
    arena: &Arena<'_>,
    visit: &mut Visit<'_>,
) -> Result<(), BoxError> {
    let (key, may_skip) = (index.keys[key], index.may_skip_frames());
    let order_of = |packet: usize| index.packets.get(packet).map(|own| own.order);
    // A leading packet may refer to frames from before the key, so it is no damage if it fails. The exception is a
    // wanted one at the first key: the index lists only those there that can be decoded.
    let may_be_broken = |packet: usize| {
        order_of(packet) < order_of(key.number)
            && !(is_wanted(packet) && key.number == index.keys[0].number)
    };
    let mut latest = None;
    let mut pass_on = |number: usize, bytes: Option<&[u8]>| {
        if interrupt::is_requested() {
            return Err(Error::cancelled().into());
        }
        decoder.skip_unreferenced(may_skip && bytes.is_some() && !is_wanted(number));
        let mut outcome = decoder.send(bytes.map(|bytes| (number, bytes)));
        loop {
            let frame = match decoder.receive() {
                Ok(Some(frame)) if may_be_broken(frame.packet) => continue,
                Ok(Some(frame)) => frame,
                Ok(None) => break,
                Err(cause) => break outcome = Err(cause),
            };
            if frame.is_damaged {
                return Err(format!("{} is damaged", name_of(index, frame.packet)).into());
            } else if std::mem::replace(&mut latest, order_of(frame.packet)) > latest {
                return Err("its frames are not in the order of their times, as when a bare stream is copied into a file; encode it again".into());
            }
            visit(&frame)?;
        }
        outcome.or_else(|cause| {
            if may_be_broken(number) { Ok(()) } else { Err(damage(cause, name_of(index, number))) }
        })
    };
    packets::for_each(index, input, key, last, arena, &mut |number, bytes| {
        pass_on(number, Some(bytes))
    })?;
    pass_on(last, None)
}

/// Of the packets up to `last`, those that give a frame, in the order of the frames.
pub(super) fn packets_that_show(
    index: &Index,
    input: &VideoFile<'_>,
    last: usize,
    arena: &Arena<'_>,
) -> Result<Vec<usize>, BoxError> {
    let (mut decoder, mut showing) = (decoders::new(index, arena)?, Vec::new());
    decoder.skip_pixel_work();
    let mut pass_on = |packet: Option<(usize, &[u8])>| {
        let _damage_is_told_to_the_clip_that_needs_it = decoder.send(packet);
        while let Ok(Some(frame)) = decoder.receive() {
            showing.extend(Some(frame.packet).filter(|&own| own <= last));
        }
        if interrupt::is_requested() { Err(Error::cancelled().into()) } else { Ok(()) }
    };
    packets::for_each(index, input, index.keys[0], last, arena, &mut |number, bytes| {
        pass_on(Some((number, bytes)))
    })?;
    pass_on(None).map(|()| showing)
}
