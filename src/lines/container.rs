//! Files of lines as a container of records.

use std::sync::Arc;

use super::files::TEXT;
use super::{LineFiles, LineStream};
use crate::error::require;
use crate::message::option;
use crate::record::{
    Check, Container, Keys, Reach, Record, RecordStream, Records, Sink, Visitor, json,
};
use crate::storage::Files;
use crate::{Error, IntoSource, Result};

impl Container for LineFiles {
    fn files(&self) -> &Files {
        &self.files
    }

    fn has(&self, name: &str) -> bool {
        if self.is_json { json::get(self.first_record(), name).is_some() } else { name == TEXT }
    }

    fn known_keys(&self) -> Vec<String> {
        match self.is_json {
            true => json::keys_of(self.first_record()),
            false => vec![TEXT.to_owned()],
        }
    }

    fn may_have(&self, name: &str) -> bool {
        self.is_json || name == TEXT
    }

    fn scan(&self, keys: &Keys, visit: &mut Visitor<'_>) -> Result<()> {
        let mut file = (usize::MAX, String::new());
        self.for_each_line(|number, line, bytes| {
            if file.0 != number {
                file = (number, self.files.describe(number));
            }
            let file_and_row = keys.want_row_names().then_some((number, line.row));
            let visited = self.with_values(bytes, line.edges, file_and_row, None, |values| {
                Ok(visit(&file.1, Ok(Record::of(values))))
            });
            let flow = visited.unwrap_or_else(|cause| visit(&file.1, Err(cause)));
            flow.map_err(|cause| {
                Error::at(format_args!("line {}", line.number.unwrap_or(0)), cause).into()
            })
        })
    }

    fn reach(&self) -> Result<Reach> {
        Ok(if self.are_plain()? { Reach::InPlace } else { Reach::LoadingMuch })
    }

    fn dataset(&self, keys: &Keys, check: &Check<'_>) -> Result<Arc<dyn Records>> {
        self.index(keys, check)
    }

    fn stream(&self, keys: &Keys, sink: Sink) -> Result<RecordStream> {
        Ok(LineStream::new(self.clone(), keys, sink)?.into_source().into())
    }

    /// A line is a document if a token ends it in place of its newline, and there are no blank lines,
    /// which are the mark of prose.
    fn in_passages(&self, has_end: bool, bytes: usize) -> Result<Option<Arc<dyn Container>>> {
        if self.is_json || (has_end && (self.filter.is_some() || !self.starts_with_paragraphs()?)) {
            return Ok(None);
        }
        require!(
            self.filter.is_none(),
            "{}: a filter takes each line for a document, so packing needs {} to part them",
            self.files.describe(0),
            option("end_token")
        );
        let mut running = self.clone();
        running.passage_bytes = Some(bytes);
        Ok(Some(Arc::new(running)))
    }
}
