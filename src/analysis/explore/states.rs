//! A numbered set of packed states, each stored in no more words than it needs.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxBuildHasher;

use super::StateIndex;
use super::layout::Packed;

pub(super) struct States {
    list: List,
    numbers: HashTable<StateIndex>,
}

struct List {
    words: Vec<u32>,
    /// Words a state, the lowest first.
    width: usize,
}

impl States {
    pub fn new(bits: u32) -> Self {
        let width = bits.div_ceil(u32::BITS).max(1) as usize;
        Self { list: List { words: Vec::new(), width }, numbers: HashTable::new() }
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    #[inline]
    pub fn get(&self, node: StateIndex) -> Packed {
        self.list.get(node)
    }

    #[inline]
    pub fn find(&self, state: Packed) -> Option<StateIndex> {
        self.numbers.find(hash(state), |node| self.get(*node) == state).copied()
    }

    /// Says whether the state is new.
    #[inline]
    pub fn insert(&mut self, state: Packed) -> bool {
        let (next, list) = (self.len() as StateIndex, &self.list);
        let entry = self.numbers.entry(
            hash(state),
            |node| list.get(*node) == state,
            |node| hash(list.get(*node)),
        );
        let Entry::Vacant(place) = entry else { return false };
        place.insert(next);
        self.list
            .words
            .extend((0..self.list.width as u32).map(|word| (state >> (word * u32::BITS)) as u32));
        true
    }
}

impl List {
    #[inline]
    fn get(&self, node: StateIndex) -> Packed {
        let words = &self.words[node as usize * self.width..][..self.width];
        words.iter().rev().fold(0, |state, word| state << u32::BITS | Packed::from(*word))
    }
}

#[inline]
fn hash(state: Packed) -> u64 {
    FxBuildHasher.hash_one(state)
}
