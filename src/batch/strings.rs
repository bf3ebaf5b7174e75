//! Fields of strings. Each is a ragged field of bytes, so it lies in the batch's reused memory.

use super::spec::RaggedRules;
use super::{DType, FieldSpec, FieldView};
use crate::error::require;
use crate::{Error, Result};

/// The longest string. A longer one is bad data.
const MOST_BYTES: usize = 1 << 30;
/// The room that a row has until a longer string comes.
const FIRST_ROOM: usize = 256;

/// What the elements of a field stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Content {
    /// They are numbers.
    Numbers,
    /// Each is a `u8` that is 1 for true.
    Truths,
    /// Each row is a string in UTF-8.
    Text,
    /// Each row is a string of any bytes.
    Bytes,
    /// Each row is a text of JSON.
    Json,
}

impl Content {
    /// Whether each row is one string.
    pub fn is_string(self) -> bool {
        matches!(self, Self::Text | Self::Bytes | Self::Json)
    }
}

impl std::fmt::Display for Content {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FieldSpec {
    /// A field with a text for each sample. Write it as a ragged field of `u8`, and read it with
    /// [`FieldView::strings`].
    ///
    /// ```
    /// use batchwell::{DynLayout, FieldSpec, Loader, from_fn};
    ///
    /// let names = from_fn(2, DynLayout::new([FieldSpec::text("name")]), |index, mut row, _| {
    ///     let name = ["ant", "beetle"][index];
    ///     Ok(row.get("name")?.into_ragged()?.extend_from_slice(name.as_bytes())?)
    /// });
    /// let batch = Loader::builder(names).build()?.batch_of(&[1, 0])?;
    /// assert!(batch.field("name")?.strings()?.eq(["beetle", "ant"]));
    /// # Ok::<(), batchwell::Error>(())
    /// ```
    pub fn text(name: impl Into<String>) -> Self {
        Self::of_strings(name, Content::Text)
    }

    /// The same for any bytes, which [`FieldView::byte_strings`] reads.
    pub fn bytes(name: impl Into<String>) -> Self {
        Self::of_strings(name, Content::Bytes)
    }

    pub(crate) fn of_strings(name: impl Into<String>, content: Content) -> Self {
        let mut field = Self::new(name, DType::U8, &[MOST_BYTES]);
        field.ragged = Some(RaggedRules { first_room: Some(FIRST_ROOM), ..RaggedRules::default() });
        field.content = content;
        field
    }
}

impl<'a> FieldView<'a> {
    /// Each row's bytes.
    ///
    /// # Errors
    /// If it is no field of strings.
    pub fn byte_strings(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = &'a [u8]> + Clone + use<'a>> {
        require!(
            self.spec.content.is_string(),
            "the field {:?} holds no strings",
            self.spec.name()
        );
        let (bytes, width) = (self.bytes, self.extent.row_bytes);
        let rows = self.lengths.iter().enumerate();
        Ok(rows.map(move |(row, &len)| &bytes[row * width..][..len as usize]))
    }

    /// Each row's text.
    ///
    /// # Errors
    /// If it is no field of strings, or one of them is not UTF-8.
    pub fn strings(&self) -> Result<impl ExactSizeIterator<Item = &'a str> + Clone + use<'a>> {
        let all = self.byte_strings()?;
        if let Some(cause) = all.clone().find_map(|bytes| str::from_utf8(bytes).err()) {
            return Err(Error::at(format_args!("the field {:?}", self.spec.name()), cause));
        }
        Ok(all.map(|bytes| str::from_utf8(bytes).expect("all were checked")))
    }
}
