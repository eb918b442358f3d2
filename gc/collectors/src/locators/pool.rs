//! The handle pool: one mapping that never moves, managed by bitmaps.
//!
//! Threads take the free entries of whole bitmap words, in address order, and link them into a private list. A link
//! is the gap before the next entry, so a run of free entries is linked by zeroing it. An entry on such a list counts
//! as used and young. It holds no address in the heap, so the next collection frees it.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tenure_heap::{Ref, SettingsError};

use crate::memory::{HUGE_PAGE, Mapping, Table, set_bits};
use crate::{Encoding, Env, Objects};

/// The bitmap words in a chunk: 1,024 entries, which fill whole pages. `-Xmx` is charged for each chunk in use.
const CHUNK_WORDS: usize = 16;
/// The bitmap words that a worker sweeps at a time.
const SWEEP_WORDS: usize = 32 * CHUNK_WORDS;
/// The most words that a thread takes at once.
const MAX_CLAIM: usize = 32;

/// Free entries that a thread has taken but not yet linked: bitmap words and their bits.
#[derive(Default)]
pub(crate) struct Claim {
    words: [(usize, u64); MAX_CLAIM],
    count: usize,
}

/// The entries that handles name.
pub struct Pool {
    pub(crate) mapping: Mapping,
    start: usize,
    entry_bytes: usize,
    /// Divides by `entry_bytes`, as a fraction of 2^64.
    reciprocal: u64,
    used: Table<AtomicU64>,
    young: Table<AtomicU64>,
    survived: Table<AtomicU64>,
    /// The next word to take entries from.
    cursor: Mutex<usize>,
    /// No word at or above this is in use.
    extent: AtomicUsize,
    /// No word at or above this has resident entries.
    touched: AtomicUsize,
    chunks: AtomicUsize,
    entries: AtomicUsize,
}

impl Pool {
    /// Every entry lies at a multiple of this.
    pub(crate) const ALIGNMENT: usize = 4;

    /// The address space for the entries of a heap of `max` bytes, in which each has a body of 8 bytes or more.
    pub(crate) fn span(max: usize, entry_bytes: usize) -> usize {
        (max / (entry_bytes + 8) + 1).next_multiple_of(64 * SWEEP_WORDS) * entry_bytes
    }

    pub(crate) fn new(mapping: Mapping, entry_bytes: usize, owner: &mut Vec<Mapping>) -> Result<Self, SettingsError> {
        let mut bitmap = || Table::new(0..mapping.range().len() / entry_bytes / 64, false, owner);
        Ok(Self {
            used: bitmap()?,
            young: bitmap()?,
            survived: bitmap()?,
            start: mapping.range().start,
            mapping,
            entry_bytes,
            reciprocal: u64::MAX / entry_bytes as u64 + 1,
            cursor: Mutex::new(0),
            extent: AtomicUsize::new(0),
            touched: AtomicUsize::new(0),
            chunks: AtomicUsize::new(0),
            entries: AtomicUsize::new(0),
        })
    }

    /// The bytes of the chunks in use, which count against `-Xmx`.
    pub fn committed(&self) -> usize {
        self.chunks.load(Relaxed) * self.chunk_bytes()
    }

    /// The bytes of the entries in use.
    pub fn used(&self) -> usize {
        self.entries.load(Relaxed) * self.entry_bytes
    }

    /// The size of the three bitmaps.
    pub(crate) fn bitmap_bytes(&self) -> usize {
        3 * 8 * self.touched.load(Relaxed)
    }

    fn chunk_bytes(&self) -> usize {
        64 * CHUNK_WORDS * self.entry_bytes
    }

    #[inline(always)]
    fn entry(&self, word: usize, bit: usize) -> usize {
        self.start + (64 * word + bit) * self.entry_bytes
    }

    /// The index of the entry at `entry`.
    #[inline(always)]
    pub fn index(&self, entry: usize) -> usize {
        (((entry - self.start) as u128 * u128::from(self.reciprocal)) >> 64) as usize
    }

    /// Whether `entry` is the address of an entry in use.
    pub fn holds(&self, entry: usize) -> bool {
        let is_entry = self.mapping.range().contains(&entry) && (entry - self.start).is_multiple_of(self.entry_bytes);
        is_entry && self.used.at(self.index(entry) / 64).load(Relaxed) >> (self.index(entry) % 64) & 1 != 0
    }

    fn is_empty(&self, words: Range<usize>) -> bool {
        words.into_iter().all(|word| self.used.at(word).load(Relaxed) == 0)
    }

    /// Takes about `wanted` entries, committing at most `room` more bytes.
    pub(crate) fn claim(&self, wanted: usize, mut room: usize) -> Option<Claim> {
        let (mut claim, mut taken) = (Claim::default(), 0);
        let mut cursor = self.cursor.lock();
        let words = self.mapping.range().len() / self.entry_bytes / 64;
        while taken < wanted && claim.count < MAX_CLAIM && *cursor < words {
            let word = *cursor;
            // A gap must not look like an address.
            if taken > 0 && self.entry(word + 1, 0) - self.entry(claim.words[claim.count - 1].0, 0) >= Encoding::LEAST {
                break;
            }
            if word.is_multiple_of(CHUNK_WORDS) && self.is_empty(word..word + CHUNK_WORDS) {
                if room < self.chunk_bytes() {
                    // A chunk further on may be paid for already, and have free entries.
                    if word >= self.extent.load(Relaxed) {
                        break;
                    }
                    *cursor += CHUNK_WORDS;
                    continue;
                }
                room -= self.chunk_bytes();
                self.chunks.fetch_add(1, Relaxed);
                self.extent.fetch_max(word + CHUNK_WORDS, Relaxed);
                self.touched.fetch_max(word + CHUNK_WORDS, Relaxed);
            }
            *cursor += 1;
            let free = !self.used.at(word).load(Relaxed);
            if free != 0 {
                self.used.at(word).store(!0, Relaxed);
                // Only the thread that claims a word changes its bits before the next pause.
                self.young.at(word).store(self.young.at(word).load(Relaxed) | free, Relaxed);
                claim.words[claim.count] = (word, free);
                claim.count += 1;
                taken += if free == !0 { 64 } else { free.count_ones() as usize };
            }
        }
        self.entries.fetch_add(taken, Relaxed);
        (taken > 0).then_some(claim)
    }

    /// Clears claimed entries, links them in address order, and gives the range from the first to the last one's end.
    pub(crate) fn link(&self, env: &Env, claim: &Claim) -> Range<usize> {
        let (objects, (word, free)) = (env.objects, claim.words[0]);
        let first = self.entry(word, free.trailing_zeros() as usize);
        // The run of adjacent entries that has yet to be cleared.
        let mut run = first..first;
        for &(word, free) in &claim.words[..claim.count] {
            let (starts, lasts) = (free & !(free << 1), free & !(free >> 1));
            for (start, last) in set_bits(starts).zip(set_bits(lasts)) {
                let start = self.entry(word, start);
                if start != run.end {
                    objects.clear(run.clone());
                    objects.store(run.end - objects.slot_bytes(), Ref((start - run.end) as u64));
                    run.start = start;
                }
                run.end = self.entry(word, last + 1);
            }
        }
        objects.clear(run.clone());
        first..run.end
    }

    /// Points the unused entries of a thread's list at the heap's first word. A concurrent sweep, which must spare
    /// entries that are on lists, keeps that word unmarked and so frees them.
    pub(crate) fn abandon(&self, env: &Env, mut list: Range<usize>) {
        while !list.is_empty() {
            let gap = env.objects.load(env.objects.address_slot(list.start)).0 as usize;
            env.objects.set_entry_body(list.start, env.range().start);
            list.start += self.entry_bytes + gap;
        }
    }

    /// Visits every entry that was in use when the visit began, while the program runs, and frees those for which
    /// `keep` of the entry and its body is false. An entry may be on a thread's list.
    /// `exclusive` runs a closure while no thread claims entries.
    #[inline(always)]
    pub(crate) fn retain(
        &self,
        env: &Env,
        exclusive: impl Fn(&mut dyn FnMut()),
        keep: impl Fn(Objects, usize, usize) -> bool,
    ) {
        let extent = self.extent.load(Relaxed);
        let mut bits = Vec::with_capacity(SWEEP_WORDS);
        for first in (0..extent).step_by(SWEEP_WORDS) {
            let words = first..extent.min(first + SWEEP_WORDS);
            // An entry that is claimed later holds a stale address until it is linked.
            exclusive(&mut || bits.extend(words.clone().map(|word| self.used.at(word).load(Relaxed))));
            env.objects.specialise(
                #[inline(always)]
                |objects| {
                    for (word, bits) in words.zip(&mut bits) {
                        let base = self.entry(word, 0);
                        for bit in set_bits(*bits) {
                            let entry = base + bit * self.entry_bytes;
                            *bits ^= u64::from(keep(objects, entry, objects.entry_body(entry))) << bit;
                        }
                    }
                },
            );
            if bits.iter().any(|&dead| dead != 0) {
                exclusive(&mut || self.free(first, &bits));
            }
            bits.clear();
        }
    }

    /// Frees the entries whose bits are set in `dead`, which covers whole chunks from the word `first`.
    fn free(&self, first: usize, dead: &[u64]) {
        let (mut entries, mut chunks) = (0, 0);
        for (chunk, dead) in (first..).step_by(CHUNK_WORDS).zip(dead.chunks(CHUNK_WORDS)) {
            let before = entries;
            for (word, dead) in (chunk..).zip(dead) {
                self.used.at(word).store(self.used.at(word).load(Relaxed) & !dead, Relaxed);
                entries += dead.count_ones() as usize;
            }
            chunks += usize::from(entries > before && self.is_empty(chunk..chunk + CHUNK_WORDS));
        }
        self.entries.fetch_sub(entries, Relaxed);
        self.chunks.fetch_sub(chunks, Relaxed);
        let mut cursor = self.cursor.lock();
        *cursor = first.min(*cursor);
    }

    /// Notes that `entry` names a body that was allocated in the old generation.
    pub(crate) fn make_old(&self, entry: usize) {
        self.young.at(self.index(entry) / 64).fetch_and(!(1 << (self.index(entry) % 64)), Relaxed);
    }

    /// Notes that a copying collection has reached `entry`. It is true for exactly one caller.
    #[inline(always)]
    pub fn survive(&self, entry: usize, alone: bool) -> bool {
        let index = self.index(entry);
        let (word, bit) = (self.survived.at(index / 64), 1 << (index % 64));
        let seen = word.load(Relaxed);
        if alone {
            word.store(seen | bit, Relaxed);
        }
        seen & bit == 0 && (alone || word.fetch_or(bit, Relaxed) & bit == 0)
    }

    /// Whether the current copying collection has reached `entry`.
    pub fn has_survived(&self, entry: usize) -> bool {
        self.survived.at(self.index(entry) / 64).load(Relaxed) >> (self.index(entry) % 64) & 1 != 0
    }

    /// Ends a copying collection by freeing the entries that it did not reach, without reading any of them. It frees
    /// old entries too if it traced the `whole_heap`.
    pub fn free_unreached(&self, env: &Env, whole_heap: bool) {
        let young_from = env.young_start();
        self.sweep_words(env, |word, used| {
            let young = if whole_heap { used } else { self.young.at(word).load(Relaxed) };
            let survived = self.survived.at(word).load(Relaxed);
            if young | survived == 0 {
                return used;
            }
            let stays = |&bit: &usize| env.objects.entry_body(self.entry(word, bit)) >= young_from;
            self.young.at(word).store(set_bits(survived).filter(stays).fold(0, |bits, bit| bits | 1 << bit), Relaxed);
            self.survived.at(word).store(0, Relaxed);
            used & (survived | !young)
        });
    }

    /// Ends a marking collection in one linear pass: it frees each entry whose body is not marked, and gives the
    /// others the address that `forward` says. All entries become old.
    #[inline(always)]
    pub fn sweep(&self, env: &Env, forward: impl Fn(usize) -> usize + Sync + Copy) {
        let (heap, marks) = (env.range(), env.marks);
        self.sweep_words(env, |word, used| {
            self.young.at(word).store(0, Relaxed);
            self.survived.at(word).store(0, Relaxed);
            let (base, entry_bytes, heap, forward) = (self.entry(word, 0), self.entry_bytes, heap.clone(), forward);
            env.objects.specialise(
                #[inline(always)]
                move |objects| {
                    let mut live = used;
                    for bit in set_bits(used) {
                        let entry = base + bit * entry_bytes;
                        let body = objects.entry_body(entry);
                        if heap.contains(&body) && marks.is_marked(body) {
                            objects.set_entry_body(entry, forward(body));
                        } else {
                            live &= !(1 << bit);
                        }
                    }
                    live
                },
            )
        });
    }

    /// Replaces each word of `used`, in parallel, and counts what is left.
    fn sweep_words(&self, env: &Env, keep: impl Fn(usize, u64) -> u64 + Sync) {
        let extent = self.extent.swap(0, Relaxed);
        self.chunks.store(0, Relaxed);
        self.entries.store(0, Relaxed);
        *self.cursor.lock() = 0;
        env.workers.for_each(extent.div_ceil(SWEEP_WORDS), &|task| {
            let (mut chunks, mut entries, mut end) = (0, 0, 0);
            for chunk in (task * SWEEP_WORDS..extent.min((task + 1) * SWEEP_WORDS)).step_by(CHUNK_WORDS) {
                let before = entries;
                for word in chunk..chunk + CHUNK_WORDS {
                    let used = self.used.at(word).load(Relaxed);
                    let live = if used == 0 { 0 } else { keep(word, used) };
                    self.used.at(word).store(live, Relaxed);
                    entries += live.count_ones() as usize;
                    if env.verifying {
                        set_bits(used & !live)
                            .for_each(|bit| env.objects.clear(self.entry(word, bit)..self.entry(word, bit + 1)));
                    }
                }
                if entries > before {
                    (chunks, end) = (chunks + 1, chunk + CHUNK_WORDS);
                }
            }
            self.chunks.fetch_add(chunks, Relaxed);
            self.entries.fetch_add(entries, Relaxed);
            self.extent.fetch_max(end, Relaxed);
        });
    }

    /// Gives empty pages back to the system, but for the lowest `keep` bytes of them, which are next in line.
    pub(crate) fn trim(&self, mut keep: usize) {
        let (touched, mut resident) = (self.touched.load(Relaxed), 0);
        if self.entry(touched, 0) - self.start <= self.committed() + keep + HUGE_PAGE {
            return;
        }
        let release = |words: Range<usize>| self.mapping.release(self.entry(words.start, 0)..self.entry(words.end, 0));
        for chunk in (0..touched).step_by(CHUNK_WORDS) {
            if self.is_empty(chunk..chunk + CHUNK_WORDS) {
                let Some(rest) = keep.checked_sub(self.chunk_bytes()) else { continue };
                keep = rest;
            }
            release(resident..chunk);
            resident = chunk + CHUNK_WORDS;
        }
        release(resident..touched);
        self.touched.store(resident, Relaxed);
    }
}
