//! What outputs with names of their own need: their generators, shared decoding, and keys that exist.

use std::collections::HashSet;
use std::ops::ControlFlow;

use crate::error::require;
use crate::image::{PictureOutput, SharedPicture};
use crate::message::listing;
use crate::open::Spec;
use crate::open::options::{AudioSpec, ImageSpec};
use crate::open::spec::{NumbersShape, OutputSpec};
use crate::record::{Container, Draws, Form, Key, Keys, Named, Output, Role};
use crate::source::hash_of_names;
use crate::{Error, Result};

/// A key that none of this many first records has is taken for a misspelling.
const SEARCHED_RECORDS: usize = 10_000;

pub(super) enum BuiltOutput {
    Picture(Box<dyn PictureOutput>),
    Other(Box<dyn Output>),
}

pub(in crate::open) fn in_field(name: Option<&str>, cause: Error) -> Error {
    match name {
        Some(name) => Error::at(format_args!("the field {name:?}"), cause),
        None => cause,
    }
}

/// `built` has one for each output of the spec. Pictures of one key come together, where the first of them is.
pub(super) fn combine(spec: &Spec, built: Vec<BuiltOutput>) -> Result<Vec<Box<dyn Output>>> {
    if !spec.has_names() {
        return Ok(built.into_iter().map(BuiltOutput::into_output).collect());
    }
    let (mut others, mut pictures) = (Vec::new(), Vec::<(usize, SharedPicture)>::new());
    for (at, (built, role)) in built.into_iter().zip(roles(&spec.outputs)?).enumerate() {
        match built {
            BuiltOutput::Other(own) => {
                others.push((at, Box::new(Named::new(role, own)?) as Box<dyn Output>))
            }
            BuiltOutput::Picture(own) => {
                let own = Named::new(role, own)?;
                match pictures
                    .iter_mut()
                    .find(|(_, all)| all.0[0].inner.reader().reads_as(own.inner.reader()))
                {
                    Some((_, all)) => all.0.push(own),
                    None => pictures.push((at, SharedPicture(vec![own]))),
                }
            }
        }
    }
    others.extend(pictures.into_iter().map(|(at, shared)| (at, Box::new(shared) as _)));
    others.sort_by_key(|(at, _)| *at);
    let outputs: Vec<_> = others.into_iter().map(|(_, output)| output).collect();
    refuse_duplicate_names(outputs.fields()?.iter().map(|field| field.name()))?;
    Ok(outputs)
}

impl BuiltOutput {
    pub fn into_output(self) -> Box<dyn Output> {
        match self {
            Self::Picture(own) => own,
            Self::Other(own) => own,
        }
    }
}

pub(super) fn refuse_duplicate_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        require!(!name.is_empty(), "a field has no name");
        require!(
            seen.insert(name),
            "two fields are named {name:?}; a mask or the like takes its name from its field's"
        );
    }
    Ok(())
}

fn followed(output: &OutputSpec) -> Option<&str> {
    match output {
        OutputSpec::Image(ImageSpec { follows, .. })
        | OutputSpec::Audio(AudioSpec { follows, .. }) => follows.as_deref(),
        _ => None,
    }
}

fn roles(outputs: &[OutputSpec]) -> Result<Vec<Role>> {
    let is_medium = |own: &OutputSpec| matches!(own, OutputSpec::Image(_) | OutputSpec::Audio(_));
    let (first_medium, measured) = (outputs.iter().position(is_medium), measured(outputs)?);
    let mut roles = Vec::<Role>::new();
    for (at, output) in outputs.iter().enumerate() {
        let name = output.name();
        let draws = match followed(output) {
            Some(other) => {
                let leader = roles
                    .iter()
                    .zip(outputs)
                    .find(|(role, own)| role.name == other && is_medium(own));
                let advice = format_args!(
                    "{name:?} follows {other:?}, which is no earlier field of pictures or sound"
                );
                leader.ok_or_else(|| Error::config(advice))?.0.draws
            }
            None if first_medium != Some(at) => Draws::Derived(hash_of_names([name])),
            None if outputs.iter().any(|own| followed(own) == Some(name)) => Draws::CopyOfOwn,
            None => Draws::Own,
        };
        roles.push(Role { name: name.to_owned(), draws, is_measured: measured.contains(&at) });
    }
    Ok(roles)
}

/// The positions of the outputs by which samples are sorted into buckets. Those go by a picture's
/// shape, or else by the first clip, or else by the longest text or list.
fn measured(outputs: &[OutputSpec]) -> Result<Vec<usize>> {
    fn buckets(output: &OutputSpec) -> Option<&[[usize; 2]]> {
        if let OutputSpec::Image(own) = output {
            Some(&own.buckets[..]).filter(|own| !own.is_empty())
        } else {
            None
        }
    }
    let lists: HashSet<_> = outputs.iter().filter_map(buckets).collect();
    require!(
        lists.len() <= 1,
        "a batch has one bucket, so all fields that have buckets need the same"
    );
    let first = outputs.iter().position(|own| buckets(own).is_some());
    let first =
        first.or_else(|| outputs.iter().position(|own| matches!(own, OutputSpec::Audio(_))));
    let is_list = |at: &usize| match &outputs[*at] {
        OutputSpec::Numbers(own) | OutputSpec::Ids(own) => own.shape == Some(NumbersShape::List),
        OutputSpec::Image(own) => own.targets.is_some(),
        other => matches!(other, OutputSpec::Text(_)),
    };
    Ok(first.map_or_else(|| (0..outputs.len()).filter(is_list).collect(), |first| vec![first]))
}

/// Fails if no record has one of the keys. `is_elsewhere` tells of those that the container need not have.
pub(super) fn require_keys(
    container: &dyn Container,
    keys: &Keys,
    is_elsewhere: impl Fn(&Key) -> bool,
) -> Result<()> {
    let is_in_doubt = |key: &&Key| {
        let may_lack = key.is_optional || key.form == Form::Seconds || key.name == Key::NAME;
        keys.are_for_fields && !may_lack && !container.has(&key.name) && !is_elsewhere(key)
    };
    let mut unseen: Vec<_> = keys.iter().filter(is_in_doubt).collect();
    let mut records = 0;
    if !unseen.is_empty() {
        container.scan(keys, &mut |_, record| {
            unseen.retain(|key| !record.as_ref().is_ok_and(|own| own.get(key).is_ok()));
            records += 1;
            Ok(if unseen.is_empty() || records == SEARCHED_RECORDS {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
    }
    let Some(Key { name, .. }) = unseen.first().filter(|_| records > 0) else { return Ok(()) };
    let looked_at = if records == SEARCHED_RECORDS {
        format!(" of the first {records}")
    } else {
        String::new()
    };
    Err(Error::config(format_args!(
        "{}: no record{looked_at} has the key {name:?}; there are {}",
        container.files().describe(0),
        listing(container.known_keys())
    )))
}
