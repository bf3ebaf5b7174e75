//! Calls into other crates' decoders, which may panic on a damaged file.
//!
//! Such a panic is bad data, which a policy may skip. One in our own code is a bug, and ends the pass.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::{BoxError, Error};

/// A panic of ours, on its way through a decoder.
struct Ours(Box<dyn Any + Send>);

/// Runs another crate's code, and nothing of ours but [`callback`]s.
#[inline]
pub(crate) fn decoding<T>(decode: impl FnOnce() -> T) -> Result<T, BoxError> {
    catch_unwind(AssertUnwindSafe(decode)).map_err(|panic| match panic.downcast() {
        Ok::<Box<Ours>, _>(ours) => resume_unwind(ours.0),
        Err(theirs) => {
            let cause = Error::from_panic(theirs);
            format!("its data is damaged, or of a form that the decoder lacks: it {cause}").into()
        }
    })
}

/// Runs our code for a decoder that has called it.
#[cfg(any(feature = "audio", feature = "parquet"))]
#[inline]
pub(crate) fn callback<T>(own: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(own)).unwrap_or_else(|panic| resume_unwind(Box::new(Ours(panic))))
}

#[cfg(all(test, feature = "parquet"))]
mod tests {
    use super::{callback, decoding};
    use crate::error::catch;
    use crate::{Error, ErrorKind};

    #[test]
    fn only_a_decoders_own_panic_is_bad_data() {
        let outcome = |decode: fn()| Error::at("a.tif", catch(|| decoding(decode)).unwrap_err());
        let theirs = outcome(|| panic!("no tile"));
        assert!(
            theirs.kind() == ErrorKind::Data && theirs.to_string().contains("no tile"),
            "{theirs}"
        );
        let ours = outcome(|| callback(|| panic!("off by one")));
        assert!(
            ours.kind() == ErrorKind::Panic && ours.to_string().contains("off by one"),
            "{ours}"
        );
    }
}
