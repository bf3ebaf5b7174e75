//! Pictures in WebDataset shards.

use crate::image::output::ImageOutput;
use crate::image::{Labeled, PixelElement, Transform};
use crate::record::{Container, Form, Key, Keys, Output, Record};
use crate::storage::Kind;
use crate::tar::{CLASS, SampleValues, ShardStream, Shards, refuse_late_class};
use crate::values::{LabelOutput, LabelRule};

impl Shards {
    /// The stream of the shards' pictures after a transform, with the fields `image` and `label`.
    ///
    /// The picture is a sample's member with a picture's extension; of several, `.png` goes before
    /// `.depth.png`, and `.jpg` before `.png`. The label is the number in its `.cls` member, or −1 if
    /// no sample has one.
    pub fn images<T: PixelElement>(self, transform: Transform<T>) -> ShardStream<Labeled<T>> {
        let (mut keys, layout, refusal) =
            (Keys::default(), transform.labeled(), transform.shape().err());
        let output =
            ImageOutput::new(keys.add(Key::FILE, Form::File(Kind::Picture)), transform, None);
        output.reader.probe(&self);
        let class =
            self.has(CLASS).then(|| LabelOutput::new(&[CLASS], LabelRule::Whole, &mut keys));
        let writer = output.clone();
        let stream = self.map(layout, move |sample, (image, mut label), cx| {
            let values = SampleValues::new(sample, &[]);
            label.fill(match &class {
                Some(class) => class.number(Record::of(&values))?,
                None => refuse_late_class(&sample).map(|()| -1)?,
            });
            writer.write_picture(Record::of(&values), image, cx)
        });
        stream.with_info(|info| {
            output.describe(None, info);
            info.refusal = refusal;
        })
    }
}
