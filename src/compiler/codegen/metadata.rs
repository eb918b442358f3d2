//! What the runtime knows of a compiled frame: its references, and how to turn it into interpreter frames.

use std::ops::Range;

use cranelift_codegen::ir::StackSlot;
use cranelift_codegen::{CompiledCode, ExceptionContextLoc, FinalizedMachExceptionHandler as Item};
use tenure_ssa::{Reason, Resume, Scalar, Site};

use crate::{Direct, Error, MAX_FRAME_BYTES, error};

/// Where a value of an interpreter frame is found.
#[derive(Clone, Copy, Debug)]
pub enum Location {
    /// A primitive, in this one of the point's words.
    Primitive(u16),
    /// A reference, in this one of the point's words.
    Reference(u16),
    /// This one of [`Metadata::constants`].
    Constant(u16),
    /// In the root slot whose address is this one of [`Metadata::constants`].
    Object(u16),
    /// This one of the state's objects, which has yet to be made.
    Virtual(u16),
}

/// An interpreter frame.
#[derive(Clone, Debug)]
pub struct FrameLayout {
    /// Its method and instruction.
    pub site: Site,
    /// Where it carries on.
    pub resume: Resume,
    pub(crate) slots: Range<u32>,
}

/// An object whose allocation was removed.
#[derive(Clone, Debug)]
pub struct ObjectLayout {
    /// Its class id.
    pub class: u32,
    /// Its length, if it is an array.
    pub length: Option<u32>,
    /// The offset of each field, or the index of each element, with its form and value.
    pub fields: Vec<(i32, Scalar, Location)>,
    /// How many times its monitor is held.
    pub locks: Location,
}

/// The interpreter frames that one compiled frame stands for at some point.
#[derive(Clone, Debug)]
pub struct StateLayout {
    /// Whether an exception must be handed to the interpreter.
    pub catches: bool,
    /// The objects to make first.
    pub objects: Box<[ObjectLayout]>,
    pub(crate) frames: Range<u32>,
}

/// A call during which objects may move.
#[derive(Clone, Debug)]
pub struct Safepoint {
    /// Where it is in the source.
    pub site: Site,
    /// The offset of the code that takes an exception.
    pub handler: Option<u32>,
    /// Its place in [`Metadata::states`].
    pub state: Option<u32>,
    /// Whether the result is in the thread's scratch and not in a register.
    pub is_preserving: bool,
    /// How many of its words, from the first, hold references.
    pub references: u16,
    pub(crate) words: Range<u32>,
}

/// A way out of compiled code. Its words are those after [`Metadata::exit_word`].
#[derive(Clone, Debug)]
pub struct Exit {
    /// Where the guard is in the source.
    pub site: Site,
    /// What it checked.
    pub reason: Reason,
    /// Its place in [`Metadata::states`]. With none, the words are the guard's details.
    pub state: Option<u32>,
}

/// Everything about one function's frame. A *word* is counted upwards from the stack pointer.
#[derive(Debug, Default)]
pub struct Metadata {
    /// The distance from the stack pointer to the frame pointer.
    pub frame_bytes: u32,
    /// The word that holds an exit's number.
    pub exit_word: u16,
    /// The offset of each safepoint's return address, ascending. They are apart so that a search reads little.
    pub offsets: Vec<u32>,
    /// The safepoints, in the same order.
    pub safepoints: Vec<Safepoint>,
    /// The exits, by number.
    pub exits: Vec<Exit>,
    /// The offset of each trapping instruction, ascending, and the exit that it stands for.
    pub traps: Vec<(u32, u32)>,
    /// The states of safepoints and exits.
    pub states: Vec<StateLayout>,
    /// What constant locations refer to.
    pub constants: Vec<u64>,
    pub(crate) frames: Vec<FrameLayout>,
    pub(crate) slots: Vec<(u32, Location)>,
    pub(crate) words: Vec<u16>,
}

fn part<'a, T>(all: &'a [T], range: &Range<u32>) -> &'a [T] {
    &all[range.start as usize..range.end as usize]
}

impl Metadata {
    /// The safepoint whose call returns to `offset`.
    pub fn safepoint(&self, offset: u32) -> Option<&Safepoint> {
        self.offsets.binary_search(&offset).ok().map(|index| &self.safepoints[index])
    }

    /// The words in which a safepoint keeps its values. One word may appear twice.
    pub fn words(&self, point: &Safepoint) -> &[u16] {
        part(&self.words, &point.words)
    }

    /// A state's frames, outermost first.
    pub fn frames(&self, state: &StateLayout) -> &[FrameLayout] {
        part(&self.frames, &state.frames)
    }

    /// A frame's live slots.
    pub fn slots(&self, frame: &FrameLayout) -> &[(u32, Location)] {
        part(&self.slots, &frame.slots)
    }
}

/// An instruction whose address the metadata needs. Its source location is its number.
pub(crate) enum Mark {
    /// A safepoint with this many words, which are its context operands or, if it is preserving, the exit area.
    Call(Safepoint, usize),
    /// A trap that stands for this exit.
    Trap(u32),
}

/// Metadata that awaits the places that Cranelift chooses.
pub(crate) struct Draft {
    pub metadata: Metadata,
    pub marks: Vec<Mark>,
    pub area: StackSlot,
    /// What each external name stands for.
    pub callees: Vec<Direct>,
}

impl Draft {
    pub fn finish(self, compiled: &CompiledCode) -> Result<Metadata, Error> {
        let (mut metadata, buffer) = (self.metadata, &compiled.buffer);
        let frame = buffer.frame_layout().expect("a compiled function has a frame");
        metadata.frame_bytes = frame.frame_to_fp_offset;
        if metadata.frame_bytes > MAX_FRAME_BYTES || metadata.constants.len() > u16::MAX.into() {
            return Err(error("its frame is too large"));
        }
        metadata.exit_word = (frame.stackslots[self.area].offset / 8) as u16;
        let mark_at = |offset: u32| {
            let ranges = buffer.get_srclocs_sorted();
            let range = ranges.get(ranges.partition_point(|range| range.end <= offset))?;
            self.marks.get(range.loc.bits() as usize).filter(|_| range.start <= offset)
        };
        for call in buffer.call_sites() {
            let Some(Mark::Call(point, count)) = mark_at(call.ret_addr - 1) else { continue };
            let (mut point, first) = (point.clone(), metadata.words.len());
            if point.is_preserving {
                metadata.words.extend((1..=*count as u16).map(|word| metadata.exit_word + word));
            }
            for item in call.exception_handlers {
                match *item {
                    Item::Context(ExceptionContextLoc::SPOffset(offset)) => metadata.words.push((offset / 8) as u16),
                    Item::Default(offset) => point.handler = Some(offset),
                    _ => return Err(error("a value stayed in a register across a call")),
                }
            }
            point.words = first as u32..metadata.words.len() as u32;
            metadata.offsets.push(call.ret_addr);
            metadata.safepoints.push(point);
        }
        for trap in buffer.traps() {
            if let Some(&Mark::Trap(exit)) = mark_at(trap.offset) {
                metadata.traps.push((trap.offset, exit));
            }
        }
        metadata.safepoints.shrink_to_fit();
        metadata.exits.shrink_to_fit();
        metadata.states.shrink_to_fit();
        metadata.frames.shrink_to_fit();
        metadata.slots.shrink_to_fit();
        metadata.words.shrink_to_fit();
        Ok(metadata)
    }
}
