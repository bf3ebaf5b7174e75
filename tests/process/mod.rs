//! Counts what the whole process uses. A binary that includes this can have only one test.
#![allow(unsafe_code, dead_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);
static HAS_ALLOCATED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The first thread to allocate is the harness's, which goes on doing so when it pleases.
    static IS_HARNESS: Cell<bool> = const { Cell::new(false) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !HAS_ALLOCATED.swap(true, Relaxed) {
            IS_HARNESS.set(true);
        }
        ALLOCATIONS.fetch_add(usize::from(!IS_HARNESS.get()), Relaxed);
        HEAP_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises hold for the system's allocator too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the pointer came from `alloc` above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Allocations so far, on every thread but the harness's.
pub fn allocations() -> usize {
    ALLOCATIONS.load(Relaxed)
}

/// Only the heap is known outside Linux; the rest is 0 there.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub heap_bytes: usize,
    pub resident_bytes: u64,
    pub threads: usize,
    pub open_files: usize,
}

impl Usage {
    pub fn now() -> Self {
        let heap = Self { heap_bytes: HEAP_BYTES.load(Relaxed), ..Self::default() };
        if !cfg!(target_os = "linux") {
            return heap;
        }
        let entries = |folder| std::fs::read_dir(folder).unwrap().count();
        Self {
            resident_bytes: batchwell::ResidentMemory::measure().unwrap().now,
            threads: entries("/proc/self/task"),
            open_files: entries("/proc/self/fd"),
            ..heap
        }
    }

    /// Waits for usage to come back to this, since a thread that was left behind ends in its own
    /// time. The system's allocator keeps some pages for each thread that ever ran.
    #[track_caller]
    pub fn assert_returns(&self, heap_slack: usize) {
        let since = Instant::now();
        loop {
            let now = Self::now();
            if now.heap_bytes <= self.heap_bytes + heap_slack
                && now.resident_bytes <= self.resident_bytes + (64 << 20)
                && now.threads <= self.threads
                && now.open_files <= self.open_files
            {
                return;
            }
            assert!(since.elapsed() < Duration::from_secs(60), "{self:?} grew to {now:?}");
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
