//! A threshold travels as its text, so what is printed must be read back as the same.
#![no_main]

use testrig_plan::Threshold;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(threshold) = text.parse::<Threshold>() {
        assert_eq!(threshold.to_string().parse::<Threshold>(), Ok(threshold));
    }
});
