use std::fs;

use serde_json::json;
use testrig_bundle::{Bundle, DamagedBundle, LARGEST_BUNDLE};
use testrig_k6::Sources;

use crate::{collector, folder, options, shipped};

#[test]
fn a_script_runs_from_its_bundle_after_its_files_are_gone() {
    let main = "\u{feff}#!/usr/bin/env k6\r
        import { note, data } from '../lib/notes.js';\r
        import { data as again } from 'file://{root}/lib/notes.js';\r
        const { sum } = require('./sum.js');\r
        const here = open(__VU ? './x/../a b.txt' : 'a b.txt');\r
        export const options = { all: [note, data, data === again, sum(1, 2), here, open('{root}/lib/note.txt')] };";
    let notes = "export const note = open('./note.txt');
        export const data = JSON.parse(open(import.meta.resolve('../data.json')));";
    let root = folder(&[
        ("load/main.js", main),
        ("load/sum.js", "#!/bin/node\nexports.sum = (a, b) => a + b"),
        ("load/a b.txt", "here"),
        ("lib/notes.js", notes),
        ("lib/note.txt", "hi"),
        ("data.json", "[7]"),
    ]);
    let bundle = shipped(&root, "load/main.js");
    drop(root);
    let all = json!(["hi", [7], true, 3, "here", "hi"]);
    assert_eq!(options(bundle, 1).unwrap()["all"], all);
}

#[test]
fn typescript_keeps_its_meaning() {
    let main = "import type { Absent } from './absent.ts';
        import { AlsoAbsent } from './absent-too';
        import { type Shape, Level, twice } from './shapes.ts';
        const enum Word { Yes = 'y', Twice = Yes + Yes }
        namespace Shop.Cart {
            export let count = 1, limit: number
            export const add = (): number => ++count;
            export namespace Inner { export var deep = 5; }
        }
        abstract class Base { abstract size: number; declare hidden: AlsoAbsent; unset?: Absent; }
        class Box<T> extends Base implements Shape {
            size = 2;
            constructor(public readonly item: T, private label = 'box') { super(); }
        }
        Shop.Cart.count += 10;
        export const options = {
            all: [Level.High, Level[1], Word.Twice, Shop.Cart.add(), Shop.Cart.count, Shop.Cart.Inner.deep, twice(<number>2)!],
            keys: Object.keys(new Box<string>('a')).sort(),
            old: require('./old.ts').four,
        } satisfies object;";
    let shapes = "export interface Shape { size: number }
        export enum Level { Low = 1, High = Low << 2 }
        export function twice(one: number): number;
        export function twice(one: any) { return one * 2 }";
    let old = "import shapes = require('./shapes.ts'); export = { four: shapes.twice(2) };";
    let root = folder(&[("main.ts", main), ("shapes.ts", shapes), ("old.ts", old)]);
    let expected = json!({
        "all": [4, "Low", "yy", 12, 12, 5, 4],
        "keys": ["item", "label", "size", "unset"],
        "old": 4,
    });
    assert_eq!(options(shipped(&root, "main.ts"), 1).unwrap(), expected);
}

#[test]
fn an_exception_is_located_in_the_typescript() {
    let library = "interface A {\r\n  a: 1\r\n}\r\n\r\nenum B { C }\r\n// note\r\nexport function f(a?: A): number {\r\n  const b: B = B.C; return a!.a + b;\r\n}";
    let main = "import { f } from './lib/f.ts'; if (__VU) f();";
    let root = folder(&[("main.js", main), ("lib/f.ts", library)]);
    let exception = options(shipped(&root, "main.js"), 1).unwrap_err();
    let place = exception.location.unwrap();
    assert_eq!((&*place.file, place.line), ("lib/f.ts", 8));
    assert_eq!(place.text, "  const b: B = B.C; return a!.a + b;");
    assert!(place.column > 20, "{place:?}");
}

#[test]
fn a_worker_reads_only_what_was_asked_for_and_repeats_refusals() {
    let main = "const attempt = (read) => { try { return read() } catch (error) { return error.message } };
        export const options = {
            absent: attempt(() => open('absent.txt')),
            late: __VU && [attempt(() => open('{root}/late.js')), attempt(() => require('./late.js'))],
        };";
    let root = folder(&[("main.js", main), ("late.js", "")]);
    let seen = options(shipped(&root, "main.js"), 1).unwrap();
    assert!(seen["absent"].to_string().contains("no such file"));
    for message in [&seen["late"][0], &seen["late"][1]] {
        assert!(message.to_string().contains("(__VU==0)"), "{seen}");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_explained() {
    let root = folder(&[("lib/login.ts", "")]);
    let large = fs::File::create(root.path().join("large")).unwrap();
    large.set_len(LARGEST_BUNDLE + 1).unwrap();
    let sources = collector(&root, "main.js");
    for (id, expected) in [
        ("main.js", "\"main.js\": no such file"),
        ("lib/login", "there is \"lib/login.ts\""),
        ("lib/login.js", "there is \"lib/login.ts\""),
        ("lib", "it is a directory"),
        ("large", "larger than 500"),
    ] {
        let errors = [sources.module(id).err(), sources.open(id, "main.js").err()];
        for error in errors.map(Option::unwrap) {
            assert!(error.contains(expected), "{error}");
        }
    }
}

#[test]
fn the_bytes_depend_neither_on_the_folder_nor_on_the_order_of_reading() {
    let noise = Vec::from_iter((0..=255).cycle().take(100_000));
    let [one, other] = [["a.bin", "main.ts"], ["main.ts", "a.bin"]].map(|names| {
        let root = folder(&[("main.ts", "export const a: 1 = 1")]);
        fs::write(root.path().join("a.bin"), &noise).unwrap();
        let sources = collector(&root, "main.ts");
        for name in names {
            _ = (sources.open(name, "main.ts"), sources.module(name));
        }
        sources.bundle().to_bytes()
    });
    assert_eq!(one, other);
    assert!(one.len() < noise.len() + 1000, "{}", one.len());
    let bundle = Bundle::from_bytes(one.clone()).unwrap();
    assert_eq!(bundle.open("a.bin", "main.ts").unwrap(), noise);
    let longer = [&one[..], b"x"].concat();
    for damaged in [&[], &one[..30], &one[..one.len() - 1], &one[1..], &longer] {
        let error = Bundle::from_bytes(damaged.to_vec()).err();
        assert_eq!(error, Some(DamagedBundle));
    }
}

#[test]
fn a_word_is_found_whole_outside_of_comments_and_in_the_entry_first() {
    let main = "import './a.js'; // vus\n/* duration */ let maxVus: 1, vus_max;\nopen('o.json');\nconst b = { vus: 1 };";
    let root = folder(&[
        ("main.ts", main),
        ("a.js", "({ vus: 1,\n duration: 2 })"),
        ("o.json", "{\n  \"stages\": []\n}"),
    ]);
    let bundle = shipped(&root, "main.ts");
    let place = |word| bundle.find(word).map(|at| (at.file, at.line, at.column));
    assert_eq!(place("vus"), Some(("main.ts".into(), 4, 13)));
    assert_eq!(place("duration"), Some(("a.js".into(), 2, 2)));
    assert_eq!(place("stages"), Some(("o.json".into(), 2, 4)));
    assert_eq!(place("max"), None);
    assert!(bundle.mentions("duration") && !bundle.mentions("max"));
}
