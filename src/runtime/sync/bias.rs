//! Biased locking, with bulk rebiasing by epoch (Russell and Detlefs).
//!
//! A biased header holds its owner above a two-bit epoch. The bias is valid only while that equals the epoch of the
//! object's class, which changes only in a pause that first turns the class's held biases into thin locks. So a
//! stale bias is held by nobody and can be cleared with one compare-and-swap. A valid one takes a pause to revoke.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::LockState;
use super::counts::Event;
use super::lock_stack::OUTER;
use crate::{Class, Local, Object, Thread, vm};

/// The bias word of a class or thread that takes no biases. It matches no header.
pub(super) const NEVER: u64 = u64::MAX;
const EPOCH_BITS: u8 = 2;
/// After this many revocations, a class's biases all lapse. After this many such lapses, it takes no more.
const REVOCATIONS_PER_EPOCH: u32 = 20;
const EPOCHS: u32 = 3;

/// The bits of the lock's word that a bias uses, which are all zero in an object that can take one.
pub(super) fn mask() -> u64 {
    let header = &vm().layout.header;
    [header.bias, header.hash].into_iter().flatten().fold(header.lock.mask(), |mask, field| mask | field.mask())
}

/// The bias word of a new class.
pub(crate) fn initial_bias() -> u64 {
    LockState::Biased.bits()
}

/// The bias word of a new thread.
pub(super) fn new_owner() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let owner = NEXT.fetch_add(1, Relaxed) << EPOCH_BITS;
    vm().layout.header.bias.filter(|field| owner <= field.max()).map_or(NEVER, |field| owner << field.shift)
}

fn epoch_shift() -> u8 {
    vm().layout.header.bias.map_or(0, |field| field.shift)
}

/// Whether a biased lock word is of its class's current epoch.
fn is_current(word: u64, class: &Class) -> bool {
    let current = class.bias.load(Relaxed);
    current != NEVER && ((word ^ current) >> epoch_shift()).trailing_zeros() >= EPOCH_BITS.into()
}

/// Ends the bias of `object`, whose word is `word`. If the thread that `object` borrows holds it, it stays held.
fn clear(object: Object, word: u64) {
    let locks = &object.thread().locks;
    let outermost = locks.held().iter().find(|held| held.object.get() == object.raw());
    let state = if outermost.is_some() { LockState::Thin } else { LockState::Unlocked };
    if object.replace_lock_word(word, state.apply(word & !mask())) {
        outermost.inspect(|held| held.kind.set(OUTER));
    }
}

/// Ends the biases of the objects that stopped threads hold, where `chosen` says so.
fn clear_held(threads: &[&Thread], chosen: impl Fn(Object) -> bool) {
    for object in threads.iter().flat_map(|thread| thread.held_locks()) {
        if object.lock_state() == LockState::Biased && chosen(object) {
            clear(object, object.lock_word());
        }
    }
}

impl Thread {
    /// Tries once to end the bias of `object`.
    pub(super) fn revoke_bias(&mut self, object: Local) {
        let (class, word) = (self.at(object).class(), self.at(object).lock_word());
        if LockState::of(word) != LockState::Biased {
            return;
        }
        if !is_current(word, class) || word & mask() == class.bias.load(Relaxed) | self.locks.bias {
            return clear(self.at(object), word);
        }
        Event::Revocation.count();
        self.stop_the_world(|threads| {
            let object = threads[0].at(object);
            let revocations = class.revocations.fetch_add(1, Relaxed) + 1;
            let is_bulk = revocations.is_multiple_of(REVOCATIONS_PER_EPOCH);
            clear_held(threads, |held| held == object || is_bulk && held.class() == class);
            if object.lock_state() == LockState::Biased {
                clear(object, object.lock_word());
            }
            if is_bulk {
                let epoch = revocations / REVOCATIONS_PER_EPOCH;
                let word = if epoch < EPOCHS { initial_bias() | u64::from(epoch) << epoch_shift() } else { NEVER };
                class.bias.store(word, Relaxed);
            }
        });
    }
}
