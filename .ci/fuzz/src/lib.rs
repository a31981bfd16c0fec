//! What the targets for data files share.

/// Makes the calling thread rayon's only one, since passing a small input to another takes longer than parsing it.
pub fn use_current_thread() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("the first pool");
}
