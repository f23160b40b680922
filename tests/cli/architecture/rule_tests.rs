//! The architecture rules on small examples: each fails when it should, and only then.

use super::source_tree::SourceTree;
use super::{parser, rules};

const NO_VIOLATIONS: [&str; 0] = [];

/// Parses a crate that is given as pairs of a file name and its text.
fn parse(files: &[(&str, &str)]) -> SourceTree {
    let sources = files
        .iter()
        .map(|(name, text)| (name.to_string(), text.to_string()))
        .collect();
    parser::parse(&sources)
}

mod layers {
    use super::*;

    const LAYERS: &[&str] = &["upper", "middle", "lower"];

    /// The upward imports of a crate in which `middle/file.rs` holds `source`.
    fn upward_imports(source: &str) -> Vec<String> {
        let tree = parse(&[
            ("lib.rs", "mod upper; mod middle; mod lower;"),
            ("upper/mod.rs", "use crate::{lower, middle};"),
            ("middle/mod.rs", "mod file;"),
            ("middle/file.rs", source),
            ("lower.rs", ""),
        ]);
        rules::upward_imports(&tree, LAYERS)
    }

    /// Asserts that each source is caught using `upper`, and passes once it uses `lower` instead.
    #[track_caller]
    fn assert_seen(sources: &[&str]) {
        for source in sources {
            assert_eq!(
                upward_imports(source),
                ["middle/file.rs uses `upper`, which is above it"],
                "{source}"
            );
            let downward = source.replace("upper", "lower");
            assert_eq!(upward_imports(&downward), NO_VIOLATIONS, "{downward}");
        }
    }

    #[test]
    fn a_single_use_is_seen() {
        assert_seen(&["use crate::upper;", "pub use crate::upper::Item;"]);
    }

    #[test]
    fn a_grouped_use_is_seen() {
        assert_seen(&["use crate::{lower, upper};", "use {std::fs, crate::upper};"]);
    }

    #[test]
    fn a_nested_use_is_seen() {
        assert_seen(&[
            "use crate::{lower::{A, B}, upper::{inner::{C, D}}};",
            "use crate::{upper::{self}};",
        ]);
    }

    #[test]
    fn a_renamed_use_is_seen() {
        assert_seen(&[
            "use crate::upper as other;",
            "use crate::upper::Trait as _;",
        ]);
    }

    #[test]
    fn a_glob_use_is_seen() {
        assert_seen(&["use crate::upper::*;"]);
    }

    #[test]
    fn a_use_inside_a_function_is_seen() {
        assert_seen(&[
            "fn f() { use crate::upper; }",
            "impl A { fn f() { || { use crate::upper::B; }; } }",
        ]);
    }

    #[test]
    fn super_and_self_chains_are_followed() {
        assert_seen(&[
            "use super::super::upper;",
            "use self::super::super::upper::Item;",
            "mod inline { use super::super::super::upper; }",
            "fn f() { super::super::upper::g() }",
        ]);
        // This names `middle::upper`, which is not the layer.
        assert_eq!(upward_imports("use super::upper;"), NO_VIOLATIONS);
    }

    #[test]
    fn paths_in_expressions_and_patterns_are_seen() {
        assert_seen(&[
            "fn f() { crate::upper::g(); }",
            "fn f() { crate::upper::A { field: 1 }; }",
            "fn f() { let crate::upper::A(x) = y; }",
            "fn f() { y.collect::<crate::upper::A>(); }",
        ]);
    }

    #[test]
    fn paths_in_types_are_seen() {
        assert_seen(&[
            "struct A(Vec<crate::upper::B>);",
            "impl crate::upper::Trait for A {}",
            "fn f<T>() where T: crate::upper::Trait {}",
            "type A = <B as crate::upper::Trait>::Output;",
        ]);
    }

    #[test]
    fn paths_in_macro_calls_are_seen() {
        assert_seen(&[
            "crate::upper::declare!();",
            r#"fn f() { println!("{}", crate::upper::NAME); }"#,
            r#"fn f() { json!({ "a": [1, crate::upper::g::<u8>()] }); }"#,
            "declare! { not rust => use crate::{lower, upper}; }",
        ]);
    }

    #[test]
    fn paths_in_macro_rules_bodies_are_seen() {
        assert_seen(&[
            "macro_rules! m { () => { $crate::upper::g() }; }",
            "macro_rules! m { ($($name:ident)*) => { $($crate::upper::$name();)* }; }",
            "macro_rules! m { () => { use $crate::{lower, upper}; }; }",
        ]);
    }

    #[test]
    fn paths_in_attributes_are_seen() {
        assert_seen(&[
            "#[crate::upper::attribute] fn f() {}",
            "#[derive(Clone, crate::upper::Derive)] struct A;",
            "struct A { #[arg(value_parser = crate::upper::parse)] field: u8 }",
            r#"struct A { #[serde(default = "crate::upper::g")] field: u8 }"#,
            r#"#[cfg_attr(unix, schemars(with = "Vec<crate::upper::B>"))] struct A;"#,
        ]);
    }

    #[test]
    fn test_code_is_checked_too() {
        assert_seen(&["#[cfg(test)] mod tests { use crate::upper; }"]);
    }

    #[test]
    fn comments_and_strings_are_not_imports() {
        let source = r#"
            /// See [`crate::upper::Item`].
            fn f() { println!("crate::upper::Item"); } // crate::upper::Item
        "#;
        assert_eq!(upward_imports(source), NO_VIOLATIONS);
    }

    #[test]
    fn only_tests_may_use_the_crate_root() {
        assert_eq!(
            upward_imports("fn f() { crate::main() }"),
            ["middle/file.rs uses lib.rs, which is above it"]
        );
        assert_eq!(
            upward_imports("#[test] fn f() { crate::helper() }"),
            NO_VIOLATIONS
        );
    }

    #[test]
    fn the_list_must_name_exactly_the_modules_that_exist() {
        let tree = parse(&[
            ("lib.rs", "mod upper; mod lower;"),
            ("main.rs", ""),
            ("upper/mod.rs", ""),
            ("lower.rs", ""),
            ("extra/mod.rs", ""),
        ]);
        assert_eq!(
            rules::layer_list_mismatches(&tree, LAYERS),
            [
                "`extra` is missing from the list of layers",
                "the layer `middle` does not exist"
            ]
        );
    }
}

mod cycles {
    use super::*;

    /// The cycles of a crate in which `m/a.rs` imports `m/b.rs`, given the other two files.
    fn cycles(mod_rs: &str, b_rs: &str) -> Vec<String> {
        rules::import_cycles(&parse(&[
            ("lib.rs", "mod m;"),
            ("m/mod.rs", mod_rs),
            ("m/a.rs", "use super::b::B;"),
            ("m/b.rs", b_rs),
        ]))
    }

    #[test]
    fn two_files_that_import_each_other_are_shown() {
        assert_eq!(
            cycles("mod a; mod b;", "fn f() { crate::m::a::g() }"),
            ["m/a.rs (super::b::B) -> m/b.rs (crate::m::a::g) -> m/a.rs"]
        );
    }

    #[test]
    fn a_re_export_counts_as_an_import_of_mod_rs() {
        assert_eq!(
            cycles("mod a; mod b; pub use a::A;", "use super::Shared;"),
            ["m/a.rs (super::b::B) -> m/b.rs (super::Shared) -> m/mod.rs (a::A) -> m/a.rs"]
        );
    }

    #[test]
    fn a_path_through_an_imported_module_is_followed() {
        for import in ["use crate::m as parent;", "use crate::m::{self as parent};"] {
            let b_rs = format!("{import} fn f() {{ parent::a::g() }}");
            assert_eq!(
                cycles("mod a; mod b;", &b_rs),
                ["m/a.rs (super::b::B) -> m/b.rs (parent::a::g) -> m/a.rs"]
            );
        }
    }

    #[test]
    fn declaring_a_module_is_not_importing_it() {
        let mod_rs = "mod a; mod b; fn f(a: u8) -> u8 { a }";
        assert_eq!(cycles(mod_rs, "use super::Shared;"), NO_VIOLATIONS);
    }

    #[test]
    fn visibility_and_imports_within_a_file_do_not_count() {
        let b_rs = "pub(in crate::m) struct B; mod inline { use super::B; }";
        assert_eq!(cycles("mod a; mod b; pub use a::A;", b_rs), NO_VIOLATIONS);
    }

    #[test]
    fn test_code_is_left_out() {
        for (mod_rs, b_rs) in [
            (
                "mod a; mod b;",
                "#[cfg(test)] mod tests { use crate::m::a; }",
            ),
            ("mod a; mod b;", "#[cfg(all(test, unix))] use super::a;"),
            (
                "mod a; mod b;",
                "impl B { #[cfg(test)] fn f(_: super::a::A) {} }",
            ),
            ("mod a; mod b;", "#![cfg(test)] use super::a;"),
            ("mod a; #[cfg(test)] mod b;", "use super::a;"),
        ] {
            assert_eq!(cycles(mod_rs, b_rs), NO_VIOLATIONS, "{mod_rs} {b_rs}");
        }
    }

    #[test]
    fn code_that_is_also_compiled_outside_tests_is_checked() {
        for b_rs in [
            "#[cfg(any(test, unix))] use super::a;",
            "#[cfg(not(test))] use super::a;",
            "#[cfg(test)] mod tests {} use super::a;",
        ] {
            assert_eq!(cycles("mod a; mod b;", b_rs).len(), 1, "{b_rs}");
        }
    }
}

mod unix_calls {
    use super::*;

    /// The violations of a crate in which both `platform` and `engine` hold `source`.
    fn unix_calls(source: &str) -> Vec<String> {
        rules::unix_calls_outside_platform(&parse(&[
            ("lib.rs", "mod engine; mod platform;"),
            ("engine/mod.rs", source),
            ("platform/mod.rs", source),
        ]))
    }

    #[test]
    fn each_api_is_seen_outside_platform() {
        for (source, api) in [
            ("use libc;", "libc"),
            ("extern crate libc as c;", "libc"),
            ("fn f() { matches!(x, ::libc::EINTR); }", "libc"),
            ("fn f() { rustix::process::getpid(); }", "rustix"),
            ("use signal_hook::consts::*;", "signal_hook"),
            ("use std::{fs, os::unix::fs::symlink};", "std::os::unix"),
            ("use std::os; type A = os::unix::A;", "std::os::unix"),
            ("use std::os::*; type A = unix::A;", "std::os::unix"),
        ] {
            let expected = format!("engine/mod.rs uses `{api}`, which only `platform` may");
            assert_eq!(unix_calls(source), [expected], "{source}");
        }
    }

    #[test]
    fn test_code_and_similar_names_pass() {
        for source in [
            "#[cfg(test)] mod tests { use std::os::unix::fs::symlink; }",
            "use std::os::fd::OwnedFd;",
            "use libcrypt::hash;",
            "use anyhow::anyhow; fn f() -> anyhow::Result<()> {}",
        ] {
            assert_eq!(unix_calls(source), NO_VIOLATIONS, "{source}");
        }
    }

    #[test]
    fn the_binary_is_checked_too() {
        let tree = parse(&[("lib.rs", ""), ("main.rs", "use libc;")]);
        assert_eq!(rules::unix_calls_outside_platform(&tree).len(), 1);
    }
}

mod type_names {
    use super::*;

    const PER_OS: &str = r#"#[cfg(target_os = "linux")] mod a; #[cfg(target_os = "macos")] mod b;"#;

    /// The duplicates in a crate with one layer, whose files `a.rs` and `b.rs` both hold `source`.
    fn duplicates(layer: &str, mod_rs: &str, source: &str) -> Vec<String> {
        rules::duplicate_type_names(&parse(&[
            ("lib.rs", &format!("mod {layer};")),
            (&format!("{layer}/mod.rs"), mod_rs),
            (&format!("{layer}/a.rs"), source),
            (&format!("{layer}/b.rs"), source),
        ]))
    }

    #[test]
    fn each_kind_of_type_is_seen() {
        for source in [
            "struct Twice;",
            "enum Twice {}",
            "trait Twice {}",
            "type Twice = u8;",
            "fn f() { struct Twice; }",
            "#[cfg(test)] mod tests { struct Twice; }",
        ] {
            assert_eq!(
                duplicates("engine", "mod a; mod b;", source),
                ["`Twice` is defined in engine/a.rs and engine/b.rs"],
                "{source}"
            );
        }
    }

    #[test]
    fn associated_types_may_repeat() {
        let source = "impl FromStr for A { type Err = B; }";
        assert_eq!(duplicates("engine", "mod a; mod b;", source), NO_VIOLATIONS);
    }

    #[test]
    fn args_may_repeat_only_in_cli() {
        let mod_rs = "mod a; mod b;";
        assert_eq!(duplicates("cli", mod_rs, "struct Args;"), NO_VIOLATIONS);
        assert_eq!(duplicates("cli", mod_rs, "struct Options;").len(), 1);
        assert_eq!(duplicates("engine", mod_rs, "struct Args;").len(), 1);
    }

    #[test]
    fn twins_must_be_in_platform_and_for_different_systems() {
        let source = "struct Scanner;";
        let same_system = PER_OS.replace("macos", "linux");
        assert_eq!(duplicates("platform", PER_OS, source), NO_VIOLATIONS);
        assert_eq!(duplicates("platform", &same_system, source).len(), 1);
        assert_eq!(duplicates("platform", "mod a; mod b;", source).len(), 1);
        assert_eq!(duplicates("engine", PER_OS, source).len(), 1);
    }
}
