//! Pictures in WebDataset shards.

use super::decode::{scratch_bytes, typical_scratch_bytes};
use super::{Labeled, PixelElement, Transform};
use crate::BoxError;
use crate::storage::Medium;
use crate::tar::{Sample, ShardStream, Shards};
use crate::util::listing;

impl Shards {
    /// The stream of the shards' pictures after a transform, with the fields `image` and `label`.
    ///
    /// The picture is a sample's member with a picture's extension; of several, `.png` goes before
    /// `.depth.png`, and `.jpg` before `.png`. The label is the number in its `.cls` member, or −1 if
    /// no sample has one.
    pub fn images<T: PixelElement>(self, transform: Transform<T>) -> ShardStream<Labeled<T>> {
        let (has_labels, refusal) =
            (self.extensions().iter().any(|e| e == "cls"), transform.shape().err());
        let typical_scratch =
            self.typical_scratch_bytes(|sample| member_of(sample, Medium::Pictures));
        let stream = self.map(transform.labeled(), move |sample, (image, mut label), cx| {
            if !has_labels && sample.members().any(|(extension, _)| extension == "cls") {
                return Err("it has a .cls member, but the first samples have none".into());
            }
            label.fill(if has_labels { class_of(&sample)? } else { -1 });
            transform.apply(member_of(&sample, Medium::Pictures)?, image, cx).map(drop)
        });
        stream.with_info(|info| {
            info.scratch_bytes = typical_scratch;
            info.refusal = refusal;
        })
    }

    pub(crate) fn typical_scratch_bytes(
        &self,
        picture: impl for<'a> Fn(&Sample<'a>) -> Result<&'a [u8], BoxError>,
    ) -> u64 {
        let pictures = self.first_samples().filter_map(|sample| picture(&sample).ok());
        typical_scratch_bytes(pictures.map(scratch_bytes))
    }
}

pub(crate) fn member_of<'a>(sample: &Sample<'a>, medium: Medium) -> Result<&'a [u8], BoxError> {
    let known = medium.kind().extensions();
    let ranked = || {
        sample.members().filter_map(|(extension, bytes)| {
            let last = extension.rsplit('.').next()?;
            let place = known.iter().position(|&own| own == last)?;
            Some(((last != extension, place), extension, bytes))
        })
    };
    let Some((best, _, bytes)) = ranked().min_by_key(|member| member.0) else {
        return sample.get(known[0]);
    };
    let equals = || ranked().filter(|member| member.0 == best).map(|member| member.1);
    match equals().count() {
        1 => Ok(bytes),
        _ => Err(format!(
            "it has several {}s, {}; a key ends at the first dot of a file's name (--column chooses a member)",
            medium.noun(), listing(equals())
        )
        .into()),
    }
}

pub(crate) fn class_of(sample: &Sample<'_>) -> Result<i64, BoxError> {
    let text = crate::encoding::decode(sample.get("cls")?)?;
    let number = text.trim().parse();
    number.map_err(|_| {
        format!(
            "its .cls member is {:?}, not a whole number",
            text.chars().take(40).collect::<String>()
        )
        .into()
    })
}
