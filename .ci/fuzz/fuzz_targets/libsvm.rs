#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| foldwise_fuzz::read(bytes, foldwise::io::options::Format::Libsvm));
