#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    foldwise::fuzz_support::check_spec(text);
});
