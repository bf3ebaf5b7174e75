//! Hugging Face's tokenizers.

use std::cell::RefCell;
use std::path::Path;

use once_cell::sync::OnceCell;
use tokenizers::pipeline::{EncodeOptions, Override, PipelineToken, PipelineTokenizer};

use super::plain_ascii::PlainAscii;
use super::{Template, Tokenizer};
use crate::error::catch;
use crate::storage::Files;
use crate::{BoxError, Error, Result};

const MAX_FILE_BYTES: u64 = 1 << 28;

thread_local! {
    static TOKENS: RefCell<Vec<PipelineToken>> = const { RefCell::new(Vec::new()) };
}

/// On a cache line of its own, so that threads which have one each do not meet.
#[derive(Default)]
#[repr(align(128))]
struct Turn(std::sync::Mutex<()>);

/// A tokenizer from a `tokenizer.json`. It runs on the loader's threads and starts none of its own.
///
/// The file's own truncation and padding are not used: the [`Encoder`](super::Encoder) does both.
pub struct HuggingFace {
    pipeline: PipelineTokenizer,
    plain_ascii: Option<PlainAscii>,
    /// One for each CPU. The crate keeps a cache of some megabytes for every call that was ever in
    /// flight at once, and with more threads than CPUs that number would creep up for hours.
    turns: Box<[Turn]>,
    options: EncodeOptions,
    json: String,
    with_offsets: OnceCell<tokenizers_with_offsets::Tokenizer>,
}

impl HuggingFace {
    /// Reads a `tokenizer.json`, or the one in a model's folder.
    ///
    /// # Errors
    /// If it cannot be read, or is not a tokenizer.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let files = Files::find(&path, |name| name == "tokenizer.json")?
            .require_some(path.as_ref(), "tokenizer.json")?;
        let read =
            || Ok(Self::from_json(&String::from_utf8(files.open(0)?.head(MAX_FILE_BYTES)?)?)?);
        read().map_err(|cause: BoxError| Error::at(files.describe(0), cause))
    }

    /// The same from the file's text.
    ///
    /// # Errors
    /// If it is not a tokenizer.
    pub fn from_json(json: &str) -> Result<Self> {
        let json = json.trim_start_matches('\u{feff}');
        let pipeline = catch(|| tokenizers::from_json(&tokenizers::canonicalize_str(json)?));
        let pipeline = pipeline
            .map_err(|cause| Error::data(format_args!("not a usable tokenizer.json: {cause}")))?;
        let options = EncodeOptions {
            add_special_tokens: false,
            padding: Override::Off,
            truncation: Override::Off,
            ..EncodeOptions::default()
        };
        Ok(Self {
            pipeline,
            plain_ascii: PlainAscii::new(json),
            turns: (0..num_cpus::get()).map(|_| Turn::default()).collect(),
            options,
            json: json.to_owned(),
            with_offsets: OnceCell::new(),
        })
    }

    /// The id of a token such as `<|endoftext|>`.
    ///
    /// # Errors
    /// If the text is not exactly one token.
    pub fn token_id(&self, token: &str) -> Result<u32> {
        let mut ids = Vec::new();
        match (self.encode(token, &mut ids), &ids[..]) {
            (Ok(()), &[id]) if self.pipeline.decode_tokens(&ids, false) == [token] => Ok(id),
            _ => Err(Error::config(format_args!("the tokenizer has no token {token:?}"))),
        }
    }
}

impl Tokenizer for HuggingFace {
    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        TOKENS.with_borrow_mut(|tokens| {
            tokens.clear();
            let thread = rayon::current_thread_index().unwrap_or(0);
            let _turn = crate::util::lock(&self.turns[thread % self.turns.len()].0);
            match self.plain_ascii.as_ref().filter(|shortcut| shortcut.suits(text)) {
                Some(shortcut) => shortcut.encode_into(text, &self.options, tokens)?,
                None => self.pipeline.encode_into(text, &self.options, tokens)?,
            }
            ids.extend_from_slice(PipelineToken::cast_slice(tokens));
            Ok(())
        })
    }

    fn encode_with_offsets(
        &self,
        text: &str,
        ids: &mut Vec<u32>,
        offsets: &mut Vec<[u32; 2]>,
    ) -> Result<(), BoxError> {
        let tokenizer = self.with_offsets.get_or_try_init(|| {
            let parsed = self.json.parse::<tokenizers_with_offsets::Tokenizer>();
            let mut tokenizer = parsed.map_err(|cause| {
                Error::config(format_args!("this tokenizer.json cannot give offsets: {cause}"))
            })?;
            tokenizer.with_padding(None).with_truncation(None)?;
            Ok::<_, BoxError>(tokenizer)
        })?;
        let encoding = tokenizer.encode_char_offsets(text, false)?;
        ids.extend_from_slice(encoding.get_ids());
        offsets
            .extend(encoding.get_offsets().iter().map(|&(start, end)| [start as u32, end as u32]));
        Ok(())
    }

    fn template(&self, is_pair: bool) -> Template {
        let processor = self.pipeline.get_post_processor();
        let template = if is_pair { &processor.pair } else { &processor.single };
        let [prefix, infix, suffix] = [&template.prefix, &template.infix, &template.suffix]
            .map(|tokens| tokens.iter().map(|&(token, type_id)| (token.id(), type_id)).collect());
        Template {
            prefix,
            infix,
            suffix,
            type_ids: [template.a_type_id, template.b_type_id.unwrap_or(1)],
        }
    }

    fn pad_id(&self) -> Option<u32> {
        let mut names = self
            .pipeline
            .get_token_for_role("pad_token")
            .into_iter()
            .chain(["[PAD]", "<pad>", "<|pad|>"]);
        self.pipeline
            .get_padding()
            .map(|padding| padding.pad_id)
            .or_else(|| names.find_map(|name| self.token_id(name).ok()))
    }
}

debug_by_name!(HuggingFace);
