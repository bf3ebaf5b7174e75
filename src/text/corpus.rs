//! Texts, and perhaps their labels, in any container.

use std::sync::Arc;

use super::output::TextOutput;
use super::reader::TextReader;
use super::{Encoder, TextKeys};
use crate::Result;
use crate::record::{Container, Keys, Output, Sink};
use crate::source::Earlier;
use crate::values::LabelOutput;

#[derive(Clone)]
pub(crate) struct Corpus {
    pub container: Arc<dyn Container>,
    pub names: TextKeys,
    /// Whether each record is a passage of a file.
    pub is_running: bool,
}

/// What is read of each record.
#[derive(Clone)]
pub(super) struct Reading {
    pub keys: Keys,
    pub text: TextReader,
    pub label: Option<LabelOutput>,
}

impl Reading {
    pub fn outputs(&self, text: TextOutput) -> Vec<Box<dyn Output>> {
        let label = self.label.clone().map(|label| Box::new(label) as _);
        [Box::new(text) as _].into_iter().chain(label).collect()
    }
}

impl Corpus {
    pub fn new(container: Arc<dyn Container>, names: TextKeys) -> Self {
        Self { container, names, is_running: false }
    }

    pub(super) fn reading(&self) -> Reading {
        let mut keys = Keys::default();
        let mut text = TextReader::new(&self.names, &*self.container, &mut keys);
        text.parts.is_running = self.is_running;
        let label = self.names.label.as_ref().zip(self.names.rule.clone());
        Reading {
            label: label.map(|(name, rule)| LabelOutput::new(&[name], rule, &mut keys)),
            keys,
            text,
        }
    }

    /// The same as 0.2.0 read it, if that read fewer keys.
    pub(super) fn as_in_0_2(&self) -> Option<Self> {
        Some(Self { names: self.names.as_in_0_2(&*self.container)?, ..self.clone() })
    }

    /// The keys of a stream with a text in each row, and what becomes of its records.
    pub(super) fn sink(&self, encoder: &Encoder) -> Result<(Keys, Sink)> {
        let (reading, own) = (self.reading(), encoder.clone());
        let earlier = self.as_in_0_2().map(|corpus| {
            Earlier::new(move || {
                let (keys, sink) = corpus.sink(&own)?;
                Ok(corpus.container.stream(&keys, sink)?.source)
            })
        });
        let outputs = reading.outputs(TextOutput::new(reading.text.clone(), encoder)?);
        let sink = Sink::of(outputs, &reading.keys, |info| info.earlier = earlier)?;
        Ok((reading.keys, sink))
    }
}
