//! Runs another crate's decoder, which may panic on a damaged file.

use std::cell::Cell;
use std::sync::Once;

use crate::error::catch;
use crate::{BoxError, Error, ErrorKind};

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Turns a panic into bad data, and keeps it from being printed as if it were a bug of the program.
pub(crate) fn decoding<T>(decode: impl FnOnce() -> Result<T, BoxError>) -> Result<T, BoxError> {
    // Setting a hook while a panic unwinds would abort.
    if !std::thread::panicking() {
        silence_decoders();
    }
    let was_decoding = IS_DECODING.replace(true);
    let result = catch(decode);
    IS_DECODING.set(was_decoding);
    result.map_err(|cause| match cause.downcast_ref::<Error>().map(Error::kind) {
        Some(ErrorKind::Panic) => {
            format!("its data is damaged, or of a form that the decoder lacks: it {cause}").into()
        }
        _ => cause,
    })
}

/// Every other panic goes to the hook that the process had.
fn silence_decoders() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            // If panics abort, the message is all that the user gets.
            if cfg!(panic = "abort") || !IS_DECODING.get() {
                earlier(panic);
            }
        }));
    });
}

#[cfg(test)]
mod tests {
    use crate::{Error, ErrorKind};

    #[test]
    fn a_panic_is_bad_data_and_other_errors_keep_their_kind() {
        let error = Error::at("a.tif", super::decoding::<()>(|| panic!("no tile")).unwrap_err());
        assert_eq!(error.kind(), ErrorKind::Data);
        assert!(error.to_string().contains("no tile"), "{error}");
        let cancelled = super::decoding::<()>(|| Err(Error::cancelled().into())).unwrap_err();
        assert_eq!(Error::at("a.tif", cancelled).kind(), ErrorKind::Cancelled);
    }
}
