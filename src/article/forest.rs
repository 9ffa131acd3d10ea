//! Boosted decision trees, run on many blocks at once.

/// How many blocks go through a tree together: few enough that their leaves stay in vector registers.
const BATCH: usize = 64;

/// The blocks' features, a byte each, stored feature by feature.
pub struct Features {
    rows: usize,
    /// `rows`, rounded up to whole batches.
    stride: usize,
    values: Vec<u8>,
}

impl Features {
    pub fn new(rows: usize) -> Self {
        let stride = rows.next_multiple_of(BATCH);
        Self { rows, stride, values: Vec::with_capacity(stride * 256) }
    }

    /// Adds a feature, whose value for each block `value` gives.
    #[inline]
    pub fn add(&mut self, value: impl FnMut(usize) -> u8) {
        let end = self.values.len() + self.stride;
        self.values.extend((0..self.rows).map(value));
        self.values.resize(end, 0);
    }

    pub fn columns(&self) -> impl Iterator<Item = &[u8]> {
        self.values.chunks(self.stride.max(1)).map(|column| &column[..self.rows])
    }
}

/// Split number `n` moves the blocks of `leaf` whose `feature` is above `threshold` to the new leaf `n + 1`.
struct Split {
    leaf: u8,
    feature: u16,
    threshold: u8,
}

struct Tree {
    splits: Vec<Split>,
    values: [f32; Tree::MAX_LEAVES],
}

impl Tree {
    const MAX_LEAVES: usize = 32;

    /// Reads `LEAF,FEATURE,THRESHOLD ... = VALUE ...`, whose values are thousandths.
    fn parse(line: &str) -> Option<Self> {
        let (splits, leaves) = line.split_once('=')?;
        let split = |text: &str| {
            let mut numbers = text.split(',').map(|number| number.parse().ok());
            let (leaf, feature, threshold): (u16, _, _) = (numbers.next()??, numbers.next()??, numbers.next()??);
            Some(Split { leaf: leaf.try_into().ok()?, feature, threshold: threshold.try_into().ok()? })
        };
        let mut values = [0.0; Self::MAX_LEAVES];
        for (value, text) in values.iter_mut().zip(leaves.split_ascii_whitespace()) {
            *value = f32::from(text.parse::<i16>().ok()?) / 1000.0;
        }
        Some(Self { splits: splits.split_ascii_whitespace().map(split).collect::<Option<_>>()?, values })
    }
}

pub struct Forest(Vec<Tree>);

impl Forest {
    /// Reads a tree from each line.
    pub fn parse(text: &str) -> Self {
        Self(text.lines().filter_map(Tree::parse).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For each block, the probability that it is content.
    pub fn predict(&self, features: &Features) -> Vec<f32> {
        let (batches, _) = features.values.as_chunks::<BATCH>();
        let per_feature = features.stride / BATCH;
        let mut sums = vec![[0.0_f32; BATCH]; per_feature];
        for (batch, sums) in sums.iter_mut().enumerate() {
            for tree in &self.0 {
                let mut leaves = [0_u8; BATCH];
                for (split, new_leaf) in tree.splits.iter().zip(1_u8..) {
                    let values = &batches[usize::from(split.feature) * per_feature + batch];
                    // Without branches, so that it is vectorised. A new leaf's number is above all before it.
                    for (leaf, value) in leaves.iter_mut().zip(values) {
                        let moves = (*leaf == split.leaf) & (*value > split.threshold);
                        *leaf = (*leaf).max(u8::from(moves).wrapping_neg() & new_leaf);
                    }
                }
                for (sum, leaf) in sums.iter_mut().zip(leaves) {
                    *sum += tree.values[usize::from(leaf) % Tree::MAX_LEAVES];
                }
            }
        }
        sums.as_flattened()[..features.rows].iter().map(|log_odds| 1.0 / (1.0 + (-log_odds).exp())).collect()
    }
}
