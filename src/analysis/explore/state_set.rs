//! A set of packed states that numbers them in the order in which they were added.
//!
//! A graph can have millions of states, so this is built to be small. Each state is stored once, in
//! as few 32-bit words as it needs, and the hash table holds only indexes.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxBuildHasher;

use super::StateIndex;
use super::layout::PackedState;

/// Maps packed states to their indexes, and back.
pub(super) struct StateSet {
    list: StateList,
    /// The index of each state, hashed by the state itself.
    indexes: HashTable<StateIndex>,
}

impl StateSet {
    /// An empty set of states that each take `bit_count` bits.
    pub fn new(bit_count: u32) -> Self {
        let words_per_state = bit_count.div_ceil(u32::BITS).max(1) as usize;
        Self { list: StateList { words: Vec::new(), words_per_state }, indexes: HashTable::new() }
    }

    pub fn len(&self) -> usize {
        self.indexes.len()
    }

    #[inline]
    pub fn get(&self, index: StateIndex) -> PackedState {
        self.list.get(index)
    }

    #[inline]
    pub fn find(&self, state: PackedState) -> Option<StateIndex> {
        self.indexes.find(hash(state), |index| self.get(*index) == state).copied()
    }

    /// Adds a state, and returns whether it was new.
    #[inline]
    pub fn insert(&mut self, state: PackedState) -> bool {
        let new_index = self.len() as StateIndex;
        let list = &self.list;
        let is_same_state = |index: &StateIndex| list.get(*index) == state;
        let rehash = |index: &StateIndex| hash(list.get(*index));

        let Entry::Vacant(entry) = self.indexes.entry(hash(state), is_same_state, rehash) else {
            return false;
        };
        entry.insert(new_index);
        self.list.push(state);
        true
    }
}

/// States one after another, each with its lowest word first.
struct StateList {
    words: Vec<u32>,
    words_per_state: usize,
}

impl StateList {
    #[inline]
    fn get(&self, index: StateIndex) -> PackedState {
        let first_word = index as usize * self.words_per_state;
        let words = &self.words[first_word..][..self.words_per_state];
        words.iter().rev().fold(0, |state, word| (state << u32::BITS) | PackedState::from(*word))
    }

    #[inline]
    fn push(&mut self, state: PackedState) {
        let word_at = |position: u32| (state >> (position * u32::BITS)) as u32;
        self.words.extend((0..self.words_per_state as u32).map(word_at));
    }
}

#[inline]
fn hash(state: PackedState) -> u64 {
    FxBuildHasher.hash_one(state)
}
