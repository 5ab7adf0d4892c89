//! The axes that a command can be cut along, and the tiles that a cut leaves.

use npusim_hw::Axis;

use crate::Work;

/// The four axes of a command's result, then its depth. A result with fewer axes has ones in front, and one with more
/// has its leading axes merged.
pub const AXES: usize = 5;
pub const ROWS: usize = 2;
/// The values that a product sums over: its input channels.
pub const DEPTH: usize = 4;

/// The loop of a [`Work`] that shrinks when an axis is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkLoop {
    Rows,
    Cols,
    Channels,
    Groups,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub extents: [u64; AXES],
    /// 1 for a feature map, and 3 for a list of vectors.
    pub channel_axis: usize,
    pub loops: [WorkLoop; DEPTH],
}

impl Grid {
    /// What users call an axis.
    pub fn name(&self, axis: usize) -> Axis {
        match axis {
            0 => Axis::Batch,
            ROWS => Axis::Rows,
            DEPTH => Axis::Depth,
            _ if axis == self.channel_axis => Axis::Channels,
            1 => Axis::Heads,
            _ => Axis::Cols,
        }
    }

    /// The axes of the result other than its channels, the outermost first.
    pub fn position_axes(&self) -> [usize; 3] {
        if self.channel_axis == 1 { [0, ROWS, 3] } else { [0, 1, ROWS] }
    }

    /// The share of a work that a tile of these sizes does, rounded up. Its depth stays whole.
    pub fn part(&self, work: &Work, sizes: &[u64; AXES]) -> Work {
        let mut part = *work;
        for axis in (0..DEPTH).filter(|&axis| sizes[axis] != self.extents[axis]) {
            let share = |count: u64| scale_up(count, sizes[axis], self.extents[axis]);
            let per_group = || part.out_channels / part.groups;
            match self.loops[axis] {
                WorkLoop::Rows => part.rows = share(part.rows),
                WorkLoop::Cols => part.cols = share(part.cols),
                WorkLoop::Groups if work.groups > 1 => {
                    let groups = share(part.groups);
                    (part.out_channels, part.groups) = (groups * per_group(), groups);
                }
                WorkLoop::Groups | WorkLoop::Channels => part.out_channels = part.groups * share(per_group()),
            }
        }
        part
    }
}

/// How tiles cover one axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cover {
    /// Of a full tile.
    pub size: u64,
    /// Of all tiles together, which is more than the extent where they overlap.
    pub total: u64,
}

impl Cover {
    pub fn whole(extent: u64) -> Self {
        Self { size: extent, total: extent }
    }

    /// The full tiles and the one that is left, each as a count and a size.
    pub fn parts(self) -> impl Iterator<Item = (u64, u64)> {
        let parts = if self.size == self.total {
            [(1, self.size), (0, 0)]
        } else {
            [(self.total / self.size, self.size), (1, self.total % self.size)]
        };
        parts.into_iter().filter(|&(count, size)| count > 0 && size > 0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut(pub [Cover; AXES]);

impl Cut {
    pub fn whole(grid: &Grid) -> Self {
        Self(grid.extents.map(Cover::whole))
    }

    /// Shows each size of tile, with how many there are. The size along the depth is that of a full piece.
    pub fn for_each_tile(&self, mut visit: impl FnMut(u64, &[u64; AXES])) {
        let [a, b, c, d, depth] = self.0;
        for (a_count, a) in a.parts() {
            for (b_count, b) in b.parts() {
                for (c_count, c) in c.parts() {
                    for (d_count, d) in d.parts() {
                        let count = [b_count, c_count, d_count].into_iter().fold(a_count, u64::saturating_mul);
                        visit(count, &[a, b, c, d, depth.size]);
                    }
                }
            }
        }
    }
}

/// `value x part / whole`, rounded up.
fn scale_up(value: u64, part: u64, whole: u64) -> u64 {
    match value.checked_mul(part) {
        _ if value == whole => part,
        Some(product) => product.div_ceil(whole),
        None => (u128::from(value) * u128::from(part)).div_ceil(u128::from(whole)) as u64,
    }
}
