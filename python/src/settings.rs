//! Keyword arguments, read so that a mistake names its keyword.

use std::time::Duration;

use batchwell::{ByteSize, CancelHandle, DiskStore, Preparation};
use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::OrRaise;

pub struct Settings<'py>(pub Bound<'py, PyDict>);

impl<'py> Settings<'py> {
    /// None if the keyword is missing or `None`.
    pub fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let Some(value) = self.0.get_item(name)?.filter(|value| !value.is_none()) else {
            return Ok(None);
        };
        value.extract::<T>().map(Some).map_err(|cause| {
            let cause: PyErr = cause.into();
            let message = format!("{name}={value:?}: {}", cause.value(value.py()));
            match cause.is_instance_of::<PyOverflowError>(value.py()) {
                true => PyValueError::new_err(message),
                false => PyTypeError::new_err(message),
            }
        })
    }

    pub fn flag(&self, name: &str) -> PyResult<bool> {
        self.0.get_item(name)?.map_or(Ok(false), |value| value.is_truthy())
    }

    /// The value that `choices` has for the keyword's word.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> PyResult<Option<T>> {
        let Some(word) = self.get::<String>(name)? else { return Ok(None) };
        let found = choices.iter().find(|(known, _)| *known == word.as_str());
        found.map(|&(_, value)| Some(value)).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(known, _)| format!("{known:?}")).collect();
            PyValueError::new_err(format!("{name}={word:?}: choose one of {}", words.join(", ")))
        })
    }

    /// A number of bytes, or a text such as `2GB`.
    pub fn size(&self, name: &str) -> PyResult<Option<u64>> {
        let Some(value) = self.get::<Bound<'py, PyAny>>(name)? else { return Ok(None) };
        match value.str()?.to_string().parse() {
            Ok(ByteSize(bytes)) => Ok(Some(bytes)),
            Err(cause) => Err(PyValueError::new_err(format!("{name}={value:?}: {cause}"))),
        }
    }

    pub fn seconds(&self, name: &str) -> PyResult<Option<Duration>> {
        let Some(seconds) = self.get::<f64>(name)? else { return Ok(None) };
        Duration::try_from_secs_f64(seconds)
            .map(Some)
            .map_err(|_| PyValueError::new_err(format!("{name}={seconds}: give zero or more")))
    }

    /// The limits on work before the first batch, still to be given their cancel handle.
    pub fn preparation(&self) -> PyResult<impl FnOnce(&CancelHandle) -> Preparation + use<>> {
        let mut preparation = Preparation::new();
        if let Some(bytes) = self.size("memory_limit")? {
            preparation = preparation.memory_limit(bytes);
        }
        if let Some(threads) = self.get("threads")? {
            preparation = preparation.threads(threads);
        }
        if let Some(timeout) = self.seconds("timeout")? {
            preparation = preparation.timeout(timeout);
        }
        if let Some(folder) = self.get::<std::path::PathBuf>("cache_dir")? {
            let limit = self.size("cache_dir_limit")?.unwrap_or(DiskStore::DEFAULT_LIMIT);
            preparation =
                preparation.disk_store(&DiskStore::open(folder, limit).or_raise(self.0.py())?);
        }
        Ok(move |cancel: &CancelHandle| preparation.cancel_handle(cancel))
    }
}
