//! Constant folding, algebraic identities and strength reduction.

use super::{Builder, Test};
use crate::{Binary, Cell, Node, Op, Scalar, Type, Unary, Value};

/// How many nodes are searched for an object's allocation.
const LOOK_BACK: usize = 32;

impl Builder<'_> {
    /// A simpler value for what `node` would compute.
    pub(super) fn fold(&mut self, node: &Node) -> Option<Value> {
        let arg = |index: usize| node.args[index];
        match node.op {
            Op::Binary(op) if !node.ty.is_float() => self.fold_binary(op, node.ty, arg(0), arg(1)),
            Op::Unary(op) => self.fold_unary(op, node.ty, arg(0)),
            Op::Select if arg(1) == arg(2) => Some(arg(1)),
            Op::Select => self.outcome(Test { condition: arg(0), expected: true }).map(|holds| arg(2 - holds as usize)),
            Op::Guard { expected, .. } => self.outcome(Test { condition: arg(0), expected })?.then_some(arg(0)),
            Op::Store(cell) => self.rewrites_zero(cell, &node.args).then(|| arg(1)),
            Op::ClassOf => {
                let stamp = self.stamp(arg(0));
                stamp.exact.then(|| self.int(stamp.class as i32))
            }
            Op::Length => matches!(self.graph[arg(0)].op, Op::NewArray { .. }).then(|| self.graph[arg(0)].args[0]),
            _ => None,
        }
    }

    /// Whether a store puts zero in a field of an object that has only had its other fields set since it was made.
    fn rewrites_zero(&self, cell: Cell, args: &[Value]) -> bool {
        let is_field = |cell: Cell, args: &[Value]| args.len() == 2 && cell.is_cacheable();
        let is_harmless = |node: &Node| match node.op {
            Op::Store(other) => is_field(other, &node.args) && node.args[0] == args[0] && other.offset != cell.offset,
            op => op.is_removable() || matches!(op, Op::Guard { .. }),
        };
        let mut earlier = self.graph[self.current].nodes.iter().rev().take(LOOK_BACK);
        is_field(cell, args)
            && self.graph.as_constant(args[1]) == Some(0)
            && matches!(self.graph[args[0]].op, Op::New { .. })
            && earlier.find(|&&value| !is_harmless(&self.graph[value])) == Some(&args[0])
    }

    fn fold_binary(&mut self, op: Binary, ty: Type, left: Value, right: Value) -> Option<Value> {
        use Binary::*;
        let constant = match (self.graph.as_constant(left), self.graph.as_constant(right)) {
            (Some(a), Some(b)) => return evaluate(op, ty, a, b).map(|bits| self.graph.constant(ty, bits)),
            (Some(_), None) if matches!(op, Add | Mul | And | Or | Xor | Min | Max) => {
                return Some(self.binary(op, right, left));
            }
            (_, None) if left == right && matches!(op, Sub | Xor) => return Some(self.zero(ty)),
            (_, constant) => constant?,
        };
        let (low, high) = self.range(left);
        let is_power = constant > 0 && constant.count_ones() == 1;
        let inner = &self.graph[left];
        Some(match (op, constant) {
            (Add | Or | Xor | Shl | Shr | Ushr, 0) | (Mul | Div, 1) | (And, -1) => left,
            (Mul | And, 0) => right,
            (Rem, 1 | -1) => self.zero(ty),
            (Mul | Div, -1) => self.unary(Unary::Neg, ty, left),
            (Sub, _) => self.binary_with(Add, left, constant.wrapping_neg()),
            (Mul, _) if is_power => self.binary_with(Shl, left, constant.trailing_zeros().into()),
            // The multiplier of most hash functions, for which this has the shorter latency.
            (Mul, 31) => {
                let shifted = self.binary_with(Shl, left, 5);
                self.binary(Sub, shifted, left)
            }
            (Div, _) if is_power && low >= 0 => self.binary_with(Shr, left, constant.trailing_zeros().into()),
            (Rem, _) if is_power && low >= 0 => self.binary_with(And, left, constant - 1),
            (Div, 2..) => self.divide(ty, left, constant),
            (Rem, 2..) => {
                let quotient = self.divide(ty, left, constant);
                let product = self.binary(Mul, quotient, right);
                self.binary(Sub, left, product)
            }
            (And, _) if constant & constant.wrapping_add(1) == 0 && low >= 0 && high <= constant => left,
            (Add | And | Or | Xor, _) if inner.op == Op::Binary(op) => {
                let (base, earlier) = (inner.args[0], self.graph.as_constant(inner.args[1])?);
                self.binary_with(op, base, evaluate(op, ty, earlier, constant)?)
            }
            _ => return None,
        })
    }

    /// Division by a constant above 1, as a multiplication by its reciprocal (Granlund and Montgomery).
    fn divide(&mut self, ty: Type, dividend: Value, divisor: i64) -> Value {
        let bits = if ty == Type::Int { 32 } else { 64 };
        let log = 64 - i64::from((divisor - 1).leading_zeros());
        let reciprocal = ((1i128 << (bits + log - 1)) / i128::from(divisor) + 1) as i64;
        let floor = if ty == Type::Int {
            let wide = self.unary(Unary::Convert, Type::Long, dividend);
            let product = self.binary_with(Binary::Mul, wide, reciprocal);
            let shifted = self.binary_with(Binary::Shr, product, bits + log - 1);
            self.unary(Unary::Convert, Type::Int, shifted)
        } else {
            // The reciprocal has wrapped to 2^64 less than it is, which adding the dividend makes up for.
            let high = self.binary_with(Binary::MulHigh, dividend, reciprocal);
            let sum = self.binary(Binary::Add, high, dividend);
            self.binary_with(Binary::Shr, sum, log - 1)
        };
        let sign = self.binary_with(Binary::Shr, dividend, bits - 1);
        self.binary(Binary::Sub, floor, sign)
    }

    fn fold_unary(&mut self, op: Unary, ty: Type, operand: Value) -> Option<Value> {
        let from = self.ty(operand);
        if let Unary::Narrow(scalar) = op {
            let ((low, high), (least, most)) = (self.range(operand), scalar.range());
            if from != Type::Int || (least <= low && high <= most) {
                return Some(operand);
            }
        }
        let inner = &self.graph[operand];
        if op == Unary::Convert
            && (from, ty) == (Type::Long, Type::Int)
            && matches!(inner.op, Op::Unary(Unary::Convert | Unary::ZeroExtend))
            && self.ty(inner.args[0]) == Type::Int
        {
            return Some(inner.args[0]);
        }
        let bits = self.graph.as_constant(operand).filter(|_| !from.is_float())?;
        let result = match (op, ty) {
            (Unary::Neg, _) => bits.wrapping_neg(),
            (Unary::Convert, Type::Float) => (bits as f32).to_bits().into(),
            (Unary::Convert, Type::Double) => (bits as f64).to_bits() as i64,
            (Unary::Convert, _) => bits,
            (Unary::ZeroExtend, _) => (bits as u32).into(),
            (Unary::Narrow(Scalar::I8), _) => (bits as i8).into(),
            (Unary::Narrow(Scalar::I16), _) => (bits as i16).into(),
            (Unary::Narrow(scalar), _) => bits & scalar.range().1,
            _ => return None,
        };
        Some(self.graph.constant(ty, result))
    }
}

/// Integer arithmetic on constants. The caller truncates an int.
fn evaluate(op: Binary, ty: Type, a: i64, b: i64) -> Option<i64> {
    let is_int = ty == Type::Int;
    let count = b as u32 & if is_int { 31 } else { 63 };
    Some(match op {
        Binary::Div | Binary::Rem if b == 0 => return None,
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div => a.wrapping_div(b),
        Binary::Rem => a.wrapping_rem(b),
        Binary::Shl => a << count,
        Binary::Shr => a >> count,
        Binary::Ushr if is_int => (a as u32 >> count).into(),
        Binary::Ushr => (a as u64 >> count) as i64,
        Binary::RotateLeft if is_int => (a as u32).rotate_left(count).into(),
        Binary::RotateLeft => a.rotate_left(count),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::MulHigh => ((i128::from(a) * i128::from(b)) >> if is_int { 32 } else { 64 }) as i64,
    })
}
