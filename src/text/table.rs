//! Text in the columns of a table.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde_json::Value;

use super::chat::ChatColumns;
use super::keys::floats_of;
use super::packed_stream::{PackedStream, Packer, file_sizes};
use super::stored::Stored;
use super::tokens::Tokens;
use super::{Encoder, Packing, Text, TextKeys, Texts};
#[cfg(feature = "open")]
use crate::Dataset;
use crate::error::require;
use crate::label::LabelRule;
use crate::memory::{Arena, ArenaGauge, Arenas, Recycler};
use crate::source::{Earlier, hash_of_names};
use crate::table::{Column, ColumnInfo, ColumnKind, Record, Table, TableBlock, TableStream};
use crate::{BoxError, Context, DynLayout, Error, ErrorKind, Result, Stream};

/// The columns to read, and how to make a text of them.
struct Reading {
    keys: TextKeys,
    label_is_name: bool,
    /// For chats, in place of the text's column and its pair's.
    chat: Option<ChatColumns>,
}

/// Some writers do not mark their strings as text.
fn holds_strings(column: &ColumnInfo) -> bool {
    matches!(column.kind, ColumnKind::Text | ColumnKind::Binary) && !column.is_list
}

impl Reading {
    fn new(table: &Table, mut keys: TextKeys) -> Result<Self> {
        let chat = keys.holds_chats.then(|| ChatColumns::new(table, &keys)).transpose()?;
        for name in [&keys.text].into_iter().chain(&keys.pair).filter(|_| chat.is_none()) {
            let is_chat = ChatColumns::are_messages(
                table,
                name.rsplit_once('.').map_or(name, |(first, _)| first),
            );
            require!(
                !is_chat,
                "{}: {name:?} holds chats, which need --chat-template",
                table.files().describe(0)
            );
            let column = table.column(name)?;
            // In a CSV file, whatever looks like a number is text as well.
            require!(
                keys.holds_ids || holds_strings(column) || !table.is_typed(),
                "{}: the column {column} does not hold one text for each row",
                table.files().describe(0)
            );
        }
        let label = keys.label.as_ref().map(|label| table.column(label)).transpose()?;
        let may_have_names = keys.label_to_survey().is_some() || !keys.classes.is_empty();
        let mut label_is_name =
            keys.needs_names || (label.is_some_and(holds_strings) && may_have_names);
        if let Some(label) = label.filter(|_| label_is_name && keys.classes.is_empty()) {
            let names = table.unfiltered().vocabulary(&label.name, 1)?;
            // A CSV column's kind is a guess from its first rows, which may be empty.
            label_is_name =
                table.is_typed() || names.words().iter().any(|name| name.parse::<f64>().is_err());
            keys = keys.classes(names.words());
        }
        Ok(Self { keys, label_is_name, chat })
    }

    /// The text, then its pair or its mask and its lists, then the label's.
    fn columns(&self) -> Vec<Column> {
        let TextKeys { text, pair, mask, label, floats, companions, .. } = &self.keys;
        let floats = floats.iter().flat_map(|(keys, _)| keys);
        let lists = companions.iter().map(|own| Column::new(own.name));
        let texts = self.chat.as_ref().map_or_else(
            || [text].into_iter().chain(pair).chain(mask).map(Column::new).chain(lists).collect(),
            ChatColumns::columns,
        );
        texts.into_iter().chain(label.iter().chain(floats).map(Column::new)).collect()
    }

    /// The keys that 0.2.0 read, if it read fewer columns.
    fn earlier_keys(&self) -> Option<TextKeys> {
        self.keys.as_in_0_2().filter(|_| self.chat.as_ref().is_none_or(ChatColumns::has_context))
    }

    /// Tells texts of a table what they stand for. `read` is what made them.
    fn describe(
        &self,
        texts: &mut Texts,
        table: &Table,
        read: fn(&Table, TextKeys) -> Result<Texts>,
    ) {
        self.keys.describe(&mut texts.info.meaning);
        let table = table.clone();
        texts.earlier =
            self.earlier_keys().map(|keys| Arc::new(move || read(&table, keys.clone())) as _);
    }

    fn text<'a>(&self, record: Record<'a>, arena: &'a Arena<'a>) -> Result<Text<'a>, BoxError> {
        let (keys, parts) = (&self.keys, self.keys.parts());
        let text_columns = 1 + usize::from(keys.pair.is_some() || keys.mask.is_some());
        let label_column = self.chat.as_ref().map_or(text_columns, ChatColumns::count)
            + keys.companions.iter().count();
        let in_row = |cause: BoxError| BoxError::from(Error::at(record.place(), cause));
        let by_name = || match record.text(label_column) {
            Ok(name) => keys.class_of(name).or_else(|_| keys.class_of(name.trim())).map_err(in_row),
            Err(cause) => match record.value(label_column) {
                Ok(Value::Number(number)) => keys.class_of(&number.to_string()).map_err(in_row),
                _ => Err(cause),
            },
        };
        let label = || if self.label_is_name { by_name() } else { record.get(label_column) };
        let ids = || {
            let mask = keys.mask.as_ref().map(|_| record.list_in(1, arena)).transpose()?;
            let lists =
                (text_columns..label_column).map(|column| Ok(&*record.list_in(column, arena)?));
            let lists: Vec<_> = lists.collect::<Result<_, BoxError>>()?;
            let ids = record.list_in(0, arena)?;
            keys.companions
                .join(ids, mask.as_deref(), |number, _| Ok(lists[number]), arena)
                .map_err(in_row)
        };
        let floats = |(columns, rule): &(Vec<String>, LabelRule)| {
            let value = record.value_of_all(label_column..label_column + columns.len())?;
            floats_of(rule, &value, arena).map_err(|cause| in_row(cause.into()))
        };
        Ok(Text {
            text: match &self.chat {
                _ if parts.ids => "",
                Some(chat) => arena.bump().alloc_str(&chat.json(record)?),
                None => record.text(0)?,
            },
            pair: parts.pair.then(|| record.text(1)).transpose()?,
            label: parts.label.then(label).transpose()?,
            ids: if parts.ids { ids()? } else { &[] },
            floats: keys.floats.as_ref().map_or(Ok(&[][..]), floats)?,
            ..Text::default()
        })
    }
}

impl Encoder {
    /// The stream of a table's texts, one to a row.
    ///
    /// # Errors
    /// As for [`dataset`](Self::dataset), and if a column is unknown.
    pub fn table(&self, table: &Table, keys: TextKeys) -> Result<TableStream<DynLayout>> {
        let (bound, reading) = (self.bind(keys.parts())?, Reading::new(table, keys)?);
        let (own, keys) = (bound.clone(), reading.keys.clone());
        let earlier = reading.earlier_keys().map(|keys| {
            let (encoder, table) = (self.clone(), table.clone());
            Earlier::new(move || encoder.table(&table, keys.clone()))
        });
        let stream = table.map(reading.columns(), bound.layout(), move |record, out, cx| {
            own.encode(reading.text(record, cx.arena)?, out, cx)
        })?;
        Ok(stream.with_info(|info| {
            info.earlier = earlier;
            keys.describe(&mut info.meaning);
            bound.add_to(info);
        }))
    }

    /// As [`pack_stream`](Self::pack_stream), for a table's texts.
    ///
    /// # Errors
    /// As for [`pack`](Self::pack) and [`table`](Self::table).
    pub fn pack_table(
        &self,
        table: &Table,
        keys: TextKeys,
        packing: Packing,
    ) -> Result<impl Stream<Layout = DynLayout> + use<>> {
        let (bound, reading) =
            (self.bind_whole(keys.parts(), &packing)?, Reading::new(table, keys)?);
        let columns = reading.columns();
        let names = hash_of_names(columns.iter().map(|column| &column.name));
        let earlier = (packing.differs_from_0_2(self, false) || reading.earlier_keys().is_some())
            .then(|| {
                let (encoder, table, packing) = (self.clone(), table.clone(), packing.as_in_0_2());
                let keys = reading.earlier_keys().unwrap_or(reading.keys.clone());
                Earlier::new(move || encoder.pack_table(&table, keys.clone(), packing.clone()))
            });
        let rows =
            table.map(columns.clone(), DynLayout::new([]), |_, _, _| Ok(()))?.with_info(|info| {
                info.fingerprint ^= names;
                info.earlier = earlier;
                reading.keys.describe(&mut info.meaning);
            });
        let row_bytes = rows.info().typical_row_bytes();
        let size = |partition| {
            rows.partition_len(partition).map_or(u64::MAX, |len| len.saturating_mul(row_bytes))
        };
        let sizes = if table.is_typed() {
            (0..rows.partitions()).map(size).collect()
        } else {
            file_sizes(table.files())
        };
        let packer = Packer::new(bound.clone(), self.row_width()?, packing);
        let tokenize = move |_: &TableStream<DynLayout>,
                             block: &TableBlock,
                             row,
                             tokens: &mut Tokens,
                             cx: &Context<'_>| {
            let record = block.record(row, &columns)?;
            let tokenized = bound.tokenize(reading.text(record, cx.arena)?, tokens, cx);
            tokenized.map_err(|cause| Error::at(record.place(), cause).into())
        };
        Ok(PackedStream::new(rows, &sizes, tokenize, packer))
    }
}

impl Texts {
    /// Reads a table's texts into memory.
    ///
    /// # Errors
    /// If a column is unknown or cannot be read, or the texts do not fit.
    pub fn from_table(table: &Table, keys: TextKeys) -> Result<Self> {
        let (mut stored, reading) = (Stored::new(keys.parts()), Reading::new(table, keys)?);
        let arenas =
            Arenas::new(Recycler::current().account().budget(), 1, 0, &ArenaGauge::default());
        let mut arena = arenas.lend()?;
        table.for_each_placed_record(reading.columns(), |file, record| {
            let text = record.and_then(|record| reading.text(record, &arena));
            match text.map_err(|cause| Error::at(file, cause)) {
                Err(error) if error.kind() != ErrorKind::Data => return Err(error.into()),
                text => stored.push_within_limit(text)?,
            }
            arena.reset()?;
            Ok(ControlFlow::Continue(()))
        })?;
        let mut texts = Self::from(stored);
        reading.describe(&mut texts, table, Self::from_table);
        Ok(texts)
    }

    /// The texts of a mapped table, which stay in its files.
    #[cfg(feature = "open")]
    pub(crate) fn from_mapped_table(table: &Table, keys: TextKeys) -> Result<Self> {
        let (parts, reading) = (keys.parts(), Reading::new(table, keys)?);
        let rows = table.map(reading.columns(), DynLayout::new([]), |_, _, _| Ok(()))?.by_row();
        let (len, info, bytes) =
            (rows.len(), rows.info(), Some(file_sizes(table.files()).iter().sum()));
        let source = Arc::new(Mapped { rows, reading });
        let mut texts =
            Self { source: source.clone(), len, parts, info, bytes, files: None, earlier: None };
        source.reading.describe(&mut texts, table, Self::from_mapped_table);
        Ok(texts)
    }
}

#[cfg(feature = "open")]
struct Mapped {
    rows: crate::table::ByRow<DynLayout>,
    reading: Reading,
}

#[cfg(feature = "open")]
impl super::texts::TextSource for Mapped {
    fn get<'a>(
        &'a self,
        index: usize,
        arena: &'a Arena<'a>,
        cx: &mut Context<'_>,
    ) -> Result<Text<'a>, BoxError> {
        self.rows.with_record(index, cx, |record| {
            let Text { text, pair, label, ids, floats, edges } =
                self.reading.text(record, arena)?;
            arena.claim((text.len() + pair.map_or(0, str::len) + size_of_val(ids)) as u64)?;
            let bump = arena.bump();
            Ok(Text {
                text: bump.alloc_str(text),
                pair: pair.map(|pair| &*bump.alloc_str(pair)),
                label,
                edges,
                ids: bump.alloc_slice_copy(ids),
                floats: bump.alloc_slice_copy(floats),
            })
        })
    }

    fn describe(&self, index: usize) -> Option<String> {
        self.rows.describe(index)
    }
}
