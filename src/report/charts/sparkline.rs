//! A chart that is made of characters, so that it can go into a table's cell.

use super::axis::Axis;

const BLOCKS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// This is just under 8 blocks per 100%, so that a position of 100% still selects the last block.
const BLOCKS_PER_PERCENT: f64 = 0.0799;

/// One block for each value, as in "▁▁▂▁▇█▇".
pub fn sparkline(values: &[f64]) -> String {
    let axis = Axis::covering(values.iter().copied());
    let block_for = |value: &f64| BLOCKS.get((axis.position(*value) * BLOCKS_PER_PERCENT) as usize);
    values.iter().filter_map(block_for).collect()
}
