//! Sources whose rows are ready as they are: arrays, files of tokens, and synthetic pictures.

use std::time::Duration;

use super::Builder;
use crate::array::{ArrayFile, FileDataset};
use crate::error::require;
use crate::open::input::Input;
use crate::open::spec::ContainerSpec;
use crate::text::TokenFile;
use crate::{Dataset, DynLayout, Error, Field, IntoSource, Result, Source, Stage, from_fn};

impl Builder<'_> {
    pub(super) fn of_ready_rows(&mut self, input: Input) -> Result<Source<DynLayout>> {
        require!(
            self.spec.outputs.is_empty() && self.spec.reading.filter.is_none(),
            "arrays, tokens and synthetic pictures are rows already, and take no outputs and no filter"
        );
        if let Input::Files(files) = &input {
            self.inputs.push(files.clone().into());
        }
        Ok(match (&self.spec.container, &input) {
            (ContainerSpec::Arrays { array, label_array, label_file, .. }, Input::Files(files)) => {
                require!(
                    files.len() == 1,
                    "{}: the spec must name one file of arrays",
                    files.describe(0)
                );
                let mut fields = vec![("data", ArrayFile::of_file(files, 0, array.as_deref())?)];
                match (label_array, label_file) {
                    (Some(name), _) => {
                        fields.push(("label", ArrayFile::of_file(files, 0, Some(name))?))
                    }
                    (_, Some(path)) => fields.push(("label", ArrayFile::open(path)?)),
                    _ => {}
                }
                FileDataset::new(fields)?.into_source().into_dyn()
            }
            (&ContainerSpec::Tokens { dtype, length, .. }, Input::Files(files)) => {
                TokenFile::of_files(files, dtype, length, length)?.into_source().into_dyn()
            }
            (&ContainerSpec::Synthetic { samples, size, delay_ms }, _) => {
                let delay =
                    delay_ms.map(|delay| Duration::try_from_secs_f64(delay / 1e3)).transpose();
                synthetic(samples, size, delay.map_err(Error::config)?).into_source().into_dyn()
            }
            _ => unreachable!("an input is that of its container"),
        })
    }
}

fn synthetic(samples: usize, size: usize, delay: Option<Duration>) -> impl Dataset {
    let layout =
        (Field::<f32, _>::new("image", [3, size, size]), Field::<i64, _>::new("label", []));
    from_fn(samples, layout, move |index, (image, mut label), cx| {
        if let Some(delay) = delay {
            cx.stage(Stage::Read);
            std::thread::sleep(delay);
            cx.stage(Stage::Transform);
        }
        cx.rng().fill(image.into_slice().ok_or("the row is not contiguous")?);
        label.fill(index as i64 % 1000);
        Ok(())
    })
}
