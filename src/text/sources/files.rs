//! Text files with one sample to a line.

use std::path::Path;
use std::sync::Arc;

use super::TokenizedStream;
use crate::lines::LineFiles;
use crate::storage::{Kind, Listing};
use crate::text::corpus::Corpus;
use crate::text::{Encoder, Packing, TextKeys, Texts};
use crate::{DynLayout, Filter, Result, Stream};

/// Files with one sample on each line that is not blank, plain or compressed with gzip, zstd, xz or bzip2.
///
/// [`index`](Self::index) makes them reachable by number; [`Encoder::stream`] streams them.
#[derive(Clone, Debug)]
pub struct TextFiles {
    lines: LineFiles,
    keys: TextKeys,
}

impl TextFiles {
    /// Lists a file, folder, glob or URL in which each line is a text.
    ///
    /// # Errors
    /// If there are no such files.
    pub fn lines(source: impl AsRef<Path>) -> Result<Self> {
        let files = Listing::of(source.as_ref())?.choose_kinds(&[Kind::Text])?.logged();
        Ok(Self { lines: LineFiles::plain(files), keys: TextKeys::new("text") })
    }

    /// The same where each line is a JSON object, or where a file is one JSON array of them. An
    /// array is streamed too, and its elements count as lines.
    ///
    /// # Errors
    /// If there are no such files, or class names are needed and cannot be read.
    pub fn jsonl(source: impl AsRef<Path>, keys: TextKeys) -> Result<Self> {
        let files =
            Listing::of(source.as_ref())?.choose_kinds(&[Kind::JsonLines, Kind::Json])?.logged();
        let lines = LineFiles::json(files, Some(&keys.text));
        Ok(Self { keys: keys.surveyed(&lines)?, lines })
    }

    /// A longer line is bad data, and is never held in memory. The default, and the most, is 16 MiB.
    pub fn max_line_bytes(self, bytes: u64) -> Self {
        Self { lines: self.lines.max_line_bytes(bytes), ..self }
    }

    /// The lines that pass. The classes stay those of all the lines.
    ///
    /// # Errors
    /// If none of the first 10,000 records has a key that the filter names. A plain line has only `text`.
    pub fn filter(self, filter: Filter) -> Result<Self> {
        Ok(Self { lines: self.lines.filter(filter)?, ..self })
    }

    /// The names of the classes, by label, if the labels are names.
    pub fn classes(&self) -> &[String] {
        &self.keys.classes
    }

    /// Finds the lines, so that they can be reached by number. Plain local files are not loaded: the
    /// index takes 12 bytes a line. Compressed, UTF-16 and remote ones are read into memory.
    ///
    /// # Errors
    /// If a file cannot be read, there is no line, or what must be loaded does not fit.
    pub fn index(&self) -> Result<Texts> {
        Texts::of(self.corpus())
    }

    fn corpus(&self) -> Corpus {
        Corpus::new(Arc::new(self.lines.clone()), self.keys.clone())
    }
}

impl Encoder {
    /// The stream of these files' lines, one to a row. It suits compressed and remote files.
    ///
    /// # Errors
    /// As for [`dataset`](Self::dataset), and if the first file cannot be read.
    pub fn stream(&self, files: TextFiles) -> Result<TokenizedStream> {
        let (keys, sink) = files.corpus().sink(self)?;
        TokenizedStream::new(files.lines, &keys, sink)
    }

    /// Packs these files' lines into rows of the maximum length as they are read, in constant memory.
    /// The rows are those of [`pack`](Self::pack), and no token is lost or repeated.
    ///
    /// Neighbouring texts are packed together, a few hundred rows at a time. If the loader shuffles,
    /// they are packed differently in each epoch, into the same number of rows. Running text keeps its order.
    ///
    /// # Errors
    /// As for [`pack`](Self::pack) and [`stream`](Self::stream).
    pub fn pack_stream(
        &self,
        files: TextFiles,
        packing: Packing,
    ) -> Result<impl Stream<Layout = DynLayout> + use<>> {
        self.pack_as_read(&files.corpus(), packing)
    }
}
