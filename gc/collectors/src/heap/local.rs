//! What the heap keeps in each thread's [`Mutator`].

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tenure_heap::{Binary, Builder, Memory, Mutator, Width};

use crate::Env;
use crate::spaces::BUFFERS;

/// The slots that a thread logs before it adds them to the remembered set, whose cache misses then overlap.
const LOG_SLOTS: usize = 64;

/// Something that `--count` counts.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Event {
    Allocations,
    AllocationSlowPaths,
    Locates,
    ReferenceLoads,
    ReferenceStores,
    BarrierSlowPaths,
    CopiedReferences,
    Hashes,
    CopiedBytes,
}

impl Event {
    pub(crate) const NAMES: [&str; 9] = [
        "allocations",
        "allocation_slow_paths",
        "locates",
        "reference_loads",
        "reference_stores",
        "barrier_slow_paths",
        "copied_references",
        "hashes",
        "copied_bytes",
    ];
}

/// What a concurrent collector asks of the barriers. It changes only in pauses. Each but `Idle` is one bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Phase {
    /// Nothing.
    #[default]
    Idle = 0,
    /// Log what is overwritten or read from weak slots.
    Marking = 1,
    /// Treat weak slots that name unmarked objects as null.
    Clearing = 2,
    /// Use only the new copies of objects that are moving.
    Evacuating = 4,
}

/// Zeroed memory from which a thread allocates.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Buffer {
    pub cursor: usize,
    pub limit: usize,
}

impl Buffer {
    pub fn room(self) -> usize {
        self.limit - self.cursor
    }
}

/// A thread's allocation buffers, barrier log and counts.
#[repr(C)]
pub struct Local {
    pub(super) free_entry: usize,
    pub(super) end_of_entries: usize,
    pub(super) young_start: usize,
    pub(crate) phase: Phase,
    pub(super) buffers: [Buffer; BUFFERS],
    /// For a locator or barrier from another crate. They start as zero.
    pub scratch: [u64; 8],
    pub(super) env: *const Env,
    /// Memory that a pause set aside for this thread, not yet zeroed.
    pub(super) reserved: Range<usize>,
    /// The size of the last buffer.
    pub(super) buffer_bytes: usize,
    /// The ends of buffers that were dropped unused.
    pub(super) wasted: usize,
    /// The bytes that the thread has been given and has not given back.
    pub(super) taken: u64,
    pub(super) hash_state: u64,
    pub(super) counts: [AtomicU64; Event::NAMES.len()],
    logged: usize,
    log: [usize; LOG_SLOTS],
}

const _: () = assert!(size_of::<Local>() <= size_of::<Mutator>());

impl Local {
    pub(crate) const CURSOR: i32 = (offset_of!(Local, buffers) + offset_of!(Buffer, cursor)) as i32;
    pub(crate) const LIMIT: i32 = (offset_of!(Local, buffers) + offset_of!(Buffer, limit)) as i32;
    pub(crate) const PHASE: i32 = offset_of!(Local, phase) as i32;
    pub(crate) const YOUNG_START: i32 = offset_of!(Local, young_start) as i32;
    /// The offset in a mutator of the address of its first free pool entry. In place of an address, each holds the
    /// number of bytes between its end and the next one.
    pub const FREE_ENTRY: i32 = offset_of!(Local, free_entry) as i32;
    /// The offset of what [`FREE_ENTRY`](Self::FREE_ENTRY) holds when the thread has no entries left.
    pub const END_OF_ENTRIES: i32 = offset_of!(Local, end_of_entries) as i32;
    /// The offset of [`scratch`](Self::scratch) in a mutator.
    pub const SCRATCH: i32 = offset_of!(Local, scratch) as i32;

    /// The state in `mutator`.
    ///
    /// # Safety
    /// The mutator is the running thread's or its thread is stopped, and no other borrow of it is in use.
    #[inline(always)]
    pub unsafe fn of<'a>(mutator: *mut Mutator) -> &'a mut Local {
        // SAFETY: a `Local` fits in a mutator, and zero bits are a valid one.
        unsafe { &mut *mutator.cast() }
    }

    /// The part of `taken` that holds no object.
    pub(super) fn unused(&self) -> u64 {
        (self.buffers.iter().map(|buffer| buffer.room()).sum::<usize>() + self.reserved.len() + self.wasted) as u64
    }

    /// The heap to which the thread is attached.
    pub fn env<'a>(&self) -> &'a Env {
        // SAFETY: `attach` stored the pointer, and a heap outlives its mutators' use of it.
        unsafe { &*self.env }
    }

    /// The [`SlowPath`](tenure_heap::SlowPath) that adds the slot at the address `slot` to [`Env::remembered`].
    /// During [`Phase::Marking`] it takes a reference instead, and adds it to [`Env::overwritten`].
    ///
    /// # Safety
    /// `mutator` is the running thread's, and `slot` lies in an old body or names an object.
    pub unsafe extern "C" fn remember(mutator: *mut Mutator, slot: u64, _: u64, _: u64) -> u64 {
        // SAFETY: by this function's contract.
        let local = unsafe { Self::of(mutator) };
        local.log[local.logged % LOG_SLOTS] = slot as usize;
        local.logged += 1;
        if local.logged == LOG_SLOTS {
            local.flush_log();
        }
        0
    }

    #[cold]
    pub(super) fn flush_log(&mut self) {
        let log = &self.log[..self.logged];
        match self.phase {
            Phase::Marking => self.env().overwritten.lock().extend(log),
            _ => self.env().remembered.insert(log),
        }
        self.logged = 0;
    }

    /// Adds one to the running thread's count of `event`.
    #[inline(always)]
    pub(crate) fn count<B: Builder>(b: &mut B, event: Event) {
        let (thread, offset) = (b.mutator(), (offset_of!(Local, counts) + 8 * event as usize) as i32);
        let count = b.load(Memory::Shared, Width::W64, thread, offset);
        let count = b.binary_with(Binary::Add, count, 1);
        b.store(Memory::Shared, Width::W64, thread, offset, count);
    }

    pub(super) fn add(&self, event: Event, amount: u64) {
        let count = &self.counts[event as usize];
        count.store(count.load(Relaxed) + amount, Relaxed);
    }
}
