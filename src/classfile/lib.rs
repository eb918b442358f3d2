//! Java class files (JVMS chapter 4): parsing, format checking, and what can be learnt from bytecode alone.
//!
//! A [`ClassFile`] borrows the bytes it was parsed from. Names and descriptors are slices of them, in modified
//! UTF-8, and attributes are decoded only when asked for. Nothing here loads a class.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "instructions, tags and fields have the names that the JVM specification gives them")]

pub mod builder;
mod bytecode;
pub mod descriptor;
mod flow;
mod format;
mod listing;
pub mod mutf8;

pub use bytecode::effect::StackEffect;
pub use bytecode::instruction::{BadInstruction, BinaryOp, Condition, Instruction, Instructions, InvokeKind, Switch};
pub use bytecode::null_pointer::null_pointer_message;
pub use bytecode::opcode;
pub use descriptor::{BasicType, FieldType, Kind, MethodDescriptor};
pub use flow::subroutines::{Inlined, MAX_INLINED_BYTES, inline_subroutines};
pub use flow::{Block, Flow, FlowError, FrameState};
pub use format::annotations::AnnotationTypes;
pub use format::attributes::{
    Attribute, Attributes, BootstrapMethod, EnclosingMethod, InnerClass, MethodParameter, RecordComponent,
};
pub use format::class::{ClassFile, Field, Method, ParseOptions};
pub use format::code::{Code, Handler, LineNumber, LocalVariable};
pub use format::error::{ErrorKind, FormatError};
pub use format::flags::AccessFlags;
pub use format::pool::{Constant, ConstantPool, DynamicRef, MemberRef, MethodHandleRef, NameAndType, RefKind, tag};
pub use format::reader::Indices;
pub use format::stack_map::{FrameChange, StackMapFrame, StackMapFrames, StackMapType, StackMapTypes};
pub use listing::Listing;
