//! The late expansion of accesses, allocation and locking.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder, types};
use tenure_heap::{Backend, Emit, HeaderField, Memory, Place, SMALL_OBJECT_BYTES, Width};
use tenure_ssa::{Cell, Node, Op, Reason, Scalar, Type, Value};

use super::{Located, Lower, TRUSTED, machine_type};
use crate::{EmitLock, Stub};

impl Lower<'_> {
    pub(super) fn heap_operation(&mut self, value: Value) -> Option<ir::Value> {
        let (node, layout) = (&self.graph[value], &self.target.layout);
        match node.op {
            Op::ClassOf => return Some(self.header_field(node.args[0], layout.header.class, Memory::Stable)),
            Op::HashOf => return layout.header.hash.map(|hash| self.header_field(node.args[0], hash, Memory::Shared)),
            Op::Length => {
                let body = self.locate(node.args[0]);
                return Some(self.cursor.ins().load(types::I32, TRUSTED, body, layout.first_offset() as i32));
            }
            Op::Load(cell) => return Some(self.read(cell, node)),
            Op::CompareExchange(cell) | Op::FetchAdd(cell) => return Some(self.atomic(cell, node)),
            Op::KeepAlive => {
                let reference = self.import_value(node.args[0]);
                let kept = self.target.access.keep_alive(&mut Emit(self), reference);
                return Some(self.export(kept));
            }
            Op::New { class, bytes } => return Some(self.allocate(value, class, Err(bytes))),
            Op::NewArray { class, element } => return Some(self.allocate(value, class, Ok(element.scalar))),
            Op::Store(cell) => self.write(cell, node),
            Op::Locate => {
                let is_constant = self.graph[node.args[0]].op.is_floating();
                self.env.to_keep.extend((is_constant || !self.guarantees.locate_is_arithmetic).then_some(node.args[0]));
            }
            Op::Fence { full: true } => {
                // A locked addition to the stack orders memory as `mfence` does, in less time.
                let (address, zero) = (self.area_word(0), self.cursor.ins().iconst(types::I32, 0));
                self.cursor.ins().atomic_rmw(types::I32, TRUSTED, AtomicRmwOp::Add, address, zero);
            }
            // Cranelift keeps accesses in order, and so does the processor but for a store and a later load.
            Op::Fence { full: false } => {}
            Op::Poll => {
                let slow = self.begin_fast_path();
                let thread = self.thread();
                let poll = self.cursor.ins().load(types::I32, TRUSTED, thread, self.target.poll);
                self.branch_aside(poll, slow);
                self.end_fast_path(value, slow, &[], self.target.slow.poll, |_| Vec::new());
            }
            Op::Lock => {
                let slow = self.monitor_fast_path(node.args[0], self.target.lock);
                self.end_fast_path(value, slow, &[], self.target.slow.lock, |this| vec![this.operand(node.args[0])]);
            }
            Op::Unlock => self.unlock(node),
            op => unreachable!("{op:?} is not placed in a block"),
        }
        None
    }

    fn import_value(&mut self, value: Value) -> tenure_heap::Node {
        if let Some(bits) = self.graph.as_constant(value) {
            return self.constant(bits as u64);
        }
        let word = self.operand(value);
        self.import(word)
    }

    /// The address of an object's body, which is computed once between safepoints.
    pub(super) fn locate(&mut self, object: Value) -> ir::Value {
        if let Some(located) = self.env.located.iter().find(|located| located.object == object) {
            return located.address;
        }
        let reference = self.operand(object);
        let address = self.locate_reference(reference);
        self.note_located(object, address);
        address
    }

    fn note_located(&mut self, object: Value, address: ir::Value) {
        const REMEMBERED: usize = 8;
        let located = &mut self.env.located;
        if let Some(oldest) = located.iter().position(|it| !it.is_kept).filter(|_| located.len() >= REMEMBERED) {
            located.remove(oldest);
        }
        located.push(Located { object, address, is_kept: false });
    }

    pub(super) fn locate_reference(&mut self, reference: ir::Value) -> ir::Value {
        let reference = self.import(reference);
        let body = self.target.access.locate(&mut Emit(self), reference);
        self.export(body)
    }

    fn header(&mut self, object: Value) -> tenure_heap::Node {
        if self.target.layout.header_in_body {
            let body = self.locate(object);
            return self.import(body);
        }
        let reference = self.import_value(object);
        self.target.access.header(&mut Emit(self), reference)
    }

    fn header_field(&mut self, object: Value, field: HeaderField, memory: Memory) -> ir::Value {
        let header = self.header(object);
        let bits = field.read(&mut Emit(self), memory, header);
        let bits = self.export(bits);
        self.cursor.ins().ireduce(types::I32, bits)
    }

    fn width(&self, scalar: Scalar) -> Width {
        match scalar {
            Scalar::I8 | Scalar::U8 => Width::W8,
            Scalar::I16 | Scalar::U16 => Width::W16,
            Scalar::Int | Scalar::Float => Width::W32,
            Scalar::Long | Scalar::Double => Width::W64,
            Scalar::Ref => self.target.layout.references,
        }
    }

    /// A cell's address, as a value and a displacement.
    pub(super) fn address(&mut self, cell: Cell, base: Value, index: Option<Value>) -> (ir::Value, i32) {
        let start = if self.graph[base].ty == Type::Ref { self.locate(base) } else { self.operand(base) };
        let Some(index) = index else { return (start, cell.offset) };
        let is_element = self.graph[index].ty == Type::Int;
        let shift = if is_element { self.width(cell.scalar) as i64 } else { 0 };
        let fixed = self.graph.as_constant(index).and_then(|it| (it << shift).checked_add(cell.offset.into()));
        if let Some(offset) = fixed.and_then(|offset| i32::try_from(offset).ok()) {
            return (start, offset);
        }
        let mut bytes = self.operand(index);
        if is_element {
            bytes = self.cursor.ins().uextend(types::I64, bytes);
        }
        if shift != 0 {
            bytes = self.cursor.ins().ishl_imm_u(bytes, shift);
        }
        (self.cursor.ins().iadd(start, bytes), cell.offset)
    }

    /// The place of a reference in the heap, or nothing for a cell that needs no barrier.
    fn place(&mut self, cell: Cell, base: Value, address: (ir::Value, i32)) -> Option<Place<tenure_heap::Node>> {
        let is_in_heap = cell.scalar == Scalar::Ref && self.graph[base].ty == Type::Ref;
        is_in_heap.then(|| Place { object: self.import_value(base), address: self.import_address(address) })
    }

    fn read(&mut self, cell: Cell, node: &Node) -> ir::Value {
        let (address, offset) = self.address(cell, node.args[0], node.args.get(1).copied());
        if let Some(place) = self.place(cell, node.args[0], (address, offset)) {
            let reference = self.target.access.load(&mut Emit(self), place);
            return self.export(reference);
        }
        let ins = self.cursor.ins();
        match cell.scalar {
            Scalar::I8 => ins.sload8(types::I32, TRUSTED, address, offset),
            Scalar::U8 => ins.uload8(types::I32, TRUSTED, address, offset),
            Scalar::I16 => ins.sload16(types::I32, TRUSTED, address, offset),
            Scalar::U16 => ins.uload16(types::I32, TRUSTED, address, offset),
            _ => ins.load(machine_type(node.ty), TRUSTED, address, offset),
        }
    }

    fn write(&mut self, cell: Cell, node: &Node) {
        let (base, stored) = (node.args[0], node.args[1]);
        let address = self.address(cell, base, node.args.get(2).copied());
        let is_initialising = self.guarantees.initialising_stores_are_plain && self.env.fresh == Some(base);
        if !is_initialising && let Some(place) = self.place(cell, base, address) {
            let stored = self.import_value(stored);
            return self.target.access.store(&mut Emit(self), place, stored);
        }
        let is_narrow = match cell.scalar {
            Scalar::Ref => self.graph[base].ty == Type::Ref,
            scalar => matches!(self.width(scalar), Width::W8 | Width::W16),
        };
        let stored = self.operand(stored);
        self.store_word(if is_narrow { self.width(cell.scalar) } else { Width::W64 }, address, stored);
    }

    fn atomic(&mut self, cell: Cell, node: &Node) -> ir::Value {
        let is_exchange = matches!(node.op, Op::CompareExchange(_));
        let (base, offset) = self.address(cell, node.args[0], node.args.get(2 + usize::from(is_exchange)).copied());
        if let Some(place) = self.place(cell, node.args[0], (base, offset)) {
            let (expected, new) = (self.import_value(node.args[1]), self.import_value(node.args[2]));
            let found = self.target.access.compare_exchange(&mut Emit(self), place, expected, new);
            return self.export(found);
        }
        let (address, first) = (self.cursor.ins().iadd_imm_s(base, i64::from(offset)), self.operand(node.args[1]));
        if !is_exchange {
            return self.cursor.ins().atomic_rmw(machine_type(node.ty), TRUSTED, AtomicRmwOp::Add, address, first);
        }
        let new = self.operand(node.args[2]);
        self.cursor.ins().atomic_cas(TRUSTED, address, first, new)
    }

    /// Allocates an array with these elements, or an instance of this size.
    fn allocate(&mut self, value: Value, class: u32, form: Result<Scalar, u32>) -> ir::Value {
        let (target, length) = (self.target, self.graph[value].args.first().copied());
        let slow = self.begin_fast_path();
        let count = length.map(|length| match self.graph.as_constant(length) {
            Some(_) => self.import_value(length),
            None => {
                let length = self.operand(length);
                let word = self.cursor.ins().uextend(types::I64, length);
                self.import(word)
            }
        });
        let bytes = match (form.map(|scalar| self.width(scalar)), count) {
            (Ok(width), Some(count)) => target.layout.array_bytes(&mut Emit(self), width, count),
            (size, _) => self.constant(size.err().unwrap_or_default().into()),
        };
        let id = self.constant(class.into());
        let results = match target.access.allocate(&mut Emit(self), id, bytes) {
            Some(fresh) => {
                count.inspect(|&count| target.layout.set_array_length(&mut Emit(self), fresh.body, count));
                // The reference may be spilled for its whole life, which a copy keeps from the fast path's own uses.
                let object = self.export(fresh.object);
                vec![self.cursor.ins().iadd_imm_u(object, 0), self.export(fresh.body)]
            }
            None => {
                self.jump(slow, &[]);
                let unreachable = self.new_block(true);
                self.cursor.goto_bottom(unreachable);
                vec![self.word(0); 2]
            }
        };
        let function = if length.is_some() { target.slow.new_array } else { target.slow.new_instance };
        let results = self.end_fast_path(value, slow, &results, function, |this| {
            [this.word(class.into())].into_iter().chain(length.map(|length| this.operand(length))).collect()
        });
        self.note_located(value, results[1]);
        let size = match form {
            Ok(scalar) => length
                .and_then(|it| self.graph.as_constant(it))
                .map(|count| target.layout.element_offset(self.width(scalar), count as u32 as usize) as u64),
            Err(bytes) => Some(bytes.into()),
        };
        self.env.fresh = size.is_some_and(|bytes| bytes <= SMALL_OBJECT_BYTES).then_some(value);
        results[0]
    }

    fn monitor_fast_path(&mut self, object: Value, emit: EmitLock) -> ir::Block {
        let (reference, header) = (self.import_value(object), self.header(object));
        let slow = self.begin_fast_path();
        emit(&mut Emit(self), reference, header);
        slow
    }

    fn unlock(&mut self, node: &Node) {
        let (slow, done) = (self.monitor_fast_path(node.args[0], self.target.unlock), self.next_block());
        self.jump(done, &[]);
        self.cursor.goto_bottom(slow);
        let object = self.operand(node.args[0]);
        let was_held = self.preserving_call(Stub::PreservingLeaf, self.target.slow.unlock, &[object], None);
        let exit = self.exit(node, Reason::Monitor, &[]);
        self.cursor.ins().brif(was_held, done, &[], exit, &[]);
        self.cursor.goto_bottom(done);
    }
}
