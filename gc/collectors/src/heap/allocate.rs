//! The allocation slow path: refilling a thread's buffer, and collecting with more and more force until it can.

use std::ops::Range;

use tenure_heap::{Cause, ClassId, Heap, Mutator, Ref};

use super::background::Stall;
use super::local::Buffer;
use super::{Control, Event, Local, ManagedHeap, State};
use crate::collectors::FULL;
use crate::memory::KB;
use crate::spaces::buffer_index;

/// A thread's first buffer is small, so that thousands of threads fit in a small heap, and each later one is twice
/// as large. The largest is zeroed straight into the cache from which the thread is about to fill it.
const BUFFER_BYTES: Range<usize> = KB..32 * KB;
/// A buffer comes with a pool entry for each this many of its bytes.
const BYTES_PER_ENTRY: usize = 16;
/// A full collection is futile if less than this fraction of `-Xmx` has been allocated since the one before.
const FUTILE_DIVISOR: usize = 64;
/// After this many futile collections in a row, memory counts as exhausted.
const MAX_FUTILE: u32 = 4;

/// What to try next when there is no room.
#[derive(Clone, Copy, PartialEq)]
enum Force {
    Any,
    Full,
    LastResort,
    GiveUp,
}

impl State {
    /// Takes back what a thread holds. Its unused pool entries go in the next sweep.
    pub(super) fn retire(&mut self, local: &mut Local) {
        if self.is_concurrent {
            let (env, Buffer { cursor, limit }) = (local.env(), local.buffers[0]);
            self.collector.give_back(env, cursor..limit);
            self.collector.give_back(env, local.reserved.clone());
            env.pool.iter().for_each(|pool| pool.abandon(env, local.free_entry..local.end_of_entries));
        }
        let unused = local.unused();
        self.allocated_bytes -= unused;
        local.taken -= unused;
        local.buffers.fill(Buffer::default());
        (local.reserved, local.wasted, local.free_entry) = (0..0, 0, local.end_of_entries);
        local.buffer_bytes /= 4;
        local.flush_log();
    }
}

impl ManagedHeap {
    /// See [`Heap::allocate_slow`](tenure_heap::Heap::allocate_slow).
    pub(super) unsafe fn allocate(
        &self,
        mutator: *mut Mutator,
        class: ClassId,
        bytes: usize,
        length: Option<u32>,
    ) -> Ref {
        // SAFETY: the mutator is this thread's, and no borrow of it lasts over a pause or a fast path.
        let local = || unsafe { Local::of(mutator) };
        // SAFETY: the mutator is this thread's.
        let fast_path = || unsafe { self.executor().allocate(mutator, class, bytes, length) };
        local().add(Event::AllocationSlowPaths, 1);
        let mut force = if bytes > self.env.max_bytes { Force::LastResort } else { Force::Any };
        let (mut is_futile, mut stall) = (false, Stall::default());
        self.background.iter().for_each(|background| background.pace(Control(self)));
        loop {
            let mut state = self.state.lock();
            let (seen, stressed) = (state.collections, self.stress_is_due(&state));
            let has_room =
                !local().reserved.is_empty() || !(stressed || is_futile) && self.reserve(&mut state, local(), bytes);
            drop(state);
            if has_room {
                stall.end(Control(self));
                return self.fill(local, bytes, fast_path);
            }
            if force == Force::Any && !is_futile && stall.wait(Control(self)) {
                continue;
            }
            self.pause(&mut |world| {
                let state = &mut *self.state.lock();
                if state.collections != seen && !is_futile {
                    return None;
                }
                let cause = match force {
                    Force::LastResort => Cause::LastResort,
                    Force::Any if stressed => Cause::Stress,
                    _ => Cause::Allocation,
                };
                let request = if bytes > self.env.max_bytes { 0 } else { bytes };
                let collection = self.run(state, world, cause, force != Force::Any, request);
                is_futile = collection.kind == FULL && self.is_thrashing(state, cause);
                // Reserving within the pause means that other threads cannot take the room first.
                if is_futile || !self.reserve(state, local(), bytes) {
                    force = match force {
                        Force::Any if collection.kind != FULL => Force::Full,
                        Force::Any | Force::Full => Force::LastResort,
                        Force::LastResort | Force::GiveUp => Force::GiveUp,
                    };
                }
                if force == Force::GiveUp {
                    state.futile_collections = 0;
                }
                Some(collection)
            });
            if force == Force::GiveUp {
                return Ref::NULL;
            }
        }
    }

    fn stress_is_due(&self, state: &State) -> bool {
        let stress_bytes = self.policy.stress_bytes.filter(|_| self.background.is_none());
        stress_bytes.is_some_and(|bytes| state.allocated_bytes >= state.allocated_before + bytes as u64)
    }

    /// Notes a full collection, and says whether the program is doing little else but collect.
    fn is_thrashing(&self, state: &mut State, cause: Cause) -> bool {
        let before = std::mem::replace(&mut state.allocated_before_full, state.allocated_bytes);
        if state.allocated_bytes >= before + (self.env.max_bytes / FUTILE_DIVISOR) as u64 {
            state.futile_collections = 0;
        } else if cause != Cause::Stress {
            state.futile_collections += 1;
        }
        state.futile_collections > MAX_FUTILE
    }

    /// Makes sure that the thread has a pool entry, and `bytes` in its buffer or in `reserved`.
    fn reserve(&self, state: &mut State, local: &mut Local, bytes: usize) -> bool {
        let env = &*self.env;
        let share = state.collector.room(env) / (4 * state.mutators.len().max(1));
        let preferred = (2 * local.buffer_bytes).min(share).clamp(BUFFER_BYTES.start, BUFFER_BYTES.end);
        let preferred = preferred.min(self.policy.stress_bytes.unwrap_or(usize::MAX)) & !7;
        if let Some(pool) = env.pool.as_ref().filter(|_| local.free_entry == local.end_of_entries) {
            let Some(claim) = pool.claim(1 + preferred / BYTES_PER_ENTRY, state.collector.room(env)) else {
                return false;
            };
            Range { start: local.free_entry, end: local.end_of_entries } = pool.link(env, &claim);
        }
        let left = local.buffers[buffer_index(env.size_classes, bytes)].room();
        if bytes > left {
            // A large object has memory to itself, and the thread keeps the rest of its buffer.
            let preferred = if bytes > preferred / 8 && left > preferred / 32 { bytes } else { preferred };
            let Some(range) = state.collector.allocate(env, bytes, preferred.max(bytes)) else { return false };
            state.allocated_bytes += range.len() as u64;
            local.taken += range.len() as u64;
            local.buffer_bytes = preferred.max(local.buffer_bytes).min(BUFFER_BYTES.end);
            local.reserved = range;
        }
        true
    }

    /// Zeroes what was reserved, allocates from it, and keeps whichever of the two buffers then has more room.
    fn fill<'a>(&self, local: impl Fn() -> &'a mut Local, bytes: usize, fast_path: impl FnOnce() -> Ref) -> Ref {
        let reserved = std::mem::take(&mut local().reserved);
        if reserved.is_empty() {
            return fast_path();
        }
        self.env.bodies.fill(reserved.clone(), 0);
        let (index, fresh) =
            (buffer_index(self.env.size_classes, bytes), Buffer { cursor: reserved.start, limit: reserved.end });
        let rest = std::mem::replace(&mut local().buffers[index], fresh);
        let object = fast_path();
        let is_pretenured = (reserved.end..usize::MAX).contains(&self.env.young_start());
        if let Some(pool) = self.env.pool.as_ref().filter(|_| is_pretenured) {
            pool.make_old(self.env.objects.target(object));
        }
        let keeps_rest = rest.room() > fresh.room() - bytes;
        let dropped = if keeps_rest { std::mem::replace(&mut local().buffers[index], rest) } else { rest };
        local().wasted += dropped.room();
        if self.background.is_some() && dropped.room() > 0 {
            self.state.lock().collector.give_back(&self.env, dropped.cursor..dropped.limit);
        }
        object
    }
}
