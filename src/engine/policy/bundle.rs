//! A policy's source files, gathered into one value that can be stored or sent.
//!
//! A compiled [`Policy`] is never serialised. Its bundle is, and the receiver compiles that again
//! with [`Bundle::compile`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Policy;

/// Every source of a policy, built-in ones included, from which it can be compiled again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bundle {
    /// The main file comes first.
    files: Vec<BundledFile>,
}

/// One source file in a [`Bundle`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BundledFile {
    pub name: String,
    pub text: String,
    /// Maps the path in each of the file's `use` declarations to the name of the file it found.
    pub uses: BTreeMap<String, String>,
}

impl Policy {
    /// Copies the policy's sources into a bundle.
    pub fn bundle(&self) -> Bundle {
        let mut files = Vec::with_capacity(self.sources.len());
        for (source, index) in self.sources.iter().zip(0..) {
            let mut uses = BTreeMap::new();
            for link in self.links.iter().filter(|link| link.from == index) {
                let used = &self.sources[link.to as usize];
                uses.insert(link.path.to_string(), used.name.clone());
            }
            files.push(BundledFile { name: source.name.clone(), text: source.text.clone(), uses });
        }
        Bundle { files }
    }
}

impl Bundle {
    /// The file that was compiled. Only a bundle that was written by hand can lack one.
    pub(crate) fn main_file(&self) -> Option<&BundledFile> {
        self.files.first()
    }

    pub(crate) fn find_file(&self, name: &str) -> Option<&BundledFile> {
        self.files.iter().find(|file| file.name == name)
    }
}
