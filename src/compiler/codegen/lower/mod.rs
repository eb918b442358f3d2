//! Translation of the SSA form into Cranelift's, block by block in reverse postorder.

mod arithmetic;
mod calls;
mod control;
mod emit;
mod exits;
mod heap;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, types};
use cranelift_codegen::isa::CallConv;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenure_heap::Guarantees;
use tenure_ssa::{Block, Cfg, Graph, Op, Type, Value};

use crate::liveness::Liveness;
use crate::metadata::{Draft, Mark};
use crate::{Direct, Effort, Function, Metadata, Target};

/// Accesses are checked before they are made, and never trap.
const TRUSTED: MemFlagsData = MemFlagsData::new().with_notrap();

/// The address of an object's body.
#[derive(Clone, Copy, PartialEq)]
struct Located {
    object: Value,
    address: ir::Value,
    /// Whether a safepoint's slow path computes it again, so that it lasts through the current loop.
    is_kept: bool,
}

/// What holds at one point of the output.
#[derive(Clone, Default)]
struct Env {
    /// The references that a slow path has reloaded, under their new names.
    renamed: SmallVec<[(Value, ir::Value); 8]>,
    located: SmallVec<[Located; 8]>,
    /// The objects to keep located through the loop that comes next.
    to_keep: SmallVec<[Value; 4]>,
    /// A small object that no safepoint has seen yet.
    fresh: Option<Value>,
}

/// A convention, the types of the arguments, and that of the result.
type SignatureKey = (CallConv, SmallVec<[ir::Type; 8]>, Option<ir::Type>);

struct Lower<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    target: &'a Target,
    guarantees: Guarantees,
    liveness: Liveness,
    cursor: FuncCursor<'a>,
    /// The block that is being lowered.
    block: Block,
    /// For each loop, whether its slow paths preserve registers.
    preserving: Vec<bool>,
    values: Vec<Option<ir::Value>>,
    env: Env,
    control: control::State,
    exits: exits::State,
    emitter: emit::State,
    signatures: FxHashMap<SignatureKey, ir::SigRef>,
    imports: FxHashMap<(Direct, ir::SigRef), ir::FuncRef>,
    callees: Vec<Direct>,
    effort: Effort,
    /// The thread's address, if it has been fetched in this output block.
    thread: Option<(ir::Block, ir::Value)>,
    /// Where exits and preserving slow paths store values, after a word for the exit's number.
    area: ir::StackSlot,
    metadata: Metadata,
    marks: Vec<Mark>,
}

fn machine_type(ty: Type) -> ir::Type {
    match ty {
        Type::Int => types::I32,
        Type::Float => types::F32,
        Type::Double => types::F64,
        Type::Condition => types::I8,
        Type::Long | Type::Ref | Type::Void => types::I64,
    }
}

fn result_type(ty: Type) -> Option<ir::Type> {
    (ty != Type::Void).then(|| machine_type(ty))
}

fn signature(convention: CallConv, params: impl Iterator<Item = ir::Type>, result: Option<ir::Type>) -> ir::Signature {
    let (params, returns) = (params.map(AbiParam::new).collect(), result.map(AbiParam::new).into_iter().collect());
    ir::Signature { params, returns, call_conv: convention }
}

pub(crate) fn lower(function: &Function, target: &Target, output: &mut ir::Function) -> Draft {
    let &Function { graph, cfg, effort, .. } = function;
    let params = graph[Graph::ENTRY].params.iter().map(|&param| machine_type(graph[param].ty));
    output.signature = signature(CallConv::Winch, params, result_type(function.returns));
    let area = output.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 3));
    let preserving = cfg.loops.iter().map(|natural| {
        let is_frequent = |block: &&Block| graph[**block].frequency > 0.2 * graph[natural.blocks[0]].frequency;
        let mut nodes = natural.blocks.iter().filter(is_frequent).flat_map(|&block| &graph[block].nodes);
        effort == Effort::Full && !nodes.any(|&value| graph[value].op.is_call())
    });
    let mut lower = Lower {
        graph,
        cfg,
        target,
        guarantees: target.access.guarantees(),
        liveness: Liveness::new(graph, cfg),
        cursor: FuncCursor::new(output),
        block: Graph::ENTRY,
        preserving: preserving.collect(),
        values: vec![None; graph.nodes.len()],
        env: Env::default(),
        control: control::State::new(graph),
        exits: exits::State::default(),
        emitter: emit::State::default(),
        signatures: FxHashMap::default(),
        imports: FxHashMap::default(),
        callees: Vec::new(),
        effort,
        thread: None,
        area,
        metadata: Metadata::default(),
        marks: Vec::new(),
    };
    for &block in &cfg.order {
        lower.begin_block(block);
        for &value in &graph[block].nodes {
            lower.values[value.index()] = lower.node(value);
        }
        lower.end_block();
    }
    Draft { metadata: lower.metadata, marks: lower.marks, area, callees: lower.callees }
}

impl Lower<'_> {
    fn node(&mut self, value: Value) -> Option<ir::Value> {
        let node = &self.graph[value];
        match node.op {
            Op::Binary(_) | Op::Unary(_) | Op::Order(_) | Op::Select => Some(self.arithmetic(node)),
            Op::Call(callee) => self.call(value, callee),
            Op::Guard { expected, reason } => {
                self.guard(node, expected, reason);
                None
            }
            _ => self.heap_operation(value),
        }
    }

    /// The output's value for `value`. A floating node is computed on the spot.
    fn operand(&mut self, value: Value) -> ir::Value {
        let node = &self.graph[value];
        match (node.op, node.ty) {
            (Op::Const(bits), Type::Float) => self.cursor.ins().f32const(f32::from_bits(bits as u32)),
            (Op::Const(bits), Type::Double) => self.cursor.ins().f64const(f64::from_bits(bits)),
            (Op::Const(bits), Type::Int) => self.cursor.ins().iconst(types::I32, i64::from(bits as u32)),
            (Op::Const(bits), ty) => self.cursor.ins().iconst(machine_type(ty), bits as i64),
            (Op::Object(slot), _) if self.guarantees.references_never_change => {
                self.word((self.target.read_root)(slot))
            }
            (Op::Object(slot), _) => {
                let slot = self.word(slot);
                self.cursor.ins().load(types::I64, TRUSTED, slot, 0)
            }
            (Op::Thread, _) => self.thread(),
            (Op::Address(cell), _) => {
                let (address, offset) = self.address(cell, node.args[0], node.args.get(1).copied());
                self.cursor.ins().iadd_imm_s(address, i64::from(offset))
            }
            _ => self.name_in(&self.env, value),
        }
    }

    fn name_in(&self, env: &Env, value: Value) -> ir::Value {
        let renamed = env.renamed.iter().find(|&&(old, _)| old == value).map(|&(_, new)| new);
        renamed.or(self.values[value.index()]).expect("a definition dominates its uses")
    }

    fn word(&mut self, bits: u64) -> ir::Value {
        self.cursor.ins().iconst(types::I64, bits as i64)
    }

    fn thread(&mut self) -> ir::Value {
        let here = self.here();
        let known = self.thread.filter(|&(block, _)| block == here);
        let thread = known.map_or_else(|| self.cursor.ins().get_pinned_reg(types::I64), |(_, thread)| thread);
        self.thread = Some((here, thread));
        thread
    }

    /// The output block that is being filled.
    fn here(&self) -> ir::Block {
        self.cursor.current_block().expect("a block is open")
    }

    fn new_block(&mut self, is_cold: bool) -> ir::Block {
        let function = &mut self.cursor.func;
        let block = function.dfg.make_block();
        function.layout.append_block(block);
        if is_cold {
            function.layout.set_cold(block);
        }
        block
    }

    /// A block that is as cold as the one being filled.
    fn next_block(&mut self) -> ir::Block {
        self.new_block(self.cursor.func.layout.is_cold(self.here()))
    }

    fn add_param(&mut self, block: ir::Block, ty: ir::Type) -> ir::Value {
        self.cursor.func.dfg.append_block_param(block, ty)
    }

    fn jump(&mut self, target: ir::Block, args: &[ir::Value]) {
        let args: SmallVec<[ir::BlockArg; 8]> = args.iter().map(|&arg| arg.into()).collect();
        self.cursor.ins().jump(target, &args);
    }

    /// Branches to `aside` if `condition` holds, and otherwise carries on in a new block.
    ///
    /// Cranelift lays a branch's second successor out first, and allocates registers in that order too.
    fn branch_aside(&mut self, condition: ir::Value, aside: ir::Block) {
        let next = self.next_block();
        self.cursor.ins().brif(condition, aside, &[], next, &[]);
        self.cursor.goto_bottom(next);
    }

    /// Adds one instruction, whose address the metadata will record.
    fn marked<T>(&mut self, mark: Mark, add: impl FnOnce(&mut FuncCursor) -> T) -> T {
        self.cursor.set_srcloc(ir::SourceLoc::new(self.marks.len() as u32));
        self.marks.push(mark);
        let result = add(&mut self.cursor);
        self.cursor.set_srcloc(ir::SourceLoc::default());
        result
    }

    /// The address of a word in the exit area, which grows to hold it.
    fn area_word(&mut self, word: usize) -> ir::Value {
        let size = &mut self.cursor.func.sized_stack_slots[self.area].size;
        *size = (*size).max(8 * (word as u32 + 1));
        self.cursor.ins().stack_addr(types::I64, self.area, 8 * word as i32)
    }

    fn store_in_area(&mut self, word: usize, value: ir::Value) {
        let address = self.area_word(word);
        self.cursor.ins().store(TRUSTED, value, address, 0);
    }
}
