//! A stand-in for the compiler: it records what a heap emits, once, and replays that for every access.

use tenure_heap::{
    Backend, Binary, Builder, ClassId, Compare, Emit, Execute, ExecuteAccess, Heap, Layout, Memory, Mutator, Node,
    Place, Ref, SlowPath, Span, Width,
};

enum Instruction {
    Parameter(usize),
    Constant(u64),
    Mutator,
    Binary(Binary, Node, Node),
    Compare(Compare, Node, Node),
    Select(Node, Node, Node),
    Load(Memory, Width, Node, i32),
    Store(Memory, Width, Node, i32, Node),
    CompareExchange(Width, Node, Node, Node),
    Call(SlowPath, Vec<Node>),
    /// Skips to the `Join` at `end` unless the condition holds.
    Branch {
        condition: Node,
        otherwise: Node,
        end: usize,
    },
    Join(Node),
    Require(Node),
}

/// Straight-line code with nested branches. A node is the index of the instruction that makes it.
#[derive(Default)]
struct Code {
    instructions: Vec<Instruction>,
    open_branches: Vec<usize>,
    result: Option<Node>,
}

impl Code {
    fn record(emit: impl FnOnce(&mut Emit, [Node; 4]) -> Option<Node>) -> Self {
        let mut code = Self::default();
        let parameters = std::array::from_fn(|index| code.add(Instruction::Parameter(index)));
        code.result = emit(&mut Emit(&mut code), parameters);
        code
    }

    fn add(&mut self, instruction: Instruction) -> Node {
        self.instructions.push(instruction);
        Node(self.instructions.len() as u32 - 1)
    }

    /// Gives zero if the code has no result, or gives up.
    unsafe fn run(&self, mutator: *mut Mutator, parameters: &[u64]) -> u64 {
        // SAFETY: the code is an access, whose contract the caller keeps.
        let b = &mut unsafe { Execute::new(mutator) };
        let (mut values, mut at) = (vec![None; self.instructions.len()], 0);
        while let Some(instruction) = self.instructions.get(at) {
            let get = |node: Node| values[node.0 as usize].expect("a value left a branch other than as its result");
            let value: u64 = match *instruction {
                Instruction::Parameter(index) => parameters.get(index).copied().unwrap_or(0),
                Instruction::Constant(value) => value,
                Instruction::Mutator => b.mutator(),
                Instruction::Binary(op, left, right) => op.apply(get(left), get(right)),
                Instruction::Compare(op, left, right) => op.apply(get(left), get(right)).into(),
                Instruction::Select(condition, then, otherwise) => {
                    get(if get(condition) != 0 { then } else { otherwise })
                }
                Instruction::Load(memory, width, address, offset) => b.load(memory, width, get(address), offset),
                Instruction::Store(memory, width, address, offset, value) => {
                    b.store(memory, width, get(address), offset, get(value));
                    0
                }
                Instruction::CompareExchange(width, address, expected, new) => {
                    b.compare_exchange(width, get(address), get(expected), get(new))
                }
                Instruction::Call(path, ref arguments) => {
                    b.slow_call(path, &arguments.iter().copied().map(get).collect::<Vec<_>>())
                }
                Instruction::Branch { condition, otherwise, end } if get(condition) == 0 => {
                    at = end;
                    get(otherwise)
                }
                Instruction::Require(condition) if get(condition) == 0 => return 0,
                Instruction::Branch { .. } | Instruction::Require(_) => 0,
                Instruction::Join(result) => get(result),
            };
            values[at] = Some(value);
            at += 1;
        }
        self.result.and_then(|result| values[result.0 as usize]).unwrap_or(0)
    }
}

impl Backend for Code {
    fn constant(&mut self, value: u64) -> Node {
        self.add(Instruction::Constant(value))
    }

    fn mutator(&mut self) -> Node {
        self.add(Instruction::Mutator)
    }

    fn binary(&mut self, op: Binary, left: Node, right: Node) -> Node {
        self.add(Instruction::Binary(op, left, right))
    }

    fn compare(&mut self, op: Compare, left: Node, right: Node) -> Node {
        self.add(Instruction::Compare(op, left, right))
    }

    fn select(&mut self, condition: Node, then: Node, otherwise: Node) -> Node {
        self.add(Instruction::Select(condition, then, otherwise))
    }

    fn load(&mut self, memory: Memory, width: Width, address: Node, offset: i32) -> Node {
        self.add(Instruction::Load(memory, width, address, offset))
    }

    fn store(&mut self, memory: Memory, width: Width, address: Node, offset: i32, value: Node) {
        self.add(Instruction::Store(memory, width, address, offset, value));
    }

    fn compare_exchange(&mut self, width: Width, address: Node, expected: Node, new: Node) -> Node {
        self.add(Instruction::CompareExchange(width, address, expected, new))
    }

    fn slow_call(&mut self, path: SlowPath, arguments: &[Node]) -> Node {
        self.add(Instruction::Call(path, arguments.to_vec()))
    }

    fn begin_branch(&mut self, condition: Node, _: bool, otherwise: Option<Node>) {
        let otherwise = otherwise.unwrap_or(condition);
        self.open_branches.push(self.instructions.len());
        self.add(Instruction::Branch { condition, otherwise, end: 0 });
    }

    fn end_branch(&mut self, result: Option<Node>) -> Option<Node> {
        let branch = self.open_branches.pop().expect("a branch is open");
        let join = self.add(Instruction::Join(result.unwrap_or(Node(branch as u32))));
        if let Instruction::Branch { end, .. } = &mut self.instructions[branch] {
            *end = join.0 as usize;
        }
        result.map(|_| join)
    }

    fn require(&mut self, condition: Node) {
        assert!(self.open_branches.is_empty(), "`require` was called inside a branch");
        self.add(Instruction::Require(condition));
    }
}

/// The accesses of one heap, as it emitted them.
pub(crate) struct Emitted {
    layout: Layout,
    locate: Code,
    header: Code,
    load: Code,
    store: Code,
    compare_exchange: Code,
    keep_alive: Code,
    /// For instances, and for arrays.
    allocate: [Code; 2],
}

impl Emitted {
    pub fn record(heap: &dyn Heap) -> Self {
        let (access, layout) = (heap.emitter(), *heap.layout());
        let place = |b: &mut Emit, object, offset| {
            let body = access.locate(b, object);
            Place { object, address: b.binary(Binary::Add, body, offset) }
        };
        Self {
            layout,
            locate: Code::record(|b, [object, ..]| Some(access.locate(b, object))),
            header: Code::record(|b, [object, ..]| Some(access.header(b, object))),
            load: Code::record(|b, [object, offset, ..]| {
                let place = place(b, object, offset);
                Some(access.load(b, place))
            }),
            store: Code::record(|b, [object, offset, value, _]| {
                let place = place(b, object, offset);
                access.store(b, place, value);
                None
            }),
            compare_exchange: Code::record(|b, [object, offset, expected, new]| {
                let place = place(b, object, offset);
                Some(access.compare_exchange(b, place, expected, new))
            }),
            keep_alive: Code::record(|b, [value, ..]| Some(access.keep_alive(b, value))),
            allocate: [false, true].map(|is_array| {
                Code::record(|b, [class, bytes, length, _]| {
                    let fresh = access.allocate(b, class, bytes)?;
                    if is_array {
                        layout.set_array_length(b, fresh.body, length);
                    }
                    Some(fresh.object)
                })
            }),
        }
    }
}

// Each method has the contract of the access that it replays.
#[allow(unsafe_op_in_unsafe_fn)]
impl ExecuteAccess for Emitted {
    unsafe fn locate(&self, m: *mut Mutator, object: Ref) -> *mut u8 {
        self.locate.run(m, &[object.0]) as *mut u8
    }

    unsafe fn header(&self, m: *mut Mutator, object: Ref) -> *mut u8 {
        self.header.run(m, &[object.0]) as *mut u8
    }

    unsafe fn class_of(&self, m: *mut Mutator, object: Ref) -> ClassId {
        let header = self.header.run(m, &[object.0]);
        ClassId(self.layout.header.class.read(&mut Execute::new(m), Memory::Stable, header) as u32)
    }

    unsafe fn load(&self, m: *mut Mutator, object: Ref, offset: usize) -> Ref {
        Ref(self.load.run(m, &[object.0, offset as u64]))
    }

    unsafe fn load_element(&self, m: *mut Mutator, object: Ref, index: u32) -> Option<Ref> {
        let length = self.layout.array_length(&mut Execute::new(m), self.locate.run(m, &[object.0]));
        let offset = self.layout.element_offset(self.layout.references, index as usize);
        (u64::from(index) < length).then(|| self.load(m, object, offset))
    }

    unsafe fn store(&self, m: *mut Mutator, object: Ref, offset: usize, value: Ref) {
        self.store.run(m, &[object.0, offset as u64, value.0]);
    }

    unsafe fn compare_exchange(&self, m: *mut Mutator, object: Ref, offset: usize, expected: Ref, new: Ref) -> Ref {
        Ref(self.compare_exchange.run(m, &[object.0, offset as u64, expected.0, new.0]))
    }

    unsafe fn keep_alive(&self, m: *mut Mutator, value: Ref) -> Ref {
        Ref(self.keep_alive.run(m, &[value.0]))
    }

    unsafe fn allocate(&self, m: *mut Mutator, class: ClassId, bytes: usize, length: Option<u32>) -> Ref {
        let parameters = [class.0.into(), bytes as u64, length.unwrap_or(0).into()];
        Ref(self.allocate[usize::from(length.is_some())].run(m, &parameters))
    }

    unsafe fn copy_references(&self, m: *mut Mutator, from: Span, to: Span, count: usize) {
        let offsets = (0..count).map(|index| index * self.layout.references.bytes() as usize);
        let values: Vec<Ref> = offsets.clone().map(|at| self.load(m, from.object, from.offset + at)).collect();
        offsets.zip(values).for_each(|(at, value)| self.store(m, to.object, to.offset + at, value));
    }
}
