#![no_main]

libfuzzer_sys::fuzz_target!(init: foldwise_fuzz::use_current_thread(), |bytes: &[u8]| {
    foldwise::fuzz_support::check_jsonl(bytes);
});
