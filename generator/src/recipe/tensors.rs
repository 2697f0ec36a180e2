//! The keys that describe tensors: `dtype` and `layout`.

use std::collections::BTreeMap;

use catlass_base::{DType, ImageLayout, Operator, Order, Step};

use super::epilogue::Declared;
use super::reader::{Field, Reader};
use super::{A_SCALE, B_SCALE, B_ZERO, EpilogueStep, GROUP_LIST, LIST_TYPES, Op, Quant};
use crate::diagnostic::{Code, Diagnostic};

pub(crate) const OPERANDS: [&str; 3] = ["a", "b", "c"];

/// Each order by the name that an operator has for it.
pub(crate) fn named_orders(operator: Operator) -> Vec<(String, Order)> {
    let orders = match operator {
        Operator::Conv2d => ImageLayout::ALL.iter().map(|layout| layout.order()).collect(),
        _ => Order::ALL.to_vec(),
    };
    orders.into_iter().map(|order| (operator.order_name(order), order)).collect()
}

impl Reader {
    /// The types of A, B and C, and of the inputs that are given one. `epilogue` is `None` if it is broken,
    /// and `quant` is `Some(None)`.
    pub(super) fn types(
        &mut self,
        field: Option<&Field>,
        epilogue: Option<&[EpilogueStep]>,
        declared: &[Declared],
        quant: Option<Option<Quant>>,
        op: Option<Op>,
    ) -> Option<([DType; 3], BTreeMap<String, DType>)> {
        let missing = |what| {
            Diagnostic::new(Code::MissingKey, format!("{what} is missing"))
                .help("`dtype: f16` alone is a whole recipe")
        };
        let Some(field) = field else {
            self.report(missing("`dtype`"));
            return None;
        };
        let quantises =
            epilogue.is_some_and(|steps| steps.iter().any(|it| it.step == Step::QuantizeRows));
        let usual_c = |a: DType| match a.product() {
            _ if quantises => DType::I8,
            DType::I32 if quant.is_some() => DType::F32,
            product => product,
        };
        let scales = quant
            .map(|quant| quant.map_or(vec![A_SCALE, B_SCALE, B_ZERO], Quant::inputs))
            .unwrap_or_default();
        let is_declared = declared.iter().any(|input| input.name == A_SCALE);
        if is_declared && scales.contains(&A_SCALE) {
            let clash = Diagnostic::new(
                Code::Combination,
                "`quant` brings an input `a_scale`, and `inputs` has one too",
            );
            self.report(
                clash.at(&field.node.span, "").help("give the formula's input another name"),
            );
        }
        let of_quant = [B_SCALE, B_ZERO].into_iter().chain((!is_declared).then_some(A_SCALE));
        if !field.is_map() {
            let dtype = self.dtype(field)?;
            return Some(([dtype, dtype, usual_c(dtype)], BTreeMap::new()));
        }

        let named = Step::ALL.iter().filter_map(Step::input).map(|(name, _)| name);
        let inputs: Vec<&str> = named
            .chain(of_quant.clone())
            .chain(declared.iter().map(|input| &*input.name))
            .collect();
        let fields = self.map(field, &[&OPERANDS[..], &inputs, &[GROUP_LIST]].concat())?;
        // Only the cube tells hf32 from f32.
        let stored = |dtype| if dtype == DType::Hf32 { DType::F32 } else { dtype };
        let mut input_dtypes = BTreeMap::new();
        for (name, field) in inputs.iter().filter_map(|&name| Some((name, fields.get(name)?))) {
            input_dtypes.extend(self.dtype(field).map(|dtype| (name.to_owned(), stored(dtype))));
            let reads =
                |step: &EpilogueStep| step.formula.inputs().iter().any(|(input, _)| *input == name);
            let (is_read, reader) = if of_quant.clone().any(|it| it == name) {
                (scales.contains(&name), "`quant`")
            } else {
                (epilogue.is_none_or(|steps| steps.iter().any(reads)), "the step to `epilogue`")
            };
            if !is_read {
                let unused = Diagnostic::new(Code::BadValue, format!("nothing reads `{name}`"));
                self.report(
                    unused
                        .at(&field.node.span, "")
                        .help(format!("add {reader}, or remove this type")),
                );
            }
        }
        if let Some(field) = fields.get(GROUP_LIST) {
            let dtype = self.list_type(field, op);
            input_dtypes.extend(dtype.map(|dtype| (GROUP_LIST.to_owned(), dtype)));
        }
        let [a, b, c] = OPERANDS.map(|name| fields.get(name).map(|field| self.dtype(field)));
        let Some(input) = a.or(b) else {
            self.report(missing("the type of `a` or `b`").at(&field.node.span, ""));
            return None;
        };
        Some((
            [input?, b.unwrap_or(input)?, stored(c.unwrap_or(Some(usual_c(input?)))?)],
            input_dtypes,
        ))
    }

    fn list_type(&mut self, field: &Field, op: Option<Op>) -> Option<DType> {
        if op.is_some_and(|op| op.groups().is_none()) {
            let stray =
                Diagnostic::new(Code::Combination, "only `op: grouped_gemm` has a group list");
            self.report(stray.at(&field.node.span, "").help("add that key, or remove this type"));
            return None;
        }
        let dtype = field.text().and_then(|name| name.parse().ok());
        dtype
            .filter(|it| LIST_TYPES.contains(it))
            .or_else(|| self.expected(field, "`i32` or `i64`"))
    }

    fn dtype(&mut self, field: &Field) -> Option<DType> {
        if field.is_one_of(&["fp8", "f8", "float8"]) {
            return self.expected(field, "one of the two 8-bit floats, `f8e4m3` or `f8e5m2`");
        }
        let dtype = field.text().and_then(|name| name.parse().ok());
        dtype.filter(|dtype| DType::COMPUTED.contains(dtype)).or_else(|| {
            let all: Vec<&str> =
                DType::COMPUTED.iter().flat_map(|dtype| dtype.names()).copied().collect();
            let is_near = field
                .text()
                .and_then(|typed| catlass_base::text::closest(typed, all.clone()))
                .is_some();
            let names = if is_near {
                all
            } else {
                DType::COMPUTED.iter().map(|dtype| dtype.names()[0]).collect()
            };
            self.unknown(Code::BadValue, "a type", field.node, &names)
        })
    }

    /// One layout is that of all three operands.
    pub(super) fn orders(&mut self, field: Option<&Field>, op: Op) -> [Order; 3] {
        let usual = if op == Op::Conv2d { Order::ColMajor } else { Order::RowMajor };
        match field {
            _ if op.attention().is_some() => [usual, Order::ColMajor, usual],
            None => [usual; 3],
            Some(field) if field.is_map() => {
                let fields = self.map(field, &OPERANDS).unwrap_or_default();
                OPERANDS.map(|name| {
                    fields
                        .get(name)
                        .and_then(|field| self.order(field, op, name == "b"))
                        .unwrap_or(usual)
                })
            }
            Some(field) => [self.order(field, op, false).unwrap_or(usual); 3],
        }
    }

    fn order(&mut self, field: &Field, op: Op, is_b: bool) -> Option<Order> {
        if op != Op::Conv2d && field.is_one_of(&["column_major"]) {
            return Some(Order::ColMajor);
        }
        let named = named_orders(op.operator());
        let named: Vec<_> = named.iter().map(|(name, order)| (name.as_str(), *order)).collect();
        let order = self.choice(field, &named)?;
        if order.is_blocked() && op != Op::Conv2d && !is_b {
            let misplaced = Diagnostic::new(
                Code::Combination,
                "only B, the weights, can be blocked in advance",
            );
            self.report(
                misplaced.at(&field.node.span, "").help(format!("write `layout: {{b: {order}}}`")),
            );
            return None;
        }
        Some(order)
    }
}
