//! Tilings, slices and views, against the addresses that they stand for.

use std::collections::BTreeSet;

use catlass_runtime::boost_comm::{DataSlice, TilingStrategy};
use catlass_runtime::{DType, Device, Order, TensorDesc};
use proptest::prelude::*;

/// Of every element, with the last axis fastest.
fn addresses(desc: &TensorDesc) -> Vec<usize> {
    desc.shape().iter().zip(desc.strides()).fold(vec![0], |starts, (&extent, stride)| {
        starts
            .iter()
            .flat_map(|start| (0..extent).map(move |index| start + index * stride))
            .collect()
    })
}

/// A view of this shape with its axes in any order, and with gaps.
fn view(shape: Vec<usize>) -> impl Strategy<Value = TensorDesc> {
    let order = Just(Vec::from_iter(0..shape.len())).prop_shuffle();
    (order, 0..shape.len(), 1..3_usize, 0..2_usize).prop_map(move |(order, axis, step, extra)| {
        let mut stored = vec![0; shape.len()];
        order.iter().zip(&shape).for_each(|(&place, &extent)| stored[place] = extent);
        stored[order[axis]] = shape[axis] * step + extra;
        let whole =
            Device::new("910B2").unwrap().empty(TensorDesc::new(DType::F16, stored)).unwrap();
        let part = whole.permute(&order).unwrap().narrow(axis, 0..shape[axis] * step).unwrap();
        part.step_by(axis, step).unwrap().desc().clone()
    })
}

fn shapes() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(1..12_usize, 1..5)
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn blocks_cover_a_shape_once_and_keep_to_their_budget(
        shape in [0..40_usize, 0..40_usize], units in [1..9_usize, 1..9_usize], budget in 1..900_usize, workers in 1..9_usize,
    ) {
        let Ok(tiles) = TilingStrategy::new(shape).aligned_to(units).within(budget, |[m, n]| 2 * m * n) else {
            prop_assert!(2 * units[0] * units[1] > budget);
            return Ok(());
        };
        let (tiles, mut seen) = (tiles.among(workers, 1).balanced(), BTreeSet::new());
        for block in (0..workers).flat_map(|worker| tiles.share(worker, workers)) {
            prop_assert!(2 * block.aligned[0] * block.aligned[1] <= budget);
            prop_assert_eq!(block.aligned, [0, 1].map(|axis| block.size[axis].next_multiple_of(units[axis])));
            let [rows, cols] = [0, 1].map(|axis| block.start[axis]..block.start[axis] + block.size[axis]);
            prop_assert!(rows.flat_map(|row| cols.clone().map(move |col| (row, col))).all(|at| at < (shape[0], 0) && at.1 < shape[1] && seen.insert(at)));
        }
        prop_assert_eq!((seen.len(), tiles.iter().count()), (shape[0] * shape[1], tiles.blocks()));
        prop_assert!(tiles.iter().last().is_none_or(|last| (last.size, last.aligned) == (tiles.tail(), tiles.aligned_tail())));
    }

    #[test]
    fn a_slice_pairs_the_same_elements_in_matrices_that_a_copy_can_move(
        (target, source) in shapes().prop_flat_map(|shape| (view(shape.clone()), view(shape))), capacity in 256..4096_usize,
    ) {
        let slice = DataSlice::of(&target).source(&source).within(capacity, 4).build().unwrap();
        let planes = [slice.target(), &slice.sources()[0]];
        let pairs = |to, from| BTreeSet::from_iter(addresses(to).into_iter().zip(addresses(from)));
        prop_assert_eq!(pairs(&planes[0].desc, &planes[1].desc), pairs(&target, &source));
        prop_assert!(planes[0].order == Order::RowMajor && planes.iter().all(|it| it.desc.pitch(it.order).is_some()));
        let [matrices, rows, cols] = slice.pieces().tile();
        prop_assert!(matrices == 1 && 4 * rows * cols <= capacity);
    }

    #[test]
    fn a_reshaped_view_has_the_same_elements_in_the_same_order(desc in shapes().prop_flat_map(view), first in 1..13_usize, last in 1..13_usize) {
        let shape = [first, desc.elements() / (first * last), last];
        let fits = shape.iter().product::<usize>() == desc.elements();
        match desc.reshape(shape) {
            Ok(reshaped) => prop_assert_eq!(addresses(&reshaped), addresses(&desc)),
            Err(_) => prop_assert!(!(fits && desc.is_dense())),
        }
    }
}
