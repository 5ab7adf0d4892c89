//! The parts of rayon that npusim uses, on one thread.

pub fn current_num_threads() -> usize {
    1
}

pub fn join<A, B>(first: impl FnOnce() -> A, second: impl FnOnce() -> B) -> (A, B) {
    (first(), second())
}

pub struct Scope;

impl Scope {
    pub fn spawn(&self, work: impl FnOnce(&Self)) {
        work(self);
    }
}

pub fn in_place_scope<T>(work: impl FnOnce(&Scope) -> T) -> T {
    work(&Scope)
}

pub fn with_threads<T>(_count: usize, work: impl FnOnce() -> T) -> Result<T, String> {
    Ok(work())
}

pub mod prelude {
    use std::cmp::Ordering;
    use std::slice::{ChunksMut, Iter};

    pub trait IndexedParallelIterator: Iterator + Sized {
        fn with_max_len(self, _items: usize) -> Self {
            self
        }
    }

    impl<I: Iterator> IndexedParallelIterator for I {}

    pub trait IntoParallelIterator: IntoIterator + Sized {
        fn into_par_iter(self) -> Self::IntoIter {
            self.into_iter()
        }
    }

    impl<I: IntoIterator> IntoParallelIterator for I {}

    pub trait ParallelExtend<T>: Extend<T> {
        fn par_extend(&mut self, items: impl IntoIterator<Item = T>) {
            self.extend(items);
        }
    }

    impl<T> ParallelExtend<T> for Vec<T> {}

    pub trait ParallelSlice<T> {
        fn par_iter(&self) -> Iter<'_, T>;
        fn par_chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T>;
        fn par_sort_unstable_by(&mut self, order: impl FnMut(&T, &T) -> Ordering);
    }

    impl<T> ParallelSlice<T> for [T] {
        fn par_iter(&self) -> Iter<'_, T> {
            self.iter()
        }

        fn par_chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T> {
            self.chunks_mut(size)
        }

        fn par_sort_unstable_by(&mut self, order: impl FnMut(&T, &T) -> Ordering) {
            self.sort_unstable_by(order);
        }
    }
}
