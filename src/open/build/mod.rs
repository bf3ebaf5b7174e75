//! Building: a spec becomes a source. Nothing here looks at names or layouts.

mod builder;
mod columns;
mod media;
mod named;
mod outputs;
mod ready;
mod records;
mod text;
mod tolerant;
mod video;

use std::sync::Arc;

pub(super) use self::builder::Builder;
pub(super) use self::named::in_field;
pub use self::tolerant::AfterDamage;
use super::input::{Input, Rows};
use super::spec::{ContainerSpec, OutputSpec};
use super::{Access, Opened};
use crate::error::require;
use crate::message::option;
use crate::{ByteSize, IntoSource, Result};

impl Builder<'_> {
    pub fn build(mut self, input: Input) -> Result<Opened> {
        let (spec, reading) = (self.spec, &self.spec.reading);
        require!(
            !reading.elastic || reading.access != Access::Dataset,
            "the elastic order is for streams, but a dataset was asked for"
        );
        named::refuse_duplicate_names(spec.outputs.iter().map(|own| own.name()))?;
        require!(
            !spec.has_offsets() || (matches!(input, Input::Rows(_)) && !self.prefers_stream()),
            "`offsets` need the rows of a table, read by index and not as a stream"
        );
        require!(
            reading.group.is_none() || spec.has_offsets(),
            "{} would have no effect, since no field has `offsets`",
            option("group")
        );
        let filter = reading.filter.as_ref();
        let mut source = match (input, &spec.container) {
            (Input::Folder(input), ContainerSpec::Folder(folder)) => {
                self.of_folder(input, folder)?
            }
            (Input::Annotated(folder), _) => self.of_annotated(folder)?,
            (Input::Shards(mut shards), ContainerSpec::Shards { class_names, .. }) => {
                shards.class_names.clone_from(class_names);
                self.of_container(Arc::new(
                    filter.into_iter().cloned().try_fold(shards, |all, own| all.filter(own))?,
                ))?
            }
            (Input::Rows(rows), ContainerSpec::Table(table)) => match rows.filtered(filter)? {
                Rows::Table(own) if self.is_only_numbers(&own) => self.of_columns(&own)?,
                rows if self.names_files(&rows)? => self.of_list(&*rows, table)?,
                Rows::Table(own)
                    if spec.has_offsets() || spec.outputs.iter().all(OutputSpec::fills_nulls) =>
                {
                    self.of_container(Arc::new(own.counting_every_row()))?
                }
                rows => self.of_container(rows.shared())?,
            },
            (input, _) => self.of_ready_rows(input)?,
        };
        if reading.elastic && !source.is_stream() {
            self.notes.push(format!("{} has no effect on this source", option("elastic")));
        }
        match (reading.cache, self.store.as_ref().map(|store| store.limit())) {
            (Some(_), _) if !self.is_cached => {
                self.notes.push(format!("{} has no effect on this source", option("cache")))
            }
            (Some(bytes), Some(limit)) if bytes > limit => {
                self.notes.push(format!(
                    "the store takes only {} of {}; {} raises that",
                    ByteSize(limit),
                    option("cache"),
                    option("cache_dir_limit")
                ));
            }
            _ => {}
        }
        if source.is_stream() && self.options.find_all_damage {
            source = tolerant::Tolerant(crate::source::Rewrapped::of(&source)).into_source();
        } else if self.options.counted {
            source = source.counted()?;
        }
        if reading.access == Access::Dataset && source.is_stream() {
            require!(
                !spec.outputs.iter().any(media::draws),
                "this source would be loaded whole, and every epoch would get the same random changes; stream it with {}",
                option("elastic")
            );
            source = source.into_dataset()?.into_source();
        }
        Ok(self.finish(source))
    }
}
