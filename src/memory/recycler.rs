//! An account, and the buffers that are kept on it for reuse.
//!
//! | Word | Meaning |
//! |---|---|
//! | Spare | A buffer that nobody uses now. It stays reserved until it is taken again or freed |
//! | Workspace | The like for a whole reader's working memory, which is freed last |
//! | Allowance | What the account may hold before it stops keeping spares and working ahead. It refuses nothing |
//! | Widening | How many times the usual allowance fetches get, so that a fast but distant link stays busy |

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use once_cell::sync::OnceCell;

use super::account::Account;
use super::budget::{Budget, Reclaim};
use crate::system::fork::PerProcess;
use crate::system::lock;

/// Spares may add a tenth and this much to the most that was ever in use. Without a bound, each
/// epoch of uneven blocks would leave spares of new sizes behind.
const SLACK_BYTES: u64 = 8 << 20;

/// What may be fetched ahead from remote files. Outside a pass, it is a quarter of the limit at most.
pub(crate) const FETCH_BYTES: u64 = 48 << 20;

/// A long and fast link gets up to this many times the usual bytes and requests in flight.
pub(crate) const MOST_WIDENING: u64 = 16;

scoped_tls::scoped_thread_local!(static CURRENT: Arc<Recycler>);

/// For work outside any loader or preparation. It keeps nothing.
static OF_MACHINE: PerProcess<Arc<Recycler>> = PerProcess::new();

/// Runs `work`, during which what this thread reserves goes on the account of `recycler`.
#[inline]
pub(crate) fn charging<T>(recycler: &Arc<Recycler>, work: impl FnOnce() -> T) -> T {
    CURRENT.set(recycler, work)
}

pub(crate) struct Recycler {
    account: Arc<Account>,
    /// The account's share of the memory plan. Spares are kept only within it.
    allowance: AtomicU64,
    /// Changed only under the lock.
    spare_bytes: AtomicU64,
    most_in_use: AtomicU64,
    /// By size and type. Each holds its own reservation.
    spares: Mutex<Spares>,
    /// What one read works with, and the next will too. It is made of many small allocations, which
    /// are slow to make and to give back, so it goes only if the limit leaves no other way.
    workspaces: Mutex<Vec<(Box<dyn Any + Send>, u64)>>,
    /// The most that may be in use once memory has been taken ahead of need.
    ahead_allowance: AtomicU64,
    /// For fetches: how many times the usual allowance the link has asked for, and the most that it may get.
    widening: AtomicU64,
    usual_allowance: AtomicU64,
    most_allowance: AtomicU64,
    /// Whether a pass or a task has given it an allowance.
    is_at_work: AtomicBool,
    for_fetches: OnceCell<Arc<Self>>,
}

type Spares = BTreeMap<(u64, TypeId), Vec<Box<dyn Any + Send>>>;

impl Recycler {
    /// It keeps nothing until it is given an allowance.
    pub fn new(account: Arc<Account>) -> Arc<Self> {
        let recycler = Arc::new(Self {
            ahead_allowance: (account.budget().limit() / 2).into(),
            workspaces: Mutex::default(),
            widening: 1.into(),
            usual_allowance: 0.into(),
            most_allowance: 0.into(),
            is_at_work: false.into(),
            for_fetches: OnceCell::new(),
            account,
            allowance: 0.into(),
            spare_bytes: 0.into(),
            most_in_use: 0.into(),
            spares: Mutex::default(),
        });
        let keeper = Arc::downgrade(&recycler);
        recycler.account.budget().add_keeper(keeper);
        recycler
    }

    /// The one that this thread is [`charging`].
    pub fn current() -> Arc<Self> {
        if CURRENT.is_set() {
            return CURRENT.with(Arc::clone);
        }
        Arc::clone(OF_MACHINE.get_or_init(|| {
            let budget = Budget::new(crate::system::default_memory_limit());
            Self::new(Account::new(&budget, "use smaller files"))
        }))
    }

    /// Another recycler on the same account, which keeps spares for as long as it lives.
    pub fn with_reuse(&self) -> Arc<Self> {
        let recycler = Self::new(Arc::clone(&self.account));
        recycler.set_allowance(self.account.budget().limit() / 2);
        recycler
    }

    /// The one for the bytes of remote files. It has an account and an allowance of its own, so that
    /// fetching ahead and decoding ahead cannot starve each other.
    pub fn for_fetches(&self) -> &Arc<Self> {
        self.for_fetches.get_or_init(|| {
            let recycler = Self::new(self.account.sibling());
            let room = FETCH_BYTES.min(self.account.budget().limit() / 4);
            recycler.ahead_allowance.store(room, Relaxed);
            recycler
        })
    }

    /// Whether it serves a caller who opens a source, and no pass or task.
    #[cfg(feature = "_remote")]
    pub fn is_for_opening(&self) -> bool {
        !self.is_at_work.load(Relaxed)
    }

    /// Whether its pass does one thing at a time, since memory has run short.
    pub fn is_frugal(&self) -> bool {
        self.is_at_work.load(Relaxed) && self.allowance() == 0
    }

    pub fn account(&self) -> &Arc<Account> {
        &self.account
    }

    pub fn allowance(&self) -> u64 {
        self.allowance.load(Relaxed)
    }

    pub fn set_allowance(&self, bytes: u64) {
        self.allowance.store(bytes, Relaxed);
        self.ahead_allowance.store(bytes.min(self.account.budget().limit()), Relaxed);
        self.is_at_work.store(true, Relaxed);
        self.make_room(0);
    }

    /// An allowance that [`widen`](Self::widen) may raise.
    pub fn set_widening_allowance(&self, usual: u64, most: u64) {
        self.usual_allowance.store(usual, Relaxed);
        self.most_allowance.store(most, Relaxed);
        self.set_allowance(usual.saturating_mul(self.widening()).min(most));
    }

    pub fn widening(&self) -> u64 {
        self.widening.load(Relaxed)
    }

    /// It never narrows again, so that memory stays flat.
    #[cfg(feature = "_remote")]
    pub fn widen(&self, times: u64) {
        let most = self.most_allowance.load(Relaxed);
        if most > 0 && times > self.widening() {
            self.widening.fetch_max(times, Relaxed);
            self.set_widening_allowance(self.usual_allowance.load(Relaxed), most);
        }
    }

    /// Whether `bytes` may be taken before they are needed.
    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.in_use().saturating_add(bytes) <= self.ahead_allowance.load(Relaxed)
    }

    pub fn take_workspace<T: Any>(&self) -> Option<T> {
        let mut workspaces = lock(&self.workspaces);
        let at = workspaces.iter().rposition(|(workspace, _)| workspace.is::<T>())?;
        let (workspace, bytes) = workspaces.remove(at);
        self.spare_bytes.fetch_sub(bytes, Relaxed);
        workspace.downcast().ok().map(|workspace| *workspace)
    }

    /// Keeps a value that has `bytes` reserved on this account, for the next read.
    pub fn keep_workspace<T: Any + Send>(&self, workspace: T, bytes: u64) {
        if self.is_at_work.load(Relaxed) {
            let mut workspaces = lock(&self.workspaces);
            self.spare_bytes.fetch_add(bytes, Relaxed);
            workspaces.push((Box::new(workspace), bytes));
        }
    }

    fn free_workspace(&self) -> bool {
        let freed = lock(&self.workspaces).pop();
        freed.inspect(|(_, bytes)| _ = self.spare_bytes.fetch_sub(*bytes, Relaxed)).is_some()
    }

    /// What the account holds, apart from spares.
    pub fn in_use(&self) -> u64 {
        self.account.used().saturating_sub(self.spare_bytes.load(Relaxed))
    }

    /// The smallest spare `T` whose size is within `bytes`.
    pub(super) fn take<T: Any>(&self, bytes: std::ops::RangeInclusive<u64>) -> Option<T> {
        let mut spares = lock(&self.spares);
        let keys = spares.keys().skip_while(|(size, _)| size < bytes.start());
        let mut fitting = keys.take_while(|(size, _)| size <= bytes.end());
        let key = *fitting.find(|(_, kind)| *kind == TypeId::of::<T>())?;
        let spare = self.remove(&mut spares, key)?;
        spare.downcast().ok().map(|spare| *spare)
    }

    /// Keeps a value that has `bytes` reserved on this account, if the allowance permits.
    pub(super) fn keep<T: Any + Send>(&self, value: T, bytes: u64) {
        self.most_in_use.fetch_max(self.in_use(), Relaxed);
        if self.account.used() <= self.allowance() {
            let mut spares = lock(&self.spares);
            self.spare_bytes.fetch_add(bytes, Relaxed);
            spares.entry((bytes, TypeId::of::<T>())).or_default().push(Box::new(value));
        }
    }

    /// Frees spares, the largest first, until `bytes` more can be taken without the account growing
    /// past what it has been seen to need.
    pub fn make_room(&self, bytes: u64) {
        let needed = self.most_in_use.load(Relaxed).max(self.in_use().saturating_add(bytes));
        let ceiling = self.allowance().min(needed.saturating_add(needed / 10 + SLACK_BYTES));
        while self.account.used().saturating_add(bytes) > ceiling && self.free_largest() {}
    }

    fn free_largest(&self) -> bool {
        let mut spares = lock(&self.spares);
        let largest = spares.keys().next_back().copied();
        let spare = largest.and_then(|key| self.remove(&mut spares, key));
        // Freeing takes time, and may return a buffer to this recycler.
        drop(spares);
        spare.is_some()
    }

    fn remove(&self, spares: &mut Spares, key: (u64, TypeId)) -> Option<Box<dyn Any + Send>> {
        let alike = spares.get_mut(&key)?;
        let spare = alike.pop();
        if alike.is_empty() {
            spares.remove(&key);
        }
        self.spare_bytes.fetch_sub(key.0, Relaxed);
        spare
    }
}

impl Reclaim for Recycler {
    fn reclaim(&self, is_enough: &dyn Fn() -> bool) {
        while !is_enough() && (self.free_largest() || self.free_workspace()) {}
    }
}
