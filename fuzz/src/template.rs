//! A template travels as its text, so what is printed must be read back as the same.
#![no_main]

use testrig_plan::Template;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(template) = text.parse::<Template>() {
        assert_eq!(template.to_string().parse::<Template>(), Ok(template));
    }
});
