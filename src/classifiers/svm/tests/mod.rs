//! Tests of the kernel SVM and, where the same property applies, of the linear SVM.

mod fixtures;
mod invariance;
mod models;
mod optimality;
mod probabilities;
