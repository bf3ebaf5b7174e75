//! Bytes of an account, for as long as a value lives.

use std::sync::Arc;

use super::account::Account;
use super::recycler::Recycler;
use crate::Result;

/// The default is empty, and takes from the current thread's account once it grows.
#[derive(Default)]
pub(crate) struct Reservation {
    account: Option<Arc<Account>>,
    bytes: u64,
}

impl Reservation {
    /// Takes `bytes` from the current thread's account.
    pub fn of(bytes: u64) -> Result<Self> {
        let mut reservation = Self::default();
        reservation.resize(bytes)?;
        Ok(reservation)
    }

    /// Takes `bytes` from this account.
    pub fn on(account: &Arc<Account>, bytes: u64) -> Result<Self> {
        account.take(bytes)?;
        Ok(Self { account: Some(Arc::clone(account)), bytes })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// For a value that keeps its capacity when it is emptied.
    #[inline]
    pub fn grow_to(&mut self, bytes: u64) -> Result<()> {
        if bytes > self.bytes { self.resize(bytes) } else { Ok(()) }
    }

    pub fn grow_by(&mut self, bytes: u64) -> Result<()> {
        self.resize(self.bytes.saturating_add(bytes))
    }

    /// Says that these bytes are about to be freed in parts too small to return their own pages.
    pub fn note_scattered(&self) {
        if let Some(account) = &self.account {
            super::leftovers::note_scattered(self.bytes, account.budget());
        }
    }

    pub fn resize(&mut self, bytes: u64) -> Result<()> {
        if bytes == self.bytes {
            return Ok(());
        }
        let account = self.account.get_or_insert_with(|| Arc::clone(Recycler::current().account()));
        if bytes > self.bytes {
            account.take(bytes - self.bytes)?;
        } else {
            account.give_back(self.bytes - bytes);
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(account) = &self.account {
            account.give_back(self.bytes);
        }
    }
}
